/* The keys and the mouse's gestures that move through time and rows. */
#ifndef RANKLINE_VIEW_NAVIGATE_MOVES_H
#define RANKLINE_VIEW_NAVIGATE_MOVES_H

#include "view/navigate/navigator.h"

/* Going on from the job's first or last step is ignored, since more may be there to load. */
redo_set moves_act(struct navigator *navigator, enum action action);

/* Each moves the view, with the cursor staying at its time while it can. */
void moves_zoom(struct navigator *navigator, int steps, int64_t about_ns);
void moves_drag(struct navigator *navigator, int columns);

/* Gives up marking that is under way, or else the lit microbatch. False if there was neither. */
bool moves_cancel_passing(struct navigator *navigator);

/* Gives up the marked range, or else the choice of ranks for folded rows, or else the filter. */
redo_set moves_cancel_lasting(struct navigator *navigator);

#endif
