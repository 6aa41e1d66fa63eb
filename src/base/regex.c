#include "base/regex.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MOST_GROUPS = 63, HEAP_LIMIT_KIB = 64 << 10 };

struct regex {
    pcre2_code *code;
    pcre2_match_context *limits;
    bool checks_start;  /* it matches only at the start of a subject, */
    uint8_t starts[32]; /* and only if that byte's bit is set here */
};

struct regex_match {
    pcre2_match_data *data;
    const struct regex *regex;
    const char *subject;
    uint32_t groups_set;
};

static bool find_starts(struct regex *regex)
{
    uint32_t options = 0;
    uint32_t first = 0;
    const uint8_t *bitmap = NULL;
    pcre2_pattern_info(regex->code, PCRE2_INFO_ALLOPTIONS, &options);
    pcre2_pattern_info(regex->code, PCRE2_INFO_FIRSTCODEUNIT, &first);
    pcre2_pattern_info(regex->code, PCRE2_INFO_FIRSTBITMAP, &bitmap);
    for (size_t i = 0; i < sizeof regex->starts && bitmap != NULL; i++) {
        regex->starts[i] = bitmap[i];
    }
    /* PCRE2 does not say whether a lone first byte stands for both its cases. */
    const uint8_t cases[] = {(uint8_t)first, (uint8_t)(first ^ ('a' - 'A'))};
    for (size_t i = 0; i < sizeof cases && first != 0; i++) {
        regex->starts[cases[i] / 8] |= (uint8_t)(1 << cases[i] % 8);
    }
    return (options & PCRE2_ANCHORED) && (bitmap != NULL || first != 0);
}

struct regex *regex_compile(const char *pattern, enum regex_case letter_case, struct error *error)
{
    const uint32_t options =
        PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C |
        (letter_case != REGEX_BYTES ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0) |
        (letter_case == REGEX_ANY_CASE ? PCRE2_CASELESS : 0);
    int cause = 0;
    PCRE2_SIZE position = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &cause, &position, NULL);
    if (code == NULL) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(cause, message, sizeof message);
        error_format(
            error, "bad pattern '%s': %s at character %zu%s", pattern, (char *)message, position,
            *pattern == '*' ? "; it is a regular expression, so write .* for any text" : "");
        return NULL;
    }
    uint32_t groups = 0;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
    if (groups > MOST_GROUPS) {
        pcre2_code_free(code);
        error_format(error, "bad pattern '%s': more than %d groups", pattern, MOST_GROUPS);
        return NULL;
    }
    struct regex *regex = memory_alloc(1, sizeof *regex);
    *regex = (struct regex){.code = code, .limits = pcre2_match_context_create(NULL)};
    regex->checks_start = letter_case == REGEX_BYTES && find_starts(regex);
    /* Where the system forbids JIT this fails, and pcre2_match interprets. */
    if (!regex->checks_start) {
        pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    }
    if (regex->limits == NULL) {
        memory_exhausted();
    }
    pcre2_set_match_limit(regex->limits, REGEX_EFFORT_LIMIT);
    pcre2_set_heap_limit(regex->limits, HEAP_LIMIT_KIB);
    return regex;
}

void regex_free(struct regex *regex)
{
    if (regex != NULL) {
        pcre2_code_free(regex->code);
        pcre2_match_context_free(regex->limits);
        free(regex);
    }
}

struct regex_match *regex_match_new(void)
{
    struct regex_match *match = memory_alloc(1, sizeof *match);
    match->data = pcre2_match_data_create(MOST_GROUPS + 1, NULL);
    if (match->data == NULL) {
        memory_exhausted();
    }
    return match;
}

void regex_match_free(struct regex_match *match)
{
    if (match != NULL) {
        pcre2_match_data_free(match->data);
        free(match);
    }
}

enum regex_result regex_search(const struct regex *regex, const char *subject, size_t length,
                               struct regex_match *match)
{
    const PCRE2_SPTR bytes = (PCRE2_SPTR)subject;
    const bool may_match =
        !regex->checks_start || (length > 0 && (regex->starts[bytes[0] / 8] >> bytes[0] % 8 & 1));
    int found = may_match
                    ? pcre2_match(regex->code, bytes, length, 0, 0, match->data, regex->limits)
                    : PCRE2_ERROR_NOMATCH;
    if (found == PCRE2_ERROR_JIT_STACKLIMIT) {
        /* A long name can fill the small JIT stack with a harmless pattern. */
        found =
            pcre2_match(regex->code, bytes, length, 0, PCRE2_NO_JIT, match->data, regex->limits);
    }
    match->regex = regex;
    match->subject = subject;
    match->groups_set = found > 0 ? (uint32_t)found : 0;
    if (found == PCRE2_ERROR_NOMATCH) {
        return REGEX_NO_MATCH;
    }
    return found > 0 ? REGEX_MATCH : REGEX_TOO_COSTLY;
}

bool regex_group(const struct regex_match *match, const char *group, const char **bytes,
                 size_t *length)
{
    if (match->groups_set == 0) {
        return false;
    }
    PCRE2_SPTR entry = NULL;
    PCRE2_SPTR last = NULL;
    const int entry_bytes =
        pcre2_substring_nametable_scan(match->regex->code, (PCRE2_SPTR)group, &entry, &last);
    const PCRE2_SIZE *const edges = pcre2_get_ovector_pointer(match->data);
    for (; entry_bytes > 0 && entry <= last; entry += entry_bytes) {
        const size_t number = (size_t)entry[0] << 8 | entry[1];
        if (number < match->groups_set && edges[2 * number] != PCRE2_UNSET) {
            *bytes = match->subject + edges[2 * number];
            *length = edges[2 * number + 1] - edges[2 * number];
            return true;
        }
    }
    return false;
}

bool regex_group_number(const struct regex_match *match, const char *group, int32_t *number)
{
    const char *bytes = NULL;
    size_t length = 0;
    int64_t value = 0;
    if (!regex_group(match, group, &bytes, &length) ||
        !quantity_parse_integer(bytes, length, &value) || value < 0 || value > INT32_MAX) {
        return false;
    }
    *number = (int32_t)value;
    return true;
}
