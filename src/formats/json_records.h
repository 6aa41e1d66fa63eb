/* The `fetch` of formats whose record ids are the offsets of JSON objects, after decoding. */
#ifndef RANKLINE_FORMATS_JSON_RECORDS_H
#define RANKLINE_FORMATS_JSON_RECORDS_H

#include "formats/format.h"

/* Gives the category and `args` of a trace event, and all members of any other object. A compressed
 * file is decoded up to the last offset, which can take seconds. */
bool json_records_fetch(struct source *source, const struct record_request *request,
                        struct error *error);

#endif
