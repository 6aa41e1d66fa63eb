#include "base/names.h"

#include "base/memory.h"

#include <assert.h>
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
static struct name_slot *find_slot(const struct names *names, const char *bytes, size_t length,
                                   uint32_t hash)
{
    const size_t mask = names->slot_count - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        struct name_slot *slot = &names->slots[i];
        assert(slot->id <= names->entries.count);
        if (slot->id == NAME_EMPTY ||
            (slot->hash == hash && names_length(names, slot->id) == length &&
             memcmp(names_text(names, slot->id), bytes, length) == 0)) {
            return slot;
        }
    }
}

static void grow_slots(struct names *names)
{
    struct name_slot *old = names->slots;
    const size_t old_count = names->slot_count;
    names->slot_count = old_count > 0 ? 2 * old_count : 16;
    names->slots = memory_alloc(names->slot_count, sizeof *names->slots);
    const size_t mask = names->slot_count - 1;
    for (size_t i = 0; i < old_count; i++) {
        if (old[i].id != NAME_EMPTY) {
            size_t slot = old[i].hash & mask;
            while (names->slots[slot].id != NAME_EMPTY) {
                slot = (slot + 1) & mask;
            }
            names->slots[slot] = old[i];
        }
    }
    free(old);
}

static name_id intern_hashed(struct names *names, const char *bytes, size_t length, uint32_t hash)
{
    if (3 * names->entries.count >= 2 * names->slot_count) {
        grow_slots(names);
    }
    struct name_slot *slot = find_slot(names, bytes, length, hash);
    if (slot->id == NAME_EMPTY) {
        const char *text = arena_copy(&names->arena, bytes, length);
        VECTOR_PUSH(&names->entries, (struct name){text, (uint32_t)length, hash});
        *slot = (struct name_slot){(name_id)names->entries.count, hash};
    }
    return slot->id;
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
        *id = find_slot(names, bytes, length, hash_bytes(bytes, length))->id;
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

struct names names_copy(const struct names *names)
{
    struct names copy = {0};
    for (name_id id = 1; id < names_count(names); id++) {
        names_carry(&copy, names, id);
    }
    return copy;
}
