/* A Chakra file as a series of messages, and the attributes in them. Needs HAVE_PROTOBUF_C. */
#ifndef RANKLINE_FORMATS_CHAKRA_CHAKRA_MESSAGES_H
#define RANKLINE_FORMATS_CHAKRA_CHAKRA_MESSAGES_H

#include "formats/chakra/chakra.h"
#include "io/json_writer.h"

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

/* Write errors stay in the stream. */
void chakra_write_message(FILE *stream, const ProtobufCMessage *message);

/* The value of an attribute of any integer type, or a flag; else UNKNOWN. */
int64_t chakra_attribute_number(const Chakra__Attribute *attribute);

/* Adds an attribute to an open object, unless its value is empty, a list or bytes. */
void chakra_attribute_write(struct json_writer *writer, const Chakra__Attribute *attribute);
#endif

#endif
