/* The Details pane: all that is known about the selection. */
#ifndef RANKLINE_VIEW_DETAILS_H
#define RANKLINE_VIEW_DETAILS_H

#include "view/page.h"

struct viewer;

/* Fills an empty page with what is at hand. For a span, the rest is added to the pane's page once
 * it has been worked out and read. */
void details_compose(struct viewer *viewer, struct page *page);

#endif
