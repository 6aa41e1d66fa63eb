/* A job's source of details: keeps the ones last used within a budget, and reads the rest again. */
#ifndef RANKLINE_LOAD_DETAIL_CACHE_H
#define RANKLINE_LOAD_DETAIL_CACHE_H

#include "load/segments.h"

/* Makes itself the source of a finished job. Takes the files and the joined segments, of which
 * those whose rank is not in the job are dropped. `request` is copied, and has its threads and
 * budget settled. Details in use may exceed the budget; it is met again when they are released. */
void detail_cache_attach(struct job *job, const struct load_request *request,
                         struct trace_files *files, struct segments *segments);

#endif
