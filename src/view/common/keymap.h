/* Everything that a key can do, and which key does it. The help, the configuration and the manual's
 * test all come from this one table; each part of the viewer handles the actions that are its own.
 */
#ifndef RANKLINE_VIEW_COMMON_KEYMAP_H
#define RANKLINE_VIEW_COMMON_KEYMAP_H

#include "base/quantity.h"
#include "base/vector.h"
#include "view/common/input.h"

#include <limits.h>

/* Each pan redraws every cell, so a few large ones cost less than many small ones. */
#define PANS_PER_PAGE 8

#define ROWS_TO_THE_END INT_MAX

/* X(constant, name in the configuration, default keys, how far it goes and which way, help)
 * An action without help shares the line of the one before it. */
// clang-format off
#define TIME_ACTIONS(X)                                                                    \
    X(PAN_LEFT, "pan_left", "a h Left", -1, "pan")                                         \
    X(PAN_RIGHT, "pan_right", "d l Right", 1, NULL)                                        \
    X(PAGE_LEFT, "page_left", "A H", -PANS_PER_PAGE, "pan a page")                         \
    X(PAGE_RIGHT, "page_right", "D L", PANS_PER_PAGE, NULL)                                \
    X(ZOOM_IN, "zoom_in", "w + =", 1, "zoom in, out at the cursor")                        \
    X(ZOOM_OUT, "zoom_out", "s - _", -1, NULL)                                             \
    X(CURSOR_LEFT, "cursor_left", "( Shift-Left", -1, "move the cursor")                   \
    X(CURSOR_RIGHT, "cursor_right", ") Shift-Right", 1, NULL)                              \
    X(PREVIOUS_STEP, "previous_step", "<", -1, "previous, next step")                      \
    X(NEXT_STEP, "next_step", ">", 1, NULL)                                                \
    X(LONGEST_STEP, "longest_step", "U", 0, "the longest step")                            \
    X(FIT_ALL, "fit_all", "0", 0, "fit everything")                                        \
    X(FIT_SELECTION, "fit_selection", "f", 0, "fit the selection")                         \
    X(FIT_STEP, "fit_step", "F", 0, "fit the step")                                        \
    X(MARK, "mark", "m", 0, "mark and measure a range")                                    \
    X(GO_TO, "go_to", ":", 0, "go to a time, step, rank")                                  \
    X(BACK, "back", "u Backspace", 0, "back to the view before")

#define ROW_ACTIONS(X)                                                                     \
    X(DOWN, "down", "j Down", 1, "next, previous row")                                     \
    X(UP, "up", "k Up", -1, NULL)                                                          \
    X(PAGE_DOWN, "page_down", "PgDn", 1, "a page of rows")                                 \
    X(PAGE_UP, "page_up", "PgUp", -1, NULL)                                                \
    X(FIRST, "first", "g Home", -ROWS_TO_THE_END, "first, last row")                       \
    X(LAST, "last", "G End", ROWS_TO_THE_END, NULL)                                        \
    X(OPEN, "open", "Enter", 0, "open a rank; go to a row")                                \
    X(OPEN_ALL, "open_all", "O", 0, "open or close all ranks")                             \
    X(ORDER, "order", "o", 0, "order rows, or the table")                                  \
    X(FILTER, "filter", "&", 0, "filter the ranks")                                        \
    X(FOLD, "fold", "z", 0, "fold by stage")                                               \
    X(PIN, "pin", "*", 0, "pin the row at the top")                                        \
    X(FRAMES, "all_frames", "P", 0, "all Python frames, or own")                           \
    X(CURVES, "memory_curves", "C", 0, "memory curves below rows")                         \
    X(MAP, "map", "R", 0, "choose in the map of ranks")

#define HUNT_ACTIONS(X)                                                                    \
    X(PREVIOUS_SPAN, "previous_span", ",", -1, "previous, next span")                      \
    X(NEXT_SPAN, "next_span", ".", 1, NULL)                                                \
    X(INTO, "into", "i", 1, "into, out of the selection")                                  \
    X(OUT, "out", "I", -1, NULL)                                                           \
    X(FOLLOW_BACK, "follow_back", "[", -1, "follow the microbatch")                        \
    X(FOLLOW_ON, "follow_on", "]", 1, NULL)                                                \
    X(NEXT_BUBBLE, "next_bubble", "b", 1, "bubbles, largest first")                        \
    X(PREVIOUS_BUBBLE, "previous_bubble", "B", -1, NULL)                                   \
    X(PARTNER, "partner", "x", 0, "go to partner or cause")                                \
    X(LAUNCH, "launch", "X", 0, "between kernel and launch")                               \
    X(CRITICAL_PATH, "critical_path", "c", 0, "light the critical path")                   \
    X(PREDICT, "predict", "p", 0, "measured or predicted")                                 \
    X(SEARCH, "search", "/", 0, "search every span (regex)")                               \
    X(NEXT_MATCH, "next_match", "n", 1, "next, previous match")                            \
    X(PREVIOUS_MATCH, "previous_match", "N", -1, NULL)

