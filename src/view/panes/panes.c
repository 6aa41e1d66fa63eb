#include "view/panes/panes.h"

#include "base/text.h"
#include "view/panes/kinds.h"

#include <stdio.h>

enum {
    FEWEST_BODY_LINES = 10,
    FEWEST_COLUMNS = 24,
    ROOMY_BODY_LINES = 32,
    TIMELINE_LINES_BESIDE_LARGE_PANE = 5,
    TIMELINE_PERCENT_BESIDE_PANE = 62,
};

static const struct {
    const struct pane_kind *kind;
    enum action action;
} table[PANE_COUNT] = {
#define X(constant, kind) {&(kind), ACTION_##constant},
    PANES(X)
#undef X
};

void panes_reset(struct panes *panes, const struct navigator *navigator)
{
    panes->navigator = navigator;
    panes->asked_verdict = false;
    panes_free(panes);
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        panes->list[id] = (struct pane){.kind = table[id].kind,
                                        .navigator = navigator,
                                        .page = page_new(0, true),
                                        .failed = true,
                                        .seek_row = true};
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
    const enum busy_source busy_from = panes->navigator->shown->job->busy_from;
    panes->current = busy_from == BUSY_NONE    ? PANE_COMMS
                     : busy_from == BUSY_SPANS ? PANE_OPS
                                               : PANE_STATS;
}

static bool has_room(const struct panes *panes)
{
    return panes->size != PANE_SIZE_HIDDEN && panes->body.height >= FEWEST_BODY_LINES &&
           panes->body.width >= FEWEST_COLUMNS;
}

struct rect panes_share(struct panes *panes, struct rect body)
{
    const bool roomy = body.height >= ROOMY_BODY_LINES;
    if (body.width != panes->body.width || roomy != panes->roomy) {
        panes_redo(panes, REDO_FIGURES);
    }
    panes->body = body;
    panes->roomy = roomy;
    panes->focused = panes->focused && has_room(panes);
    if (has_room(panes)) {
        body.height = panes->size == PANE_SIZE_LARGE
                          ? TIMELINE_LINES_BESIDE_LARGE_PANE
                          : body.height * TIMELINE_PERCENT_BESIDE_PANE / 100;
    }
    return body;
}

void panes_place(struct panes *panes, int top)
{
    const struct rect body = panes->body;
    const int shown = has_room(panes);
    panes->tabs = (struct rect){body.x, top, body.width, shown};
    for (enum pane_id id = 0; id < PANE_COUNT; id++) {
        panes->list[id].area =
            (struct rect){body.x, top + 1, body.width, shown * (body.y + body.height - top - 1)};
    }
}

void panes_update(struct panes *panes)
{
    const struct navigator *navigator = panes->navigator;
    struct pane *pane = &panes->list[panes->current];
    if (!has_room(panes)) {
        return;
    }
    if (!selection_equal(&panes->selection, &navigator->position.selection)) {
        panes->selection = navigator->position.selection;
        panes->list[PANE_DETAILS].scroll = (struct page_scroll){0};
        panes_redo(panes, REDO_SELECTION);
    }
    if (pane->kind->add_verdict != NULL && !panes->asked_verdict) {
        panes->asked_verdict = true;
        answers_ask_verdict(navigator);
    }
    if (!pane->current) {
        struct question question = navigator->context->options.question;
        struct page *page =
            page_new(pane->area.width - 2 * PAGE_MARGIN_COLUMNS, navigator->context->options.ascii);
        question.scope = navigator->arrangement.scope;
        question.by_rank = panes->by_rank;
        page->roomy = panes->roomy;
        pane->current = true;
        pane->kind->make(pane, page, &question);
    }
    pane_settle(pane, panes->focused);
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
    panes->current = id;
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
    default:
        return panes->focused ? pane_act(panes_focused(panes), action) : REDO_IGNORED;
    }
}

struct tab {
    char text[40];
    int x;
    int width;
};

/* Where the line is too short for every name, only the pane in view has its own. */
static void place_tabs(const struct panes *panes, struct tab tabs[static PANE_COUNT])
{
    const struct context *context = panes->navigator->context;
    for (int brief = 0; brief < 2; brief++) {
        int x = 1;
        for (enum pane_id pane = 0; pane < PANE_COUNT; pane++) {
            struct tab *tab = &tabs[pane];
            const struct key_name key = keymap_hint(&context->keymap, table[pane].action);
            if (brief && pane != panes->current) {
                snprintf(tab->text, sizeof tab->text, "%s", key.text);
            } else {
                snprintf(tab->text, sizeof tab->text, " %s%s%s ", key.text,
                         key.text[0] != '\0' ? " " : "", table[pane].kind->name);
            }
            tab->x = x;
            tab->width = (int)text_width(tab->text, context->options.ascii);
            x += tab->width + 1;
        }
        if (x <= panes->tabs.width) {
            return;
        }
    }
}

