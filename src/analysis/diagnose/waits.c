#include "analysis/diagnose/waits.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <string.h>

/* A trace does not say that a call timed out. One that ends a rank's work is taken to have, if it
 * lasts a second, which any timeout does, and twice as long as any other of the rank's calls. */
#define LEAST_TIMEOUT_NS NS_PER_S
#define TIMEOUT_FACTOR 2

/* A dump of unfinished calls does not say what the finished ones were. A few may be broadcasts,
 * which their root finishes before the others make them. */
#define MOST_CALLS_AHEAD 8

/* A group as the whole job knows it. */
struct group {
    const struct process_group *listed; /* by one of its ranks */
    struct rank_numbers seen;           /* the ranks that name it, if it lists none */
    int64_t most_finished;
    int64_t least_made;
    int32_t finisher; /* the numbers of the ranks that those two are from */
    int32_t laggard;
};

struct finder {
    struct waits waits;
    enum call_source source;
    VECTOR(struct group) groups;
    struct names group_names;
    struct map group_indices;
    struct map wait_indices;
};

static const struct process_group *group_of(const struct rank *rank, const struct call *call)
{
    return (size_t)call->group < rank->groups.count ? &rank->groups.at[call->group] : NULL;
}

bool waits_same_group(const struct rank *a, const struct call *in_a, const struct rank *b,
                      const struct call *in_b)
{
    const struct process_group *left = group_of(a, in_a);
    const struct process_group *right = group_of(b, in_b);
    if (left == NULL || right == NULL) {
        return left == right;
    }
    return left->member_list == right->member_list &&
           strcmp(names_text(&a->names, left->name), names_text(&b->names, right->name)) == 0;
}

/* Groups that were split from one may share its name, so the members count too. */
static size_t find_group(struct finder *finder, const struct rank *rank,
                         const struct process_group *listed)
{
    const name_id name = names_carry(&finder->group_names, &rank->names, listed->name);
    const size_t index = map_number(&finder->group_indices, map_key(name, listed->member_list));
    if (index >= finder->groups.count) {
        VECTOR_PUSH(&finder->groups, (struct group){.listed = listed, .least_made = INT64_MAX});
    }
    return index;
}

static bool is_numbered_collective(const struct rank *rank, const struct call *call)
{
    return call->kind == CALL_COLLECTIVE && call->sequence != UNKNOWN &&
           group_of(rank, call) != NULL;
}

/* Notes how far a rank has come in each of its groups. */
static void add_progress(struct finder *finder, const struct rank *rank, bool is_cut)
{
    struct progress_in_group {
        int64_t made;
        int64_t finished;
    } *own = memory_alloc(rank->groups.count, sizeof *own);
    for (size_t i = 0; i < rank->calls.count && finder->source == CALLS_DUMPED; i++) {
        const struct call *call = &rank->calls.at[i];
        if (!is_numbered_collective(rank, call)) {
            continue;
        }
        struct progress_in_group *progress = &own[call->group];
        if (progress->made == 0) {
            progress->finished = quantity_add(call->sequence, -1 - MOST_CALLS_AHEAD);
        }
        progress->made = quantity_max(progress->made, call->sequence);
        if (!call->unfinished && operation_needs_all(call->operation)) {
            progress->finished = quantity_max(progress->finished, call->sequence);
        }
    }
    for (size_t i = 0; i < rank->groups.count; i++) {
        const size_t index = find_group(finder, rank, &rank->groups.at[i]);
        struct group *group = &finder->groups.at[index];
        if (group->listed->members.count == 0) {
            VECTOR_PUSH(&group->seen, rank->place.rank);
        }
        if (own[i].finished > group->most_finished) {
            group->most_finished = own[i].finished;
            group->finisher = rank->place.rank;
        }
        if (!is_cut && own[i].made > 0 && own[i].made < group->least_made) {
            group->least_made = own[i].made;
            group->laggard = rank->place.rank;
        }
    }
    free(own);
}

static const struct call *find_timed_out(const struct rank *rank)
{
    const struct call *longest = NULL;
    int64_t longest_ns = 0;
    int64_t next_longest_ns = 0;
    int64_t last_start_ns = rank->items.count > 0 ? VECTOR_LAST(&rank->items).start_ns : INT64_MIN;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const int64_t length_ns = call->end_ns - call->start_ns;
        last_start_ns = quantity_max(last_start_ns, call->start_ns);
        if (call->kind != CALL_WAIT && length_ns > longest_ns) {
            longest = call;
            longest_ns = length_ns;
        }
    }
    /* Calls that were open beside it timed out with it. */
    for (size_t i = 0; longest != NULL && i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->end_ns <= longest->start_ns) {
            next_longest_ns = quantity_max(next_longest_ns, call->end_ns - call->start_ns);
        }
    }
    const bool timed_out = longest_ns >= LEAST_TIMEOUT_NS &&
                           longest_ns / TIMEOUT_FACTOR >= next_longest_ns &&
                           last_start_ns < longest->end_ns;
    return timed_out ? longest : NULL;
}

