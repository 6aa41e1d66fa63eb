/* The Details pane: all that is known about the selection. */
#include "view/panes/kinds.h"

#include "base/memory.h"
#include "io/json.h"
#include "model/self_time.h"
#include "view/navigate/describe.h"
#include "view/navigate/follow.h"

#include <inttypes.h>
#include <string.h>

/* Builds one field at a time in `text`. */
struct sheet {
    const struct navigator *navigator;
    const struct selection *selection;
    struct page *page;
    struct buffer text;
};

static void put_field(struct sheet *sheet, const char *label)
{
    if (sheet->text.length > 0) {
        page_add_field(sheet->page, &sheet->page->head, THEME_DIM, label, sheet->text.bytes);
    }
    buffer_cut(&sheet->text, 0);
}

static void add_key_hint(struct sheet *sheet, enum action action)
{
    const struct key_name key = keymap_hint(&sheet->navigator->context->keymap, action);
    if (key.text[0] != '\0') {
        buffer_format(&sheet->text, " (%s goes there)", key.text);
    }
}

static void put_time(struct sheet *sheet)
{
    const struct pick *pick = &sheet->selection->pick;
    if (pick->kind == PICK_NOTHING || selection_rank(sheet->selection)->time_base == TIME_ORDER) {
        return;
    }
    if (interval_length(pick->time) > 0) {
        buffer_format(&sheet->text, "%s, from ",
                      describe_time(interval_length(pick->time), 1).text);
    }
    buffer_format(&sheet->text, "%s%s", interval_length(pick->time) > 0 ? "" : "at ",
                  describe_time(pick->time.start_ns, 1).text);
    put_field(sheet, "time");
}

static void put_place(struct sheet *sheet)
{
    const struct rank *rank = selection_rank(sheet->selection);
    const struct track *track = selection_track(sheet->selection);
    const struct {
        const char *word;
        int32_t number;
    } axes[] = {{"pp", rank->place.pp_rank},
                {"dp", rank->place.dp_rank},
                {"tp", rank->place.tp_rank},
                {"cp", rank->place.cp_rank}};
    buffer_format(&sheet->text, "%s %d", rank->kind == RANK_PROCESS ? "process" : "rank",
                  rank->place.rank);
    if (rank->label != NAME_EMPTY) {
        buffer_format(&sheet->text, " (%s)", names_text(&rank->names, rank->label));
    }
    for (size_t i = 0; i < sizeof axes / sizeof *axes && rank->kind != RANK_PROCESS; i++) {
        if (axes[i].number > 0 ||
            (axes[i].number == 0 && i < 2 && job_has_pipeline(sheet->navigator->shown->job))) {
            buffer_format(&sheet->text, ", %s %d", axes[i].word, axes[i].number);
        }
    }
    if (rank->host != NAME_EMPTY) {
        buffer_format(&sheet->text, ", on %s", names_text(&rank->names, rank->host));
    }
    if (track != NULL) {
        buffer_format(&sheet->text, "; %s",
                      names_text(&selection_lanes(sheet->selection)->detail->names, track->name));
    }
    put_field(sheet, "where");
    if (rank->clock_offset_ns != 0) {
        buffer_format(&sheet->text, "shifted by %s, give or take %s",
                      quantity_time(rank->clock_offset_ns).text,
                      quantity_time(rank->clock_uncertainty_ns).text);
        put_field(sheet, "clock");
    }
}

static void put_neighbour(struct sheet *sheet, enum flow_direction direction)
{
    const struct job *job = sheet->navigator->shown->job;
    const struct selection *selection = sheet->selection;
    const struct item_ref found =
        flow_follow(job, selection_item_ref(selection), UNKNOWN, direction);
    if (found.rank == UNKNOWN) {
        return;
    }
    const struct rank *rank = job->ranks.at[found.rank];
    const struct work_item *item = &rank->items.at[found.item];
    const struct interval other =
        job_interval(job, rank, (struct interval){item->start_ns, item->end_ns});
    const struct interval own = selection->pick.time;
    const bool back = direction == FLOW_BACK;
    const int64_t gap_ns = back ? own.start_ns - other.end_ns : other.start_ns - own.end_ns;
    buffer_format(&sheet->text, "%s on rank %d, which %s %s %s", work_label(&item->work).text,
                  rank->place.rank, back ? "ended" : "began", quantity_time(llabs(gap_ns)).text,
                  back ? (gap_ns >= 0 ? "earlier" : "into this")
                       : (gap_ns >= 0 ? "later" : "before its end"));
    add_key_hint(sheet, back ? ACTION_FOLLOW_BACK : ACTION_FOLLOW_ON);
    put_field(sheet, back ? "comes after" : "leads to");
}

