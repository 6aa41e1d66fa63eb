#include "recognise/rank/graphs.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/rank/activity.h"
#include "recognise/rank/exchanges.h"
#include "recognise/rank/layer_search.h"

#include <math.h>

enum {
    /* A graph's kernels follow each other within microseconds, so a longer pause is a wait. */
    LEAST_WAIT_NS = 10000,
    /* Names that share a bucket only blur a profile, and few buckets keep comparing cheap. */
    PROFILE_BUCKETS = 64,
    /* Sends that queue up leave the last backwards unparted, so some before them are tried too. */
    MOST_BACKWARD_MODELS = 8,
    /* A pipeline uses a stream for each neighbour and direction at most; as many again are tried.
     */
    MOST_STREAMS = 8,
    /* Transfers between graphs once may be an evaluation; twice, and the graphs are layers. */
    LEAST_INTERRUPTIONS = 2,
};

/* A graph's shapes are fixed, so the same work differs by a few percent, and a backward does about
 * twice what its forward does. */
#define MOST_DISTANCE_OF_SAME 0.2
/* A chunk that has the model's head is still of its kind; half a layer is not. */
#define MOST_DISTANCE_OF_KIND 0.75
/* What is too brief to matter, of a forward and its backward. */
#define NEGLIGIBLE_SHARE 0.02
/* A forward is a third of itself and its backward, or less with recomputation, or half if layers
 * are frozen. */
#define LEAST_FORWARD_SHARE 0.15
#define MOST_FORWARD_SHARE 0.55

/* Consecutive compute kernels of a graph. */
struct range {
    size_t first;
    size_t end;
    enum work_kind kind;
};

struct ranges {
    VECTOR_FIELDS(struct range);
};

/* At how many places between kernels a stream has calls that may be transfers. */
struct stream_use {
    const struct spans *spans;
    size_t places;
};

struct graph {
    struct catalog *catalog;
    int64_t launched_ns;
    struct found_call *calls; /* in the order they began */
    size_t call_count;
    VECTOR(const struct span *) kernels; /* those that compute, by start */
    VECTOR(struct stream_use) streams;   /* the quietest first */
    struct intervals just_ended;         /* where calls that begin are queued ones */
    int64_t longest_hole_ns;             /* in which nothing at all ran */
    struct ranges segments;              /* between transfers */
    struct ranges items;
};

/* The calls that are taken for the pipeline's are those of a choice: all that have a transfer's
 * kernel, or else those of so many of the quietest streams; past their count, of each other one
 * alone. An all-to-all has that kernel too, and with RCCL so has every collective; but those come
 * in every layer, and on streams of their own. */
#define ALL_TRANSFERS 0
#define NO_TRANSFERS SIZE_MAX

struct profile {
    double time_ns[PROFILE_BUCKETS]; /* by name */
    double total_ns;
    double count;
};

static struct profile profile_of(const struct graph *graph, size_t first, size_t end)
{
    struct profile profile = {.count = (double)(end - first)};
    for (size_t i = first; i < end; i++) {
        const struct span *kernel = graph->kernels.at[i];
        profile.time_ns[kernel->name % PROFILE_BUCKETS] += (double)span_length_ns(kernel);
        profile.total_ns += (double)span_length_ns(kernel);
    }
    return profile;
}

static struct profile profile_of_range(const struct graph *graph, struct range range)
{
    return profile_of(graph, range.first, range.end);
}

static void add_profile(struct profile *sum, const struct profile *added, size_t times)
{
    for (size_t i = 0; i < PROFILE_BUCKETS; i++) {
        sum->time_ns[i] += (double)times * added->time_ns[i];
    }
    sum->count += (double)times * added->count;
}

/* The share of their time by name that differs, plus the share of their kernels. */
static double distance(const struct profile *a, const struct profile *b)
{
    double apart_ns = 0;
    double either_ns = 1;
    for (size_t i = 0; i < PROFILE_BUCKETS; i++) {
        apart_ns += fabs(a->time_ns[i] - b->time_ns[i]);
        either_ns += fmax(a->time_ns[i], b->time_ns[i]);
    }
    return apart_ns / either_ns + fabs(a->count - b->count) / fmax(a->count, b->count);
}

