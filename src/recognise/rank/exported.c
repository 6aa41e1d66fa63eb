#include "recognise/rank/exported.h"

#include "base/map.h"
#include "model/self_time.h"

#define SWAP(type, a, b) \
    do {                 \
        type held = (a); \
        (a) = (b);       \
        (b) = held;      \
    } while (0)

#define SWAP_VECTORS(a, b)                          \
    do {                                            \
        SWAP(void *, (a)->at, (b)->at);             \
        SWAP(size_t, (a)->count, (b)->count);       \
        SWAP(size_t, (a)->capacity, (b)->capacity); \
    } while (0)

/* Exchanges all that an export holds. Names stay in the table of the rank proper. */
static void swap_summaries(struct rank *a, struct rank *b)
{
    SWAP_VECTORS(&a->items, &b->items);
    SWAP_VECTORS(&a->calls, &b->calls);
    SWAP_VECTORS(&a->steps, &b->steps);
    SWAP_VECTORS(&a->groups, &b->groups);
    for (size_t i = DEVICE_CLASS_COUNT; i < RANK_SET_COUNT; i++) {
        SWAP(struct intervals, *rank_set(a, i), *rank_set(b, i));
    }
    SWAP(struct interval, a->extent, b->extent);
    SWAP(enum busy_source, a->busy_from, b->busy_from);
    SWAP(enum numbering, a->numbering, b->numbering);
}

static bool restates_summary(const struct track *track)
{
    return track->spans.count > 0 && track->spans.at[0].role >= ROLE_SUMMARY_ITEM;
}

struct rank *exported_set_aside(struct rank *rank)
{
    struct rank *aside = rank_new(NULL);
    swap_summaries(rank, aside);
    aside->place = rank->place;
    struct detail *detail = rank->detail;
    size_t kept = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        if (restates_summary(&detail->tracks.at[i])) {
            VECTOR_PUSH(&aside->detail->tracks, detail->tracks.at[i]);
        } else {
            detail->tracks.at[kept++] = detail->tracks.at[i];
        }
    }
    detail->tracks.count = kept;
    return aside;
}

/* Hands the totals of each step that was recognised to the exported step at the same time. */
static void carry_totals(struct rank *rank, const struct rank *recognised)
{
    size_t near = 0;
    for (size_t i = 0; i < recognised->steps.count && rank->steps.count > 0; i++) {
        const struct rank_step *from = &recognised->steps.at[i];
        const int64_t middle_ns = from->extent.start_ns / 2 + from->extent.end_ns / 2;
        while (near + 1 < rank->steps.count && rank->steps.at[near].extent.end_ns < middle_ns) {
            near++;
        }
        const struct rank_step *same = rank_find_step(rank, from->number);
        /* A step of the same number is the same step if it holds most of this one's time. */
        const bool agree =
            same != NULL && interval_length(interval_clip(same->extent, from->extent)) >=
                                interval_length(from->extent) / 2;
        struct rank_step *to = agree ? rank_ensure_step(rank, from->number) : &rank->steps.at[near];
        VECTOR_APPEND(&to->totals, from->totals.at, from->totals.count);
        VECTOR_APPEND(&to->sites, from->sites.at, from->sites.count);
        to->device_extent = interval_cover(to->device_extent, from->device_extent);
    }
}

static void count(struct rank *rank, struct map *rows, int64_t number, name_id name,
                  int64_t length_ns, int64_t self_ns)
{
    struct rank_step *step = rank_ensure_step(rank, number);
    const uint64_t key = map_key((uint32_t)(step - rank->steps.at), name);
    size_t row = map_get(rows, key);
    if (row == MAP_ABSENT) {
        row = step->totals.count;
        map_put(rows, key, row);
        VECTOR_PUSH(&step->totals, (struct name_total){.name = name});
    }
    self_time_count(&step->totals.at[row], length_ns, self_ns);
    rank->span_count++;
}

/* Where the summary is all there is, its items and calls stand in for the spans. */
static void total_summary(struct rank *rank)
{
    struct map rows = {0};
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        const name_id name = item->name != NAME_EMPTY
                                 ? item->name
                                 : names_intern_text(&rank->names, work_label(&item->work).text);
        count(rank, &rows, item->step, name, item->end_ns - item->start_ns, item->busy_ns);
    }
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const int64_t length_ns = call->end_ns - call->start_ns;
        count(rank, &rows, call->step, call->name, length_ns, length_ns);
    }
    map_free(&rows);
}

void exported_put_back(struct rank *rank, struct rank *aside)
{
    swap_summaries(rank, aside);
    rank->place = aside->place;
    rank->extent = interval_cover(rank->extent, aside->extent);
    if (rank->span_count > 0 || aside->calls.count > 0) {
        carry_totals(rank, aside);
    } else {
        total_summary(rank);
    }
    /* A call leads to its own kernel, where the export has that too. */
    for (size_t i = 0; aside->calls.count == rank->calls.count && i < rank->calls.count; i++) {
        if (aside->calls.at[i].start_ns == rank->calls.at[i].start_ns) {
            rank->calls.at[i].record = aside->calls.at[i].record;
        }
    }
    struct detail *detail = rank->detail;
    VECTOR_APPEND(&aside->detail->tracks, detail->tracks.at, detail->tracks.count);
    detail->tracks.count = 0;
    SWAP_VECTORS(&detail->tracks, &aside->detail->tracks);
    rank_free(aside);
}
