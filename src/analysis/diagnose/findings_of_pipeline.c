/* What a pipeline loses: the rungs of its ladder, and the host's time on its critical path. */
#include "analysis/diagnose/findings.h"
#include "analysis/diagnose/roots.h"
#include "base/memory.h"

#include <inttypes.h>
#include <math.h>

/* A span is worth naming from this share of a rank's excess. */
#define ROOT_LEAST_SHARE 0.25

/* The critical path, by what its ranks did. Transfers and waits keep their own parts. */
struct path_time {
    struct parts *groups; /* by rank index */
    struct parts delays;  /* before items that could have begun */
    struct parts inside;  /* in items */
    double lead_ns;       /* Python on the first stage, before a step's first forward */
    size_t lead_rank;
    struct interval lead;
};

static int32_t rank_number(const struct diagnosis *diagnosis, int32_t rank_index)
{
    return diagnosis->job->ranks.at[rank_index]->place.rank;
}

static struct parts add_stretch(struct path_time *path, const struct diagnosis *diagnosis,
                                int32_t rank_index, struct interval time, bool in_item)
{
    const struct rank_account *account = &diagnosis->accounts[rank_index];
    const struct parts parts = breakdown_parts(account, time);
    struct parts groups = diagnosis_groups(&parts);
    /* On the host, an item's own Python is its work. */
    groups.ns[GROUP_HOST] *= !in_item || account->rank->account.basis == ACCOUNT_OF_KERNELS;
    parts_add(&path->groups[rank_index], &groups);
    return groups;
}

/* Before a step's first item, the path runs on that item's rank from the end of the window before,
 * or else from where the rank's step begins. */
static void add_lead(struct path_time *path, const struct diagnosis *diagnosis,
                     struct item_ref first)
{
    const struct job *job = diagnosis->job;
    const struct rank_account *account = &diagnosis->accounts[first.rank];
    const struct work_item *item = job_item(job, first);
    const struct measure *measure = &diagnosis->measure;
    size_t own = 0;
    size_t index = 0;
    BISECT(own, account->steps.count, account->steps.at[own].number < item->step);
    BISECT(index, measure->steps.count, measure->steps.at[index].number < item->step);
    if (own == account->steps.count) {
        return;
    }
    struct interval lead = {account->steps.at[own].time.start_ns, item->start_ns};
    const struct interval in_step = lead;
    if (index > 0 && measure->steps.at[index - 1].number == item->step - 1) {
        lead.start_ns =
            job_stored_interval(job, account->rank, measure->steps.at[index - 1].window).end_ns;
    }
    add_stretch(path, diagnosis, first.rank, lead, false);
    if (item->work.stage == 0 && account->rank->account.basis == ACCOUNT_OF_OPERATORS) {
        path->lead_ns +=
            (double)breakdown_parts(account, interval_clip(lead, in_step)).ns[PART_PYTHON];
        path->lead_rank = (size_t)first.rank;
        path->lead = job_interval(job, account->rank, in_step);
    }
}

/* A rank that is blocked in a send waits for whatever keeps the receiver from taking it. */
static void add_receivers_time(struct path_time *path, const struct diagnosis *diagnosis,
                               int32_t rank_index, struct interval delay)
{
    const struct job *job = diagnosis->job;
    const struct rank *rank = job->ranks.at[rank_index];
    size_t next = 0;
    BISECT(next, rank->calls.count, rank->calls.at[next].posted_ns < delay.start_ns);
    /* The send that ends an item is posted inside it. */
    for (next -= next > 0;
         next < rank->calls.count && rank->calls.at[next].posted_ns < delay.end_ns; next++) {
        const struct call *call = &rank->calls.at[next];
        const struct interval wait = interval_clip(breakdown_wait_of(call), delay);
        if (call->kind != CALL_SEND || !call->matched || interval_length(wait) == 0 ||
            (double)breakdown_parts(&diagnosis->accounts[rank_index], wait).ns[PART_WAIT] <
                MOST_OF_IT * (double)interval_length(wait)) {
            continue;
        }
        const struct rank_account *receiver = &diagnosis->accounts[call->partner.rank];
        const struct parts parts = breakdown_parts(
            receiver, job_stored_interval(job, receiver->rank, job_interval(job, rank, wait)));
        const struct parts groups = diagnosis_groups(&parts);
        parts_add(&path->delays, &groups);
        parts_add(&path->groups[call->partner.rank], &groups);
        delay.start_ns = quantity_max(delay.start_ns, wait.end_ns);
    }
}

