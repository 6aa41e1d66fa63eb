#include "view/timeline/strip.h"

#include "base/quantity.h"

_Static_assert(INK_COUNT <= SPAN_INDEX_GROUPS, "an entry's ink is its group");

/* A year, which no view reaches past. */
#define NO_END_NS (NS_PER_S * 86400 * 365)

enum ink strip_ink_of_work(enum work_kind kind)
{
    static const enum ink inks[WORK_KIND_COUNT] = {
        [WORK_NONE] = INK_NAMED,         [WORK_FORWARD] = INK_FORWARD,
        [WORK_BACKWARD] = INK_BACKWARD,  [WORK_INPUT_GRAD] = INK_BACKWARD,
        [WORK_WEIGHT_GRAD] = INK_WEIGHT, [WORK_OVERLAPPED] = INK_OVERLAPPED};
    return inks[kind];
}

enum ink strip_ink_of_class(enum span_class span_class)
{
    static const enum ink inks[CLASS_COUNT] = {[CLASS_COMPUTE] = INK_COMPUTE,
                                               [CLASS_COLLECTIVE] = INK_COLLECTIVE,
                                               [CLASS_P2P] = INK_P2P,
                                               [CLASS_MEMORY] = INK_MEMORY,
                                               [CLASS_MISC] = INK_MISC,
                                               [CLASS_OTHER] = INK_NAMED,
                                               [CLASS_FORWARD] = INK_FORWARD,
                                               [CLASS_BACKWARD] = INK_BACKWARD,
                                               [CLASS_WEIGHT_GRAD] = INK_WEIGHT,
                                               [CLASS_OVERLAPPED] = INK_OVERLAPPED,
                                               [CLASS_OPTIMIZER] = INK_OPTIMIZER,
                                               [CLASS_STEP] = INK_STEP,
                                               [CLASS_WAIT] = INK_WAIT};
    return inks[span_class];
}

enum ink strip_ink_of_call(enum call_kind kind)
{
    return kind == CALL_COLLECTIVE ? INK_COLLECTIVE : kind == CALL_WAIT ? INK_WAIT : INK_P2P;
}

enum ink strip_ink_of_part(enum part part)
{
    static const enum ink inks[PART_COUNT] = {[PART_COMPUTE] = INK_COMPUTE,
                                              [PART_TRANSFER] = INK_COLLECTIVE,
                                              [PART_WAIT] = INK_CALL_WAIT,
                                              [PART_COPY] = INK_MEMORY,
                                              [PART_LAUNCH] = INK_LAUNCH,
                                              [PART_DATA] = INK_DATA,
                                              [PART_COMPILE] = INK_COMPILE,
                                              [PART_GC] = INK_GC,
                                              [PART_CHECKPOINT] = INK_CHECKPOINT,
                                              [PART_ALLOCATOR] = INK_ALLOCATOR,
                                              [PART_SYNC] = INK_SYNC,
                                              [PART_OPERATORS] = INK_OPERATORS,
                                              [PART_PYTHON] = INK_PYTHON};
    return inks[part];
}

struct interval strip_call_wait(const struct call *call)
{
    return (struct interval){call->start_ns,
                             call->matched ? call->end_ns - call->transfer_ns : call->start_ns};
}

/* Appends what is left of an entry after all that is there already, up to `until_ns`. */
static void add_rest(struct span_index *strip, struct span_entry entry, int64_t until_ns)
{
    if (strip->entries.count > 0) {
        entry.start_ns = quantity_max(entry.start_ns, VECTOR_LAST(&strip->entries).end_ns);
    }
    entry.end_ns = quantity_min(entry.end_ns, until_ns);
    if (entry.start_ns < entry.end_ns) {
        span_index_add(strip, entry);
    }
}

