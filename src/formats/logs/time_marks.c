/* Logs of AReaL and ReaLHF: a row for each identifier, a span for each pair of marks. */
#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/format.h"
#include "formats/logs/mark_log.h"

#include <string.h>
#include <strings.h>

#define MOST_IDENTIFIERS 100000
/* No log runs this long, so a mark further from the middle one has lost or gained digits. */
#define MOST_DISTANCE_NS (NS_PER_S * 3600 * 24 * 365)

/* One mark as one end of spans of one name. A mark may serve several names. */
struct endpoint {
    const struct time_mark *mark;
    name_id span_name;
    bool opens;
    bool named_by_user; /* its mark also belongs to a pair that the user named */
    bool paired;
};

struct builder {
    struct mark_log log;
    const struct read_options *options;
    struct recording *recording;
    const char *file;
    struct map rows;     /* identifier to index in the recording's ranks */
    struct map counters; /* row and counter name to track */
    VECTOR(struct endpoint) endpoints;
    int64_t middle_ns;
};

static const char *text_of(const struct builder *builder, name_id name)
{
    return names_text(&builder->log.names, name);
}

static bool is_chosen(const struct builder *builder, name_id identifier)
{
    for (size_t i = 0; i < builder->options->identifier_count; i++) {
        if (strcmp(builder->options->identifiers[i], text_of(builder, identifier)) == 0) {
            return true;
        }
    }
    return builder->options->identifier_count == 0;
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

/* The row of an identifier, added if it is new; NULL if it is not wanted. */
static struct rank *row_of(struct builder *builder, name_id identifier)
{
    struct recording *recording = builder->recording;
    const size_t index = map_get(&builder->rows, identifier);
    if (index != MAP_ABSENT) {
        return recording->ranks.at[index];
    }
    if (!is_chosen(builder, identifier)) {
        return NULL;
    }
    if (recording->ranks.count == MOST_IDENTIFIERS) {
        problems_add(&recording->problems, PROBLEM_OVER_LIMIT, builder->file, PROBLEM_NO_OFFSET, 1,
                     "marks of more than %d identifiers", MOST_IDENTIFIERS);
        return NULL;
    }
    map_put(&builder->rows, identifier, recording->ranks.count);
    struct rank *rank = recording_add_rank(recording, builder->file);
    if (!parse_rank(text_of(builder, identifier), &rank->place.rank)) {
        rank->label = names_carry(&rank->names, &builder->log.names, identifier);
        rank->kind = RANK_PROCESS;
    }
    detail_add_track(rank->detail, TRACK_THREAD, "marks", builder->file);
    return rank;
}

/* Adds a span from one mark to another, or an instant if `end` is NULL. */
static void add_event(struct builder *builder, name_id name, const struct time_mark *start,
                      const struct time_mark *end)
{
    struct problems *problems = &builder->recording->problems;
    const int64_t end_ns = end != NULL ? end->time_ns : start->time_ns;
    if (llabs(start->time_ns - builder->middle_ns) > MOST_DISTANCE_NS ||
        llabs(end_ns - builder->middle_ns) > MOST_DISTANCE_NS) {
        problems_add(problems, PROBLEM_ABSURD_TIME, builder->file, start->offset, 1,
                     "%s lies over a year from the other marks", text_of(builder, name));
        return;
    }
    if (end_ns < start->time_ns) {
        problems_add(problems, PROBLEM_NEGATIVE_DURATION, builder->file, start->offset, 1,
                     "%s ends before it starts", text_of(builder, name));
        return;
    }
    struct detail *detail = row_of(builder, start->identifier)->detail;
    struct span span = {.start_ns = start->time_ns,
                        .end_ns = end_ns,
                        .record = RECORD_NONE,
                        .name = names_carry(&detail->names, &builder->log.names, name),
                        .role = ROLE_ANNOTATION};
    if (start->step != UNKNOWN) {
        struct facts facts = FACTS_UNKNOWN;
        facts.step = start->step;
        span.facts = detail_add_facts(detail, &facts);
    }
    struct spans *spans = end != NULL ? &detail->tracks.at[0].spans : &detail->tracks.at[0].marks;
    VECTOR_PUSH(spans, span);
}

/* The length of `name` without `suffix`, or 0 if it has none. */
static size_t stem_length(const char *name, const char *suffix)
{
    const size_t length = strlen(name);
    const size_t cut = strlen(suffix);
    return length > cut && strcasecmp(name + length - cut, suffix) == 0 ? length - cut : 0;
}

/* Adds an endpoint for each of the user's pairs that the mark belongs to. */
static bool add_named_endpoints(struct builder *builder, const struct time_mark *mark)
{
    const char *name = text_of(builder, mark->name);
    bool named = false;
    for (size_t i = 0; i < builder->options->pair_count; i++) {
        const struct mark_pair *pair = &builder->options->pairs[i];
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
        struct endpoint endpoint = {mark, names_intern_text(&builder->log.names, title.bytes),
                                    .named_by_user = opens && closes};
        buffer_free(&title);
        if (closes) {
            VECTOR_PUSH(&builder->endpoints, endpoint);
        }
        if (opens) {
            endpoint.opens = true;
            VECTOR_PUSH(&builder->endpoints, endpoint);
        }
        named = true;
    }
    return named;
}

static void add_endpoints(struct builder *builder, const struct time_mark *mark)
{
    const bool named = add_named_endpoints(builder, mark);
    const char *name = text_of(builder, mark->name);
    const size_t opening = stem_length(name, "_start");
    const size_t stem = opening > 0 ? opening : stem_length(name, "_end");
    if (stem > 0) {
        const name_id span_name = names_intern(&builder->log.names, name, stem);
        VECTOR_PUSH(&builder->endpoints,
                    (struct endpoint){mark, span_name, opening > 0, named, false});
    } else if (!named) {
        add_event(builder, mark->name, mark, NULL);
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
static void pair_series(struct builder *builder, struct endpoint *series, size_t count)
{
    find_paired(series, count);
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        const struct endpoint *endpoint = &series[i];
        if (endpoint->paired && !endpoint->opens) {
            while (!series[start].paired || !series[start].opens) {
                start++;
            }
            add_event(builder, endpoint->span_name, series[start++].mark, endpoint->mark);
        } else if (!endpoint->paired && !endpoint->named_by_user) {
            problems_add(&builder->recording->problems, PROBLEM_UNPAIRED_EVENT, builder->file,
                         endpoint->mark->offset, 1, "the mark %s of identifier %s has no %s",
                         text_of(builder, endpoint->mark->name),
                         text_of(builder, endpoint->mark->identifier),
                         endpoint->opens ? "end" : "start");
        }
    }
}

static int64_t middle_time(const struct mark_log *log)
{
    VECTOR(int64_t) times = {0};
    for (size_t i = 0; i < log->marks.count; i++) {
        VECTOR_PUSH(&times, log->marks.at[i].time_ns);
    }
    VECTOR_SORT(&times, vector_compare_int64);
    const int64_t middle_ns = times.count > 0 ? times.at[times.count / 2] : 0;
    VECTOR_FREE(&times);
    return middle_ns;
}

static void add_spans(struct builder *builder)
{
    builder->middle_ns = middle_time(&builder->log);
    for (size_t i = 0; i < builder->log.marks.count; i++) {
        const struct time_mark *mark = &builder->log.marks.at[i];
        if (row_of(builder, mark->identifier) != NULL) {
            add_endpoints(builder, mark);
        }
    }
    VECTOR_SORT(&builder->endpoints, compare_endpoints);
    struct endpoint *endpoints = builder->endpoints.at;
    for (size_t first = 0, i = 1; i <= builder->endpoints.count; i++) {
        if (i == builder->endpoints.count ||
            compare_endpoints(&endpoints[first], &endpoints[i]) != 0) {
            pair_series(builder, endpoints + first, i - first);
            first = i;
        }
    }
}

static void add_sample(struct builder *builder, name_id identifier, const struct gpu_sample *sample,
                       const char *quantity, double value)
{
    struct rank *rank = row_of(builder, identifier);
    if (rank == NULL || value < 0) {
        return;
    }
    struct buffer name = {0};
    buffer_format(&name, "GPU %d %s", sample->gpu, quantity);
    const uint64_t key = map_key(identifier, names_intern_text(&builder->log.names, name.bytes));
    size_t track = map_get(&builder->counters, key);
    if (track == MAP_ABSENT) {
        track = detail_add_track(rank->detail, TRACK_COUNTER, name.bytes, builder->file);
        map_put(&builder->counters, key, track);
    }
    buffer_free(&name);
    VECTOR_PUSH(&rank->detail->tracks.at[track].samples,
                (struct sample){sample->clock_ns + builder->log.zone_ns, value});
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

static void add_counters(struct builder *builder)
{
    const name_id sole = sole_named_identifier(&builder->log);
    for (size_t i = 0; i < builder->log.samples.count; i++) {
        const struct gpu_sample *sample = &builder->log.samples.at[i];
        const name_id identifier = sole != NAME_EMPTY ? sole : sample->worker;
        add_sample(builder, identifier, sample, "utilisation (%)", sample->utilisation_percent);
        add_sample(builder, identifier, sample, "memory used (MB)", sample->used_mb);
    }
    if (builder->counters.count > 0 && !builder->log.zone_known) {
        problems_note(&builder->recording->problems,
                      "no mark tells the time zone of a log's GPU samples, so UTC is assumed");
    }
}

static bool read_time_marks(struct source *source, const struct read_options *options,
                            struct recording *recording, struct error *error)
{
    struct builder builder = {
        .options = options, .recording = recording, .file = source_name(source)};
    bool usable = mark_log_read(&builder.log, source, &recording->problems, error);
    if (usable && builder.log.marks.count == 0 && builder.log.samples.count == 0) {
        usable = error_set(error, "%s: no time marks, which look like *name* #rank# $nanoseconds$",
                           builder.file);
    }
    if (usable) {
        add_spans(&builder);
        add_counters(&builder);
        for (size_t i = 0; i < recording->ranks.count; i++) {
            detail_sort(recording->ranks.at[i]->detail);
        }
    }
    mark_log_free(&builder.log);
    map_free(&builder.rows);
    map_free(&builder.counters);
    VECTOR_FREE(&builder.endpoints);
    return usable;
}

const struct format format_time_marks = {
    .name = "time-marks",
    .description = "AReaL or ReaLHF log with time marks",
    .use = FORMAT_TIMED,
    .sniff = mark_log_sniff,
    .read = read_time_marks,
};
