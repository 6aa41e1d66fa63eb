#include "recognise/rank/infer.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/rank/activity.h"
#include "recognise/rank/launches.h"

#include <string.h>

enum {
    /* Seeding a backward or detaching an output takes under a fiftieth of the median backward. */
    NEGLIGIBLE_DIVISOR = 50,
    /* Microbatches may differ in size, so only under half the usual forward is short. */
    SHORT_DIVISOR = 2,
    /* Even an end stage that batches its transfers has one for every two items. */
    MOST_ITEMS_PER_TRANSFER = 4,
    /* Two forwards differ by an embedding or a head, and have most of their work in common. */
    MOST_PERCENT = 75,
    /* One item alone shows no order of work. */
    LEAST_ITEMS = 2,
    /* A recording that is cut short may lack the backwards of one forward in five. */
    FORWARDS_PER_LOST_BACKWARD = 5,
};

/* What lies between two activities. */
enum {
    GAP_PARTS = 1 << 0, /* no item runs across it */
    GAP_RECEIVES = 1 << 1,
    GAP_SENDS = 1 << 2,
    GAP_ENDS_STEP = 1 << 3,
    GAP_LOADS_DATA = 1 << 4,
    GAP_ENDS_WAIT = 1 << 5, /* the host stopped waiting for a receive */
};

struct boundary {
    int64_t host_ns;
    unsigned gap;
};

/* Consecutive activities of one direction with no boundary between them. */
struct work_segment {
    size_t first; /* indices in the inference's work */
    size_t end;
    int64_t work_ns;
    bool backward;
    bool overlapped; /* a backward with a forward between its layers */
    unsigned before; /* the gaps either side */
    unsigned after;
    size_t step; /* counts step markers and optimizer steps */
};

struct work_segments {
    VECTOR_FIELDS(struct work_segment);
};

struct inference {
    struct catalog *catalog;
    struct activities work; /* those that may belong to an item */
    VECTOR(struct boundary) boundaries;
    VECTOR(int64_t) lengths;           /* for medians */
    int64_t *name_ns;                  /* by name, for one step at a time */
    struct work_segment whole_forward; /* a usual one; empty if there is none */
    bool engine_has_own_threads;
};

static void add_boundary(struct inference *inference, int64_t host_ns, unsigned gap)
{
    VECTOR_PUSH(&inference->boundaries, (struct boundary){host_ns, GAP_PARTS | gap});
}

static int compare_boundaries(const void *a, const void *b)
{
    return COMPARE(((const struct boundary *)a)->host_ns, ((const struct boundary *)b)->host_ns);
}

static void add_transfers(struct inference *inference, const struct call_list *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        const struct call *call = &calls->at[i].call;
        if (call_kind_is_transfer(call->kind)) {
            add_boundary(inference, call->posted_ns,
                         (call->kind == CALL_SEND ? GAP_SENDS : 0) |
                             (call->kind == CALL_RECEIVE ? GAP_RECEIVES : 0));
        }
        /* A receive may be posted long before; it ends when the host stops to wait for it. */
        if (call->kind == CALL_RECEIVE && call->open_ended) {
            add_boundary(inference, call->end_ns, GAP_RECEIVES | GAP_ENDS_WAIT);
        } else if (!call->on_device) {
            VECTOR_PUSH(&inference->boundaries, (struct boundary){call->end_ns, 0});
        }
    }
    /* A transfer whose kernel is lost is no call, but it still parts two items. */
    const struct catalog *catalog = inference->catalog;
    for (size_t i = 0; i < catalog->communication.count; i++) {
        const struct span *span = catalog->communication.at[i].span;
        if (span->span_class == CLASS_P2P && launches_lost_in(catalog, span_interval(span))) {
            add_boundary(inference, span->start_ns, 0);
        }
    }
}

