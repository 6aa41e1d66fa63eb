#include "analysis/diagnose/hang.h"

#include "analysis/diagnose/waits.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>

/* Training repeats itself, so a rank's earlier calls foretell its next. This many calls before it
 * place one within a step, and keep the cost linear. */
#define MOST_CONTEXT 32

/* How many calls a rank may make after leaving one out, before it has to wait for somebody. */
#define MOST_CALLS_SINCE_SKIP 16

struct judge {
    const struct job *job;
    struct waits waits;
    struct hang hang;
    struct map suspected; /* by number */
    struct buffer text;   /* the reason in the making */
};

const char *hang_verdict_name(enum hang_verdict verdict)
{
    static const char *const names[] = {"none",   "running", "cycle",   "stuck",
                                        "behind", "missing", "mismatch"};
    return names[verdict];
}

/* "all_reduce #7 of group 2 (tp)", and with `tensors` what it was given. */
static void describe_call(struct buffer *text, const struct rank *rank, const struct call *call,
                          bool tensors)
{
    buffer_add_text(text, names_text(&rank->names, call->name));
    if (call->sequence != UNKNOWN && call->kind == CALL_COLLECTIVE) {
        buffer_format(text, " #%" PRId64, call->sequence);
    }
    if ((size_t)call->group < rank->groups.count) {
        const struct process_group *group = &rank->groups.at[call->group];
        if (group->name != NAME_EMPTY) {
            buffer_format(text, " of group %s", names_text(&rank->names, group->name));
        }
        if (group->description != NAME_EMPTY) {
            buffer_format(text, " (%s)", names_text(&rank->names, group->description));
        }
    }
    if (rank->calls_from == CALLS_TRACED) {
        buffer_format(text, " in step %" PRId64, call->step);
    }
    if (tensors && call->tensors != NAME_EMPTY) {
        buffer_format(text, " on %s", names_text(&rank->names, call->tensors));
    }
    if (call->frame != NAME_EMPTY) {
        buffer_format(text, " in %s", names_text(&rank->names, call->frame));
    }
}

/* "rank 2 waits for it in all_reduce #7". */
static void describe_waiter(struct judge *judge, const struct wait *wait)
{
    const struct rank *rank = judge->job->ranks.at[wait->rank];
    buffer_format(&judge->text, "rank %d %s in ", rank->place.rank,
                  rank->calls_from == CALLS_LOGGED ? "timed out" : "waits for it");
    describe_call(&judge->text, rank, judge->waits.ranks[wait->rank].call, false);
}

static bool is_suspect(const struct judge *judge, int32_t number)
{
    return map_get(&judge->suspected, (uint32_t)number) != MAP_ABSENT;
}

/* Takes the reason from the judge's text. The first reason for a rank stands. */
static void suspect(struct judge *judge, int32_t number, enum hang_verdict fault)
{
    if (is_suspect(judge, number)) {
        buffer_cut(&judge->text, 0);
        return;
    }
    map_put(&judge->suspected, (uint32_t)number, 0);
    VECTOR_PUSH(&judge->hang.suspects,
                (struct hang_suspect){number, fault, buffer_take(&judge->text)});
    const size_t index = job_find_rank(judge->job, number);
    if (index != SIZE_MAX) {
        judge->hang.ranks[index].fault = fault;
    }
    judge->hang.verdict = fault > judge->hang.verdict ? fault : judge->hang.verdict;
}

static bool is_same_call(const struct call *a, const struct call *b)
{
    return a->name == b->name && a->group == b->group && a->peer == b->peer &&
           a->tensors == b->tensors;
}

/* What the rank did before, in place of the call at `index`, when the calls leading up to it were
 * most like these; or NULL if that was the same call, or there is no such time. */
static const struct call *find_usual_call(const struct rank *rank, size_t index)
{
    const struct call *calls = rank->calls.at;
    const struct call *usual = NULL;
    size_t longest = 0;
    for (size_t at = index; at-- > 0 && longest < MOST_CONTEXT;) {
        size_t length = 0;
        while (length < at && length < MOST_CONTEXT &&
               is_same_call(&calls[at - 1 - length], &calls[index - 1 - length])) {
            length++;
        }
        if (length > longest || (length == longest && is_same_call(&calls[at], &calls[index]))) {
            longest = length;
            usual = &calls[at];
        }
    }
    return longest > 0 && !is_same_call(usual, &calls[index]) ? usual : NULL;
}

