/* Keys and mouse events, whatever terminal library they came from. */
#ifndef RANKLINE_VIEW_COMMON_INPUT_H
#define RANKLINE_VIEW_COMMON_INPUT_H

#include <stdbool.h>
#include <stdint.h>

/* X(constant, name in the configuration and the help) */
#define NAMED_KEYS(X)             \
    X(LEFT, "Left")               \
    X(RIGHT, "Right")             \
    X(UP, "Up")                   \
    X(DOWN, "Down")               \
    X(SHIFT_LEFT, "Shift-Left")   \
    X(SHIFT_RIGHT, "Shift-Right") \
    X(PAGE_UP, "PgUp")            \
    X(PAGE_DOWN, "PgDn")          \
    X(HOME, "Home")               \
    X(END, "End")                 \
    X(ENTER, "Enter")             \
    X(ESCAPE, "Esc")              \
    X(TAB, "Tab")                 \
    X(SHIFT_TAB, "Shift-Tab")     \
    X(BACKSPACE, "Backspace")     \
    X(DELETE, "Delete")           \
    X(INSERT, "Insert")

#define FUNCTION_KEY_COUNT 12

/* A key is a Unicode character, Ctrl with a letter (1 to 26), or one of these. Enter, Tab,
 * Backspace and Esc always arrive by name, never as control characters. */
enum named_key {
    INPUT_KEY_NONE = 0,
    INPUT_KEY_PAST_UNICODE = 0x110000,
#define X(constant, name) INPUT_KEY_##constant,
    NAMED_KEYS(X)
#undef X
        INPUT_KEY_F1, /* the other function keys follow in order */
    INPUT_KEY_LIMIT = INPUT_KEY_F1 + FUNCTION_KEY_COUNT
};

#define INPUT_KEY_CONTROL(letter) ((uint32_t)(letter)&0x1fU)

/* Of text, for each notch. */
#define INPUT_WHEEL_LINES 3

enum input_kind {
    INPUT_KEY,
    INPUT_PRESS, /* these three are the left button */
    INPUT_DRAG,  /* optional: a release away from the press is a drag too */
    INPUT_RELEASE,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
};

struct input {
    enum input_kind kind;
    uint32_t key; /* of INPUT_KEY */
    int column;   /* of the mouse, from 0; may lie outside the screen */
    int row;
};

struct key_name {
    char text[16];
};

/* "a", "Space", "Ctrl-F", "PgUp", "F1". */
struct key_name input_key_name(uint32_t key);

/* The reverse, in any letter case but for single characters. INPUT_KEY_NONE if it is no key. */
uint32_t input_key_from_name(const char *name);

/* Whether the key types a character into a prompt. */
bool input_key_is_text(uint32_t key);

#endif
