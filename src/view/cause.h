/* The cause of the bubble over the whole run, in one sentence. One step is too little to go by:
 * there, a rank that drew long sequences looks like a slow one. */
#ifndef RANKLINE_VIEW_CAUSE_H
#define RANKLINE_VIEW_CAUSE_H

#include "view/page.h"

struct viewer;

struct cause {
    bool asked;
    struct answer answer; /* without lines if there is none, or none yet */
};

/* Starts looking for it in the job that is shown, once. */
void cause_ask(struct viewer *viewer);

/* Each puts it on a page: always for Stats, and for Why if that finds another. */
void cause_add_to_stats(const struct viewer *viewer, struct page *page);
void cause_add_to_why(const struct viewer *viewer, struct page *page);

void cause_forget(struct viewer *viewer);

#endif
