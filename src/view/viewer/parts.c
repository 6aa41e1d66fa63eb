#include "view/viewer/parts.h"

#include "base/text.h"
#include "view/navigate/describe.h"
#include "view/navigate/filter.h"
#include "view/navigate/follow.h"
#include "view/navigate/moves.h"
#include "view/viewer/go_to.h"

#include <assert.h>

enum { FEWEST_LINES_FOR_TITLE = 5, FEWEST_LINES_FOR_STATUS = 3 };

void parts_join(struct parts *parts)
{
    struct context *context = &parts->context;
    struct navigator *navigator = &parts->navigator;
    parts->loading.context = parts->prediction.context = navigator->context = context;
    parts->open_ranks.navigator = parts->critical_path.navigator = navigator;
    parts->search = (struct search){
        .context = context, .navigator = navigator, .open_ranks = &parts->open_ranks};
    parts->mouse = (struct mouse){.navigator = navigator, .panes = &parts->panes};
    parts->overlay = (struct overlay){
        .context = context, .loading = &parts->loading, .body = &parts->screen.body};
    panes_reset(&parts->panes, navigator);
}

/* Forgets what was worked out for the job shown so far. */
static void forget_job(struct parts *parts, bool switching)
{
    background_cancel_reading(&parts->context.background, parts->navigator.shown);
    open_ranks_cancel(&parts->open_ranks);
    search_forget_matches(&parts->search);
    bubbles_forget(&parts->bubbles);
    critical_path_forget(&parts->critical_path, switching);
    panes_reset(&parts->panes, &parts->navigator);
    mouse_forget(&parts->mouse);
}

void parts_free(struct parts *parts)
{
    forget_job(parts, false);
    panes_free(&parts->panes);
    navigator_start(&parts->navigator, NULL);
    prediction_reset(&parts->prediction, NULL);
    loading_free(&parts->loading);
    search_free(&parts->search);
    prompt_free(&parts->prompt);
    context_free(&parts->context);
}

static redo_set show_wanted_job(struct parts *parts)
{
    struct prediction *prediction = &parts->prediction;
    struct shown_job *loaded = parts->loading.job;
    struct shown_job *wanted = prediction->on ? prediction->predicted : loaded;
    if (loaded != prediction->measured) {
        forget_job(parts, false);
        navigator_start(&parts->navigator, loaded);
        prediction_reset(prediction, loaded);
        prompt_open(&parts->prompt, PROMPT_NONE);
        if (loaded != NULL && !parts->loading.same_run) {
            panes_start(&parts->panes);
        }
        parts->touched = false;
        return REDO_FOCUS;
    }
    if (wanted != parts->navigator.shown) {
        forget_job(parts, true);
        navigator_switch(&parts->navigator, wanted);
        return REDO_FIGURES;
    }
    return REDO_NOTHING;
}

void parts_redo(struct parts *parts, redo_set redo)
{
    struct arrangement *arrangement = &parts->navigator.arrangement;
    arrangement_set_room(arrangement, panes_share(&parts->panes, parts->screen.body));
    redo |= show_wanted_job(parts);
    if (parts->overlay.kind == OVERLAY_NONE && loading_awaits_choice(&parts->loading)) {
        overlay_open(&parts->overlay, OVERLAY_RUNS);
    }
    if ((redo & (REDO_FIGURES | REDO_RANKS)) != 0) {
        bubbles_forget(&parts->bubbles);
    }
    if ((redo & REDO_FIGURES) != 0) {
        critical_path_outdate(&parts->critical_path);
    }
    panes_redo(&parts->panes, redo);
    navigator_refresh(&parts->navigator);
    panes_place(&parts->panes, arrangement->legend.y + arrangement->legend.height);
}

void parts_catch_up(struct parts *parts)
{
    struct navigator *navigator = &parts->navigator;
    if (navigator->shown != NULL) {
        parts_redo(parts, navigator_follow_scope(navigator));
        open_ranks_update(&parts->open_ranks);
        parts_redo(parts, REDO_NOTHING);
        navigator_explain(navigator);
        panes_update(&parts->panes);
    }
    background_launch(&parts->context.background);
}

void parts_resize(struct parts *parts, int columns, int lines)
{
    const int title = lines >= FEWEST_LINES_FOR_TITLE;
    const int status = lines >= FEWEST_LINES_FOR_STATUS;
    parts->screen = (struct screen){columns,
                                    lines,
                                    {0, 0, columns, title},
                                    {0, title, columns, lines - title - status},
                                    {0, lines - status, columns, status}};
    mouse_forget(&parts->mouse);
    parts_redo(parts, REDO_NOTHING);
}

/* Undoes one thing, the most passing first. It never quits, since a slow link can turn any key's
 * sequence into an Esc. */
static redo_set cancel(struct parts *parts)
{
    const struct background *background = &parts->context.background;
    if (loading_cancel(&parts->loading) || parts->navigator.shown == NULL) {
        return REDO_NOTHING;
    }
    if (background_busy(background, &parts->prediction)) {
        prediction_toggle(&parts->prediction);
    } else if (open_ranks_cancel(&parts->open_ranks)) {
        return REDO_NOTHING;
    } else if (background_busy(background, &parts->search)) {
        search_cancel(&parts->search);
    } else if (parts->panes.focused) {
        return REDO_FOCUS;
    } else if (!moves_cancel_passing(&parts->navigator) && !search_cancel(&parts->search)) {
        if (!parts->critical_path.on) {
            return moves_cancel_lasting(&parts->navigator);
        }
        critical_path_toggle(&parts->critical_path);
    }
    return REDO_NOTHING;
}

