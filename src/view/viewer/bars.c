#include "view/viewer/bars.h"

#include "base/text.h"
#include "view/navigate/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { GAP_COLUMNS = 2, SHORTEST_TITLE = 14, MOST_PHRASES = 20 };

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

struct phrase {
    char text[80];
    enum theme_role role;
    enum importance importance;
};

struct phrases {
    struct phrase at[MOST_PHRASES];
    size_t count;
    size_t first_right; /* those from here on are set to the right */
};

static void add(struct phrases *phrases, enum importance importance, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static void add(struct phrases *phrases, enum importance importance, const char *format, ...)
{
    static const enum theme_role roles[] = {
        [IMPORTANCE_PROGRAM] = THEME_BAR_NAME, [IMPORTANCE_MICROBATCHES] = THEME_BAR_DIM,
        [IMPORTANCE_SCALE] = THEME_BAR_DIM,    [IMPORTANCE_SCHEDULE] = THEME_BAR_DIM,
        [IMPORTANCE_RANKS] = THEME_BAR_DIM,    [IMPORTANCE_TITLE] = THEME_BAR,
        [IMPORTANCE_STEP] = THEME_BAR,         [IMPORTANCE_LABEL] = THEME_BAR_WARNING,
    };
    struct phrase *phrase = &phrases->at[phrases->count++];
    phrase->role = roles[importance];
    phrase->importance = importance;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text, sizeof phrase->text, format, arguments);
    va_end(arguments);
}

static void add_size(struct phrases *phrases, const struct navigator *navigator)
{
    const struct job *job = navigator->shown->job;
    const struct schedule_match *match = &navigator->shown->schedule;
    const size_t count = job->ranks.count;
    const struct quantity_text loaded = quantity_count((int64_t)count);
    const bool processes = job->ranks.at[0]->kind == RANK_PROCESS;
    const char *noun = processes ? (count == 1 ? "process" : "processes") : "ranks";
    if (navigator->arrangement.kept_ranks > 0) {
        add(phrases, IMPORTANCE_LABEL, "filter: %zu of %s %s", navigator->arrangement.kept_ranks,
            loaded.text, noun);
    } else if (job->world_size > (int64_t)count) {
        add(phrases, IMPORTANCE_RANKS, "%s of %s ranks", loaded.text,
            quantity_count(job->world_size).text);
    } else {
        add(phrases, IMPORTANCE_RANKS, "%s %s", loaded.text,
            !processes && count == 1 ? "rank" : noun);
    }
    if (match->schedule != NULL) {
        add(phrases, IMPORTANCE_SCHEDULE, "%s", match->schedule->title);
    }
    if (match->microbatches > 0 && job_has_pipeline(job)) {
        add(phrases, IMPORTANCE_MICROBATCHES, "%d microbatch%s", match->microbatches,
            match->microbatches == 1 ? "" : "es");
    }
}

static void add_labels(struct phrases *phrases, const struct navigator *navigator)
{
    const struct job *job = navigator->shown->job;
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
        {navigator->shown->clocks_shifted, "clocks shifted"},
        {time_base == TIME_ORDER, "not timed"},
        {time_base == TIME_OWN && job->ranks.count > 1, "no shared clock"},
    };
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
        if (labels[i].applies) {
            add(phrases, IMPORTANCE_LABEL, "%s", labels[i].text);
        }
    }
    const size_t problems = shown_problem_count(navigator->shown->measured);
    if (problems > 0) {
        add(phrases, IMPORTANCE_LABEL, "%s problem%s", quantity_count((int64_t)problems).text,
            text_plural(problems));
    }
}

static void add_step(struct phrases *phrases, const struct navigator *navigator,
                     const struct loading *loading)
{
    const struct measure *steps = &navigator->shown->steps;
    const struct run *run = loading_folders(loading);
    const struct number_range shown = navigator->position.steps;
    const size_t count = steps->steps.count;
    if (interval_length(navigator->marking.range) > 0) {
        add(phrases, IMPORTANCE_STEP, "range of %s",
            quantity_time(interval_length(navigator->marking.range)).text);
    } else if (count > 1 && shown.first != shown.last) {
        add(phrases, IMPORTANCE_STEP, "steps %" PRId64 " to %" PRId64,
            quantity_max(shown.first, steps->steps.at[0].number),
            quantity_min(shown.last, VECTOR_LAST(&steps->steps).number));
    } else if (count > 1) {
        add(phrases, IMPORTANCE_STEP, "step %" PRId64 " (%zu of %zu)", shown.first,
            shown_find_step(navigator->shown, shown.first) + 1, count);
    } else if (count == 1 && (steps->steps.at[0].number != 0 || run != NULL)) {
        add(phrases, IMPORTANCE_STEP, "step %" PRId64, steps->steps.at[0].number);
    }
    if (run != NULL) {
        add(phrases, IMPORTANCE_STEP, "folder %zu of %zu", loading->shown.folder + 1,
            run->step_folders.count);
    }
}

