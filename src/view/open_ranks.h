/* Opening ranks into their lanes. Lanes are built in the background, for the open ranks that are on
 * the screen, and the least recently seen are given up to stay within the memory budget. */
#ifndef RANKLINE_VIEW_OPEN_RANKS_H
#define RANKLINE_VIEW_OPEN_RANKS_H

#include "base/error.h"
#include "model/rank.h"

struct viewer;

#define TARGET_ANY_TRACK SIZE_MAX

/* A span to go to, told in terms that hold whether or not its detail is in memory. */
struct span_target {
    size_t rank_index;
    size_t track; /* with the next two; or TARGET_ANY_TRACK, to go by the two after them */
    size_t index;
    bool mark;
    struct interval stored;
    record_id record;
};

struct open_ranks {
    size_t reading; /* the rank that SLOT_LANES works on, while it is busy */
    bool jumping;   /* to `target`, once its lanes are there */
    struct span_target target;
    size_t visited[2]; /* the last ranks that jumps opened, the latest first; or SIZE_MAX */
    uint64_t clock;    /* counts updates, to tell which lanes were seen last */
};

/* Starts on the next rank that lacks its lanes. The rows must not be stale. */
void open_ranks_update(struct viewer *viewer);

/* Opens or closes the selected rank. */
void open_ranks_toggle(struct viewer *viewer);

/* The action: closes every rank if any is open, and else opens them all. */
void open_ranks_toggle_all(struct viewer *viewer, int unused);

/* Opens a rank for a jump. Of those opened so, only the last two stay open, or stepping through a
 * search would leave hundreds of lanes behind. */
void open_ranks_visit(struct viewer *viewer, size_t rank_index);

/* Opens the target's rank and selects it, now or once the lanes are there. */
void open_ranks_jump(struct viewer *viewer, struct span_target target);

/* The same for the span of one of a rank's calls. */
void open_ranks_jump_to_call(struct viewer *viewer, size_t rank_index, const struct call *call);

/* Reports, in the status line and among the problems, that a rank's file can no longer be read. */
void open_ranks_report(struct viewer *viewer, size_t rank_index, const struct error *failure);

void open_ranks_forget(struct viewer *viewer);

#endif
