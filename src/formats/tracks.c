#include "formats/tracks.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/quantity.h"
#include "base/text.h"

#include <string.h>

/* With fewer, starting a thread takes longer than the work that it would do. */
enum { LEAST_SPANS_FOR_A_THREAD = 16384 };

/* One for each large track, as far as there are any. */
static size_t threads_for(const struct track_builder *builder, const struct detail *detail)
{
    size_t large = 0;
    for (size_t i = 0; i < detail->tracks.count && large < builder->threads; i++) {
        large += detail->tracks.at[i].spans.count >= LEAST_SPANS_FOR_A_THREAD;
    }
    return large;
}

void tracks_open(struct track_builder *builder, const char *file, struct recording *recording)
{
    *builder = (struct track_builder){.file = file, .recording = recording, .detail = detail_new()};
}

void tracks_close(struct track_builder *builder)
{
    detail_free(builder->detail);
    VECTOR_FREE(&builder->origins);
    VECTOR_FREE(&builder->processes);
    VECTOR_FREE(&builder->owners);
    VECTOR_FREE(&builder->edges);
    map_free(&builder->process_of);
    for (size_t i = 0; i < COUNT_OF(builder->track_of); i++) {
        map_free(&builder->track_of[i]);
    }
}

int32_t tracks_find_process(struct track_builder *builder, name_id id)
{
    size_t index = map_get(&builder->process_of, id);
    if (index == MAP_ABSENT) {
        index = builder->processes.count;
        builder->over_limit |= index == TRACKS_MOST;
        VECTOR_PUSH(&builder->processes, (struct track_process){.id = id});
        map_put(&builder->process_of, id, index);
    }
    return (int32_t)index;
}

size_t tracks_look_up(struct track_builder *builder, enum track_kind kind, name_id process,
                      name_id thread)
{
    const uint64_t key = map_key(process, thread);
    size_t track = map_get(&builder->track_of[kind], key);
    if (track == MAP_ABSENT && builder->origins.count == TRACKS_MOST) {
        builder->over_limit = true;
        return TRACK_NONE;
    }
    if (track == MAP_ABSENT) {
        track = detail_add_track(builder->detail, kind, "");
        tracks_at(builder, track)->process = process;
        tracks_at(builder, track)->thread = thread;
        VECTOR_PUSH(&builder->origins,
                    (struct track_origin){.process = tracks_find_process(builder, process),
                                          .owner = TRACK_OWNER_UNKNOWN});
        map_put(&builder->track_of[kind], key, track);
    }
    builder->recent[thread % TRACKS_RECENT] = (struct recent_track){key, kind, (uint32_t)track + 1};
    return track;
}

bool tracks_fit(const struct track_builder *builder, struct error *error)
{
    return !builder->over_limit ||
           error_set(error, "%s: has more than %d threads and counters, which is the limit",
                     builder->file, TRACKS_MOST);
}

void tracks_report(const struct track_builder *builder, enum problem_kind kind, record_id record,
                   name_id name, const char *fault)
{
    problems_add(&builder->recording->problems, kind, builder->file,
                 quantity_max((int64_t)record, PROBLEM_NO_OFFSET), 1, "\"%.100s\" %s",
                 tracks_text(builder, name), fault);
}

/* Beginnings and ends are taken in order of time, one thread or async id after another. An end
 * closes the innermost open span of its name. One with no such span closes the innermost of all, as
 * Chrome has it, unless that one's own end is still to come. */

#define NONE SIZE_MAX

struct track_edge {
    struct span_fields span;
    uint64_t stack; /* what a beginning and its end must share */
    uint32_t track;
    bool is_end;
};

struct opening {
    const struct track_edge *edge;
    size_t outer_namesake; /* in the stack, or NONE */
    bool closed;
};

struct name_state {
    size_t innermost; /* one past its place in the stack; 0 for none */
    size_t ends_to_come;
};

