#include "base/names.h"

#include "base/memory.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint32_t hash_bytes(const char *bytes, size_t length)
{
    uint64_t hash = length;
    uint64_t word = 0;
    if (length < sizeof word) {
        for (size_t i = 0; i < length; i++) {
            word = word << 8 | (unsigned char)bytes[i];
        }
    } else {
        for (size_t i = 0; i + sizeof word < length; i += sizeof word) {
            memcpy(&word, bytes + i, sizeof word);
            hash = mix(hash, word);
        }
        memcpy(&word, bytes + length - sizeof word, sizeof word);
    }
    return (uint32_t)mix(mix(hash, word), 0);
}

/* The slot that holds the name, or the empty one where it belongs. */
static size_t find_slot(const struct names *names, const char *bytes, size_t length, uint32_t hash)
{
    const size_t mask = names->slot_count - 1;
    size_t slot = hash & mask;
    for (; names->slots[slot] != NAME_EMPTY; slot = (slot + 1) & mask) {
        const struct name *name = &names->entries.at[names->slots[slot] - 1];
        if (name->hash == hash && name->length == length &&
            memcmp(name->text, bytes, length) == 0) {
            break;
        }
    }
    return slot;
}

static void grow_slots(struct names *names)
{
    free(names->slots);
    names->slot_count = names->slot_count > 0 ? 2 * names->slot_count : 16;
    names->slots = memory_alloc(names->slot_count, sizeof *names->slots);
    for (size_t i = 0; i < names->entries.count; i++) {
        size_t slot = names->entries.at[i].hash & (names->slot_count - 1);
        while (names->slots[slot] != NAME_EMPTY) {
            slot = (slot + 1) & (names->slot_count - 1);
        }
        names->slots[slot] = (name_id)(i + 1);
    }
}

static name_id intern_hashed(struct names *names, const char *bytes, size_t length, uint32_t hash)
{
    if (2 * names->entries.count >= names->slot_count) {
        grow_slots(names);
    }
    const size_t slot = find_slot(names, bytes, length, hash);
    if (names->slots[slot] == NAME_EMPTY) {
        const char *text = arena_copy(&names->arena, bytes, length);
        VECTOR_PUSH(&names->entries, (struct name){text, (uint32_t)length, hash});
        names->slots[slot] = (name_id)names->entries.count;
    }
    return names->slots[slot];
}

name_id names_intern(struct names *names, const char *bytes, size_t length)
{
    return length > 0 ? intern_hashed(names, bytes, length, hash_bytes(bytes, length)) : NAME_EMPTY;
}

name_id names_intern_text(struct names *names, const char *text)
{
    return text != NULL ? names_intern(names, text, strlen(text)) : NAME_EMPTY;
}

bool names_find(const struct names *names, const char *bytes, size_t length, name_id *id)
{
    *id = NAME_EMPTY;
    if (length > 0 && names->slot_count > 0) {
        *id = names->slots[find_slot(names, bytes, length, hash_bytes(bytes, length))];
    }
    return length == 0 || *id != NAME_EMPTY;
}

name_id names_carry(struct names *to, const struct names *from, name_id id)
{
    if (id == NAME_EMPTY) {
        return NAME_EMPTY;
    }
    const struct name name = from->entries.at[id - 1];
    return intern_hashed(to, name.text, name.length, name.hash);
}

void names_free(struct names *names)
{
    VECTOR_FREE(&names->entries);
    free(names->slots);
    arena_free(&names->arena);
    *names = (struct names){0};
}
