/* Beginnings and ends are taken in order of time, one thread or async id after another. An end
 * closes the innermost open span of its name. One with no such span closes the innermost of all, as
 * Chrome has it, unless that one's own end is still to come. */
#include "base/memory.h"
#include "formats/chrome/trace.h"

#define NONE SIZE_MAX

struct opening {
    const struct chrome_edge *edge;
    size_t outer_namesake; /* in the stack, or NONE */
    bool closed;
};

struct name_state {
    size_t innermost; /* one past its place in the stack; 0 for none */
    size_t ends_to_come;
};

struct pairer {
    struct chrome_trace *trace;
    VECTOR(struct opening) stack; /* the last is never closed */
    struct name_state *names;     /* all zero between stacks */
};

static int compare_edges(const void *left, const void *right)
{
    const struct chrome_edge *a = left;
    const struct chrome_edge *b = right;
    return a->stack != b->stack ? COMPARE(a->stack, b->stack)
                                : COMPARE(a->span.start_ns, b->span.start_ns);
}

static void report(const struct pairer *pairer, const struct chrome_edge *edge, const char *fault)
{
    const struct chrome_trace *trace = pairer->trace;
    problems_add(&trace->recording->problems, PROBLEM_UNPAIRED_EVENT, trace->file,
                 (int64_t)edge->span.record, 1, "\"%.100s\" %s",
                 chrome_text(trace, edge->span.name), fault);
}

/* Takes an open span, the innermost of its name, off the stack. */
static const struct chrome_edge *take(struct pairer *pairer, size_t index)
{
    struct opening *opening = &pairer->stack.at[index];
    const struct chrome_edge *edge = opening->edge;
    pairer->names[edge->span.name].innermost = opening->outer_namesake + 1;
    opening->closed = true;
    while (pairer->stack.count > 0 && VECTOR_LAST(&pairer->stack).closed) {
        pairer->stack.count--;
    }
    return edge;
}

static size_t find_beginning(const struct pairer *pairer, name_id name)
{
    if (pairer->stack.count == 0) {
        return NONE;
    }
    if (name != NAME_EMPTY && pairer->names[name].innermost > 0) {
        return pairer->names[name].innermost - 1;
    }
    name_id inner = VECTOR_LAST(&pairer->stack).edge->span.name;
    bool spoken_for = name != NAME_EMPTY && pairer->names[inner].ends_to_come > 0;
    return spoken_for ? NONE : pairer->stack.count - 1;
}

static void add_end(struct pairer *pairer, const struct chrome_edge *end)
{
    pairer->names[end->span.name].ends_to_come--;
    size_t index = find_beginning(pairer, end->span.name);
    if (index == NONE) {
        report(pairer, end, "ends but never began");
        return;
    }
    const struct chrome_edge *beginning = take(pairer, index);
    struct span span = beginning->span;
    span.end_ns = end->span.end_ns;
    span.facts = span.facts > 0 ? span.facts : end->span.facts;
    VECTOR_PUSH(&pairer->trace->detail->tracks.at[beginning->track].spans, span);
}

/* A span of no length may have its end written first. */
static bool is_reversed(const struct pairer *pairer, const struct chrome_edge *edge)
{
    const struct span *end = &edge[0].span;
    const struct span *next = &edge[1].span;
    return edge[0].is_end && !edge[1].is_end && end->name != NAME_EMPTY &&
           end->name == next->name && end->start_ns == next->start_ns &&
           pairer->names[end->name].innermost == 0;
}

static void add_beginning(struct pairer *pairer, const struct chrome_edge *edge)
{
    size_t *innermost = &pairer->names[edge->span.name].innermost;
    VECTOR_PUSH(&pairer->stack, (struct opening){edge, *innermost - 1, false});
    *innermost = pairer->stack.count;
}

static void pair_stack(struct pairer *pairer, const struct chrome_edge *edges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pairer->names[edges[i].span.name].ends_to_come += edges[i].is_end;
    }
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && is_reversed(pairer, &edges[i])) {
            add_beginning(pairer, &edges[i + 1]);
            add_end(pairer, &edges[i++]);
        } else if (edges[i].is_end) {
            add_end(pairer, &edges[i]);
        } else {
            add_beginning(pairer, &edges[i]);
        }
    }
    while (pairer->stack.count > 0) {
        const struct chrome_edge *edge = take(pairer, pairer->stack.count - 1);
        report(pairer, edge, "begins but never ends, so it is shown as an instant");
        VECTOR_PUSH(&pairer->trace->detail->tracks.at[edge->track].marks, edge->span);
    }
}

void chrome_pair_edges(struct chrome_trace *trace)
{
    struct pairer pairer = {.trace = trace};
    pairer.names = memory_alloc(names_count(&trace->detail->names), sizeof *pairer.names);
    VECTOR_SORT(&trace->edges, compare_edges);
    const struct chrome_edge *edges = trace->edges.at;
    size_t end = 0;
    for (size_t first = 0; first < trace->edges.count; first = end) {
        while (end < trace->edges.count && edges[end].stack == edges[first].stack) {
            end++;
        }
        pair_stack(&pairer, edges + first, end - first);
    }
    free(pairer.names);
    VECTOR_FREE(&pairer.stack);
    VECTOR_FREE(&trace->edges);
}
