/* A job that is still writing. The traces are synthetic, but for the samples. */
#include "support/unit.h"

#include "analysis/analysis.h"
#include "base/memory.h"
#include "load/follow.h"
#include "recognise/rank/rules.h"
#include "report/report.h"
#include "support/loading.h"

#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

struct fixture {
    char folder[32];
    const char *path;
    struct rules *rules;
    struct load_request request;
    struct follower *follower;
    struct job *job;
    size_t folder_count;
};

static int set_up(void **state)
{
    struct fixture *fixture = memory_alloc(1, sizeof *fixture);
    snprintf(fixture->folder, sizeof fixture->folder, "/tmp/rankline-follow-XXXXXX");
    fixture->path = mkdtemp(fixture->folder);
    fixture->rules = rules_new();
    fixture->request = LOAD_REQUEST_DEFAULTS;
    fixture->request.paths = &fixture->path;
    fixture->request.path_count = 1;
    fixture->request.rules = fixture->rules;
    fixture->request.keep_details = true;
    fixture->follower = follower_new(&fixture->request, true);
    *state = fixture;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    follower_free(fixture->follower);
    job_free(fixture->job);
    rules_free(fixture->rules);
    nftw(fixture->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(fixture);
    return 0;
}

static FILE *open_file(const struct fixture *fixture, const char *name, const char *mode)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%.*s", fixture->folder, (int)strcspn(name, "/"), name);
    if (strchr(name, '/') != NULL) {
        mkdir(path, 0700);
    }
    snprintf(path, sizeof path, "%s/%s", fixture->folder, name);
    return fopen(path, mode);
}

/* `naming` takes the step and the rank. */
static void put_trace(const struct fixture *fixture, const char *naming, int step, int rank,
                      bool whole)
{
    char name[64];
    snprintf(name, sizeof name, naming, step, rank);
    FILE *file = open_file(fixture, name, "w");
    fprintf(file,
            "{\"distributedInfo\":{\"rank\":%d},\"traceEvents\":[{\"ph\":\"X\",\"pid\":7,\"tid\":7,"
            "\"name\":\"ProfilerStep#%d\",\"ts\":17000000%08d,\"dur\":900}%s",
            rank, step, step * 1000, whole ? "]}" : ",{\"ph");
    fclose(file);
}

/* Polls, and loads what is new as the viewer does: only the last step folder. */
static enum follow_result poll_and_load(struct fixture *fixture)
{
    struct error error;
    struct discovery *found = NULL;
    const enum follow_result result = follower_poll(fixture->follower, NULL, &found, &error);
    if (result == FOLLOW_NEW) {
        const struct run *run = &found->runs.at[0];
        assert_int_equal(found->runs.count, 1);
        fixture->folder_count = run->step_folders.count;
        const int64_t first =
            run->step_folders.count > 0 ? VECTOR_LAST(&run->step_folders) : INT64_MIN;
        job_free(fixture->job);
        fixture->job = load_run(found, 0, (struct number_range){first, INT64_MAX}, NULL, &error);
        if (fixture->job == NULL) {
            fail_msg("%s", error.message);
        }
    }
    discovery_free(found);
    return result;
}

static void assert_new(struct fixture *fixture, size_t ranks, int64_t last_step)
{
    assert_int_equal(poll_and_load(fixture), FOLLOW_NEW);
    assert_int_equal(fixture->job->ranks.count, ranks);
    assert_int_equal(VECTOR_LAST(&fixture->job->steps), last_step);
    assert_int_equal(fixture->job->problems.list.count, 0);
    assert_int_equal(poll_and_load(fixture), FOLLOW_SAME);
}

static void check_waiting(struct fixture *fixture, const char *naming)
{
    assert_int_equal(poll_and_load(fixture), FOLLOW_FAILED);
    put_trace(fixture, naming, 1, 0, false);
    assert_int_equal(poll_and_load(fixture), FOLLOW_FAILED);
    put_trace(fixture, naming, 1, 0, true);
    put_trace(fixture, naming, 1, 1, true);
    assert_new(fixture, 2, 1);
    for (int step = 2; step < 5; step++) {
        put_trace(fixture, naming, step, step % 2, true);
        assert_int_equal(poll_and_load(fixture), FOLLOW_SAME);
        put_trace(fixture, naming, step, 1 - step % 2, false);
        assert_int_equal(poll_and_load(fixture), FOLLOW_SAME);
        put_trace(fixture, naming, step, 1 - step % 2, true);
        assert_new(fixture, 2, step);
    }
    put_trace(fixture, naming, 4, 0, false);
    assert_int_equal(poll_and_load(fixture), FOLLOW_SAME);
}

