#include "view/navigate/arrangement.h"

#include "base/memory.h"
#include "view/common/keymap.h"

#include <string.h>

enum { FEWEST_LINES_FOR_LEGEND = 20 /* of the room, if the rows could use them all */ };

void arrangement_show(struct arrangement *arrangement, struct shown_job *shown)
{
    rows_free(&arrangement->rows);
    measure_free(&arrangement->measure);
    arrangement->shown = shown;
    arrangement->visited[0] = arrangement->visited[1] = SIZE_MAX;
    arrangement->stale = true;
}

void arrangement_set_room(struct arrangement *arrangement, struct rect room)
{
    arrangement->stale |= memcmp(&arrangement->room, &room, sizeof room) != 0;
    arrangement->room = room;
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
    size_t row = selection->lane != SELECTION_NO_LANE
                     ? rows_find_lane(rows, selection->rank_index, selection->lane)
                     : SIZE_MAX;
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
    arrangement->first_row =
        rows_scroll(rows, arrangement->first_row, last, arrangement_lines(arrangement));
}

void arrangement_build(struct arrangement *arrangement, const struct selection *selection)
{
    const struct rect room = arrangement->room;
    const struct rows_request request = {
        .job = arrangement->shown->job,
        .measure = arrangement->measure.ranks.count > 0 ? &arrangement->measure : NULL,
        .views = arrangement->shown->views,
        .order = arrangement->order,
        .folded = arrangement->folded,
        .lines = room.height - TIMELINE_AXIS_LINES,
    };
    rows_build(&arrangement->rows, &request);
    const int wanted = arrangement->rows.lines + TIMELINE_AXIS_LINES;
    const int legend = wanted < room.height || room.height >= FEWEST_LINES_FOR_LEGEND;
    const int height = (int)quantity_min(wanted, room.height - legend);
    arrangement->area = (struct rect){room.x, room.y, room.width, height};
    arrangement->legend = (struct rect){room.x, room.y + height, room.width, legend};

    /* The selected row stays where it was on the screen, whatever came or went above it. */
    const size_t above = arrangement->selected_row - arrangement->first_row;
    const size_t found = find_selected_row(&arrangement->rows, selection);
    arrangement->selected_row = found;
    arrangement->first_row = found > above ? found - above : 0;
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

bool arrangement_measure(struct arrangement *arrangement, struct scope scope)
{
    if (arrangement->measure.ranks.count > 0 && same_scope(&scope, &arrangement->scope)) {
        return false;
    }
    measure_free(&arrangement->measure);
    arrangement->scope = scope;
    arrangement->measure = measure_job(arrangement->shown->job, &scope);
    arrangement->stale = true;
    return true;
}

void arrangement_go_to_row(struct arrangement *arrangement, size_t row)
{
    arrangement->selected_row = row;
    arrangement->first_row = rows_scroll(&arrangement->rows, arrangement->first_row, row,
                                         arrangement_lines(arrangement));
}

size_t arrangement_rows_end(const struct arrangement *arrangement)
{
    const struct rows *rows = &arrangement->rows;
    const int bottom =
        rows->list.at[arrangement->first_row].top + arrangement_lines(arrangement) - 1;
    const size_t last = rows_at_line(rows, bottom);
    return last != SIZE_MAX ? last + 1 : rows->list.count;
}

int arrangement_turn_page(struct arrangement *arrangement, int direction)
{
    const int rows = direction * (int)(arrangement_rows_end(arrangement) - arrangement->first_row);
    arrangement->first_row =
        index_moved(arrangement->first_row, rows, arrangement->rows.list.count);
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

void arrangement_promote(struct arrangement *arrangement, size_t rank_index)
{
    const struct ranks *ranks = &arrangement->shown->job->ranks;
    for (size_t i = 0; arrangement->folded && i < ranks->count; i++) {
        if (ranks->at[i]->place.pp_rank == ranks->at[rank_index]->place.pp_rank) {
            arrangement->shown->views[i].pinned = i == rank_index;
            arrangement->stale = true;
        }
    }
}

bool arrangement_demote(struct arrangement *arrangement)
{
    bool any = false;
    for (size_t i = 0; i < arrangement->shown->job->ranks.count; i++) {
        any = any || arrangement->shown->views[i].pinned;
        arrangement->shown->views[i].pinned = false;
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
