#include "analysis/replay/chain.h"

static int likeness(const struct place *a, const struct place *b)
{
    return 4 * (a->dp_rank == b->dp_rank) + 2 * (a->tp_rank == b->tp_rank) +
           (a->cp_rank == b->cp_rank);
}

struct link {
    int32_t pp_rank;
    int32_t rank_index;
    int likeness;
};

static int compare_links(const void *a, const void *b)
{
    return COMPARE(((const struct link *)a)->pp_rank, ((const struct link *)b)->pp_rank);
}

struct chain chain_through(const struct job *job, size_t rank_index)
{
    VECTOR(struct link) links = {0};
    struct map by_pp_rank = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        const struct link link = {
            place->pp_rank, (int32_t)i,
            i == rank_index ? INT32_MAX : likeness(place, &job->ranks.at[rank_index]->place)};
        const size_t known = map_get(&by_pp_rank, (uint32_t)link.pp_rank);
        if (known >= links.count) {
            map_put(&by_pp_rank, (uint32_t)link.pp_rank, links.count);
            VECTOR_PUSH(&links, link);
        } else if (link.likeness > links.at[known].likeness) {
            links.at[known] = link;
        }
    }
    VECTOR_SORT(&links, compare_links);
    struct chain chain = {0};
    for (size_t i = 0; i < links.count; i++) {
        VECTOR_PUSH(&chain, links.at[i].rank_index);
    }
    VECTOR_FREE(&links);
    map_free(&by_pp_rank);
    return chain;
}

bool chain_are_peers(const struct rank *a, const struct rank *b)
{
    return a->place.pp_rank == b->place.pp_rank && a->place.dp_rank == b->place.dp_rank &&
           (a->place.tp_rank != b->place.tp_rank || a->place.cp_rank != b->place.cp_rank);
}

struct item_walk chain_walk(const struct rank *rank, int64_t step)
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

const struct work_item *chain_next_item(struct item_walk *walk)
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

bool chain_has_numbers(const struct work *work)
{
    return work->stage >= 0 && work->microbatch >= 0 &&
           (work->kind != WORK_OVERLAPPED ||
            (work->backward_stage >= 0 && work->backward_microbatch >= 0));
}
