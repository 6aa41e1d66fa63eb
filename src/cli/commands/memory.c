#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, memory_answer);
}

const struct command command_memory = {
    .name = "memory",
    .operands = "PATH...",
    .summary = "peak memory, and what a microbatch holds",
    .description = "Prints the most memory that each rank holds on each device, when and inside "
                   "what, and the bytes that one microbatch holds.",
    .example = "memory traces/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .run = run,
};
