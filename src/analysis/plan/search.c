#include "analysis/plan/search.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "sim/engine.h"
#include "sim/pipeline.h"

#include <math.h>
#include <string.h>

/* In tasks timed: about a tenth of a second. Counting work, not time, gives every machine the same
 * plan. Making an order costs several times as much as timing one. */
enum { EFFORT = 4000000, EFFORT_OF_ORDERING = 3, RANKS_PER_EFFORT = 16 };

struct searcher {
    const struct plan_setting *setting;
    const struct layer_costs *layers;
    struct progress *progress;
    struct plan *plan; /* the best so far */
    int32_t stages;
    struct stage_place *places;
    struct task_graph graph; /* in the schedule's order */
    struct engine engine;
    int rule;       /* of the best own order */
    int64_t effort; /* that is left */

    /* The split in hand. */
    struct split split;
    struct stage_cost *costs;
    double *loads_ns; /* by rank: its work on one microbatch */
};

static bool goes_on(const struct searcher *searcher)
{
    return searcher->effort > 0 && !progress_cancelled(searcher->progress);
}

static int32_t fewest_layers(const struct searcher *searcher, int32_t stage)
{
    return stage > 0 && stage + 1 < searcher->stages;
}

static double load_of(const struct stage_cost *cost)
{
    return cost->of[COST_FORWARD] + cost->of[COST_BACKWARD];
}

/* No rank ends before the first microbatch has reached it and it has done all its work. This counts
 * the first `stages` alone, and leaves the ranks' loads. */
static double bound_of(struct searcher *searcher, int32_t stages)
{
    const struct plan_setting *setting = searcher->setting;
    const double times = setting->microbatches * fmin(setting->proportions.overlapped, 1);
    memset(searcher->loads_ns, 0, (size_t)setting->ranks * sizeof *searcher->loads_ns);
    for (int32_t stage = 0; stage < stages; stage++) {
        searcher->loads_ns[searcher->places[stage].rank] += load_of(&searcher->costs[stage]);
    }
    double bound_ns = 0;
    double reached_ns = 0;
    for (int32_t stage = 0; stage < stages; stage++) {
        const struct stage_place place = searcher->places[stage];
        if (place.chunk == 0) {
            bound_ns = fmax(bound_ns, reached_ns + times * searcher->loads_ns[place.rank]);
        }
        reached_ns += searcher->costs[stage].of[COST_FORWARD];
    }
    searcher->effort -= stages;
    return bound_ns;
}

static void spend_on_plan(struct searcher *searcher, int64_t effort_of_task)
{
    searcher->effort -= (int64_t)searcher->graph.tasks.count * effort_of_task;
    if (searcher->progress != NULL) {
        searcher->progress->plans_tried++;
    }
}

static int64_t time_schedule(struct searcher *searcher, struct memory_peak *peak)
{
    struct task_graph *graph = &searcher->graph;
    spend_on_plan(searcher, 1);
    *peak =
        split_peak(searcher->costs, (size_t)searcher->stages, graph->tasks.at, graph->tasks.count);
    if (peak->memory > searcher->setting->most_memory) {
        return INT64_MAX;
    }
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        task->duration_ns = duration_round(
            split_work_ns(searcher->costs, &task->work, &searcher->setting->proportions));
    }
    return engine_run(&searcher->engine, graph, searcher->setting->pause_ns);
}

/* Leaves the order in the plan. */
static int64_t time_own_order(struct searcher *searcher, int rule, struct memory_peak *peak)
{
    const struct plan_setting *setting = searcher->setting;
    for (int32_t rank = 0; rank < setting->ranks; rank++) {
        searcher->plan->orders[rank].count = 0;
    }
    spend_on_plan(searcher, EFFORT_OF_ORDERING + setting->ranks / RANKS_PER_EFFORT);
    return own_order_make(setting, searcher->places, searcher->costs, searcher->stages, rule,
                          searcher->plan->orders, peak);
}

static void keep_split(struct searcher *searcher, int64_t time_ns, int64_t bound_ns,
                       struct memory_peak peak)
{
    struct plan *plan = searcher->plan;
    plan->split.count = 0;
    VECTOR_APPEND(&plan->split, searcher->split.at, searcher->split.count);
    plan->time_ns = time_ns;
    plan->bound_ns = bound_ns;
    plan->peak = peak;
}

/* Keeps the split in hand if it is faster than the best, or as fast in less memory. */
static bool try_split(struct searcher *searcher, int rule)
{
    struct plan *plan = searcher->plan;
    split_price(searcher->layers, &searcher->split, searcher->costs);
    const int64_t bound_ns = duration_round(bound_of(searcher, searcher->stages));
    if (bound_ns > plan->time_ns) {
        return false;
    }
    struct memory_peak peak;
    const int64_t time_ns = plan->has_own_order ? time_own_order(searcher, rule, &peak)
                                                : time_schedule(searcher, &peak);
    if (time_ns == INT64_MAX || time_ns > plan->time_ns ||
        (time_ns == plan->time_ns && peak.memory >= plan->peak.memory)) {
        return false;
    }
    keep_split(searcher, time_ns, bound_ns, peak);
    searcher->rule = rule;
    return true;
}

