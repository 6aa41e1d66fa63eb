#include "view/viewer/prediction.h"

#include "analysis/plan/plan.h"
#include "analysis/replay/whatif.h"
#include "base/memory.h"

struct predicting {
    struct question question;
    const struct changes *changes;
    struct plan_request plan;
    struct shown_job *predicted;
};

static bool predict(void *work, const struct job *job, struct progress *progress,
                    struct error *error)
{
    struct predicting *predicting = work;
    struct answer answer = {0};
    struct job *predicted = NULL;
    predicting->question.progress = progress;
    /* A plan needs a pipeline whose layers are known. Without one, the change that best meets the
     * cause is the next best. */
    const bool planned =
        predicting->changes == NULL && plan_answer(job, &predicting->question, &predicting->plan,
                                                   &answer, NULL, &predicted, error);
    if (!planned && predicting->changes == NULL) {
        answer_free(&answer);
        answer = (struct answer){0};
        problems_note(&answer.problems, "no plan was made: %s", error->message);
    }
    if (!planned && !whatif_answer(job, &predicting->question, predicting->changes, &answer,
                                   &predicted, error)) {
        answer_free(&answer);
        return false;
    }
    predicting->predicted = shown_new(predicted, &predicting->question.scope);
    predicting->predicted->whole_run = answer;
    return true;
}

static redo_set finish_predicting(void *owner, void *work, const struct error *failure)
{
    struct prediction *prediction = owner;
    struct shown_job *predicted = ((struct predicting *)work)->predicted;
    if (failure != NULL) {
        context_warn(prediction->context, "no prediction: %s", failure->message);
        return REDO_NOTHING;
    }
    predicted->measured = prediction->measured;
    predicted->bounds = interval_cover(predicted->bounds, prediction->measured->bounds);
    prediction->predicted = shown_keep(predicted);
    prediction->on = true;
    return REDO_NOTHING;
}

static void release_predicting(void *work)
{
    shown_drop(((struct predicting *)work)->predicted);
}

void prediction_toggle(struct prediction *prediction)
{
    static const struct background_kind kind = {predict, finish_predicting, release_predicting};
    struct context *context = prediction->context;
    if (background_busy(&context->background, prediction)) {
        background_cancel(&context->background, prediction);
    } else if (prediction->predicted != NULL) {
        prediction->on = !prediction->on;
    } else {
        struct predicting *predicting = memory_alloc(1, sizeof *predicting);
        *predicting = (struct predicting){context->options.question,
                                          context->options.changes,
                                          {.fixed = context->options.given},
                                          NULL};
        predicting->question.scope = prediction->measured->scope;
        background_start(&context->background, prediction, &kind, prediction->measured, predicting);
    }
}

void prediction_reset(struct prediction *prediction, struct shown_job *measured)
{
    shown_drop(prediction->predicted);
    shown_drop(prediction->measured);
    *prediction =
        (struct prediction){.context = prediction->context, .measured = shown_keep(measured)};
}
