#include "formats/chakra/chakra_messages.h"

#ifdef HAVE_PROTOBUF_C
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/protobuf_wire.h"

#include <string.h>

#define READ_BYTES 65536

struct message_reader {
    struct source *source;
    VECTOR(uint8_t) held;
    size_t used;    /* bytes of `held` that are done with */
    int64_t offset; /* of the first byte that is not */
    bool ended;
    size_t count; /* of the whole messages so far */
};

/* Reads on until `wanted` bytes are held or the file ends. */
static bool hold(struct message_reader *reader, size_t wanted, struct wire *wire,
                 struct error *error)
{
    while (reader->held.count - reader->used < wanted && !reader->ended) {
        VECTOR_RESERVE(&reader->held, reader->held.count - reader->used + READ_BYTES);
        reader->held.count -= reader->used;
        memmove(reader->held.at, reader->held.at + reader->used, reader->held.count);
        reader->used = 0;
        size_t added = 0;
        if (!source_read(reader->source, (char *)reader->held.at + reader->held.count, READ_BYTES,
                         &added, error)) {
            return false;
        }
        reader->held.count += added;
        reader->ended = added < READ_BYTES;
    }
    *wire = (struct wire){reader->held.at + reader->used, reader->held.at + reader->held.count,
                          .cut = false};
    return true;
}

static void *allocate(void *unused, size_t size)
{
    (void)unused;
    return memory_resize(NULL, size, 1);
}

static void release(void *unused, void *block)
{
    (void)unused;
    free(block);
}

static bool visit(const struct message_reader *reader, struct wire content,
                  const struct chakra_visitor *visitor, struct problems *problems,
                  struct error *error)
{
    ProtobufCAllocator allocator = {allocate, release, NULL};
    const bool first = reader->offset == 0;
    ProtobufCMessage *message =
        protobuf_c_message_unpack(first ? &chakra__header__descriptor : &chakra__node__descriptor,
                                  &allocator, (size_t)(content.end - content.at), content.at);
    bool going = true;
    if (message == NULL || (!first && content.at == content.end)) {
        problems_add(problems, first ? PROBLEM_BAD_HEADER : PROBLEM_BAD_RECORD,
                     source_name(reader->source), reader->offset, 1, "a message is not a Chakra %s",
                     first ? "header" : "node");
    } else if (first) {
        visitor->header(visitor->context, (const Chakra__Header *)message);
    } else {
        going =
            visitor->node(visitor->context, (const Chakra__Node *)message, reader->offset, error);
    }
    protobuf_c_message_free_unpacked(message, &allocator);
    return going;
}

/* Without a visitor the messages are only counted, until they are too many. */
static bool read_all(struct message_reader *reader, const struct chakra_visitor *visitor,
                     struct problems *problems, struct error *error)
{
    const char *file = source_name(reader->source);
    for (struct wire wire; hold(reader, WIRE_MOST_VARINT_BYTES, &wire, error);) {
        if (wire.at == wire.end && source_damage(reader->source) == NULL) {
            return true;
        }
        uint64_t length = 0;
        wire_varint(&wire, &length);
        if (length > CHAKRA_MOST_MESSAGE_BYTES) {
            problems_add(problems, PROBLEM_OVER_LIMIT, file, reader->offset, 1,
                         "a message claims to be over %s long, so the rest cannot be read",
                         quantity_size(CHAKRA_MOST_MESSAGE_BYTES).text);
            return true;
        }
        if (!hold(reader, WIRE_MOST_VARINT_BYTES + length, &wire, error)) {
            return false;
        }
        const uint8_t *start = wire.at;
        struct wire content;
        if (!wire_delimited(&wire, &content)) {
            const char *damage = source_damage(reader->source);
            problems_add(problems, PROBLEM_TRUNCATED_FILE, file, reader->offset, 1, "%s",
                         damage != NULL ? damage : "the file ends inside a message");
            return true;
        }
        reader->count++;
        if (visitor == NULL && reader->count > GRAPH_MOST_TASKS + 1) {
            return true;
        }
        if (visitor != NULL && !visit(reader, content, visitor, problems, error)) {
            return false;
        }
        reader->used += (size_t)(wire.at - start);
        reader->offset += wire.at - start;
    }
    return false;
}

