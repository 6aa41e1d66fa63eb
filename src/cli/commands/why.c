#include "cli/session.h"

static enum status run(struct settings *settings)
{
    return session_run(settings, why_answer);
}

const struct command command_why = {
    .name = "why",
    .operands = "PATH...",
    .summary = "what causes the bubble",
    .description =
        "Replays the run to tell how much of the bubble is the schedule's, and what causes the "
        "rest: a heavy stage, a slow rank, uneven microbatches or communication.",
    .example = "why traces/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(MAX_BUBBLE),
    .run = run,
};
