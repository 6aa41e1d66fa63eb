/* The kinds of compression that a source undoes, told apart by their first bytes. */
#ifndef RANKLINE_IO_CODEC_H
#define RANKLINE_IO_CODEC_H

#include "base/error.h"

#include <stddef.h>

/* Gives up to `capacity` bytes, and fewer only at the end. */
typedef bool byte_reader(void *context, char *bytes, size_t capacity, size_t *length,
                         struct error *error);

struct codec {
    const char *magic;
    const char *ending; /* of the names of such files */
    /* A decoder of what `input` gives. It sets `*damage` if its bytes end early. */
    void *(*open)(byte_reader *input, void *context, const char **damage);
    byte_reader *read; /* fails only if the input does */
    void (*close)(void *decoder);
};

#ifdef HAVE_ZSTD
#define CODECS(X) X(gzip) X(zstd) X(zstd_in_frames)
#else
#define CODECS(X) X(gzip)
#endif

#define X(name) extern const struct codec codec_##name;
CODECS(X)
#undef X

#endif
