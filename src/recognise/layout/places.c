#include "recognise/layout/places.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "recognise/layout/process_groups.h"
#include "recognise/layout/stage_guess.h"
#include "recognise/layout/stages.h"

/* The larger of two, for fields of 32 bits. */
static int32_t larger(int32_t a, int64_t b)
{
    return (int32_t)quantity_max(a, quantity_min(b, INT32_MAX));
}

static void settle_world(struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        job->world_size = larger(job->world_size, job->ranks.at[i]->world_size);
    }
    if (job->world_size <= VECTOR_LAST(&job->ranks)->place.rank) {
        job->world_size = UNKNOWN;
    }
}

static bool apply_layout(struct job *job, const struct layout *layout, struct error *error)
{
    const int32_t size = layout_size(layout);
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        const char *file = rank_file(rank, 0);
        if (rank->world_size > 0 && rank->world_size != size) {
            return error_set(error, "--layout describes %d rank%s, but %s is from a job of %d",
                             size, text_plural((size_t)size), file, rank->world_size);
        }
        if (rank->place.rank >= size) {
            return error_set(error, "--layout describes %d rank%s, but %s holds rank %d", size,
                             text_plural((size_t)size), file, rank->place.rank);
        }
        rank->place = layout_place(layout, rank->place.rank);
    }
    job->world_size = size;
    job->pp_size = layout_axis_size(layout, AXIS_PP);
    return true;
}

/* The order of the axes is easy to get wrong, and then clocks are moved to fit it. */
static void check_layout(struct job *job, const struct shape *shapes)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        if (shapes[i].is_first == (place->pp_rank == 0 ? NO : YES)) {
            problems_note(&job->problems,
                          "--layout puts rank %d on stage %d, but it receives %s before its first "
                          "forward; the fastest-varying axis comes first",
                          place->rank, place->pp_rank, place->pp_rank == 0 ? "input" : "nothing");
            return;
        }
    }
}

static void fill(int32_t *coordinate, const struct process_group *group, const struct rank *rank)
{
    if (*coordinate == UNKNOWN) {
        *coordinate = process_groups_position(group, rank->place.rank);
    }
}

/* Returns the pipeline's size, where a file or a group gives it. */
static int32_t read_groups(struct job *job)
{
    int32_t size = UNKNOWN;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        const struct process_group *pipeline = process_groups_described(rank, AXIS_PP);
        size = larger(size, pipeline != NULL ? (int64_t)pipeline->members.count : rank->pp_size);
        fill(&rank->place.pp_rank, pipeline, rank);
        fill(&rank->place.dp_rank, process_groups_described(rank, AXIS_DP), rank);
        fill(&rank->place.cp_rank, process_groups_along(rank, AXIS_CP), rank);
        fill(&rank->place.tp_rank, process_groups_along(rank, AXIS_TP), rank);
        if (rank->place.pp_rank >= STAGE_LIMIT) {
            rank->place.pp_rank = UNKNOWN;
        }
    }
    return size > 0 && size <= STAGE_LIMIT ? size : UNKNOWN;
}

/* The size of the group that transfers use, if it is not just the whole job and every rank's
 * position in it agrees with what else is known; else UNKNOWN. */
static int32_t read_transfer_groups(struct job *job, const struct shape *shapes)
{
    int32_t size = UNKNOWN;
    int32_t *positions = memory_alloc(job->ranks.count, sizeof *positions);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct process_group *group = process_groups_used(rank, AXIS_PP);
        const int32_t at = positions[i] = process_groups_position(group, rank->place.rank);
        const int32_t count = at == UNKNOWN ? 0 : (int32_t)group->members.count;
        if (count < 2 || count == job->world_size || (i > 0 && count != size) ||
            (rank->place.pp_rank != UNKNOWN && rank->place.pp_rank != at) ||
            shapes[i].is_first != (at == 0 ? YES : NO) ||
            shapes[i].is_last == (at == count - 1 ? NO : YES)) {
            size = UNKNOWN;
            break;
        }
        size = count;
    }
    for (size_t i = 0; size != UNKNOWN && i < job->ranks.count; i++) {
        job->ranks.at[i]->place.pp_rank = positions[i];
    }
    free(positions);
    return size;
}

