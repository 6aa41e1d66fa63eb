/* One cell of a torch.distributed.pipelining schedule: a stage, an action and a microbatch. */
#ifndef RANKLINE_FORMATS_SCHEDULES_SCHEDULE_CELL_H
#define RANKLINE_FORMATS_SCHEDULES_SCHEDULE_CELL_H

#include "model/work.h"

enum schedule_cell {
    SCHEDULE_CELL_WORK,
    SCHEDULE_CELL_OTHER, /* posts a transfer or shards parameters */
    SCHEDULE_CELL_INVALID,
};

/* Reads a terminated cell without spaces, in any letter case. "B" and "BW" both give WORK_BACKWARD,
 * and the chunk is left UNKNOWN. */
enum schedule_cell schedule_cell_parse(const char *text, struct work *work);

#endif
