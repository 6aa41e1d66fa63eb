#include "analysis/diagnose/hang.h"

#include "analysis/diagnose/waits.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>

/* Training repeats itself, so a rank's earlier calls foretell its next. A flight recorder keeps
 * 2,000, and looking no further back bounds the cost for traces. */
#define MOST_HISTORY 2048

/* Where under two steps are recorded, a shorter repeat than this may be that of a layer. */
#define LEAST_REPEAT 16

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

/* What the rank did, in place of the call at `index`, when the calls leading up to it were the same
 * for longest, and `*agreeing` for how many that was. If its calls do not repeat, it is that call.
 */
static const struct call *foretell(const struct rank *rank, size_t index, size_t *agreeing)
{
    const struct call *now = &rank->calls.at[index];
    const size_t count = index < MOST_HISTORY ? index : MOST_HISTORY;
    /* For each distance, how many calls before now equal those that far back: the Z algorithm. */
    size_t repeats[MOST_HISTORY];
    const struct call *usual = now;
    size_t longest = 0;
    for (size_t back = 1, from = 0, to = 0; back < count; back++) {
        size_t length = back >= to ? 0 : repeats[back - from];
        length = back + length > to && back < to ? to - back : length;
        while (back + length < count && is_same_call(now - 1 - length, now - 1 - length - back)) {
            length++;
        }
        repeats[back] = length;
        if (back + length > to) {
            from = back;
            to = back + length;
        }
        const bool counts = length >= back || (back + length == count && length >= LEAST_REPEAT);
        if (counts && (length > longest || (length == longest && is_same_call(now - back, now)))) {
            longest = length;
            usual = now - back;
        }
    }
    *agreeing = longest;
    return usual;
}

/* The call that a rank's habit had it make where, at `index` or shortly before, it made another; or
 * NULL. A habit counts only if it is older than any that the rank has kept since. */
static const struct call *find_call_left_out(const struct rank *rank, size_t index)
{
    size_t longest_kept = 0;
    for (size_t back = 0; back <= index && back <= MOST_CALLS_SINCE_SKIP; back++) {
        size_t agreeing = 0;
        const struct call *usual = foretell(rank, index - back, &agreeing);
        if (agreeing > longest_kept && !is_same_call(usual, &rank->calls.at[index - back])) {
            return usual;
        }
        longest_kept = agreeing > longest_kept ? agreeing : longest_kept;
    }
    return NULL;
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
    return find_call_left_out(job->ranks.at[ref.rank], (size_t)ref.call) != NULL;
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
            blame_difference(judge, calls[i], other,
                             "no earlier step of theirs settles which is right");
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
    static const char *const absences[] = {"has no trace among these files",
                                           "has no dump among these files", "is not in these logs"};
    const enum call_source source = judge->job->ranks.at[wait->rank]->calls_from;
    const size_t index = job_find_rank(judge->job, number);
    const bool is_cut = index != SIZE_MAX && judge->waits.ranks[index].is_cut;
    buffer_format(&judge->text, "%s, while ",
                  index == SIZE_MAX        ? absences[source]
                  : is_cut                 ? "has a dump that is cut or damaged"
                  : source == CALLS_LOGGED ? "logged no timeout"
                                           : "is in no recorded call");
    describe_waiter(judge, wait);
    const struct rank *rank = index != SIZE_MAX && !is_cut ? judge->job->ranks.at[index] : NULL;
    if (rank != NULL && rank->calls.count > 0) {
        buffer_add_text(&judge->text, ". Its own last call was ");
        describe_call(&judge->text, rank, &VECTOR_LAST(&rank->calls), false);
    }
    if (is_cut) {
        buffer_add_text(&judge->text, ". It may itself be waiting, in a call that the dump lacks");
    }
    suspect(judge, number, rank == NULL ? HANG_MISSING : HANG_STUCK);
}