static const struct call *find_oldest_unfinished(const struct rank *rank)
{
    /* A profiler that was merely stopped leaves unfinished calls too. */
    for (size_t i = 0; i < rank->calls.count && rank->calls_from != CALLS_TRACED; i++) {
        if (rank->calls.at[i].unfinished) {
            return &rank->calls.at[i];
        }
    }
    return NULL;
}

static size_t count_calls(const struct rank *rank, int64_t step)
{
    size_t count = 0;
    for (size_t i = 0; i < rank->calls.count; i++) {
        count += rank->calls.at[i].step == step;
    }
    return count;
}

/* Whether a rank made fewer calls in a step than in the one before. */
static bool stops_short(const struct job *job, const struct rank *rank, int64_t step)
{
    size_t index = 0;
    BISECT(index, job->steps.count, job->steps.at[index] < step);
    return index > 0 && count_calls(rank, step) < count_calls(rank, job->steps.at[index - 1]);
}

/* A long last call is only a slow one, unless it never ended, lacks a partner, or some rank's step
 * is cut short. */
static void add_timeouts(struct waits *waits)
{
    const struct job *job = waits->job;
    const bool whole = job->complete && job->world_size <= (int64_t)job->ranks.count;
    const struct call **calls = memory_alloc(job->ranks.count, sizeof(const struct call *));
    const struct call *any = NULL;
    bool hung = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        calls[i] = find_timed_out(job->ranks.at[i]);
        any = calls[i] != NULL ? calls[i] : any;
        hung |= calls[i] != NULL && calls[i]->unfinished;
        hung |= calls[i] != NULL && whole && job->ranks.count > 1 && !calls[i]->matched &&
                (calls[i]->group != UNKNOWN || call_kind_is_transfer(calls[i]->kind));
    }
    for (size_t i = 0; i < job->ranks.count && any != NULL && !hung; i++) {
        hung = stops_short(job, job->ranks.at[i], any->step);
    }
    for (size_t i = 0; i < job->ranks.count && hung; i++) {
        waits->ranks[i].call = calls[i];
    }
    free((void *)calls);
}

/* Where a call's members are not known, it may wait for any rank that is in no call or absent. */
static void await_the_silent(const struct waits *waits, struct wait *wait)
{
    const struct job *job = waits->job;
    const int64_t highest = VECTOR_LAST(&job->ranks)->place.rank;
    const int64_t size = quantity_max(job->world_size, highest + 1);
    /* With most ranks absent, the files are a part of the job and their absence means nothing. */
    const bool lists_absent = size <= 2 * (int64_t)job->ranks.count;
    int32_t next = 0;
    for (size_t i = 0; i <= job->ranks.count; i++) {
        const int64_t number = i < job->ranks.count ? job->ranks.at[i]->place.rank : size;
        while (lists_absent && next < number) {
            VECTOR_PUSH(&wait->awaited, next++);
        }
        next++;
        if (i < job->ranks.count && waits->ranks[i].call == NULL) {
            VECTOR_PUSH(&wait->awaited, (int32_t)number);
        }
    }
}

enum arrival { NOT_ARRIVED, IN_CALL, PAST_CALL };

/* Where a member stands towards a collective; its part in it goes into the wait. */
static enum arrival find_arrival(const struct finder *finder, struct wait *wait, size_t index)
{
    const struct job *job = finder->waits.job;
    const struct rank *waiter = job->ranks.at[wait->rank];
    const struct call *wanted = finder->waits.ranks[wait->rank].call;
    const struct rank *rank = job->ranks.at[index];
    const struct call *head = finder->waits.ranks[index].call;
    if (finder->source == CALLS_TRACED || wanted->sequence == UNKNOWN) {
        return head != NULL && head->kind == CALL_COLLECTIVE &&
                       waits_same_group(rank, head, waiter, wanted)
                   ? IN_CALL
                   : NOT_ARRIVED;
    }
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->kind != CALL_COLLECTIVE || call->sequence < wanted->sequence ||
            !waits_same_group(rank, call, waiter, wanted)) {
            continue;
        }
        if (call->sequence > wanted->sequence) {
            return PAST_CALL;
        }
        VECTOR_PUSH(&wait->calls, (struct call_ref){(int32_t)index, (int32_t)i});
        return call == head ? IN_CALL : call->unfinished ? NOT_ARRIVED : PAST_CALL;
    }
    return NOT_ARRIVED;
}

