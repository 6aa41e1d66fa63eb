#include "view/title_bar.h"

#include "base/quantity.h"
#include "base/text.h"
#include "view/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { GAP_COLUMNS = 2, SHORTEST_TITLE = 14, MOST_PIECES = 20 };

/* When the line is too short, the least important go first. */
enum importance {
    IMPORTANCE_PROGRAM,
    IMPORTANCE_MICROBATCHES,
    IMPORTANCE_SCALE,
    IMPORTANCE_SCHEDULE,
    IMPORTANCE_RANKS,
    IMPORTANCE_TITLE,
    IMPORTANCE_STEP,
    IMPORTANCE_LABEL,
};

struct piece {
    char text[80];
    enum theme_role role;
    enum importance importance;
};

struct pieces {
    struct piece at[MOST_PIECES];
    size_t count;
    size_t first_right; /* those from here on are set to the right */
};

static void add(struct pieces *pieces, enum importance importance, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static void add(struct pieces *pieces, enum importance importance, const char *format, ...)
{
    static const enum theme_role roles[] = {
        [IMPORTANCE_PROGRAM] = THEME_BAR_NAME, [IMPORTANCE_MICROBATCHES] = THEME_BAR_DIM,
        [IMPORTANCE_SCALE] = THEME_BAR_DIM,    [IMPORTANCE_SCHEDULE] = THEME_BAR_DIM,
        [IMPORTANCE_RANKS] = THEME_BAR_DIM,    [IMPORTANCE_TITLE] = THEME_BAR,
        [IMPORTANCE_STEP] = THEME_BAR,         [IMPORTANCE_LABEL] = THEME_BAR_WARNING,
    };
    struct piece *piece = &pieces->at[pieces->count++];
    piece->role = roles[importance];
    piece->importance = importance;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece->text, sizeof piece->text, format, arguments);
    va_end(arguments);
}

static void add_size(struct pieces *pieces, const struct viewer *viewer)
{
    const struct job *job = state_job(viewer);
    const struct schedule_match *match = &viewer->subject->schedule;
    const size_t count = job->ranks.count;
    const struct quantity_text loaded = quantity_count((int64_t)count);
    const bool processes = job->ranks.at[0]->kind == RANK_PROCESS;
    const char *noun = processes ? (count == 1 ? "process" : "processes") : "ranks";
    if (viewer->arrangement.filtered) {
        add(pieces, IMPORTANCE_LABEL, "filter: %zu of %s %s", viewer->arrangement.kept_ranks,
            loaded.text, noun);
    } else if (job->world_size > (int64_t)count) {
        add(pieces, IMPORTANCE_RANKS, "%s of %s ranks", loaded.text,
            quantity_count(job->world_size).text);
    } else {
        add(pieces, IMPORTANCE_RANKS, "%s %s", loaded.text,
            !processes && count == 1 ? "rank" : noun);
    }
    if (match->schedule != NULL) {
        add(pieces, IMPORTANCE_SCHEDULE, "%s", match->schedule->title);
    }
    if (match->microbatches > 0 && job_has_pipeline(job)) {
        add(pieces, IMPORTANCE_MICROBATCHES, "%d microbatch%s", match->microbatches,
            match->microbatches == 1 ? "" : "es");
    }
}

static void add_labels(struct pieces *pieces, const struct viewer *viewer)
{
    const struct job *job = state_job(viewer);
    const enum time_base time_base = job->ranks.at[0]->time_base;
    const struct {
        bool applies;
        const char *text;
    } labels[] = {
        {job->nature == JOB_PREDICTED, "predicted"},
        {job->nature == JOB_SIMULATED, "simulated"},
        {job->synthetic, "synthetic"},
        {job->busy_from == BUSY_INFERRED, "inferred"},
        {!job->complete, "lower bound"},
        {viewer->subject->clocks_shifted, "clocks shifted"},
        {time_base == TIME_ORDER, "not timed"},
        {time_base == TIME_OWN && job->ranks.count > 1, "no shared clock"},
    };
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
        if (labels[i].applies) {
            add(pieces, IMPORTANCE_LABEL, "%s", labels[i].text);
        }
    }
    const size_t problems = subject_problem_count(viewer->measured);
    if (problems > 0) {
        add(pieces, IMPORTANCE_LABEL, "%s problem%s", quantity_count((int64_t)problems).text,
            text_plural(problems));
    }
}

