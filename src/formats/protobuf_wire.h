/* Just enough of protobuf's encoding to tell files apart and read XPlane, which must work without
 * protobuf-c. */
#ifndef RANKLINE_FORMATS_PROTOBUF_WIRE_H
#define RANKLINE_FORMATS_PROTOBUF_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WIRE_MOST_VARINT_BYTES 10

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

/* Bytes still to be read. `cut` means that the message goes on past `end`. */
struct wire {
    const uint8_t *at;
    const uint8_t *end;
    bool cut;
};

struct wire_field {
    uint64_t number;
    enum wire_type type;
    struct wire content; /* of WIRE_BYTES */
    uint64_t value;      /* of the other types */
};

/* These step over what they read, and are false if the bytes are no such thing. */

bool wire_varint(struct wire *wire, uint64_t *value);

/* A length and that many bytes, or as many as are left of a wire that is cut. */
bool wire_delimited(struct wire *wire, struct wire *content);

bool wire_field(struct wire *wire, struct wire_field *field);

/* Writes a varint and returns its length. */
size_t wire_put_varint(uint64_t value, uint8_t bytes[static WIRE_MOST_VARINT_BYTES]);

/* Whether nothing more can be judged: a cut wire may end in the middle of a tag or a length. */
static inline bool wire_finished(const struct wire *wire)
{
    return wire->end - wire->at <= (wire->cut ? 2 * WIRE_MOST_VARINT_BYTES : 0);
}

#endif
