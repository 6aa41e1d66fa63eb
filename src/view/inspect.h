/* The slow half of a span's details: its self time, its launch, and its arguments, which are read
 * from its file. */
#ifndef RANKLINE_VIEW_INSPECT_H
#define RANKLINE_VIEW_INSPECT_H

#include "view/page.h"

struct viewer;

/* Works them out for the selected span, in the background, and then adds them, wrapped as `page`
 * is, to the Details pane. Outdating that pane cancels it. */
void inspect_start(struct viewer *viewer, const struct page *page);

#endif