static struct path_time follow_path(const struct diagnosis *diagnosis, const struct ladder *ladder)
{
    struct path_time path = {.groups =
                                 memory_alloc(diagnosis->job->ranks.count, sizeof *path.groups)};
    for (size_t i = 0; i < ladder->path.count; i++) {
        const struct path_item *link = &ladder->path.at[i];
        const struct work_item *item = job_item(diagnosis->job, link->item);
        const struct parts inside =
            add_stretch(&path, diagnosis, link->item.rank,
                        (struct interval){item->start_ns, item->end_ns}, true);
        parts_add(&path.inside, &inside);
        const struct interval delay = {quantity_add(item->end_ns - item->busy_ns, -link->delay_ns),
                                       item->start_ns};
        const struct parts parts = breakdown_parts(&diagnosis->accounts[link->item.rank], delay);
        const struct parts groups = diagnosis_groups(&parts);
        parts_add(&path.delays, &groups);
        if (link->is_first) {
            add_lead(&path, diagnosis, link->item);
        } else {
            parts_add(&path.groups[link->item.rank], &groups);
            add_receivers_time(&path, diagnosis, link->item.rank, delay);
        }
    }
    return path;
}

/* The other ranks of the same pipeline rank, or those of all the others. */
static struct rank_indices find_peers(const struct job *job, size_t rank_index, bool same_stage)
{
    struct rank_indices peers = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (i != rank_index && (job->ranks.at[i]->place.pp_rank ==
                                job->ranks.at[rank_index]->place.pp_rank) == same_stage) {
            VECTOR_PUSH(&peers, (int32_t)i);
        }
    }
    return peers;
}

/* Names the pipeline rank that has most of a group's time on the path, and the rank too if no
 * replica comes near it. */
static void place_finding(const struct diagnosis *diagnosis, const struct path_time *path,
                          struct finding *finding, enum part group, size_t rank_index)
{
    const struct job *job = diagnosis->job;
    const struct place *place = &job->ranks.at[rank_index]->place;
    double on_path_ns = 0;
    double in_stage_ns = 0;
    struct root own = {.time_ns =
                           (double)diagnosis_groups(&diagnosis->totals[rank_index]).ns[group]};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const bool same = job->ranks.at[i]->place.pp_rank == place->pp_rank;
        on_path_ns += (double)path->groups[i].ns[group];
        in_stage_ns += same ? (double)path->groups[i].ns[group] : 0;
        if (same && i != rank_index) {
            own.most_ns =
                fmax(own.most_ns, (double)diagnosis_groups(&diagnosis->totals[i]).ns[group]);
        }
    }
    if (in_stage_ns < MOST_OF_IT * on_path_ns) {
        return;
    }
    finding->culprit.pp_rank = place->pp_rank;
    if (root_is_unique(&own)) {
        finding->culprit.rank_index = (int32_t)rank_index;
        buffer_format(&finding->claim, " on rank %d", place->rank);
    } else {
        buffer_format(&finding->claim, " on %s %d", measure_stage_word(job), place->pp_rank);
    }
    buffer_add_text(&finding->evidence, " The rest of the pipeline waits for it.");
}

/* Only the first stage reads the input, so Python that no span explains, there and then, is taken
 * for that. */
