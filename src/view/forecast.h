/* Switches between the measured job and its replay with a change. */
#ifndef RANKLINE_VIEW_FORECAST_H
#define RANKLINE_VIEW_FORECAST_H

#include "model/table.h"

struct viewer;

struct forecast {
    struct subject *subject; /* NULL until it is first asked for */
    struct answer answer;    /* what was changed and assumed, and what it gains */
};

/* The action. */
void forecast_toggle(struct viewer *viewer, int unused);

bool forecast_is_shown(const struct viewer *viewer);

/* Drops a prediction that is not shown. */
void forecast_forget(struct viewer *viewer);

#endif
