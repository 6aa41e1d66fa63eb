/* Why a graph cannot finish. */
#ifndef RANKLINE_SIM_STUCK_H
#define RANKLINE_SIM_STUCK_H

#include "sim/engine.h"

/* Sets the error to one cycle among the tasks whose leader still has something `awaited`. */
void stuck_explain(const struct engine *engine, const struct task_graph *graph,
                   const uint32_t *awaited, struct error *error);

#endif
