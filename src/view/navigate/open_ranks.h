/* Opening ranks into their lanes. Lanes are built in the background, for the open ranks that are on
 * the screen, and the least recently seen are given up to stay within the memory budget. */
#ifndef RANKLINE_VIEW_NAVIGATE_OPEN_RANKS_H
#define RANKLINE_VIEW_NAVIGATE_OPEN_RANKS_H

#include "view/navigate/navigator.h"

enum target_kind {
    TARGET_INDEX,  /* by `track`, `index` and `mark` */
    TARGET_RECORD, /* by its time and `record` */
    TARGET_NAME,   /* of the spans with `name` in theirs, the one with most of the time */
    TARGET_INSIDE, /* the longest span within the time, or else the one that begins with it */
};

/* A span to go to, told in terms that hold whether or not its detail is in memory. */
struct span_target {
    enum target_kind kind;
    size_t rank_index;
    struct interval stored;
    size_t track;
    size_t index;
    bool mark;
    record_id record;
    const char *name;
    bool in_place; /* it is selected without moving the view or the cursor */
};

struct open_ranks {
    struct navigator *navigator;
    size_t reading; /* the rank that its task works on, while it has one */
    bool jumping;   /* to `target`, once its lanes are there */
    struct span_target target;
    char *name;     /* the target's, owned */
    uint64_t clock; /* counts updates, to tell which lanes were seen last */
};

/* Starts on the next rank that lacks its lanes. The rows must not be stale. */
void open_ranks_update(struct open_ranks *open_ranks);

redo_set open_ranks_act(struct open_ranks *open_ranks, enum action action);

/* Opens the target's rank and selects it, now or once the lanes are there. */
void open_ranks_jump(struct open_ranks *open_ranks, struct span_target target);

/* The same for the span of one of a rank's calls. */
void open_ranks_jump_to_call(struct open_ranks *open_ranks, size_t rank_index,
                             const struct call *call);

/* Gives up a jump that waits for its lanes. False if there was none. */
bool open_ranks_cancel(struct open_ranks *open_ranks);

/* Reports, in the status line and among the problems, that a rank's file can no longer be read. */
redo_set open_ranks_report(const struct navigator *navigator, size_t rank_index,
                           const struct error *failure);

#endif
