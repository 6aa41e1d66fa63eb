/* Reads back what chrome_export adds to a Chrome trace. The Chrome reader calls these. */
#ifndef RANKLINE_FORMATS_EXPORT_EXPORTED_H
#define RANKLINE_FORMATS_EXPORT_EXPORTED_H

#include "base/error.h"
#include "model/recording.h"

/* Rises when an older rankline would misread the file. */
#define EXPORTED_FORMAT_VERSION 1

/* The top-level key that describes the export. */
#define EXPORTED_KEY "rankline"

/* The name of the metadata event that makes its process one whole rank. */
#define EXPORTED_RANK_EVENT "rankline_rank"

/* Takes the value of EXPORTED_KEY. False, naming `file`, if this version cannot read the trace. */
bool exported_read_header(const char *json, size_t length, const char *file,
                          struct recording *recording, struct error *error);

/* The stated role that a category stands for, or ROLE_PLAIN for any other category. The reader
 * keeps the `args` object of a span with such a role, as text, in its facts' `extra`. */
enum span_role exported_role(const char *category, size_t length);

/* Takes the `args` of an EXPORTED_RANK_EVENT and the rank made of that process, with its detail
 * whole and sorted. Sets who the rank is, and its summary from the stated spans. */
void exported_read_rank(const char *json, size_t length, struct rank *rank,
                        struct problems *problems);

#endif
