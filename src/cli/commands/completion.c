#include "cli/completion.h"
#include "cli/console.h"

#include <string.h>

static enum status run(struct settings *settings)
{
    const char *shell = settings->arguments.operands.at[0];
    if (strcmp(shell, "bash") == 0) {
        completion_write_bash(stdout);
    } else if (strcmp(shell, "zsh") == 0) {
        completion_write_zsh(stdout);
    } else {
        return console_fail(settings, STATUS_USAGE, "\"%s\" is neither bash nor zsh", shell);
    }
    return console_flush(settings);
}

const struct command command_completion = {
    .name = "completion",
    .operands = "bash|zsh",
    .summary = "print the completion script for bash or zsh",
    .description = "Prints the completion script for a shell. make install puts both where the "
                   "shells look for them.",
    .example = "completion bash > ~/.local/share/bash-completion/completions/rankline",
    .operand_values = VALUES_LISTED,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
