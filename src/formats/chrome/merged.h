/* Kineto traces of several ranks that a script has merged into one file. Each process that runs
 * operators is a rank, and the difficulty is to tell whose each device is: ranks use the same
 * correlation ids. */
#ifndef RANKLINE_FORMATS_CHROME_MERGED_H
#define RANKLINE_FORMATS_CHROME_MERGED_H

#include "formats/chrome/trace.h"

/* Gives each track its host's process as owner, with the rank that their names say, if any. False,
 * with no owner given, if some stream could be of more than one. */
bool chrome_find_hosts(struct chrome_trace *trace);

#endif
