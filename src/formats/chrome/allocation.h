/* What the PyTorch profiler says of memory. */
#ifndef RANKLINE_FORMATS_CHROME_ALLOCATION_H
#define RANKLINE_FORMATS_CHROME_ALLOCATION_H

#include "base/buffer.h"
#include "io/json.h"

#define ALLOCATION_EVENT "[memory]"

/* Reads the arguments of such an event as a sample of a counter, whose name replaces what `counter`
 * holds: see model/memory_use.h. False if they give no size. */
bool allocation_read(struct json arguments, struct buffer *counter, double *bytes);

/* The memory of each GPU in "deviceProperties", to within a hundredth; 0 if they differ by more. */
int64_t allocation_read_capacity(struct json devices);

#endif
