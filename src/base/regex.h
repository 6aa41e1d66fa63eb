/* PCRE2 patterns, with JIT and a cap on effort. A compiled pattern may be shared by threads;
 * a match belongs to one thread and may be reused with any pattern. */
#ifndef RANKLINE_BASE_REGEX_H
#define RANKLINE_BASE_REGEX_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Backtracking steps that one match may take. */
#define REGEX_EFFORT_LIMIT 1000000

enum regex_case {
    REGEX_EXACT_CASE,
    REGEX_ANY_CASE,
    REGEX_BYTES, /* exact, for a pattern in ASCII that is one of many: quick to compile */
};

enum regex_result { REGEX_NO_MATCH, REGEX_MATCH, REGEX_TOO_COSTLY };

struct regex;
struct regex_match;

/* NULL, with the cause and its position, for a bad pattern. */
struct regex *regex_compile(const char *pattern, enum regex_case letter_case, struct error *error);
void regex_free(struct regex *regex);

struct regex_match *regex_match_new(void);
void regex_match_free(struct regex_match *match);

/* Searches `subject`, which must outlive any use of the match's groups. */
enum regex_result regex_search(const struct regex *regex, const char *subject, size_t length,
                               struct regex_match *match);

/* A named group of the last successful search; false if it took no part. Names may repeat. */
bool regex_group(const struct regex_match *match, const char *group, const char **bytes,
                 size_t *length);

/* The same as a number from 0 to INT32_MAX. `*number` is left alone on false. */
bool regex_group_number(const struct regex_match *match, const char *group, int32_t *number);

#endif
