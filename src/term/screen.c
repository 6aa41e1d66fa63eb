#include "term/screen.h"

#include "base/memory.h"
#include "term/signals.h"
#include "view/canvas/palette.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

/* Presses, drags, and reports in decimal. */
#define MOUSE_ON "\033[?1000h\033[?1002h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1002l\033[?1000l"

/* A terminal that knows these shows what lies between them at once. */
#define FRAME_BEGIN "\033[?2026h"
#define FRAME_END "\033[?2026l"

#define USUAL_COLUMNS 80
#define USUAL_LINES 24
#define MOST_COLUMNS 2000
#define MOST_LINES 1000

#define DIRECT_COLOUR_COUNT (1 << 24)

struct screen_state {
    SCREEN *curses;
    FILE *output;
    struct termios shell_modes;
    bool extended; /* it has a mouse, so it takes xterm's private modes or ignores them */
    bool mouse;
    bool entered;
    bool stale; /* the terminal may not show what curses thinks */
};

static void send_text(const struct screen_state *screen, const char *text)
{
    if (screen->extended) {
        fputs(text, screen->output);
        fflush(screen->output);
    }
}

/* The standard capabilities asked for here are never of another type. */
static void add_capability(struct buffer *out, const char *name)
{
    const char *text = tigetstr(name);
    while (text != NULL && *text != '\0') {
        const char *delay_end = text[0] == '$' && text[1] == '<' ? strchr(text, '>') : NULL;
        if (delay_end == NULL) {
            buffer_add_char(out, *text);
        }
        text = delay_end != NULL ? delay_end + 1 : text + 1;
    }
}

static void prepare_rescue(const struct screen_state *screen)
{
    static const char *const capabilities[] = {"sgr0", "op", "clear", "cnorm", "rmcup"};
    struct buffer text = {0};
    buffer_add_text(&text, screen->extended ? FRAME_END MOUSE_OFF : "");
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        add_capability(&text, capabilities[i]);
    }
    signals_set_rescue(buffer_text(&text), &screen->shell_modes, fileno(screen->output));
    buffer_free(&text);
}

struct screen_state *screen_open(const struct description *description, struct error *error)
{
    struct screen_state *screen = memory_alloc(1, sizeof *screen);
    const int descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    screen->output = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (screen->output == NULL || tcgetattr(descriptor, &screen->shell_modes) != 0) {
        error_from_errno(error, "the terminal");
    } else if (description->name == NULL ||
               (screen->curses = newterm(description->name, screen->output, stdin)) == NULL) {
        error_format(error, "cannot drive this terminal; set TERM, or use \"rankline chart\"");
    }
    if (screen->curses == NULL) {
        screen_close(screen);
        return NULL;
    }
    screen->extended = tigetstr("kmous") != NULL;
    if (has_colors()) {
        start_color();
        use_default_colors();
    }
    /* Not raw, so that Ctrl-C and Ctrl-Z stay signals. Keys are read without curses. */
    cbreak();
    noecho();
    nonl();
    typeahead(-1);
    leaveok(stdscr, TRUE);
    curs_set(0);
    def_prog_mode();
    screen->entered = true;
    prepare_rescue(screen);
    return screen;
}

void screen_close(struct screen_state *screen)
{
    if (screen->curses != NULL) {
        screen_leave(screen);
        delscreen(screen->curses);
    }
    if (screen->output != NULL) {
        fclose(screen->output);
    }
    free(screen);
}

void screen_leave(struct screen_state *screen)
{
    if (screen->entered) {
        /* The key that led here may have discarded the end of a frame. */
        send_text(screen, screen->mouse ? FRAME_END MOUSE_OFF : FRAME_END);
        endwin();
        signals_set_rescue(NULL, NULL, -1);
    }
    screen->entered = false;
}

void screen_enter(struct screen_state *screen)
{
    /* In the background this stops the process until it is in the foreground again. */
    reset_prog_mode();
    prepare_rescue(screen);
    if (!screen->entered) {
        werase(stdscr);
        wrefresh(stdscr);
    }
    screen->entered = true;
    send_text(screen, screen->mouse ? MOUSE_ON : "");
    screen->stale = true;
}

static int choose_length(unsigned short reported, int usual, int most)
{
    return reported == 0 ? usual : reported < most ? reported : most;
}

