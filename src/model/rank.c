#include "model/rank.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <string.h>

struct rank *rank_new(const char *file)
{
    struct rank *rank = memory_alloc(1, sizeof *rank);
    rank->place = PLACE_UNKNOWN;
    rank->world_size = rank->pp_size = rank->chunks = rank->device_number = UNKNOWN;
    VECTOR_PUSH(&rank->files, names_intern_text(&rank->names, file));
    rank->detail = detail_new();
    rank->extent = INTERVAL_NOTHING;
    return rank;
}

void rank_free(struct rank *rank)
{
    if (rank == NULL) {
        return;
    }
    for (size_t i = 0; i < rank->groups.count; i++) {
        if (rank->groups.at[i].member_list == NO_MEMBER_LIST) {
            VECTOR_FREE(&rank->groups.at[i].members);
        }
    }
    for (size_t i = 0; i < rank->steps.count; i++) {
        VECTOR_FREE(&rank->steps.at[i].busy);
        VECTOR_FREE(&rank->steps.at[i].totals);
        VECTOR_FREE(&rank->steps.at[i].sites);
    }
    for (size_t i = 0; i < RANK_SET_COUNT; i++) {
        VECTOR_FREE(rank_set(rank, i));
    }
    VECTOR_FREE(&rank->files);
    VECTOR_FREE(&rank->groups);
    VECTOR_FREE(&rank->steps);
    VECTOR_FREE(&rank->items);
    account_free(&rank->account);
    memory_use_free(&rank->memory);
    VECTOR_FREE(&rank->calls);
    detail_free(rank->detail);
    names_free(&rank->names);
    free(rank);
}

struct intervals *rank_set(struct rank *rank, size_t index)
{
    struct intervals *const others[RANK_SET_COUNT - DEVICE_CLASS_COUNT] = {
        &rank->waits,      &rank->optimizer, &rank->exposed,
        &rank->unrecorded, &rank->forward,   &rank->backward};
    return index < DEVICE_CLASS_COUNT ? &rank->device[index] : others[index - DEVICE_CLASS_COUNT];
}

const char *busy_source_name(enum busy_source source)
{
    static const char *const names[] = {"none", "spans", "kernels", "inferred", "labels"};
    return names[source];
}

int32_t rank_lowest_stage(const struct rank *rank)
{
    int32_t lowest = STAGE_LIMIT;
    for (size_t i = 0; i < rank->items.count; i++) {
        const int32_t stage = rank->items.at[i].work.stage;
        lowest = stage >= 0 && stage < lowest ? stage : lowest;
    }
    return lowest == STAGE_LIMIT ? UNKNOWN : lowest;
}

void rank_shift_steps(struct rank *rank, int64_t shift)
{
    for (size_t i = 0; i < rank->steps.count; i++) {
        rank->steps.at[i].number = quantity_add(rank->steps.at[i].number, shift);
    }
    for (size_t i = 0; i < rank->items.count; i++) {
        rank->items.at[i].step = quantity_add(rank->items.at[i].step, shift);
    }
    for (size_t i = 0; i < rank->calls.count; i++) {
        rank->calls.at[i].step = quantity_add(rank->calls.at[i].step, shift);
    }
}

/* Index of the first step whose number is not lower. */
static size_t step_position(const struct rank *rank, int64_t number)
{
    size_t index = 0;
    BISECT(index, rank->steps.count, rank->steps.at[index].number < number);
    return index;
}

const struct rank_step *rank_find_step(const struct rank *rank, int64_t number)
{
    const size_t at = step_position(rank, number);
    return at < rank->steps.count && rank->steps.at[at].number == number ? &rank->steps.at[at]
                                                                         : NULL;
}

struct rank_step *rank_ensure_step(struct rank *rank, int64_t number)
{
    const size_t at = step_position(rank, number);
    if (at == rank->steps.count || rank->steps.at[at].number != number) {
        VECTOR_RESERVE(&rank->steps, rank->steps.count + 1);
        memmove(&rank->steps.at[at + 1], &rank->steps.at[at],
                (rank->steps.count++ - at) * sizeof *rank->steps.at);
        rank->steps.at[at] = (struct rank_step){
            .number = number, .extent = INTERVAL_NOTHING, .device_extent = INTERVAL_NOTHING};
    }
    return &rank->steps.at[at];
}

bool rank_are_peers(const struct rank *a, const struct rank *b)
{
    return a->place.pp_rank == b->place.pp_rank && a->place.dp_rank == b->place.dp_rank &&
           (a->place.tp_rank != b->place.tp_rank || a->place.cp_rank != b->place.cp_rank);
}

struct item_walk rank_walk_step(const struct rank *rank, int64_t step)
{
    const struct rank_step *found = rank_find_step(rank, step);
    if (found == NULL) {
        return (struct item_walk){rank, step, INT64_MIN, rank->items.count};
    }
    const struct interval extent =
        interval_cover(found->extent, intervals_extent(&found->busy, INTERVAL_EVERYTHING));
    size_t index = 0;
    BISECT(index, rank->items.count, rank->items.at[index].start_ns < extent.start_ns);
    return (struct item_walk){rank, step, extent.end_ns, index};
}

const struct work_item *rank_next_item(struct item_walk *walk)
{
    while (walk->next < walk->rank->items.count) {
        const struct work_item *item = &walk->rank->items.at[walk->next++];
        if (item->start_ns > walk->last_start_ns) {
            return NULL;
        }
        if (item->step == walk->step) {
            return item;
        }
    }
    return NULL;
}
