/* Details of a loaded job: kept, dropped and read again. The traces are synthetic. A file that is
 * deleted after loading shows whether it is read again. */
#include "support/unit.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "recognise/rank/rules.h"
#include "support/loading.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROCESS_COUNT 6

struct fixture {
    char folder[32];
    struct texts paths;
    struct rules *rules;
    struct load_request request;
    struct job *job;
};

static int set_up(void **state)
{
    struct fixture *fixture = memory_alloc(1, sizeof *fixture);
    *fixture = (struct fixture){.folder = "/tmp/rankline-test-XXXXXX", .rules = rules_new()};
    fixture->request = LOAD_REQUEST_DEFAULTS;
    fixture->request.rules = fixture->rules;
    *state = fixture;
    return mkdtemp(fixture->folder) == NULL;
}

static void delete_files(const struct fixture *fixture)
{
    for (size_t i = 0; i < fixture->paths.count; i++) {
        unlink(fixture->paths.at[i]);
    }
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    delete_files(fixture);
    int failed = rmdir(fixture->folder);
    job_free(fixture->job);
    texts_free(&fixture->paths);
    rules_free(fixture->rules);
    free(fixture);
    return failed;
}

/* Process p has p + 1 forwards. */
static void write_trace(struct fixture *fixture, const char *name, int process_count, int start_us)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/%s", fixture->folder, name);
    FILE *file = fopen(path.bytes, "w");
    assert_non_null(file);
    for (int process = 0; process < process_count; process++) {
        for (int i = 0; i <= process; i++) {
            fprintf(file,
                    "{\"ph\":\"X\",\"name\":\"Forward %d\",\"pid\":%d,\"tid\":1,\"ts\":%d,"
                    "\"dur\":5}\n",
                    i, process, start_us + 10 * i);
        }
    }
    assert_int_equal(fclose(file), 0);
    VECTOR_PUSH(&fixture->paths, buffer_take(&path));
}

static void load(struct fixture *fixture)
{
    struct error error;
    fixture->request.paths = (const char *const *)fixture->paths.at;
    fixture->request.path_count = fixture->paths.count;
    fixture->job = load_job(&fixture->request, &error);
    if (fixture->job == NULL) {
        fail_msg("%s", error.message);
    }
}

/* The spans that recognition classed as forwards, or -1 if the detail cannot be had. */
static int count_forwards(const struct job *job, size_t rank, struct error *error)
{
    const struct detail *detail = job_acquire_detail(job, rank, error);
    if (detail == NULL) {
        return -1;
    }
    int count = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count; j++) {
            count += spans->at[j].span_class == CLASS_FORWARD;
        }
    }
    job_release_detail(job, rank, detail);
    return count;
}

static void kept_details_need_no_file(void **state)
{
    struct fixture *fixture = *state;
    struct error error;
    write_trace(fixture, "all.json", PROCESS_COUNT, 100);
    fixture->request.keep_details = true;
    load(fixture);
    delete_files(fixture);
    for (size_t rank = 0; rank < PROCESS_COUNT; rank++) {
        assert_int_equal(count_forwards(fixture->job, rank, &error), rank + 1);
    }
}

static void details_past_the_budget_are_dropped(void **state)
{
    struct fixture *fixture = *state;
    struct error error;
    write_trace(fixture, "all.json", PROCESS_COUNT, 100);
    fixture->request.keep_details = true;
    fixture->request.memory_bytes = 1;
    load(fixture);
    assert_int_equal(count_forwards(fixture->job, 2, &error), 3);
    delete_files(fixture);
    assert_int_equal(count_forwards(fixture->job, 2, &error), -1);
    assert_non_null(strstr(error.message, "all.json"));
}

static void a_file_of_many_ranks_is_read_again_once(void **state)
{
    struct fixture *fixture = *state;
    struct error error;
    write_trace(fixture, "all.json", PROCESS_COUNT, 100);
    load(fixture);
    assert_null(fixture->job->ranks.at[0]->detail);
    for (size_t rank = 0; rank < PROCESS_COUNT; rank++) {
        assert_int_equal(count_forwards(fixture->job, rank, &error), rank + 1);
        delete_files(fixture);
    }
}

