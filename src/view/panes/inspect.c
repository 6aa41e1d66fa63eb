#include "view/panes/inspect.h"

#include "base/memory.h"
#include "base/text.h"
#include "io/json.h"
#include "model/self_time.h"
#include "model/span_name.h"
#include "view/navigate/describe.h"
#include "view/navigate/follow.h"
#include "view/navigate/open_ranks.h"

#include <string.h>

/* More would be a table, which the other panes have once they are limited to the selection. */
enum { MOST_NAMES = 5, MOST_ALIKE = 12 };

/* An argument with a longer name does not push the others' values away. */
enum { MOST_ALIGNED_COLUMNS = 24 };

struct inspecting {
    struct selection selection; /* whose job is not the task's to touch */
    size_t *readers; /* of the held lanes, which keep the next three in memory; NULL for an item */
    const struct lanes *lanes;
    const struct track *track;
    const struct span *span;
    struct page *page; /* whose head collects the lines */
    struct buffer text;
};

static void put_field(struct inspecting *inspecting, const char *label)
{
    if (inspecting->text.length > 0) {
        page_add_field(inspecting->page, &inspecting->page->head, THEME_DIM, label,
                       inspecting->text.bytes);
    }
    buffer_cut(&inspecting->text, 0);
}

/* Ends the field with a span's name, cut to what is left of the line. */
static void put_fitted_name(struct inspecting *inspecting, const char *label,
                            const struct detail *detail, const struct span *span)
{
    struct buffer name = {0};
    describe_span_name(&name, detail, span, DESCRIBE_BRIEF);
    const int64_t room =
        inspecting->page->columns - PAGE_LABEL_COLUMNS - (int64_t)inspecting->text.length;
    span_name_add_fitted(&inspecting->text, buffer_text(&name),
                         (size_t)quantity_max(room, PAGE_LABEL_COLUMNS), inspecting->page->ascii);
    put_field(inspecting, label);
    buffer_free(&name);
}

static void put_self_time(struct inspecting *inspecting)
{
    const struct track *track = inspecting->track;
    const int64_t length_ns = span_length_ns(inspecting->span);
    if (inspecting->lanes->list.at[inspecting->selection.lane].kind == LANE_MARKS ||
        length_ns == 0) {
        return;
    }
    const int64_t self_ns =
        self_time_of_span(track, (size_t)(inspecting->span - track->spans.at)).self_ns;
    buffer_format(&inspecting->text, "%s (%s)", quantity_time(self_ns).text,
                  quantity_share((double)self_ns / (double)length_ns).text);
    put_field(inspecting, "self time");
}

/* A kernel's stack is that of its launch, to which this moves the place in the lanes. */
static void put_launch(struct inspecting *inspecting, size_t *lane, size_t *entry)
{
    const struct detail *detail = inspecting->lanes->detail;
    const struct span *span = inspecting->span;
    size_t track = 0;
    const struct span *other = follow_find_launch(detail, span, &track);
    if (other == NULL) {
        return;
    }
    const int64_t later_ns = other->start_ns - span->start_ns;
    describe_span_name(&inspecting->text, detail, other, DESCRIBE_BRIEF);
    buffer_format(&inspecting->text, ", %s %s, on %s", quantity_time(llabs(later_ns)).text,
                  later_ns < 0 ? "earlier" : "later",
                  names_text(&detail->names, detail->tracks.at[track].name));
    put_field(inspecting, span->role == ROLE_LAUNCH ? "launches" : "launched by");
    if (span->role != ROLE_LAUNCH) {
        lanes_locate(inspecting->lanes, track, other, lane, entry);
    }
}

static bool is_own_code(const struct lanes *lanes, const struct span *span)
{
    return span->role == ROLE_PYTHON &&
           !span_name_is_library_frame(names_text(&lanes->detail->names, span->name));
}

