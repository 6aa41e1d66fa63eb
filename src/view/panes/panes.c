#include "view/panes/panes.h"

#include "base/text.h"
#include "view/panes/kinds.h"

#include <stdio.h>

enum {
    FEWEST_BODY_LINES = 10,
    FEWEST_COLUMNS = 24,
    ROOMY_BODY_LINES = 32,
    /* A table of ranks and a paragraph each need about half of this. */
    FEWEST_COLUMNS_SIDE_BY_SIDE = 156,
    FEWEST_LINES_OF_LOWER_PANE = 6,
    FEWEST_LINES_OF_CUT_PANE = 9,
    PLACE_COLUMNS = 8, /* at the end of the tabs */
    TIMELINE_LINES_BESIDE_LARGE_PANE = 5,
    TIMELINE_PERCENT_BESIDE_PANE = 62,
    TIMELINE_PERCENT_FOR_TWO_BANDS = 72, /* each rank's compute and traffic, or two runs */
};

static const struct {
    const struct pane_kind *kind;
    enum action action;
} table[PANE_COUNT] = {
#define X(constant, kind) {&(kind), ACTION_##constant},
    PANES(X)
#undef X
};

void panes_reset(struct panes *panes, const struct navigator *navigator, bool keeps_place)
{
    panes->navigator = navigator;
    panes->asked_verdict = false;
    panes->selection = (struct selection){0};
    panes_free(panes);
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        const struct pane old = keeps_place ? panes->list[id] : (struct pane){.seek_row = true};
        panes->list[id] = (struct pane){.kind = table[id].kind,
                                        .navigator = navigator,
                                        .page = page_new(0, true),
                                        .own_lines = old.own_lines,
                                        .failed = true,
                                        .seek_row = old.seek_row,
                                        .sort = old.sort,
                                        .scroll = old.scroll};
    }
}

void panes_free(struct panes *panes)
{
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        page_free(panes->list[id].page);
    }
}

void panes_start(struct panes *panes)
{
    const struct shown_job *shown = panes->navigator->shown;
    const struct job *job = shown->job;
    const bool is_plain = job->busy_from == BUSY_SPANS && job->ranks.at[0]->kind == RANK_PROCESS;
    const enum pane_id figures = job->busy_from == BUSY_NONE ? PANE_COMMS
                                 : is_plain                  ? PANE_OPS
                                                             : PANE_STATS;
    /* A pipeline is judged by its bubble, and Stats has the verdict too. A list of calls without
     * durations has no verdict, unless it hung. */
    const bool figures_lead = shown_hang(shown) == NULL && !shown_is_of_hang(shown) &&
                              (job_has_pipeline(job) || job->busy_from == BUSY_NONE);
    panes->chosen[SIDE_FIGURES] = figures;
    panes->chosen[SIDE_WORDS] = figures_lead && figures == PANE_COMMS ? PANE_DETAILS : PANE_WHY;
    panes->current = figures_lead ? figures : PANE_WHY;
}

enum action panes_action(enum pane_id id)
{
    return table[id].action;
}

static bool has_room(const struct panes *panes)
{
    return panes->size != PANE_SIZE_HIDDEN && panes->body.height >= FEWEST_BODY_LINES &&
           panes->body.width >= FEWEST_COLUMNS;
}

struct rect panes_share(struct panes *panes, struct rect body)
{
    const bool roomy = body.height >= ROOMY_BODY_LINES;
    if (roomy != (panes->body.height >= ROOMY_BODY_LINES)) {
        panes_redo(panes, REDO_FIGURES);
    }
    panes->body = body;
    panes->focused = panes->focused && has_room(panes);
    if (has_room(panes)) {
        const struct shown_job *shown = panes->navigator->shown;
        const bool two_bands =
            shown != NULL && (shown->job->busy_from == BUSY_KERNELS || shown->measured != shown);
        const int percent =
            roomy && two_bands ? TIMELINE_PERCENT_FOR_TWO_BANDS : TIMELINE_PERCENT_BESIDE_PANE;
        body.height = panes->size == PANE_SIZE_LARGE ? TIMELINE_LINES_BESIDE_LARGE_PANE
                                                     : body.height * percent / 100;
    }
    return body;
}

