/* What the account shows by itself: time lost to the host, to transfers, and in unusual steps. */
#include "analysis/diagnose/findings.h"
#include "analysis/diagnose/roots.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_ROOTS_TOLD = 3 };

/* A span is worth naming from this share of its group. */
#define ROOT_LEAST_SHARE 0.05

static double group_time(const struct parts *parts, enum part group)
{
    return (double)diagnosis_groups(parts).ns[group];
}

/* Sites are kept for whole steps, so their times are given as shares. Returns whether the largest
 * has a frame of the user's. */
static bool tell_roots(struct diagnosis *diagnosis, struct finding *finding, enum part group,
                       size_t rank_index)
{
    struct roots roots = roots_find(diagnosis, rank_index, group, NULL, UNKNOWN);
    double all_ns = 0;
    for (size_t i = 0; i < roots.count; i++) {
        all_ns += roots.at[i].time_ns;
    }
    all_ns = fmax(all_ns, group_time(&diagnosis->totals[rank_index], group));
    size_t told = 0;
    while (told < roots.count && told < MOST_ROOTS_TOLD &&
           roots.at[told].time_ns >= ROOT_LEAST_SHARE * all_ns) {
        told++;
    }
    if (told > 0) {
        root_attach(finding, diagnosis->job, &roots.at[0]);
        finding->step = roots.at[0].time_ns >= MOST_OF_IT * all_ns ? roots.at[0].step : UNKNOWN;
    }
    if (told == 1 && part_is_named(group)) {
        buffer_add_text(&finding->claim, " in ");
        root_describe(&finding->claim, diagnosis->job, &roots.at[0]);
        told = 0;
    }
    for (size_t i = 0; i < told; i++) {
        buffer_format(&finding->evidence, "%s%s %sin ",
                      i == 0         ? " Of that, "
                      : i + 1 < told ? ", "
                                     : " and ",
                      quantity_share(roots.at[i].time_ns / all_ns).text, i == 0 ? "is " : "");
        root_describe(&finding->evidence, diagnosis->job, &roots.at[i]);
        buffer_add_text(&finding->evidence, i + 1 == told ? "." : "");
    }
    if (finding->step != UNKNOWN) {
        buffer_format(&finding->claim, " in step %" PRId64, finding->step);
    }
    const bool has_frame = roots.count > 0 && roots.at[0].site.frame != NAME_EMPTY;
    VECTOR_FREE(&roots);
    return has_frame;
}

/* A synchronisation takes little itself, but empties the queue that would have hidden the host. */
static void tell_synchronisation(struct diagnosis *diagnosis, struct finding *finding,
                                 size_t rank_index)
{
    const struct root root = roots_find_first(diagnosis, rank_index, PART_SYNC, NULL, UNKNOWN);
    if (root.name != NAME_EMPTY && root.step == UNKNOWN && diagnosis->measure.steps.count > 1) {
        buffer_add_text(&finding->evidence, " The host also waits for the GPU in ");
        root_describe(&finding->evidence, diagnosis->job, &root);
        buffer_add_text(&finding->evidence, ", which keeps it from queueing work ahead.");
    }
}

/* Whether the other devices of a rank's process compute in most of its gaps, and seldom with it. */
static bool takes_turns(const struct job *job, size_t rank_index)
{
    const struct rank *rank = job->ranks.at[rank_index];
    const struct intervals *own = &rank->device[CLASS_COMPUTE];
    struct intervals others = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *other = job->ranks.at[i];
        if (other->device_number != rank->device_number &&
            strcmp(rank_file(other, 0), rank_file(rank, 0)) == 0 &&
            other->process_id == rank->process_id) {
            VECTOR_APPEND(&others, other->device[CLASS_COMPUTE].at,
                          other->device[CLASS_COMPUTE].count);
        }
    }
    intervals_merge(&others);
    const struct interval extent = intervals_extent(own, INTERVAL_EVERYTHING);
    const double own_ns = (double)intervals_total(own, extent);
    const double others_ns = (double)intervals_total(&others, extent);
    intervals_remove(&others, own);
    const double alone_ns = (double)intervals_total(&others, extent);
    VECTOR_FREE(&others);
    return alone_ns > MOST_OF_IT * fmax((double)interval_length(extent) - own_ns, others_ns);
}

