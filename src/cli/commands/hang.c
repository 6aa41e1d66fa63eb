#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, hang_answer);
}

const struct command command_hang = {
    .name = "hang",
    .operands = "PATH...",
    .summary = "name the rank that hung the job",
    .description =
        "Names the rank that the others are waiting for, and the call that each rank is in. It "
        "reads flight-recorder dumps, NCCL watchdog logs, and traces that end in a hang.",
    .example = "hang dumps/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .run = run,
};
