/* The searches for findings. Each adds to a diagnosis what costs at least CAUSE_LEAST_SHARE, and
 * leaves out what an earlier one has claimed; why.c has their order. */
#ifndef RANKLINE_ANALYSIS_DIAGNOSE_FINDINGS_H
#define RANKLINE_ANALYSIS_DIAGNOSE_FINDINGS_H

#include "analysis/diagnose/diagnosis.h"

/* Whether the chosen steps end in a hang. It is found whatever it costs, and needs no times. */
bool findings_of_hang(struct diagnosis *diagnosis);

/* Without a pipeline: the ranks that others wait for, and what those do meanwhile. */
void findings_of_late_ranks(struct diagnosis *diagnosis);

/* The waiting that remains, which no one rank causes. */
void findings_of_jitter(struct diagnosis *diagnosis);

void findings_of_unusual_steps(struct diagnosis *diagnosis);

/* What all ranks lose to their own hosts. */
void findings_of_parts(struct diagnosis *diagnosis);

/* The same for one group, at a cost that was found otherwise, told of one rank. */
struct finding *findings_add_part(struct diagnosis *diagnosis, enum part group, double time_ns,
                                  size_t rank_index);

/* Transfers that no compute hides; in a pipeline, only those of collectives. */
void findings_of_communication(struct diagnosis *diagnosis, bool in_pipeline);

/* Takes a ladder over the same steps, and comes last, since the schedule gives way to faults. */
void findings_of_pipeline(struct diagnosis *diagnosis, const struct ladder *ladder);

/* A slow rank or a heavy stage, in a pipeline that cannot be replayed. */
void findings_of_busiest(struct diagnosis *diagnosis);

#endif