struct finding *findings_add_part(struct diagnosis *diagnosis, enum part group, double time_ns,
                                  size_t rank_index)
{
    const bool on_device =
        diagnosis->job->ranks.at[rank_index]->account.basis == ACCOUNT_OF_KERNELS;
    struct finding *finding = diagnosis_add_group(diagnosis, group, time_ns, rank_index);
    const struct parts *parts = &diagnosis->totals[rank_index];
    const bool launched = group == GROUP_HOST &&
                          (double)parts->ns[PART_LAUNCH] > MOST_OF_IT * group_time(parts, group);
    if (launched && takes_turns(diagnosis->job, rank_index)) {
        buffer_add_text(&finding->claim,
                        "The GPUs of one process take turns, each idle while another computes");
        finding->advice = "If each needs the other's results, cut the batch into microbatches, so "
                          "that they work at once.";
    } else if (launched) {
        buffer_add_text(&finding->claim,
                        "The GPU is idle, mostly between the launch of a kernel and its start");
        finding->advice = "Look for a wait on another stream or device, or for slow launch calls, "
                          "as when kernels are first loaded; if they are many and short, try CUDA "
                          "graphs.";
    } else if (group == GROUP_HOST) {
        buffer_add_text(&finding->claim, on_device
                                             ? "The GPU is starved while the host runs its own code"
                                             : "Work is held up by Python between operators");
    } else if (group == PART_COPY) {
        buffer_add_text(&finding->claim, "The device copies memory while it computes nothing");
    } else {
        buffer_format(&finding->claim, "%s while the host is %s",
                      on_device ? "The GPU is idle" : "Work is held up", diagnosis_doing(group));
    }
    const bool has_frame = tell_roots(diagnosis, finding, group, rank_index);
    if (group == GROUP_HOST && !launched) {
        tell_synchronisation(diagnosis, finding, rank_index);
        if (!has_frame) {
            diagnosis_suggest_stacks(finding);
        }
    }
    return finding;
}

static bool is_named(const struct diagnosis *diagnosis, size_t rank_index)
{
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        if (diagnosis->findings.at[i].culprit.rank_index == (int32_t)rank_index) {
            return true;
        }
    }
    return false;
}

void findings_of_parts(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    for (enum part group = GROUP_WORK + 1; group < PART_COUNT; group++) {
        if (diagnosis_group_of(group) != group) {
            continue;
        }
        double all_ns = 0;
        double most_ns = 0;
        size_t worst = 0;
        for (size_t i = 0; i < job->ranks.count; i++) {
            const double own_ns = group_time(&diagnosis->totals[i], group);
            all_ns += own_ns;
            /* What a culprit spends beyond the others has its finding already. */
            if (own_ns > most_ns && !(diagnosis->claimed_ns[group] > 0 && is_named(diagnosis, i))) {
                worst = i;
                most_ns = own_ns;
            }
        }
        const double caused_ns =
            fmin(part_is_named(group) ? diagnosis->caused_ns[group] : 0,
                 diagnosis->mean_ns[PART_WAIT] - diagnosis->claimed_ns[PART_WAIT]);
        const double time_ns =
            all_ns / (double)diagnosis->ranks - diagnosis->claimed_ns[group] + caused_ns;
        if (!diagnosis_matters(diagnosis, time_ns)) {
            continue;
        }
        struct finding *finding = findings_add_part(diagnosis, group, time_ns, worst);
        diagnosis->claimed_ns[PART_WAIT] += caused_ns;
        if (caused_ns >= SHARE_UNSEEN * diagnosis->time_ns) {
            buffer_format(&finding->evidence,
                          " Of the cost, %s is waiting for whichever rank takes longest over it.",
                          quantity_share(caused_ns / time_ns).text);
        }
    }
}

