#include "recognise/layout/interleaved.h"

#include "base/quantity.h"
#include "recognise/layout/shape.h"

/* A microbatch passes each later stage twice before its gradient is back, so a rank runs this many
 * more forwards ahead than the next one does. */
#define AHEAD_PER_STAGE 2

/* A step may have a send or two beside the schedule's, such as that of the loss. */
#define MOST_STRAY_SENDS 2

/* What one rank did in one step, where that is forwards, then one of each in turn, then backwards.
 */
struct step_shape {
    struct rank *rank;
    int64_t turns; /* forwards, and as many backwards */
    int64_t ahead; /* forwards before the first that is followed by a backward */
    bool in_pairs; /* those two run as one, which takes one more forward ahead */
    int64_t sends; /* or UNKNOWN if some call hides its direction, or may be lost */
    int64_t calls; /* its sends, receives and batches */
};

struct step_shapes {
    VECTOR_FIELDS(struct step_shape);
};

struct order {
    int64_t size; /* of the pipeline */
    int64_t chunks;
    int64_t microbatches;
    int64_t round_size;
};

struct turn {
    int32_t chunk; /* counted from the last for a backward */
    int32_t microbatch;
};

static void count_transfers(const struct rank *rank, const struct rank_step *step,
                            struct step_shape *seen)
{
    size_t i = 0;
    BISECT(i, rank->calls.count, rank->calls.at[i].posted_ns < step->extent.start_ns);
    bool hidden = shape_lost_kernels(rank, step);
    for (; i < rank->calls.count && rank->calls.at[i].posted_ns <= step->extent.end_ns; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->step != step->number || !call_kind_is_transfer(call->kind)) {
            continue;
        }
        seen->calls++;
        hidden |= call->move_count == 0;
        for (size_t j = 0; j < call->move_count; j++) {
            seen->sends += call->moves[j].sends;
        }
    }
    seen->sends = hidden || seen->sends == 0 ? UNKNOWN : seen->sends;
}

/* False if the step has another shape, as when some of its work was lost. */
static bool observe(struct rank *rank, const struct rank_step *step, struct step_shape *seen)
{
    *seen = (struct step_shape){.rank = rank, .ahead = UNKNOWN};
    int64_t backwards = 0;
    struct item_walk walk = rank_walk_step(rank, step->number);
    for (const struct work_item *item; (item = rank_next_item(&walk)) != NULL;) {
        const enum work_kind kind = item->work.kind;
        if (item->work.stage != UNKNOWN || item->work.chunk != UNKNOWN ||
            item->work.microbatch != UNKNOWN ||
            !(work_runs_forward(kind) || work_runs_backward(kind)) ||
            (work_runs_forward(kind) && backwards > 0 && seen->turns != seen->ahead + backwards)) {
            return false;
        }
        seen->turns += work_runs_forward(kind);
        seen->in_pairs |= kind == WORK_OVERLAPPED;
        if (work_runs_backward(kind) && backwards++ == 0) {
            seen->ahead = seen->turns - 1;
        }
    }
    count_transfers(rank, step, seen);
    return backwards > 0 && backwards == seen->turns;
}

static struct turn turn_at(const struct order *order, int64_t index)
{
    const int64_t first = index / (order->round_size * order->chunks) * order->round_size;
    const int64_t width = quantity_min(order->round_size, order->microbatches - first);
    const int64_t within = index - first * order->chunks;
    return (struct turn){(int32_t)(within / width), (int32_t)(first + within % width)};
}

static bool undoes_fit(const struct order *order, const struct rank *rank, int64_t step)
{
    int64_t backwards = 0;
    struct item_walk walk = rank_walk_step(rank, step);
    for (const struct work_item *item; (item = rank_next_item(&walk)) != NULL;) {
        if (work_runs_backward(item->work.kind) && item->undoes != UNKNOWN) {
            const struct turn own = turn_at(order, backwards);
            const struct turn undone =
                turn_at(order, item->undoes % (order->chunks * order->microbatches));
            if (own.microbatch != undone.microbatch ||
                own.chunk != order->chunks - 1 - undone.chunk) {
                return false;
            }
        }
        backwards += work_runs_backward(item->work.kind);
    }
    return true;
}

/* The forwards that a rank runs ahead for the stages after it in the first chunk. */
static int64_t ahead_for_stages(const struct step_shape *seen, int64_t size, bool in_pairs)
{
    return AHEAD_PER_STAGE * (size - seen->rank->place.pp_rank - 1) + in_pairs;
}

enum fit { FIT_NOT, FIT_POSSIBLE, FIT_BORNE_OUT };

/* Every item sends, but for the forwards of the model's last stage and the backwards of its first.
 * So the ranks at the ends show how many microbatches there are. Each may send several tensors. */
static enum fit sends_fit(const struct order *order, const struct step_shape *seen)
{
    const int32_t at = seen->rank->place.pp_rank;
    const bool at_end = at == 0 || at == order->size - 1;
    const int64_t expected = 2 * seen->turns - (at_end ? order->microbatches : 0);
    if (seen->sends == UNKNOWN) {
        /* A rank receives as often as it sends, and batches would make far fewer calls. */
        return at_end && seen->calls == 2 * expected ? FIT_BORNE_OUT : FIT_POSSIBLE;
    }
    if (seen->sends < expected || seen->sends % expected > MOST_STRAY_SENDS) {
        return FIT_NOT;
    }
    return at_end && seen->sends % expected == 0 ? FIT_BORNE_OUT : FIT_POSSIBLE;
}

