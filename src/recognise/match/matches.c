#include "recognise/match/matches.h"

#include "base/memory.h"
#include "base/text.h"
#include "recognise/layout/process_groups.h"

/* How far apart the members of one collective may finish. A host learns of an end late, by up to
 * about an eighth of the call's length on a busy machine. */
#define SAME_END_NS (2 * NS_PER_MS)
#define HOST_LATENESS_DIVISOR 8

/* A collective of a guessed group, which may be part of a wider one. */
struct guessed_match {
    const struct match *match;
    enum operation operation;
    struct interval shared; /* when all its members run it, with clocks corrected */
};

struct guessed_matches {
    VECTOR_FIELDS(struct guessed_match);
};

struct matches matches_new(struct job *job)
{
    struct matches matches = {.job = job,
                              .expects_partner = memory_alloc(job->ranks.count, sizeof(bool *))};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        matches.expects_partner[i] = memory_alloc(rank->calls.count, sizeof(bool));
        for (size_t j = 0; j < rank->calls.count; j++) {
            struct call *call = &rank->calls.at[j];
            call->matched = false;
            call->transfer_ns = call->kind == CALL_WAIT ? 0 : call->end_ns - call->start_ns;
            call->partner = (struct call_ref){UNKNOWN, UNKNOWN};
        }
    }
    return matches;
}

void matches_free(struct matches *matches)
{
    for (size_t i = 0; i < matches->job->ranks.count; i++) {
        free(matches->expects_partner[i]);
    }
    free(matches->expects_partner);
    VECTOR_FREE(&matches->list);
    VECTOR_FREE(&matches->members);
}

bool matches_same_steps(const struct rank *a, const struct rank *b)
{
    return a->steps.count == b->steps.count &&
           (a->steps.count == 0 || a->steps.at[0].number == b->steps.at[0].number);
}

void matches_report(const struct matches *matches, enum problem_kind kind, struct call_ref ref,
                    const char *message)
{
    const struct call *call = matches_call(matches, ref);
    problems_add(&matches->job->problems, kind,
                 rank_file(matches->job->ranks.at[ref.rank], call->file), (int64_t)call->record, 1,
                 "%s", message);
}

bool matches_names_peers(const struct call *call)
{
    bool named = call->move_count > 0;
    for (size_t i = 0; i < call->move_count; i++) {
        named &= call->moves[i].peer != UNKNOWN;
    }
    return named;
}

bool matches_is_exchange(const struct rank *rank, const struct call *call)
{
    return call->kind == CALL_COLLECTIVE && matches_names_peers(call) &&
           process_groups_of_call(rank, call) != NULL;
}

bool matches_is_amid_work(const struct job *job, const struct rank *rank, const struct call *call)
{
    const struct rank_step *step = rank_find_step(rank, call->step);
    return job->pp_size != 1 && step != NULL && step->busy.count > 0 &&
           call->end_ns < VECTOR_LAST(&step->busy).end_ns;
}

static struct interval corrected(const struct matches *matches, struct call_ref ref)
{
    const struct call *call = matches_call(matches, ref);
    const int64_t offset_ns = matches->job->ranks.at[ref.rank]->clock_offset_ns;
    return (struct interval){call->start_ns + offset_ns, call->end_ns + offset_ns};
}

/* From the last start to the first end; inverted if the members never all run at once. */
static struct interval shared_time(const struct matches *matches, const struct match *match)
{
    struct interval shared = INTERVAL_EVERYTHING;
    for (size_t i = 0; i < match->count; i++) {
        shared = interval_clip(shared, corrected(matches, matches->members.at[match->first + i]));
    }
    return shared;
}

/* The host ends an open-ended receive when it asks for the data, which may be long after it came.
 * Only the time in which the receiver had nothing else to do can be put down to the transfer. */
static int64_t open_ended_transfer(const struct matches *matches, struct call_ref sender,
                                   struct call_ref receiver)
{
    const struct rank *rank = matches->job->ranks.at[receiver.rank];
    const struct call *call = matches_call(matches, receiver);
    const int64_t sent_ns = corrected(matches, sender).start_ns - rank->clock_offset_ns;
    const struct interval flight = {quantity_max(sent_ns, call->start_ns), call->end_ns};
    const struct rank_step *step = rank_find_step(rank, call->step);
    return interval_length(flight) - (step != NULL ? intervals_total(&step->busy, flight) : 0);
}

/* A batch's partners may be waiting for others too, so the shortest is nearest to the truth. The
 * one that it waited for is the last to start. */
static void take_transfer(const struct matches *matches, struct call *call, int64_t transfer_ns,
                          struct call_ref partner)
{
    if (!call->matched ||
        corrected(matches, partner).start_ns > corrected(matches, call->partner).start_ns) {
        call->partner = partner;
    }
    call->matched = true;
    call->transfer_ns = quantity_min(call->transfer_ns, transfer_ns);
}

