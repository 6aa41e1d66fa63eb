/* Who is waited for at collectives, and why. A rank is late because it spends longer than its
 * peers on something of its own, so a chain of waits ends at the rank with the most such time. */
#include "analysis/diagnose/findings.h"
#include "analysis/diagnose/hang.h"
#include "analysis/diagnose/roots.h"
#include "analysis/replay/arrivals.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MOST_SUSPECTS = 4,      /* each costs a pass over all ranks */
    FEWEST_STEPS_ALONE = 4, /* fewer are also cut up at collectives, to give more rounds */
    MOST_ROUNDS = 32,
};

/* Something explains an excess, or shares in it, from this part of it. */
#define EXPLAINS 0.5

struct lateness {
    struct diagnosis *diagnosis;
    struct rank_indices peers; /* the ranks that have every step; the rest index these */
    struct rounds own;         /* each one's time in each step, less waits and transfers */
    double *excess_ns;         /* of all that over the median rank's */
    double *caused_ns;         /* the mean waiting in the steps in which it had most */
    bool *is_named;
    int64_t *awaited_ns; /* by rank index: how long others waited where it came last */
    double scale;        /* from waiting that lateness would cause to what was measured */
};

static double own_time(const struct parts *parts)
{
    return (double)parts_total(parts) - (double)parts->ns[PART_WAIT] -
           (double)parts->ns[PART_TRANSFER];
}

static const struct rank_account *account_of(const struct lateness *lateness, size_t peer)
{
    return &lateness->diagnosis->accounts[lateness->peers.at[peer]];
}

/* The group in which a rank most exceeds the median one: in a step, or in all for SIZE_MAX. */
static enum part find_group(const struct lateness *lateness, size_t peer, size_t step,
                            double *excess_ns)
{
    const size_t count = lateness->peers.count;
    struct rounds times = rounds_make(PART_COUNT, count);
    for (size_t i = 0; i < count; i++) {
        const struct parts groups =
            diagnosis_groups(step == SIZE_MAX ? &lateness->diagnosis->totals[lateness->peers.at[i]]
                                              : &account_of(lateness, i)->steps.at[step].parts);
        for (enum part group = 0; group < PART_COUNT; group++) {
            rounds_of(&times, group)[i] = (double)groups.ns[group];
        }
    }
    enum part largest = GROUP_WORK;
    *excess_ns = 0;
    for (enum part group = 0; group < PART_COUNT; group++) {
        const double own_ns = rounds_of(&times, group)[peer];
        const double more_ns =
            own_ns > 0 ? own_ns - evidence_median(rounds_of(&times, group), count) : 0;
        largest = more_ns > *excess_ns ? group : largest;
        *excess_ns = fmax(*excess_ns, more_ns);
    }
    free(times.times);
    return largest;
}

/* The rank with most time of its own in a step, and by how much that exceeds the mean. */
static size_t find_latest(const struct rounds *own, size_t step, double *lead_ns)
{
    size_t latest = 0;
    double mean_ns = 0;
    for (size_t i = 0; i < own->ranks; i++) {
        mean_ns += rounds_of(own, i)[step] / (double)own->ranks;
        latest = rounds_of(own, i)[step] > rounds_of(own, latest)[step] ? i : latest;
    }
    *lead_ns = rounds_of(own, latest)[step] - mean_ns;
    return latest;
}

