/* The timeline's part of the viewer: its rows, the position in them, the way back and the marked
 * range. Everything that goes somewhere on the timeline does so through this. */
#ifndef RANKLINE_VIEW_NAVIGATE_NAVIGATOR_H
#define RANKLINE_VIEW_NAVIGATE_NAVIGATOR_H

#include "view/common/context.h"
#include "view/navigate/arrangement.h"
#include "view/navigate/position.h"

/* The marked range takes the place of the step for every figure. */
struct marking {
    struct interval anchor; /* while the other end is being chosen; else INTERVAL_NOTHING */
    struct interval range;  /* once it is; else INTERVAL_NOTHING */
};

#define MARKING_NONE ((struct marking){INTERVAL_NOTHING, INTERVAL_NOTHING})

/* What the selected bubble waited for. On thousands of ranks that takes longer than a frame, so it
 * is found in the background. */
struct explanation {
    struct selection bubble; /* the last that was asked about; zeroed if there is none */
    bool found;
    struct bubble_cause cause;
};

struct navigator {
    struct context *context;
    struct shown_job *shown; /* borrowed; NULL until there is a job */
    struct arrangement arrangement;
    struct position position;
    VECTOR(struct position) history;
    bool gliding; /* the last move was a pan or zoom, and further ones belong with it */
    struct marking marking;
    int32_t microbatch; /* that is lit on every rank, or UNKNOWN */
    int64_t microbatch_step;
    struct explanation explanation;
};

/* Sets up the first screen of a job; NULL frees what was held. */
void navigator_start(struct navigator *navigator, struct shown_job *shown);

/* Goes from a job to the same place in its prediction, or back. */
void navigator_switch(struct navigator *navigator, struct shown_job *to);

/* Whether the view is all of the job's last step, or of its end, and so should move on with it. */
bool navigator_is_at_newest(const struct navigator *navigator);

/* Takes up the same run after it has grown, at the same place or at its newest step. The job before
 * must still be there. Ranks keep their rows, and a selected lane gives way to its rank's row. */
void navigator_grow(struct navigator *navigator, struct shown_job *to, bool moves_on);

/* Builds the rows if they are stale. Afterwards the selection is in a row on the screen. */
void navigator_refresh(struct navigator *navigator);

/* Measures the steps or the range in view, if they have changed. That is a pass over the whole job,
 * so the first does it in the background; the second is for whoever cannot go on without. */
redo_set navigator_follow_scope(struct navigator *navigator);
redo_set navigator_measure_now(struct navigator *navigator);

/* The timeline without the highlights of other parts. The rows must not be stale. */
struct scene navigator_scene(const struct navigator *navigator);

/* Starts looking for the selection's cause, if it has one and is new. The second gives that, or
 * NULL until it is found. */
void navigator_explain(struct navigator *navigator);
const struct bubble_cause *navigator_cause(const struct navigator *navigator);

/* Notes the position, before a jump, for navigator_back. */
void navigator_remember(struct navigator *navigator);
void navigator_back(struct navigator *navigator);

/* Selects what lies under the cursor, after that has moved; and the same in another row. */
void navigator_follow_cursor(struct navigator *navigator);
void navigator_take_row(struct navigator *navigator, size_t row);

/* Selects a rank's own row, or one of its lanes if they are held, and brings it on the screen. */
void navigator_to_rank(struct navigator *navigator, size_t rank_index, size_t lane);

/* Selects a position in a held lane, and leaves the view and the cursor where they are. */
void navigator_take_entry(struct navigator *navigator, size_t rank_index, size_t lane,
                          size_t entry);

/* Jumps to a work item, or to a position in a held lane, and shows it. */
void navigator_jump(struct navigator *navigator, size_t rank_index, size_t lane, size_t index);

/* The same, and zooms in until its name can be read. */
void navigator_drill(struct navigator *navigator, size_t rank_index, size_t lane, size_t index);

/* Shows a time, and selects what takes up most of it in the selected row. */
void navigator_select(struct navigator *navigator, struct interval time);

/* Puts the cursor at a time, pans to it if need be, and selects what is there. */
void navigator_to_time(struct navigator *navigator, int64_t time_ns);

/* Goes to the call that a rank hangs in, or else to its last. */
void navigator_to_hang(struct navigator *navigator, size_t rank_index);

/* Fits a step, by its index in the job's measured steps. */
void navigator_to_step(struct navigator *navigator, size_t index);

/* Lights a microbatch of a step on every rank, or none for UNKNOWN. */
void navigator_light(struct navigator *navigator, int32_t microbatch, int64_t step);

static inline bool navigator_is_marking(const struct navigator *navigator)
{
    return navigator->marking.anchor.start_ns <= navigator->marking.anchor.end_ns;
}

/* The range that is marked, or that would be if marking ended now; else INTERVAL_NOTHING. */
struct interval navigator_marked(const struct navigator *navigator);

/* The first begins a range, at the cursor for INTERVAL_NOTHING; the second marks one, and says so.
 */
void navigator_begin_mark(struct navigator *navigator, struct interval anchor);
void navigator_mark(struct navigator *navigator, struct interval range);

#endif
