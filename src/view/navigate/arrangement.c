#include "view/navigate/arrangement.h"

#include "base/memory.h"
#include "view/common/keymap.h"

#include <string.h>

enum { FEWEST_LINES_FOR_LEGEND = 20 /* of the room, if the rows could use them all */ };

void arrangement_show(struct arrangement *arrangement, struct shown_job *shown)
{
    rows_free(&arrangement->rows);
    measure_free(&arrangement->measure);
    VECTOR_FREE(&arrangement->pins);
    arrangement->shown = shown;
    arrangement->visited[0] = arrangement->visited[1] = SIZE_MAX;
    arrangement->stale = true;
}

void arrangement_carry(struct arrangement *arrangement, struct shown_job *to, bool keeps_open)
{
    const struct shown_job *from = arrangement->shown;
    const bool filtered = arrangement->kept_ranks > 0;
    VECTOR(struct row_id) pins = {0};
    for (size_t i = 0; i < arrangement->pins.count; i++) {
        const struct row_id pin = arrangement->pins.at[i];
        const size_t index =
            job_find_rank(to->job, from->job->ranks.at[pin.rank_index]->place.rank);
        if (index != SIZE_MAX && (keeps_open || pin.lane == ROW_NO_LANE)) {
            VECTOR_PUSH(&pins, (struct row_id){index, pin.lane});
        }
    }
    arrangement->kept_ranks = 0;
    for (size_t i = 0; i < to->job->ranks.count; i++) {
        const size_t was = job_find_rank(from->job, to->job->ranks.at[i]->place.rank);
        to->views[i].hidden = filtered && (was == SIZE_MAX || from->views[was].hidden);
        to->views[i].open =
            keeps_open && was != SIZE_MAX ? from->views[was].open : to->views[i].open;
        arrangement->kept_ranks += filtered && !to->views[i].hidden;
    }
    arrangement_show(arrangement, to);
    VECTOR_APPEND(&arrangement->pins, pins.at, pins.count);
    VECTOR_FREE(&pins);
    if (arrangement->kept_ranks == 0) {
        arrangement_filter(arrangement, NULL);
    }
}

void arrangement_set_room(struct arrangement *arrangement, struct rect room)
{
    arrangement->stale |= memcmp(&arrangement->room, &room, sizeof room) != 0;
    arrangement->room = room;
}

void arrangement_set_seen(struct arrangement *arrangement, struct interval seen)
{
    arrangement->stale |=
        arrangement->rows.any_open && memcmp(&arrangement->seen, &seen, sizeof seen) != 0;
    arrangement->seen = seen;
}

int arrangement_lines(const struct arrangement *arrangement)
{
    return (int)quantity_max(arrangement->area.height - TIMELINE_AXIS_LINES, 1);
}

/* The row that stands in for a rank without one: that of its stage, else the nearest in number. */
static size_t find_stand_in(const struct rows *rows, size_t rank_index)
{
    const int32_t stage = rows->job->ranks.at[rank_index]->place.pp_rank;
    size_t best = 0;
    int64_t best_distance = INT64_MAX;
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.at[i];
        const bool folds_it =
            row->members > 0 && rows->job->ranks.at[row->rank_index]->place.pp_rank == stage;
        const int64_t distance =
            folds_it ? 0 : llabs((int64_t)row->rank_index - (int64_t)rank_index);
        if (row->kind == ROW_RANK && distance < best_distance) {
            best = i;
            best_distance = distance;
        }
    }
    return best;
}

static size_t find_selected_row(const struct rows *rows, const struct selection *selection)
{
    size_t row = rows_find_lane(rows, selection->rank_index, selection->lane);
    row = row != SIZE_MAX ? row : rows_find_rank(rows, selection->rank_index);
    return row != SIZE_MAX ? row : find_stand_in(rows, selection->rank_index);
}

static void scroll_to_lanes(struct arrangement *arrangement)
{
    const struct rows *rows = &arrangement->rows;
    size_t last = arrangement->selected_row;
    while (last + 1 < rows->list.count && rows->list.at[last + 1].kind != ROW_RANK) {
        last++;
    }
    arrangement_scroll(arrangement, arrangement->first_row, last);
}

/* Lanes come and go as the view moves, and the panes must not jump with them: those that are left
 * out count too. */