static void weigh_ranks(struct lateness *lateness)
{
    const size_t count = lateness->peers.count;
    lateness->own = rounds_make(count, lateness->diagnosis->measure.steps.count);
    double *totals_ns = memory_alloc(count, sizeof *totals_ns);
    for (size_t i = 0; i < count; i++) {
        for (size_t step = 0; step < lateness->own.count; step++) {
            rounds_of(&lateness->own, i)[step] =
                own_time(&account_of(lateness, i)->steps.at[step].parts);
            lateness->excess_ns[i] = totals_ns[i] += rounds_of(&lateness->own, i)[step];
        }
    }
    const double median_ns = evidence_median(totals_ns, count);
    free(totals_ns);
    for (size_t i = 0; i < count; i++) {
        lateness->excess_ns[i] -= median_ns;
    }
    double all_ns = 0;
    for (size_t step = 0; step < lateness->own.count; step++) {
        double lead_ns = 0;
        const size_t latest = find_latest(&lateness->own, step, &lead_ns);
        lateness->caused_ns[latest] += lead_ns;
        all_ns += lead_ns;
    }
    lateness->scale = fmin(1, lateness->diagnosis->mean_ns[PART_WAIT] / fmax(all_ns, 1));
}

struct instants {
    VECTOR_FIELDS(int64_t);
};

static struct instants find_collective_ends(const struct rank_account *account)
{
    struct instants ends = {0};
    for (size_t i = 0; i < account->rank->calls.count; i++) {
        const struct call *call = &account->rank->calls.at[i];
        if (call->kind == CALL_COLLECTIVE && call->matched &&
            call->step >= account->steps.at[0].number &&
            call->step <= VECTOR_LAST(&account->steps).number) {
            VECTOR_PUSH(&ends, call->end_ns);
        }
    }
    return ends;
}

/* Where all ranks make as many collectives, what lies between those is the same work on each. */
static bool is_slow_between_collectives(const struct lateness *lateness, size_t suspect)
{
    struct rounds rounds = {0};
    size_t calls = 0;
    bool alike = true;
    for (size_t i = 0; i < lateness->peers.count && alike; i++) {
        const struct rank_account *account = account_of(lateness, i);
        struct instants ends = find_collective_ends(account);
        if (i == 0) {
            calls = ends.count;
            rounds = rounds_make(lateness->peers.count, calls < MOST_ROUNDS ? calls : MOST_ROUNDS);
        }
        alike = ends.count == calls;
        struct interval round = {0, account->steps.at[0].time.start_ns};
        for (size_t j = 0; j < rounds.count && alike && calls > 0; j++) {
            round = (struct interval){round.end_ns, ends.at[(j + 1) * calls / rounds.count - 1]};
            const struct parts parts = breakdown_parts(account, round);
            rounds_of(&rounds, i)[j] = own_time(&parts);
        }
        VECTOR_FREE(&ends);
    }
    const bool is_slow = alike && evidence_is_slow(&rounds, suspect);
    free(rounds.times);
    return is_slow;
}

static bool is_steadily_slow(const struct lateness *lateness, size_t suspect,
                             const struct root *root)
{
    if (evidence_is_slow(&lateness->own, suspect) ||
        (lateness->own.count < FEWEST_STEPS_ALONE &&
         is_slow_between_collectives(lateness, suspect))) {
        return true;
    }
    if (root->name == NAME_EMPTY) {
        return false;
    }
    /* One span's time may be steady where the rest of the step is not. */
    struct rounds rounds = root_by_step(lateness->diagnosis, root, &lateness->peers);
    const bool is_slow = evidence_is_slow(&rounds, suspect);
    free(rounds.times);
    return is_slow;
}

static bool share_a_host(const struct rank *a, const struct rank *b)
{
    return a->host != NAME_EMPTY &&
           strcmp(names_text(&a->names, a->host), names_text(&b->names, b->host)) == 0;
}

/* Names the ranks that are steadily slow in the same way, and returns the waiting that they cause.
 */
