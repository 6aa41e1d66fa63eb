#include "analysis/replay/reorder.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "sim/pipeline.h"

#include <inttypes.h>

/* What one microbatch cost on one stage. */
struct price {
    double forward_ns;
    double backward_ns; /* all of it */
    double weight_grad_ns;
    bool has_halves;
};

/* One rank's prices in one step. */
struct price_list {
    struct map chunks; /* the index of each of its stages, which forwards reach in rising order */
    int32_t first_microbatch;
    size_t microbatches;
    double usual_ns;      /* of one microbatch on all its stages, if layers move */
    struct price *prices; /* by chunk, then microbatch */
};

static void find_numbers(const struct reorder *reorder, struct price_list *list,
                         const struct task *tasks, size_t count)
{
    int32_t last_microbatch = 0;
    list->first_microbatch = INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct work_parts parts = pipeline_parts(&tasks[i].work);
        for (size_t j = 0; j < parts.count; j++) {
            const struct work *part = &parts.at[j];
            const size_t chunks = list->chunks.count;
            if (map_number(&list->chunks, (uint32_t)part->stage) == chunks &&
                reorder->before != NULL) {
                const double *usual = reorder->before[part->stage].of;
                list->usual_ns += usual[COST_FORWARD] + usual[COST_BACKWARD];
            }
            list->first_microbatch =
                (int32_t)quantity_min(list->first_microbatch, part->microbatch);
            last_microbatch = (int32_t)quantity_max(last_microbatch, part->microbatch);
        }
    }
    list->microbatches = (size_t)(last_microbatch - list->first_microbatch) + 1;
}

static void add_price(struct price_list *list, const struct work *part, double time_ns)
{
    const size_t chunk = map_get(&list->chunks, (uint32_t)part->stage);
    struct price *price = &list->prices[chunk * list->microbatches +
                                        (size_t)(part->microbatch - list->first_microbatch)];
    *(part->kind == WORK_FORWARD ? &price->forward_ns : &price->backward_ns) += time_ns;
    if (part->kind == WORK_WEIGHT_GRAD) {
        price->weight_grad_ns += time_ns;
        price->has_halves = true;
    }
}

/* False if the microbatches' numbers have too many gaps to count them by. */
static bool list_prices(const struct reorder *reorder, const struct task *tasks, size_t count,
                        struct price_list *list)
{
    find_numbers(reorder, list, tasks, count);
    if ((uint64_t)list->microbatches * list->chunks.count > 2 * count) {
        return false;
    }
    const size_t price_count = list->chunks.count * list->microbatches;
    list->prices = memory_alloc(price_count, sizeof *list->prices);
    for (size_t i = 0; i < count; i++) {
        const struct work_parts parts = pipeline_parts(&tasks[i].work);
        const double time_ns = (double)tasks[i].duration_ns;
        if (parts.count == 1) {
            add_price(list, &parts.at[0], time_ns);
        } else {
            const double apart_ns = time_ns / reorder->proportions.overlapped;
            add_price(list, &parts.at[0], apart_ns * reorder->proportions.forward);
            add_price(list, &parts.at[1], apart_ns * (1 - reorder->proportions.forward));
        }
    }
    for (size_t i = 0; i < price_count; i++) {
        if (!list->prices[i].has_halves) {
            list->prices[i].weight_grad_ns =
                list->prices[i].backward_ns * reorder->proportions.weight_grad;
        }
    }
    return true;
}

/* Leaves in the first chunk's row what each of the rank's new stages costs. */
static void divide_anew(const struct reorder *reorder, struct price_list *list)
{
    const double stages = reorder->schedule->two_way ? 1 : reorder->size.chunks;
    for (size_t i = 0; i < list->microbatches; i++) {
        struct price share = {0};
        for (size_t chunk = 0; chunk < list->chunks.count; chunk++) {
            const struct price *price = &list->prices[chunk * list->microbatches + i];
            share.forward_ns += price->forward_ns / stages;
            share.backward_ns += price->backward_ns / stages;
            share.weight_grad_ns += price->weight_grad_ns / stages;
        }
        list->prices[i] = share;
    }
}

static const struct price *price_of(const struct price_list *list, size_t chunk, int32_t microbatch)
{
    return &list->prices[chunk * list->microbatches + (size_t)microbatch % list->microbatches];
}

