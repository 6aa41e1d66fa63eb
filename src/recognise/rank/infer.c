#include "recognise/rank/infer.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/rank/activity.h"
#include "recognise/rank/launches.h"

enum {
    /* Seeding a backward or detaching an output takes under a fiftieth of the median backward. */
    NEGLIGIBLE_DIVISOR = 50,
    /* Microbatches may differ in size, so only under half the usual forward is short. */
    SHORT_DIVISOR = 2,
    /* Even an end stage that batches its transfers has one for every two items. */
    MOST_ITEMS_PER_TRANSFER = 4,
    /* One item alone shows no order of work. */
    LEAST_ITEMS = 2,
    /* A recording that is cut short may lack the backwards of one forward in five. */
    FORWARDS_PER_LOST_BACKWARD = 5,
};

/* What lies between two activities. */
enum { GAP_PARTS = 1 << 0, GAP_RECEIVES = 1 << 1, GAP_SENDS = 1 << 2, GAP_ENDS_STEP = 1 << 3 };

struct boundary {
    int64_t host_ns;
    unsigned gap;
};

/* Consecutive activities of one direction with no boundary between them. */
struct segment {
    size_t first; /* indices in the inference's work */
    size_t end;
    int64_t work_ns;
    bool backward;
    unsigned before; /* the gaps either side */
    unsigned after;
    size_t step; /* counts step markers and optimizer steps */
};

struct segments {
    VECTOR_FIELDS(struct segment);
};

