#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, items_answer);
}

const struct command command_items = {
    .name = "items",
    .operands = "PATH...",
    .summary = "list every forward and backward, with its times",
    .description = "Prints every forward, backward, input-gradient and weight-gradient with its "
                   "rank, stage, microbatch and times.",
    .example = "items traces/ --ranks 0 --csv",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(BY_RANK),
    .run = run,
};
