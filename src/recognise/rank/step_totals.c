#include "recognise/rank/step_totals.h"

#include "base/hash.h"
#include "base/memory.h"
#include "model/self_time.h"

/* Where a name of the detail was last counted. Spans come nearly in order of step. */
struct last_row {
    uint32_t step; /* one past its index; 0 before the first time */
    uint32_t row;
    name_id name; /* in the rank's table */
};

/* A name comes in step after step, so its rows in several share one entry of a map. */
enum { STEPS_IN_A_GROUP = 16 };

struct row_group {
    uint32_t rows[STEPS_IN_A_GROUP]; /* one past; 0 for none */
};

struct counter {
    struct rank *rank;
    struct step_map *map;
    struct last_row *last_rows;
    VECTOR(struct row_group) groups; /* only of names that have left a step */
    struct map group_of;
    const struct track *track;
    size_t parts;
};

static uint32_t *find_row(struct counter *counter, name_id name, size_t step)
{
    const size_t group =
        map_number(&counter->group_of, map_key((uint32_t)(step / STEPS_IN_A_GROUP), name));
    if (group == counter->groups.count) {
        VECTOR_PUSH(&counter->groups, (struct row_group){0});
    }
    return &counter->groups.at[group].rows[step % STEPS_IN_A_GROUP];
}

static void change_row(struct counter *counter, struct last_row *last, name_id name, size_t step)
{
    struct rank *rank = counter->rank;
    size_t row = 0;
    if (last->step == 0) {
        last->name = names_carry(&rank->names, &rank->detail->names, name);
    } else {
        *find_row(counter, name, last->step - 1) = last->row + 1;
        row = *find_row(counter, name, step);
    }
    if (row == 0) {
        VECTOR_PUSH(&rank->steps.at[step].totals, (struct name_total){.name = last->name});
        row = rank->steps.at[step].totals.count;
    }
    last->step = (uint32_t)step + 1;
    last->row = (uint32_t)row - 1;
}

static inline struct name_total *count_name(struct counter *counter, const struct span *span,
                                            size_t step, int64_t self_ns)
{
    struct last_row *last = &counter->last_rows[span->name];
    if (last->step != step + 1) {
        change_row(counter, last, span->name, step);
    }
    struct name_total *total = &counter->rank->steps.at[step].totals.at[last->row];
    self_time_count(total, span_length_ns(span), self_ns);
    return total;
}

static bool keeps_process_busy(const struct span *span)
{
    return span->span_class != CLASS_STEP && span->span_class != CLASS_COLLECTIVE &&
           span->span_class != CLASS_P2P && span->span_class != CLASS_WAIT;
}

/* A call stack's worth for each step. Spans beyond that count whole, which bounds the summary. */
enum { MOST_PARTS_PER_STEP = 256 };

/* Cuts a span that begins in the map's current step, and ends later, at the steps' edges. */
static void count_parts(struct counter *counter, size_t index, int64_t self_ns)
{
    const struct span *span = &counter->track->spans.at[index];
    struct rank *rank = counter->rank;
    struct step_map map = *counter->map;
    const bool is_leaf = self_ns == span_length_ns(span);
    struct name_total row = {
        .name = names_carry(&rank->names, &rank->detail->names, span->name),
        .part_of = (uint32_t)hash_mix((uint64_t)span->start_ns, counter->parts) | 1,
        .count = 1,
    };
    size_t next = index + 1;
    for (struct interval rest = span_interval(span); rest.start_ns < rest.end_ns;
         rest.start_ns = map.current.end_ns, row.count = 0, counter->parts++) {
        const size_t step = steps_index(&map, NULL, rest.start_ns);
        const struct interval part = interval_clip(rest, map.current);
        row.total_ns = row.min_ns = row.max_ns = interval_length(part);
        row.self_ns = is_leaf ? row.total_ns
                      : part.end_ns == rest.end_ns
                          ? self_ns
                          : quantity_min(self_ns, self_time_of_part(counter->track, &next, part));
        self_ns -= row.self_ns;
        VECTOR_PUSH(&rank->steps.at[step].totals, row);
    }
}

static void count_host_span(void *context, size_t index, struct nesting nesting)
{
    struct counter *counter = context;
    const struct span *span = &counter->track->spans.at[index];
    if (span_is_on_device(span) || !self_time_is_counted(span)) {
        return;
    }
    size_t step_index = steps_index(counter->map, span, span->start_ns);

    /* A frame of the main program can last through every step. */
    struct interval own = span_interval(span);
    if (!counter->map->from_facts && own.end_ns > counter->map->current.end_ns) {
        own.end_ns = counter->map->current.end_ns;
    }
    if (own.end_ns < span_end_ns(span) && span->span_class != CLASS_STEP &&
        counter->parts < MOST_PARTS_PER_STEP * counter->rank->steps.count) {
        count_parts(counter, index, nesting.self_ns);
    } else {
        count_name(counter, span, step_index, nesting.self_ns)->is_step |=
            span->span_class == CLASS_STEP;
    }
    struct rank_step *step = &counter->rank->steps.at[step_index];
    step->extent = interval_cover(step->extent, own);
}

/* Unless it names its step, a span that outlasts one keeps the next busy too. */
static void add_busy_spans(struct rank *rank, struct step_map *map)
{
    struct intervals busy = {0};
    for (size_t t = 0; t < rank->detail->tracks.count; t++) {
        const struct spans *spans = &rank->detail->tracks.at[t].spans;
        for (size_t i = 0; i < spans->count; i++) {
            const struct span *span = &spans->at[i];
            if (!keeps_process_busy(span) || !self_time_is_counted(span)) {
                continue;
            }
            struct intervals *set =
                map->from_facts ? &rank->steps.at[steps_index(map, span, span->start_ns)].busy
                                : &busy;
            intervals_add(set, span_interval(span));
        }
    }
    intervals_merge(&busy);
    for (size_t i = 0; i < busy.count; i++) {
        for (struct interval rest = busy.at[i]; rest.start_ns < rest.end_ns;
             rest.start_ns = map->current.end_ns) {
            size_t step = steps_index(map, NULL, rest.start_ns);
            intervals_add(&rank->steps.at[step].busy, interval_clip(rest, map->current));
        }
    }
    VECTOR_FREE(&busy);
}

