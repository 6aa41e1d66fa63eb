#include "analysis/replay/pace.h"

#include "base/memory.h"

#include <math.h>

static struct pace_seat *ensure_seat(struct pace *pace, size_t rank_index, int32_t stage)
{
    const uint64_t key = map_key((uint32_t)rank_index, (uint32_t)stage);
    size_t index = map_get(&pace->seat_indices, key);
    if (index >= pace->seats.count) {
        index = pace->seats.count;
        map_put(&pace->seat_indices, key, index);
        VECTOR_PUSH(&pace->seats,
                    (struct pace_seat){.rank_index = (int32_t)rank_index, .stage = stage});
    }
    return &pace->seats.at[index];
}

/* Sums the rank's items into `mean_ns`, which the caller then divides. */
static void add_rank(struct pace *pace, const struct rank *rank, size_t rank_index,
                     const struct scope *scope)
{
    struct pace_seat *seat = NULL;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (!scope_has_step(scope, item->step) || item->work.stage < 0) {
            continue;
        }
        if (seat == NULL || seat->stage != item->work.stage) {
            seat = ensure_seat(pace, rank_index, item->work.stage);
        }
        seat->counts[item->work.kind]++;
        seat->mean_ns[item->work.kind] += (double)item->busy_ns;
    }
}

static void take_means(struct pace *pace, enum work_kind kind)
{
    double total_ns = 0;
    int64_t count = 0;
    for (size_t i = 0; i < pace->seats.count; i++) {
        struct pace_seat *seat = &pace->seats.at[i];
        total_ns += seat->mean_ns[kind];
        count += seat->counts[kind];
        seat->mean_ns[kind] /= fmax((double)seat->counts[kind], 1);
    }
    pace->job_ns[kind] = total_ns / fmax((double)count, 1);
}

struct ranked {
    int32_t stage;
    double time_ns;
    struct pace_seat *seat;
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

/* The seats that do a kind of work, or all for WORK_NONE, by stage and then by their time. */
static struct ranking rank_seats(struct pace *pace, enum work_kind kind)
{
    struct ranking ranking = {0};
    for (size_t i = 0; i < pace->seats.count; i++) {
        struct pace_seat *seat = &pace->seats.at[i];
        if (kind == WORK_NONE || seat->counts[kind] > 0) {
            VECTOR_PUSH(&ranking, (struct ranked){seat->stage, seat->mean_ns[kind], seat});
        }
    }
    VECTOR_SORT(&ranking, compare_ranked);
    return ranking;
}

static void list_stages(struct pace *pace)
{
    struct ranking ranking = rank_seats(pace, WORK_NONE);
    for (size_t i = 0; i < ranking.count; i++) {
        if (i == 0 || ranking.at[i].stage != ranking.at[i - 1].stage) {
            VECTOR_PUSH(&pace->stages, (struct pace_stage){.stage = ranking.at[i].stage});
        }
        ranking.at[i].seat->stage_index = pace->stages.count - 1;
    }
    VECTOR_FREE(&ranking);
}

static void take_medians(struct pace *pace, enum work_kind kind)
{
    struct ranking ranking = rank_seats(pace, kind);
    double total_ns = 0;
    double stages = 0;
    for (size_t first = 0, end = 0; first < ranking.count; first = end) {
        while (end < ranking.count && ranking.at[end].stage == ranking.at[first].stage) {
            end++;
        }
        const struct ranked *median = &ranking.at[first + (end - first - 1) / 2];
        pace->stages.at[median->seat->stage_index].typical_ns[kind] = median->time_ns;
        total_ns += median->time_ns;
        stages++;
    }
    pace->even_ns[kind] = total_ns / fmax(stages, 1);
    VECTOR_FREE(&ranking);
}

static double time_at(const struct pace *pace, const struct pace_seat *seat, enum work_kind kind,
                      enum pace_level level)
{
    switch (level) {
    case PACE_JOB:
        return pace->job_ns[kind];
    case PACE_EVEN:
        return pace->even_ns[kind];
    case PACE_STAGE:
        return pace->stages.at[seat->stage_index].typical_ns[kind];
    default:
        return seat->mean_ns[kind];
    }
}

static double total_at(const struct pace *pace, const struct pace_seat *seat, enum pace_level level)
{
    double total_ns = 0;
    for (enum work_kind kind = WORK_FORWARD; kind < WORK_KIND_COUNT; kind++) {
        total_ns += (double)seat->counts[kind] * time_at(pace, seat, kind, level);
    }
    return total_ns;
}

static void weigh_stages(struct pace *pace)
{
    double *even_ns = memory_alloc(pace->stages.count, sizeof *even_ns);
    for (size_t i = 0; i < pace->seats.count; i++) {
        const struct pace_seat *seat = &pace->seats.at[i];
        pace->stages.at[seat->stage_index].weight += total_at(pace, seat, PACE_STAGE);
        even_ns[seat->stage_index] += total_at(pace, seat, PACE_EVEN);
    }
    for (size_t i = 0; i < pace->stages.count; i++) {
        struct pace_stage *stage = &pace->stages.at[i];
        stage->weight = even_ns[i] > 0 ? stage->weight / even_ns[i] : 1;
    }
    free(even_ns);
}

struct pace pace_of_job(const struct job *job, const struct scope *scope)
{
    struct pace pace = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        add_rank(&pace, job->ranks.at[i], i, scope);
    }
    list_stages(&pace);
    for (enum work_kind kind = WORK_FORWARD; kind < WORK_KIND_COUNT; kind++) {
        take_means(&pace, kind);
        take_medians(&pace, kind);
    }
    weigh_stages(&pace);
    return pace;
}

