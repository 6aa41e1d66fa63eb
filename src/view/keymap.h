/* Which key does what: the defaults of the action table, with the user's changes. */
#ifndef RANKLINE_VIEW_KEYMAP_H
#define RANKLINE_VIEW_KEYMAP_H

#include "view/actions.h"
#include "view/input.h"

/* An action that `changes` names loses its default keys, and a key that it names loses its default
 * action. `changes` may be NULL. The caller frees the result with VECTOR_FREE. */
struct bindings keymap_build(const struct bindings *changes);

/* ACTION_COUNT for a key that does nothing. */
enum action keymap_action(const struct bindings *keymap, uint32_t key);

/* An action's keys by their order of preference, from 0; INPUT_KEY_NONE past the last. */
uint32_t keymap_key(const struct bindings *keymap, enum action action, size_t index);

/* The name of an action's first key, for hints; empty if it has none. */
struct key_name keymap_hint(const struct bindings *keymap, enum action action);

#endif
