#include "cli/command.h"

#include "base/memory.h"

#include <string.h>

static const struct command *const commands[] = {
#define X(name) &command_##name,
    COMMANDS(X)
#undef X
};

size_t command_count(void)
{
    return COUNT_OF(commands);
}

const struct command *command_at(size_t index)
{
    return commands[index];
}

const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0) {
            return commands[i];
        }
    }
    return NULL;
}

bool command_takes(const struct command *command, enum option option)
{
    option_set taken = options_in_groups(command->groups | TAKES_GROUP(GENERAL)) | command->options;
    return (taken & ~command->except & OPTION_BIT(option)) != 0;
}
