#include "model/graph.h"

void graph_free(struct task_graph *graph)
{
    names_free(&graph->names);
    VECTOR_FREE(&graph->workers);
    VECTOR_FREE(&graph->tasks);
    VECTOR_FREE(&graph->edges);
    graph->order_only = false;
}
