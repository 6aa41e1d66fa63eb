/* Files that rankline cannot read, known so that their owners can be told what to do. */
#include "base/memory.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/protobuf_wire.h"

#include <string.h>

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
                     "Perfetto's `traceconv json`, or record with torch.profiler",
                     source_name(source));
}

const struct format format_perfetto = {
    .name = "perfetto",
    .description = "Perfetto protobuf trace (named, not read)",
    .use = FORMAT_UNSUPPORTED,
    .sniff = sniff_perfetto,
    .read = refuse_perfetto,
};

static const struct {
    size_t offset;
    const char *magic;
    const char *inside; /* also somewhere in the head; may be empty */
    bool may_hold_trace;
    const char *what;
    const char *ending; /* of the name, where the bytes do not tell; may be empty */
} signs[] = {
    {0, "\x28\xb5\x2f\xfd", "", true, "is compressed with zstd; pipe it in through zstdcat", ""},
    {0, "\3757zXZ", "", true, "is a tar archive compressed with xz; unpack it first", ".tar.xz"},
    {0, "BZh", "", true, "is a tar archive compressed with bzip2; unpack it first", ".tar.bz2"},
    {0, "\3757zXZ", "", true, "is compressed with xz; pipe it in through xzcat", ""},
    {0, "BZh", "1AY&SY", true, "is compressed with bzip2; pipe it in through bzcat", ""},
    {0, "\x04\x22\x4d\x18", "", true, "is compressed with lz4; pipe it in through lz4cat", ""},
    {0, "\x1f\x8b", "", true, "is gzipped twice; pipe it in through zcat", ""},
    {0, "7z\xbc\xaf", "", true, "is a 7-Zip archive; unpack it first", ""},
    {0, "PK\3\4", "data.pkl", false, "is a PyTorch checkpoint", ""},
    {0, "PK\3\4", "", false, "is a zip archive; unpack it first", ""},
    {257, "ustar", "", false, "is a tar archive; unpack it first", ""},
    {0, "SQLite format 3", "rocpd_", true,
     "is a database of rocprofv3, which rankline cannot read; record with torch.profiler, which "
     "works on ROCm too",
     ""},
    {0, "SQLite format 3", "", false, "is an SQLite database, but not an export of Nsight Systems",
     ""},
    {0, "\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "", true,
     "is a Riegeli container; have the profiler write .xplane.pb", ""},
    {0, "", "", true,
     "is a report of Nsight Compute, which has no timeline; record with Nsight Systems",
     ".ncu-rep"},
    {0, "", "", true, "is an unfinished Nsight Systems report; finish it with QdstrmImporter",
     ".qdstrm"},
    {0, "version https://git-lfs", "", true,
     "is a Git LFS pointer; fetch the file with git lfs pull", ""},
    {0, "<", "", false, "is HTML or XML, perhaps from a failed download", ""},
};

static size_t find_sign(const struct file_head *head)
{
    size_t i = 0;
    while (i < COUNT_OF(signs) &&
           !(signs[i].offset < head->length && text_ends_with(head->path, signs[i].ending) &&
             text_starts_with(head->bytes + signs[i].offset, signs[i].magic) &&
             file_head_holds(head, signs[i].inside))) {
        i++;
    }
    return i;
}

/* The number of the first line from which on it is a trace, as after a banner or a comment, or 0.
 * Only the first line that could begin JSON is tried. */
static size_t find_late_start(const struct file_head *head)
{
    size_t line = 2;
    for (const char *at = head->bytes; (at = strchr(at, '\n')) != NULL; line++) {
        at++;
        if (*at == '{' || *at == '[') {
            const struct file_head rest = {at, head->length - (size_t)(at - head->bytes), "", NULL};
            return format_sniff(&rest) != NULL ? line : 0;
        }
    }
    return 0;
}

const char *format_unread_container(const struct file_head *head)
{
    const size_t sign = find_sign(head);
    if (sign < COUNT_OF(signs)) {
        return signs[sign].may_hold_trace ? signs[sign].what : NULL;
    }
    return find_late_start(head) > 0 ? "has other text before the trace; remove that text" : NULL;
}

bool format_explain_unknown(const struct file_head *head, const char *name, struct error *error)
{
    const size_t sign = find_sign(head);
    if (sign < COUNT_OF(signs)) {
        return error_set(error, "%s: cannot be read: it %s", name, signs[sign].what);
    }
    size_t line = find_late_start(head);
    if (line > 0) {
        return error_set(
            error,
            "%s: has other text before the trace, which begins on line %zu; remove that "
            "text, or pipe the file in through tail -n +%zu",
            name, line, line);
    }
    return error_set(error,
                     "%s: is not a trace in any format that rankline reads (see "
                     "rankline-formats(5), or name one with --input-format)",
                     name);
}
