#include "view/panes.h"

#include "base/memory.h"
#include "view/details.h"
#include "view/focus.h"
#include "view/state.h"

#include <string.h>

enum { ROOMY_LINES = 34 };

static void compose_problems(struct viewer *viewer, struct page *page);

static const struct pane_kind {
    const char *name;
    analysis_function *analyse;
    void (*compose)(struct viewer *viewer, struct page *page);
} kinds[PANE_COUNT] = {
#define X(constant, name, analyse, compose) {name, analyse, compose},
    PANES(X)
#undef X
};

struct answering {
    enum pane pane;
    struct question question;
    size_t sort;
    struct page *page;
};

const char *panes_name(enum pane pane)
{
    return kinds[pane].name;
}

static enum slot slot_of(enum pane pane)
{
    return (enum slot)(SLOT_PANES + pane);
}

static void compose_problems(struct viewer *viewer, struct page *page)
{
    const struct subject *measured = viewer->measured;
    if (subject_problem_count(measured) == 0) {
        page_add_text(page, &page->head, THEME_GOOD, "no problems: nothing was lost or repaired");
    }
    page_add_problems(page, &page->head, &measured->late_problems);
    page_add_problems(page, &page->head, &measured->job->problems);
}

/* In place of why the predicted run is slow, what was changed and assumed to make it. */
static void compose_prediction(struct viewer *viewer, struct page *page)
{
    const struct answer *answer = &viewer->forecast.answer;
    for (size_t i = 0; i < answer->lines.count; i++) {
        answer_say(&page->answer, "%s", answer->lines.at[i]);
    }
    page_set_sentences(page, NULL);
    page_add_problems(page, &page->foot, &answer->problems);
}

void panes_add_cause(struct viewer *viewer)
{
    const struct pane_state *stats = &viewer->panes.states[PANE_STATS];
    const struct pane_state *why = &viewer->panes.states[PANE_WHY];
    if (stats->page != NULL && !stats->failed) {
        cause_add_to_stats(viewer, stats->page);
    }
    if (why->page != NULL && !why->failed) {
        cause_add_to_why(viewer, why->page);
    }
}

static void install(struct viewer *viewer, enum pane pane, struct page *page, bool failed)
{
    struct pane_state *state = &viewer->panes.states[pane];
    page_free(state->page);
    state->page = page;
    state->failed = failed;
    panes_add_cause(viewer);
}

/* Spares the narrow pane a column that only repeats the ranks' numbers. */
static void hide_repeated_stage(struct table *table)
{
    bool repeats = true;
    for (size_t row = 0; repeats && row < table_row_count(table); row++) {
        const struct cell *rank = table_find(table, row, "rank");
        const struct cell *stage = table_find(table, row, "pp_rank");
        repeats = rank != NULL && stage != NULL && rank->known && stage->known &&
                  rank->integer == stage->integer;
    }
    for (size_t i = 0; repeats && i < table->columns.count; i++) {
        if (strcmp(table->columns.at[i].key, "pp_rank") == 0) {
            table->columns.at[i].shown = SHOWN_NEVER;
        }
    }
}

/* A job that starts folded has too many ranks to read through, so its stages come first. */
static void adapt_stats(struct answer *answer, const struct job *job)
{
    for (size_t i = 0; i < answer->tables.count; i++) {
        struct table *table = answer->tables.at[i];
        hide_repeated_stage(table);
        if (strcmp(table->key, "stages") == 0 && rows_start_folded(job)) {
            answer->tables.at[i] = answer->tables.at[0];
            answer->tables.at[0] = table;
        }
    }
}

static bool answer(void *work, const struct job *job, struct progress *progress,
                   struct error *error)
{
    struct answering *answering = work;
    struct page *page = answering->page;
    answering->question.progress = progress;
    if (!kinds[answering->pane].analyse(job, &answering->question, &page->answer, error)) {
        return false;
    }
    if (answering->pane == PANE_STATS) {
        adapt_stats(&page->answer, job);
    }
    page_set_sentences(page, NULL);
    page_fit_tables(page, answering->sort);
    page_add_problems(page, &page->foot, &page->answer.problems);
    return true;
}

static void finish_answering(struct viewer *viewer, void *work, const struct error *failure)
{
    struct answering *answering = work;
    struct page *page = answering->page;
    if (failure != NULL) {
        page_add_text(page, &page->head, THEME_WARNING, failure->message);
    }
    answering->page = NULL;
    install(viewer, answering->pane, page, failure != NULL);
}

