#include "recognise/layout/numbers.h"

#include "base/memory.h"
#include "base/quantity.h"

/* Two ranks' steps are one if they share over half of the longer: no step can do so with two. */
#define SAME_STEP_DIVISOR 2

static int compare_ranks(const void *a, const void *b)
{
    const struct rank *const *left = a;
    const struct rank *const *right = b;
    return COMPARE((*left)->place.rank, (*right)->place.rank);
}

/* Loading has left out second copies of a rank, so two that claim one number are different ones. */
static bool claim_numbers(struct job *job, struct map *taken)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        if (rank->place.rank == UNKNOWN) {
            continue;
        }
        if (map_get(taken, (uint32_t)rank->place.rank) != MAP_ABSENT) {
            if (rank->kind != RANK_PROCESS) {
                problems_note(&job->problems,
                              "different parts of the job all claim to be rank %d, so the ranks "
                              "are numbered afresh",
                              rank->place.rank);
            }
            return false;
        }
        map_put(taken, (uint32_t)rank->place.rank, 0);
    }
    return true;
}

static bool is_told(const struct place *place)
{
    return place->pp_rank != UNKNOWN || place->dp_rank != UNKNOWN || place->tp_rank != UNKNOWN ||
           place->cp_rank != UNKNOWN;
}

/* Where each rank is, as far as its file and labels tell. A stage's k-th rank is replica k where
 * nothing says otherwise. */
static struct place *told_places(const struct job *job)
{
    struct place *places = memory_alloc(job->ranks.count, sizeof *places);
    struct map seen = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        places[i] = job->ranks.at[i]->place;
        if (places[i].pp_rank == UNKNOWN) {
            places[i].pp_rank = rank_lowest_stage(job->ranks.at[i]);
        }
        if (is_told(&places[i]) && places[i].dp_rank == UNKNOWN) {
            const uint64_t key = layout_place_key(&places[i]);
            const size_t before = map_get(&seen, key);
            places[i].dp_rank = before == MAP_ABSENT ? 0 : (int32_t)before + 1;
            map_put(&seen, key, (size_t)places[i].dp_rank);
        }
    }
    map_free(&seen);
    return places;
}

/* The smallest layout, in the usual order of axes, that holds the places. False if too large. */
static bool cover_places(const struct place *places, size_t count, struct layout *layout)
{
    int64_t sizes[AXIS_COUNT] = {1, 1, 1, 1};
    for (size_t i = 0; i < count; i++) {
        sizes[AXIS_TP] = quantity_max(sizes[AXIS_TP], (int64_t)places[i].tp_rank + 1);
        sizes[AXIS_CP] = quantity_max(sizes[AXIS_CP], (int64_t)places[i].cp_rank + 1);
        sizes[AXIS_DP] = quantity_max(sizes[AXIS_DP], (int64_t)places[i].dp_rank + 1);
        sizes[AXIS_PP] = quantity_max(sizes[AXIS_PP], (int64_t)places[i].pp_rank + 1);
    }
    for (enum layout_axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (sizes[axis] > LAYOUT_MOST_RANKS / layout_size(layout)) {
            return false;
        }
        layout->axes[layout->count] = axis;
        layout->sizes[layout->count++] = (int32_t)sizes[axis];
    }
    return true;
}

static void number_by_place(struct job *job, struct layout layout, struct map *taken)
{
    struct place *places = told_places(job);
    const bool usable = layout.count > 0 || cover_places(places, job->ranks.count, &layout);
    bool used = false;
    for (size_t i = 0; usable && i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        if (rank->place.rank != UNKNOWN || !is_told(&places[i])) {
            continue;
        }
        const int32_t number = layout_rank(&layout, &places[i]);
        if (number != UNKNOWN && map_get(taken, (uint32_t)number) == MAP_ABSENT) {
            rank->place.rank = number;
            map_put(taken, (uint32_t)number, 0);
            used = true;
        }
    }
    if (used && job->ranks.count > 1) {
        problems_note(&job->problems,
                      "the files give no global ranks, so ranks are numbered by stage and replica");
    }
    free(places);
}

static void number_by_order(struct job *job, struct map *taken)
{
    uint32_t next = 0;
    size_t guessed = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        if (rank->place.rank == UNKNOWN) {
            while (map_get(taken, next) != MAP_ABSENT) {
                next++;
            }
            rank->place.rank = (int32_t)next++;
            /* A device's row or a role's rank goes by its label, and has a note already. */
            guessed += rank->kind != RANK_PROCESS && rank->label == NAME_EMPTY;
        }
    }
    if (guessed > 0 && job->ranks.count > 1) {
        problems_note(&job->problems,
                      "%zu rank%s numbered in the order of the file names, since neither name nor "
                      "header gives a number; --pattern can",
                      guessed, guessed == 1 ? " is" : "s are");
    }
}

bool numbers_give_ranks(struct job *job, const struct layout *layout)
{
    bool numbered = true;
    for (size_t i = 0; i < job->ranks.count; i++) {
        numbered &= job->ranks.at[i]->place.rank != UNKNOWN;
    }
    struct map taken = {0};
    if (!claim_numbers(job, &taken)) {
        map_free(&taken);
        for (size_t i = 0; i < job->ranks.count; i++) {
            job->ranks.at[i]->place.rank = UNKNOWN;
        }
    }
    if (taken.count < job->ranks.count) {
        number_by_place(job, *layout, &taken);
        number_by_order(job, &taken);
    }
    map_free(&taken);
    VECTOR_SORT(&job->ranks, compare_ranks);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const int32_t pp_rank = job->ranks.at[i]->place.pp_rank;
        if (pp_rank >= quantity_max(job->pp_size, 1) && pp_rank < STAGE_LIMIT) {
            job->pp_size = pp_rank + 1;
        }
    }
    return numbered;
}

bool numbers_choose_ranks(struct job *job, const struct rank_choice *choice, bool numbered,
                          struct error *error)
{
    bool sized = false;
    int32_t highest = choice->highest_skipped;
    for (size_t i = 0; i < job->ranks.count; i++) {
        sized |= job->ranks.at[i]->world_size != UNKNOWN;
        highest = (int32_t)quantity_max(highest, job->ranks.at[i]->place.rank);
    }
    size_t kept = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        /* Files that name no ranks were all read, so the highest stage among them is the last. */
        if (!numbered && rank->pp_size == UNKNOWN) {
            rank->pp_size = job->pp_size;
        }
        if (choice->wants(choice->context, rank->place.rank)) {
            job->ranks.at[kept++] = rank;
        } else {
            VECTOR_PUSH(&job->unchosen, rank);
        }
    }
    job->ranks.count = kept;
    if (!sized && highest < INT32_MAX) {
        job->world_size = highest + 1;
    }
    return kept > 0 ||
           error_set(error, "%s: holds none of the ranks that --ranks names; its last is %d",
                     job->title, highest);
}

static bool is_same_step(struct interval a, struct interval b)
{
    return interval_length(interval_clip(a, b)) >
           quantity_max(interval_length(a), interval_length(b)) / SAME_STEP_DIVISOR;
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
            !is_same_step(own->extent, other->extent)) {
            return 0;
        }
        shift = other->number - own->number;
    }
    return shift;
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

void numbers_line_up_steps(struct job *job)
{
    const struct rank *model = job->ranks.at[0];
    bool shifted = false;
    bool noted = false;
    for (size_t i = 1; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        const int64_t shift = find_shift(model, rank);
        if (shift != 0) {
            rank_shift_steps(rank, shift);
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
