/* Puts the parts of the screen together. */
#ifndef RANKLINE_VIEW_FRAME_H
#define RANKLINE_VIEW_FRAME_H

#include "view/canvas/canvas.h"

struct viewer;

/* The rows must not be stale. */
void frame_paint(const struct viewer *viewer, struct canvas *canvas);

#endif
