#include "io/json.h"

#include "base/quantity.h"
#include "base/text.h"
#include "io/utf16.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UNICODE_ESCAPE_BYTES 6

struct json json_parse(const char *bytes, size_t length)
{
    if (length == 0) {
        return (struct json){0};
    }
    const char *end = bytes + length;
    const char *first = json_skip_space(bytes, end);
    const char *at = first;
    if (json_skip_value(&at, end) != JSON_WELL_FORMED || json_skip_space(at, end) != end) {
        return (struct json){0};
    }
    return (struct json){first, (size_t)(at - first)};
}

enum json_type json_type(struct json value)
{
    if (value.length == 0) {
        return JSON_ABSENT;
    }
    switch (value.bytes[0]) {
    case '{':
        return JSON_OBJECT;
    case '[':
        return JSON_ARRAY;
    case '"':
        return JSON_STRING;
    case 't':
    case 'f':
        return JSON_BOOLEAN;
    case 'n':
        return JSON_NULL;
    default:
        return JSON_NUMBER;
    }
}

struct json_cursor json_enter(struct json value)
{
    enum json_type type = json_type(value);
    if (type != JSON_OBJECT && type != JSON_ARRAY) {
        return (struct json_cursor){0};
    }
    return (struct json_cursor){value.bytes, value.bytes + value.length};
}

/* Takes the value that follows the bracket, comma or colon at the cursor. */
static bool take_value(struct json_cursor *cursor, struct json *value)
{
    const char *first = json_skip_space(cursor->at + 1, cursor->end);
    const char *at = first;
    if (json_skip_value(&at, cursor->end) != JSON_WELL_FORMED) {
        cursor->at = cursor->end;
        return false;
    }
    *value = (struct json){first, (size_t)(at - first)};
    cursor->at = json_skip_space(at, cursor->end);
    return true;
}

static bool has_more(const struct json_cursor *cursor, char closer)
{
    return cursor->at != cursor->end && cursor->end[-1] == closer && *cursor->at != closer;
}

bool json_next_member(struct json_cursor *cursor, struct json *key, struct json *value)
{
    return has_more(cursor, '}') && take_value(cursor, key) && has_more(cursor, '}') &&
           take_value(cursor, value);
}

bool json_next_element(struct json_cursor *cursor, struct json *value)
{
    return has_more(cursor, ']') && take_value(cursor, value);
}

struct json json_member(struct json object, const char *key)
{
    struct json_cursor cursor = json_enter(object);
    struct json found;
    struct json value;
    while (json_next_member(&cursor, &found, &value)) {
        if (json_is(found, key)) {
            return value;
        }
    }
    return (struct json){0};
}

struct json json_element(struct json array, size_t index)
{
    struct json_cursor cursor = json_enter(array);
    struct json value;
    for (size_t i = 0; json_next_element(&cursor, &value); i++) {
        if (i == index) {
            return value;
        }
    }
    return (struct json){0};
}

struct json json_unquoted(struct json value)
{
    if (value.length >= 2 && value.bytes[0] == '"') {
        return (struct json){value.bytes + 1, value.length - 2};
    }
    return value;
}

static bool is_text(struct json value, const char *text,
                    int (*compare)(const char *, const char *, size_t))
{
    size_t length = strlen(text);
    struct json inner = json_unquoted(value);
    if (json_type(value) != JSON_STRING || inner.length < length ||
        inner.length > length * UNICODE_ESCAPE_BYTES) {
        return false;
    }
    if (memchr(inner.bytes, '\\', inner.length) == NULL) {
        return inner.length == length && compare(inner.bytes, text, length) == 0;
    }
    struct buffer decoded = {0};
    bool same = compare(json_text(value, &decoded), text, length + 1) == 0;
    buffer_free(&decoded);
    return same;
}

bool json_is(struct json value, const char *text)
{
    return is_text(value, text, strncmp);
}

bool json_is_any_case(struct json value, const char *text)
{
    return is_text(value, text, strncasecmp);
}

bool json_is_true(struct json value)
{
    return json_type(value) == JSON_BOOLEAN && value.bytes[0] == 't';
}

/* The UTF-16 unit of an escape at `at`, or 0. */
static uint32_t escaped_unit(const char *at, const char *end)
{
    if (end - at < UNICODE_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u') {
        return 0;
    }
    const char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16) & 0xffff;
}

static const char *add_escape(struct buffer *out, const char *at, const char *end)
{
    static const char letters[] = "bfnrt";
    static const char controls[] = "\b\f\n\r\t";
    if (at[1] != 'u' || end - at < UNICODE_ESCAPE_BYTES) {
        const char *letter = memchr(letters, at[1], sizeof letters - 1);
        buffer_add(out, letter != NULL ? &controls[letter - letters] : &at[1], 1);
        return at + 2;
    }
    uint32_t character = escaped_unit(at, end);
    at += UNICODE_ESCAPE_BYTES;
    if (utf16_is_high_surrogate(character) && utf16_is_low_surrogate(escaped_unit(at, end))) {
        character = utf16_join(character, escaped_unit(at, end));
        at += UNICODE_ESCAPE_BYTES;
    } else if (character == 0 || utf16_is_high_surrogate(character) ||
               utf16_is_low_surrogate(character)) {
        character = TEXT_REPLACEMENT;
    }
    char bytes[4];
    buffer_add(out, bytes, text_encode(character, bytes));
    return at;
}

