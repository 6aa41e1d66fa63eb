/* The bar beside a table's row: how its time divides, in the timeline's colours. */
#ifndef RANKLINE_VIEW_SHARE_BAR_H
#define RANKLINE_VIEW_SHARE_BAR_H

#include "model/table.h"
#include "view/canvas/theme.h"

/* Which bar a row gets follows from the keys of its table's columns; some get none. */
void share_bar_paint(const struct table *table, size_t row, const struct theme *theme,
                     struct canvas *canvas, struct rect area);

#endif
