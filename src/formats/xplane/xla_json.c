/* The Chrome trace that JAX writes beside its XPlane: a process for each plane and a thread for
 * each line, named before their events, with the stats as arguments. */
#include "formats/json_file.h"
#include "formats/json_records.h"
#include "formats/xplane/xla.h"

#include <string.h>

struct reader {
    struct xla_trace trace;
    struct map titles;  /* by pid and one past the tid, or 0 for the process's own */
    struct map line_of; /* the same: an index in `lines` */
    VECTOR(struct xla_line) lines;
    struct buffer text;
};

static name_id name_of(struct reader *reader, struct json value)
{
    json_text(value, &reader->text);
    buffer_cut(&reader->text, XLA_MOST_TEXT_BYTES);
    return tracks_name(&reader->trace.builder, buffer_text(&reader->text));
}

static const char *title_of(const struct reader *reader, uint64_t key)
{
    const size_t title = map_get(&reader->titles, key);
    return title != MAP_ABSENT ? tracks_text(&reader->trace.builder, (name_id)title) : "";
}

static const struct xla_line *find_line(struct reader *reader, uint32_t pid, int64_t tid)
{
    const uint64_t key = map_key(pid, (uint32_t)tid + 1);
    if (map_get(&reader->line_of, key) == MAP_ABSENT) {
        map_put(&reader->line_of, key, reader->lines.count);
        VECTOR_PUSH(&reader->lines, xla_open_line(&reader->trace, title_of(reader, map_key(pid, 0)),
                                                  tid, title_of(reader, key)));
    }
    return &reader->lines.at[map_get(&reader->line_of, key)];
}

static void read_stats(struct reader *reader, struct json arguments, struct xla_event *event)
{
    struct json_cursor cursor = json_enter(arguments);
    for (struct json key, value; json_next_member(&cursor, &key, &value);) {
        const enum xla_stat stat = xla_stat_named(json_text(key, &reader->text));
        if (stat != XLA_STAT_COUNT) {
            event->present |= 1U << stat;
            event->stats[stat] = stat <= XLA_MODULE ? (int64_t)name_of(reader, value) : UNKNOWN;
        }
        if (stat != XLA_STAT_COUNT && stat > XLA_MODULE) {
            json_integer(value, &event->stats[stat]);
        }
    }
}

static bool read_event(void *context, struct json record, uint64_t offset)
{
    struct reader *reader = context;
    struct json phase = {0}, name = {0}, arguments = {0}, start = {0}, length = {0};
    int64_t pid = 0;
    int64_t tid = 0;
    struct json_cursor cursor = json_enter(record);
    for (struct json key, value; json_next_member(&cursor, &key, &value);) {
        phase = json_is(key, "ph") ? value : phase;
        name = json_is(key, "name") ? value : name;
        arguments = json_is(key, "args") ? value : arguments;
        start = json_is(key, "ts") ? value : start;
        length = json_is(key, "dur") ? value : length;
        if (json_is(key, "pid") || json_is(key, "tid")) {
            json_integer(value, json_is(key, "pid") ? &pid : &tid);
        }
    }
    if (json_is(phase, "M") && (json_is(name, "process_name") || json_is(name, "thread_name"))) {
        map_put(&reader->titles,
                map_key((uint32_t)pid, json_is(name, "thread_name") ? (uint32_t)tid + 1 : 0),
                name_of(reader, json_member(arguments, "name")));
    }
    if (!json_is(phase, "X")) {
        return true;
    }
    struct interval time;
    if (!json_file_read_time(start, length, &time)) {
        problems_add(&reader->trace.builder.recording->problems, PROBLEM_BAD_RECORD,
                     reader->trace.builder.file, (int64_t)offset, 1,
                     "a span has no usable \"ts\" and \"dur\"");
        return true;
    }
    struct xla_event event = {
        .span = {time.start_ns, time.end_ns, offset, .name = name_of(reader, name)}};
    read_stats(reader, arguments, &event);
    xla_add(&reader->trace, find_line(reader, (uint32_t)pid, tid), &event);
    return true;
}

static bool read_xla_json(struct source *source, const struct read_options *options,
                          struct recording *recording, struct error *error)
{
    (void)options;
    struct reader reader = {0};
    tracks_open(&reader.trace.builder, source_name(source), recording);
    const struct json_visitor visitor = {"traceEvents", read_event, NULL, &reader};
    const bool read = json_file_read(source, &visitor, &recording->problems, error) &&
                      xla_finish(&reader.trace, "", error);
    xla_close(&reader.trace);
    map_free(&reader.titles);
    map_free(&reader.line_of);
    VECTOR_FREE(&reader.lines);
    buffer_free(&reader.text);
    return read;
}

/* Its first event names a plane. */
static bool sniff_xla_json(const struct file_head *head)
{
    enum { EVENT_DEPTH = 3, MOST_KEYS = 16 };
    struct key_walk walk = key_walk_start(head);
    struct json key;
    for (int seen = 0; seen < MOST_KEYS && key_walk_next(&walk, &key); seen++) {
        if (walk.depth == EVENT_DEPTH + 1 && json_is(key, "name")) {
            return strncmp(walk.at, "\"/host:", strlen("\"/host:")) == 0 ||
                   strncmp(walk.at, "\"/device:", strlen("\"/device:")) == 0;
        }
    }
    return false;
}

const struct format format_xla_json = {
    .name = "xla-json",
    .description = "the Chrome trace that JAX writes beside its XPlane",
    .use = FORMAT_TIMED,
    .sniff = sniff_xla_json,
    .read = read_xla_json,
    .fetch = json_records_fetch,
    .many_ranks = true,
};
