/* Decodes zstd: any number of frames, whole or cut short. */
#include "base/memory.h"
#include "io/codec.h"

#ifdef HAVE_ZSTD

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

struct zstd {
    byte_reader *input;
    void *context;
    const char **damage;
    ZSTD_DStream *stream; /* refuses windows past 128 MiB, which bounds its memory */
    ZSTD_inBuffer pending;
    bool input_ended;
    bool in_frame;
    bool ended;
    char block[1 << 17];
};

static void *zstd_open(byte_reader *input, void *context, const char **damage)
{
    struct zstd *zstd = memory_alloc(1, sizeof *zstd);
    zstd->input = input;
    zstd->context = context;
    zstd->damage = damage;
    zstd->pending.src = zstd->block;
    zstd->stream = ZSTD_createDStream();
    if (zstd->stream == NULL) {
        memory_exhausted();
    }
    return zstd;
}

static void zstd_close(void *decoder)
{
    ZSTD_freeDStream(((struct zstd *)decoder)->stream);
    free(decoder);
}

static const char *describe_fault(size_t status)
{
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) {
        memory_exhausted();
    }
    return ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge
               ? "the zstd stream needs a window past the limit of 128 MiB; pipe it in through "
                 "zstdcat --long=31"
               : "the zstd stream is corrupt";
}

static bool zstd_read(void *decoder, char *bytes, size_t capacity, size_t *length,
                      struct error *error)
{
    struct zstd *zstd = decoder;
    ZSTD_inBuffer *pending = &zstd->pending;
    for (*length = 0; *length < capacity && !zstd->ended;) {
        if (pending->pos == pending->size && !zstd->input_ended) {
            pending->pos = 0;
            if (!zstd->input(zstd->context, zstd->block, sizeof zstd->block, &pending->size,
                             error)) {
                return false;
            }
            zstd->input_ended = pending->size < sizeof zstd->block;
        }
        const bool starved = pending->pos == pending->size;
        ZSTD_outBuffer made = {.size = capacity - *length};
        made.dst = bytes + *length;
        const size_t status = ZSTD_decompressStream(zstd->stream, &made, pending);
        *length += made.pos;
        if (ZSTD_isError(status)) {
            zstd->ended = true;
            *zstd->damage = describe_fault(status);
        } else if (starved && made.pos == 0) {
            zstd->ended = true;
            *zstd->damage = zstd->in_frame ? "the zstd stream is cut short" : NULL;
        }
        zstd->in_frame = status != 0;
    }
    return true;
}

const struct codec codec_zstd = {"\x28\xb5\x2f\xfd", ".zst", zstd_open, zstd_read, zstd_close};

/* pzstd begins with a frame that decoders skip. */
const struct codec codec_zstd_in_frames = {"\x50\x2a\x4d\x18", ".zstd", zstd_open, zstd_read,
                                           zstd_close};

#endif
