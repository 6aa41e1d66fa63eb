/* Python's pickles of plain data: numbers, texts, lists, tuples and dicts. Nothing in one is run,
 * and any opcode that could make anything else is refused. */
#ifndef RANKLINE_FORMATS_FLIGHT_PICKLE_H
#define RANKLINE_FORMATS_FLIGHT_PICKLE_H

#include "base/error.h"
#include "io/json_writer.h"

#define PICKLE_MOST_DEPTH 64
/* Values in all, and slots of the memo. */
#define PICKLE_MOST_VALUES 32000000

/* Bytes, of any value, that must follow those given to pickle_read. */
#define PICKLE_PADDING 16

enum pickle_type {
    PICKLE_NONE,
    PICKLE_FLAG,
    PICKLE_INTEGER,
    PICKLE_REAL,
    PICKLE_TEXT,
    PICKLE_LIST,
    PICKLE_DICT
};

/* Zeroed, it is None. A tuple is a list. */
struct pickle_value {
    enum pickle_type type;
    uint32_t id; /* of a text, its name; of a list or dict, its first block */
    union {
        int64_t integer; /* also of a flag */
        double real;
    };
};

/* Zeroed to begin with; names may be added before reading, so that their ids are known. Containers
 * may be shared and may hold themselves, so whoever walks them bounds the walk. */
struct pickle {
    struct names names;
    VECTOR(struct pickle_value) values;
    VECTOR(struct pickle_block) blocks;
};

/* The values that one opcode added to a container. */
struct pickle_block {
    uint32_t first;
    uint32_t count;
    uint32_t next; /* 0 for none */
    uint32_t last; /* of a container's first block */
};

/* What stopped the reading early. */
struct pickle_fault {
    const char *message; /* NULL if nothing did */
    size_t offset;
    bool is_cut;
    bool is_over_limit;
};

/* Gives the outermost value. After a fault, containers up to `whole_depth` deep keep the values
 * that they had, and deeper ones that were still open are left out. False for an opcode that is
 * refused.
 */
bool pickle_read(struct pickle *pickle, const uint8_t *bytes, size_t length, size_t whole_depth,
                 struct pickle_value *root, struct pickle_fault *fault, struct error *error);

/* The same data from JSON, of which what lies over `depth` deep is None. */
struct pickle_value pickle_from_json(struct pickle *pickle, struct json json, size_t depth);

/* A new container of these values, which are none of the pickle's own list. */
struct pickle_value pickle_contain(struct pickle *pickle, enum pickle_type type,
                                   const struct pickle_value *values, size_t count);

/* Writes a value as JSON, and no more than `*budget` values, which it counts down. */
void pickle_write(const struct pickle *pickle, struct json_writer *writer, const char *key,
                  struct pickle_value value, size_t *budget);

void pickle_free(struct pickle *pickle);

/* A place among a list's elements, or a dict's keys and values in turn. */
struct pickle_cursor {
    const struct pickle *pickle;
    const struct pickle_value *at;
    const struct pickle_value *end;
    uint32_t next;
};

/* For a value of another type than `type`, a cursor that gives nothing. */
static inline struct pickle_cursor pickle_enter(const struct pickle *pickle,
                                                struct pickle_value value, enum pickle_type type)
{
    return (struct pickle_cursor){pickle, .next = value.type == type ? value.id : 0};
}

/* NULL at the end. */
static inline const struct pickle_value *pickle_next(struct pickle_cursor *cursor)
{
    while (cursor->at == cursor->end) {
        if (cursor->next == 0) {
            return NULL;
        }
        const struct pickle_block *block = &cursor->pickle->blocks.at[cursor->next];
        cursor->at = cursor->pickle->values.at + block->first;
        cursor->end = cursor->at + block->count;
        cursor->next = block->next;
    }
    return cursor->at++;
}

/* A text's own; else empty. */
static inline const char *pickle_text(const struct pickle *pickle, struct pickle_value value)
{
    return names_text(&pickle->names, value.type == PICKLE_TEXT ? value.id : NAME_EMPTY);
}

#endif
