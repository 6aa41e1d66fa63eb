#include "recognise/clock_evidence.h"

#include "base/hash.h"

static struct clock_tie *tie_of(struct clock_ties *ties, size_t one, size_t other, bool guessed)
{
    const size_t a = one < other ? one : other;
    const size_t b = one < other ? other : one;
    const uint64_t key =
        guessed ? map_key((uint32_t)b, (uint32_t)a) : map_key((uint32_t)a, (uint32_t)b);
    size_t index = map_get(&ties->by_ranks, key);
    if (index == MAP_ABSENT) {
        index = ties->list.count;
        map_put(&ties->by_ranks, key, index);
        VECTOR_PUSH(
            &ties->list,
            (struct clock_tie){
                .a = a, .b = b, .guessed = guessed, .least_ns = INT64_MIN, .most_ns = INT64_MAX});
    }
    return &ties->list.at[index];
}

/* Something at `cause_ns` on the rank at index `cause` precedes `effect_ns` on the tie's other. */
static void bound(struct clock_tie *tie, size_t cause, int64_t cause_ns, int64_t effect_ns)
{
    if (cause == tie->a) {
        tie->least_ns = quantity_max(tie->least_ns, cause_ns - effect_ns);
    } else {
        tie->most_ns = quantity_min(tie->most_ns, effect_ns - cause_ns);
    }
}

static void sample(struct clock_tie *tie, size_t rank_index, const struct call *own,
                   const struct call *other)
{
    const int64_t lead_ns = own->end_ns - other->end_ns;
    VECTOR_PUSH(&tie->samples, rank_index == tie->a ? lead_ns : -lead_ns);
    tie->from_hosts |= !own->on_device || !other->on_device;
}

static uint64_t delivery_key(const struct work_item *item, const struct parcel *parcel)
{
    return hash_mix(hash_mix(0, (uint64_t)item->step), parcel_key(parcel));
}

/* The earliest item that makes each of a rank's outputs. */
static struct map index_outputs(const struct pipelines *pipelines, const struct rank *rank)
{
    struct map makers = {0};
    for (size_t i = rank->items.count; i-- > 0;) {
        struct parcel parcels[2];
        const size_t count = pipelines_outputs(pipelines, &rank->items.at[i].work, parcels);
        for (size_t j = 0; j < count; j++) {
            if (parcels[j].microbatch != UNKNOWN) {
                map_put(&makers, delivery_key(&rank->items.at[i], &parcels[j]), i);
            }
        }
    }
    return makers;
}

static void bound_by_items(struct clock_ties *ties, const struct pipelines *pipelines,
                           size_t maker_index, const struct map *makers, size_t user_index)
{
    const struct rank *maker = pipelines->job->ranks.at[maker_index];
    const struct rank *user = pipelines->job->ranks.at[user_index];
    struct clock_tie *tie = NULL;
    for (size_t i = 0; i < user->items.count; i++) {
        const struct work_item *item = &user->items.at[i];
        struct parcel parcels[2];
        const size_t count = pipelines_inputs(pipelines, &item->work, parcels);
        for (size_t j = 0; j < count; j++) {
            const size_t found = map_get(makers, delivery_key(item, &parcels[j]));
            if (found == MAP_ABSENT) {
                continue;
            }
            /* Either half of an overlapped pair may be done, and sent, long before the pair is. */
            const struct work_item *made = &maker->items.at[found];
            const int64_t ready_ns =
                made->work.kind == WORK_OVERLAPPED ? made->start_ns : made->end_ns;
            tie = tie != NULL ? tie : tie_of(ties, maker_index, user_index, false);
            bound(tie, maker_index, ready_ns, pipelines_inputs_due(item));
        }
    }
}

/* However stages are dealt, a rank hands its outputs to its two neighbours in the ring. */
static void gather_items(struct clock_ties *ties, const struct pipelines *pipelines, size_t index)
{
    const struct job *job = pipelines->job;
    const struct rank *rank = job->ranks.at[index];
    const int32_t size = job->pp_size > 0 && rank->chunks > 1 ? job->pp_size : INT32_MAX;
    const int32_t at = rank->place.pp_rank;
    if (at == UNKNOWN || rank->timeless) {
        return;
    }
    struct map makers = index_outputs(pipelines, rank);
    const int32_t neighbours[] = {at + 1 < size ? at + 1 : 0, at > 0 ? at - 1 : size - 1};
    for (size_t i = 0; i < 2; i++) {
        const size_t user = pipelines_member(pipelines, index, neighbours[i]);
        if (user != SIZE_MAX && user != index) {
            bound_by_items(ties, pipelines, index, &makers, user);
        }
    }
    map_free(&makers);
}