bool chakra_exceeds_limit(const struct source *source)
{
    struct error ignored;
    const struct locator *locator = source_locator(source);
    struct message_reader reader = {
        .source = locator != NULL ? source_open_locator(locator, NULL, &ignored) : NULL};
    struct problems unwanted = {0};
    if (reader.source != NULL) {
        read_all(&reader, NULL, &unwanted, &ignored);
    }
    source_close(reader.source);
    problems_free(&unwanted);
    VECTOR_FREE(&reader.held);
    return reader.count > GRAPH_MOST_TASKS + 1;
}

bool chakra_read_messages(struct source *source, const struct chakra_visitor *visitor,
                          struct problems *problems, struct error *error)
{
    struct message_reader reader = {.source = source};
    const bool read = read_all(&reader, visitor, problems, error);
    VECTOR_FREE(&reader.held);
    return read;
}

/* The second reduce-scatter is of equal blocks. */
static const enum operation types[] = {
    OPERATION_ALL_REDUCE,     OPERATION_REDUCE,    OPERATION_ALL_GATHER, OPERATION_GATHER,
    OPERATION_SCATTER,        OPERATION_BROADCAST, OPERATION_ALL_TO_ALL, OPERATION_REDUCE_SCATTER,
    OPERATION_REDUCE_SCATTER, OPERATION_BARRIER};

enum operation chakra_operation(int64_t type)
{
    return type >= 0 && type < (int64_t)COUNT_OF(types) ? types[type] : OPERATION_UNKNOWN;
}

int64_t chakra_type(enum operation operation)
{
    for (size_t type = 0; type < COUNT_OF(types); type++) {
        if (types[type] == operation) {
            return (int64_t)type;
        }
    }
    return UNKNOWN;
}

void chakra_write_message(FILE *stream, const ProtobufCMessage *message)
{
    const size_t length = protobuf_c_message_get_packed_size(message);
    uint8_t *bytes = memory_resize(NULL, WIRE_MOST_VARINT_BYTES + length, 1);
    const size_t prefix = wire_put_varint(length, bytes);
    protobuf_c_message_pack(message, bytes + prefix);
    fwrite(bytes, 1, prefix + length, stream);
    free(bytes);
}

/* Members of the union that have one size and sign share their bytes. */
int64_t chakra_attribute_number(const Chakra__Attribute *attribute)
{
    switch (attribute->value_case) {
    case CHAKRA__ATTRIBUTE__VALUE_AS_INT32:
    case CHAKRA__ATTRIBUTE__VALUE_AS_SINT32:
    case CHAKRA__ATTRIBUTE__VALUE_AS_SFIXED32:
        return attribute->as_int32;
    case CHAKRA__ATTRIBUTE__VALUE_AS_UINT32:
    case CHAKRA__ATTRIBUTE__VALUE_AS_FIXED32:
        return attribute->as_uint32;
    case CHAKRA__ATTRIBUTE__VALUE_AS_INT64:
    case CHAKRA__ATTRIBUTE__VALUE_AS_SINT64:
    case CHAKRA__ATTRIBUTE__VALUE_AS_SFIXED64:
    case CHAKRA__ATTRIBUTE__VALUE_AS_UINT64:
    case CHAKRA__ATTRIBUTE__VALUE_AS_FIXED64:
        return attribute->as_int64;
    case CHAKRA__ATTRIBUTE__VALUE_AS_BOOL:
        return attribute->as_bool != 0;
    default:
        return UNKNOWN;
    }
}

void chakra_attribute_write(struct json_writer *writer, const Chakra__Attribute *attribute)
{
    const char *key = attribute->name;
    switch (attribute->value_case) {
    case CHAKRA__ATTRIBUTE__VALUE__NOT_SET:
    case CHAKRA__ATTRIBUTE__VALUE_AS_BYTES:
        break;
    case CHAKRA__ATTRIBUTE__VALUE_AS_STRING:
        if (attribute->as_string[0] != '\0') {
            json_write_text(writer, key, attribute->as_string);
        }
        break;
    case CHAKRA__ATTRIBUTE__VALUE_AS_DOUBLE:
        json_write_real(writer, key, attribute->as_double);
        break;
    case CHAKRA__ATTRIBUTE__VALUE_AS_FLOAT:
        json_write_real(writer, key, attribute->as_float);
        break;
    case CHAKRA__ATTRIBUTE__VALUE_AS_BOOL:
        json_write_flag(writer, key, attribute->as_bool);
        break;
    default:
        json_write_integer(writer, key, chakra_attribute_number(attribute));
    }
}
#endif
