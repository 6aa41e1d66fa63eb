/* The pass over the job can be taken back and run again. Its slow twin is one pass over all. */
#include "support/unit.h"

#include "base/memory.h"
#include "recognise/rank/rules.h"
#include "support/loading.h"

#include <glob.h>
#include <inttypes.h>

static struct job *load(char **paths, size_t count, const struct load_request *defaults)
{
    struct load_request request = *defaults;
    request.paths = (const char *const *)paths;
    request.path_count = count;
    struct error error;
    struct job *job = load_job(&request, &error);
    assert_non_null(job);
    return job;
}

static void describe_rank(struct buffer *text, const struct rank *rank)
{
    const struct place *place = &rank->place;
    buffer_format(text, "rank %d %d %d %d %d, %d %d, %" PRId64 "\n", place->rank, place->pp_rank,
                  place->dp_rank, place->tp_rank, place->cp_rank, rank->chunks, rank->numbering,
                  rank->clock_offset_ns);
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        buffer_format(text, "%s %d %d %" PRId64 "\n", work_label(&item->work).text,
                      item->work.stage, item->work.chunk, item->step);
    }
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        buffer_format(text, "%d %d %d %" PRId64 " %" PRId64 "\n", call->matched, call->partner.rank,
                      call->partner.call, call->transfer_ns, call->step);
    }
}

/* All that the pass decides. The caller frees it. */
static char *describe(const struct job *job)
{
    struct buffer text = {0};
    buffer_format(&text, "%d %d %d %zu %zu %" PRId64 ", %zu problems, %zu notes\n", job->world_size,
                  job->pp_size, job->complete, job->missing_stages.count, job->steps.count,
                  job->length_ns, job->problems.list.count, names_count(&job->problems.notes));
    for (size_t i = 0; i < job->ranks.count; i++) {
        describe_rank(&text, job->ranks.at[i]);
    }
    return buffer_take(&text);
}

static void run_pass(struct job *job, const struct job_options *options)
{
    struct error error;
    assert_true(recognise_job(job, options, &error));
}

static void expect_same(const struct job *job, const char *wanted)
{
    char *found = describe(job);
    assert_string_equal(found, wanted);
    free(found);
}

/* Moves the one rank of `from` into `job`, as a rank of its own or as a later file of one. */
static void add_file(struct job *job, struct job *from)
{
    job_reopen(job);
    job_reopen(from);
    problems_merge(&job->problems, &from->problems);
    struct rank *rank = from->ranks.at[--from->ranks.count];
    for (size_t i = 0; i < rank->groups.count; i++) {
        struct process_group *group = &rank->groups.at[i];
        struct process_group own = {.name = group->name, .description = group->description};
        VECTOR_APPEND(&own.members, group->members.at, group->members.count);
        *group = own;
    }
    member_lists_share(job->member_lists, rank);
    job_free(from);
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (rank->place.rank != UNKNOWN && job->ranks.at[i]->place.rank == rank->place.rank) {
            rank_absorb(job->ranks.at[i], rank);
            return;
        }
    }
    VECTOR_PUSH(&job->ranks, rank);
}

static void check_file_by_file(const char *pattern, const struct load_request *request)
{
    char *path = unit_source_path(pattern);
    glob_t files;
    assert_int_equal(glob(path, 0, NULL, &files), 0);
    assert_true(files.gl_pathc > 1);
    struct job *whole = load(files.gl_pathv, files.gl_pathc, request);
    char *wanted = describe(whole);

    struct job *job = job_new("grown");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        add_file(job, load(&files.gl_pathv[i], 1, request));
        run_pass(job, &(struct job_options){0});
    }
    expect_same(job, wanted);
    job_free(job);
    job_free(whole);
    free(wanted);
    globfree(&files);
    free(path);
}

TEST(a_job_grown_file_by_file_is_the_job_loaded_at_once)
{
    static const char *const patterns[] = {
        "samples/interleaved/*",
        "samples/wallclock-1f1b/areal/*",
        "samples/wallclock-1f1b/megatron/*",
        "tests/data/recorded/1f1b-unlabelled/*",
        "tests/data/recorded/pp2-dp2/*",
        "tests/data/recorded/megatron-interleaved/*.gz",
        "tests/data/cases/mismatch-in-later-folder/*/*",
    };
    struct rules *rules = rules_new();
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.rules = rules;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        check_file_by_file(patterns[i], &request);
    }
    rules_free(rules);
}

static bool is_odd(const void *context, int32_t number)
{
    (void)context;
    return number % 2 == 1;
}

TEST(other_options_and_shifted_steps_leave_no_mark)
{
    struct rules *rules = rules_new();
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.rules = rules;
    char *path = unit_source_path("tests/data/recorded/1f1b-unlabelled");
    struct job *job = load(&path, 1, &request);
    char *wanted = describe(job);
    struct rank *last = VECTOR_LAST(&job->ranks);
    const int64_t step = last->steps.at[0].number;

    job_reopen(job);
    assert_int_equal(last->place.pp_rank, UNKNOWN);
    assert_int_equal(last->items.at[0].work.stage, UNKNOWN);
    rank_shift_steps(last, 5);
    struct job_options options = {.choice = {is_odd, NULL, UNKNOWN}};
    struct error error;
    assert_true(layout_parse("dp=2,pp=2", &options.layout, &error));
    run_pass(job, &options);
    assert_int_equal(job->ranks.count, 2);
    assert_int_equal(last->steps.at[0].number, step);

    job_reopen(job);
    assert_int_equal(last->steps.at[0].number, step + 5);
    rank_shift_steps(last, -5);
    run_pass(job, &(struct job_options){0});
    expect_same(job, wanted);
    job_free(job);
    free(wanted);
    free(path);
    rules_free(rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_grown_file_by_file_is_the_job_loaded_at_once),
        cmocka_unit_test(other_options_and_shifted_steps_leave_no_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