static enum fit fit_order(const struct order *order, const struct step_shapes *all, int64_t step,
                          bool in_pairs)
{
    const int64_t last_round = order->microbatches % order->round_size;
    if (order->round_size < order->size || order->round_size > order->microbatches ||
        (last_round > 0 && last_round < order->size)) {
        return FIT_NOT;
    }
    enum fit best = FIT_POSSIBLE;
    for (size_t i = 0; i < all->count; i++) {
        const struct step_shape *seen = &all->at[i];
        const int64_t ahead =
            ahead_for_stages(seen, order->size, in_pairs) + (order->chunks - 1) * order->round_size;
        /* With a single round, older releases of Megatron run every forward first. */
        const bool all_first = order->microbatches == order->size && seen->ahead == seen->turns - 1;
        const enum fit fit = sends_fit(order, seen);
        if ((seen->ahead != quantity_min(ahead, seen->turns - 1) && !all_first) || fit == FIT_NOT ||
            !undoes_fit(order, seen->rank, step)) {
            return FIT_NOT;
        }
        best = fit > best ? fit : best;
    }
    return best;
}

/* Tries each number of chunks. The rank that runs fewest forwards ahead gives the round's size. */
static bool find_order(const struct step_shapes *all, int64_t size, int64_t step,
                       struct order *found)
{
    const struct step_shape *last = &all->at[0];
    bool in_pairs = false;
    for (size_t i = 0; i < all->count; i++) {
        last = all->at[i].ahead < last->ahead ? &all->at[i] : last;
        in_pairs |= all->at[i].in_pairs;
    }
    const int64_t for_chunks = last->ahead - ahead_for_stages(last, size, in_pairs);
    const bool all_first = last->ahead == last->turns - 1 && !last->in_pairs;
    enum fit best = FIT_NOT;
    bool is_alone = false;
    for (int64_t chunks = 2; chunks * size <= quantity_min(last->turns, STAGE_LIMIT); chunks++) {
        const struct order order = {size, chunks, last->turns / chunks,
                                    all_first ? last->turns / chunks : for_chunks / (chunks - 1)};
        const enum fit fit = last->turns % chunks == 0 && order.round_size > 0
                                 ? fit_order(&order, all, step, in_pairs)
                                 : FIT_NOT;
        is_alone = fit > best || (is_alone && fit < best);
        if (fit > best) {
            best = fit;
            *found = order;
        }
    }
    /* Ranks that run every forward first show nothing of the rounds by their order. */
    return is_alone && (!all_first || (best == FIT_BORNE_OUT && found->microbatches == size));
}

static void number_rank(const struct order *order, struct rank *rank, int64_t step)
{
    int64_t forwards = 0;
    int64_t backwards = 0;
    struct item_walk walk = rank_walk_step(rank, step);
    for (const struct work_item *item; (item = rank_next_item(&walk)) != NULL;) {
        struct work *work = &rank->items.at[item - rank->items.at].work;
        if (work_runs_backward(work->kind)) {
            const struct turn turn = turn_at(order, backwards++);
            work->chunk = (int32_t)order->chunks - 1 - turn.chunk;
            work->stage = work->chunk * (int32_t)order->size + rank->place.pp_rank;
            work->microbatch = turn.microbatch;
        }
        if (work->kind == WORK_OVERLAPPED) {
            work->backward_stage = work->stage;
            work->backward_microbatch = work->microbatch;
        }
        if (work_runs_forward(work->kind)) {
            const struct turn turn = turn_at(order, forwards++);
            work->chunk = turn.chunk;
            work->stage = work->chunk * (int32_t)order->size + rank->place.pp_rank;
            work->microbatch = turn.microbatch;
        }
    }
    rank->chunks = (int32_t)quantity_max(rank->chunks, order->chunks);
}

/* Lists the ranks that show a step whole. False if they differ in the amount of work. */
static bool observe_step(const struct job *job, int64_t number, struct step_shapes *all)
{
    all->count = 0;
    int64_t turns = UNKNOWN;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        const struct rank_step *step = rank_find_step(rank, number);
        struct step_shape seen;
        if (step == NULL || rank->place.pp_rank == UNKNOWN || !observe(rank, step, &seen)) {
            continue;
        }
        if (!shape_lost_kernels(rank, step)) {
            if (turns != UNKNOWN && turns != seen.turns) {
                return false;
            }
            turns = seen.turns;
        }
        VECTOR_PUSH(all, seen);
    }
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        turns = turns == UNKNOWN ? all->at[i].turns : turns;
        if (all->at[i].turns == turns) {
            all->at[kept++] = all->at[i];
        }
    }
    all->count = kept;
    return kept > 0;
}

void interleaved_number_items(struct job *job)
{
    struct step_shapes all = {0};
    job_list_steps(job);
    for (size_t i = 0; i < job->steps.count && job->pp_size > 1; i++) {
        struct order order = {0};
        if (observe_step(job, job->steps.at[i], &all) &&
            find_order(&all, job->pp_size, job->steps.at[i], &order)) {
            for (size_t j = 0; j < all.count; j++) {
                number_rank(&order, all.at[j].rank, job->steps.at[i]);
            }
        }
    }
    VECTOR_FREE(&all);
}