static bool add_unnamed_loading(struct diagnosis *diagnosis, struct path_time *path)
{
    if (!diagnosis_matters(diagnosis, path->lead_ns) ||
        roots_find_first(diagnosis, path->lead_rank, GROUP_HOST, NULL, UNKNOWN).time_ns >
            path->lead_ns / 2) {
        return false;
    }
    struct finding *finding =
        diagnosis_add_group(diagnosis, PART_DATA, path->lead_ns, path->lead_rank);
    finding->culprit.pp_rank = diagnosis->job->ranks.at[path->lead_rank]->place.pp_rank;
    finding->culprit.stage = 0;
    finding->place = path->lead;
    buffer_add_text(&finding->claim,
                    "Stage 0 runs Python before each step's first forward, probably to load data");
    buffer_add_text(&finding->evidence, " That is inferred from where it lies, and counts as "
                                        "python in the account, since no span names it; a "
                                        "record_function(\"get_batch\") around the loading would.");
    return true;
}

static void add_host_time(struct diagnosis *diagnosis, struct path_time *path)
{
    const bool loads = add_unnamed_loading(diagnosis, path);
    for (enum part group = GROUP_WORK + 1; group < PART_COUNT; group++) {
        double time_ns = group == GROUP_HOST && loads ? -path->lead_ns : 0;
        size_t worst = 0;
        for (size_t i = 0; i < diagnosis->job->ranks.count; i++) {
            time_ns += (double)path->groups[i].ns[group];
            worst = path->groups[i].ns[group] > path->groups[worst].ns[group] ? i : worst;
        }
        /* An unusual step has claimed a mean over the ranks, of what one rank may have spent. */
        time_ns -= diagnosis->claimed_ns[group] * (double)diagnosis->ranks;
        if (diagnosis_group_of(group) == group && diagnosis_matters(diagnosis, time_ns)) {
            place_finding(diagnosis, path, findings_add_part(diagnosis, group, time_ns, worst),
                          group, worst);
        }
    }
}

/* Says which kernel or operator makes up most of a rank's excess over others, and returns whether
 * it alone runs that. */
static bool tell_root(struct diagnosis *diagnosis, struct finding *finding, size_t rank_index,
                      bool same_stage)
{
    struct rank_indices peers = find_peers(diagnosis->job, rank_index, same_stage);
    struct roots roots = roots_find(diagnosis, rank_index, GROUP_WORK, &peers, UNKNOWN);
    double all_ns = 0;
    for (size_t i = 0; i < roots.count; i++) {
        all_ns += fmax(roots.at[i].time_ns - roots.at[i].peers_ns, 0);
    }
    finding->place_rank = (int32_t)rank_index;
    const struct root *root = roots.at;
    const bool explains = roots.count > 0 && all_ns > 0 &&
                          root->time_ns - root->peers_ns >= ROOT_LEAST_SHARE * all_ns;
    const bool runs_alone = explains && root->most_ns == 0;
    if (explains) {
        root_attach(finding, diagnosis->job, root);
        buffer_format(&finding->evidence, " It spends %s%s in ",
                      diagnosis_time(diagnosis, finding, root->time_ns - root->peers_ns).text,
                      runs_alone ? "" : " more than they do");
        root_describe(&finding->evidence, diagnosis->job, root);
        buffer_add_text(&finding->evidence, runs_alone ? ", which they do not run." : ".");
    }
    VECTOR_FREE(&roots);
    VECTOR_FREE(&peers);
    return runs_alone;
}

/* Names the runner-up if it is at least half as far above the average. */
static void tell_second_heaviest(struct finding *finding, const struct durations *durations)
{
    const struct stage_durations *second = NULL;
    double heaviest = 1;
    for (size_t i = 0; i < durations->stages.count; i++) {
        const struct stage_durations *stage = &durations->stages.at[i];
        if (stage->stage == finding->culprit.stage) {
            heaviest = stage->weight;
        } else if (second == NULL || stage->weight > second->weight) {
            second = stage;
        }
    }
    if (second != NULL && second->weight > 1 && second->weight - 1 >= (heaviest - 1) / 2) {
        buffer_format(&finding->evidence, " Stage %d is heavy too.", second->stage);
    }
}

