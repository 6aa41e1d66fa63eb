#include "recognise/layout/stages.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/layout/interleaved.h"
#include "recognise/layout/shape.h"
#include "recognise/rank/microbatches.h"

struct held {
    VECTOR_FIELDS(int32_t); /* a rank's stages, rising */
};

/* Which ways of dealing stages to ranks fit every rank that holds several. */
struct dealing {
    size_t chunks;     /* 0 if no rank holds several */
    int64_t loop_size; /* rank r holds r, r + size, ...; 0 if that does not fit */
    int64_t v_size;    /* rank r holds r and 2 size - 1 - r; 0 if that does not fit */
    bool in_blocks;    /* each rank holds a run of neighbours */
};

static void find_held(const struct rank *rank, struct held *held)
{
    held->count = 0;
    for (size_t i = 0; i < rank->items.count; i++) {
        const int32_t stage = rank->items.at[i].work.stage;
        const bool repeats = (held->count > 0 && VECTOR_LAST(held) == stage) ||
                             (held->count > 1 && held->at[held->count - 2] == stage);
        if (stage >= 0 && stage < STAGE_LIMIT && !repeats) {
            VECTOR_PUSH(held, stage);
        }
    }
    VECTOR_SORT(held, vector_compare_int32);
    size_t kept = 0;
    for (size_t i = 0; i < held->count; i++) {
        if (i == 0 || held->at[i] != held->at[kept - 1]) {
            held->at[kept++] = held->at[i];
        }
    }
    held->count = kept;
}

static void narrow_dealing(struct dealing *dealing, const struct held *held)
{
    const int64_t first = held->at[0];
    const int64_t second = held->at[1];
    const int64_t count = (int64_t)held->count;
    const bool loops =
        first < second - first && VECTOR_LAST(held) == first + (count - 1) * (second - first);
    const struct dealing own = {.chunks = held->count,
                                .loop_size = loops ? second - first : 0,
                                .v_size = (first + second) % 2 == 1 ? (first + second + 1) / 2 : 0,
                                .in_blocks =
                                    first % count == 0 && VECTOR_LAST(held) == first + count - 1};
    if (dealing->chunks == 0) {
        *dealing = own;
    }
    dealing->loop_size = dealing->loop_size == own.loop_size ? own.loop_size : 0;
    dealing->v_size = dealing->v_size == own.v_size && !(loops && count > 2) ? own.v_size : 0;
    dealing->in_blocks &= own.in_blocks && dealing->chunks == own.chunks;
}

/* In DualPipe a rank holds two stages, as in a V, but of two copies of the model, which
 * microbatches enter from opposite ends. Returns the stage that the first of them take, or UNKNOWN
 * if the rank's stages share microbatches. */
static int32_t stage_in_first_copy(const struct rank *rank, const struct held *held)
{
    if (held->count != 2) {
        return UNKNOWN;
    }
    int32_t lowest[2] = {INT32_MAX, INT32_MAX};
    int32_t highest[2] = {UNKNOWN, UNKNOWN};
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work *work = &rank->items.at[i].work;
        const size_t which = work->stage != held->at[0];
        lowest[which] = (int32_t)quantity_min(lowest[which], work->microbatch);
        highest[which] = (int32_t)quantity_max(highest[which], work->microbatch);
    }
    const size_t first = lowest[1] < lowest[0];
    const bool apart = lowest[first] == 0 && highest[first] < lowest[1 - first];
    return apart ? held->at[first] : UNKNOWN;
}

static bool divides_world(const struct job *job, int64_t size)
{
    return size > 0 && (job->world_size == UNKNOWN || job->world_size % size == 0);
}

int32_t stages_place_ranks(struct job *job)
{
    struct held held = {0};
    struct dealing dealing = {0};
    int32_t *lowest = memory_alloc(job->ranks.count, sizeof *lowest);
    bool mirrored = true;
    for (size_t i = 0; i < job->ranks.count; i++) {
        find_held(job->ranks.at[i], &held);
        lowest[i] = held.count > 0 ? held.at[0] : UNKNOWN;
        mirrored = mirrored && stage_in_first_copy(job->ranks.at[i], &held) != UNKNOWN;
        if (held.count > 1) {
            narrow_dealing(&dealing, &held);
        }
    }
    if (mirrored && divides_world(job, 2 * dealing.v_size)) {
        dealing = (struct dealing){.v_size = 2 * dealing.v_size};
        for (size_t i = 0; i < job->ranks.count; i++) {
            find_held(job->ranks.at[i], &held);
            lowest[i] = stage_in_first_copy(job->ranks.at[i], &held);
        }
    }
    const bool loop = divides_world(job, dealing.loop_size);
    const bool v = divides_world(job, dealing.v_size);
    const int32_t block = dealing.in_blocks && !loop && !v ? (int32_t)dealing.chunks : 1;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct place *place = &job->ranks.at[i]->place;
        if (place->pp_rank == UNKNOWN && lowest[i] != UNKNOWN) {
            place->pp_rank = lowest[i] / block;
        }
    }
    free(lowest);
    VECTOR_FREE(&held);
    if (loop != v || (loop && dealing.loop_size == dealing.v_size)) {
        return (int32_t)(loop ? dealing.loop_size : dealing.v_size);
    }
    return UNKNOWN;
}

