/* What is selected: a row, and something in it. */
#ifndef RANKLINE_VIEW_SELECTION_H
#define RANKLINE_VIEW_SELECTION_H

#include "view/timeline/timeline.h"

#define SELECTION_NO_LANE SIZE_MAX

struct viewer;

struct selection {
    size_t rank_index;
    size_t lane; /* or SELECTION_NO_LANE for the rank's own row */
    struct pick pick;
    bool chosen; /* the user went to it, as against finding it under the cursor */
};

/* Selects a row, and what lies under the cursor there. */
void selection_take_row(struct viewer *viewer, size_t row);

/* Selects what lies under the cursor, after that has moved. */
void selection_follow_cursor(struct viewer *viewer);

/* Selects something in the selected row, and puts the cursor on it without moving the view. */
void selection_choose(struct viewer *viewer, struct pick pick);

/* Selects a rank's own row, or one of its lanes if they are held, and brings it on the screen. */
void selection_go_to_rank(struct viewer *viewer, size_t rank_index, size_t lane);

/* Jumps to a work item, or to a position in a held lane, and shows it. */
void selection_jump(struct viewer *viewer, size_t rank_index, size_t lane, size_t index);

/* The action: the next or previous thing in the row. */
void selection_move(struct viewer *viewer, int direction);

const struct rank *selection_rank(const struct viewer *viewer);

/* Each gives NULL if something else is selected. */
const struct lanes *selection_lanes(const struct viewer *viewer);
const struct track *selection_track(const struct viewer *viewer);
const struct span *selection_span(const struct viewer *viewer);
const struct work_item *selection_item(const struct viewer *viewer);

/* The communication call that the selected span or stretch stands for, or NULL. */
const struct call *selection_call(const struct viewer *viewer);

/* Whether a rank's own row has a gap or a wait selected, inside a step's window. */
bool selection_is_bubble(const struct viewer *viewer);

/* The same, in a job with a pipeline, where a bubble has a cause. */
bool selection_has_cause(const struct viewer *viewer);

bool selection_equal(const struct selection *a, const struct selection *b);

#endif
