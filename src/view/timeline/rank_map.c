#include "view/timeline/rank_map.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define CAPTION_LINES 1
#define CAPTION_COLUMNS 66
#define MOST_NAME_COLUMNS 16
#define INDENT_COLUMNS 2

/* Once ranks share squares, more lines than this would not make the hot one easier to find. */
#define MOST_SHARED_LINES 2

/* The excess that is hottest unless some rank has more, so that a healthy job stays cool. */
#define HOT_EXCESS 0.2

struct mapped_rank {
    size_t rank_index;
    const struct rank *rank;
    size_t group_end; /* one past the last member of its stage or host */
};

/* One way to lay the squares out. */
struct spacing {
    int name_columns; /* with names each group begins a line; without, a blank parts them */
    int pitch;
    size_t ranks_per_square;
};

static const char *host_of(const struct rank *rank)
{
    return names_text(&rank->names, rank->host);
}

static int compare_stages(const void *left, const void *right)
{
    return COMPARE((uint32_t)((const struct mapped_rank *)left)->rank->place.pp_rank,
                   (uint32_t)((const struct mapped_rank *)right)->rank->place.pp_rank);
}

static int compare_replicas(const void *left, const void *right)
{
    return COMPARE(((const struct mapped_rank *)left)->rank->place.dp_rank,
                   ((const struct mapped_rank *)right)->rank->place.dp_rank);
}

static int compare_hosts(const void *left, const void *right)
{
    return text_compare_natural(host_of(((const struct mapped_rank *)left)->rank),
                                host_of(((const struct mapped_rank *)right)->rank));
}

static struct mapped_rank *list_members(const struct job *job, bool by_host)
{
    struct mapped_rank *members = memory_alloc(job->ranks.count, sizeof *members);
    for (size_t i = 0; i < job->ranks.count; i++) {
        members[i] = (struct mapped_rank){i, job->ranks.at[i], 0};
    }
    if (!by_host) {
        vector_sort(members, job->ranks.count, sizeof *members, compare_replicas);
    }
    int (*const compare)(const void *, const void *) = by_host ? compare_hosts : compare_stages;
    vector_sort(members, job->ranks.count, sizeof *members, compare);
    for (size_t i = job->ranks.count; i-- > 0;) {
        const bool last = i + 1 == job->ranks.count || compare(&members[i], &members[i + 1]) != 0;
        members[i].group_end = last ? i + 1 : members[i + 1].group_end;
    }
    return members;
}

/* Where ranks wait for one another at collectives, the slow one may be no busier: it may be loading
 * data. But it is the one that does not wait. */
static int64_t own_time(const struct rank_map *map, const struct rank_measure *rank)
{
    return map->by_waiting ? rank->window_ns - rank->exposed_wait_ns : rank->busy_ns;
}

static void find_excess(struct rank_map *map, const struct measure *measure)
{
    const size_t count = map->job->ranks.count;
    const struct mapped_rank *members = map->peers;
    int64_t *times_ns = memory_alloc(count, sizeof *times_ns);
    memset(map->excess, 0, count * sizeof *map->excess);
    map->slowest = 0;
    for (size_t first = 0, end = 0; first < count && measure->ranks.count == count; first = end) {
        end = members[first].group_end;
        for (size_t i = first; i < end; i++) {
            times_ns[i] = own_time(map, &measure->ranks.at[members[i].rank_index]);
        }
        const int64_t median_ns = quantity_median(times_ns + first, end - first);
        for (size_t i = first; i < end && median_ns > 0; i++) {
            const size_t rank = members[i].rank_index;
            map->excess[rank] =
                (double)own_time(map, &measure->ranks.at[rank]) / (double)median_ns - 1;
            map->slowest = map->excess[rank] > map->excess[map->slowest] ? rank : map->slowest;
        }
    }
    free(times_ns);
}

static void add_group_name(struct buffer *out, const struct rank_map *map, const struct rank *rank)
{
    if (map->by_host) {
        buffer_add_text(out, host_of(rank));
    } else if (rank->place.pp_rank != UNKNOWN && map->job->pp_size != 1) {
        buffer_format(out, "stage %d", rank->place.pp_rank);
    }
}

static int name_columns(const struct rank_map *map)
{
    int64_t columns = 0;
    struct buffer name = {0};
    for (size_t i = 0; i < map->job->ranks.count; i++) {
        buffer_cut(&name, 0);
        add_group_name(&name, map, map->job->ranks.at[i]);
        columns = quantity_max(columns, (int64_t)text_width(buffer_text(&name), false));
    }
    buffer_free(&name);
    return columns == 0 ? 0 : (int)quantity_min(columns, MOST_NAME_COLUMNS) + 1;
}

