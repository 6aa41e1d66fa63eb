/* Seeded JSON text, with strings that look like the structure around them. */
#ifndef RANKLINE_TESTS_RANDOM_JSON_H
#define RANKLINE_TESTS_RANDOM_JSON_H

#include "base/buffer.h"

#include <stdint.h>

void random_json_string(struct buffer *out, uint64_t *seed);
void random_json_value(struct buffer *out, uint64_t *seed);

/* Deletes, inserts, overwrites or repeats a few bytes somewhere in a text that is not empty. */
void random_json_damage(struct buffer *text, uint64_t *seed);

#endif