/* Sets the pipeline's size from what was found, or from the highest stage if none follows it. */
static void settle_size(struct job *job, const struct shape *shapes, int32_t size)
{
    int32_t highest = UNKNOWN;
    bool goes_on = false;
    bool unplaced = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        unplaced |= rank->place.pp_rank == UNKNOWN && shapes[i].has_forward;
        if (rank->place.pp_rank > highest) {
            highest = rank->place.pp_rank;
            goes_on = shapes[i].is_last == NO ||
                      (shapes[i].is_last == MAYBE && shapes[i].is_first != MAYBE &&
                       (highest == 0 ||
                        (job->world_size != UNKNOWN && job->world_size % (highest + 1) != 0)));
        }
    }
    const bool whole = (int64_t)job->ranks.count == job->world_size;
    if (size == UNKNOWN && (unplaced || (goes_on && !whole && job->pp_size <= highest + 1))) {
        job->pp_size = UNKNOWN;
        bool has_first = false;
        bool has_last = false;
        int32_t deepest = 0;
        for (size_t i = 0; i < job->ranks.count; i++) {
            has_first |= shapes[i].is_first != NO;
            has_last |= shapes[i].is_last != NO && shape_stages_left(&shapes[i]) <= 1;
            deepest = larger(deepest, shape_stages_left(&shapes[i]));
        }
        job->complete = whole || (unplaced && has_first && has_last &&
                                  (int64_t)job->ranks.count >= larger(deepest, 2));
        return;
    }
    job->pp_size = larger(larger(job->pp_size, size), quantity_max((int64_t)highest + 1, 1));
}

/* The replica of a rank whose tensor and context peers are numbered next to it, were the pipeline
 * the slowest-varying axis, or else the fastest. False if the ranks fit neither. */
static bool number_replicas(struct job *job, bool slowest)
{
    const int32_t width = job->world_size / job->pp_size;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        const int32_t stage = slowest ? place->rank / width : place->rank % job->pp_size;
        if (place->pp_rank != stage) {
            return false;
        }
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        const struct process_group *tensor = process_groups_along(rank, AXIS_TP);
        const struct process_group *context = process_groups_along(rank, AXIS_CP);
        const size_t peers = (tensor != NULL ? tensor->members.count : 1) *
                             (context != NULL ? context->members.count : 1);
        const int32_t within = slowest ? rank->place.rank % width : rank->place.rank / job->pp_size;
        if (rank->place.dp_rank == UNKNOWN && (tensor != NULL || rank->place.tp_rank <= 0)) {
            rank->place.dp_rank = (int32_t)((size_t)within / peers);
        }
    }
    return true;
}

/* Shards of an export, each made without the others, may have guessed the same replica. */
static void forget_clashing_replicas(struct job *job)
{
    struct map taken = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        map_put(&taken, layout_place_key(&job->ranks.at[i]->place), 0);
    }
    for (size_t i = 0; taken.count < job->ranks.count && i < job->ranks.count; i++) {
        if (job->ranks.at[i]->has_summary) {
            job->ranks.at[i]->place.dp_rank = UNKNOWN;
        }
    }
    map_free(&taken);
}

