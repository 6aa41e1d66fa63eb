#include "cli/linking.h"

#define TRACE_OPTIONS (TAKES(PYTORCH_ET_FILE) | TAKES(CHAKRA_HOST_TRACE))
#define KINETO_OPTIONS (TAKES(KINETO_FILE) | TAKES(CHAKRA_DEVICE_TRACE))

static enum status run(struct settings *settings)
{
    const struct command_line *arguments = &settings->arguments;
    const char *trace = command_line_value(arguments, TRACE_OPTIONS);
    const char *kineto = command_line_value(arguments, KINETO_OPTIONS);
    const char *output = command_line_value(arguments, TAKES(OUTPUT) | TAKES(OUTPUT_FILE));
    bool by_paths = arguments->operands.count > 0;
    if (by_paths ? trace != NULL || kineto != NULL : trace == NULL || kineto == NULL) {
        return console_fail(settings, STATUS_USAGE,
                            "link needs either PATH..., or --pytorch-et-file and --kineto-file");
    }
    if (output == NULL) {
        return console_fail(settings, STATUS_USAGE, "link needs -o OUT, to say where to write");
    }
    if (by_paths) {
        return linking_run_paths(settings, LINK_TO_JSON, output);
    }
    struct link_tasks tasks = {0};
    link_add_task(&tasks, LINK_TO_JSON, trace, kineto, output, settings->rank);
    enum status status = linking_run(settings, &tasks, &settings->notes);
    link_tasks_free(&tasks);
    return status;
}

const struct command command_link = {
    .name = "link",
    .operands = "[PATH...] -o OUT",
    .summary = "add a Kineto trace's times to its PyTorch execution trace",
    .description = "Adds a Kineto trace's times to the PyTorch execution trace that was recorded "
                   "with it. It does the job of chakra_trace_link, and takes the same flags. Given "
                   "a folder, it links every pair in it and writes to the folder OUT.",
    .example = "link traces/ -o linked/",
    .operand_values = VALUES_FILE,
    .groups = TAKES_GROUP(SHOWING),
    .options = TRACE_OPTIONS | KINETO_OPTIONS | TAKES(OUTPUT) | TAKES(OUTPUT_FILE) | TAKES(RANK) |
               TAKES(LOG_LEVEL) | TAKES(PATTERN) | TAKES(JOBS) | TAKES(MEMORY) | TAKES(STRICT),
    .run = run,
};
