#include "analysis/measure/measure.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/linking.h"
#include "cli/showing.h"
#include "formats/export/chrome_export.h"

#include <string.h>

/* Without --to, the name of the output says what it is to be. */
static bool choose_target(struct settings *settings, const char *output, struct error *error)
{
    if (settings_have(settings, TAKES(TO))) {
        return true;
    }
    char *name = memory_copy_bytes(output, strlen(output) -
                                               (text_ends_with(output, ".gz") ? strlen(".gz") : 0));
    const bool chrome = text_ends_with(name, ".json");
    const bool svg = text_ends_with(name, ".svg");
    const bool chakra = text_ends_with(name, ".et") || text_ends_with(name, ".chakra");
    free(name);
    settings->target = chrome ? EXPORT_TO_CHROME : svg ? EXPORT_TO_SVG : EXPORT_TO_CHAKRA;
    return chrome || svg || chakra ||
           error_set(error, "export needs --to %s", option_entry(OPTION_TO)->placeholder);
}

static bool check_options(const struct settings *settings, const char *output, struct error *error)
{
    const struct command_line *arguments = &settings->arguments;
    const option_set for_chakra =
        TAKES(PATTERN) | TAKES(DATA_DIR) | TAKES(JOBS) | TAKES(MEMORY) | TAKES(STRICT);
    const option_set loading = options_in_groups(LOADING_GROUPS & ~TAKES_GROUP(SHOWING));
    return (settings->target == EXPORT_TO_CHROME ||
            command_line_refuse(arguments, TAKES(LEVEL), "goes only with --to chrome", error)) &&
           (settings->target != EXPORT_TO_CHAKRA ||
            command_line_refuse(arguments, loading & ~for_chakra, "does not apply to --to chakra",
                                error)) &&
           (strcmp(output, "-") != 0 ||
            command_line_refuse(arguments, TAKES(JSON) | TAKES(CSV),
                                "cannot share standard output with the export", error));
}

/* A trace holds whole steps, so a range of times chooses those that it touches. */
static void choose_whole_steps(struct scope *scope, struct job *job)
{
    struct measure measure = measure_job(job, scope);
    if (measure.steps.count > 0) {
        scope->first_step = measure.steps.at[0].number;
        scope->last_step = VECTOR_LAST(&measure.steps).number;
    }
    problems_note(
        &job->problems,
        "only whole steps are exported, so the trace holds more than the time that you chose");
    measure_free(&measure);
}

static enum status report(const struct settings *settings, const struct job *job,
                          const char *output)
{
    if (!settings_have(settings, TAKES(JSON) | TAKES(CSV))) {
        return session_report_problems(settings, &job->problems);
    }
    struct answer answer = {0};
    answer_put(&answer, "output", COLUMN_TEXT, cell_text(output));
    answer_put(&answer, "ranks", COLUMN_COUNT, cell_integer((int64_t)job->ranks.count));
    enum status status = session_print(settings, &answer, &job->problems);
    answer_free(&answer);
    return status;
}

static enum status run(struct settings *settings)
{
    const char *output = command_line_value(&settings->arguments, TAKES(OUTPUT));
    struct error error;
    if (output == NULL) {
        return console_fail(settings, STATUS_USAGE, "export needs -o OUT, to say where to write");
    }
    if (!choose_target(settings, output, &error) || !check_options(settings, output, &error)) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    if (settings->target == EXPORT_TO_CHAKRA) {
        return linking_run_paths(settings, LINK_TO_CHAKRA, output);
    }
    settings_note_ignored(settings, TAKES(WIDTH), "it is for text", &settings->notes);
    settings->request.read_once = settings->level == EXPORT_PIPELINE;
    struct session session = {0};
    if (!session_open(&session, settings)) {
        return STATUS_FAILED;
    }
    if (settings->target == EXPORT_TO_CHROME && scope_has_range(&settings->question.scope)) {
        choose_whole_steps(&settings->question.scope, session.job);
    }
    enum status status = showing_write_file(settings, &session);
    if (status == STATUS_DONE) {
        status = report(settings, session.job, output);
    }
    session_close(&session);
    return status;
}

const struct command command_export = {
    .name = "export",
    .operands = "PATH... -o OUT",
    .summary = "write a run as a Chrome trace, an SVG or Chakra files",
    .description = "Writes a run as one merged Chrome trace for Perfetto, or its chart as an SVG, "
                   "or turns linked execution traces into Chakra's protobuf. A trace at --level "
                   "pipeline is small, and opens again with the same busy times and bubble.",
    .example = "export traces/ --to svg -o chart.svg",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(TO) | TAKES(LEVEL) | TAKES(OUTPUT) | TAKES(UNFOLD),
    .run = run,
};
