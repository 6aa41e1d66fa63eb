/* XPlane, the protobuf of XLA's profiler. The names of a plane's events come after them, so one
 * plane at a time is held. A record's id is the offset of its event. */
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/protobuf_wire.h"
#include "formats/xplane/xla.h"
#include "io/json_writer.h"

#include <string.h>

/* Protobuf itself writes no larger message. */
#define MOST_PLANE_BYTES (UINT64_C(2) << 30)
/* A description takes a few bytes in a file, and far more once it is read. */
#define MOST_DESCRIPTIONS 2000000
#define READ_BYTES (1 << 20)
#define PS_PER_NS 1000

enum { SPACE_PLANE = 1, SPACE_ERROR, SPACE_WARNING, SPACE_HOST };
enum { PLANE_ID = 1, PLANE_NAME, PLANE_LINE, PLANE_EVENT_ENTRY, PLANE_STAT_ENTRY, PLANE_STAT };
enum { ENTRY_KEY = 1, ENTRY_VALUE };
enum { DESCRIPTION_NAME = 2, DESCRIPTION_DISPLAY_NAME = 4, DESCRIPTION_STAT };
enum { LINE_ID = 1, LINE_NAME, LINE_START, LINE_EVENT, LINE_DISPLAY_NAME = 11 };
enum { EVENT_DESCRIPTION = 1, EVENT_OFFSET, EVENT_DURATION, EVENT_STAT, EVENT_OCCURRENCES };
enum {
    STAT_KEY = 1,
    STAT_DOUBLE,
    STAT_UNSIGNED,
    STAT_SIGNED,
    STAT_STRING,
    STAT_BYTES,
    STAT_REFERENCE
};

/* What a plane says of a stat, or of all its events of one name. */
struct description {
    struct wire message;
    struct wire name;
    bool is_read; /* the next two are filled when they are first needed */
    enum xla_stat stat;
    struct xla_event shared;
};

struct descriptions {
    VECTOR_FIELDS(struct description);
    struct map by_id;
};

struct reader {
    struct source *source;
    struct problems *problems;
    const struct progress *progress;
    VECTOR(uint8_t) held; /* the current field of the file */
    uint64_t offset;      /* of its first byte */
    struct descriptions events;
    struct descriptions stats;
    struct buffer text;
    struct buffer host;

    struct xla_trace *trace; /* when reading; else the records of `request` are fetched */
    const struct record_request *request;
    size_t fetched;
    struct json_draft draft;
};

/* The last field of each number up to `count`; one that is absent is zero or empty. False if the
 * message is malformed, with the fields before the fault. */
static bool read_fields(struct wire message, struct wire_field *fields, size_t count)
{
    memset(fields, 0, count * sizeof *fields);
    for (struct wire_field field; message.at < message.end;) {
        if (!wire_field(&message, &field)) {
            return false;
        }
        if (field.number < count) {
            fields[field.number] = field;
        }
    }
    return true;
}

/* Steps to the next message that is the field `number`. */
static bool next_message(struct wire *message, uint64_t number, struct wire *found)
{
    for (struct wire_field field; message->at < message->end && wire_field(message, &field);) {
        if (field.number == number && field.type == WIRE_BYTES) {
            *found = field.content;
            return true;
        }
    }
    return false;
}

static const char *text_in(struct buffer *out, struct wire bytes)
{
    buffer_cut(out, 0);
    if (bytes.at != bytes.end) {
        buffer_add(out, (const char *)bytes.at,
                   (size_t)quantity_min(bytes.end - bytes.at, XLA_MOST_TEXT_BYTES));
    }
    return buffer_text(out);
}

static uint64_t offset_of(const struct reader *reader, struct wire message)
{
    return reader->offset + (uint64_t)(message.at - reader->held.at);
}

static void report(const struct reader *reader, enum problem_kind kind, struct wire message,
                   const char *fault)
{
    problems_add(reader->problems, kind, source_name(reader->source),
                 (int64_t)offset_of(reader, message), 1, "%s", fault);
}

