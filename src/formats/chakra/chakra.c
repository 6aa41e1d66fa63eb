#include "formats/chakra/chakra.h"

#include "base/memory.h"
#include "formats/protobuf_wire.h"

#include <string.h>

const char *chakra_collective_name(enum chakra_collective collective)
{
    static const char *const names[] = {
#define X(constant, operation) operation,
        CHAKRA_COLLECTIVES(X)
#undef X
            "collective"};
    return names[collective];
}

/* Whether `text` begins with `words`, in any letter case and with or without their underscores. */
static bool begins_loosely(const char *text, const char *words)
{
    for (; *words != '\0'; words++) {
        if (*words == '_') {
            text += *text == '_';
        } else if ((*text++ | ' ') != *words) {
            return false;
        }
    }
    return true;
}

enum chakra_collective chakra_collective_in(const char *name)
{
    /* The earliest mention wins, and then the longest: "reduce_scatter" is no "reduce". */
    for (; *name != '\0'; name++) {
        for (int collective = CHAKRA_COLLECTIVE_COUNT; collective-- > 0;) {
            if (begins_loosely(name, chakra_collective_name((enum chakra_collective)collective))) {
                return (enum chakra_collective)collective;
            }
        }
    }
    return CHAKRA_COLLECTIVE_COUNT;
}

static bool is_text(const struct wire_field *field)
{
    for (const uint8_t *at = field->content.at; at < field->content.end; at++) {
        if (*at < ' ') {
            return false;
        }
    }
    return field->type == WIRE_BYTES;
}

static bool is_attribute(const struct wire_field *field)
{
    struct wire content = field->content;
    struct wire_field name;
    return field->type == WIRE_BYTES &&
           ((content.cut && wire_finished(&content)) ||
            (wire_field(&content, &name) && name.number == 1 && is_text(&name)));
}

/* Both count the fields of a message, and give -1 if one does not belong there. */

static int count_header_fields(struct wire header)
{
    int count = 0;
    for (struct wire_field field; !wire_finished(&header); count++) {
        if (!wire_field(&header, &field) || field.number > 2 ||
            !(field.number == 1 ? is_text(&field) : is_attribute(&field))) {
            return -1;
        }
    }
    return count;
}

static int count_node_fields(struct wire node)
{
    enum { NAME = 2, CTRL_DEPS = 4, DATA_DEPS, INPUTS = 8, OUTPUTS, ATTRIBUTE };
    int count = 0;
    for (struct wire_field field; !wire_finished(&node); count++) {
        if (!wire_field(&node, &field) || field.number > ATTRIBUTE) {
            return -1;
        }
        const bool either = field.number == CTRL_DEPS || field.number == DATA_DEPS;
        const bool nested = field.number == INPUTS || field.number == OUTPUTS;
        if (field.number == NAME ? !is_text(&field)
            : field.number == ATTRIBUTE
                ? !is_attribute(&field)
                : !either && field.type != (nested ? WIRE_BYTES : WIRE_VARINT)) {
            return -1;
        }
    }
    return count;
}

/* There is no magic number, so the header and the first nodes must all be well-formed. */
static bool sniff_chakra(const struct file_head *head)
{
    const uint8_t *bytes = (const uint8_t *)head->bytes;
    struct wire file = {bytes, bytes + head->length, .cut = true};
    struct wire message;
    int fields = wire_delimited(&file, &message) ? count_header_fields(message) : -1;
    if (fields < 0) {
        return false;
    }
    const bool has_schema =
        fields > 0 && memmem(bytes, (size_t)(file.at - bytes), "\n\x06schema", 8);
    int node_fields = 0;
    for (int nodes = 0; nodes < 4 && fields >= 0 && wire_delimited(&file, &message); nodes++) {
        fields = count_node_fields(message);
        node_fields += fields;
    }
    return has_schema || (fields >= 0 && node_fields >= 2);
}

#ifndef HAVE_PROTOBUF_C
bool chakra_read(struct source *source, const struct read_options *options,
                 struct recording *recording, struct error *error)
{
    (void)options;
    (void)recording;
    return error_set(error, "%s: a Chakra trace, but " CHAKRA_UNSUPPORTED, source_name(source));
}
#endif

const struct format format_chakra = {
    .name = "chakra",
    .description = "Chakra protobuf trace (.et, .chakra), simulated",
    .use = FORMAT_GRAPH,
    .sniff = sniff_chakra,
    .read = chakra_read,
};
