#include "view/common/keymap.h"

#include <string.h>

#define ENTRY(constant, ...) {__VA_ARGS__},
#define ENTRIES(actions, heading) actions(ENTRY)
static const struct action_entry entries[ACTION_COUNT] = {ACTION_GROUPS(ENTRIES)};

const struct action_entry *action_at(enum action action)
{
    return &entries[action];
}

enum action action_named(const char *name)
{
    enum action action = 0;
    while (action < ACTION_COUNT && strcmp(entries[action].name, name) != 0) {
        action++;
    }
    return action;
}

static bool names_action(const struct bindings *bindings, enum action action)
{
    for (size_t i = 0; i < bindings->count; i++) {
        if (bindings->at[i].action == action) {
            return true;
        }
    }
    return false;
}

static void add_defaults(struct bindings *keymap, enum action action)
{
    for (const char *keys = action_at(action)->keys; *keys != '\0'; keys += strspn(keys, " ")) {
        struct key_name name = {""};
        const size_t length = strcspn(keys, " ");
        memcpy(name.text, keys, length);
        keys += length;
        const uint32_t key = input_key_from_name(name.text);
        if (keymap_action(keymap, key) == ACTION_COUNT) {
            VECTOR_PUSH(keymap, (struct binding){key, action});
        }
    }
}

struct bindings keymap_build(const struct bindings *changes)
{
    struct bindings keymap = {0};
    for (size_t i = 0; changes != NULL && i < changes->count; i++) {
        if (changes->at[i].key != INPUT_KEY_NONE) {
            VECTOR_PUSH(&keymap, changes->at[i]);
        }
    }
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        if (changes == NULL || !names_action(changes, action)) {
            add_defaults(&keymap, action);
        }
    }
    return keymap;
}

enum action keymap_action(const struct bindings *keymap, uint32_t key)
{
    for (size_t i = 0; i < keymap->count; i++) {
        if (keymap->at[i].key == key) {
            return keymap->at[i].action;
        }
    }
    return ACTION_COUNT;
}

uint32_t keymap_key(const struct bindings *keymap, enum action action, size_t index)
{
    for (size_t i = 0; i < keymap->count; i++) {
        if (keymap->at[i].action == action && index-- == 0) {
            return keymap->at[i].key;
        }
    }
    return INPUT_KEY_NONE;
}

struct key_name keymap_hint(const struct bindings *keymap, enum action action)
{
    return input_key_name(keymap_key(keymap, action, 0));
}
