#include "sim/simulate.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "sim/engine.h"
#include "sim/pipeline.h"
#include "sim/record.h"

#include <string.h>

static void append_graph(struct task_graph *into, const struct task_graph *from)
{
    const uint32_t first_worker = (uint32_t)into->workers.count;
    const uint32_t first_task = (uint32_t)into->tasks.count;
    name_id *carried = memory_alloc(names_count(&from->names), sizeof *carried);
    for (name_id id = 1; id < names_count(&from->names); id++) {
        carried[id] = names_carry(&into->names, &from->names, id);
    }
    for (size_t i = 0; i < from->workers.count; i++) {
        struct worker worker = from->workers.at[i];
        worker.lane = carried[worker.lane];
        VECTOR_PUSH(&into->workers, worker);
    }
    for (size_t i = 0; i < from->tasks.count; i++) {
        struct task task = from->tasks.at[i];
        task.worker += first_worker;
        task.name = carried[task.name];
        task.collective = carried[task.collective];
        task.operation = carried[task.operation];
        task.extra = carried[task.extra];
        VECTOR_PUSH(&into->tasks, task);
    }
    for (size_t i = 0; i < from->edges.count; i++) {
        struct task_edge edge = from->edges.at[i];
        edge.from += first_task;
        edge.to += first_task;
        VECTOR_PUSH(&into->edges, edge);
    }
    free(carried);
}

bool simulate_join(struct task_graph *into, struct task_graph *from, int32_t rank,
                   struct error *error)
{
    if (into->workers.count > 0 && (into->order_only || from->order_only)) {
        return error_set(error, "a schedule holds a whole run, so open one at a time");
    }
    if (into->tasks.count + from->tasks.count > GRAPH_MOST_TASKS) {
        return error_set(error, "together the files are past the limit of %s simulated tasks",
                         quantity_count(GRAPH_MOST_TASKS).text);
    }
    for (size_t i = 0; i < from->workers.count; i++) {
        if (from->workers.at[i].rank == UNKNOWN) {
            from->workers.at[i].rank = rank;
        }
    }
    if (into->workers.count == 0) {
        graph_free(into);
        *into = *from;
    } else {
        append_graph(into, from);
        graph_free(from);
    }
    *from = (struct task_graph){0};
    return true;
}

struct message {
    uint32_t send;
    uint32_t receive;
    bool has_send;
    bool has_receive;
    uint32_t tasks;
};

static bool does(const struct task_graph *graph, const struct task *task, const char *operation)
{
    return strcmp(names_text(&graph->names, task->operation), operation) == 0;
}

/* Turns each collective of one send and one receive into an edge, because a send waits for nobody.
 * Returns the other end of each such task, and TASK_NONE for the rest. */
static uint32_t *link_messages(struct task_graph *graph)
{
    uint32_t *partners = memory_alloc(graph->tasks.count, sizeof *partners);
    struct message *messages = memory_alloc(names_count(&graph->names), sizeof *messages);
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        struct message *message = &messages[task->collective];
        partners[i] = TASK_NONE;
        if (task->collective == NAME_EMPTY) {
            continue;
        }
        message->tasks++;
        if (does(graph, task, "send")) {
            message->send = i;
            message->has_send = true;
        } else if (does(graph, task, "recv")) {
            message->receive = i;
            message->has_receive = true;
        }
    }
    for (name_id id = 1; id < names_count(&graph->names); id++) {
        const struct message *message = &messages[id];
        if (message->tasks == 2 && message->has_send && message->has_receive) {
            VECTOR_PUSH(&graph->edges, (struct task_edge){message->send, message->receive, 0});
            graph->tasks.at[message->send].collective = NAME_EMPTY;
            graph->tasks.at[message->receive].collective = NAME_EMPTY;
            partners[message->send] = message->receive;
            partners[message->receive] = message->send;
        }
    }
    free(messages);
    return partners;
}

/* Says what each kind of work that occurs was taken to cost, since defaults are easily missed. */
static void note_costs(const struct task_graph *graph, const struct costs *costs,
                       struct problems *problems)
{
    struct interval ranges[WORK_KIND_COUNT];
    for (size_t kind = 0; kind < WORK_KIND_COUNT; kind++) {
        ranges[kind] = INTERVAL_NOTHING;
    }
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        ranges[task->work.kind] = interval_cover(
            ranges[task->work.kind], (struct interval){task->duration_ns, task->duration_ns});
    }
    struct buffer text = {0};
    for (enum work_kind kind = WORK_FORWARD; kind < WORK_KIND_COUNT; kind++) {
        if (ranges[kind].start_ns <= ranges[kind].end_ns) {
            buffer_format(&text, "%s %s", work_kind_name(kind),
                          quantity_time(ranges[kind].start_ns).text);
            if (ranges[kind].start_ns < ranges[kind].end_ns) {
                buffer_format(&text, " to %s", quantity_time(ranges[kind].end_ns).text);
            }
            buffer_add_text(&text, ", ");
        }
    }
    problems_note(problems, "simulated with %slatency %s", buffer_text(&text),
                  quantity_time(costs->latency_ns).text);
    buffer_free(&text);
}

static bool run_graph(struct task_graph *graph, bool pipeline, const char *name,
                      struct recording *recording, struct error *error)
{
    uint32_t *partners = link_messages(graph);
    struct engine engine;
    bool done = engine_plan(&engine, graph, error);
    if (done && engine_run(&engine, graph, 0) > TIME_LIMIT_NS) {
        done = error_set(error, "it would run for more than a century");
    }
    if (done) {
        record_graph(graph, engine.start_ns, partners, pipeline, name, recording);
    }
    engine_free(&engine);
    free(partners);
    return done;
}

bool simulate_graph(struct task_graph *graph, const struct costs *costs, const char *name,
                    struct recording *recording, struct error *error)
{
    const struct costs defaults = {0};
    const bool pipeline = graph->order_only;
    costs = costs != NULL ? costs : &defaults;
    if ((pipeline && !pipeline_complete(graph, costs, error)) ||
        !run_graph(graph, pipeline, name, recording, error)) {
        return error_set(error, "%s: %s", name, error->message);
    }
    if (pipeline) {
        note_costs(graph, costs, &recording->problems);
    }
    return true;
}

bool simulate_schedule(const struct schedule *schedule, struct schedule_size size,
                       const struct costs *costs, struct recording *recording, struct error *error)
{
    struct task_graph graph = {0};
    const bool done = schedule_build(schedule, size, &graph, error) &&
                      simulate_graph(&graph, costs, schedule->name, recording, error);
    graph_free(&graph);
    return done;
}
