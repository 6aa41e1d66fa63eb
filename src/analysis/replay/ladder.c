#include "analysis/replay/ladder.h"

#include "analysis/measure/evidence.h"
#include "analysis/replay/arrivals.h"
#include "analysis/replay/replay.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    const char *meaning;
} causes[CAUSE_COUNT] = {
#define X(constant, name, meaning) {name, meaning},
    CAUSES(X)
#undef X
};

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

const char *cause_meaning(enum cause cause)
{
    return causes[cause].meaning;
}

/* How long a rank's items began after they could have. */
struct rank_delays {
    double all_ns;
    double longest_ns;
    double on_path_ns; /* the critical one */
};

/* What is summed over the steps on the way to a ladder. */
struct climb {
    struct ladder *ladder;
    struct replay replay;
    double own_ns;
    double job_mean_ns;
    double busy_ns;
    double even_work_ns; /* of the mean rank, on the lowest rung */
    double deviation_ns;
    double greatest_excess_ns;
    struct rank_delays *delays; /* these two by rank index */
    struct intervals *waits;    /* at collectives inside items */
};

static void find_waits(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct climb *climb = context;
    climb->waits[index] = arrivals_waits(climb->replay.job, index, AMONG_ALL);
}

static void weigh_items(struct climb *climb)
{
    const struct task_graph *graph = &climb->replay.graph;
    struct ladder *ladder = climb->ladder;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        const struct rank_stage *own =
            durations_of_rank_stage(&ladder->durations, task->worker, task->work.stage);
        const double mean_ns = own->mean_ns[task->work.kind] + own->left_out_ns[task->work.kind];
        const double excess_ns = (double)task->duration_ns - mean_ns;
        climb->busy_ns += (double)task->duration_ns;
        climb->deviation_ns += fabs(excess_ns);
        if (excess_ns > climb->greatest_excess_ns) {
            climb->greatest_excess_ns = excess_ns;
            ladder->outlier = climb->replay.items.at[i];
            ladder->culprits[CAUSE_UNEVEN_MICROBATCHES].ratio = (double)task->duration_ns / mean_ns;
        }
    }
}

static void follow_delays(struct climb *climb)
{
    const struct replay *replay = &climb->replay;
    struct delay *delays = replay_delays(replay);
    for (size_t i = 0; i < replay->graph.tasks.count; i++) {
        struct rank_delays *own = &climb->delays[replay->graph.tasks.at[i].worker];
        own->all_ns += fmax((double)delays[i].delay_ns, 0);
        own->longest_ns = fmax(own->longest_ns, (double)delays[i].delay_ns);
    }
    for (uint32_t task = replay_last_task(replay); task != TASK_NONE; task = delays[task].after) {
        climb->delays[replay->graph.tasks.at[task].worker].on_path_ns +=
            fmax((double)delays[task].delay_ns, 0);
        VECTOR_PUSH(&climb->ladder->path,
                    (struct path_item){replay->items.at[task], delays[task].delay_ns,
                                       delays[task].after == TASK_NONE});
    }
    free(delays);
}

static int64_t replay_at(struct climb *climb, enum duration_level level)
{
    durations_apply(&climb->ladder->durations, level, &climb->replay.graph);
    return engine_run(&climb->replay.engine, &climb->replay.graph, 0);
}

static double mean_work(const struct task_graph *graph)
{
    double work_ns = 0;
    double workers = 0;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        work_ns += (double)graph->tasks.at[i].duration_ns;
        workers += i == 0 || graph->tasks.at[i].worker != graph->tasks.at[i - 1].worker;
    }
    return work_ns / fmax(workers, 1);
}

