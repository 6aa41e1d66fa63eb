/* Reads one JSON file on several threads. Each takes a chunk, guesses where a record begins in it,
 * and scans well-formed records into a batch. Chunks are then merged in file order: a batch counts
 * only if the text before it really ended where it began, and everything else goes through one
 * json_stream. So the outcome does not depend on the threads or on the size of a chunk. */
#ifndef RANKLINE_IO_JSON_CHUNKS_H
#define RANKLINE_IO_JSON_CHUNKS_H

#include "io/json_stream.h"
#include "io/source.h"

struct json_chunk_reader {
    const char *array_key; /* as for json_stream_new */
    size_t threads;
    size_t chunk_bytes;              /* 0 for the default */
    const struct progress *progress; /* to notice a cancel; may be NULL */
    void *context;

    /* These run on any thread, each with a batch to itself. `scan` empties the batch, reads records
     * and separators from `at`, which is at `offset` in the file, and returns where it stopped.
     * JSON_SHAPES_PADDING zeros follow `end`. */
    void *(*new_batch)(const void *context);
    void (*free_batch)(void *batch);
    const char *(*scan)(void *batch, const char *at, const char *end, uint64_t offset);

    /* These run one at a time, in file order. False, with the error set, ends the reading. */
    bool (*take_batch)(void *context, void *batch, struct error *error);
    bool (*take_item)(void *context, const struct json_item *item, struct error *error);
};

/* Reads all of `source`, and gives the number of bytes. */
bool json_chunks_read(struct source *source, const struct json_chunk_reader *reader,
                      uint64_t *length, struct error *error);

#endif
