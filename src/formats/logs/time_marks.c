/* Logs of AReaL and ReaLHF: a row for each identifier, a span for each pair of marks. */
#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/format.h"
#include "formats/logs/mark_log.h"
#include "formats/tracks.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* One mark as one end of spans of one name. A mark may serve several names. */
struct endpoint {
    const struct time_mark *mark;
    name_id span_name;
    bool opens;
    bool named_by_user; /* its mark also belongs to a pair that the user named */
    bool paired;
};

struct reader {
    struct mark_log log;
    const struct read_options *options;
    struct track_builder builder;
    VECTOR(struct endpoint) endpoints;
};

static const char *text_of(const struct reader *reader, name_id name)
{
    return names_text(&reader->log.names, name);
}

static bool is_chosen(const struct reader *reader, name_id identifier)
{
    for (size_t i = 0; i < reader->options->identifier_count; i++) {
        if (strcmp(reader->options->identifiers[i], text_of(reader, identifier)) == 0) {
            return true;
        }
    }
    return reader->options->identifier_count == 0;
}

static bool parse_rank(const char *identifier, int32_t *rank)
{
    int64_t number = 0;
    if (!quantity_parse_integer(identifier, strlen(identifier), &number) || number < 0 ||
        number >= INT32_MAX) {
        return false;
    }
    *rank = (int32_t)number;
    return true;
}

/* A track of an identifier's row, which is added if it is new; NULL if it is not wanted. */
static struct track *find_track(struct reader *reader, name_id identifier, enum track_kind kind,
                                const char *thread)
{
    struct track_builder *builder = &reader->builder;
    const name_id process = tracks_name(builder, text_of(reader, identifier));
    const size_t track = is_chosen(reader, identifier)
                             ? tracks_find(builder, kind, process, tracks_name(builder, thread))
                             : TRACK_NONE;
    if (track == TRACK_NONE) {
        return NULL;
    }
    if (!builder->origins.at[track].is_owned) {
        struct track_owner owner = TRACK_OWNER_UNKNOWN;
        owner.process = builder->origins.at[track].process;
        owner.is_process = !parse_rank(text_of(reader, identifier), &owner.place.rank);
        builder->processes.at[owner.process] =
            (struct track_process){.id = process, .name = process, .order = owner.process};
        tracks_set_owner(builder, track, owner);
    }
    return tracks_at(builder, track);
}

static struct track *find_marks(struct reader *reader, name_id identifier)
{
    return find_track(reader, identifier, TRACK_THREAD, "marks");
}

/* Adds a span from one mark to another, or an instant if `end` is NULL. */
static void add_event(struct reader *reader, name_id name, const struct time_mark *start,
                      const struct time_mark *end)
{
    struct problems *problems = &reader->builder.recording->problems;
    const int64_t end_ns = end != NULL ? end->time_ns : start->time_ns;
    if (end_ns < start->time_ns) {
        problems_add(problems, PROBLEM_NEGATIVE_DURATION, reader->builder.file, start->offset, 1,
                     "%s ends before it starts", text_of(reader, name));
        return;
    }
    struct detail *detail = reader->builder.detail;
    struct track *track = find_marks(reader, start->identifier);
    struct span_fields span = {.start_ns = start->time_ns,
                               .end_ns = end_ns,
                               .record = (record_id)start->offset,
                               .name = names_carry(&detail->names, &reader->log.names, name),
                               .role = ROLE_ANNOTATION};
    if (start->step != UNKNOWN) {
        struct facts facts = FACTS_UNKNOWN;
        facts.step = start->step;
        span.facts = detail_add_facts(detail, &facts);
    }
    detail_add_span(detail, end != NULL ? &track->spans : &track->marks, &span);
}

/* The length of `name` without `suffix`, or 0 if it has none. */
static size_t stem_length(const char *name, const char *suffix)
{
    const size_t length = strlen(name);
    const size_t cut = strlen(suffix);
    return length > cut && strcasecmp(name + length - cut, suffix) == 0 ? length - cut : 0;
}

