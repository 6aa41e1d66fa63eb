#include "analysis/plan/own_order.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>

#define NEVER INT64_MAX

enum preference { PREFER_ALTERNATING, PREFER_BACKWARD, PREFER_FORWARD, PREFERENCE_COUNT };

/* A rank waits for pressing work, and leaves a weight gradient, if that would delay it by over
 * all, half or none of its own length. */
enum { PATIENCE_COUNT = 3 };

struct rule {
    enum preference preference;
    int patience;
    bool early_forwards_first; /* of its chunks */
    bool late_backwards_first;
    bool frees_first; /* a weight gradient presses while a forward lacks memory */
};

_Static_assert(PREFERENCE_COUNT *PATIENCE_COUNT * 8 == OWN_ORDER_RULES, "every rule has a number");

/* A rank's next work; it starts NEVER if there is none yet. */
struct choice {
    enum work_kind kind;
    int32_t stage;
    int64_t start_ns;
};

struct stage_state {
    int32_t forwards; /* these three count what has begun */
    int32_t backwards;
    int32_t weight_grads;
};

struct rank_state {
    int64_t free_ns;
    struct memory_peak held;
    bool last_was_forward;
    struct choice next;
};

struct scheduler {
    const struct plan_setting *setting;
    const struct stage_place *places;
    const struct stage_cost *costs;
    int32_t stage_count;
    int32_t chunks;
    struct rule rule;
    int32_t *stages_of; /* by rank and chunk */
    struct stage_state *stages;
    struct rank_state *ranks;
    int64_t *forward_ends_ns; /* both by stage and microbatch */
    int64_t *backward_ends_ns;
};

static size_t slot_of(const struct scheduler *scheduler, int32_t stage, int32_t microbatch)
{
    return (size_t)stage * (size_t)scheduler->setting->microbatches + (size_t)microbatch;
}

static int64_t arrival(const struct scheduler *scheduler, const int64_t *ends_ns, int32_t from,
                       int32_t to, int32_t microbatch)
{
    const bool crosses = scheduler->places[from].rank != scheduler->places[to].rank;
    return quantity_add(ends_ns[slot_of(scheduler, from, microbatch)],
                        crosses ? scheduler->setting->latency_ns : 0);
}

/* When a stage's next work of a kind has its input; NEVER if that has not begun, or none is left.
 */
static int64_t ready_at(const struct scheduler *scheduler, int32_t stage, enum work_kind kind)
{
    const struct stage_state *own = &scheduler->stages[stage];
    if (kind == WORK_FORWARD) {
        if (stage == 0) {
            return own->forwards < scheduler->setting->microbatches ? 0 : NEVER;
        }
        return own[-1].forwards > own->forwards
                   ? arrival(scheduler, scheduler->forward_ends_ns, stage - 1, stage, own->forwards)
                   : NEVER;
    }
    if (kind == WORK_WEIGHT_GRAD) {
        return own->weight_grads < own->backwards ? 0 : NEVER;
    }
    if (stage + 1 == scheduler->stage_count) {
        return own->backwards < own->forwards ? 0 : NEVER;
    }
    return own[1].backwards > own->backwards
               ? arrival(scheduler, scheduler->backward_ends_ns, stage + 1, stage, own->backwards)
               : NEVER;
}

static int64_t duration_of(const struct scheduler *scheduler, struct choice choice)
{
    const struct work work = {.kind = choice.kind, .stage = choice.stage};
    return duration_round(split_work_ns(scheduler->costs, &work, &scheduler->setting->proportions));
}

static void offer(struct choice *best, struct choice choice, bool wins_ties)
{
    if (choice.start_ns < best->start_ns || (choice.start_ns == best->start_ns && wins_ties)) {
        *best = choice;
    }
}

/* Nobody waits for the first stage's backward, so it fills gaps too. It stays whole, since PyTorch
 * would do all of it in its second half anyway. */
static void choose_next(struct scheduler *scheduler, int32_t rank)
{
    struct rank_state *own = &scheduler->ranks[rank];
    const struct rule *rule = &scheduler->rule;
    struct choice forward = {.start_ns = NEVER};
    struct choice backward = forward;
    struct choice filler = forward;
    bool lacks_memory = false;
    /* Room is kept for one microbatch on each later chunk, or the rank could fill up for good. */
    double room = scheduler->setting->most_memory - own->held.memory;
    for (int32_t chunk = scheduler->chunks; chunk-- > 0;) {
        const int32_t stage = scheduler->stages_of[rank * scheduler->chunks + chunk];
        const double held = scheduler->costs[stage].of[COST_HELD];
        const int64_t forward_ns =
            quantity_max(own->free_ns, ready_at(scheduler, stage, WORK_FORWARD));
        if (held <= room) {
            offer(&forward, (struct choice){WORK_FORWARD, stage, forward_ns},
                  rule->early_forwards_first);
        }
        lacks_memory |= held > room && forward_ns != NEVER;
        room -=
            scheduler->stages[stage].forwards == scheduler->stages[stage].weight_grads ? held : 0;
        const int64_t backward_ns =
            quantity_max(own->free_ns, ready_at(scheduler, stage, WORK_BACKWARD));
        if (stage == 0) {
            offer(&filler, (struct choice){WORK_BACKWARD, stage, backward_ns}, false);
        } else {
            offer(&backward, (struct choice){WORK_INPUT_GRAD, stage, backward_ns},
                  !rule->late_backwards_first);
            offer(&filler,
                  (struct choice){
                      WORK_WEIGHT_GRAD, stage,
                      quantity_max(own->free_ns, ready_at(scheduler, stage, WORK_WEIGHT_GRAD))},
                  false);
        }
    }
    own->next = backward;
    offer(&own->next, forward,
          rule->preference == PREFER_FORWARD ||
              (rule->preference == PREFER_ALTERNATING && !own->last_was_forward));
    if (filler.start_ns != NEVER) {
        const int64_t patience_ns =
            duration_of(scheduler, filler) / (PATIENCE_COUNT - 1) * rule->patience;
        const bool presses = lacks_memory && rule->frees_first;
        if (presses ? filler.start_ns <= own->next.start_ns
                    : quantity_add(filler.start_ns, patience_ns) < own->next.start_ns) {
            own->next = filler;
        }
    }
}

