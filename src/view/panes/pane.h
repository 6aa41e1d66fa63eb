/* One pane: a page, which its kind makes, and a place in that page. */
#ifndef RANKLINE_VIEW_PANES_PANE_H
#define RANKLINE_VIEW_PANES_PANE_H

#include "view/navigate/navigator.h"
#include "view/panes/page.h"

struct pane;

/* Where there is room for two panes, one of each is in view. */
enum pane_side { SIDE_FIGURES, SIDE_WORDS, SIDE_COUNT };

/* What a page is asked to be about. */
struct pane_request {
    struct question question;
    int32_t rank_index; /* that it is limited to, or UNKNOWN */
    bool whole_run;     /* Why is about all that the options chose, and not the steps in view */
};

struct pane_kind {
    const char *name;
    enum pane_side side;
    redo_set rests_on; /* what outdates its page, beside REDO_FIGURES */
    /* Takes an empty page and gives it to pane_install, at once or from a task that the pane owns.
     */
    void (*make)(struct pane *pane, struct page *page);
    /* Writes the head of an installed page, and again whenever the verdict changes. May be NULL. */
    void (*write_head)(const struct pane *pane);
    analysis_function *analyse; /* for `make` to use; may be NULL */
    bool turns_over; /* in place of being sorted, it has a second order, for a `sort` of 1 */
};

struct pane {
    const struct pane_kind *kind;
    const struct navigator *navigator; /* whose job, scope and selection it is about */
    struct rect area;                  /* without height while it is out of view */
    struct pane_request request;       /* of the page, or of the one being made */
    struct page *page;                 /* empty until it is first made */
    int columns;                       /* of the area that it was made for */
    size_t own_lines;                  /* of the page, without a verdict from elsewhere */
    bool current;        /* the page, or the one being made, is for the present state */
    bool failed;         /* the page has no answer, and may say why */
    bool verdict_beside; /* another pane in view tells it */
    bool seek_row;       /* start on the first row of a table, once the page is there */
    size_t sort;         /* as page_fit_tables takes it */
    struct page_scroll scroll;
};

/* Takes the page in place of the one before. */
void pane_install(struct pane *pane, struct page *page, bool failed);

/* Keeps the page until there is a new one. */
void pane_redo(struct pane *pane, redo_set redo);

/* Whether a task of its own is still at work. */
bool pane_is_busy(const struct pane *pane);

/* Keeps the page in view and, with the focus, its selected line on something that can be selected.
 */
void pane_settle(struct pane *pane, bool focused);

void pane_scroll(struct pane *pane, int lines);

/* The keys of a pane that has the focus, but for those that take other parts. */
redo_set pane_act(struct pane *pane, enum action action);

/* Where the selected line leads, or NULL. */
const struct row_target *pane_target(struct pane *pane);

#endif
