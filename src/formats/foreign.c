/* Traces that rankline cannot read, known so that their owners can be told what to do. */
#include "base/memory.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/protobuf_wire.h"

#include <string.h>

#define HOW_TO_RECORD "record with torch.profiler and save with export_chrome_trace()"

static bool holds(const struct file_head *head, const char *text)
{
    return memmem(head->bytes, head->length, text, strlen(text)) != NULL;
}

static bool sniff_nsight(const struct file_head *head)
{
    if (text_starts_with(head->bytes, "NVIDIA Tegra Profiler Report")) {
        return true;
    }
    if (text_starts_with(head->bytes, "SQLite format 3")) {
        return holds(head, "StringIds") || holds(head, "CUPTI_ACTIVITY_KIND") ||
               holds(head, "NVTX_EVENTS");
    }
    /* The layout is not published, so for other versions the name has to do. */
    static const char *const endings[] = {".nsys-rep", ".qdrep", ".qdstrm", ".ncu-rep"};
    const char first = head->bytes[strspn(head->bytes, " \t\r\n")];
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (text_ends_with(head->path, endings[i])) {
            return head->length > 0 && first != '{' && first != '[';
        }
    }
    return false;
}

static bool refuse_nsight(struct source *source, const struct read_options *options,
                          struct recording *recording, struct error *error)
{
    (void)options;
    (void)recording;
    return error_set(error,
                     "%s: an NVIDIA Nsight report, which rankline cannot read; " HOW_TO_RECORD,
                     source_name(source));
}

const struct format format_nsight = {
    .name = "nsight",
    .description = "NVIDIA Nsight report (named, not read)",
    .use = FORMAT_FOREIGN,
    .sniff = sniff_nsight,
    .read = refuse_nsight,
};

/* Many protobuf files are a list in field 1. These fields of an entry make it Perfetto's. */
static bool marks_a_packet(const struct wire_field *field)
{
    enum { USER = 3, TIMESTAMP = 8, SEQUENCE = 10 };
    enum { TRACK_EVENT = 11, CONFIG = 33, SYNCHRONISATION = 36, TRACK = 60 };
    const uint64_t number = field->number;
    if (field->type == WIRE_VARINT) {
        return number == USER || number == TIMESTAMP || number == SEQUENCE;
    }
    return field->type == WIRE_BYTES && (number == TRACK_EVENT || number == CONFIG ||
                                         number == SYNCHRONISATION || number == TRACK);
}

static bool sniff_perfetto(const struct file_head *head)
{
    const uint8_t *bytes = (const uint8_t *)head->bytes;
    struct wire trace = {bytes, bytes + head->length, head->length >= SOURCE_PEEK_BYTES};
    bool marked = false;
    for (int packets = 0; packets < 8 && !wire_finished(&trace); packets++) {
        struct wire_field packet;
        if (!wire_field(&trace, &packet) || packet.number != 1 || packet.type != WIRE_BYTES) {
            return false;
        }
        while (!wire_finished(&packet.content)) {
            struct wire_field field;
            if (!wire_field(&packet.content, &field)) {
                return false;
            }
            marked = marked || marks_a_packet(&field);
        }
    }
    return marked;
}

static bool refuse_perfetto(struct source *source, const struct read_options *options,
                            struct recording *recording, struct error *error)
{
    (void)options;
    (void)recording;
    return error_set(error,
                     "%s: a Perfetto protobuf trace, which rankline cannot read; convert it with "
                     "Perfetto's `traceconv json`, or " HOW_TO_RECORD,
                     source_name(source));
}

const struct format format_perfetto = {
    .name = "perfetto",
    .description = "Perfetto protobuf trace (named, not read)",
    .use = FORMAT_FOREIGN,
    .sniff = sniff_perfetto,
    .read = refuse_perfetto,
};