/* Returns the optimizer's host time, merged. One that runs inside the backward is part of that. */
static struct intervals add_step_ends(struct inference *inference)
{
    const struct catalog *catalog = inference->catalog;
    struct intervals optimizer = {0};
    for (size_t i = 0; i < catalog->markers.count; i++) {
        add_boundary(inference, catalog->markers.at[i].span->start_ns, GAP_ENDS_STEP);
    }
    for (size_t i = 0; i < catalog->optimizers.count; i++) {
        const struct named_span *named = &catalog->optimizers.at[i];
        if (intervals_at(&catalog->autograd, named->span->start_ns) != NULL) {
            continue;
        }
        intervals_add(&optimizer, span_interval(named->span));
        if (!(named_meaning(catalog, named)->traits & TRAIT_PART)) {
            add_boundary(inference, named->span->start_ns, GAP_ENDS_STEP);
        }
    }
    intervals_merge(&optimizer);
    return optimizer;
}

/* Other threads may load data at any time. */
static void add_data_loading(struct inference *inference)
{
    const struct catalog *catalog = inference->catalog;
    for (size_t i = 0; i < catalog->data_loading.count; i++) {
        const struct named_span *named = &catalog->data_loading.at[i];
        if (catalog->tracks[named->track].posts_transfers) {
            VECTOR_PUSH(&inference->boundaries,
                        (struct boundary){named->span->start_ns, GAP_LOADS_DATA});
        }
    }
}

static bool computes(struct catalog *catalog, const struct activity *activity)
{
    if (span_is_on_device(activity->span)) {
        return activity_is_linked_compute(activity);
    }
    /* Other threads load data and write checkpoints. */
    const struct track_uses *thread = &catalog->tracks[activity->track];
    return (thread->posts_transfers || thread->runs_autograd) &&
           activity->span->span_class != CLASS_COLLECTIVE &&
           catalog_meaning(catalog, activity->span).sense != SENSE_DATA_LOADING;
}

/* On a GPU the autograd engine has threads of its own, and the main thread never runs it. */
static void find_engine_threads(struct inference *inference)
{
    for (size_t i = 0; i < inference->work.count; i++) {
        const struct track_uses *thread = &inference->catalog->tracks[inference->work.at[i].track];
        inference->engine_has_own_threads |= thread->posts_transfers && !thread->runs_autograd;
    }
}

static bool is_backward(const struct inference *inference, const struct activity *activity)
{
    const struct catalog *catalog = inference->catalog;
    return (inference->engine_has_own_threads && catalog->tracks[activity->track].runs_autograd) ||
           intervals_at(&catalog->autograd, activity->host_ns) != NULL;
}

static struct work_segments find_segments(const struct inference *inference)
{
    struct work_segments segments = {0};
    size_t next = 0;
    size_t step = 0;
    for (size_t i = 0; i < inference->work.count; i++) {
        const struct activity *activity = &inference->work.at[i];
        unsigned gap = i == 0 ? GAP_PARTS : 0;
        for (; next < inference->boundaries.count &&
               inference->boundaries.at[next].host_ns <= activity->host_ns;
             next++) {
            gap |= inference->boundaries.at[next].gap;
        }
        step += (gap & GAP_ENDS_STEP) != 0;
        const bool backward = is_backward(inference, activity);
        if (gap != 0 || backward != VECTOR_LAST(&segments).backward) {
            if (i > 0) {
                VECTOR_LAST(&segments).after = gap;
            }
            VECTOR_PUSH(&segments,
                        (struct work_segment){i, i, 0, backward, false, gap, GAP_PARTS, step});
        }
        struct work_segment *segment = &VECTOR_LAST(&segments);
        segment->end = i + 1;
        segment->work_ns = quantity_add(segment->work_ns, span_length_ns(activity->span));
    }
    return segments;
}

/* What a forward is held against: the median backward, or without any the longest segment. */
static int64_t find_usual_length(struct inference *inference, const struct work_segments *segments)
{
    int64_t longest_ns = 0;
    bool is_open = false;
    for (size_t i = 0; i < segments->count; i++) {
        const struct work_segment *segment = &segments->at[i];
        longest_ns = quantity_max(longest_ns, segment->work_ns);
        is_open &= !(segment->before & GAP_PARTS);
        if (segment->backward && is_open && inference->lengths.count > 0) {
            int64_t *sum_ns = &VECTOR_LAST(&inference->lengths);
            *sum_ns = quantity_add(*sum_ns, segment->work_ns);
        } else if (segment->backward) {
            VECTOR_PUSH(&inference->lengths, segment->work_ns);
            is_open = true;
        }
    }
    const size_t count = inference->lengths.count;
    return count > 0 ? quantity_median(inference->lengths.at, count) : longest_ns;
}