static void fill_collective(struct finder *finder, struct wait *wait, const struct group *group)
{
    const struct job *job = finder->waits.job;
    const bool listed = group->listed->members.count > 0;
    const int32_t *members = listed ? group->listed->members.at : group->seen.at;
    const size_t count = listed ? group->listed->members.count : group->seen.count;
    size_t past = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t index = job_find_rank(job, members[i]);
        const enum arrival arrival =
            index == SIZE_MAX ? NOT_ARRIVED : find_arrival(finder, wait, index);
        if (arrival == NOT_ARRIVED) {
            VECTOR_PUSH(&wait->awaited, members[i]);
        } else if (arrival == PAST_CALL) {
            wait->finished_by = members[i];
            past++;
        }
    }
    if (past + 1 < count && !operation_needs_all(finder->waits.ranks[wait->rank].call->operation)) {
        wait->finished_by = UNKNOWN;
    }
}

/* The number of the rank at a transfer's other end, or UNKNOWN. */
static int32_t peer_of(const struct rank *rank, const struct call *call, int32_t peer)
{
    const struct process_group *group = group_of(rank, call);
    return group != NULL && (size_t)peer < group->members.count ? group->members.at[peer] : UNKNOWN;
}

/* The transfers that were posted as one batch with a rank's oldest unfinished call. */
static bool is_in_batch(const struct rank *rank, const struct call *head, const struct call *call)
{
    return head != NULL && call < rank->calls.at + rank->calls.count &&
           call_kind_is_transfer(call->kind) &&
           (call == head || (call->unfinished && call->group == head->group &&
                             call->sequence == head->sequence && call->sequence != UNKNOWN));
}

/* Whether the rank with a number is in the other end of a transfer. */
static bool is_at_other_end(const struct waits *waits, int32_t number, const struct rank *waiter,
                            const struct call *wanted)
{
    const size_t index = job_find_rank(waits->job, number);
    if (index == SIZE_MAX) {
        return false;
    }
    const struct rank *rank = waits->job->ranks.at[index];
    const struct call *head = waits->ranks[index].call;
    for (const struct call *call = head; is_in_batch(rank, head, call); call++) {
        if (call->kind != wanted->kind && peer_of(rank, call, call->peer) == waiter->place.rank &&
            waits_same_group(rank, call, waiter, wanted)) {
            return true;
        }
    }
    return false;
}

/* A trace may name no peers. Then it is whoever the same call of the step before was matched with,
 * or else either neighbour in the pipeline. */
static void await_likely_peers(const struct waits *waits, struct wait *wait,
                               const struct call *head)
{
    const struct job *job = waits->job;
    const struct rank *rank = job->ranks.at[wait->rank];
    const struct call *first = head;
    while (first > rank->calls.at && first[-1].step == head->step) {
        first--;
    }
    const size_t before = first > rank->calls.at ? count_calls(rank, first[-1].step) : 0;
    if (before > (size_t)(head - first) && before <= (size_t)(first - rank->calls.at)) {
        const struct call *same = head - before;
        if (same->matched && same->kind == head->kind) {
            VECTOR_PUSH(&wait->awaited, job->ranks.at[same->partner.rank]->place.rank);
            return;
        }
    }
    for (size_t i = 0; i < job->ranks.count && rank->place.pp_rank != UNKNOWN; i++) {
        const struct place *other = &job->ranks.at[i]->place;
        if (other->pp_rank != UNKNOWN && abs(other->pp_rank - rank->place.pp_rank) == 1 &&
            other->dp_rank == rank->place.dp_rank && other->tp_rank == rank->place.tp_rank &&
            other->cp_rank == rank->place.cp_rank) {
            VECTOR_PUSH(&wait->awaited, other->rank);
        }
    }
    wait->is_guess = true;
    const int32_t at = rank->place.pp_rank;
    if (at == UNKNOWN || wait->awaited.count < (size_t)(at > 0) + (at != job->pp_size - 1)) {
        await_the_silent(waits, wait);
    }
}

