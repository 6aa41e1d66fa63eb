#include "sim/engine.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "sim/stuck.h"

#include <string.h>

static uint32_t *new_task_array(size_t count)
{
    uint32_t *tasks = memory_alloc(count, sizeof *tasks);
    memset(tasks, 0xff, count * sizeof *tasks);
    return tasks;
}

/* Fills `leader` and `follower`, and chains each collective's tasks through `fellow`. */
static void chain_tasks(struct engine *engine, const struct task_graph *graph, uint32_t *fellow)
{
    uint32_t *last_of_worker = new_task_array(graph->workers.count);
    uint32_t *last_of_collective = new_task_array(names_count(&graph->names));
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        if (last_of_worker[task->worker] != TASK_NONE) {
            engine->follower[last_of_worker[task->worker]] = i;
        }
        last_of_worker[task->worker] = i;
        engine->leader[i] = i;
        if (task->collective != NAME_EMPTY) {
            const uint32_t last = last_of_collective[task->collective];
            if (last != TASK_NONE) {
                fellow[last] = i;
                engine->leader[i] = engine->leader[last];
            }
            last_of_collective[task->collective] = i;
        }
    }
    free(last_of_worker);
    free(last_of_collective);
}

static void index_edges(struct engine *engine, const struct task_graph *graph)
{
    for (size_t i = 0; i < graph->edges.count; i++) {
        engine->first_edge[graph->edges.at[i].from]++;
    }
    for (size_t i = 0; i < graph->tasks.count; i++) {
        engine->first_edge[i + 1] += engine->first_edge[i];
    }
    for (size_t i = graph->edges.count; i-- > 0;) {
        engine->edges[--engine->first_edge[graph->edges.at[i].from]] = (uint32_t)i;
    }
}

/* How many things each leader waits for, on behalf of its whole collective. */
static uint32_t *count_awaited(const struct engine *engine, const struct task_graph *graph)
{
    uint32_t *awaited = memory_alloc(graph->tasks.count, sizeof *awaited);
    for (size_t i = 0; i < graph->tasks.count; i++) {
        if (engine->follower[i] != TASK_NONE) {
            awaited[engine->leader[engine->follower[i]]]++;
        }
    }
    for (size_t i = 0; i < graph->edges.count; i++) {
        awaited[engine->leader[graph->edges.at[i].to]]++;
    }
    return awaited;
}

/* Fills `sequence` as far as tasks can run, and returns how far that is. */
static size_t order_tasks(struct engine *engine, const struct task_graph *graph,
                          const uint32_t *fellow, uint32_t *awaited)
{
    /* A stack, not a queue: staying with one worker while it can run keeps memory accesses near. */
    uint32_t *ready = memory_alloc(graph->tasks.count, sizeof *ready);
    size_t ready_count = 0;
    size_t ordered = 0;
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        if (engine->leader[i] == i && awaited[i] == 0) {
            ready[ready_count++] = i;
        }
    }
    while (ready_count > 0) {
        for (uint32_t task = ready[--ready_count]; task != TASK_NONE; task = fellow[task]) {
            engine->sequence[ordered++] = task;
            const uint32_t last_edge = engine->first_edge[task + 1];
            for (uint32_t i = engine->first_edge[task]; i <= last_edge; i++) {
                const uint32_t next =
                    i < last_edge ? graph->edges.at[engine->edges[i]].to : engine->follower[task];
                if (next != TASK_NONE && --awaited[engine->leader[next]] == 0) {
                    ready[ready_count++] = engine->leader[next];
                }
            }
        }
    }
    free(ready);
    return ordered;
}

bool engine_plan(struct engine *engine, const struct task_graph *graph, struct error *error)
{
    const size_t count = graph->tasks.count;
    *engine = (struct engine){0};
    if (count > GRAPH_MOST_TASKS || graph->edges.count > ENGINE_MOST_EDGES) {
        return error_set(error, "it is past the limit of %s simulated tasks with %s inputs",
                         quantity_count(GRAPH_MOST_TASKS).text,
                         quantity_count(ENGINE_MOST_EDGES).text);
    }
    *engine = (struct engine){
        .start_ns = memory_alloc(count, sizeof(int64_t)),
        .sequence = memory_alloc(count, sizeof(uint32_t)),
        .leader = memory_alloc(count, sizeof(uint32_t)),
        .follower = new_task_array(count),
        .first_edge = memory_alloc(count + 1, sizeof(uint32_t)),
        .edges = memory_alloc(graph->edges.count, sizeof(uint32_t)),
    };
    uint32_t *fellow = new_task_array(count);
    chain_tasks(engine, graph, fellow);
    index_edges(engine, graph);
    uint32_t *awaited = count_awaited(engine, graph);
    const bool finishes = order_tasks(engine, graph, fellow, awaited) == count;
    if (!finishes) {
        stuck_explain(engine, graph, awaited, error);
    }
    free(awaited);
    free(fellow);
    return finishes;
}

static void hold_until(struct engine *engine, uint32_t task, int64_t time_ns)
{
    int64_t *start_ns = &engine->start_ns[engine->leader[task]];
    *start_ns = quantity_max(*start_ns, time_ns);
}

int64_t engine_run(struct engine *engine, const struct task_graph *graph, int64_t pause_ns)
{
    int64_t last_ns = 0;
    memset(engine->start_ns, 0, graph->tasks.count * sizeof *engine->start_ns);
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const uint32_t task = engine->sequence[i];
        engine->start_ns[task] = engine->start_ns[engine->leader[task]];
        const int64_t end_ns =
            quantity_add(engine->start_ns[task], graph->tasks.at[task].duration_ns);
        last_ns = quantity_max(last_ns, end_ns);
        if (engine->follower[task] != TASK_NONE) {
            hold_until(engine, engine->follower[task], quantity_add(end_ns, pause_ns));
        }
        for (uint32_t j = engine->first_edge[task]; j < engine->first_edge[task + 1]; j++) {
            const struct task_edge *edge = &graph->edges.at[engine->edges[j]];
            hold_until(engine, edge->to, quantity_add(end_ns, edge->latency_ns));
        }
    }
    return last_ns;
}

void engine_free(struct engine *engine)
{
    free(engine->start_ns);
    free(engine->sequence);
    free(engine->leader);
    free(engine->follower);
    free(engine->first_edge);
    free(engine->edges);
    *engine = (struct engine){0};
}
