#include "base/memory.h"
#include "cli/console.h"
#include "cli/help.h"
#include "term/term.h"

#include <signal.h>

static enum status run(struct settings *settings, char *const *words, size_t count)
{
    struct command_line *arguments = &settings->arguments;
    struct error error;
    if (count == 0) {
        help_write_overview(stderr);
        return STATUS_USAGE;
    }
    bool parsed = command_line_parse(arguments, words, count, &error);
    settings->ascii = settings->ascii || command_line_have(arguments, TAKES(ASCII));
    if (!parsed) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    if (command_line_have(arguments, TAKES(HELP))) {
        if (arguments->command_is_named) {
            help_write_command(stdout, arguments->command);
        } else {
            help_write_overview(stdout);
        }
        return console_flush(settings);
    }
    if (command_line_have(arguments, TAKES(VERSION))) {
        puts(PACKAGE_STRING);
        return console_flush(settings);
    }
    enum status status = settings_read(settings, &error);
    return status == STATUS_DONE ? arguments->command->run(settings)
                                 : console_fail(settings, status, "%s", error.message);
}

int main(int argc, char **argv)
{
    /* A reader that has had enough, such as head, ends the program without a word. A file past its
     * size limit becomes a write error, which gets a message. */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    memory_tune(MEMORY_GIVE_BACK_LARGE);
    struct settings settings = {.ascii = !term_set_locale()};
    enum status status = run(&settings, argv + 1, argc > 0 ? (size_t)argc - 1 : 0);
    if (settings.in_use) {
        _Exit((int)status);
    }
    settings_free(&settings);
    return (int)status;
}
