/* What the order of work and the ends of calls say about each two ranks' clocks. */
#ifndef RANKLINE_RECOGNISE_MATCH_CLOCK_EVIDENCE_H
#define RANKLINE_RECOGNISE_MATCH_CLOCK_EVIDENCE_H

#include "recognise/match/meetings.h"

/* About the offset of rank `b` less that of rank `a`, which is the lower index. */
struct clock_tie {
    size_t a;
    size_t b;
    bool guessed;     /* it rests on collectives whose members were guessed */
    bool from_hosts;  /* some sample was timed by a host, which learns of an end late */
    int64_t least_ns; /* INT64_MIN and INT64_MAX where nothing bounds it */
    int64_t most_ns;
    VECTOR(int64_t) samples; /* from calls that end together, in the order found */
};

struct clock_ties {
    VECTOR(struct clock_tie) list;
    struct map by_ranks;
};

/* Linear in items and calls. */
struct clock_ties clock_evidence_gather(const struct meetings *meetings,
                                        const struct pipelines *pipelines);
void clock_evidence_free(struct clock_ties *ties);

#endif
