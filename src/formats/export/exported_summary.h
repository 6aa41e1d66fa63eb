/* Turns the stated spans of an exported rank back into its summary. */
#ifndef RANKLINE_FORMATS_EXPORT_EXPORTED_SUMMARY_H
#define RANKLINE_FORMATS_EXPORT_EXPORTED_SUMMARY_H

#include "io/json.h"
#include "model/recording.h"

/* Takes a rank whose groups are read. Sets its items, calls, steps and sets of intervals, and the
 * classes of the stated spans. */
void exported_summary_read(struct rank *rank, struct problems *problems);

/* The position of a string in a list that ends with NULL; 0 if it is not there. */
int exported_choice(struct json value, const char *const *words);

/* A member that is a number from 0 to INT32_MAX - 1; else UNKNOWN. */
int32_t exported_number(struct json object, const char *key);

/* A string member, added to `names`; else NAME_EMPTY. */
name_id exported_name(struct json object, const char *key, struct names *names);

#endif
