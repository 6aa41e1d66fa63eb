/* The time axis: round times, and where steps begin. */
#ifndef RANKLINE_VIEW_TIMELINE_AXIS_H
#define RANKLINE_VIEW_TIMELINE_AXIS_H

#include "base/quantity.h"
#include "view/timeline/scene.h"

/* How far apart steps must be to get a line, and to get a name in the place of some times. */
#define AXIS_STEP_LINE_COLUMNS 8
#define AXIS_STEP_NAME_COLUMNS 28

/* Ticks fall on multiples of `step_ns` from `first_ns` on. */
struct axis {
    int64_t first_ns;
    int64_t step_ns;
    int64_t unit_ns;
    const char *unit;
    int decimals;
};

/* The closest ticks that leave room for their labels, each character of which covers
 * `character_ns`. */
struct axis axis_choose(struct interval shown, int64_t character_ns, bool ordinal);

/* Whether a job's times only number its events, a microsecond apart. */
bool axis_is_ordinal(const struct job *job);

/* "0", "1.5s", "250us". */
struct quantity_text axis_label(const struct axis *axis, int64_t time_ns);

/* Whether there are several steps, on average at least `columns` of `cell_ns` apart. */
bool axis_shows_steps(const struct measure *steps, int64_t cell_ns, int columns);

/* The columns of `area`, which is as wide as the view, that `time` touches. */
struct rect axis_columns(const struct viewport *viewport, struct rect area, struct interval time);

/* Paints the line above `plot`. */
void axis_paint(const struct scene *scene, struct rect plot, struct canvas *canvas);

#endif
