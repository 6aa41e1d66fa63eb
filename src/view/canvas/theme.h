/* How things look: a theme file, resolved for what one terminal can show. */
#ifndef RANKLINE_VIEW_CANVAS_THEME_H
#define RANKLINE_VIEW_CANVAS_THEME_H

#include "base/error.h"
#include "base/names.h"
#include "view/canvas/canvas.h"

#define THEME_DEFAULT_NAME "dark"
#define THEME_FORMAT_VERSION 2
#define THEME_MOST_SHADES 16

enum colour_depth { COLOURS_NONE, COLOURS_8, COLOURS_256 };

/* X(constant, key in a theme file) */
#define THEME_ROLES(X)                                                           \
    X(TEXT, "text") /* the page: fill the screen with it first */                \
    X(DIM, "dim")                                                                \
    X(STRONG, "strong") /* a headline */                                         \
    X(ACCENT, "accent")                                                          \
    X(GOOD, "good")                                                              \
    X(WARNING, "warning")                                                        \
    X(BAR, "bar") /* the title and status bars, and the next four within them */ \
    X(BAR_NAME, "bar_name")                                                      \
    X(BAR_DIM, "bar_dim")                                                        \
    X(BAR_KEY, "bar_key")                                                        \
    X(BAR_WARNING, "bar_warning")                                                \
    X(BORDER, "border")                                                          \
    X(TAB, "tab")                                                                \
    X(TAB_ACTIVE, "tab_active")                                                  \
    X(TAB_FOCUSED, "tab_focused")                                                \
    X(HEADING, "heading")   /* of a table */                                     \
    X(SELECTED, "selected") /* a row, in the part that has the focus */          \
    X(SELECTED_UNFOCUSED, "selected_unfocused")                                  \
    X(KEY, "key")                                                                \
    X(AXIS, "axis")                                                              \
    X(CURSOR, "cursor")                                                          \
    X(RANGE, "range")                                                            \
    X(PICKED, "picked") /* the selected item or span */                          \
    X(PICKED_GAP, "picked_gap")                                                  \
    X(MATCH, "match")                                                            \
    X(CRITICAL, "critical")

/* What a stretch of time can be drawn as: X(constant, key in a theme file, words in the legend,
 * ASCII glyphs, Unicode glyphs). The glyphs are for use without colour: on a rank's first chunk, on
 * its later ones, and in a cell that is mostly but not wholly busy. */
#define THEME_INKS(X)                                                      \
    X(IDLE, "idle", "idle", "...", "\u00b7\u00b7\u00b7")                   \
    X(FORWARD, "forward", "forward", "-~;", "\u2591\u2592;")               \
    X(BACKWARD, "backward", "backward", "=#:", "\u2588\u2593:")            \
    X(WEIGHT, "weight", "weight grad", "+*^", "+*^")                       \
    X(OVERLAPPED, "overlapped", "overlapped", "%&/", "\u259a\u259e/")      \
    X(COMPUTE, "compute", "compute", "##*", "\u2593\u2593\u2585")          \
    X(COLLECTIVE, "collective", "collective", "@@(", "\u2261\u2261(")      \
    X(P2P, "p2p", "send/recv", ">>)", "\u00bb\u00bb)")                     \
    X(MEMORY, "memory", "memory copy", "$$<", "$$<")                       \
    X(MISC, "misc", "misc", "[[]", "[[]")                                  \
    X(NAMED, "named", "busy", "==-", "\u2592\u2592\u2585")                 \
    X(STEP, "step", "step", "___", "\u2500\u2500\u2500")                   \
    X(OPTIMIZER, "optimizer", "optimizer", "ooo", "ooo")                   \
    X(WAIT, "wait", "wait", ",,,", "\u2508\u2508\u2508")                   \
    X(CALL_WAIT, "call_wait", "waiting", ",,,", "\u2508\u2508\u2508")      \
    X(UNFINISHED, "unfinished", "unfinished", "}}}", "\u25b8\u25b8\u25b8") \
    X(DATA, "data", "data", "ddd", "ddd")                                  \
    X(COMPILE, "compile", "compile", "ccc", "ccc")                         \
    X(GC, "gc", "gc", "ggg", "ggg")                                        \
    X(CHECKPOINT, "checkpoint", "checkpoint", "kkk", "kkk")                \
    X(ALLOCATOR, "allocator", "allocator", "aaa", "aaa")                   \
    X(SYNC, "sync", "sync", "sss", "sss")                                  \
    X(LAUNCH, "launch", "launch", "```", "```")                            \
    X(OPERATORS, "operators", "operators", "\"\"\"", "\"\"\"")             \
    X(PYTHON, "python", "python", "'''", "'''")                            \
    X(UNRECORDED, "unrecorded", "not recorded", "???", "???")              \
    X(COUNTER, "counter", "counter", "##:", "\u2588\u2588\u2584")