static void put_own_code(struct inspecting *inspecting, size_t lane, size_t entry)
{
    const struct lanes *lanes = inspecting->lanes;
    while (lanes_parent(lanes, lane, entry, &lane, &entry)) {
        const struct span *span = lanes_span(lanes, lane, entry);
        if (is_own_code(lanes, span)) {
            page_add_field(inspecting->page, &inspecting->page->head, THEME_DIM, "your code",
                           names_text(&lanes->detail->names, span->name));
            return;
        }
    }
}

/* The innermost first, with the libraries' frames whether or not their lanes are folded. Only the
 * user's own are worth more lines than one. */
static void put_stack(struct inspecting *inspecting, size_t lane, size_t entry)
{
    const struct lanes *lanes = inspecting->lanes;
    lanes_refold(lanes, true, &lane, &entry);
    for (const char *label = "stack"; lanes_parent(lanes, lane, entry, &lane, &entry); label = "") {
        const struct span *span = lanes_span(lanes, lane, entry);
        buffer_format(&inspecting->text, "%8s %c ", quantity_time(span_length_ns(span)).text,
                      is_own_code(lanes, span) ? '*' : ' ');
        if (is_own_code(lanes, span)) {
            describe_span_name(&inspecting->text, lanes->detail, span, DESCRIBE_BRIEF);
            put_field(inspecting, label);
        } else {
            put_fitted_name(inspecting, label, lanes->detail, span);
        }
    }
}

/* Strings are decoded, numbers keep their digits, and arrays and objects are put on one line. */
static void put_arguments(struct page *page, struct json object)
{
    struct buffer name = {0};
    struct buffer text = {0};
    struct buffer label = {0};
    int64_t columns = 0;
    struct json_cursor cursor = json_enter(object);
    for (struct json key, value; json_next_member(&cursor, &key, &value);) {
        const int64_t width = (int64_t)text_width(json_text(key, &name), page->ascii);
        columns = width <= MOST_ALIGNED_COLUMNS ? quantity_max(columns, width) : columns;
    }
    cursor = json_enter(object);
    for (struct json key, value; json_next_member(&cursor, &key, &value); buffer_cut(&text, 0)) {
        json_add_line(&text, value);
        buffer_cut(&label, 0);
        buffer_format(&label, "%-*s", (int)columns, json_text(key, &name));
        page_add_field(page, &page->head, THEME_ACCENT, buffer_text(&label), buffer_text(&text));
    }
    buffer_free(&label);
    buffer_free(&name);
    buffer_free(&text);
}

static bool put_record(void *context, size_t index, const struct record *record)
{
    (void)index;
    struct page *page = context;
    if (record->category[0] != 0) {
        page_add_field(page, &page->head, THEME_DIM, "category", record->category);
    }
    put_arguments(page, (struct json){record->arguments, record->length});
    return true;
}

static bool inspect_span(void *work, const struct job *job, struct progress *progress,
                         struct error *error)
{
    struct inspecting *inspecting = work;
    const struct detail *detail = inspecting->lanes->detail;
    const struct span *span = inspecting->span;
    const name_id extra = detail_facts(detail, span)->extra;
    size_t lane = inspecting->selection.lane;
    size_t entry = inspecting->selection.pick.index;
    put_self_time(inspecting);
    put_launch(inspecting, &lane, &entry);
    const bool has_stack = !lanes_span(inspecting->lanes, lane, entry)->detached;
    if (has_stack) {
        put_own_code(inspecting, lane, entry);
    }
    const record_id record = span_record(span);
    const struct record_request request = {.rank_index = inspecting->selection.rank_index,
                                           .file = inspecting->track->file,
                                           .ids = &record,
                                           .count = 1,
                                           .take = put_record,
                                           .context = inspecting->page,
                                           .progress = progress};
    const bool read = record == RECORD_NONE || job_fetch_records(job, &request, error);
    put_arguments(inspecting->page, json_parse(names_text(&detail->names, extra),
                                               names_length(&detail->names, extra)));
    if (has_stack) {
        put_stack(inspecting, lane, entry);
    }
    return read;
}

