#include "view/timeline/row_cells.h"

#include "base/quantity.h"
#include "view/timeline/strip.h"

/* A cell with more entries than this is summed up without looking at each. */
#define MOST_LISTED_ENTRIES 5
#define MOST_PIECES (3 * MOST_LISTED_ENTRIES + 1)

/* A narrower gap stays a thin line, since a whole cell would make far too much of it. */
#define WIDENED_GAP_EIGHTHS 3

/* A stretch of one cell with one thing in it. */
struct piece {
    struct content content;
    struct interval time;
    int64_t length_ns; /* less than that of `time` if it was joined across something slight */
};

struct pieces {
    struct piece at[MOST_PIECES];
    size_t count;
};

/* One column being looked at. */
struct sampler {
    const struct row_source *source;
    struct interval time;
    int64_t cell_ns;
    struct span_summary spans;
    struct span_summary waits;
};

bool row_cells_is_quiet(const struct row_source *source, enum ink ink)
{
    return ink == INK_IDLE || ink == INK_WAIT || ink == INK_UNRECORDED || ink_is_host(ink) ||
           (ink == INK_OPTIMIZER && source->lanes == NULL && strip_shows_pipeline(source->rank));
}

static struct interval entry_time(const struct row_source *source, size_t entry)
{
    const struct span_entry *at = &source->index->entries.at[entry];
    return (struct interval){at->start_ns, at->end_ns};
}

static enum ink entry_ink(const struct row_source *source, size_t entry)
{
    return source->inks[source->index->entries.at[entry].group];
}

static bool holds_any(const struct positions *positions, size_t first, size_t end)
{
    size_t index = 0;
    BISECT(index, positions->count, positions->at[index] < first);
    return index < positions->count && positions->at[index] < end;
}

static bool touches(struct interval a, struct interval b)
{
    if (a.start_ns == a.end_ns || b.start_ns == b.end_ns) {
        const struct interval both = interval_clip(a, b);
        return both.start_ns == both.end_ns && (a.start_ns == a.end_ns) == (b.start_ns == b.end_ns);
    }
    return interval_length(interval_clip(a, b)) > 0;
}

static bool is_critical(const struct row_source *source, struct interval stored)
{
    const struct interval time = row_source_job_time(source, stored);
    const size_t at = intervals_find(source->critical, time.start_ns);
    return at < source->critical->count && source->critical->at[at].start_ns < time.end_ns;
}

/* The flags of the entries from `first` up to `end`, or of a gap if there are none. */
static unsigned flags_of(const struct row_source *source, size_t first, size_t end,
                         struct interval time)
{
    unsigned flags = touches(source->picked, time) ? CONTENT_PICKED : 0;
    if (source->matches != NULL && holds_any(source->matches, first, end)) {
        flags |= CONTENT_MATCH;
    }
    if ((source->followed != NULL && holds_any(source->followed, first, end)) ||
        (source->critical != NULL && is_critical(source, time))) {
        flags |= CONTENT_LIT;
    } else if (source->followed != NULL || source->critical != NULL) {
        flags |= CONTENT_FADED;
    }
    return flags;
}

static struct content flagged(const struct row_source *source, const struct piece *piece)
{
    struct content content = piece->content;
    const size_t end = content.entry == NO_ENTRY ? NO_ENTRY : content.entry + 1;
    content.flags = flags_of(source, content.entry, end, piece->time);
    return content;
}

static bool is_same(const struct row_source *source, struct content a, struct content b)
{
    return a.ink == b.ink && row_source_same(source, a.entry, b.entry);
}

static int to_eighths(const struct sampler *sampler, int64_t length_ns)
{
    return (int)((double)length_ns * CELL_EIGHTHS / (double)sampler->cell_ns + 0.5);
}

/* The whole length of the pause that a quiet piece is part of, or INT64_MAX at the ends of a row.
 */
static int64_t pause_length(const struct sampler *sampler, const struct piece *piece)
{
    const struct span_index *index = sampler->source->index;
    if (piece->content.entry != NO_ENTRY) {
        return interval_length(entry_time(sampler->source, piece->content.entry));
    }
    const size_t next = span_index_find(index, sampler->spans.first, piece->time.end_ns);
    if (next == 0 || next == index->entries.count) {
        return INT64_MAX;
    }
    return quantity_max(piece->length_ns,
                        index->entries.at[next].start_ns - index->entries.at[next - 1].end_ns);
}