/* Equal for the parts of one collective that agree. Those of some operations rightly differ. */
static uint64_t sort_of_call(const struct job *job, struct call_ref ref, struct names *texts)
{
    const struct rank *rank = job->ranks.at[ref.rank];
    const struct call *call = &rank->calls.at[ref.call];
    const bool may_differ = call->operation == OPERATION_ALL_TO_ALL ||
                            call->operation == OPERATION_GATHER ||
                            call->operation == OPERATION_SCATTER;
    return map_key(names_carry(texts, &rank->names, call->name),
                   may_differ ? NAME_EMPTY : names_carry(texts, &rank->names, call->tensors));
}

static void blame_difference(struct judge *judge, struct call_ref own, struct call_ref other,
                             const char *evidence)
{
    const struct rank *rank = judge->job->ranks.at[own.rank];
    const struct rank *peer = judge->job->ranks.at[other.rank];
    const struct call *call = &peer->calls.at[other.call];
    buffer_add_text(&judge->text, "calls ");
    describe_call(&judge->text, rank, &rank->calls.at[own.call], true);
    buffer_format(&judge->text, ", where rank %d calls %s%s%s; %s", peer->place.rank,
                  names_text(&peer->names, call->name), call->tensors != NAME_EMPTY ? " on " : "",
                  names_text(&peer->names, call->tensors), evidence);
    suspect(judge, rank->place.rank, HANG_MISMATCH);
}

static bool is_unusual(const struct job *job, struct call_ref ref)
{
    return find_usual_call(job->ranks.at[ref.rank], (size_t)ref.call) != NULL;
}

/* Blames those outside the majority; without one, those that broke their habit; else all. */
static void find_mismatch(struct judge *judge, const struct wait *wait)
{
    const size_t count = wait->calls.count;
    const struct call_ref *calls = wait->calls.at;
    struct names texts = {0};
    uint64_t *sorts = memory_alloc(count, sizeof *sorts);
    size_t common = 0; /* a call of the majority, if there is one */
    size_t lead = 0;
    for (size_t i = 0; i < count; i++) {
        sorts[i] = sort_of_call(judge->job, calls[i], &texts);
        common = lead == 0 ? i : common;
        lead = sorts[i] == sorts[common] ? lead + 1 : lead - 1;
    }
    size_t agreeing = 0;
    size_t odd = 0;
    for (size_t i = 0; i < count; i++) {
        agreeing += sorts[i] == sorts[common];
        odd = sorts[i] != sorts[common] ? i : odd;
    }
    const bool has_majority = 2 * agreeing > count;
    size_t unusual = 0;
    for (size_t i = 0; i < count && !has_majority; i++) {
        unusual += is_unusual(judge->job, calls[i]);
    }
    const bool by_habit = unusual > 0 && unusual < count;
    for (size_t i = 0; i < count && agreeing < count; i++) {
        const struct call_ref other = calls[sorts[i] == sorts[common] ? odd : common];
        if (has_majority && sorts[i] != sorts[common]) {
            blame_difference(judge, calls[i], other, "so do most of the group");
        } else if (by_habit && is_unusual(judge->job, calls[i])) {
            blame_difference(judge, calls[i], other, "it did otherwise in earlier steps");
        } else if (!has_majority && !by_habit) {
            blame_difference(judge, calls[i], other, "no earlier step shows which is right");
        }
    }
    free(sorts);
    names_free(&texts);
}

static void find_behind(struct judge *judge)
{
    for (size_t i = 0; i < judge->job->ranks.count; i++) {
        const struct waiting_rank *waiting = &judge->waits.ranks[i];
        const struct wait *wait =
            waiting->wait != NO_WAIT ? &judge->waits.list.at[waiting->wait] : NULL;
        if (wait == NULL || wait->finished_by == UNKNOWN) {
            continue;
        }
        /* Where the members disagree, one may finish what leaves the others waiting. */
        bool explained = false;
        for (size_t j = 0; j < wait->calls.count && judge->hang.verdict == HANG_MISMATCH; j++) {
            explained |= judge->hang.ranks[wait->calls.at[j].rank].fault == HANG_MISMATCH;
        }
        if (!explained) {
            buffer_add_text(&judge->text, "fell behind: it is still in ");
            describe_call(&judge->text, judge->job->ranks.at[i], waiting->call, false);
            buffer_format(&judge->text, ", which rank %d has finished", wait->finished_by);
            suspect(judge, judge->job->ranks.at[i]->place.rank, HANG_BEHIND);
        }
    }
}

