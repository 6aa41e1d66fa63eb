/* Every command, once. Each lives in a file of its own. */
#ifndef RANKLINE_CLI_COMMAND_H
#define RANKLINE_CLI_COMMAND_H

#include "cli/options.h"

enum status {
    STATUS_DONE,
    STATUS_FAILED, /* nothing usable, an I/O error, or a problem under --strict */
    STATUS_USAGE,
    STATUS_BUBBLE, /* --max-bubble was exceeded */
};

struct settings;

struct command {
    const char *name;
    const char *operands; /* as usage shows them */
    const char *summary;
    const char *description;
    const char *example; /* without the program's name */
    enum option_values operand_values;
    size_t fewest_operands;
    size_t most_operands; /* 0 for any number */
    unsigned groups; /* it takes all options of these groups, and `options`, but not `except` */
    option_set options;
    option_set except;
    enum status (*run)(struct settings *settings);
};

/* What every command that loads a job takes. */
#define LOADING_GROUPS \
    (TAKES_GROUP(CHOOSING) | TAKES_GROUP(READING) | TAKES_GROUP(COSTING) | TAKES_GROUP(SHOWING))

/* The first is the default. */
#define COMMANDS(X) \
    X(view)         \
    X(chart)        \
    X(stats)        \
    X(items)        \
    X(ops)          \
    X(tree)         \
    X(kernels)      \
    X(comms)        \
    X(memory)       \
    X(why)          \
    X(hang)         \
    X(whatif)       \
    X(plan)         \
    X(diff)         \
    X(reduce)       \
    X(simulate)     \
    X(link)         \
    X(export)       \
    X(completion)

#define X(name) extern const struct command command_##name;
COMMANDS(X)
#undef X

size_t command_count(void);
const struct command *command_at(size_t index);

/* NULL if there is none. */
const struct command *command_named(const char *name);

bool command_takes(const struct command *command, enum option option);

#endif
