/* The container of summary files, and the numbers and texts in it. One function packs a value in
 * both directions: it writes the value and gives it back, or ignores it and gives what it reads. So
 * each field is listed once, and reading cannot drift from writing. */
#ifndef RANKLINE_FORMATS_SUMMARY_PACKER_H
#define RANKLINE_FORMATS_SUMMARY_PACKER_H

#include "base/buffer.h"
#include "base/memory.h"
#include "formats/protobuf_wire.h"
#include "io/source.h"
#include "model/problems.h"

/* Any change to what is packed, or to the order of an enum that is, needs a new version, and a
 * reader for the old. */
#define PACKER_VERSION 1

/* Each is compressed alone, and unpacked only if it is needed. */
enum section { SECTION_HEAD, SECTION_BODY, SECTION_TIMES, SECTION_TREES, SECTION_COUNT };

/* One section. A zeroed one is for writing. */
struct packer {
    bool reading;
    bool failed; /* a value was out of its range, or the bytes ran out; the lowest is then given */
    struct buffer bytes; /* as written, or as inflated */
    struct wire rest;
};

/* A zeroed one is for writing. */
struct packed_file {
    struct packer sections[SECTION_COUNT];
    struct buffer stored;
    uint64_t plain_bytes[SECTION_COUNT];
};

/* Reads and checks a whole file into a zeroed one. */
bool packed_file_read(struct packed_file *file, const struct locator *locator, struct error *error);

/* Gets a section ready. Ask once for each. */
struct packer *packed_file_section(struct packed_file *file, enum section section);

bool packed_file_failed(const struct packed_file *file);

/* Writes it whole or not at all, and adds its size to `bytes`. */
bool packed_file_write(struct packed_file *file, const char *path, uint64_t *bytes,
                       struct error *error);

void packed_file_free(struct packed_file *file);

uint64_t pack_slowly(struct packer *packer, uint64_t value);

/* Small numbers take fewer bytes. */
static inline uint64_t pack_unsigned(struct packer *packer, uint64_t value)
{
    const uint8_t *at = packer->rest.at;
    if (packer->rest.end - at < WIRE_MOST_VARINT_BYTES) {
        return pack_slowly(packer, value);
    }
    value = *at & 0x7fU;
    for (unsigned shift = 7; *at++ >= 0x80 && shift < 64; shift += 7) {
        value |= (uint64_t)(*at & 0x7fU) << shift;
    }
    packer->rest.at = at;
    return value;
}

/* Any number; it takes fewer bytes the nearer it is to `near`. */
static inline int64_t pack_near(struct packer *packer, int64_t value, int64_t near)
{
    const uint64_t difference = (uint64_t)value - (uint64_t)near;
    const uint64_t folded = pack_unsigned(packer, difference << 1 ^ -(difference >> 63));
    return (int64_t)((uint64_t)near + (folded >> 1 ^ -(folded & 1)));
}

/* A number from `lowest` to `highest`, both included. */
static inline int64_t pack_between(struct packer *packer, int64_t value, int64_t lowest,
                                   int64_t highest)
{
    const uint64_t above = pack_unsigned(packer, (uint64_t)value - (uint64_t)lowest);
    if (highest < lowest || above > (uint64_t)highest - (uint64_t)lowest) {
        packer->failed = true;
        return lowest;
    }
    return (int64_t)((uint64_t)lowest + above);
}

#define PACK(packer, field, lowest, highest) \
    ((field) =                               \
         (__typeof__(field))pack_between(packer, (int64_t)(field), lowest, (int64_t)(highest)))
/* Of counts and file offsets: beyond any true one, and small enough to be summed. */
#define PACKER_MOST_AMOUNT (INT64_C(1) << 44)

#define PACK_FLAG(packer, field) PACK(packer, field, 0, 1)
#define PACK_IF_KNOWN(packer, field) PACK(packer, field, -1, INT32_MAX)
#define PACK_NAME(packer, field, names) PACK(packer, field, 0, names_count(names) - 1)

/* No element packs into less than this share of its size, which bounds what a count can claim. */
#define PACKER_MOST_GROWTH 128

/* A count of elements that are still to come in this section; 0 after a failure. */
size_t pack_count(struct packer *packer, size_t count, size_t element_bytes);

/* Zeroed by writing. Packing reads each field first, which on a fresh page would fault twice. */
void *pack_allocate(size_t count, size_t element_bytes);

/* Packs a vector's count. Reading fills an empty vector with that many zeroed elements. */
#define PACK_VECTOR(packer, vector)                                                              \
    ((vector)->count = pack_count(packer, (vector)->count, sizeof *(vector)->at),                \
     (packer)->reading && (vector)->count > 0                                                    \
         ? (void)((vector)->at =                                                                 \
                      pack_allocate((vector)->capacity = (vector)->count, sizeof *(vector)->at)) \
         : (void)0)

/* At most PACKER_MOST_WORDS. They take three bytes each unless some need four, and are quick to
 * read. */
#define PACKER_MOST_WORDS 64
void pack_words(struct packer *packer, uint32_t *words, size_t count);

/* Reading sets a text that the caller frees, or NULL if NULL was written. */
void pack_text(struct packer *packer, char **text);

/* These two are read into empty ones. */
void pack_names(struct packer *packer, struct names *names);
void pack_problems(struct packer *packer, struct problems *problems);

#endif
