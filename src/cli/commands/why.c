#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, why_answer);
}

const struct command command_why = {
    .name = "why",
    .operands = "PATH...",
    .summary = "say where the time goes, and what costs most",
    .description = "Divides a step into compute, waiting, data loading and so on. Then it lists "
                   "what costs most, such as a slow rank, a heavy stage or the data loader, each "
                   "with the operator or line of code behind it and what to try.",
    .example = "why traces/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(MAX_BUBBLE),
    .run = run,
};
