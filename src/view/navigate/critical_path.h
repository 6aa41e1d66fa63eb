/* Lights the chain of items that sets the length of the steps in view. */
#ifndef RANKLINE_VIEW_NAVIGATE_CRITICAL_PATH_H
#define RANKLINE_VIEW_NAVIGATE_CRITICAL_PATH_H

#include "view/navigate/navigator.h"

struct critical_path {
    struct navigator *navigator;
    bool on;
    struct intervals *times; /* one merged set for each rank, in job time; NULL until found */
    size_t rank_count;
};

void critical_path_toggle(struct critical_path *path);

/* Finds it again, if it is on, for other steps. */
void critical_path_outdate(struct critical_path *path);

/* Drops what was found, for another job; it stays on only if `keep_on`. */
void critical_path_forget(struct critical_path *path, bool keep_on);

#endif