/* The first of the kernels from `first` that has a trait, or `end`. */
static size_t find_trait(const struct graph *graph, size_t first, size_t end, enum trait trait)
{
    while (first < end && !catalog_hints_at(graph->catalog, graph->kernels.at[first], trait)) {
        first++;
    }
    return first;
}

static bool is_in(const struct spans *spans, const struct span *span)
{
    return (uintptr_t)span - (uintptr_t)spans->at < spans->count * sizeof *span;
}

static bool may_be_transfer(const struct catalog *catalog, const struct call *call)
{
    return call_kind_is_transfer(call->kind) ||
           (call->operation == OPERATION_UNKNOWN && catalog->has_pipeline_group);
}

/* The first compute kernel that had not ended when a call began, or their count. */
static size_t find_next_kernel(const struct graph *graph, const struct call *call)
{
    size_t next = 0;
    BISECT(next, graph->kernels.count, span_end_ns(graph->kernels.at[next]) <= call->start_ns);
    return next;
}

/* Index in the graph's streams, or their count. */
static size_t find_stream(const struct graph *graph, const struct found_call *found)
{
    size_t index = 0;
    while (index < graph->streams.count && !is_in(graph->streams.at[index].spans, found->span)) {
        index++;
    }
    return index;
}

static int compare_streams(const void *a, const void *b)
{
    return COMPARE(((const struct stream_use *)a)->places, ((const struct stream_use *)b)->places);
}

static void find_streams(struct graph *graph)
{
    const struct detail *detail = graph->catalog->detail;
    graph->streams.count = 0;
    for (size_t track = 0; track < detail->tracks.count; track++) {
        struct stream_use use = {&detail->tracks.at[track].spans, 0};
        size_t last = SIZE_MAX;
        for (size_t i = 0; i < graph->call_count; i++) {
            const struct found_call *found = &graph->calls[i];
            if (is_in(use.spans, found->span) && may_be_transfer(graph->catalog, &found->call)) {
                const size_t next = find_next_kernel(graph, &found->call);
                use.places += next != last;
                last = next;
            }
        }
        if (use.places > 0) {
            VECTOR_PUSH(&graph->streams, use);
        }
    }
    VECTOR_SORT(&graph->streams, compare_streams);
    graph->streams.count = (size_t)quantity_min((int64_t)graph->streams.count, MOST_STREAMS);
}

static bool is_chosen(const struct graph *graph, const struct found_call *found, size_t choice)
{
    if (choice == ALL_TRANSFERS) {
        return call_kind_is_transfer(found->call.kind);
    }
    return choice != NO_TRANSFERS && may_be_transfer(graph->catalog, &found->call) &&
           (choice <= graph->streams.count
                ? find_stream(graph, found) < choice
                : find_stream(graph, found) == choice - graph->streams.count);
}

/* A call that begins as one ends that ran beside computing was only queued behind that. */
static void find_just_ended(struct graph *graph)
{
    graph->just_ended.count = 0;
    for (size_t i = 0; i < graph->call_count; i++) {
        const struct call *call = &graph->calls[i].call;
        const size_t next = find_next_kernel(graph, call);
        if (next < graph->kernels.count && graph->kernels.at[next]->start_ns < call->end_ns) {
            intervals_add(&graph->just_ended,
                          (struct interval){call->end_ns, call->end_ns + LEAST_WAIT_NS});
        }
    }
    intervals_merge(&graph->just_ended);
}

/* A transfer parts two kernels if it began as the first ended, or if the second waited for it and
 * for no other call. */
