#include "view/state.h"

#include "view/arrange.h"
#include "view/navigate.h"

static void set_remark(struct remark *remark, bool warning, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

static void set_remark(struct remark *remark, bool warning, const char *format, va_list arguments)
{
    buffer_cut(&remark->text, 0);
    buffer_vformat(&remark->text, format, arguments);
    remark->warning = warning;
}

void state_remark(struct viewer *viewer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_remark(&viewer->remark, false, format, arguments);
    va_end(arguments);
}

void state_warn(struct viewer *viewer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_remark(&viewer->remark, true, format, arguments);
    va_end(arguments);
}

void state_show(struct viewer *viewer, struct subject *subject)
{
    open_ranks_forget(viewer);
    search_forget_matches(viewer);
    bubbles_forget(&viewer->bubbles);
    critical_path_forget(viewer);
    cause_forget(viewer);
    panes_forget(viewer);
    arrange_forget(viewer);
    VECTOR_FREE(&viewer->history);
    explanation_forget(viewer);
    viewer->marking = MARKING_NONE;
    viewer->drag.part = HIT_NOTHING;
    viewer->subject = subject;
}

static void start_on_job(struct viewer *viewer)
{
    const struct job *job = state_job(viewer);
    const bool plain = job->busy_from <= BUSY_SPANS;
    /* One row of kernels would leave the screen nearly empty. */
    const bool alone = job->ranks.count == 1 && !job_has_pipeline(job);
    for (size_t i = 0; i < job->ranks.count; i++) {
        viewer->subject->views[i].open = plain || alone;
    }
    viewer->arrangement.folded = rows_start_folded(job);
    if (plain) {
        viewer->panes.current = job->busy_from == BUSY_NONE ? PANE_COMMS : PANE_OPS;
    } else {
        viewer->panes.current = PANE_STATS;
    }
    navigate_start(viewer);
}

void state_set_job(struct viewer *viewer, struct subject *subject)
{
    state_show(viewer, subject);
    forecast_forget(viewer);
    subject_drop(viewer->measured);
    viewer->measured = subject;
    viewer->arrangement.filtered = false;
    viewer->following.microbatch = UNKNOWN;
    viewer->panes.focused = false;
    viewer->touched = false;
    viewer->prompt.kind = PROMPT_NONE;
    if (subject != NULL) {
        start_on_job(viewer);
    }
}

struct scope state_scope(const struct viewer *viewer)
{
    struct scope scope = viewer->options.question.scope;
    const struct measure *steps = &viewer->subject->steps;
    const struct number_range shown = viewer->position.steps;
    if (interval_length(viewer->marking.range) > 0) {
        scope.range = interval_clip(scope.range, viewer->marking.range);
    } else if (steps->steps.count > 0 && (shown.first > steps->steps.at[0].number ||
                                          shown.last < VECTOR_LAST(&steps->steps).number)) {
        scope.first_step = shown.first;
        scope.last_step = shown.last;
    }
    return scope;
}

struct scene state_scene(const struct viewer *viewer)
{
    const struct position *position = &viewer->position;
    const struct pick *pick = &position->selection.pick;
    return (struct scene){
        .rows = &viewer->arrangement.rows,
        .theme = &viewer->theme,
        .area = viewer->screen.timeline,
        .viewport = position->viewport,
        .first_row = viewer->arrangement.first_row,
        .steps = &viewer->subject->steps,
        .highlights = {.row = viewer->arrangement.selected_row,
                       .focused = !viewer->panes.focused,
                       .picked = viewer->touched && pick->kind != PICK_NOTHING ? pick->time
                                                                               : INTERVAL_NOTHING,
                       .cursor_ns = viewer->touched ? position->cursor_ns : TIMELINE_NO_CURSOR,
                       .microbatch = viewer->following.microbatch,
                       .step = viewer->following.step,
                       .search = viewer->search.lit ? viewer->search.regex : NULL,
                       .search_serial = viewer->search.serial,
                       .critical = viewer->critical_path.times,
                       .range = marking_range(viewer)},
    };
}
