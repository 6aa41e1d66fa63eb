/* What the user asked to have loaded. */
#ifndef RANKLINE_LOAD_DISCOVER_REQUEST_H
#define RANKLINE_LOAD_DISCOVER_REQUEST_H

#include "base/machine.h"
#include "base/regex.h"
#include "formats/format.h"
#include "recognise/recognise.h"

struct costs;
struct summary_cache;

/* Whole numbers from `first` to `last`, both included. */
struct number_range {
    int64_t first;
    int64_t last;
};

#define NUMBER_RANGE_ALL ((struct number_range){INT64_MIN, INT64_MAX})

static inline bool number_range_has(struct number_range range, int64_t number)
{
    return number >= range.first && number <= range.last;
}

/* What to load, and how. Start from LOAD_REQUEST_DEFAULTS. Nothing in it is owned, and all that it
 * points to must outlive the discoveries and jobs made from it. */
struct load_request {
    const char *const *paths; /* folders, files, or "-" */
    size_t path_count;
    const struct regex *pattern;      /* that names of files in folders must match; may be NULL */
    const char *run;                  /* the name of the run to choose; may be NULL */
    const struct format *format;      /* NULL to tell by content */
    const struct number_range *ranks; /* none keeps all */
    size_t rank_range_count;
    struct number_range steps; /* step folders outside it are not read */
    int32_t pp_size;           /* these two pick among Megatron's runs; UNKNOWN for any */
    int32_t vpp_size;

    const struct rules *rules;
    struct layout layout;
    bool keep_clocks;
    struct read_options read; /* its threads and progress are set by loading */
    /* The rules and options above that change what a file gives, as typed, each after a space. */
    const char *read_options;
    const struct costs *costs; /* for files that hold only a pipeline's order of work */

    size_t threads;        /* 0 for what the machine allows */
    uint64_t memory_bytes; /* for details; 0 for a quarter of what is available */
    /* Details will be asked for, as by the viewer: keep them from the first reading as far as the
     * budget allows. Without it they are dropped at once, and read again if they are wanted. */
    bool keep_details;
    struct summary_cache *summaries; /* of files that were read before; may be NULL */
    bool reducing;  /* the run is found for any later use, and summaries are passed over */
    bool read_once; /* details will never be asked for, so a pipe need not be spooled */
};

#define LOAD_REQUEST_DEFAULTS \
    ((struct load_request){   \
        .steps = NUMBER_RANGE_ALL, .pp_size = UNKNOWN, .vpp_size = UNKNOWN, .read_options = ""})

static inline bool load_wants_rank(const struct load_request *request, int32_t number)
{
    for (size_t i = 0; i < request->rank_range_count; i++) {
        if (number_range_has(request->ranks[i], number)) {
            return true;
        }
    }
    return request->rank_range_count == 0;
}

static inline uint64_t load_memory_bytes(const struct load_request *request)
{
    return request->memory_bytes > 0 ? request->memory_bytes : machine_available_bytes() / 4;
}

static inline size_t load_threads(const struct load_request *request)
{
    return request->threads > 0 ? request->threads : machine_threads();
}

#endif
