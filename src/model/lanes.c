#include "model/lanes.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>
#include <strings.h>

_Static_assert(CLASS_COUNT <= SPAN_INDEX_GROUPS, "a span's class is its group");

#define PEAK_BLOCK_SAMPLES 16
#define SPANS_BETWEEN_CANCEL_CHECKS 65536

/* Chooses a lane for each of a series of spans, taken by start, in logarithmic time however they
 * overlap. A zeroed stack is empty. */
struct lane_stack {
    /* A binary tree whose leaves, from `capacity` on, are the lanes. Each node holds the earliest
     * and the latest time at which a lane below it becomes free. */
    struct interval *free_at;
    size_t capacity;
    size_t count; /* of lanes in use */
};

static void join_children(struct lane_stack *stack, size_t node)
{
    stack->free_at[node] = interval_cover(stack->free_at[2 * node], stack->free_at[2 * node + 1]);
}

static void grow(struct lane_stack *stack)
{
    struct interval *old = stack->free_at;
    const size_t old_capacity = stack->capacity;
    stack->capacity = old_capacity == 0 ? 2 : old_capacity * 2;
    stack->free_at = memory_alloc(2 * stack->capacity, sizeof *stack->free_at);
    for (size_t lane = 0; lane < stack->capacity; lane++) {
        stack->free_at[stack->capacity + lane] = lane < old_capacity
                                                     ? old[old_capacity + lane]
                                                     : (struct interval){INT64_MIN, INT64_MIN};
    }
    for (size_t node = stack->capacity - 1; node > 0; node--) {
        join_children(stack, node);
    }
    free(old);
}

/* One past the deepest lane that is taken until `end_ns` or later. */
static size_t below_holders(const struct lane_stack *stack, int64_t end_ns)
{
    if (stack->free_at[1].end_ns < end_ns) {
        return 0;
    }
    size_t node = 1;
    while (node < stack->capacity) {
        node = 2 * node + (stack->free_at[2 * node + 1].end_ns >= end_ns);
    }
    return node - stack->capacity + 1;
}

/* The last lane is never in use, so there is always one. */
static size_t first_free(const struct lane_stack *stack, size_t from, int64_t start_ns)
{
    size_t node = stack->capacity + from;
    while (stack->free_at[node].start_ns > start_ns) {
        while (node % 2 == 1) {
            node /= 2;
        }
        node++;
    }
    while (node < stack->capacity) {
        node = 2 * node + (stack->free_at[2 * node].start_ns > start_ns);
    }
    return node - stack->capacity;
}

/* Takes the first lane that is free for all of `time`; if `nested`, the first below every span
 * that holds it. */
static size_t take_lane(struct lane_stack *stack, struct interval time, bool nested)
{
    if (stack->count == stack->capacity) {
        grow(stack);
    }
    /* A span that ends where one of no length lies does not hold it. */
    const int64_t held_until_ns = quantity_max(time.end_ns, time.start_ns + 1);
    const size_t from = nested ? below_holders(stack, held_until_ns) : 0;
    const size_t lane = first_free(stack, from, time.start_ns);
    stack->count += lane == stack->count;
    stack->free_at[stack->capacity + lane] = (struct interval){time.end_ns, time.end_ns};
    for (size_t node = (stack->capacity + lane) / 2; node > 0; node /= 2) {
        join_children(stack, node);
    }
    return lane;
}

/* The lane at `position`, added to the track if it is one past the last. */
static struct lane *ensure_lane(struct lanes *lanes, size_t position, size_t track,
                                enum lane_kind kind)
{
    if (position == lanes->list.count) {
        const bool continues = position > 0 && lanes->list.at[position - 1].track == track;
        const size_t depth = continues ? lanes->list.at[position - 1].depth + 1 : 0;
        VECTOR_PUSH(&lanes->list, (struct lane){.kind = kind, .track = track, .depth = depth});
    }
    return &lanes->list.at[position];
}

static void add_entry(struct lane *lane, const struct spans *spans, size_t id)
{
    const struct span *span = &spans->at[id];
    const int64_t end_ns = lane->kind == LANE_MARKS ? span->start_ns : span->end_ns;
    span_index_add(&lane->index,
                   (struct span_entry){span->start_ns, end_ns, (uint32_t)id, span->span_class});
}

/* Detached spans get lanes of their own, where they cannot push the call stack down. */
static void add_span_lanes(struct lanes *lanes, size_t track, bool detached,
                           const struct progress *progress)
{
    const struct spans *spans = &lanes->detail->tracks.at[track].spans;
    const size_t base = lanes->list.count;
    struct lane_stack stack = {0};
    for (size_t i = 0; i < spans->count; i++) {
        if (i % SPANS_BETWEEN_CANCEL_CHECKS == 0 && progress_cancelled(progress)) {
            break;
        }
        if (spans->at[i].detached == detached) {
            const size_t depth = take_lane(&stack, span_interval(&spans->at[i]), !detached);
            add_entry(ensure_lane(lanes, base + depth, track, LANE_SPANS), spans, i);
        }
    }
    free(stack.free_at);
}

