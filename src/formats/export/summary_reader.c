#include "formats/export/summary_reader.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "formats/export/stored_words.h"
#include "io/json.h"

#include <string.h>

/* Groups are stored as runs, so a few bytes could otherwise ask for any amount of memory. */
#define MOST_GROUP_MEMBERS (1 << 20)

// clang-format off
#define ARGUMENTS(X) \
    X(step) X(kind) X(stage) X(chunk) X(microbatch) X(call) \
    X(order) X(posted_before_ns) X(bytes) X(group) X(peer) X(on_device) \
    X(open_ended) X(label) X(sequence) X(marker) X(carries) X(waited_ns) \
    X(backward_stage) X(backward_microbatch) X(busy_stated)
// clang-format on

/* The arguments of a summary span. Any may be absent. */
struct summary_arguments {
#define X(key) struct json key;
    ARGUMENTS(X)
#undef X
};

struct reader {
    struct rank *rank;
    struct map listed_busy; /* the steps whose busy time is spelled out */
};

/* The position of a string in a list that ends with NULL; 0 if it is not there. */
static int choice_of(struct json value, const char *const *words)
{
    for (int i = 0; words[i] != NULL; i++) {
        if (json_is(value, words[i])) {
            return i;
        }
    }
    return 0;
}

/* One walk for all the keys, since a reduced job is millions of these. */
static struct summary_arguments read_arguments(struct json object)
{
    struct summary_arguments arguments = {0};
    const struct {
        const char *quoted;
        size_t length;
        struct json *value;
    } slots[] = {
#define X(key) {"\"" #key "\"", sizeof #key + 1, &arguments.key},
        ARGUMENTS(X)
#undef X
    };
    struct json_cursor cursor = json_enter(object);
    for (struct json key, value; json_next_member(&cursor, &key, &value);) {
        for (size_t i = 0; i < COUNT_OF(slots); i++) {
            if (key.length == slots[i].length &&
                memcmp(key.bytes, slots[i].quoted, key.length) == 0) {
                *slots[i].value = value;
                break;
            }
        }
    }
    return arguments;
}

static int64_t count_of(struct json value)
{
    int64_t number = UNKNOWN;
    json_integer(value, &number);
    return quantity_max(number, UNKNOWN);
}

static struct work read_work(const struct summary_arguments *arguments)
{
    enum work_kind kind = WORK_KIND_COUNT - 1;
    while (kind != WORK_NONE && !json_is(arguments->kind, work_kind_name(kind))) {
        kind--;
    }
    const bool pair = kind == WORK_OVERLAPPED;
    return (struct work){.kind = kind,
                         .stage = json_index(arguments->stage),
                         .chunk = json_index(arguments->chunk),
                         .microbatch = json_index(arguments->microbatch),
                         .backward_stage = pair ? json_index(arguments->backward_stage) : UNKNOWN,
                         .backward_microbatch =
                             pair ? json_index(arguments->backward_microbatch) : UNKNOWN};
}

static bool read_item(struct rank *rank, struct span *span,
                      const struct summary_arguments *arguments, int64_t step)
{
    const struct work work = read_work(arguments);
    if (!json_is(arguments->kind, work_kind_name(work.kind))) {
        return false;
    }
    const int64_t waited_ns = quantity_max(count_of(arguments->waited_ns), 0);
    span->span_class = span_class_of_work(work.kind);
    VECTOR_PUSH(&rank->items,
                (struct work_item){.work = work,
                                   .start_ns = span->start_ns,
                                   .end_ns = span_end_ns(span),
                                   .busy_ns = quantity_max(span_length_ns(span) - waited_ns, 0),
                                   .step = step,
                                   .name = json_name(arguments->label, &rank->names),
                                   .undoes = UNKNOWN});
    return true;
}

