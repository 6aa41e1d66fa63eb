/* Loading in one call. */
#ifndef RANKLINE_SUPPORT_LOADING_H
#define RANKLINE_SUPPORT_LOADING_H

#include "load/load.h"

/* The job of the request's only run, or NULL. */
static inline struct job *load_job(const struct load_request *request, struct error *error)
{
    struct discovery *discovery = load_discover(request, NULL, error);
    struct job *job = discovery != NULL && discovery_is_one_run(discovery, error)
                          ? load_run(discovery, 0, NUMBER_RANGE_ALL, NULL, error)
                          : NULL;
    discovery_free(discovery);
    return job;
}

#endif
