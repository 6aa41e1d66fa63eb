#include "view/panes/pane.h"

static void write_head(const struct pane *pane)
{
    if (pane->kind->write_head != NULL && !pane->failed) {
        page_clear_head(pane->page);
        pane->kind->write_head(pane);
    }
}

void pane_install(struct pane *pane, struct page *page, bool failed)
{
    page_free(pane->page);
    pane->page = page;
    pane->failed = failed;
    const bool verdict_beside = pane->verdict_beside;
    pane->verdict_beside = true;
    write_head(pane);
    pane->own_lines = page_line_count(page);
    pane->verdict_beside = verdict_beside;
    write_head(pane);
}

static void outdate(struct pane *pane)
{
    pane->current = false;
    background_cancel(&pane->navigator->context->background, pane);
}

void pane_redo(struct pane *pane, redo_set redo)
{
    if ((redo & (pane->kind->rests_on | REDO_FIGURES)) != 0) {
        outdate(pane);
    }
    if ((redo & REDO_VERDICT) != 0) {
        write_head(pane);
    }
}

bool pane_is_busy(const struct pane *pane)
{
    return background_busy(&pane->navigator->context->background, pane);
}

static bool is_selectable(const struct page *page, size_t line)
{
    const enum page_part part = page_locate(page, line).part;
    return part == PAGE_TEXT || part == PAGE_ROW;
}

/* The nearest line that can be selected, in `direction` if there is one that way. */
static size_t find_selectable(const struct page *page, size_t line, int direction)
{
    const size_t count = page_line_count(page);
    for (int pass = 0; pass < 2; pass++, direction = -direction) {
        for (size_t at = line; at < count; at += (size_t)direction) {
            if (is_selectable(page, at)) {
                return at;
            }
        }
    }
    return 0;
}

static size_t last_top(const struct page *page, int lines)
{
    return index_moved(page_line_count(page), -lines, SIZE_MAX / 2);
}

void pane_settle(struct pane *pane, bool focused)
{
    const struct page *page = pane->page;
    struct page_scroll *scroll = &pane->scroll;
    const int lines = pane->area.height;
    if (page_line_count(page) == 0) {
        return;
    }
    scroll->top = index_moved(scroll->top, 0, last_top(page, lines) + 1);
    if (!focused) {
        return;
    }
    if (pane->seek_row && scroll->line == 0 && page->tables.count > 0) {
        scroll->line = page->head.count;
    }
    pane->seek_row = false;
    scroll->line = find_selectable(page, index_moved(scroll->line, 0, page_line_count(page)), 1);
    /* A row's note comes into view with it. */
    size_t last = scroll->line;
    while (page_locate(page, last + 1).part == PAGE_NOTE &&
           last + 2 < scroll->line + (size_t)lines) {
        last++;
    }
    if (last >= scroll->top + (size_t)lines) {
        scroll->top = last + 1 - (size_t)lines;
    } else if (scroll->line <= scroll->top) {
        scroll->top = scroll->line;
        scroll->top -= page_holds_heading(page, scroll, lines);
    }
}

void pane_scroll(struct pane *pane, int lines)
{
    struct page_scroll *scroll = &pane->scroll;
    const size_t top = last_top(pane->page, pane->area.height);
    scroll->top = index_moved(scroll->top, lines, top + 1);
    const size_t line = index_moved(scroll->line, lines, page_line_count(pane->page));
    scroll->line = find_selectable(pane->page, line, lines > 0 ? 1 : -1);
}

static void move(struct pane *pane, int lines)
{
    pane_settle(pane, true);
    const size_t line = index_moved(pane->scroll.line, lines, page_line_count(pane->page));
    pane->scroll.line = find_selectable(pane->page, line, lines > 0 ? 1 : -1);
}

static void scroll_sideways(struct pane *pane, int columns)
{
    const size_t choices = page_most_skipped(pane->page) + 1;
    const size_t now = index_moved(pane->scroll.skipped_columns, 0, choices);
    pane->scroll.skipped_columns = index_moved(now, columns, choices);
}

static void next_sort(struct pane *pane)
{
    const size_t choices = pane->kind->turns_over ? 1 : page_sort_choices(pane->page);
    if (choices == 0) {
        context_warn(pane->navigator->context, "there is no table to sort");
        return;
    }
    pane->sort = (pane->sort + 1) % (choices + 1);
    pane->scroll.top = pane->scroll.line = 0;
    pane->seek_row = true;
    outdate(pane);
}

redo_set pane_act(struct pane *pane, enum action action)
{
    const int amount = action_at(action)->amount;
    switch (action) {
    case ACTION_DOWN:
    case ACTION_UP:
    case ACTION_FIRST:
    case ACTION_LAST:
        move(pane, amount);
        break;
    case ACTION_PAGE_DOWN:
    case ACTION_PAGE_UP:
        pane_scroll(pane, amount * (int)quantity_max(pane->area.height - 2, 1));
        break;
    case ACTION_PAN_LEFT:
    case ACTION_PAN_RIGHT:
    case ACTION_PAGE_LEFT:
    case ACTION_PAGE_RIGHT:
        scroll_sideways(pane, amount);
        break;
    case ACTION_ORDER:
        next_sort(pane);
        break;
    default:
        return REDO_IGNORED;
    }
    return REDO_NOTHING;
}

const struct row_target *pane_target(struct pane *pane)
{
    pane_settle(pane, true);
    const struct page_place place = page_locate(pane->page, pane->scroll.line);
    return place.part == PAGE_ROW ? &place.table->grid.table->targets.at[place.row] : NULL;
}