static void blame_silence(struct judge *judge, const struct wait *wait, int32_t number)
{
    static const char *const absences[] = {"left no trace", "left no dump", "logged nothing"};
    const enum call_source source = judge->job->ranks.at[wait->rank]->calls_from;
    const size_t index = job_find_rank(judge->job, number);
    buffer_format(&judge->text, "%s, while ",
                  index == SIZE_MAX        ? absences[source]
                  : source == CALLS_LOGGED ? "logged no timeout"
                                           : "is in no recorded call");
    describe_waiter(judge, wait);
    const struct rank *rank = index != SIZE_MAX ? judge->job->ranks.at[index] : NULL;
    if (rank != NULL && rank->calls.count > 0) {
        buffer_add_text(&judge->text, "; its own last call was ");
        describe_call(&judge->text, rank, &VECTOR_LAST(&rank->calls), false);
    }
    suspect(judge, number, rank == NULL ? HANG_MISSING : HANG_STUCK);
}

/* Blames the ranks that are awaited and in no call. Where the absent ones outnumber the files,
 * those are only a part of the job; and most ranks' logs may end before their own timeouts do.
 * Returns how many were spared for that. */
static size_t find_silent(struct judge *judge)
{
    const struct job *job = judge->job;
    struct map silent = {0};
    VECTOR(size_t) first_waits = {0};
    struct rank_numbers numbers = {0};
    size_t absent = 0;
    for (size_t i = 0; i < judge->waits.list.count; i++) {
        const struct wait *wait = &judge->waits.list.at[i];
        for (size_t j = 0; j < wait->awaited.count && wait->finished_by == UNKNOWN; j++) {
            const size_t index = job_find_rank(job, wait->awaited.at[j]);
            if ((index == SIZE_MAX || judge->waits.ranks[index].call == NULL) &&
                map_number(&silent, (uint32_t)wait->awaited.at[j]) >= numbers.count) {
                VECTOR_PUSH(&numbers, wait->awaited.at[j]);
                VECTOR_PUSH(&first_waits, i);
                absent += index == SIZE_MAX;
            }
        }
    }
    const bool spares_all = numbers.count > 0 && job->ranks.at[0]->calls_from == CALLS_LOGGED &&
                            2 * numbers.count > job->ranks.count + absent;
    size_t spared = 0;
    for (size_t i = 0; i < numbers.count; i++) {
        if (spares_all ||
            (absent > job->ranks.count && job_find_rank(job, numbers.at[i]) == SIZE_MAX)) {
            spared++;
        } else {
            blame_silence(judge, &judge->waits.list.at[first_waits.at[i]], numbers.at[i]);
        }
    }
    map_free(&silent);
    VECTOR_FREE(&first_waits);
    VECTOR_FREE(&numbers);
    return spared;
}

/* Blames a rank that went on to another call where earlier steps have the one that is awaited. */
static void find_skip(struct judge *judge, const struct wait *wait, size_t index)
{
    const struct rank *waiter = judge->job->ranks.at[wait->rank];
    const struct call *wanted = judge->waits.ranks[wait->rank].call;
    const struct rank *rank = judge->job->ranks.at[index];
    const size_t head = (size_t)(judge->waits.ranks[index].call - rank->calls.at);
    for (size_t at = head + 1; at-- > 0 && head - at <= MOST_CALLS_SINCE_SKIP;) {
        const struct call *usual = find_usual_call(rank, at);
        if (usual != NULL && waits_same_group(rank, usual, waiter, wanted)) {
            buffer_add_text(&judge->text, "left out a call that its earlier steps made, or put it "
                                          "off: it is in ");
            describe_call(&judge->text, rank, &rank->calls.at[head], false);
            buffer_add_text(&judge->text, ", while ");
            describe_waiter(judge, wait);
            suspect(judge, rank->place.rank, HANG_CYCLE);
            return;
        }
    }
}

