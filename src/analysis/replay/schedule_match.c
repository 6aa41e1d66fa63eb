#include "analysis/replay/schedule_match.h"

#include "analysis/replay/durations.h"
#include "analysis/replay/replay.h"
#include "sim/pipeline.h"

#include <math.h>

/* Microbatches may be numbered in any way, so only kinds and stages are compared. */
static bool same_turn(const struct work *planned, const struct work *run, bool b_is_input_grad)
{
    const enum work_kind kind =
        b_is_input_grad && run->kind == WORK_BACKWARD ? WORK_INPUT_GRAD : run->kind;
    return planned->kind == kind && planned->stage == run->stage &&
           (kind != WORK_OVERLAPPED || planned->backward_stage == run->backward_stage);
}

/* Steps `*next` over one rank's tasks for as long as they keep to its order. */
static bool rank_follows(const struct works *order, const struct task_graph *graph, size_t *next,
                         bool b_is_input_grad)
{
    const size_t first = *next;
    for (size_t i = 0; i < order->count; i++) {
        const struct work *planned = &order->at[i];
        if (*next < graph->tasks.count &&
            graph->tasks.at[*next].worker == graph->tasks.at[first].worker &&
            same_turn(planned, &graph->tasks.at[*next].work, b_is_input_grad)) {
            ++*next;
        } else if (planned->kind != WORK_INPUT_GRAD || planned->stage > 0) {
            /* The first stage's input gradients are empty, and so may have left no item. */
            return false;
        }
    }
    return true;
}

static bool follows(const struct schedule *schedule, struct schedule_size size,
                    const struct task_graph *graph)
{
    struct error error;
    if (!schedule_settle_size(schedule, &size, &error)) {
        return false;
    }
    const bool b_is_input_grad = pipeline_b_is_input_grad(graph->tasks.at, graph->tasks.count);
    struct works order = {0};
    bool same = true;
    size_t next = 0;
    for (int32_t rank = 0; same && rank < size.ranks; rank++) {
        order.count = 0;
        schedule->order(size, rank, &order);
        same = rank_follows(&order, graph, &next, b_is_input_grad);
    }
    VECTOR_FREE(&order);
    return same && next == graph->tasks.count;
}

static int32_t count_microbatches(const struct task_graph *graph)
{
    int32_t count = 0;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct work *work = &graph->tasks.at[i].work;
        count += work->stage == 0 && (work->kind == WORK_FORWARD || work->kind == WORK_OVERLAPPED);
    }
    return count;
}

static void name_schedule(const struct replay *replay, struct schedule_match *match)
{
    const int32_t ranks = (int32_t)replay->only->count;
    match->microbatches = count_microbatches(&replay->graph);
    match->chunks = replay->stages % ranks == 0 ? replay->stages / ranks : UNKNOWN;
    /* At the smallest sizes schedules coincide, so a simulation's own name is tried first. */
    const struct schedule *titled = schedule_named(replay->job->title);
    for (size_t i = 0; i <= schedule_count() && match->chunks > 0 && match->microbatches > 0; i++) {
        const struct schedule *schedule = i == 0 ? titled : schedule_at(i - 1);
        if (schedule == NULL) {
            continue;
        }
        const int32_t chunks = schedule->two_way ? schedule->usual_chunks : match->chunks;
        if (follows(schedule, (struct schedule_size){ranks, match->microbatches, chunks},
                    &replay->graph)) {
            match->schedule = schedule;
            match->chunks = chunks;
            return;
        }
    }
}

static double even_bubble(struct replay *replay)
{
    struct durations durations = durations_of_job(replay->job, &replay->scope);
    durations_apply(&durations, DURATION_EVEN, &replay->graph);
    durations_free(&durations);
    const double window_ns = (double)engine_run(&replay->engine, &replay->graph, 0);
    double busy_ns = 0;
    for (size_t i = 0; i < replay->graph.tasks.count; i++) {
        busy_ns += (double)replay->graph.tasks.at[i].duration_ns;
    }
    return window_ns > 0 ? 1 - busy_ns / (window_ns * (double)replay->only->count) : NAN;
}

struct schedule_match schedule_match_job(const struct job *job, const struct scope *scope)
{
    struct schedule_match match = {NULL, UNKNOWN, UNKNOWN, NAN};
    struct replay replay;
    struct error error;
    if (replay_open(&replay, job, scope, NULL, &error)) {
        struct rank_indices ranks = replay_pipeline_of(job, 0);
        replay.only = &ranks;
        if (replay_next(&replay)) {
            name_schedule(&replay, &match);
            match.bubble = even_bubble(&replay);
        }
        VECTOR_FREE(&ranks);
    }
    replay_close(&replay);
    return match;
}