static bool has_cut_member(const struct judge *judge, const struct rank *rank,
                           const struct call *call)
{
    for (size_t i = 0;
         (size_t)call->group < rank->groups.count && i < rank->groups.at[call->group].members.count;
         i++) {
        const size_t index = job_find_rank(judge->job, rank->groups.at[call->group].members.at[i]);
        if (index != SIZE_MAX && judge->waits.ranks[index].is_cut) {
            return true;
        }
    }
    return false;
}

/* A cut dump hides what its rank waits in, but not that another rank left that call out. */
static void find_departures(struct judge *judge)
{
    for (size_t i = 0; i < judge->job->ranks.count; i++) {
        const struct rank *rank = judge->job->ranks.at[i];
        const struct call *head = judge->waits.ranks[i].call;
        const struct call *usual =
            head != NULL ? find_call_left_out(rank, (size_t)(head - rank->calls.at)) : NULL;
        if (usual != NULL && has_cut_member(judge, rank, usual)) {
            buffer_add_text(&judge->text, "left out or changed a call that its earlier steps made "
                                          "with a rank whose dump is cut or damaged. It is in ");
            describe_call(&judge->text, rank, head, true);
            suspect(judge, rank->place.rank,
                    usual->group == head->group ? HANG_MISMATCH : HANG_CYCLE);
        }
    }
}

/* A call with a rank that died fails at once, and gloo marks it finished. So a rank that did
 * nothing after a collective with an absent one is taken for its victim. Returns whether it is. */
static bool blame_last_partner(struct judge *judge, const struct rank *rank)
{
    const struct call *last = rank->calls.count > 0 ? &VECTOR_LAST(&rank->calls) : NULL;
    if (last == NULL || last->kind != CALL_COLLECTIVE ||
        (size_t)last->group >= rank->groups.count) {
        return false;
    }
    const struct process_group *group = &rank->groups.at[last->group];
    int32_t absent = UNKNOWN;
    for (size_t i = 0; i < group->members.count; i++) {
        const size_t index = job_find_rank(judge->job, group->members.at[i]);
        if (index == SIZE_MAX ? absent != UNKNOWN : judge->waits.ranks[index].call != NULL) {
            return false;
        }
        absent = index == SIZE_MAX ? group->members.at[i] : absent;
    }
    if (absent != UNKNOWN) {
        buffer_format(
            &judge->text,
            "has no dump among these files. Rank %d, which others wait for, made no call after ",
            rank->place.rank);
        describe_call(&judge->text, rank, last, false);
        buffer_add_text(&judge->text,
                        ", which it shared with the suspect and which may have failed");
        suspect(judge, absent, HANG_MISSING);
    }
    return absent != UNKNOWN;
}

static int64_t began_ns(const struct judge *judge, const struct wait *wait)
{
    return job_time(judge->job, judge->job->ranks.at[wait->rank],
                    judge->waits.ranks[wait->rank].call->posted_ns);
}

/* A rank that is awaited and in no call, and the wait for it that began first. */
struct silent_rank {
    int32_t number;
    size_t index; /* or SIZE_MAX */
    const struct wait *wait;
};

/* Blames the silent ranks. But where the user chose ranks, or the absent ones outnumber the files,
 * those are only a part of the job; and most ranks' logs may end before their own timeouts do.
 * Returns how many it spared. */
