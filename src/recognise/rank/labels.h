/* Work items from the spans that label them. */
#ifndef RANKLINE_RECOGNISE_RANK_LABELS_H
#define RANKLINE_RECOGNISE_RANK_LABELS_H

#include "recognise/rank/catalog.h"
#include "recognise/rank/draft.h"

/* One draft for each outermost label of the most telling sort that the rank has. The caller frees
 * the result with VECTOR_FREE. */
struct drafts labels_find_items(struct catalog *catalog);

#endif
