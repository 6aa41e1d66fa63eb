#include "view/canvas/canvas.h"

#include "base/memory.h"
#include "base/text.h"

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
    const int left = area.x > 0 ? area.x : 0;
    const int top = area.y > 0 ? area.y : 0;
    const int right = area.x + area.width < canvas->width ? area.x + area.width : canvas->width;
    const int end = area.y + area.height < canvas->height ? area.y + area.height : canvas->height;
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