#define PANE_ACTIONS(X)                                                                    \
    X(STATS, "pane_stats", "1", 0, "Stats: busy time, bubble")                             \
    X(WHY, "pane_why", "2", 0, "Why: the findings")                                        \
    X(OPS, "pane_ops", "3", 0, "Ops: time by span name")                                   \
    X(GPU, "pane_gpu", "4", 0, "GPU: time by kernel class")                                \
    X(COMMS, "pane_comms", "5", 0, "Comms: transfer and wait")                             \
    X(DETAILS, "pane_details", "6", 0, "Details of the selection")                         \
    X(PROBLEMS, "pane_problems", "7", 0, "Problems and notes")                             \
    X(TREE, "pane_tree", "8", 0, "Tree: time by caller")                                   \
    X(MEMORY, "pane_memory", "9", 0, "Memory: peaks")                                      \
    X(FOCUS, "focus", "Tab Shift-Tab", 0, "move the focus")                                \
    X(BY_RANK, "by_rank", "e", 0, "Ops, Comms for each rank")                              \
    X(LIMIT, "limit", "E", 0, "limit to rank or selection")                                \
    X(WHY_IN_VIEW, "why_in_view", "W", 0, "Why of the steps in view")                      \
    X(PANE_SIZE, "pane_size", "v", 0, "enlarge or hide the pane")                          \
    X(COPY, "copy", "y", 0, "copy, with a way back here")

#define GENERAL_ACTIONS(X)                                                                 \
    X(CANCEL, "cancel", "Esc", 0, "cancel; clear a highlight")                             \
    X(RUNS, "runs", "r", 0, "choose another run")                                          \
    X(RELOAD, "reload", "Ctrl-R F5", 0, "take in new files")                               \
    X(THEME, "theme", "t", 0, "next theme")                                                \
    X(MOUSE, "mouse", "M", 0, "mouse on or off")                                           \
    X(REPAINT, "repaint", "Ctrl-L", 0, "repaint the screen")                               \
    X(HELP, "help", "? F1", 0, "this help")                                                \
    X(QUIT, "quit", "q", 0, "quit")

/* G(the group's actions, its heading in the help) */
#define ACTION_GROUPS(G)                                                                   \
    G(TIME_ACTIONS, "Time")                                                                \
    G(ROW_ACTIONS, "Rows")                                                                 \
    G(HUNT_ACTIONS, "Finding the cause")                                                   \
    G(PANE_ACTIONS, "Panes")                                                               \
    G(GENERAL_ACTIONS, "General")

#define ACTION_CONSTANT(constant, ...) ACTION_##constant,
#define ACTION_CONSTANTS(actions, heading) actions(ACTION_CONSTANT)
enum action { ACTION_GROUPS(ACTION_CONSTANTS) ACTION_COUNT };
// clang-format on

struct action_entry {
    const char *name;
    const char *keys; /* their names, parted by spaces */
    int amount;
    const char *help;
};

const struct action_entry *action_at(enum action action);

/* ACTION_COUNT if there is none. */
enum action action_named(const char *name);

/* A `key` of INPUT_KEY_NONE only takes the action's default keys away. */
struct binding {
    uint32_t key;
    enum action action;
};

struct bindings {
    VECTOR_FIELDS(struct binding);
};

/* An action that `changes` names loses its default keys, and a key that it names loses its default
 * action. `changes` may be NULL. The caller frees the result with VECTOR_FREE. */
struct bindings keymap_build(const struct bindings *changes);

/* ACTION_COUNT for a key that does nothing. */
enum action keymap_action(const struct bindings *keymap, uint32_t key);

/* An action's keys by their order of preference, from 0; INPUT_KEY_NONE past the last. */
uint32_t keymap_key(const struct bindings *keymap, enum action action, size_t index);

/* The name of an action's first key, for hints; empty if it has none. */
struct key_name keymap_hint(const struct bindings *keymap, enum action action);

/* `from` moved by an action's amount, but not out of 0 to `count` - 1. */
static inline size_t index_moved(size_t from, int64_t by, size_t count)
{
    return (size_t)quantity_max(quantity_min((int64_t)from + by, (int64_t)count - 1), 0);
}

#endif