struct inference {
    struct catalog *catalog;
    struct activities work; /* those that may belong to an item */
    VECTOR(struct boundary) boundaries;
    VECTOR(int64_t) lengths; /* for medians */
    int64_t *name_ns;        /* by name, for one step at a time */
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
            add_boundary(inference, call->end_ns, GAP_RECEIVES);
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

static bool computes(struct catalog *catalog, const struct activity *activity)
{
    if (activity->span->role == ROLE_KERNEL || activity->span->role == ROLE_DEVICE_MEMORY) {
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

static struct segments find_segments(const struct inference *inference)
{
    struct segments segments = {0};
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
            VECTOR_PUSH(&segments, (struct segment){i, i, 0, backward, gap, GAP_PARTS, step});
        }
        struct segment *segment = &VECTOR_LAST(&segments);
        segment->end = i + 1;
        segment->work_ns = quantity_add(segment->work_ns, activity_length(activity));
    }
    return segments;
}

/* What a forward is held against: the median backward, or without any the longest segment. */
static int64_t find_usual_length(struct inference *inference, const struct segments *segments)
{
    int64_t longest_ns = 0;
    bool is_open = false;
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->at[i];
        longest_ns = quantity_max(longest_ns, segment->work_ns);
        is_open &= segment->before == 0;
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

/* A negligible segment joins a backward that directly follows, or is left out. */
static void settle_negligible(struct segments *segments, int64_t least_ns)
{
    struct segment *at = segments->at;
    size_t kept = 0;
    for (size_t i = 0; i < segments->count; i++) {
        if (!at[i].backward && at[i].work_ns < least_ns) {
            if (at[i].after == 0) {
                at[i + 1].first = at[i].first;
                at[i + 1].before = at[i].before;
            }
        } else if (at[i].backward && at[i].before == 0 && kept > 0 && at[kept - 1].backward) {
            at[kept - 1].end = at[i].end;
        } else {
            at[kept++] = at[i];
        }
    }
    segments->count = kept;
}

/* Adds up the time of each name in the forwards, or clears it again. Returns the heaviest name. */
static name_id weigh_forwards(struct inference *inference, const struct segment *segments,
                              size_t count, bool clear)
{
    name_id heaviest = NAME_EMPTY;
    for (const struct segment *segment = segments; segment < segments + count; segment++) {
        for (size_t i = segment->first; i < segment->end && !segment->backward; i++) {
            const struct activity *activity = &inference->work.at[i];
            int64_t *sum_ns = &inference->name_ns[activity->span->name];
            *sum_ns = clear ? 0 : quantity_add(*sum_ns, quantity_max(activity_length(activity), 1));
            heaviest = *sum_ns > inference->name_ns[heaviest] ? activity->span->name : heaviest;
        }
    }
    return heaviest;
}

static bool is_forward_with(const struct inference *inference, const struct segment *segment,
                            name_id name)
{
    size_t i = segment->first;
    while (!segment->backward && i < segment->end && inference->work.at[i].span->name != name) {
        i++;
    }
    return !segment->backward && i < segment->end;
}

/* Where the step's preparations end in its first segment: they are fills, which clear the
 * gradients, and whatever no other forward runs. */
static size_t skip_preparations(struct inference *inference, const struct segment *segment,
                                bool has_others)
{
    size_t first = segment->first;
    for (; first < segment->end; first++) {
        const struct span *span = inference->work.at[first].span;
        if (!(has_others && inference->name_ns[span->name] == 0) &&
            !(catalog_meaning(inference->catalog, span).traits & TRAIT_FILLS)) {
            break;
        }
    }
    return first;
}

/* Clearing gradients or preparing a batch can be too long to be negligible. But all of a stage's
 * forwards run the same layers, and preparations run none of them. Those are left empty, unless a
 * transfer or the number of backwards shows that they are forwards after all. */
static void empty_preparations(struct inference *inference, struct segment *segments, size_t count)
{
    const name_id heaviest = weigh_forwards(inference, segments + 1, count - 1, false);
    int64_t surplus = 0;
    inference->lengths.count = 0;
    for (size_t i = 0; i < count; i++) {
        surplus += segments[i].backward ? -1 : 1;
        if (is_forward_with(inference, &segments[i], heaviest)) {
            VECTOR_PUSH(&inference->lengths, segments[i].work_ns);
        }
    }
    const bool has_others = inference->lengths.count > 0;
    const int64_t usual_ns =
        has_others ? quantity_median(inference->lengths.at, inference->lengths.count) : 0;
    const size_t first = skip_preparations(inference, segments, has_others);
    weigh_forwards(inference, segments + 1, count - 1, true);

    for (struct segment *segment = segments; segment < segments + count; segment++) {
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

static void add_step(struct inference *inference, struct segment *segments, size_t count,
                     struct drafts *drafts)
{
    /* What follows the last backward belongs to the optimizer. */
    while (inference->catalog->autograd.count > 0 && count > 0 && !segments[count - 1].backward) {
        count--;
    }
    if (count > 0) {
        empty_preparations(inference, segments, count);
    }
    for (const struct segment *segment = segments; segment < segments + count; segment++) {
        if (segment->first < segment->end) {
            VECTOR_PUSH(drafts,
                        draft_of_activities(segment->backward ? WORK_BACKWARD : WORK_FORWARD,
                                            &inference->work.at[segment->first],
                                            &inference->work.at[segment->end - 1]));
        }
    }
}

static void note_surplus(struct catalog *catalog, const struct drafts *drafts)
{
    size_t backwards = 0;
    for (size_t i = 0; i < drafts->count; i++) {
        backwards += drafts->at[i].work.kind == WORK_BACKWARD;
    }
    const size_t forwards = drafts->count - backwards;
    if (backwards > 0 && catalog->launches.count == 0 &&
        forwards - forwards / FORWARDS_PER_LOST_BACKWARD > backwards) {
        problems_note(catalog->problems,
                      "there are more forwards than backwards: weight gradients computed outside "
                      "autograd, as in zero-bubble schedules, count as forward, or not at all "
                      "after a step's last backward; --rule can name them");
    }
}

struct drafts infer_items(struct catalog *catalog, const struct activities *activities,
                          const struct call_list *calls)
{
    struct drafts drafts = {0};
    /* Without operators, the lack of a backward shows nothing. */
    if (!catalog->has_operators && catalog->autograd.count == 0) {
        return drafts;
    }
    struct inference inference = {.catalog = catalog};
    add_transfers(&inference, calls);
    struct intervals optimizer = add_step_ends(&inference);
    for (size_t i = 0; i < activities->count; i++) {
        const struct activity *activity = &activities->at[i];
        if (computes(catalog, activity) && intervals_at(&optimizer, activity->host_ns) == NULL) {
            VECTOR_PUSH(&inference.work, *activity);
        }
    }
    find_engine_threads(&inference);
    VECTOR_SORT(&inference.boundaries, compare_boundaries);
    inference.name_ns = memory_alloc(names_count(&catalog->detail->names), sizeof(int64_t));

    struct segments segments = find_segments(&inference);
    settle_negligible(&segments, find_usual_length(&inference, &segments) / NEGLIGIBLE_DIVISOR);
    for (size_t first = 0, end = 0; first < segments.count; first = end) {
        while (end < segments.count && segments.at[end].step == segments.at[first].step) {
            end++;
        }
        add_step(&inference, &segments.at[first], end - first, &drafts);
    }
    if (drafts.count < LEAST_ITEMS ||
        drafts.count > calls->transfer_count * MOST_ITEMS_PER_TRANSFER) {
        drafts.count = 0;
    }
    note_surplus(catalog, &drafts);
    VECTOR_FREE(&segments);
    VECTOR_FREE(&optimizer);
    VECTOR_FREE(&inference.work);
    VECTOR_FREE(&inference.boundaries);
    VECTOR_FREE(&inference.lengths);
    free(inference.name_ns);
    return drafts;
}