static void add_square(struct rank_map *map, const struct mapped_rank *members, size_t count,
                       struct rank_square square)
{
    square.rank_index = members[0].rank_index;
    for (size_t i = 0; i < count; i++) {
        const size_t rank = members[i].rank_index;
        map->square_of[rank] = map->squares.count;
        square.rank_index =
            map->excess[rank] > map->excess[square.rank_index] ? rank : square.rank_index;
    }
    VECTOR_PUSH(&map->squares, square);
    map->width = (int)quantity_max(map->width, square.x + 1);
    map->height = square.y + 1;
}

/* False if it takes more lines than there are. */
static bool arrange(struct rank_map *map, struct spacing way, int columns, int lines)
{
    const struct mapped_rank *members = map->members;
    const size_t count = map->job->ranks.count;
    const size_t each = way.ranks_per_square;
    const int left = INDENT_COLUMNS + way.name_columns;
    struct rank_square at = {.x = left, .y = CAPTION_LINES};
    map->squares.count = 0;
    map->ranks_per_square = each;
    map->width = (int)quantity_min(columns, CAPTION_COLUMNS);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = members[first].group_end;
        /* Once squares are shared, they may be shared between small groups too. */
        end = end - first < each ? (size_t)quantity_min((int64_t)(first + each), (int64_t)count)
                                 : end;
        const int64_t wide = (int64_t)((end - first + each - 1) / each) * way.pitch;
        at.named = way.name_columns > 0;
        at.x += first > 0 && each == 1 ? way.pitch : 0;
        if (first > 0 && (at.named || at.x + wide > columns)) {
            at.x = columns;
        }
        for (size_t i = first; i < end; i += each) {
            if (at.x >= columns) {
                at = (struct rank_square){.x = left, .y = at.y + 1, .named = at.named};
            }
            if (at.y >= lines || at.x >= columns) {
                return false;
            }
            add_square(map, members + i, end - i < each ? end - i : each, at);
            at.x += way.pitch;
            at.named = false;
        }
    }
    return true;
}

/* What rests on the job alone costs most, and is kept from one measure to the next. */
static void take_up(struct rank_map *map, const struct job *job, bool by_host)
{
    rank_map_free(map);
    *map = (struct rank_map){.job = job,
                             .by_host = by_host,
                             .members = list_members(job, by_host),
                             .peers = list_members(job, false),
                             .square_of = memory_alloc(job->ranks.count, sizeof *map->square_of),
                             .excess = memory_alloc(job->ranks.count, sizeof *map->excess)};
    map->name_columns = name_columns(map);
}

void rank_map_build(struct rank_map *map, const struct job *job, const struct measure *measure,
                    bool by_host, int columns, int lines)
{
    by_host = by_host || job->pp_size == 1 || job->pp_size == UNKNOWN;
    if (map->job != job || map->by_host != by_host) {
        take_up(map, job, by_host);
    }
    map->by_waiting = !job_has_pipeline(job) && measure->exposed_wait_ns > 0;
    find_excess(map, measure);
    const int names = map->name_columns;
    const struct spacing ways[] = {{names, 2, 1}, {names, 1, 1}, {0, 2, 1}, {0, 1, 1}};
    bool fits = false;
    for (size_t i = 0; i < COUNT_OF(ways) && !fits; i++) {
        fits = arrange(map, ways[i], columns, lines);
    }
    for (size_t each = 2; !fits && each < 2 * job->ranks.count; each *= 2) {
        fits = arrange(map, (struct spacing){names, 1, each}, columns, lines) ||
               arrange(map, (struct spacing){0, 1, each}, columns,
                       (int)quantity_min(lines, CAPTION_LINES + MOST_SHARED_LINES));
    }
    if (!fits) {
        rank_map_free(map);
    }
}

void rank_map_free(struct rank_map *map)
{
    struct rank_map old = *map;
    *map = (struct rank_map){0};
    VECTOR_FREE(&old.squares);
    free(old.members);
    free(old.peers);
    free(old.square_of);
    free(old.excess);
}

