#include "base/text.h"
#include "cli/linking.h"
#include "cli/showing.h"
#include "formats/chrome_export.h"

/* Without --to, the name of the output says what it is to be. */
static bool choose_target(struct settings *settings, const char *output, struct error *error)
{
    if (settings_have(settings, TAKES(TO))) {
        return true;
    }
    if (text_ends_with(output, ".json")) {
        settings->target = EXPORT_TO_CHROME;
    } else if (text_ends_with(output, ".svg")) {
        settings->target = EXPORT_TO_SVG;
    } else if (text_ends_with(output, ".et") || text_ends_with(output, ".chakra")) {
        settings->target = EXPORT_TO_CHAKRA;
    } else {
        return error_set(error, "export needs --to %s", option_entry(OPTION_TO)->placeholder);
    }
    return true;
}

static bool check_options(const struct settings *settings, struct error *error)
{
    const struct command_line *arguments = &settings->arguments;
    switch ((enum export_target)settings->target) {
    case EXPORT_TO_CHROME:
        return command_line_refuse(
            arguments, TAKES(FROM) | TAKES(UNTIL) | TAKES(UNFOLD) | TAKES(THEME) | TAKES(WINDOW),
            "goes only with --to svg", error);
    case EXPORT_TO_SVG:
        return command_line_refuse(arguments, TAKES(LEVEL), "goes only with --to chrome", error);
    default:
        return command_line_refuse(arguments,
                                   ~(TAKES(TO) | TAKES(OUTPUT) | TAKES(PATTERN) | TAKES(DATA_DIR) |
                                     TAKES(JOBS) | TAKES(STRICT) | TAKES(ASCII) | TAKES(COLOR)),
                                   "does not apply to --to chakra", error);
    }
}

static enum status run(struct settings *settings)
{
    const char *output = command_line_value(&settings->arguments, TAKES(OUTPUT));
    struct error error;
    if (output == NULL) {
        return console_fail(settings, STATUS_USAGE, "export needs -o OUT, to say where to write");
    }
    if (!choose_target(settings, output, &error) || !check_options(settings, &error)) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    if (settings->target == EXPORT_TO_CHAKRA) {
        return linking_run_paths(settings, LINK_TO_CHAKRA, output);
    }
    settings->request.read_once = settings->level == EXPORT_PIPELINE;
    struct session session = {0};
    enum status status =
        session_open(&session, settings) ? showing_write_file(settings, &session) : STATUS_FAILED;
    if (status == STATUS_DONE) {
        status = session_report_problems(settings, &session.job->problems);
    }
    session_close(&session);
    return status;
}

const struct command command_export = {
    .name = "export",
    .operands = "PATH... -o OUT",
    .summary = "a run as a Chrome trace, an SVG or Chakra files",
    .description = "Writes a run as one merged Chrome trace for Perfetto, or its chart as an SVG, "
                   "or turns linked execution traces into Chakra's protobuf. A trace at --level "
                   "pipeline is small, and opens again with the same busy times and bubble.",
    .example = "export traces/ --to svg -o chart.svg",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(TO) | TAKES(LEVEL) | TAKES(OUTPUT) | TAKES(UNFOLD),
    .except = TAKES(JSON) | TAKES(CSV),
    .run = run,
};
