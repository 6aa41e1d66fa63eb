#include "recognise/match/meetings.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

/* How far apart the members of one collective may finish. */
#define SAME_END_NS (2 * NS_PER_MS)

/* A collective of a guessed group, which may be part of a wider one. */
struct piece {
    const struct meeting *meeting;
    const char *name;
    struct interval shared; /* when all its members run it, with clocks corrected */
};

struct pieces {
    VECTOR_FIELDS(struct piece);
};

struct meetings meetings_new(struct job *job)
{
    struct meetings meetings = {.job = job, .owed = memory_alloc(job->ranks.count, sizeof(bool *))};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        meetings.owed[i] = memory_alloc(rank->calls.count, sizeof(bool));
        for (size_t j = 0; j < rank->calls.count; j++) {
            struct call *call = &rank->calls.at[j];
            call->matched = false;
            call->transfer_ns = call->kind == CALL_WAIT ? 0 : call->end_ns - call->start_ns;
            call->partner = (struct call_ref){UNKNOWN, UNKNOWN};
        }
    }
    return meetings;
}

void meetings_free(struct meetings *meetings)
{
    for (size_t i = 0; i < meetings->job->ranks.count; i++) {
        free(meetings->owed[i]);
    }
    free(meetings->owed);
    VECTOR_FREE(&meetings->list);
    VECTOR_FREE(&meetings->members);
}

bool meetings_same_steps(const struct rank *a, const struct rank *b)
{
    return a->steps.count == b->steps.count &&
           (a->steps.count == 0 || a->steps.at[0].number == b->steps.at[0].number);
}

static const char *name_of(const struct meetings *meetings, struct call_ref ref)
{
    return names_text(&meetings->job->ranks.at[ref.rank]->names,
                      meetings_call(meetings, ref)->name);
}

bool meetings_is_barrier(const struct meetings *meetings, const struct meeting *meeting)
{
    const enum operation operation =
        meetings_call(meetings, meetings->members.at[meeting->first])->operation;
    return operation == OPERATION_ALL_REDUCE || operation == OPERATION_ALL_GATHER ||
           operation == OPERATION_REDUCE_SCATTER || operation == OPERATION_ALL_TO_ALL ||
           operation == OPERATION_BARRIER;
}

static struct interval corrected(const struct meetings *meetings, struct call_ref ref)
{
    const struct call *call = meetings_call(meetings, ref);
    const int64_t offset_ns = meetings->job->ranks.at[ref.rank]->clock_offset_ns;
    return (struct interval){call->start_ns + offset_ns, call->end_ns + offset_ns};
}

/* From the last start to the first end; inverted if the members never all run at once. */
static struct interval shared_time(const struct meetings *meetings, const struct meeting *meeting)
{
    struct interval shared = INTERVAL_EVERYTHING;
    for (size_t i = 0; i < meeting->count; i++) {
        shared =
            interval_clip(shared, corrected(meetings, meetings->members.at[meeting->first + i]));
    }
    return shared;
}

/* The host ends an open-ended receive when it asks for the data, which may be long after it came.
 * Only the time in which the receiver had nothing else to do can be put down to the transfer. */
static int64_t open_ended_transfer(const struct meetings *meetings, struct call_ref sender,
                                   struct call_ref receiver)
{
    const struct rank *rank = meetings->job->ranks.at[receiver.rank];
    const struct call *call = meetings_call(meetings, receiver);
    const int64_t sent_ns = corrected(meetings, sender).start_ns - rank->clock_offset_ns;
    const struct interval flight = {quantity_max(sent_ns, call->start_ns), call->end_ns};
    const struct rank_step *step = rank_find_step(rank, call->step);
    return interval_length(flight) - (step != NULL ? intervals_total(&step->busy, flight) : 0);
}

static void take_transfer(struct call *call, int64_t transfer_ns, struct call_ref partner)
{
    transfer_ns = quantity_min(transfer_ns, call->end_ns - call->start_ns);
    if (!call->matched || transfer_ns > call->transfer_ns) {
        call->matched = true;
        call->transfer_ns = transfer_ns;
        call->partner = partner;
    }
}

static void split_transfer(const struct meetings *meetings, const struct meeting *meeting)
{
    const struct call_ref *ends = &meetings->members.at[meeting->first];
    struct call *send = meetings_call(meetings, ends[0]);
    struct call *receive = meetings_call(meetings, ends[1]);
    const int64_t transfer_ns =
        send->open_ended || receive->open_ended
            ? open_ended_transfer(meetings, ends[0], ends[1])
            : quantity_min(send->end_ns - send->start_ns, receive->end_ns - receive->start_ns);
    take_transfer(send, transfer_ns, ends[1]);
    take_transfer(receive, transfer_ns, ends[0]);
}

