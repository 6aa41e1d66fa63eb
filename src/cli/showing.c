#include "cli/showing.h"

#include "analysis/measure/measure.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/meter.h"
#include "formats/export/chrome_export.h"
#include "io/output.h"
#include "term/term.h"
#include "view/timeline/chart.h"
#include "view/viewer/viewer.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Where there is no terminal to measure. */
#define DEFAULT_CHART_COLUMNS 100

bool showing_wants_viewer(const struct settings *settings)
{
    option_set printing =
        TAKES(JSON) | TAKES(CSV) | TAKES(OUTPUT) | TAKES(WIDTH) | TAKES(MAX_BUBBLE);
    return !settings_have(settings, printing) && term_is_interactive();
}

static enum status viewer_outcome(const struct settings *settings, const struct viewer *viewer)
{
    if (viewer_failure(viewer) != NULL) {
        return console_fail(settings, STATUS_FAILED, "%s", viewer_failure(viewer)->message);
    }
    /* The viewer has shown them, so they are repeated only to explain the status. */
    const struct problems *problems = viewer_problems(viewer);
    if (problems != NULL && problems->list.count > 0 && settings_have(settings, TAKES(STRICT))) {
        return session_report_problems(settings, problems);
    }
    return STATUS_DONE;
}

/* The command line again, for any folder to be run from. Standard input cannot be read twice. */
static bool add_command(struct buffer *out, const struct command_line *arguments)
{
    buffer_add_text(out, "rankline");
    if (strcmp(arguments->command->name, "view") != 0) {
        buffer_format(out, " %s", arguments->command->name);
    }
    bool repeatable = true;
    for (size_t i = 0; i < arguments->operands.count; i++) {
        char *path = realpath(arguments->operands.at[i], NULL);
        repeatable = repeatable && strcmp(arguments->operands.at[i], "-") != 0;
        buffer_add_char(out, ' ');
        text_add_shell_word(out, path != NULL ? path : arguments->operands.at[i]);
        free(path);
    }
    for (size_t i = 0; i < arguments->options.count; i++) {
        const struct given_option *given = &arguments->options.at[i];
        const struct option_entry *entry = option_entry(given->option);
        /* How it looks is the colleague's own choice, and --data-dir is among the operands. */
        if (entry->group != GROUP_SHOWING && given->option != OPTION_DATA_DIR &&
            given->option != OPTION_AT && given->option != OPTION_FOLLOW) {
            buffer_format(out, " --%s%s", entry->name, entry->placeholder != NULL ? "=" : "");
            if (entry->placeholder != NULL) {
                text_add_shell_word(out, given->value);
            }
        }
    }
    return repeatable;
}

enum status showing_run_viewer(struct settings *settings, struct job *job)
{
    struct viewer_options options = VIEWER_OPTIONS_DEFAULTS;
    options.question = settings->question;
    options.changes = job == NULL ? settings_changes(settings) : NULL;
    options.given = &settings->changes;
    options.config = &settings->config;
    options.theme = settings->theme;
    options.depth = console_allows_colour(settings, true) ? COLOURS_256 : COLOURS_NONE;
    options.ascii = settings->ascii;
    options.follows = settings_have(settings, TAKES(FOLLOW));
    options.memory_bytes = settings->request.memory_bytes;

    struct buffer command = {0};
    options.command = add_command(&command, &settings->arguments) ? command.bytes : NULL;
    options.places = command_line_value(&settings->arguments, TAKES(AT));

    struct error error;
    struct viewer *viewer = job != NULL ? viewer_show(job, &options, &error)
                                        : viewer_open(&settings->request, &options, &error);
    if (viewer == NULL) {
        buffer_free(&command);
        return console_fail(settings, STATUS_FAILED, "%s", error.message);
    }
    for (name_id note = 1; note < names_count(&settings->notes.notes); note++) {
        viewer_tell(viewer, names_text(&settings->notes.notes, note));
    }
    int ending_signal = 0;
    enum status status = term_run(viewer, &ending_signal, &error)
                             ? viewer_outcome(settings, viewer)
                             : console_fail(settings, STATUS_FAILED, "%s", error.message);
    if (ending_signal != 0) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
    settings->in_use = !viewer_close(viewer);
    buffer_free(&command);
    return status;
}

