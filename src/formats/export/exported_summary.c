#include "formats/export/exported_summary.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "formats/export/exported_words.h"
#include "model/work_span.h"

#include <string.h>

// clang-format off
#define ARGUMENTS(X) \
    X(step) X(kind) X(stage) X(chunk) X(microbatch) X(call) \
    X(order) X(posted_before_ns) X(bytes) X(group) X(peer) X(on_device) \
    X(open_ended) X(label) X(sequence) X(marker) X(carries) X(waited_ns) \
    X(backward_stage) X(backward_microbatch) X(busy_stated)
// clang-format on

/* The arguments of a stated span. Any may be absent. */
struct stated_arguments {
#define X(key) struct json key;
    ARGUMENTS(X)
#undef X
};

struct reader {
    struct rank *rank;
    struct map stated_busy; /* the steps whose busy time is spelled out */
};

int exported_choice(struct json value, const char *const *words)
{
    for (int i = 0; words[i] != NULL; i++) {
        if (json_is(value, words[i])) {
            return i;
        }
    }
    return 0;
}

/* One walk for all the keys, since a reduced job is millions of these. */
static struct stated_arguments read_arguments(struct json object)
{
    struct stated_arguments arguments = {0};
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

static int32_t number_of(struct json value)
{
    const int64_t number = count_of(value);
    return number < INT32_MAX ? (int32_t)number : UNKNOWN;
}

static name_id name_of(struct json value, struct names *names)
{
    if (json_type(value) != JSON_STRING) {
        return NAME_EMPTY;
    }
    struct buffer scratch = {0};
    const name_id id = names_intern_text(names, json_text(value, &scratch));
    buffer_free(&scratch);
    return id;
}

int32_t exported_number(struct json object, const char *key)
{
    return number_of(json_member(object, key));
}

name_id exported_name(struct json object, const char *key, struct names *names)
{
    return name_of(json_member(object, key), names);
}

static struct work read_work(const struct stated_arguments *arguments)
{
    enum work_kind kind = WORK_KIND_COUNT - 1;
    while (kind != WORK_NONE && !json_is(arguments->kind, work_kind_name(kind))) {
        kind--;
    }
    const bool pair = kind == WORK_OVERLAPPED;
    return (struct work){.kind = kind,
                         .stage = number_of(arguments->stage),
                         .chunk = number_of(arguments->chunk),
                         .microbatch = number_of(arguments->microbatch),
                         .backward_stage = pair ? number_of(arguments->backward_stage) : UNKNOWN,
                         .backward_microbatch =
                             pair ? number_of(arguments->backward_microbatch) : UNKNOWN};
}

static bool read_item(struct rank *rank, struct span *span,
                      const struct stated_arguments *arguments, int64_t step)
{
    const struct work work = read_work(arguments);
    if (work.kind == WORK_NONE) {
        return false;
    }
    const int64_t waited_ns = quantity_max(count_of(arguments->waited_ns), 0);
    span->span_class = (uint8_t)work_span_class(work.kind);
    VECTOR_PUSH(&rank->items, (struct work_item){.work = work,
                                                 .start_ns = span->start_ns,
                                                 .end_ns = span->end_ns,
                                                 .busy_ns = quantity_max(
                                                     span->end_ns - span->start_ns - waited_ns, 0),
                                                 .step = step,
                                                 .name = name_of(arguments->label, &rank->names)});
    return true;
}

static void read_call(struct rank *rank, struct span *span,
                      const struct stated_arguments *arguments, int64_t step)
{
    int64_t lead_ns = 0;
    json_integer(arguments->posted_before_ns, &lead_ns);
    lead_ns = quantity_min(quantity_max(lead_ns, -TIME_LIMIT_NS), TIME_LIMIT_NS);
    const struct stated_arguments carries = read_arguments(arguments->carries);
    const int32_t group = number_of(arguments->group);
    const struct call call = {
        .kind = (enum call_kind)exported_choice(arguments->call, exported_call_kinds),
        .start_ns = span->start_ns,
        .end_ns = span->end_ns,
        .posted_ns = span->start_ns - lead_ns,
        .step = step,
        .bytes = count_of(arguments->bytes),
        .sequence = count_of(arguments->sequence),
        .record = span->record,
        .operation = operation_in_name(names_text(&rank->detail->names, span->name)),
        .name = names_carry(&rank->names, &rank->detail->names, span->name),
        .marker = name_of(arguments->marker, &rank->names),
        .group = (size_t)group < rank->groups.count ? group : UNKNOWN,
        .peer = number_of(arguments->peer),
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

static enum stated_row row_of(const struct detail *detail, const struct span *span)
{
    enum stated_row row = 0;
    while (row < STATED_ROW_COUNT &&
           (stated_rows[row].role != span->role ||
            (span->role == ROLE_SUMMARY_BUSY &&
             strcmp(names_text(&detail->names, span->name), stated_rows[row].title) != 0))) {
        row++;
    }
    return row;
}

static bool read_span(struct reader *reader, struct span *span)
{
    struct rank *rank = reader->rank;
    const enum stated_row row = row_of(rank->detail, span);
    if (row == STATED_ROW_COUNT) {
        return false;
    }
    span->span_class = (uint8_t)stated_rows[row].span_class;
    /* The rank is ours to change; only the accessor is shared with the writer. */
    struct intervals *set = (struct intervals *)stated_row_set(rank, row);
    if (set != NULL) {
        intervals_add(set, span_interval(span));
        return true;
    }
    const name_id extra = detail_facts(rank->detail, span)->extra;
    const struct stated_arguments all = read_arguments((struct json){
        names_text(&rank->detail->names, extra), names_length(&rank->detail->names, extra)});
    const struct stated_arguments *arguments = &all;
    int64_t number = 0;
    if (!json_integer(arguments->step, &number)) {
        return false;
    }
    struct rank_step *step = rank_ensure_step(rank, number);
    if (row == STATED_STEPS) {
        step->extent = span_interval(span);
        if (json_is_true(arguments->busy_stated)) {
            map_put(&reader->stated_busy, (uint64_t)number, 0);
        }
    } else if (row == STATED_BUSY) {
        intervals_add(&step->busy, span_interval(span));
    } else if (row == STATED_CALLS) {
        read_call(rank, span, arguments, number);
    }
    return row != STATED_ITEMS || read_item(rank, span, arguments, number);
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
        if (map_get(&reader->stated_busy, (uint64_t)item->step) == MAP_ABSENT) {
            intervals_add(&rank_ensure_step(rank, item->step)->busy,
                          (struct interval){item->start_ns, item->end_ns});
        }
    }
    for (size_t i = 0; i < rank->steps.count; i++) {
        struct rank_step *step = &rank->steps.at[i];
        if (map_get(&reader->stated_busy, (uint64_t)step->number) == MAP_ABSENT) {
            step->busy = stated_usual_busy(rank, &step->busy);
        }
        intervals_merge(&step->busy);
        step->extent =
            interval_cover(step->extent, intervals_extent(&step->busy, INTERVAL_EVERYTHING));
        rank->extent = interval_cover(rank->extent, step->extent);
    }
}

void exported_summary_read(struct rank *rank, struct problems *problems)
{
    struct reader reader = {.rank = rank};
    for (size_t i = 0; i < rank->detail->tracks.count; i++) {
        const struct spans *spans = &rank->detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count; j++) {
            struct span *span = &spans->at[j];
            if (span->role >= ROLE_SUMMARY_ITEM && !read_span(&reader, span)) {
                problems_add(problems, PROBLEM_BAD_RECORD, rank_file(rank, 0),
                             (int64_t)span->record, 1,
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
    map_free(&reader.stated_busy);
}
