#include "model/lanes.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "model/span_name.h"

#include <math.h>
#include <string.h>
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

/* The lane at `position`, added like `first` if it is one past the last. */
static struct lane *ensure_lane(struct lanes *lanes, size_t position, struct lane first)
{
    if (position == lanes->list.count) {
        const struct lane *last = position > 0 ? &lanes->list.at[position - 1] : NULL;
        const bool continues =
            last != NULL && last->track == first.track && last->frames == first.frames;
        first.depth = continues ? last->depth + 1 : 0;
        VECTOR_PUSH(&lanes->list, first);
    }
    return &lanes->list.at[position];
}

static void add_entry(struct lane *lane, const struct spans *spans, size_t id)
{
    const struct span *span = &spans->at[id];
    const int64_t end_ns = lane->kind == LANE_MARKS ? span->start_ns : span_end_ns(span);
    span_index_add(&lane->index,
                   (struct span_entry){span->start_ns, end_ns, (uint32_t)id, span->span_class});
}

struct lane_builder {
    struct lanes *lanes;
    const struct progress *progress;
    bool *library_frames; /* for each name: whether, as a Python frame, it is a library's */
};

static bool is_library_frame(const struct lane_builder *builder, const struct span *span)
{
    return span->role == ROLE_PYTHON && builder->library_frames[span->name];
}

