#include "sim/simulate.h"
#include "analysis/replay/simulated.h"
#include "cli/showing.h"

#include <string.h>

struct schedules {
    VECTOR_FIELDS(const struct schedule *);
};

/* Shows or writes the session's job. */
static enum status deliver(struct settings *settings, struct session *session)
{
    if (showing_wants_viewer(settings)) {
        struct job *job = session->job;
        session->job = NULL;
        return showing_run_viewer(settings, job);
    }
    if (!settings_have(settings, TAKES(OUTPUT))) {
        return showing_print_both(settings, session->job, simulated_answer);
    }
    enum status status = showing_write_file(settings, session);
    if (status != STATUS_DONE) {
        return status;
    }
    return settings_have(settings, TAKES(JSON) | TAKES(CSV) | TAKES(MAX_BUBBLE))
               ? session_answer(settings, session->job, simulated_answer)
               : session_report_problems(settings, &session->job->problems);
}

static enum status simulate_files(struct settings *settings)
{
    settings_note_ignored(settings, options_in_groups(TAKES_GROUP(SIZING)),
                          "a file has its own size", &settings->notes);
    struct session session = {0};
    enum status status = STATUS_FAILED;
    if (session_open(&session, settings)) {
        status = session.job->nature != JOB_MEASURED
                     ? deliver(settings, &session)
                     : console_fail(settings, STATUS_FAILED,
                                    "%s: is a measured run, not a schedule or a task graph; "
                                    "rankline whatif replays one",
                                    session.job->title);
    }
    session_close(&session);
    return status;
}

/* NULL for a size or a cost that the schedule cannot have. */
static struct job *simulate_one(const struct settings *settings, const struct schedule *schedule,
                                struct schedule_size size, struct error *error)
{
    struct recording recording = {0};
    struct job *job = simulate_schedule(schedule, size, &settings->costs, &recording, error)
                          ? load_recording(&recording, schedule->name, &settings->request, error)
                          : NULL;
    recording_free(&recording);
    return job;
}

static enum status show_one(struct settings *settings, const struct schedule *schedule)
{
    struct error error;
    struct session session = {.job = simulate_one(settings, schedule, settings->size, &error)};
    if (session.job == NULL) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    problems_merge(&session.job->problems, &settings->notes);
    enum status status = deliver(settings, &session);
    session_close(&session);
    return status;
}

static enum status compare(const struct settings *settings, const struct schedules *schedules)
{
    struct error error;
    if (!command_line_refuse(&settings->arguments, TAKES(OUTPUT) | TAKES(MAX_BUBBLE),
                             "goes with one schedule, not with several", &error)) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    VECTOR(struct job *) jobs = {0};
    struct problems notes = {0};
    problems_merge(&notes, &settings->notes);
    for (size_t i = 0; i < schedules->count; i++) {
        struct schedule_size size = settings->size;
        size.chunks = schedules->at[i]->any_chunks ? size.chunks : 0;
        struct job *job = simulate_one(settings, schedules->at[i], size, &error);
        if (job != NULL) {
            VECTOR_PUSH(&jobs, job);
        } else {
            problems_note(&notes, "%s is left out: %s", schedules->at[i]->name, error.message);
        }
    }
    struct answer answer = {0};
    enum status status =
        jobs.count > 0 && simulated_compare((const struct job *const *)jobs.at, jobs.count,
                                            &settings->question, &answer, &error)
            ? session_print(settings, &answer, &notes)
            : console_fail(settings, jobs.count > 0 ? STATUS_FAILED : STATUS_USAGE, "%s",
                           error.message);
    answer_free(&answer);
    problems_free(&notes);
    for (size_t i = 0; i < jobs.count; i++) {
        job_free(jobs.at[i]);
    }
    VECTOR_FREE(&jobs);
    return status;
}

static bool add_schedules(struct schedules *schedules, const char *operand, struct error *error)
{
    struct texts names = {0};
    value_split(operand, &names);
    bool known = true;
    for (size_t i = 0; i < names.count && known; i++) {
        const struct schedule *schedule = NULL;
        if (strcmp(names.at[i], "all") == 0) {
            for (size_t j = 0; j < schedule_count(); j++) {
                VECTOR_PUSH(schedules, schedule_at(j));
            }
        } else if (settings_find_schedule(names.at[i], &schedule, error)) {
            VECTOR_PUSH(schedules, schedule);
        } else {
            known = false;
        }
    }
    texts_free(&names);
    return known;
}

/* Leaves the list empty if the operands are files. A schedule's name wins over a file's. */
static bool read_operands(const struct command_line *arguments, struct schedules *schedules,
                          struct error *error)
{
    size_t file_count = 0;
    for (size_t i = 0; i < arguments->operands.count; i++) {
        const char *operand = arguments->operands.at[i];
        bool plain = strpbrk(operand, "/.") == NULL;
        if (!plain || !add_schedules(schedules, operand, error)) {
            if (command_line_is_stray_word(operand)) {
                return false;
            }
            file_count++;
        }
    }
    return file_count == 0 || schedules->count == 0 ||
           error_set(error, "simulate takes schedules or files, but not both at once");
}

static enum status run(struct settings *settings)
{
    struct schedules schedules = {0};
    struct error error;
    enum status status = STATUS_DONE;
    const char *output = command_line_value(&settings->arguments, TAKES(OUTPUT));
    if (!read_operands(&settings->arguments, &schedules, &error) ||
        (output != NULL && strcmp(output, "-") == 0 &&
         !command_line_refuse(&settings->arguments, TAKES(JSON) | TAKES(CSV) | TAKES(MAX_BUBBLE),
                              "cannot share standard output with the trace", &error))) {
        status = console_fail(settings, STATUS_USAGE, "%s", error.message);
    } else if (schedules.count == 0) {
        status = simulate_files(settings);
    } else {
        settings_note_ignored(settings,
                              TAKES(PATTERN) | TAKES(RUN) | TAKES(INPUT_FORMAT) | TAKES(TFLOPS),
                              "it goes with a file, not with a named schedule", &settings->notes);
        status = schedules.count == 1 ? show_one(settings, schedules.at[0])
                                      : compare(settings, &schedules);
    }
    VECTOR_FREE(&schedules);
    return status;
}

const struct command command_simulate = {
    .name = "simulate",
    .operands = "SCHEDULE...|FILE",
    .summary = "run a schedule with no trace, and view the result",
    .description = "Runs a named schedule, PyTorch's schedule CSV, a task graph or Chakra files, "
                   "and shows the result like a trace. --json prints its stats, and -o writes it "
                   "as a Chrome trace. Several names, or all, print a comparison.",
    .example = "simulate zb-v -p 8 -m 32 --forward 2ms --backward 4ms",
    .operand_values = VALUES_SCHEDULE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS | TAKES_GROUP(SIZING) | TAKES_GROUP(COUNTING),
    .options = TAKES(AT) | TAKES(OUTPUT) | TAKES(UNFOLD) | TAKES(MAX_BUBBLE),
    .except = TAKES(DATA_DIR) | TAKES(PP_SIZE) | TAKES(VPP_SIZE) | TAKES(PORT) | TAKES(ONLY) |
              TAKES(PAIR),
    .run = run,
};
