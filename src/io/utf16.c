#include "io/utf16.h"

#include "base/text.h"

#define BYTE_ORDER_MARK 0xfeffU

/* Without a mark, this many characters (or all, but at least two) must be plain text. */
#define SAMPLE_UNITS 16

static uint32_t unit_at(const char *bytes, bool big_endian)
{
    uint32_t first = (unsigned char)bytes[0];
    uint32_t second = (unsigned char)bytes[1];
    return big_endian ? first << 8 | second : second << 8 | first;
}

static bool begins_as_text(const char *bytes, size_t units, bool big_endian)
{
    if (units > 0 && unit_at(bytes, big_endian) == BYTE_ORDER_MARK) {
        return true;
    }
    for (size_t i = 0; i < units && i < SAMPLE_UNITS; i++) {
        uint32_t unit = unit_at(bytes + 2 * i, big_endian);
        bool is_layout = unit == '\t' || unit == '\n' || unit == '\r' || unit == '\033';
        if (!is_layout && (unit < ' ' || unit > '~')) {
            return false;
        }
    }
    return units >= 2;
}

bool utf16_detect(const char *bytes, size_t length, struct utf16 *decoder)
{
    *decoder = (struct utf16){.big_endian = begins_as_text(bytes, length / 2, true)};
    return decoder->big_endian || begins_as_text(bytes, length / 2, false);
}

static void add_character(struct buffer *out, uint32_t character)
{
    char bytes[4];
    buffer_add(out, bytes, text_encode(character, bytes));
}

void utf16_decode(struct utf16 *decoder, const char *bytes, size_t length, struct buffer *out)
{
    for (size_t i = 0; i + 1 < length; i += 2) {
        uint32_t unit = unit_at(bytes + i, decoder->big_endian);
        uint32_t high = decoder->high_surrogate;
        decoder->high_surrogate = 0;
        if (utf16_is_low_surrogate(unit)) {
            add_character(out, high != 0 ? utf16_join(high, unit) : TEXT_REPLACEMENT);
            continue;
        }
        if (high != 0) {
            add_character(out, TEXT_REPLACEMENT);
        }
        if (utf16_is_high_surrogate(unit)) {
            decoder->high_surrogate = unit;
        } else if (unit != BYTE_ORDER_MARK) {
            add_character(out, unit);
        }
    }
}