void pace_free(struct pace *pace)
{
    VECTOR_FREE(&pace->seats);
    VECTOR_FREE(&pace->stages);
    map_free(&pace->seat_indices);
}

const struct pace_seat *pace_seat_of(const struct pace *pace, size_t rank_index, int32_t stage)
{
    const uint64_t key = map_key((uint32_t)rank_index, (uint32_t)stage);
    return &pace->seats.at[map_get(&pace->seat_indices, key)];
}

double *pace_rank_totals(const struct pace *pace, size_t rank_count, enum pace_level level)
{
    double *totals_ns = memory_alloc(rank_count, sizeof *totals_ns);
    for (size_t i = 0; i < pace->seats.count; i++) {
        totals_ns[pace->seats.at[i].rank_index] += total_at(pace, &pace->seats.at[i], level);
    }
    return totals_ns;
}

double pace_backward_ns(const struct pace *pace)
{
    const double *even_ns = pace->even_ns;
    /* Some frameworks say B for the input gradient, and then W follows every B. */
    const enum work_kind first = even_ns[WORK_INPUT_GRAD] > 0 ? WORK_INPUT_GRAD : WORK_BACKWARD;
    return even_ns[first] + even_ns[WORK_WEIGHT_GRAD];
}

double pace_forward_share(const struct pace *pace)
{
    const double forward_ns = pace->even_ns[WORK_FORWARD];
    const double backward_ns = pace_backward_ns(pace);
    return forward_ns > 0 && backward_ns > 0 ? forward_ns / (forward_ns + backward_ns) : 1.0 / 3;
}

void pace_apply(const struct pace *pace, enum pace_level level, struct task_graph *graph)
{
    const struct pace_seat *seat = NULL;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        if (seat == NULL || seat->rank_index != (int32_t)task->worker ||
            seat->stage != task->work.stage) {
            seat = pace_seat_of(pace, task->worker, task->work.stage);
        }
        task->duration_ns = pace_round(time_at(pace, seat, task->work.kind, level));
    }
}

int64_t pace_round(double time_ns)
{
    return llround(fmax(fmin(time_ns, (double)TIME_LIMIT_NS), -(double)TIME_LIMIT_NS));
}
