#include "sim/stuck.h"

#include "base/memory.h"
#include "model/task_name.h"

enum { MOST_LINKS_NAMED = 6 };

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

static void tell_meeting(const struct task_graph *graph, uint32_t with, struct buffer *out)
{
    buffer_format(out, ", which must start collective \"%.*s\" with ", TASK_NAME_MOST_BYTES,
                  names_text(&graph->names, graph->tasks.at[with].collective));
    task_name_add(graph, with, out);
}

void stuck_explain(const struct engine *engine, const struct task_graph *graph,
                   const uint32_t *awaited, struct error *error)
{
    uint32_t leader = 0;
    while (awaited[leader] == 0) {
        leader++;
    }
    struct holdup *holdups = find_holdups(engine, graph, awaited);
    struct cycle cycle = find_cycle(engine, holdups, leader);
    struct buffer text = {0};
    task_name_add(graph, cycle.at[0].waiting, &text);
    for (size_t i = 0; i < cycle.count && i < MOST_LINKS_NAMED; i++) {
        const struct holdup *link = &cycle.at[i];
        buffer_add_text(&text, i > 0 ? ", which" : "");
        buffer_add_text(&text, link->queued ? " is queued behind " : " waits for ");
        task_name_add(graph, link->awaited, &text);
        const uint32_t next = cycle.at[(i + 1) % cycle.count].waiting;
        if (next != link->awaited) {
            tell_meeting(graph, next, &text);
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
