/* Picks chosen fields out of records, fast. A program writes its records in a few shapes: the same
 * keys, punctuation and spacing around different values. Once a shape has been parsed in full, the
 * text between the values is only compared, a vector at a time. What is learnt changes the speed
 * and never the result. One thread may use a set of shapes at a time. */
#ifndef RANKLINE_IO_JSON_SHAPES_H
#define RANKLINE_IO_JSON_SHAPES_H

#include "io/json.h"

/* Zeros that must follow the bytes given to json_shapes_read. */
#define JSON_SHAPES_PADDING 64

#define JSON_MOST_FIELDS 63

/* Overrides the choice of instructions: "portable", "sse2", "avx2" or "neon". */
#define JSON_INSTRUCTIONS_VARIABLE "RANKLINE_SCANNER"

enum json_instructions { JSON_BEST, JSON_PORTABLE, JSON_SSE2, JSON_AVX2, JSON_NEON };

struct json_field_key {
    const char *key;
    bool is_inner; /* a member of the record's inner object, not of the record */
};

/* The fields wanted, which are known by their index. */
struct json_schema {
    const struct json_field_key *keys;
    size_t key_count;
    const char *inner_key; /* of the one nested object that is looked into */
};

/* Where a key repeats, the last value counts. */
struct json_fields {
    struct json record;
    uint64_t present; /* a bit for each value that is set */
    struct json values[JSON_MOST_FIELDS + 1];
};

struct json_shapes;

/* `schema` must outlive the shapes. Instructions that the machine lacks give way to the best. */
struct json_shapes *json_shapes_new(const struct json_schema *schema,
                                    enum json_instructions instructions);
void json_shapes_free(struct json_shapes *shapes);

/* Reads the object at `at`, or is false if there is no whole and well-formed one before `end`. */
bool json_shapes_read(struct json_shapes *shapes, const char *at, const char *end,
                      struct json_fields *fields);

/* How many of the records read so far had no known shape, and took the slow way. */
size_t json_shapes_parsed_count(const struct json_shapes *shapes);

/* json_shapes_read for a record known to be well-formed, which needs no padding. */
void json_shapes_parse(struct json_shapes *shapes, struct json record, struct json_fields *fields);

static inline struct json json_field(const struct json_fields *fields, size_t index)
{
    return (fields->present >> index & 1) != 0 ? fields->values[index] : (struct json){0};
}

#endif
