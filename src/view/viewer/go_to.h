/* Goes to a place that the user types. */
#ifndef RANKLINE_VIEW_VIEWER_GO_TO_H
#define RANKLINE_VIEW_VIEWER_GO_TO_H

#include "view/navigate/navigator.h"
#include "view/viewer/loading.h"

/* Takes a time as the axis shows it ("1.5s"), a time from the cursor ("+20ms"), a range to mark
 * ("1s..2s"), "step 5", "rank 3" or "stage 2". False, with the cause, if there is no such place. */
bool go_to_submit(struct navigator *navigator, struct loading *loading, const char *text,
                  struct error *error);

#endif
