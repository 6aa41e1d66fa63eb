/* Work items in the making. Labels or inference say which stretch of the host's time each one is;
 * then they get their steps, their numbers and their true times. */
#ifndef RANKLINE_RECOGNISE_RANK_DRAFT_H
#define RANKLINE_RECOGNISE_RANK_DRAFT_H

#include "base/hash.h"
#include "recognise/rank/catalog.h"

struct draft {
    struct work work;
    struct interval host;
    struct interval time;     /* when it ran, waits included; INTERVAL_NOTHING if that is lost */
    const struct span *label; /* NULL if inferred */
    unsigned traits;          /* of its label: see rules.h */
    bool kind_from_facts;     /* and not from a name */
    bool in_graph; /* one of many in a single launch, which is its `host`; `time` is final */
    size_t step;   /* index in the rank's steps */
    struct item_layers layers;
    int32_t undoes; /* these two as in a work item */
};

/* By the start of their host time. */
struct drafts {
    VECTOR_FIELDS(struct draft);
};

/* An inferred item, from its first activity to its last. */
static inline struct draft draft_of_activities(enum work_kind kind, const struct activity *first,
                                               const struct activity *last)
{
    const int64_t end_ns =
        last->span->role == ROLE_KERNEL ? last->host_ns + 1 : span_end_ns(last->span);
    struct draft draft = {
        .work = WORK_UNKNOWN, .host = {first->host_ns, end_ns}, .undoes = UNKNOWN};
    draft.work.kind = kind;
    draft.time = draft.host;
    return draft;
}

/* Mixes `salt` with an item's stage, chunk and microbatch, for a key in a map. */
static inline uint64_t draft_key(const struct work *work, uint64_t salt)
{
    uint64_t key = hash_mix(hash_mix(0, salt), (uint32_t)work->stage);
    return hash_mix(hash_mix(key, (uint32_t)work->chunk), (uint32_t)work->microbatch);
}

#endif
