/* Hides the rows of some ranks. Figures are still those of the whole job. */
#ifndef RANKLINE_VIEW_NAVIGATE_FILTER_H
#define RANKLINE_VIEW_NAVIGATE_FILTER_H

#include "view/navigate/arrangement.h"

/* Keeps the ranks that `text` names: numbers and ranges ("0-3,8"), the same after rank, stage, pp,
 * dp, replica, tp or cp, or else a regex for a rank's label, host or file. Empty keeps all. False,
 * with nothing changed, for a bad regex or if no rank would be left. */
bool filter_submit(struct arrangement *arrangement, const char *text, struct error *error);

#endif