/* Whether a piece is part of a pause that must show, though no cell has an eighth of it. */
static bool is_brief_pause(const struct sampler *sampler, const struct piece *piece)
{
    return piece->length_ns > 0 && sampler->source->pauses_add_up &&
           row_cells_is_quiet(sampler->source, piece->content.ink) &&
           pause_length(sampler, piece) <= sampler->cell_ns / CELL_EIGHTHS;
}

/* Adds the stretch from `*reached_ns` to `until_ns`, unless it is too slight to show. */
static void add_piece(const struct sampler *sampler, struct pieces *pieces, struct content content,
                      int64_t *reached_ns, int64_t until_ns)
{
    const struct interval time = {*reached_ns, quantity_min(until_ns, sampler->time.end_ns)};
    const struct piece piece = {content, time, interval_length(time)};
    *reached_ns += piece.length_ns;
    if (to_eighths(sampler, piece.length_ns) > 0 || is_brief_pause(sampler, &piece)) {
        pieces->at[pieces->count++] = piece;
    }
}

static void list_pieces(const struct sampler *sampler, struct pieces *pieces)
{
    const struct row_source *source = sampler->source;
    const struct content gap = {NO_ENTRY, INK_IDLE, 0};
    int64_t reached_ns = sampler->time.start_ns;
    size_t wait = sampler->waits.first;
    pieces->count = 0;
    for (size_t entry = sampler->spans.first; entry < sampler->spans.end; entry++) {
        add_piece(sampler, pieces, gap, &reached_ns, entry_time(source, entry).start_ns);
        if (wait < sampler->waits.end && source->waits->entries.at[wait].id == entry) {
            add_piece(sampler, pieces, (struct content){entry, INK_WAIT, 0}, &reached_ns,
                      source->waits->entries.at[wait++].end_ns);
        }
        add_piece(sampler, pieces, (struct content){entry, entry_ink(source, entry), 0},
                  &reached_ns, entry_time(source, entry).end_ns);
    }
    add_piece(sampler, pieces, gap, &reached_ns, sampler->time.end_ns);
}

/* Whether an entry is too short to be sure of a place in this cell or the next. */
static bool is_slight(const struct sampler *sampler, size_t entry)
{
    return interval_length(entry_time(sampler->source, entry)) <= sampler->cell_ns / CELL_EIGHTHS;
}

/* The entries of the cell less any at its ends that the neighbours show. */
static bool find_slight(const struct sampler *sampler, size_t *first, size_t *end)
{
    *first = sampler->spans.first;
    *end = sampler->spans.end;
    while (*first < *end && !is_slight(sampler, *first)) {
        ++*first;
    }
    while (*first < *end && !is_slight(sampler, *end - 1)) {
        --*end;
    }
    return *first < *end;
}

static struct interval range_time(const struct sampler *sampler, size_t first, size_t end)
{
    return interval_clip(sampler->time,
                         (struct interval){entry_time(sampler->source, first).start_ns,
                                           entry_time(sampler->source, end - 1).end_ns});
}

static bool is_tiny_pause(const struct sampler *sampler, const struct piece *pause,
                          const struct piece *work, int64_t longest_ns)
{
    const struct row_source *source = sampler->source;
    if (source->pauses_add_up || !row_cells_is_quiet(source, pause->content.ink) ||
        row_cells_is_quiet(source, work->content.ink)) {
        return false;
    }
    const struct work_item *item = row_source_item(source, work->content.entry);
    const int64_t work_ns =
        item != NULL ? item->busy_ns : interval_length(entry_time(source, work->content.entry));
    return pause_length(sampler, pause) <
           quantity_min(longest_ns, work_ns / STRIP_TINY_PAUSE_RATIO);
}

/* Gives tiny pauses of less than an eighth to the work beside them, and joins what then meets. */
static void absorb_tiny_pauses(const struct sampler *sampler, struct pieces *pieces)
{
    size_t kept = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        const struct piece piece = pieces->at[i];
        struct piece *last = kept > 0 ? &pieces->at[kept - 1] : NULL;
        struct piece *work = last != NULL            ? last
                             : i + 1 < pieces->count ? &pieces->at[i + 1]
                                                     : NULL;
        if (work != NULL && is_tiny_pause(sampler, &piece, work, sampler->cell_ns / CELL_EIGHTHS)) {
            work->length_ns += piece.length_ns;
        } else if (last != NULL && is_same(sampler->source, last->content, piece.content)) {
            last->time.end_ns = piece.time.end_ns;
            last->length_ns += piece.length_ns;
        } else {
            pieces->at[kept++] = piece;
        }
    }
    pieces->count = kept;
}

