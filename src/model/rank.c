#include "model/rank.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <stddef.h>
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
        free(rank->steps.at[i].busy.capacity > 0 ? rank->steps.at[i].busy.at : NULL);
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
    VECTOR_FREE(&rank->tree);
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

/* The copy of a rank that is yet to be recognised must own no sets: recognition assigns them. */
static void absorb_set(struct intervals *set, const struct intervals *added)
{
    if (added->count > 0) {
        VECTOR_APPEND(set, added->at, added->count);
        intervals_merge(set);
    }
}

static void absorb_steps(struct rank *rank, const struct rank *later)
{
    for (size_t i = 0; i < later->steps.count; i++) {
        const struct rank_step *added = &later->steps.at[i];
        struct rank_step *step = rank_ensure_step(rank, added->number);
        step->extent = interval_cover(step->extent, added->extent);
        step->device_extent = interval_cover(step->device_extent, added->device_extent);
        absorb_set(&step->busy, &added->busy);
        for (size_t j = 0; j < added->totals.count; j++) {
            struct name_total total = added->totals.at[j];
            total.name = names_carry(&rank->names, &later->names, total.name);
            VECTOR_PUSH(&step->totals, total);
        }
        for (size_t j = 0; j < added->sites.count; j++) {
            struct site site = added->sites.at[j];
            site_carry(&site, &rank->names, &later->names);
            VECTOR_PUSH(&step->sites, site);
        }
    }
}

/* The index in `rank` of one of the later file's groups, which is added if it is new. */
static int32_t absorb_group(struct rank *rank, const struct rank *later, size_t index)
{
    struct process_group group = later->groups.at[index];
    group.name = names_carry(&rank->names, &later->names, group.name);
    for (size_t i = 0; i < rank->groups.count; i++) {
        const struct process_group *known = &rank->groups.at[i];
        if (known->name == group.name && known->members.at == group.members.at) {
            return (int32_t)i;
        }
    }
    group.description = names_carry(&rank->names, &later->names, group.description);
    VECTOR_PUSH(&rank->groups, group);
    return (int32_t)rank->groups.count - 1;
}

static int compare_calls(const void *a, const void *b)
{
    return COMPARE(((const struct call *)a)->posted_ns, ((const struct call *)b)->posted_ns);
}

static void absorb_calls(struct rank *rank, const struct rank *later)
{
    int32_t *groups = memory_alloc(later->groups.count, sizeof *groups);
    for (size_t i = 0; i < later->groups.count; i++) {
        groups[i] = absorb_group(rank, later, i);
    }
    for (size_t i = 0; i < later->calls.count; i++) {
        struct call call = later->calls.at[i];
        call.name = names_carry(&rank->names, &later->names, call.name);
        call.marker = names_carry(&rank->names, &later->names, call.marker);
        call.tensors = names_carry(&rank->names, &later->names, call.tensors);
        call.frame = names_carry(&rank->names, &later->names, call.frame);
        call.group = call.group != UNKNOWN ? groups[call.group] : UNKNOWN;
        call.file += (uint32_t)rank->files.count;
        VECTOR_PUSH(&rank->calls, call);
    }
    VECTOR_SORT(&rank->calls, compare_calls);
    free(groups);
}

static int compare_items(const void *a, const void *b)
{
    const struct work_item *left = a;
    const struct work_item *right = b;
    return left->start_ns != right->start_ns ? COMPARE(left->start_ns, right->start_ns)
                                             : COMPARE(left->end_ns, right->end_ns);
}

void rank_sort_items(struct rank *rank)
{
    VECTOR_SORT(&rank->items, compare_items);
}

static void add_summary(struct rank *rank, const struct rank *later)
{
    for (size_t i = 0; i < later->items.count; i++) {
        struct work_item item = later->items.at[i];
        item.name = names_carry(&rank->names, &later->names, item.name);
        VECTOR_PUSH(&rank->items, item);
    }
    rank_sort_items(rank);
    absorb_steps(rank, later);
    account_absorb(&rank->account, &later->account);
    memory_use_absorb(&rank->memory, &rank->names, &later->memory, &later->names);
    call_tree_append_nodes(&rank->tree, &rank->names, &later->tree, &later->names);
    absorb_calls(rank, later);
    for (size_t i = 0; i < later->files.count; i++) {
        VECTOR_PUSH(&rank->files, names_intern_text(&rank->names, rank_file(later, i)));
    }
    for (size_t i = 0; i < RANK_SET_COUNT; i++) {
        absorb_set(rank_set(rank, i), rank_set((struct rank *)later, i));
    }
    rank->busy_from = busy_source_weaker(rank->busy_from, later->busy_from);
    rank->numbering = later->numbering > rank->numbering ? later->numbering : rank->numbering;
    rank->timing = later->timing > rank->timing ? later->timing : rank->timing;
    if (rank->layer.from == LAYERS_UNTOLD) {
        rank->layer = later->layer;
        for (size_t i = 0; i < LAYER_NAMES; i++) {
            rank->layer.names[i] = names_carry(&rank->names, &later->names, later->layer.names[i]);
        }
    }
    rank->span_count += later->span_count;
    rank->extent = interval_cover(rank->extent, later->extent);
}

void rank_absorb(struct rank *rank, struct rank *later)
{
    for (size_t i = 0; i < rank->steps.count; i++) {
        if (rank->steps.at[i].busy.capacity == 0) {
            VECTOR_UNSHARE(&rank->steps.at[i].busy);
        }
    }
    add_summary(rank, later);
    detail_free(rank->detail);
    rank->detail = NULL;
    rank_free(later);
}

struct rank *rank_copy(const struct rank *rank)
{
    struct rank *copy = memory_alloc(1, sizeof *copy);
    memcpy(copy, rank, offsetof(struct rank, groups));
    memset(&copy->files, 0, sizeof copy->files);
    copy->names = names_copy(&rank->names);
    copy->extent = INTERVAL_NOTHING;
    add_summary(copy, rank);
    for (size_t i = 0; i < copy->groups.count; i++) {
        copy->groups.at[i].member_list = NO_MEMBER_LIST;
        VECTOR_UNSHARE(&copy->groups.at[i].members);
    }
    return copy;
}
