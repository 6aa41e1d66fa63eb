/* Times the simulator on a 1F1B schedule: making its tasks and edges, planning and running.
 * Prints the number of tasks and the seconds. */
#include "sim/engine.h"
#include "bench/clock.h"
#include "sim/pipeline.h"
#include "sim/schedule.h"

#include <stdio.h>

int main(void)
{
    const struct schedule_size size = {.ranks = 64, .microbatches = 8192};
    struct task_graph graph = {0};
    struct engine engine = {0};
    struct error error = {"the schedule takes no time"};
    const int64_t start_ns = clock_now_ns();
    const bool done = schedule_build(&schedule_1f1b, size, &graph, &error) &&
                      pipeline_complete(&graph, &(struct costs){0}, &error) &&
                      engine_plan(&engine, &graph, &error) && engine_run(&engine, &graph, 0) > 0;
    if (done) {
        printf("%zu %.3f\n", graph.tasks.count, (double)(clock_now_ns() - start_ns) / NS_PER_S);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    engine_free(&engine);
    graph_free(&graph);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
