/* What a rank's process groups say about its place. */
#ifndef RANKLINE_RECOGNISE_PROCESS_GROUPS_H
#define RANKLINE_RECOGNISE_PROCESS_GROUPS_H

#include "recognise/recognise.h"

/* The rank's group along an axis, or NULL. A group without a telling description counts if its use
 * gives it away: transfers run in the pipeline's, and forwards reduce in the tensor group. */
const struct process_group *process_groups_described(const struct rank *rank,
                                                     enum layout_axis axis);
const struct process_group *process_groups_used(const struct rank *rank, enum layout_axis axis);

/* The position of a global rank in a group, which may be NULL; or UNKNOWN. */
int32_t process_groups_position(const struct process_group *group, int32_t rank);

/* The group of a call, if its members are known; else NULL. */
const struct process_group *process_groups_of_call(const struct rank *rank,
                                                   const struct call *call);

#endif
