/* A canvas as text, with or without escape sequences. */
#include "view/canvas/canvas.h"

#include "base/memory.h"
#include "base/text.h"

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
        const bool tinted = styled && cell->style.background != COLOUR_DEFAULT;
        if (cell->character != ' ' || cell->marks[0] != 0 || tinted ||
            (styled && !canvas_is_blank(cell))) {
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
