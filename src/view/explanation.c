#include "view/explanation.h"

#include "base/memory.h"
#include "view/state.h"

static struct bubble_cause find_cause(const struct job *job, const struct selection *bubble)
{
    return flow_bubble_cause(job, bubble->rank_index, middle_of(bubble->pick.time));
}

static bool explain(void *work, const struct job *job, struct progress *progress,
                    struct error *error)
{
    (void)progress;
    (void)error;
    struct explanation *explanation = work;
    explanation->cause = find_cause(job, &explanation->bubble);
    explanation->found = true;
    return true;
}

static void finish_explaining(struct viewer *viewer, void *work, const struct error *failure)
{
    (void)failure;
    viewer->explanation = *(const struct explanation *)work;
    if (explanation_known(viewer) != NULL) {
        panes_outdate_one(viewer, PANE_DETAILS);
    }
}

void explanation_update(struct viewer *viewer)
{
    static const struct chore_kind kind = {explain, finish_explaining, NULL};
    const struct selection *selection = &viewer->position.selection;
    if (selection_has_cause(viewer) && !selection_equal(selection, &viewer->explanation.bubble)) {
        struct explanation *work = memory_alloc(1, sizeof *work);
        *work = viewer->explanation = (struct explanation){.bubble = *selection};
        background_start(&viewer->background, SLOT_EXPLANATION, &kind, viewer->subject, work);
    }
}

void explanation_forget(struct viewer *viewer)
{
    background_cancel(&viewer->background, SLOT_EXPLANATION);
    viewer->explanation = (struct explanation){.bubble.pick.kind = PICK_NOTHING};
}

const struct bubble_cause *explanation_known(const struct viewer *viewer)
{
    const struct explanation *last = &viewer->explanation;
    return last->found && selection_equal(&viewer->position.selection, &last->bubble) ? &last->cause
                                                                                      : NULL;
}

struct bubble_cause explanation_find(const struct viewer *viewer)
{
    const struct bubble_cause *known = explanation_known(viewer);
    return known != NULL ? *known : find_cause(state_job(viewer), &viewer->position.selection);
}
