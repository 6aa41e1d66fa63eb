/* Which rank is at the other end of each send, receive and batch. */
#ifndef RANKLINE_RECOGNISE_MATCH_TRANSFER_ENDS_H
#define RANKLINE_RECOGNISE_MATCH_TRANSFER_ENDS_H

#include "recognise/layout/pipelines.h"

/* One end of one transfer. A batch may have several. */
struct transfer_end {
    int32_t from; /* indices of ranks */
    int32_t to;
    int32_t call; /* on `from` if it sends, else on `to` */
    bool sends;
    bool doubtful; /* the call was picked by time, on a rank where that can go wrong */
    int64_t step;
    struct parcel parcel; /* its direction may be WORK_NONE, and its numbers UNKNOWN */
};

struct transfer_ends {
    VECTOR_FIELDS(struct transfer_end);
};

/* The ends whose other rank is loaded. A call that names neither peer nor cargo takes them from the
 * work items around it. The caller frees the result with VECTOR_FREE. */
struct transfer_ends transfer_ends_find(const struct pipelines *pipelines);

#endif