/* A negligible segment joins a backward that directly follows, or is left out. Neighbours of one
 * direction that nothing parts become one. */
static void settle_negligible(struct work_segments *segments, int64_t least_ns)
{
    struct work_segment *at = segments->at;
    size_t kept = 0;
    for (size_t i = 0; i < segments->count; i++) {
        if (!at[i].backward && at[i].work_ns < least_ns) {
            if (!(at[i].after & GAP_PARTS)) {
                at[i + 1].first = at[i].after == 0 ? at[i].first : at[i + 1].first;
                at[i + 1].before = at[i].before;
            }
        } else if (kept > 0 && !(at[i].before & GAP_PARTS) &&
                   at[i].backward == at[kept - 1].backward) {
            at[kept - 1].end = at[i].end;
            at[kept - 1].after = at[i].after;
            at[kept - 1].work_ns = quantity_add(at[kept - 1].work_ns, at[i].work_ns);
        } else {
            at[kept++] = at[i];
        }
    }
    segments->count = kept;
}

/* Adds up the time of each name in the forwards, or clears it again. Returns the heaviest name. */
static name_id weigh_forwards(struct inference *inference, const struct work_segment *segments,
                              size_t count, bool clear)
{
    name_id heaviest = NAME_EMPTY;
    for (const struct work_segment *segment = segments; segment < segments + count; segment++) {
        for (size_t i = segment->first; i < segment->end && !segment->backward; i++) {
            const struct activity *activity = &inference->work.at[i];
            int64_t *sum_ns = &inference->name_ns[activity->span->name];
            *sum_ns =
                clear ? 0 : quantity_add(*sum_ns, quantity_max(span_length_ns(activity->span), 1));
            heaviest = *sum_ns > inference->name_ns[heaviest] ? activity->span->name : heaviest;
        }
    }
    return heaviest;
}

static bool is_forward_with(const struct inference *inference, const struct work_segment *segment,
                            name_id name)
{
    size_t i = segment->first;
    while (!segment->backward && i < segment->end && inference->work.at[i].span->name != name) {
        i++;
    }
    return !segment->backward && i < segment->end;
}

/* Takes the median by length of the forwards before any backward. The first may hold the step's
 * preparations, and another two stages' work. */
static void find_whole_forward(struct inference *inference, const struct work_segments *segments,
                               int64_t least_ns)
{
    inference->lengths.count = 0;
    for (size_t i = 0; i < segments->count && !segments->at[i].backward; i++) {
        if (segments->at[i].work_ns >= least_ns) {
            VECTOR_PUSH(&inference->lengths, segments->at[i].work_ns);
        }
    }
    if (inference->lengths.count > 0) {
        const int64_t median_ns = quantity_median(inference->lengths.at, inference->lengths.count);
        size_t index = 0;
        while (segments->at[index].work_ns != median_ns) {
            index++;
        }
        inference->whole_forward = segments->at[index];
    }
}

static bool is_most_of(double part, double whole)
{
    return 100 * part >= MOST_PERCENT * whole;
}

/* Whether segments that nothing parts take turns layer by layer: the backward resumes, and what
 * runs meanwhile is never most of a whole forward. */
static bool take_turns(const struct work_segment *segments, size_t count,
                       const struct work_segment *whole)
{
    size_t backwards = 0;
    for (size_t i = 0; i < count; i++) {
        backwards += segments[i].backward;
        if (!segments[i].backward &&
            is_most_of((double)segments[i].work_ns, (double)whole->work_ns) &&
            is_most_of((double)(segments[i].end - segments[i].first),
                       (double)(whole->end - whole->first))) {
            return false;
        }
    }
    return backwards > 1;
}

/* Whether, outside their backward, they run most of what a whole forward does, and for long enough
 * to be one. Weight gradients computed outside autograd run little of it. */