static void a_step_folder_is_waited_for(void **state)
{
    check_waiting(*state, "iteration_%d/rank%d.json");
    assert_int_equal(((struct fixture *)*state)->folder_count, 4);
}

static void a_cycle_is_waited_for(void **state)
{
    check_waiting(*state, "rank%2$d.%1$d.pt.trace.json");
}

static void a_cycle_with_a_number_of_its_own_is_waited_for(void **state)
{
    check_waiting(*state, "trace_%2$d_%1$d.json");
}

static void folders_that_an_older_launch_left_are_passed_over(void **state)
{
    struct fixture *fixture = *state;
    fixture->path = unit_source_path("tests/data/cases/restart-step-folders");
    assert_new(fixture, 4, 11);
    assert_non_null(strstr(names_text(&fixture->job->problems.notes, 1), "iteration_20"));
    free((char *)fixture->path);
}

static void what_has_long_been_cut_is_damage(void **state)
{
    struct fixture *fixture = *state;
    put_trace(fixture, "%d_rank%d.json", 1, 0, false);
    FILE *file = open_file(fixture, "1_rank0.json", "r");
    futimens(fileno(file), (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}});
    fclose(file);
    assert_int_equal(poll_and_load(fixture), FOLLOW_NEW);
    assert_int_equal(fixture->job->problems.list.at[0].kind, PROBLEM_TRUNCATED_FILE);
}

static void old_cycles_are_neither_read_again_nor_kept_for_ever(void **state)
{
    struct fixture *fixture = *state;
    put_trace(fixture, "rank%2$d.%1$d.pt.trace.json", 1, 0, true);
    put_trace(fixture, "rank%2$d.%1$d.pt.trace.json", 2, 0, true);
    assert_new(fixture, 1, 2);
    /* Spoilt, but with its size and time, which only reading it again would show. */
    struct stat status;
    FILE *file = open_file(fixture, "rank0.2.pt.trace.json", "r+");
    fstat(fileno(file), &status);
    assert_int_equal(pwrite(fileno(file), "spoilt", 6, 0), 6);
    futimens(fileno(file), (struct timespec[]){status.st_atim, status.st_mtim});
    fclose(file);
    for (int step = 3; step < FOLLOW_MOST_CYCLES + 9; step++) {
        put_trace(fixture, "rank%2$d.%1$d.pt.trace.json", step, 0, true);
        assert_new(fixture, 1, step);
        assert_int_equal(fixture->job->steps.count, quantity_min(step, FOLLOW_MOST_CYCLES));
    }
}

static char *describe(const struct job *job, bool with_account)
{
    analysis_function *const analyses[] = {stats_answer, items_answer, comms_answer, kernels_answer,
                                           why_answer};
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    for (size_t i = 0; i < COUNT_OF(analyses) - !with_account; i++) {
        struct answer answer = {0};
        struct error error;
        if (analyses[i](job, &(struct question){.scope = SCOPE_EVERYTHING}, &answer, &error)) {
            report_json(stream, &answer, &job->problems);
        }
        answer_free(&answer);
    }
    fclose(stream);
    return text;
}

static void assert_as_if_read_whole(const struct fixture *fixture, const struct job *job,
                                    bool with_account)
{
    struct error error;
    struct job *whole = load_job(&fixture->request, &error);
    char *texts[] = {describe(whole, with_account), describe(job, with_account)};
    assert_true(strlen(texts[0]) > 0);
    assert_string_equal(texts[0], texts[1]);
    free(texts[0]);
    free(texts[1]);
    job_free(whole);
}

