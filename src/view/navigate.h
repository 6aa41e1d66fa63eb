/* Moving through time: the view, the cursor, the steps in view and the way back.
 * The cursor is always inside the view. */
#ifndef RANKLINE_VIEW_NAVIGATE_H
#define RANKLINE_VIEW_NAVIGATE_H

#include "base/intervals.h"

#include <stdbool.h>

/* Each pan redraws every cell, so a few large ones cost less than many small ones. */
#define PANS_PER_PAGE 8

struct viewer;

/* Sets up the first screen of a job. */
void navigate_start(struct viewer *viewer);

/* Shows the same time in another width. */
void navigate_set_columns(struct viewer *viewer, int columns);

/* Notes the position, before a jump, for navigate_back. */
void navigate_remember(struct viewer *viewer);

/* These three move the view, and the cursor only as far as they must. The first fills the width
 * with `time`; the second pans to it if need be, and tells whether it did; the third also zooms if
 * `time` is too short to see. */
void navigate_fit(struct viewer *viewer, struct interval time);
bool navigate_reveal(struct viewer *viewer, struct interval time);
void navigate_frame(struct viewer *viewer, struct interval time);

/* Makes the steps that are mostly in view, or else the nearest, the ones that figures are for. */
void navigate_follow_steps(struct viewer *viewer);

/* Puts the cursor at a time, pans to it if need be, and selects what is there. */
void navigate_to_time(struct viewer *viewer, int64_t time_ns);

/* Fits the steps from `first` to `last`, as indices in the subject's steps. */
void navigate_to_steps(struct viewer *viewer, size_t first, size_t last);

/* Each moves the view, with the cursor staying at its time while it can. */
void navigate_zoom_about(struct viewer *viewer, int steps, int64_t about_ns);
void navigate_drag(struct viewer *viewer, int columns);

/* Actions. */
void navigate_pan(struct viewer *viewer, int pans);
void navigate_zoom(struct viewer *viewer, int steps);
void navigate_cursor(struct viewer *viewer, int columns);
void navigate_step(struct viewer *viewer, int direction);
void navigate_fit_all(struct viewer *viewer, int unused);
void navigate_fit_selection(struct viewer *viewer, int unused);
void navigate_back(struct viewer *viewer, int unused);

#endif
