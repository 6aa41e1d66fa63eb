#include "view/viewer/copy.h"

#include "base/text.h"
#include "view/navigate/describe.h"
#include "view/viewer/go_to.h"

#include <inttypes.h>

static void add_where(struct buffer *out, const struct navigator *navigator)
{
    const struct position *position = &navigator->position;
    const struct rank *rank = selection_rank(&position->selection);
    const struct step_measure *step = shown_step_near(
        navigator->shown, (struct interval){position->cursor_ns, position->cursor_ns});
    buffer_format(out, "%s%s", navigator->shown->measured->job->title,
                  job_caveat(navigator->shown->job));
    if (step != NULL) {
        buffer_format(out, ", step %" PRId64, step->number);
    }
    buffer_format(out, ", %s %d", rank->kind == RANK_PROCESS ? "process" : "rank",
                  rank->place.rank);
}

static void add_pane_places(struct buffer *out, const struct panes *panes)
{
    const enum pane_id other =
        panes->chosen[panes->list[panes->current].kind->side == SIDE_WORDS ? SIDE_FIGURES
                                                                           : SIDE_WORDS];
    const struct {
        enum action action;
        unsigned times;
    } steps[] = {{ACTION_BY_RANK, panes->by_rank},
                 {ACTION_LIMIT, panes->limit},
                 {ACTION_WHY_IN_VIEW, panes->why_in_view},
                 {panes_action(other), other != PANE_STATS && other != PANE_WHY},
                 {panes_action(panes->current), 1},
                 {ACTION_PANE_SIZE, panes->size}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        for (unsigned time = 0; time < steps[i].times; time++) {
            buffer_format(out, "%s;", action_at(steps[i].action)->name);
        }
    }
}

static void add_command(struct buffer *out, const struct panes *panes,
                        const struct loading *loading, const char *filter)
{
    const struct run *folders = loading_folders(loading);
    struct buffer places = {0};
    buffer_add_text(out, loading->context->options.command);
    if (loading_has_runs(loading)) {
        buffer_add_text(out, " --run ");
        text_add_shell_word(out, loading->discovery->runs.at[loading->shown.run].name);
    }
    if (folders != NULL) {
        buffer_format(&places, "folder %" PRId64 ";",
                      folders->step_folders.at[loading->shown.folder]);
    }
    go_to_add_places(&places, panes->navigator, filter);
    add_pane_places(&places, panes);
    buffer_cut(&places, places.length - 1);
    buffer_add_text(out, " --at ");
    text_add_shell_word(out, places.bytes);
    buffer_free(&places);
}

/* Ends the line in `raw`. */
static void add_line(struct buffer *text, struct buffer *raw)
{
    if (raw->length > 0) {
        buffer_repeat(text, "\n", text->length > 0);
        text_add_safe(text, raw->bytes, false);
    }
    buffer_cut(raw, 0);
}

void copy_view(struct panes *panes, const struct loading *loading, const char *filter)
{
    const struct navigator *navigator = panes->navigator;
    const struct answer *whole_run = &navigator->shown->whole_run;
    struct pane *pane = panes_focused(panes);
    struct buffer text = {0};
    struct buffer raw = {0};
    if (pane != NULL) {
        pane_settle(pane, true);
        page_add_line_text(&text, pane->page, pane->scroll.line);
    } else {
        describe_selection_name(&raw, navigator, DESCRIBE_WHOLE);
        describe_selection_time(&raw, navigator);
        add_line(&text, &raw);
    }
    add_where(&raw, navigator);
    add_line(&text, &raw);
    if (whole_run->lines.count > 0) {
        buffer_format(&raw, "Whole run: %s", whole_run->lines.at[0]);
        add_line(&text, &raw);
    }
    if (navigator->context->options.command != NULL) {
        add_command(&raw, panes, loading, filter);
        add_line(&text, &raw);
    }
    buffer_free(&raw);
    context_copy(navigator->context, &text);
}
