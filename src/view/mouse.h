/* Clicks, the wheel and drags. Nothing here can be done only with the mouse. */
#ifndef RANKLINE_VIEW_MOUSE_H
#define RANKLINE_VIEW_MOUSE_H

#include "view/input.h"

struct viewer;

/* The rows must not be stale. */
void mouse_handle(struct viewer *viewer, struct input input);

#endif
