#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, hang_answer);
}

const struct command command_hang = {
    .name = "hang",
    .operands = "PATH...",
    .summary = "which rank hung the job",
    .description = "Follows the waits in flight-recorder dumps, watchdog logs or traces to the "
                   "ranks at their end, and says in what call each rank is.",
    .example = "hang dumps/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .run = run,
};
