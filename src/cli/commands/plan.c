#include "analysis/plan/plan.h"

#include "cli/meter.h"
#include "cli/session.h"
#include "io/output.h"

#include <string.h>

static bool write_order(const struct session *session, const char *path, const struct buffer *csv,
                        struct error *error)
{
    struct output output;
    if (!output_open(&output, path, (const char *const *)session->inputs.at, session->inputs.count,
                     error)) {
        return false;
    }
    fputs(buffer_text(csv), output.stream);
    return output_commit(&output, error);
}

static enum status deliver(struct settings *settings, const struct session *session,
                           const char *path)
{
    const struct plan_request request = {&settings->changes, settings->most_bytes,
                                         settings->most_memory_factor, path};
    struct answer answer = {0};
    struct buffer csv = {0};
    struct error error;
    struct meter meter;
    meter_start(&meter, "planning");
    settings->question.progress = &meter.progress;
    const bool planned =
        plan_answer(session->job, &settings->question, &request, &answer, &csv, NULL, &error);
    meter_stop(&meter);
    settings->question.progress = NULL;
    enum status status = STATUS_DONE;
    if (!planned || (path != NULL && !write_order(session, path, &csv, &error))) {
        status = session_fail(settings, session->job, &error);
    } else if (path != NULL && strcmp(path, "-") == 0) {
        problems_merge(&answer.problems, &session->job->problems);
        status = session_report_problems(settings, &answer.problems);
    } else {
        status = session_deliver(settings, session->job, &answer);
    }
    buffer_free(&csv);
    answer_free(&answer);
    return status;
}

static enum status run(struct settings *settings)
{
    const char *path = command_line_value(&settings->arguments, TAKES(OUTPUT));
    struct error error;
    if (path != NULL && strcmp(path, "-") == 0 &&
        !command_line_refuse(&settings->arguments, TAKES(JSON) | TAKES(CSV),
                             "cannot share standard output with the schedule", &error)) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    settings->request.read_once = true;
    struct session session = {0};
    const enum status status =
        session_open(&session, settings) ? deliver(settings, &session, path) : STATUS_FAILED;
    session_close(&session);
    return status;
}

const struct command command_plan = {
    .name = "plan",
    .operands = "PATH...",
    .summary = "search for the best split of the layers, and the best schedule",
    .description = "Searches for the fastest split of the layers and schedule that fit in memory, "
                   "on the same ranks and microbatches. Prints the best plans with their step "
                   "times, and the flags for Megatron and torchtitan. -o writes the best one's "
                   "schedule as a CSV file that PyTorch can run.",
    .example = "plan traces/ --max-memory 1.2x -o plan.csv",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options =
        TAKES(LAYERS_NOW) | TAKES(MAX_MEMORY) | TAKES(SCHEDULE) | TAKES(CHUNKS) | TAKES(OUTPUT),
    .run = run,
};