struct pairer {
    struct track_builder *builder;
    VECTOR(struct opening) stack; /* the last is never closed */
    struct name_state *names;     /* all zero between stacks */
};

static int compare_edges(const void *left, const void *right)
{
    const struct track_edge *a = left;
    const struct track_edge *b = right;
    return a->stack != b->stack ? COMPARE(a->stack, b->stack)
                                : COMPARE(a->span.start_ns, b->span.start_ns);
}

void tracks_add_edge(struct track_builder *builder, size_t track, struct span_fields span,
                     bool is_end, uint32_t key)
{
    VECTOR_PUSH(&builder->edges, (struct track_edge){span, key != 0 ? map_key(key, 0) : track,
                                                     (uint32_t)track, is_end});
}

/* Takes an open span, the innermost of its name, off the stack. */
static const struct track_edge *take(struct pairer *pairer, size_t index)
{
    struct opening *opening = &pairer->stack.at[index];
    const struct track_edge *edge = opening->edge;
    pairer->names[edge->span.name].innermost = opening->outer_namesake + 1;
    opening->closed = true;
    while (pairer->stack.count > 0 && VECTOR_LAST(&pairer->stack).closed) {
        pairer->stack.count--;
    }
    return edge;
}

static size_t find_beginning(const struct pairer *pairer, name_id name)
{
    if (pairer->stack.count == 0) {
        return NONE;
    }
    if (name != NAME_EMPTY && pairer->names[name].innermost > 0) {
        return pairer->names[name].innermost - 1;
    }
    name_id inner = VECTOR_LAST(&pairer->stack).edge->span.name;
    bool spoken_for = name != NAME_EMPTY && pairer->names[inner].ends_to_come > 0;
    return spoken_for ? NONE : pairer->stack.count - 1;
}

/* A beginning may give the step, and its end which work it was. */
static uint32_t join_facts(struct detail *detail, uint32_t first, uint32_t second)
{
    if (first == 0 || second == 0) {
        return first + second;
    }
    struct facts *joined = &detail->facts.at[second - 1];
    const struct facts given = *joined;
    *joined = detail->facts.at[first - 1];
    work_complete(&joined->work, &given.work);
    joined->step = joined->step != UNKNOWN ? joined->step : given.step;
    return second;
}

static void add_end(struct pairer *pairer, const struct track_edge *end)
{
    pairer->names[end->span.name].ends_to_come--;
    size_t index = find_beginning(pairer, end->span.name);
    if (index == NONE) {
        tracks_report(pairer->builder, PROBLEM_UNPAIRED_EVENT, end->span.record, end->span.name,
                      "ends but never began");
        return;
    }
    const struct track_edge *beginning = take(pairer, index);
    struct span_fields span = beginning->span;
    span.end_ns = end->span.end_ns;
    span.facts = join_facts(pairer->builder->detail, span.facts, end->span.facts);
    tracks_add(pairer->builder, beginning->track, &span, false);
}

/* A span of no length may have its end written first. */
static bool is_reversed(const struct pairer *pairer, const struct track_edge *edge)
{
    const struct span_fields *end = &edge[0].span;
    const struct span_fields *next = &edge[1].span;
    return edge[0].is_end && !edge[1].is_end && end->name != NAME_EMPTY &&
           end->name == next->name && end->start_ns == next->start_ns &&
           pairer->names[end->name].innermost == 0;
}

static void add_beginning(struct pairer *pairer, const struct track_edge *edge)
{
    size_t *innermost = &pairer->names[edge->span.name].innermost;
    VECTOR_PUSH(&pairer->stack, (struct opening){edge, *innermost - 1, false});
    *innermost = pairer->stack.count;
}

