#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, memory_answer);
}

const struct command command_memory = {
    .name = "memory",
    .operands = "PATH...",
    .summary = "find peak memory, and what one microbatch holds",
    .description =
        "Prints each rank's peak memory on each device, when it came and what was running then, "
        "and the bytes that one microbatch holds. Record with profile_memory=True.",
    .example = "memory traces/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .run = run,
};
