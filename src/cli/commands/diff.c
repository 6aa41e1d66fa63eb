#include "cli/session.h"

static enum status compare(const struct settings *settings, const struct job *before,
                           const struct job *after)
{
    struct problems problems = {0};
    problems_merge(&problems, &before->problems);
    problems_merge(&problems, &after->problems);
    struct answer answer = {0};
    struct error error;
    enum status status = STATUS_DONE;
    if (diff_answer(before, after, &settings->question, &answer, &error)) {
        status = session_print(settings, &answer, &problems);
    } else {
        report_problems(stderr, &problems, settings->ascii);
        status = console_fail(settings, STATUS_FAILED, "%s", error.message);
    }
    answer_free(&answer);
    problems_free(&problems);
    return status;
}

static bool open_operand(struct session *session, struct settings *settings, size_t operand)
{
    settings->request.paths = &settings->arguments.operands.at[operand];
    settings->request.path_count = 1;
    return session_open(session, settings);
}

static enum status run(struct settings *settings)
{
    struct session before = {0};
    struct session after = {0};
    enum status status = open_operand(&before, settings, 0) && open_operand(&after, settings, 1)
                             ? compare(settings, before.job, after.job)
                             : STATUS_FAILED;
    session_close(&before);
    session_close(&after);
    return status;
}

const struct command command_diff = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "two runs compared",
    .description = "Compares the step time of two runs, their bubbles by rank and stage, and the "
                   "operators and kernels that changed most.",
    .example = "diff before/ after/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 2,
    .most_operands = 2,
    .groups = LOADING_GROUPS,
    .except = TAKES(DATA_DIR),
    .run = run,
};
