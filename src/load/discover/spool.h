/* Copies of streams, which could otherwise be read only once. */
#ifndef RANKLINE_LOAD_DISCOVER_SPOOL_H
#define RANKLINE_LOAD_DISCOVER_SPOOL_H

#include "load/discover/trace_file.h"

/* Copies a stream to an unlinked file in $TMPDIR, and sets the file's `spool` and `bytes`.
 * Cancelling `progress` ends it even while the stream is silent. */
bool spool_stream(struct trace_file *file, struct progress *progress, struct error *error);

#endif