static void take_in_hand(struct searcher *searcher, const struct split *split)
{
    memcpy(searcher->split.at, split->at, split->count * sizeof *split->at);
}

/* Tries the split in hand; an own order by every rule, for at most a quarter of the effort. */
static bool try_rules(struct searcher *searcher)
{
    const int64_t least_effort = quantity_max(searcher->effort - EFFORT / 4, 0);
    bool improved = try_split(searcher, 0);
    for (int rule = 1;
         rule < OWN_ORDER_RULES && searcher->plan->has_own_order && searcher->effort > least_effort;
         rule++) {
        improved |= try_split(searcher, rule);
    }
    return improved;
}

static bool rank_fits(const struct searcher *searcher, int32_t rank)
{
    const struct task *tasks = searcher->graph.tasks.at;
    size_t first = 0;
    size_t end = 0;
    BISECT(first, searcher->graph.tasks.count, tasks[first].worker < (uint32_t)rank);
    BISECT(end, searcher->graph.tasks.count, tasks[end].worker <= (uint32_t)rank);
    return searcher->plan->has_own_order ||
           split_peak(searcher->costs, (size_t)searcher->stages, tasks + first, end - first)
                   .memory <= searcher->setting->most_memory;
}

/* Deals the layers out, each to the lightest stage of the least loaded rank that has room for it.
 */
static void deal_layers(struct searcher *searcher)
{
    int32_t *counts = searcher->split.at;
    bool *is_full = memory_alloc((size_t)searcher->stages, sizeof *is_full);
    for (int32_t stage = 0; stage < searcher->stages; stage++) {
        counts[stage] = fewest_layers(searcher, stage);
    }
    for (int32_t left = split_total(&searcher->layers->now) - split_total(&searcher->split);
         left > 0;) {
        split_price(searcher->layers, &searcher->split, searcher->costs);
        bound_of(searcher, searcher->stages);
        int32_t best = 0;
        for (int32_t stage = 1; stage < searcher->stages; stage++) {
            int order = COMPARE(is_full[stage], is_full[best]);
            order = order != 0 ? order
                               : COMPARE(searcher->loads_ns[searcher->places[stage].rank],
                                         searcher->loads_ns[searcher->places[best].rank]);
            order = order != 0 ? order
                               : COMPARE(load_of(&searcher->costs[stage]),
                                         load_of(&searcher->costs[best]));
            best = order < 0 ? stage : best;
        }
        counts[best]++;
        split_price(searcher->layers, &searcher->split, searcher->costs);
        if (is_full[best] || rank_fits(searcher, searcher->places[best].rank)) {
            left--;
        } else {
            counts[best]--;
            is_full[best] = true;
        }
    }
    free(is_full);
}

/* One round of moving a layer from each stage to each other. True if any move helped. */
static bool move_layers(struct searcher *searcher)
{
    int32_t *counts = searcher->split.at;
    bool improved = false;
    take_in_hand(searcher, &searcher->plan->split);
    for (int32_t from = 0; from < searcher->stages; from++) {
        for (int32_t to = 0; to < searcher->stages && goes_on(searcher); to++) {
            if (to == from || counts[from] <= fewest_layers(searcher, from)) {
                continue;
            }
            counts[from]--;
            counts[to]++;
            if (try_split(searcher, searcher->rule)) {
                improved = true;
            } else {
                counts[from]++;
                counts[to]--;
            }
        }
    }
    return improved;
}

