/* Where the user is looking, which is what going back restores. The cursor is always inside the
 * view. Times are job time. */
#ifndef RANKLINE_VIEW_NAVIGATE_POSITION_H
#define RANKLINE_VIEW_NAVIGATE_POSITION_H

#include "base/quantity.h"
#include "load/discover/request.h"
#include "view/navigate/selection.h"

struct position {
    struct viewport viewport;
    struct interval fitted; /* what the view was last fitted to */
    int64_t cursor_ns;
    struct selection selection;
    struct number_range steps; /* the ones in view, which the figures are for */
};

/* Shows the same time in another width. */
void position_set_columns(struct position *position, int columns);

/* These move the view, and the cursor only as far as they must. A fit fills the width with `time`,
 * or leaves a margin if it is loose. */
void position_fit(struct position *position, struct interval time);
void position_fit_loosely(struct position *position, struct interval time);

/* Revealing pans to `time` if need be, and tells whether it did. Framing also zooms if `time` is
 * too long or too short to see. */
bool position_reveal(struct position *position, struct interval time);
void position_frame(struct position *position, struct interval time);

/* Zooms in on `time`, with what lies around it, if it is too narrow to hold a name. */
void position_magnify(struct position *position, struct interval time);

/* Brings the view back near the job, and the cursor into it. */
void position_confine(struct position *position);

/* Puts the cursor as near to a time as the view allows. */
void position_put_cursor(struct position *position, int64_t time_ns);

/* Makes the steps that are mostly in view, or else the nearest, the ones that figures are for. */
void position_follow_steps(struct position *position);

/* Selects what lies under the cursor in a row. */
void position_pick(struct position *position, const struct row *row);

/* Selects something in the selected row, and puts the cursor on it without moving the view. */
void position_choose(struct position *position, struct pick pick);

#endif
