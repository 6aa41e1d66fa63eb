/* What one theme file says. rankline-theme(5) describes the format. */
#ifndef RANKLINE_VIEW_CANVAS_THEME_FILE_H
#define RANKLINE_VIEW_CANVAS_THEME_FILE_H

#include "io/document.h"
#include "view/canvas/theme.h"

/* A colour that a file leaves open. */
#define COLOUR_UNSAID (-2)

/* Checks the whole document, whatever the depth, and changes what it sets for `theme->depth`.
 * Errors begin with `file`. */
bool theme_file_apply(struct theme *theme, const cJSON *document, const char *file,
                      struct error *error);

/* The theme that it names as its base, or NULL. Valid as long as the document. */
const char *theme_file_parent(const cJSON *document);

/* 1 if it says that it uses colours, 0 if it says that it does not, and else UNKNOWN. */
int theme_file_uses_colours(const cJSON *document);

#endif
