#include "analysis/replay/durations.h"

#include "base/memory.h"

#include <math.h>

static struct rank_stage *ensure_rank_stage(struct durations *durations, size_t rank_index,
                                            int32_t stage)
{
    const size_t index =
        map_number(&durations->indices, map_key((uint32_t)rank_index, (uint32_t)stage));
    if (index >= durations->rank_stages.count) {
        VECTOR_PUSH(&durations->rank_stages,
                    (struct rank_stage){.rank_index = (int32_t)rank_index, .stage = stage});
    }
    return &durations->rank_stages.at[index];
}

/* Sums the rank's items into `mean_ns`, which the caller then divides. */
static void add_rank(struct durations *durations, const struct rank *rank, size_t rank_index,
                     const struct scope *scope, const struct intervals *waits)
{
    struct rank_stage *own = NULL;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (!scope_has_step(scope, item->step) || item->work.stage < 0) {
            continue;
        }
        if (own == NULL || own->stage != item->work.stage) {
            own = ensure_rank_stage(durations, rank_index, item->work.stage);
        }
        own->counts[item->work.kind]++;
        own->mean_ns[item->work.kind] += (double)item->busy_ns;
        own->left_out_ns[item->work.kind] +=
            waits != NULL ? (double)(item->busy_ns - durations_own_ns(item, &waits[rank_index]))
                          : 0;
    }
}

static void take_means(struct durations *durations, enum work_kind kind)
{
    double total_ns = 0;
    int64_t count = 0;
    double *least_ns = memory_alloc(durations->stages.count, sizeof *least_ns);
    for (size_t i = 0; i < durations->stages.count; i++) {
        least_ns[i] = INFINITY;
    }
    for (size_t i = 0; i < durations->rank_stages.count; i++) {
        struct rank_stage *own = &durations->rank_stages.at[i];
        total_ns += own->mean_ns[kind];
        count += own->counts[kind];
        if (own->counts[kind] > 0) {
            own->mean_ns[kind] /= (double)own->counts[kind];
            own->left_out_ns[kind] /= (double)own->counts[kind];
            least_ns[own->stage_index] = fmin(least_ns[own->stage_index], own->left_out_ns[kind]);
        }
    }
    for (size_t i = 0; i < durations->rank_stages.count; i++) {
        struct rank_stage *own = &durations->rank_stages.at[i];
        own->left_out_ns[kind] = fmax(own->left_out_ns[kind] - least_ns[own->stage_index], 0);
        own->mean_ns[kind] -= own->left_out_ns[kind];
    }
    free(least_ns);
    durations->job_ns[kind] = total_ns / fmax((double)count, 1);
}

struct ranked {
    int32_t stage;
    double time_ns;
    struct rank_stage *own;
};

struct ranking {
    VECTOR_FIELDS(struct ranked);
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return a->stage != b->stage ? COMPARE(a->stage, b->stage) : COMPARE(a->time_ns, b->time_ns);
}

/* The ranks' stages that do a kind of work, or all for WORK_NONE, by stage and then by time. */
static struct ranking sort_rank_stages(struct durations *durations, enum work_kind kind)
{
    struct ranking ranking = {0};
    for (size_t i = 0; i < durations->rank_stages.count; i++) {
        struct rank_stage *own = &durations->rank_stages.at[i];
        if (kind == WORK_NONE || own->counts[kind] > 0) {
            VECTOR_PUSH(&ranking, (struct ranked){own->stage, own->mean_ns[kind], own});
        }
    }
    VECTOR_SORT(&ranking, compare_ranked);
    return ranking;
}

static void list_stages(struct durations *durations)
{
    struct ranking ranking = sort_rank_stages(durations, WORK_NONE);
    for (size_t i = 0; i < ranking.count; i++) {
        if (i == 0 || ranking.at[i].stage != ranking.at[i - 1].stage) {
            VECTOR_PUSH(&durations->stages, (struct stage_durations){.stage = ranking.at[i].stage});
        }
        ranking.at[i].own->stage_index = durations->stages.count - 1;
    }
    VECTOR_FREE(&ranking);
}

static void take_medians(struct durations *durations, enum work_kind kind)
{
    struct ranking ranking = sort_rank_stages(durations, kind);
    double total_ns = 0;
    double stages = 0;
    for (size_t first = 0, end = 0; first < ranking.count; first = end) {
        while (end < ranking.count && ranking.at[end].stage == ranking.at[first].stage) {
            end++;
        }
        const struct ranked *median = &ranking.at[first + (end - first - 1) / 2];
        durations->stages.at[median->own->stage_index].typical_ns[kind] = median->time_ns;
        total_ns += median->time_ns;
        stages++;
    }
    durations->even_ns[kind] = total_ns / fmax(stages, 1);
    VECTOR_FREE(&ranking);
}

