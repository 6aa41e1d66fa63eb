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

#endif
