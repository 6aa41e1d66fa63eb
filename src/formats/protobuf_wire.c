#include "formats/protobuf_wire.h"

bool wire_varint(struct wire *wire, uint64_t *value)
{
    *value = 0;
    for (int index = 0; index < WIRE_MOST_VARINT_BYTES && wire->at < wire->end; index++) {
        const uint8_t byte = *wire->at++;
        *value |= (uint64_t)(byte & 0x7f) << (7 * index);
        if (byte < 0x80) {
            return true;
        }
    }
    return false;
}

static bool take(struct wire *wire, uint64_t length, struct wire *content)
{
    const bool fits = length <= (uint64_t)(wire->end - wire->at);
    if (!fits && !wire->cut) {
        return false;
    }
    *content = (struct wire){wire->at, fits ? wire->at + length : wire->end, !fits};
    wire->at = content->end;
    return true;
}

static bool take_fixed(struct wire *wire, uint64_t length, uint64_t *value)
{
    struct wire bytes;
    const bool taken = take(wire, length, &bytes);
    while (taken && bytes.end > bytes.at) {
        *value = *value << 8 | *--bytes.end;
    }
    return taken;
}

bool wire_delimited(struct wire *wire, struct wire *content)
{
    uint64_t length = 0;
    return wire_varint(wire, &length) && take(wire, length, content);
}

bool wire_field(struct wire *wire, struct wire_field *field)
{
    uint64_t tag = 0;
    if (!wire_varint(wire, &tag) || tag >> 3 == 0) {
        return false;
    }
    *field = (struct wire_field){.number = tag >> 3, .type = (enum wire_type)(tag & 7)};
    switch (field->type) {
    case WIRE_VARINT:
        return wire_varint(wire, &field->value);
    case WIRE_FIXED64:
        return take_fixed(wire, 8, &field->value);
    case WIRE_BYTES:
        return wire_delimited(wire, &field->content);
    case WIRE_FIXED32:
        return take_fixed(wire, 4, &field->value);
    }
    return false;
}

size_t wire_put_varint(uint64_t value, uint8_t bytes[static WIRE_MOST_VARINT_BYTES])
{
    size_t length = 0;
    for (; value >= 0x80; value >>= 7) {
        bytes[length++] = (uint8_t)(value | 0x80);
    }
    bytes[length++] = (uint8_t)value;
    return length;
}
