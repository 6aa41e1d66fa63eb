/* Carries tasks out. */
#include "base/quantity.h"
#include "base/text.h"
#include "io/output.h"
#include "link/chakra_export.h"
#include "link/link.h"
#include "link/linked_trace.h"

struct runner {
    struct link_tasks *tasks;
    const struct rules *rules;
    VECTOR(const char *) inputs;
    size_t threads_each;
    struct progress *progress;
};

/* Shows the join's linked trace to a table, as if it had been written and read again. */
static bool export_join(const struct runner *runner, struct link_task *task, struct join *join,
                        int32_t rank, FILE *stream)
{
    struct nodes linked;
    bool done = nodes_begin(&linked, task->trace, &task->problems, &task->error);
    const struct json_visitor visitor = nodes_visitor(&linked);
    done = done && linked_trace_visit(join, rank, &visitor, &task->error) &&
           nodes_finish(&linked, &task->error) &&
           chakra_export(&linked, runner->rules, stream, task);
    nodes_free(&linked);
    return done;
}

static bool write_join(const struct runner *runner, struct link_task *task, struct join *join,
                       FILE *stream)
{
    if (join->nodes.has_times) {
        return error_set(&task->error, "%s: is linked already", task->trace);
    }
    const size_t left = kineto_find_launched(&join->kineto);
    if (left > 0) {
        problems_note(&task->problems,
                      "%s: %s GPU operator%s that no linked node launched %s left out",
                      task->kineto, quantity_count((int64_t)left).text, text_plural(left),
                      left == 1 ? "is" : "are");
    }
    task->method = join->method;
    task->operator_count = join->operator_count;
    task->linked_count = join->linked_count;
    task->device_count = (int64_t)join->kineto.launched.count;
    task->node_count = (int64_t)join->nodes.list.count + task->device_count;
    const int32_t own_rank = join->kineto.rank->place.rank;
    if (task->rank != UNKNOWN && own_rank != UNKNOWN && task->rank != own_rank) {
        problems_note(&task->problems, "%s says that it is of rank %d, but is linked as rank %d",
                      task->kineto, own_rank, task->rank);
    }
    const int32_t rank = task->rank != UNKNOWN ? task->rank : own_rank;
    return task->target == LINK_TO_CHAKRA ? export_join(runner, task, join, rank, stream)
                                          : linked_trace_write(join, rank, stream, &task->error);
}

static bool write_task(const struct runner *runner, struct link_task *task, FILE *stream)
{
    bool done = false;
    if (task->kineto == NULL) {
        struct nodes linked;
        done = nodes_load(&linked, task->trace, runner->progress, &task->problems, &task->error) &&
               chakra_export(&linked, runner->rules, stream, task);
        nodes_free(&linked);
    } else {
        struct join join;
        const struct link_inputs inputs = {task->trace, task->kineto, runner->threads_each,
                                           runner->progress};
        done = join_files(&join, &inputs, &task->problems, &task->error) &&
               write_join(runner, task, &join, stream);
        join_free(&join);
    }
    return done;
}

static void run_task(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct runner *runner = context;
    struct link_task *task = &runner->tasks->at[index];
    struct output output;
    if (output_open(&output, task->output, runner->inputs.at, runner->inputs.count, &task->error)) {
        if (write_task(runner, task, output.stream)) {
            task->done = output_commit(&output, &task->error);
        } else {
            output_abandon(&output);
        }
    }
    if (runner->progress != NULL) {
        runner->progress->files_done++;
    }
}

bool link_run(struct link_tasks *tasks, const struct rules *rules, size_t threads,
              struct progress *progress)
{
    struct runner runner = {.tasks = tasks, .rules = rules, .progress = progress};
    runner.threads_each = tasks->count > 0 && threads > tasks->count ? threads / tasks->count : 1;
    for (size_t i = 0; i < tasks->count; i++) {
        VECTOR_PUSH(&runner.inputs, tasks->at[i].trace);
        if (tasks->at[i].kineto != NULL) {
            VECTOR_PUSH(&runner.inputs, tasks->at[i].kineto);
        }
    }
    if (progress != NULL) {
        progress->files_total += tasks->count;
    }
    pool_run(threads, tasks->count, run_task, &runner);
    VECTOR_FREE(&runner.inputs);
    bool done = true;
    for (size_t i = 0; i < tasks->count; i++) {
        done = done && tasks->at[i].done;
    }
    return done;
}