static double time_at(const struct durations *durations, const struct rank_stage *own,
                      enum work_kind kind, enum duration_level level)
{
    switch (level) {
    case DURATION_JOB:
        return durations->job_ns[kind];
    case DURATION_EVEN:
        return durations->even_ns[kind];
    case DURATION_STAGE:
        return durations->stages.at[own->stage_index].typical_ns[kind];
    default:
        return own->mean_ns[kind];
    }
}

static double total_at(const struct durations *durations, const struct rank_stage *own,
                       enum duration_level level)
{
    double total_ns = 0;
    for (enum work_kind kind = WORK_FORWARD; kind < WORK_KIND_COUNT; kind++) {
        total_ns += (double)own->counts[kind] * time_at(durations, own, kind, level);
    }
    return total_ns;
}

static void weigh_stages(struct durations *durations)
{
    double *even_ns = memory_alloc(durations->stages.count, sizeof *even_ns);
    for (size_t i = 0; i < durations->rank_stages.count; i++) {
        const struct rank_stage *own = &durations->rank_stages.at[i];
        durations->stages.at[own->stage_index].weight += total_at(durations, own, DURATION_STAGE);
        even_ns[own->stage_index] += total_at(durations, own, DURATION_EVEN);
    }
    for (size_t i = 0; i < durations->stages.count; i++) {
        struct stage_durations *stage = &durations->stages.at[i];
        stage->weight = even_ns[i] > 0 ? stage->weight / even_ns[i] : 1;
    }
    free(even_ns);
}

struct durations durations_less_waits(const struct job *job, const struct scope *scope,
                                      const struct intervals *waits)
{
    struct durations durations = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        add_rank(&durations, job->ranks.at[i], i, scope, waits);
    }
    list_stages(&durations);
    for (enum work_kind kind = WORK_FORWARD; kind < WORK_KIND_COUNT; kind++) {
        take_means(&durations, kind);
        take_medians(&durations, kind);
    }
    weigh_stages(&durations);
    return durations;
}

struct durations durations_of_job(const struct job *job, const struct scope *scope)
{
    return durations_less_waits(job, scope, NULL);
}

void durations_free(struct durations *durations)
{
    VECTOR_FREE(&durations->rank_stages);
    VECTOR_FREE(&durations->stages);
    map_free(&durations->indices);
}

const struct rank_stage *durations_of_rank_stage(const struct durations *durations,
                                                 size_t rank_index, int32_t stage)
{
    const uint64_t key = map_key((uint32_t)rank_index, (uint32_t)stage);
    return &durations->rank_stages.at[map_get(&durations->indices, key)];
}

double *durations_rank_totals(const struct durations *durations, size_t rank_count,
                              enum duration_level level)
{
    double *totals_ns = memory_alloc(rank_count, sizeof *totals_ns);
    for (size_t i = 0; i < durations->rank_stages.count; i++) {
        totals_ns[durations->rank_stages.at[i].rank_index] +=
            total_at(durations, &durations->rank_stages.at[i], level);
    }
    return totals_ns;
}

double durations_backward_ns(const double by_kind_ns[WORK_KIND_COUNT])
{
    /* Some frameworks say B for the input gradient, and then W follows every B. */
    const enum work_kind first = by_kind_ns[WORK_INPUT_GRAD] > 0 ? WORK_INPUT_GRAD : WORK_BACKWARD;
    return by_kind_ns[first] + by_kind_ns[WORK_WEIGHT_GRAD];
}

struct proportions durations_proportions(const struct durations *durations)
{
    const double *even_ns = durations->even_ns;
    const double backward_ns = durations_backward_ns(even_ns);
    const double both_ns = even_ns[WORK_FORWARD] + backward_ns;
    return (struct proportions){
        even_ns[WORK_FORWARD] > 0 && backward_ns > 0 ? even_ns[WORK_FORWARD] / both_ns : 1.0 / 3,
        even_ns[WORK_WEIGHT_GRAD] > 0 ? even_ns[WORK_WEIGHT_GRAD] / backward_ns : 0.5,
        even_ns[WORK_OVERLAPPED] > 0 && both_ns > 0 ? even_ns[WORK_OVERLAPPED] / both_ns : 1,
    };
}

void durations_apply(const struct durations *durations, enum duration_level level,
                     struct task_graph *graph)
{
    const struct rank_stage *own = NULL;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        if (own == NULL || own->rank_index != (int32_t)task->worker ||
            own->stage != task->work.stage) {
            own = durations_of_rank_stage(durations, task->worker, task->work.stage);
        }
        task->duration_ns = duration_round(time_at(durations, own, task->work.kind, level));
    }
}

int64_t duration_round(double time_ns)
{
    return llround(fmax(fmin(time_ns, (double)TIME_LIMIT_NS), -(double)TIME_LIMIT_NS));
}
