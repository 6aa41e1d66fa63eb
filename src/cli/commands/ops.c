#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, ops_answer);
}

const struct command command_ops = {
    .name = "ops",
    .operands = "PATH...",
    .summary = "time by span name",
    .description = "Prints the count, total time and self time of the spans of each name.",
    .example = "ops traces/ --by-rank",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(BY_RANK),
    .run = run,
};
