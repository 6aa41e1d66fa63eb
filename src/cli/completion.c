#include "cli/completion.h"

#include "cli/command.h"

#include <string.h>

/* Writes the words that a value can be. One that a shell would act on, as the name of a user's
 * theme might be, is left out. */
static void write_words(FILE *stream, enum option_values values, const char *placeholder)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    struct names words = {0};
    option_values_list(values, placeholder, &words);
    for (name_id id = 1; id < names_count(&words); id++) {
        const char *word = names_text(&words, id);
        if (word[strspn(word, plain)] == '\0') {
            fprintf(stream, "%s%s%s", id > 1 ? " " : "", word, values == VALUES_RULE ? "=" : "");
        }
    }
    names_free(&words);
}

static void write_operand_words(FILE *stream, const struct command *command)
{
    write_words(stream, command->operand_values, command->operands);
    fputs(command->operand_values == VALUES_SCHEDULE ? " all" : "", stream);
}

static void write_command_names(FILE *stream, const char *separator)
{
    for (size_t i = 0; i < command_count(); i++) {
        fprintf(stream, "%s%s", i > 0 ? separator : "", command_at(i)->name);
    }
}

static void write_bash_value(FILE *stream, const struct option_entry *entry)
{
    fprintf(stream, "    --%s", entry->name);
    if (entry->letter != 0) {
        fprintf(stream, " | -%c", entry->letter);
    }
    fputs(") choices='", stream);
    write_words(stream, entry->values, entry->placeholder);
    bool file = entry->values == VALUES_FILE || entry->values == VALUES_THEME;
    fprintf(stream, "' files=%s ;;\n",
            file ? "-f" : (entry->values == VALUES_FOLDER ? "-d" : "''"));
}

static void write_bash_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "    %s)\n        options='", command->name);
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (command_takes(command, option)) {
            fprintf(stream, " --%s", option_entry(option)->name);
        }
    }
    fputs("'\n        choices='", stream);
    write_operand_words(stream, command);
    fprintf(stream, "' files=%s ;;\n", command->operand_values == VALUES_LISTED ? "''" : "-f");
}

void completion_write_bash(FILE *stream)
{
    fputs("# shellcheck shell=bash\n"
          "# Completion for rankline, as 'rankline completion bash' prints it.\n"
          "_rankline() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
          "    local command='' word options choices files\n"
          "    # Bash parts --option=value at the sign.\n"
          "    if [[ $current == = ]]; then\n"
          "        current=''\n"
          "    elif [[ $previous == = ]]; then\n"
          "        previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    fi\n"
          "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
          "        case $word in\n        ",
          stream);
    write_command_names(stream, " | ");
    fprintf(stream,
            ") command=${command:-$word} ;;\n        esac\n    done\n    case ${command:-%s} in\n",
            command_at(0)->name);
    for (size_t i = 0; i < command_count(); i++) {
        write_bash_command(stream, command_at(i));
    }
    fputs("    esac\n    [[ $command ]] || choices='", stream);
    write_command_names(stream, " ");
    fputs("'\n    [[ $current == -* ]] && choices=$options files=''\n    case $previous in\n",
          stream);
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (option_entry(option)->placeholder != NULL) {
            write_bash_value(stream, option_entry(option));
        }
    }
    fputs("    esac\n"
          "    mapfile -t COMPREPLY < <(\n"
          "        compgen -W \"$choices\" -- \"$current\"\n"
          "        [[ $files ]] && compgen \"$files\" -- \"$current\"\n"
          "    )\n"
          "    [[ $previous == --rule ]] && compopt -o nospace 2>/dev/null\n"
          "    [[ $files ]] && compopt -o filenames 2>/dev/null\n"
          "    return 0\n"
          "}\n"
          "complete -F _rankline rankline\n",
          stream);
}

/* Text inside single quotes, in which _arguments also gives brackets and colons a meaning. */
static void write_zsh_text(FILE *stream, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '\'') {
            fputs("'\\''", stream);
        } else {
            fprintf(stream, "%s%c", strchr("[]:", *text) != NULL ? "\\" : "", *text);
        }
    }
}

static void write_zsh_option(FILE *stream, const struct option_entry *entry, bool as_letter)
{
    bool valued = entry->placeholder != NULL;
    if (as_letter) {
        fprintf(stream, "            '*-%c%s[", entry->letter, valued ? "+" : "");
    } else {
        fprintf(stream, "            '%s--%s%s[", valued ? "*" : "", entry->name,
                valued ? "=" : "");
    }
    write_zsh_text(stream, entry->help);
    fputc(']', stream);
    if (valued) {
        fputc(':', stream);
        write_zsh_text(stream, entry->placeholder);
        if (entry->values == VALUES_ANY) {
            fputs(": ", stream);
        } else if (entry->values == VALUES_FILE || entry->values == VALUES_FOLDER) {
            fputs(entry->values == VALUES_FILE ? ":_files" : ":_files -/", stream);
        } else {
            fputs(entry->values == VALUES_RULE ? ":{compadd -S \"\" " : ":{compadd ", stream);
            write_words(stream, entry->values, entry->placeholder);
            fputs(entry->values == VALUES_THEME ? " || _files}" : "}", stream);
        }
    }
    fputs("' \\\n", stream);
}

static void write_zsh_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "    %s)\n        _arguments -S \\\n", command->name);
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (command_takes(command, option)) {
            write_zsh_option(stream, option_entry(option), false);
            if (option_entry(option)->letter != 0) {
                write_zsh_option(stream, option_entry(option), true);
            }
        }
    }
    fputs("            '*:operand:{compadd ", stream);
    write_operand_words(stream, command);
    fprintf(stream, "%s}'\n        ;;\n",
            command->operand_values == VALUES_LISTED ? "" : "; _files");
}

void completion_write_zsh(FILE *stream)
{
    fputs("#compdef rankline\n"
          "# Completion for rankline, as 'rankline completion zsh' prints it.\n"
          "_rankline() {\n"
          "    local -a subcommands=(\n",
          stream);
    for (size_t i = 0; i < command_count(); i++) {
        fprintf(stream, "        '%s:", command_at(i)->name);
        write_zsh_text(stream, command_at(i)->summary);
        fputs("'\n", stream);
    }
    fprintf(stream,
            "    )\n"
            "    local command=%s\n"
            "    if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then\n"
            "        _alternative 'commands:command:{_describe command subcommands}' "
            "'files:path:_files'\n"
            "        return\n"
            "    fi\n"
            "    case $words[2] in\n    ",
            command_at(0)->name);
    write_command_names(stream, " | ");
    fputs(")\n"
          "        command=$words[2]\n"
          "        shift words\n"
          "        (( CURRENT-- ))\n"
          "        ;;\n"
          "    esac\n"
          "    case $command in\n",
          stream);
    for (size_t i = 0; i < command_count(); i++) {
        write_zsh_command(stream, command_at(i));
    }
    fputs("    esac\n"
          "}\n"
          "if [[ $zsh_eval_context[-1] == loadautofunc ]]; then\n"
          "    _rankline \"$@\"\n"
          "else\n"
          "    compdef _rankline rankline\n"
          "fi\n",
          stream);
}