static void set_edge(const struct sampler *sampler, const struct piece *left,
                     const struct piece *right, int64_t left_ns, struct row_cell *cell)
{
    const int eighths = (int)quantity_max(1, quantity_min(to_eighths(sampler, left_ns), 7));
    cell->shape = SHAPE_EDGE;
    cell->main_is_right = left_ns < sampler->cell_ns - left_ns;
    cell->eighths = cell->main_is_right ? CELL_EIGHTHS - eighths : eighths;
    cell->main = flagged(sampler->source, cell->main_is_right ? right : left);
    cell->other = flagged(sampler->source, cell->main_is_right ? left : right);
    cell->tiny_pause = is_tiny_pause(sampler, cell->main_is_right ? left : right,
                                     cell->main_is_right ? right : left, sampler->cell_ns / 4);
}

/* A cell has two colours, so what lies between two others moves to one side. */
static void set_sandwich(const struct sampler *sampler, const struct piece *at,
                         struct row_cell *cell)
{
    if (at[0].length_ns > at[2].length_ns) {
        set_edge(sampler, &at[0], &at[1], sampler->cell_ns - at[1].length_ns, cell);
    } else {
        set_edge(sampler, &at[1], &at[2], at[1].length_ns, cell);
    }
}

/* False if the cell holds more than can be shown side by side. */
static bool sample_listed(const struct sampler *sampler, struct row_cell *cell)
{
    const struct row_source *source = sampler->source;
    struct pieces pieces;
    list_pieces(sampler, &pieces);
    absorb_tiny_pauses(sampler, &pieces);
    const struct piece *at = pieces.at;
    bool quiet[MOST_PIECES] = {false};
    int64_t listed_ns = 0;
    bool shows_work = false;
    for (size_t i = 0; i < pieces.count; i++) {
        quiet[i] = row_cells_is_quiet(source, at[i].content.ink);
        listed_ns += at[i].length_ns;
        shows_work |= !quiet[i];
    }
    size_t first = 0;
    size_t end = 0;
    const bool has_slight = find_slight(sampler, &first, &end);
    if (pieces.count == 0 || pieces.count > 3 || (has_slight && !shows_work) ||
        sampler->cell_ns - listed_ns > sampler->cell_ns / CELL_EIGHTHS) {
        return false;
    }
    if (pieces.count == 1) {
        cell->main = flagged(source, &at[0]);
    } else if (pieces.count == 2) {
        set_edge(sampler, &at[0], &at[1], at[1].time.start_ns - sampler->time.start_ns, cell);
    } else if (quiet[0] == quiet[2] && quiet[0] != quiet[1]) {
        set_sandwich(sampler, at, cell);
    } else {
        return false;
    }
    if (has_slight) {
        const bool other = cell->shape == SHAPE_EDGE && row_cells_is_quiet(source, cell->main.ink);
        (other ? &cell->other : &cell->main)->flags |=
            flags_of(source, first, end, range_time(sampler, first, end)) &
            ~(unsigned)CONTENT_FADED;
    }
    return true;
}

static void total_inks(const struct sampler *sampler, int64_t ink_ns[static INK_COUNT])
{
    const struct span_index *index = sampler->source->index;
    ink_ns[INK_IDLE] = sampler->cell_ns - sampler->spans.busy_ns;
    ink_ns[INK_WAIT] = sampler->waits.busy_ns;
    for (size_t i = 0; i < index->group_count; i++) {
        const uint8_t group = index->groups[i];
        ink_ns[sampler->source->inks[group]] +=
            sampler->spans.group_ns[group] - sampler->waits.group_ns[group];
    }
}

/* Whether time in `ink` adds to the height of a cell whose dominant ink is `dominant`. In a row of
 * kernels only compute is busy, so communication must not pass for it. */
static bool adds_height(const struct row_source *source, enum ink dominant, enum ink ink)
{
    return !row_cells_is_quiet(source, ink) &&
           (source->lanes != NULL || ink_is_traffic(dominant) || !ink_is_traffic(ink));
}

