#include "view/inspect.h"

#include "base/memory.h"
#include "io/json.h"
#include "model/self_time.h"
#include "view/describe.h"
#include "view/follow.h"
#include "view/state.h"

struct inspecting {
    size_t rank_index;
    size_t *readers; /* of the held lanes, which keep these three in memory */
    const struct detail *detail;
    const struct track *track;
    const struct span *span;
    bool is_mark;
    struct page *page; /* whose head collects the lines */
};

static void put_field(const struct inspecting *inspecting, const char *label, struct buffer *text)
{
    page_add_field(inspecting->page, &inspecting->page->head, THEME_DIM, label, buffer_text(text));
    buffer_free(text);
}

static void put_self_time(const struct inspecting *inspecting)
{
    const struct track *track = inspecting->track;
    const int64_t length_ns = inspecting->span->end_ns - inspecting->span->start_ns;
    if (inspecting->is_mark || length_ns == 0) {
        return;
    }
    const int64_t self_ns =
        self_time_of_span(track, (size_t)(inspecting->span - track->spans.at)).self_ns;
    struct buffer text = {0};
    buffer_format(&text, "%s (%s)", quantity_time(self_ns).text,
                  quantity_share((double)self_ns / (double)length_ns).text);
    put_field(inspecting, "self time", &text);
}

static void put_launch(const struct inspecting *inspecting)
{
    const struct span *span = inspecting->span;
    size_t track = 0;
    const struct span *other = follow_find_launch(inspecting->detail, span, &track);
    if (other == NULL) {
        return;
    }
    const int64_t later_ns = other->start_ns - span->start_ns;
    struct buffer text = {0};
    describe_span_name(&text, inspecting->detail, other, DESCRIBE_BRIEF);
    buffer_format(
        &text, ", %s %s, on %s", quantity_time(llabs(later_ns)).text,
        later_ns < 0 ? "earlier" : "later",
        names_text(&inspecting->detail->names, inspecting->detail->tracks.at[track].name));
    put_field(inspecting, span->role == ROLE_LAUNCH ? "launches" : "launched by", &text);
}

/* Strings are decoded, numbers keep their digits, and arrays and objects are put on one line. */
static void put_arguments(struct page *page, struct json object)
{
    struct buffer name = {0};
    struct buffer text = {0};
    struct json_cursor cursor = json_enter(object);
    for (struct json key, value; json_next_member(&cursor, &key, &value); buffer_cut(&text, 0)) {
        json_add_line(&text, value);
        page_add_field(page, &page->head, THEME_ACCENT, json_text(key, &name), buffer_text(&text));
    }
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

static bool inspect(void *work, const struct job *job, struct progress *progress,
                    struct error *error)
{
    const struct inspecting *inspecting = work;
    const struct detail *detail = inspecting->detail;
    const struct span *span = inspecting->span;
    const name_id extra = detail_facts(detail, span)->extra;
    put_self_time(inspecting);
    put_launch(inspecting);

    const struct record_request request = {.rank_index = inspecting->rank_index,
                                           .file = inspecting->track->file,
                                           .ids = &span->record,
                                           .count = 1,
                                           .take = put_record,
                                           .context = inspecting->page,
                                           .progress = progress};
    const bool read = span->record == RECORD_NONE || job_fetch_records(job, &request, error);
    put_arguments(inspecting->page, json_parse(names_text(&detail->names, extra),
                                               names_length(&detail->names, extra)));
    return read;
}

static void finish_inspecting(struct viewer *viewer, void *work, const struct error *failure)
{
    struct inspecting *inspecting = work;
    struct page *page = viewer->panes.states[PANE_DETAILS].page;
    struct page_lines *lines = &inspecting->page->head;
    VECTOR_APPEND(&page->head, lines->at, lines->count);
    lines->count = 0;
    if (failure != NULL) {
        page_add_field(page, &page->head, THEME_WARNING, "no arguments", failure->message);
        open_ranks_report(viewer, inspecting->rank_index, failure);
    }
}

static void release_inspecting(void *work, const struct job *job)
{
    (void)job;
    struct inspecting *inspecting = work;
    --*inspecting->readers;
    page_free(inspecting->page);
}

void inspect_start(struct viewer *viewer, const struct page *page)
{
    static const struct chore_kind kind = {inspect, finish_inspecting, release_inspecting};
    const struct selection *selection = &viewer->position.selection;
    const struct lanes *lanes = selection_lanes(viewer);
    struct inspecting *inspecting = memory_alloc(1, sizeof *inspecting);
    *inspecting = (struct inspecting){
        .rank_index = selection->rank_index,
        .readers = &viewer->subject->held[selection->rank_index].readers,
        .detail = lanes->detail,
        .track = selection_track(viewer),
        .span = selection_span(viewer),
        .is_mark = lanes->list.at[selection->lane].kind == LANE_MARKS,
        .page = page_new(page->columns, page->ascii),
    };
    ++*inspecting->readers;
    background_start(&viewer->background, (enum slot)(SLOT_PANES + PANE_DETAILS), &kind,
                     viewer->subject, inspecting);
}