static void pair_stack(struct pairer *pairer, const struct track_edge *edges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pairer->names[edges[i].span.name].ends_to_come += edges[i].is_end;
    }
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && is_reversed(pairer, &edges[i])) {
            add_beginning(pairer, &edges[i + 1]);
            add_end(pairer, &edges[i++]);
        } else if (edges[i].is_end) {
            add_end(pairer, &edges[i]);
        } else {
            add_beginning(pairer, &edges[i]);
        }
    }
    while (pairer->stack.count > 0) {
        const struct track_edge *edge = take(pairer, pairer->stack.count - 1);
        tracks_report(pairer->builder, PROBLEM_UNPAIRED_EVENT, edge->span.record, edge->span.name,
                      "begins but never ends, so it is shown as an instant");
        tracks_add(pairer->builder, edge->track, &edge->span, true);
    }
}

static void pair_edges(struct track_builder *builder)
{
    if (builder->edges.count == 0) {
        return;
    }
    struct pairer pairer = {.builder = builder};
    pairer.names = memory_alloc(names_count(&builder->detail->names), sizeof *pairer.names);
    VECTOR_SORT(&builder->edges, compare_edges);
    const struct track_edge *edges = builder->edges.at;
    size_t end = 0;
    for (size_t first = 0; first < builder->edges.count; first = end) {
        while (end < builder->edges.count && edges[end].stack == edges[first].stack) {
            end++;
        }
        pair_stack(&pairer, edges + first, end - first);
    }
    free(pairer.names);
    VECTOR_FREE(&pairer.stack);
    VECTOR_FREE(&builder->edges);
}

/* One stray time would squeeze a whole run into a single column, so times are held against the
 * file's typical time, the median of a sample. */

#define SAMPLE_SIZE 255

#define DAY_NS (86400 * NS_PER_S)
#define FARTHEST_NS (365 * DAY_NS)

/* 2001: no machine has been up this long, so a later time counts from the epoch. */
#define EPOCH_LEAST_NS (1000000000 * NS_PER_S)

struct times {
    VECTOR_FIELDS(int64_t);
};

/* Times as written. */
struct bounds {
    int64_t earliest_ns;
    int64_t latest_ns;
    bool zero_is_unset;
};

static size_t time_count(const struct track *track, bool of_spans)
{
    return of_spans ? track->spans.count : track->marks.count + track->samples.count;
}

static int64_t time_at(const struct track *track, bool of_spans, size_t index)
{
    if (of_spans) {
        return track->spans.at[index].start_ns;
    }
    return index < track->marks.count ? track->marks.at[index].start_ns
                                      : track->samples.at[index - track->marks.count].time_ns;
}

/* Takes times at even strides, passing over zeros, which may be unset however many there are. */
static void take_sample(const struct detail *detail, bool of_spans, struct times *sample)
{
    size_t total = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        total += time_count(&detail->tracks.at[i], of_spans);
    }
    size_t next = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        size_t count = time_count(track, of_spans);
        while (next < count) {
            int64_t time_ns = time_at(track, of_spans, next);
            if (time_ns != 0) {
                VECTOR_PUSH(sample, time_ns);
                next += total / SAMPLE_SIZE;
            }
            next++;
        }
        next -= count;
    }
}

static int64_t typical_time(const struct detail *detail)
{
    struct times sample = {0};
    take_sample(detail, true, &sample);
    if (sample.count == 0) {
        take_sample(detail, false, &sample);
    }
    int64_t typical_ns = sample.count > 0 ? quantity_median(sample.at, sample.count) : 0;
    VECTOR_FREE(&sample);
    return typical_ns;
}

static inline bool is_possible(const struct bounds *bounds, int64_t start_ns, int64_t end_ns)
{
    return start_ns >= bounds->earliest_ns && end_ns <= bounds->latest_ns &&
           !(start_ns == 0 && bounds->zero_is_unset);
}

static void report_absurd(const struct track_builder *builder, record_id record, name_id name,
                          int64_t time_ns)
{
    tracks_report(builder, PROBLEM_ABSURD_TIME, record, name,
                  time_ns == 0 ? "is at time zero, far from the rest"
                               : "lies more than a year from the rest");
}

