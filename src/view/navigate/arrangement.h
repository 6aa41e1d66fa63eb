/* Which ranks and lanes have rows, and which of those are on the screen. Whatever changes that
 * leaves the rows stale, until they are built again. */
#ifndef RANKLINE_VIEW_NAVIGATE_ARRANGEMENT_H
#define RANKLINE_VIEW_NAVIGATE_ARRANGEMENT_H

#include "view/navigate/selection.h"

struct arrangement {
    struct shown_job *shown;
    struct rect room;   /* that the next two may take */
    struct rect area;   /* of the timeline */
    struct rect legend; /* without height if there is no room for it */
    struct rows rows;
    bool stale;
    size_t first_row;
    size_t selected_row; /* an index in `rows`; the selection itself names a rank and a lane */
    bool show_lanes;     /* scroll to the selected rank's lanes once they are there */
    enum row_order order;
    bool folded;
    bool all_frames;      /* libraries' Python frames too */
    bool memory;          /* a curve of it below each rank that has one */
    struct interval seen; /* lanes with nothing in it have no rows */
    VECTOR(struct row_id) pins;
    size_t kept_ranks;  /* by a filter; 0 without one */
    size_t visited[2];  /* the last ranks that jumps opened, the latest first; or SIZE_MAX */
    struct scope scope; /* in view */
    struct measure measure;
    bool measure_lags; /* it is still that of an earlier scope */
};

/* Drops what borrows from the job shown so far, and takes up `shown`, which may be NULL. */
void arrangement_show(struct arrangement *arrangement, struct shown_job *shown);

/* The same for another job with much the same ranks, which keep their filter and their pinned rows,
 * and stay open if `keeps_open`. */
void arrangement_carry(struct arrangement *arrangement, struct shown_job *to, bool keeps_open);

void arrangement_set_room(struct arrangement *arrangement, struct rect room);
void arrangement_set_seen(struct arrangement *arrangement, struct interval seen);

/* Builds and places the rows, and goes to the selection's row or else to one that stands in. */
void arrangement_build(struct arrangement *arrangement, const struct selection *selection);

/* False if that is its scope already; else the measure lags until it is given one to own. */
bool arrangement_set_scope(struct arrangement *arrangement, struct scope scope);
void arrangement_set_measure(struct arrangement *arrangement, struct measure measure);

/* Whether its scope is all that the options chose. */
bool arrangement_measures_all(const struct arrangement *arrangement);

/* Scrolls to a row and makes it the selected one. */
void arrangement_go_to_row(struct arrangement *arrangement, size_t row);

/* Scrolls from `first_row` as little as it takes to show `row`, which may be SIZE_MAX. */
void arrangement_scroll(struct arrangement *arrangement, size_t first_row, size_t row);

/* Scrolls by a screen of rows, and gives how many that is. */
int arrangement_turn_page(struct arrangement *arrangement, int direction);

/* The lines that rows have on the screen, and one past the last row there. */
int arrangement_lines(const struct arrangement *arrangement);
size_t arrangement_rows_end(const struct arrangement *arrangement);

static inline const struct row *arrangement_selected(const struct arrangement *arrangement)
{
    return &arrangement->rows.list.at[arrangement->selected_row];
}

/* Hides all but the ranks that are `kept`, or none for NULL. */
void arrangement_filter(struct arrangement *arrangement, const bool *kept);

void arrangement_fold(struct arrangement *arrangement, bool folded);
void arrangement_next_order(struct arrangement *arrangement);
void arrangement_toggle_frames(struct arrangement *arrangement);
void arrangement_toggle_memory(struct arrangement *arrangement);

/* Pins a row at the top, or lets it go. True if it is now pinned. */
bool arrangement_toggle_pin(struct arrangement *arrangement, struct row_id row);

/* While rows are folded, lets a rank stand for its stage. */
void arrangement_promote(struct arrangement *arrangement, size_t rank_index);

/* Lets each folded row show its busiest rank again. False if all did. */
bool arrangement_demote(struct arrangement *arrangement);

void arrangement_set_open(struct arrangement *arrangement, size_t rank_index, bool open);

/* Opens a rank for a jump from another. Of those opened so, only the last two stay open, or
 * stepping through a search would leave hundreds of lanes behind. */
void arrangement_visit(struct arrangement *arrangement, size_t rank_index, size_t from);

/* Notes that a rank has got or lost its lanes or its message, and whether to scroll to them. */
void arrangement_outdate(struct arrangement *arrangement, bool show_lanes);

#endif
