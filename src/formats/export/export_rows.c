#include "formats/export/export_rows.h"

#include "base/memory.h"

#include <string.h>

/* An extra lane, which holds spans one after another. */
struct spare_lane {
    int64_t free_ns;
    uint32_t lane;
};

struct spare_lanes {
    VECTOR_FIELDS(struct spare_lane); /* a heap, with the one that is free first on top */
};

static uint32_t take_spare_lane(struct spare_lanes *heap, struct interval time)
{
    size_t at = 0;
    struct spare_lane taken = {time.end_ns, (uint32_t)heap->count + 1};
    if (heap->count > 0 && heap->at[0].free_ns <= time.start_ns) {
        taken.lane = heap->at[0].lane;
        for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
            child +=
                child + 1 < heap->count && heap->at[child + 1].free_ns < heap->at[child].free_ns;
            if (heap->at[child].free_ns >= taken.free_ns) {
                break;
            }
            heap->at[at] = heap->at[child];
        }
    } else {
        VECTOR_PUSH(heap, taken);
        for (at = heap->count - 1; at > 0 && heap->at[(at - 1) / 2].free_ns > taken.free_ns;
             at = (at - 1) / 2) {
            heap->at[at] = heap->at[(at - 1) / 2];
        }
    }
    heap->at[at] = taken;
    return taken.lane;
}

static int compare_entries(const void *a, const void *b)
{
    const struct interval left = ((const struct export_entry *)a)->time;
    const struct interval right = ((const struct export_entry *)b)->time;
    return left.start_ns != right.start_ns ? COMPARE(left.start_ns, right.start_ns)
                                           : COMPARE(right.end_ns, left.end_ns);
}

/* Lane 0 is a call stack, if the row `nests`; whatever does not fit there takes a spare lane. */
static void assign_lanes(struct export_row *row, bool nests)
{
    VECTOR(int64_t) open_ends = {0};
    struct spare_lanes spares = {0};
    VECTOR_SORT(&row->entries, compare_entries);
    for (size_t i = 0; i < row->entries.count; i++) {
        struct export_entry *entry = &row->entries.at[i];
        while (open_ends.count > 0 && VECTOR_LAST(&open_ends) <= entry->time.start_ns) {
            open_ends.count--;
        }
        const bool detached = row->track != NULL && row->track->spans.at[entry->index].detached;
        if (!detached &&
            (open_ends.count == 0 || (nests && entry->time.end_ns <= VECTOR_LAST(&open_ends)))) {
            VECTOR_PUSH(&open_ends, entry->time.end_ns);
        } else {
            entry->lane = take_spare_lane(&spares, entry->time);
        }
    }
    const bool used = row->entries.count > 0 || (row->track != NULL && row->track->marks.count > 0);
    row->lanes = used ? (int64_t)spares.count + 1 : 0;
    VECTOR_FREE(&open_ends);
    VECTOR_FREE(&spares);
}

static void add_entry(struct export_row *row, struct interval time, size_t index)
{
    VECTOR_PUSH(&row->entries, (struct export_entry){time, index, 0});
}

static bool is_chosen(struct step_range steps, int64_t step)
{
    return step >= steps.first && step <= steps.last;
}

static bool *find_listed_busy(const struct rank *rank)
{
    struct intervals *items = memory_alloc(rank->steps.count, sizeof *items);
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        const struct rank_step *step = rank_find_step(rank, item->step);
        if (step != NULL) {
            intervals_add(&items[step - rank->steps.at],
                          (struct interval){item->start_ns, item->end_ns});
        }
    }
    bool *listed = memory_alloc(rank->steps.count, sizeof *listed);
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct intervals *busy = &rank->steps.at[i].busy;
        struct intervals usual = summary_usual_busy(rank, &items[i]);
        listed[i] =
            usual.count != busy->count ||
            (usual.count > 0 && memcmp(usual.at, busy->at, usual.count * sizeof *usual.at) != 0);
        VECTOR_FREE(&usual);
    }
    free(items);
    return listed;
}

static void add_steps(struct export_rows *rows, struct step_range steps)
{
    const struct rank *rank = rows->rank;
    bool all = true;
    rows->busy_listed = find_listed_busy(rank);
    rows->chosen = INTERVAL_NOTHING;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        all &= is_chosen(steps, step->number);
        if (!is_chosen(steps, step->number) || step->extent.start_ns > step->extent.end_ns) {
            continue;
        }
        rows->chosen = interval_cover(rows->chosen, step->extent);
        add_entry(&rows->list.at[SUMMARY_STEPS], step->extent, i);
        for (size_t j = 0; rows->busy_listed[i] && j < step->busy.count; j++) {
            add_entry(&rows->list.at[SUMMARY_BUSY], step->busy.at[j], i);
        }
    }
    rows->chosen = all ? INTERVAL_EVERYTHING : rows->chosen;
}

