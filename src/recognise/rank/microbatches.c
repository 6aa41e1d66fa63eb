#include "recognise/rank/microbatches.h"

#include "base/memory.h"

/* One item that differs from the rest may only have had a send posted late; two are a pattern. */
enum { LEAST_PATTERN = 2 };

struct chunk_walk {
    const struct drafts *drafts;
    int32_t *chunks;   /* of each draft so far */
    struct map latest; /* each microbatch's last weight gradient, and its last other draft */
    int32_t last_chunk;
    size_t unanswered; /* forwards without a backward */
};

static bool has_only_microbatch(const struct draft *draft)
{
    const struct work *work = &draft->work;
    return work->microbatch != UNKNOWN && work->stage == UNKNOWN && work->chunk == UNKNOWN &&
           work->kind != WORK_OVERLAPPED && !draft->kind_from_facts &&
           !(draft->traits & TRAIT_SERIAL);
}

/* Gives the next draft its chunk. False if it does not fit. */
static bool give_chunk(struct chunk_walk *walk, size_t index)
{
    const struct work *work = &walk->drafts->at[index].work;
    const uint64_t key = map_key(work->kind == WORK_WEIGHT_GRAD, (uint32_t)work->microbatch);
    const size_t last = map_get(&walk->latest, key);
    map_put(&walk->latest, key, index);
    const bool going_in = last != MAP_ABSENT && walk->drafts->at[last].work.kind == WORK_FORWARD;
    const int32_t depth = last == MAP_ABSENT ? 0 : walk->chunks[last] + going_in;
    if (work->kind == WORK_FORWARD) {
        walk->chunks[index] = depth;
        walk->unanswered++;
        return going_in || depth == 0;
    }
    if (work->kind == WORK_WEIGHT_GRAD) {
        walk->chunks[index] = depth > 0 ? depth - 1 : walk->last_chunk;
        return walk->last_chunk > 0;
    }
    walk->chunks[index] = depth - 1;
    walk->unanswered--;
    if (walk->last_chunk == UNKNOWN) {
        walk->last_chunk = depth - 1;
    }
    return depth > 0 && walk->last_chunk > 0 && (!going_in || depth - 1 == walk->last_chunk);
}

void microbatches_find_chunks(struct drafts *drafts, struct problems *problems)
{
    if (drafts->count == 0 || !has_only_microbatch(&drafts->at[0])) {
        return;
    }
    struct chunk_walk walk = {.drafts = drafts,
                              .chunks = memory_alloc(drafts->count, sizeof(int32_t)),
                              .last_chunk = UNKNOWN};
    size_t fitting = 0;
    while (fitting < drafts->count && has_only_microbatch(&drafts->at[fitting]) &&
           give_chunk(&walk, fitting)) {
        fitting++;
    }
    if (fitting == drafts->count && walk.unanswered == 0) {
        for (size_t i = 0; i < drafts->count; i++) {
            drafts->at[i].work.chunk = walk.chunks[i];
        }
        problems_note(problems, "each microbatch passes through a rank more than once, so chunks "
                                "are told apart by their order");
    }
    free(walk.chunks);
    map_free(&walk.latest);
}

/* The drafts of one step, in order. */
struct step_drafts {
    struct draft **at;
    size_t count;
};

enum direction { FORWARDS, BACKWARDS, WEIGHT_GRADS, DIRECTION_COUNT };

/* How far one of the rank's stages has come. */
struct progress_of_stage {
    int32_t done[DIRECTION_COUNT];
};

static enum direction direction_of(enum work_kind kind)
{
    if (kind == WORK_FORWARD) {
        return FORWARDS;
    }
    return kind == WORK_WEIGHT_GRAD ? WEIGHT_GRADS : BACKWARDS;
}

static bool has_no_stage(const struct work *work)
{
    return work->stage == UNKNOWN && work->chunk == UNKNOWN;
}

struct backward {
    struct draft *draft;
    int64_t sequence;      /* of its first node */
    size_t forwards_begun; /* in its step, before it */
};

static int compare_sequences(const void *a, const void *b)
{
    return COMPARE(((const struct backward *)a)->sequence, ((const struct backward *)b)->sequence);
}

/* Those of autograd's nodes that give their sequence number, by start. */
static struct named_spans find_nodes(const struct detail *detail)
{
    struct named_spans nodes = {0};
    for (uint32_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count; j++) {
            if (span_node(&spans->at[j]) != 0 && spans->at[j].span_class == CLASS_BACKWARD) {
                VECTOR_PUSH(&nodes, (struct named_span){.span = &spans->at[j], .track = i});
            }
        }
    }
    VECTOR_SORT(&nodes, named_compare);
    return nodes;
}

static int64_t find_sequence(const struct named_spans *nodes, struct interval host)
{
    size_t index = 0;
    BISECT(index, nodes->count, nodes->at[index].span->start_ns < host.start_ns);
    /* An inferred backward begins with a launch, which may lie inside its first node. */
    if (index == nodes->count || nodes->at[index].span->start_ns >= host.end_ns) {
        if (index == 0 || span_end_ns(nodes->at[--index].span) <= host.start_ns) {
            return UNKNOWN;
        }
    }
    return span_node(nodes->at[index].span) - 1;
}