/* The first line in view may show a table's heading in place of a row. */
static bool click_line(struct panes *panes, struct pane *pane, int line_in_view)
{
    if (line_in_view == 0 && page_holds_heading(pane->page, &pane->scroll, pane->area.height)) {
        return false;
    }
    const size_t line = pane->scroll.top + (size_t)line_in_view;
    const bool again = panes->focused && pane->scroll.line == line;
    panes->focused = true;
    pane->seek_row = false;
    pane->scroll.line = line;
    return again;
}

bool panes_click(struct panes *panes, int x, int y)
{
    struct pane *pane = &panes->list[panes->current];
    if (rect_holds(pane->area, x, y)) {
        return click_line(panes, pane, y - pane->area.y);
    }
    struct tab tabs[PANE_COUNT];
    place_tabs(panes, tabs);
    for (enum pane_id id = 0; rect_holds(panes->tabs, x, y) && id < PANE_COUNT; id++) {
        if (x >= tabs[id].x && x < tabs[id].x + tabs[id].width) {
            choose(panes, id);
        }
    }
    return false;
}

bool panes_scroll(struct panes *panes, int y, int lines)
{
    const bool inside = has_room(panes) && y >= panes->tabs.y;
    if (inside) {
        pane_scroll(&panes->list[panes->current], lines);
    }
    return inside;
}

static void paint_place(const struct panes *panes, struct canvas *canvas, int left)
{
    const struct pane *pane = &panes->list[panes->current];
    const size_t lines = page_line_count(pane->page);
    const size_t end = pane->scroll.top + (size_t)pane->area.height;
    struct buffer text = {0};
    if (pane_is_busy(pane)) {
        buffer_add_text(&text, " working ");
    } else if (lines > end) {
        buffer_format(&text, " +%s ", quantity_count((int64_t)(lines - end)).text);
    }
    const int room = panes->tabs.width - 1 - left;
    if (text.length > 0 && (int)text.length <= room) {
        canvas_text_right(canvas, left, panes->tabs.y, room,
                          context_style(panes->navigator->context, THEME_DIM), text.bytes);
    }
    buffer_free(&text);
}

static void paint_tabs(const struct panes *panes, struct canvas *canvas)
{
    const struct context *context = panes->navigator->context;
    const struct rect line = panes->tabs;
    const enum theme_role chosen = panes->focused ? THEME_TAB_FOCUSED : THEME_TAB_ACTIVE;
    struct tab tabs[PANE_COUNT];
    place_tabs(panes, tabs);
    canvas_fill(canvas, line, context->theme.glyphs[GLYPH_HORIZONTAL],
                context_style(context, THEME_BORDER));
    for (enum pane_id pane = 0; pane < PANE_COUNT; pane++) {
        const bool warns =
            pane == PANE_PROBLEMS && shown_problem_count(panes->navigator->shown->measured) > 0;
        const enum theme_role other = warns ? THEME_WARNING : THEME_TAB;
        const struct tab *tab = &tabs[pane];
        const struct style style = context_style(context, pane == panes->current ? chosen : other);
        canvas_text(canvas, tab->x, line.y, line.width - tab->x, style, tab->text);
        if (pane == panes->current && context->theme.depth == COLOURS_NONE) {
            canvas_put(canvas, tab->x, line.y, '[', style);
            canvas_put(canvas, tab->x + tab->width - 1, line.y, ']', style);
        }
    }
    paint_place(panes, canvas, tabs[PANE_COUNT - 1].x + tabs[PANE_COUNT - 1].width);
}

void panes_paint(const struct panes *panes, struct canvas *canvas)
{
    const struct pane *pane = &panes->list[panes->current];
    if (has_room(panes)) {
        const struct page_look look = {&panes->navigator->context->theme, panes->focused,
                                       pane->kind->analyse != NULL && pane_is_busy(pane)};
        paint_tabs(panes, canvas);
        page_paint(pane->page, &pane->scroll, look, canvas, pane->area);
    }
}