/* Fills the strip's gaps from `layer`, which it frees. */
static void lay_under(struct span_index *strip, struct span_index layer)
{
    if (layer.entries.count == 0) {
        span_index_free(&layer);
        return;
    }
    struct span_index both = {0};
    VECTOR_RESERVE(&both.entries, strip->entries.count + layer.entries.count);
    size_t below = 0;
    for (size_t above = 0; above <= strip->entries.count; above++) {
        const bool last = above == strip->entries.count;
        const int64_t until_ns = last ? INT64_MAX : strip->entries.at[above].start_ns;
        for (; below < layer.entries.count; below++) {
            add_rest(&both, layer.entries.at[below], until_ns);
            if (layer.entries.at[below].end_ns > until_ns) {
                break;
            }
        }
        if (!last) {
            span_index_add(&both, strip->entries.at[above]);
        }
    }
    span_index_free(strip);
    span_index_free(&layer);
    *strip = both;
}

static struct span_index layer_of_set(const struct intervals *set, enum ink ink)
{
    struct span_index layer = {0};
    VECTOR_RESERVE(&layer.entries, set->count);
    for (size_t i = 0; i < set->count; i++) {
        const struct span_entry entry = {set->at[i].start_ns, set->at[i].end_ns, STRIP_NO_ID,
                                         (uint8_t)ink};
        add_rest(&layer, entry, INT64_MAX);
    }
    return layer;
}

static struct span_entry entry_of_item(const struct rank *rank, size_t index)
{
    const struct work_item *item = &rank->items.at[index];
    return (struct span_entry){item->start_ns, item->end_ns, (uint32_t)index,
                               (uint8_t)strip_ink_of_work(item->work.kind)};
}

static struct span_index layer_of_items(const struct rank *rank)
{
    struct span_index layer = {0};
    VECTOR_RESERVE(&layer.entries, rank->items.count);
    for (size_t i = 0; i < rank->items.count; i++) {
        add_rest(&layer, entry_of_item(rank, i), INT64_MAX);
    }
    return layer;
}

static struct intervals busy_time(const struct rank *rank)
{
    struct intervals busy = {0};
    for (size_t i = 0; i < rank->steps.count; i++) {
        VECTOR_APPEND(&busy, rank->steps.at[i].busy.at, rank->steps.at[i].busy.count);
    }
    intervals_merge(&busy);
    return busy;
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct span_entry *)left)->start_ns,
                   ((const struct span_entry *)right)->start_ns);
}

/* One half of each call that runs where the rank's work does. Of two at once, the earlier shows. */
static struct span_index layer_of_calls(const struct rank *rank, bool waits)
{
    struct span_index all = {0};
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const struct interval wait = strip_call_wait(call);
        const struct interval time = waits ? wait : (struct interval){wait.end_ns, call->end_ns};
        const enum ink ink =
            waits || call->kind == CALL_WAIT ? INK_CALL_WAIT : strip_ink_of_call(call->kind);
        if (call->on_device == strip_shows_kernels(rank)) {
            VECTOR_PUSH(&all.entries,
                        (struct span_entry){time.start_ns, time.end_ns, (uint32_t)i, (uint8_t)ink});
        }
    }
    VECTOR_SORT(&all.entries, compare_starts);
    struct span_index layer = {0};
    for (size_t i = 0; i < all.entries.count; i++) {
        add_rest(&layer, all.entries.at[i], INT64_MAX);
    }
    span_index_free(&all);
    return layer;
}

/* What a layer, which it frees, has inside a merged set. */
static struct span_index clip_layer(struct span_index layer, const struct intervals *within)
{
    struct span_index clipped = {0};
    size_t first = 0;
    for (size_t i = 0; i < layer.entries.count; i++) {
        struct span_entry entry = layer.entries.at[i];
        while (first < within->count && within->at[first].end_ns <= entry.start_ns) {
            first++;
        }
        for (size_t at = first; at < within->count && within->at[at].start_ns < entry.end_ns;
             at++) {
            entry.start_ns = quantity_max(entry.start_ns, within->at[at].start_ns);
            add_rest(&clipped, entry, within->at[at].end_ns);
        }
    }
    span_index_free(&layer);
    return clipped;
}