/* Calls of one operation in groups of one size. */
struct traffic {
    struct call_ref longest;
    int64_t longest_ns;
    double count;
    double exposed_ns;
    double bytes; /* these two of the calls that have a size */
    double sized_ns;
};

/* Calls of that kind and of one size. */
struct sized_traffic {
    double exposed_calls; /* each counts for the share of it that is exposed */
    int64_t least_ns;
};

struct traffics {
    VECTOR(struct traffic) kinds;
    VECTOR(struct sized_traffic) sizes;
    struct map kind_rows;
    struct map size_rows;
    double exposed_ns; /* calls that run at once count twice here, and once in the next */
    double joined_ns;
    double unmatched_ns;
};

static size_t group_size(const struct rank *rank, const struct call *call)
{
    return call->group != UNKNOWN ? rank->groups.at[call->group].members.count : 0;
}

static void add_call(struct traffics *all, const struct rank *rank, struct call_ref ref,
                     int64_t exposed_ns)
{
    const struct call *call = &rank->calls.at[ref.call];
    const uint64_t kind_key = hash_mix(call->operation, group_size(rank, call));
    const size_t kind = map_number(&all->kind_rows, kind_key);
    const size_t size = map_number(&all->size_rows, hash_mix(kind_key, (uint64_t)call->bytes));
    if (kind >= all->kinds.count) {
        VECTOR_PUSH(&all->kinds, (struct traffic){.longest = ref});
    }
    if (size >= all->sizes.count) {
        VECTOR_PUSH(&all->sizes, (struct sized_traffic){0, INT64_MAX});
    }
    struct traffic *traffic = &all->kinds.at[kind];
    traffic->longest = exposed_ns > traffic->longest_ns ? ref : traffic->longest;
    traffic->longest_ns = quantity_max(traffic->longest_ns, exposed_ns);
    traffic->count++;
    traffic->exposed_ns += (double)exposed_ns;
    traffic->bytes += (double)quantity_max(call->bytes, 0);
    traffic->sized_ns += call->bytes > 0 ? (double)call->transfer_ns : 0;
    all->sizes.at[size].exposed_calls += (double)exposed_ns / (double)call->transfer_ns;
    all->sizes.at[size].least_ns = quantity_min(all->sizes.at[size].least_ns, call->transfer_ns);
    all->exposed_ns += (double)exposed_ns;
    all->unmatched_ns += call->matched ? 0 : (double)exposed_ns;
}

static void add_calls(struct traffics *all, const struct diagnosis *diagnosis, size_t rank_index,
                      bool in_pipeline)
{
    const struct rank_account *account = &diagnosis->accounts[rank_index];
    const struct rank *rank = account->rank;
    if (account->steps.count == 0) {
        return;
    }
    const struct interval chosen =
        interval_cover(account->steps.at[0].time, VECTOR_LAST(&account->steps).time);
    struct intervals joined = {0};
    double lengths_ns = 0;
    double apart_ns = 0;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const struct interval time = interval_clip(breakdown_transfer_of(call), chosen);
        if (interval_length(time) > 0 && (call->kind == CALL_COLLECTIVE || !in_pipeline)) {
            const int64_t exposed_ns = breakdown_parts(account, time).ns[PART_TRANSFER];
            add_call(all, rank, (struct call_ref){(int32_t)rank_index, (int32_t)i}, exposed_ns);
            intervals_add(&joined, time);
            lengths_ns += (double)interval_length(time);
            apart_ns += (double)exposed_ns;
        }
    }
    intervals_merge(&joined);
    const bool overlap = (double)intervals_total(&joined, chosen) < lengths_ns;
    all->joined_ns += overlap ? 0 : apart_ns;
    for (size_t i = 0; i < joined.count && overlap; i++) {
        all->joined_ns += (double)breakdown_parts(account, joined.at[i]).ns[PART_TRANSFER];
    }
    VECTOR_FREE(&joined);
}