/* For each mark, the index of the other end of its pair, or its own. Requests are addresses and
 * come round again, so a wait goes with the latest call before it. */
static size_t *pair_marks(const struct detail *detail, const struct spans *marks)
{
    size_t *partners = memory_alloc(marks->count, sizeof *partners);
    struct map latest = {0};
    for (size_t i = 0; i < marks->count; i++) {
        const struct facts *facts = detail_facts(detail, &marks->at[i]);
        partners[i] = i;
        if (facts->request == 0) {
            continue;
        }
        if (strcasecmp(names_text(&detail->names, facts->operation), "wait") != 0) {
            map_put(&latest, facts->request, i);
            continue;
        }
        const size_t call = map_get(&latest, facts->request);
        if (call != MAP_ABSENT && partners[call] == call) {
            partners[call] = i;
            partners[i] = call;
        }
    }
    map_free(&latest);
    return partners;
}

/* A call keeps its lane until its wait, so the line between them crosses no other mark. */
static void add_mark_lanes(struct lanes *lanes, size_t track)
{
    const struct spans *marks = &lanes->detail->tracks.at[track].marks;
    size_t *partners = pair_marks(lanes->detail, marks);
    const size_t base = lanes->list.count;
    struct lane_stack stack = {0};
    for (size_t i = 0; i < marks->count; i++) {
        if (partners[i] < i) {
            continue;
        }
        const struct interval held = {marks->at[i].start_ns, marks->at[partners[i]].start_ns};
        const size_t position = base + take_lane(&stack, held, false);
        struct lane *lane = ensure_lane(lanes, position, track, LANE_MARKS);
        const uint32_t entry = (uint32_t)lane->index.entries.count;
        add_entry(lane, marks, i);
        if (partners[i] > i) {
            add_entry(lane, marks, partners[i]);
            VECTOR_PUSH(&lanes->links, (struct lane_link){(uint32_t)position, entry,
                                                          (uint32_t)position, entry + 1});
        }
    }
    free(stack.free_at);
    free(partners);
}

static size_t peak_blocks(const struct track *track)
{
    return track->samples.count / PEAK_BLOCK_SAMPLES;
}

static double highest_sample(const struct track *track, size_t first, size_t end)
{
    double highest = -INFINITY;
    for (size_t i = first; i < end; i++) {
        highest = fmax(highest, track->samples.at[i].value);
    }
    return highest;
}

static void add_counter_lane(struct lanes *lanes, size_t track_index)
{
    const struct track *track = &lanes->detail->tracks.at[track_index];
    struct lane *lane = ensure_lane(lanes, lanes->list.count, track_index, LANE_COUNTER);
    lane->lowest = INFINITY;
    lane->highest = highest_sample(track, 0, track->samples.count);
    for (size_t i = 0; i < track->samples.count; i++) {
        lane->lowest = fmin(lane->lowest, track->samples.at[i].value);
    }
    const size_t blocks = peak_blocks(track);
    lane->peaks = memory_alloc(2 * blocks, sizeof *lane->peaks);
    for (size_t block = 0; block < blocks; block++) {
        lane->peaks[blocks + block] =
            highest_sample(track, block * PEAK_BLOCK_SAMPLES, (block + 1) * PEAK_BLOCK_SAMPLES);
    }
    for (size_t node = blocks; node-- > 1;) {
        lane->peaks[node] = fmax(lane->peaks[2 * node], lane->peaks[2 * node + 1]);
    }
}

static void add_track(struct lanes *lanes, size_t track, const struct progress *progress)
{
    lanes->first_lanes[track] = lanes->list.count;
    add_span_lanes(lanes, track, false, progress);
    add_span_lanes(lanes, track, true, progress);
    add_mark_lanes(lanes, track);
    if (lanes->detail->tracks.at[track].samples.count > 0) {
        add_counter_lane(lanes, track);
    }
}

static int compare_links(const void *left, const void *right)
{
    const struct lane_link *a = left;
    const struct lane_link *b = right;
    return COMPARE(map_key(a->call_lane, a->call_entry), map_key(b->call_lane, b->call_entry));
}

struct lanes *lanes_build(const struct detail *detail, const struct progress *progress)
{
    static const enum track_kind order[] = {TRACK_STREAM, TRACK_THREAD, TRACK_ASYNC, TRACK_COUNTER};
    struct lanes *lanes = memory_alloc(1, sizeof *lanes);
    lanes->detail = detail;
    lanes->first_lanes = memory_alloc(detail->tracks.count, sizeof *lanes->first_lanes);
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        for (size_t track = 0; track < detail->tracks.count; track++) {
            if (detail->tracks.at[track].kind == order[i]) {
                add_track(lanes, track, progress);
            }
        }
    }
    if (progress_cancelled(progress)) {
        lanes_free(lanes);
        return NULL;
    }
    for (size_t i = 0; i < lanes->list.count; i++) {
        span_index_finish(&lanes->list.at[i].index);
    }
    VECTOR_SORT(&lanes->links, compare_links);
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    if (lanes == NULL) {
        return;
    }
    for (size_t i = 0; i < lanes->list.count; i++) {
        span_index_free(&lanes->list.at[i].index);
        free(lanes->list.at[i].peaks);
    }
    VECTOR_FREE(&lanes->list);
    VECTOR_FREE(&lanes->links);
    free(lanes->first_lanes);
    free(lanes);
}

