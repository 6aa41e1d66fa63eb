#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, why_answer);
}

const struct command command_why = {
    .name = "why",
    .operands = "PATH...",
    .summary = "where the time goes, and what costs most",
    .description =
        "Accounts for every part of a step, and ranks what costs most: a data loader, a starved "
        "GPU, communication, a slow rank, a heavy stage, the schedule. Each finding has its root "
        "in the code, its evidence and what to try.",
    .example = "why traces/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(MAX_BUBBLE),
    .run = run,
};