static void tell_traffic(struct diagnosis *diagnosis, struct finding *finding,
                         const struct traffics *all)
{
    const struct traffic *most = &all->kinds.at[0];
    for (size_t i = 1; i < all->kinds.count; i++) {
        most = all->kinds.at[i].exposed_ns > most->exposed_ns ? &all->kinds.at[i] : most;
    }
    const struct rank *rank = diagnosis->job->ranks.at[most->longest.rank];
    const struct call *call = &rank->calls.at[most->longest.call];
    struct buffer *text = &finding->evidence;
    finding->name = memory_copy_text(names_text(&rank->names, call->name));
    finding->place_rank = most->longest.rank;
    finding->place = job_interval(diagnosis->job, rank, breakdown_transfer_of(call));
    if (all->kinds.count > 1) {
        buffer_format(text, " Of that, %s is %s",
                      quantity_share(most->exposed_ns / all->exposed_ns).text, finding->name);
    } else {
        buffer_format(text, " All of it is %s", finding->name);
    }
    if (group_size(rank, call) > 0) {
        const struct process_group *group = &rank->groups.at[call->group];
        const char *name = names_text(&rank->names, group->description);
        const bool described = name[0] != '\0' && strcmp(name, "undefined") != 0;
        buffer_format(text, " among %zu ranks (group %s)", group->members.count,
                      described ? name : names_text(&rank->names, group->name));
    }
    const double rank_steps = (double)diagnosis->ranks * (double)diagnosis->measure.steps.count;
    const double calls = round(10 * most->count / rank_steps) / 10;
    buffer_format(text, ": in a step, a rank makes %.10g such call%s", calls,
                  calls != 1 ? "s" : "");
    if (most->sized_ns > 0) {
        buffer_format(
            text, " and moves %s, at %s/s",
            quantity_size((uint64_t)duration_round(most->bytes / rank_steps)).text,
            quantity_size((uint64_t)duration_round(most->bytes / most->sized_ns * (double)NS_PER_S))
                .text);
    }
    buffer_add_text(text,
                    all->unmatched_ns > all->exposed_ns / 2
                        ? ". Their partners were not found, so any waiting for those counts too."
                        : ".");
}

/* A slow member slows the transfers of its collectives too. Where one is known, they are charged
 * only what they would take at the best pace that calls of their size reached. */
static double spare_culprit(struct diagnosis *diagnosis, const struct traffics *all, double time_ns)
{
    double best_ns = 0;
    for (size_t i = 0; i < all->sizes.count; i++) {
        best_ns += all->sizes.at[i].exposed_calls * (double)all->sizes.at[i].least_ns;
    }
    best_ns *= time_ns / all->exposed_ns;
    if (!diagnosis->names_a_rank || !diagnosis_matters(diagnosis, time_ns - best_ns)) {
        return time_ns;
    }
    buffer_format(&diagnosis->findings.at[0].evidence,
                  " Transfers also take %s of the time beyond their best pace, which a slow member "
                  "may cause.",
                  diagnosis_share(diagnosis, time_ns - best_ns).text);
    return best_ns;
}

void findings_of_communication(struct diagnosis *diagnosis, bool in_pipeline)
{
    struct traffics all = {0};
    const bool may_matter = diagnosis_matters(diagnosis, diagnosis->mean_ns[PART_TRANSFER]);
    for (size_t i = 0; i < diagnosis->job->ranks.count && may_matter; i++) {
        add_calls(&all, diagnosis, i, in_pipeline);
    }
    const double time_ns = all.exposed_ns > 0
                               ? spare_culprit(diagnosis, &all,
                                               all.joined_ns / (double)diagnosis->ranks -
                                                   diagnosis->claimed_ns[PART_TRANSFER])
                               : 0;
    if (all.kinds.count > 0 && diagnosis_matters(diagnosis, time_ns)) {
        struct finding *finding =
            diagnosis_add(diagnosis, cause_name(CAUSE_COMMUNICATION), time_ns);
        buffer_format(&finding->claim, "Work waits for %s to move data",
                      in_pipeline ? "collectives" : "communication");
        tell_traffic(diagnosis, finding, &all);
        finding->advice = "Overlap the calls with compute, send fewer bytes, or keep the group on "
                          "its fastest links.";
    }
    VECTOR_FREE(&all.kinds);
    VECTOR_FREE(&all.sizes);
    map_free(&all.kind_rows);
    map_free(&all.size_rows);
}

