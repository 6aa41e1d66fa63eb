/* The pipeline schedules that rankline knows. A schedule is an order of work for each rank; what
 * the work costs and waits for is the same for all of them, and lives in sim/pipeline.h. */
#ifndef RANKLINE_SIM_SCHEDULE_H
#define RANKLINE_SIM_SCHEDULE_H

#include "base/error.h"
#include "model/graph.h"

#define SCHEDULE_DEFAULT_RANKS 4

struct works {
    VECTOR_FIELDS(struct work);
};

/* A field left at zero takes its default: 4 ranks, twice as many microbatches as ranks, and the
 * schedule's usual chunks. */
struct schedule_size {
    int32_t ranks;
    int32_t microbatches;
    int32_t chunks; /* stages on each rank */
};

struct schedule {
    const char *name;  /* as typed, and in JSON: "1f1b" */
    const char *title; /* for people: "1F1B" */
    const char *description;
    const char *torch_name; /* in torch.distributed.pipelining, or NULL */
    bool in_megatron;
    int32_t usual_chunks;
    bool any_chunks; /* otherwise only the usual number */
    /* Every rank holds two copies' stages, so the model has as many stages as there are ranks. */
    bool two_way;
    /* The rule that a size breaks, as the end of "NAME needs ...", or NULL. May itself be NULL. */
    const char *(*broken_rule)(struct schedule_size size);
    /* Appends one rank's work, in order, for a valid size with no zero field. */
    void (*order)(struct schedule_size size, int32_t rank, struct works *order);
};

#define SCHEDULES(X) \
    X(gpipe)         \
    X(1f1b)          \
    X(interleaved)   \
    X(looped_bfs)    \
    X(zb_h1)         \
    X(zb_v)          \
    X(dualpipe)      \
    X(dualpipe_v)

#define X(name) extern const struct schedule schedule_##name;
SCHEDULES(X)
#undef X

size_t schedule_count(void);
const struct schedule *schedule_at(size_t index);

/* By name or title, in any letter case and with or without hyphens; NULL if there is none. */
const struct schedule *schedule_named(const char *name);

/* Fills in the defaults. False, with the rule that it breaks, for an impossible size. */
bool schedule_settle_size(const struct schedule *schedule, struct schedule_size *size,
                          struct error *error);

/* How many stages the model has at a settled size. */
int32_t schedule_stages(const struct schedule *schedule, struct schedule_size size);

/* Fills an empty graph, which is `order_only`, after settling the size as above. */
bool schedule_build(const struct schedule *schedule, struct schedule_size size,
                    struct task_graph *graph, struct error *error);

#endif