static void copy_selection(struct parts *parts)
{
    struct buffer raw = {0};
    struct buffer text = {0};
    describe_selection_name(&raw, &parts->navigator, DESCRIBE_WHOLE);
    describe_selection_time(&raw, &parts->navigator);
    text_add_safe(&text, buffer_text(&raw), false);
    context_copy(&parts->context, &text);
    buffer_free(&raw);
}

/* The actions that take several parts, or that no other part took. */
static redo_set act_across_parts(struct parts *parts, enum action action)
{
    const int amount = action_at(action)->amount;
    switch (action) {
    case ACTION_PREVIOUS_STEP:
    case ACTION_NEXT_STEP:
        if (!loading_next_folder(&parts->loading, amount)) {
            context_remark(&parts->context, "no %s step", amount > 0 ? "later" : "earlier");
        }
        break;
    case ACTION_NEXT_BUBBLE:
    case ACTION_PREVIOUS_BUBBLE:
        parts_redo(parts, navigator_follow_scope(&parts->navigator));
        bubbles_move(&parts->bubbles, &parts->navigator, amount);
        break;
    case ACTION_NEXT_MATCH:
    case ACTION_PREVIOUS_MATCH:
        return search_move(&parts->search, amount);
    case ACTION_SEARCH:
    case ACTION_FILTER:
    case ACTION_GO_TO:
        prompt_open(&parts->prompt, action == ACTION_SEARCH   ? PROMPT_SEARCH
                                    : action == ACTION_FILTER ? PROMPT_FILTER
                                                              : PROMPT_GO_TO);
        break;
    case ACTION_CRITICAL_PATH:
        critical_path_toggle(&parts->critical_path);
        break;
    case ACTION_PREDICT:
        prediction_toggle(&parts->prediction);
        break;
    case ACTION_COPY:
        copy_selection(parts);
        break;
    default:
        assert(!"every action has a handler");
    }
    return REDO_NOTHING;
}

/* A pane that has the focus comes before the timeline, with which it shares keys. */
static redo_set act_on_job(struct parts *parts, enum action action)
{
    if (action == ACTION_OPEN && parts->panes.focused) {
        const struct row_target *target = pane_target(panes_focused(&parts->panes));
        return target != NULL ? follow_target(&parts->search, target) : REDO_NOTHING;
    }
    redo_set redo = panes_act(&parts->panes, action);
    redo = redo != REDO_IGNORED ? redo : moves_act(&parts->navigator, action);
    redo = redo != REDO_IGNORED ? redo : open_ranks_act(&parts->open_ranks, action);
    redo = redo != REDO_IGNORED ? redo : follow_act(&parts->open_ranks, action);
    return redo != REDO_IGNORED ? redo : act_across_parts(parts, action);
}

static redo_set act(struct parts *parts, enum action action)
{
    if (action == ACTION_COUNT || context_act(&parts->context, action) != REDO_IGNORED) {
        return REDO_NOTHING;
    }
    if (action == ACTION_CANCEL) {
        return cancel(parts);
    }
    if (action == ACTION_HELP || action == ACTION_RUNS) {
        overlay_open(&parts->overlay, action == ACTION_HELP ? OVERLAY_HELP : OVERLAY_RUNS);
    } else if (parts->navigator.shown != NULL) {
        return act_on_job(parts, action);
    } else if (action == ACTION_OPEN) {
        loading_retry(&parts->loading);
    }
    return REDO_NOTHING;
}

/* An empty search repeats the last. A text that is refused stays, with the cause as the remark. */
static redo_set submit(struct parts *parts, const char *text)
{
    struct error error;
    bool taken = true;
    redo_set redo = REDO_NOTHING;
    if (parts->prompt.kind == PROMPT_FILTER) {
        taken = filter_submit(&parts->navigator.arrangement, text, &error);
        redo = REDO_RANKS;
    } else if (parts->prompt.kind == PROMPT_GO_TO) {
        taken = go_to_submit(&parts->navigator, &parts->loading, text, &error);
    } else if (text[0] != '\0') {
        taken = search_submit(&parts->search, text, &error);
    } else {
        redo = search_move(&parts->search, 1);
    }
    if (taken) {
        prompt_accept(&parts->prompt);
    } else {
        context_warn(&parts->context, "%s", error.message);
    }
    return redo;
}

static redo_set hand_out(struct parts *parts, struct input input)
{
    const bool is_key = input.kind == INPUT_KEY;
    const enum action action = keymap_action(&parts->context.keymap, input.key);
    if (parts->prompt.kind != PROMPT_NONE) {
        const char *text = is_key ? prompt_key(&parts->prompt, input.key) : NULL;
        return text != NULL ? submit(parts, text) : REDO_NOTHING;
    }
    if (parts->overlay.kind != OVERLAY_NONE && is_key) {
        overlay_act(&parts->overlay, action);
    } else if (parts->overlay.kind != OVERLAY_NONE) {
        overlay_mouse(&parts->overlay, input);
    } else if (is_key || parts->navigator.shown != NULL) {
        return act(parts, is_key ? action : mouse_handle(&parts->mouse, input));
    }
    return REDO_NOTHING;
}

void parts_input(struct parts *parts, struct input input)
{
    if (input.kind != INPUT_DRAG && input.kind != INPUT_RELEASE) {
        buffer_cut(&parts->context.remark, 0);
    }
    parts->touched = true;
    parts_redo(parts, hand_out(parts, input));
}