/* What a rank spends on each group in some steps, beyond its median step. */
struct surplus {
    size_t rank_index;
    enum part group; /* PART_TRANSFER counts as one here */
    int64_t step;
    double time_ns;
    double all_ns; /* of the same group on all ranks */
};

static struct parts groups_and_transfer(const struct step_account *step)
{
    struct parts groups = diagnosis_groups(&step->parts);
    groups.ns[PART_TRANSFER] = step->parts.ns[PART_TRANSFER];
    return groups;
}

/* One for each rank; the caller frees them. */
static struct parts *find_usual_steps(const struct diagnosis *diagnosis)
{
    struct parts *usual = memory_alloc(diagnosis->job->ranks.count, sizeof *usual);
    for (size_t i = 0; i < diagnosis->job->ranks.count; i++) {
        const struct rank_account *account = &diagnosis->accounts[i];
        int64_t *times_ns = memory_alloc(account->steps.count, sizeof *times_ns);
        for (enum part group = 0; group < PART_COUNT && account->steps.count > 0; group++) {
            for (size_t j = 0; j < account->steps.count; j++) {
                times_ns[j] = groups_and_transfer(&account->steps.at[j]).ns[group];
            }
            usual[i].ns[group] = quantity_median(times_ns, account->steps.count);
        }
        free(times_ns);
    }
    return usual;
}

/* A rank that is held up at the end of one step makes the next long for the others. */
static struct surplus find_surplus(const struct diagnosis *diagnosis, const struct parts *usual,
                                   int64_t step)
{
    struct surplus most = {0, GROUP_WORK, step, 0, 0};
    double all_ns[PART_COUNT] = {0};
    for (size_t i = 0; i < diagnosis->job->ranks.count; i++) {
        const struct rank_account *account = &diagnosis->accounts[i];
        size_t j = 0;
        BISECT(j, account->steps.count, account->steps.at[j].number < quantity_add(step, -1));
        for (; j < account->steps.count && account->steps.at[j].number <= step; j++) {
            const struct parts groups = groups_and_transfer(&account->steps.at[j]);
            for (enum part group = 0; group < PART_COUNT; group++) {
                const double more_ns = (double)groups.ns[group] - (double)usual[i].ns[group];
                all_ns[group] += more_ns;
                if (more_ns > most.time_ns) {
                    most = (struct surplus){i, group, account->steps.at[j].number, more_ns, 0};
                }
            }
        }
    }
    most.all_ns = all_ns[most.group];
    return most;
}

static struct finding *add_unnamed_step(struct diagnosis *diagnosis, const char *cause,
                                        double time_ns, int64_t step)
{
    struct finding *finding = diagnosis_add(diagnosis, cause, time_ns);
    finding->step = step;
    finding->advice = "Compare that step with another: rankline ops --step gives each one's spans.";
    return finding;
}