static void list_descriptions(struct reader *reader, struct wire plane, uint64_t number,
                              struct descriptions *descriptions)
{
    descriptions->count = 0;
    map_free(&descriptions->by_id);
    for (struct wire entry; next_message(&plane, number, &entry);) {
        struct wire_field pair[ENTRY_VALUE + 1];
        struct wire_field fields[DESCRIPTION_NAME + 1];
        if (descriptions->count == MOST_DESCRIPTIONS) {
            report(reader, PROBLEM_OVER_LIMIT, entry,
                   "a plane names more than 2,000,000 kinds of event or argument");
            return;
        }
        if (read_fields(entry, pair, COUNT_OF(pair)) &&
            read_fields(pair[ENTRY_VALUE].content, fields, COUNT_OF(fields))) {
            map_put(&descriptions->by_id, pair[ENTRY_KEY].value, descriptions->count);
            VECTOR_PUSH(descriptions,
                        (struct description){pair[ENTRY_VALUE].content,
                                             .name = fields[DESCRIPTION_NAME].content});
        }
    }
}

static struct description *find(const struct descriptions *descriptions, uint64_t id)
{
    const size_t index = map_get(&descriptions->by_id, id);
    return index != MAP_ABSENT ? &descriptions->at[index] : NULL;
}

/* Steps to the next stat among a message's fields `number`. A text, whether it is in place or
 * referred to, is given as a STAT_STRING. */
static bool next_stat(const struct reader *reader, struct wire *message, uint64_t number,
                      struct description **key, struct wire_field *value)
{
    for (struct wire stat; next_message(message, number, &stat);) {
        uint64_t id = 0;
        *value = (struct wire_field){STAT_SIGNED, .type = WIRE_VARINT};
        for (struct wire_field field; stat.at < stat.end && wire_field(&stat, &field);) {
            id = field.number == STAT_KEY ? field.value : id;
            *value = field.number == STAT_KEY ? *value : field;
        }
        if (value->number == STAT_REFERENCE) {
            const struct description *referred = find(&reader->stats, value->value);
            *value = (struct wire_field){
                STAT_STRING, .content = referred != NULL ? referred->name : (struct wire){0}};
        }
        if ((*key = find(&reader->stats, id)) != NULL) {
            return true;
        }
    }
    return false;
}

static void read_stats(struct reader *reader, struct wire message, uint64_t number,
                       struct xla_event *event)
{
    struct description *key = NULL;
    for (struct wire_field value; next_stat(reader, &message, number, &key, &value);) {
        if (!key->is_read) {
            key->stat = xla_stat_named(text_in(&reader->text, key->name));
            key->is_read = true;
        }
        if (key->stat == XLA_STAT_COUNT) {
            continue;
        }
        event->present |= 1U << key->stat;
        if (key->stat <= XLA_MODULE) {
            event->stats[key->stat] = tracks_name(
                &reader->trace->builder,
                value.number == STAT_STRING ? text_in(&reader->text, value.content) : "");
        } else {
            event->stats[key->stat] = value.number == STAT_UNSIGNED || value.number == STAT_SIGNED
                                          ? (int64_t)value.value
                                          : UNKNOWN;
        }
    }
}

static const struct xla_event *read_shared(struct reader *reader, struct description *description)
{
    if (!description->is_read) {
        struct wire_field fields[DESCRIPTION_DISPLAY_NAME + 1];
        read_fields(description->message, fields, COUNT_OF(fields));
        const struct wire shown = fields[DESCRIPTION_DISPLAY_NAME].content;
        description->shared.span.name =
            tracks_name(&reader->trace->builder,
                        text_in(&reader->text, shown.at != shown.end ? shown : description->name));
        read_stats(reader, description->message, DESCRIPTION_STAT, &description->shared);
        description->is_read = true;
    }
    return &description->shared;
}

