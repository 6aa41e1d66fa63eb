#include "analysis/replay/ladder.h"

#include "analysis/replay/arrivals.h"
#include "analysis/replay/replay.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>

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

/* What is summed over the steps on the way to a ladder. */
struct climb {
    struct ladder *ladder;
    struct replay replay;
    double own_ns;
    double job_mean_ns;
    double busy_ns;
    double deviation_ns;
    double greatest_excess_ns;
    int64_t *delays_ns; /* on the critical path, by the rank that was held up */
};

static void weigh_items(struct climb *climb)
{
    const struct task_graph *graph = &climb->replay.graph;
    struct ladder *ladder = climb->ladder;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        const struct rank_stage *own =
            durations_of_rank_stage(&ladder->durations, task->worker, task->work.stage);
        const double mean_ns = own->mean_ns[task->work.kind];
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
    for (uint32_t task = replay_last_task(replay); task != TASK_NONE; task = delays[task].after) {
        int64_t *total_ns = &climb->delays_ns[replay->graph.tasks.at[task].worker];
        *total_ns = quantity_add(*total_ns, quantity_max(delays[task].delay_ns, 0));
    }
    free(delays);
}

static int64_t replay_at(struct climb *climb, enum duration_level level)
{
    durations_apply(&climb->ladder->durations, level, &climb->replay.graph);
    return engine_run(&climb->replay.engine, &climb->replay.graph, 0);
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
    climb->job_mean_ns += (double)replay_at(climb, DURATION_JOB);
    climb->own_ns += (double)rungs_ns[CAUSE_UNEVEN_MICROBATCHES];
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        const int64_t rise_ns = rungs_ns[cause] - (cause > 0 ? rungs_ns[cause - 1] : 0);
        ladder->cause_ns[cause] = quantity_add(ladder->cause_ns[cause], rise_ns);
    }
    ladder->steps++;
    ladder->window_ns = quantity_add(ladder->window_ns, interval_length(replay->window));
    if (interval_length(replay->window) > interval_length(ladder->worst_window)) {
        ladder->worst_step = replay->step;
        ladder->worst_window = replay->window;
    }
}

static struct culprit blame_rank(const struct job *job, size_t rank_index)
{
    struct culprit culprit = CULPRIT_NONE;
    culprit.rank_index = (int32_t)rank_index;
    culprit.pp_rank = job->ranks.at[rank_index]->place.pp_rank;
    return culprit;
}

/* Peers wait for each other inside their work, so a slow one makes them all look slow. */
static void prefer_last_arrival(const struct job *job, const struct scope *scope,
                                struct culprit *culprit)
{
    const struct rank *suspect = job->ranks.at[culprit->rank_index];
    int64_t *blame_ns = arrivals_blame(job, scope, AMONG_PEERS);
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (rank_are_peers(suspect, job->ranks.at[i]) &&
            blame_ns[i] > blame_ns[culprit->rank_index]) {
            culprit->rank_index = (int32_t)i;
        }
    }
    culprit->arrives_last = blame_ns[culprit->rank_index] > 0;
    free(blame_ns);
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

/* The heaviest stage of the most loaded pipeline rank. It has a rank only with one replica. */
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
    if (has_replicas(job, job->ranks.at[worst->rank_index])) {
        culprit.rank_index = UNKNOWN;
    } else {
        prefer_last_arrival(job, &ladder->scope, &culprit);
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
        prefer_last_arrival(job, &ladder->scope, &culprit);
        culprit.ratio = own_ns[culprit.rank_index] / fmax(typical_ns[culprit.rank_index], 1);
    }
    free(own_ns);
    free(typical_ns);
    return culprit;
}

/* The rank that has most of all the delay, if one does; `ratio` is its share. */
static struct culprit find_delayed_rank(const struct job *job, const int64_t *delays_ns)
{
    /* With two stages, each has about half whatever the cause. */
    const double most = 2.0 / 3;
    double total_ns = 0;
    size_t worst = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        total_ns += (double)delays_ns[i];
        worst = delays_ns[i] > delays_ns[worst] ? i : worst;
    }
    struct culprit culprit = CULPRIT_NONE;
    if ((double)delays_ns[worst] > most * total_ns) {
        culprit = blame_rank(job, worst);
        culprit.ratio = (double)delays_ns[worst] / total_ns;
    }
    return culprit;
}

static void conclude(const struct climb *climb)
{
    struct ladder *ladder = climb->ladder;
    const struct job *job = climb->replay.job;
    enum cause largest = CAUSE_SCHEDULE + 1;
    for (enum cause cause = largest; cause < CAUSE_COUNT; cause++) {
        largest = ladder->cause_ns[cause] > ladder->cause_ns[largest] ? cause : largest;
    }
    ladder->cause = ladder_share(ladder, largest) >= CAUSE_LEAST_SHARE ? largest : CAUSE_SCHEDULE;
    ladder->slowdown = climb->job_mean_ns > 0 ? climb->own_ns / climb->job_mean_ns : NAN;
    ladder->spread = climb->busy_ns > 0 ? climb->deviation_ns / climb->busy_ns : 0;
    ladder->culprits[CAUSE_STAGE_IMBALANCE] = find_heavy_stage(job, ladder);
    ladder->culprits[CAUSE_SLOW_RANK] = find_slow_rank(job, ladder);
    ladder->culprits[CAUSE_COMMUNICATION] = find_delayed_rank(job, climb->delays_ns);
}

bool ladder_climb(struct ladder *ladder, const struct job *job, const struct question *question,
                  struct problems *notes, struct error *error)
{
    *ladder = (struct ladder){.worst_window = INTERVAL_NOTHING, .outlier = ITEM_NONE};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        ladder->culprits[cause] = CULPRIT_NONE;
    }
    struct climb climb = {.ladder = ladder};
    bool climbed = replay_open(&climb.replay, job, &question->scope, question->progress, error);
    if (climbed) {
        ladder->scope = climb.replay.scope;
        ladder->durations = durations_of_job(job, &ladder->scope);
        climb.delays_ns = memory_alloc(job->ranks.count, sizeof *climb.delays_ns);
        while (replay_next(&climb.replay)) {
            climb_step(&climb);
        }
        climbed = replay_finish(&climb.replay, notes, error);
    }
    if (climbed) {
        conclude(&climb);
    }
    free(climb.delays_ns);
    replay_close(&climb.replay);
    return climbed;
}

void ladder_free(struct ladder *ladder)
{
    durations_free(&ladder->durations);
}
