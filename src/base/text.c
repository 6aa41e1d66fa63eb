#include "base/text.h"

#include "base/memory.h"
#include "base/vector.h"

#include <string.h>
#include <wchar.h>

uint32_t text_decode(const char **cursor, const char *end)
{
    static const uint32_t least_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*cursor)++;
    if (bytes[0] < 0x80) {
        return bytes[0];
    }
    const int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || end - (const char *)bytes < length) {
        return TEXT_REPLACEMENT;
    }
    uint32_t character = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return TEXT_REPLACEMENT;
        }
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < least_for_length[length] || character > 0x10ffff || surrogate) {
        return TEXT_REPLACEMENT;
    }
    *cursor += length - 1;
    return character;
}

size_t text_encode(uint32_t character, char bytes[static 4])
{
    static const uint32_t lead_for_length[] = {0, 0, 0xc0, 0xe0, 0xf0};
    const size_t length = character < 0x80      ? 1
                          : character < 0x800   ? 2
                          : character < 0x10000 ? 3
                                                : 4;
    for (size_t i = length - 1; i > 0; i--) {
        bytes[i] = (char)(0x80 | (character & 0x3f));
        character >>= 6;
    }
    bytes[0] = (char)(lead_for_length[length] | character);
    return length;
}

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           character == 0x061c ||                          /* Arabic letter mark */
           character == 0x200e || character == 0x200f ||   /* direction marks */
           (character >= 0x2028 && character <= 0x202e) || /* line breaks, overrides */
           (character >= 0x2066 && character <= 0x2069) || /* isolates */
           character == 0xfffe || character == 0xffff;     /* not allowed in XML */
}

uint32_t text_safe_character(uint32_t character, bool ascii)
{
    if (ascii) {
        return character >= 0x20 && character < 0x7f ? character : '?';
    }
    return is_control(character) ? TEXT_REPLACEMENT : character;
}

int text_character_width(uint32_t character)
{
    const int width = character < 0x80 ? 1 : wcwidth((wchar_t)character);
    return width < 0 ? 1 : width;
}

/* Walks `text` for at most `columns`, appending to `out` unless it is NULL. */
static size_t walk_safe(struct buffer *out, const char *text, size_t columns, bool ascii)
{
    const char *const end = text + strlen(text);
    size_t used = 0;
    while (text < end) {
        const uint32_t character = text_safe_character(text_decode(&text, end), ascii);
        const size_t width = (size_t)text_character_width(character);
        if (width > columns - used) {
            break;
        }
        used += width;
        if (out != NULL) {
            char bytes[4];
            buffer_add(out, bytes, text_encode(character, bytes));
        }
    }
    return used;
}

size_t text_width(const char *text, bool ascii)
{
    return walk_safe(NULL, text, SIZE_MAX, ascii);
}

void text_add_safe(struct buffer *out, const char *text, bool ascii)
{
    walk_safe(out, text, SIZE_MAX, ascii);
}

size_t text_add_clipped(struct buffer *out, const char *text, size_t columns, bool ascii)
{
    const size_t ellipsis_columns = ascii ? 2 : 1;
    if (columns <= ellipsis_columns || text_width(text, ascii) <= columns) {
        return walk_safe(out, text, columns, ascii);
    }
    const size_t used = walk_safe(out, text, columns - ellipsis_columns, ascii);
    buffer_add_text(out, ascii ? ".." : "\u2026");
    return used + ellipsis_columns;
}

static bool begins_with_unit(const char *text)
{
    static const char *const units[] = {"ns",  "us",  "ms",  "s",   "B",   "KiB",
                                        "MiB", "GiB", "TiB", "PiB", "EiB", "TFLOP/s"};
    const size_t length = strcspn(text, " ,.;:)");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i]) == length && memcmp(units[i], text, length) == 0) {
            return true;
        }
    }
    return false;
}

const char *text_next_line(const char *text, size_t columns)
{
    const char *next_word = NULL;
    const char *at = text;
    size_t used = 0;
    while (*at != '\0') {
        const char *const start = at;
        if (*at == ' ') {
            at += strspn(at, " ");
            used += (size_t)(at - start);
            const bool after_number = start > text && start[-1] >= '0' && start[-1] <= '9';
            next_word = after_number && begins_with_unit(at) ? next_word : at;
            continue;
        }
        used += (size_t)text_character_width(text_decode(&at, at + strnlen(at, 4)));
        if (used > columns && start > text) {
            return next_word != NULL ? next_word : start;
        }
    }
    return at;
}

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9') {
        count++;
    }
    return count;
}

int text_compare_natural(const char *a, const char *b)
{
    const int plain = strcmp(a, b);
    while (*a != '\0' || *b != '\0') {
        size_t length = 1;
        if (count_digits(a) > 0 && count_digits(b) > 0) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = count_digits(a);
            if (length != count_digits(b)) {
                return COMPARE(length, count_digits(b));
            }
        }
        const int order = memcmp(a, b, length);
        if (order != 0) {
            return order;
        }
        a += length;
        b += length;
    }
    return plain;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void text_add_shell_word(struct buffer *out, const char *text)
{
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+,-./:=@_";
    const bool quoted = text[0] == '\0' || text[strspn(text, plain)] != '\0';
    buffer_repeat(out, "'", quoted);
    for (; *text != '\0'; text++) {
        buffer_add_char(out, *text);
        buffer_repeat(out, "\\''", *text == '\'');
    }
    buffer_repeat(out, "'", quoted);
}

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    const size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

char *text_format(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    return buffer_take(&text);
}
