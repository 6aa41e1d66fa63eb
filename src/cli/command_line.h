/* The command line taken apart, before its values are looked at. */
#ifndef RANKLINE_CLI_COMMAND_LINE_H
#define RANKLINE_CLI_COMMAND_LINE_H

#include "base/error.h"
#include "cli/command.h"

struct given_option {
    enum option option;
    const char *value; /* empty for an option without one */
};

/* Zeroed to begin with. Its texts are the command line's. */
struct command_line {
    const struct command *command;
    bool command_is_named;
    VECTOR(struct given_option) options; /* in order */
    option_set given;
    VECTOR(const char *) operands;
};

/* Takes the words after the program's name. Options may come anywhere before "--", and a long one
 * may be cut short as long as it is clear. False for wrong usage; free `arguments` either way. */
bool command_line_parse(struct command_line *arguments, char *const *words, size_t count,
                        struct error *error);
void command_line_free(struct command_line *arguments);

static inline bool command_line_have(const struct command_line *arguments, option_set options)
{
    return (arguments->given & options) != 0;
}

/* The value given last for any of these options, or NULL. */
const char *command_line_value(const struct command_line *arguments, option_set options);

/* False, naming the first of them and ending with `why`, if any of these options was given. */
bool command_line_refuse(const struct command_line *arguments, option_set options, const char *why,
                         struct error *error);

/* Whether an operand is a plain word that names no file, and so is likely a mistyped name. */
bool command_line_is_stray_word(const char *operand);

#endif
