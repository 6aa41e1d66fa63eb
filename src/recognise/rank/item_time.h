/* When work items really ran, and the waits inside them. */
#ifndef RANKLINE_RECOGNISE_RANK_ITEM_TIME_H
#define RANKLINE_RECOGNISE_RANK_ITEM_TIME_H

#include "recognise/rank/call_list.h"
#include "recognise/rank/draft.h"

/* First to last of the compute kernels launched in a stretch of host time, or INTERVAL_NOTHING. */
struct interval item_time_of_kernels(const struct catalog *catalog, struct interval host);

/* Times each draft by its compute kernels, and sets the rank's waits. One that launched none takes
 * no time if `keep_empty`, and is otherwise lost, as is one whose kernels are all missing. */
void item_time_on_device(struct catalog *catalog, struct drafts *drafts,
                         const struct call_list *calls, bool keep_empty);

/* Sets the rank's waits, for drafts that ran when their host time says, and takes a wait at either
 * end off each. `operators` are by time. */
void item_time_on_host(struct catalog *catalog, struct drafts *drafts,
                       const struct activities *operators, const struct call_list *calls);

#endif
