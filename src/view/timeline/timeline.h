/* Paints rows against time: an axis, then for each row its name, its cells and its bubble. A frame
 * costs rows x columns x log(spans). Rank rows need only the summary. Times are job time. */
#ifndef RANKLINE_VIEW_TIMELINE_TIMELINE_H
#define RANKLINE_VIEW_TIMELINE_TIMELINE_H

#include "view/timeline/row_source.h"

/* Lines of a timeline's area that are not rows. */
#define TIMELINE_AXIS_LINES 1

/* The part of `area` that holds cells: below the axis, between names and bubbles. It is at least
 * one column wide, and narrower while a rank is open, to make room for the names of lanes. */
struct rect timeline_plot(const struct rows *rows, struct rect area);

/* Paints all of the scene's area. */
void timeline_paint(struct timeline *timeline, const struct scene *scene, struct canvas *canvas);

/* Paints, on one line, a key to the kinds of time in the last frame. Returns the columns used. */
int timeline_legend(struct timeline *timeline, const struct theme *theme, struct canvas *canvas,
                    int x, int y, int columns);

enum pick_kind {
    PICK_NOTHING,
    PICK_ITEM,    /* `index` is in the rank's items */
    PICK_STRETCH, /* of a rank row: kernels of a class, other busy time or the optimizer */
    PICK_GAP,     /* from one busy time to the next, or to an end of the job */
    PICK_SPAN,    /* `index` is a position in the row's lane: see lanes_span */
    PICK_SAMPLE,  /* `index` is in the samples of the lane's track */
};

/* Something in a row. */
struct pick {
    enum pick_kind kind;
    size_t index;
    enum ink ink;
    struct interval time;
};

/* What takes up most of `time` in a row; a gap only if nothing else is there. */
struct pick timeline_pick(struct timeline *timeline, const struct row *row, struct interval time);

/* What comes after `from` in a row, or before it if `direction` is negative, passing over gaps. For
 * a gap or PICK_NOTHING it goes by the start of `from.time`. PICK_NOTHING at the end of the row. */
struct pick timeline_neighbour(struct timeline *timeline, const struct row *row, struct pick from,
                               int direction);

/* What a row has, as a pick, at an index in its rank's items or a position in its lane. */
struct pick timeline_pick_index(struct timeline *timeline, const struct row *row, size_t index);

enum hit_part { HIT_NOTHING, HIT_AXIS, HIT_NAME, HIT_CELL, HIT_BUBBLE };

struct hit {
    enum hit_part part;
    size_t row;           /* or SIZE_MAX */
    struct interval time; /* of the nearest column */
};

/* What is painted at a place on the canvas. */
struct hit timeline_hit(const struct scene *scene, int x, int y);

#endif
