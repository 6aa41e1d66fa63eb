/* Megatron's pipeline timer: one flat object, from keys such as "forward-3-start" or, interleaved,
 * "forward-1-19-start" (chunk, then microbatch) to milliseconds since a barrier. */
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/format.h"
#include "formats/json_file.h"
#include "formats/tracks.h"

#include <string.h>
#include <strings.h>

#define NO_TIME INT64_MIN
#define NUMBER_LIMIT 100000000
#define MOST_QUOTED_BYTES 80
#define USUAL_WORKS 256
#define TOTAL_KEY "total-execution-time"

enum side { SIDE_START, SIDE_END };

struct timed_work {
    enum work_kind kind;
    int32_t chunk;
    int32_t microbatch;
    int64_t times_ns[2]; /* by side */
    int64_t offset;      /* of its first key */
};

struct reader {
    const char *file;
    struct problems *problems;
    VECTOR(struct timed_work) works;
    struct map indices;       /* of the first works, by identity */
    uint64_t first_unseen[2]; /* for each kind, an identity above all so far */
};

/* `word` is lower-case letters and dashes, and the text may be in any case. */
static inline bool take_word(struct json *text, const char *word, size_t length)
{
    if (text->length < length) {
        return false;
    }
    if (memcmp(text->bytes, word, length) != 0 &&
        ((text->bytes[0] | ' ') != word[0] || strncasecmp(text->bytes, word, length) != 0)) {
        return false;
    }
    *text = (struct json){text->bytes + length, text->length - length};
    return true;
}

#define TAKE_WORD(text, literal) take_word(text, literal, sizeof(literal) - 1)

/* Digits and the dash after them. */
static bool take_number(struct json *text, int32_t *number)
{
    size_t length = 0;
    int32_t value = 0;
    for (; length < text->length && text->bytes[length] != '-'; length++) {
        const int digit = text->bytes[length] - '0';
        if (digit < 0 || digit > 9 || value >= NUMBER_LIMIT) {
            return false;
        }
        value = value * 10 + digit;
    }
    if (length == 0 || length == text->length) {
        return false;
    }
    *number = value;
    *text = (struct json){text->bytes + length + 1, text->length - length - 1};
    return true;
}

static bool parse_key(struct json key, struct timed_work *work, enum side *side)
{
    struct json text = {key.bytes + 1, key.length - 2};
    work->kind = TAKE_WORD(&text, "forward-")    ? WORK_FORWARD
                 : TAKE_WORD(&text, "backward-") ? WORK_BACKWARD
                                                 : WORK_NONE;
    if (work->kind == WORK_NONE || !take_number(&text, &work->chunk)) {
        return false;
    }
    if (!take_number(&text, &work->microbatch)) {
        work->microbatch = work->chunk;
        work->chunk = UNKNOWN;
    }
    *side = TAKE_WORD(&text, "end") ? SIDE_END : SIDE_START;
    return (*side == SIDE_END || TAKE_WORD(&text, "start")) && text.length == 0;
}

static bool sniff_event_times(const struct file_head *head)
{
    struct key_walk walk = key_walk_start(head);
    struct json key;
    for (int seen = 0; seen < 8 && key_walk_next(&walk, &key) && walk.depth == 1; seen++) {
        struct timed_work work;
        enum side side;
        if (parse_key(key, &work, &side)) {
            return true;
        }
    }
    return false;
}

static uint64_t identity(const struct timed_work *work)
{
    return map_key((uint32_t)(work->chunk + 1) * 2 + (work->kind == WORK_BACKWARD),
                   (uint32_t)work->microbatch);
}

/* Megatron writes each kind in rising order with the end after the start, which needs no index. */
static struct timed_work *find_work(struct reader *reader, const struct timed_work *wanted)
{
    const uint64_t key = identity(wanted);
    uint64_t *unseen = &reader->first_unseen[wanted->kind == WORK_BACKWARD];
    if (key >= *unseen) {
        *unseen = key + 1;
    } else if (identity(&VECTOR_LAST(&reader->works)) == key) {
        return &VECTOR_LAST(&reader->works);
    } else {
        for (size_t i = reader->indices.count; i < reader->works.count; i++) {
            map_put(&reader->indices, identity(&reader->works.at[i]), i);
        }
        const size_t index = map_get(&reader->indices, key);
        if (index != MAP_ABSENT) {
            return &reader->works.at[index];
        }
    }
    VECTOR_PUSH(&reader->works, *wanted);
    return &VECTOR_LAST(&reader->works);
}