/* Adds an endpoint for each of the user's pairs that the mark belongs to. */
static bool add_named_endpoints(struct reader *reader, const struct time_mark *mark)
{
    const char *name = text_of(reader, mark->name);
    bool named = false;
    for (size_t i = 0; i < reader->options->pair_count; i++) {
        const struct mark_pair *pair = &reader->options->pairs[i];
        const bool opens = strcmp(name, pair->start) == 0;
        const bool closes = strcmp(name, pair->end) == 0;
        const size_t stem = stem_length(pair->start, "_start");
        const bool usual = stem > 0 && stem == stem_length(pair->end, "_end") &&
                           strncmp(pair->start, pair->end, stem) == 0;
        if (usual || (!opens && !closes)) {
            continue;
        }
        struct buffer title = {0};
        buffer_format(&title, "%s=%s", pair->start, pair->end);
        struct endpoint endpoint = {mark, names_intern_text(&reader->log.names, title.bytes),
                                    .named_by_user = opens && closes};
        buffer_free(&title);
        if (closes) {
            VECTOR_PUSH(&reader->endpoints, endpoint);
        }
        if (opens) {
            endpoint.opens = true;
            VECTOR_PUSH(&reader->endpoints, endpoint);
        }
        named = true;
    }
    return named;
}

static void add_endpoints(struct reader *reader, const struct time_mark *mark)
{
    const bool named = add_named_endpoints(reader, mark);
    const char *name = text_of(reader, mark->name);
    const size_t opening = stem_length(name, "_start");
    const size_t stem = opening > 0 ? opening : stem_length(name, "_end");
    if (stem > 0) {
        const name_id span_name = names_intern(&reader->log.names, name, stem);
        VECTOR_PUSH(&reader->endpoints,
                    (struct endpoint){mark, span_name, opening > 0, named, false});
    } else if (!named) {
        add_event(reader, mark->name, mark, NULL);
    }
}

static int compare_endpoints(const void *left, const void *right)
{
    const struct endpoint *a = left;
    const struct endpoint *b = right;
    return COMPARE(map_key(a->mark->identifier, a->span_name),
                   map_key(b->mark->identifier, b->span_name));
}

/* Marks pair in order, so one lost line would shift every later span. Matching them as brackets
 * first finds the marks that have no partner. */
static void find_paired(struct endpoint *series, size_t count)
{
    VECTOR(struct endpoint *) open = {0};
    for (size_t i = 0; i < count; i++) {
        if (series[i].opens) {
            VECTOR_PUSH(&open, &series[i]);
        } else if (open.count > 0) {
            open.at[--open.count]->paired = series[i].paired = true;
        }
    }
    VECTOR_FREE(&open);
}

/* Makes the spans of one name and one identifier. */
static void pair_series(struct reader *reader, struct endpoint *series, size_t count)
{
    find_paired(series, count);
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        const struct endpoint *endpoint = &series[i];
        if (endpoint->paired && !endpoint->opens) {
            while (!series[start].paired || !series[start].opens) {
                start++;
            }
            add_event(reader, endpoint->span_name, series[start++].mark, endpoint->mark);
        } else if (!endpoint->paired && !endpoint->named_by_user) {
            problems_add(
                &reader->builder.recording->problems, PROBLEM_UNPAIRED_EVENT, reader->builder.file,
                endpoint->mark->offset, 1, "the mark %s of identifier %s has no %s",
                text_of(reader, endpoint->mark->name), text_of(reader, endpoint->mark->identifier),
                endpoint->opens ? "end" : "start");
        }
    }
}

