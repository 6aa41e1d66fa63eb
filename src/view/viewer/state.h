/* The viewer is the sum of its parts. Each has a state of its own and points only at those above it
 * here; this module alone hands out input and carries what must be redone from one to another. */
#ifndef RANKLINE_VIEW_VIEWER_STATE_H
#define RANKLINE_VIEW_VIEWER_STATE_H

#include "view/navigate/bubbles.h"
#include "view/navigate/critical_path.h"
#include "view/navigate/search.h"
#include "view/viewer/mouse.h"
#include "view/viewer/overlay.h"
#include "view/viewer/prediction.h"
#include "view/viewer/prompt.h"

/* A part of the screen for which there is no room has no height. */
struct screen {
    int columns;
    int lines;
    struct rect title;
    struct rect body;
    struct rect status;
};

/* It must not move. */
struct viewer_state {
    struct screen screen;
    struct context context;
    struct loading loading;
    struct prediction prediction;
    struct navigator navigator;
    struct open_ranks open_ranks;
    struct search search;
    struct bubbles bubbles;
    struct critical_path critical_path;
    struct panes panes;
    struct overview overview;
    struct mouse mouse;
    struct overlay overlay;
    struct prompt prompt;
    const char *places; /* those of the options that are still to be gone to */
    bool touched; /* there was input since the job was shown; until then nothing is highlighted */
};

/* Ties zeroed parts together, around a context that is open. */
void state_join(struct viewer_state *state);

/* Once the context's tasks are closed. */
void state_free(struct viewer_state *state);

void state_resize(struct viewer_state *state, int columns, int lines);
void state_input(struct viewer_state *state, struct input input);

/* Passes on what a handler or a task returned, shows the job that is now wanted, and lays the
 * screen out. */
void state_redo(struct viewer_state *state, redo_set redo);

/* Milliseconds until state_catch_up would look for new files, or -1. */
int64_t state_time_to_poll(const struct viewer_state *state);

/* Starts the work that the state calls for. It comes after a whole burst of input, so none is
 * started for the states in between. */
void state_catch_up(struct viewer_state *state);

#endif