static void read_call(struct rank *rank, struct span *span,
                      const struct summary_arguments *arguments, int64_t step)
{
    int64_t lead_ns = 0;
    json_integer(arguments->posted_before_ns, &lead_ns);
    lead_ns = quantity_min(quantity_max(lead_ns, -TIME_LIMIT_NS), TIME_LIMIT_NS);
    const struct summary_arguments carries = read_arguments(arguments->carries);
    const int32_t group = json_index(arguments->group);
    const struct call call = {.kind = (enum call_kind)choice_of(arguments->call, stored_call_kinds),
                              .start_ns = span->start_ns,
                              .end_ns = span_end_ns(span),
                              .posted_ns = span->start_ns - lead_ns,
                              .step = step,
                              .bytes = count_of(arguments->bytes),
                              .sequence = count_of(arguments->sequence),
                              .record = span_record(span),
                              .operation =
                                  operation_in_name(names_text(&rank->detail->names, span->name)),
                              .name = names_carry(&rank->names, &rank->detail->names, span->name),
                              .marker = json_name(arguments->marker, &rank->names),
                              .group = (size_t)group < rank->groups.count ? group : UNKNOWN,
                              .peer = json_index(arguments->peer),
                              .carries = read_work(&carries),
                              .on_device = json_is_true(arguments->on_device),
                              .open_ended = json_is_true(arguments->open_ended),
                              /* Holds the position until the calls are back in order. */
                              .transfer_ns = count_of(arguments->order)};
    if (call.kind == CALL_COLLECTIVE || call.kind == CALL_WAIT) {
        span->span_class = call.kind == CALL_WAIT ? CLASS_WAIT : CLASS_COLLECTIVE;
    }
    VECTOR_PUSH(&rank->calls, call);
}

static enum summary_row row_of(const struct detail *detail, const struct span *span)
{
    enum summary_row row = 0;
    while (row < SUMMARY_ROW_COUNT &&
           (summary_rows[row].role != span->role ||
            (span->role == ROLE_SUMMARY_BUSY &&
             strcmp(names_text(&detail->names, span->name), summary_rows[row].title) != 0))) {
        row++;
    }
    return row;
}

static bool read_span(struct reader *reader, struct span *span)
{
    struct rank *rank = reader->rank;
    const enum summary_row row = row_of(rank->detail, span);
    if (row == SUMMARY_ROW_COUNT) {
        return false;
    }
    span->span_class = summary_rows[row].span_class;
    /* The rank is ours to change; only the accessor is shared with the writer. */
    struct intervals *set = (struct intervals *)summary_row_set(rank, row);
    if (set != NULL) {
        intervals_add(set, span_interval(span));
        return true;
    }
    const name_id extra = detail_facts(rank->detail, span)->extra;
    const struct summary_arguments arguments = read_arguments((struct json){
        names_text(&rank->detail->names, extra), names_length(&rank->detail->names, extra)});
    int64_t number = 0;
    if (!json_integer(arguments.step, &number)) {
        return false;
    }
    struct rank_step *step = rank_ensure_step(rank, number);
    if (row == SUMMARY_STEPS) {
        step->extent = span_interval(span);
        if (json_is_true(arguments.busy_stated)) {
            map_put(&reader->listed_busy, (uint64_t)number, 0);
        }
    } else if (row == SUMMARY_BUSY) {
        intervals_add(&step->busy, span_interval(span));
    } else if (row == SUMMARY_CALLS) {
        read_call(rank, span, &arguments, number);
    }
    return row != SUMMARY_ITEMS || read_item(rank, span, &arguments, number);
}

static int compare_orders(const void *a, const void *b)
{
    return COMPARE(((const struct call *)a)->transfer_ns, ((const struct call *)b)->transfer_ns);
}

static void settle_steps(const struct reader *reader)
{
    struct rank *rank = reader->rank;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (map_get(&reader->listed_busy, (uint64_t)item->step) == MAP_ABSENT) {
            intervals_add(&rank_ensure_step(rank, item->step)->busy,
                          (struct interval){item->start_ns, item->end_ns});
        }
    }
    for (size_t i = 0; i < rank->steps.count; i++) {
        struct rank_step *step = &rank->steps.at[i];
        if (map_get(&reader->listed_busy, (uint64_t)step->number) == MAP_ABSENT) {
            step->busy = summary_usual_busy(rank, &step->busy);
        }
        intervals_merge(&step->busy);
        step->extent =
            interval_cover(step->extent, intervals_extent(&step->busy, INTERVAL_EVERYTHING));
        rank->extent = interval_cover(rank->extent, step->extent);
    }
}

/* Takes a rank whose groups are read. Sets its items, calls, steps and sets of intervals, and the
 * classes of the summary spans. */