static void read_event(struct reader *reader, const struct xla_line *line, int64_t line_ns,
                       struct wire message)
{
    struct wire_field fields[EVENT_OCCURRENCES + 1];
    const bool sound = !message.cut && read_fields(message, fields, COUNT_OF(fields));
    struct description *description =
        sound ? find(&reader->events, fields[EVENT_DESCRIPTION].value) : NULL;
    if (description == NULL) {
        report(reader, PROBLEM_BAD_RECORD, message,
               sound ? "the name of an event is missing" : "an event is malformed");
        return;
    }
    if (fields[EVENT_OCCURRENCES].number != 0) {
        problems_note(reader->problems,
                      "events that are only counted have no times, and are not shown");
        return;
    }
    const int64_t offset_ps = (int64_t)fields[EVENT_OFFSET].value;
    const int64_t length_ps = (int64_t)fields[EVENT_DURATION].value;
    struct xla_event event = *read_shared(reader, description);
    event.span.record = offset_of(reader, message);
    event.span.start_ns = quantity_add(line_ns, offset_ps / PS_PER_NS);
    event.span.end_ns = quantity_add(
        event.span.start_ns,
        length_ps / PS_PER_NS + (length_ps % PS_PER_NS + offset_ps % PS_PER_NS) / PS_PER_NS);
    if (length_ps < 0) {
        report(reader, PROBLEM_NEGATIVE_DURATION, message, "an event ends before it starts");
    } else if (event.span.start_ns < -TIME_LIMIT_NS || event.span.end_ns > TIME_LIMIT_NS) {
        report(reader, PROBLEM_ABSURD_TIME, message, "a time is more than a century from zero");
    } else {
        read_stats(reader, message, EVENT_STAT, &event);
        xla_add(reader->trace, line, &event);
    }
}

static void read_plane(struct reader *reader, struct wire plane)
{
    struct wire_field fields[LINE_DISPLAY_NAME + 1];
    if (!read_fields(plane, fields, COUNT_OF(fields)) && !plane.cut) {
        report(reader, PROBLEM_BAD_RECORD, plane, "a plane is malformed, and its end is left out");
    }
    struct buffer name = {0};
    text_in(&name, fields[PLANE_NAME].content);
    struct description *key = NULL;
    struct wire rest = plane;
    for (struct wire_field value; next_stat(reader, &rest, PLANE_STAT, &key, &value);) {
        if (strcmp(text_in(&reader->text, key->name), "profile_start_time") == 0 &&
            value.value <= TIME_LIMIT_NS) {
            reader->trace->builder.base_ns = (int64_t)value.value;
        }
    }
    for (struct wire events;
         next_message(&plane, PLANE_LINE, &events) && !progress_cancelled(reader->progress);) {
        if (!read_fields(events, fields, COUNT_OF(fields)) && !events.cut) {
            report(reader, PROBLEM_BAD_RECORD, events,
                   "a line is malformed, and its end is left out");
        }
        const size_t title = fields[LINE_NAME].number != 0 ? LINE_NAME : LINE_DISPLAY_NAME;
        const struct xla_line line =
            xla_open_line(reader->trace, buffer_text(&name), (int64_t)fields[LINE_ID].value,
                          text_in(&reader->text, fields[title].content));
        for (struct wire event; next_message(&events, LINE_EVENT, &event);) {
            read_event(reader, &line, (int64_t)fields[LINE_START].value, event);
        }
    }
    buffer_free(&name);
}

