#include "view/timeline/rows.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>

#define COUNTER_LINES 2
#define TALLEST_CURVE_LINES 3
#define TALLEST_ROW_LINES 6

/* Pinned rows stay put only if they leave this many lines to scroll in. */
#define FEWEST_SCROLLING_LINES 2

/* An inner lane that fills less than one part in this many of the view is only dust. */
#define DUST_DIVISOR 50

#define LABEL_MOST_COLUMNS 24

/* Lines are counted in an int. Past this many, which no screen scrolls through, they stand still.
 */
#define MOST_LINES (1 << 30)

/* What each build needs of a rank. Side by side they are read far faster than from the ranks. */
struct rank_facts {
    int32_t stage;
    bool has_curve;
};

/* A rank row before it has its place. */
struct candidate {
    size_t rank_index;
    int32_t stage;
    size_t members;
    double own_bubble;
    double bubble; /* the sum over `measured` members, until all are in */
    size_t measured;
    bool suspect;
    int claim; /* to stand for its stage, apart from being busy */
};

struct candidates {
    VECTOR_FIELDS(struct candidate);
};

static const struct rank_view *view_of(const struct rows_request *request, size_t rank_index)
{
    static const struct rank_view untouched = {0};
    return request->views != NULL ? &request->views[rank_index] : &untouched;
}

static bool is_pinned(const struct rows_request *request, size_t rank_index, size_t lane)
{
    bool found = false;
    for (size_t i = 0; i < request->pin_count; i++) {
        found |= request->pins[i].rank_index == rank_index && request->pins[i].lane == lane;
    }
    return found;
}

static struct candidate make_candidate(const struct rows *rows, const struct rows_request *request,
                                       size_t rank_index)
{
    const struct rank_view *view = view_of(request, rank_index);
    const bool has_measure = request->measure != NULL && rank_index < request->measure->ranks.count;
    const double bubble = has_measure ? request->measure->ranks.at[rank_index].bubble : NAN;
    const bool known = !isnan(bubble);
    return (struct candidate){.rank_index = rank_index,
                              .stage = rows->facts[rank_index].stage,
                              .own_bubble = bubble,
                              .bubble = known ? bubble : 0,
                              .measured = known,
                              .claim = 4 * view->stands_for_stage + 2 * view->open + view->suspect,
                              .suspect = view->suspect};
}

static void fold_into(struct candidate *stage, struct candidate member)
{
    member.members = ++stage->members;
    member.bubble = stage->bubble += member.bubble;
    member.measured = stage->measured += member.measured;
    const bool busier = member.own_bubble < stage->own_bubble ||
                        (isnan(stage->own_bubble) && !isnan(member.own_bubble));
    if (member.claim > stage->claim || (member.claim == stage->claim && busier)) {
        *stage = member;
    }
}

static struct candidates gather(const struct rows *rows, const struct rows_request *request)
{
    struct candidates candidates = {0};
    struct map stages = {0};
    for (size_t i = 0; i < request->job->ranks.count; i++) {
        if (view_of(request, i)->hidden) {
            continue;
        }
        struct candidate candidate = make_candidate(rows, request, i);
        if (request->folded && candidate.stage != UNKNOWN && !is_pinned(request, i, ROW_NO_LANE)) {
            const size_t stage = map_get(&stages, (uint64_t)candidate.stage);
            if (stage < candidates.count) {
                fold_into(&candidates.at[stage], candidate);
                continue;
            }
            map_put(&stages, (uint64_t)candidate.stage, candidates.count);
            candidate.members = 1;
        }
        VECTOR_PUSH(&candidates, candidate);
    }
    for (size_t i = 0; i < candidates.count; i++) {
        struct candidate *candidate = &candidates.at[i];
        candidate->bubble =
            candidate->measured > 0 ? candidate->bubble / (double)candidate->measured : NAN;
    }
    map_free(&stages);
    return candidates;
}

static int compare_by_rank(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return COMPARE(a->rank_index, b->rank_index);
}

/* As unsigned, an unknown stage comes last. */
static int compare_by_stage(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return COMPARE((uint32_t)a->stage, (uint32_t)b->stage);
}

static int compare_by_bubble(const void *left, const void *right)
{
    const double a = ((const struct candidate *)left)->bubble;
    const double b = ((const struct candidate *)right)->bubble;
    return COMPARE(isnan(b) ? -1 : b, isnan(a) ? -1 : a);
}

static int compare_suspects(const void *left, const void *right)
{
    return COMPARE(((const struct candidate *)right)->suspect,
                   ((const struct candidate *)left)->suspect);
}

static const struct {
    const char *name;
    int (*compare)(const void *, const void *);
} orders[ORDER_COUNT] = {
    [ORDER_STAGE] = {"stage", compare_by_stage},
    [ORDER_RANK] = {"rank", compare_by_rank},
    [ORDER_BUBBLE] = {"bubble", compare_by_bubble},
};

