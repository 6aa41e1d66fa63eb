/* Everything that a key can do. The help, the configuration and the manual's test all come from
 * this one table. */
#ifndef RANKLINE_VIEW_ACTIONS_H
#define RANKLINE_VIEW_ACTIONS_H

#include "view/config.h"

/* X(constant, name in the configuration, default keys, handler, the handler's amount, help)
 * An action without help shares the line of the one before it. */
// clang-format off
#define TIME_ACTIONS(X)                                                                            \
    X(PAN_LEFT, "pan_left", "a h Left", navigate_pan, -1, "pan")                                   \
    X(PAN_RIGHT, "pan_right", "d l Right", navigate_pan, 1, NULL)                                  \
    X(PAGE_LEFT, "page_left", "A H", navigate_pan, -PANS_PER_PAGE, "pan a page")                   \
    X(PAGE_RIGHT, "page_right", "D L", navigate_pan, PANS_PER_PAGE, NULL)                          \
    X(ZOOM_IN, "zoom_in", "w + =", navigate_zoom, 1, "zoom in, out at the cursor")                 \
    X(ZOOM_OUT, "zoom_out", "s - _", navigate_zoom, -1, NULL)                                      \
    X(CURSOR_LEFT, "cursor_left", "( Shift-Left", navigate_cursor, -1, "move the cursor")          \
    X(CURSOR_RIGHT, "cursor_right", ") Shift-Right", navigate_cursor, 1, NULL)                     \
    X(PREVIOUS_STEP, "previous_step", "<", navigate_step, -1, "previous, next step")               \
    X(NEXT_STEP, "next_step", ">", navigate_step, 1, NULL)                                         \
    X(FIT_ALL, "fit_all", "0", navigate_fit_all, 0, "fit everything")                              \
    X(FIT_SELECTION, "fit_selection", "f", navigate_fit_selection, 0, "fit the selection")         \
    X(FIT_STEP, "fit_step", "F", navigate_step, 0, "fit the step")                                 \
    X(MARK, "mark", "m", marking_toggle, 0, "mark and measure a range")                             \
    X(GO_TO, "go_to", ":", prompt_open, PROMPT_GO_TO, "go to a time, step, rank")                  \
    X(BACK, "back", "u Backspace", navigate_back, 0, "back to the view before")  

#define ROW_ACTIONS(X)                                                                             \
    X(DOWN, "down", "j Down", focus_move, 1, "next, previous row")                                 \
    X(UP, "up", "k Up", focus_move, -1, NULL)                                                      \
    X(PAGE_DOWN, "page_down", "PgDn", focus_page, 1, "a page of rows")                             \
    X(PAGE_UP, "page_up", "PgUp", focus_page, -1, NULL)                                            \
    X(FIRST, "first", "g Home", focus_move, -ROWS_TO_THE_END, "first, last row")                   \
    X(LAST, "last", "G End", focus_move, ROWS_TO_THE_END, NULL)                                    \
    X(OPEN, "open", "Enter", focus_open, 0, "open a rank; go to a row")                            \
    X(OPEN_ALL, "open_all", "O", open_ranks_toggle_all, 0, "open or close all ranks")              \
    X(ORDER, "order", "o", focus_order, 0, "order rows, or the table")                             \
    X(FILTER, "filter", "&", prompt_open, PROMPT_FILTER, "filter the ranks")                       \
    X(FOLD, "fold", "z", arrange_toggle_fold, 0, "fold by stage")

#define HUNT_ACTIONS(X)                                                                            \
    X(PREVIOUS_SPAN, "previous_span", ",", selection_move, -1, "previous, next span")              \
    X(NEXT_SPAN, "next_span", ".", selection_move, 1, NULL)                                        \
    X(FOLLOW_BACK, "follow_back", "[", follow_microbatch, -1, "follow the microbatch")             \
    X(FOLLOW_ON, "follow_on", "]", follow_microbatch, 1, NULL)                                     \
    X(NEXT_BUBBLE, "next_bubble", "b", bubbles_move, 1, "bubbles, largest first")                  \
    X(PREVIOUS_BUBBLE, "previous_bubble", "B", bubbles_move, -1, NULL)                             \
    X(PARTNER, "partner", "x", follow_partner, 0, "go to partner or cause")                        \
    X(LAUNCH, "launch", "X", follow_launch, 0, "between kernel and launch")                        \
    X(CRITICAL_PATH, "critical_path", "c", critical_path_toggle, 0, "light the critical path")     \
    X(PREDICT, "predict", "p", forecast_toggle, 0, "measured or predicted")                      \
    X(SEARCH, "search", "/", prompt_open, PROMPT_SEARCH, "search every span (regex)")              \
    X(NEXT_MATCH, "next_match", "n", search_move, 1, "next, previous match")                       \
    X(PREVIOUS_MATCH, "previous_match", "N", search_move, -1, NULL)