static void write_stats(struct reader *reader, struct wire message, uint64_t number)
{
    struct json_writer *writer = &reader->draft.writer;
    struct buffer text = {0};
    struct description *key = NULL;
    for (struct wire_field value; next_stat(reader, &message, number, &key, &value);) {
        const char *name = text_in(&reader->text, key->name);
        double real = 0;
        memcpy(&real, &value.value, sizeof real);
        if (value.number == STAT_STRING) {
            json_write_text(writer, name, text_in(&text, value.content));
        } else if (value.number == STAT_DOUBLE) {
            json_write_real(writer, name, real);
        } else if (value.number == STAT_SIGNED) {
            json_write_integer(writer, name, (int64_t)value.value);
        } else if (value.number == STAT_UNSIGNED) {
            buffer_cut(&text, 0);
            buffer_format(&text, "%llu", (unsigned long long)value.value);
            json_write_raw(writer, name, text.bytes, text.length);
        }
    }
    buffer_free(&text);
}

/* An event's arguments are its own stats, those of its description, and its name in full. */
static bool fetch_event(struct reader *reader, struct wire event)
{
    struct wire_field fields[DESCRIPTION_DISPLAY_NAME + 1];
    read_fields(event, fields, COUNT_OF(fields));
    const struct description *description = find(&reader->events, fields[EVENT_DESCRIPTION].value);
    struct json_writer *writer = json_draft_begin(&reader->draft);
    write_stats(reader, event, EVENT_STAT);
    if (description != NULL) {
        write_stats(reader, description->message, DESCRIPTION_STAT);
        read_fields(description->message, fields, COUNT_OF(fields));
        if (fields[DESCRIPTION_DISPLAY_NAME].number != 0) {
            json_write_text(writer, "long_name", text_in(&reader->text, description->name));
        }
    }
    const struct json arguments = json_draft_end(&reader->draft);
    const struct record record = {"", arguments.bytes, arguments.length, false};
    return reader->request->take(reader->request->context, reader->fetched++, &record);
}

/* False once no more are wanted. */
static bool fetch_from_plane(struct reader *reader, struct wire plane)
{
    const struct record_request *request = reader->request;
    for (struct wire events; next_message(&plane, PLANE_LINE, &events);) {
        for (struct wire event; next_message(&events, LINE_EVENT, &event);) {
            while (reader->fetched < request->count &&
                   request->ids[reader->fetched] == offset_of(reader, event)) {
                if (!fetch_event(reader, event)) {
                    return false;
                }
            }
        }
    }
    return reader->fetched < request->count;
}

/* Reads on until `wanted` bytes are held or the file ends. A length is not
 * believed until its bytes have come. */
static bool hold(struct reader *reader, uint64_t wanted, struct error *error)
{
    for (size_t added = 1; reader->held.count < wanted && added > 0; reader->held.count += added) {
        const size_t most =
            (size_t)quantity_min((int64_t)(wanted - reader->held.count), READ_BYTES);
        VECTOR_RESERVE(&reader->held, reader->held.count + most);
        if (!source_read(reader->source, (char *)reader->held.at + reader->held.count, most, &added,
                         error)) {
            return false;
        }
    }
    return true;
}

static bool take_field(struct reader *reader, const struct wire_field *field)
{
    if (field->number == SPACE_PLANE) {
        list_descriptions(reader, field->content, PLANE_EVENT_ENTRY, &reader->events);
        list_descriptions(reader, field->content, PLANE_STAT_ENTRY, &reader->stats);
        if (reader->trace == NULL) {
            return fetch_from_plane(reader, field->content);
        }
        read_plane(reader, field->content);
    } else if (field->number == SPACE_HOST) {
        text_in(&reader->host, field->content);
    } else if (field->number == SPACE_ERROR || field->number == SPACE_WARNING) {
        problems_add(reader->problems, PROBLEM_BAD_HEADER, source_name(reader->source),
                     (int64_t)reader->offset, 1, "the profiler reported: %.200s",
                     text_in(&reader->text, field->content));
    }
    return true;
}

