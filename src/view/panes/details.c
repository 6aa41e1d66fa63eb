/* The Details pane: all that is known about the selection. */
#include "view/panes/kinds.h"

#include "view/navigate/describe.h"
#include "view/panes/inspect.h"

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
    if (item->name != NAME_EMPTY) {
        buffer_format(&sheet->text, "; labelled %s", names_text(&rank->names, item->name));
    }
    put_field(sheet, "step");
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
    if (cause != NULL && cause->target.rank_index != UNKNOWN) {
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
        buffer_format(&sheet->text, " (%s)", quantity_time(span_length_ns(parent)).text);
        put_field(sheet, "parent");
    }
    describe_span_name(&sheet->text, lanes->detail, span, DESCRIBE_WHOLE);
    if (strcmp(buffer_text(&sheet->text), headline) == 0) {
        buffer_cut(&sheet->text, 0);
    }
    put_field(sheet, "whole name");
}

static void make(struct pane *pane, struct page *page)
{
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
    if (selection_hang(selection) != NULL) {
        describe_hang(&sheet.text, selection);
        put_field(&sheet, "hang");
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
    } else {
        page_add_field(page, &page->foot, THEME_DIM, "file",
                       rank_file(selection_rank(selection), 0));
    }
    buffer_free(&headline);
    buffer_free(&sheet.text);
    pane_install(pane, page, false);
    inspect_start(pane);
}

const struct pane_kind details_pane = {"Details", SIDE_WORDS, REDO_SELECTION, make,
                                       NULL,      NULL,       false};