static void paint_square(const struct rank_map *map, struct rank_square square, bool selected,
                         const struct theme *theme, struct canvas *canvas, struct rect area)
{
    static const char steps[] = ".o#";
    const double heat =
        fmax(0, map->excess[square.rank_index]) / fmax(HOT_EXCESS, map->excess[map->slowest]);
    const bool coloured = theme->depth == COLOURS_256;
    struct style style = coloured ? theme->styles[THEME_BORDER] : theme_heat(theme, heat);
    /* The coolest shades are made to lie behind text, and are too faint for a small square. */
    if (coloured && heat >= 0.25) {
        style.foreground = theme_heat(theme, heat).background;
    }
    if (selected && coloured) {
        style.background = theme->styles[THEME_PICKED].background;
    }
    const uint32_t glyph =
        coloured && !theme->ascii ? theme->glyphs[GLYPH_SQUARE] : (uint32_t)steps[lround(2 * heat)];
    if (square.x < area.width) {
        canvas_put(canvas, area.x + square.x, area.y + square.y, glyph,
                   selected && !coloured ? theme->styles[THEME_PICKED] : style);
    }
}

/* Never "-0.0%". */
static double percent_of(double share)
{
    return round(1000 * share) / 10 + 0.0;
}

/* A part that does not fit is left out, since part of a number is a wrong number. */
static void paint_caption(const struct rank_map *map, size_t selected, const struct theme *theme,
                          struct canvas *canvas, struct rect area)
{
    enum { MEASURE, SLOWEST, SCALE, SELECTED };
    char parts[SELECTED + 1][48] = {{0}};
    snprintf(parts[MEASURE], sizeof *parts,
             "%s against peers:", map->by_waiting ? "time not waiting," : "busy time");
    snprintf(parts[SLOWEST], sizeof *parts, " most on rank %d, %+.1f%%",
             map->job->ranks.at[map->slowest]->place.rank, percent_of(map->excess[map->slowest]));
    if (map->ranks_per_square > 1) {
        snprintf(parts[SCALE], sizeof *parts, "; %zu to a square", map->ranks_per_square);
    }
    if (selected < map->job->ranks.count && selected != map->slowest) {
        snprintf(parts[SELECTED], sizeof *parts, "; rank %d, %+.1f%%",
                 map->job->ranks.at[selected]->place.rank, percent_of(map->excess[selected]));
    }
    const int end = area.x + area.width;
    int x = area.x + INDENT_COLUMNS;
    for (size_t i = 0; i < COUNT_OF(parts) && x + (int)strlen(parts[i]) <= end; i++) {
        const bool hot = i == SLOWEST && map->excess[map->slowest] >= HOT_EXCESS / 2;
        x += canvas_text(canvas, x, area.y, end - x, theme->styles[hot ? THEME_WARNING : THEME_DIM],
                         parts[i]);
    }
}

void rank_map_paint(const struct rank_map *map, size_t selected, const struct theme *theme,
                    struct canvas *canvas, struct rect area)
{
    canvas_fill(canvas, area, ' ', theme->styles[THEME_TEXT]);
    if (map->squares.count == 0 || area.height <= 0) {
        return;
    }
    paint_caption(map, selected, theme, canvas, area);
    struct buffer name = {0};
    for (size_t i = 0; i < map->squares.count && map->squares.at[i].y < area.height; i++) {
        const struct rank_square square = map->squares.at[i];
        if (square.named) {
            buffer_cut(&name, 0);
            add_group_name(&name, map, map->job->ranks.at[square.rank_index]);
            canvas_name(canvas, area.x + INDENT_COLUMNS, area.y + square.y,
                        (int)quantity_min(square.x - 1, area.width) - INDENT_COLUMNS,
                        theme->styles[THEME_DIM], buffer_text(&name));
        }
        paint_square(map, square, selected < map->job->ranks.count && map->square_of[selected] == i,
                     theme, canvas, area);
    }
    buffer_free(&name);
}

/* The square on line `y` that is nearest to `x`, or NULL. */
static const struct rank_square *nearest_square(const struct rank_map *map, int x, int y)
{
    const struct rank_square *nearest = NULL;
    for (size_t i = 0; i < map->squares.count; i++) {
        const struct rank_square *square = &map->squares.at[i];
        if (square->y == y && (nearest == NULL || abs(square->x - x) < abs(nearest->x - x))) {
            nearest = square;
        }
    }
    return nearest;
}

size_t rank_map_at(const struct rank_map *map, int x, int y)
{
    const struct rank_square *square = nearest_square(map, x, y);
    return square != NULL && abs(square->x - x) <= 1 ? square->rank_index : SIZE_MAX;
}

size_t rank_map_neighbour(const struct rank_map *map, size_t rank_index, int across, int down)
{
    if (map->squares.count == 0) {
        return rank_index;
    }
    const size_t beside = map->square_of[rank_index] + (size_t)across;
    if (beside >= map->squares.count) {
        return rank_index;
    }
    const struct rank_square *square =
        nearest_square(map, map->squares.at[beside].x, map->squares.at[beside].y + down);
    return square != NULL ? square->rank_index : rank_index;
}