static int64_t count_lines(const struct arrangement *arrangement)
{
    const struct rows *rows = &arrangement->rows;
    int64_t lines = 0;
    for (size_t i = 0; rows->any_open && i < rows->list.count && lines < arrangement->room.height;
         i++) {
        const struct row *row = &rows->list.at[i];
        const struct lanes *lanes = row->kind == ROW_RANK && row->open
                                        ? arrangement->shown->views[row->rank_index].lanes
                                        : NULL;
        lines += row->kind == ROW_RANK ? row->height : 0;
        for (size_t lane = 0; lanes != NULL && lane < lanes->list.count; lane++) {
            lines += lane_is_in_layout(&lanes->list.at[lane], arrangement->all_frames);
        }
    }
    return quantity_max(lines, rows->lines);
}

void arrangement_build(struct arrangement *arrangement, const struct selection *selection)
{
    const struct rect room = arrangement->room;
    const struct row_id kept = {selection->rank_index, selection->lane};
    const struct rows_request request = {
        .job = arrangement->shown->job,
        .measure = arrangement->measure.ranks.count > 0 ? &arrangement->measure : NULL,
        .views = arrangement->shown->views,
        .order = arrangement->order,
        .folded = arrangement->folded,
        .lines = room.height - TIMELINE_AXIS_LINES - (room.height >= FEWEST_LINES_FOR_LEGEND),
        .seen = arrangement->seen,
        .all_frames = arrangement->all_frames,
        .memory = arrangement->memory,
        .kept = &kept,
        .pins = arrangement->pins.at,
        .pin_count = arrangement->pins.count,
    };
    rows_build(&arrangement->rows, &request);
    const int wanted =
        (int)quantity_min(count_lines(arrangement) + TIMELINE_AXIS_LINES, room.height);
    const int legend = wanted < room.height || room.height >= FEWEST_LINES_FOR_LEGEND;
    const int height = (int)quantity_min(wanted, room.height - legend);
    arrangement->area = (struct rect){room.x, room.y, room.width, height};
    arrangement->legend = (struct rect){room.x, room.y + height, room.width, legend};

    /* The selected row stays where it was on the screen, whatever came or went above it. */
    const size_t above =
        index_moved(arrangement->selected_row, -(int64_t)arrangement->first_row, INT64_MAX);
    const size_t found = find_selected_row(&arrangement->rows, selection);
    arrangement->selected_row = found;
    if (found >= arrangement->rows.fixed) {
        arrangement->first_row = index_moved(found, -(int64_t)above, INT64_MAX);
    }
    if (arrangement->show_lanes) {
        scroll_to_lanes(arrangement);
    }
    arrangement_go_to_row(arrangement, found);
    arrangement->stale = arrangement->show_lanes = false;
}

static bool same_scope(const struct scope *a, const struct scope *b)
{
    return a->first_step == b->first_step && a->last_step == b->last_step &&
           a->range.start_ns == b->range.start_ns && a->range.end_ns == b->range.end_ns;
}

bool arrangement_measures_all(const struct arrangement *arrangement)
{
    return same_scope(&arrangement->scope, &arrangement->shown->scope);
}

bool arrangement_set_scope(struct arrangement *arrangement, struct scope scope)
{
    if (arrangement->measure.ranks.count > 0 && same_scope(&scope, &arrangement->scope)) {
        return false;
    }
    arrangement->scope = scope;
    arrangement->measure_lags = true;
    return true;
}

void arrangement_set_measure(struct arrangement *arrangement, struct measure measure)
{
    measure_free(&arrangement->measure);
    arrangement->measure = measure;
    arrangement->measure_lags = false;
    arrangement->stale = true;
}

void arrangement_scroll(struct arrangement *arrangement, size_t first_row, size_t row)
{
    arrangement->first_row =
        rows_scroll(&arrangement->rows, first_row, row, arrangement_lines(arrangement));
}

void arrangement_go_to_row(struct arrangement *arrangement, size_t row)
{
    arrangement->selected_row = row;
    arrangement_scroll(arrangement, arrangement->first_row, row);
}

size_t arrangement_rows_end(const struct arrangement *arrangement)
{
    const struct rows *rows = &arrangement->rows;
    const size_t last =
        rows_shown_at(rows, arrangement->first_row, arrangement_lines(arrangement) - 1);
    return last != SIZE_MAX ? last + 1 : rows->list.count;
}