/* The columns that all but the title take, if those less important than `least` are left out. */
static int measure_phrases(const struct phrases *phrases, enum importance least)
{
    int width = 0;
    for (size_t i = 0; i < phrases->count; i++) {
        if (phrases->at[i].importance >= least) {
            width += (int)strlen(phrases->at[i].text) + GAP_COLUMNS;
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

static struct phrases gather(const struct navigator *navigator, const struct loading *loading)
{
    struct phrases phrases = {0};
    add(&phrases, IMPORTANCE_PROGRAM, "rankline");
    add(&phrases, IMPORTANCE_TITLE, "%s", "");
    if (navigator->shown != NULL) {
        add_size(&phrases, navigator);
        add_labels(&phrases, navigator);
    }
    phrases.first_right = phrases.count;
    if (navigator->shown != NULL) {
        add_step(&phrases, navigator, loading);
        if (navigator->shown->job->ranks.at[0]->time_base != TIME_ORDER) {
            add(&phrases, IMPORTANCE_SCALE, "%s/col",
                quantity_time(navigator->position.viewport.cell_ns).text);
        }
    }
    return phrases;
}

static void paint_title_bar(const struct navigator *navigator, const struct loading *loading,
                            struct canvas *canvas, struct rect line)
{
    const struct phrases phrases = gather(navigator, loading);
    const char *path = loading->request.path_count > 0 ? loading->request.paths[0] : "";
    const char *title = loading->job != NULL ? loading->job->job->title : path;
    const int title_width = canvas_text_width(canvas, title);
    const int least_title = (int)quantity_min(title_width, SHORTEST_TITLE);
    enum importance least = IMPORTANCE_PROGRAM;
    while (least < IMPORTANCE_LABEL &&
           measure_phrases(&phrases, least) + (least <= IMPORTANCE_TITLE) * least_title >
               line.width) {
        least++;
    }
    int spare = line.width - measure_phrases(&phrases, least);
    int x = line.x + 1;
    canvas_fill(canvas, line, ' ', context_style(navigator->context, THEME_BAR));
    for (size_t i = 0; i < phrases.count; i++) {
        const struct phrase *phrase = &phrases.at[i];
        const struct style style = context_style(navigator->context, phrase->role);
        x += i == phrases.first_right && spare > 0 ? spare : 0;
        if (phrase->importance == IMPORTANCE_TITLE && phrase->importance >= least) {
            const int used = paint_title(canvas, (struct rect){x, line.y, spare, 1}, style, title);
            spare -= used;
            x += used + GAP_COLUMNS;
        } else if (phrase->importance >= least) {
            x += canvas_text(canvas, x, line.y, line.width - x, style, phrase->text) + GAP_COLUMNS;
        }
    }
}

enum { SHORTEST_NAME = 20, MOST_HINTS = 9, MOST_LINES = 3 };

struct hint {
    enum action first;
    enum action second; /* or ACTION_COUNT */
    const char *word;
};

/* From the right of the line, so the most needed first. */
struct hints {
    struct hint at[MOST_HINTS];
    size_t count;
};

/* Only `name` may be cut short to make room. */
struct message {
    struct buffer name;
    struct buffer rest;
    enum theme_role role;
    bool wraps; /* it is worth more lines than one */
};

static void add_pair(struct hints *hints, enum action first, enum action second, const char *word)
{
    hints->at[hints->count++] = (struct hint){first, second, word};
}

static void add_hint(struct hints *hints, enum action action, const char *word)
{
    add_pair(hints, action, ACTION_COUNT, word);
}

static void add_selection_hints(struct hints *hints, const struct parts *parts)
{
    const struct navigator *navigator = &parts->navigator;
    const struct selection *selection = &navigator->position.selection;
    const struct span *span = selection_span(selection);
    if (search_is_at_match(&parts->search)) {
        add_pair(hints, ACTION_NEXT_MATCH, ACTION_PREVIOUS_MATCH, "next");
    } else if (navigator->microbatch != UNKNOWN) {
        add_pair(hints, ACTION_FOLLOW_BACK, ACTION_FOLLOW_ON, "follow");
    } else if (selection_has_cause(selection)) {
        add_hint(hints, ACTION_PARTNER, "cause");
    } else if (span != NULL && parts->panes.current != PANE_DETAILS) {
        add_hint(hints, ACTION_DETAILS, "details");
    }
    if (navigator->arrangement.folded) {
        add_hint(hints, ACTION_FOLD, "unfold");
    }
    add_pair(hints, ACTION_ZOOM_IN, ACTION_ZOOM_OUT, "zoom");
    add_pair(hints, ACTION_PAN_LEFT, ACTION_PAN_RIGHT, "pan");
    add_hint(hints, ACTION_SEARCH, "search");
    if (parts->navigator.shown->job->busy_from != BUSY_NONE) {
        add_hint(hints, ACTION_NEXT_BUBBLE,
                 job_has_pipeline(parts->navigator.shown->job) ? "bubbles" : "gaps");
    }
    const bool open = parts->navigator.shown->views[selection->rank_index].open;
    add_hint(hints, ACTION_OPEN, open ? "close" : "lanes");
}

static struct hints choose_hints(const struct parts *parts)
{
    struct hints hints = {0};
    if (parts->overlay.kind == OVERLAY_HELP) {
        add_hint(&hints, ACTION_CANCEL, "close");
        add_pair(&hints, ACTION_DOWN, ACTION_UP, "scroll");
        return hints;
    }
    add_hint(&hints, ACTION_QUIT, "quit");
    if (parts->overlay.kind == OVERLAY_RUNS) {
        add_hint(&hints, ACTION_OPEN, "open");
        add_pair(&hints, ACTION_DOWN, ACTION_UP, "choose");
        return hints;
    }
    add_hint(&hints, ACTION_HELP, "help");
    if (loading_is_busy(&parts->loading) ||
        background_busy(&parts->context.background, &parts->search)) {
        add_hint(&hints, ACTION_CANCEL, "cancel");
    } else if (parts->navigator.shown == NULL) {
        return hints;
    } else if (navigator_is_marking(&parts->navigator)) {
        add_hint(&hints, ACTION_MARK, "end");
        add_pair(&hints, ACTION_PREVIOUS_SPAN, ACTION_NEXT_SPAN, "by span");
        add_pair(&hints, ACTION_CURSOR_LEFT, ACTION_CURSOR_RIGHT, "by column");
    } else if (parts->panes.focused) {
        add_hint(&hints, ACTION_FOCUS, "timeline");
        add_hint(&hints, ACTION_OPEN, "go there");
        add_hint(&hints, ACTION_ORDER, "sort");
        add_hint(&hints, ACTION_PANE_SIZE, "enlarge");
    } else {
        add_selection_hints(&hints, parts);
    }
    return hints;
}

/* False if there is nothing going on that the user waits for. */
static bool describe_activity(struct buffer *out, const struct parts *parts)
{
    const struct background *background = &parts->context.background;
    const struct progress *search = background_progress(background, &parts->search);
    if (loading_is_busy(&parts->loading)) {
        loading_describe(out, &parts->loading);
    } else if (search != NULL) {
        buffer_format(out, "searching: %s of %s ranks",
                      quantity_count((int64_t)search->files_done).text,
                      quantity_count((int64_t)parts->navigator.shown->job->ranks.count).text);
    } else if (parts->open_ranks.jumping) {
        const size_t rank_index = parts->open_ranks.target.rank_index;
        buffer_format(out, "reading rank %d...",
                      parts->navigator.shown->job->ranks.at[rank_index]->place.rank);
    } else if (background_busy(background, &parts->prediction)) {
        buffer_add_text(out, "replaying the run with a change...");
    } else if (background_busy(background, &parts->critical_path)) {
        buffer_add_text(out, "finding the critical path...");
    }
    return out->length > 0;
}

static void describe_position(struct message *message, const struct parts *parts)
{
    const struct navigator *navigator = &parts->navigator;
    const struct selection *selection = &navigator->position.selection;
    if (navigator_is_marking(&parts->navigator)) {
        const struct interval range = navigator_marked(navigator);
        buffer_format(&message->name, "marking %s from %s",
                      quantity_time(interval_length(range)).text,
                      describe_instant(navigator, range.start_ns).text);
        return;
    }
    if (search_is_at_match(&parts->search)) {
        buffer_format(&message->name, "%s/%s  ",
                      quantity_count((int64_t)parts->search.ordinal + 1).text,
                      quantity_count((int64_t)parts->search.matches.total).text);
    } else if (bubbles_is_at_current(&parts->bubbles, selection)) {
        buffer_format(&message->name, "%zu/%s  ", parts->bubbles.current + 1,
                      quantity_count((int64_t)parts->bubbles.total).text);
    }
    describe_selection_name(&message->name, navigator, DESCRIBE_BRIEF);
    describe_selection_time(&message->rest, navigator);
    /* A bubble that the cursor only passes over must not make the line grow and shrink. */
    message->wraps = selection->chosen && selection_is_bubble(selection);
}

static struct message compose(const struct parts *parts)
{
    struct message message = {.role = THEME_BAR};
    if (parts->context.remark.length > 0) {
        buffer_add_text(&message.name, parts->context.remark.bytes);
        message.wraps = true;
        message.role = parts->context.remark_warns ? THEME_BAR_WARNING : THEME_BAR;
    } else if (parts->navigator.shown != NULL && parts->overlay.kind == OVERLAY_NONE &&
               !describe_activity(&message.name, parts)) {
        describe_position(&message, parts);
    }
    return message;
}

/* Paints hints leftwards from `right` for as long as they stay clear of `left`. */
static void paint_hints(const struct parts *parts, struct canvas *canvas, int y, int left,
                        int right)
{
    const struct hints hints = choose_hints(parts);
    struct buffer keys = {0};
    for (size_t i = 0; i < hints.count; i++) {
        const struct hint *hint = &hints.at[i];
        buffer_cut(&keys, 0);
        buffer_add_text(&keys, keymap_hint(&parts->context.keymap, hint->first).text);
        if (keys.length == 0) {
            continue;
        }
        if (hint->second != ACTION_COUNT) {
            buffer_format(&keys, " %s", keymap_hint(&parts->context.keymap, hint->second).text);
        }
        const int word_x = right - (int)strlen(hint->word);
        const int keys_x = word_x - 1 - canvas_text_width(canvas, keys.bytes);
        if (keys_x < left) {
            break;
        }
        canvas_text(canvas, keys_x, y, right, context_style(&parts->context, THEME_BAR_KEY),
                    keys.bytes);
        canvas_text(canvas, word_x, y, right, context_style(&parts->context, THEME_BAR_DIM),
                    hint->word);
        right = keys_x - GAP_COLUMNS;
    }
    buffer_free(&keys);
}

/* What is too long for the line grows upwards, over the pane. Returns where its last line ends. */
static int paint_wrapped(struct canvas *canvas, struct rect line, struct style style,
                         struct style background, const char *text)
{
    struct page *page = page_new(line.width - 2, canvas->ascii);
    page_add_text(page, &page->head, THEME_TEXT, text);
    const int count =
        (int)quantity_min((int64_t)page->head.count, quantity_min(MOST_LINES, line.y + 1));
    int used = 0;
    for (int i = 0; i < count; i++) {
        const int y = line.y + 1 - count + i;
        canvas_fill(canvas, (struct rect){line.x, y, line.width, 1}, ' ', background);
        used = canvas_text(canvas, line.x + 1, y, line.width - 1, style, page->head.at[i].text);
    }
    page_free(page);
    return line.x + 1 + used;
}

static void paint_status_line(const struct parts *parts, struct canvas *canvas, struct rect line)
{
    struct message message = compose(parts);
    const struct style style = context_style(&parts->context, message.role);
    const struct style background = context_style(&parts->context, THEME_BAR);
    const int right = line.x + line.width - 1;
    int x = line.x + 1;
    if (message.wraps && parts->screen.body.height > 3 * MOST_LINES) {
        buffer_add_text(&message.name, buffer_text(&message.rest));
        x = paint_wrapped(canvas, line, style, background, buffer_text(&message.name));
    } else {
        const int beside_rest = right - x - canvas_text_width(canvas, buffer_text(&message.rest));
        const int name_columns =
            (int)quantity_min(quantity_max(beside_rest, SHORTEST_NAME), right - x);
        canvas_fill(canvas, line, ' ', background);
        x += canvas_text(canvas, x, line.y, name_columns, style, buffer_text(&message.name));
        x += canvas_text(canvas, x, line.y, right - x, style, buffer_text(&message.rest));
    }
    paint_hints(parts, canvas, line.y, x + GAP_COLUMNS, right);
    buffer_free(&message.name);
    buffer_free(&message.rest);
}

void bars_paint(const struct parts *parts, struct canvas *canvas)
{
    const struct screen *screen = &parts->screen;
    if (screen->title.height > 0) {
        paint_title_bar(&parts->navigator, &parts->loading, canvas, screen->title);
    }
    if (parts->prompt.kind != PROMPT_NONE) {
        prompt_paint(&parts->prompt, &parts->context, canvas,
                     (struct rect){0, screen->lines - 1, screen->columns, 1});
    } else if (screen->status.height > 0) {
        paint_status_line(parts, canvas, screen->status);
    }
}