static double compute_of(const struct diagnosis *diagnosis, size_t rank_index)
{
    return (double)diagnosis->totals[rank_index].ns[PART_COMPUTE];
}

/* The lower median over the ranks of its stage. */
static double usual_compute(const struct diagnosis *diagnosis, size_t rank_index)
{
    struct rank_indices peers = find_peers(diagnosis->job, rank_index, true);
    double *times_ns = memory_alloc(peers.count + 1, sizeof *times_ns);
    for (size_t i = 0; i <= peers.count; i++) {
        times_ns[i] = compute_of(diagnosis, i < peers.count ? (size_t)peers.at[i] : rank_index);
    }
    const double usual_ns = evidence_median(times_ns, peers.count + 1);
    free(times_ns);
    VECTOR_FREE(&peers);
    return usual_ns;
}

/* Items without numbers still come in the same order on every replica. */
static bool is_slow_item_by_item(const struct diagnosis *diagnosis, size_t suspect)
{
    const struct job *job = diagnosis->job;
    const size_t count = job->ranks.at[suspect]->items.count;
    struct rank_indices peers = find_peers(job, suspect, true);
    struct rounds rounds = rounds_make(peers.count + 1, count);
    rounds.ranks = 0;
    for (size_t i = 0; i <= peers.count; i++) {
        const struct rank_account *account =
            &diagnosis->accounts[i > 0 ? (size_t)peers.at[i - 1] : suspect];
        for (size_t j = 0; j < count && account->rank->items.count == count; j++) {
            const struct work_item *item = &account->rank->items.at[j];
            rounds_of(&rounds, rounds.ranks)[j] =
                (double)breakdown_parts(account, (struct interval){item->start_ns, item->end_ns})
                    .ns[PART_COMPUTE];
        }
        rounds.ranks += account->rank->items.count == count;
    }
    const bool is_slow = evidence_is_slow(&rounds, 0);
    free(rounds.times);
    VECTOR_FREE(&peers);
    return is_slow;
}

static void tell_lone_replica(const struct diagnosis *diagnosis, struct finding *finding)
{
    if (finding->culprit.rank_index != UNKNOWN && diagnosis->job->nature == JOB_MEASURED) {
        buffer_add_text(&finding->evidence,
                        " With one replica, a slow rank cannot be told from a heavy stage.");
    }
}

static void tell_imbalance(struct diagnosis *diagnosis, struct finding *finding,
                           const struct ladder *ladder)
{
    const struct job *job = diagnosis->job;
    const struct culprit *culprit = &finding->culprit;
    buffer_format(&finding->claim, "Stage %d", culprit->stage);
    if (culprit->rank_index != UNKNOWN) {
        buffer_format(&finding->claim, ", on rank %d,",
                      rank_number(diagnosis, culprit->rank_index));
    } else if (culprit->pp_rank != UNKNOWN && culprit->pp_rank != culprit->stage) {
        buffer_format(&finding->claim, ", on pipeline rank %d,", culprit->pp_rank);
    }
    buffer_add_text(&finding->claim, " takes ");
    diagnosis_add_ratio(&finding->claim, culprit->ratio);
    buffer_add_text(&finding->claim, " the others");
    size_t first = 0;
    while (first + 1 < job->ranks.count &&
           job->ranks.at[first]->place.pp_rank != culprit->pp_rank) {
        first++;
    }
    const bool has_other_work =
        tell_root(diagnosis, finding,
                  culprit->rank_index != UNKNOWN ? (size_t)culprit->rank_index : first, false);
    tell_second_heaviest(finding, &ladder->durations);
    if (!has_other_work) {
        tell_lone_replica(diagnosis, finding);
    }
    finding->advice = "Move layers off it: rankline plan finds the best split.";
}

