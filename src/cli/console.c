#include "cli/console.h"

#include "base/text.h"
#include "term/term.h"

#include <errno.h>
#include <unistd.h>

enum status console_fail(const struct settings *settings, enum status status, const char *format,
                         ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&message, format, arguments);
    va_end(arguments);

    struct buffer lines = {0};
    buffer_add_text(&lines, "rankline: ");
    text_add_safe(&lines, buffer_text(&message), settings->ascii);
    if (status == STATUS_USAGE) {
        bool named = settings->arguments.command_is_named;
        buffer_format(&lines, "\nTry 'rankline %s%s--help'.",
                      named ? settings->arguments.command->name : "", named ? " " : "");
    }
    fprintf(stderr, "%s\n", lines.bytes);
    buffer_free(&lines);
    buffer_free(&message);
    return status;
}

enum status console_flush(const struct settings *settings)
{
    /* After a write that failed earlier, errno still holds its cause. */
    if (fflush(stdout) == 0 && !ferror(stdout)) {
        return STATUS_DONE;
    }
    struct error error;
    errno = errno != 0 ? errno : EIO;
    error_from_errno(&error, "standard output");
    clearerr(stdout);
    return console_fail(settings, STATUS_FAILED, "%s", error.message);
}

bool console_allows_colour(const struct settings *settings, bool on_terminal)
{
    const char *no_colour = getenv("NO_COLOR");
    return settings->colour == COLOUR_ALWAYS || (settings->colour == COLOUR_AUTO && on_terminal &&
                                                 (no_colour == NULL || no_colour[0] == '\0'));
}

enum colour_depth console_colour_depth(const struct settings *settings)
{
    if (!console_allows_colour(settings, isatty(STDOUT_FILENO))) {
        return COLOURS_NONE;
    }
    /* Colour that is insisted on is for some other screen, such as a CI log's. */
    enum colour_depth depth = term_colour_depth();
    return depth == COLOURS_NONE && settings->colour == COLOUR_ALWAYS ? COLOURS_256 : depth;
}

struct report_style console_report_style(const struct settings *settings)
{
    int64_t columns = settings->width;
    if (columns == 0 && isatty(STDOUT_FILENO)) {
        columns = term_columns(STDOUT_FILENO, 0);
    }
    return (struct report_style){.columns = (size_t)columns,
                                 .ascii = settings->ascii,
                                 .colour = console_colour_depth(settings) != COLOURS_NONE};
}
