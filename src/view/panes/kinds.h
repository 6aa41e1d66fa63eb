/* The kinds of pane. Most show the answer of an analysis, as a report would. */
#ifndef RANKLINE_VIEW_PANES_KINDS_H
#define RANKLINE_VIEW_PANES_KINDS_H

#include "view/panes/pane.h"

extern const struct pane_kind stats_pane, why_pane, ops_pane, gpu_pane, comms_pane, tree_pane,
    memory_pane, details_pane, problems_pane;

/* Starts looking for the verdict on the whole run, unless it is known. One step is too little to go
 * by: there, a rank that drew long sequences looks like a slow one. */
void answers_ask_verdict(const struct navigator *navigator);

#endif