/* The first or last entry, if it takes up most of the cell; else NO_ENTRY. */
static size_t prevailing_entry(const struct sampler *sampler, enum ink ink)
{
    const size_t ends[] = {sampler->spans.first, sampler->spans.end - 1};
    for (size_t i = 0; i < 2; i++) {
        const int64_t inside_ns = interval_length(range_time(sampler, ends[i], ends[i] + 1));
        if (inside_ns > sampler->cell_ns / 3 && entry_ink(sampler->source, ends[i]) == ink) {
            return ends[i];
        }
    }
    return NO_ENTRY;
}

static void sample_crowded(const struct sampler *sampler, struct row_cell *cell)
{
    const struct row_source *source = sampler->source;
    int64_t ink_ns[INK_COUNT] = {0};
    total_inks(sampler, ink_ns);
    enum ink dominant = INK_COUNT;
    for (enum ink ink = 0; ink < INK_COUNT; ink++) {
        if (ink_ns[ink] > (dominant == INK_COUNT ? 0 : ink_ns[dominant]) &&
            !row_cells_is_quiet(source, ink)) {
            dominant = ink;
        }
    }
    int64_t height_ns = 0;
    enum ink backdrop = INK_IDLE;
    for (enum ink ink = 0; ink < INK_COUNT; ink++) {
        if (dominant != INK_COUNT && adds_height(source, dominant, ink)) {
            height_ns += ink_ns[ink];
        } else if (ink_ns[ink] > ink_ns[backdrop]) {
            backdrop = ink;
        }
    }
    const unsigned flags = flags_of(source, sampler->spans.first, sampler->spans.end,
                                    range_time(sampler, sampler->spans.first, sampler->spans.end));
    cell->crowded = true;
    cell->share = (double)height_ns / (double)sampler->cell_ns;
    cell->other = (struct content){NO_ENTRY, backdrop, flags & CONTENT_FADED};
    if (dominant == INK_COUNT) {
        cell->main = (struct content){NO_ENTRY, backdrop, flags & ~(unsigned)CONTENT_LIT};
        return;
    }
    cell->shape = cell->share > 1 - STRIP_NEGLIGIBLE_SHARE ? SHAPE_WHOLE : SHAPE_PARTIAL;
    cell->main = (struct content){prevailing_entry(sampler, dominant), dominant, flags};
}

/* Every entry of the cell has no length. */
static void sample_marks(const struct sampler *sampler, struct row_cell *cell)
{
    const size_t first = sampler->spans.first;
    const struct row_source *source = sampler->source;
    unsigned flags = flags_of(source, first, sampler->spans.end, sampler->time);
    if (source->picked.start_ns >= sampler->time.start_ns &&
        source->picked.start_ns < sampler->time.end_ns) {
        flags |= CONTENT_PICKED;
    }
    cell->shape = SHAPE_MARK;
    cell->main = (struct content){first, entry_ink(source, first), flags};
}

static void sample_cell(const struct sampler *sampler, struct row_cell *cell)
{
    const struct row_source *source = sampler->source;
    const size_t count = sampler->spans.end - sampler->spans.first;
    *cell = (struct row_cell){.main = {NO_ENTRY, INK_IDLE, 0}, .other = {NO_ENTRY, INK_IDLE, 0}};
    if (count == 0) {
        cell->main.flags = flags_of(source, NO_ENTRY, NO_ENTRY, sampler->time);
        cell->linked = source->lanes != NULL && sampler->spans.first > 0 &&
                       lanes_awaited(source->lanes, source->lane, sampler->spans.first - 1);
    } else if (sampler->spans.busy_ns == 0) {
        sample_marks(sampler, cell);
    } else if (count > MOST_LISTED_ENTRIES || !sample_listed(sampler, cell)) {
        sample_crowded(sampler, cell);
    }
}

static bool is_picked(const struct row_cell *cell)
{
    return ((cell->main.flags | cell->other.flags) & CONTENT_PICKED) != 0;
}

/* A selection shows however small it is. */
static void reveal_pick(const struct row_source *source, const struct viewport *viewport,
                        struct row_cell *cells)
{
    const struct interval picked = row_source_job_time(source, source->picked);
    const int column = viewport_column(viewport, picked.start_ns);
    if (picked.start_ns > picked.end_ns || column < 0 || column == viewport->columns) {
        return;
    }
    if (!is_picked(&cells[column]) &&
        (column + 1 == viewport->columns || !is_picked(&cells[column + 1]))) {
        cells[column].main.flags |= CONTENT_PICKED;
    }
}

static void advance(const struct span_index *index, struct interval time,
                    struct span_summary *summary)
{
    span_index_summarise(index, summary->end - (summary->end > 0), time, summary);
}