/* A call's kernel spins while it waits, which is not communication. */
static struct span_index layer_of_traffic(const struct rank *rank)
{
    struct span_index layer = layer_of_calls(rank, false);
    lay_under(&layer, layer_of_calls(rank, true));
    for (enum span_class each = CLASS_COLLECTIVE; each < DEVICE_CLASS_COUNT; each++) {
        lay_under(&layer, layer_of_set(&rank->device[each], strip_ink_of_class(each)));
    }
    return layer;
}

/* The parts of the account from `first` to `last`, but for those that calls and copies show. */
static struct span_index layer_of_account(const struct rank *rank, enum part first, enum part last)
{
    struct span_index layer = {0};
    for (struct account_walk walk = account_walk(&rank->account, INTERVAL_EVERYTHING);
         account_next(&walk);) {
        const enum ink ink = strip_ink_of_part(walk.part);
        if (walk.part >= first && walk.part <= last && !ink_is_traffic(ink)) {
            add_rest(&layer,
                     (struct span_entry){walk.time.start_ns, walk.time.end_ns, STRIP_NO_ID,
                                         (uint8_t)ink},
                     INT64_MAX);
        }
    }
    return layer;
}

static struct span_index layer_of_phases(const struct rank *rank)
{
    struct span_index layer = layer_of_items(rank);
    lay_under(&layer, layer_of_set(&rank->optimizer, INK_OPTIMIZER));
    lay_under(&layer, layer_of_set(&rank->forward, INK_FORWARD));
    lay_under(&layer, layer_of_set(&rank->backward, INK_BACKWARD));
    return layer;
}

static struct span_index layers_of_pipeline(const struct rank *rank, const struct intervals *busy)
{
    struct span_index strip = clip_layer(layer_of_items(rank), busy);
    lay_under(&strip, layer_of_set(&rank->unrecorded, INK_UNRECORDED));
    lay_under(&strip, layer_of_set(&rank->waits, INK_WAIT));
    lay_under(&strip, layer_of_set(&rank->optimizer, INK_OPTIMIZER));
    lay_under(&strip, layer_of_account(rank, PART_DATA, PART_CHECKPOINT));
    return strip;
}

static struct span_index layers_of_device(const struct rank *rank, const struct intervals *busy)
{
    struct span_index strip = clip_layer(layer_of_phases(rank), busy);
    lay_under(&strip, layer_of_set(busy, INK_COMPUTE));
    lay_under(&strip, layer_of_traffic(rank));
    lay_under(&strip, layer_of_set(&rank->unrecorded, INK_UNRECORDED));
    lay_under(&strip, layer_of_account(rank, PART_LAUNCH, PART_PYTHON));
    return strip;
}

/* On a CPU a phase also holds the moments between its operators, or it would be a comb. */
static struct span_index layers_of_host(const struct rank *rank, const struct intervals *busy)
{
    struct span_index strip = layer_of_account(rank, PART_DATA, PART_SYNC);
    if (rank->account.basis != ACCOUNT_OF_OPERATORS) {
        lay_under(&strip, clip_layer(layer_of_phases(rank), busy));
        lay_under(&strip, layer_of_set(busy, INK_NAMED));
        lay_under(&strip, layer_of_set(&rank->waits, INK_WAIT));
        return strip;
    }
    struct intervals blocked = account_times_of(&rank->account, PART_TRANSFER);
    lay_under(&strip, clip_layer(layer_of_traffic(rank), &blocked));
    lay_under(&strip, layer_of_set(&blocked, INK_CALL_WAIT));
    VECTOR_FREE(&blocked);
    lay_under(&strip, layer_of_set(&rank->waits, INK_WAIT));
    lay_under(&strip, layer_of_phases(rank));
    lay_under(&strip, layer_of_account(rank, PART_COMPUTE, PART_PYTHON));
    return strip;
}

