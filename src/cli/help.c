#include "cli/help.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/suggest.h"
#include "sim/schedule.h"

#include <string.h>

#define HELP_COLUMNS 79
#define HELP_INDENT 29

/* Begins where the line is, which is at column `indent`, and goes on there when a line is full. */
static void write_wrapped(FILE *stream, const char *text, size_t indent)
{
    while (*text != '\0') {
        const char *const next = text_next_line(text, HELP_COLUMNS - indent);
        const bool more = *next != '\0';
        fprintf(stream, "%.*s\n%*s", (int)(next - text) - (next[-1] == ' '), text,
                more ? (int)indent : 0, "");
        text = next;
    }
}

static void write_row(FILE *stream, const char *term, const char *meaning, size_t indent)
{
    if (strlen(term) + 4 > indent) {
        fprintf(stream, "  %s\n%*s", term, (int)indent, "");
    } else {
        fprintf(stream, "  %-*s", (int)indent - 2, term);
    }
    write_wrapped(stream, meaning, indent);
}

static void write_option(FILE *stream, const struct option_entry *entry)
{
    struct buffer term = {0};
    if (entry->letter != 0) {
        buffer_format(&term, "-%c, ", entry->letter);
    }
    buffer_format(&term, "--%s", entry->name);
    if (entry->placeholder != NULL) {
        buffer_format(&term, " %s", entry->placeholder);
    }
    struct buffer meaning = {0};
    buffer_add_text(&meaning, entry->help);
    struct names words = {0};
    if (entry->values != VALUES_LISTED) {
        option_values_list(entry->values, entry->placeholder, &words);
    }
    if (names_count(&words) > 1) {
        buffer_add_text(&meaning, entry->values == VALUES_RULE ? ". CLASS is " : ": ");
        suggest_add_choices(&meaning, &words);
    }
    write_row(stream, term.bytes, meaning.bytes, HELP_INDENT);
    names_free(&words);
    buffer_free(&meaning);
    buffer_free(&term);
}

static void write_options(FILE *stream, const struct command *command, option_set shown)
{
    enum option_group group = GROUP_COUNT;
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_entry *entry = option_entry(option);
        if (command_takes(command, option) && (shown & OPTION_BIT(option)) != 0) {
            if (entry->group != group) {
                group = entry->group;
                fprintf(stream, "\n%s:\n", option_group_heading(group));
            }
            write_option(stream, entry);
        }
    }
}

void help_write_overview(FILE *stream)
{
    fputs("Usage: rankline [COMMAND] [OPTION...] PATH...\n\n", stream);
    write_wrapped(stream,
                  "Draws the traces of a distributed training job, says why it is slow or who hung "
                  "it, and predicts what a fix would gain. A PATH is a folder of traces, a file, "
                  "an archive, or - for standard input.",
                  0);
    fputs("\nCommands:\n", stream);
    for (size_t i = 0; i < command_count(); i++) {
        write_row(stream, command_at(i)->name, command_at(i)->summary, strlen("  completion  "));
    }
    write_options(stream, command_at(0),
                  TAKES(PATTERN) | TAKES(RUN) | TAKES(RANKS) | TAKES(STEP) |
                      options_in_groups(TAKES_GROUP(SHOWING) | TAKES_GROUP(GENERAL)));
    fputs("\nExamples:\n", stream);
    const struct command *const shown[] = {&command_view, &command_why, &command_hang,
                                           &command_stats, &command_simulate};
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        fprintf(stream, "  rankline %s\n", shown[i]->example);
    }
    fputs("\n'rankline COMMAND --help' lists a command's options; see also 'man rankline'.\n",
          stream);
}

void help_write_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "Usage: rankline %s [OPTION...] %s\n\n", command->name, command->operands);
    write_wrapped(stream, command->description, 0);
    if (command->operand_values == VALUES_SCHEDULE) {
        fputs("\nSchedules:\n", stream);
        for (size_t i = 0; i < schedule_count(); i++) {
            write_row(stream, schedule_at(i)->name, schedule_at(i)->description, HELP_INDENT);
        }
    }
    write_options(stream, command, ~(option_set)0);
    fprintf(stream, "\nExample:\n  rankline %s\n", command->example);
}
