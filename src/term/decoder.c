#include "term/decoder.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define ESCAPE '\033'
#define MOST_PARAMETERS 3
#define LARGEST_PARAMETER 99999

/* Of the second parameter of a key. */
#define SHIFT_HELD 2

/* Of a mouse report's first number. */
#define BUTTON_MASK 3
#define BUTTON_NONE 3
#define BUTTON_MOVED 32
#define BUTTON_WHEEL 64
#define BUTTON_EXTRA 128

/* The old mouse report adds this to each of its three bytes. */
#define OLD_REPORT_BIAS 32

static uint32_t key_of_letter(char letter, bool shifted)
{
    static const struct {
        char letter;
        uint32_t key;
        uint32_t shifted;
    } keys[] = {
        {'A', INPUT_KEY_UP, INPUT_KEY_UP},
        {'B', INPUT_KEY_DOWN, INPUT_KEY_DOWN},
        {'C', INPUT_KEY_RIGHT, INPUT_KEY_SHIFT_RIGHT},
        {'D', INPUT_KEY_LEFT, INPUT_KEY_SHIFT_LEFT},
        {'c', INPUT_KEY_SHIFT_RIGHT, INPUT_KEY_SHIFT_RIGHT},
        {'d', INPUT_KEY_SHIFT_LEFT, INPUT_KEY_SHIFT_LEFT},
        {'H', INPUT_KEY_HOME, INPUT_KEY_HOME},
        {'F', INPUT_KEY_END, INPUT_KEY_END},
        {'Z', INPUT_KEY_SHIFT_TAB, INPUT_KEY_SHIFT_TAB},
        {'M', INPUT_KEY_ENTER, INPUT_KEY_ENTER},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i].letter == letter) {
            return shifted ? keys[i].shifted : keys[i].key;
        }
    }
    return letter >= 'P' && letter <= 'S' ? INPUT_KEY_F1 + (uint32_t)(letter - 'P')
                                          : INPUT_KEY_NONE;
}

static uint32_t key_of_number(int number)
{
    static const uint32_t editing[] = {INPUT_KEY_NONE,      INPUT_KEY_HOME, INPUT_KEY_INSERT,
                                       INPUT_KEY_DELETE,    INPUT_KEY_END,  INPUT_KEY_PAGE_UP,
                                       INPUT_KEY_PAGE_DOWN, INPUT_KEY_HOME, INPUT_KEY_END};
    static const int functions[FUNCTION_KEY_COUNT] = {11, 12, 13, 14, 15, 17,
                                                      18, 19, 20, 21, 23, 24};
    for (uint32_t i = 0; i < FUNCTION_KEY_COUNT; i++) {
        if (functions[i] == number) {
            return INPUT_KEY_F1 + i;
        }
    }
    return (size_t)number < COUNT_OF(editing) ? editing[number] : INPUT_KEY_NONE;
}

/* Positions count from 1. */
static void set_mouse(struct input *input, int code, int column, int row, bool released)
{
    const int button = code & BUTTON_MASK;
    const bool wheel = (code & BUTTON_WHEEL) != 0;
    if ((code & BUTTON_EXTRA) != 0 || button > (wheel ? 1 : 0) || (wheel && released)) {
        return;
    }
    const enum input_kind kind = wheel      ? (button == 0 ? INPUT_WHEEL_UP : INPUT_WHEEL_DOWN)
                                 : released ? INPUT_RELEASE
                                 : (code & BUTTON_MOVED) != 0 ? INPUT_DRAG
                                                              : INPUT_PRESS;
    *input = (struct input){.kind = kind, .column = column - 1, .row = row - 1};
}

static size_t decode_old_mouse(const unsigned char *bytes, size_t length, struct input *input)
{
    if (length < 6) {
        return 0;
    }
    const int code = bytes[3] - OLD_REPORT_BIAS;
    const bool released = (code & (BUTTON_MASK | BUTTON_MOVED | BUTTON_WHEEL)) == BUTTON_NONE;
    set_mouse(input, released ? 0 : code, bytes[4] - OLD_REPORT_BIAS, bytes[5] - OLD_REPORT_BIAS,
              released);
    return 6;
}

/* After "ESC [" or "ESC O": parameters, then one final byte. */
static size_t decode_sequence(const char *bytes, size_t length, struct input *input)
{
    int parameters[MOST_PARAMETERS + 1] = {0};
    size_t count = 0;
    size_t at = 2;
    for (; at < length && at + 1 < DECODER_MOST_BYTES && bytes[at] >= '0' && bytes[at] < '@';
         at++) {
        if (bytes[at] == ';') {
            count += count < MOST_PARAMETERS;
        } else if (bytes[at] <= '9' && parameters[count] <= LARGEST_PARAMETER) {
            parameters[count] = 10 * parameters[count] + (bytes[at] - '0');
        }
    }
    if (at == length) {
        return 0;
    }
    const char last = bytes[at];
    if ((unsigned char)last < ' ') {
        return at;
    }
    if (bytes[2] == '<' && (last == 'M' || last == 'm')) {
        set_mouse(input, parameters[0], parameters[1], parameters[2], last == 'm');
    } else if (last == '~') {
        input->key = key_of_number(parameters[0]);
    } else if (bytes[2] < '<' || at == 2) {
        input->key = key_of_letter(last, parameters[1] == SHIFT_HELD);
    }
    return at + 1;
}

static size_t decode_escape(const char *bytes, size_t length, struct input *input)
{
    if (length == 1) {
        return 0;
    }
    if (bytes[1] != '[' && bytes[1] != 'O') {
        input->key = INPUT_KEY_ESCAPE;
        return 1;
    }
    if (length > 2 && memcmp(bytes + 1, "[M", 2) == 0) {
        return decode_old_mouse((const unsigned char *)bytes, length, input);
    }
    /* The Linux console's first five function keys. */
    if (length > 2 && memcmp(bytes + 1, "[[", 2) == 0) {
        if (length > 3 && bytes[3] >= 'A' && bytes[3] <= 'E') {
            input->key = INPUT_KEY_F1 + (uint32_t)(bytes[3] - 'A');
        }
        return length > 3 ? 4 : 0;
    }
    return decode_sequence(bytes, length, input);
}

static size_t decode_character(const char *bytes, size_t length, struct input *input)
{
    const unsigned char first = (unsigned char)bytes[0];
    const size_t needed = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1;
    if (length < needed) {
        return 0;
    }
    const char *cursor = bytes;
    const uint32_t character = text_decode(&cursor, bytes + length);
    input->key = character == '\r' || character == '\n'   ? INPUT_KEY_ENTER
                 : character == '\t'                      ? INPUT_KEY_TAB
                 : character == '\b' || character == 0x7f ? INPUT_KEY_BACKSPACE
                 : character == TEXT_REPLACEMENT          ? INPUT_KEY_NONE
                                                          : character;
    return (size_t)(cursor - bytes);
}

size_t decoder_next(const char *bytes, size_t length, bool final, struct input *input)
{
    *input = (struct input){.kind = INPUT_KEY, .key = INPUT_KEY_NONE};
    const size_t used = bytes[0] == ESCAPE ? decode_escape(bytes, length, input)
                                           : decode_character(bytes, length, input);
    if (used > 0 || !final) {
        return used;
    }
    /* Esc and then '[' or 'O' are two keys. Anything longer is a sequence that was cut. */
    if (bytes[0] == ESCAPE && length <= 2) {
        input->key = INPUT_KEY_ESCAPE;
    }
    return bytes[0] == ESCAPE && length > 2 ? length : 1;
}