/* How an item compares with those like it on its rank. */
static void put_comparison(struct sheet *sheet, const struct work_item *item)
{
    const struct rank *rank = selection_rank(sheet->selection);
    double total_ns = 0;
    int64_t count = 0;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *other = &rank->items.at[i];
        if (other->work.kind == item->work.kind && other->work.stage == item->work.stage) {
            total_ns += (double)other->busy_ns;
            count++;
        }
    }
    if (count > 1 && total_ns > 0) {
        const double mean_ns = total_ns / (double)count;
        buffer_format(&sheet->text, "%.2f times the mean (%s) of the %s like it on this rank",
                      (double)item->busy_ns / mean_ns, quantity_time((int64_t)mean_ns).text,
                      quantity_count(count).text);
        put_field(sheet, "compared");
    }
}

static void put_item(struct sheet *sheet, const struct work_item *item)
{
    const struct rank *rank = selection_rank(sheet->selection);
    const int64_t waiting_ns = item->end_ns - item->start_ns - item->busy_ns;
    if (waiting_ns > 0) {
        buffer_format(&sheet->text, "%s; %s of waiting for a receive is cut out",
                      quantity_time(item->busy_ns).text, quantity_time(waiting_ns).text);
        put_field(sheet, "busy");
    }
    put_comparison(sheet, item);
    put_neighbour(sheet, FLOW_BACK);
    put_neighbour(sheet, FLOW_ON);
    buffer_format(&sheet->text, "%" PRId64, item->step);
    put_field(sheet, "step");
    buffer_add_text(&sheet->text, names_text(&rank->names, item->name));
    put_field(sheet, "label");
}

static void put_call(struct sheet *sheet, const struct call *call)
{
    const struct job *job = sheet->navigator->shown->job;
    const struct rank *rank = selection_rank(sheet->selection);
    buffer_add_text(&sheet->text, names_text(&rank->names, call->name));
    if (call->bytes != UNKNOWN) {
        buffer_format(&sheet->text, " of %s", quantity_size((uint64_t)call->bytes).text);
    }
    if (call->group != UNKNOWN && rank->groups.at[call->group].members.count > 0) {
        buffer_format(&sheet->text, " in a group of %zu",
                      rank->groups.at[call->group].members.count);
    }
    if (call->sequence != UNKNOWN) {
        buffer_format(&sheet->text, ", number %" PRId64, call->sequence);
    }
    put_field(sheet, "call");
    /* Without durations there is no telling who came last, or what was transfer. */
    if (rank->timing == TIMING_NONE || call->kind == CALL_WAIT) {
        return;
    }
    if (!call->matched) {
        buffer_add_text(&sheet->text, "none found, so transfer cannot be told from wait");
    } else if (call->partner.rank != UNKNOWN) {
        const struct rank *other = job->ranks.at[call->partner.rank];
        buffer_format(&sheet->text, "%s on rank %d%s",
                      names_text(&other->names, other->calls.at[call->partner.call].name),
                      other->place.rank,
                      call->kind == CALL_COLLECTIVE ? ", the last to arrive" : "");
        if (other != rank) {
            add_key_hint(sheet, ACTION_PARTNER);
        }
    }
    put_field(sheet, "partner");
    if (call->matched) {
        buffer_add_text(&sheet->text, quantity_time(call->transfer_ns).text);
        put_field(sheet, "transfer");
        buffer_add_text(&sheet->text,
                        quantity_time(call->end_ns - call->start_ns - call->transfer_ns).text);
        put_field(sheet, "wait");
    }
}

static void put_cause(struct sheet *sheet)
{
    const struct bubble_cause *cause = navigator_cause(sheet->navigator);
    buffer_add_text(&sheet->text, cause != NULL ? cause->text : "looking for it...");
    if (cause != NULL && cause->awaited.rank != UNKNOWN) {
        add_key_hint(sheet, ACTION_PARTNER);
    }
    put_field(sheet, "cause");
}

static void put_span(struct sheet *sheet, const struct span *span, const char *headline)
{
    const struct lanes *lanes = selection_lanes(sheet->selection);
    const struct selection *selection = sheet->selection;
    size_t lane = 0;
    size_t entry = 0;
    if (!span->detached &&
        lanes_parent(lanes, selection->lane, selection->pick.index, &lane, &entry)) {
        const struct span *parent = lanes_span(lanes, lane, entry);
        describe_span_name(&sheet->text, lanes->detail, parent, DESCRIBE_BRIEF);
        buffer_format(&sheet->text, " (%s)", quantity_time(parent->end_ns - parent->start_ns).text);
        put_field(sheet, "parent");
    }
    describe_span_name(&sheet->text, lanes->detail, span, DESCRIBE_WHOLE);
    if (strcmp(buffer_text(&sheet->text), headline) == 0) {
        buffer_cut(&sheet->text, 0);
    }
    put_field(sheet, "whole name");
}

/* The slow half of a span's details, which a task adds to the page: its self time, its launch, and
 * its arguments, which are read from its file. */
struct inspecting {
    size_t rank_index;
    size_t *readers; /* of the held lanes, which keep these three in memory */
    const struct detail *detail;
    const struct track *track;
    const struct span *span;
    bool is_mark;
    struct sheet sheet; /* with a page of its own, and nothing else */
};

