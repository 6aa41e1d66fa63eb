#include "recognise/layout/numbering.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/layout/layout.h"
#include "recognise/layout/shape.h"

static int compare_ranks(const void *a, const void *b)
{
    const struct rank *const *left = a;
    const struct rank *const *right = b;
    return COMPARE((*left)->place.rank, (*right)->place.rank);
}

/* Whether two claimants of one number are plainly not the same process. */
static bool are_distinct(const struct rank *a, const struct rank *b)
{
    return a->kind == RANK_PROCESS || b->kind == RANK_PROCESS ||
           known_to_differ(a->place.pp_rank, b->place.pp_rank) ||
           known_to_differ(a->place.dp_rank, b->place.dp_rank) ||
           known_to_differ(a->place.tp_rank, b->place.tp_rank) ||
           known_to_differ(a->place.cp_rank, b->place.cp_rank) ||
           known_to_differ(shape_lowest_stage(a), shape_lowest_stage(b));
}

/* Frees each rank that repeats an earlier one. True if distinct ranks share a number. */
static bool drop_duplicates(struct job *job)
{
    struct map claimed = {0};
    bool clash = false;
    size_t kept = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        const int32_t number = rank->place.rank;
        const size_t earlier = number == UNKNOWN ? MAP_ABSENT : map_get(&claimed, (uint32_t)number);
        if (earlier != MAP_ABSENT && !are_distinct(job->ranks.at[earlier], rank)) {
            const struct rank *first = job->ranks.at[earlier];
            problems_add(&job->problems, PROBLEM_DUPLICATE_RANK, rank_file(rank, 0),
                         PROBLEM_NO_OFFSET, 1, "rank %d is already in %s, so this copy is left out",
                         number, rank_file(first, 0));
            rank_free(rank);
            continue;
        }
        if (earlier != MAP_ABSENT && !clash && rank->kind != RANK_PROCESS) {
            problems_note(&job->problems,
                          "different parts of the job all claim to be rank %d, so the ranks are "
                          "numbered afresh",
                          number);
        }
        clash |= earlier != MAP_ABSENT;
        if (number != UNKNOWN) {
            map_put(&claimed, (uint32_t)number, kept);
        }
        job->ranks.at[kept++] = rank;
    }
    job->ranks.count = kept;
    map_free(&claimed);
    return clash;
}

/* Where a rank without a number is, as far as its file and labels tell. */
static struct place told_place(const struct rank *rank)
{
    struct place place = rank->place;
    if (place.pp_rank == UNKNOWN) {
        place.pp_rank = shape_lowest_stage(rank);
    }
    return place;
}

static bool is_told(const struct place *place)
{
    return place->pp_rank != UNKNOWN || place->dp_rank != UNKNOWN || place->tp_rank != UNKNOWN ||
           place->cp_rank != UNKNOWN;
}

/* Every rank's told place; a stage's k-th rank is replica k where nothing says otherwise. */
static struct place *told_places(const struct job *job)
{
    struct place *places = memory_alloc(job->ranks.count, sizeof *places);
    struct map seen = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        places[i] = told_place(job->ranks.at[i]);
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
            guessed += rank->kind != RANK_PROCESS;
        }
    }
    if (guessed > 0 && job->ranks.count > 1) {
        problems_note(&job->problems,
                      "%zu rank%s numbered in the order of the file names, since neither name nor "
                      "header gives a number; --pattern can",
                      guessed, guessed == 1 ? " is" : "s are");
    }
}

void recognise_numbers(struct job *job, const struct job_options *options)
{
    const bool clash = drop_duplicates(job);
    struct map taken = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        if (clash) {
            rank->place.rank = UNKNOWN;
        } else if (rank->place.rank != UNKNOWN) {
            map_put(&taken, (uint32_t)rank->place.rank, 0);
        }
        /* The caller may drop ranks next, so what they show of the pipeline's size is kept now. */
        const int64_t least_size = (int64_t)rank->place.pp_rank + 1;
        if (least_size > quantity_max(job->pp_size, 1) && least_size <= LAYOUT_MOST_STAGES) {
            job->pp_size = (int32_t)least_size;
        }
    }
    if (taken.count < job->ranks.count) {
        number_by_place(job, options->layout, &taken);
        number_by_order(job, &taken);
    }
    map_free(&taken);
    VECTOR_SORT(&job->ranks, compare_ranks);
}