static double time_of(const struct reorder *reorder, const struct price_list *list,
                      const struct work *work, bool by_chunk)
{
    const size_t chunk = by_chunk ? (size_t)work->chunk : 0;
    const struct price *price = price_of(list, chunk, work->microbatch);
    switch (work->kind) {
    case WORK_FORWARD:
        return price->forward_ns;
    case WORK_BACKWARD:
        return price->backward_ns;
    case WORK_INPUT_GRAD:
        return price->backward_ns - price->weight_grad_ns;
    case WORK_WEIGHT_GRAD:
        return price->weight_grad_ns;
    default: {
        /* The halves of a pair lie on a rank's two chunks. */
        const size_t other = by_chunk ? 1 - chunk : 0;
        return reorder->proportions.overlapped *
               (price->forward_ns + price_of(list, other, work->backward_microbatch)->backward_ns);
    }
    }
}

/* With layers moved, work takes its new stage's usual time, longer or shorter by as much as the
 * rank's work on that microbatch was. So slow ranks and long microbatches stay what they were. */
static double time_with_layers(const struct reorder *reorder, const struct price_list *list,
                               const struct work *work)
{
    double measured_ns = 0;
    for (size_t chunk = 0; chunk < list->chunks.count; chunk++) {
        const struct price *price = price_of(list, chunk, work->microbatch);
        measured_ns += price->forward_ns + price->backward_ns;
    }
    return split_work_ns(reorder->after, work, &reorder->proportions) *
           (list->usual_ns > 0 ? measured_ns / list->usual_ns : 1);
}

/* Appends the rank's new order of work. */
static bool find_order(const struct reorder *reorder, const struct rank *rank,
                       const struct task *tasks, size_t count, const struct price_list *list,
                       struct works *order, struct error *error)
{
    if (reorder->schedule == NULL) {
        for (size_t i = 0; i < count; i++) {
            VECTOR_PUSH(order, tasks[i].work);
        }
        return true;
    }
    struct schedule_size size = reorder->size;
    const int32_t pp_rank = rank->place.pp_rank;
    if (pp_rank < 0 || pp_rank >= size.ranks) {
        return error_set(error, "rank %d has no known place in the pipeline", rank->place.rank);
    }
    if (reorder->orders != NULL) {
        VECTOR_APPEND(order, reorder->orders[pp_rank].at, reorder->orders[pp_rank].count);
        return true;
    }
    size.microbatches = size.microbatches > 0 ? size.microbatches : (int32_t)list->microbatches;
    if (!schedule_settle_size(reorder->schedule, &size, error)) {
        return false;
    }
    reorder->schedule->order(size, pp_rank, order);
    return true;
}

static bool add_rank(const struct reorder *reorder, const struct rank *rank,
                     const struct task *tasks, size_t count, struct task_graph *graph,
                     struct error *error)
{
    struct price_list list = {0};
    struct works order = {0};
    const bool sound =
        (list_prices(reorder, tasks, count, &list) ||
         error_set(error, "rank %d leaves gaps in its microbatches' numbers", rank->place.rank)) &&
        find_order(reorder, rank, tasks, count, &list, &order, error);
    const bool by_chunk =
        reorder->keeps_chunks && list.chunks.count == (size_t)reorder->size.chunks;
    if (sound && !by_chunk && reorder->after == NULL) {
        divide_anew(reorder, &list);
    }
    for (size_t i = 0; i < order.count; i++) {
        const int64_t duration_ns = duration_round(
            reorder->after != NULL ? time_with_layers(reorder, &list, &order.at[i])
                                   : time_of(reorder, &list, &order.at[i], by_chunk));
        VECTOR_PUSH(&graph->tasks, (struct task){.worker = tasks->worker,
                                                 .duration_ns = duration_ns,
                                                 .work = order.at[i]});
    }
    VECTOR_FREE(&order);
    map_free(&list.chunks);
    free(list.prices);
    return sound;
}

bool reorder_step(const struct reorder *reorder, const struct replay *replay,
                  struct task_graph *graph, struct error *error)
{
    const struct task_graph *measured = &replay->graph;
    VECTOR_APPEND(&graph->workers, measured->workers.at, measured->workers.count);
    for (size_t first = 0, end = 0; first < measured->tasks.count; first = end) {
        const struct task *tasks = &measured->tasks.at[first];
        while (end < measured->tasks.count && measured->tasks.at[end].worker == tasks->worker) {
            end++;
        }
        if (!add_rank(reorder, replay->job->ranks.at[tasks->worker], tasks, end - first, graph,
                      error)) {
            return false;
        }
    }
    const int32_t stages = reorder->schedule != NULL
                               ? schedule_stages(reorder->schedule, reorder->size)
                               : replay->stages;
    return pipeline_link(graph, stages, replay->pipelines) == 0 ||
           error_set(error, "the stages of step %" PRId64 " do not run the same microbatches",
                     replay->step);
}

