/* What a rank's process groups say about its place. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_PROCESS_GROUPS_H
#define RANKLINE_RECOGNISE_LAYOUT_PROCESS_GROUPS_H

#include "recognise/layout/layout.h"

/* The rank's group along an axis, or NULL: by its description, by its use, or by the first of those
 * that tells. Transfers run in the pipeline's group, forwards reduce in the tensor group, and ring
 * attention runs in the context group. */
const struct process_group *process_groups_described(const struct rank *rank,
                                                     enum layout_axis axis);
const struct process_group *process_groups_used(const struct rank *rank, enum layout_axis axis);
const struct process_group *process_groups_along(const struct rank *rank, enum layout_axis axis);

/* The position of a global rank in a group, which may be NULL; or UNKNOWN. */
int32_t process_groups_position(const struct process_group *group, int32_t rank);

/* The group of a call, if its members are known; else NULL. */
const struct process_group *process_groups_of_call(const struct rank *rank,
                                                   const struct call *call);

#endif
