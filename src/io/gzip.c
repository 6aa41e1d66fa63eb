/* Inflates gzip: any number of members, padded with zeros or cut short. */
#include "base/memory.h"
#include "io/codec.h"

#include <stdint.h>
#include <stdlib.h>

#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>
typedef struct inflate_state inflater;
#else
#include <zlib.h>
typedef z_stream inflater;
#endif

#define INPUT_BYTES 65536

/* Libraries count in 32 bits. */
#define STEP_MOST_BYTES (1U << 30)

/* The most zeros that a whole file can end in: an empty member's last block and trailer. */
#define TRAILER_MOST_ZEROS 16

enum outcome { INFLATE_GOING, INFLATE_MEMBER_DONE, INFLATE_CORRUPT };

struct gzip {
    byte_reader *input;
    void *context;
    inflater stream;
    bool input_ended;
    bool in_member;
    bool ended;
    const char **damage;
    /* Zeros that pad a cut stream would inflate to repeats of earlier text, so zeros are held back
     * until something follows them. */
    uint64_t zeros_held;
    uint64_t zeros_due; /* go before the block */
    size_t block_due;
    unsigned char block[INPUT_BYTES];
    unsigned char zeros[4096];
};

#ifdef HAVE_ISAL

static void inflater_open(inflater *stream)
{
    isal_inflate_init(stream);
}

static void inflater_begin_member(inflater *stream)
{
    isal_inflate_reset(stream);
    stream->crc_flag = ISAL_GZIP;
}

static enum outcome inflater_run(inflater *stream)
{
    if (isal_inflate(stream) != ISAL_DECOMP_OK) {
        return INFLATE_CORRUPT;
    }
    return stream->block_state == ISAL_BLOCK_FINISH ? INFLATE_MEMBER_DONE : INFLATE_GOING;
}

static void inflater_close(inflater *stream)
{
    (void)stream;
}

#else

static void inflater_open(inflater *stream)
{
    const int gzip_wrapper = 16;
    if (inflateInit2(stream, gzip_wrapper + MAX_WBITS) != Z_OK) {
        memory_exhausted();
    }
}

static void inflater_begin_member(inflater *stream)
{
    inflateReset(stream);
}

static enum outcome inflater_run(inflater *stream)
{
    int status = inflate(stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) {
        memory_exhausted();
    }
    if (status == Z_STREAM_END) {
        return INFLATE_MEMBER_DONE;
    }
    return status == Z_OK || status == Z_BUF_ERROR ? INFLATE_GOING : INFLATE_CORRUPT;
}

static void inflater_close(inflater *stream)
{
    inflateEnd(stream);
}

#endif

static void *gzip_open(byte_reader *input, void *context, const char **damage)
{
    struct gzip *gzip = memory_alloc(1, sizeof *gzip);
    gzip->input = input;
    gzip->context = context;
    gzip->damage = damage;
    inflater_open(&gzip->stream);
    return gzip;
}

static void gzip_close(void *decoder)
{
    inflater_close(&((struct gzip *)decoder)->stream);
    free(decoder);
}

static bool read_block(struct gzip *gzip, struct error *error)
{
    size_t length = 0;
    if (!gzip->input(gzip->context, (char *)gzip->block, INPUT_BYTES, &length, error)) {
        return false;
    }
    gzip->input_ended = length < INPUT_BYTES;
    size_t kept = length;
    while (kept > 0 && gzip->block[kept - 1] == 0) {
        kept--;
    }
    if (kept > 0) {
        gzip->zeros_due = gzip->zeros_held;
        gzip->zeros_held = 0;
    }
    gzip->zeros_held += length - kept;
    gzip->block_due = kept;
    return true;
}

static size_t offer_zeros(struct gzip *gzip, uint64_t wanted, size_t most)
{
    size_t count = wanted < most ? (size_t)wanted : most;
    gzip->stream.next_in = gzip->zeros;
    gzip->stream.avail_in = (uint32_t)count;
    return count;
}

/* Leaves the stream without input only when nothing but zeros remains. */
static bool refill(struct gzip *gzip, struct error *error)
{
    while (gzip->block_due == 0 && !gzip->input_ended) {
        if (!read_block(gzip, error)) {
            return false;
        }
    }
    if (gzip->zeros_due > 0) {
        gzip->zeros_due -= offer_zeros(gzip, gzip->zeros_due, sizeof gzip->zeros);
    } else {
        gzip->stream.next_in = gzip->block;
        gzip->stream.avail_in = (uint32_t)gzip->block_due;
        gzip->block_due = 0;
    }
    return true;
}

static void stop(struct gzip *gzip, const char *damage)
{
    gzip->ended = true;
    *gzip->damage = damage;
}

/* The last zeros of a whole file are in its trailer, and inflate to nothing. */
static void finish_with_zeros(struct gzip *gzip)
{
    unsigned char unwanted = 0;
    offer_zeros(gzip, gzip->zeros_held, TRAILER_MOST_ZEROS);
    gzip->stream.next_out = &unwanted;
    gzip->stream.avail_out = 1;
    bool whole = inflater_run(&gzip->stream) == INFLATE_MEMBER_DONE && gzip->stream.avail_out == 1;
    stop(gzip, whole ? NULL : "the gzip stream is cut short");
}

static void find_member(struct gzip *gzip)
{
    inflater *stream = &gzip->stream;
    if (stream->avail_in == 0) {
        stop(gzip, NULL);
    } else if (*stream->next_in == 0) {
        stream->next_in++;
        stream->avail_in--;
    } else if (*stream->next_in == 0x1f) {
        inflater_begin_member(stream);
        gzip->in_member = true;
    } else {
        stop(gzip, "what follows the gzip stream is not gzip");
    }
}

static size_t inflate_some(struct gzip *gzip, char *bytes, size_t capacity)
{
    inflater *stream = &gzip->stream;
    bool starved = stream->avail_in == 0;
    uint32_t room = capacity < STEP_MOST_BYTES ? (uint32_t)capacity : STEP_MOST_BYTES;
    stream->next_out = (unsigned char *)bytes;
    stream->avail_out = room;
    enum outcome outcome = inflater_run(stream);
    size_t made = room - stream->avail_out;
    if (outcome == INFLATE_CORRUPT) {
        stop(gzip, "the gzip stream is corrupt");
    } else if (outcome == INFLATE_MEMBER_DONE) {
        gzip->in_member = false;
    } else if (starved && made == 0) {
        finish_with_zeros(gzip);
    }
    return made;
}

static bool gzip_read(void *decoder, char *bytes, size_t capacity, size_t *length,
                      struct error *error)
{
    struct gzip *gzip = decoder;
    *length = 0;
    while (*length < capacity && !gzip->ended) {
        if (gzip->stream.avail_in == 0 && !refill(gzip, error)) {
            return false;
        }
        if (gzip->in_member) {
            *length += inflate_some(gzip, bytes + *length, capacity - *length);
        } else {
            find_member(gzip);
        }
    }
    return true;
}

const struct codec codec_gzip = {"\x1f\x8b", ".gz", gzip_open, gzip_read, gzip_close};
