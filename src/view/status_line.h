/* The bottom line: the selection or what is going on, and the keys that matter now. */
#ifndef RANKLINE_VIEW_STATUS_LINE_H
#define RANKLINE_VIEW_STATUS_LINE_H

#include "view/canvas/canvas.h"

struct viewer;

void status_line_paint(const struct viewer *viewer, struct canvas *canvas, struct rect line);

#endif
