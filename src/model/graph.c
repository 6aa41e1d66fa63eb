#include "model/graph.h"

void graph_free(struct task_graph *graph)
{
    names_free(&graph->names);
    VECTOR_FREE(&graph->workers);
    VECTOR_FREE(&graph->tasks);
    VECTOR_FREE(&graph->edges);
    graph->order_only = false;
}

void graph_name_work(const struct work *work, struct buffer *out)
{
    if (work->kind == WORK_OVERLAPPED) {
        buffer_format(out, "(%dF%d;%dB%d)OVERLAP_F_B", work->stage, work->microbatch,
                      work->backward_stage, work->backward_microbatch);
        return;
    }
    if (work->stage != UNKNOWN) {
        buffer_format(out, "%d", work->stage);
    }
    buffer_add_text(out, work_label(work).text);
}

void graph_name_task(const struct task_graph *graph, uint32_t task, struct buffer *out)
{
    const struct task *named = &graph->tasks.at[task];
    const struct worker *worker = &graph->workers.at[named->worker];
    const char *name = names_text(&graph->names, named->name);
    if (named->cell > 0) {
        buffer_format(out, "%s (row %u, column %u)", name, worker->row, named->cell);
        return;
    }
    if (named->name == NAME_EMPTY && named->work.stage != UNKNOWN) {
        graph_name_work(&named->work, out);
        buffer_format(out, " (rank %d)", worker->rank);
        return;
    }
    size_t position = 1;
    for (uint32_t i = 0; i < task; i++) {
        position += graph->tasks.at[i].worker == named->worker;
    }
    if (named->name != NAME_EMPTY) {
        buffer_format(out, "\"%.*s\" (", TASK_NAME_MOST_BYTES, name);
    }
    buffer_format(out, "task %zu of worker %d", position, worker->rank);
    if (worker->lane != NAME_EMPTY) {
        buffer_format(out, ", %.*s", TASK_NAME_MOST_BYTES, names_text(&graph->names, worker->lane));
    }
    buffer_add_text(out, named->name != NAME_EMPTY ? ")" : "");
}
