/* The members of a job's process groups, each list held once. Every rank names the group of all
 * ranks, so copies would take memory by the square of their number. */
#ifndef RANKLINE_MODEL_MEMBER_LISTS_H
#define RANKLINE_MODEL_MEMBER_LISTS_H

#include "model/rank.h"

struct member_lists;

struct member_lists *member_lists_new(void);
void member_lists_free(struct member_lists *lists);

/* Takes over the lists that a rank owns, but for empty ones, and leaves it borrowing them. Several
 * threads may call it at once, so the numbers that lists get say only which are the same. */
void member_lists_share(struct member_lists *lists, struct rank *rank);

/* Members that lie one stride apart; at least one, and none below 0 or beyond INT32_MAX. */
struct member_run {
    int32_t first;
    int32_t length;
    int32_t stride;
};

/* Gives a group without members those of at least one run. Only the first group with these runs
 * takes time and memory for each member, and only for that one is the result true. */
bool member_lists_share_runs(struct member_lists *lists, struct process_group *group,
                             const struct member_run *runs, size_t run_count);

#endif
