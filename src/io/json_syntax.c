#include "io/json_syntax.h"

#include <ctype.h>
#include <endian.h>
#include <stdint.h>
#include <string.h>

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The helpers return false with `*cursor` at the first byte that is wrong or missing. */

/* Marks bytes that may end a string. The lowest mark is exact; those above it need not be. */
static uint64_t mark_string_ends(uint64_t word)
{
    uint64_t quotes = word ^ EVERY_BYTE('"');
    uint64_t backslashes = word ^ EVERY_BYTE('\\');
    uint64_t borrows =
        (quotes - EVERY_BYTE(1)) | (backslashes - EVERY_BYTE(1)) | (word - EVERY_BYTE(' '));
    return borrows & ~word & EVERY_BYTE(0x80);
}

static inline const char *skip_plain_text(const char *at, const char *end)
{
    uint64_t word = 0;
    for (; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        const uint64_t marks = mark_string_ends(le64toh(word));
        if (marks != 0) {
            return at + __builtin_ctzll(marks) / 8;
        }
    }
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ') {
        at++;
    }
    return at;
}

static bool skip_escape(const char **cursor, const char *end)
{
    const char *at = ++*cursor;
    if (at == end || *at == '\0' || strchr("\"\\/bfnrtu", *at) == NULL) {
        return false;
    }
    int digits = *at == 'u' ? 4 : 0;
    for (at++; digits > 0 && at < end && isxdigit((unsigned char)*at); at++) {
        digits--;
    }
    *cursor = at;
    return digits == 0;
}

static inline bool skip_string(const char **cursor, const char *end)
{
    const char *at = skip_plain_text(*cursor + 1, end);
    while (at < end && *at == '\\') {
        *cursor = at;
        if (!skip_escape(cursor, end)) {
            return false;
        }
        at = skip_plain_text(*cursor, end);
    }
    bool closed = at < end && *at == '"';
    *cursor = at + closed;
    return closed;
}

static inline bool skip_digits(const char **cursor, const char *end)
{
    const char *first = *cursor;
    const char *at = first;
    while (at < end && json_is_digit(*at)) {
        at++;
    }
    *cursor = at;
    return at > first;
}

static inline bool skip_either(const char **cursor, const char *end, char one, char other)
{
    bool found = *cursor < end && (**cursor == one || **cursor == other);
    *cursor += found;
    return found;
}

/* Leading zeros pass: they leave no doubt about the value. */
static inline bool skip_number(const char **cursor, const char *end)
{
    skip_either(cursor, end, '-', '-');
    if (!skip_digits(cursor, end)) {
        return false;
    }
    if (skip_either(cursor, end, '.', '.') && !skip_digits(cursor, end)) {
        return false;
    }
    if (skip_either(cursor, end, 'e', 'E')) {
        skip_either(cursor, end, '+', '-');
        return skip_digits(cursor, end);
    }
    return true;
}

static inline bool skip_word(const char **cursor, const char *end, const char *word)
{
    while (*word != '\0' && *cursor < end && **cursor == *word) {
        ++*cursor;
        word++;
    }
    return *word == '\0';
}

static inline bool skip_scalar(const char **cursor, const char *end)
{
    switch (**cursor) {
    case '"':
        return skip_string(cursor, end);
    case 't':
        return skip_word(cursor, end, "true");
    case 'f':
        return skip_word(cursor, end, "false");
    case 'n':
        return skip_word(cursor, end, "null");
    default:
        return skip_number(cursor, end);
    }
}

static inline bool skip_to(const char **cursor, const char *end, char wanted)
{
    *cursor = json_skip_space(*cursor, end);
    return *cursor < end && **cursor == wanted;
}

static inline bool skip_key(const char **cursor, const char *end)
{
    if (!skip_to(cursor, end, '"') || !skip_string(cursor, end) || !skip_to(cursor, end, ':')) {
        return false;
    }
    ++*cursor;
    return true;
}

enum json_soundness json_skip_value_within(const char **cursor, const char *end, size_t most_depth)
{
    char closers[JSON_MOST_DEPTH];
    size_t depth = 0;
    const char *at = *cursor;
    while ((at = json_skip_space(at, end)) < end) {
        bool opened = *at == '{' || *at == '[';
        if (opened && depth == most_depth) {
            *cursor = at;
            return JSON_TOO_DEEP;
        }
        if (opened) {
            closers[depth++] = *at++ == '{' ? '}' : ']';
        } else if (!skip_scalar(&at, end)) {
            break;
        }
        while (depth > 0 && skip_to(&at, end, closers[depth - 1])) {
            opened = false;
            depth--;
            at++;
        }
        if (depth == 0) {
            *cursor = at;
            return JSON_WELL_FORMED;
        }
        if ((!opened && !skip_either(&at, end, ',', ',')) ||
            (closers[depth - 1] == '}' && !skip_key(&at, end))) {
            break;
        }
    }
    *cursor = at;
    return at == end ? JSON_UNFINISHED : JSON_MALFORMED;
}

enum json_soundness json_skip_value(const char **cursor, const char *end)
{
    return json_skip_value_within(cursor, end, JSON_MOST_DEPTH);
}