static struct chart_request chart_of(const struct settings *settings, const struct job *job,
                                     const struct theme *theme)
{
    return (struct chart_request){.job = job,
                                  .scope = settings->question.scope,
                                  .theme = theme,
                                  .unfolded =
                                      settings_have(settings, TAKES(UNFOLD) | TAKES(RANKS))};
}

enum status showing_print_chart(const struct settings *settings, const struct job *job)
{
    struct theme theme;
    struct error error;
    if (!measure_check_scope(job, &settings->question.scope, &error) ||
        !theme_load(&theme, settings->theme, console_colour_depth(settings), settings->ascii,
                    &error)) {
        return session_fail(settings, job, &error);
    }
    struct chart_request request = chart_of(settings, job, &theme);
    int64_t columns =
        settings->width > 0 ? settings->width : term_columns(STDOUT_FILENO, DEFAULT_CHART_COLUMNS);
    request.columns =
        (int)quantity_min(quantity_max(columns, CHART_FEWEST_COLUMNS), CHART_MOST_COLUMNS);
    chart_write_text(stdout, &request);
    return STATUS_DONE;
}

enum status showing_print_both(const struct settings *settings, const struct job *job,
                               analysis_function *analysis)
{
    if (!settings_have(settings, TAKES(JSON) | TAKES(CSV))) {
        enum status status = showing_print_chart(settings, job);
        if (status != STATUS_DONE) {
            return status;
        }
        putchar('\n');
    }
    return session_answer(settings, job, analysis);
}

static bool write_svg(FILE *stream, const struct settings *settings, const struct job *job,
                      struct error *error)
{
    /* The configuration's theme is chosen for a terminal, not for paper. */
    const char *name = settings_have(settings, TAKES(THEME)) ? settings->theme : CHART_SVG_THEME;
    struct theme theme;
    if (!theme_load(&theme, name, COLOURS_256, false, error)) {
        return false;
    }
    struct chart_request request = chart_of(settings, job, &theme);
    chart_write_svg(stream, &request);
    return true;
}

static bool write_trace(FILE *stream, const struct settings *settings,
                        const struct session *session, struct error *error)
{
    struct chrome_export_options options = CHROME_EXPORT_EVERYTHING;
    options.level = (enum export_level)settings->level;
    options.first_step = settings->question.scope.first_step;
    options.last_step = settings->question.scope.last_step;
    VECTOR(const char *) sources = {0};
    for (size_t i = 0; i < session->job->ranks.count && session->inputs.count > 0; i++) {
        const struct rank *rank = session->job->ranks.at[i];
        const char *file = rank_file(rank, 0);
        if (sources.count == 0 || strcmp(file, VECTOR_LAST(&sources)) != 0) {
            VECTOR_PUSH(&sources, file);
        }
    }
    options.sources = sources.at;
    options.source_count = sources.count;
    struct meter meter = {0};
    if (!isatty(fileno(stream))) {
        meter_start(&meter, "writing");
    }
    bool written = chrome_export(stream, session->job, &options, error);
    meter_stop(&meter);
    VECTOR_FREE(&sources);
    return written;
}

enum status showing_write_file(const struct settings *settings, const struct session *session)
{
    struct output output;
    struct error error;
    if (!measure_check_scope(session->job, &settings->question.scope, &error) ||
        !output_open(&output, command_line_value(&settings->arguments, TAKES(OUTPUT)),
                     (const char *const *)session->inputs.at, session->inputs.count, &error)) {
        return session_fail(settings, session->job, &error);
    }
    bool written = settings->target == EXPORT_TO_SVG
                       ? write_svg(output.stream, settings, session->job, &error)
                       : write_trace(output.stream, settings, session, &error);
    if (!written) {
        output_abandon(&output);
    }
    if (!written || !output_commit(&output, &error)) {
        return session_fail(settings, session->job, &error);
    }
    return STATUS_DONE;
}
