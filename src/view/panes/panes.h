/* The panes below the timeline, and the tabs that name them. A page is made again when it is in
 * view and what it rests on has changed. */
#ifndef RANKLINE_VIEW_PANES_PANES_H
#define RANKLINE_VIEW_PANES_PANES_H

#include "view/panes/pane.h"

/* X(the constant of its action, its kind) */
#define PANES(X)             \
    X(STATS, stats_pane)     \
    X(WHY, why_pane)         \
    X(OPS, ops_pane)         \
    X(GPU, gpu_pane)         \
    X(COMMS, comms_pane)     \
    X(DETAILS, details_pane) \
    X(PROBLEMS, problems_pane)

enum pane_id {
#define X(constant, kind) PANE_##constant,
    PANES(X)
#undef X
        PANE_COUNT
};

enum pane_size { PANE_SIZE_SHARED, PANE_SIZE_LARGE, PANE_SIZE_HIDDEN, PANE_SIZE_COUNT };

struct panes {
    const struct navigator *navigator;
    struct pane list[PANE_COUNT];
    enum pane_id current;
    enum pane_size size;
    struct rect body; /* that they share with the timeline */
    struct rect tabs; /* without height while no pane is in view */
    bool roomy;
    bool focused;
    bool by_rank;
    bool asked_verdict;
    struct selection selection; /* that the pages are about */
};

/* Drops the pages, for another job or for none, and gives zeroed panes their navigator. */
void panes_reset(struct panes *panes, const struct navigator *navigator);
void panes_free(struct panes *panes);

/* Chooses the pane that a job opens on. */
void panes_start(struct panes *panes);

/* The first gives the part of the body that the timeline may have; the second takes what it left.
 */
struct rect panes_share(struct panes *panes, struct rect body);
void panes_place(struct panes *panes, int top);

/* Makes, or starts on, the pages that the screen needs. */
void panes_update(struct panes *panes);

void panes_redo(struct panes *panes, redo_set redo);
redo_set panes_act(struct panes *panes, enum action action);

/* The pane that has the focus, or NULL. */
struct pane *panes_focused(struct panes *panes);

/* Chooses a tab or a line. True for a click on the line that was already selected. */
bool panes_click(struct panes *panes, int x, int y);

/* False for a line of the screen that is not the panes'. */
bool panes_scroll(struct panes *panes, int y, int lines);

void panes_paint(const struct panes *panes, struct canvas *canvas);

#endif
