#include "sim/engine.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <string.h>

/* A longer cycle would not fit in a message. */
enum { MOST_LINKS_NAMED = 6 };

static uint32_t *new_task_array(size_t count)
{
    uint32_t *tasks = memory_alloc(count, sizeof *tasks);
    memset(tasks, 0xff, count * sizeof *tasks);
    return tasks;
}

/* Fills `leader` and `follower`, and chains each collective's tasks through `next_member`. */
static void chain_tasks(struct engine *engine, const struct task_graph *graph,
                        uint32_t *next_member)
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
                next_member[last] = i;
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
                          const uint32_t *next_member, uint32_t *awaited)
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
        for (uint32_t task = ready[--ready_count]; task != TASK_NONE; task = next_member[task]) {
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

/* One reason that a collective, or a lone task, cannot start. */
struct holdup {
    uint32_t waiting;
    uint32_t awaited;
    bool queued; /* behind it on one worker, as opposed to needing its output */
    bool visited;
};

/* For each stuck leader, one stuck task that holds it up. */
static struct holdup *find_holdups(const struct engine *engine, const struct task_graph *graph,
                                   const uint32_t *awaited)
{
    struct holdup *holdups = memory_alloc(graph->tasks.count, sizeof *holdups);
    for (size_t i = 0; i < graph->edges.count; i++) {
        const struct task_edge *edge = &graph->edges.at[i];
        if (awaited[engine->leader[edge->from]] > 0) {
            holdups[engine->leader[edge->to]] = (struct holdup){edge->to, edge->from, false, false};
        }
    }
    /* A queue wins over an input, which leads to the short cycle among the heads of the queues. */
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const uint32_t follower = engine->follower[i];
        if (follower != TASK_NONE && awaited[engine->leader[i]] > 0) {
            holdups[engine->leader[follower]] = (struct holdup){follower, i, true, false};
        }
    }
    return holdups;
}

/* The cycle, with each run through one queue as a single link. */
struct cycle {
    VECTOR_FIELDS(struct holdup);
};

static struct cycle find_cycle(const struct engine *engine, struct holdup *holdups, uint32_t leader)
{
    while (!holdups[leader].visited) {
        holdups[leader].visited = true;
        leader = engine->leader[holdups[leader].awaited];
    }
    /* Queues alone never close, so some link enters another one: begin after it. */
    const struct holdup *entry = &holdups[leader];
    while (entry->queued && holdups[engine->leader[entry->awaited]].queued &&
           holdups[engine->leader[entry->awaited]].waiting == entry->awaited) {
        entry = &holdups[engine->leader[entry->awaited]];
    }
    const uint32_t first = engine->leader[entry->awaited];
    struct cycle cycle = {0};
    leader = first;
    do {
        const struct holdup *link = &holdups[leader];
        if (cycle.count > 0 && link->queued && VECTOR_LAST(&cycle).queued &&
            VECTOR_LAST(&cycle).awaited == link->waiting) {
            VECTOR_LAST(&cycle).awaited = link->awaited;
        } else {
            VECTOR_PUSH(&cycle, *link);
        }
        leader = engine->leader[link->awaited];
    } while (leader != first);
    return cycle;
}

static void name_collective(const struct task_graph *graph, uint32_t with, struct buffer *out)
{
    buffer_format(out, ", which must start collective \"%.*s\" with ", TASK_NAME_MOST_BYTES,
                  names_text(&graph->names, graph->tasks.at[with].collective));
    graph_name_task(graph, with, out);
}

/* Names one cycle among the tasks whose leader still has something `awaited`. */
static void explain_stuck(const struct engine *engine, const struct task_graph *graph,
                          const uint32_t *awaited, struct error *error)
{
    uint32_t leader = 0;
    while (awaited[leader] == 0) {
        leader++;
    }
    struct holdup *holdups = find_holdups(engine, graph, awaited);
    struct cycle cycle = find_cycle(engine, holdups, leader);
    struct buffer text = {0};
    graph_name_task(graph, cycle.at[0].waiting, &text);
    for (size_t i = 0; i < cycle.count && i < MOST_LINKS_NAMED; i++) {
        const struct holdup *link = &cycle.at[i];
        buffer_add_text(&text, i > 0 ? ", which" : "");
        buffer_add_text(&text, link->queued ? " is queued behind " : " waits for ");
        graph_name_task(graph, link->awaited, &text);
        const uint32_t next = cycle.at[(i + 1) % cycle.count].waiting;
        if (next != link->awaited) {
            name_collective(graph, next, &text);
        }
    }
    if (cycle.count > MOST_LINKS_NAMED) {
        buffer_format(&text, ", and so on through %zu more back to the first",
                      cycle.count - MOST_LINKS_NAMED);
    }
    error_format(error, "stuck in a cycle: %s", buffer_text(&text));
    buffer_free(&text);
    VECTOR_FREE(&cycle);
    free(holdups);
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
    uint32_t *next_member = new_task_array(count);
    chain_tasks(engine, graph, next_member);
    index_edges(engine, graph);
    uint32_t *awaited = count_awaited(engine, graph);
    const bool finishes = order_tasks(engine, graph, next_member, awaited) == count;
    if (!finishes) {
        explain_stuck(engine, graph, awaited, error);
    }
    free(awaited);
    free(next_member);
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