static double add_fellows(struct lateness *lateness, size_t suspect, enum part group,
                          struct buffer *evidence)
{
    enum { MOST_LISTED = 8, MOST_TESTED = 64 };
    const struct rank *rank = account_of(lateness, suspect)->rank;
    struct buffer list = {0};
    size_t count = 0;
    size_t tested = 0;
    size_t on_its_host = 0;
    size_t slow_on_its_host = 0;
    double caused_ns = 0;
    for (size_t i = 0; i < lateness->peers.count; i++) {
        const struct rank *other = account_of(lateness, i)->rank;
        on_its_host += i != suspect && share_a_host(rank, other);
        double excess_ns = 0;
        if (lateness->is_named[i] ||
            lateness->excess_ns[i] < EXPLAINS * lateness->excess_ns[suspect] ||
            tested++ >= MOST_TESTED || find_group(lateness, i, SIZE_MAX, &excess_ns) != group ||
            !evidence_is_slow(&lateness->own, i)) {
            continue;
        }
        lateness->is_named[i] = true;
        lateness->diagnosis->claimed_ns[group] += excess_ns / (double)lateness->diagnosis->ranks;
        caused_ns += lateness->caused_ns[i];
        slow_on_its_host += share_a_host(rank, other);
        if (count++ < MOST_LISTED) {
            buffer_format(&list, "%s%d", count > 1 ? ", " : "", other->place.rank);
        }
    }
    if (count > 0) {
        buffer_format(evidence, " So %s rank%s %s%s.", count > 1 ? "do" : "does",
                      text_plural(count), list.bytes, count > MOST_LISTED ? " and more" : "");
    }
    if (count > 0 && count == slow_on_its_host && count == on_its_host) {
        buffer_format(evidence, " These are all the ranks of %s, so the host itself is slow.",
                      names_text(&rank->names, rank->host));
    }
    buffer_free(&list);
    return caused_ns;
}

static void tell_culprit(struct lateness *lateness, size_t suspect, const struct root *root,
                         double excess_ns, double cost_ns)
{
    struct diagnosis *diagnosis = lateness->diagnosis;
    struct finding *finding =
        diagnosis_add_group(diagnosis, root->group, cost_ns, root->rank_index);
    const double explained_ns = root->time_ns - root->peers_ns;
    const bool leads = root->name != NAME_EMPTY && root->group != GROUP_WORK;
    finding->culprit.rank_index = (int32_t)root->rank_index;
    finding->step = root_is_unique(root) ? root->step : UNKNOWN;
    root_attach(finding, diagnosis->job, root);
    diagnosis_add_rank(&finding->claim, diagnosis->job, root->rank_index);
    buffer_format(&finding->claim, " spends %s more than its peers %s",
                  diagnosis_time(diagnosis, finding, leads ? explained_ns : excess_ns).text,
                  leads ? "in " : diagnosis_doing(root->group));
    if (leads) {
        root_describe(&finding->claim, diagnosis->job, root);
    }
    if (finding->step != UNKNOWN) {
        buffer_format(&finding->claim, " in step %" PRId64, finding->step);
    }
    lateness->is_named[suspect] = diagnosis->names_a_rank = true;
    /* Ranks that are slow together also wait for each other least. */
    const double fellows_ns = add_fellows(lateness, suspect, root->group, &finding->evidence);
    if (fellows_ns > 0) {
        finding->time_ns = lateness->scale * (fellows_ns + lateness->caused_ns[suspect]);
    }
    if (!leads && root->name != NAME_EMPTY) {
        buffer_add_text(&finding->evidence, " Most of that is in ");
        root_describe(&finding->evidence, diagnosis->job, root);
        buffer_add_text(&finding->evidence,
                        root->peers_ns > 0 ? ", which takes " : ", which no peer runs.");
        if (root->peers_ns > 0) {
            diagnosis_add_ratio(&finding->evidence, root->time_ns / root->peers_ns);
            buffer_add_text(&finding->evidence, " theirs.");
        }
    }
    buffer_add_text(&finding->evidence, " The others wait for it at collectives");
    const struct measure *measure = &diagnosis->measure;
    size_t next = 0;
    BISECT(next, measure->steps.count, measure->steps.at[next].number <= finding->step);
    if (finding->step != UNKNOWN && next > 0 && next < measure->steps.count &&
        measure->steps.at[next].unusual && !measure->steps.at[next - 1].unusual) {
        buffer_format(&finding->evidence, ", which makes step %" PRId64 " the long one",
                      measure->steps.at[next].number);
    }
    buffer_add_text(&finding->evidence, ".");
    if (root->group == GROUP_HOST && root->name == NAME_EMPTY) {
        diagnosis_suggest_stacks(finding);
    }
    diagnosis->claimed_ns[root->group] += excess_ns / (double)diagnosis->ranks;
    diagnosis->claimed_ns[PART_WAIT] += finding->time_ns;
}