static void tell_slow_rank(struct diagnosis *diagnosis, struct finding *finding,
                           const struct ladder *ladder)
{
    (void)ladder;
    const size_t rank_index = (size_t)finding->culprit.rank_index;
    diagnosis_add_rank(&finding->claim, diagnosis->job, rank_index);
    buffer_add_text(&finding->claim, " takes ");
    diagnosis_add_ratio(&finding->claim, finding->culprit.ratio);
    buffer_add_text(&finding->claim, " the other ranks of its stage");
    tell_root(diagnosis, finding, rank_index, true);
    if (finding->culprit.arrives_last) {
        buffer_add_text(&finding->evidence,
                        " It arrives last at the collectives with its tensor or context peers.");
    }
    finding->advice = diagnosis_advice(GROUP_WORK);
}

static void tell_unevenness(struct diagnosis *diagnosis, struct finding *finding,
                            const struct ladder *ladder)
{
    const struct job *job = diagnosis->job;
    buffer_format(&finding->claim, "Microbatches are uneven, by %s on average",
                  quantity_share(ladder->spread).text);
    if (ladder->cost_ns[CAUSE_SLOW_RANK] == 0 &&
        diagnosis_matters(diagnosis, (double)ladder->cause_ns[CAUSE_SLOW_RANK])) {
        buffer_add_text(
            &finding->evidence,
            " Ranks of a stage differ too, but what was recorded does not show one to be slow.");
    }
    if (ladder->outlier.rank != UNKNOWN) {
        const struct work_item *item = job_item(job, ladder->outlier);
        finding->place_rank = ladder->outlier.rank;
        finding->place = job_interval(job, job->ranks.at[ladder->outlier.rank],
                                      (struct interval){item->start_ns, item->end_ns});
        buffer_format(&finding->evidence, " At worst, %s on rank %d in step %" PRId64 " takes ",
                      work_label(&item->work).text, rank_number(diagnosis, ladder->outlier.rank),
                      item->step);
        diagnosis_add_ratio(&finding->evidence, finding->culprit.ratio);
        buffer_add_text(&finding->evidence, " usual.");
    }
    finding->advice = "Pack or sort sequences to equal cost, within and across replicas.";
}

static void tell_delays(struct diagnosis *diagnosis, struct finding *finding,
                        const struct ladder *ladder)
{
    const struct job *job = diagnosis->job;
    buffer_add_text(
        &finding->claim,
        "Work that is ready waits for transfers, or for something that the trace does not show");
    if (finding->culprit.rank_index != UNKNOWN) {
        buffer_format(&finding->evidence, " Rank %d has %s of the delay on the critical path.",
                      rank_number(diagnosis, finding->culprit.rank_index),
                      quantity_share(finding->culprit.ratio).text);
    }
    for (size_t i = 0; i < ladder->path.count; i++) {
        const struct path_item *link = &ladder->path.at[i];
        if (link->delay_ns > interval_length(finding->place)) {
            const int64_t start_ns =
                job_time(job, job->ranks.at[link->item.rank], job_item(job, link->item)->start_ns);
            finding->place = (struct interval){quantity_add(start_ns, -link->delay_ns), start_ns};
            finding->place_rank = link->item.rank;
        }
    }
    finding->advice =
        "Overlap sends and receives with compute, or put neighbouring stages on faster links.";
}

static double host_time(const struct parts *groups)
{
    return (double)parts_total(groups) - (double)groups->ns[GROUP_WORK];
}

/* Whether kernels that the trace lost could be the difference between ranks that costs this. */
static bool may_be_lost_work(const struct diagnosis *diagnosis, double time_ns)
{
    for (size_t i = 0; i < diagnosis->measure.ranks.count; i++) {
        if (2 * (double)diagnosis->measure.ranks.at[i].unrecorded_ns >= time_ns) {
            return true;
        }
    }
    return false;
}

