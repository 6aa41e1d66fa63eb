#include "io/deflate.h"

#include "base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#endif

#define MEMORY_LEVEL 8 /* zlib's default */

uint32_t deflate_compress(const void *plain, uint32_t plain_bytes, void *out, uint32_t out_bytes)
{
    z_stream stream = {
        .next_in = plain, .avail_in = plain_bytes, .next_out = out, .avail_out = out_bytes};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        memory_exhausted();
    }
    const bool fits = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    deflateEnd(&stream);
    return fits ? out_bytes - stream.avail_out : 0;
}

#ifdef HAVE_ISAL

bool deflate_inflate(const void *deflated, uint32_t bytes, void *plain, uint32_t plain_bytes)
{
    struct inflate_state state;
    isal_inflate_init(&state);
    state.next_in = (uint8_t *)(uintptr_t)deflated; /* NOLINT(performance-no-int-to-ptr) */
    state.avail_in = bytes;
    state.next_out = plain;
    state.avail_out = plain_bytes;
    return isal_inflate_stateless(&state) == ISAL_DECOMP_OK && state.avail_out == 0;
}

uint32_t deflate_checksum(const void *bytes, size_t length)
{
    return crc32_gzip_refl(0, bytes, length);
}

#else

bool deflate_inflate(const void *deflated, uint32_t bytes, void *plain, uint32_t plain_bytes)
{
    z_stream stream = {
        .next_in = deflated, .avail_in = bytes, .next_out = plain, .avail_out = plain_bytes};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
        memory_exhausted();
    }
    const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    return whole;
}

uint32_t deflate_checksum(const void *bytes, size_t length)
{
    return (uint32_t)crc32_z(0, bytes, length);
}

#endif
