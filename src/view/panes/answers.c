/* The panes that show what a report would: the answer of an analysis, or the problems. */
#include "view/panes/kinds.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

struct answering {
    const struct pane_kind *kind;
    struct question question;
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

static bool answer(void *work, const struct job *job, struct progress *progress,
                   struct error *error)
{
    struct answering *answering = work;
    struct page *page = answering->page;
    answering->question.progress = progress;
    if (!answering->kind->analyse(job, &answering->question, &page->answer, error)) {
        return false;
    }
    if (answering->kind == &stats_pane) {
        adapt_stats(&page->answer, job);
    }
    page_set_sentences(page, NULL);
    page_fit_tables(page, answering->sort);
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

static void make_answer(struct pane *pane, struct page *page, const struct question *question)
{
    static const struct background_kind kind = {answer, finish_answering, release_answering};
    struct answering *answering = memory_alloc(1, sizeof *answering);
    *answering = (struct answering){pane->kind, *question, pane->sort, page};
    background_start(&pane->navigator->context->background, pane, &kind, pane->navigator->shown,
                     answering);
}

/* In place of why a predicted run is slow, what was changed and assumed to make it. */
static void make_why(struct pane *pane, struct page *page, const struct question *question)
{
    const struct shown_job *shown = pane->navigator->shown;
    if (shown->measured == shown) {
        make_answer(pane, page, question);
        return;
    }
    for (size_t i = 0; i < shown->verdict.lines.count; i++) {
        answer_say(&page->answer, "%s", shown->verdict.lines.at[i]);
    }
    page_set_sentences(page, NULL);
    page_add_problems(page, &page->foot, &shown->verdict.problems);
    pane_install(pane, page, false);
}

static void make_problems(struct pane *pane, struct page *page, const struct question *question)
{
    (void)question;
    const struct shown_job *measured = pane->navigator->shown->measured;
    if (shown_problem_count(measured) == 0) {
        page_add_text(page, &page->head, THEME_GOOD, "no problems: nothing was lost or repaired");
    }
    page_add_problems(page, &page->head, &measured->late_problems);
    page_add_problems(page, &page->head, &measured->job->problems);
    pane_install(pane, page, false);
}

/* The Why pane tells of a failure; here it only means that there is nothing to add. */
static redo_set finish_verdict(void *owner, void *work, const struct error *failure)
{
    struct page *page = ((struct answering *)work)->page;
    if (failure == NULL) {
        *(struct answer *)owner = page->answer;
        page->answer = (struct answer){0};
    }
    return REDO_VERDICT;
}

void answers_ask_verdict(const struct navigator *navigator)
{
    static const struct background_kind kind = {answer, finish_verdict, release_answering};
    struct shown_job *shown = navigator->shown;
    if (shown->verdict.lines.count == 0) {
        struct answering *answering = memory_alloc(1, sizeof *answering);
        *answering = (struct answering){&why_pane, navigator->context->options.question, 0,
                                        page_new(INT_MAX, true)};
        answering->question.scope = shown->scope;
        background_start(&navigator->context->background, &shown->verdict, &kind, shown, answering);
    }
}

static void add_of_whole_run(struct buffer *out, const char *sentence)
{
    buffer_add_text(out, "Whole run: ");
    if (isupper((unsigned char)sentence[0]) && islower((unsigned char)sentence[1])) {
        buffer_add_char(out, (char)tolower((unsigned char)*sentence++));
    }
    buffer_add_text(out, sentence);
}

static void add_verdict_to_stats(const struct navigator *navigator, struct page *page)
{
    const struct answer *answer = &navigator->shown->verdict;
    struct buffer sentence = {0};
    struct page_aside aside = {NULL, THEME_ACCENT, 1};
    if (background_busy(&navigator->context->background, answer)) {
        aside = (struct page_aside){"looking for the cause...", THEME_DIM, 1};
    } else if (answer->lines.count > 0) {
        (arrangement_measures_all(&navigator->arrangement) ? buffer_add_text : add_of_whole_run)(
            &sentence, answer->lines.at[0]);
        aside.text = sentence.bytes;
    }
    page_set_sentences(page, aside.text != NULL ? &aside : NULL);
    buffer_free(&sentence);
}

static const char *cause_name(const struct answer *answer)
{
    const struct cell *cell =
        answer->lines.count > 0 ? table_find(&answer->summary, 0, "cause") : NULL;
    return cell != NULL && cell->known ? cell->text : "";
}

static void add_verdict_to_why(const struct navigator *navigator, struct page *page)
{
    const struct answer *whole = &navigator->shown->verdict;
    if (navigator->shown->measured != navigator->shown || whole->lines.count == 0 ||
        strcmp(cause_name(&page->answer), cause_name(whole)) == 0) {
        return;
    }
    struct buffer sentence = {0};
    add_of_whole_run(&sentence, whole->lines.at[0]);
    buffer_add_text(&sentence, " The part in view, taken alone, reads differently:");
    page_set_sentences(page, &(struct page_aside){sentence.bytes, THEME_ACCENT, 0});
    buffer_free(&sentence);
}

const struct pane_kind stats_pane = {"Stats", REDO_NOTHING, make_answer, stats_answer,
                                     add_verdict_to_stats};
const struct pane_kind why_pane = {"Why", REDO_NOTHING, make_why, why_answer, add_verdict_to_why};
const struct pane_kind ops_pane = {"Ops", REDO_BY_RANK, make_answer, ops_answer, NULL};
const struct pane_kind gpu_pane = {"GPU", REDO_NOTHING, make_answer, kernels_answer, NULL};
const struct pane_kind comms_pane = {"Comms", REDO_BY_RANK, make_answer, comms_answer, NULL};
const struct pane_kind problems_pane = {"Problems", REDO_PROBLEMS, make_problems, NULL, NULL};