static void find_segments(struct graph *graph, size_t choice)
{
    enum { BEGINS = 1, AWAITED = 2, OTHER_AWAITED = 4 };
    const struct span **kernels = graph->kernels.at;
    const size_t count = graph->kernels.count;
    uint8_t *gaps = memory_alloc(count + 1, sizeof *gaps);
    for (size_t i = 0; i < graph->call_count; i++) {
        const struct call *call = &graph->calls[i].call;
        const bool is_transfer = is_chosen(graph, &graph->calls[i], choice);
        size_t next = find_next_kernel(graph, call);
        if (is_transfer && intervals_at(&graph->just_ended, call->start_ns) == NULL) {
            gaps[next] |= BEGINS;
        }
        BISECT(next, count, kernels[next]->start_ns < call->end_ns);
        if (next > 0 && next < count &&
            span_end_ns(kernels[next - 1]) + LEAST_WAIT_NS <= call->end_ns &&
            kernels[next]->start_ns < call->end_ns + LEAST_WAIT_NS) {
            gaps[next] |= is_transfer ? AWAITED : OTHER_AWAITED;
        }
    }
    graph->segments.count = 0;
    for (size_t first = 0, end = 1; end <= count; end++) {
        if ((gaps[end] & BEGINS) || gaps[end] == AWAITED || end == count) {
            VECTOR_PUSH(&graph->segments, (struct range){first, end, WORK_NONE});
            first = end;
        }
    }
    free(gaps);
}

/* A graph may begin by clearing gradients, and end by scaling them or with the optimizer. That is
 * fills, and what runs nowhere between; but never as long as the shortest segment between. */
static void trim_ends(struct graph *graph)
{
    struct ranges *segments = &graph->segments;
    struct range *head = &segments->at[0];
    struct range *tail = &VECTOR_LAST(segments);
    const struct span **kernels = graph->kernels.at;
    while (head->first < head->end &&
           find_trait(graph, head->first, head->first + 1, TRAIT_FILLS) == head->first) {
        head->first++;
    }
    struct map between = {0};
    double most_ns = segments->count > 2 ? INFINITY : 0;
    for (const struct range *segment = head + 1; segment < tail; segment++) {
        most_ns = fmin(most_ns, profile_of_range(graph, *segment).total_ns / 2);
        for (size_t i = segment->first; i < segment->end; i++) {
            map_put(&between, kernels[i]->name, 0);
        }
    }
    size_t first = head->first;
    while (first < head->end && map_get(&between, kernels[first]->name) == MAP_ABSENT) {
        first++;
    }
    head->first = profile_of(graph, head->first, first).total_ns < most_ns ? first : head->first;
    size_t end = tail->end;
    while (end > tail->first && map_get(&between, kernels[end - 1]->name) == MAP_ABSENT) {
        end--;
    }
    tail->end = profile_of(graph, end, tail->end).total_ns < most_ns ? end : tail->end;
    map_free(&between);

    size_t kept = 0;
    for (size_t i = 0; i < segments->count; i++) {
        if (segments->at[i].first < segments->at[i].end) {
            segments->at[kept++] = segments->at[i];
        }
    }
    segments->count = kept;
}

static void add_item(struct graph *graph, size_t first, size_t end, enum work_kind kind)
{
    VECTOR_PUSH(&graph->items, (struct range){first, end, kind});
}

/* A forward and a backward, in whichever order fits. The forward has its model's kernels. */
static void add_pair(struct graph *graph, struct range segment, const struct profile *forward)
{
    const size_t count = (size_t)forward->count;
    const struct profile head = profile_of(graph, segment.first, segment.first + count);
    const struct profile tail = profile_of(graph, segment.end - count, segment.end);
    const bool forward_first = distance(&head, forward) < distance(&tail, forward);
    const size_t cut = forward_first ? segment.first + count : segment.end - count;
    add_item(graph, segment.first, cut, forward_first ? WORK_FORWARD : WORK_BACKWARD);
    add_item(graph, cut, segment.end, forward_first ? WORK_BACKWARD : WORK_FORWARD);
}

/* A segment is what it is nearest to: some forwards, some backwards, or one of each. */
static bool add_segment(struct graph *graph, struct range segment, const struct profile models[2])
{
    const struct profile own = profile_of_range(graph, segment);
    struct profile pair = models[0];
    add_profile(&pair, &models[1], 1);
    double nearest = own.count > models[0].count ? distance(&own, &pair) : INFINITY;
    size_t count = 0;
    enum work_kind kind = WORK_NONE;
    for (size_t i = 0; i < 2; i++) {
        const size_t times = (size_t)fmax(1, round(own.count / models[i].count));
        struct profile series = {0};
        add_profile(&series, &models[i], times);
        if (distance(&own, &series) < nearest) {
            nearest = distance(&own, &series);
            count = times;
            kind = i == 0 ? WORK_FORWARD : WORK_BACKWARD;
        }
    }
    if (kind == WORK_NONE) {
        add_pair(graph, segment, &models[0]);
    }
    const size_t length = segment.end - segment.first;
    for (size_t i = 0; i < count; i++) {
        add_item(graph, segment.first + length * i / count,
                 segment.first + length * (i + 1) / count, kind);
    }
    return nearest <= MOST_DISTANCE_OF_KIND;
}