static bool reject(struct reader *reader, enum problem_kind kind, struct json key, uint64_t offset,
                   const char *why)
{
    problems_add(reader->problems, kind, reader->file, (int64_t)offset, 1, "%.*s %s",
                 (int)quantity_min((int64_t)key.length, MOST_QUOTED_BYTES), key.bytes, why);
    return true;
}

static bool read_member(void *context, struct json key, struct json value, uint64_t offset)
{
    struct reader *reader = context;
    struct timed_work wanted = {.times_ns = {NO_TIME, NO_TIME}, .offset = (int64_t)offset};
    enum side side;
    if (!parse_key(key, &wanted, &side)) {
        return json_is_any_case(key, TOTAL_KEY) ||
               reject(reader, PROBLEM_BAD_RECORD, key, offset, "names no forward or backward");
    }
    int64_t time_ns = 0;
    if (!json_decimal(value, 6, &time_ns)) {
        return reject(reader, PROBLEM_BAD_RECORD, key, offset, "is not a number of milliseconds");
    }
    if (time_ns < -TIME_LIMIT_NS || time_ns > TIME_LIMIT_NS) {
        return reject(reader, PROBLEM_ABSURD_TIME, key, offset, "is over a century from zero");
    }
    struct timed_work *work = find_work(reader, &wanted);
    if (work->times_ns[side] != NO_TIME) {
        return reject(reader, PROBLEM_BAD_RECORD, key, offset, "comes twice; the first is kept");
    }
    work->times_ns[side] = time_ns;
    return true;
}

/* Up to twelve digits, a point and any more, as nanoseconds. NULL for any other number. */
static const char *take_plain_time(const char *at, int64_t *time_ns)
{
    const char *first = at;
    int64_t value = 0;
    for (; json_is_digit(*at) && at - first < 12; at++) {
        value = value * 10 + (*at - '0');
    }
    if (at == first || (*first == '0' && at - first > 1) || *at++ != '.' || !json_is_digit(*at)) {
        return NULL;
    }
    for (int place = 0; place < 6; place++) {
        value = value * 10 + (json_is_digit(*at) ? *at++ - '0' : 0);
    }
    *time_ns = value + (*at >= '5' && *at <= '9');
    while (json_is_digit(*at)) {
        at++;
    }
    return at;
}

/* A member just as Python writes it, in terminated text. Returns what follows it, or NULL. */
static const char *take_plain_member(struct reader *reader, const char *text, const char *at,
                                     const char *end)
{
    const char *close = *at == '"' ? memchr(at + 1, '"', (size_t)(end - at - 1)) : NULL;
    int64_t time_ns = 0;
    const char *after = close != NULL && close[1] == ':'
                            ? take_plain_time(json_skip_space(close + 2, end), &time_ns)
                            : NULL;
    if (after == NULL) {
        return NULL;
    }
    const struct json key = {at, (size_t)(close + 1 - at)};
    struct timed_work wanted = {.times_ns = {NO_TIME, NO_TIME}, .offset = at - text};
    enum side side;
    if (!parse_key(key, &wanted, &side)) {
        return json_is(key, TOTAL_KEY) ? after : NULL;
    }
    int64_t *kept_ns = &find_work(reader, &wanted)->times_ns[side];
    const bool repeated = *kept_ns != NO_TIME;
    *kept_ns = time_ns;
    return repeated ? NULL : after;
}

/* A job has thousands of these small files, so one that is flawless skips the JSON scanner. */
static bool read_plain(struct reader *reader, const char *text, size_t length)
{
    const char *end = text + length;
    const char *at = json_skip_space(text, end);
    for (char before = '{'; *at == before; before = ',') {
        at = take_plain_member(reader, text, json_skip_space(at + 1, end), end);
        if (at == NULL) {
            return false;
        }
        at = json_skip_space(at, end);
    }
    return reader->works.count > 0 && *at == '}' && json_skip_space(at + 1, end) == end;
}

