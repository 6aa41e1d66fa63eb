#include "cli/command_line.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/suggest.h"

#include <string.h>
#include <sys/stat.h>

struct parser {
    struct command_line *arguments;
    char *const *words;
    size_t count;
    size_t next;
};

static bool may_take(const struct command_line *arguments, enum option option)
{
    return arguments->command == NULL || command_takes(arguments->command, option);
}

static void add_option_suggestion(const struct command_line *arguments, const char *typed,
                                  struct error *error)
{
    struct names words = {0};
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (may_take(arguments, option)) {
            names_intern_text(&words, option_entry(option)->name);
        }
    }
    const char *nearest = suggest_nearest(typed, &words);
    if (nearest != NULL) {
        error_format(error, "%s; did you mean --%s?", error->message, nearest);
    }
    names_free(&words);
}

static bool find_long(const struct command_line *arguments, const char *name, enum option *found,
                      struct error *error)
{
    size_t count = 0;
    struct buffer list = {0};
    enum option exact = OPTION_COUNT;
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const char *whole = option_entry(option)->name;
        exact = strcmp(whole, name) == 0 ? option : exact;
        if (name[0] != '\0' && text_starts_with(whole, name) && may_take(arguments, option)) {
            *found = option;
            buffer_format(&list, "%s--%s", count++ > 0 ? " or " : "", whole);
        }
    }
    /* Another command's option does not hide one of this command's that is cut short. */
    if (exact != OPTION_COUNT && (count != 1 || may_take(arguments, exact))) {
        *found = exact;
        count = 1;
    }
    if (count > 1) {
        error_format(error, "--%s could mean %s", name, list.bytes);
    } else if (count == 0) {
        error_format(error, "unknown option --%s", name);
        add_option_suggestion(arguments, name, error);
    }
    buffer_free(&list);
    return count == 1;
}

/* `value` is NULL unless it was part of the option's own word. */
static bool add_option(struct parser *parser, enum option option, const char *value,
                       struct error *error)
{
    const struct option_entry *entry = option_entry(option);
    if (entry->placeholder == NULL && value != NULL) {
        return error_set(error, "--%s takes no value", entry->name);
    }
    if (entry->placeholder != NULL && value == NULL) {
        if (parser->next == parser->count) {
            return error_set(error, "--%s needs a value: %s", entry->name, entry->placeholder);
        }
        value = parser->words[parser->next++];
    }
    VECTOR_PUSH(&parser->arguments->options,
                (struct given_option){option, value != NULL ? value : ""});
    parser->arguments->given |= OPTION_BIT(option);
    return true;
}

static bool parse_long(struct parser *parser, const char *word, struct error *error)
{
    size_t length = strcspn(word, "=");
    char *name = memory_copy_bytes(word, length);
    enum option option = OPTION_COUNT;
    bool found = find_long(parser->arguments, name, &option, error);
    free(name);
    return found &&
           add_option(parser, option, word[length] == '=' ? word + length + 1 : NULL, error);
}

static bool parse_short(struct parser *parser, const char *word, struct error *error)
{
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (strcmp(option_entry(option)->name, word) == 0) {
            return error_set(error, "unknown option -%s; did you mean --%s?", word, word);
        }
    }
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (option_entry(option)->letter == word[0]) {
            return add_option(parser, option, word[1] != '\0' ? word + 1 : NULL, error);
        }
    }
    error_format(error, "unknown option -%s", word);
    add_option_suggestion(parser->arguments, word, error);
    return false;
}

bool command_line_is_stray_word(const char *operand)
{
    struct stat status;
    return strpbrk(operand, "/.") == NULL && operand[0] != '\0' && strcmp(operand, "-") != 0 &&
           lstat(operand, &status) != 0;
}

