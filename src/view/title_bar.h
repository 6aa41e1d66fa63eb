/* The top line: what is shown, how far it can be trusted, and where in it the view is. */
#ifndef RANKLINE_VIEW_TITLE_BAR_H
#define RANKLINE_VIEW_TITLE_BAR_H

#include "view/canvas/canvas.h"

struct viewer;

void title_bar_paint(const struct viewer *viewer, struct canvas *canvas, struct rect line);

#endif