struct settling {
    const struct track_builder *builder;
    struct bounds bounds;
    size_t *settled; /* by track: how many of its first spans are */
};

/* Goes as far as the first impossible time, since problems must be added in order. */
static void settle_first_spans(void *context, size_t track, size_t worker)
{
    (void)worker;
    const struct settling settling = *(const struct settling *)context;
    const int64_t base_ns = settling.builder->base_ns;
    const struct spans spans = tracks_at(settling.builder, track)->spans;
    size_t i = 0;
    for (; i < spans.count &&
           is_possible(&settling.bounds, spans.at[i].start_ns, span_end_ns(&spans.at[i]));
         i++) {
        spans.at[i].start_ns += base_ns;
    }
    settling.settled[track] = i;
}

static void settle_spans(const struct track_builder *builder, struct bounds bounds,
                         struct spans *spans, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < spans->count; i++) {
        struct span span = spans->at[i];
        if (is_possible(&bounds, span.start_ns, span_end_ns(&span))) {
            span.start_ns += builder->base_ns;
            spans->at[kept++] = span;
        } else {
            report_absurd(builder, span_record(&span), span.name, span.start_ns);
        }
    }
    spans->count = kept;
}

static void settle_samples(const struct track_builder *builder, struct bounds bounds,
                           struct track *track)
{
    size_t kept = 0;
    for (size_t i = 0; i < track->samples.count; i++) {
        struct sample sample = track->samples.at[i];
        if (is_possible(&bounds, sample.time_ns, sample.time_ns)) {
            sample.time_ns += builder->base_ns;
            track->samples.at[kept++] = sample;
        } else {
            report_absurd(builder, RECORD_NONE,
                          track->name != NAME_EMPTY ? track->name : track->thread, sample.time_ns);
        }
    }
    track->samples.count = kept;
}

bool tracks_settle(struct track_builder *builder, struct error *error)
{
    if (!tracks_fit(builder, error)) {
        return false;
    }
    pair_edges(builder);
    int64_t typical_ns = typical_time(builder->detail);
    if (typical_ns >= EPOCH_LEAST_NS && builder->base_ns >= EPOCH_LEAST_NS) {
        problems_note(&builder->recording->problems,
                      "times already count from the epoch, so the file's base time is not added");
        builder->base_ns = 0;
    }
    builder->from_epoch = typical_ns + builder->base_ns >= EPOCH_LEAST_NS;
    const struct bounds bounds = {
        .earliest_ns = typical_ns - FARTHEST_NS,
        .latest_ns = quantity_min(typical_ns + FARTHEST_NS, TIME_LIMIT_NS - builder->base_ns),
        .zero_is_unset = builder->from_epoch && typical_ns > DAY_NS,
    };
    const size_t count = builder->detail->tracks.count;
    struct settling settling = {builder, bounds, memory_alloc(count, sizeof *settling.settled)};
    pool_run(threads_for(builder, builder->detail), count, settle_first_spans, &settling);
    for (size_t i = 0; i < count; i++) {
        struct track *track = tracks_at(builder, i);
        settle_spans(builder, bounds, &track->spans, settling.settled[i]);
        settle_spans(builder, bounds, &track->marks, 0);
        settle_samples(builder, bounds, track);
    }
    free(settling.settled);
    return true;
}

/* A track on its way to a rank. */
struct member {
    const struct track_builder *builder;
    struct track *track;
    struct track_origin *origin;
};

static int compare_processes(const struct track_builder *builder, int32_t left, int32_t right)
{
    if (left == right || left == UNKNOWN || right == UNKNOWN) {
        return COMPARE(left, right);
    }
    const struct track_process *a = &builder->processes.at[left];
    const struct track_process *b = &builder->processes.at[right];
    int order = COMPARE(a->order, b->order);
    order = order != 0
                ? order
                : text_compare_natural(tracks_text(builder, a->id), tracks_text(builder, b->id));
    return order != 0 ? order : COMPARE(left, right);
}

