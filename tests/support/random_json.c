#include "support/random_json.h"

#include "base/memory.h"
#include "support/unit.h"

#include <stdbool.h>

#define MOST_DEPTH 4

#define PICK(seed, choices) ((choices)[unit_random_below(seed, (int64_t)COUNT_OF(choices))])

void random_json_string(struct buffer *out, uint64_t *seed)
{
    static const char *const pieces[] = {"aten::mm",
                                         "a",
                                         " ",
                                         "},{",
                                         "}, {\\\"ph\\\": \\\"X\\\"",
                                         "\\\"",
                                         "\\\\",
                                         "\\n",
                                         "\\/",
                                         "]}",
                                         ",",
                                         "\\u00e9",
                                         "\\ud83d\\ude00",
                                         "\xe6\xbc\xa2",
                                         "0123",
                                         ":",
                                         "a name that is longer than one vector"};
    buffer_add_char(out, '"');
    for (int64_t count = unit_random_below(seed, 5); count > 0; count--) {
        buffer_add_text(out, PICK(seed, pieces));
    }
    buffer_add_char(out, '"');
}

static void add_scalar(struct buffer *out, uint64_t *seed)
{
    static const char *const words[] = {"true",
                                        "false",
                                        "null",
                                        "0",
                                        "-7",
                                        "12.5",
                                        "1e3",
                                        "-2E-2",
                                        "0.125",
                                        "4376751100",
                                        "0.333333333333333333333333333333333333333"};
    if (unit_random_below(seed, 2) == 0) {
        random_json_string(out, seed);
    } else {
        buffer_add_text(out, PICK(seed, words));
    }
}

void random_json_value(struct buffer *out, uint64_t *seed)
{
    static const char *const spaces[] = {"", "", "", " ", "\n\t", "\r\n"};
    char closers[MOST_DEPTH];
    size_t depth = 0;
    bool first = true;
    do {
        if (depth > 0 && unit_random_below(seed, 3) == 0) {
            buffer_add_text(out, PICK(seed, spaces));
            buffer_add_char(out, closers[--depth]);
            first = false;
            continue;
        }
        buffer_add_text(out, first ? "" : ",");
        if (depth > 0 && closers[depth - 1] == '}') {
            buffer_add_text(out, PICK(seed, spaces));
            random_json_string(out, seed);
            buffer_format(out, "%s:", PICK(seed, spaces));
        }
        buffer_add_text(out, depth > 0 ? PICK(seed, spaces) : "");
        first = depth < MOST_DEPTH && unit_random_below(seed, 3) == 0;
        if (first) {
            bool is_object = unit_random_below(seed, 2) == 0;
            buffer_add_char(out, is_object ? '{' : '[');
            closers[depth++] = is_object ? '}' : ']';
        } else {
            add_scalar(out, seed);
        }
    } while (depth > 0);
}

void random_json_damage(struct buffer *text, uint64_t *seed)
{
    static const char bytes[] = "\"\"\\{}[],:\n 0-.ex\x01\xff"; /* and the zero at its end */
    size_t at = (size_t)unit_random_below(seed, (int64_t)text->length);
    size_t rest = text->length - at;
    size_t run = (size_t)unit_random_below(seed, rest < 60 ? (int64_t)rest : 60);
    int64_t way = unit_random_below(seed, 5);
    const size_t removed[] = {1, 0, 1, run, 0};
    struct buffer damaged = {0};
    buffer_add(&damaged, text->bytes, at);
    if (way == 1 || way == 2) {
        buffer_add_char(&damaged, PICK(seed, bytes));
    } else if (way == 4) {
        buffer_add(&damaged, text->bytes + at, run);
    }
    buffer_add(&damaged, text->bytes + at + removed[way], rest - removed[way]);
    buffer_free(text);
    *text = damaged;
}
