/* A model's layers are what repeats inside a work item. */
#ifndef RANKLINE_RECOGNISE_RANK_LAYER_SEARCH_H
#define RANKLINE_RECOGNISE_RANK_LAYER_SEARCH_H

#include "recognise/rank/draft.h"

/* From `first` up to `end`, each span has the name of the one `period` before it. That holds
 * `count` whole periods, and perhaps part of another, which may belong at either end. */
struct repeat {
    size_t first;
    size_t end;
    size_t period;
    size_t count; /* 0 if nothing repeats, else at least 2 */
};

/* The repeat whose whole periods take the most time, with the shortest period that does. It is
 * sought from a few instants spread over the series, in linear time, so a brief one may be missed.
 */
struct repeat layer_search_repeat(const struct span *const *spans, size_t count);

/* Sets the layers of each timed draft, and what the rank's own layer is made of. `activities` are
 * its kernels or else its operators. */
void layer_search_drafts(struct catalog *catalog, const struct activities *activities,
                         struct drafts *drafts);

#endif