void row_cells_sample(const struct row_source *source, const struct viewport *viewport,
                      struct row_cell *cells)
{
    struct sampler sampler = {.source = source, .cell_ns = viewport->cell_ns};
    for (int column = 0; column < viewport->columns; column++) {
        sampler.time = row_source_stored(source, viewport_cell(viewport, column));
        advance(source->index, sampler.time, &sampler.spans);
        if (source->waits != NULL) {
            advance(source->waits, sampler.time, &sampler.waits);
        }
        sample_cell(&sampler, &cells[column]);
    }
    reveal_pick(source, viewport, cells);
}

void row_cells_note(const struct row_source *source, const struct row_cell *cells, int count,
                    struct legend *legend)
{
    for (const struct row_cell *cell = cells; cell < cells + count; cell++) {
        const struct work_item *item = row_source_item(source, cell->main.entry);
        legend->cells[cell->main.ink]++;
        legend->cells[cell->other.ink] += cell->shape != SHAPE_WHOLE && !cell->tiny_pause;
        legend->later |= item != NULL && item->work.chunk > 0;
        legend->inferred |= cell->main.ink == INK_FORWARD && source->rank->items.count == 0;
    }
}

static const struct row_cell *cell_beside(const struct row_cell *cells, int count, int column)
{
    const int beside = cells[column].main_is_right ? column - 1 : column + 1;
    return beside >= 0 && beside < count ? &cells[beside] : NULL;
}

bool row_cells_edge_tells(const struct row_source *source, const struct row_cell *cells, int count,
                          int column, bool tall)
{
    const struct row_cell *cell = &cells[column];
    const struct row_cell *next = cell_beside(cells, count, column);
    if (row_cells_is_quiet(source, cell->main.ink) != row_cells_is_quiet(source, cell->other.ink)) {
        return !tall && !cell->tiny_pause;
    }
    return !tall && next != NULL && next->main.ink != cell->other.ink &&
           cell->main.ink != cell->other.ink;
}

bool row_cells_snap(const struct row_source *source, struct row_cell *cells, int count, int column)
{
    struct row_cell *cell = &cells[column];
    if (cell->shape != SHAPE_EDGE) {
        return cell->shape == SHAPE_WHOLE;
    }
    const bool quiet = row_cells_is_quiet(source, cell->other.ink);
    const struct row_cell *next = cell_beside(cells, count, column);
    const bool shown_beside = next == NULL || next->shape == SHAPE_PARTIAL ||
                              row_cells_is_quiet(source, next->main.ink) == quiet;
    if (quiet != row_cells_is_quiet(source, cell->main.ink) && !shown_beside && !cell->tiny_pause) {
        return false;
    }
    if (next != NULL && !is_same(source, next->main, cell->other)) {
        cell->main.flags |= cell->other.flags & ~(unsigned)CONTENT_FADED;
    }
    cell->shape = SHAPE_WHOLE;
    return true;
}

void row_cells_widen_gap(const struct row_source *source, struct row_cell *cells, int count,
                         int column)
{
    struct row_cell *cell = &cells[column];
    const int inside = cell->main_is_right ? column + 1 : column - 1;
    if (cell->shape == SHAPE_EDGE && CELL_EIGHTHS - cell->eighths >= WIDENED_GAP_EIGHTHS &&
        row_cells_is_quiet(source, cell->other.ink) && inside >= 0 && inside < count &&
        cells[inside].shape == SHAPE_WHOLE && is_same(source, cells[inside].main, cell->main)) {
        cell->shape = SHAPE_WHOLE;
        cell->main = cell->other;
    }
}

void row_cells_drop_edges(const struct row_source *source, struct row_cell *cells, int count)
{
    for (int column = 0; column < count; column++) {
        struct row_cell *cell = &cells[column];
        if (cell->shape != SHAPE_EDGE || row_cells_snap(source, cells, count, column)) {
            continue;
        }
        cell->shape = SHAPE_PARTIAL;
        cell->share = (double)cell->eighths / CELL_EIGHTHS;
        if (row_cells_is_quiet(source, cell->main.ink)) {
            const struct content work = cell->other;
            cell->other = cell->main;
            cell->main = work;
            cell->share = 1 - cell->share;
        }
    }
}

int row_cells_run_end(const struct row_source *source, const struct row_cell *cells, int count,
                      int column)
{
    int end = column + 1;
    while (end < count && is_same(source, cells[column].main, cells[end].main)) {
        end++;
    }
    return end;
}