static void read_summary(struct rank *rank, struct problems *problems)
{
    struct reader reader = {.rank = rank};
    for (size_t i = 0; i < rank->detail->tracks.count; i++) {
        const struct spans *spans = &rank->detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count; j++) {
            struct span *span = &spans->at[j];
            if (span->role >= ROLE_SUMMARY_ITEM && !read_span(&reader, span)) {
                problems_add(problems, PROBLEM_BAD_RECORD, rank_file(rank, 0),
                             (int64_t)span_record(span), 1,
                             "an exported span lacks the arguments that say what it is");
            }
        }
    }
    for (size_t i = 0; i < RANK_SET_COUNT; i++) {
        intervals_merge(rank_set(rank, i));
    }
    rank_sort_items(rank);
    VECTOR_SORT(&rank->calls, compare_orders);
    settle_steps(&reader);
    map_free(&reader.listed_busy);
}

bool summary_read_header(struct json header, const char *file, struct recording *recording,
                         struct error *error)
{
    const int32_t version = json_index(json_member(header, "format_version"));
    if (version > EXPORT_FORMAT_VERSION) {
        return error_set(error,
                         "%s: exported by a newer rankline, in format %d; this one reads up to "
                         "format %d",
                         file, version, EXPORT_FORMAT_VERSION);
    }
    if (version < 1) {
        return error_set(error, "%s: its \"%s\" key has no format_version", file, EXPORT_KEY);
    }
    const int nature = choice_of(json_member(header, "nature"), stored_natures);
    recording->simulated = nature != JOB_MEASURED;
    recording->predicted = nature == JOB_PREDICTED;
    recording->synthetic |= json_is_true(json_member(header, "synthetic"));
    if (json_index(json_member(header, "problems")) > 0) {
        problems_note(&recording->problems, "the traces that this was exported from had problems, "
                                            "and what they lost is missing here too");
    }
    struct json_cursor cursor = json_enter(json_member(header, "sources"));
    for (struct json source; json_next_element(&cursor, &source);) {
        json_name(source, &recording->sources);
    }
    return true;
}

enum span_role summary_role(const char *category)
{
    for (size_t i = 0; i < SUMMARY_ROW_COUNT; i++) {
        if (strcmp(summary_rows[i].category, category) == 0) {
            return summary_rows[i].role;
        }
    }
    return ROLE_PLAIN;
}

/* Members come in runs of first, count and stride. False if they pass `*allowed` in number. */
static bool read_members(struct json runs, struct process_group *group, int64_t *allowed)
{
    struct json_cursor cursor = json_enter(runs);
    for (struct json run; json_next_element(&cursor, &run);) {
        int64_t fields[3] = {0};
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            if (!json_integer(json_element(run, i), &fields[i]) || fields[i] < INT32_MIN ||
                fields[i] > INT32_MAX) {
                return false;
            }
        }
        if (fields[1] < 0 || fields[1] > *allowed) {
            return false;
        }
        *allowed -= fields[1];
        for (int64_t i = 0; i < fields[1]; i++) {
            VECTOR_PUSH(&group->members, (int32_t)(fields[0] + i * fields[2]));
        }
    }
    return true;
}

static void read_groups(struct json list, struct rank *rank, struct problems *problems)
{
    for (size_t i = 0; i < rank->groups.count; i++) {
        VECTOR_FREE(&rank->groups.at[i].members);
    }
    rank->groups.count = 0;
    int64_t allowed = MOST_GROUP_MEMBERS;
    struct json_cursor cursor = json_enter(list);
    for (struct json object; json_next_element(&cursor, &object);) {
        struct process_group group = {
            .name = json_name(json_member(object, "name"), &rank->names),
            .description = json_name(json_member(object, "description"), &rank->names)};
        if (!read_members(json_member(object, "members"), &group, &allowed)) {
            VECTOR_FREE(&group.members);
            problems_add(
                problems, PROBLEM_BAD_HEADER, rank_file(rank, 0), PROBLEM_NO_OFFSET, 1,
                "the members of a process group are malformed, or more than %s for one rank",
                quantity_count(MOST_GROUP_MEMBERS).text);
        }
        VECTOR_PUSH(&rank->groups, group);
    }
}

static void free_track(struct track *track)
{
    VECTOR_FREE(&track->spans);
    VECTOR_FREE(&track->marks);
    VECTOR_FREE(&track->samples);
}

