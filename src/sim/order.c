#include "sim/order.h"

struct chunk order_chunk(struct works *order, int32_t stage, int32_t index, int32_t microbatches)
{
    return (struct chunk){
        .order = order, .stage = stage, .index = index, .microbatches = microbatches};
}

static int32_t *counter_of(struct chunk *chunk, enum work_kind kind)
{
    if (kind == WORK_FORWARD) {
        return &chunk->forwards;
    }
    return kind == WORK_WEIGHT_GRAD ? &chunk->weight_grads : &chunk->backwards;
}

void order_next(struct chunk *chunk, enum work_kind kind)
{
    const int32_t turn = (*counter_of(chunk, kind))++;
    chunk->weight_grads += kind == WORK_BACKWARD;
    if (turn < chunk->microbatches) {
        VECTOR_PUSH(chunk->order, (struct work){kind, chunk->stage, chunk->index,
                                                chunk->first_microbatch + turn, UNKNOWN, UNKNOWN});
    }
}

/* Appends one chunk's next forward, overlapped with another's next backward. */
static void order_overlap(struct chunk *forward, struct chunk *backward)
{
    const struct work work = {
        .kind = WORK_OVERLAPPED,
        .stage = forward->stage,
        .chunk = forward->index,
        .microbatch = forward->first_microbatch + forward->forwards++,
        .backward_stage = backward->stage,
        .backward_microbatch = backward->first_microbatch + backward->backwards++,
    };
    backward->weight_grads++;
    VECTOR_PUSH(forward->order, work);
}

/* Runs the weight gradient that was put off longest, looking from `*oldest` on for its I. */
static void catch_up(struct works *order, size_t *oldest)
{
    while (order->at[*oldest].kind != WORK_INPUT_GRAD) {
        ++*oldest;
    }
    struct work work = order->at[(*oldest)++];
    work.kind = WORK_WEIGHT_GRAD;
    VECTOR_PUSH(order, work);
}

static void fill_dual(struct chunk *near, struct chunk *far, int32_t depth, int32_t inner,
                      size_t *oldest)
{
    for (int32_t i = 0; i < 2 * inner; i++) {
        order_next(near, WORK_FORWARD);
    }
    for (int32_t i = 0; i <= depth; i++) {
        order_next(near, WORK_FORWARD);
        order_next(far, WORK_FORWARD);
    }
    for (int32_t i = 0; i < inner; i++) {
        order_next(far, WORK_INPUT_GRAD);
        catch_up(far->order, oldest);
        order_next(far, WORK_FORWARD);
    }
}

static void drain_dual(struct chunk *near, struct chunk *far, int32_t depth, int32_t inner,
                       size_t *oldest)
{
    for (int32_t i = 0; i < inner; i++) {
        order_next(far, WORK_BACKWARD);
        order_overlap(far, near);
    }
    /* The later half of these put their weight gradients off, to fill the gaps that follow. */
    for (int32_t i = 0; i < 2 * (depth + 1); i++) {
        order_next(i % 2 == 0 ? far : near, i <= depth ? WORK_BACKWARD : WORK_INPUT_GRAD);
    }
    for (int32_t i = 0; i < inner; i++) {
        catch_up(near->order, oldest);
        order_next(near, WORK_INPUT_GRAD);
    }
    for (int32_t i = 0; i <= depth; i++) {
        catch_up(near->order, oldest);
    }
}

void order_dual(struct chunk *near, struct chunk *far, int32_t depth, int32_t half)
{
    const int32_t inner = half - depth - 1; /* ranks between this one and the middle */
    size_t oldest = near->order->count;
    fill_dual(near, far, depth, inner, &oldest);
    for (bool first = true; near->forwards < near->microbatches; first = false) {
        if (first && inner == 0) {
            /* The first gradient has not reached the middle yet, so the forward need not wait. */
            order_next(near, WORK_FORWARD);
            order_next(far, WORK_BACKWARD);
        } else {
            order_overlap(near, far);
        }
        order_overlap(far, near);
    }
    drain_dual(near, far, depth, inner, &oldest);
}

void order_warm_up(struct chunk *chunk, int32_t forwards)
{
    for (int32_t i = 0; i < forwards; i++) {
        order_next(chunk, WORK_FORWARD);
    }
}
