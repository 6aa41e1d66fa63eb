#include "cli/showing.h"

static enum status run(struct settings *settings)
{
    for (size_t i = 1; i < settings->arguments.operands.count; i++) {
        const char *word = settings->arguments.operands.at[i];
        if (command_named(word) != NULL && command_line_is_stray_word(word)) {
            problems_note(&settings->notes, "a command goes first: rankline %s PATH", word);
        }
    }
    if (showing_wants_viewer(settings)) {
        return showing_run_viewer(settings, NULL);
    }
    if (settings_have(settings, settings_changing_options() & ~TAKES(LATENCY))) {
        return command_whatif.run(settings);
    }
    settings_note_ignored(settings, TAKES(FOLLOW) | TAKES(AT), "the viewer is not shown",
                          &settings->notes);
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
    .summary = "open the timeline in the viewer; the default",
    .description =
        "Opens the timeline of a run, with a row for each rank; ? lists the keys. Without a "
        "terminal it prints the chart and the stats, and with --json or --csv the stats alone.",
    .example = "traces/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS | TAKES_GROUP(COUNTING) | TAKES_GROUP(CHANGING),
    .options = TAKES(FOLLOW) | TAKES(AT) | TAKES(MICROBATCHES) | TAKES(CHUNKS) | TAKES(MAX_BUBBLE) |
               TAKES(UNFOLD),
    .run = run,
};