/* The wait of the rank with a number, or NO_WAIT. */
static size_t wait_of(const struct judge *judge, int32_t number)
{
    const size_t index = job_find_rank(judge->job, number);
    return index != SIZE_MAX ? judge->waits.ranks[index].wait : NO_WAIT;
}

/* The wait that the first rank awaited in one is in itself, or NO_WAIT. */
static size_t next_wait(const struct judge *judge, size_t wait)
{
    const struct wait *own = &judge->waits.list.at[wait];
    return own->awaited.count > 0 && !own->is_guess ? wait_of(judge, own->awaited.at[0]) : NO_WAIT;
}

/* A wait from which following the waits comes back to it, or NO_WAIT. */
static size_t find_wait_in_cycle(const struct judge *judge)
{
    size_t *reached_from = memory_alloc(judge->waits.list.count, sizeof *reached_from);
    size_t found = NO_WAIT;
    for (size_t first = 0; first < judge->waits.list.count && found == NO_WAIT; first++) {
        size_t at = first;
        for (; at != NO_WAIT && reached_from[at] == 0; at = next_wait(judge, at)) {
            reached_from[at] = first + 1;
        }
        found = at != NO_WAIT && reached_from[at] == first + 1 ? at : NO_WAIT;
    }
    free(reached_from);
    return found;
}

/* Without a habit that was broken, the suspects are the fewest ranks that hold up a call of it. */
static void blame_cycle(struct judge *judge, size_t first)
{
    size_t fewest = SIZE_MAX;
    for (int pass = 0; pass < 2; pass++) {
        size_t at = first;
        do {
            const struct wait *wait = &judge->waits.list.at[at];
            fewest = wait->awaited.count < fewest ? wait->awaited.count : fewest;
            for (size_t i = 0; pass == 1 && wait->awaited.count == fewest && i < fewest; i++) {
                buffer_add_text(&judge->text, "is in a cycle of waits, and no earlier step shows "
                                              "who began it: ");
                describe_waiter(judge, wait);
                suspect(judge, wait->awaited.at[i], HANG_CYCLE);
            }
            at = next_wait(judge, at);
        } while (at != first);
    }
}

static void find_cycle(struct judge *judge)
{
    const size_t in_cycle = find_wait_in_cycle(judge);
    for (size_t i = 0; i < judge->waits.list.count && in_cycle != NO_WAIT; i++) {
        const struct wait *wait = &judge->waits.list.at[i];
        for (size_t j = 0; j < wait->awaited.count; j++) {
            if (wait_of(judge, wait->awaited.at[j]) != NO_WAIT) {
                find_skip(judge, wait, job_find_rank(judge->job, wait->awaited.at[j]));
            }
        }
    }
    if (in_cycle != NO_WAIT && judge->hang.suspects.count == 0) {
        blame_cycle(judge, in_cycle);
    }
}

/* A suspect, if the wait is for one or the others in it disagree with one; else the first awaited.
 */
static int32_t choose_awaited(const struct judge *judge, const struct wait *wait)
{
    for (size_t i = 0; i < wait->calls.count; i++) {
        const size_t index = (size_t)wait->calls.at[i].rank;
        if (judge->hang.ranks[index].fault == HANG_MISMATCH) {
            return judge->job->ranks.at[index]->place.rank;
        }
    }
    for (size_t i = 0; i < wait->awaited.count; i++) {
        if (is_suspect(judge, wait->awaited.at[i])) {
            return wait->awaited.at[i];
        }
    }
    return wait->awaited.count > 0 && wait->finished_by == UNKNOWN ? wait->awaited.at[0] : UNKNOWN;
}

static void fill_ranks(struct judge *judge)
{
    struct rank_numbers chosen = {0};
    for (size_t i = 0; i < judge->waits.list.count; i++) {
        VECTOR_PUSH(&chosen, choose_awaited(judge, &judge->waits.list.at[i]));
    }
    for (size_t i = 0; i < judge->job->ranks.count; i++) {
        const struct waiting_rank *waiting = &judge->waits.ranks[i];
        const int32_t awaited = waiting->wait < chosen.count ? chosen.at[waiting->wait] : UNKNOWN;
        judge->hang.ranks[i].call = waiting->call;
        judge->hang.ranks[i].waits_for =
            awaited != judge->job->ranks.at[i]->place.rank ? awaited : UNKNOWN;
    }
    VECTOR_FREE(&chosen);
}

