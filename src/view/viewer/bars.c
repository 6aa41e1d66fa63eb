#include "view/viewer/bars.h"

#include "base/memory.h"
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
        {navigator->context->options.follows, "following"},
        {hang_is_found(&navigator->shown->hang), "hung"},
        {job->busy_from == BUSY_INFERRED, "inferred"},
        {!job->complete, "lower bound"},
        {navigator->shown->clocks_shifted, "clocks shifted"},
        {time_base == TIME_ORDER, "not timed"},
        {time_base == TIME_OWN && job->ranks.count > 1, "no shared clock"},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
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
        const size_t index = shown_find_step(navigator->shown, shown.first);
        add(phrases, IMPORTANCE_STEP, "%sstep %" PRId64 " (%zu of %zu)",
            index < count && steps->steps.at[index].unusual ? "unusual " : "", shown.first,
            index + 1, count);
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

enum { SHORTEST_NAME = 20, MOST_HINTS = 16, SHORTEST_MESSAGE = 40, MOST_LINES = 3 };

struct hint {
    enum action first;
    enum action second; /* or ACTION_COUNT */
    const char *word;
};

/* The most needed first. The first is the next useful key, for which the message makes room. */
struct hints {
    struct hint at[MOST_HINTS];
    size_t count;
};

/* Only `name` may be cut short to make room. */
struct message {
    struct buffer count;
    struct buffer name;
    struct buffer rest;
    enum theme_role role;
    bool names_span;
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

static void add_next_key(struct hints *hints, const struct viewer_state *state)
{
    const struct navigator *navigator = &state->navigator;
    const struct selection *selection = &navigator->position.selection;
    const struct panes *panes = &state->panes;
    const struct hang_rank *hang = selection_hang(selection);
    const bool has_verdict = navigator->shown->whole_run.lines.count > 0;
    const struct table *findings = answer_find_table(&navigator->shown->whole_run, "findings");
    const bool has_findings = findings != NULL && table_row_count(findings) > 0;
    const struct bubble_cause *cause = navigator_cause(navigator);
    const bool has_cause =
        selection_has_cause(selection) && (cause == NULL || cause->target.rank_index != UNKNOWN);
    if (search_is_at_match(&state->search)) {
        add_pair(hints, ACTION_NEXT_MATCH, ACTION_PREVIOUS_MATCH, "next");
    } else if (navigator->microbatch != UNKNOWN) {
        add_pair(hints, ACTION_FOLLOW_BACK, ACTION_FOLLOW_ON, "follow");
    } else if (hang != NULL && job_find_rank(navigator->shown->job, hang->waits_for) != SIZE_MAX) {
        add_hint(hints, ACTION_PARTNER, "for whom");
    } else if (has_findings && panes->current == PANE_WHY && navigator->history.count == 0 &&
               !(state->touched && has_cause && !selection->chosen)) {
        add_hint(hints, ACTION_FOCUS, "findings");
    } else if (has_verdict && !state->touched && panes->current != PANE_WHY) {
        add_hint(hints, ACTION_WHY, panes_shows(panes, PANE_WHY) ? "findings" : "why");
    } else if (hang != NULL && hang->fault != HANG_NONE && !state->touched) {
        add_hint(hints, ACTION_DOWN, "who waits");
    } else if (has_cause) {
        add_hint(hints, ACTION_PARTNER, "cause");
    } else if (selection->lane == ROW_NO_LANE) {
        add_hint(hints, ACTION_INTO, "go in");
    } else {
        add_pair(hints, ACTION_INTO, ACTION_OUT, "in, out");
    }
}

static void add_timeline_hints(struct hints *hints, const struct viewer_state *state)
{
    const struct navigator *navigator = &state->navigator;
    const struct job *job = navigator->shown->job;
    if (state->touched && !panes_shows(&state->panes, PANE_DETAILS)) {
        add_hint(hints, ACTION_DETAILS, "details");
    }
    if (state->overview.map_area.height > 0) {
        add_hint(hints, ACTION_MAP, "map");
    }
    if (navigator->shown->has_memory && !navigator->arrangement.memory) {
        add_hint(hints, ACTION_CURVES, "memory");
    }
    if (navigator->arrangement.folded) {
        add_hint(hints, ACTION_FOLD, "unfold");
    }
    if (job->busy_from != BUSY_NONE) {
        add_hint(hints, ACTION_NEXT_BUBBLE, job_has_pipeline(job) ? "bubbles" : "gaps");
    }
    add_pair(hints, ACTION_ZOOM_IN, ACTION_ZOOM_OUT, "zoom");
    add_pair(hints, ACTION_PAN_LEFT, ACTION_PAN_RIGHT, "pan");
    add_hint(hints, ACTION_SEARCH, "search");
    add_hint(hints, ACTION_OPEN,
             navigator->shown->views[navigator->position.selection.rank_index].open ? "close"
                                                                                    : "lanes");
}

static void add_way_out(struct hints *hints)
{
    add_hint(hints, ACTION_HELP, "help");
    add_hint(hints, ACTION_QUIT, "quit");
}

static struct hints choose_hints(const struct viewer_state *state)
{
    struct hints hints = {0};
    if (state->overlay.kind == OVERLAY_HELP) {
        add_hint(&hints, ACTION_CANCEL, "close");
        add_pair(&hints, ACTION_DOWN, ACTION_UP, "scroll");
    } else if (state->overlay.kind == OVERLAY_RUNS) {
        add_hint(&hints, ACTION_OPEN, "open");
        add_hint(&hints, ACTION_QUIT, "quit");
        add_pair(&hints, ACTION_DOWN, ACTION_UP, "choose");
    } else if (loading_is_busy(&state->loading) ||
               background_busy(&state->context.background, &state->search)) {
        add_hint(&hints, ACTION_CANCEL, "cancel");
        add_way_out(&hints);
    } else if (state->navigator.shown == NULL) {
        add_way_out(&hints);
    } else if (navigator_is_marking(&state->navigator)) {
        add_hint(&hints, ACTION_MARK, "end");
        add_pair(&hints, ACTION_PREVIOUS_SPAN, ACTION_NEXT_SPAN, "by span");
        add_pair(&hints, ACTION_CURSOR_LEFT, ACTION_CURSOR_RIGHT, "by column");
        add_way_out(&hints);
    } else if (state->overview.focused) {
        add_pair(&hints, ACTION_PAN_LEFT, ACTION_PAN_RIGHT, "across");
        add_pair(&hints, ACTION_DOWN, ACTION_UP, "down");
        add_hint(&hints, ACTION_CANCEL, "done");
        if (state->overview.map.by_host == state->overview.by_host) {
            add_hint(&hints, ACTION_ORDER, state->overview.by_host ? "by stage" : "by host");
        }
    } else if (state->panes.focused) {
        add_hint(&hints, ACTION_OPEN, "go there");
        add_hint(&hints, ACTION_FOCUS, "timeline");
        add_way_out(&hints);
        add_hint(&hints, ACTION_ORDER, state->panes.current == PANE_TREE ? "turn over" : "sort");
        add_hint(&hints, ACTION_LIMIT, "limit");
        add_hint(&hints, ACTION_PANE_SIZE, "enlarge");
    } else {
        add_next_key(&hints, state);
        add_way_out(&hints);
        add_timeline_hints(&hints, state);
    }
    return hints;
}

/* False if there is nothing going on that the user waits for. */
static bool describe_activity(struct buffer *out, const struct viewer_state *state)
{
    const struct background *background = &state->context.background;
    const struct progress *search = background_progress(background, &state->search);
    if (loading_is_busy(&state->loading)) {
        loading_describe(out, &state->loading);
    } else if (search != NULL) {
        buffer_format(out, "searching: %s of %s ranks",
                      quantity_count((int64_t)search->files_done).text,
                      quantity_count((int64_t)state->navigator.shown->job->ranks.count).text);
    } else if (state->open_ranks.jumping) {
        const size_t rank_index = state->open_ranks.target.rank_index;
        buffer_format(out, "reading rank %d...",
                      state->navigator.shown->job->ranks.at[rank_index]->place.rank);
    } else if (background_busy(background, &state->prediction)) {
        buffer_add_text(out, state->context.options.changes != NULL
                                 ? "replaying the run with a change..."
                                 : "looking for the best plan...");
    } else if (background_busy(background, &state->critical_path)) {
        buffer_add_text(out, "finding the critical path...");
    }
    return out->length > 0;
}

static void describe_position(struct message *message, const struct viewer_state *state)
{
    const struct navigator *navigator = &state->navigator;
    const struct selection *selection = &navigator->position.selection;
    if (navigator_is_marking(&state->navigator)) {
        const struct interval range = navigator_marked(navigator);
        buffer_format(&message->name, "marking %s from %s",
                      quantity_time(interval_length(range)).text,
                      describe_instant(navigator, range.start_ns).text);
        return;
    }
    if (search_is_at_match(&state->search)) {
        buffer_format(&message->count, "%s/%s  ",
                      quantity_count((int64_t)state->search.ordinal + 1).text,
                      quantity_count((int64_t)state->search.matches.total).text);
    } else if (bubbles_is_at_current(&state->bubbles, selection)) {
        buffer_format(&message->count, "%zu/%s  ", state->bubbles.current + 1,
                      quantity_count((int64_t)state->bubbles.total).text);
    }
    describe_selection_name(&message->name, navigator, DESCRIBE_BRIEF);
    describe_selection_time(&message->rest, navigator);
    message->names_span = selection->pick.kind == PICK_SPAN;
    /* A bubble that the cursor only passes over must not make the line grow and shrink. */
    message->wraps = state->touched && selection->chosen &&
                     (selection_is_bubble(selection) || selection_has_cause(selection) ||
                      selection_hang(selection) != NULL);
}

static struct message compose(const struct viewer_state *state)
{
    struct message message = {.role = THEME_BAR};
    if (state->context.remark.length > 0) {
        buffer_add_text(&message.name, state->context.remark.bytes);
        message.wraps = true;
        message.role = state->context.remark_warns ? THEME_BAR_WARNING : THEME_BAR;
    } else if (state->navigator.shown != NULL && state->overlay.kind == OVERLAY_NONE &&
               !describe_activity(&message.name, state)) {
        describe_position(&message, state);
    }
    return message;
}

/* The columns that a hint takes with the gap before it, and its keys. It takes none without a key.
 */
static int measure_hint(struct buffer *keys, const struct context *context, const struct hint *hint)
{
    buffer_cut(keys, 0);
    buffer_add_text(keys, keymap_hint(&context->keymap, hint->first).text);
    if (keys->length == 0) {
        return 0;
    }
    if (hint->second != ACTION_COUNT) {
        buffer_format(keys, " %s", keymap_hint(&context->keymap, hint->second).text);
    }
    return GAP_COLUMNS +
           (int)(text_width(keys->bytes, context->options.ascii) + 1 + strlen(hint->word));
}

/* Paints as many as fit from `left` to `right`, set to the right, with help and quitting last. */
static void paint_hints(const struct context *context, const struct hints *hints,
                        struct canvas *canvas, int y, int left, int right)
{
    struct buffer keys = {0};
    size_t count = 0;
    int x = right;
    for (; count < hints->count && x - measure_hint(&keys, context, &hints->at[count]) >= left;
         count++) {
        x -= measure_hint(&keys, context, &hints->at[count]);
    }
    for (size_t i = 0; i < 2 * count; i++) {
        const struct hint *hint = &hints->at[i % count];
        const bool last = hint->first == ACTION_HELP || hint->first == ACTION_QUIT;
        if (last == (i >= count) && measure_hint(&keys, context, hint) > 0) {
            x += GAP_COLUMNS;
            x += 1 + canvas_text(canvas, x, y, right - x, context_style(context, THEME_BAR_KEY),
                                 keys.bytes);
            x += canvas_text(canvas, x, y, right - x, context_style(context, THEME_BAR_DIM),
                             hint->word);
        }
    }
    buffer_free(&keys);
}

/* What is too long for the line grows upwards, over the pane. Returns where its last line ends. */
static int paint_wrapped(struct canvas *canvas, struct rect line, struct style style,
                         struct style background, int columns, const char *text)
{
    struct page *page = page_new(columns, canvas->ascii);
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

static void paint_status_line(const struct viewer_state *state, struct canvas *canvas,
                              struct rect line)
{
    struct message message = compose(state);
    const struct style style = context_style(&state->context, message.role);
    const struct style background = context_style(&state->context, THEME_BAR);
    const struct hints hints = choose_hints(state);
    struct buffer keys = {0};
    /* A newcomer needs the help too, which comes second. */
    const int next_key = measure_hint(&keys, &state->context, &hints.at[0]) +
                         (state->touched ? 0 : measure_hint(&keys, &state->context, &hints.at[1]));
    const int end = line.x + line.width - 1;
    const int right = end - (line.width - next_key >= SHORTEST_MESSAGE ? next_key : 0);
    int x = line.x + 1;
    if (message.wraps && state->screen.body.height > 3 * MOST_LINES) {
        buffer_format(&message.count, "%s%s", buffer_text(&message.name),
                      buffer_text(&message.rest));
        x = paint_wrapped(canvas, line, style, background, right - x, message.count.bytes);
    } else {
        canvas_fill(canvas, line, ' ', background);
        x += canvas_text(canvas, x, line.y, right - x, style, buffer_text(&message.count));
        const int beside_rest = right - x - canvas_text_width(canvas, buffer_text(&message.rest));
        const int name_columns =
            (int)quantity_min(quantity_max(beside_rest, SHORTEST_NAME), right - x);
        x += (message.names_span ? canvas_name : canvas_text)(canvas, x, line.y, name_columns,
                                                              style, buffer_text(&message.name));
        x += canvas_text(canvas, x, line.y, right - x, style, buffer_text(&message.rest));
    }
    paint_hints(&state->context, &hints, canvas, line.y, (int)quantity_min(x, right), end);
    buffer_free(&keys);
    buffer_free(&message.count);
    buffer_free(&message.name);
    buffer_free(&message.rest);
}

void bars_paint(const struct viewer_state *state, struct canvas *canvas)
{
    const struct screen *screen = &state->screen;
    if (screen->title.height > 0) {
        paint_title_bar(&state->navigator, &state->loading, canvas, screen->title);
    }
    if (state->prompt.kind != PROMPT_NONE) {
        prompt_paint(&state->prompt, &state->context, canvas,
                     (struct rect){0, screen->lines - 1, screen->columns, 1});
    } else if (screen->status.height > 0) {
        paint_status_line(state, canvas, screen->status);
    }
}
