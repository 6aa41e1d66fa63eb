#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, stats_answer);
}

const struct command command_stats = {
    .name = "stats",
    .operands = "PATH...",
    .summary = "busy time and bubble",
    .description = "Prints each rank's busy time and bubble, split into fill, steady and drain. "
                   "Given the operations of a step, it adds TFLOP/s for each GPU.",
    .example = "stats traces/ --step 5 --max-bubble 30",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS | TAKES_GROUP(COUNTING),
    .options = TAKES(MAX_BUBBLE) | TAKES(BY_RANK),
    .run = run,
};