/* What is left of a rung once the host's time in it has findings of its own. */
static double cost_of_rung(const struct diagnosis *diagnosis, const struct ladder *ladder,
                           const struct path_time *path, enum cause cause)
{
    const double cost_ns = (double)ladder->cost_ns[cause];
    if (cause == CAUSE_COMMUNICATION) {
        double delays_ns = 0;
        for (size_t i = 0; i < ladder->path.count; i++) {
            delays_ns += fmax((double)ladder->path.at[i].delay_ns, 0);
        }
        return cost_ns * (1 - host_time(&path->delays) / fmax(delays_ns, 1));
    }
    /* Kernels that are launched late lengthen every stage alike, but a loader lengthens one. */
    const double named_ns = host_time(&path->inside) - (double)path->inside.ns[GROUP_HOST];
    return cause == CAUSE_UNEVEN_MICROBATCHES
               ? cost_ns - diagnosis->claimed_ns[PART_WAIT] - diagnosis->claimed_ns[GROUP_WORK]
               : cost_ns - named_ns;
}

/* Every pipeline has its schedule's bubble, so that does not go before a fault in the window. */
static void add_schedule(struct diagnosis *diagnosis, const struct ladder *ladder, bool has_fault)
{
    const double time_ns = (double)ladder->cost_ns[CAUSE_SCHEDULE];
    bool has_larger = false;
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        has_larger |= diagnosis->findings.at[i].time_ns > time_ns;
    }
    if (has_larger ? !diagnosis_matters(diagnosis, time_ns) : has_fault) {
        return;
    }
    struct finding *finding = diagnosis_add(diagnosis, cause_name(CAUSE_SCHEDULE), time_ns);
    buffer_add_text(&finding->claim, "The schedule");
    buffer_add_text(&finding->evidence, " Its order of work leaves stages waiting for each other.");
    if (diagnosis->findings.count == 1) {
        buffer_format(&finding->evidence, " Nothing else was found to cost %.0f%%.",
                      100 * CAUSE_LEAST_SHARE);
    }
    finding->advice = "Try more microbatches, or another schedule: rankline plan finds the best, "
                      "and whatif -m shows the gain of more.";
}

void findings_of_pipeline(struct diagnosis *diagnosis, const struct ladder *ladder)
{
    static void (*const tellers[CAUSE_COUNT])(struct diagnosis *, struct finding *,
                                              const struct ladder *) = {
        [CAUSE_STAGE_IMBALANCE] = tell_imbalance,
        [CAUSE_SLOW_RANK] = tell_slow_rank,
        [CAUSE_UNEVEN_MICROBATCHES] = tell_unevenness,
        [CAUSE_COMMUNICATION] = tell_delays,
    };
    struct path_time path = follow_path(diagnosis, ladder);
    add_host_time(diagnosis, &path);
    bool has_fault = false; /* a finding that a healthy pipeline would not have */
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.at[i];
        has_fault |= finding->culprit.pp_rank != UNKNOWN || finding->step != UNKNOWN;
    }
    for (enum cause cause = CAUSE_SCHEDULE + 1; cause < CAUSE_COUNT; cause++) {
        const double time_ns = cost_of_rung(diagnosis, ladder, &path, cause);
        if (diagnosis_matters(diagnosis, time_ns) && !may_be_lost_work(diagnosis, time_ns)) {
            struct finding *finding = diagnosis_add(diagnosis, cause_name(cause), time_ns);
            finding->culprit = ladder->culprits[cause];
            tellers[cause](diagnosis, finding, ladder);
            has_fault = true;
        }
    }
    add_schedule(diagnosis, ladder, has_fault);
    free(path.groups);
}