/* A graph keeps the device busy, so a hole as long as a forward may be work that was not recorded.
 */
static bool is_whole(const struct graph *graph)
{
    const struct profile first = profile_of_range(graph, graph->items.at[0]);
    return (double)graph->longest_hole_ns < first.total_ns;
}

/* Every backward follows a forward of its own. And a stage that has transfers between its forwards
 * and backwards is not the last, so runs ahead by a forward; a layer's two halves do not. */
static bool is_schedule(const struct ranges *items)
{
    int64_t in_flight = 0;
    for (size_t i = 0; i < items->count && in_flight >= 0; i++) {
        in_flight += items->at[i].kind == WORK_FORWARD ? 1 : -1;
    }
    return in_flight == 0 && (items->count == 2 || items->at[1].kind == WORK_FORWARD);
}

static bool tell_by_models(struct graph *graph, struct range forward, struct range backward)
{
    const struct profile models[2] = {profile_of_range(graph, forward),
                                      profile_of_range(graph, backward)};
    const bool is_named =
        find_trait(graph, backward.first, backward.end, TRAIT_BACKWARD) < backward.end;
    if (distance(&models[0], &models[1]) <= MOST_DISTANCE_OF_SAME ||
        (!is_named && models[1].total_ns <= models[0].total_ns) ||
        find_trait(graph, forward.first, forward.end, TRAIT_BACKWARD) < forward.end) {
        return false;
    }
    graph->items.count = 0;
    for (size_t i = 0; i < graph->segments.count; i++) {
        if (!add_segment(graph, graph->segments.at[i], models)) {
            return false;
        }
    }
    return is_schedule(&graph->items);
}

/* Where the layers that end a segment begin, if other layers begin it and little lies between. */
static size_t find_turn(const struct graph *graph, struct range segment)
{
    const struct span *const *kernels = graph->kernels.at + segment.first;
    const struct repeat backward = layer_search_repeat(kernels, segment.end - segment.first);
    const size_t turn = backward.end - backward.count * backward.period;
    const struct repeat forward = layer_search_repeat(kernels, turn);
    const struct profile between =
        profile_of(graph, segment.first + forward.first + forward.count * forward.period,
                   segment.first + turn);
    return forward.count > 0 &&
                   between.total_ns < NEGLIGIBLE_SHARE * profile_of_range(graph, segment).total_ns
               ? segment.first + turn
               : segment.end;
}

/* On the last stage a backward follows its forward at once. It begins with the fill that seeds it,
 * after the loss, and at the latest with a kernel that only a backward runs. */
static bool cut_at_loss(struct graph *graph, struct range segment)
{
    const size_t latest = find_trait(graph, segment.first, segment.end, TRAIT_BACKWARD);
    size_t after_loss = latest;
    for (size_t i = segment.first; (i = find_trait(graph, i, latest, TRAIT_LOSS)) < latest;) {
        after_loss = ++i;
    }
    size_t cut = find_trait(graph, after_loss, latest, TRAIT_FILLS);
    cut = cut < segment.end ? cut : find_turn(graph, segment);
    const double forward_ns = profile_of(graph, segment.first, cut).total_ns;
    const double whole_ns = profile_of_range(graph, segment).total_ns;
    add_item(graph, segment.first, cut, WORK_FORWARD);
    add_item(graph, cut, segment.end, WORK_BACKWARD);
    return forward_ns > LEAST_FORWARD_SHARE * whole_ns &&
           forward_ns < MOST_FORWARD_SHARE * whole_ns;
}

