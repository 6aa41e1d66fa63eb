#include "view/canvas/canvas.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/span_name.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

void canvas_reset(struct canvas *canvas, int width, int height, bool ascii)
{
    canvas->width = width > 0 ? width : 0;
    canvas->height = height > 0 ? height : 0;
    canvas->ascii = ascii;
    const size_t count = (size_t)canvas->width * (size_t)canvas->height;
    canvas->cells = memory_resize(canvas->cells, count, sizeof *canvas->cells);
    for (size_t i = 0; i < count; i++) {
        canvas->cells[i] = (struct canvas_cell){.character = ' ', .style = STYLE_PLAIN};
    }
}

void canvas_free(struct canvas *canvas)
{
    free(canvas->cells);
    *canvas = (struct canvas){0};
}

struct canvas_cell *canvas_at(const struct canvas *canvas, int x, int y)
{
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height) {
        return NULL;
    }
    return &canvas->cells[(size_t)y * (size_t)canvas->width + (size_t)x];
}

/* Replaces a cell, and blanks what that leaves of a wide character. */
static void overwrite(struct canvas *canvas, int x, int y, uint32_t character, struct style style)
{
    struct canvas_cell *cell = canvas_at(canvas, x, y);
    if (cell == NULL) {
        return;
    }
    if (cell->character == CANVAS_WIDE_TAIL) {
        cell[-1] = (struct canvas_cell){.character = ' ', .style = cell[-1].style};
    } else if (x + 1 < canvas->width && cell[1].character == CANVAS_WIDE_TAIL) {
        cell[1].character = ' ';
    }
    *cell = (struct canvas_cell){.character = character, .style = style};
}

void canvas_put(struct canvas *canvas, int x, int y, uint32_t character, struct style style)
{
    overwrite(canvas, x, y, text_safe_character(character, canvas->ascii), style);
}

static struct rect clip_area(const struct canvas *canvas, struct rect area)
{
    const int left = (int)quantity_max(area.x, 0);
    const int top = (int)quantity_max(area.y, 0);
    const int right = (int)quantity_min(area.x + area.width, canvas->width);
    const int end = (int)quantity_min(area.y + area.height, canvas->height);
    return (struct rect){left, top, right - left, end - top};
}

void canvas_fill(struct canvas *canvas, struct rect area, uint32_t character, struct style style)
{
    area = clip_area(canvas, area);
    character = text_safe_character(character, canvas->ascii);
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++) {
            overwrite(canvas, x, y, character, style);
        }
    }
}

void canvas_restyle(struct canvas *canvas, struct rect area, struct style style)
{
    area = clip_area(canvas, area);
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++) {
            canvas_at(canvas, x, y)->style = style;
        }
    }
}

static void add_mark(struct canvas_cell *cell, uint32_t mark)
{
    for (size_t i = 0; cell != NULL && i < CANVAS_MOST_MARKS; i++) {
        if (cell->marks[i] == 0) {
            cell->marks[i] = mark;
            return;
        }
    }
}

/* Gives the cell that holds the character, or NULL if an edge of the canvas cuts it. */
static struct canvas_cell *put_wide(struct canvas *canvas, int x, int y, uint32_t character,
                                    struct style style)
{
    overwrite(canvas, x, y, ' ', style);
    overwrite(canvas, x + 1, y, ' ', style);
    struct canvas_cell *head = canvas_at(canvas, x, y);
    if (head == NULL || x + 1 == canvas->width) {
        return NULL;
    }
    head[0].character = character;
    head[1].character = CANVAS_WIDE_TAIL;
    return head;
}

static void put_safe_text(struct canvas *canvas, int x, int y, struct style style,
                          const struct buffer *safe)
{
    const char *text = buffer_text(safe);
    const char *const end = text + safe->length;
    struct canvas_cell *base = NULL;
    while (text < end) {
        const uint32_t character = text_decode(&text, end);
        const int width = text_character_width(character);
        if (width == 0) {
            add_mark(base, character);
        } else if (width == 1) {
            overwrite(canvas, x, y, character, style);
            base = canvas_at(canvas, x, y);
        } else {
            base = put_wide(canvas, x, y, character, style);
        }
        x += width;
    }
}

static int put_text(struct canvas *canvas, struct rect line, bool to_the_right, struct style style,
                    const char *text)
{
    if (line.width <= 0) {
        return 0;
    }
    struct buffer safe = {0};
    const int used = (int)text_add_clipped(&safe, text, (size_t)line.width, canvas->ascii);
    put_safe_text(canvas, to_the_right ? line.x + line.width - used : line.x, line.y, style, &safe);
    buffer_free(&safe);
    return used;
}

int canvas_text(struct canvas *canvas, int x, int y, int columns, struct style style,
                const char *text)
{
    return put_text(canvas, (struct rect){x, y, columns, 1}, false, style, text);
}

int canvas_text_right(struct canvas *canvas, int x, int y, int columns, struct style style,
                      const char *text)
{
    return put_text(canvas, (struct rect){x, y, columns, 1}, true, style, text);
}

int canvas_format(struct canvas *canvas, int x, int y, int columns, struct style style,
                  const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    const int used = canvas_text(canvas, x, y, columns, style, buffer_text(&text));
    buffer_free(&text);
    return used;
}