static void count_marks(struct counter *counter, const struct spans *marks)
{
    for (size_t i = 0; i < marks->count; i++) {
        const struct span *mark = &marks->at[i];
        if (mark->role != ROLE_COMMUNICATION && counter->rank->span_count > 0) {
            continue;
        }
        size_t index = steps_index(counter->map, mark, mark->start_ns);
        struct rank_step *step = &counter->rank->steps.at[index];
        step->extent = interval_cover(step->extent, span_interval(mark));
        if (mark->role == ROLE_COMMUNICATION) {
            count_name(counter, mark, index, 0);
        }
    }
}

static void count_kernel(struct counter *counter, const struct activity *kernel)
{
    const struct span *span = kernel->span;
    size_t index = steps_index(counter->map, span, kernel->host_ns);
    struct name_total *total = count_name(counter, span, index, span_length_ns(span));
    total->is_kernel |= span->role == ROLE_KERNEL;
    total->computes |= span->span_class == CLASS_COMPUTE;
    struct rank_step *step = &counter->rank->steps.at[index];
    step->extent = interval_cover(step->extent, span_interval(span));
}

static void merge_busy_time(struct rank *rank)
{
    for (size_t i = 0; i < rank->steps.count; i++) {
        intervals_merge(&rank->steps.at[i].busy);
        VECTOR_TRIM(&rank->steps.at[i].busy);
    }
}

void step_totals_count_names(const struct catalog *catalog, struct step_map steps)
{
    struct step_map *map = &steps;
    struct rank *rank = catalog->rank;
    const struct detail *detail = catalog->detail;
    struct counter counter = {.rank = rank, .map = map};
    counter.last_rows = memory_alloc(names_count(&detail->names), sizeof *counter.last_rows);
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        counter.track = track;
        self_time_walk(track, INTERVAL_EVERYTHING, count_host_span, &counter);
        count_marks(&counter, &track->marks);
    }
    if (rank->busy_from == BUSY_SPANS || rank->kind == RANK_WORKER) {
        add_busy_spans(rank, map);
        merge_busy_time(rank);
    }
    for (size_t i = 0; i < catalog->kernels.count; i++) {
        count_kernel(&counter, &catalog->kernels.at[i]);
    }
    free(counter.last_rows);
    VECTOR_FREE(&counter.groups);
    map_free(&counter.group_of);
}

/* Steps mostly take turns on the device. The busy time of one that does is a part of the device's
 * compute time, and is borrowed from that. `extents` has each step's first to last compute. */
static bool borrow_busy_time(struct rank *rank, const struct interval *extents)
{
    int64_t reached_ns = INT64_MIN;
    for (size_t i = 0; i < rank->steps.count; i++) {
        if (extents[i].start_ns <= reached_ns) {
            return false;
        }
        reached_ns = quantity_max(reached_ns, extents[i].end_ns);
    }
    const struct intervals *compute = &rank->device[CLASS_COMPUTE];
    for (size_t i = 0; i < rank->steps.count; i++) {
        const size_t first = intervals_find(compute, extents[i].start_ns);
        const size_t end = intervals_find(compute, extents[i].end_ns);
        if (first < end) {
            rank->steps.at[i].busy =
                (struct intervals){.at = &compute->at[first], .count = end - first};
        }
    }
    return true;
}

static void add_busy_kernels(const struct catalog *catalog, struct step_map *steps)
{
    for (size_t i = 0; i < catalog->kernels.count; i++) {
        const struct activity *kernel = &catalog->kernels.at[i];
        if (kernel->span->span_class == CLASS_COMPUTE) {
            const size_t step = steps_index(steps, kernel->span, kernel->host_ns);
            intervals_add(&catalog->rank->steps.at[step].busy, span_interval(kernel->span));
        }
    }
    merge_busy_time(catalog->rank);
}

void step_totals_add_device_time(const struct catalog *catalog, struct step_map steps)
{
    struct rank *rank = catalog->rank;
    struct interval *extents = memory_alloc(rank->steps.count, sizeof *extents);
    for (size_t i = 0; i < rank->steps.count; i++) {
        extents[i] = INTERVAL_NOTHING;
    }
    for (size_t i = 0; i < catalog->kernels.count; i++) {
        const struct span *span = catalog->kernels.at[i].span;
        if (span->span_class >= DEVICE_CLASS_COUNT) {
            continue;
        }
        const struct interval time = span_interval(span);
        const size_t index = steps_index(&steps, span, catalog->kernels.at[i].host_ns);
        struct rank_step *step = &rank->steps.at[index];
        step->device_extent = interval_cover(step->device_extent, time);
        intervals_add(&rank->device[span->span_class], time);
        if (span->span_class == CLASS_COMPUTE && interval_length(time) > 0) {
            extents[index] = interval_cover(extents[index], time);
        }
    }
    for (size_t i = 0; i < DEVICE_CLASS_COUNT; i++) {
        intervals_merge(&rank->device[i]);
        VECTOR_TRIM(&rank->device[i]);
    }
    if (rank->busy_from == BUSY_KERNELS && !borrow_busy_time(rank, extents)) {
        add_busy_kernels(catalog, &steps);
    }
    free(extents);
}