static void climb_step(struct climb *climb)
{
    struct ladder *ladder = climb->ladder;
    struct replay *replay = &climb->replay;
    int64_t rungs_ns[CAUSE_COUNT];
    weigh_items(climb);
    follow_delays(climb);
    rungs_ns[CAUSE_COMMUNICATION] = interval_length(replay->window);
    rungs_ns[CAUSE_UNEVEN_MICROBATCHES] = engine_run(&replay->engine, &replay->graph, 0);
    rungs_ns[CAUSE_SLOW_RANK] = replay_at(climb, DURATION_RANK);
    rungs_ns[CAUSE_STAGE_IMBALANCE] = replay_at(climb, DURATION_STAGE);
    rungs_ns[CAUSE_SCHEDULE] = replay_at(climb, DURATION_EVEN);
    climb->even_work_ns += mean_work(&replay->graph);
    climb->job_mean_ns += (double)replay_at(climb, DURATION_JOB);
    climb->own_ns += (double)rungs_ns[CAUSE_UNEVEN_MICROBATCHES];
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        const int64_t rise_ns = rungs_ns[cause] - (cause > 0 ? rungs_ns[cause - 1] : 0);
        ladder->cause_ns[cause] = quantity_add(ladder->cause_ns[cause], rise_ns);
    }
    ladder->steps++;
    ladder->window_ns = quantity_add(ladder->window_ns, interval_length(replay->window));
}

static struct culprit blame_rank(const struct job *job, size_t rank_index)
{
    struct culprit culprit = CULPRIT_NONE;
    culprit.rank_index = (int32_t)rank_index;
    culprit.pp_rank = job->ranks.at[rank_index]->place.pp_rank;
    return culprit;
}

/* Whether its peers wait for a rank at their collectives, and for none of the others more. */
static bool arrives_last(const struct job *job, const struct scope *scope, size_t suspect)
{
    int64_t *blame_ns = arrivals_blame(job, scope, AMONG_PEERS);
    bool is_last = blame_ns[suspect] > 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        is_last &= blame_ns[i] <= blame_ns[suspect] ||
                   !rank_are_peers(job->ranks.at[suspect], job->ranks.at[i]);
    }
    free(blame_ns);
    return is_last;
}

static bool has_replicas(const struct job *job, const struct rank *rank)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *other = job->ranks.at[i];
        if (other != rank && other->place.pp_rank == rank->place.pp_rank &&
            other->place.pp_rank != UNKNOWN && !rank_are_peers(rank, other)) {
            return true;
        }
    }
    return false;
}

static double weight_of_others(const struct durations *durations,
                               const struct stage_durations *stage)
{
    double total = -stage->weight;
    for (size_t i = 0; i < durations->stages.count; i++) {
        total += durations->stages.at[i].weight;
    }
    return durations->stages.count > 1 ? total / (double)(durations->stages.count - 1)
                                       : stage->weight;
}

/* The heaviest stage of the most loaded pipeline rank. It has a rank only if no other runs it. */
static struct culprit find_heavy_stage(const struct job *job, const struct ladder *ladder)
{
    const struct durations *durations = &ladder->durations;
    double *loads_ns = durations_rank_totals(durations, job->ranks.count, DURATION_STAGE);
    const struct rank_stage *worst = &durations->rank_stages.at[0];
    for (size_t i = 1; i < durations->rank_stages.count; i++) {
        const struct rank_stage *own = &durations->rank_stages.at[i];
        if (own->rank_index == worst->rank_index
                ? durations->stages.at[own->stage_index].weight >
                      durations->stages.at[worst->stage_index].weight
                : loads_ns[own->rank_index] > loads_ns[worst->rank_index]) {
            worst = own;
        }
    }
    free(loads_ns);
    const struct stage_durations *stage = &durations->stages.at[worst->stage_index];
    struct culprit culprit = blame_rank(job, (size_t)worst->rank_index);
    culprit.stage = stage->stage;
    culprit.ratio = stage->weight / weight_of_others(durations, stage);
    for (size_t i = 0; i < durations->rank_stages.count; i++) {
        const struct rank_stage *other = &durations->rank_stages.at[i];
        culprit.rank_index =
            other != worst && other->stage == worst->stage ? UNKNOWN : culprit.rank_index;
    }
    return culprit;
}

/* The rank that exceeds its stages' typical times by most. */
static struct culprit find_slow_rank(const struct job *job, const struct ladder *ladder)
{
    double *own_ns = durations_rank_totals(&ladder->durations, job->ranks.count, DURATION_RANK);
    double *typical_ns =
        durations_rank_totals(&ladder->durations, job->ranks.count, DURATION_STAGE);
    size_t worst = 0;
    for (size_t i = 1; i < job->ranks.count; i++) {
        worst = own_ns[i] - typical_ns[i] > own_ns[worst] - typical_ns[worst] ? i : worst;
    }
    struct culprit culprit = CULPRIT_NONE;
    if (own_ns[worst] > typical_ns[worst]) {
        culprit = blame_rank(job, worst);
        culprit.ratio = own_ns[culprit.rank_index] / fmax(typical_ns[culprit.rank_index], 1);
    }
    free(own_ns);
    free(typical_ns);
    return culprit;
}

