/* The slow half of the details. Of a span: its self time, its launch, its stack, and its arguments,
 * which are read from its file. Of a work item: what ran in it, and those like it. */
#ifndef RANKLINE_VIEW_PANES_INSPECT_H
#define RANKLINE_VIEW_PANES_INSPECT_H

#include "view/panes/pane.h"

/* Works them out for the selection, in a task of the pane's, and then adds them to its page. */
void inspect_start(struct pane *pane);

#endif
