#include "view/cause.h"

#include "base/memory.h"
#include "view/arrange.h"
#include "view/state.h"

#include <ctype.h>
#include <string.h>

struct asking {
    struct question question;
    struct answer answer;
};

static bool ask(void *work, const struct job *job, struct progress *progress, struct error *error)
{
    struct asking *asking = work;
    asking->question.progress = progress;
    return why_answer(job, &asking->question, &asking->answer, error);
}

/* The Why pane tells of a failure; here it only means that there is nothing to add. */
static void finish_asking(struct viewer *viewer, void *work, const struct error *failure)
{
    struct asking *asking = work;
    if (failure == NULL) {
        viewer->cause.answer = asking->answer;
        asking->answer = (struct answer){0};
    }
    panes_add_cause(viewer);
}

static void release_asking(void *work, const struct job *job)
{
    (void)job;
    struct asking *asking = work;
    answer_free(&asking->answer);
}

void cause_ask(struct viewer *viewer)
{
    static const struct chore_kind kind = {ask, finish_asking, release_asking};
    if (viewer->cause.asked || forecast_is_shown(viewer)) {
        return;
    }
    struct asking *asking = memory_alloc(1, sizeof *asking);
    asking->question = viewer->options.question;
    viewer->cause.asked = true;
    background_start(&viewer->background, SLOT_CAUSE, &kind, viewer->subject, asking);
}

static void add_of_whole_run(struct buffer *out, const char *sentence)
{
    buffer_add_text(out, "Whole run: ");
    if (isupper((unsigned char)sentence[0]) && islower((unsigned char)sentence[1])) {
        buffer_add_char(out, (char)tolower((unsigned char)*sentence++));
    }
    buffer_add_text(out, sentence);
}

void cause_add_to_stats(const struct viewer *viewer, struct page *page)
{
    const struct answer *answer =
        forecast_is_shown(viewer) ? &viewer->forecast.answer : &viewer->cause.answer;
    struct buffer sentence = {0};
    struct page_aside aside = {NULL, THEME_ACCENT, 1};
    if (background_busy(&viewer->background, SLOT_CAUSE)) {
        aside = (struct page_aside){"looking for the cause...", THEME_DIM, 1};
    } else if (answer->lines.count > 0) {
        (arrange_measures_all(viewer) ? buffer_add_text : add_of_whole_run)(&sentence,
                                                                            answer->lines.at[0]);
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

void cause_add_to_why(const struct viewer *viewer, struct page *page)
{
    const struct answer *whole = &viewer->cause.answer;
    if (forecast_is_shown(viewer) || whole->lines.count == 0 ||
        strcmp(cause_name(&page->answer), cause_name(whole)) == 0) {
        return;
    }
    struct buffer sentence = {0};
    add_of_whole_run(&sentence, whole->lines.at[0]);
    buffer_add_text(&sentence, " The part in view, taken alone, reads differently:");
    page_set_sentences(page, &(struct page_aside){sentence.bytes, THEME_ACCENT, 0});
    buffer_free(&sentence);
}

void cause_forget(struct viewer *viewer)
{
    background_cancel(&viewer->background, SLOT_CAUSE);
    answer_free(&viewer->cause.answer);
    viewer->cause = (struct cause){0};
}