/* Curses would go by $LINES and $COLUMNS, which do not follow the window. */
struct rect screen_measure(struct screen_state *screen)
{
    struct winsize size = {0};
    ioctl(fileno(screen->output), TIOCGWINSZ, &size);
    const struct rect area = {0, 0, choose_length(size.ws_col, USUAL_COLUMNS, MOST_COLUMNS),
                              choose_length(size.ws_row, USUAL_LINES, MOST_LINES)};
    if (resize_term(area.height, area.width) != OK) {
        memory_exhausted();
    }
    screen->stale = true;
    return area;
}

/* With direct colour a number is red, green and blue, but the lowest still index a palette. */
static int curses_colour(int colour)
{
    if (colour < 8 || COLORS < DIRECT_COLOUR_COUNT) {
        return colour;
    }
    const int rgb = (int)palette_rgb(colour);
    return rgb < PALETTE_SIZE ? rgb | 0x010000 : rgb;
}

static int pair_of(struct style style)
{
    if (style.foreground == COLOUR_DEFAULT && style.background == COLOUR_DEFAULT) {
        return 0;
    }
    const int pair = alloc_pair(curses_colour(style.foreground), curses_colour(style.background));
    return pair > 0 ? pair : 0;
}

static attr_t attributes_of(struct style style)
{
    return ((style.attributes & STYLE_BOLD) != 0 ? A_BOLD : 0) |
           ((style.attributes & STYLE_DIM) != 0 ? A_DIM : 0) |
           ((style.attributes & STYLE_UNDERLINE) != 0 ? A_UNDERLINE : 0) |
           ((style.attributes & STYLE_REVERSE) != 0 ? A_REVERSE : 0);
}

static void put_line(const struct canvas *canvas, int y, cchar_t *line)
{
    const struct canvas_cell *cells = canvas_at(canvas, 0, y);
    struct style pen = STYLE_PLAIN;
    int pair = 0;
    int count = 0;
    for (int x = 0; x < canvas->width; x++) {
        if (cells[x].character == CANVAS_WIDE_TAIL) {
            continue;
        }
        const struct style wanted = canvas_pen(&cells[x], canvas->width - x, pen);
        if (!style_equal(wanted, pen)) {
            pen = wanted;
            pair = pair_of(pen);
        }
        wchar_t text[CANVAS_MOST_MARKS + 2] = {(wchar_t)cells[x].character};
        for (size_t i = 0; i < CANVAS_MOST_MARKS; i++) {
            text[i + 1] = (wchar_t)cells[x].marks[i];
        }
        /* Terminals disagree on the width of a character that the locale does not know. */
        if (text[0] > '~' && wcwidth(text[0]) < 1) {
            text[0] = '?';
        }
        setcchar(&line[count++], text, attributes_of(pen), 0, &pair);
    }
    wmove(stdscr, y, 0);
    wadd_wchnstr(stdscr, line, count);
}

void screen_show(struct screen_state *screen, const struct canvas *canvas)
{
    cchar_t *line = memory_alloc((size_t)canvas->width + 1, sizeof *line);
    for (int y = 0; y < canvas->height && canvas->width > 0; y++) {
        put_line(canvas, y, line);
    }
    free(line);
    if (screen->stale) {
        clearok(curscr, TRUE);
        screen->stale = false;
    }
    send_text(screen, FRAME_BEGIN);
    wrefresh(stdscr);
    send_text(screen, FRAME_END);
}

void screen_capture_mouse(struct screen_state *screen, bool capture)
{
    if (capture != screen->mouse) {
        screen->mouse = capture;
        send_text(screen, capture ? MOUSE_ON : MOUSE_OFF);
    }
}

static void add_base64(struct buffer *out, const unsigned char *bytes, size_t length)
{
    static const char digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    for (size_t at = 0; at < length; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++) {
            group = group << 8 | (at + i < length ? bytes[at + i] : 0U);
        }
        for (size_t i = 0; i < 4; i++) {
            buffer_add_char(out, digits[at + i <= length ? group >> (18 - 6 * i) & 63 : 64]);
        }
    }
}

void screen_copy(struct screen_state *screen, const char *text)
{
    struct buffer sequence = {0};
    buffer_add_text(&sequence, "\033]52;c;");
    add_base64(&sequence, (const unsigned char *)text, strlen(text));
    buffer_add_char(&sequence, '\a');
    send_text(screen, buffer_text(&sequence));
    buffer_free(&sequence);
}
