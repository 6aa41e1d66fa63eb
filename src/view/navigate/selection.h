/* What is selected, a row and something in it, and what that stands for in the job. */
#ifndef RANKLINE_VIEW_NAVIGATE_SELECTION_H
#define RANKLINE_VIEW_NAVIGATE_SELECTION_H

#include "analysis/replay/flow.h"
#include "view/common/shown.h"

struct selection {
    const struct shown_job *shown;
    size_t rank_index;
    size_t lane; /* or ROW_NO_LANE for the rank's own row */
    struct pick pick;
    bool chosen; /* the user went to it, as against finding it under the cursor */
};

/* Of a selected work item. */
struct item_ref selection_item_ref(const struct selection *selection);

const struct rank *selection_rank(const struct selection *selection);

/* Each gives NULL if something else is selected. */
const struct lanes *selection_lanes(const struct selection *selection);
const struct track *selection_track(const struct selection *selection);
const struct span *selection_span(const struct selection *selection);
const struct work_item *selection_item(const struct selection *selection);

/* The communication call that the selected span or stretch stands for, or NULL. */
const struct call *selection_call(const struct selection *selection);

/* Whether a rank's own row has a gap or a wait selected, inside a step's window. */
bool selection_is_bubble(const struct selection *selection);

/* Whether it is a wait of any kind, which may have a cause on another rank or on its host: a
 * bubble, or a stretch or span of a call that waits. */
bool selection_has_cause(const struct selection *selection);

/* Looks for it, at the cost of flow_bubble_cause. It reads only the job, so any thread may. */
struct bubble_cause selection_find_cause(const struct job *job, const struct selection *selection);

/* How its rank stands in the job's hang, if there is one and this reaches the call that the rank
 * hangs in, or its last; else NULL. */
const struct hang_rank *selection_hang(const struct selection *selection);

bool selection_equal(const struct selection *a, const struct selection *b);

#endif
