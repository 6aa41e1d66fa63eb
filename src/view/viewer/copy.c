#include "view/viewer/copy.h"

#include "base/text.h"
#include "view/navigate/describe.h"

#include <inttypes.h>
#include <string.h>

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

static void add_time(struct buffer *out, int64_t time_ns)
{
    const struct quantity_text time = describe_time(time_ns, 1);
    const size_t digits = strcspn(time.text, " ");
    buffer_format(out, "%.*s%s", (int)digits, time.text,
                  time.text + digits + (time.text[digits] == ' '));
}

static void add_range(struct buffer *out, const char *word, struct interval time)
{
    buffer_add_text(out, word);
    add_time(out, time.start_ns);
    buffer_add_text(out, "..");
    add_time(out, time.end_ns);
    buffer_add_char(out, ';');
}

static void add_action(struct buffer *out, enum action action, size_t times)
{
    while (times-- > 0) {
        buffer_format(out, "%s;", action_at(action)->name);
    }
}

static void add_row(struct buffer *out, const struct job *job, struct row_id row)
{
    buffer_format(out, "rank %d;", job->ranks.at[row.rank_index]->place.rank);
    if (row.lane != ROW_NO_LANE) {
        buffer_format(out, "lane %zu;", row.lane);
    }
}

/* A semicolon would end the place, so the pattern spells it as a number. */
static void add_pattern(struct buffer *out, char sign, const char *pattern)
{
    buffer_add_char(out, sign);
    for (const char *at = pattern; *at != '\0'; at++) {
        const bool escaped = at[0] == '\\' && at[1] != '\0';
        at += escaped;
        if (*at == ';') {
            buffer_add_text(out, "\\x3b");
        } else {
            buffer_add(out, at - escaped, 1U + escaped);
        }
    }
    buffer_add_char(out, ';');
}

/* The places, each ended by a semicolon, that lead from a job's first screen to these rows and this
 * position. */
static void add_timeline_places(struct buffer *out, const struct navigator *navigator,
                                const char *filter)
{
    /* Past this many, ranks that were opened or closed are left as a job starts, but for the
     * selected one. */
    enum { MOST_TOGGLED_RANKS = 8 };
    const struct arrangement *arrangement = &navigator->arrangement;
    const struct selection *selection = &navigator->position.selection;
    const struct shown_job *shown = navigator->shown;
    const bool filtered = arrangement->kept_ranks > 0 && filter != NULL;
    add_action(out, ACTION_PREDICT, shown->measured != shown);
    if (filtered) {
        add_pattern(out, '&', filter);
    }
    add_action(out, ACTION_FOLD,
               arrangement->folded != (!filtered && rows_start_folded(shown->job)));
    add_action(out, ACTION_ORDER, arrangement->order);
    add_action(out, ACTION_FRAMES, arrangement->all_frames);
    add_action(out, ACTION_CURVES, arrangement->memory && shown->has_memory);
    const bool starts_open = shown->measured == shown && shown_starts_open(shown);
    for (size_t i = 0, count = 0; i < shown->job->ranks.count; i++) {
        if (shown->views[i].open != starts_open && !shown->views[i].hidden &&
            (i == selection->rank_index || ++count <= MOST_TOGGLED_RANKS)) {
            add_row(out, shown->job, (struct row_id){i, ROW_NO_LANE});
            add_action(out, ACTION_OPEN, 1);
        }
    }
    for (size_t i = 0; i < arrangement->rows.list.count && arrangement->rows.list.at[i].pinned;
         i++) {
        const struct row *row = &arrangement->rows.list.at[i];
        if (row->kind == ROW_RANK || shown->views[row->rank_index].open) {
            add_row(
                out, shown->job,
                (struct row_id){row->rank_index, row->kind == ROW_LANE ? row->lane : ROW_NO_LANE});
            add_action(out, ACTION_PIN, 1);
        }
    }
    if (interval_length(navigator->marking.range) > 0) {
        add_range(out, "", navigator->marking.range);
    }
    add_row(out, shown->job, (struct row_id){selection->rank_index, selection->lane});
    if (navigator->position.cursor_ns >= shown->bounds.start_ns &&
        navigator->position.cursor_ns <= shown->bounds.end_ns) {
        add_time(out, navigator->position.cursor_ns);
        buffer_add_char(out, ';');
    }
    if (selection->pick.kind != PICK_NOTHING) {
        add_range(out, "select ", selection->pick.time);
    }
    if (navigator->microbatch != UNKNOWN) {
        buffer_format(out, "microbatch %d;", navigator->microbatch);
    }
    add_range(out, "view ", viewport_time(&navigator->position.viewport));
}

static void add_pane_places(struct buffer *out, const struct panes *panes)
{
    const struct pane *pane = &panes->list[panes->current];
    const enum pane_id other =
        panes->chosen[pane->kind->side == SIDE_WORDS ? SIDE_FIGURES : SIDE_WORDS];
    add_action(out, ACTION_BY_RANK, panes->by_rank);
    add_action(out, ACTION_LIMIT, panes->limit);
    add_action(out, ACTION_WHY_IN_VIEW, panes->why_in_view);
    add_action(out, panes_action(other),
               panes->both_sides || (other != PANE_STATS && other != PANE_WHY));
    add_action(out, panes_action(panes->current), 1);
    add_action(out, ACTION_PANE_SIZE, panes->size);
    if (panes->navigator->arrangement.rows.lines >
        arrangement_lines(&panes->navigator->arrangement)) {
        buffer_format(out, "top %zu;", panes->navigator->arrangement.first_row);
    }
    if (pane->area.height > 0 && (panes->focused || pane->sort > 0 || pane->scroll.top > 0 ||
                                  pane->scroll.skipped_columns > 0)) {
        add_action(out, ACTION_FOCUS, 1);
        add_action(out, ACTION_ORDER, pane->sort);
        add_action(out, ACTION_PAN_RIGHT, pane->scroll.skipped_columns);
        buffer_format(out, "line %zu;top %zu;", pane->scroll.line, pane->scroll.top);
        add_action(out, ACTION_FOCUS, !panes->focused);
    }
}

static void add_command(struct buffer *out, const struct panes *panes,
                        const struct loading *loading, struct copy_extras extras)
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
    add_timeline_places(&places, panes->navigator, extras.filter);
    if (extras.search != NULL) {
        add_pattern(&places, '/', extras.search);
    }
    add_action(&places, ACTION_CRITICAL_PATH, extras.critical_path);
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

void copy_view(struct panes *panes, const struct loading *loading, struct copy_extras extras)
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
        add_command(&raw, panes, loading, extras);
        add_line(&text, &raw);
    }
    buffer_free(&raw);
    context_copy(navigator->context, &text);
}