static bool read_times(struct reader *reader, struct source *source, struct error *error)
{
    const char *text = NULL;
    size_t length = 0;
    if (!source_peek(source, &text, &length, error)) {
        return false;
    }
    if (length < SOURCE_PEEK_BYTES && read_plain(reader, text, length)) {
        /* Only bytes that are read count as progress, and only their end tells of damage. */
        char *bytes = memory_resize(NULL, length + 1, 1);
        const bool read = source_read(source, bytes, length + 1, &length, error);
        json_file_report_end(source, length, reader->problems);
        free(bytes);
        return read;
    }
    reader->works.count = reader->first_unseen[0] = reader->first_unseen[1] = 0;
    map_free(&reader->indices);
    const struct json_visitor visitor = {.member = read_member, .context = reader};
    return json_file_read(source, &visitor, reader->problems, error);
}

static bool is_sound(struct reader *reader, const struct timed_work *timed, struct work work)
{
    const int64_t *times_ns = timed->times_ns;
    if (times_ns[SIDE_START] == NO_TIME || times_ns[SIDE_END] == NO_TIME) {
        problems_add(reader->problems, PROBLEM_UNPAIRED_EVENT, reader->file, timed->offset, 1,
                     "%s has no %s", work_label(&work).text,
                     times_ns[SIDE_END] == NO_TIME ? "end" : "start");
        return false;
    }
    if (times_ns[SIDE_END] < times_ns[SIDE_START]) {
        problems_add(reader->problems, PROBLEM_NEGATIVE_DURATION, reader->file, timed->offset, 1,
                     "%s ends before it starts", work_label(&work).text);
        return false;
    }
    return true;
}

/* Returns how many spans it added. */
static size_t add_spans(struct reader *reader, struct track_builder *builder)
{
    struct detail *detail = builder->detail;
    const name_id forward = names_intern_text(&detail->names, "forward");
    const name_id backward = names_intern_text(&detail->names, "backward");
    const size_t track =
        tracks_find(builder, TRACK_THREAD, NAME_EMPTY, tracks_name(builder, "pipeline"));
    struct spans *spans = &detail->tracks.at[track].spans;
    VECTOR_RESERVE(spans, reader->works.count);
    VECTOR_RESERVE(&detail->facts, reader->works.count);
    struct facts facts = FACTS_UNKNOWN;
    for (size_t i = 0; i < reader->works.count; i++) {
        const struct timed_work *work = &reader->works.at[i];
        facts.work.kind = work->kind;
        facts.work.chunk = work->chunk;
        facts.work.microbatch = work->microbatch;
        if (is_sound(reader, work, facts.work)) {
            detail_add_span(
                detail, spans,
                &(struct span_fields){.start_ns = work->times_ns[SIDE_START],
                                      .end_ns = work->times_ns[SIDE_END],
                                      .record = RECORD_NONE,
                                      .name = work->kind == WORK_FORWARD ? forward : backward,
                                      .facts = detail_add_facts(detail, &facts),
                                      .role = ROLE_ANNOTATION});
        }
    }
    return spans->count;
}

static bool read_event_times(struct source *source, const struct read_options *options,
                             struct recording *recording, struct error *error)
{
    (void)options;
    struct reader reader = {.file = source_name(source), .problems = &recording->problems};
    VECTOR_RESERVE(&reader.works, USUAL_WORKS);
    struct track_builder builder;
    tracks_open(&builder, reader.file, recording);
    const bool usable =
        read_times(&reader, source, error) &&
        (add_spans(&reader, &builder) > 0 ||
         error_set(error, "%s: no forward or backward has both a start and an end time",
                   reader.file)) &&
        tracks_settle(&builder, error) && tracks_part(&builder, error);
    if (recording->ranks.count > 0) {
        recording->ranks.at[0]->time_base = TIME_FROM_ZERO;
    }
    tracks_close(&builder);
    VECTOR_FREE(&reader.works);
    map_free(&reader.indices);
    return usable;
}

const struct format format_event_times = {
    .name = "event-times",
    .description = "Megatron-LM pipeline timer (event_times)",
    .use = FORMAT_TIMED,
    .sniff = sniff_event_times,
    .read = read_event_times,
};
