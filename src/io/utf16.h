/* UTF-16 recoded to UTF-8, piece by piece. Windows shells save redirected output this way. */
#ifndef RANKLINE_IO_UTF16_H
#define RANKLINE_IO_UTF16_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

struct utf16 {
    bool big_endian;
    uint32_t high_surrogate; /* waiting for its other half, or 0 */
};

/* Whether a file that begins with these bytes is UTF-16, by its mark or by its ASCII. */
bool utf16_detect(const char *bytes, size_t length, struct utf16 *decoder);

/* Appends the next piece, of which an odd last byte is left out. Byte-order marks are dropped. */
void utf16_decode(struct utf16 *decoder, const char *bytes, size_t length, struct buffer *out);

static inline bool utf16_is_high_surrogate(uint32_t unit)
{
    return unit >= 0xd800 && unit < 0xdc00;
}

static inline bool utf16_is_low_surrogate(uint32_t unit)
{
    return unit >= 0xdc00 && unit < 0xe000;
}

static inline uint32_t utf16_join(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

#endif