/* More compute in one step is other work, not a fault of the machine. */
static struct finding *tell_surplus(struct diagnosis *diagnosis, const struct surplus *surplus,
                                    double time_ns, bool alone)
{
    const struct job *job = diagnosis->job;
    const enum part group = surplus->group;
    struct finding *finding =
        group == PART_TRANSFER || group == GROUP_WORK
            ? add_unnamed_step(diagnosis,
                               group == PART_TRANSFER ? cause_name(CAUSE_COMMUNICATION)
                               : alone                ? cause_name(CAUSE_SLOW_RANK)
                                                      : "jitter",
                               time_ns, surplus->step)
            : diagnosis_add_group(diagnosis, group, time_ns, surplus->rank_index);
    finding->step = surplus->step;
    if (alone) {
        finding->culprit.rank_index = (int32_t)surplus->rank_index;
        diagnosis_add_rank(&finding->claim, job, surplus->rank_index);
    }
    buffer_format(&finding->claim, "%s %s more than usual %s",
                  alone                  ? " spends"
                  : diagnosis->ranks > 1 ? "Ranks spend up to"
                                         : "The rank spends",
                  diagnosis_time(diagnosis, finding, surplus->time_ns).text,
                  group == PART_TRANSFER ? "in transfers" : diagnosis_doing(group));
    const struct root root =
        roots_find_first(diagnosis, surplus->rank_index, group, NULL, surplus->step);
    buffer_format(&finding->claim, " in step %" PRId64, surplus->step);
    if (root.time_ns >= surplus->time_ns / 2) {
        root_attach(finding, job, &root);
        buffer_add_text(&finding->claim, ", in ");
        root_describe(&finding->claim, job, &root);
    }
    return finding;
}

void findings_of_unusual_steps(struct diagnosis *diagnosis)
{
    const struct measure *measure = &diagnosis->measure;
    if (measure->typical_steps == measure->steps.count || measure->typical_steps == 0) {
        return;
    }
    double typical_ns = 0;
    for (size_t i = 0; i < measure->steps.count; i++) {
        typical_ns += measure->steps.at[i].unusual ? 0
                                                   : (double)measure->steps.at[i].iteration_ns /
                                                         (double)measure->typical_steps;
    }
    struct parts *usual = find_usual_steps(diagnosis);
    const size_t earlier = diagnosis->findings.count;
    const double ranks = (double)diagnosis->ranks;
    for (size_t i = 0; i < measure->steps.count; i++) {
        const struct step_measure *step = &measure->steps.at[i];
        const double extra_ns = (double)step->iteration_ns - typical_ns;
        if (!step->unusual || !diagnosis_matters(diagnosis, extra_ns)) {
            continue;
        }
        const struct surplus surplus = find_surplus(diagnosis, usual, step->number);
        bool is_known = false;
        for (size_t j = 0; j < diagnosis->findings.count; j++) {
            const struct finding *known = &diagnosis->findings.at[j];
            is_known |= known->step == surplus.step ||
                        (j < earlier && known->culprit.rank_index == (int32_t)surplus.rank_index);
        }
        if (is_known) {
            continue;
        }
        const bool alone = ranks > 1 && surplus.time_ns >= MOST_OF_IT * surplus.all_ns;
        const bool explains = surplus.time_ns >= extra_ns / 2;
        struct finding *finding =
            explains ? tell_surplus(diagnosis, &surplus,
                                    alone ? extra_ns * (ranks - 1) / ranks : extra_ns, alone)
                     : add_unnamed_step(diagnosis, "jitter", extra_ns, step->number);
        diagnosis->claimed_ns[surplus.group] += explains ? surplus.all_ns / ranks : 0;
        diagnosis->claimed_ns[PART_WAIT] += fmax(extra_ns - surplus.all_ns / ranks, 0);
        finding->place = interval_length(finding->place) > 0 ? finding->place : step->window;
        struct buffer *text = explains ? &finding->evidence : &finding->claim;
        buffer_format(text, "%s %" PRId64 " %s ", explains ? " That makes step" : "Step",
                      step->number, explains ? "take" : "takes");
        diagnosis_add_ratio(text, (double)step->iteration_ns / typical_ns);
        buffer_add_text(text, explains ? " a typical one." : " a typical one");
        if (explains && surplus.group == GROUP_HOST && finding->name == NULL) {
            diagnosis_suggest_stacks(finding);
        }
    }
    free(usual);
}