/* Side by side if the screen is wide; else the words go below the figures, if those leave room. */
void panes_place(struct panes *panes, int top)
{
    const struct rect body = panes->body;
    const struct rect room = {body.x, top + 1, body.width, body.y + body.height - top - 1};
    struct pane *figures = &panes->list[panes->chosen[SIDE_FIGURES]];
    struct pane *words = &panes->list[panes->chosen[SIDE_WORDS]];
    const bool words_lead = words == &panes->list[panes->current];
    /* The table of ranks repeats what the rows show, so it gives way to the findings; so does any
     * other once they are chosen, on a screen that is tall enough for both to tell something. */
    const bool gives_way =
        (figures->kind == &stats_pane && room.height >= 2 * FEWEST_LINES_OF_CUT_PANE) ||
        (words_lead && room.height >= 3 * FEWEST_LINES_OF_CUT_PANE);
    /* Figures that were never in view have no length yet. */
    const int64_t wanted = figures->own_lines > 0 ? (int64_t)figures->own_lines + 1 : room.height;
    const int upper = (int)quantity_min(wanted, gives_way ? room.height / 2 : room.height);
    const int lower = room.height - upper - 1;
    const bool shared = panes->size == PANE_SIZE_SHARED && has_room(panes);
    const bool wide = room.width >= FEWEST_COLUMNS_SIDE_BY_SIDE;
    const bool tall = panes->list[panes->current].own_lines > 0 &&
                      lower >= FEWEST_LINES_OF_LOWER_PANE &&
                      (!words_lead || words->own_lines <= (size_t)lower);
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        panes->list[id].area = id == panes->current && has_room(panes) ? room : (struct rect){0};
    }
    panes->both_sides = shared && (wide || tall);
    if (shared && wide) {
        const int half = room.width / 2;
        figures->area = (struct rect){room.x, room.y, half, room.height};
        words->area = (struct rect){room.x + half + 1, room.y, room.width - half - 1, room.height};
    } else if (shared && tall) {
        figures->area = (struct rect){room.x, room.y, room.width, upper};
        words->area = (struct rect){room.x, room.y + upper + 1, room.width, lower};
    }
    struct pane *stats = &panes->list[PANE_STATS];
    if (stats->verdict_beside != panes_shows(panes, PANE_WHY)) {
        stats->verdict_beside = !stats->verdict_beside;
        pane_redo(stats, REDO_VERDICT);
    }
}

static struct pane_request make_request(const struct panes *panes)
{
    const struct navigator *navigator = panes->navigator;
    const struct pick *pick = &panes->selection.pick;
    struct pane_request request = {navigator->context->options.question, UNKNOWN, false};
    struct scope *scope = &request.question.scope;
    *scope = navigator->arrangement.scope;
    request.question.by_rank = panes->by_rank || panes->limit != LIMIT_NONE;
    request.whole_run = !panes->why_in_view && interval_length(navigator->marking.range) == 0;
    if (panes->limit != LIMIT_NONE) {
        request.rank_index = (int32_t)panes->selection.rank_index;
        request.question.only = selection_rank(&panes->selection);
    }
    if (panes->limit == LIMIT_SELECTION && pick->kind != PICK_NOTHING &&
        interval_length(pick->time) > 0) {
        *scope = navigator->shown->scope;
        scope->range = pick->time;
        request.whole_run = false;
    }
    return request;
}

static void follow_selection(struct panes *panes)
{
    const struct selection *selection = &panes->navigator->position.selection;
    if (selection_equal(&panes->selection, selection)) {
        return;
    }
    const bool moves_limit =
        panes->limit == LIMIT_SELECTION ||
        (panes->limit == LIMIT_RANK && panes->selection.rank_index != selection->rank_index);
    panes->selection = *selection;
    panes->list[PANE_DETAILS].scroll = (struct page_scroll){0};
    panes_redo(panes, moves_limit ? REDO_FIGURES : REDO_SELECTION);
}

void panes_update(struct panes *panes)
{
    follow_selection(panes);
    if (!panes->asked_verdict && (panes_shows(panes, PANE_STATS) || panes_shows(panes, PANE_WHY))) {
        panes->asked_verdict = true;
        answers_ask_verdict(panes->navigator);
    }
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        struct pane *pane = &panes->list[id];
        if (!panes_shows(panes, id)) {
            continue;
        }
        if (!pane->current || pane->columns != pane->area.width) {
            struct page *page = page_new(pane->area.width - 2 * PAGE_MARGIN_COLUMNS,
                                         panes->navigator->context->options.ascii);
            page->roomy = panes->body.height >= ROOMY_BODY_LINES;
            pane_redo(pane, REDO_FIGURES);
            pane->current = true;
            pane->columns = pane->area.width;
            pane->request = make_request(panes);
            pane->kind->make(pane, page);
        }
        pane_settle(pane, pane == panes_focused(panes));
    }
}