void json_add_text(struct buffer *out, struct json value)
{
    struct json inner = json_unquoted(value);
    if (inner.length == 0) {
        return;
    }
    const char *at = inner.bytes;
    const char *end = at + inner.length;
    while (json_type(value) == JSON_STRING && end - at > 1) {
        const char *escape = memchr(at, '\\', (size_t)(end - at - 1));
        if (escape == NULL) {
            break;
        }
        buffer_add(out, at, (size_t)(escape - at));
        at = add_escape(out, escape, end);
    }
    buffer_add(out, at, (size_t)(end - at));
}

const char *json_text(struct json value, struct buffer *scratch)
{
    buffer_cut(scratch, 0);
    json_add_text(scratch, value);
    return buffer_text(scratch);
}

bool json_decimal(struct json value, int shift, int64_t *number)
{
    struct json digits = json_unquoted(value);
    int64_t parsed = 0;
    if (digits.length == 0 ||
        !quantity_parse_decimal(digits.bytes, digits.length, shift, &parsed)) {
        return false;
    }
    *number = parsed;
    return true;
}

bool json_integer(struct json value, int64_t *number)
{
    struct json digits = json_unquoted(value);
    int64_t whole = 0;
    double exact = 0;
    if (digits.length == 0) {
        return false;
    }
    if (!quantity_parse_integer(digits.bytes, digits.length, &whole) &&
        !(json_decimal(value, 0, &whole) && json_double(value, &exact) && exact == (double)whole)) {
        return false;
    }
    *number = whole;
    return true;
}

bool json_unsigned(struct json value, uint64_t *number)
{
    int64_t small = 0;
    if (json_integer(value, &small)) {
        if (small >= 0) {
            *number = (uint64_t)small;
        }
        return small >= 0;
    }
    struct json digits = json_unquoted(value);
    uint64_t sum = 0;
    for (size_t i = 0; i < digits.length; i++) {
        if (!json_is_digit(digits.bytes[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, digits.bytes[i] - '0', &sum)) {
            return false;
        }
    }
    if (digits.length > 0) {
        *number = sum;
    }
    return digits.length > 0;
}

/* strtod wants the locale's decimal mark, so it is given whole digits and an exponent instead. */
bool json_double(struct json value, double *number)
{
    struct json inner = json_unquoted(value);
    struct json digits = json_parse(inner.bytes, inner.length);
    if (json_type(digits) != JSON_NUMBER) {
        return false;
    }
    struct buffer text = {0};
    int64_t exponent = 0;
    bool in_fraction = false;
    size_t i = 0;
    for (; i < digits.length && digits.bytes[i] != 'e' && digits.bytes[i] != 'E'; i++) {
        if (digits.bytes[i] == '.') {
            in_fraction = true;
        } else {
            buffer_add_char(&text, digits.bytes[i]);
            exponent -= in_fraction;
        }
    }
    int64_t written = 0;
    bool fits = i == digits.length ||
                quantity_parse_decimal(digits.bytes + i + 1, digits.length - i - 1, 0, &written);
    buffer_format(&text, "e%lld", (long long)quantity_add(exponent, written));
    double parsed = strtod(buffer_text(&text), NULL);
    buffer_free(&text);
    if (!fits || !isfinite(parsed)) {
        return false;
    }
    *number = parsed;
    return true;
}

int32_t json_index(struct json value)
{
    int64_t number = 0;
    return json_integer(value, &number) && number >= 0 && number < INT32_MAX ? (int32_t)number : -1;
}

name_id json_name(struct json value, struct names *names)
{
    if (json_type(value) <= JSON_NULL) {
        return NAME_EMPTY;
    }
    const struct json text = json_unquoted(value);
    if (memchr(text.bytes, '\\', text.length) == NULL) {
        return names_intern(names, text.bytes, text.length);
    }
    struct buffer decoded = {0};
    const name_id name = names_intern_text(names, json_text(value, &decoded));
    buffer_free(&decoded);
    return name;
}

void json_add_line(struct buffer *text, struct json value)
{
    if (json_type(value) == JSON_STRING) {
        json_add_text(text, value);
        return;
    }
    /* Well-formed text breaks lines only between tokens. */
    for (const char *at = value.bytes, *end = at + value.length; at < end;) {
        if ((unsigned char)*at >= ' ') {
            buffer_add_char(text, *at++);
        } else {
            buffer_add_text(text, at[-1] == ',' ? " " : "");
            at = json_skip_space(at, end);
        }
    }
}
