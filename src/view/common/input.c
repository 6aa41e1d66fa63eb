#include "view/common/input.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { LAST_CONTROL_KEY = 26 };

struct key_name input_key_name(uint32_t key)
{
    static const struct key_name named[] = {
#define X(constant, name) {name},
        NAMED_KEYS(X)
#undef X
    };
    struct key_name name = {""};
    if (key >= INPUT_KEY_F1) {
        snprintf(name.text, sizeof name.text, "F%u", key - INPUT_KEY_F1 + 1);
    } else if (key > INPUT_KEY_PAST_UNICODE) {
        name = named[key - INPUT_KEY_PAST_UNICODE - 1];
    } else if (key == ' ') {
        name = (struct key_name){"Space"};
    } else if (key >= 1 && key <= LAST_CONTROL_KEY) {
        snprintf(name.text, sizeof name.text, "Ctrl-%c", (char)('A' + key - 1));
    } else if (input_key_is_text(key)) {
        text_encode(key, name.text);
    }
    return name;
}

static uint32_t find_named(const char *name, uint32_t first, uint32_t last)
{
    for (uint32_t key = first; key <= last; key++) {
        if (strcasecmp(name, input_key_name(key).text) == 0) {
            return key;
        }
    }
    return INPUT_KEY_NONE;
}

uint32_t input_key_from_name(const char *name)
{
    const char *const end = name + strlen(name);
    if (name == end) {
        return INPUT_KEY_NONE;
    }
    const char *rest = name;
    const uint32_t character = text_decode(&rest, end);
    if (rest == end) {
        return input_key_is_text(character) ? character : INPUT_KEY_NONE;
    }
    const uint32_t ranges[][2] = {
        {1, LAST_CONTROL_KEY}, {' ', ' '}, {INPUT_KEY_PAST_UNICODE + 1, INPUT_KEY_LIMIT - 1}};
    uint32_t key = INPUT_KEY_NONE;
    for (size_t i = 0; key == INPUT_KEY_NONE && i < COUNT_OF(ranges); i++) {
        key = find_named(name, ranges[i][0], ranges[i][1]);
    }
    return key;
}

bool input_key_is_text(uint32_t key)
{
    const bool surrogate = key >= 0xd800 && key <= 0xdfff;
    return key >= ' ' && key < INPUT_KEY_PAST_UNICODE && !surrogate &&
           text_safe_character(key, false) != TEXT_REPLACEMENT;
}
