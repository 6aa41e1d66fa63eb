/* Paints the part of a page that is in view, at a cost that does not grow with the page. */
#ifndef RANKLINE_VIEW_PAGE_PAINT_H
#define RANKLINE_VIEW_PAGE_PAINT_H

#include "view/page.h"

/* Blank columns on either side of a page. */
#define PAGE_MARGIN_COLUMNS 1

struct page_scroll {
    size_t top;
    size_t line;            /* the selected one */
    size_t skipped_columns; /* of each table, after its first, to bring later ones into view */
};

struct page_look {
    const struct theme *theme;
    bool focused;
    bool outdated; /* its figures are about to be replaced */
};

void page_paint(const struct page *page, const struct page_scroll *scroll, struct page_look look,
                struct canvas *canvas, struct rect area);

/* Whether the first line in view shows a table's heading in place of one of its rows. */
bool page_holds_heading(const struct page *page, const struct page_scroll *scroll, int lines);

/* The most columns worth skipping. */
size_t page_most_skipped(const struct page *page);

#endif
