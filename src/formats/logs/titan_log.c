/* torchtitan's structured log: a JSON object to a line, for each start and end of a part of a step.
 * Times are the CPU's. */
#include "base/quantity.h"
#include "base/text.h"
#include "formats/json_file.h"
#include "formats/json_records.h"
#include "formats/tracks.h"

#include <string.h>

#define MICROSECOND_DIGITS 3
#define MILLISECOND_DIGITS 6

// clang-format off
#define FIELDS(X) \
    X(log_type) X(log_type_name) X(event_name) X(time_us) X(value) \
    X(step) X(tid) X(global_rank) X(rank) X(host_name)
// clang-format on

struct fields {
#define X(key) struct json key;
    FIELDS(X)
#undef X
};

struct reader {
    struct track_builder builder;
    VECTOR(struct start) starts; /* the latest of each name on each thread */
    struct map start_of;
    struct buffer name;
    struct buffer host;
    int32_t rank;
};

struct start {
    struct span_fields span;
    size_t track;
    bool is_open;
};

static struct fields find_fields(struct json record)
{
    struct fields fields = {0};
    struct json_cursor cursor = json_enter(record);
    for (struct json key, value; json_next_member(&cursor, &key, &value);) {
#define X(name) fields.name = json_is(key, #name) ? value : fields.name;
        FIELDS(X)
#undef X
    }
    return fields;
}

static bool cut_ending(struct buffer *name, const char *ending)
{
    const bool ends = text_ends_with(buffer_text(name), ending);
    buffer_cut(name, name->length - (ends ? strlen(ending) : 0));
    return ends;
}

/* A start that is still open is where the rank is, or where it died. */
static void show_if_open(struct reader *reader, const struct start *start)
{
    if (start->is_open) {
        tracks_add(&reader->builder, start->track, &start->span, true);
        problems_add(&reader->builder.recording->problems, PROBLEM_UNPAIRED_EVENT,
                     reader->builder.file, (int64_t)start->span.record, 1,
                     "%.100s has no end, so it is shown as an instant",
                     tracks_text(&reader->builder, start->span.name));
    }
}

static struct start *find_start(struct reader *reader, size_t track, name_id name)
{
    const size_t index = map_number(&reader->start_of, map_key((uint32_t)track, name));
    if (index == reader->starts.count) {
        VECTOR_PUSH(&reader->starts, (struct start){.track = track});
    }
    return &reader->starts.at[index];
}

static void add_span(struct reader *reader, const struct fields *fields, size_t track,
                     struct span_fields span)
{
    struct track_builder *builder = &reader->builder;
    const bool is_instant = json_is(fields->log_type, "instant");
    const bool begins = !is_instant && cut_ending(&reader->name, "_start");
    const bool ends = !is_instant && !begins && cut_ending(&reader->name, "_end");
    struct facts facts = FACTS_UNKNOWN;
    if (json_integer(fields->step, &facts.step) && facts.step >= 0) {
        span.facts = detail_add_facts(builder->detail, &facts);
    }
    /* "step" alone could be any program's word for anything. */
    const char *name = buffer_text(&reader->name);
    span.name = tracks_name(builder, strcmp(name, "step") == 0 ? "training step" : name);
    struct start *start = find_start(reader, track, span.name);
    int64_t length_ns = 0;
    if (ends && start->is_open && start->span.start_ns <= span.end_ns) {
        span.start_ns = start->span.start_ns;
        start->is_open = false;
    } else if (ends && json_decimal(fields->value, MILLISECOND_DIGITS, &length_ns) &&
               length_ns >= 0 && length_ns <= span.end_ns) {
        span.start_ns -= length_ns;
    } else {
        span.name = json_name(fields->log_type_name, &builder->detail->names);
        if (begins) {
            show_if_open(reader, start);
            *start = (struct start){span, track, true};
        } else {
            tracks_add(builder, track, &span, true);
        }
        return;
    }
    tracks_add(builder, track, &span, false);
}

static bool read_line(void *context, struct json record, uint64_t offset)
{
    struct reader *reader = context;
    struct track_builder *builder = &reader->builder;
    const struct fields fields = find_fields(record);
    struct sample sample = {0};
    if (!json_decimal(fields.time_us, MICROSECOND_DIGITS, &sample.time_ns) || sample.time_ns < 0 ||
        sample.time_ns > TIME_LIMIT_NS) {
        problems_add(&builder->recording->problems, PROBLEM_BAD_RECORD, builder->file,
                     (int64_t)offset, 1, "a line has no usable \"time_us\"");
        return true;
    }
    if (reader->rank == UNKNOWN) {
        reader->rank = json_index(fields.global_rank.length > 0 ? fields.global_rank : fields.rank);
        json_text(fields.host_name, &reader->host);
    }
    const bool is_metric = json_type(fields.event_name) == JSON_STRING &&
                           json_is(fields.log_type_name, "metric_value") &&
                           json_double(fields.value, &sample.value);
    const size_t track =
        tracks_find(builder, is_metric ? TRACK_COUNTER : TRACK_THREAD, NAME_EMPTY,
                    json_name(is_metric ? fields.event_name : fields.tid, &builder->detail->names));
    if (track != TRACK_NONE && is_metric) {
        VECTOR_PUSH(&tracks_at(builder, track)->samples, sample);
    } else if (track != TRACK_NONE && json_type(fields.log_type_name) == JSON_STRING) {
        json_text(fields.log_type_name, &reader->name);
        add_span(
            reader, &fields, track,
            (struct span_fields){sample.time_ns, sample.time_ns, offset, .role = ROLE_ANNOTATION});
    }
    return track != TRACK_NONE;
}

static bool read_titan_log(struct source *source, const struct read_options *options,
                           struct recording *recording, struct error *error)
{
    (void)options;
    struct reader reader = {.rank = UNKNOWN};
    struct track_builder *builder = &reader.builder;
    tracks_open(builder, source_name(source), recording);
    const struct json_visitor visitor = {"records", read_line, NULL, &reader};
    bool read = json_file_read(source, &visitor, &recording->problems, error);
    for (size_t i = 0; i < reader.starts.count; i++) {
        show_if_open(&reader, &reader.starts.at[i]);
    }
    read = read && tracks_settle(builder, error) && tracks_part(builder, error) &&
           (recording->ranks.count > 0 ||
            error_set(error, "%s: holds no event of torchtitan's", builder->file));
    if (read) {
        struct rank *rank = recording->ranks.at[0];
        rank->place.rank = reader.rank;
        rank->host = names_intern_text(&rank->names, buffer_text(&reader.host));
        problems_note(&recording->problems, "torchtitan's log is timed on the CPU, so its spans "
                                            "include waits for GPUs and other ranks");
    }
    tracks_close(builder);
    VECTOR_FREE(&reader.starts);
    map_free(&reader.start_of);
    buffer_free(&reader.name);
    buffer_free(&reader.host);
    return read;
}

static bool sniff_titan_log(const struct file_head *head)
{
    enum { MOST_KEYS = 40 };
    struct key_walk walk = key_walk_start(head);
    struct json key;
    for (int seen = 0; seen < MOST_KEYS && key_walk_next(&walk, &key) && walk.depth == 1; seen++) {
        if (json_is(key, "log_type_name")) {
            return true;
        }
    }
    return false;
}

const struct format format_titan_log = {
    .name = "torchtitan-log",
    .description = "torchtitan's structured log",
    .use = FORMAT_TIMED,
    .sniff = sniff_titan_log,
    .read = read_titan_log,
    .fetch = json_records_fetch,
    .is_log = true,
};
