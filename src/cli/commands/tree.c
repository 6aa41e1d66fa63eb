#include "analysis/measure/tree.h"

#include "base/text.h"
#include "cli/session.h"

static enum status print_folded(const struct settings *settings, struct job *job, bool on_device)
{
    struct call_tree tree = {0};
    struct error error;
    if (!tree_build(&tree, job, &settings->question, UNKNOWN, &job->problems, &error)) {
        call_tree_free(&tree);
        return session_fail(settings, job, &error);
    }
    struct buffer line = {0};
    struct buffer safe = {0};
    for (size_t i = 0; i < tree.nodes.count; i++) {
        if (tree_fold(&tree, i, on_device, &line)) {
            text_add_safe(&safe, buffer_text(&line), settings->ascii);
            puts(buffer_text(&safe));
            buffer_cut(&line, 0);
            buffer_cut(&safe, 0);
        }
    }
    if (safe.bytes == NULL) {
        problems_note(&job->problems, "the chosen part holds no time on the %s",
                      on_device ? "device" : "host");
    }
    buffer_free(&line);
    buffer_free(&safe);
    call_tree_free(&tree);
    const enum status written = console_flush(settings);
    const enum status checked = session_report_problems(settings, &job->problems);
    return written != STATUS_DONE ? written : checked;
}

static enum status run(struct settings *settings)
{
    const struct tree_request request = {UNKNOWN, settings_have(settings, TAKES(BOTTOM_UP)),
                                         settings_have(settings, TAKES(DEVICE))};
    const bool folded = settings_have(settings, TAKES(FOLDED));
    struct error error;
    if (folded &&
        !command_line_refuse(&settings->arguments, TAKES(BOTTOM_UP) | TAKES(JSON) | TAKES(CSV),
                             "cannot go with --folded", &error)) {
        return console_fail(settings, STATUS_USAGE, "%s", error.message);
    }
    struct session session = {0};
    struct answer answer = {0};
    enum status status = STATUS_FAILED;
    if (session_open(&session, settings)) {
        status = folded ? print_folded(settings, session.job, request.by_device)
                 : tree_answer(session.job, &settings->question, request, &answer, &error)
                     ? session_deliver(settings, session.job, &answer)
                     : session_fail(settings, session.job, &error);
    }
    answer_free(&answer);
    session_close(&session);
    return status;
}

const struct command command_tree = {
    .name = "tree",
    .operands = "PATH...",
    .summary = "print the call tree, with GPU time under its operators",
    .description = "Prints the call tree, added up over the chosen ranks and time. Each kernel is "
                   "under the operator that launched it. --folded prints it for flame-graph tools.",
    .example = "tree traces/ --ranks 2 --bottom-up",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS,
    .options = TAKES(BOTTOM_UP) | TAKES(DEVICE) | TAKES(FOLDED),
    .run = run,
};