static void split_transfer(const struct matches *matches, const struct match *match)
{
    const struct call_ref *ends = &matches->members.at[match->first];
    struct call *send = matches_call(matches, ends[0]);
    struct call *receive = matches_call(matches, ends[1]);
    const int64_t transfer_ns =
        send->open_ended || receive->open_ended
            ? open_ended_transfer(matches, ends[0], ends[1])
            : quantity_min(send->end_ns - send->start_ns, receive->end_ns - receive->start_ns);
    take_transfer(matches, send, transfer_ns, ends[1]);
    take_transfer(matches, receive, transfer_ns, ends[0]);
}

/* The last to arrive waits for nobody, so it runs the shortest. That needs no common clock. */
static void split_collective(const struct matches *matches, const struct call_ref *members,
                             size_t count)
{
    struct call_ref last = members[0];
    int64_t shortest_ns = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct call *call = matches_call(matches, members[i]);
        if (call->end_ns - call->start_ns < shortest_ns) {
            shortest_ns = call->end_ns - call->start_ns;
            last = members[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct call *call = matches_call(matches, members[i]);
        call->matched = true;
        call->transfer_ns = shortest_ns;
        call->partner = last;
    }
}

/* A member of a collective, and which of a stage's groups along some axis it is in. */
struct peer {
    uint64_t group;
    struct call_ref ref;
};

static int compare_peers(const void *a, const void *b)
{
    return COMPARE(((const struct peer *)a)->group, ((const struct peer *)b)->group);
}

/* Parts a stage's calls into the groups along an axis, and with `splits` makes each group a match.
 * Returns the furthest apart that the calls of one group end, or INT64_MAX if they are no match. */
static int64_t try_axis(const struct matches *matches, const struct match *match,
                        enum layout_axis axis, bool splits)
{
    VECTOR(struct peer) peers = {0};
    for (size_t i = 0; i < match->count; i++) {
        const struct call_ref ref = matches->members.at[match->first + i];
        struct place place = matches->job->ranks.at[ref.rank]->place;
        place.tp_rank = axis == AXIS_TP ? 0 : place.tp_rank;
        place.dp_rank = axis == AXIS_DP ? 0 : place.dp_rank;
        place.cp_rank = axis != AXIS_TP ? 0 : place.cp_rank;
        VECTOR_PUSH(&peers, (struct peer){layout_place_key(&place), ref});
    }
    VECTOR_SORT(&peers, compare_peers);
    struct call_ref *members = memory_alloc(peers.count, sizeof *members);
    int64_t spread_ns = UNKNOWN;
    for (size_t first = 0, end = 0; first < peers.count; first = end) {
        struct interval shared = INTERVAL_EVERYTHING;
        int64_t last_end_ns = INT64_MIN;
        for (; end < peers.count && peers.at[end].group == peers.at[first].group; end++) {
            members[end] = peers.at[end].ref;
            shared = interval_clip(shared, corrected(matches, members[end]));
            last_end_ns = quantity_max(last_end_ns, corrected(matches, members[end]).end_ns);
        }
        if (end - first > 1 && shared.start_ns - CAUSALITY_TOLERANCE_NS <= shared.end_ns) {
            spread_ns = quantity_max(spread_ns, last_end_ns - shared.end_ns);
            if (splits) {
                split_collective(matches, &members[first], end - first);
            }
        } else if (end - first > 1) {
            spread_ns = INT64_MAX;
        }
    }
    free(members);
    VECTOR_FREE(&peers);
    return spread_ns == UNKNOWN ? INT64_MAX : spread_ns;
}

/* A graph's collectives name no group. Their members end together, which tells the axis. */
static void split_along_best_axis(const struct matches *matches, const struct match *match)
{
    enum layout_axis best = AXIS_COUNT;
    int64_t least_ns = INT64_MAX;
    for (enum layout_axis axis = AXIS_PP; axis-- > 0;) {
        const int64_t spread_ns = try_axis(matches, match, axis, false);
        best = spread_ns < least_ns ? axis : best;
        least_ns = quantity_min(least_ns, spread_ns);
    }
    if (best != AXIS_COUNT) {
        try_axis(matches, match, best, true);
    }
}

static int compare_guesses(const void *a, const void *b)
{
    const struct guessed_match *left = a;
    const struct guessed_match *right = b;
    return left->operation != right->operation ? COMPARE(left->operation, right->operation)
                                               : COMPARE(left->shared.end_ns, right->shared.end_ns);
}

/* Whether a match could be the same collective as one that ends no later. */
static bool runs_with(const struct matches *matches, const struct guessed_match *guess,
                      const struct guessed_match *head)
{
    /* A rank without replicas has nobody else to call it with. */
    const bool on_device =
        matches_call(matches, matches->members.at[guess->match->first])->on_device;
    const int64_t late_ns = on_device ? 0 : interval_length(guess->shared) / HOST_LATENESS_DIVISOR;
    const bool whole = (int64_t)matches->job->ranks.count == matches->job->world_size;
    return guess->shared.start_ns <= head->shared.end_ns &&
           ((whole && guess->match->count == 1) ||
            guess->shared.end_ns - head->shared.end_ns <= SAME_END_NS + late_ns);
}

/* Groups are guessed stage by stage. Matches that run together and end together are one collective
 * across stages, such as that of the gradient norm. */
static void join_guesses(const struct matches *matches, struct guessed_matches *guesses)
{
    VECTOR_SORT(guesses, compare_guesses);
    VECTOR(struct call_ref) members = {0};
    size_t *joined_by = memory_alloc(matches->job->ranks.count, sizeof *joined_by);
    for (size_t first = 0, end = 0; first < guesses->count; first = end) {
        const struct guessed_match *head = &guesses->at[first];
        members.count = 0;
        for (; end < guesses->count; end++) {
            const struct guessed_match *guess = &guesses->at[end];
            const struct call_ref *added = &matches->members.at[guess->match->first];
            if (end > first &&
                (guess->operation != head->operation || !runs_with(matches, guess, head) ||
                 joined_by[added->rank] == first + 1)) {
                break;
            }
            joined_by[added->rank] = first + 1;
            VECTOR_APPEND(&members, added, guess->match->count);
        }
        if (end - first > 1) {
            split_collective(matches, members.at, members.count);
        }
    }
    free(joined_by);
    VECTOR_FREE(&members);
}

static void report_unmatched(const struct matches *matches)
{
    struct job *job = matches->job;
    int64_t alone = 0;
    struct buffer text = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (!call->matched && matches->expects_partner[i][j]) {
                buffer_cut(&text, 0);
                buffer_format(&text,
                              "rank %d's %s in step %lld has no partner, so all of its time counts "
                              "as transfer",
                              rank->place.rank, names_text(&rank->names, call->name),
                              (long long)call->step);
                matches_report(matches, PROBLEM_UNMATCHED_COMMUNICATION,
                               (struct call_ref){(int32_t)i, (int32_t)j}, text.bytes);
            } else {
                /* A timer's marker may name a collective with ranks that no file shows. */
                alone += !call->matched && call->kind != CALL_WAIT && rank->timing != TIMING_NONE &&
                         (call->marker == NAME_EMPTY || job->world_size != UNKNOWN);
            }
        }
    }
    buffer_free(&text);
    /* Where ranks are missing, the note that says so covers this. */
    const bool partial = !job->complete || job->world_size > (int64_t)job->ranks.count;
    if (alone > 0 && !partial && job->ranks.count > 1 && job->nature == JOB_MEASURED) {
        problems_note(
            &job->problems,
            "%s communication call%s could not be matched with a partner, so transfer and wait "
            "are not told apart there",
            quantity_count(alone).text, text_plural((size_t)alone));
    }
}