static void add_row(struct rows *rows, struct row row)
{
    const struct row *above = rows->list.count > 0 ? &VECTOR_LAST(&rows->list) : NULL;
    row.continues = row.kind == ROW_LANE && above != NULL && above->kind == ROW_LANE &&
                    above->rank_index == row.rank_index && above->pinned == row.pinned &&
                    row.lanes->list.at[above->lane].track == row.lanes->list.at[row.lane].track;
    row.top = rows->lines;
    rows->lines += rows->lines < MOST_LINES ? row.height : 0;
    VECTOR_PUSH(&rows->list, row);
}

/* The lines of a rank's row and of the curve below it. */
struct heights {
    int row;
    int curve;
};

static struct row make_rank_row(const struct rows *rows, const struct rows_request *request,
                                const struct candidate *candidate, struct heights heights)
{
    const bool has_curve = rows->facts[candidate->rank_index].has_curve;
    return (struct row){.kind = ROW_RANK,
                        .rank_index = candidate->rank_index,
                        .members = candidate->members,
                        .suspect = candidate->suspect,
                        .bubble = candidate->bubble,
                        .open = view_of(request, candidate->rank_index)->open,
                        .pinned = is_pinned(request, candidate->rank_index, ROW_NO_LANE),
                        .height = heights.row + has_curve * heights.curve,
                        .memory_lines = has_curve * heights.curve};
}

static struct row make_lane_row(const struct rows_request *request, size_t rank_index, size_t lane)
{
    struct row row = {.kind = ROW_LANE,
                      .rank_index = rank_index,
                      .bubble = NAN,
                      .lanes = view_of(request, rank_index)->lanes,
                      .lane = lane,
                      .pinned = is_pinned(request, rank_index, lane)};
    row.away = row.pinned || is_pinned(request, rank_index, ROW_NO_LANE);
    row.height = row_is_counter(&row) ? COUNTER_LINES : 1;
    return row;
}

static bool is_dust(const struct lane *lane, struct interval seen)
{
    if (lane->kind != LANE_SPANS || lane->depth == 0) {
        return false;
    }
    struct span_summary summary = {0};
    span_index_summarise(&lane->index, 0, seen, &summary);
    return summary.busy_ns < interval_length(seen) / DUST_DIVISOR;
}

static bool shows_lane(const struct rows_request *request, size_t rank_index, size_t index)
{
    const struct lanes *lanes = view_of(request, rank_index)->lanes;
    const struct lane *lane = &lanes->list.at[index];
    const struct row_id *kept = request->kept;
    bool all_frames = request->all_frames;
    if (kept != NULL && kept->rank_index == rank_index && kept->lane < lanes->list.count) {
        const struct lane *chosen = &lanes->list.at[kept->lane];
        if (chosen == lane) {
            return true;
        }
        all_frames ^= chosen->track == lane->track && !lane_is_in_layout(chosen, all_frames);
    }
    const struct job *job = request->job;
    const struct interval seen = job_stored_interval(job, job->ranks.at[rank_index], request->seen);
    return lane_is_in_layout(lane, all_frames) &&
           (interval_length(seen) == 0 ||
            (lanes_has_any(lanes, index, seen) && !is_dust(lane, seen)));
}

static void add_lane_rows(struct rows *rows, const struct rows_request *request, size_t rank_index)
{
    const struct rank_view *view = view_of(request, rank_index);
    bool any = false;
    for (size_t lane = 0; view->lanes != NULL && lane < view->lanes->list.count; lane++) {
        const struct row row = make_lane_row(request, rank_index, lane);
        any |= row.pinned;
        if (!row.pinned && shows_lane(request, rank_index, lane)) {
            add_row(rows, row);
            any = true;
        }
    }
    const char *message = view->lanes == NULL            ? view->message
                          : view->lanes->list.count == 0 ? "no spans"
                                                         : "no spans in view";
    if (!any) {
        add_row(rows, (struct row){.kind = ROW_MESSAGE,
                                   .rank_index = rank_index,
                                   .bubble = NAN,
                                   .message = message != NULL ? message : "",
                                   .height = 1});
    }
}

static void add_pinned_rows(struct rows *rows, const struct rows_request *request,
                            const struct candidates *candidates, struct heights heights)
{
    for (const struct row_id *pin = request->pins;
         pin != NULL && pin < request->pins + request->pin_count; pin++) {
        const struct lanes *lanes = view_of(request, pin->rank_index)->lanes;
        if (lanes != NULL && pin->lane < lanes->list.count) {
            add_row(rows, make_lane_row(request, pin->rank_index, pin->lane));
            rows->any_open = true;
        }
        for (size_t i = 0; pin->lane == ROW_NO_LANE && i < candidates->count; i++) {
            if (candidates->at[i].rank_index == pin->rank_index) {
                add_row(rows, make_rank_row(rows, request, &candidates->at[i], heights));
            }
        }
    }
    rows->fixed = rows->lines + FEWEST_SCROLLING_LINES <= request->lines ? rows->list.count : 0;
}