static void try_suspect(struct lateness *lateness, size_t suspect)
{
    struct diagnosis *diagnosis = lateness->diagnosis;
    const size_t rank_index = (size_t)lateness->peers.at[suspect];
    const double peers = (double)lateness->peers.count;
    double excess_ns = 0;
    const enum part group = find_group(lateness, suspect, SIZE_MAX, &excess_ns);
    /* Others wait for it where it comes last, and at least as long as it takes more than they. */
    double all_ns = 0;
    for (size_t i = 0; i < diagnosis->job->ranks.count; i++) {
        all_ns += (double)lateness->awaited_ns[i];
    }
    const double awaited_ns =
        diagnosis->mean_ns[PART_WAIT] * (double)lateness->awaited_ns[rank_index] / fmax(all_ns, 1);
    const double cost_ns = fmin(fmax(awaited_ns, excess_ns * (peers - 1) / peers),
                                diagnosis->mean_ns[PART_WAIT] - diagnosis->claimed_ns[PART_WAIT]);
    if (lateness->awaited_ns[rank_index] == 0 || !diagnosis_matters(diagnosis, cost_ns) ||
        !diagnosis_matters(diagnosis, excess_ns)) {
        return;
    }
    struct root root = roots_find_first(diagnosis, rank_index, group, &lateness->peers, UNKNOWN);
    if (root.time_ns - root.peers_ns < EXPLAINS * excess_ns) {
        root = (struct root){rank_index, group, .step = UNKNOWN};
    }
    if (root_is_unique(&root) || is_steadily_slow(lateness, suspect, &root)) {
        tell_culprit(lateness, suspect, &root, excess_ns, cost_ns);
    }
}

/* Where ranks take turns at being late, finds what each step's latest was longer at. */
static void charge_turns(const struct lateness *lateness)
{
    for (size_t step = 0; step < lateness->own.count; step++) {
        double lead_ns = 0;
        double excess_ns = 0;
        const size_t latest = find_latest(&lateness->own, step, &lead_ns);
        const enum part group = find_group(lateness, latest, step, &excess_ns);
        if (!lateness->is_named[latest] && excess_ns >= EXPLAINS * lead_ns &&
            !lateness->diagnosis->measure.steps.at[step].unusual) {
            lateness->diagnosis->caused_ns[group] += lateness->scale * lead_ns;
        }
    }
}

void findings_of_late_ranks(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    struct lateness lateness = {diagnosis, .scale = 1};
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (diagnosis->accounts[i].steps.count == diagnosis->measure.steps.count) {
            VECTOR_PUSH(&lateness.peers, (int32_t)i);
        }
    }
    const size_t count = lateness.peers.count;
    if (count > 1 && diagnosis->mean_ns[PART_WAIT] > 0) {
        lateness.excess_ns = memory_alloc(count, sizeof *lateness.excess_ns);
        lateness.caused_ns = memory_alloc(count, sizeof *lateness.caused_ns);
        lateness.is_named = memory_alloc(count, sizeof *lateness.is_named);
        lateness.awaited_ns = arrivals_blame(job, &diagnosis->scope, AMONG_ALL);
        weigh_ranks(&lateness);
        double below_ns = INFINITY;
        for (size_t tries = 0; tries < MOST_SUSPECTS; tries++) {
            size_t suspect = SIZE_MAX;
            for (size_t i = 0; i < count; i++) {
                if (!lateness.is_named[i] && lateness.excess_ns[i] < below_ns &&
                    (suspect == SIZE_MAX || lateness.excess_ns[i] > lateness.excess_ns[suspect])) {
                    suspect = i;
                }
            }
            if (suspect != SIZE_MAX) {
                below_ns = lateness.excess_ns[suspect];
                try_suspect(&lateness, suspect);
            }
        }
        charge_turns(&lateness);
    }
    VECTOR_FREE(&lateness.peers);
    free(lateness.own.times);
    free(lateness.excess_ns);
    free(lateness.caused_ns);
    free(lateness.is_named);
    free(lateness.awaited_ns);
}