static void say_who(struct judge *judge)
{
    const struct hang *hang = &judge->hang;
    struct rank_numbers numbers = {0};
    const struct hang_suspect *worst = hang->suspects.at;
    for (size_t i = 0; i < hang->suspects.count; i++) {
        VECTOR_PUSH(&numbers, hang->suspects.at[i].rank);
        worst = hang->suspects.at[i].fault > worst->fault ? &hang->suspects.at[i] : worst;
    }
    if (numbers.count == 1) {
        buffer_format(&judge->text, "Rank %d hung the job: it %s.", worst->rank, worst->reason);
    } else {
        buffer_add_text(&judge->text, "The job hung, and the suspects are ranks ");
        job_describe_numbers(&judge->text, numbers.at, numbers.count);
        buffer_format(&judge->text, ". Rank %d %s.", worst->rank, worst->reason);
    }
    VECTOR_FREE(&numbers);
}

/* Gives the verdict where nobody is blamed. */
static void say_why_nobody(struct judge *judge, size_t spared)
{
    const struct waits *waits = &judge->waits;
    struct buffer *text = &judge->text;
    if (waits->later_rank != UNKNOWN) {
        judge->hang.verdict = HANG_RUNNING;
        buffer_format(text,
                      "No hang was found: the dumps are of different moments, since rank %d has "
                      "finished a collective that rank %d has not yet made.",
                      waits->later_rank, waits->earlier_rank);
        return;
    }
    if (waits->list.count == 0) {
        buffer_add_text(text, "No hang was found: no rank is in an unfinished call.");
        return;
    }
    const struct wait *wait = waits->list.at;
    for (size_t i = waits->list.count; i-- > 0;) {
        wait = waits->list.at[i].awaited.count == 0 ? &waits->list.at[i] : wait;
    }
    const struct rank *rank = judge->job->ranks.at[wait->rank];
    const bool dumped = rank->calls_from == CALLS_DUMPED;
    judge->hang.verdict = !dumped ? HANG_STUCK : spared > 0 ? HANG_MISSING : HANG_RUNNING;
    buffer_format(text, "No rank can be blamed. Rank %d is in ", rank->place.rank);
    describe_call(text, rank, waits->ranks[wait->rank].call, false);
    if (spared > 0) {
        buffer_format(text, ", and any of %s ranks that these files say nothing of may hold it up.",
                      quantity_count((int64_t)spared).text);
    } else {
        buffer_format(text, ", and no rank is known to be absent from it: %s.",
                      dumped ? "the job was running, or a link or a GPU failed"
                             : "a link or a GPU may have failed");
    }
}

static int compare_suspects(const void *a, const void *b)
{
    return COMPARE(((const struct hang_suspect *)a)->rank, ((const struct hang_suspect *)b)->rank);
}

struct hang hang_find(const struct job *job)
{
    struct judge judge = {.job = job, .waits = waits_find(job)};
    judge.hang.ranks = memory_alloc(job->ranks.count, sizeof *judge.hang.ranks);
    for (size_t i = 0; i < judge.waits.list.count; i++) {
        find_mismatch(&judge, &judge.waits.list.at[i]);
    }
    find_behind(&judge);
    const size_t spared = find_silent(&judge);
    if (judge.hang.suspects.count == 0 && spared == 0) {
        find_cycle(&judge);
    }
    fill_ranks(&judge);
    VECTOR_SORT(&judge.hang.suspects, compare_suspects);
    if (judge.hang.suspects.count > 0) {
        say_who(&judge);
    } else {
        say_why_nobody(&judge, spared);
    }
    judge.hang.message = buffer_take(&judge.text);
    map_free(&judge.suspected);
    waits_free(&judge.waits);
    return judge.hang;
}

void hang_free(struct hang *hang)
{
    for (size_t i = 0; i < hang->suspects.count; i++) {
        free(hang->suspects.at[i].reason);
    }
    VECTOR_FREE(&hang->suspects);
    free(hang->ranks);
    free(hang->message);
}