static struct heights choose_heights(const struct rows_request *request,
                                     const struct candidates *candidates, bool curves)
{
    int64_t share = candidates->count > 0 ? request->lines / (int64_t)candidates->count : 0;
    for (size_t i = 0; i < candidates->count; i++) {
        share = view_of(request, candidates->at[i].rank_index)->open ? 0 : share;
    }
    const int64_t curve =
        curves ? quantity_max(1, quantity_min((share + 1) / 2 - (share < 4), TALLEST_CURVE_LINES))
               : 0;
    share -= curve;
    /* Less the line between rows, a tall bar needs a middle line for its labels. Kernels use any
     * line, for communication. */
    const bool has_middle = share < 4 || share % 2 == 0 || request->job->busy_from == BUSY_KERNELS;
    return (struct heights){
        (int)quantity_max(1, quantity_min(share - !has_middle, TALLEST_ROW_LINES)), (int)curve};
}

static void add_rank_name(struct buffer *out, const struct rank *rank)
{
    if (rank->label != NAME_EMPTY) {
        buffer_add_text(out, names_text(&rank->names, rank->label));
    } else {
        buffer_format(out, "%s %d", rank->kind == RANK_PROCESS ? "process" : "rank",
                      rank->place.rank);
    }
}

/* Whether ranks need their stage beside their name, because it is not simply their number. */
static bool has_stage_tags(const struct job *job)
{
    for (size_t i = 0; job->pp_size != 1 && i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        if (place->pp_rank != UNKNOWN && place->pp_rank != place->rank) {
            return true;
        }
    }
    return false;
}

/* Depends on the job alone, so that sorting and folding leave the plot its width. */
static int label_columns(const struct job *job, bool stage_tags)
{
    int64_t columns = 0;
    struct buffer name = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        buffer_cut(&name, 0);
        add_rank_name(&name, job->ranks.at[i]);
        if (stage_tags) {
            buffer_format(&name, " pp%d", job->ranks.at[i]->place.pp_rank);
        }
        const size_t width = text_width(buffer_text(&name), false);
        columns = quantity_max(columns, (int64_t)width);
    }
    buffer_free(&name);
    return (int)quantity_min(columns, LABEL_MOST_COLUMNS);
}

static void take_up(struct rows *rows, const struct job *job)
{
    rows->job = job;
    rows->facts = memory_resize(rows->facts, job->ranks.count, sizeof *rows->facts);
    rows->peak_bytes = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        rows->facts[i] = (struct rank_facts){rank->place.pp_rank, rank->memory.curves.count > 0};
        rows->peak_bytes = quantity_max(rows->peak_bytes, rank->memory.peak_bytes);
    }
    rows->stage_tags = has_stage_tags(job);
    rows->label_columns = label_columns(job, rows->stage_tags);
}

void rows_build(struct rows *rows, const struct rows_request *request)
{
    if (rows->job != request->job) {
        take_up(rows, request->job);
    }
    rows->list.count = 0;
    rows->lines = 0;
    rows->any_open = false;
    rows->sealed = request->sealed;
    struct candidates candidates = gather(rows, request);
    VECTOR_SORT(&candidates, orders[request->order].compare);
    VECTOR_SORT(&candidates, compare_suspects);
    const struct heights heights =
        choose_heights(request, &candidates, request->memory && rows->peak_bytes > 0);
    add_pinned_rows(rows, request, &candidates, heights);
    for (size_t i = 0; i < candidates.count; i++) {
        const struct row row = make_rank_row(rows, request, &candidates.at[i], heights);
        if (!row.pinned) {
            add_row(rows, row);
        }
        if (row.open) {
            rows->any_open = true;
            add_lane_rows(rows, request, row.rank_index);
        }
    }
    /* Where the rows fill their room, the blank line below the last is better spent on a legend. */
    rows->lines -= rows->lines == request->lines && heights.row > 2 && !rows->any_open &&
                   VECTOR_LAST(&rows->list).kind == ROW_RANK;
    VECTOR_FREE(&candidates);
}

void rows_free(struct rows *rows)
{
    VECTOR_FREE(&rows->list);
    free(rows->facts);
    *rows = (struct rows){0};
}

static size_t folded_row_count(const struct job *job)
{
    struct map stages = {0};
    size_t count = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const int32_t stage = job->ranks.at[i]->place.pp_rank;
        if (stage == UNKNOWN || map_get(&stages, (uint64_t)stage) >= count) {
            map_put(&stages, (uint64_t)stage, count++);
        }
    }
    map_free(&stages);
    return count;
}

