#include "view/viewer/state.h"

#include "base/memory.h"
#include "view/navigate/filter.h"
#include "view/navigate/follow.h"
#include "view/navigate/moves.h"
#include "view/viewer/copy.h"
#include "view/viewer/go_to.h"

#include <assert.h>
#include <string.h>

enum { FEWEST_LINES_FOR_TITLE = 5, FEWEST_LINES_FOR_STATUS = 3 };

void state_join(struct viewer_state *state)
{
    struct context *context = &state->context;
    struct navigator *navigator = &state->navigator;
    state->loading.context = state->prediction.context = navigator->context = context;
    state->overview.navigator = state->open_ranks.navigator = state->critical_path.navigator =
        navigator;
    state->search = (struct search){
        .context = context, .navigator = navigator, .open_ranks = &state->open_ranks};
    state->mouse = (struct mouse){
        .navigator = navigator, .panes = &state->panes, .overview = &state->overview};
    state->places = context->options.places;
    state->overlay = (struct overlay){
        .context = context, .loading = &state->loading, .body = &state->screen.body};
    panes_reset(&state->panes, navigator, false);
}

/* Forgets what was worked out for the job shown so far. */
static void forget_job(struct viewer_state *state, bool switching, bool grows)
{
    background_cancel_reading(&state->context.background, state->navigator.shown);
    open_ranks_cancel(&state->open_ranks);
    search_forget_matches(&state->search);
    bubbles_forget(&state->bubbles);
    critical_path_forget(&state->critical_path, switching || grows);
    panes_reset(&state->panes, &state->navigator, grows);
    overview_forget(&state->overview);
    mouse_forget(&state->mouse);
}

void state_free(struct viewer_state *state)
{
    forget_job(state, false, false);
    panes_free(&state->panes);
    navigator_start(&state->navigator, NULL);
    prediction_reset(&state->prediction, NULL);
    loading_free(&state->loading);
    free(state->open_ranks.name);
    search_free(&state->search);
    prompt_free(&state->prompt);
    context_free(&state->context);
}

/* A selected span is found again once its rank has been read. */
static void grow(struct viewer_state *state, struct shown_job *loaded, bool moves_on)
{
    const struct selection *selection = &state->navigator.position.selection;
    const struct span *span = selection_span(selection);
    const size_t rank_index = job_find_rank(loaded->job, selection_rank(selection)->place.rank);
    const struct span_target target = {.kind = TARGET_RECORD,
                                       .in_place = true,
                                       .rank_index = rank_index,
                                       .stored =
                                           span != NULL ? span_interval(span) : INTERVAL_NOTHING,
                                       .record = span != NULL ? span_record(span) : RECORD_NONE};
    forget_job(state, false, true);
    navigator_grow(&state->navigator, loaded, moves_on);
    prediction_reset(&state->prediction, loaded);
    if (span != NULL && rank_index != SIZE_MAX && !moves_on) {
        open_ranks_jump(&state->open_ranks, target);
    }
}

static redo_set show_wanted_job(struct viewer_state *state)
{
    struct prediction *prediction = &state->prediction;
    struct shown_job *loaded = state->loading.job;
    struct shown_job *wanted = prediction->on ? prediction->predicted : loaded;
    const enum succession succession = state->loading.succession;
    if (loaded != prediction->measured && loaded != NULL && succession >= SUCCESSION_GROWN &&
        !prediction->on) {
        grow(state, loaded, succession == SUCCESSION_MOVED_ON);
        return REDO_FIGURES;
    }
    if (loaded != prediction->measured) {
        forget_job(state, false, false);
        navigator_start(&state->navigator, loaded);
        prediction_reset(prediction, loaded);
        prompt_open(&state->prompt, PROMPT_NONE);
        if (loaded != NULL && succession == SUCCESSION_OTHER_RUN) {
            panes_start(&state->panes);
        }
        state->touched = false;
        return REDO_FOCUS;
    }
    if (wanted != state->navigator.shown) {
        forget_job(state, true, false);
        navigator_switch(&state->navigator, wanted);
        return REDO_FIGURES;
    }
    return REDO_NOTHING;
}

static void lay_out(struct viewer_state *state)
{
    struct arrangement *arrangement = &state->navigator.arrangement;
    navigator_refresh(&state->navigator);
    arrangement_set_room(
        arrangement,
        overview_share(&state->overview, panes_share(&state->panes, state->screen.body)));
    navigator_refresh(&state->navigator);
    panes_place(&state->panes, overview_place(&state->overview,
                                              arrangement->legend.y + arrangement->legend.height));
}

void state_redo(struct viewer_state *state, redo_set redo)
{
    redo |= show_wanted_job(state);
    if (state->overlay.kind == OVERLAY_NONE && loading_awaits_choice(&state->loading)) {
        overlay_open(&state->overlay, OVERLAY_RUNS);
    }
    if ((redo & (REDO_FIGURES | REDO_MEASURE | REDO_RANKS)) != 0) {
        bubbles_forget(&state->bubbles);
    }
    if ((redo & REDO_FIGURES) != 0) {
        critical_path_outdate(&state->critical_path);
    }
    if ((redo & REDO_MEASURE) != 0) {
        overview_outdate(&state->overview);
    }
    panes_redo(&state->panes, redo);
    lay_out(state);
}

