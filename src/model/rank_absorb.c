/* Joins the summaries of a rank whose steps were saved in separate files. */
#include "base/memory.h"
#include "model/rank.h"

#include <stddef.h>
#include <string.h>

static void absorb_set(struct intervals *set, const struct intervals *added)
{
    VECTOR_APPEND(set, added->at, added->count);
    intervals_merge(set);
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
