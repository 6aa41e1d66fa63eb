#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, stats_answer);
}

const struct command command_stats = {
    .name = "stats",
    .operands = "PATH...",
    .summary = "measure busy time and bubble",
    .description =
        "Prints each rank's busy time and its bubble, the share of a step in which it does no "
        "work. The bubble is split into fill (before the rank's first work), steady and drain "
        "(after its last). With --flops or --llama it adds TFLOP/s for each GPU.",
    .example = "stats traces/ --step 5 --max-bubble 30",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS | TAKES_GROUP(COUNTING),
    .options = TAKES(MAX_BUBBLE) | TAKES(BY_RANK),
    .run = run,
};