void state_resize(struct viewer_state *state, int columns, int lines)
{
    const int title = lines >= FEWEST_LINES_FOR_TITLE;
    const int status = lines >= FEWEST_LINES_FOR_STATUS;
    state->screen = (struct screen){columns,
                                    lines,
                                    {0, 0, columns, title},
                                    {0, title, columns, lines - title - status},
                                    {0, lines - status, columns, status}};
    mouse_forget(&state->mouse);
    state_redo(state, REDO_NOTHING);
}

/* Undoes one thing, the most passing first. It never quits, since a slow link can turn any key's
 * sequence into an Esc. */
static redo_set cancel(struct viewer_state *state)
{
    const struct background *background = &state->context.background;
    if (loading_cancel(&state->loading) || state->navigator.shown == NULL) {
        return REDO_NOTHING;
    }
    if (background_busy(background, &state->prediction)) {
        prediction_toggle(&state->prediction);
    } else if (open_ranks_cancel(&state->open_ranks)) {
        return REDO_NOTHING;
    } else if (background_busy(background, &state->search)) {
        search_cancel(&state->search);
    } else if (state->overview.focused) {
        return overview_act(&state->overview, ACTION_MAP);
    } else if (state->panes.focused) {
        return REDO_FOCUS;
    } else if (!moves_cancel_passing(&state->navigator) && !search_cancel(&state->search)) {
        if (!state->critical_path.on) {
            return moves_cancel_lasting(&state->navigator);
        }
        critical_path_toggle(&state->critical_path);
    }
    return REDO_NOTHING;
}

/* The actions that take several parts, or that no other part took. */
static redo_set act_across_parts(struct viewer_state *state, enum action action)
{
    const int amount = action_at(action)->amount;
    switch (action) {
    case ACTION_PREVIOUS_STEP:
    case ACTION_NEXT_STEP:
        if (!loading_next_folder(&state->loading, amount)) {
            context_remark(&state->context, "no %s step", amount > 0 ? "later" : "earlier");
        }
        break;
    case ACTION_NEXT_BUBBLE:
    case ACTION_PREVIOUS_BUBBLE:
        state_redo(state, navigator_measure_now(&state->navigator));
        bubbles_move(&state->bubbles, &state->navigator, amount);
        break;
    case ACTION_NEXT_MATCH:
    case ACTION_PREVIOUS_MATCH:
        return search_move(&state->search, amount);
    case ACTION_SEARCH:
    case ACTION_FILTER:
    case ACTION_GO_TO:
        prompt_open(&state->prompt, action == ACTION_SEARCH   ? PROMPT_SEARCH
                                    : action == ACTION_FILTER ? PROMPT_FILTER
                                                              : PROMPT_GO_TO);
        break;
    case ACTION_CRITICAL_PATH:
        critical_path_toggle(&state->critical_path);
        break;
    case ACTION_PREDICT:
        prediction_toggle(&state->prediction);
        break;
    case ACTION_COPY:
        copy_view(&state->panes, &state->loading,
                  (struct copy_extras){state->prompt.last[PROMPT_FILTER],
                                       state->search.lit ? state->search.pattern : NULL,
                                       state->critical_path.on});
        break;
    default:
        assert(false && "every action has a handler");
    }
    return REDO_NOTHING;
}

/* A pane that has the focus comes before the timeline, with which it shares keys. */
static redo_set act_on_job(struct viewer_state *state, enum action action)
{
    if (action == ACTION_OPEN && state->panes.focused) {
        const struct row_target *target = pane_target(panes_focused(&state->panes));
        return target != NULL ? follow_target(&state->search, target) : REDO_NOTHING;
    }
    redo_set redo = overview_act(&state->overview, action);
    redo = redo != REDO_IGNORED ? redo : panes_act(&state->panes, action);
    redo = redo != REDO_IGNORED ? redo : moves_act(&state->navigator, action);
    redo = redo != REDO_IGNORED ? redo : open_ranks_act(&state->open_ranks, action);
    redo = redo != REDO_IGNORED ? redo : follow_act(&state->open_ranks, action);
    return redo != REDO_IGNORED ? redo : act_across_parts(state, action);
}

static redo_set act(struct viewer_state *state, enum action action)
{
    if (action == ACTION_COUNT || context_act(&state->context, action) != REDO_IGNORED) {
        return REDO_NOTHING;
    }
    if (action == ACTION_CANCEL) {
        return cancel(state);
    }
    if (action == ACTION_RELOAD) {
        loading_reload(&state->loading, navigator_is_at_newest(&state->navigator));
    } else if (action == ACTION_HELP || action == ACTION_RUNS) {
        overlay_open(&state->overlay, action == ACTION_HELP ? OVERLAY_HELP : OVERLAY_RUNS);
    } else if (state->navigator.shown != NULL) {
        return act_on_job(state, action);
    } else if (action == ACTION_OPEN) {
        loading_retry(&state->loading);
    }
    return REDO_NOTHING;
}

