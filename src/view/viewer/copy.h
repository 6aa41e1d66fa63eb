/* What goes to the clipboard: enough for a colleague to know what was seen, and to see it too. */
#ifndef RANKLINE_VIEW_VIEWER_COPY_H
#define RANKLINE_VIEW_VIEWER_COPY_H

#include "view/panes/panes.h"
#include "view/viewer/loading.h"

/* Copies, a line each: the selection or the focused pane's line; its run, step and rank; the
 * verdict, if it is known; and the command that opens this view. `filter` is as go_to_add_places
 * takes it. */
void copy_view(struct panes *panes, const struct loading *loading, const char *filter);

#endif
