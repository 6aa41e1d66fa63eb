/* The keys that act on whichever part has the focus, the timeline or the pane. */
#ifndef RANKLINE_VIEW_FOCUS_H
#define RANKLINE_VIEW_FOCUS_H

#include <limits.h>
#include <stddef.h>

#define ROWS_TO_THE_END INT_MAX

struct viewer;

/* Puts the pane's selected line on something that can be selected, and scrolls to it. */
void focus_settle_pane(struct viewer *viewer);

/* Each moves through one part, wherever the focus is. */
void focus_move_in_timeline(struct viewer *viewer, int rows);
void focus_scroll_pane(struct viewer *viewer, int lines);
void focus_scroll_pane_sideways(struct viewer *viewer, int direction);

/* Actions. */
void focus_toggle(struct viewer *viewer, int unused);
void focus_move(struct viewer *viewer, int rows);
void focus_page(struct viewer *viewer, int direction);
void focus_open(struct viewer *viewer, int unused);
void focus_order(struct viewer *viewer, int unused);
void focus_copy(struct viewer *viewer, int unused);

#endif
