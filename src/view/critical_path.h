/* Lights the chain of items that sets the length of the steps in view. */
#ifndef RANKLINE_VIEW_CRITICAL_PATH_H
#define RANKLINE_VIEW_CRITICAL_PATH_H

#include "base/intervals.h"

#include <stdbool.h>

struct viewer;

struct critical_path {
    bool on;
    struct intervals *times; /* one merged set for each rank, in job time; NULL until found */
    size_t rank_count;
};

/* The action. */
void critical_path_toggle(struct viewer *viewer, int unused);

/* Finds it again, if it is on, for other steps. */
void critical_path_outdate(struct viewer *viewer);

/* Turns it off. */
void critical_path_forget(struct viewer *viewer);

#endif