static size_t find_silent(struct judge *judge)
{
    const struct job *job = judge->job;
    VECTOR(struct silent_rank) silent = {0};
    struct map by_number = {0};
    size_t absent = 0;
    size_t cut = 0;
    for (size_t i = 0; i < judge->waits.list.count; i++) {
        const struct wait *wait = &judge->waits.list.at[i];
        for (size_t j = 0; j < wait->awaited.count && wait->finished_by == UNKNOWN; j++) {
            const size_t index = job_find_rank(job, wait->awaited.at[j]);
            if (index != SIZE_MAX && judge->waits.ranks[index].call != NULL) {
                continue;
            }
            const size_t at = map_number(&by_number, (uint32_t)wait->awaited.at[j]);
            if (at >= silent.count) {
                VECTOR_PUSH(&silent, (struct silent_rank){wait->awaited.at[j], index, wait});
                absent += index == SIZE_MAX;
                cut += index != SIZE_MAX && judge->waits.ranks[index].is_cut;
            } else if (began_ns(judge, wait) < began_ns(judge, silent.at[at].wait)) {
                silent.at[at].wait = wait;
            }
        }
    }
    const bool spares_all = silent.count > 0 && job->ranks.at[0]->calls_from == CALLS_LOGGED &&
                            2 * silent.count > job->ranks.count + absent;
    if (judge->hang.suspects.count == 0 && cut > 0 && cut == silent.count) {
        find_departures(judge);
    }
    /* A cut dump may be of a rank that only waits, so any other suspect is likelier. */
    const bool spares_cut = judge->hang.suspects.count > 0 || silent.count > cut;
    /* Had an absent rank lived, others would be waiting for it too. */
    const bool may_have_died = absent == 0 && cut == 0 && silent.count > 0 && !job->is_choice &&
                               job->ranks.at[0]->calls_from == CALLS_DUMPED &&
                               job->world_size > (int64_t)job->ranks.count;
    size_t spared = 0;
    for (size_t i = 0; i < silent.count; i++) {
        const size_t index = silent.at[i].index;
        if (spares_all || (index == SIZE_MAX ? job->is_choice || absent > job->ranks.count
                                             : spares_cut && judge->waits.ranks[index].is_cut)) {
            spared++;
        } else if (!may_have_died || !blame_last_partner(judge, job->ranks.at[index])) {
            blame_silence(judge, silent.at[i].wait, silent.at[i].number);
        }
    }
    map_free(&by_number);
    VECTOR_FREE(&silent);
    return spared;
}

/* Blames a rank that went on to another call where earlier steps have the one that is awaited. */
static void find_skip(struct judge *judge, const struct wait *wait, size_t index)
{
    const struct rank *waiter = judge->job->ranks.at[wait->rank];
    const struct call *wanted = judge->waits.ranks[wait->rank].call;
    const struct rank *rank = judge->job->ranks.at[index];
    const size_t head = (size_t)(judge->waits.ranks[index].call - rank->calls.at);
    const struct call *usual = find_call_left_out(rank, head);
    if (usual != NULL && waits_same_group(rank, usual, waiter, wanted)) {
        buffer_add_text(&judge->text,
                        "left out a call that its earlier steps made, or put it off. It is in ");
        describe_call(&judge->text, rank, &rank->calls.at[head], false);
        buffer_add_text(&judge->text, ", while ");
        describe_waiter(judge, wait);
        suspect(judge, rank->place.rank, HANG_CYCLE);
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
        judge->hang.ranks[i].is_cut = waiting->is_cut;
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
    if (numbers.count == 1 && worst->fault == HANG_MISSING) {
        buffer_format(&judge->text, "The job hung, and the suspect is rank %d: it %s.", worst->rank,
                      worst->reason);
    } else if (numbers.count == 1) {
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
        size_t cut = 0;
        for (size_t i = 0; i < judge->job->ranks.count; i++) {
            cut += waits->ranks[i].is_cut;
        }
        if (judge->job->ranks.at[0]->has_summary && judge->job->nature == JOB_MEASURED) {
            buffer_add_text(text,
                            "This export shows no hang, but it does not keep which calls were "
                            "unfinished. Run rankline hang on the files that it was made from.");
        } else if (cut == 0) {
            buffer_add_text(text, "No hang was found: no rank is in an unfinished call.");
        } else {
            buffer_format(text,
                          "Whether the job hung cannot be told: no unfinished call was read, but "
                          "%zu of %zu dumps are cut or damaged.",
                          cut, judge->job->ranks.count);
        }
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
        buffer_format(text, ", and any of %s ranks that %s may hold it up.",
                      quantity_count((int64_t)spared).text,
                      judge->job->is_choice ? "were not loaded" : "these files say nothing of");
    } else {
        buffer_format(text, ", and no rank is known to be absent from it: %s.",
                      dumped ? "the job was running, or a link or a GPU failed"
                             : "either a rank that these files do not name never made the call, or "
                               "a link or a GPU failed");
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
