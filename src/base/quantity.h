/* Numbers, times and sizes from and to text, whatever the locale. Times never pass through a
 * double, which cannot hold an epoch time in nanoseconds. */
#ifndef RANKLINE_BASE_QUANTITY_H
#define RANKLINE_BASE_QUANTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Returned by value, so `quantity_time(t).text` can be an argument of printf. */
struct quantity_text {
    char text[32];
};

/* Reads all `length` bytes as a decimal number, with optional sign, fraction and exponent, and
 * gives it times 10^`shift`, rounded. False if it is no number or does not fit. */
bool quantity_parse_decimal(const char *bytes, size_t length, int shift, int64_t *value);

/* Reads all `length` bytes as an optional minus and digits. */
bool quantity_parse_integer(const char *bytes, size_t length, int64_t *value);

/* "1.5s", "250us", "2min". The unit is required, except for "0". */
bool quantity_parse_time(const char *text, int64_t *time_ns);

/* "512M", "2GiB", "4096". Units are powers of 1,024. */
bool quantity_parse_size(const char *text, uint64_t *bytes);

/* Three significant digits and a unit, in ASCII: "3.36 s", "945 ms", "12.0 us", "0". */
struct quantity_text quantity_time(int64_t time_ns);

/* "25.3 MiB", "512 B". */
struct quantity_text quantity_size(uint64_t bytes);

/* "112,312". */
struct quantity_text quantity_count(int64_t count);

/* "28.1%" for 0.281. */
struct quantity_text quantity_share(double share);

static inline int64_t quantity_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t quantity_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The lower median of at least one value. Sorts them. */
int64_t quantity_median(int64_t *values, size_t count);

/* A sum that stops at the ends of the type, for totals of untrusted values. */
static inline int64_t quantity_add(int64_t a, int64_t b)
{
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum)) {
        return b > 0 ? INT64_MAX : INT64_MIN;
    }
    return sum;
}

static inline void quantity_add_to(int64_t *sum, int64_t added)
{
    *sum = quantity_add(*sum, added);
}

#endif