static void add_spans(struct reader *reader)
{
    for (size_t i = 0; i < reader->log.marks.count; i++) {
        const struct time_mark *mark = &reader->log.marks.at[i];
        if (find_marks(reader, mark->identifier) != NULL) {
            add_endpoints(reader, mark);
        }
    }
    VECTOR_SORT(&reader->endpoints, compare_endpoints);
    struct endpoint *endpoints = reader->endpoints.at;
    for (size_t first = 0, i = 1; i <= reader->endpoints.count; i++) {
        if (i == reader->endpoints.count ||
            compare_endpoints(&endpoints[first], &endpoints[i]) != 0) {
            pair_series(reader, endpoints + first, i - first);
            first = i;
        }
    }
}

static void add_sample(struct reader *reader, name_id identifier, const struct gpu_sample *sample)
{
    static const char *const quantities[] = {"utilisation (%)", "memory used (MB)"};
    const double values[] = {sample->utilisation_percent, sample->used_mb};
    for (size_t i = 0; i < COUNT_OF(values) && values[i] >= 0; i++) {
        char text[64];
        snprintf(text, sizeof text, "%d.%zu", sample->gpu, i);
        struct track *track = find_track(reader, identifier, TRACK_COUNTER, text);
        if (track != NULL) {
            snprintf(text, sizeof text, "GPU %d %s", sample->gpu, quantities[i]);
            track->name = tracks_name(&reader->builder, text);
            VECTOR_PUSH(&track->samples,
                        (struct sample){sample->clock_ns + reader->log.zone_ns, values[i]});
        }
    }
}

/* A sample names a worker by number. In the log of one worker whose marks carry a name instead,
 * this is that name; else it is empty. */
static name_id sole_named_identifier(const struct mark_log *log)
{
    if (log->marks.count == 0) {
        return NAME_EMPTY;
    }
    const name_id first = log->marks.at[0].identifier;
    int32_t rank = 0;
    bool sole = !parse_rank(names_text(&log->names, first), &rank);
    for (size_t i = 0; sole && i < log->marks.count; i++) {
        sole = log->marks.at[i].identifier == first;
    }
    for (size_t i = 0; sole && i < log->samples.count; i++) {
        sole = log->samples.at[i].worker == log->samples.at[0].worker;
    }
    return sole ? first : NAME_EMPTY;
}

static void add_counters(struct reader *reader)
{
    const size_t known_tracks = reader->builder.detail->tracks.count;
    const name_id sole = sole_named_identifier(&reader->log);
    for (size_t i = 0; i < reader->log.samples.count; i++) {
        const struct gpu_sample *sample = &reader->log.samples.at[i];
        add_sample(reader, sole != NAME_EMPTY ? sole : sample->worker, sample);
    }
    if (reader->builder.detail->tracks.count > known_tracks && !reader->log.zone_known) {
        problems_note(&reader->builder.recording->problems,
                      "no mark tells the time zone of a log's GPU samples, so UTC is assumed");
    }
}

static bool read_time_marks(struct source *source, const struct read_options *options,
                            struct recording *recording, struct error *error)
{
    struct reader reader = {.options = options};
    tracks_open(&reader.builder, source_name(source), recording);
    bool usable = mark_log_read(&reader.log, source, &recording->problems, error);
    if (usable && reader.log.marks.count == 0 && reader.log.samples.count == 0) {
        usable = error_set(error, "%s: no time marks, which look like *name* #rank# $nanoseconds$",
                           reader.builder.file);
    }
    if (usable) {
        add_spans(&reader);
        add_counters(&reader);
        usable = tracks_settle(&reader.builder, error) && tracks_part(&reader.builder, error);
    }
    mark_log_free(&reader.log);
    tracks_close(&reader.builder);
    VECTOR_FREE(&reader.endpoints);
    return usable;
}

const struct format format_time_marks = {
    .name = "time-marks",
    .description = "AReaL or ReaLHF log with time marks",
    .use = FORMAT_TIMED,
    .sniff = mark_log_sniff,
    .read = read_time_marks,
    .many_ranks = true,
    .is_log = true,
};
