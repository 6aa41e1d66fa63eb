/* The line between the timeline and the pane, which names the panes. */
#ifndef RANKLINE_VIEW_TABS_H
#define RANKLINE_VIEW_TABS_H

#include "view/panes.h"

void tabs_paint(const struct viewer *viewer, struct canvas *canvas);

/* The pane whose tab is at a column, or PANE_COUNT. */
enum pane tabs_at(const struct viewer *viewer, int x);

#endif