static bool lies_in(struct interval time, struct interval chosen)
{
    return time.start_ns >= chosen.start_ns && time.end_ns <= chosen.end_ns;
}

static void add_summary(struct export_rows *rows, struct step_range steps)
{
    const struct rank *rank = rows->rank;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (is_chosen(steps, item->step)) {
            add_entry(&rows->list.at[SUMMARY_ITEMS],
                      (struct interval){item->start_ns, item->end_ns}, i);
        }
    }
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (is_chosen(steps, call->step)) {
            add_entry(&rows->list.at[SUMMARY_CALLS],
                      (struct interval){call->start_ns, call->end_ns}, i);
        }
    }
    for (enum summary_row row = 0; row < SUMMARY_ROW_COUNT; row++) {
        const struct intervals *set = summary_row_set(rank, row);
        for (size_t i = 0; set != NULL && i < set->count; i++) {
            const struct interval part = interval_clip(set->at[i], rows->chosen);
            if (interval_length(part) > 0) {
                add_entry(&rows->list.at[row], part, i);
            }
        }
    }
}

/* Whether the spans are the work items and nothing more, as in a simulation. */
static bool only_restates(const struct detail *detail)
{
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        for (size_t j = 0; j < track->spans.count; j++) {
            const struct facts *facts = detail_facts(detail, &track->spans.at[j]);
            if (facts->work.kind == WORK_NONE || facts->extra != NAME_EMPTY ||
                span_record(&track->spans.at[j]) != RECORD_NONE) {
                return false;
            }
        }
    }
    return true;
}

static void add_tracks(struct export_rows *rows)
{
    const bool restated = only_restates(rows->detail);
    for (size_t i = 0; i < rows->detail->tracks.count; i++) {
        struct export_row row = {.track = &rows->detail->tracks.at[i]};
        for (size_t j = 0; !restated && j < row.track->spans.count; j++) {
            const struct span *span = &row.track->spans.at[j];
            if (span->role < ROLE_SUMMARY_ITEM && lies_in(span_interval(span), rows->chosen)) {
                add_entry(&row, span_interval(span), j);
            }
        }
        VECTOR_PUSH(&rows->list, row);
    }
}

struct export_rows export_rows_make(const struct rank *rank, const struct detail *detail,
                                    struct step_range steps, int64_t *next_tid)
{
    struct export_rows rows = {.rank = rank, .detail = detail};
    for (size_t i = 0; i < SUMMARY_ROW_COUNT; i++) {
        VECTOR_PUSH(&rows.list, (struct export_row){0});
    }
    add_steps(&rows, steps);
    add_summary(&rows, steps);
    if (detail != NULL) {
        add_tracks(&rows);
    }
    for (size_t i = 0; i < rows.list.count; i++) {
        struct export_row *row = &rows.list.at[i];
        assign_lanes(row, row->track != NULL);
        row->first_tid = *next_tid;
        *next_tid += row->lanes;
    }
    return rows;
}

void export_rows_free(struct export_rows *rows)
{
    for (size_t i = 0; i < rows->list.count; i++) {
        VECTOR_FREE(&rows->list.at[i].entries);
    }
    VECTOR_FREE(&rows->list);
    free(rows->busy_listed);
}

struct export_spot export_rows_spot(const struct export_rows *rows, const struct export_row *row,
                                    const struct export_entry *entry)
{
    return (struct export_spot){
        rows->pid,
        row->first_tid + entry->lane,
        {entry->time.start_ns + rows->shift_ns, entry->time.end_ns + rows->shift_ns}};
}

void export_begin_event(struct json_writer *writer, const char *phase, const char *category,
                        const char *name, const struct export_spot *spot)
{
    json_begin_object(writer, NULL);
    json_write_text(writer, "ph", phase);
    json_write_text(writer, "cat", category);
    json_write_text(writer, "name", name);
    json_write_integer(writer, "pid", spot->pid);
    json_write_integer(writer, "tid", spot->tid);
    json_write_microseconds(writer, "ts", spot->time.start_ns);
    if (phase[0] == 'X') {
        json_write_microseconds(writer, "dur", spot->time.end_ns - spot->time.start_ns);
    }
}