/* Tries every split of the layers from `first` on among the stages from `stage` on. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void try_all(struct searcher *searcher, int32_t stage, int32_t first, int32_t layers)
{
    const int32_t later = searcher->stages - stage - 1;
    if (later == 0) {
        searcher->split.at[stage] = layers - first;
        try_split(searcher, searcher->rule);
        return;
    }
    for (int32_t count = fewest_layers(searcher, stage);
         first + count + later - 1 <= layers && goes_on(searcher); count++) {
        searcher->split.at[stage] = count;
        searcher->costs[stage] = split_stage_cost(searcher->layers, (size_t)stage,
                                                  (size_t)searcher->stages, first, count);
        if (duration_round(bound_of(searcher, stage + 1)) > searcher->plan->time_ns) {
            return;
        }
        try_all(searcher, stage + 1, first + count, layers);
    }
}

/* Moves a layer to a rank that is much lighter, if that costs only noise and no memory. */
static void try_evening(struct searcher *searcher, int32_t from, int32_t to, int64_t most_ns)
{
    const struct plan *plan = searcher->plan;
    const double *giver_ns = &searcher->loads_ns[searcher->places[from].rank];
    const double *taker_ns = &searcher->loads_ns[searcher->places[to].rank];
    take_in_hand(searcher, &plan->split);
    split_price(searcher->layers, &searcher->split, searcher->costs);
    bound_of(searcher, searcher->stages);
    const double gap_ns = *giver_ns - *taker_ns;
    searcher->split.at[from]--;
    searcher->split.at[to]++;
    split_price(searcher->layers, &searcher->split, searcher->costs);
    const int64_t bound_ns = duration_round(bound_of(searcher, searcher->stages));
    if (fabs(*giver_ns - *taker_ns) < gap_ns / 2) {
        struct memory_peak peak;
        const int64_t time_ns = time_schedule(searcher, &peak);
        if (time_ns <= most_ns &&
            peak.memory <= plan->peak.memory * (1 + searcher->setting->noise)) {
            keep_split(searcher, time_ns, bound_ns, peak);
        }
    }
}

/* Of splits that tie, the most even has most slack for a slow microbatch. */
static void even_out(struct searcher *searcher)
{
    const struct plan *plan = searcher->plan;
    const int64_t most_ns = duration_round((double)plan->time_ns * (1 + searcher->setting->noise));
    searcher->effort = EFFORT / 8;
    for (int32_t from = 0; from < searcher->stages; from++) {
        for (int32_t to = 0; to < searcher->stages && goes_on(searcher); to++) {
            if (to != from && plan->split.at[from] > fewest_layers(searcher, from)) {
                try_evening(searcher, from, to, most_ns);
            }
        }
    }
}

static void search(struct searcher *searcher, const struct split *seed)
{
    struct plan *plan = searcher->plan;
    deal_layers(searcher);
    try_rules(searcher);
    if (seed->count == searcher->split.count) {
        take_in_hand(searcher, seed);
        try_rules(searcher);
    }
    while (plan->split.count > 0 && move_layers(searcher)) {
        take_in_hand(searcher, &plan->split);
        try_rules(searcher);
    }
    try_all(searcher, 0, 0, split_total(&searcher->layers->now));
    plan->is_proven = goes_on(searcher) && !plan->has_own_order;
    if (plan->has_own_order && plan->split.count > 0) {
        split_price(searcher->layers, &plan->split, searcher->costs);
        time_own_order(searcher, searcher->rule, &plan->peak);
    } else if (searcher->setting->noise > 0 && plan->split.count > 0) {
        even_out(searcher);
    }
}

bool search_split(const struct plan_setting *setting, const struct layer_costs *layers,
                  const struct split *seed, struct progress *progress, struct plan *plan)
{
    const int32_t stages = setting->ranks * plan->chunks;
    struct searcher searcher = {setting, layers, progress, plan, stages, .effort = EFFORT};
    struct task_graph *graph = &searcher.graph;
    struct error error;
    plan->time_ns = INT64_MAX;
    plan->orders = memory_alloc((size_t)setting->ranks, sizeof *plan->orders);
    if (stages - 2 > split_total(&layers->now) || stages > SPLIT_MOST ||
        !schedule_build(plan->schedule,
                        (struct schedule_size){setting->ranks, setting->microbatches, plan->chunks},
                        graph, &error)) {
        return false;
    }
    searcher.places = memory_alloc((size_t)stages, sizeof *searcher.places);
    searcher.costs = memory_alloc((size_t)stages, sizeof *searcher.costs);
    searcher.loads_ns = memory_alloc((size_t)setting->ranks, sizeof *searcher.loads_ns);
    VECTOR_RESERVE(&searcher.split, (size_t)stages);
    searcher.split.count = (size_t)stages;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        searcher.places[task->work.stage] =
            (struct stage_place){(int32_t)task->worker, task->work.chunk};
        VECTOR_PUSH(&plan->orders[task->worker], task->work);
    }
    uint32_t *one_replica = memory_alloc((size_t)setting->ranks, sizeof *one_replica);
    pipeline_link(graph, stages, one_replica);
    pipeline_set_latency(graph, setting->latency_ns);
    if (engine_plan(&searcher.engine, graph, &error)) {
        search(&searcher, seed);
    }
    free(one_replica);
    free(searcher.places);
    free(searcher.costs);
    free(searcher.loads_ns);
    VECTOR_FREE(&searcher.split);
    engine_free(&searcher.engine);
    graph_free(graph);
    return plan->split.count > 0;
}

void search_free_plan(struct plan *plan, int32_t ranks)
{
    for (int32_t rank = 0; rank < ranks && plan->orders != NULL; rank++) {
        VECTOR_FREE(&plan->orders[rank]);
    }
    free(plan->orders);
    VECTOR_FREE(&plan->split);
}