bool rows_can_fold(const struct job *job)
{
    return folded_row_count(job) < job->ranks.count;
}

bool rows_start_folded(const struct job *job)
{
    const size_t count = job->ranks.count > ROWS_MOST_UNFOLDED_RANKS ? folded_row_count(job) : 0;
    return count > 1 && count < job->ranks.count;
}

const char *rows_order_name(enum row_order order)
{
    return orders[order].name;
}

size_t rows_find_rank(const struct rows *rows, size_t rank_index)
{
    return rows_find_lane(rows, rank_index, ROW_NO_LANE);
}

size_t rows_find_lane(const struct rows *rows, size_t rank_index, size_t lane)
{
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.at[i];
        if (row->rank_index == rank_index &&
            (row->kind == ROW_LANE ? row->lane == lane
                                   : row->kind == ROW_RANK && lane == ROW_NO_LANE)) {
            return i;
        }
    }
    return SIZE_MAX;
}

/* The first row that begins at or after a line, or the count. */
static size_t first_row_from(const struct rows *rows, int line)
{
    size_t index = 0;
    BISECT(index, rows->list.count, rows->list.at[index].top < line);
    return index;
}

size_t rows_at_line(const struct rows *rows, int line)
{
    return line < 0 || line >= rows->lines ? SIZE_MAX : first_row_from(rows, line + 1) - 1;
}

static int top_of(const struct rows *rows, size_t row)
{
    return row < rows->list.count ? rows->list.at[row].top : rows->lines;
}

/* The lines of the rows that have scrolled away. */
static int lines_above(const struct rows *rows, size_t first_row)
{
    return first_row > rows->fixed ? top_of(rows, first_row) - top_of(rows, rows->fixed) : 0;
}

size_t rows_first_shown(const struct rows *rows, size_t first_row)
{
    return rows->fixed > 0 ? 0 : first_row;
}

size_t rows_next_shown(const struct rows *rows, size_t first_row, size_t row)
{
    return row + 1 == rows->fixed && first_row > row ? first_row : row + 1;
}

int rows_line_of(const struct rows *rows, size_t first_row, size_t row)
{
    if (row < rows->fixed) {
        return top_of(rows, row);
    }
    return row < first_row ? -1 : top_of(rows, row) - lines_above(rows, first_row);
}

size_t rows_shown_at(const struct rows *rows, size_t first_row, int line)
{
    return rows_at_line(
        rows, line + (line < top_of(rows, rows->fixed) ? 0 : lines_above(rows, first_row)));
}

size_t rows_scroll(const struct rows *rows, size_t first_row, size_t row, int lines)
{
    if (rows->list.count == 0) {
        return 0;
    }
    lines -= top_of(rows, rows->fixed);
    const size_t last_useful = first_row_from(rows, rows->lines - lines);
    first_row = first_row < last_useful ? first_row : last_useful;
    if (row >= rows->list.count || row < rows->fixed) {
        return first_row < rows->list.count ? first_row : rows->list.count - 1;
    }
    const size_t earliest = first_row_from(rows, top_of(rows, row + 1) - lines);
    first_row = first_row > earliest ? first_row : earliest;
    return first_row < row ? first_row : row;
}

void rows_add_name(struct buffer *out, const struct rows *rows, size_t row)
{
    const struct row *named = &rows->list.at[row];
    const struct rank *rank = rows->job->ranks.at[named->rank_index];
    if (named->kind == ROW_LANE) {
        const struct detail *detail = named->lanes->detail;
        const struct track *track = &detail->tracks.at[named->lanes->list.at[named->lane].track];
        buffer_add_text(out, names_text(&detail->names, track->name));
    } else if (named->members > 0) {
        buffer_format(out, "stage %d", rank->place.pp_rank);
    } else {
        add_rank_name(out, rank);
    }
}

void rows_add_tag(struct buffer *out, const struct rows *rows, size_t row)
{
    const struct row *tagged = &rows->list.at[row];
    const struct place *place = &rows->job->ranks.at[tagged->rank_index]->place;
    if (tagged->members > 0 || tagged->away) {
        buffer_format(out, "r%d", place->rank);
    } else if (tagged->kind == ROW_RANK && rows->stage_tags && place->pp_rank != UNKNOWN) {
        buffer_format(out, "pp%d", place->pp_rank);
    }
}

struct quantity_text rows_bubble_text(const struct rows *rows, const struct row *row, bool ascii)
{
    struct quantity_text text = {""};
    if (!isnan(row->bubble)) {
        const bool lower_bound = !rows->job->complete && job_has_pipeline(rows->job);
        const char *at_least = ascii ? ">" : "\u2265";
        snprintf(text.text, sizeof text.text, "%s%.16s", lower_bound ? at_least : "",
                 quantity_share(row->bubble).text);
    }
    return text;
}