static void put_self_time(struct inspecting *inspecting)
{
    const struct track *track = inspecting->track;
    const int64_t length_ns = inspecting->span->end_ns - inspecting->span->start_ns;
    if (inspecting->is_mark || length_ns == 0) {
        return;
    }
    const int64_t self_ns =
        self_time_of_span(track, (size_t)(inspecting->span - track->spans.at)).self_ns;
    buffer_format(&inspecting->sheet.text, "%s (%s)", quantity_time(self_ns).text,
                  quantity_share((double)self_ns / (double)length_ns).text);
    put_field(&inspecting->sheet, "self time");
}

static void put_launch(struct inspecting *inspecting)
{
    const struct span *span = inspecting->span;
    size_t track = 0;
    const struct span *other = follow_find_launch(inspecting->detail, span, &track);
    if (other == NULL) {
        return;
    }
    const int64_t later_ns = other->start_ns - span->start_ns;
    describe_span_name(&inspecting->sheet.text, inspecting->detail, other, DESCRIBE_BRIEF);
    buffer_format(
        &inspecting->sheet.text, ", %s %s, on %s", quantity_time(llabs(later_ns)).text,
        later_ns < 0 ? "earlier" : "later",
        names_text(&inspecting->detail->names, inspecting->detail->tracks.at[track].name));
    put_field(&inspecting->sheet, span->role == ROLE_LAUNCH ? "launches" : "launched by");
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
    struct inspecting *inspecting = work;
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
                                           .context = inspecting->sheet.page,
                                           .progress = progress};
    const bool read = span->record == RECORD_NONE || job_fetch_records(job, &request, error);
    put_arguments(inspecting->sheet.page, json_parse(names_text(&detail->names, extra),
                                                     names_length(&detail->names, extra)));
    return read;
}

static redo_set finish_inspecting(void *owner, void *work, const struct error *failure)
{
    const struct pane *pane = owner;
    struct inspecting *inspecting = work;
    struct page *page = pane->page;
    struct page_lines *lines = &inspecting->sheet.page->head;
    VECTOR_APPEND(&page->head, lines->at, lines->count);
    lines->count = 0;
    if (failure != NULL) {
        page_add_field(page, &page->head, THEME_WARNING, "no arguments", failure->message);
        return open_ranks_report(pane->navigator, inspecting->rank_index, failure);
    }
    return REDO_NOTHING;
}

static void release_inspecting(void *work)
{
    struct inspecting *inspecting = work;
    --*inspecting->readers;
    page_free(inspecting->sheet.page);
    buffer_free(&inspecting->sheet.text);
}

static void inspect_start(struct pane *pane, const struct page *page)
{
    static const struct background_kind kind = {inspect, finish_inspecting, release_inspecting};
    const struct selection *selection = &pane->navigator->position.selection;
    const struct lanes *lanes = selection_lanes(selection);
    struct inspecting *inspecting = memory_alloc(1, sizeof *inspecting);
    *inspecting = (struct inspecting){
        .rank_index = selection->rank_index,
        .readers = &pane->navigator->shown->held[selection->rank_index].readers,
        .detail = lanes->detail,
        .track = selection_track(selection),
        .span = selection_span(selection),
        .is_mark = lanes->list.at[selection->lane].kind == LANE_MARKS,
        .sheet.page = page_new(page->columns, page->ascii),
    };
    ++*inspecting->readers;
    background_start(&pane->navigator->context->background, pane, &kind, pane->navigator->shown,
                     inspecting);
}

static void make(struct pane *pane, struct page *page, const struct question *question)
{
    (void)question;
    const struct selection *selection = &pane->navigator->position.selection;
    struct sheet sheet = {pane->navigator, selection, page, {0}};
    const struct work_item *item = selection_item(selection);
    const struct span *span = selection_span(selection);
    const struct call *call = selection_call(selection);
    struct buffer headline = {0};
    describe_selection_name(&headline, pane->navigator, DESCRIBE_BRIEF);
    page_add_text(page, &page->head, THEME_STRONG, buffer_text(&headline));
    if (selection_has_cause(selection)) {
        put_cause(&sheet);
    }
    put_time(&sheet);
    put_place(&sheet);
    if (item != NULL) {
        put_item(&sheet, item);
    }
    if (call != NULL) {
        put_call(&sheet, call);
    }
    if (span != NULL) {
        put_span(&sheet, span, buffer_text(&headline));
        inspect_start(pane, page);
    } else {
        const struct rank *rank = selection_rank(selection);
        buffer_add_text(&sheet.text, rank_file(rank, 0));
        put_field(&sheet, "file");
    }
    buffer_free(&headline);
    buffer_free(&sheet.text);
    pane_install(pane, page, false);
}

const struct pane_kind details_pane = {"Details", REDO_SELECTION, make, NULL, NULL};
