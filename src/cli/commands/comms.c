#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, comms_answer);
}

const struct command command_comms = {
    .name = "comms",
    .operands = "PATH...",
    .summary = "measure communication: bytes, transfer time and waiting",
    .description = "Prints the count and bytes of each kind of communication, and how much of its "
                   "time is transfer and how much is waiting for another rank.",
    .example = "comms traces/ --by-rank",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(BY_RANK),
    .run = run,
};
