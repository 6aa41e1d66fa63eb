#include "recognise/match/clock_evidence.h"

#include "base/memory.h"

/* How far along a pipeline to look past ranks that are not loaded. */
enum { MOST_STAGES_APART = 64 };

#define ONE_STAGE (INT64_C(1) << 31)

/* One microbatch going through one stage in one direction. */
struct passage {
    int64_t step;
    int64_t place;    /* its stage times ONE_STAGE, plus its microbatch */
    int64_t due_ns;   /* when it surely had its input */
    int64_t ready_ns; /* the earliest that its output can have left */
};

struct passages {
    VECTOR_FIELDS(struct passage); /* by step, then place */
};

struct traffic {
    size_t rank_index;
    struct passages forwards;
    struct passages backwards;
};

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

static int compare_passages(const void *a, const void *b)
{
    const struct passage *left = a;
    const struct passage *right = b;
    return left->step != right->step ? COMPARE(left->step, right->step)
                                     : COMPARE(left->place, right->place);
}

static void list_passages(const struct job *job, size_t index, struct traffic *traffic)
{
    const struct rank *rank = job->ranks.at[index];
    traffic->rank_index = index;
    traffic->forwards.count = traffic->backwards.count = 0;
    for (size_t i = 0; i < rank->items.count && rank->timing != TIMING_LAUNCHES; i++) {
        const struct work_item *item = &rank->items.at[i];
        /* Either half of an overlapped pair may be done, and sent, long before the pair is. */
        const int64_t ready_ns = item->work.kind == WORK_OVERLAPPED ? item->start_ns : item->end_ns;
        struct parcel halves[2];
        for (size_t j = pipelines_halves(&item->work, halves); j-- > 0;) {
            const struct parcel *half = &halves[j];
            struct passages *list =
                half->direction == WORK_FORWARD ? &traffic->forwards : &traffic->backwards;
            if (half->from_stage != UNKNOWN && half->microbatch != UNKNOWN) {
                VECTOR_PUSH(list, (struct passage){item->step,
                                                   half->from_stage * ONE_STAGE + half->microbatch,
                                                   pipelines_inputs_due(item), ready_ns});
            }
        }
    }
    VECTOR_SORT(&traffic->forwards, compare_passages);
    VECTOR_SORT(&traffic->backwards, compare_passages);
}

/* Bounds two clocks by each microbatch that goes from one rank to the other, `stages` further on,
 * which is negative for backwards. */
static void bound_by_passages(struct clock_ties *ties, const struct traffic *from,
                              const struct traffic *to, int32_t stages)
{
    const struct passages *made = stages > 0 ? &from->forwards : &from->backwards;
    const struct passages *used = stages > 0 ? &to->forwards : &to->backwards;
    struct clock_tie *tie = NULL;
    for (size_t i = 0, j = 0; i < made->count && j < used->count;) {
        struct passage arriving = made->at[i];
        arriving.place += stages * ONE_STAGE;
        const int order = compare_passages(&arriving, &used->at[j]);
        if (order == 0) {
            tie = tie != NULL ? tie : tie_of(ties, from->rank_index, to->rank_index, false);
            bound(tie, from->rank_index, arriving.ready_ns, used->at[j].due_ns);
        }
        i += order < 0;
        j += order >= 0;
    }
}

/* The next rank of a pipeline that is loaded, or SIZE_MAX, and how many stages on it is. However
 * several stages are dealt to each rank, work passes between neighbours in a ring. */
static size_t find_next(const struct pipelines *pipelines, size_t index, int32_t *stages)
{
    const struct rank *rank = pipelines->job->ranks.at[index];
    const int32_t size = pipelines->job->pp_size > 0 ? pipelines->job->pp_size : INT32_MAX;
    const int32_t at = rank->place.pp_rank;
    *stages = 1;
    if (at == UNKNOWN || rank->timing == TIMING_NONE) {
        return SIZE_MAX;
    }
    if (rank->chunks > 1) {
        return pipelines_member(pipelines, index, (at + 1) % size);
    }
    for (; *stages <= MOST_STAGES_APART && at + *stages < size; ++*stages) {
        const size_t next = pipelines_member(pipelines, index, at + *stages);
        if (next != SIZE_MAX) {
            return next;
        }
    }
    return SIZE_MAX;
}

/* Follows each pipeline from rank to rank, so that a rank's passages are listed about once. */
static void gather_items(struct clock_ties *ties, const struct pipelines *pipelines)
{
    const struct job *job = pipelines->job;
    bool *done = memory_alloc(job->ranks.count, sizeof *done);
    struct traffic pair[2] = {0};
    for (size_t first = 0; first < job->ranks.count; first++) {
        for (size_t index = first, turn = 0; !done[index]; turn++) {
            done[index] = true;
            int32_t stages;
            const size_t next = find_next(pipelines, index, &stages);
            if (next == SIZE_MAX || next == index) {
                break;
            }
            struct traffic *own = &pair[turn % 2];
            struct traffic *other = &pair[1 - turn % 2];
            if (turn == 0) {
                list_passages(job, index, own);
            }
            list_passages(job, next, other);
            bound_by_passages(ties, own, other, stages);
            bound_by_passages(ties, other, own, -stages);
            if (job->ranks.at[index]->chunks > 1) {
                bound_by_passages(ties, other, own, stages);
                bound_by_passages(ties, own, other, -stages);
            }
            index = next;
        }
    }
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        VECTOR_FREE(&pair[i].forwards);
        VECTOR_FREE(&pair[i].backwards);
    }
    free(done);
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
    const bool timed = meetings->job->ranks.at[head]->timing != TIMING_NONE;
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
        const struct call_ref receiver = meetings->members.at[meeting->first + 1];
        return rank->timing != TIMING_NONE &&
               meetings->job->ranks.at[receiver.rank]->timing != TIMING_LAUNCHES;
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
    if (meetings->job->pp_size != 1) {
        gather_items(&ties, pipelines);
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