static void release_answering(void *work, const struct job *job)
{
    (void)job;
    struct answering *answering = work;
    page_free(answering->page);
}

static void bring_up_to_date(struct viewer *viewer, enum pane pane)
{
    static const struct chore_kind kind = {answer, finish_answering, release_answering};
    struct pane_state *state = &viewer->panes.states[pane];
    if (state->current) {
        return;
    }
    state->current = true;
    struct page *page = page_new(viewer->panes.columns, viewer->options.ascii);
    page->roomy = viewer->panes.roomy;
    const bool predicted = pane == PANE_WHY && forecast_is_shown(viewer);
    if (predicted || kinds[pane].analyse == NULL) {
        (predicted ? compose_prediction : kinds[pane].compose)(viewer, page);
        install(viewer, pane, page, false);
        return;
    }
    struct answering *answering = memory_alloc(1, sizeof *answering);
    *answering = (struct answering){pane, viewer->options.question, state->sort, page};
    answering->question.scope = viewer->arrangement.scope;
    answering->question.by_rank = viewer->panes.by_rank;
    background_start(&viewer->background, slot_of(pane), &kind, viewer->subject, answering);
}

void panes_update(struct viewer *viewer)
{
    struct panes *panes = &viewer->panes;
    const int columns = viewer->screen.pane.width - 2 * PAGE_MARGIN_COLUMNS;
    if (viewer->screen.pane.height == 0) {
        return;
    }
    const bool roomy = viewer->screen.lines >= ROOMY_LINES;
    if (panes->columns != columns || panes->roomy != roomy) {
        panes->columns = columns;
        panes->roomy = roomy;
        panes_outdate(viewer);
    }
    if (!selection_equal(&panes->detailed, &viewer->position.selection)) {
        panes->detailed = viewer->position.selection;
        panes->states[PANE_DETAILS].scroll = (struct page_scroll){0};
        panes_outdate_one(viewer, PANE_DETAILS);
    }
    if (panes->current == PANE_STATS || panes->current == PANE_WHY) {
        cause_ask(viewer);
    }
    bring_up_to_date(viewer, panes->current);
    focus_settle_pane(viewer);
}

bool panes_is_outdated(const struct viewer *viewer)
{
    const enum pane pane = viewer->panes.current;
    return kinds[pane].analyse != NULL && background_busy(&viewer->background, slot_of(pane));
}

void panes_outdate_one(struct viewer *viewer, enum pane pane)
{
    viewer->panes.states[pane].current = false;
    background_cancel(&viewer->background, slot_of(pane));
}

void panes_outdate(struct viewer *viewer)
{
    for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
        panes_outdate_one(viewer, pane);
    }
}

void panes_forget(struct viewer *viewer)
{
    panes_outdate(viewer);
    for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
        page_free(viewer->panes.states[pane].page);
        viewer->panes.states[pane] = (struct pane_state){0};
    }
}

void panes_cycle_sort(struct viewer *viewer)
{
    struct pane_state *state = &viewer->panes.states[viewer->panes.current];
    const size_t choices = state->page != NULL ? page_sort_choices(state->page) : 0;
    if (choices == 0) {
        state_warn(viewer, "there is no table to sort");
        return;
    }
    state->sort = (state->sort + 1) % (choices + 1);
    state->scroll.top = state->scroll.line = 0;
    viewer->panes.seek_row = true;
    panes_outdate_one(viewer, viewer->panes.current);
}

void panes_choose(struct viewer *viewer, int pane)
{
    viewer->panes.current = (enum pane)pane;
    viewer->panes.seek_row = true;
    if (viewer->arrangement.pane_size == PANE_SIZE_HIDDEN) {
        viewer->arrangement.pane_size = PANE_SIZE_SHARED;
        viewer->arrangement.stale = true;
    } else if (viewer->screen.pane.height == 0) {
        state_warn(viewer, "no room for a pane");
    }
}

void panes_toggle_by_rank(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer->panes.by_rank = !viewer->panes.by_rank;
    panes_outdate_one(viewer, PANE_OPS);
    panes_outdate_one(viewer, PANE_COMMS);
    state_remark(viewer, "Ops and Comms %s",
                 viewer->panes.by_rank ? "for each rank" : "over all ranks");
}
