/* The panes below the timeline, and the tabs that name them. A page is made again when it is in
 * view and what it rests on has changed. */
#ifndef RANKLINE_VIEW_PANES_PANES_H
#define RANKLINE_VIEW_PANES_PANES_H

#include "view/panes/pane.h"

/* X(the constant of its action, its kind) */
#define PANES(X)               \
    X(STATS, stats_pane)       \
    X(WHY, why_pane)           \
    X(OPS, ops_pane)           \
    X(GPU, gpu_pane)           \
    X(COMMS, comms_pane)       \
    X(DETAILS, details_pane)   \
    X(PROBLEMS, problems_pane) \
    X(TREE, tree_pane)         \
    X(MEMORY, memory_pane)

enum pane_id {
#define X(constant, kind) PANE_##constant,
    PANES(X)
#undef X
        PANE_COUNT
};

enum pane_size { PANE_SIZE_SHARED, PANE_SIZE_LARGE, PANE_SIZE_HIDDEN, PANE_SIZE_COUNT };

enum pane_limit { LIMIT_NONE, LIMIT_RANK, LIMIT_SELECTION, LIMIT_COUNT };

struct panes {
    const struct navigator *navigator;
    struct pane list[PANE_COUNT]; /* each that is in view has its line of tabs just above it */
    enum pane_id chosen[SIDE_COUNT];
    enum pane_id current; /* the one last chosen, which is always in view and takes the focus */
    enum pane_size size;
    struct rect body; /* that they share with the timeline */
    bool both_sides;  /* are in view */
    bool focused;
    bool by_rank;
    bool why_in_view;
    enum pane_limit limit;
    bool asked_verdict;
    struct selection selection; /* that the pages are about */
};

/* Drops the pages, for another job or for none, and gives zeroed panes their navigator. With
 * `keeps_place` they stay sorted and scrolled as they are. */
void panes_reset(struct panes *panes, const struct navigator *navigator, bool keeps_place);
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

enum action panes_action(enum pane_id id);

static inline bool panes_shows(const struct panes *panes, enum pane_id id)
{
    return panes->list[id].area.height > 0;
}

/* The pane that has the focus, or NULL. */
struct pane *panes_focused(struct panes *panes);

/* Chooses a tab or a line. True for a click on the line that was already selected. */
bool panes_click(struct panes *panes, int x, int y);

/* False for a place where no pane is. */
bool panes_scroll(struct panes *panes, int x, int y, int lines);

void panes_paint(const struct panes *panes, struct canvas *canvas);

#endif