int arrangement_turn_page(struct arrangement *arrangement, int direction)
{
    const size_t first =
        (size_t)quantity_max((int64_t)arrangement->first_row, (int64_t)arrangement->rows.fixed);
    const int rows =
        direction *
        (int)quantity_max((int64_t)arrangement_rows_end(arrangement) - (int64_t)first, 1);
    arrangement->first_row = index_moved(first, rows, arrangement->rows.list.count);
    return rows;
}

void arrangement_filter(struct arrangement *arrangement, const bool *kept)
{
    arrangement->kept_ranks = 0;
    for (size_t i = 0; i < arrangement->shown->job->ranks.count; i++) {
        arrangement->shown->views[i].hidden = kept != NULL && !kept[i];
        arrangement->kept_ranks += kept != NULL && kept[i];
    }
    /* Whoever names ranks wants to see each of them. */
    arrangement->folded &= kept == NULL;
    arrangement->stale = true;
}

void arrangement_fold(struct arrangement *arrangement, bool folded)
{
    arrangement->folded = folded;
    arrangement->stale = true;
    arrangement_demote(arrangement);
}

void arrangement_next_order(struct arrangement *arrangement)
{
    arrangement->order = (arrangement->order + 1) % ORDER_COUNT;
    arrangement->stale = true;
}

void arrangement_toggle_frames(struct arrangement *arrangement)
{
    arrangement->all_frames = !arrangement->all_frames;
    arrangement->stale = true;
}

void arrangement_toggle_memory(struct arrangement *arrangement)
{
    arrangement->memory = !arrangement->memory;
    arrangement->stale = true;
}

bool arrangement_toggle_pin(struct arrangement *arrangement, struct row_id row)
{
    const size_t count = arrangement->pins.count;
    arrangement->pins.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct row_id pin = arrangement->pins.at[i];
        if (pin.rank_index != row.rank_index || pin.lane != row.lane) {
            arrangement->pins.at[arrangement->pins.count++] = pin;
        }
    }
    if (arrangement->pins.count == count) {
        VECTOR_PUSH(&arrangement->pins, row);
    }
    arrangement->stale = true;
    return arrangement->pins.count > count;
}

void arrangement_promote(struct arrangement *arrangement, size_t rank_index)
{
    const struct ranks *ranks = &arrangement->shown->job->ranks;
    for (size_t i = 0; arrangement->folded && i < ranks->count; i++) {
        if (ranks->at[i]->place.pp_rank == ranks->at[rank_index]->place.pp_rank) {
            arrangement->shown->views[i].stands_for_stage = i == rank_index;
            arrangement->stale = true;
        }
    }
}

bool arrangement_demote(struct arrangement *arrangement)
{
    bool any = false;
    for (size_t i = 0; i < arrangement->shown->job->ranks.count; i++) {
        any = any || arrangement->shown->views[i].stands_for_stage;
        arrangement->shown->views[i].stands_for_stage = false;
    }
    arrangement->stale |= any;
    return any;
}

void arrangement_set_open(struct arrangement *arrangement, size_t rank_index, bool open)
{
    arrangement->shown->views[rank_index].open = open;
    arrangement->stale = true;
    for (size_t i = 0; !open && i < COUNT_OF(arrangement->visited); i++) {
        if (arrangement->visited[i] == rank_index) {
            arrangement->visited[i] = SIZE_MAX;
        }
    }
    /* Closing forgets a failure, so that opening again is a new try. */
    if (!open && arrangement->shown->held[rank_index].failure != NULL) {
        shown_release_lanes(arrangement->shown, rank_index);
    }
}

void arrangement_visit(struct arrangement *arrangement, size_t rank_index, size_t from)
{
    size_t *visited = arrangement->visited;
    if (arrangement->shown->views[rank_index].open) {
        return;
    }
    const size_t leaving = visited[1] == from ? 0 : 1;
    if (visited[leaving] != SIZE_MAX) {
        arrangement_set_open(arrangement, visited[leaving], false);
    }
    visited[1] = visited[1 - leaving];
    visited[0] = rank_index;
    arrangement_set_open(arrangement, rank_index, true);
}

void arrangement_outdate(struct arrangement *arrangement, bool show_lanes)
{
    arrangement->stale = true;
    arrangement->show_lanes |= show_lanes;
}