void panes_redo(struct panes *panes, redo_set redo)
{
    panes->focused = panes->focused && (redo & REDO_FOCUS) == 0;
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        pane_redo(&panes->list[id], redo);
    }
}

static void choose(struct panes *panes, enum pane_id id)
{
    panes->current = panes->chosen[table[id].kind->side] = id;
    panes->list[id].seek_row = true;
    if (panes->size == PANE_SIZE_HIDDEN) {
        panes->size = PANE_SIZE_SHARED;
    } else if (!has_room(panes)) {
        context_warn(panes->navigator->context, "no room for a pane");
    }
}

struct pane *panes_focused(struct panes *panes)
{
    return panes->focused ? &panes->list[panes->current] : NULL;
}

redo_set panes_act(struct panes *panes, enum action action)
{
    static const char *const limits[LIMIT_COUNT] = {"every rank", "the selected rank",
                                                    "the selection"};
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        if (action == table[id].action) {
            choose(panes, id);
            return REDO_NOTHING;
        }
    }
    switch (action) {
    case ACTION_FOCUS:
        choose(panes, panes->current);
        panes->focused = !panes->focused && has_room(panes);
        return REDO_NOTHING;
    case ACTION_PANE_SIZE:
        panes->size = (panes->size + 1) % PANE_SIZE_COUNT;
        return REDO_NOTHING;
    case ACTION_BY_RANK:
        panes->by_rank = !panes->by_rank;
        context_remark(panes->navigator->context, "Ops and Comms %s",
                       panes->by_rank ? "for each rank" : "over all ranks");
        return REDO_BY_RANK;
    case ACTION_WHY_IN_VIEW:
        panes->why_in_view = !panes->why_in_view;
        choose(panes, PANE_WHY);
        context_remark(panes->navigator->context, "Why is about %s",
                       panes->why_in_view ? "the steps in view" : "the whole run");
        return REDO_WHOLE_RUN;
    case ACTION_LIMIT:
        panes->limit = (panes->limit + 1) % LIMIT_COUNT;
        context_remark(panes->navigator->context, "panes show %s", limits[panes->limit]);
        return REDO_FIGURES;
    default:
        return panes->focused ? pane_act(panes_focused(panes), action) : REDO_IGNORED;
    }
}

struct tab {
    char text[40]; /* empty for one that is on another line */
    int x;
    int width;
};

static struct rect tabs_line(const struct pane *pane)
{
    return (struct rect){pane->area.x, pane->area.y - 1, pane->area.width, pane->area.height > 0};
}

/* The tabs above a pane. On a short line they close up, and then only that pane has its name. */
static int place_tabs(const struct panes *panes, const struct pane *below,
                      struct tab tabs[static PANE_COUNT])
{
    const struct context *context = panes->navigator->context;
    enum { SPACED, TIGHT, OVERLAPPING, BRIEF };
    static const int gaps[] = {[SPACED] = 1, [OVERLAPPING] = -1, [BRIEF] = 1};
    for (int style = SPACED;; style++) {
        int x = below->area.x + 1;
        for (enum pane_id id = 0; id < PANE_COUNT; id++) {
            struct tab *tab = &tabs[id];
            const struct key_name key = keymap_hint(&context->keymap, table[id].action);
            *tab = (struct tab){.x = x};
            const bool is_moot = id == PANE_MEMORY && !panes->navigator->shown->has_memory &&
                                 below->kind != &memory_pane;
            if (is_moot || (panes->both_sides && table[id].kind->side != below->kind->side)) {
                continue;
            }
            if (style == BRIEF && table[id].kind != below->kind) {
                snprintf(tab->text, sizeof tab->text, "%s", key.text);
            } else {
                snprintf(tab->text, sizeof tab->text, " %s%s%s ", key.text,
                         key.text[0] != '\0' ? " " : "", table[id].kind->name);
            }
            tab->width = (int)text_width(tab->text, context->options.ascii);
            x += tab->width + gaps[style];
        }
        if (style == BRIEF ||
            x + (style == SPACED) * PLACE_COLUMNS <= below->area.x + below->area.width) {
            return x;
        }
    }
}