static int compare_owners(const struct track_builder *builder, const struct track_owner *a,
                          const struct track_owner *b)
{
    const struct place *x = &a->place;
    const struct place *y = &b->place;
    const int orders[] = {COMPARE(x->rank, y->rank), COMPARE(x->pp_rank, y->pp_rank),
                          COMPARE(x->dp_rank, y->dp_rank), COMPARE(x->tp_rank, y->tp_rank)};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (orders[i] != 0) {
            return orders[i];
        }
    }
    int order = compare_processes(builder, a->process, b->process);
    if (order == 0 && a->label != b->label) {
        order =
            text_compare_natural(tracks_text(builder, a->label), tracks_text(builder, b->label));
        order = order != 0 ? order : COMPARE(a->label, b->label);
    }
    return order;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    const struct track_builder *builder = a->builder;
    int order = compare_owners(builder, &a->origin->owner, &b->origin->owner);
    order = order != 0 ? order : COMPARE(a->track->kind, b->track->kind);
    order = order != 0 ? order : compare_processes(builder, a->origin->process, b->origin->process);
    return order != 0 ? order
                      : text_compare_natural(tracks_text(builder, a->track->thread),
                                             tracks_text(builder, b->track->thread));
}

static void keep_first(const struct track_builder *builder, const struct track_owner **first,
                       const struct track_owner *owner)
{
    *first = *first == NULL || compare_owners(builder, owner, *first) < 0 ? owner : *first;
}

static void adopt_strays(struct track_builder *builder)
{
    const struct track_owner **firsts = memory_alloc(builder->processes.count, sizeof *firsts);
    const struct track_owner *first_of_all = NULL;
    for (size_t i = 0; i < builder->origins.count; i++) {
        const struct track_origin *origin = &builder->origins.at[i];
        if (origin->is_owned) {
            keep_first(builder, &firsts[origin->process], &origin->owner);
            keep_first(builder, &first_of_all, &origin->owner);
        }
    }
    for (size_t i = 0; i < builder->origins.count && first_of_all != NULL; i++) {
        struct track_origin *origin = &builder->origins.at[i];
        if (!origin->is_owned) {
            origin->owner =
                firsts[origin->process] != NULL ? *firsts[origin->process] : *first_of_all;
        }
    }
    free(firsts);
}

static bool is_numeric(const char *id)
{
    return *id != '\0' && id[strspn(id, "-0123456789")] == '\0';
}

/* Adds a given name without its trailing spaces, or else one made from an id. */
static void add_name(struct buffer *out, const char *given, const char *noun, const char *id)
{
    size_t length = strlen(given);
    while (length > 0 && given[length - 1] == ' ') {
        length--;
    }
    if (length > 0) {
        buffer_add(out, given, length);
    } else if (is_numeric(id)) {
        buffer_format(out, "%s %s", noun, id);
    } else {
        buffer_add_text(out, *id != '\0' ? id : noun);
    }
}

/* Tracks say which process they are in where a rank has their kind in several. */
static void name_tracks(struct track_builder *builder, const struct member *members, size_t count)
{
    static const char *const nouns[] = {[TRACK_THREAD] = "thread",
                                        [TRACK_STREAM] = "stream",
                                        [TRACK_ASYNC] = "async",
                                        [TRACK_COUNTER] = "counter"};
    const struct track *seen[COUNT_OF(nouns)] = {0};
    bool mixed[COUNT_OF(nouns)] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct track *track = members[i].track;
        if (track_holds_work(track) || track->kind == TRACK_COUNTER) {
            mixed[track->kind] |=
                seen[track->kind] != NULL && seen[track->kind]->process != track->process;
            seen[track->kind] = track;
        }
    }
    struct buffer name = {0};
    for (size_t i = 0; i < count; i++) {
        struct track *track = members[i].track;
        const struct track_process *process = &builder->processes.at[members[i].origin->process];
        buffer_cut(&name, 0);
        if (mixed[track->kind] && track->process != NAME_EMPTY) {
            add_name(
                &name,
                tracks_text(builder, process->label != NAME_EMPTY ? process->label : process->name),
                "process", tracks_text(builder, process->id));
            buffer_add_text(&name, ": ");
        }
        bool is_global =
            track->kind == TRACK_THREAD && track->process == NAME_EMPTY && track->spans.count == 0;
        add_name(&name, tracks_text(builder, track->name),
                 is_global ? "events" : nouns[track->kind], tracks_text(builder, track->thread));
        track->name = names_intern(&builder->detail->names, name.bytes, name.length);
    }
    buffer_free(&name);
}

