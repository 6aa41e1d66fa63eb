#include "base/quantity.h"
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

/* The whole run is loaded, since what two ranks wait for rests on the others. */
static enum status compare_ranks(struct settings *settings)
{
    int32_t numbers[2] = {0};
    int64_t count = 0;
    for (size_t i = 0; i < settings->ranks.count; i++) {
        const struct number_range range = settings->ranks.at[i];
        const int64_t last = quantity_min(range.last, INT32_MAX);
        for (int64_t number = range.first; number <= last && count <= 2; number++) {
            numbers[count++ % 2] = (int32_t)number;
        }
    }
    if (count != 2 || numbers[0] == numbers[1]) {
        return console_fail(
            settings, STATUS_USAGE,
            "diff needs BEFORE AFTER, or one run and two of its ranks, as in --ranks 0,2");
    }
    settings->request.rank_range_count = 0;
    struct session session = {0};
    struct answer answer = {0};
    struct error error;
    enum status status = STATUS_FAILED;
    if (session_open(&session, settings)) {
        status = diff_ranks_answer(session.job, numbers[0], numbers[1], &settings->question,
                                   &answer, &error)
                     ? session_deliver(settings, session.job, &answer)
                     : session_fail(settings, session.job, &error);
    }
    answer_free(&answer);
    session_close(&session);
    return status;
}

static enum status run(struct settings *settings)
{
    if (settings->arguments.operands.count == 1) {
        return compare_ranks(settings);
    }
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
    .operands = "BEFORE [AFTER]",
    .summary = "compare two runs, or two ranks",
    .description = "Compares the step time of two runs, their bubbles by rank and stage, and the "
                   "operators and kernels that changed most. With one run, compares the two ranks "
                   "that --ranks names.",
    .example = "diff before/ after/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .most_operands = 2,
    .groups = LOADING_GROUPS,
    .except = TAKES(DATA_DIR),
    .run = run,
};
