#include "recognise/layout/process_groups.h"

#include "base/memory.h"

const struct process_group *process_groups_described(const struct rank *rank, enum layout_axis axis)
{
    for (size_t i = 0; i < rank->groups.count; i++) {
        const struct process_group *group = &rank->groups.at[i];
        if (axis_of_description(names_text(&rank->names, group->description)) == axis &&
            process_groups_position(group, rank->place.rank) != UNKNOWN) {
            return group;
        }
    }
    return NULL;
}

const struct process_group *process_groups_of_call(const struct rank *rank, const struct call *call)
{
    if (call->group < 0 || (size_t)call->group >= rank->groups.count) {
        return NULL;
    }
    const struct process_group *group = &rank->groups.at[call->group];
    return group->members.count > 0 ? group : NULL;
}

/* The one group that all the rank's transfers use, if there is one; or all its exchanges within a
 * layer, which count as collectives. */
static const struct process_group *exchange_group(const struct rank *rank, bool within_layer)
{
    const struct process_group *found = NULL;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const struct process_group *group = process_groups_of_call(rank, call);
        const bool counts = within_layer ? call->kind == CALL_COLLECTIVE &&
                                               operation_call_kind(call->operation) == CALL_BATCH
                                         : call_kind_is_transfer(call->kind);
        if (group == NULL || !counts) {
            continue;
        }
        if (found != NULL && found != group) {
            return NULL;
        }
        found = group;
    }
    return found;
}

static bool is_inside_forward(const struct rank *rank, int64_t time_ns)
{
    size_t index = 0;
    BISECT(index, rank->items.count, rank->items.at[index].start_ns <= time_ns);
    return index > 0 && rank->items.at[index - 1].work.kind == WORK_FORWARD &&
           time_ns < rank->items.at[index - 1].end_ns;
}

/* Replicas gather weights during a forward, but only ranks that split a layer reduce in each one.
 */
static const struct process_group *forward_reduction_group(const struct rank *rank)
{
    size_t forwards = 0;
    for (size_t i = 0; i < rank->items.count; i++) {
        forwards += rank->items.at[i].work.kind == WORK_FORWARD;
    }
    size_t *counts = memory_alloc(rank->groups.count, sizeof *counts);
    const struct process_group *found = NULL;
    /* One reduction for each forward may be no more than the loss being averaged. */
    size_t most = forwards;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const struct process_group *group = process_groups_of_call(rank, call);
        if (group != NULL &&
            (call->operation == OPERATION_ALL_REDUCE ||
             call->operation == OPERATION_REDUCE_SCATTER) &&
            is_inside_forward(rank, call->start_ns) && ++counts[call->group] > most) {
            most = counts[call->group];
            found = group;
        }
    }
    free(counts);
    return found;
}

const struct process_group *process_groups_used(const struct rank *rank, enum layout_axis axis)
{
    if (rank->groups.count == 0 || rank->items.count == 0 || axis == AXIS_DP) {
        return NULL;
    }
    if (axis == AXIS_PP) {
        return exchange_group(rank, false);
    }
    if (axis == AXIS_TP) {
        return forward_reduction_group(rank);
    }
    /* Tensor peers too may pass a layer's shards round a ring. */
    const struct process_group *ring = exchange_group(rank, true);
    const bool is_tensor = ring != NULL && (ring == process_groups_described(rank, AXIS_TP) ||
                                            ring == forward_reduction_group(rank));
    return is_tensor ? NULL : ring;
}

const struct process_group *process_groups_along(const struct rank *rank, enum layout_axis axis)
{
    const struct process_group *group = process_groups_described(rank, axis);
    return group != NULL ? group : process_groups_used(rank, axis);
}

int32_t process_groups_position(const struct process_group *group, int32_t rank)
{
    const size_t count = group != NULL ? group->members.count : 0;
    /* Members nearly always rise, and every rank of a large job looks itself up in large groups. */
    size_t at = 0;
    BISECT(at, count, group->members.at[at] < rank);
    if (at == count || group->members.at[at] != rank) {
        for (at = 0; at < count && group->members.at[at] != rank; at++) {
        }
    }
    return at < count ? (int32_t)at : UNKNOWN;
}