/* The time from a rank's first forward of its second chunk to the first backward of that chunk. */
static int64_t second_chunk_turnaround(const struct rank *rank)
{
    int64_t forward_end_ns = INT64_MIN;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (item->work.chunk > 1) {
            break;
        }
        if (item->work.chunk == 1 && item->work.kind == WORK_FORWARD) {
            forward_end_ns = forward_end_ns == INT64_MIN ? item->end_ns : forward_end_ns;
        } else if (item->work.chunk == 1 && forward_end_ns != INT64_MIN) {
            return quantity_max(item->start_ns - forward_end_ns, 0);
        }
    }
    return UNKNOWN;
}

/* The model's last stage turns round soonest. In a V it is on the first rank, not the last. */
static bool chunks_form_v(const struct job *job)
{
    const struct rank *first = NULL;
    const struct rank *last = NULL;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        if (rank->place.pp_rank != UNKNOWN) {
            first = first == NULL || rank->place.pp_rank < first->place.pp_rank ? rank : first;
            last = last == NULL || rank->place.pp_rank > last->place.pp_rank ? rank : last;
        }
    }
    if (first == NULL) {
        return false;
    }
    const int64_t on_first_ns = second_chunk_turnaround(first);
    return on_first_ns != UNKNOWN && on_first_ns < second_chunk_turnaround(last);
}

static int32_t stage_of_chunk(const struct job *job, int32_t pp_rank, int32_t chunk, bool v)
{
    if (pp_rank == UNKNOWN || chunk <= 0) {
        return pp_rank;
    }
    const int64_t size = job->pp_size;
    const int64_t stage = v ? 2 * size - 1 - pp_rank : chunk * size + pp_rank;
    return size == UNKNOWN || stage >= STAGE_LIMIT ? UNKNOWN : (int32_t)stage;
}

struct filling {
    const struct job *job;
    bool v;
};

static void fill_rank(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct filling *filling = context;
    struct rank *rank = filling->job->ranks.at[index];
    int64_t chunks = quantity_max(rank->chunks, 1);
    for (size_t i = 0; i < rank->items.count; i++) {
        struct work *work = &rank->items.at[i].work;
        if (work->stage == UNKNOWN && rank->numbering != NUMBERING_INTERLEAVED) {
            work->stage =
                stage_of_chunk(filling->job, rank->place.pp_rank, work->chunk, filling->v);
            if (work->kind == WORK_OVERLAPPED && rank->numbering == NUMBERING_BY_ORDER) {
                work->backward_stage = work->stage;
            }
        }
    }
    struct held held = {0};
    find_held(rank, &held);
    for (size_t i = 0; held.count > 0 && i < rank->items.count; i++) {
        struct work *work = &rank->items.at[i].work;
        if (work->chunk == UNKNOWN) {
            const int32_t *at =
                bsearch(&work->stage, held.at, held.count, sizeof *held.at, vector_compare_int32);
            work->chunk = at == NULL ? UNKNOWN : (int32_t)(at - held.at);
        }
    }
    if (held.count > 0) {
        rank->chunks = (int32_t)quantity_max(chunks, (int64_t)held.count);
    }
    VECTOR_FREE(&held);
}

/* The most forwards that the rank runs before a step's first backward, in the steps that order
 * numbered and that run more forwards after it; or UNKNOWN. */
static int64_t longest_warm_up(const struct rank *rank)
{
    int64_t longest = UNKNOWN;
    int64_t forwards = 0;
    bool warming_up = true;
    for (size_t i = 0; i < rank->items.count && rank->numbering == NUMBERING_BY_ORDER; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (i > 0 && item->step != item[-1].step) {
            forwards = 0;
            warming_up = true;
        }
        if (item->work.microbatch == UNKNOWN) {
            continue;
        }
        if (work_runs_forward(item->work.kind) && warming_up) {
            forwards++;
        } else if (work_runs_forward(item->work.kind) && item->work.microbatch >= forwards) {
            longest = quantity_max(longest, forwards);
        }
        warming_up &= item->work.kind == WORK_FORWARD;
    }
    return longest;
}

/* Where all forwards come first, only autograd's numbers show interleaving: the backwards begin
 * with the last of some equal runs of forwards, and take it from its start. */
static bool undoes_by_chunk(const struct rank *rank)
{
    const struct work_item *items = rank->items.at;
    size_t first = 0;
    while (first < rank->items.count && !work_runs_backward(items[first].work.kind)) {
        first++;
    }
    if (first + 1 >= rank->items.count || items[first].undoes <= 0) {
        return false;
    }
    const int64_t forwards = (int64_t)first + work_runs_forward(items[first].work.kind);
    const int64_t run = forwards - items[first].undoes;
    return run > 1 && forwards % run == 0 && items[first + 1].undoes == items[first].undoes + 1;
}