static void add_step(struct pieces *pieces, const struct viewer *viewer)
{
    const struct measure *steps = &viewer->subject->steps;
    const struct run *run = loading_folders(&viewer->loading);
    const struct number_range shown = viewer->position.steps;
    const size_t count = steps->steps.count;
    if (interval_length(viewer->marking.range) > 0) {
        add(pieces, IMPORTANCE_STEP, "range of %s",
            quantity_time(interval_length(viewer->marking.range)).text);
    } else if (count > 1 && shown.first != shown.last) {
        add(pieces, IMPORTANCE_STEP, "steps %" PRId64 " to %" PRId64,
            quantity_max(shown.first, steps->steps.at[0].number),
            quantity_min(shown.last, VECTOR_LAST(&steps->steps).number));
    } else if (count > 1) {
        add(pieces, IMPORTANCE_STEP, "step %" PRId64 " (%zu of %zu)", shown.first,
            subject_find_step(viewer->subject, shown.first) + 1, count);
    } else if (count == 1 && (steps->steps.at[0].number != 0 || run != NULL)) {
        add(pieces, IMPORTANCE_STEP, "step %" PRId64, steps->steps.at[0].number);
    }
    if (run != NULL) {
        add(pieces, IMPORTANCE_STEP, "folder %zu of %zu", viewer->loading.shown.folder + 1,
            run->step_folders.count);
    }
}

static const char *title_of(const struct viewer *viewer)
{
    const struct load_request *request = &viewer->loading.request;
    if (viewer->subject != NULL) {
        return viewer->measured->job->title;
    }
    return request->path_count > 0 ? request->paths[0] : "";
}

/* The columns that all but the title take, if those less important than `least` are left out. */
static int measure_pieces(const struct pieces *pieces, enum importance least)
{
    int width = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        if (pieces->at[i].importance >= least) {
            width += (int)strlen(pieces->at[i].text) + GAP_COLUMNS;
        }
    }
    return width;
}

/* The end of a path tells most. */
static int paint_title(struct canvas *canvas, struct rect room, struct style style,
                       const char *title)
{
    int used = 0;
    if (canvas_text_width(canvas, title) > room.width) {
        used = canvas_text(canvas, room.x, room.y, room.width, style,
                           canvas->ascii ? "..." : "\u2026");
        title = canvas_text_tail(canvas, title, room.width - used);
    }
    return used + canvas_text(canvas, room.x + used, room.y, room.width - used, style, title);
}

static struct pieces gather(const struct viewer *viewer)
{
    struct pieces pieces = {0};
    add(&pieces, IMPORTANCE_PROGRAM, "rankline");
    add(&pieces, IMPORTANCE_TITLE, "%s", "");
    if (viewer->subject != NULL) {
        add_size(&pieces, viewer);
        add_labels(&pieces, viewer);
    }
    pieces.first_right = pieces.count;
    if (viewer->subject != NULL) {
        add_step(&pieces, viewer);
        if (state_job(viewer)->ranks.at[0]->time_base != TIME_ORDER) {
            add(&pieces, IMPORTANCE_SCALE, "%s/col",
                quantity_time(viewer->position.viewport.cell_ns).text);
        }
    }
    return pieces;
}

void title_bar_paint(const struct viewer *viewer, struct canvas *canvas, struct rect line)
{
    const struct pieces pieces = gather(viewer);
    const char *title = title_of(viewer);
    const int title_width = canvas_text_width(canvas, title);
    const int least_title = title_width < SHORTEST_TITLE ? title_width : SHORTEST_TITLE;
    enum importance least = IMPORTANCE_PROGRAM;
    while (least < IMPORTANCE_LABEL &&
           measure_pieces(&pieces, least) + (least <= IMPORTANCE_TITLE) * least_title >
               line.width) {
        least++;
    }
    int spare = line.width - measure_pieces(&pieces, least);
    int x = line.x + 1;
    canvas_fill(canvas, line, ' ', state_style(viewer, THEME_BAR));
    for (size_t i = 0; i < pieces.count; i++) {
        const struct piece *piece = &pieces.at[i];
        const struct style style = state_style(viewer, piece->role);
        x += i == pieces.first_right && spare > 0 ? spare : 0;
        if (piece->importance == IMPORTANCE_TITLE && piece->importance >= least) {
            const int used = paint_title(canvas, (struct rect){x, line.y, spare, 1}, style, title);
            spare -= used;
            x += used + GAP_COLUMNS;
        } else if (piece->importance >= least) {
            x += canvas_text(canvas, x, line.y, line.width - x, style, piece->text) + GAP_COLUMNS;
        }
    }
}
