/* Goes to a place that the user types. */
#ifndef RANKLINE_VIEW_VIEWER_GO_TO_H
#define RANKLINE_VIEW_VIEWER_GO_TO_H

#include "view/navigate/navigator.h"
#include "view/viewer/loading.h"

/* Takes a time as the axis shows it ("1.5s"), a time from the cursor ("+20ms"), a range to mark
 * ("1s..2s"), to "view" or to "select", "step 5", "rank 3", "stage 2", "folder 20" or "lane 4"; or
 * the name of an action, which it leaves to the caller in `action`. False, with the cause, if there
 * is no such place. */
bool go_to_submit(struct navigator *navigator, struct loading *loading, const char *text,
                  enum action *action, struct error *error);

/* Appends the places, each ended by a semicolon, that lead from a job's first screen to the
 * navigator's rows and position. `filter` is the text that the ranks were filtered by, if they
 * were. */
void go_to_add_places(struct buffer *out, const struct navigator *navigator, const char *filter);

#endif