static void fill_transfer(const struct waits *waits, struct wait *wait)
{
    const struct rank *rank = waits->job->ranks.at[wait->rank];
    const struct call *head = waits->ranks[wait->rank].call;
    bool named = false;
    for (const struct call *call = head; is_in_batch(rank, head, call); call++) {
        for (size_t i = 0; i < (call->kind == CALL_BATCH ? call->move_count : 1); i++) {
            const int32_t peer =
                peer_of(rank, call, call->kind == CALL_BATCH ? call->moves[i].peer : call->peer);
            named |= peer != UNKNOWN;
            if (peer != UNKNOWN && !is_at_other_end(waits, peer, rank, call)) {
                VECTOR_PUSH(&wait->awaited, peer);
            }
        }
    }
    if (!named) {
        await_likely_peers(waits, wait, head);
    }
}

static void add_wait(struct finder *finder, size_t index)
{
    struct waits *waits = &finder->waits;
    const struct rank *rank = waits->job->ranks.at[index];
    const struct call *call = waits->ranks[index].call;
    const struct process_group *listed = group_of(rank, call);
    const size_t group = listed != NULL ? find_group(finder, rank, listed) : SIZE_MAX;
    const bool is_transfer = call_kind_is_transfer(call->kind) && finder->source != CALLS_LOGGED;
    /* Calls about which nothing is known all wait for the same ranks, and so share one wait. */
    const uint64_t key = is_transfer ? hash_mix(1, index)
                         : listed != NULL && call->kind == CALL_COLLECTIVE
                             ? hash_mix(hash_mix(2, group), (uint64_t)call->sequence)
                             : 0;
    waits->ranks[index].wait = map_number(&finder->wait_indices, key);
    if (waits->ranks[index].wait < waits->list.count) {
        return;
    }
    struct wait wait = {.rank = index, .finished_by = UNKNOWN};
    if (is_transfer) {
        fill_transfer(waits, &wait);
    } else if (key != 0) {
        fill_collective(finder, &wait, &finder->groups.at[group]);
    }
    /* A log shows one call of a rank, so a later one does not show that this one was finished. */
    wait.finished_by = finder->source == CALLS_DUMPED ? wait.finished_by : UNKNOWN;
    if (wait.awaited.count == 0 && wait.finished_by == UNKNOWN &&
        (listed == NULL || listed->members.count == 0)) {
        await_the_silent(waits, &wait);
    }
    VECTOR_PUSH(&waits->list, wait);
}

struct waits waits_find(const struct job *job)
{
    struct finder finder = {
        .waits = {.job = job,
                  .ranks = memory_alloc(job->ranks.count, sizeof(struct waiting_rank)),
                  .later_rank = UNKNOWN,
                  .earlier_rank = UNKNOWN},
        .source = job->ranks.count > 0 ? job->ranks.at[0]->calls_from : CALLS_TRACED};
    struct waits *waits = &finder.waits;
    struct names cut = {0};
    for (size_t i = 0; i < job->problems.list.count && finder.source == CALLS_DUMPED; i++) {
        const struct problem *problem = &job->problems.list.at[i];
        if (problem->kind == PROBLEM_TRUNCATED_FILE || problem->kind == PROBLEM_BAD_RECORD ||
            problem->kind == PROBLEM_OVER_LIMIT) {
            names_intern_text(&cut, problem->file);
        }
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const char *file = rank_file(rank, 0);
        name_id id = NAME_EMPTY;
        const bool is_cut = names_find(&cut, file, strlen(file), &id) && id != NAME_EMPTY;
        waits->ranks[i] = (struct waiting_rank){find_oldest_unfinished(rank), NO_WAIT, is_cut};
        add_progress(&finder, rank, is_cut);
    }
    names_free(&cut);
    if (finder.source == CALLS_TRACED && job->nature == JOB_MEASURED) {
        add_timeouts(waits);
    }
    for (size_t i = 0; i < finder.groups.count && waits->later_rank == UNKNOWN; i++) {
        const struct group *group = &finder.groups.at[i];
        if (group->most_finished > group->least_made) {
            waits->later_rank = group->finisher;
            waits->earlier_rank = group->laggard;
        }
    }
    for (size_t i = 0; i < job->ranks.count && waits->later_rank == UNKNOWN; i++) {
        if (waits->ranks[i].call != NULL) {
            add_wait(&finder, i);
        }
    }
    for (size_t i = 0; i < finder.groups.count; i++) {
        VECTOR_FREE(&finder.groups.at[i].seen);
    }
    VECTOR_FREE(&finder.groups);
    names_free(&finder.group_names);
    map_free(&finder.group_indices);
    map_free(&finder.wait_indices);
    return *waits;
}

void waits_free(struct waits *waits)
{
    for (size_t i = 0; i < waits->list.count; i++) {
        VECTOR_FREE(&waits->list.at[i].awaited);
        VECTOR_FREE(&waits->list.at[i].calls);
    }
    VECTOR_FREE(&waits->list);
    free(waits->ranks);
}