/* Every field of the file is a tag, a length and that many bytes. */
static bool read_space(struct reader *reader, struct error *error)
{
    const char *fault = NULL;
    enum problem_kind kind = PROBLEM_TRUNCATED_FILE;
    while (fault == NULL) {
        if (!hold(reader, 1 + WIRE_MOST_VARINT_BYTES, error)) {
            return false;
        }
        struct wire wire = {reader->held.at, reader->held.at + reader->held.count, true};
        uint64_t tag = 0;
        uint64_t length = 0;
        if (reader->held.count == 0) {
            break;
        }
        if (!wire_varint(&wire, &tag) || (tag & 7) != WIRE_BYTES || !wire_varint(&wire, &length) ||
            length > MOST_PLANE_BYTES) {
            kind = length > MOST_PLANE_BYTES ? PROBLEM_OVER_LIMIT : PROBLEM_BAD_RECORD;
            fault = length > MOST_PLANE_BYTES
                        ? "a plane claims to be over 2 GiB long, so the rest cannot be read"
                        : "what follows is not a plane, so the rest cannot be read";
            break;
        }
        const size_t first = (size_t)(wire.at - reader->held.at);
        if (!hold(reader, first + length, error)) {
            return false;
        }
        const bool cut = reader->held.count < first + length;
        const size_t end = cut ? reader->held.count : first + length;
        const struct wire_field field = {
            tag >> 3, .content = {reader->held.at + first, reader->held.at + end, cut}};
        if (!take_field(reader, &field)) {
            return true;
        }
        fault = cut ? "the file ends inside a plane" : NULL;
        reader->offset += end;
        reader->held.count -= end;
        memmove(reader->held.at, reader->held.at + end, reader->held.count);
    }
    fault = source_damage(reader->source) != NULL ? source_damage(reader->source) : fault;
    if (fault != NULL) {
        problems_add(reader->problems, kind, source_name(reader->source), (int64_t)reader->offset,
                     1, "%s", fault);
    }
    return true;
}

static void close_reader(struct reader *reader)
{
    VECTOR_FREE(&reader->held);
    VECTOR_FREE(&reader->events);
    VECTOR_FREE(&reader->stats);
    map_free(&reader->events.by_id);
    map_free(&reader->stats.by_id);
    buffer_free(&reader->text);
    buffer_free(&reader->host);
    json_draft_free(&reader->draft);
}

static bool read_xplane(struct source *source, const struct read_options *options,
                        struct recording *recording, struct error *error)
{
    struct xla_trace trace = {0};
    tracks_open(&trace.builder, source_name(source), recording);
    struct reader reader = {source, &recording->problems, options->progress, .trace = &trace};
    const bool read =
        read_space(&reader, error) && xla_finish(&trace, buffer_text(&reader.host), error);
    close_reader(&reader);
    xla_close(&trace);
    return read;
}

static bool fetch_xplane(struct source *source, const struct record_request *request,
                         struct error *error)
{
    struct problems known = {0};
    struct reader reader = {source, &known, request->progress, .request = request};
    const bool read = read_space(&reader, error);
    close_reader(&reader);
    problems_free(&known);
    return read;
}

/* There is no magic number, but the first plane's name comes soon. */
static bool sniff_xplane(const struct file_head *head)
{
    static const char *const planes[] = {"/host:", "/device:", "Task Environment"};
    struct wire file = {(const uint8_t *)head->bytes, (const uint8_t *)head->bytes + head->length,
                        true};
    struct wire_field field;
    if (!wire_field(&file, &field) || field.number != SPACE_PLANE || field.type != WIRE_BYTES) {
        return false;
    }
    struct wire plane = field.content;
    if (!wire_field(&plane, &field) || (field.number == PLANE_ID && !wire_field(&plane, &field)) ||
        field.number != PLANE_NAME || field.type != WIRE_BYTES) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(planes); i++) {
        if (text_starts_with((const char *)field.content.at, planes[i])) {
            return true;
        }
    }
    return false;
}

const struct format format_xplane = {
    .name = "xplane",
    .description = "XPlane (.xplane.pb), as JAX and TensorFlow write it",
    .use = FORMAT_TIMED,
    .sniff = sniff_xplane,
    .read = read_xplane,
    .fetch = fetch_xplane,
    .many_ranks = true,
};
