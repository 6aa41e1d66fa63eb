#include "view/forecast.h"

#include "analysis/replay/whatif.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "view/arrange.h"
#include "view/navigate.h"
#include "view/state.h"

struct predicting {
    struct question question;
    const struct changes *changes;
    struct forecast result;
};

/* The window of a step, or of the nearest that there is; the bounds if there is none. */
static struct interval step_window(const struct subject *subject, int64_t number)
{
    const size_t count = subject->steps.steps.count;
    const size_t index = subject_find_step(subject, number);
    return count > 0 ? subject->steps.steps.at[index < count ? index : count - 1].window
                     : subject->bounds;
}

/* The scale stays, so that the two can be compared by eye, unless a step that was all in view would
 * no longer be. */
static void carry_view(struct viewer *viewer, const struct subject *from, const struct subject *to)
{
    struct position *position = &viewer->position;
    const struct interval old = step_window(from, position->steps.first);
    const struct interval new = step_window(to, position->steps.first);
    const struct interval seen = viewport_time(&position->viewport);
    const bool was_whole = seen.start_ns <= old.start_ns && seen.end_ns >= old.end_ns;
    const int64_t shift_ns = quantity_add(new.start_ns, -old.start_ns);
    viewport_pan(&position->viewport,
                 (int)quantity_max(-INT32_MAX,
                                   quantity_min(shift_ns / position->viewport.cell_ns, INT32_MAX)));
    position->cursor_ns = quantity_add(position->cursor_ns, shift_ns);
    const struct interval now_seen = viewport_time(&position->viewport);
    if (was_whole && (new.start_ns < now_seen.start_ns || new.end_ns > now_seen.end_ns)) {
        navigate_fit(viewer, (struct interval){
                                 new.start_ns,
                                 quantity_add(new.start_ns, quantity_max(interval_length(new),
                                                                         interval_length(old)))});
    }
}

static void switch_to(struct viewer *viewer, struct subject *to)
{
    const struct subject *from = viewer->subject;
    const bool path_was_on = viewer->critical_path.on;
    for (size_t i = 0; i < from->job->ranks.count; i++) {
        to->views[i].hidden = from->views[i].hidden;
    }
    state_show(viewer, to);
    viewer->critical_path.on = path_was_on;
    viewer->position.selection.lane = SELECTION_NO_LANE;
    viewer->position.selection.pick.kind = PICK_NOTHING;
    carry_view(viewer, from, to);
    arrange_follow_scope(viewer);
    arrange_refresh(viewer);
    navigate_to_time(viewer, viewer->position.cursor_ns);
}

static bool predict(void *work, const struct job *job, struct progress *progress,
                    struct error *error)
{
    struct predicting *predicting = work;
    struct job *predicted = NULL;
    predicting->question.progress = progress;
    if (!whatif_answer(job, &predicting->question, predicting->changes, &predicting->result.answer,
                       &predicted, error)) {
        return false;
    }
    predicting->result.subject = subject_new(predicted, &predicting->question.scope);
    return true;
}

static void finish_predicting(struct viewer *viewer, void *work, const struct error *failure)
{
    struct predicting *predicting = work;
    if (failure != NULL) {
        state_warn(viewer, "no prediction: %s", failure->message);
        return;
    }
    viewer->forecast = predicting->result;
    predicting->result = (struct forecast){0};
    struct subject *predicted = viewer->forecast.subject;
    predicted->bounds = interval_cover(predicted->bounds, viewer->measured->bounds);
    switch_to(viewer, predicted);
}

static void free_forecast(struct forecast *forecast)
{
    subject_drop(forecast->subject);
    answer_free(&forecast->answer);
    *forecast = (struct forecast){0};
}

static void release_predicting(void *work, const struct job *job)
{
    (void)job;
    struct predicting *predicting = work;
    free_forecast(&predicting->result);
}

bool forecast_is_shown(const struct viewer *viewer)
{
    return viewer->subject != viewer->measured;
}

void forecast_toggle(struct viewer *viewer, int unused)
{
    (void)unused;
    static const struct chore_kind kind = {predict, finish_predicting, release_predicting};
    if (background_busy(&viewer->background, SLOT_FORECAST)) {
        background_cancel(&viewer->background, SLOT_FORECAST);
    } else if (viewer->forecast.subject != NULL) {
        switch_to(viewer, forecast_is_shown(viewer) ? viewer->measured : viewer->forecast.subject);
    } else {
        struct predicting *predicting = memory_alloc(1, sizeof *predicting);
        predicting->question = viewer->options.question;
        predicting->changes = viewer->options.changes;
        background_start(&viewer->background, SLOT_FORECAST, &kind, viewer->measured, predicting);
    }
}

void forecast_forget(struct viewer *viewer)
{
    background_cancel(&viewer->background, SLOT_FORECAST);
    free_forecast(&viewer->forecast);
}