static void note_assumptions(const struct reorder *reorder, const struct durations *durations,
                             const struct schedule_match *match, bool moves_layers,
                             struct problems *notes)
{
    const struct schedule_size size = reorder->size;
    struct works order = {0};
    bool has[WORK_KIND_COUNT] = {false};
    if (reorder->orders != NULL) {
        has[WORK_WEIGHT_GRAD] = true;
    } else {
        reorder->schedule->order(size, 0, &order);
    }
    for (size_t i = 0; i < order.count; i++) {
        has[order.at[i].kind] = true;
    }
    VECTOR_FREE(&order);
    if (size.microbatches != match->microbatches) {
        problems_note(notes, "assumed: microbatches keep their size, so the batch changes with "
                             "their number; the measured times are reused in turn");
    }
    if (!moves_layers && (reorder->schedule != match->schedule || size.chunks != match->chunks)) {
        problems_note(notes,
                      "assumed: every rank keeps the work it has, %s %d stage%s, and has "
                      "the memory for the new order",
                      reorder->keeps_chunks ? "in the same" : "divided evenly among", size.chunks,
                      text_plural((size_t)size.chunks));
    }
    if (has[WORK_WEIGHT_GRAD] && durations->even_ns[WORK_WEIGHT_GRAD] == 0) {
        problems_note(notes, "assumed: the weight gradient is half of a backward, and splitting "
                             "it off costs nothing");
    }
    if (has[WORK_OVERLAPPED] && durations->even_ns[WORK_OVERLAPPED] == 0) {
        problems_note(notes, "assumed: an overlapped pair takes as long as its forward and "
                             "backward would one after the other");
    }
}

bool reorder_plan(struct reorder *reorder, const struct replay *replay,
                  const struct durations *durations, const struct schedule_match *match,
                  const struct changes *changes, struct problems *notes, struct error *error)
{
    const struct job *job = replay->job;
    const int32_t stages = (int32_t)changes->layers.count;
    *reorder = (struct reorder){.orders = changes->orders,
                                .proportions = durations_proportions(durations)};
    if (stages > 0 && match->schedule != NULL && match->schedule->two_way) {
        return error_set(error,
                         "layers cannot be moved in %s, whose ranks hold two copies of the model",
                         match->schedule->title);
    }
    /* A trace may lack the first stage's input gradients, so a known order is written out anew. */
    if (stages == replay->stages && match->schedule == NULL && changes->schedule == NULL &&
        changes->microbatches == 0 && changes->chunks == 0) {
        return true;
    }
    const struct schedule *schedule = changes->schedule ? changes->schedule : match->schedule;
    if (schedule == NULL) {
        return error_set(error, "its order of work is not a known schedule, so name one with "
                                "--schedule to change its size");
    }
    if (job->pp_size < 1 || match->microbatches < 1 ||
        durations_backward_ns(durations->even_ns) == 0) {
        return error_set(
            error, "changing the schedule needs a pipeline of known size, with backward passes");
    }
    const bool one_way = !schedule->two_way && !(match->schedule && match->schedule->two_way);
    const bool keeps = one_way && schedule->any_chunks && match->chunks > 1;
    const int32_t chunks = stages > 0 && schedule->any_chunks
                               ? (stages + job->pp_size - 1) / job->pp_size
                           : keeps ? match->chunks
                                   : 0;
    reorder->schedule = schedule;
    reorder->size = (struct schedule_size){
        job->pp_size, changes->microbatches ? changes->microbatches : match->microbatches,
        changes->chunks ? changes->chunks : chunks};
    if (!schedule_settle_size(schedule, &reorder->size, error)) {
        return false;
    }
    if (stages > 0 && stages != schedule_stages(schedule, reorder->size)) {
        return error_set(error, "--layers has %d stages, but %s on %d ranks has %d", stages,
                         schedule->title, job->pp_size, schedule_stages(schedule, reorder->size));
    }
    const double tasks = 3.0 * reorder->size.microbatches * reorder->size.chunks *
                         (double)job->ranks.count * (double)replay->step_count;
    if (tasks > GRAPH_MOST_TASKS) {
        return error_set(error,
                         "the prediction is past the limit of %s simulated tasks; "
                         "choose fewer microbatches, or fewer steps with --step",
                         quantity_count(GRAPH_MOST_TASKS).text);
    }
    reorder->keeps_chunks = one_way && reorder->size.chunks == match->chunks;
    note_assumptions(reorder, durations, match, stages > 0, notes);
    reorder->size.microbatches = changes->microbatches;
    return true;
}
