/* What goes to the clipboard: enough for a colleague to know what was seen, and to see it too. */
#ifndef RANKLINE_VIEW_VIEWER_COPY_H
#define RANKLINE_VIEW_VIEWER_COPY_H

#include "view/panes/panes.h"
#include "view/viewer/loading.h"

/* What the view has from parts that the panes do not know. */
struct copy_extras {
    const char *filter; /* the text that ranks were last filtered by, or NULL */
    const char *search; /* the pattern that is lit, or NULL */
    bool critical_path;
};

/* Copies, a line each: the selection or the focused pane's line; its run, step and rank; the
 * verdict, if it is known; and the command that opens this view. */
void copy_view(struct panes *panes, const struct loading *loading, struct copy_extras extras);

#endif