/* Detached spans get lanes of their own, where they cannot push the call stack down. */
static void add_span_lanes(const struct lane_builder *builder, struct lane like, bool detached)
{
    struct lanes *lanes = builder->lanes;
    const struct spans *spans = &lanes->detail->tracks.at[like.track].spans;
    const size_t base = lanes->list.count;
    struct lane_stack stack = {0};
    for (size_t i = 0; i < spans->count; i++) {
        if (i % SPANS_BETWEEN_CANCEL_CHECKS == 0 && progress_cancelled(builder->progress)) {
            break;
        }
        const struct span *span = &spans->at[i];
        if (span->detached == detached &&
            !(like.frames == FRAMES_OWN && is_library_frame(builder, span))) {
            const size_t depth = take_lane(&stack, span_interval(span), !detached);
            add_entry(ensure_lane(lanes, base + depth, like), spans, i);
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
static void add_mark_lanes(struct lanes *lanes, size_t track, enum lane_frames frames)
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
        struct lane *lane = ensure_lane(
            lanes, position, (struct lane){.kind = LANE_MARKS, .frames = frames, .track = track});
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
    struct lane *lane = ensure_lane(lanes, lanes->list.count,
                                    (struct lane){.kind = LANE_COUNTER, .track = track_index});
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

/* A thread of nothing but libraries' frames keeps them, or it would vanish. */
static bool can_fold(const struct lane_builder *builder, const struct spans *spans)
{
    size_t count = 0;
    for (size_t i = 0; i < spans->count; i++) {
        count += is_library_frame(builder, &spans->at[i]);
    }
    return count > 0 && count < spans->count;
}

/* The profiler's span over its own recording, and the marks at its ends, say nothing of the job. */
static bool is_profilers(const struct detail *detail, const struct track *track)
{
    if (track->spans.count + track->marks.count != 1) {
        return false;
    }
    const struct span *only = track->spans.count > 0 ? track->spans.at : track->marks.at;
    const char *name = names_text(&detail->names, only->name);
    return only->role == ROLE_RECORDING || strcmp(name, "Record Window End") == 0 ||
           strcmp(name, "Iteration Start: PyTorch Profiler") == 0;
}

static void add_track(const struct lane_builder *builder, size_t index)
{
    struct lanes *lanes = builder->lanes;
    const struct track *track = &lanes->detail->tracks.at[index];
    const enum lane_frames usual = is_profilers(lanes->detail, track) ? FRAMES_ALL : FRAMES_EITHER;
    const bool folds = can_fold(builder, &track->spans);
    lanes->first_lanes[index] = lanes->list.count;
    for (enum lane_frames frames = folds ? FRAMES_OWN : usual;
         frames <= (folds ? FRAMES_ALL : usual); frames++) {
        const struct lane like = {.kind = LANE_SPANS, .frames = frames, .track = index};
        add_span_lanes(builder, like, false);
        add_span_lanes(builder, like, true);
    }
    add_mark_lanes(lanes, index, usual);
    if (track->samples.count > 0) {
        add_counter_lane(lanes, index);
    }
}

struct placed_track {
    size_t index;
    int kind;      /* in the order shown */
    int magnitude; /* the digits in its count of spans, so that alike tracks keep the file's order
                    */
};

static struct placed_track place_track(const struct detail *detail, size_t index)
{
    const struct track *track = &detail->tracks.at[index];
    static const int kinds[] = {
        [TRACK_STREAM] = 0, [TRACK_THREAD] = 1, [TRACK_ASYNC] = 2, [TRACK_COUNTER] = 3};
    struct placed_track placed = {index, kinds[track->kind], 0};
    for (size_t count = track->spans.count; count > 0; count /= 10) {
        placed.magnitude++;
    }
    placed.kind = is_profilers(detail, track) ? (int)COUNT_OF(kinds) : placed.kind;
    return placed;
}

static int compare_tracks(const void *left, const void *right)
{
    const struct placed_track *a = left;
    const struct placed_track *b = right;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(b->magnitude, a->magnitude);
}

static void add_tracks(struct lanes *lanes, const struct progress *progress)
{
    const struct detail *detail = lanes->detail;
    const struct lane_builder builder = {lanes, progress,
                                         memory_alloc(names_count(&detail->names), sizeof(bool))};
    for (name_id name = 0; name < names_count(&detail->names); name++) {
        builder.library_frames[name] = span_name_is_library_frame(names_text(&detail->names, name));
    }
    VECTOR(struct placed_track) order = {0};
    for (size_t i = 0; i < detail->tracks.count; i++) {
        VECTOR_PUSH(&order, place_track(detail, i));
    }
    VECTOR_SORT(&order, compare_tracks);
    for (size_t i = 0; i < order.count; i++) {
        add_track(&builder, order.at[i].index);
    }
    VECTOR_FREE(&order);
    free(builder.library_frames);
}

static int compare_links(const void *left, const void *right)
{
    const struct lane_link *a = left;
    const struct lane_link *b = right;
    return COMPARE(map_key(a->call_lane, a->call_entry), map_key(b->call_lane, b->call_entry));
}

struct lanes *lanes_build(const struct detail *detail, const struct progress *progress)
{
    struct lanes *lanes = memory_alloc(1, sizeof *lanes);
    lanes->detail = detail;
    lanes->first_lanes = memory_alloc(detail->tracks.count, sizeof *lanes->first_lanes);
    add_tracks(lanes, progress);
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

static bool is_of_track(const struct lanes *lanes, size_t lane, size_t track)
{
    return lane < lanes->list.count && lanes->list.at[lane].track == track;
}

/* Looks in the lanes of a track that are not in the layout `skipped`, which may be FRAMES_EITHER
 * for none. */
static bool locate(const struct lanes *lanes, size_t track, const struct span *span,
                   enum lane_frames skipped, size_t *lane, size_t *entry)
{
    for (size_t i = lanes->first_lanes[track]; is_of_track(lanes, i, track); i++) {
        const struct span_index *index = &lanes->list.at[i].index;
        if (skipped != FRAMES_EITHER && lanes->list.at[i].frames == skipped) {
            continue;
        }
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

bool lanes_locate(const struct lanes *lanes, size_t track, const struct span *span, size_t *lane,
                  size_t *entry)
{
    return locate(lanes, track, span, FRAMES_EITHER, lane, entry);
}

bool lanes_parent(const struct lanes *lanes, size_t lane, size_t entry, size_t *parent_lane,
                  size_t *parent_entry)
{
    const struct lane *below = &lanes->list.at[lane];
    const struct span_entry *child = &below->index.entries.at[entry];
    /* A mark belongs to both layouts, and takes its parent from the user's own. */
    const bool all_frames = below->frames == FRAMES_ALL;
    for (size_t above = lane; above-- > lanes->first_lanes[below->track];) {
        const struct span_index *index = &lanes->list.at[above].index;
        const size_t at = span_index_find(index, 0, child->start_ns);
        if (lanes->list.at[above].kind == LANE_SPANS &&
            lane_is_in_layout(&lanes->list.at[above], all_frames) && at < index->entries.count &&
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

/* The longest span found so far. */
struct longest {
    size_t lane;
    size_t entry;
    int64_t length_ns; /* -1 before the first */
};

/* Looks at a lane's spans that lie inside `time` and are at most `most_ns` long. Of two that are as
 * long the first stays, which is the outer one. Returns their time together. */
static int64_t find_longest(const struct lanes *lanes, size_t lane, struct interval time,
                            int64_t most_ns, struct longest *longest)
{
    const struct span_index *index = &lanes->list.at[lane].index;
    int64_t total_ns = 0;
    for (size_t at = span_index_find(index, 0, time.start_ns);
         lanes->list.at[lane].kind == LANE_SPANS && at < index->entries.count &&
         index->entries.at[at].end_ns <= time.end_ns;
         at++) {
        const struct span *span = lanes_span(lanes, lane, at);
        const int64_t length_ns = span_length_ns(span);
        if (span->start_ns < time.start_ns || length_ns > most_ns || span->detached ||
            span->role == ROLE_RECORDING || span->role == ROLE_DEVICE_NOTE) {
            continue;
        }
        total_ns += length_ns;
        if (length_ns > longest->length_ns) {
            *longest = (struct longest){lane, at, length_ns};
        }
    }
    return total_ns;
}

static bool take_longest(struct longest longest, size_t *lane, size_t *entry)
{
    if (longest.length_ns >= 0) {
        *lane = longest.lane;
        *entry = longest.entry;
    }
    return longest.length_ns >= 0;
}

bool lanes_child(const struct lanes *lanes, size_t lane, size_t entry, size_t *child_lane,
                 size_t *child_entry)
{
    const struct lane *above = &lanes->list.at[lane];
    const struct span *parent = lanes_span(lanes, lane, entry);
    struct longest longest = {.length_ns = -1};
    for (size_t below = lane + 1; !parent->detached && is_of_track(lanes, below, above->track) &&
                                  lanes->list.at[below].frames == above->frames;
         below++) {
        find_longest(lanes, below, span_interval(parent), INT64_MAX, &longest);
    }
    return take_longest(longest, child_lane, child_entry);
}

bool lanes_longest_within(const struct lanes *lanes, struct interval time, bool all_frames,
                          size_t *lane, size_t *entry)
{
    struct longest best = {.length_ns = -1};
    int64_t best_ns = -1;
    for (size_t first = 0, end = 0; first < lanes->list.count; first = end) {
        struct longest longest = {.length_ns = -1};
        int64_t covered_ns = 0;
        for (end = first; is_of_track(lanes, end, lanes->list.at[first].track); end++) {
            if (lane_is_in_layout(&lanes->list.at[end], all_frames)) {
                covered_ns =
                    quantity_max(covered_ns, find_longest(lanes, end, time,
                                                          interval_length(time) - 1, &longest));
            }
        }
        if (longest.length_ns >= 0 && covered_ns > best_ns) {
            best = longest;
            best_ns = covered_ns;
        }
    }
    return take_longest(best, lane, entry);
}

bool lanes_refold(const struct lanes *lanes, bool all_frames, size_t *lane, size_t *entry)
{
    if (lane_is_in_layout(&lanes->list.at[*lane], all_frames)) {
        return true;
    }
    size_t from_lane = *lane;
    size_t from_entry = *entry;
    while (!locate(lanes, lanes->list.at[from_lane].track, lanes_span(lanes, from_lane, from_entry),
                   all_frames ? FRAMES_OWN : FRAMES_ALL, lane, entry)) {
        if (!lanes_parent(lanes, from_lane, from_entry, &from_lane, &from_entry)) {
            return false;
        }
    }
    return true;
}

bool lanes_has_any(const struct lanes *lanes, size_t lane, struct interval time)
{
    const struct span_index *index = &lanes->list.at[lane].index;
    const size_t at = span_index_find(index, 0, time.start_ns);
    return lanes->list.at[lane].kind == LANE_COUNTER ||
           (at < index->entries.count && index->entries.at[at].start_ns < time.end_ns);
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