static bool hold_forward(struct inference *inference, const struct work_segment *segments,
                         size_t count)
{
    const struct work_segment *whole = &inference->whole_forward;
    int64_t forward_ns = 0;
    for (size_t i = 0; i < count; i++) {
        forward_ns = quantity_add(forward_ns, segments[i].backward ? 0 : segments[i].work_ns);
    }
    if (whole->end == 0 || forward_ns < whole->work_ns / SHORT_DIVISOR) {
        return false;
    }
    size_t shared = 0;
    weigh_forwards(inference, segments, count, false);
    for (size_t i = whole->first; i < whole->end; i++) {
        shared += inference->name_ns[inference->work.at[i].span->name] > 0;
    }
    weigh_forwards(inference, segments, count, true);
    return is_most_of((double)shared, (double)(whole->end - whole->first));
}

/* Megatron's combined 1F1B runs the layers of one forward and one backward in turn, which is one
 * overlapped pair. From then on, a backward that is interrupted by less is a backward still. */
static void join_overlapped(struct inference *inference, struct work_segments *segments)
{
    struct work_segment *at = segments->at;
    bool has_pairs = false;
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < segments->count; first = end) {
        struct work_segment joined = at[end++];
        for (; end < segments->count && !(at[end].before & GAP_PARTS); end++) {
            joined.end = at[end].end;
            joined.after = at[end].after;
            joined.work_ns = quantity_add(joined.work_ns, at[end].work_ns);
        }
        joined.backward = take_turns(&at[first], end - first, &inference->whole_forward);
        joined.overlapped = joined.backward && hold_forward(inference, &at[first], end - first);
        has_pairs |= joined.overlapped;
        if (joined.backward && has_pairs) {
            at[kept++] = joined;
        } else {
            memmove(&at[kept], &at[first], (end - first) * sizeof *at);
            kept += end - first;
        }
    }
    segments->count = kept;
}

/* Where the step's preparations end in its first segment: they are fills, which clear the
 * gradients, and whatever no other forward runs. */
static size_t skip_preparations(struct inference *inference, const struct work_segment *segment,
                                bool has_others)
{
    size_t first = segment->first;
    for (; first < segment->end; first++) {
        const struct span *span = inference->work.at[first].span;
        if (!(has_others && inference->name_ns[span->name] == 0) &&
            !catalog_hints_at(inference->catalog, span, TRAIT_FILLS)) {
            break;
        }
    }
    return first;
}

/* Clearing gradients or preparing a batch can be too long to be negligible. But all of a stage's
 * forwards run the same layers, and preparations run none of them. Those are left empty, unless a
 * transfer or the number of backwards shows that they are forwards after all. */
static void empty_preparations(struct inference *inference, struct work_segment *segments,
                               size_t count)
{
    const name_id heaviest = weigh_forwards(inference, segments + 1, count - 1, false);
    int64_t surplus = 0;
    inference->lengths.count = 0;
    for (size_t i = 0; i < count; i++) {
        surplus += segments[i].backward ? segments[i].overlapped - 1 : 1;
        if (is_forward_with(inference, &segments[i], heaviest)) {
            VECTOR_PUSH(&inference->lengths, segments[i].work_ns);
        }
    }
    const bool has_others = inference->lengths.count > 0;
    const int64_t usual_ns =
        has_others ? quantity_median(inference->lengths.at, inference->lengths.count) : 0;
    const size_t first = skip_preparations(inference, segments, has_others);
    weigh_forwards(inference, segments + 1, count - 1, true);

    for (struct work_segment *segment = segments; segment < segments + count; segment++) {
        const bool is_first = segment == segments;
        if (segment->backward || (segment->before & GAP_RECEIVES)) {
            continue;
        }
        const bool is_unlike =
            (is_first && first == segment->end) || (segment->work_ns < usual_ns / SHORT_DIVISOR &&
                                                    !is_forward_with(inference, segment, heaviest));
        if (is_unlike && surplus > 0 && !(segment->after & GAP_SENDS)) {
            segment->first = segment->end;
            surplus--;
        } else if (is_first && first < segment->end) {
            segment->first = first;
        }
    }
}

/* On the host an item begins when its input arrives, as a labelled one does, unless another call or
 * anything else comes between that and its first operator. */