/* With one stage to a rank, a schedule runs either all its forwards before the first backward, or
 * no more than the pipeline has stages; with several, every rank runs more. That outweighs uneven
 * sends, which lost kernels cause too. */
static bool seems_interleaved(const struct job *job)
{
    int32_t most_stages = job->pp_size > 1 ? job->pp_size : INT32_MAX;
    if (job->world_size > 1 && job->world_size < most_stages) {
        most_stages = job->world_size;
    }
    bool suspected = false;
    bool ruled_out = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const int64_t warm_up = longest_warm_up(job->ranks.at[i]);
        if (warm_up > most_stages) {
            return true;
        }
        const enum numbering numbering = job->ranks.at[i]->numbering;
        suspected |= numbering == NUMBERING_INTERLEAVED ||
                     (numbering == NUMBERING_BY_ORDER && undoes_by_chunk(job->ranks.at[i]));
        ruled_out |= warm_up != UNKNOWN && warm_up <= job->pp_size;
    }
    return suspected && !ruled_out;
}

/* Takes back the numbers that order gave on the belief that the rank holds one stage. */
static void withdraw_numbers(struct rank *rank)
{
    const bool by_order = rank->numbering != NUMBERING_LABELLED;
    for (size_t i = 0; i < rank->items.count; i++) {
        struct work *work = &rank->items.at[i].work;
        if (by_order && rank->chunks <= 1) {
            const enum work_kind kind = work->kind;
            *work = WORK_UNKNOWN;
            work->kind = kind;
        }
        if (by_order || (work->stage == UNKNOWN && work->microbatch == UNKNOWN)) {
            rank->numbering = NUMBERING_INTERLEAVED;
        }
    }
}

static void number_interleaved(struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        withdraw_numbers(job->ranks.at[i]);
    }
    interleaved_number_items(job);
    size_t numbered = 0;
    size_t unnumbered = 0;
    int32_t chunks = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->items.count && rank->numbering == NUMBERING_INTERLEAVED; j++) {
            ++*(rank->items.at[j].work.microbatch == UNKNOWN ? &unnumbered : &numbered);
        }
        chunks = (int32_t)quantity_max(chunks, rank->chunks);
    }
    if (numbered > 0) {
        problems_note(&job->problems,
                      "stages and microbatch numbers are not in the trace, and come from the "
                      "interleaved schedule with %d stages to a rank, whose order the work follows",
                      chunks);
    }
    if (unnumbered > 0) {
        problems_note(&job->problems,
                      "%sforwards and backwards have no microbatch numbers: ranks seem to hold "
                      "several stages each, as in an interleaved schedule, and their order does "
                      "not tell those apart; it helps to load the first and the last rank",
                      numbered > 0 ? "some " : "");
    }
}

static size_t count_items(const struct rank *rank, int64_t step)
{
    size_t count = 0;
    for (struct item_walk walk = rank_walk_step(rank, step); rank_next_item(&walk) != NULL;) {
        count++;
    }
    return count;
}

/* Order miscounts where whole microbatches are lost, which shows as less work than another rank's.
 * `most` remembers, by step, the most items that a rank has. */
static bool withdraw_miscounted(const struct job *job, struct rank *rank, struct map *most)
{
    bool any = false;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const int64_t step = rank->steps.at[i].number;
        if (!shape_lost_kernels(rank, &rank->steps.at[i])) {
            continue;
        }
        if (map_get(most, (uint64_t)step) == MAP_ABSENT) {
            int64_t count = 0;
            for (size_t j = 0; j < job->ranks.count; j++) {
                count = quantity_max(count, (int64_t)count_items(job->ranks.at[j], step));
            }
            map_put(most, (uint64_t)step, (size_t)count);
        }
        if (count_items(rank, step) < map_get(most, (uint64_t)step)) {
            struct item_walk walk = rank_walk_step(rank, step);
            for (const struct work_item *item; (item = rank_next_item(&walk)) != NULL;) {
                struct work *work = &rank->items.at[item - rank->items.at].work;
                any |= work->microbatch != UNKNOWN;
                work->microbatch = work->backward_microbatch = UNKNOWN;
            }
        }
    }
    return any;
}

/* Alone, a middle rank of an interleaved run looks like one of a deeper pipeline, so the numbers
 * that order gave stand only once the job has been seen. */
static void check_microbatches(struct job *job)
{
    if (seems_interleaved(job)) {
        number_interleaved(job);
        return;
    }
    struct map most = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        if (rank->numbering == NUMBERING_LABELLED) {
            continue;
        }
        problems_note(&job->problems, BY_ORDER_NOTE);
        if (withdraw_miscounted(job, rank, &most) || rank->numbering == NUMBERING_INTERLEAVED) {
            problems_note(&job->problems, "some work items have no microbatch numbers, since some "
                                          "of their step's work or transfers is missing");
        }
        rank->numbering = NUMBERING_BY_ORDER;
    }
    map_free(&most);
}

void stages_number_items(struct job *job)
{
    check_microbatches(job);
    job_each_rank(job, fill_rank, &(struct filling){job, chunks_form_v(job)});
}
