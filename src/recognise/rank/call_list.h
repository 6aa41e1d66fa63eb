/* A rank's communication calls, each once. A trace may show one call as a label, two operators that
 * post it, the library's annotation and a kernel: the innermost gives its time, and all of them
 * together say what it is. */
#ifndef RANKLINE_RECOGNISE_RANK_CALL_LIST_H
#define RANKLINE_RECOGNISE_RANK_CALL_LIST_H

#include "recognise/rank/catalog.h"

struct found_call {
    struct call call; /* complete, but for its step */
    struct span *span;
    uint32_t track; /* of the thread that made it, or NO_TRACK */
};

struct call_list {
    VECTOR_FIELDS(struct found_call); /* in the order posted */
    size_t transfer_count;            /* set by call_list_count_transfers */
    bool lacks_kernels; /* some ran on a device, and the trace shows only how they were posted */
};

/* Takes linked kernels. Settles the class of communication spans, and adds groups to the rank.
 * The caller frees the result with VECTOR_FREE. */
struct call_list call_list_find(struct catalog *catalog);

/* Gives a call whose kernel has several uses the operation that it turned out to be. */
void call_list_rename(struct found_call *found, struct rank *rank, enum operation operation);

/* Once it is settled which transfers are the pipeline's: counts them, and marks their threads. */
void call_list_count_transfers(struct call_list *calls, struct catalog *catalog);

#endif
