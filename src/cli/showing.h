/* The ways to show a job's timeline: in the viewer, as text, and as files. */
#ifndef RANKLINE_CLI_SHOWING_H
#define RANKLINE_CLI_SHOWING_H

#include "cli/session.h"

/* Whether there is a terminal, and no option asks for something to be printed. */
bool showing_wants_viewer(const struct settings *settings);

/* Shows `job`, which it frees, or if that is NULL the settings' paths. Does not return if a signal
 * ended the viewer. */
enum status showing_run_viewer(struct settings *settings, struct job *job);

/* Prints the chart as text, without flushing it. */
enum status showing_print_chart(const struct settings *settings, const struct job *job);

/* Prints the chart and an analysis below it, or for --json and --csv the analysis alone. */
enum status showing_print_both(const struct settings *settings, const struct job *job,
                               analysis_function *analysis);

/* Writes the file that --output names, as the settings' target says: a Chrome trace or an SVG. */
enum status showing_write_file(const struct settings *settings, const struct session *session);

#endif
