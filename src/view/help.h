/* The list of keys, made from the action table and the user's keys. */
#ifndef RANKLINE_VIEW_HELP_H
#define RANKLINE_VIEW_HELP_H

#include "view/actions.h"
#include "view/canvas/theme.h"

/* The size that the help takes, in as many columns as fit in `most_columns`. */
struct rect help_size(const struct bindings *keymap, int most_columns);

/* Paints it from line `top` on. The area is as wide as help_size said. */
void help_paint(const struct bindings *keymap, const struct theme *theme, size_t top,
                struct canvas *canvas, struct rect area);

#endif