#define PANE_ACTIONS(X)                                                                            \
    X(STATS, "pane_stats", "1", panes_choose, PANE_STATS, "Stats: busy time, bubble")              \
    X(WHY, "pane_why", "2", panes_choose, PANE_WHY, "Why: the bubble's cause")                     \
    X(OPS, "pane_ops", "3", panes_choose, PANE_OPS, "Ops: time by span name")                      \
    X(GPU, "pane_gpu", "4", panes_choose, PANE_GPU, "GPU: time by kernel class")                   \
    X(COMMS, "pane_comms", "5", panes_choose, PANE_COMMS, "Comms: transfer and wait")              \
    X(DETAILS, "pane_details", "6", panes_choose, PANE_DETAILS, "Details of the selection")        \
    X(PROBLEMS, "pane_problems", "7", panes_choose, PANE_PROBLEMS, "Problems and notes")           \
    X(FOCUS, "focus", "Tab Shift-Tab", focus_toggle, 0, "move the focus")                          \
    X(BY_RANK, "by_rank", "e", panes_toggle_by_rank, 0, "Ops, Comms for each rank")                \
    X(PANE_SIZE, "pane_size", "v", arrange_cycle_pane_size, 0, "enlarge or hide the pane")         \
    X(COPY, "copy", "y", focus_copy, 0, "copy the selection")         

/* These work before there is a job. */
#define GENERAL_ACTIONS(X)                                                                         \
    X(CANCEL, "cancel", "Esc", general_cancel, 0, "cancel; clear a highlight")                     \
    X(RUNS, "runs", "r", overlay_open, OVERLAY_RUNS, "choose another run")                         \
    X(THEME, "theme", "t", general_next_theme, 0, "next theme")                                    \
    X(MOUSE, "mouse", "M", general_toggle_mouse, 0, "mouse on or off")                             \
    X(REPAINT, "repaint", "Ctrl-L", general_repaint, 0, "repaint the screen")                      \
    X(HELP, "help", "? F1", overlay_open, OVERLAY_HELP, "this help")                               \
    X(QUIT, "quit", "q", general_quit, 0, "quit")

/* G(the group's actions, its heading in the help) */
#define ACTION_GROUPS(G)                                                                           \
    G(TIME_ACTIONS, "Time")                                                                        \
    G(ROW_ACTIONS, "Rows")                                                                         \
    G(HUNT_ACTIONS, "Finding the cause")                                                           \
    G(PANE_ACTIONS, "Panes")                                                                       \
    G(GENERAL_ACTIONS, "General")

#define ACTION_CONSTANT(constant, ...) ACTION_##constant,
#define ACTION_CONSTANTS(actions, heading) actions(ACTION_CONSTANT)
enum action { ACTION_GROUPS(ACTION_CONSTANTS) ACTION_COUNT };
// clang-format on

struct viewer;

typedef void action_handler(struct viewer *viewer, int amount);

struct action_entry {
    const char *name;
    const char *keys; /* their names, parted by spaces */
    action_handler *handler;
    int amount;
    const char *help;
};

struct action_group {
    const char *heading;
    enum action first;
    enum action end;
};

const struct action_entry *action_at(enum action action);

/* ACTION_COUNT if there is none. */
enum action action_named(const char *name);

size_t action_group_count(void);
struct action_group action_group_at(size_t index);

/* Runs the handler, unless it needs a job and there is none yet. */
void action_run(struct viewer *viewer, enum action action);

#endif
