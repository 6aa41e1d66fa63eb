#include "cli/showing.h"

static enum status run(struct settings *settings)
{
    if (settings_have(settings, TAKES(JSON) | TAKES(CSV))) {
        return session_run(settings, items_answer);
    }
    struct session session = {0};
    enum status status = session_open(&session, settings)
                             ? showing_print_chart(settings, session.job)
                             : STATUS_FAILED;
    if (status == STATUS_DONE) {
        status = console_flush(settings);
    }
    if (status == STATUS_DONE) {
        status = session_report_problems(settings, &session.job->problems);
    }
    session_close(&session);
    return status;
}

const struct command command_chart = {
    .name = "chart",
    .operands = "PATH...",
    .summary = "print the timeline as text, for a log or a chat",
    .description =
        "Prints the timeline of the first step, or of the steps or times that you choose. With "
        "--json or --csv it prints the work items that the chart is drawn from.",
    .example = "chart traces/ --width 120 --ascii",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(UNFOLD),
    .run = run,
};
