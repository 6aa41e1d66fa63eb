/* Folds several numbers into one key for a map. */
#ifndef RANKLINE_BASE_HASH_H
#define RANKLINE_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Adds `value` to a hash that begins as 0. Order matters. Different sequences collide about as
 * rarely as random 64-bit numbers, so a key may stand for its sequence. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    uint64_t mixed = (hash ^ value) + UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        hash = hash_mix(hash, ((const unsigned char *)bytes)[i]);
    }
    return hash;
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text));
}

#endif
