/* The boxes that lie over the screen and take its keys: the help, and the choice of a run. */
#ifndef RANKLINE_VIEW_OVERLAY_H
#define RANKLINE_VIEW_OVERLAY_H

#include "view/actions.h"
#include "view/canvas/canvas.h"
#include "view/input.h"

enum overlay_kind { OVERLAY_NONE, OVERLAY_HELP, OVERLAY_RUNS };

struct overlay {
    enum overlay_kind kind;
    size_t line; /* the first in view of the help, or the selected run */
};

/* The action; `kind` is an enum overlay_kind. */
void overlay_open(struct viewer *viewer, int kind);

/* Each takes input while a box is open. `action` is ACTION_COUNT for a key without one. */
void overlay_act(struct viewer *viewer, enum action action);
void overlay_mouse(struct viewer *viewer, struct input input);

void overlay_paint(const struct viewer *viewer, struct canvas *canvas);

#endif
