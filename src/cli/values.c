#include "cli/values.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "cli/suggest.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool value_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
                   struct error *error)
{
    if (quantity_parse_integer(text, strlen(text), value) && *value >= lowest &&
        *value <= highest) {
        return true;
    }
    return error_set(error, "\"%s\" is not a whole number from %" PRId64 " to %s", text, lowest,
                     quantity_count(highest).text);
}

bool value_small(const char *text, int32_t lowest, int32_t *value, struct error *error)
{
    int64_t wide = 0;
    if (!value_integer(text, lowest, INT32_MAX, &wide, error)) {
        return false;
    }
    *value = (int32_t)wide;
    return true;
}

/* The program never sets LC_NUMERIC, so the decimal mark is always a point. */
static bool read_real(const char *text, const char *suffix, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && (*end == '\0' || strcmp(end, suffix) == 0) && isfinite(*value);
}

bool value_positive(const char *text, double *value, struct error *error)
{
    return (read_real(text, "", value) && *value > 0) ||
           error_set(error, "\"%s\" is not a number above 0", text);
}

bool value_percent(const char *text, double *share, struct error *error)
{
    double percent = 0;
    if (!read_real(text, "%", &percent) || percent < 0 || percent > 100) {
        return error_set(error, "\"%s\" is not a percentage from 0 to 100", text);
    }
    *share = percent / 100;
    return true;
}

bool value_time(const char *text, int64_t *time_ns, struct error *error)
{
    if (!quantity_parse_time(text, time_ns)) {
        return error_set(error, "\"%s\" is not a time with a unit, such as 1.5s or 250us", text);
    }
    return (*time_ns >= 0 && *time_ns <= TIME_LIMIT_NS) ||
           error_set(error, "\"%s\" is %s", text, *time_ns < 0 ? "negative" : "too long");
}

bool value_size(const char *text, uint64_t *bytes, struct error *error)
{
    return (quantity_parse_size(text, bytes) && *bytes > 0) ||
           error_set(error, "\"%s\" is not a size such as 512M or 4G", text);
}

bool value_range(const char *text, struct number_range *range, struct error *error)
{
    size_t length = strcspn(text, "-");
    const char *last = text[length] == '-' ? text + length + 1 : text;
    if (!quantity_parse_integer(text, length, &range->first) ||
        !quantity_parse_integer(last, strlen(last), &range->last)) {
        return error_set(error, "\"%s\" is not a number or a range such as 5-9", text);
    }
    return range->first <= range->last || error_set(error, "\"%s\" runs backwards", text);
}

void value_split(const char *text, struct texts *parts)
{
    for (;; text++) {
        size_t length = strcspn(text, ",");
        VECTOR_PUSH(parts, memory_copy_bytes(text, length));
        text += length;
        if (*text == '\0') {
            return;
        }
    }
}

bool value_ranges(const char *text, struct number_ranges *ranges, struct error *error)
{
    struct texts parts = {0};
    value_split(text, &parts);
    bool valid = true;
    for (size_t i = 0; i < parts.count && valid; i++) {
        VECTOR_PUSH(ranges, NUMBER_RANGE_ALL);
        valid = value_range(parts.at[i], &VECTOR_LAST(ranges), error);
    }
    texts_free(&parts);
    return valid;
}

bool value_counts(const char *text, struct counts *counts, struct error *error)
{
    struct texts parts = {0};
    value_split(text, &parts);
    bool valid = true;
    for (size_t i = 0; i < parts.count && valid; i++) {
        VECTOR_PUSH(counts, 0);
        valid = value_integer(parts.at[i], 1, INT32_MAX, &VECTOR_LAST(counts), error);
    }
    texts_free(&parts);
    return valid;
}

bool value_choice(enum option option, const char *text, int *index, struct error *error)
{
    const struct option_entry *entry = option_entry(option);
    struct names words = {0};
    option_values_list(entry->values, entry->placeholder, &words);
    name_id id = NAME_EMPTY;
    bool found = (names_find(&words, text, strlen(text), &id) && id != NAME_EMPTY) ||
                 suggest_fail(text, &words, error);
    *index = (int)id - 1;
    names_free(&words);
    return found;
}
