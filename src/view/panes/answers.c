/* The panes that show what a report would: the answer of an analysis, or the problems. */
#include "view/panes/kinds.h"

#include "analysis/measure/tree.h"
#include "base/memory.h"
#include "view/navigate/describe.h"

#include <ctype.h>
#include <string.h>

struct answering {
    const struct pane_kind *kind;
    struct pane_request request;
    size_t sort;
    struct page *page;
};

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

/* On a small screen, how to read a tree would take the room of its rows, so that goes below. */
static size_t sentences_above(const struct pane_kind *kind, const struct page *page)
{
    return kind == &tree_pane && !page->roomy ? 1 : SIZE_MAX;
}

static bool answer(void *work, const struct job *job, struct progress *progress,
                   struct error *error)
{
    struct answering *answering = work;
    const struct pane_kind *kind = answering->kind;
    struct question *question = &answering->request.question;
    const struct tree_request tree = {.rank_index = answering->request.rank_index,
                                      .bottom_up = answering->sort > 0};
    struct page *page = answering->page;
    question->progress = progress;
    if (kind == &tree_pane ? !tree_answer(job, question, tree, &page->answer, error)
                           : !kind->analyse(job, question, &page->answer, error)) {
        return false;
    }
    if (kind == &stats_pane) {
        adapt_stats(&page->answer, job);
    }
    page_fit_tables(page, kind->turns_over ? 0 : answering->sort, answering->request.rank_index);
    for (size_t i = sentences_above(kind, page); i < page->answer.lines.count; i++) {
        page_add_text(page, &page->foot, THEME_TEXT, page->answer.lines.at[i]);
    }
    page_add_problems(page, &page->foot, &page->answer.problems);
    return true;
}

static redo_set finish_answering(void *owner, void *work, const struct error *failure)
{
    struct answering *answering = work;
    struct page *page = answering->page;
    if (failure != NULL) {
        page_add_text(page, &page->head, THEME_WARNING, failure->message);
    }
    answering->page = NULL;
    pane_install(owner, page, failure != NULL);
    return REDO_NOTHING;
}

static void release_answering(void *work)
{
    page_free(((struct answering *)work)->page);
}

static void make_answer(struct pane *pane, struct page *page)
{
    static const struct background_kind kind = {answer, finish_answering, release_answering};
    struct answering *answering = memory_alloc(1, sizeof *answering);
    *answering = (struct answering){pane->kind, pane->request, pane->sort, page};
    background_start(&pane->navigator->context->background, pane, &kind, pane->navigator->shown,
                     answering);
}

static bool awaits_verdict(const struct navigator *navigator)
{
    return background_busy(&navigator->context->background, &navigator->shown->whole_run);
}

/* In place of why a predicted run is slow, it tells what was changed and assumed to make it. */
static void make_why(struct pane *pane, struct page *page)
{
    const struct shown_job *shown = pane->navigator->shown;
    const bool whole_run = pane->request.whole_run || shown->measured != shown;
    if (whole_run && (shown->whole_run.lines.count > 0 || awaits_verdict(pane->navigator))) {
        page->source = &shown->whole_run;
        page_fit_tables(page, pane->sort, pane->request.rank_index);
        page_add_problems(page, &page->foot, &page->source->problems);
        pane_install(pane, page, false);
    } else {
        make_answer(pane, page);
    }
}

static void make_problems(struct pane *pane, struct page *page)
{
    const struct shown_job *measured = pane->navigator->shown->measured;
    if (shown_problem_count(measured) == 0) {
        page_add_text(page, &page->head, THEME_GOOD, "no problems: nothing was lost or repaired");
    }
    page_add_problems(page, &page->head, &measured->late_problems);
    page_add_problems(page, &page->head, &measured->job->problems);
    pane_install(pane, page, false);
}

/* After a failure the Why pane asks again, and tells of it. */
static redo_set finish_verdict(void *owner, void *work, const struct error *failure)
{
    struct page *page = ((struct answering *)work)->page;
    if (failure == NULL) {
        *(struct answer *)owner = page->answer;
        page->answer = (struct answer){0};
    }
    return REDO_VERDICT | REDO_WHOLE_RUN;
}

void answers_ask_verdict(const struct navigator *navigator)
{
    static const struct background_kind kind = {answer, finish_verdict, release_answering};
    struct shown_job *shown = navigator->shown;
    if (shown->whole_run.lines.count == 0) {
        struct answering *answering = memory_alloc(1, sizeof *answering);
        *answering = (struct answering){&why_pane,
                                        {navigator->context->options.question, UNKNOWN, true},
                                        0,
                                        page_new(INT_MAX, true)};
        answering->request.question.scope = shown->scope;
        background_start(&navigator->context->background, &shown->whole_run, &kind, shown,
                         answering);
    }
}

