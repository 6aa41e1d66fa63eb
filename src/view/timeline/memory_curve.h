/* A rank's memory, below its row. */
#ifndef RANKLINE_VIEW_TIMELINE_MEMORY_CURVE_H
#define RANKLINE_VIEW_TIMELINE_MEMORY_CURVE_H

#include "view/timeline/scene.h"

/* Paints the rank's main curve in `area`, which is as wide as the view, on the scale that all rows
 * share. The rank has one. */
void memory_curve_paint(const struct scene *scene, const struct rank *rank, struct rect area,
                        struct canvas *canvas);

#endif
