#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, kernels_answer);
}

const struct command command_kernels = {
    .name = "kernels",
    .operands = "PATH...",
    .summary = "divide GPU time into compute, communication, copies and idle",
    .description = "Prints how each GPU's time divides into compute, collectives, point to point, "
                   "memory and idle.",
    .example = "kernels traces/ --window own",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(BY_RANK),
    .run = run,
};