/* The rank that has most of the delay on the critical path; `ratio` is its share. That path keeps
 * to some ranks more than others, so the rank must also stand out among all, and not just once. */
static struct culprit find_delayed_rank(const struct job *job, const struct rank_delays *delays)
{
    double total_ns = 0;
    size_t worst = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        total_ns += delays[i].on_path_ns;
        worst = delays[i].on_path_ns > delays[worst].on_path_ns ? i : worst;
    }
    bool stands_out = delays[worst].on_path_ns > MOST_OF_IT * total_ns;
    for (size_t i = 0; i < job->ranks.count; i++) {
        stands_out &= i == worst || delays[worst].all_ns - delays[worst].longest_ns >
                                        UNIQUE_FACTOR * (delays[i].all_ns - delays[i].longest_ns);
    }
    struct culprit culprit = CULPRIT_NONE;
    if (stands_out) {
        culprit = blame_rank(job, worst);
        culprit.ratio = delays[worst].on_path_ns / total_ns;
    }
    return culprit;
}

/* The times of some ranks' items, by step and by microbatch. */
struct item_times {
    struct map steps; /* these two number the rounds */
    struct map microbatches;
    struct rounds by_step;
    struct rounds by_microbatch;
    struct rounds of_other_stages; /* by microbatch too */
};

static uint64_t microbatch_key(const struct work_item *item)
{
    return hash_mix(hash_mix(0, (uint64_t)item->step), (uint32_t)item->work.microbatch);
}

static void add_item_times(struct item_times *times, const struct rank *rank,
                           const struct intervals *waits, size_t row, bool is_replica)
{
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        const size_t round = map_get(&times->microbatches, microbatch_key(item));
        if (round == MAP_ABSENT) {
            continue;
        }
        const double own_ns = (double)durations_own_ns(item, waits);
        rounds_of(is_replica ? &times->by_microbatch : &times->of_other_stages, row)[round] +=
            own_ns;
        rounds_of(&times->by_step, row)[map_get(&times->steps, (uint64_t)item->step)] +=
            is_replica ? own_ns : 0;
    }
}

/* A long microbatch is long on every stage. So a rank is slow if it is so against the other stages
 * of its own pipeline, microbatch after microbatch, or else against its replicas step after step.
 */
static bool is_shown_slow(const struct climb *climb, size_t suspect)
{
    const struct replay *replay = &climb->replay;
    const struct job *job = replay->job;
    const struct rank *rank = job->ranks.at[suspect];
    struct item_times times = {0};
    for (size_t i = 0; i < rank->items.count; i++) {
        if (scope_has_step(&replay->scope, rank->items.at[i].step)) {
            map_number(&times.steps, (uint64_t)rank->items.at[i].step);
            map_number(&times.microbatches, microbatch_key(&rank->items.at[i]));
        }
    }
    struct map rows = {0}; /* by pipeline; the suspect's is the first */
    map_number(&rows, replay->pipelines[suspect]);
    const bool skips_peers = has_replicas(job, rank);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        if (place->pp_rank == rank->place.pp_rank &&
            !(skips_peers && rank_are_peers(rank, job->ranks.at[i]))) {
            map_number(&rows, replay->pipelines[i]);
        }
    }
    times.by_step = rounds_make(rows.count, times.steps.count);
    times.by_microbatch = rounds_make(rows.count, times.microbatches.count);
    times.of_other_stages = rounds_make(rows.count, times.microbatches.count);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const size_t row = map_get(&rows, replay->pipelines[i]);
        if (row != MAP_ABSENT) {
            add_item_times(&times, job->ranks.at[i], &climb->waits[i], row,
                           job->ranks.at[i]->place.pp_rank == rank->place.pp_rank);
        }
    }
    for (size_t i = 0; i < rows.count * times.microbatches.count; i++) {
        times.by_microbatch.times[i] /= fmax(times.of_other_stages.times[i], 1);
    }
    const bool is_slow =
        evidence_is_slow(&times.by_microbatch, 0) || evidence_is_slow(&times.by_step, 0);
    free(times.by_step.times);
    free(times.by_microbatch.times);
    free(times.of_other_stages.times);
    map_free(&times.steps);
    map_free(&times.microbatches);
    map_free(&rows);
    return is_slow;
}