/* Autograd numbers its nodes as the forwards make them. So in order of those numbers, the k-th
 * backward undoes the k-th forward, if each forward has one. */
static void pair_backwards(const struct named_spans *nodes, struct step_drafts step)
{
    VECTOR(struct backward) backwards = {0};
    size_t forwards = 0;
    for (size_t i = 0; i < step.count; i++) {
        struct draft *draft = step.at[i];
        if (work_runs_backward(draft->work.kind)) {
            VECTOR_PUSH(&backwards,
                        (struct backward){draft, find_sequence(nodes, draft->host), forwards});
        }
        forwards += work_runs_forward(draft->work.kind);
    }
    VECTOR_SORT(&backwards, compare_sequences);
    bool fits = backwards.count == forwards;
    for (size_t i = 0; i < backwards.count; i++) {
        fits &= backwards.at[i].sequence > (i > 0 ? backwards.at[i - 1].sequence : UNKNOWN) &&
                i < backwards.at[i].forwards_begun;
    }
    for (size_t i = 0; i < backwards.count && fits; i++) {
        backwards.at[i].draft->undoes = (int32_t)i;
    }
    VECTOR_FREE(&backwards);
}

/* Gives each draft, in `numbered`, its turn on its stage, or that of the forward that it undoes.
 * False unless every backward follows its forward, and each kind either comes for all microbatches
 * or for none. A labelled pair is one of two stages' work, which it does not tell apart. */
static bool count_turns(struct step_drafts step, struct work *numbered)
{
    VECTOR(struct progress_of_stage) stages = {0};
    int32_t *forward_turns = memory_alloc(step.count, sizeof *forward_turns);
    size_t forwards = 0;
    struct map indices = {0};
    bool fits = true;
    for (size_t i = 0; i < step.count && fits; i++) {
        const struct draft *draft = step.at[i];
        const struct work *work = &draft->work;
        size_t index = map_number(&indices, map_key((uint32_t)work->stage, (uint32_t)work->chunk));
        if (index >= stages.count) {
            VECTOR_PUSH(&stages, (struct progress_of_stage){{0}});
        }
        int32_t *done = stages.at[index].done;
        const enum direction direction = direction_of(work->kind);
        int32_t turn = done[direction]++;
        fits = direction == FORWARDS || done[direction] <= done[direction - 1];
        if (draft->undoes != UNKNOWN) {
            turn = forward_turns[draft->undoes];
        }
        numbered[i] = *work;
        if (work->kind == WORK_OVERLAPPED) {
            numbered[i].backward_microbatch = turn;
            turn = done[FORWARDS]++;
            fits &= draft->label == NULL;
        }
        if (work_runs_forward(draft->work.kind)) {
            forward_turns[forwards++] = turn;
        }
        numbered[i].microbatch = turn;
        fits &= work->kind != WORK_NONE && !(draft->traits & TRAIT_PART) &&
                !known_to_differ(work->microbatch, turn);
    }
    for (size_t i = 0; i < stages.count; i++) {
        const int32_t *done = stages.at[i].done;
        fits &= (done[BACKWARDS] == 0 || done[BACKWARDS] == done[FORWARDS]) &&
                (done[WEIGHT_GRADS] == 0 || done[WEIGHT_GRADS] == done[FORWARDS]);
    }
    VECTOR_FREE(&stages);
    free(forward_turns);
    map_free(&indices);
    return fits;
}

/* One stage sends after every forward or after none, and likewise for backwards. A rank that holds
 * the first or last stage and another does some of each. Batches hide their direction. */
static bool sends_unevenly(struct step_drafts step, const struct intervals *sends)
{
    size_t followed[DIRECTION_COUNT] = {0};
    size_t unfollowed[DIRECTION_COUNT] = {0};
    /* What follows the last item may be the step's end, such as the loss going to another rank. */
    for (size_t i = 0; i + 1 < step.count; i++) {
        const struct draft *draft = step.at[i];
        if (!has_no_stage(&draft->work)) {
            return false;
        }
        size_t next = intervals_find(sends, draft->host.start_ns);
        bool sent = next < sends->count && sends->at[next].start_ns < step.at[i + 1]->host.start_ns;
        (sent ? followed : unfollowed)[direction_of(draft->work.kind)]++;
    }
    return (followed[FORWARDS] >= LEAST_PATTERN && unfollowed[FORWARDS] >= LEAST_PATTERN) ||
           (followed[BACKWARDS] >= LEAST_PATTERN && unfollowed[BACKWARDS] >= LEAST_PATTERN);
}

/* The instants at which sends were posted; none if any transfer is a batch. */
static struct intervals find_sends(const struct call_list *calls)
{
    struct intervals sends = {0};
    for (size_t i = 0; i < calls->count; i++) {
        const struct call *call = &calls->at[i].call;
        if (call->kind == CALL_BATCH) {
            sends.count = 0;
            break;
        }
        if (call->kind == CALL_SEND) {
            intervals_add(&sends, (struct interval){call->posted_ns, call->posted_ns + 1});
        }
    }
    return sends;
}