static void kept_summaries_give_the_same_answers(void **state)
{
    struct fixture *fixture = *state;
    const char *const samples[] = {"samples/zbv", "samples/synthetic-ucc", "tests/data/viewer/gpu",
                                   "tests/data/recorded/nsys-1f1b/payloads",
                                   "tests/data/cases/restart-appended-logs"};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        char *path = unit_source_path(samples[i]);
        fixture->path = path;
        struct follower *follower = follower_new(&fixture->request, false);
        struct error error;
        struct discovery *found = NULL;
        assert_int_equal(follower_poll(follower, NULL, &found, &error), FOLLOW_NEW);
        job_free(load_run(found, 0, NUMBER_RANGE_ALL, NULL, &error));
        struct job *job = load_run(found, 0, NUMBER_RANGE_ALL, NULL, &error);
        discovery_free(found);
        follower_free(follower);
        if (job != NULL) {
            assert_as_if_read_whole(fixture, job, true);
        }
        assert_true(job != NULL || strstr(error.message, "libsqlite3") != NULL);
        job_free(job);
        free(path);
    }
}

/* Lines are padded so that few steps make a part. */
static struct buffer log_text(int first, int end, int padding)
{
    static const char *const marks[] = {"train_start",      "ForwardPass_start",
                                        "ForwardPass_end",  "BackwardPass_start",
                                        "BackwardPass_end", "train_end"};
    struct buffer text = {0};
    for (int step = first; step < end; step++) {
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            buffer_format(&text, "%*s*%s* #0# $17000%08d%zu00000$ ns step &%d&\n", padding, "",
                          marks[i], step, i, step);
        }
    }
    return text;
}

static uint64_t bytes_read(void)
{
    char text[64] = "";
    FILE *counts = fopen("/proc/self/io", "r");
    if (counts != NULL) {
        assert_non_null(fgets(text, sizeof text, counts));
        fclose(counts);
    }
    return strtoull(text + strcspn(text, "0123456789"), NULL, 10);
}

static void a_log_is_read_from_where_it_was(void **state)
{
    struct fixture *fixture = *state;
    struct buffer text = log_text(0, 600, 1200);
    FILE *file = open_file(fixture, "worker.log", "w");
    uint64_t seed = 5;
    for (size_t written = 0; written < text.length;) {
        const size_t wanted =
            written == 0 ? text.length * 3 / 4 : 300 + (size_t)unit_random_below(&seed, 60000);
        const uint64_t before = bytes_read();
        const bool appended = written > 0;
        written +=
            fwrite(text.bytes + written, 1,
                   (size_t)quantity_min((int64_t)wanted, (int64_t)(text.length - written)), file);
        fflush(file);
        assert_int_equal(poll_and_load(fixture), FOLLOW_NEW);
        assert_int_equal(fixture->job->problems.list.count, 0);
        struct error error;
        const struct detail *detail = job_acquire_detail(fixture->job, 0, &error);
        assert_non_null(detail);
        job_release_detail(fixture->job, 0, detail);
        assert_true(!appended || bytes_read() - before < text.length / 4);
    }
    fclose(file);
    /* The pause at each cut counts as not recorded, as it does between two files. */
    assert_as_if_read_whole(fixture, fixture->job, false);
    buffer_free(&text);

    text = log_text(5000, 5800, 1200);
    file = open_file(fixture, "worker.log", "w");
    fputs(text.bytes, file);
    fclose(file);
    assert_new(fixture, 1, 5799);
    assert_int_equal(fixture->job->steps.count, 800);
    buffer_free(&text);
}

static void a_log_is_not_kept_for_ever(void **state)
{
    struct fixture *fixture = *state;
    for (int part = 0; part < FOLLOW_MOST_CYCLES + 4; part++) {
        struct buffer text = log_text(part * 3, part * 3 + 3, 8000);
        FILE *file = open_file(fixture, "worker.log", "a");
        fputs(text.bytes, file);
        fclose(file);
        buffer_free(&text);
        assert_new(fixture, 1, part * 3 + 2);
        assert_true(fixture->job->steps.count <= (size_t)FOLLOW_MOST_CYCLES * 3);
    }
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_step_folder_is_waited_for),
        WITH_FIXTURE(a_cycle_is_waited_for),
        WITH_FIXTURE(a_cycle_with_a_number_of_its_own_is_waited_for),
        WITH_FIXTURE(folders_that_an_older_launch_left_are_passed_over),
        WITH_FIXTURE(what_has_long_been_cut_is_damage),
        WITH_FIXTURE(old_cycles_are_neither_read_again_nor_kept_for_ever),
        WITH_FIXTURE(kept_summaries_give_the_same_answers),
        WITH_FIXTURE(a_log_is_read_from_where_it_was),
        WITH_FIXTURE(a_log_is_not_kept_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
