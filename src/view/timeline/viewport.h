/* Which job time each column shows. The width of a cell comes from a fixed ladder and the left edge
 * is a multiple of it, so that panning never changes what a cell looks like. */
#ifndef RANKLINE_VIEW_TIMELINE_VIEWPORT_H
#define RANKLINE_VIEW_TIMELINE_VIEWPORT_H

#include "base/intervals.h"
#include "base/quantity.h"

struct viewport {
    int64_t left_ns;
    int64_t cell_ns; /* at least 1, with at most eight significant bits */
    int columns;     /* at least 1 */
};

static inline int64_t middle_of(struct interval time)
{
    return time.start_ns + interval_length(time) / 2;
}

static inline struct interval shifted_by(struct interval time, int64_t by_ns)
{
    if (time.start_ns > time.end_ns) {
        return INTERVAL_NOTHING;
    }
    return (struct interval){quantity_add(time.start_ns, by_ns), quantity_add(time.end_ns, by_ns)};
}

/* The closest view that holds all of `time`. An empty interval gives a small view at its start,
 * and INTERVAL_NOTHING one at zero. */
struct viewport viewport_fit(struct interval time, int columns);

/* Each step halves the cell if positive and doubles it if negative. `about_ns` keeps its column. */
void viewport_zoom(struct viewport *viewport, int steps, int64_t about_ns);

/* Moves the view later by `columns`, or earlier if negative. */
void viewport_pan(struct viewport *viewport, int columns);

/* The same by a time, to the nearest column. */
void viewport_shift(struct viewport *viewport, int64_t shift_ns);

/* Pans so that `time_ns` is in the middle. */
void viewport_centre(struct viewport *viewport, int64_t time_ns);

/* Zooms in and pans as little as it takes to be no wider than `bounds` fitted, and not to leave
 * them by more than half the view. */
void viewport_confine(struct viewport *viewport, struct interval bounds);

/* All that it shows, and what one column does. */
struct interval viewport_time(const struct viewport *viewport);
struct interval viewport_cell(const struct viewport *viewport, int column);

/* The column of a time: -1 for any before the view, and `columns` for any after it. */
int viewport_column(const struct viewport *viewport, int64_t time_ns);

#endif
