/* Which ranks form one pipeline, and what its work items hand to each other. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_PIPELINES_H
#define RANKLINE_RECOGNISE_LAYOUT_PIPELINES_H

#include "model/job.h"

/* Borrows a job whose ranks are placed. */
struct pipelines {
    const struct job *job;
    struct map members; /* by place */
    struct map holders; /* by place, with a stage in place of the pipeline rank */
    bool mirrored; /* as in DualPipe: rank r holds stage r, and the last but r of a second copy */
    int64_t stage_count; /* INT32_MAX if unknown */
};

/* An activation or a gradient on its way from one stage to the next. */
struct transfer {
    enum work_kind direction; /* WORK_FORWARD or WORK_BACKWARD */
    int32_t from_stage;
    int32_t microbatch;
};

struct pipelines pipelines_find(const struct job *job);
void pipelines_free(struct pipelines *pipelines);

/* Within the pipeline of the rank at `rank_index`: the index of the rank with a pipeline rank, or
 * of the one at the other end of a transfer that it sends or receives. SIZE_MAX if that is not
 * loaded. */
size_t pipelines_member(const struct pipelines *pipelines, size_t rank_index, int32_t pp_rank);
size_t pipelines_other_end(const struct pipelines *pipelines, size_t rank_index,
                           const struct transfer *transfer, bool sends);

/* The directions in which a unit of work runs, each with the stage that runs it. Returns how many.
 */
size_t pipelines_halves(const struct work *work, struct transfer halves[static 2]);

/* What a unit of work makes, or needs, for another stage. Each returns how many there are. */
size_t pipelines_outputs(const struct pipelines *pipelines, const struct work *work,
                         struct transfer transfers[static 2]);
size_t pipelines_inputs(const struct pipelines *pipelines, const struct work *work,
                        struct transfer transfers[static 2]);

/* Equal for equal transfers. */
uint64_t pipelines_transfer_key(const struct transfer *transfer);

/* The stored time by which an item surely had its inputs: its start, unless it waited later. */
int64_t pipelines_inputs_due(const struct work_item *item);

/* How far a transfer may reach into the item beside it. */
int64_t pipelines_slack(const struct work_item *item);

#endif