/* The first operand names the command, unless it is the default command's path. */
static bool parse_first_operand(struct parser *parser, const char *word, struct error *error)
{
    struct command_line *arguments = parser->arguments;
    arguments->command = command_named(word);
    if (arguments->command != NULL) {
        arguments->command_is_named = true;
        return true;
    }
    if (command_line_is_stray_word(word)) {
        if (strcmp(word, "help") == 0) {
            return add_option(parser, OPTION_HELP, NULL, error);
        }
        struct names words = {0};
        for (size_t i = 0; i < command_count(); i++) {
            names_intern_text(&words, command_at(i)->name);
        }
        const char *nearest = suggest_nearest(word, &words);
        error_format(error, "\"%s\" is neither a command nor a file%s%s%s", word,
                     nearest != NULL ? "; did you mean " : "", nearest != NULL ? nearest : "",
                     nearest != NULL ? "?" : "");
        bool before_path = parser->next < parser->count && parser->words[parser->next][0] != '-';
        bool mistyped = nearest != NULL || before_path;
        names_free(&words);
        if (mistyped) {
            return false;
        }
    }
    arguments->command = command_at(0);
    VECTOR_PUSH(&arguments->operands, word);
    return true;
}

static bool fail_on_option(const struct command_line *arguments, enum option option,
                           struct error *error)
{
    struct names takers = {0};
    for (size_t i = 0; i < command_count(); i++) {
        if (command_takes(command_at(i), option)) {
            names_intern_text(&takers, command_at(i)->name);
        }
    }
    struct buffer list = {0};
    suggest_add_choices(&list, &takers);
    error_format(error, "--%s does not apply to %s; it goes with %s", option_entry(option)->name,
                 arguments->command->name, buffer_text(&list));
    add_option_suggestion(arguments, option_entry(option)->name, error);
    buffer_free(&list);
    names_free(&takers);
    return false;
}

static bool check_against_command(struct command_line *arguments, struct error *error)
{
    const struct command *command = arguments->command;
    for (size_t i = 0; i < arguments->options.count; i++) {
        const struct given_option *given = &arguments->options.at[i];
        if (!command_takes(command, given->option)) {
            return fail_on_option(arguments, given->option, error);
        }
        if (given->option == OPTION_DATA_DIR) {
            VECTOR_PUSH(&arguments->operands, given->value);
        }
    }
    size_t count = arguments->operands.count;
    if (count < command->fewest_operands) {
        return error_set(error, "%s needs %s", command->name, command->operands);
    }
    if (command->most_operands > 0 && count > command->most_operands) {
        return error_set(error, "%s takes only %s", command->name, command->operands);
    }
    return true;
}

bool command_line_parse(struct command_line *arguments, char *const *words, size_t count,
                        struct error *error)
{
    struct parser parser = {arguments, words, count, 0};
    bool options_ended = false;
    bool parsed = true;
    while (parsed && parser.next < count) {
        const char *word = words[parser.next++];
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            if (arguments->command == NULL && !options_ended) {
                parsed = parse_first_operand(&parser, word, error);
            } else {
                VECTOR_PUSH(&arguments->operands, word);
            }
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else {
            parsed = word[1] == '-' ? parse_long(&parser, word + 2, error)
                                    : parse_short(&parser, word + 1, error);
        }
    }
    arguments->command = arguments->command != NULL ? arguments->command : command_at(0);
    return parsed && (command_line_have(arguments, TAKES(HELP) | TAKES(VERSION)) ||
                      check_against_command(arguments, error));
}

void command_line_free(struct command_line *arguments)
{
    VECTOR_FREE(&arguments->options);
    VECTOR_FREE(&arguments->operands);
}

const char *command_line_value(const struct command_line *arguments, option_set options)
{
    for (size_t i = arguments->options.count; i-- > 0;) {
        if ((OPTION_BIT(arguments->options.at[i].option) & options) != 0) {
            return arguments->options.at[i].value;
        }
    }
    return NULL;
}

bool command_line_refuse(const struct command_line *arguments, option_set options, const char *why,
                         struct error *error)
{
    for (size_t i = 0; i < arguments->options.count; i++) {
        enum option option = arguments->options.at[i].option;
        if ((OPTION_BIT(option) & options) != 0) {
            return error_set(error, "--%s %s", option_entry(option)->name, why);
        }
    }
    return true;
}