static void settle_replicas(struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        struct place *place = &rank->place;
        if (rank->kind == RANK_OF_JOB || place->pp_rank != UNKNOWN) {
            place->pp_rank = job->pp_size == 1 ? 0 : place->pp_rank;
            place->tp_rank = larger(place->tp_rank, 0);
            place->cp_rank = larger(place->cp_rank, 0);
        }
    }
    forget_clashing_replicas(job);
    if (job->pp_size > 0 && job->world_size > (int64_t)job->ranks.count &&
        job->world_size % job->pp_size == 0 && !number_replicas(job, true)) {
        number_replicas(job, false);
    }
    struct map latest = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct place *place = &job->ranks.at[i]->place;
        struct place column = *place;
        column.dp_rank = UNKNOWN;
        const uint64_t key = layout_place_key(&column);
        if (place->pp_rank != UNKNOWN && place->dp_rank == UNKNOWN) {
            const size_t before = map_get(&latest, key);
            place->dp_rank = before == MAP_ABSENT ? 0 : larger(0, (int64_t)before + 1);
        }
        if (place->dp_rank >= 0) {
            map_put(&latest, key, (size_t)place->dp_rank);
        }
    }
    map_free(&latest);
}

static void find_missing_stages(struct job *job)
{
    int32_t size = job->pp_size;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        if (rank->place.pp_rank == UNKNOWN && rank->busy_from >= BUSY_INFERRED) {
            job->complete &= job->pp_size <= (int64_t)job->ranks.count;
            return;
        }
        size = larger(size, (int64_t)rank->place.pp_rank + 1);
    }
    bool *present = memory_alloc((size_t)larger(size, 1), sizeof *present);
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (job->ranks.at[i]->place.pp_rank != UNKNOWN) {
            present[job->ranks.at[i]->place.pp_rank] = true;
        }
    }
    for (int32_t stage = 0; size > 1 && stage < size; stage++) {
        if (!present[stage]) {
            VECTOR_PUSH(&job->missing_stages, stage);
            job->complete = false;
        }
    }
    free(present);
}

static void note_partial_job(struct job *job)
{
    struct buffer text = {0};
    const struct rank *highest = VECTOR_LAST(&job->ranks);
    /* A simulator's row may stand for several ranks, so gaps in its numbers show nothing. */
    const bool is_estimate = job->world_size == UNKNOWN && highest->busy_from >= BUSY_INFERRED &&
                             (job->nature == JOB_MEASURED || job->is_choice);
    const int64_t size = is_estimate ? (int64_t)highest->place.rank + 1 : job->world_size;
    if (size > (int64_t)job->ranks.count) {
        buffer_format(&text, "%zu of %s%lld ranks %s loaded", job->ranks.count,
                      is_estimate ? "at least " : "", (long long)size,
                      job->ranks.count == 1 ? "is" : "are");
    }
    if (!job->complete) {
        buffer_add_text(&text, text.length > 0 ? "; " : "");
        job_describe_missing_stages(&text, job);
        buffer_add_text(&text, ", so the bubble is a lower bound");
    } else if (text.length > 0 && job->pp_size == 1 && highest->busy_from >= BUSY_INFERRED) {
        buffer_add_text(&text, "; if the others hold other stages, the bubble is a lower bound");
    }
    if (text.length > 0) {
        problems_note(&job->problems, "%s", buffer_text(&text));
    }
    buffer_free(&text);
}

static void work_out_places(struct job *job, const struct shape *shapes)
{
    /* The workers of a task graph have no stages unless it gives them. */
    const struct rank *first = job->ranks.at[0];
    int32_t size =
        first->kind == RANK_WORKER && first->place.pp_rank == UNKNOWN ? 1 : read_groups(job);
    const int32_t labelled_size = stages_place_ranks(job);
    size = size != UNKNOWN ? size : labelled_size;
    size = size != UNKNOWN ? size : read_transfer_groups(job, shapes);
    settle_size(job, shapes, stage_guess(job, shapes, size));
    settle_replicas(job);
}

bool places_settle(struct job *job, const struct layout *layout, struct error *error)
{
    settle_world(job);
    if (layout->count > 0 && !apply_layout(job, layout, error)) {
        return false;
    }
    struct shape *shapes = shape_of_ranks(job);
    if (layout->count > 0) {
        check_layout(job, shapes);
    } else {
        work_out_places(job, shapes);
    }
    free(shapes);
    find_missing_stages(job);
    note_partial_job(job);
    return true;
}