/* A step that was cut short, by a hang or the end of the recording, goes as the one before did. */
static bool follow_step(struct step_drafts step, struct step_drafts before)
{
    bool follows = step.count < before.count;
    for (size_t i = 0; i < step.count && follows; i++) {
        const struct work *work = &step.at[i]->work;
        follows =
            work->kind == before.at[i]->work.kind && work->stage == before.at[i]->work.stage &&
            work->chunk == before.at[i]->work.chunk && before.at[i]->work.microbatch != UNKNOWN;
    }
    for (size_t i = 0; i < step.count && follows; i++) {
        work_complete(&step.at[i]->work, &before.at[i]->work);
        step.at[i]->undoes = before.at[i]->undoes;
    }
    return follows;
}

static void number_step(struct catalog *catalog, struct step_drafts step,
                        const struct named_spans *nodes, const struct intervals *sends)
{
    bool lacks_numbers = false;
    bool has_numbers = false;
    for (size_t i = 0; i < step.count; i++) {
        lacks_numbers |= step.at[i]->work.microbatch == UNKNOWN;
        has_numbers |= step.at[i]->work.microbatch != UNKNOWN;
    }
    if (!lacks_numbers || step.at[0]->work.kind == WORK_NONE) {
        return;
    }
    struct rank *rank = catalog->rank;
    pair_backwards(nodes, step);
    struct work *numbered = memory_alloc(step.count, sizeof *numbered);
    if (!has_numbers && sends_unevenly(step, sends)) {
        rank->numbering = NUMBERING_INTERLEAVED;
    } else if (count_turns(step, numbered)) {
        for (size_t i = 0; i < step.count; i++) {
            step.at[i]->work = numbered[i];
        }
        /* Without a stage, the pass over the job has the last word. */
        if (has_numbers || !has_no_stage(&step.at[0]->work)) {
            problems_note(catalog->problems, BY_ORDER_NOTE);
        } else if (rank->numbering == NUMBERING_LABELLED) {
            rank->numbering = NUMBERING_BY_ORDER;
        }
    } else {
        problems_note(catalog->problems,
                      "some work items have no microbatch numbers: the trace gives none, and "
                      "their step does not have one forward and then one backward for each");
    }
    free(numbered);
}

static int compare_steps(const void *a, const void *b)
{
    return COMPARE((*(struct draft *const *)a)->step, (*(struct draft *const *)b)->step);
}

static void number_steps(struct catalog *catalog, struct drafts *drafts,
                         const struct call_list *calls)
{
    VECTOR(struct draft *) order = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        VECTOR_PUSH(&order, &drafts->at[i]);
    }
    VECTOR_SORT(&order, compare_steps);
    struct named_spans nodes = find_nodes(catalog->detail);
    struct intervals sends = find_sends(calls);
    struct step_drafts before = {NULL, 0};
    for (size_t first = 0, end = 0; first < order.count; first = end) {
        while (end < order.count && order.at[end]->step == order.at[first]->step) {
            end++;
        }
        const struct step_drafts step = {&order.at[first], end - first};
        if (end < order.count || !follow_step(step, before)) {
            number_step(catalog, step, &nodes, &sends);
        }
        before = step;
    }
    VECTOR_FREE(&nodes);
    VECTOR_FREE(&sends);
    VECTOR_FREE(&order);
}

/* Most frameworks that split the backward go on calling its first half B. */
static void mark_input_grads(struct drafts *drafts)
{
    struct map split = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft *draft = &drafts->at[i];
        if (draft->work.kind == WORK_WEIGHT_GRAD && !draft->kind_from_facts) {
            map_put(&split, draft_key(&draft->work, draft->step), i);
        }
    }
    for (size_t i = 0; i < drafts->count && split.count > 0; i++) {
        struct draft *draft = &drafts->at[i];
        if (draft->work.kind == WORK_BACKWARD && !(draft->traits & TRAIT_USERS) &&
            map_get(&split, draft_key(&draft->work, draft->step)) != MAP_ABSENT) {
            draft->work.kind = WORK_INPUT_GRAD;
        }
    }
    map_free(&split);
}

void microbatches_number(struct catalog *catalog, struct drafts *drafts,
                         const struct call_list *calls)
{
    bool count_turns_instead = false;
    bool lacks_numbers = false;
    for (size_t i = 0; i < drafts->count; i++) {
        count_turns_instead |= (drafts->at[i].traits & TRAIT_COUNTS_TURNS) != 0;
        lacks_numbers |= drafts->at[i].work.microbatch == UNKNOWN;
    }
    for (size_t i = 0; i < drafts->count && count_turns_instead; i++) {
        drafts->at[i].work.microbatch = UNKNOWN;
    }
    if (lacks_numbers) {
        number_steps(catalog, drafts, calls);
    }
    mark_input_grads(drafts);
}