/* An empty search repeats the last. False, with the cause, for a text that is refused. */
static bool submit(struct viewer_state *state, enum prompt_kind kind, const char *text,
                   struct error *error)
{
    enum action action = ACTION_COUNT;
    bool taken = true;
    if (kind == PROMPT_FILTER) {
        taken = filter_submit(&state->navigator.arrangement, text, error);
    } else if (kind == PROMPT_GO_TO) {
        taken =
            go_to_submit(&state->navigator, &state->panes, &state->loading, text, &action, error);
    } else if (text[0] != '\0') {
        taken = search_submit(&state->search, text, error);
    } else {
        action = ACTION_NEXT_MATCH;
    }
    if (taken) {
        prompt_accept(&state->prompt, kind, text);
        state_redo(state, kind == PROMPT_FILTER ? REDO_RANKS : act(state, action));
    }
    return taken;
}

/* Whether the options have a further place, and the one before has been reached. A place in a pane
 * needs its whole page. */
static bool has_next_place(const struct viewer_state *state)
{
    const struct background *background = &state->context.background;
    return state->places != NULL && state->screen.columns > 0 &&
           !loading_is_busy(&state->loading) && !background_busy(background, &state->prediction) &&
           !background_busy(background, &state->open_ranks) &&
           !state->navigator.arrangement.measure_lags &&
           (!state->panes.focused || background->list.count == 0);
}

/* A place that is refused is the last. */
static void go_to_next_place(struct viewer_state *state)
{
    const size_t length = strcspn(state->places, ";");
    char *place = memory_copy_bytes(state->places, length);
    const bool filters = place[0] == '&';
    struct error error;
    state->places = state->places[length] == ';' ? state->places + length + 1 : NULL;
    buffer_cut(&state->context.remark, 0);
    if (place[0] == '/'
            ? !search_light(&state->search, place + 1, &error)
            : !submit(state, filters ? PROMPT_FILTER : PROMPT_GO_TO, place + filters, &error)) {
        context_warn(&state->context, "--at %s: %s", place, error.message);
        state->places = NULL;
    }
    state->touched = true;
    free(place);
}

/* A new job would take away what is being worked out, chosen or dragged, so it waits for those. */
int64_t state_time_to_poll(const struct viewer_state *state)
{
    const bool holds = state->prediction.on || state->overlay.kind == OVERLAY_RUNS ||
                       state->mouse.pressed.part != HIT_NOTHING ||
                       state->context.background.list.count > 0;
    return holds ? -1 : loading_time_to_poll(&state->loading);
}

void state_catch_up(struct viewer_state *state)
{
    struct navigator *navigator = &state->navigator;
    while (navigator->shown != NULL) {
        state_redo(state, navigator_follow_scope(navigator));
        open_ranks_update(&state->open_ranks);
        lay_out(state);
        if (state->panes.focused || !has_next_place(state)) {
            navigator_explain(navigator);
            /* A page that is made at once may leave room for a second pane. */
            panes_update(&state->panes);
            lay_out(state);
            panes_update(&state->panes);
        }
        if (!has_next_place(state)) {
            break;
        }
        go_to_next_place(state);
    }
    if (state_time_to_poll(state) == 0) {
        loading_poll(&state->loading, navigator_is_at_newest(navigator));
    }
    background_launch(&state->context.background);
}

static redo_set hand_out(struct viewer_state *state, struct input input)
{
    const bool is_key = input.kind == INPUT_KEY;
    const enum action action = keymap_action(&state->context.keymap, input.key);
    if (state->prompt.kind != PROMPT_NONE) {
        const char *text = is_key ? prompt_key(&state->prompt, input.key) : NULL;
        struct error error;
        if (text != NULL && !submit(state, state->prompt.kind, text, &error)) {
            context_warn(&state->context, "%s", error.message);
        }
        return REDO_NOTHING;
    }
    if (state->overlay.kind != OVERLAY_NONE && is_key) {
        overlay_act(&state->overlay, action);
    } else if (state->overlay.kind != OVERLAY_NONE) {
        overlay_mouse(&state->overlay, input);
    } else if (is_key || state->navigator.shown != NULL) {
        return act(state, is_key ? action : mouse_handle(&state->mouse, input));
    }
    return REDO_NOTHING;
}

void state_input(struct viewer_state *state, struct input input)
{
    if (input.kind != INPUT_DRAG && input.kind != INPUT_RELEASE) {
        buffer_cut(&state->context.remark, 0);
    }
    state->touched = true;
    state->places = state->navigator.shown != NULL ? NULL : state->places;
    state_redo(state, hand_out(state, input));
}
