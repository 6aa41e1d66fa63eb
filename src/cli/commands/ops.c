#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, ops_answer);
}

const struct command command_ops = {
    .name = "ops",
    .operands = "PATH...",
    .summary = "add up time by operator, kernel or label",
    .description = "Prints the count, total time and self time of each operator, kernel, Python "
                   "frame and label. Self time leaves out the time of what it calls.",
    .example = "ops traces/ --by-rank",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(BY_RANK),
    .run = run,
};
