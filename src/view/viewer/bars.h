/* The top line tells what is shown, how far it can be trusted and where in it the view is. The
 * bottom line tells of the selection or what is going on, and of the keys that matter now. */
#ifndef RANKLINE_VIEW_VIEWER_BARS_H
#define RANKLINE_VIEW_VIEWER_BARS_H

#include "view/viewer/state.h"

void bars_paint(const struct viewer_state *state, struct canvas *canvas);

#endif
