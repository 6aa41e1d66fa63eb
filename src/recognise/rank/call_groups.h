/* Finds the process group that a call's arguments name, among its rank's. */
#ifndef RANKLINE_RECOGNISE_RANK_CALL_GROUPS_H
#define RANKLINE_RECOGNISE_RANK_CALL_GROUPS_H

#include "base/map.h"
#include "model/rank.h"

/* Zeroed to begin with, and used for one rank. */
struct call_groups {
    struct map answers; /* by the two names that a call gives */
    struct map by_name;
    struct map by_members; /* by a hash of them; the first group that has them */
    size_t indexed;
    int64_t filled_in; /* members that abridged lists left out, which is capped */
};

/* The index in the rank's groups of the one with this name or, without a name, these members, as in
 * "[0, 1]". Both are names of the rank's detail. A new group is added; UNKNOWN if neither tells. */
int32_t call_groups_find(struct call_groups *groups, struct rank *rank, name_id name,
                         name_id members);

void call_groups_free(struct call_groups *groups);

#endif