/* The calls that a rank was left in: those with no finished call after them. */
static size_t first_left_open(const struct rank *rank)
{
    size_t first = rank->calls.count;
    while (first > 0 && rank->calls.at[first - 1].unfinished) {
        first--;
    }
    return first;
}

static void add_marks(struct span_index *strip, const struct rank *rank)
{
    for (size_t i = 0; i < rank->items.count; i++) {
        struct span_entry entry = entry_of_item(rank, i);
        entry.end_ns = entry.start_ns;
        VECTOR_PUSH(&strip->entries, entry);
    }
    for (size_t i = 0, end = first_left_open(rank); i < end; i++) {
        const struct call *call = &rank->calls.at[i];
        VECTOR_PUSH(&strip->entries,
                    (struct span_entry){call->start_ns, call->start_ns, (uint32_t)i,
                                        (uint8_t)strip_ink_of_call(call->kind)});
    }
    VECTOR_SORT(&strip->entries, compare_starts);
}

/* Each lasts until the next, and the last has no end. */
static void add_open_calls(struct span_index *strip, const struct rank *rank)
{
    for (size_t i = first_left_open(rank); i < rank->calls.count; i++) {
        const int64_t start_ns = rank->calls.at[i].start_ns;
        const int64_t end_ns = i + 1 < rank->calls.count ? rank->calls.at[i + 1].start_ns
                                                         : quantity_add(start_ns, NO_END_NS);
        add_rest(strip, (struct span_entry){start_ns, end_ns, (uint32_t)i, INK_UNFINISHED},
                 INT64_MAX);
    }
}

/* In a trace, the call that a rank hangs in may have ended, by its timeout. */
static void lay_hung_call_over(struct span_index *strip, const struct rank *rank,
                               const struct call *call)
{
    struct span_index top = {0};
    add_rest(&top,
             (struct span_entry){call->start_ns, call->end_ns, (uint32_t)(call - rank->calls.at),
                                 INK_UNFINISHED},
             INT64_MAX);
    lay_under(&top, *strip);
    *strip = top;
}

struct span_index strip_of_rank(const struct rank *rank, const struct call *hung)
{
    struct intervals busy = busy_time(rank);
    struct span_index strip = strip_shows_pipeline(rank)  ? layers_of_pipeline(rank, &busy)
                              : strip_shows_kernels(rank) ? layers_of_device(rank, &busy)
                                                          : layers_of_host(rank, &busy);
    VECTOR_FREE(&busy);
    if (strip.entries.count == 0) {
        add_marks(&strip, rank);
    }
    if (hung != NULL && !hung->unfinished) {
        lay_hung_call_over(&strip, rank, hung);
    }
    add_open_calls(&strip, rank);
    span_index_finish(&strip);
    return strip;
}

struct span_index strip_of_traffic(const struct rank *rank)
{
    struct span_index strip = layer_of_traffic(rank);
    span_index_finish(&strip);
    return strip;
}

bool strip_pauses_add_up(const struct span_index *strip)
{
    double work_ns = 0;
    double tiny_ns = 0;
    struct interval before = INTERVAL_NOTHING;
    for (size_t i = 0; i < strip->entries.count; i++) {
        const struct span_entry *entry = &strip->entries.at[i];
        if (!ink_is_work(entry->group)) {
            continue;
        }
        const struct interval work = {entry->start_ns, entry->end_ns};
        const int64_t longer_ns = quantity_max(interval_length(before), interval_length(work));
        if (work_ns > 0 && work.start_ns - before.end_ns < longer_ns / STRIP_TINY_PAUSE_RATIO) {
            tiny_ns += (double)(work.start_ns - before.end_ns);
        }
        work_ns += (double)interval_length(work);
        before = work;
    }
    return tiny_ns > work_ns * STRIP_NEGLIGIBLE_SHARE;
}