static bool are_all_same(const struct graph *graph)
{
    const struct profile first = profile_of_range(graph, graph->segments.at[0]);
    for (size_t i = 1; i < graph->segments.count; i++) {
        const struct profile other = profile_of_range(graph, graph->segments.at[i]);
        if (distance(&first, &other) > MOST_DISTANCE_OF_SAME) {
            return false;
        }
    }
    return true;
}

/* Fills the graph's segments, and its items if their kinds can be told. */
static bool tell_kinds(struct graph *graph, size_t choice)
{
    bool has_transfers = false;
    for (size_t i = 0; i < graph->call_count; i++) {
        has_transfers |= is_chosen(graph, &graph->calls[i], choice);
    }
    find_segments(graph, choice);
    trim_ends(graph);
    const struct ranges *segments = &graph->segments;
    if (!has_transfers || segments->count == 0) {
        graph->segments.count = 0;
        return false;
    }
    const struct range forward = segments->at[0];
    for (size_t i = 1; i < segments->count && i <= MOST_BACKWARD_MODELS; i++) {
        const struct range last = segments->at[segments->count - i];
        const struct range after_forward = {last.first + forward.end - forward.first, last.end,
                                            WORK_NONE};
        if (tell_by_models(graph, forward, last) ||
            (after_forward.first < last.end && tell_by_models(graph, forward, after_forward))) {
            return true;
        }
    }
    graph->items.count = 0;
    bool told = are_all_same(graph) && (segments->count > 1 || graph->catalog->has_pipeline_group);
    for (size_t i = 0; i < segments->count && told; i++) {
        told = cut_at_loss(graph, segments->at[i]);
    }
    return told;
}

/* Fills the graph's items, and returns the choice that gave them. Without their kinds, it takes
 * more to show a pipeline than kernels that any all-to-all has too; and a choice that parts the
 * graph evenly is the likeliest. */
static size_t find_items(struct graph *graph)
{
    find_streams(graph);
    find_just_ended(graph);
    size_t likeliest = ALL_TRANSFERS;
    for (size_t choice = ALL_TRANSFERS;
         choice == ALL_TRANSFERS || choice < 2 * graph->streams.count; choice++) {
        if (tell_kinds(graph, choice) && is_whole(graph)) {
            return choice;
        }
        if (likeliest == ALL_TRANSFERS && graph->segments.count > 1 && are_all_same(graph)) {
            likeliest = choice;
        }
    }
    tell_kinds(graph, likeliest);
    if (graph->segments.count == 0) {
        likeliest = graph->streams.count;
        tell_kinds(graph, likeliest);
    }
    graph->items.count = 0;
    if (graph->segments.count == 0 || !graph->catalog->has_pipeline_group) {
        return NO_TRANSFERS;
    }
    VECTOR_APPEND(&graph->items, graph->segments.at, graph->segments.count);
    return likeliest;
}

static bool begins_inside_item(const struct graph *graph, const struct call *call)
{
    const struct span **kernels = graph->kernels.at;
    const struct range *items = graph->items.at;
    size_t index = 0;
    BISECT(index, graph->items.count, span_end_ns(kernels[items[index].end - 1]) <= call->start_ns);
    return index < graph->items.count &&
           span_end_ns(kernels[items[index].first]) <= call->start_ns &&
           intervals_at(&graph->just_ended, call->start_ns) == NULL;
}

/* A few streams may have been enough to part the items. The others that are used only between items
 * are the pipeline's too. */
static void settle_calls(struct graph *graph, size_t choice)
{
    bool in_layers[MOST_STREAMS + 1] = {false};
    for (size_t i = 0; i < graph->call_count && choice != NO_TRANSFERS; i++) {
        in_layers[find_stream(graph, &graph->calls[i])] |=
            begins_inside_item(graph, &graph->calls[i].call);
    }
    for (size_t i = 0; i < graph->call_count; i++) {
        struct found_call *found = &graph->calls[i];
        const bool is_transfer =
            is_chosen(graph, found, choice) ||
            (choice != NO_TRANSFERS && is_chosen(graph, found, graph->streams.count) &&
             !in_layers[find_stream(graph, found)]);
        if (!is_transfer && call_kind_is_transfer(found->call.kind)) {
            exchanges_mark(found);
        } else if (is_transfer && !call_kind_is_transfer(found->call.kind)) {
            call_list_rename(found, graph->catalog->rank, OPERATION_SEND_RECEIVE);
        }
    }
}

