/* A Chakra file as a series of messages, and the attributes in them. chakra.proto has their form.
 */
#ifndef RANKLINE_FORMATS_CHAKRA_CHAKRA_MESSAGES_H
#define RANKLINE_FORMATS_CHAKRA_CHAKRA_MESSAGES_H

#include "formats/format.h"
#include "io/json_writer.h"

#define CHAKRA_MOST_MESSAGE_BYTES (64 << 20)

/* What to say where the build lacks HAVE_PROTOBUF_C. */
#define CHAKRA_UNSUPPORTED                                                                  \
    "this rankline was built without protobuf-c; install it (on Debian, libprotobuf-c-dev " \
    "and protobuf-c-compiler) and build again"

#ifdef HAVE_PROTOBUF_C
#include "chakra.pb-c.h"

/* Messages last only for the call. A callback that returns false fails the reading, and has set the
 * error. */
struct chakra_visitor {
    void (*header)(void *context, const Chakra__Header *header);
    bool (*node)(void *context, const Chakra__Node *node, int64_t offset, struct error *error);
    void *context;
};

/* Messages that cannot be decoded, and a file that is cut, go to `problems`. */
bool chakra_read_messages(struct source *source, const struct chakra_visitor *visitor,
                          struct problems *problems, struct error *error);

/* Whether the file has more than GRAPH_MOST_TASKS nodes, by opening it again and decoding none. */
bool chakra_exceeds_limit(const struct source *source);

/* The collective that a value of the attribute "comm_type" stands for, or OPERATION_UNKNOWN; and
 * the reverse, or UNKNOWN. */
enum operation chakra_operation(int64_t type);
int64_t chakra_type(enum operation operation);

/* Write errors stay in the stream. */
void chakra_write_message(FILE *stream, const ProtobufCMessage *message);

/* The value of an attribute of any integer type, or a flag; else UNKNOWN. */
int64_t chakra_attribute_number(const Chakra__Attribute *attribute);

/* Adds an attribute to an open object, unless its value is empty, a list or bytes. */
void chakra_attribute_write(struct json_writer *writer, const Chakra__Attribute *attribute);
#endif

#endif
