#include "recognise/layout/step_numbers.h"

#include "base/quantity.h"

static bool mostly_overlap(struct interval a, struct interval b)
{
    return interval_length(interval_clip(a, b)) >
           quantity_max(interval_length(a), interval_length(b)) / 2;
}

/* What to add to the rank's numbers to make them the model's; 0 if its steps are other ones. */
static int64_t find_shift(const struct rank *model, const struct rank *rank)
{
    if (rank->steps.count != model->steps.count || rank->steps.count == 0 ||
        rank->time_base != TIME_SHARED || model->time_base != TIME_SHARED) {
        return 0;
    }
    int64_t shift = 0;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct rank_step *own = &rank->steps.at[i];
        const struct rank_step *other = &model->steps.at[i];
        if (own->number < 0 || other->number < 0 ||
            (i > 0 && shift != other->number - own->number) ||
            !mostly_overlap(own->extent, other->extent)) {
            return 0;
        }
        shift = other->number - own->number;
    }
    return shift;
}

static void renumber(struct rank *rank, int64_t shift)
{
    for (size_t i = 0; i < rank->steps.count; i++) {
        rank->steps.at[i].number += shift;
    }
    for (size_t i = 0; i < rank->items.count; i++) {
        rank->items.at[i].step = quantity_add(rank->items.at[i].step, shift);
    }
    for (size_t i = 0; i < rank->calls.count; i++) {
        rank->calls.at[i].step = quantity_add(rank->calls.at[i].step, shift);
    }
}

/* The first step in which one rank works and the other was not recorded, or NULL. */
static const struct rank_step *first_lacked(const struct rank *has, const struct rank *lacks)
{
    for (size_t i = 0; i < has->steps.count; i++) {
        if (has->steps.at[i].busy.count > 0 &&
            rank_find_step(lacks, has->steps.at[i].number) == NULL) {
            return &has->steps.at[i];
        }
    }
    return NULL;
}

static bool note_lack(struct job *job, const struct rank *has, const struct rank *lacks)
{
    const struct rank_step *step = has->kind == RANK_PROCESS ? NULL : first_lacked(has, lacks);
    if (step != NULL) {
        problems_note(&job->problems,
                      "the ranks were not recorded over the same steps: rank %d has step %lld and "
                      "rank %d does not; --step picks common ones",
                      has->place.rank, (long long)step->number, lacks->place.rank);
    }
    return step != NULL;
}

void step_numbers_line_up(struct job *job)
{
    const struct rank *model = job->ranks.at[0];
    bool shifted = false;
    bool noted = false;
    for (size_t i = 1; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        const int64_t shift = find_shift(model, rank);
        if (shift != 0) {
            renumber(rank, shift);
            shifted = true;
        }
        noted = noted || note_lack(job, model, rank) || note_lack(job, rank, model);
    }
    if (shifted) {
        problems_note(&job->problems,
                      "the ranks number the same steps differently, so all take rank %d's numbers",
                      model->place.rank);
    }
}