/* A name's time in an item; or an item's, with its rank's or its microbatch's number. */
struct tally {
    int64_t time_ns;
    int64_t count;
    const struct span *span;
    int32_t number;
};

struct tallies {
    VECTOR_FIELDS(struct tally);
};

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(((const struct tally *)right)->time_ns, ((const struct tally *)left)->time_ns);
}

/* Adds up, by name, the spans of a role during `time` that lie in no other of that role. */
static struct tallies tally_names(const struct detail *detail, struct interval time,
                                  enum span_role role)
{
    struct tallies tallies = {0};
    struct map by_name = {0};
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        int64_t covered_ns = INT64_MIN;
        for (const struct span *span = spans->at;
             span != NULL && span < spans->at + spans->count && span->start_ns < time.end_ns;
             span++) {
            const int64_t inside_ns = interval_length(interval_clip(span_interval(span), time));
            const bool holds_it =
                span->start_ns <= time.start_ns && span_end_ns(span) >= time.end_ns;
            if (span->role != role || inside_ns == 0 || span_end_ns(span) <= covered_ns ||
                (holds_it && role != ROLE_KERNEL)) {
                continue;
            }
            covered_ns = span_end_ns(span);
            size_t at = map_get(&by_name, span->name);
            if (at >= tallies.count) {
                at = tallies.count;
                map_put(&by_name, span->name, at);
                VECTOR_PUSH(&tallies, (struct tally){.span = span});
            }
            tallies.at[at].time_ns += inside_ns;
            tallies.at[at].count++;
        }
    }
    map_free(&by_name);
    VECTOR_SORT(&tallies, compare_longest_first);
    return tallies;
}

static void put_top_names(struct inspecting *inspecting, const struct detail *detail,
                          struct interval time)
{
    struct tallies tallies = tally_names(detail, time, ROLE_KERNEL);
    const char *label = tallies.count > 0 ? "top kernels" : "top operators";
    if (tallies.count == 0) {
        tallies = tally_names(detail, time, ROLE_OPERATOR);
    }
    for (size_t i = 0; i < tallies.count && i < MOST_NAMES; i++, label = "") {
        const struct tally *tally = &tallies.at[i];
        buffer_format(&inspecting->text, "%8s %6s %5s x ", quantity_time(tally->time_ns).text,
                      quantity_share((double)tally->time_ns / (double)interval_length(time)).text,
                      quantity_count(tally->count).text);
        put_fitted_name(inspecting, label, detail, tally->span);
    }
    VECTOR_FREE(&tallies);
}

/* Takes the tallies. If there are too many to list, the longest are. */
static void put_alike(struct inspecting *inspecting, const char *label, const char *prefix,
                      struct tallies *tallies)
{
    if (tallies->count > MOST_ALIKE) {
        VECTOR_SORT(tallies, compare_longest_first);
        buffer_format(&inspecting->text, "%s others, median %s; longest: ",
                      quantity_count((int64_t)tallies->count).text,
                      quantity_time(tallies->at[tallies->count / 2].time_ns).text);
        tallies->count = MOST_NAMES;
    }
    for (size_t i = 0; i < tallies->count; i++) {
        buffer_format(&inspecting->text, "%s%s%d %s", i > 0 ? ", " : "", prefix,
                      tallies->at[i].number, quantity_time(tallies->at[i].time_ns).text);
    }
    put_field(inspecting, label);
    VECTOR_FREE(tallies);
}

