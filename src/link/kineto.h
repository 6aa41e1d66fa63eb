/* A Kineto trace as linking sees it: operators on the host, and what they launched. */
#ifndef RANKLINE_LINK_KINETO_H
#define RANKLINE_LINK_KINETO_H

#include "formats/chrome/chrome.h"
#include "link/nodes.h"

/* An operator or annotation. */
struct host_operator {
    const struct span *span;
    int64_t exclusive_ns;
    const struct chrome_id *ids;
    uint32_t track;
    uint32_t node; /* set by the join: its index in the execution trace, or NO_INDEX */
};

/* A kernel or copy. */
struct device_operator {
    const struct span *span;
    const char *category;
    int64_t stream;
    uint32_t track;
    uint32_t launcher; /* index of a node */
};

/* What to read, and how. Everything in it outlives what is read. */
struct link_inputs {
    const char *trace;
    const char *kineto;
    size_t threads;
    struct progress *progress; /* may be NULL */
};

/* Spans point into the recording. */
struct kineto {
    const char *file;
    struct recording recording;
    const struct rank *rank;
    struct chrome_ids ids;
    VECTOR(struct host_operator) operators; /* track by track, in each track's order */
    VECTOR(const struct span *) steps;
    uint32_t step_track;
    VECTOR(struct device_operator) launched; /* by launcher, then start */
};

/* The caller frees the result either way. */
bool kineto_load(struct kineto *kineto, const struct link_inputs *inputs, struct problems *problems,
                 struct error *error);

/* Once operators have their nodes, fills `launched` with what those operators launched. Returns how
 * many kernels and copies are left, having been launched by none. */
size_t kineto_find_launched(struct kineto *kineto);

void kineto_free(struct kineto *kineto);

/* Whether this names the marker of a step, which linking keeps apart from operators. */
bool kineto_is_step(const char *name);

/* Whether a span of this name only stands for a transfer in flight, while its thread goes on. */
bool kineto_is_open_transfer(const char *name);

static inline const char *kineto_text(const struct kineto *kineto, name_id name)
{
    return names_text(&kineto->rank->detail->names, name);
}

#endif