static void begin_with_input(const struct inference *inference, struct draft *draft, size_t first)
{
    size_t after = 0;
    BISECT(after, inference->boundaries.count,
           inference->boundaries.at[after].host_ns <= draft->host.start_ns);
    const struct boundary *last = after > 0 ? &inference->boundaries.at[after - 1] : NULL;
    if (last != NULL && (last->gap & GAP_ENDS_WAIT) &&
        inference->work.at[first].span->role != ROLE_KERNEL &&
        (first == 0 || span_end_ns(inference->work.at[first - 1].span) <= last->host_ns)) {
        draft->host.start_ns = draft->time.start_ns = last->host_ns;
    }
}

/* Weight gradients computed outside autograd go on after the last backward. The rest of the step is
 * plain work for as long as it runs what the forwards spend most time in, as no optimizer does. */
static void add_late_work(struct inference *inference, const struct work_segment *segments,
                          size_t count, const struct work_segment *end, struct drafts *drafts)
{
    const struct activity *work = inference->work.at;
    const name_id heaviest = weigh_forwards(inference, segments, count, false);
    weigh_forwards(inference, segments, count, true);
    for (const struct work_segment *rest = segments + count; rest < end; rest++) {
        size_t last = rest->end - 1;
        int64_t work_ns = rest->work_ns;
        for (; last > rest->first && work[last].span->name != heaviest; last--) {
            work_ns = quantity_add(work_ns, -span_length_ns(work[last].span));
        }
        if (work[last].span->name == heaviest &&
            work_ns >= inference->whole_forward.work_ns / SHORT_DIVISOR) {
            VECTOR_PUSH(drafts, draft_of_activities(WORK_NONE, &work[rest->first], &work[last]));
        }
    }
}

static void add_step(struct inference *inference, struct work_segment *segments, size_t count,
                     struct drafts *drafts)
{
    const struct work_segment *end = segments + count;
    /* What follows the last backward belongs to the optimizer, unless the step was cut short. */
    while (inference->catalog->autograd.count > 0 && count > 0 && !segments[count - 1].backward &&
           !hold_forward(inference, &segments[count - 1], 1)) {
        count--;
    }
    if (count > 0) {
        empty_preparations(inference, segments, count);
    }
    for (const struct work_segment *segment = segments; segment < segments + count; segment++) {
        const enum work_kind kind = segment->backward ? WORK_BACKWARD : WORK_FORWARD;
        if (segment->first < segment->end) {
            VECTOR_PUSH(drafts, draft_of_activities(segment->overlapped ? WORK_OVERLAPPED : kind,
                                                    &inference->work.at[segment->first],
                                                    &inference->work.at[segment->end - 1]));
            begin_with_input(inference, &VECTOR_LAST(drafts), segment->first);
        }
    }
    if (segments + count < end) {
        add_late_work(inference, segments, count, end, drafts);
    }
}

/* The last of several steps may have been cut short, so only the first `count` drafts are judged.
 */
static void note_surplus(struct catalog *catalog, const struct drafts *drafts, size_t count)
{
    size_t forwards = 0;
    size_t backwards = 0;
    for (size_t i = 0; i < count && i < drafts->count; i++) {
        forwards += work_runs_forward(drafts->at[i].work.kind);
        backwards += work_runs_backward(drafts->at[i].work.kind);
    }
    if (backwards > 0 && catalog->launches.count == 0 &&
        forwards - forwards / FORWARDS_PER_LOST_BACKWARD > backwards) {
        problems_note(catalog->problems,
                      "there are more forwards than backwards: weight gradients computed outside "
                      "autograd, as in zero-bubble schedules, count as forward, or as plain work "
                      "after a step's last backward; --rule can name them");
    }
}