static void sort_track(void *detail, size_t track, size_t worker)
{
    (void)worker;
    struct track *sorted = &((struct detail *)detail)->tracks.at[track];
    VECTOR_TRIM(&sorted->spans);
    track_sort(sorted);
}

static void add_rank(struct track_builder *builder, const struct member *members, size_t count,
                     bool is_alone)
{
    struct rank *rank = recording_add_rank(builder->recording, builder->file);
    const struct track_owner *owner = &members[0].origin->owner;
    VECTOR_PUSH(&builder->owners, *owner);
    rank->place = owner->place;
    if (owner->is_process) {
        const struct track_process *process = &builder->processes.at[owner->process];
        struct buffer label = {0};
        add_name(&label, tracks_text(builder, process->name), "process",
                 tracks_text(builder, process->id));
        rank->kind = RANK_PROCESS;
        rank->label = names_intern_text(&rank->names, buffer_text(&label));
        buffer_free(&label);
    }
    if (owner->label != NAME_EMPTY) {
        rank->label = names_carry(&rank->names, &builder->detail->names, owner->label);
    }
    name_tracks(builder, members, count);
    struct detail *from = builder->detail;
    for (size_t i = 0; i < count; i++) {
        if (is_alone) {
            VECTOR_PUSH(&rank->detail->tracks, *members[i].track);
            *members[i].track = (struct track){0};
        } else {
            detail_take_track(rank->detail, from, (size_t)(members[i].track - from->tracks.at));
        }
    }
    /* A file's only rank takes the names as they are, which spares a pass over every span. */
    if (is_alone) {
        rank->detail->names = from->names;
        rank->detail->facts = from->facts;
        rank->detail->overflows = from->overflows;
        *from = (struct detail){.tracks = from->tracks};
    }
    pool_run(threads_for(builder, rank->detail), count, sort_track, rank->detail);
}

bool tracks_part(struct track_builder *builder, struct error *error)
{
    adopt_strays(builder);
    VECTOR(struct member) members = {0};
    for (size_t i = 0; i < builder->origins.count; i++) {
        if (builder->origins.at[i].is_owned || !track_is_empty(tracks_at(builder, i))) {
            VECTOR_PUSH(&members,
                        (struct member){builder, tracks_at(builder, i), &builder->origins.at[i]});
        }
    }
    VECTOR_SORT(&members, compare_members);
    VECTOR(size_t) starts = {0};
    for (size_t i = 0; i < members.count; i++) {
        if (i == 0 || compare_owners(builder, &members.at[i - 1].origin->owner,
                                     &members.at[i].origin->owner) != 0) {
            VECTOR_PUSH(&starts, i);
        }
    }
    const size_t rank_count = starts.count;
    VECTOR_PUSH(&starts, members.count);
    for (size_t i = 0; i < rank_count && rank_count <= TRACKS_MOST_RANKS; i++) {
        add_rank(builder, &members.at[starts.at[i]], starts.at[i + 1] - starts.at[i],
                 rank_count == 1);
    }
    VECTOR_FREE(&starts);
    VECTOR_FREE(&members);
    return rank_count <= TRACKS_MOST_RANKS ||
           error_set(error, "%s: has more than %d ranks or processes, which is the limit",
                     builder->file, TRACKS_MOST_RANKS);
}
