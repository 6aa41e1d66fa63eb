/* Standard output and standard error, outside the viewer. */
#ifndef RANKLINE_CLI_CONSOLE_H
#define RANKLINE_CLI_CONSOLE_H

#include "cli/settings.h"
#include "report/report.h"
#include "view/canvas/theme.h"

/* Prints one sanitised line on standard error and returns `status`. Wrong usage gets a second line,
 * which says where help is. */
enum status console_fail(const struct settings *settings, enum status status, const char *format,
                         ...) __attribute__((format(printf, 3, 4)));

/* Flushes standard output, and reports a closed pipe or a full disk. */
enum status console_flush(const struct settings *settings);

/* Whether --color and NO_COLOR allow colour, if standard output is a terminal or not. */
bool console_allows_colour(const struct settings *settings, bool on_terminal);

/* The colours for text on standard output. */
enum colour_depth console_colour_depth(const struct settings *settings);

struct report_style console_report_style(const struct settings *settings);

#endif
