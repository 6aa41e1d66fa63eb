#include "analysis/replay/replay.h"
#include "cli/session.h"

/* Where the work cannot be replayed, what is known of the run is the next best thing. */
static bool answer_or_explain(const struct settings *settings, const struct job *job,
                              struct answer *answer, struct error *error)
{
    struct error obstacle;
    if (!replay_is_obstructed(job, &settings->question.scope, &obstacle) ||
        settings_have(settings, TAKES(MAX_BUBBLE))) {
        return whatif_answer(job, &settings->question, settings_changes(settings), answer, NULL,
                             error);
    }
    answer_say(answer, "Nothing can be predicted, as %s. What was measured:", obstacle.message);
    answer_put(answer, "predicted_ns", COLUMN_TIME, cell_null());
    return why_answer(job, &settings->question, answer, error);
}

static enum status run(struct settings *settings)
{
    /* Here --latency is the change, so a schedule read from a file is first simulated without. */
    settings->costs.latency_ns = 0;
    settings->request.read_once = true;
    struct session session = {0};
    struct answer answer = {0};
    struct error error;
    enum status status = STATUS_FAILED;
    if (session_open(&session, settings)) {
        status = answer_or_explain(settings, session.job, &answer, &error)
                     ? session_deliver(settings, session.job, &answer)
                     : session_fail(settings, session.job, &error);
    }
    answer_free(&answer);
    session_close(&session);
    return status;
}

const struct command command_whatif = {
    .name = "whatif",
    .operands = "PATH...",
    .summary = "predict the step time after a change",
    .description = "Replays the measured run with a change, and predicts the step time. You can "
                   "balance the stages, speed up a rank or stage, move layers, or change the "
                   "schedule, --microbatches or --latency. Given no change, it tries one that "
                   "suits the cause of the bubble. Without a pipeline, only --scale applies.",
    .example = "whatif traces/ --scale rank:2=0.8",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = LOADING_GROUPS | TAKES_GROUP(CHANGING),
    .options = TAKES(MICROBATCHES) | TAKES(CHUNKS) | TAKES(MAX_BUBBLE),
    .run = run,
};