/* Starts a rank's next work, and returns when it ends. */
static int64_t start_next(struct scheduler *scheduler, int32_t rank, struct works *order)
{
    struct rank_state *own = &scheduler->ranks[rank];
    const struct choice choice = own->next;
    struct stage_state *stage = &scheduler->stages[choice.stage];
    const int64_t end_ns = quantity_add(choice.start_ns, duration_of(scheduler, choice));
    int32_t microbatch = stage->weight_grads;
    if (choice.kind == WORK_FORWARD) {
        microbatch = stage->forwards++;
        scheduler->forward_ends_ns[slot_of(scheduler, choice.stage, microbatch)] = end_ns;
    } else if (choice.kind != WORK_WEIGHT_GRAD) {
        microbatch = stage->backwards++;
        scheduler->backward_ends_ns[slot_of(scheduler, choice.stage, microbatch)] = end_ns;
    }
    const int change = choice.kind == WORK_FORWARD ? 1 : choice.kind == WORK_INPUT_GRAD ? 0 : -1;
    stage->weight_grads += change < 0;
    own->held.memory += change * scheduler->costs[choice.stage].of[COST_HELD];
    own->held.in_flight += change;
    own->last_was_forward =
        choice.kind == WORK_WEIGHT_GRAD ? own->last_was_forward : choice.kind == WORK_FORWARD;
    own->free_ns = quantity_add(end_ns, scheduler->setting->pause_ns);
    VECTOR_PUSH(order,
                (struct work){choice.kind, choice.stage, scheduler->places[choice.stage].chunk,
                              microbatch, UNKNOWN, UNKNOWN});
    choose_next(scheduler, rank);
    const int32_t fed = choice.stage + (choice.kind == WORK_FORWARD ? 1 : -1);
    if (fed >= 0 && fed < scheduler->stage_count) {
        choose_next(scheduler, scheduler->places[fed].rank);
    }
    return end_ns;
}

static int64_t run(struct scheduler *scheduler, struct works *orders, struct memory_peak *peak)
{
    const int32_t ranks = scheduler->setting->ranks;
    for (int32_t rank = 0; rank < ranks; rank++) {
        choose_next(scheduler, rank);
    }
    int64_t last_ns = 0;
    for (;;) {
        int32_t first = 0;
        for (int32_t rank = 1; rank < ranks; rank++) {
            first = scheduler->ranks[rank].next.start_ns < scheduler->ranks[first].next.start_ns
                        ? rank
                        : first;
        }
        const struct rank_state *own = &scheduler->ranks[first];
        if (own->next.start_ns == NEVER) {
            return scheduler->stages[0].backwards == scheduler->setting->microbatches ? last_ns
                                                                                      : NEVER;
        }
        last_ns = quantity_max(last_ns, start_next(scheduler, first, &orders[first]));
        peak->memory = fmax(peak->memory, own->held.memory);
        peak->in_flight = quantity_max(peak->in_flight, own->held.in_flight);
    }
}

int64_t own_order_make(const struct plan_setting *setting, const struct stage_place *places,
                       const struct stage_cost *costs, int32_t stage_count, int rule,
                       struct works *orders, struct memory_peak *peak)
{
    const size_t slots = (size_t)stage_count * (size_t)setting->microbatches;
    const int flags = rule / PREFERENCE_COUNT / PATIENCE_COUNT;
    struct scheduler scheduler = {
        setting,
        places,
        costs,
        stage_count,
        stage_count / setting->ranks,
        .rule = {(enum preference)(rule % PREFERENCE_COUNT),
                 rule / PREFERENCE_COUNT % PATIENCE_COUNT, (flags & 2) != 0, (flags & 4) != 0,
                 (flags & 1) != 0},
        .stages_of = memory_alloc((size_t)stage_count, sizeof(int32_t)),
        .stages = memory_alloc((size_t)stage_count, sizeof(struct stage_state)),
        .ranks = memory_alloc((size_t)setting->ranks, sizeof(struct rank_state)),
        .forward_ends_ns = memory_alloc(slots, sizeof(int64_t)),
        .backward_ends_ns = memory_alloc(slots, sizeof(int64_t)),
    };
    for (int32_t stage = 0; stage < stage_count; stage++) {
        scheduler.stages_of[places[stage].rank * scheduler.chunks + places[stage].chunk] = stage;
        scheduler.ranks[places[stage].rank].held.memory += costs[stage].of[COST_FIXED];
    }
    *peak = (struct memory_peak){0};
    const int64_t time_ns = run(&scheduler, orders, peak);
    free(scheduler.stages_of);
    free(scheduler.stages);
    free(scheduler.ranks);
    free(scheduler.forward_ends_ns);
    free(scheduler.backward_ends_ns);
    return time_ns;
}
