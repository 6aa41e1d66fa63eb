/* A row is one device's work, so a process that drives several gives several ranks. */
#ifndef RANKLINE_FORMATS_DEVICES_H
#define RANKLINE_FORMATS_DEVICES_H

#include "model/recording.h"

/* A process with more stays one row, with a problem. */
#define DEVICES_MOST 64

/* Parts the recording's last rank, whose streams have process ids that end in their device's
 * number, and sets `device_number`. A host span goes to each row that it launches work for; one
 * that launches none goes where the span around it does, and a step goes to all. The first row
 * keeps the rank's number and groups. Rows are labelled "`noun` 3". */
void devices_part(struct recording *recording, const char *noun);

#endif