/* `sequel` follows it in the same paragraph. */
static void add_verdict(const struct pane *pane, enum theme_role role, const char *sequel)
{
    const struct answer *whole = &pane->navigator->shown->whole_run;
    if (whole->lines.count == 0) {
        if (awaits_verdict(pane->navigator)) {
            page_add_text(pane->page, &pane->page->head, THEME_DIM, "looking for the cause...");
        }
        return;
    }
    const char *sentence = whole->lines.at[0];
    struct buffer text = {0};
    if (!arrangement_measures_all(&pane->navigator->arrangement)) {
        buffer_add_text(&text, "Whole run: ");
        if (isupper((unsigned char)sentence[0]) && islower((unsigned char)sentence[1])) {
            buffer_add_char(&text, (char)tolower((unsigned char)*sentence++));
        }
    }
    buffer_format(&text, "%s%s", sentence, sequel);
    page_add_text(pane->page, &pane->page->head, role, text.bytes);
    buffer_free(&text);
}

/* Sentences about every rank would mislead above the rows of one. False if there is no limit. */
static bool write_limit(const struct pane *pane)
{
    const struct navigator *navigator = pane->navigator;
    const struct interval range = pane->request.question.scope.range;
    if (pane->request.rank_index == UNKNOWN) {
        return false;
    }
    struct buffer text = {0};
    buffer_format(&text, "only rank %d",
                  navigator->shown->job->ranks.at[pane->request.rank_index]->place.rank);
    if (range.start_ns != INT64_MIN && range.end_ns != INT64_MAX &&
        pane->page->source == &pane->page->answer) {
        buffer_format(&text, ", for %s from %s", quantity_time(interval_length(range)).text,
                      describe_instant(navigator, range.start_ns).text);
    }
    buffer_add_text(&text, pane->page->tables.count == 0 ? ": nothing here is about it" : "");
    page_add_text(pane->page, &pane->page->head, THEME_ACCENT, text.bytes);
    buffer_free(&text);
    return true;
}

static void write_head(const struct pane *pane)
{
    if (!write_limit(pane) || pane->kind == &tree_pane) {
        page_add_sentences(pane->page, 0, sentences_above(pane->kind, pane->page));
    }
}

static void write_stats_head(const struct pane *pane)
{
    if (!write_limit(pane)) {
        page_add_sentences(pane->page, 0, 1);
        if (!pane->verdict_beside) {
            add_verdict(pane, THEME_ACCENT, "");
        }
        page_add_sentences(pane->page, 1, SIZE_MAX);
    }
}

static const char *cause_name(const struct answer *answer)
{
    const struct cell *cell =
        answer->lines.count > 0 ? table_find(&answer->summary, 0, "cause") : NULL;
    return cell != NULL && cell->known ? cell->text : "";
}

static void write_why_head(const struct pane *pane)
{
    const struct answer *whole = &pane->navigator->shown->whole_run;
    const bool shows_whole = pane->page->source == whole;
    if (write_limit(pane)) {
        return;
    }
    if (shows_whole) {
        add_verdict(pane, THEME_STRONG, "");
    } else if (strcmp(cause_name(pane->page->source), cause_name(whole)) != 0) {
        add_verdict(pane, THEME_ACCENT, " The part in view, taken alone, reads differently:");
    }
    page_add_sentences(pane->page, shows_whole, SIZE_MAX);
}

/* Dumps and watchdog logs hold no work to account for. */
static bool why_or_hang(const struct job *job, const struct question *question,
                        struct answer *answer, struct error *error)
{
    return (job->ranks.at[0]->calls_from == CALLS_TRACED ? why_answer : hang_answer)(job, question,
                                                                                     answer, error);
}

const struct pane_kind stats_pane = {"Stats",          SIDE_FIGURES, REDO_NOTHING, make_answer,
                                     write_stats_head, stats_answer, false};
const struct pane_kind why_pane = {"Why",          SIDE_WORDS,  REDO_WHOLE_RUN, make_why,
                                   write_why_head, why_or_hang, false};
const struct pane_kind ops_pane = {"Ops",      SIDE_FIGURES, REDO_BY_RANK, make_answer,
                                   write_head, ops_answer,   false};
const struct pane_kind gpu_pane = {"GPU",      SIDE_FIGURES,   REDO_NOTHING, make_answer,
                                   write_head, kernels_answer, false};
const struct pane_kind comms_pane = {"Comms",    SIDE_FIGURES, REDO_BY_RANK, make_answer,
                                     write_head, comms_answer, false};
const struct pane_kind tree_pane = {"Tree",     SIDE_FIGURES, REDO_NOTHING, make_answer,
                                    write_head, NULL,         true};
const struct pane_kind memory_pane = {"Memory",   SIDE_FIGURES,  REDO_NOTHING, make_answer,
                                      write_head, memory_answer, false};
const struct pane_kind problems_pane = {"Problems", SIDE_WORDS, REDO_PROBLEMS, make_problems,
                                        NULL,       NULL,       false};