struct row {
    int64_t first_tid;
    int64_t lanes;
    struct json object;
    size_t track; /* the first one seen of its lanes, or SIZE_MAX */
};

static int compare_tid_to_row(const void *key, const void *element)
{
    const int64_t tid = *(const int64_t *)key;
    const struct row *row = element;
    return tid < row->first_tid ? -1 : tid >= row->first_tid + row->lanes;
}

/* Spans that overlap were spread over several tids, for Perfetto's sake. Joins them again. */
static void join_lanes(struct json list, struct detail *detail)
{
    VECTOR(struct row) rows = {0};
    VECTOR_RESERVE(&rows, 1);
    struct json_cursor cursor = json_enter(list);
    for (struct json object; json_next_element(&cursor, &object);) {
        VECTOR_PUSH(&rows,
                    (struct row){json_index(json_member(object, "tid")),
                                 json_index(json_member(object, "lanes")), object, SIZE_MAX});
    }
    size_t kept = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        struct track track = detail->tracks.at[i];
        int64_t tid = 0;
        struct row *row = NULL;
        if (track.kind != TRACK_COUNTER &&
            quantity_parse_integer(names_text(&detail->names, track.thread),
                                   names_length(&detail->names, track.thread), &tid)) {
            row = bsearch(&tid, rows.at, rows.count, sizeof *rows.at, compare_tid_to_row);
        }
        if (row != NULL && row->track != SIZE_MAX) {
            struct track *whole = &detail->tracks.at[row->track];
            VECTOR_APPEND(&whole->spans, track.spans.at, track.spans.count);
            VECTOR_APPEND(&whole->marks, track.marks.at, track.marks.count);
            free_track(&track);
            continue;
        }
        if (row != NULL) {
            row->track = kept;
            track.name = json_name(json_member(row->object, "name"), &detail->names);
            track.kind =
                (enum track_kind)choice_of(json_member(row->object, "kind"), stored_track_kinds);
        }
        detail->tracks.at[kept++] = track;
    }
    detail->tracks.count = kept;
    detail_sort(detail);
    VECTOR_FREE(&rows);
}

void summary_read_rank(struct json object, struct rank *rank, struct problems *problems)
{
    rank->has_summary = true;
    rank->place = (struct place){.rank = json_index(json_member(object, "rank")),
                                 .pp_rank = json_index(json_member(object, "pp_rank")),
                                 .dp_rank = json_index(json_member(object, "dp_rank")),
                                 .tp_rank = json_index(json_member(object, "tp_rank")),
                                 .cp_rank = json_index(json_member(object, "cp_rank"))};
    rank->world_size = json_index(json_member(object, "world_size"));
    rank->pp_size = json_index(json_member(object, "pp_size"));
    rank->chunks = json_index(json_member(object, "chunks"));
    rank->device_number = json_index(json_member(object, "device"));
    rank->host = json_name(json_member(object, "host"), &rank->names);
    rank->label = json_name(json_member(object, "label"), &rank->names);
    rank->timing = json_is_true(json_member(object, "timeless")) ? TIMING_NONE : TIMING_RUNS;
    rank->kind = json_is_true(json_member(object, "is_worker"))    ? RANK_WORKER
                 : json_is_true(json_member(object, "is_process")) ? RANK_PROCESS
                                                                   : RANK_OF_JOB;
    rank->time_base =
        (enum time_base)choice_of(json_member(object, "time_base"), stored_time_bases);
    rank->numbering =
        (enum numbering)choice_of(json_member(object, "numbering"), stored_numberings);
    rank->busy_from = BUSY_LABELS;
    while (rank->busy_from != BUSY_NONE &&
           !json_is(json_member(object, "busy_from"), busy_source_name(rank->busy_from))) {
        rank->busy_from--;
    }
    read_groups(json_member(object, "groups"), rank, problems);
    join_lanes(json_member(object, "rows"), rank->detail);
    read_summary(rank, problems);

    struct interval extent;
    if (json_integer(json_member(object, "first_ns"), &extent.start_ns) &&
        json_integer(json_member(object, "last_ns"), &extent.end_ns) &&
        extent.start_ns >= -TIME_LIMIT_NS && extent.start_ns <= extent.end_ns &&
        extent.end_ns <= TIME_LIMIT_NS) {
        rank->extent = interval_cover(rank->extent, extent);
    }
}
