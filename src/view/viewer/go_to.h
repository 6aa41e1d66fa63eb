/* Goes to a place that the user types. */
#ifndef RANKLINE_VIEW_VIEWER_GO_TO_H
#define RANKLINE_VIEW_VIEWER_GO_TO_H

#include "view/panes/panes.h"
#include "view/viewer/loading.h"

/* Takes a time as the axis shows it ("1.5s"), a time from the cursor ("+20ms"), a range to mark
 * ("1s..2s"), to "view" or to "select"; "step 5", "rank 3", "stage 2", "folder 20", "lane 4" or
 * "microbatch 1"; "line 7" of the pane, or "top 3" to scroll the part that has the focus; or the
 * name of an action, which it leaves to the caller in `action`. False, with the cause, if there is
 * no such place. */
bool go_to_submit(struct navigator *navigator, struct panes *panes, struct loading *loading,
                  const char *text, enum action *action, struct error *error);

#endif