size_t lanes_bytes(const struct lanes *lanes)
{
    size_t bytes = lanes->list.capacity * sizeof *lanes->list.at +
                   lanes->links.capacity * sizeof *lanes->links.at;
    for (size_t i = 0; i < lanes->list.count; i++) {
        const struct lane *lane = &lanes->list.at[i];
        bytes += lane->kind == LANE_COUNTER
                     ? 2 * peak_blocks(&lanes->detail->tracks.at[lane->track]) * sizeof(double)
                     : span_index_bytes(&lane->index);
    }
    return bytes;
}

const struct span *lanes_span(const struct lanes *lanes, size_t lane, size_t entry)
{
    const struct lane *holder = &lanes->list.at[lane];
    const struct track *track = &lanes->detail->tracks.at[holder->track];
    const struct spans *spans = holder->kind == LANE_MARKS ? &track->marks : &track->spans;
    return &spans->at[holder->index.entries.at[entry].id];
}

bool lanes_locate(const struct lanes *lanes, size_t track, const struct span *span, size_t *lane,
                  size_t *entry)
{
    for (size_t i = lanes->first_lanes[track];
         i < lanes->list.count && lanes->list.at[i].track == track; i++) {
        const struct span_index *index = &lanes->list.at[i].index;
        for (size_t at = span_index_find(index, 0, span->start_ns);
             at < index->entries.count && index->entries.at[at].start_ns == span->start_ns; at++) {
            if (lanes_span(lanes, i, at) == span) {
                *lane = i;
                *entry = at;
                return true;
            }
        }
    }
    return false;
}

bool lanes_parent(const struct lanes *lanes, size_t lane, size_t entry, size_t *parent_lane,
                  size_t *parent_entry)
{
    const struct span_entry *child = &lanes->list.at[lane].index.entries.at[entry];
    for (size_t above = lane; above-- > lane - lanes->list.at[lane].depth;) {
        const struct span_index *index = &lanes->list.at[above].index;
        const size_t at = span_index_find(index, 0, child->start_ns);
        if (lanes->list.at[above].kind == LANE_SPANS && at < index->entries.count &&
            index->entries.at[at].start_ns <= child->start_ns &&
            index->entries.at[at].end_ns >= child->end_ns &&
            !lanes_span(lanes, above, at)->detached) {
            *parent_lane = above;
            *parent_entry = at;
            return true;
        }
    }
    return false;
}

bool lanes_awaited(const struct lanes *lanes, size_t lane, size_t entry)
{
    const struct lane_link key = {.call_lane = (uint32_t)lane, .call_entry = (uint32_t)entry};
    return lanes->links.count > 0 &&
           bsearch(&key, lanes->links.at, lanes->links.count, sizeof key, compare_links) != NULL;
}

size_t lanes_samples_until(const struct lanes *lanes, size_t lane, int64_t time_ns)
{
    const struct track *track = &lanes->detail->tracks.at[lanes->list.at[lane].track];
    size_t index = 0;
    BISECT(index, track->samples.count, track->samples.at[index].time_ns <= time_ns);
    return index;
}

bool lanes_counter_peak(const struct lanes *lanes, size_t lane, struct interval range,
                        double *value)
{
    const struct track *track = &lanes->detail->tracks.at[lanes->list.at[lane].track];
    const size_t end = lanes_samples_until(lanes, lane, range.end_ns - 1);
    if (end == 0) {
        return false;
    }
    size_t first = lanes_samples_until(lanes, lane, range.start_ns);
    first -= first > 0;
    size_t low = (first + PEAK_BLOCK_SAMPLES - 1) / PEAK_BLOCK_SAMPLES;
    size_t high = end / PEAK_BLOCK_SAMPLES;
    if (low >= high) {
        *value = highest_sample(track, first, end);
        return true;
    }
    *value = fmax(highest_sample(track, first, low * PEAK_BLOCK_SAMPLES),
                  highest_sample(track, high * PEAK_BLOCK_SAMPLES, end));
    const double *peaks = lanes->list.at[lane].peaks;
    for (low += peak_blocks(track), high += peak_blocks(track); low < high; low /= 2, high /= 2) {
        if (low % 2 == 1) {
            *value = fmax(*value, peaks[low++]);
        }
        if (high % 2 == 1) {
            *value = fmax(*value, peaks[--high]);
        }
    }
    return true;
}
