/* Lays the rows of a scene out in its plot, and paints their cells as finely as a slow link
 * allows. */
#ifndef RANKLINE_VIEW_TIMELINE_BANDS_H
#define RANKLINE_VIEW_TIMELINE_BANDS_H

#include "view/timeline/row_source.h"

/* The lines of the plot that a row's cells take. False if it is out of sight. */
bool bands_place(const struct scene *scene, struct rect plot, size_t row, struct rect *place);

/* Runs a statement for each `row` in sight, with its `place`. Both are declared by the caller. */
#define FOR_ROWS_IN_SIGHT(scene, plot, row, place)                    \
    for ((row) = rows_first_shown((scene)->rows, (scene)->first_row); \
         bands_place(scene, plot, row, &(place));                     \
         (row) = rows_next_shown((scene)->rows, (scene)->first_row, row))

/* The line of a row's place that has its labels, and so its name. */
int bands_name_line(const struct scene *scene, const struct row *row, struct rect place);

/* Adds what it draws to the timeline's legend. */
void bands_paint(struct timeline *timeline, const struct scene *scene, struct rect plot,
                 struct canvas *canvas);

#endif