/* The first line in view may show a table's heading in place of a row. */
static bool click_line(struct panes *panes, enum pane_id id, int line_in_view)
{
    struct pane *pane = &panes->list[id];
    if (line_in_view == 0 && page_holds_heading(pane->page, &pane->scroll, pane->area.height)) {
        return false;
    }
    size_t line = pane->scroll.top + (size_t)line_in_view;
    while (page_locate(pane->page, line).part == PAGE_NOTE) {
        line--;
    }
    const bool again = pane == panes_focused(panes) && pane->scroll.line == line;
    panes->current = id;
    panes->focused = true;
    pane->seek_row = false;
    pane->scroll.line = line;
    return again;
}

bool panes_click(struct panes *panes, int x, int y)
{
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        const struct pane *pane = &panes->list[id];
        struct tab tabs[PANE_COUNT];
        if (rect_holds(pane->area, x, y)) {
            return click_line(panes, id, y - pane->area.y);
        }
        place_tabs(panes, pane, tabs);
        for (enum pane_id tab = 0; rect_holds(tabs_line(pane), x, y) && tab < PANE_COUNT; tab++) {
            if (x >= tabs[tab].x && x < tabs[tab].x + tabs[tab].width) {
                choose(panes, tab);
            }
        }
    }
    return false;
}

bool panes_scroll(struct panes *panes, int x, int y, int lines)
{
    for (struct pane *pane = panes->list; pane < panes->list + PANE_COUNT; pane++) {
        if (rect_holds(pane->area, x, y) || rect_holds(tabs_line(pane), x, y)) {
            pane_scroll(pane, lines);
            return true;
        }
    }
    return false;
}

static void paint_place(const struct pane *pane, struct canvas *canvas, int left)
{
    const size_t lines = page_line_count(pane->page);
    const size_t end = pane->scroll.top + (size_t)pane->area.height;
    struct buffer text = {0};
    if (pane_is_busy(pane)) {
        buffer_add_text(&text, " working ");
    } else if (lines > end) {
        buffer_format(&text, " +%s ", quantity_count((int64_t)(lines - end)).text);
    }
    const int room = pane->area.x + pane->area.width - left;
    if (text.length > 0 && (int)text.length <= room) {
        canvas_text_right(canvas, left, pane->area.y - 1, room - ((int)text.length < room),
                          context_style(pane->navigator->context, THEME_DIM), text.bytes);
    }
    buffer_free(&text);
}

static void paint_pane(const struct panes *panes, enum pane_id id, struct canvas *canvas)
{
    const struct context *context = panes->navigator->context;
    const struct pane *pane = &panes->list[id];
    const struct rect line = tabs_line(pane);
    const struct style border = context_style(context, THEME_BORDER);
    const bool focused = panes->focused && id == panes->current;
    struct tab tabs[PANE_COUNT];
    const int end = place_tabs(panes, pane, tabs);
    canvas_fill(canvas, (struct rect){line.x - 1, line.y, 1, pane->area.height + 1},
                context->theme.glyphs[GLYPH_VERTICAL], border);
    canvas_fill(canvas, (struct rect){line.x - 1, line.y, line.width + 1, 1},
                context->theme.glyphs[GLYPH_HORIZONTAL], border);
    /* Where tabs share their blanks, the chosen one is painted last to keep both. */
    for (unsigned turn = 1; turn <= PANE_COUNT; turn++) {
        const enum pane_id tab = (id + turn) % PANE_COUNT;
        const bool warns =
            tab == PANE_PROBLEMS && shown_problem_count(panes->navigator->shown->measured) > 0;
        const enum theme_role chosen = focused ? THEME_TAB_FOCUSED : THEME_TAB_ACTIVE;
        const struct style style = context_style(context, tab == id ? chosen
                                                          : warns   ? THEME_WARNING
                                                                    : THEME_TAB);
        canvas_text(canvas, tabs[tab].x, line.y, line.x + line.width - tabs[tab].x, style,
                    tabs[tab].text);
        if (tab == id && context->theme.depth == COLOURS_NONE) {
            canvas_put(canvas, tabs[tab].x, line.y, '[', style);
            canvas_put(canvas, tabs[tab].x + tabs[tab].width - 1, line.y, ']', style);
        }
    }
    paint_place(pane, canvas, end);
    /* Details adds to its page, where the others replace theirs. */
    const struct page_look look = {&context->theme, focused,
                                   id != PANE_DETAILS && pane_is_busy(pane)};
    page_paint(pane->page, &pane->scroll, look, canvas, pane->area);
}

void panes_paint(const struct panes *panes, struct canvas *canvas)
{
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        if (panes_shows(panes, id)) {
            paint_pane(panes, id, canvas);
        }
    }
}
