#include "cli/showing.h"

static enum status run(struct settings *settings)
{
    if (showing_wants_viewer(settings)) {
        return showing_run_viewer(settings, NULL);
    }
    struct error error;
    if (!command_line_refuse(&settings->arguments,
                             options_in_groups(TAKES_GROUP(CHANGING)) | TAKES(MICROBATCHES),
                             "needs the viewer; rankline whatif prints a prediction", &error)) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    struct session session = {0};
    enum status status = session_open(&session, settings)
                             ? showing_print_both(settings, session.job, stats_answer)
                             : STATUS_FAILED;
    session_close(&session);
    return status;
}

const struct command command_view = {
    .name = "view",
    .operands = "PATH...",
    .summary = "the viewer; without a terminal, the chart and the stats",
    .description =
        "Opens the timeline of a run, with a row for each rank; ? lists the keys. Without a "
        "terminal it prints the chart and the stats, and with --json or --csv the stats alone.",
    .example = "traces/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS | TAKES_GROUP(COUNTING) | TAKES_GROUP(CHANGING),
    .options = TAKES(MICROBATCHES) | TAKES(WIDTH) | TAKES(UNFOLD),
    .run = run,
};
