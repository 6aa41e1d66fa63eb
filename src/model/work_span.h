/* The span that stands for a piece of work. */
#ifndef RANKLINE_MODEL_WORK_SPAN_H
#define RANKLINE_MODEL_WORK_SPAN_H

#include "model/detail.h"

/* CLASS_OTHER for WORK_NONE. */
enum span_class work_span_class(enum work_kind kind);

/* For work that was never recorded, and so has no label: "forward"; "task" for WORK_NONE. It leaves
 * the microbatch out, so that totals by name are totals by kind. */
const char *work_span_name(enum work_kind kind);

#endif