int canvas_name(struct canvas *canvas, int x, int y, int columns, struct style style,
                const char *name)
{
    struct buffer safe = {0};
    const size_t used =
        span_name_add_fitted(&safe, name, (size_t)quantity_max(columns, 0), canvas->ascii);
    put_safe_text(canvas, x, y, style, &safe);
    buffer_free(&safe);
    return (int)used;
}

void canvas_bar(struct canvas *canvas, struct rect area, double share, struct style style)
{
    static const char ascii[CELL_EIGHTHS + 2] = " __..::||";
    int64_t level =
        quantity_max(1, (int64_t)((share < 1 ? share : 1) * CELL_EIGHTHS * area.height + 0.5));
    for (int y = area.y + area.height - 1; y >= area.y; y--, level -= CELL_EIGHTHS) {
        const uint32_t eighths = (uint32_t)quantity_max(0, quantity_min(level, CELL_EIGHTHS));
        const struct rect line = {area.x, y, area.width, 1};
        if (canvas->ascii || eighths == 0) {
            canvas_fill(canvas, line, (uint32_t)ascii[eighths], style);
        } else if (eighths == CELL_EIGHTHS && style.foreground >= 8) {
            /* A font's full block leaves a seam, which a background does not. */
            canvas_fill(canvas, line, ' ', (struct style){COLOUR_DEFAULT, style.foreground, 0});
        } else {
            canvas_fill(canvas, line, CANVAS_BOTTOM_BLOCKS + eighths, style);
        }
    }
}

int canvas_text_width(const struct canvas *canvas, const char *text)
{
    /* Leaves room for callers to add a few together. */
    const size_t most = INT_MAX / 8;
    const size_t width = text_width(text, canvas->ascii);
    return (int)(width < most ? width : most);
}

const char *canvas_text_tail(const struct canvas *canvas, const char *text, int columns)
{
    const char *const end = text + strlen(text);
    for (int excess = canvas_text_width(canvas, text) - columns; excess > 0 && text < end;) {
        excess -= text_character_width(text_safe_character(text_decode(&text, end), canvas->ascii));
    }
    return text;
}

static void add_character(struct buffer *out, uint32_t character)
{
    char bytes[4];
    buffer_add(out, bytes, text_encode(character, bytes));
}

/* `base` is 30 for a foreground and 40 for a background. */
static void add_colour(struct buffer *out, int base, int colour)
{
    if (colour >= 8) {
        buffer_format(out, ";%d;5;%d", base + 8, colour);
    } else if (colour != COLOUR_DEFAULT) {
        buffer_format(out, ";%d", base + colour);
    }
}

static void add_style(struct buffer *out, struct style style)
{
    static const struct {
        enum style_attribute attribute;
        const char *code;
    } codes[] = {
        {STYLE_BOLD, ";1"}, {STYLE_DIM, ";2"}, {STYLE_UNDERLINE, ";4"}, {STYLE_REVERSE, ";7"}};
    buffer_add_text(out, "\033[0");
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if ((style.attributes & codes[i].attribute) != 0) {
            buffer_add_text(out, codes[i].code);
        }
    }
    add_colour(out, 30, style.foreground);
    add_colour(out, 40, style.background);
    buffer_add_char(out, 'm');
}

static int used_columns(const struct canvas *canvas, int y, bool styled)
{
    int columns = canvas->width;
    for (; columns > 0; columns--) {
        const struct canvas_cell *cell = canvas_at(canvas, columns - 1, y);
        if (styled ? !canvas_is_blank(cell) || cell->style.background != COLOUR_DEFAULT
                   : cell->character != ' ' || cell->marks[0] != 0) {
            break;
        }
    }
    return columns;
}

static void add_line(struct buffer *out, const struct canvas *canvas, int y, bool styled)
{
    struct style pen = STYLE_PLAIN;
    const int columns = used_columns(canvas, y, styled);
    for (int x = 0; x < columns; x++) {
        const struct canvas_cell *cell = canvas_at(canvas, x, y);
        if (cell->character == CANVAS_WIDE_TAIL) {
            continue;
        }
        const struct style wanted = styled ? canvas_pen(cell, columns - x, pen) : pen;
        if (!style_equal(wanted, pen)) {
            add_style(out, wanted);
            pen = wanted;
        }
        add_character(out, cell->character);
        for (size_t i = 0; i < CANVAS_MOST_MARKS && cell->marks[i] != 0; i++) {
            add_character(out, cell->marks[i]);
        }
    }
    if (!style_equal(pen, STYLE_PLAIN)) {
        add_style(out, STYLE_PLAIN);
    }
    buffer_add_char(out, '\n');
}

struct style canvas_pen(const struct canvas_cell *cell, int remaining, struct style pen)
{
    if (!canvas_is_blank(cell)) {
        return cell->style;
    }
    const int16_t background = cell->style.background;
    if (pen.background == background && !style_shows_on_blank(pen)) {
        return pen;
    }
    for (int i = 1; i < remaining && cell[i].style.background == background; i++) {
        if (style_shows_on_blank(cell[i].style)) {
            break;
        }
        if (!canvas_is_blank(&cell[i])) {
            return cell[i].style;
        }
    }
    return (struct style){COLOUR_DEFAULT, background, 0};
}

void canvas_add_plain(struct buffer *out, const struct canvas *canvas)
{
    for (int y = 0; y < canvas->height; y++) {
        add_line(out, canvas, y, false);
    }
}

void canvas_add_ansi(struct buffer *out, const struct canvas *canvas)
{
    for (int y = 0; y < canvas->height; y++) {
        add_line(out, canvas, y, true);
    }
}
