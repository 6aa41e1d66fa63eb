/* Interned names. A zeroed table is empty. Ids are dense, in order of first sight, and mean nothing
 * outside their table; id 0 is the empty name in every table. One thread may add at a time. */
#ifndef RANKLINE_BASE_NAMES_H
#define RANKLINE_BASE_NAMES_H

#include "base/arena.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t name_id;

#define NAME_EMPTY ((name_id)0)

struct name {
    const char *text;
    uint32_t length;
    uint32_t hash;
};

/* The hash is repeated here so that a search need not visit the entries that it passes. */
struct name_slot {
    name_id id;
    uint32_t hash;
};

struct names {
    VECTOR(struct name) entries; /* entry i holds id i + 1 */
    struct name_slot *slots;
    size_t slot_count;
    struct arena arena;
};

name_id names_intern(struct names *names, const char *bytes, size_t length);
name_id names_intern_text(struct names *names, const char *text); /* NULL counts as empty */

/* Looks a name up without adding it. */
bool names_find(const struct names *names, const char *bytes, size_t length, name_id *id);

/* The id in `to` of a name in `from`. */
name_id names_carry(struct names *to, const struct names *from, name_id id);

/* Another table with the same ids. */
struct names names_copy(const struct names *names);

void names_free(struct names *names);

/* One more than the highest id. */
static inline size_t names_count(const struct names *names)
{
    return names->entries.count + 1;
}

/* Terminated, unsanitised, and valid until names_free. */
static inline const char *names_text(const struct names *names, name_id id)
{
    return id == NAME_EMPTY ? "" : names->entries.at[id - 1].text;
}

static inline size_t names_length(const struct names *names, name_id id)
{
    return id == NAME_EMPTY ? 0 : names->entries.at[id - 1].length;
}

#endif
