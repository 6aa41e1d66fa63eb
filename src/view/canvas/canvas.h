/* A grid of styled characters, drawn without a terminal. Everything is clipped to the grid, and
 * all text is made safe on the way in, so a canvas can be shown as it is. */
#ifndef RANKLINE_VIEW_CANVAS_CANVAS_H
#define RANKLINE_VIEW_CANVAS_CANVAS_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* The terminal's own foreground or background. Other colours index the xterm palette. */
#define COLOUR_DEFAULT (-1)

/* Combining marks that one cell keeps. */
#define CANVAS_MOST_MARKS 2

/* The character of the cell under the right half of a wide one. */
#define CANVAS_WIDE_TAIL UINT32_C(0)

/* Blocks that fill n eighths of a cell are the first plus n from the bottom, and the second less n
 * from the left. */
#define CELL_EIGHTHS 8
#define CANVAS_BOTTOM_BLOCKS 0x2580U
#define CANVAS_LEFT_BLOCKS 0x2590U

enum style_attribute { STYLE_BOLD = 1, STYLE_DIM = 2, STYLE_UNDERLINE = 4, STYLE_REVERSE = 8 };

struct style {
    int16_t foreground;
    int16_t background;
    uint8_t attributes; /* of enum style_attribute */
};

#define STYLE_PLAIN ((struct style){COLOUR_DEFAULT, COLOUR_DEFAULT, 0})

struct rect {
    int x;
    int y;
    int width;
    int height;
};

struct canvas_cell {
    uint32_t character;
    uint32_t marks[CANVAS_MOST_MARKS]; /* 0 where unused */
    struct style style;
};

/* A zeroed canvas has no cells. */
struct canvas {
    int width;
    int height;
    bool ascii;                /* characters past ASCII become '?' */
    struct canvas_cell *cells; /* line by line */
};

/* Sets the size and fills every cell with a plain space. */
void canvas_reset(struct canvas *canvas, int width, int height, bool ascii);
void canvas_free(struct canvas *canvas);

/* The cell, or NULL outside the grid. Change only its style through this. */
struct canvas_cell *canvas_at(const struct canvas *canvas, int x, int y);

/* Both take a character one column wide. */
void canvas_put(struct canvas *canvas, int x, int y, uint32_t character, struct style style);
void canvas_fill(struct canvas *canvas, struct rect area, uint32_t character, struct style style);

/* Changes the style of an area and keeps its characters. */
void canvas_restyle(struct canvas *canvas, struct rect area, struct style style);

/* Each writes at most `columns` columns, ending in an ellipsis if the text is longer, and returns
 * the columns used. `canvas_text_right` ends the text at x + columns. */
int canvas_text(struct canvas *canvas, int x, int y, int columns, struct style style,
                const char *text);
int canvas_text_right(struct canvas *canvas, int x, int y, int columns, struct style style,
                      const char *text);
int canvas_format(struct canvas *canvas, int x, int y, int columns, struct style style,
                  const char *format, ...) __attribute__((format(printf, 6, 7)));

/* Writes the name of a span, a thread or the like, cut so that the part that tells stays. */
int canvas_name(struct canvas *canvas, int x, int y, int columns, struct style style,
                const char *name);

/* Fills `area` from below to `share` of its height, in the style's foreground; never to nothing. */
void canvas_bar(struct canvas *canvas, struct rect area, double share, struct style style);

/* The longest end of `text` that fits in `columns`. */
const char *canvas_text_tail(const struct canvas *canvas, const char *text, int columns);

/* The columns that `text` takes on this canvas. */
int canvas_text_width(const struct canvas *canvas, const char *text);

/* Each appends every line and a newline, as UTF-8, without blanks at the ends of lines: plain, or
 * with the escape sequences that give the styles. */
void canvas_add_plain(struct buffer *out, const struct canvas *canvas);
void canvas_add_ansi(struct buffer *out, const struct canvas *canvas);

/* The style to send a cell in, after one sent in `pen`, with `remaining` cells left on the line.
 * Changes of colour are most of a frame's bytes, and a blank looks the same in any foreground, so
 * it borrows a neighbour's. */
struct style canvas_pen(const struct canvas_cell *cell, int remaining, struct style pen);

static inline bool style_shows_on_blank(struct style style)
{
    return (style.attributes & (STYLE_UNDERLINE | STYLE_REVERSE)) != 0;
}

/* Whether a cell shows nothing but its background. */
static inline bool canvas_is_blank(const struct canvas_cell *cell)
{
    return cell->character == ' ' && cell->marks[0] == 0 && !style_shows_on_blank(cell->style);
}

static inline bool style_equal(struct style a, struct style b)
{
    return a.foreground == b.foreground && a.background == b.background &&
           a.attributes == b.attributes;
}

static inline bool rect_holds(struct rect area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

#endif