/* Long data would slow the other stages of its replica as much. */
static bool is_slow_alone(const struct diagnosis *diagnosis, size_t suspect, double ratio)
{
    struct rank_indices pipeline = replay_pipeline_of(diagnosis->job, suspect);
    double own_ns = 0;
    double usual_ns = 0;
    for (size_t i = 0; i < pipeline.count; i++) {
        if ((size_t)pipeline.at[i] != suspect) {
            own_ns += compute_of(diagnosis, (size_t)pipeline.at[i]);
            usual_ns += usual_compute(diagnosis, (size_t)pipeline.at[i]);
        }
    }
    VECTOR_FREE(&pipeline);
    return own_ns <= usual_ns * (1 + ratio) / 2;
}

static void add_heavy_stage(struct diagnosis *diagnosis, size_t busiest)
{
    const struct job *job = diagnosis->job;
    struct rank_indices pipeline = replay_pipeline_of(job, busiest);
    size_t heaviest = busiest;
    double most_ns = 0;
    double all_ns = 0;
    for (size_t i = 0; i < pipeline.count; i++) {
        const double usual_ns = usual_compute(diagnosis, (size_t)pipeline.at[i]);
        heaviest = usual_ns > most_ns ? (size_t)pipeline.at[i] : heaviest;
        most_ns = fmax(most_ns, usual_ns);
        all_ns += usual_ns;
    }
    const double stages = (double)pipeline.count;
    VECTOR_FREE(&pipeline);
    if (!diagnosis_matters(diagnosis, most_ns - all_ns / stages) ||
        may_be_lost_work(diagnosis, most_ns - all_ns / stages)) {
        return;
    }
    struct rank_indices replicas = find_peers(job, heaviest, true);
    struct finding *finding =
        diagnosis_add(diagnosis, cause_name(CAUSE_STAGE_IMBALANCE), most_ns - all_ns / stages);
    finding->culprit.pp_rank = job->ranks.at[heaviest]->place.pp_rank;
    finding->culprit.rank_index = replicas.count == 0 ? (int32_t)heaviest : UNKNOWN;
    VECTOR_FREE(&replicas);
    buffer_format(&finding->claim, "The work of %s %d takes ", measure_stage_word(job),
                  finding->culprit.pp_rank);
    diagnosis_add_ratio(&finding->claim, most_ns * (stages - 1) / (all_ns - most_ns));
    buffer_add_text(&finding->claim, " that of the others");
    if (!tell_root(diagnosis, finding, heaviest, false)) {
        tell_lone_replica(diagnosis, finding);
    }
    finding->advice = "Move layers off it.";
}

void findings_of_busiest(struct diagnosis *diagnosis)
{
    size_t busiest = 0;
    for (size_t i = 1; i < diagnosis->job->ranks.count; i++) {
        busiest = compute_of(diagnosis, i) > compute_of(diagnosis, busiest) ? i : busiest;
    }
    const int32_t pp_rank = diagnosis->job->ranks.at[busiest]->place.pp_rank;
    if (pp_rank == UNKNOWN) {
        return;
    }
    const double usual_ns = usual_compute(diagnosis, busiest);
    const double ratio = compute_of(diagnosis, busiest) / usual_ns;
    const double time_ns = compute_of(diagnosis, busiest) - usual_ns;
    if (diagnosis_matters(diagnosis, time_ns) && !may_be_lost_work(diagnosis, time_ns) &&
        is_slow_alone(diagnosis, busiest, ratio) && is_slow_item_by_item(diagnosis, busiest)) {
        struct finding *finding = diagnosis_add(diagnosis, cause_name(CAUSE_SLOW_RANK), time_ns);
        finding->culprit = (struct culprit){(int32_t)busiest, pp_rank, UNKNOWN, ratio, false};
        tell_slow_rank(diagnosis, finding, NULL);
    }
    add_heavy_stage(diagnosis, busiest);
}