/* In a cell that is mostly idle, whatever its ink. */
#define THEME_FAINT_TEXTURE '_'

enum texture { TEXTURE_FIRST, TEXTURE_LATER, TEXTURE_PARTIAL, TEXTURE_COUNT };

/* X(constant, ASCII, Unicode) */
#define THEME_GLYPHS(X)          \
    X(HORIZONTAL, '-', 0x2500)   \
    X(VERTICAL, '|', 0x2502)     \
    X(TOP_LEFT, '+', 0x250c)     \
    X(TOP_RIGHT, '+', 0x2510)    \
    X(BOTTOM_LEFT, '+', 0x2514)  \
    X(BOTTOM_RIGHT, '+', 0x2518) \
    X(BLOCK, '#', 0x2588)        \
    X(SQUARE, '#', 0x25a0)       \
    X(PIN, '*', 0x25aa)          \
    X(DOT, '.', 0xb7)            \
    X(POINTER, '>', 0x25b8)      \
    X(OPENED, 'v', 0x25be)       \
    X(UP, '^', 0x25b4)           \
    X(MARK, '!', 0x25c6)         \
    X(BOUNDARY, ':', 0x250a)     \
    X(TICK, '|', 0x258f)

enum theme_role {
#define X(constant, key) THEME_##constant,
    THEME_ROLES(X)
#undef X
        THEME_ROLE_COUNT
};

enum ink {
#define X(constant, ...) INK_##constant,
    THEME_INKS(X)
#undef X
        INK_COUNT
};

enum glyph {
#define X(constant, ascii, unicode) GLYPH_##constant,
    THEME_GLYPHS(X)
#undef X
        GLYPH_COUNT
};

/* Styles with the colour as their background and a foreground that can be read on it. */
struct shades {
    struct style at[THEME_MOST_SHADES];
    size_t count; /* at least 1 */
};

/* Owns nothing, so it may be copied. */
struct theme {
    char name[64];
    enum colour_depth depth; /* COLOURS_NONE also for a theme that uses none */
    bool ascii;
    bool is_format_1; /* so all work keeps its own shade all over, however narrow or tall */
    struct style styles[THEME_ROLE_COUNT];
    uint32_t glyphs[GLYPH_COUNT];
    struct shades inks[INK_COUNT];
    struct shades later[INK_COUNT]; /* for every chunk of a rank but its first */
    uint32_t textures[INK_COUNT][TEXTURE_COUNT];
    struct shades faded; /* any ink, while something else is lit */
    struct shades mixed; /* a row with too many changes of kind to colour each */
    struct shades heat;  /* coolest first */
};

/* Loads a path (anything with a slash or ending in ".json"), the user's theme of that name, or the
 * built-in one; NULL is the default. On failure `theme` is the built-in default. */
bool theme_load(struct theme *theme, const char *name, enum colour_depth depth, bool ascii,
                struct error *error);

/* Adds the names of the built-in themes and then the user's, each once, with ids from 1. */
void theme_list(struct names *names);

/* What an ink is called: "forward", "collective". */
const char *theme_ink_name(enum ink ink);

/* Takes the glyphs of ASCII or of Unicode. Names are not affected: they go by `ascii`. */
void theme_set_glyphs(struct theme *theme, bool ascii);

/* The style for a value from 0 (cool) to 1 (hot). */
struct style theme_heat(const struct theme *theme, double heat);

/* Whether an ink's style has no colour of its own to fill a cell with, and needs glyphs. */
bool theme_is_textured(const struct theme *theme, struct style style);

/* The character that fills a cell of an ink in one of its styles. */
uint32_t theme_fill(const struct theme *theme, enum ink ink, struct style style, bool later);

/* One cell of a bar, such as the stats pane's, in the timeline's look for `ink`. */
struct canvas_cell theme_swatch(const struct theme *theme, enum ink ink);

#endif
