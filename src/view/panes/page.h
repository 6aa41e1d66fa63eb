/* What a pane shows, as numbered lines: text wrapped to a width, then an answer's tables, then more
 * text. Any line is found without a pass over the rows. A page may be made on any thread. */
#ifndef RANKLINE_VIEW_PANES_PAGE_H
#define RANKLINE_VIEW_PANES_PAGE_H

#include "report/grid.h"
#include "view/canvas/theme.h"

/* The room for a field's label, with the gap after it. */
#define PAGE_LABEL_COLUMNS 14

struct page_line {
    char *label; /* of a field's first line; else NULL */
    char *text;  /* safe */
    int indent;
    enum theme_role role; /* of the label if there is one, else of the text */
    bool continues;       /* the line before, from which it was wrapped */
};

struct page_lines {
    VECTOR_FIELDS(struct page_line);
};

struct page_table {
    struct grid grid;
    VECTOR(size_t) rows; /* the table's that are shown, in order */
    /* If rows have notes: their wrapped lines, and for each row shown and then for the end, how
     * many of those come before it. */
    struct page_lines notes;
    VECTOR(size_t) notes_before;
    size_t sorted_by; /* an index in the grid's columns, or SIZE_MAX */
};

/* Owns everything in it but `source`. */
struct page {
    int columns;
    bool ascii;
    bool roomy; /* a blank line parts the text from the first table */
    struct answer answer;
    const struct answer *source; /* what it shows: that, or one that outlives the page */
    struct page_lines head;
    VECTOR(struct page_table) tables;
    struct page_lines foot;
};

enum page_part { PAGE_NOTHING, PAGE_TEXT, PAGE_TITLE, PAGE_HEADING, PAGE_ROW, PAGE_NOTE };

/* What one line is. */
struct page_place {
    enum page_part part;
    const struct page_line *text;   /* for PAGE_TEXT and PAGE_NOTE */
    const struct page_table *table; /* for the parts after it */
    size_t row;                     /* in the table, for PAGE_ROW and PAGE_NOTE */
};

struct page *page_new(int columns, bool ascii);
void page_free(struct page *page);

/* Each wraps unsanitised text on to the end of `lines`, which are the page's head or foot. */
void page_add_text(const struct page *page, struct page_lines *lines, enum theme_role role,
                   const char *text);
void page_add_field(const struct page *page, struct page_lines *lines, enum theme_role role,
                    const char *label, const char *value);

/* Adds a field for each problem and note. */
void page_add_problems(const struct page *page, struct page_lines *lines,
                       const struct problems *problems);

void page_clear_head(struct page *page);

/* Adds the source's sentences from `first` to before `end` to the head. */
void page_add_sentences(struct page *page, size_t first, size_t end);

/* Lays out the source's tables, in a pass over their cells; one with notes, which has most to say,
 * comes first. The first is sorted, largest first, by its `sort`-th column of quantities, counted
 * from 1; 0 leaves it. Unless `rank_index` is UNKNOWN, only the rows that lead to that rank, or to
 * a name on any, are shown. */
void page_fit_tables(struct page *page, size_t sort, int32_t rank_index);

/* How many columns the first table can be sorted by. */
size_t page_sort_choices(const struct page *page);

size_t page_line_count(const struct page *page);
struct page_place page_locate(const struct page *page, size_t line);

/* Appends a line as plain text: a row with tabs between whole cells and its note, or text as it was
 * before it was wrapped. */
void page_add_line_text(struct buffer *out, const struct page *page, size_t line);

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

/* At a cost that does not grow with the page. */
void page_paint(const struct page *page, const struct page_scroll *scroll, struct page_look look,
                struct canvas *canvas, struct rect area);

/* Whether the first line in view shows a table's heading in place of one of its rows. */
bool page_holds_heading(const struct page *page, const struct page_scroll *scroll, int lines);

/* The most columns worth skipping. */
size_t page_most_skipped(const struct page *page);

#endif
