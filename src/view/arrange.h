/* Shares out the screen, and keeps the timeline's rows in step with what they are made from. */
#ifndef RANKLINE_VIEW_ARRANGE_H
#define RANKLINE_VIEW_ARRANGE_H

#include "view/timeline/rows.h"

struct viewer;

/* Builds the rows and places the parts of the screen, if anything has made them stale. Afterwards
 * the selection is in a row, and that row is on the screen. */
void arrange_refresh(struct viewer *viewer);

/* Measures the steps or the range in view, if they have changed, and outdates what rests on them.
 */
void arrange_follow_scope(struct viewer *viewer);

/* Whether that is all that the options chose. */
bool arrange_measures_all(const struct viewer *viewer);

/* Scrolls to a row and makes it the selected one. */
void arrange_go_to_row(struct viewer *viewer, size_t row);

/* Gives a rank a row, in spite of the filter or of folding. */
void arrange_expose_rank(struct viewer *viewer, size_t rank_index);

/* Lets each folded row show its busiest rank again. False if all did. */
bool arrange_unpin(struct viewer *viewer);

/* One past the last row on the screen. */
size_t arrange_rows_end(const struct viewer *viewer);

/* Drops the rows and the measure, which borrow from the job. */
void arrange_forget(struct viewer *viewer);

void arrange_cycle_order(struct viewer *viewer);
void arrange_toggle_fold(struct viewer *viewer, int unused);
void arrange_cycle_pane_size(struct viewer *viewer, int unused);

#endif