void matches_split(struct matches *matches)
{
    struct guessed_matches guesses = {0};
    for (size_t i = 0; i < matches->list.count; i++) {
        const struct match *match = &matches->list.at[i];
        const struct call_ref *members = &matches->members.at[match->first];
        if (match->basis == BASIS_GUESSED_AXIS && !matches_call(matches, members[0])->open_ended) {
            split_along_best_axis(matches, match);
            continue;
        }
        const struct interval shared = shared_time(matches, match);
        if (match->basis != BASIS_SURE &&
            shared.start_ns - CAUSALITY_TOLERANCE_NS > shared.end_ns) {
            continue;
        }
        if (match->is_transfer) {
            split_transfer(matches, match);
        } else if (matches_call(matches, members[0])->open_ended) {
            /* Only its posting was recorded, so there is nothing to split. */
            for (size_t j = 0; j < match->count; j++) {
                matches->expects_partner[members[j].rank][members[j].call] = false;
            }
            continue;
        } else if (match->count > 1 || match->basis == BASIS_SURE) {
            split_collective(matches, members, match->count);
        }
        const struct call *first = matches_call(matches, members[0]);
        if (match->basis == BASIS_GUESSED_GROUP && matches->job->pp_size != 1 &&
            first->marker == NAME_EMPTY &&
            (first->operation == OPERATION_ALL_REDUCE || first->operation == OPERATION_BARRIER ||
             (first->operation == OPERATION_UNKNOWN && first->on_device))) {
            VECTOR_PUSH(&guesses, (struct guessed_match){match, first->operation, shared});
        }
    }
    join_guesses(matches, &guesses);
    VECTOR_FREE(&guesses);
    report_unmatched(matches);
}