static void gather_transfer(struct clock_ties *ties, const struct meetings *meetings,
                            const struct call_ref *ends)
{
    const struct call *send = meetings_call(meetings, ends[0]);
    const struct call *receive = meetings_call(meetings, ends[1]);
    struct clock_tie *tie = tie_of(ties, (size_t)ends[0].rank, (size_t)ends[1].rank, false);
    /* A host may stamp the start of a send only after the data has left. */
    const int64_t sent_ns =
        send->on_device ? send->start_ns : quantity_min(send->posted_ns, send->start_ns);
    bound(tie, (size_t)ends[0].rank, sent_ns, receive->end_ns);
    if (!send->open_ended && !receive->open_ended) {
        sample(tie, (size_t)ends[0].rank, send, receive);
    }
}

/* Each member is tied to the first, and the one that ends first to the one that starts last. */
static void gather_collective(struct clock_ties *ties, const struct meetings *meetings,
                              const struct meeting *meeting)
{
    const struct call_ref *members = &meetings->members.at[meeting->first];
    const size_t head = (size_t)members[0].rank;
    const struct call *first = meetings_call(meetings, members[0]);
    const bool guessed = meeting->basis == BASIS_GUESSED_GROUP;
    const bool timed = !meetings->job->ranks.at[head]->timeless;
    const bool barrier = meetings_is_barrier(meetings, meeting);
    struct call_ref earliest = members[0];
    struct call_ref latest = members[0];
    for (size_t i = 1; i < meeting->count && (barrier || !timed); i++) {
        const struct call *call = meetings_call(meetings, members[i]);
        struct clock_tie *tie = tie_of(ties, head, (size_t)members[i].rank, guessed);
        sample(tie, head, first, call);
        if (timed) {
            bound(tie, head, first->start_ns, call->end_ns);
            bound(tie, (size_t)members[i].rank, call->start_ns, first->end_ns);
            earliest =
                call->end_ns < meetings_call(meetings, earliest)->end_ns ? members[i] : earliest;
            latest =
                call->start_ns > meetings_call(meetings, latest)->start_ns ? members[i] : latest;
        }
    }
    const int64_t start_ns = meetings_call(meetings, latest)->start_ns;
    const int64_t end_ns = meetings_call(meetings, earliest)->end_ns;
    if (!guessed && start_ns - end_ns > CAUSALITY_TOLERANCE_NS) {
        bound(tie_of(ties, (size_t)latest.rank, (size_t)earliest.rank, false), (size_t)latest.rank,
              start_ns, end_ns);
    }
}

/* Amid a pipeline's work, a collective without a group is likely among tensor peers and not among
 * the replicas that were guessed. Once the step's work is done, replicas do meet. */
static bool is_telling(const struct meetings *meetings, const struct meeting *meeting)
{
    const struct call_ref head = meetings->members.at[meeting->first];
    const struct rank *rank = meetings->job->ranks.at[head.rank];
    const struct call *call = meetings_call(meetings, head);
    if (meeting->basis == BASIS_UNEVEN_COUNTS || rank->time_base == TIME_ORDER) {
        return false;
    }
    if (meeting->is_transfer) {
        return !rank->timeless;
    }
    const struct rank_step *step = rank_find_step(rank, call->step);
    const bool amid_work = meetings->job->pp_size != 1 && step != NULL && step->busy.count > 0 &&
                           call->end_ns < VECTOR_LAST(&step->busy).end_ns;
    return !call->open_ended && (meeting->basis == BASIS_SURE || !amid_work);
}

struct clock_ties clock_evidence_gather(const struct meetings *meetings,
                                        const struct pipelines *pipelines)
{
    struct clock_ties ties = {0};
    for (size_t i = 0; meetings->job->pp_size != 1 && i < meetings->job->ranks.count; i++) {
        gather_items(&ties, pipelines, i);
    }
    for (size_t i = 0; i < meetings->list.count; i++) {
        const struct meeting *meeting = &meetings->list.at[i];
        if (!is_telling(meetings, meeting)) {
            continue;
        }
        if (meeting->is_transfer) {
            gather_transfer(&ties, meetings, &meetings->members.at[meeting->first]);
        } else {
            gather_collective(&ties, meetings, meeting);
        }
    }
    return ties;
}

void clock_evidence_free(struct clock_ties *ties)
{
    for (size_t i = 0; i < ties->list.count; i++) {
        VECTOR_FREE(&ties->list.at[i].samples);
    }
    VECTOR_FREE(&ties->list);
    map_free(&ties->by_ranks);
}
