/* Clicks, the wheel and drags. Nothing here can be done only with the mouse. */
#ifndef RANKLINE_VIEW_VIEWER_MOUSE_H
#define RANKLINE_VIEW_VIEWER_MOUSE_H

#include "view/panes/panes.h"
#include "view/viewer/overview.h"

struct mouse {
    struct navigator *navigator;
    struct panes *panes;
    struct overview *overview;
    struct hit pressed; /* where the button went down; HIT_NOTHING while it is up */
    int column;         /* where the pointer was last */
    bool moved;
};

/* Gives the action that a click stands for, or ACTION_COUNT. The rows must not be stale. */
enum action mouse_handle(struct mouse *mouse, struct input input);

/* Forgets a press, once what it was on has moved. */
void mouse_forget(struct mouse *mouse);

#endif