static void put_items_alike(struct inspecting *inspecting, const struct job *job,
                            const struct rank *own, const struct work_item *item)
{
    struct tallies microbatches = {0};
    struct tallies replicas = {0};
    struct tallies stages = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const bool is_peer = rank->place.pp_rank == own->place.pp_rank;
        const bool in_pipeline = !known_to_differ(rank->place.dp_rank, own->place.dp_rank) &&
                                 !known_to_differ(rank->place.tp_rank, own->place.tp_rank) &&
                                 !known_to_differ(rank->place.cp_rank, own->place.cp_rank);
        for (size_t j = 0; (is_peer || in_pipeline) && j < rank->items.count; j++) {
            const struct work_item *other = &rank->items.at[j];
            const struct work *work = &other->work;
            if (other == item || other->step != item->step || work->kind != item->work.kind ||
                work->chunk != item->work.chunk) {
                continue;
            }
            if (rank == own && work->microbatch != UNKNOWN) {
                VECTOR_PUSH(&microbatches,
                            (struct tally){.time_ns = other->busy_ns, .number = work->microbatch});
            } else if (rank != own && work->microbatch == item->work.microbatch &&
                       (work->microbatch != UNKNOWN || !job_has_pipeline(job))) {
                struct tallies *list = is_peer ? &replicas : &stages;
                VECTOR_PUSH(list,
                            (struct tally){.time_ns = other->busy_ns, .number = rank->place.rank});
            }
        }
    }
    put_alike(inspecting, job_has_pipeline(job) ? "same stage" : "other ranks", "rank ", &replicas);
    put_alike(inspecting, "other stages", "rank ", &stages);
    put_alike(inspecting, "microbatches", work_kind_name(item->work.kind), &microbatches);
}

static bool inspect_item(void *work, const struct job *job, struct progress *progress,
                         struct error *error)
{
    (void)progress;
    struct inspecting *inspecting = work;
    const size_t rank_index = inspecting->selection.rank_index;
    const struct rank *rank = job->ranks.at[rank_index];
    const struct work_item *item = &rank->items.at[inspecting->selection.pick.index];
    const struct detail *detail = job_acquire_detail(job, rank_index, error);
    if (detail != NULL) {
        put_top_names(inspecting, detail, (struct interval){item->start_ns, item->end_ns});
        job_release_detail(job, rank_index, detail);
    }
    put_items_alike(inspecting, job, rank, item);
    return detail != NULL;
}

static redo_set finish_inspecting(void *owner, void *work, const struct error *failure)
{
    const struct pane *pane = owner;
    struct inspecting *inspecting = work;
    struct page *page = pane->page;
    struct page_lines *lines = &inspecting->page->head;
    VECTOR_APPEND(&page->head, lines->at, lines->count);
    lines->count = 0;
    if (failure != NULL) {
        page_add_field(page, &page->head, THEME_WARNING,
                       inspecting->span != NULL ? "no arguments" : "no spans", failure->message);
        return open_ranks_report(pane->navigator, inspecting->selection.rank_index, failure);
    }
    return REDO_NOTHING;
}

static void release_inspecting(void *work)
{
    struct inspecting *inspecting = work;
    if (inspecting->readers != NULL) {
        --*inspecting->readers;
    }
    page_free(inspecting->page);
    buffer_free(&inspecting->text);
}

void inspect_start(struct pane *pane)
{
    static const struct background_kind of_span = {inspect_span, finish_inspecting,
                                                   release_inspecting};
    static const struct background_kind of_item = {inspect_item, finish_inspecting,
                                                   release_inspecting};
    const struct selection *selection = &pane->navigator->position.selection;
    struct shown_job *shown = pane->navigator->shown;
    const struct span *span = selection_span(selection);
    if (span == NULL && selection_item(selection) == NULL) {
        return;
    }
    struct inspecting *inspecting = memory_alloc(1, sizeof *inspecting);
    *inspecting = (struct inspecting){
        .selection = *selection,
        .lanes = selection_lanes(selection),
        .track = selection_track(selection),
        .span = span,
        .page = page_new(pane->page->columns, pane->page->ascii),
    };
    if (span != NULL) {
        inspecting->readers = &shown->held[selection->rank_index].readers;
        ++*inspecting->readers;
    }
    background_start(&pane->navigator->context->background, pane,
                     span != NULL ? &of_span : &of_item, shown, inspecting);
}
