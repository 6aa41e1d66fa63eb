/* Reads back what chrome_export adds to a Chrome trace. The Chrome reader calls these. */
#ifndef RANKLINE_FORMATS_EXPORT_SUMMARY_READER_H
#define RANKLINE_FORMATS_EXPORT_SUMMARY_READER_H

#include "base/error.h"
#include "io/json.h"
#include "model/recording.h"

/* Rises when an older rankline would misread the file. */
#define EXPORT_FORMAT_VERSION 1

/* The top-level key that describes the export. */
#define EXPORT_KEY "rankline"

/* The name of the metadata event that makes its process one whole rank. */
#define EXPORT_RANK_EVENT "rankline_rank"

/* Takes the value of EXPORT_KEY. False, naming `file`, if this version cannot read the trace. */
bool summary_read_header(struct json header, const char *file, struct recording *recording,
                         struct error *error);

/* The summary role that a category stands for, or ROLE_PLAIN for any other category. The reader
 * keeps the `args` object of a span with such a role, as text, in its facts' `extra`. */
enum span_role summary_role(const char *category);

/* Takes the `args` of an EXPORT_RANK_EVENT and the rank made of that process, with its detail
 * whole and sorted. Sets who the rank is, and its summary from the summary spans. */
void summary_read_rank(struct json object, struct rank *rank, struct problems *problems);

#endif