/* The last to arrive waits for nobody, so it runs the shortest. That needs no common clock. */
static void split_collective(const struct meetings *meetings, const struct call_ref *members,
                             size_t count)
{
    struct call_ref last = members[0];
    int64_t shortest_ns = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct call *call = meetings_call(meetings, members[i]);
        if (call->end_ns - call->start_ns < shortest_ns) {
            shortest_ns = call->end_ns - call->start_ns;
            last = members[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct call *call = meetings_call(meetings, members[i]);
        call->matched = true;
        call->transfer_ns = shortest_ns;
        call->partner = last;
    }
}

static int compare_pieces(const void *a, const void *b)
{
    const struct piece *left = a;
    const struct piece *right = b;
    const int by_name = strcmp(left->name, right->name);
    return by_name != 0 ? by_name : COMPARE(left->shared.end_ns, right->shared.end_ns);
}

/* Whether a piece could be the same collective as one that ends no later. */
static bool runs_with(const struct meetings *meetings, const struct piece *piece,
                      const struct piece *head)
{
    /* Hosts learn of an end late, and a rank without replicas has nobody else to meet. */
    const bool on_device =
        meetings_call(meetings, meetings->members.at[piece->meeting->first])->on_device;
    const int64_t late_ns = on_device ? 0 : interval_length(piece->shared) / 8;
    const bool whole = (int64_t)meetings->job->ranks.count == meetings->job->world_size;
    return piece->shared.start_ns <= head->shared.end_ns &&
           ((whole && piece->meeting->count == 1) ||
            piece->shared.end_ns - head->shared.end_ns <= SAME_END_NS + late_ns);
}

/* Groups are guessed stage by stage. Pieces that run together and end together are one collective
 * across stages, such as that of the gradient norm. */
static void join_pieces(const struct meetings *meetings, struct pieces *pieces)
{
    VECTOR_SORT(pieces, compare_pieces);
    VECTOR(struct call_ref) members = {0};
    size_t *joined_by = memory_alloc(meetings->job->ranks.count, sizeof *joined_by);
    for (size_t first = 0, end = 0; first < pieces->count; first = end) {
        const struct piece *head = &pieces->at[first];
        members.count = 0;
        for (; end < pieces->count; end++) {
            const struct piece *piece = &pieces->at[end];
            const struct call_ref *added = &meetings->members.at[piece->meeting->first];
            if (end > first &&
                (strcmp(piece->name, head->name) != 0 || !runs_with(meetings, piece, head) ||
                 joined_by[added->rank] == first + 1)) {
                break;
            }
            joined_by[added->rank] = first + 1;
            VECTOR_APPEND(&members, added, piece->meeting->count);
        }
        if (end - first > 1) {
            split_collective(meetings, members.at, members.count);
        }
    }
    free(joined_by);
    VECTOR_FREE(&members);
}

static void report_unmatched(const struct meetings *meetings)
{
    struct job *job = meetings->job;
    int64_t alone = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (!call->matched && meetings->owed[i][j]) {
                problems_add(
                    &job->problems, PROBLEM_UNMATCHED_COMMUNICATION, rank_file(rank, 0),
                    call->record == RECORD_NONE ? PROBLEM_NO_OFFSET : (int64_t)call->record, 1,
                    "a %s of rank %d in step %lld lacks a partner, and counts whole",
                    names_text(&rank->names, call->name), rank->place.rank, (long long)call->step);
            } else {
                /* A timer's marker may name a collective with ranks that no file shows. */
                alone += !call->matched && call->kind != CALL_WAIT && rank->timing != TIMING_NONE &&
                         (call->marker == NAME_EMPTY || job->world_size != UNKNOWN);
            }
        }
    }
    /* Where ranks are missing, the note that says so covers this. */
    const bool partial = !job->complete || job->world_size > (int64_t)job->ranks.count;
    if (alone > 0 && !partial && job->ranks.count > 1 && job->nature == JOB_MEASURED) {
        problems_note(
            &job->problems,
            "%s communication call%s could not be tied to a partner, so transfer and wait "
            "are not told apart there",
            quantity_count(alone).text, text_plural((size_t)alone));
    }
}

void meetings_split(struct meetings *meetings)
{
    struct pieces pieces = {0};
    for (size_t i = 0; i < meetings->list.count; i++) {
        const struct meeting *meeting = &meetings->list.at[i];
        const struct call_ref *members = &meetings->members.at[meeting->first];
        const struct interval shared = shared_time(meetings, meeting);
        if (meeting->basis != BASIS_SURE &&
            shared.start_ns - CAUSALITY_TOLERANCE_NS > shared.end_ns) {
            continue;
        }
        if (meeting->is_transfer) {
            split_transfer(meetings, meeting);
        } else if (meetings_call(meetings, members[0])->open_ended) {
            /* Only its posting was recorded, so there is nothing to split. */
            for (size_t j = 0; j < meeting->count; j++) {
                meetings->owed[members[j].rank][members[j].call] = false;
            }
            continue;
        } else if (meeting->count > 1 || meeting->basis == BASIS_SURE) {
            split_collective(meetings, members, meeting->count);
        }
        const char *name = name_of(meetings, members[0]);
        const struct call *first = meetings_call(meetings, members[0]);
        if (meeting->basis == BASIS_GUESSED_GROUP && meetings->job->pp_size != 1 &&
            first->marker == NAME_EMPTY &&
            (first->operation == OPERATION_ALL_REDUCE || first->operation == OPERATION_BARRIER)) {
            VECTOR_PUSH(&pieces, (struct piece){meeting, name, shared});
        }
    }
    join_pieces(meetings, &pieces);
    VECTOR_FREE(&pieces);
    report_unmatched(meetings);
}