static void add_drafts(const struct graph *graph, struct drafts *drafts)
{
    for (size_t i = 0; i < graph->items.count; i++) {
        const struct range *item = &graph->items.at[i];
        struct draft draft = {.work = WORK_UNKNOWN,
                              .host = {graph->launched_ns, graph->launched_ns + 1},
                              .time = INTERVAL_NOTHING,
                              .in_graph = true,
                              .undoes = UNKNOWN};
        draft.work.kind = item->kind;
        for (size_t k = item->first; k < item->end; k++) {
            draft.time = interval_cover(draft.time, span_interval(graph->kernels.at[k]));
        }
        VECTOR_PUSH(drafts, draft);
    }
}

/* Moves on to the calls of the next launch that has any, and takes its compute kernels if a call
 * may be a transfer. Only a graph's launch has both. False at the end. */
static bool next_launch(struct graph *graph, const struct call_list *calls)
{
    const struct catalog *catalog = graph->catalog;
    graph->calls += graph->call_count;
    graph->call_count = 0;
    graph->kernels.count = 0;
    const size_t left = calls->count - (size_t)(graph->calls - calls->at);
    if (left == 0) {
        return false;
    }
    graph->launched_ns = graph->calls->call.posted_ns;
    bool may_transfer = false;
    while (graph->call_count < left &&
           graph->calls[graph->call_count].call.posted_ns == graph->launched_ns) {
        may_transfer |= may_be_transfer(catalog, &graph->calls[graph->call_count++].call);
    }
    int64_t reached_ns = INT64_MAX;
    graph->longest_hole_ns = 0;
    for (size_t i = may_transfer ? activity_find(&catalog->kernels, graph->launched_ns) : SIZE_MAX;
         i < catalog->kernels.count && catalog->kernels.at[i].host_ns == graph->launched_ns; i++) {
        const struct activity *kernel = &catalog->kernels.at[i];
        if (kernel->correlation != span_correlation(graph->calls->span)) {
            continue;
        }
        if (activity_is_linked_compute(kernel)) {
            VECTOR_PUSH(&graph->kernels, kernel->span);
        }
        reached_ns = reached_ns == INT64_MAX ? kernel->span->start_ns : reached_ns;
        graph->longest_hole_ns =
            quantity_max(graph->longest_hole_ns, kernel->span->start_ns - reached_ns);
        reached_ns = quantity_max(reached_ns, span_end_ns(kernel->span));
    }
    return true;
}

/* Where the host posts the pipeline's transfers between graphs, each holds a layer or an item. */
static bool are_layers(struct graph *graph, const struct call_list *calls)
{
    size_t interruptions = 0;
    bool follows_graph = false;
    for (graph->calls = calls->at, graph->call_count = 0; next_launch(graph, calls);) {
        if (graph->kernels.count > 0) {
            follows_graph = true;
        } else if (call_kind_is_transfer(graph->calls->call.kind)) {
            interruptions += follows_graph;
            follows_graph = false;
        }
    }
    return interruptions >= LEAST_INTERRUPTIONS;
}

struct drafts graphs_find_items(struct catalog *catalog, struct call_list *calls)
{
    struct drafts drafts = {0};
    if (calls->count == 0 || !catalog->has_compute_kernels) {
        return drafts;
    }
    struct graph graph = {.catalog = catalog};
    const bool layers = are_layers(&graph, calls);
    for (graph.calls = calls->at, graph.call_count = 0; next_launch(&graph, calls);) {
        if (graph.kernels.count > 0) {
            graph.items.count = 0;
            settle_calls(&graph, layers ? NO_TRANSFERS : find_items(&graph));
            add_drafts(&graph, &drafts);
        }
    }
    VECTOR_FREE(&graph.kernels);
    VECTOR_FREE(&graph.streams);
    VECTOR_FREE(&graph.just_ended);
    VECTOR_FREE(&graph.segments);
    VECTOR_FREE(&graph.items);
    return drafts;
}
