/* The values of options. An error says what was expected, and leaves naming the option to the
 * caller. */
#ifndef RANKLINE_CLI_VALUES_H
#define RANKLINE_CLI_VALUES_H

#include "cli/options.h"
#include "load/load.h"

struct number_ranges {
    VECTOR_FIELDS(struct number_range);
};

struct counts {
    VECTOR_FIELDS(int64_t);
};

/* A whole number within the range. */
bool value_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
                   struct error *error);

/* The same, up to INT32_MAX. */
bool value_small(const char *text, int32_t lowest, int32_t *value, struct error *error);

/* A finite number above zero, which may have a fraction and an exponent. */
bool value_positive(const char *text, double *value, struct error *error);

/* "25" or "25%", as a fraction. */
bool value_percent(const char *text, double *share, struct error *error);

bool value_time(const char *text, int64_t *time_ns, struct error *error);
bool value_size(const char *text, uint64_t *bytes, struct error *error);

/* "5" or "5-9". */
bool value_range(const char *text, struct number_range *range, struct error *error);

/* These two append what commas part: "0-3,8", and "512,1024". */
bool value_ranges(const char *text, struct number_ranges *ranges, struct error *error);
bool value_counts(const char *text, struct counts *counts, struct error *error);

/* Which of an option's listed words it is, from 0. */
bool value_choice(enum option option, const char *text, int *index, struct error *error);

/* Appends a copy of each part of a list that commas part. */
void value_split(const char *text, struct texts *parts);

#endif