static void a_rank_in_several_files_has_all_their_spans(void **state)
{
    struct fixture *fixture = *state;
    struct error error;
    write_trace(fixture, "rank0_step1.json", 2, 100);
    write_trace(fixture, "rank0_step2.json", 3, 1000);
    for (int keep = 0; keep < 2; keep++) {
        job_free(fixture->job);
        fixture->request.keep_details = keep;
        load(fixture);
        assert_int_equal(fixture->job->ranks.count, 1);
        assert_int_equal(count_forwards(fixture->job, 0, &error), 3 + 6);
    }
}

static void a_change_of_time_or_size_is_noticed(void **state)
{
    struct fixture *fixture = *state;
    struct error error;
    write_trace(fixture, "one.json", 1, 100);
    const char *path = fixture->paths.at[0];
    struct stat before;
    assert_int_equal(stat(path, &before), 0);
    const struct timespec same[] = {before.st_atim, before.st_mtim};
    const struct timespec other[] = {before.st_atim, {.tv_sec = 1}};
    load(fixture);

    assert_int_equal(utimensat(AT_FDCWD, path, other, 0), 0);
    assert_int_equal(count_forwards(fixture->job, 0, &error), -1);
    assert_non_null(strstr(error.message, "changed"));
    assert_int_equal(utimensat(AT_FDCWD, path, same, 0), 0);
    assert_true(job_fetch_records(fixture->job, &(struct record_request){0}, &error));
    assert_int_equal(truncate(path, before.st_size - 1), 0);
    assert_int_equal(utimensat(AT_FDCWD, path, same, 0), 0);
    assert_false(job_fetch_records(fixture->job, &(struct record_request){0}, &error));
}

struct contest {
    const struct job *job;
    atomic_int wrong;
};

static void contend(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct contest *contest = context;
    struct error error;
    uint64_t seed = index;
    size_t rank = (size_t)unit_random_below(&seed, PROCESS_COUNT);
    contest->wrong += count_forwards(contest->job, rank, &error) != (int)rank + 1;
}

static void threads_get_the_right_details_under_any_budget(void **state)
{
    struct fixture *fixture = *state;
    write_trace(fixture, "all.json", PROCESS_COUNT, 100);
    fixture->request.keep_details = true;
    for (uint64_t budget = 1; budget < 1000000; budget *= 8) {
        job_free(fixture->job);
        fixture->request.memory_bytes = budget;
        load(fixture);
        struct contest contest = {.job = fixture->job};
        pool_run(4, 60, contend, &contest);
        assert_int_equal(contest.wrong, 0);
    }
}

static void cancelling_ends_a_wait_for_a_silent_pipe(void **state)
{
    struct fixture *fixture = *state;
    struct buffer path = {0};
    buffer_format(&path, "%s/pipe", fixture->folder);
    assert_int_equal(mkfifo(path.bytes, 0600), 0);
    VECTOR_PUSH(&fixture->paths, buffer_take(&path));
    struct locator pipe = {.path = fixture->paths.at[0]};
    struct progress progress = {.cancelled = true};
    struct error error;
    assert_false(locator_keep_copy(&pipe, &progress, &(uint64_t){0}, &error));
    assert_string_equal(error.message + strlen(pipe.path), ": reading was cancelled");
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(kept_details_need_no_file),
        WITH_FIXTURE(details_past_the_budget_are_dropped),
        WITH_FIXTURE(a_file_of_many_ranks_is_read_again_once),
        WITH_FIXTURE(a_rank_in_several_files_has_all_their_spans),
        WITH_FIXTURE(a_change_of_time_or_size_is_noticed),
        WITH_FIXTURE(threads_get_the_right_details_under_any_budget),
        WITH_FIXTURE(cancelling_ends_a_wait_for_a_silent_pipe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
