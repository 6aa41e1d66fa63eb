/* Which tracks of a file make up a rank. Each writer has its own way of saying so. */
#ifndef RANKLINE_FORMATS_CHROME_DIALECTS_H
#define RANKLINE_FORMATS_CHROME_DIALECTS_H

#include "formats/chrome/trace.h"

/* Moves the settled tracks into the recording's ranks. False if there are too many. */
bool chrome_part_ranks(struct chrome_trace *trace, struct error *error);

#endif
