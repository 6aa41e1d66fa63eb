#include "base/quantity.h"

#include "base/memory.h"
#include "base/vector.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && *at >= '0' && *at <= '9') {
        at++;
    }
    return at;
}

/* Reads what follows an 'e'. Past any exponent that could matter it stops growing. */
static bool parse_exponent(const char *at, const char *end, int64_t *exponent)
{
    const bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    if (at == end || skip_digits(at, end) != end) {
        return false;
    }
    for (*exponent = 0; at < end; at++) {
        *exponent = quantity_min(*exponent * 10 + (*at - '0'), INT32_MAX);
    }
    *exponent = negative ? -*exponent : *exponent;
    return true;
}

static bool append_digit(int64_t *number, int digit)
{
    return !__builtin_mul_overflow(*number, 10, number) &&
           !__builtin_add_overflow(*number, digit, number);
}

bool quantity_parse_decimal(const char *bytes, size_t length, int shift, int64_t *value)
{
    const char *const end = bytes + length;
    const bool negative = length > 0 && *bytes == '-';
    const char *const first = bytes + (length > 0 && (negative || *bytes == '+'));
    const char *const point = skip_digits(first, end);
    const bool has_point = point < end && *point == '.';
    const char *const last = has_point ? skip_digits(point + 1, end) : point;
    int64_t exponent = 0;
    if (last - first == has_point ||
        (last < end && ((*last | 0x20) != 'e' || !parse_exponent(last + 1, end, &exponent)))) {
        return false;
    }

    int64_t wanted = point - first + shift + exponent; /* digits before the shifted point */
    int64_t number = 0;
    for (const char *at = first; at < last && wanted >= 0; at++) {
        if (at == point) {
            continue;
        }
        const bool overflowed = wanted > 0 ? !append_digit(&number, *at - '0')
                                           : __builtin_add_overflow(number, *at >= '5', &number);
        if (overflowed) {
            return false;
        }
        wanted--;
    }
    for (; wanted > 0 && number != 0; wanted--) {
        if (!append_digit(&number, 0)) {
            return false;
        }
    }
    *value = negative ? -number : number;
    return true;
}

bool quantity_parse_integer(const char *bytes, size_t length, int64_t *value)
{
    return length > 0 && skip_digits(bytes + (*bytes == '-'), bytes + length) == bytes + length &&
           quantity_parse_decimal(bytes, length, 0, value);
}

/* Gives the length of the number that `text` begins with, and the unit after it. */
static size_t split_unit(const char *text, const char **unit)
{
    const size_t length = strspn(text, "0123456789.+-eE");
    *unit = text + length + strspn(text + length, " ");
    return length;
}

bool quantity_parse_time(const char *text, int64_t *time_ns)
{
    static const struct {
        const char *name;
        int shift;
        int64_t factor;
    } units[] = {{"ns", 0, 1}, {"us", 3, 1}, {"\u00b5s", 3, 1}, {"\u03bcs", 3, 1},
                 {"ms", 6, 1}, {"s", 9, 1},  {"min", 9, 60},    {"h", 9, 3600}};
    const char *unit = NULL;
    const size_t length = split_unit(text, &unit);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0 || strcmp(text, "0") == 0) {
            return quantity_parse_decimal(text, length, units[i].shift, time_ns) &&
                   !__builtin_mul_overflow(*time_ns, units[i].factor, time_ns);
        }
    }
    return false;
}

bool quantity_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    const char *unit = NULL;
    const size_t length = split_unit(text, &unit);
    const char *const prefix = *unit != '\0' ? strchr(prefixes, *unit | 0x20) : NULL;
    uint64_t scale = 1;
    if (prefix != NULL) {
        scale <<= 10 * (prefix - prefixes + 1);
        unit += 1 + (strcasecmp(unit + 1, "ib") == 0);
    }
    int64_t thousandths = 0;
    if ((*unit != '\0' && strcasecmp(unit, "b") != 0) ||
        !quantity_parse_decimal(text, length, 3, &thousandths) || thousandths < 0 ||
        __builtin_mul_overflow((uint64_t)thousandths, scale, bytes)) {
        return false;
    }
    *bytes /= 1000;
    return true;
}

/* Writes `scaled` / 10^`decimals` and a suffix. printf would be most of the cost of a long table.
 */
static struct quantity_text write_fixed(int64_t scaled, int decimals, const char *suffix)
{
    char digits[24];
    char *first = digits + sizeof digits;
    uint64_t rest = scaled < 0 ? -(uint64_t)scaled : (uint64_t)scaled;
    for (int place = 0; rest > 0 || place <= decimals; place++, rest /= 10) {
        if (place == decimals && place > 0) {
            *--first = '.';
        }
        *--first = (char)('0' + rest % 10);
    }
    struct quantity_text result = {"-"};
    char *const number = result.text + (scaled < 0);
    const size_t length = (size_t)(digits + sizeof digits - first);
    memcpy(number, first, length);
    memcpy(number + length, suffix, strlen(suffix) + 1);
    return result;
}

/* Writes `value` to three digits in the first unit that keeps it under a thousand. */
static struct quantity_text scale_to_unit(double value, double base, const char *const *units,
                                          size_t unit_count)
{
    static const double scales[] = {1, 10, 100};
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < unit_count; unit++) {
        value /= base;
    }
    const int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    return write_fixed(llround(value * scales[decimals]), decimals, units[unit]);
}

struct quantity_text quantity_time(int64_t time_ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    return time_ns == 0 ? (struct quantity_text){"0"}
                        : scale_to_unit((double)time_ns, 1000, units, COUNT_OF(units));
}

struct quantity_text quantity_size(uint64_t bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    return scale_to_unit((double)bytes, 1024, units, COUNT_OF(units));
}

struct quantity_text quantity_count(int64_t count)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct quantity_text result = {""};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0) {
            *out++ = ',';
        }
        *out++ = digits[i];
    }
    return result;
}

struct quantity_text quantity_share(double share)
{
    /* False for NAN too. */
    const bool printable = fabs(share) < 1e15;
    return printable ? write_fixed(llround(1000 * share), 1, "%") : (struct quantity_text){"-"};
}

int64_t quantity_median(int64_t *values, size_t count)
{
    vector_sort(values, count, sizeof *values, vector_compare_int64);
    return values[(count - 1) / 2];
}