static void conclude(const struct climb *climb)
{
    struct ladder *ladder = climb->ladder;
    const struct job *job = climb->replay.job;
    ladder->slowdown = climb->job_mean_ns > 0 ? climb->own_ns / climb->job_mean_ns : NAN;
    ladder->spread = climb->busy_ns > 0 ? climb->deviation_ns / climb->busy_ns : 0;
    ladder->culprits[CAUSE_STAGE_IMBALANCE] = find_heavy_stage(job, ladder);
    ladder->culprits[CAUSE_COMMUNICATION] = find_delayed_rank(job, climb->delays);
    int64_t *cost_ns = memcpy(ladder->cost_ns, ladder->cause_ns, sizeof ladder->cost_ns);
    /* An order that was made for uneven stages would be slower with even ones. */
    const double gained_ns = fmax(-(double)cost_ns[CAUSE_STAGE_IMBALANCE], 0);
    cost_ns[CAUSE_SCHEDULE] =
        duration_round(fmax((double)cost_ns[CAUSE_SCHEDULE] - climb->even_work_ns - gained_ns, 0));
    const struct culprit slow = find_slow_rank(job, ladder);
    if (slow.rank_index != UNKNOWN && is_shown_slow(climb, (size_t)slow.rank_index)) {
        ladder->culprits[CAUSE_SLOW_RANK] = slow;
        ladder->culprits[CAUSE_SLOW_RANK].arrives_last =
            arrives_last(job, &ladder->scope, (size_t)slow.rank_index);
    } else {
        cost_ns[CAUSE_UNEVEN_MICROBATCHES] =
            quantity_add(cost_ns[CAUSE_UNEVEN_MICROBATCHES], cost_ns[CAUSE_SLOW_RANK]);
        cost_ns[CAUSE_SLOW_RANK] = 0;
    }
    enum cause largest = CAUSE_SCHEDULE + 1;
    for (enum cause cause = largest; cause < CAUSE_COUNT; cause++) {
        largest = cost_ns[cause] > cost_ns[largest] ? cause : largest;
    }
    ladder->cause = (double)cost_ns[largest] >= CAUSE_LEAST_SHARE * (double)ladder->window_ns
                        ? largest
                        : CAUSE_SCHEDULE;
}

bool ladder_climb(struct ladder *ladder, const struct job *job, const struct question *question,
                  struct problems *notes, struct error *error)
{
    *ladder = (struct ladder){.outlier = ITEM_NONE};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        ladder->culprits[cause] = CULPRIT_NONE;
    }
    struct climb climb = {.ladder = ladder};
    bool climbed = replay_open(&climb.replay, job, &question->scope, question->progress, error);
    if (climbed) {
        ladder->scope = climb.replay.scope;
        climb.waits = memory_alloc(job->ranks.count, sizeof *climb.waits);
        job_each_rank(job, find_waits, &climb);
        ladder->durations = durations_less_waits(job, &ladder->scope, climb.waits);
        climb.delays = memory_alloc(job->ranks.count, sizeof *climb.delays);
        struct unbroken_steps latest = {0};
        for (size_t left_out = 0; replay_next(&climb.replay);) {
            climb_step(&climb);
            if (latest.count == 0 || climb.replay.steps_left_out > left_out) {
                latest = (struct unbroken_steps){.first = climb.replay.step};
                left_out = climb.replay.steps_left_out;
            }
            latest.last = climb.replay.step;
            ladder->longest = ++latest.count >= ladder->longest.count ? latest : ladder->longest;
        }
        climbed = replay_finish(&climb.replay, notes, error);
    }
    if (climbed) {
        conclude(&climb);
    }
    for (size_t i = 0; i < job->ranks.count && climb.waits != NULL; i++) {
        VECTOR_FREE(&climb.waits[i]);
    }
    free(climb.waits);
    free(climb.delays);
    replay_close(&climb.replay);
    return climbed;
}

void ladder_free(struct ladder *ladder)
{
    durations_free(&ladder->durations);
    VECTOR_FREE(&ladder->path);
}
