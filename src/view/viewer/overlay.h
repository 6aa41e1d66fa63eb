/* The boxes that lie over the screen and take its keys: the help, and the choice of a run. */
#ifndef RANKLINE_VIEW_VIEWER_OVERLAY_H
#define RANKLINE_VIEW_VIEWER_OVERLAY_H

#include "view/viewer/loading.h"

enum overlay_kind { OVERLAY_NONE, OVERLAY_HELP, OVERLAY_RUNS };

struct overlay {
    struct context *context;
    struct loading *loading;
    const struct rect *body; /* of the screen */
    enum overlay_kind kind;
    size_t line; /* the first in view of the help, or the selected run */
};

void overlay_open(struct overlay *overlay, enum overlay_kind kind);

/* Each takes input while a box is open. `action` is ACTION_COUNT for a key without one. */
void overlay_act(struct overlay *overlay, enum action action);
void overlay_mouse(struct overlay *overlay, struct input input);

void overlay_paint(const struct overlay *overlay, struct canvas *canvas);

#endif
