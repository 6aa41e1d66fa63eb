/* The panes below the timeline. Each shows a page, which is made again, in the background if it
 * comes from an analysis, when it is in view and what it rests on has changed. */
#ifndef RANKLINE_VIEW_PANES_H
#define RANKLINE_VIEW_PANES_H

#include "view/page_paint.h"
#include "view/selection.h"

struct viewer;

/* X(constant, name, the analysis that it shows, or else what composes it on the drawing thread) */
#define PANES(X)                                 \
    X(STATS, "Stats", stats_answer, NULL)        \
    X(WHY, "Why", why_answer, NULL)              \
    X(OPS, "Ops", ops_answer, NULL)              \
    X(GPU, "GPU", kernels_answer, NULL)          \
    X(COMMS, "Comms", comms_answer, NULL)        \
    X(DETAILS, "Details", NULL, details_compose) \
    X(PROBLEMS, "Problems", NULL, compose_problems)

enum pane {
#define X(constant, ...) PANE_##constant,
    PANES(X)
#undef X
        PANE_COUNT
};

struct pane_state {
    struct page *page; /* NULL until it is first made */
    bool current;      /* the page, or the one being made, is for the present state */
    bool failed;       /* the page only says why there is no answer */
    size_t sort;       /* as page_fit_tables takes it */
    struct page_scroll scroll;
};

struct panes {
    enum pane current;
    bool focused;
    bool seek_row; /* start on the first row of a table, once the page is there */
    bool by_rank;
    int columns; /* that the pages are made for */
    bool roomy;
    struct selection detailed; /* what the Details page is about */
    struct pane_state states[PANE_COUNT];
};

const char *panes_name(enum pane pane);

/* Makes, or starts on, the pages that the screen needs. */
void panes_update(struct viewer *viewer);

/* Whether the pane in view shows figures that are about to be replaced. */
bool panes_is_outdated(const struct viewer *viewer);

/* The first two keep the pages until there are new ones; the third drops them. */
void panes_outdate(struct viewer *viewer);
void panes_outdate_one(struct viewer *viewer, enum pane pane);
void panes_forget(struct viewer *viewer);

/* Puts the cause of the bubble, as far as it is known, on the pages that tell it. */
void panes_add_cause(struct viewer *viewer);

/* Sorts the table in view by its next column. */
void panes_cycle_sort(struct viewer *viewer);

/* Actions; `pane` is an enum pane. */
void panes_choose(struct viewer *viewer, int pane);
void panes_toggle_by_rank(struct viewer *viewer, int unused);

#endif