void findings_of_jitter(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    const double time_ns = diagnosis->mean_ns[PART_WAIT] - diagnosis->claimed_ns[PART_WAIT];
    if (!diagnosis_matters(diagnosis, time_ns)) {
        return;
    }
    int64_t *awaited_ns = arrivals_blame(job, &diagnosis->scope, AMONG_ALL);
    double all_ns = 0;
    double most_ns = 0;
    size_t late_ranks = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        all_ns += (double)awaited_ns[i];
        most_ns = fmax(most_ns, (double)awaited_ns[i]);
        late_ranks += awaited_ns[i] > 0;
    }
    free(awaited_ns);
    const bool by_turns =
        late_ranks > 1 && (most_ns < MOST_OF_IT * all_ns || diagnosis->names_a_rank);
    struct finding *finding =
        diagnosis_add(diagnosis, by_turns ? "jitter" : cause_name(CAUSE_COMMUNICATION), time_ns);
    if (by_turns) {
        buffer_add_text(&finding->claim, "Ranks take turns at being late for collectives");
        buffer_format(&finding->evidence,
                      " Each of %zu ranks comes last at some time, and %s is shown to be slower "
                      "than chance would make it.",
                      late_ranks, diagnosis->names_a_rank ? "no other" : "none");
        if (diagnosis->caused_ns[GROUP_WORK] >= MOST_OF_IT * time_ns) {
            buffer_add_text(&finding->evidence, " The late one mostly computes for longer, as it "
                                                "would with uneven data.");
        }
        finding->advice = "Give ranks batches of equal length, keep other work off their cores, or "
                          "synchronise less often.";
    } else {
        buffer_add_text(&finding->claim, "Ranks wait for each other in their calls");
        buffer_add_text(&finding->evidence, " The trace is too short, or shows too little, to say "
                                            "whether one rank is slow.");
        finding->advice = "More steps, from every rank, may tell; rankline comms shows who waits.";
    }
}

bool findings_of_hang(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    struct hang hang = hang_find(job);
    struct finding *finding = NULL;
    for (size_t i = 0; i < job->ranks.count && hang_is_found(&hang); i++) {
        const struct call *call = hang.ranks[i].call;
        if (call == NULL || !scope_has_step(&diagnosis->scope, call->step)) {
            continue;
        }
        const struct interval time =
            job_interval(job, job->ranks.at[i], (struct interval){call->start_ns, call->end_ns});
        if (time.start_ns > diagnosis->scope.range.end_ns) {
            continue;
        }
        if (finding == NULL) {
            finding = diagnosis_add(diagnosis, "hang", 0);
            finding->is_whole = true;
            finding->step = diagnosis->ranks > 0 ? call->step : UNKNOWN;
            finding->place = time;
            finding->place_rank = (int32_t)i;
            finding->advice = "rankline hang shows the call that each rank is in.";
            buffer_add_text(&finding->claim, hang.message);
            finding->suspect = hang.suspects.count == 1 ? hang.suspects.at[0].rank : UNKNOWN;
        }
        finding->time_ns +=
            diagnosis->ranks > 0 ? (double)interval_length(time) / (double)diagnosis->ranks : 0;
    }
    hang_free(&hang);
    return finding != NULL;
}
