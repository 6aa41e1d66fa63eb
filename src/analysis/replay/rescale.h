/* The changes that only make a replayed step's work shorter or longer. */
#ifndef RANKLINE_ANALYSIS_REPLAY_RESCALE_H
#define RANKLINE_ANALYSIS_REPLAY_RESCALE_H

#include "analysis/replay/changes.h"
#include "analysis/replay/durations.h"
#include "analysis/replay/replay.h"

struct rescale {
    const struct changes *changes;
    const struct durations *durations;
    size_t rank_count;
    /* By rank index. Shards of one stage wait for each other inside their work, so making one of
     * them faster helps only until another is the slowest. */
    uint32_t *first_peers;        /* the lowest index among a rank and its peers */
    struct intervals *peer_waits; /* when it waited for them with no compute running */
    bool has_peers;
};

/* Borrows the changes and the durations. */
struct rescale rescale_open(const struct job *job, const struct changes *changes,
                            const struct durations *durations);

/* Changes the durations of the step in hand, which must be the measured ones. */
void rescale_step(const struct rescale *rescale, struct replay *replay);

void rescale_close(struct rescale *rescale);

#endif