static struct inference begin_inference(struct catalog *catalog,
                                        const struct activities *activities,
                                        const struct call_list *calls)
{
    struct inference inference = {.catalog = catalog};
    add_transfers(&inference, calls);
    add_data_loading(&inference);
    struct intervals optimizer = add_step_ends(&inference);
    VECTOR_SORT(&inference.boundaries, compare_boundaries);
    for (size_t i = 0; i < activities->count; i++) {
        const struct activity *activity = &activities->at[i];
        if (computes(catalog, activity) && intervals_at(&optimizer, activity->host_ns) == NULL) {
            VECTOR_PUSH(&inference.work, *activity);
        }
    }
    VECTOR_FREE(&optimizer);
    find_engine_threads(&inference);
    inference.name_ns = memory_alloc(names_count(&catalog->detail->names), sizeof(int64_t));
    return inference;
}

static void end_inference(struct inference *inference)
{
    VECTOR_FREE(&inference->work);
    VECTOR_FREE(&inference->boundaries);
    VECTOR_FREE(&inference->lengths);
    free(inference->name_ns);
}

struct drafts infer_items(struct catalog *catalog, const struct activities *activities,
                          const struct call_list *calls)
{
    struct drafts drafts = {0};
    /* Without operators, the lack of a backward shows nothing. */
    if (!catalog->has_operators && catalog->autograd.count == 0) {
        return drafts;
    }
    struct inference inference = begin_inference(catalog, activities, calls);
    struct work_segments segments = find_segments(&inference);
    const int64_t least_ns = find_usual_length(&inference, &segments) / NEGLIGIBLE_DIVISOR;
    find_whole_forward(&inference, &segments, least_ns);
    join_overlapped(&inference, &segments);
    settle_negligible(&segments, least_ns);
    size_t before_last_step = 0;
    for (size_t first = 0, end = 0; first < segments.count; first = end) {
        while (end < segments.count && segments.at[end].step == segments.at[first].step) {
            end++;
        }
        before_last_step = drafts.count;
        add_step(&inference, &segments.at[first], end - first, &drafts);
    }
    if (drafts.count < LEAST_ITEMS ||
        drafts.count > calls->transfer_count * MOST_ITEMS_PER_TRANSFER) {
        drafts.count = 0;
    }
    note_surplus(catalog, &drafts, before_last_step > 0 ? before_last_step : drafts.count);
    VECTOR_FREE(&segments);
    end_inference(&inference);
    return drafts;
}

/* Schedules whose labels name a stage compute the loss inside them. */
static bool may_leave_loss(const struct draft *draft)
{
    return draft->work.kind == WORK_FORWARD && draft->work.stage == UNKNOWN &&
           draft->work.chunk == UNKNOWN && !draft->kind_from_facts;
}

static void take_loss(const struct inference *inference, struct draft *draft, int64_t until_ns)
{
    const struct activities *work = &inference->work;
    const size_t first = activity_find(work, draft->host.end_ns);
    if (first == 0 || first >= work->count || work->at[first - 1].host_ns < draft->host.start_ns) {
        return;
    }
    size_t next = 0;
    BISECT(next, inference->boundaries.count,
           inference->boundaries.at[next].host_ns <= work->at[first - 1].host_ns);
    if (next < inference->boundaries.count && inference->boundaries.at[next].host_ns < until_ns) {
        if (inference->boundaries.at[next].gap & GAP_SENDS) {
            return;
        }
        until_ns = inference->boundaries.at[next].host_ns;
    }
    for (size_t i = first;
         i < work->count && work->at[i].host_ns < until_ns && !is_backward(inference, &work->at[i]);
         i++) {
        const struct draft loss = draft_of_activities(WORK_FORWARD, &work->at[i], &work->at[i]);
        draft->host = draft->time = interval_cover(draft->host, loss.host);
    }
}

void infer_losses(struct catalog *catalog, const struct activities *activities,
                  const struct call_list *calls, struct drafts *drafts)
{
    size_t first = 0;
    while (first < drafts->count && !may_leave_loss(&drafts->at[first])) {
        first++;
    }
    if (first == drafts->count || calls->transfer_count == 0 || !catalog->has_operators) {
        return;
    }
    struct inference inference = begin_inference(catalog, activities, calls);
    for (size_t i = first; i < drafts->count; i++) {
        if (may_leave_loss(&drafts->at[i])) {
            take_loss(&inference, &drafts->at[i],
                      i + 1 < drafts->count ? drafts->at[i + 1].host.start_ns : INT64_MAX);
        }
    }
    end_inference(&inference);
}
