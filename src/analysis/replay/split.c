#include "analysis/replay/split.h"

#include "analysis/measure/peaks.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "model/layers.h"
#include "sim/pipeline.h"

#include <math.h>
#include <string.h>

/* Sums of whole layers may fall short in their last digits. */
#define MEMORY_ROUNDING 1e-6

bool split_parse(const char *text, struct split *split, struct error *error)
{
    split->count = 0;
    const char *at = text;
    do {
        at += strspn(at, " ");
        const size_t length = strcspn(at, ",");
        int64_t layers = 0;
        if (!quantity_parse_integer(at, length, &layers) || layers < 0) {
            return error_set(
                error, "'%.100s' is not a number of layers for each stage, such as 5,5,5,1", text);
        }
        if (layers > SPLIT_MOST - split_total(split) || split->count == SPLIT_MOST) {
            return error_set(error, "that is past the limit of %d layers or stages", SPLIT_MOST);
        }
        VECTOR_PUSH(split, (int32_t)layers);
        at += length;
    } while (*at++ == ',');
    return split_total(split) > 0 || error_set(error, "a model has at least one layer");
}

void split_describe(const struct split *split, struct buffer *out)
{
    for (size_t i = 0; i < split->count; i++) {
        buffer_format(out, "%s%d", i > 0 ? "," : "", split->at[i]);
    }
}

int32_t split_total(const struct split *split)
{
    int32_t total = 0;
    for (size_t i = 0; i < split->count; i++) {
        total += split->at[i];
    }
    return total;
}

/* What was measured of one of today's stages. */
struct measured_stage {
    struct stage_cost whole;
    struct stage_cost in_layers; /* NAN where the trace does not tell */
    int32_t layers;              /* as found in the trace, or UNKNOWN */
    int64_t peak_bytes;          /* of its fullest rank; 0 if that is not known */
};

/* Each stage's layers are those of the first of its ranks that tells them. */
static struct measured_stage *measure_stages(struct layer_costs *costs, const struct job *job,
                                             const struct durations *durations)
{
    struct measured_stage *stages = memory_alloc(durations->stages.count, sizeof *stages);
    for (size_t i = 0; i < durations->stages.count; i++) {
        const double *typical_ns = durations->stages.at[i].typical_ns;
        stages[i] =
            (struct measured_stage){{{typical_ns[WORK_FORWARD], durations_backward_ns(typical_ns)}},
                                    {{NAN, NAN, NAN, NAN}},
                                    UNKNOWN,
                                    0};
    }
    const struct rank *example = layers_find_example(job);
    for (size_t i = 0; i < durations->rank_stages.count && example != NULL; i++) {
        const struct rank_stage *own = &durations->rank_stages.at[i];
        struct measured_stage *stage = &stages[own->stage_index];
        if (stage->layers != UNKNOWN) {
            continue;
        }
        const struct stage_layers found =
            layers_of_stage(example, job->ranks.at[own->rank_index], own->stage);
        stage->layers = found.count;
        if (found.count > 0) {
            stage->in_layers.of[COST_FORWARD] = found.forward_share * stage->whole.of[COST_FORWARD];
            stage->in_layers.of[COST_BACKWARD] =
                found.backward_share * stage->whole.of[COST_BACKWARD];
            costs->from = costs->from != NULL ? costs->from : layer_source_name(found.from);
        }
    }
    return stages;
}

/* Takes what one rank's stages hold, unless a replica's hold more. All of its peak that is not
 * microbatches in flight counts as fixed, shared among its stages as their microbatches' memory is.
 */
static void measure_rank_memory(struct measured_stage *stages, size_t stage_count,
                                const struct rank *rank, int64_t peak_bytes,
                                const struct task *tasks, size_t count)
{
    struct stage_cost *own = memory_alloc(stage_count, sizeof *own);
    bool *is_here = memory_alloc(stage_count, sizeof *is_here);
    double all_held = 0;
    double chunks = 0;
    bool is_told = true;
    for (size_t i = 0; i < count; i++) {
        const struct work *work = &tasks[i].work;
        if (!is_here[work->stage]) {
            const int64_t held_bytes =
                peaks_microbatch_bytes(rank, rank->chunks > 1 ? work->chunk : UNKNOWN);
            is_here[work->stage] = true;
            is_told = is_told && held_bytes != UNKNOWN;
            all_held += own[work->stage].of[COST_HELD] = fmax((double)held_bytes, 0);
            chunks++;
        }
    }
    const double fixed =
        fmax((double)peak_bytes - split_peak(own, stage_count, tasks, count).memory, 0);
    for (size_t i = 0; i < stage_count && is_told; i++) {
        if (is_here[i] && peak_bytes > stages[i].peak_bytes) {
            stages[i].peak_bytes = peak_bytes;
            stages[i].whole.of[COST_HELD] = own[i].of[COST_HELD];
            stages[i].whole.of[COST_FIXED] =
                fixed * (all_held > 0 ? own[i].of[COST_HELD] / all_held : 1 / chunks);
        }
    }
    free(is_here);
    free(own);
}

/* Memory is in bytes if a rank of every stage tells its own, and else in layers. */
static void measure_memory(struct layer_costs *costs, struct measured_stage *stages,
                           const struct replay *replay, struct problems *notes)
{
    const struct task *tasks = replay->graph.tasks.at;
    bool is_relative = false;
    int64_t capacity_bytes = INT64_MAX;
    for (size_t first = 0, end = 0; first < replay->graph.tasks.count; first = end) {
        while (end < replay->graph.tasks.count && tasks[end].worker == tasks[first].worker) {
            end++;
        }
        const struct rank_peak peak =
            peaks_of_rank(replay->job, tasks[first].worker, &replay->scope);
        if (peak.peak_bytes > 0) {
            measure_rank_memory(stages, costs->now.count,
                                replay->job->ranks.at[tasks[first].worker], peak.peak_bytes,
                                tasks + first, end - first);
            is_relative |= peak.relative;
            capacity_bytes = peak.capacity_bytes > 0
                                 ? quantity_min(capacity_bytes, peak.capacity_bytes)
                                 : capacity_bytes;
        }
    }
    costs->in_bytes = true;
    for (size_t i = 0; i < costs->now.count; i++) {
        costs->in_bytes = costs->in_bytes && stages[i].peak_bytes > 0;
    }
    for (size_t i = 0; i < costs->now.count && !costs->in_bytes; i++) {
        stages[i].whole.of[COST_HELD] = costs->now.at[i];
        stages[i].whole.of[COST_FIXED] = 0;
    }
    if (!costs->in_bytes) {
        problems_note(notes, "memory is not known for every stage, so it is counted in layers' "
                             "activations, without weights");
    } else if (is_relative) {
        problems_note(
            notes,
            "memory leaves out what was allocated before the recording began, such as weights");
    } else if (capacity_bytes != INT64_MAX) {
        costs->capacity_bytes = capacity_bytes;
    }
}

/* What one layer costs where nothing else is known. A stage in the middle holds only layers;
 * without one, it can be no more than on the stage where they are cheapest. */
static double usual_layer(const struct measured_stage *stages, const struct split *now,
                          enum cost cost)
{
    double middle = 0;
    double layers = 0;
    double least = INFINITY;
    for (size_t i = 0; i < now->count; i++) {
        if (now->at[i] > 0) {
            const bool is_middle = i > 0 && i + 1 < now->count;
            middle += is_middle ? stages[i].whole.of[cost] : 0;
            layers += is_middle ? now->at[i] : 0;
            least = fmin(least, stages[i].whole.of[cost] / now->at[i]);
        }
    }
    return layers > 0 ? middle / layers : least;
}

static void part_cost(struct layer_costs *costs, const struct measured_stage *stages,
                      enum cost cost)
{
    const struct split *now = &costs->now;
    const double usual = usual_layer(stages, now, cost);
    struct stage_cost *sum = costs->sums;
    for (size_t i = 0; i < now->count; i++) {
        const bool is_middle = i > 0 && i + 1 < now->count;
        const double whole = stages[i].whole.of[cost];
        double own = stages[i].in_layers.of[cost];
        if (isnan(own) || now->at[i] == 0) {
            own = is_middle && now->at[i] > 0 ? whole : fmin(whole, usual * now->at[i]);
        }
        for (int32_t layer = 0; layer < now->at[i]; layer++, sum++) {
            sum[1].of[cost] = sum->of[cost] + own / now->at[i];
        }
        costs->rests[i].of[cost] = whole - own;
        costs->usual_rest.of[cost] += is_middle ? (whole - own) / (double)(now->count - 2) : 0;
    }
}

static bool take_split(struct layer_costs *costs, const struct job *job,
                       struct measured_stage *stages, size_t count, const struct split *given,
                       struct error *error)
{
    if (given->count > 0) {
        /* Where the counts differ, what repeats in the trace is not what the user calls a layer. */
        for (size_t i = 0; i < count && i < given->count; i++) {
            if (stages[i].layers != given->at[i]) {
                stages[i].in_layers = (struct stage_cost){{NAN, NAN, NAN, NAN}};
            }
        }
        costs->from = "--layers-now";
        VECTOR_APPEND(&costs->now, given->at, given->count);
        return given->count == count ||
               error_set(error, "%s: --layers-now has %zu stages, but the run has %zu", job->title,
                         given->count, count);
    }
    for (size_t i = 0; i < count && stages[i].layers != UNKNOWN &&
                       stages[i].layers <= SPLIT_MOST - split_total(&costs->now);
         i++) {
        VECTOR_PUSH(&costs->now, stages[i].layers);
    }
    return (costs->now.count == count && split_total(&costs->now) > 0) ||
           error_set(error,
                     "%s: the trace does not tell how many layers each of its %zu stages has; give "
                     "them with --layers-now, as in --layers-now 4,4,4,4",
                     job->title, count);
}

bool split_find_costs(struct layer_costs *costs, const struct replay *replay,
                      const struct durations *durations, const struct split *given,
                      struct problems *notes, struct error *error)
{
    const struct job *job = replay->job;
    *costs = (struct layer_costs){.capacity_bytes = UNKNOWN};
    const size_t count = durations->stages.count;
    if (count > SPLIT_MOST || count != (size_t)replay->stages) {
        return error_set(error,
                         "%s: moving layers takes work on every stage, and at most %d stages",
                         job->title, SPLIT_MOST);
    }
    struct measured_stage *stages = measure_stages(costs, job, durations);
    const bool found = take_split(costs, job, stages, count, given, error);
    if (found) {
        costs->sums = memory_alloc((size_t)split_total(&costs->now) + 1, sizeof *costs->sums);
        costs->rests = memory_alloc(count, sizeof *costs->rests);
        measure_memory(costs, stages, replay, notes);
        for (enum cost cost = 0; cost < COST_COUNT; cost++) {
            part_cost(costs, stages, cost);
        }
        problems_note(notes, "assumed: a layer takes its time and memory with it; the embedding "
                             "stays on the first stage and the loss on the last");
    }
    if (found && isnan(stages[0].in_layers.of[COST_FORWARD])) {
        problems_note(
            notes,
            count > 2
                ? "assumed: a layer of the first or last stage costs what one in the middle does"
                : "assumed: the stage that takes least for each layer holds nothing else");
    }
    free(stages);
    return found;
}

void split_free_costs(struct layer_costs *costs)
{
    VECTOR_FREE(&costs->now);
    free(costs->sums);
    free(costs->rests);
}

void split_report(const struct layer_costs *costs, struct answer *answer)
{
    static const struct column columns[] = {
        {"stage", "stage", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"layers", "layers", COLUMN_COUNT, SHOWN_ALWAYS},
        {"layer_forward_ns", "layer forward", COLUMN_TIME, SHOWN_ALWAYS},
        {"layer_backward_ns", "layer backward", COLUMN_TIME, SHOWN_ALWAYS},
        {"rest_forward_ns", "other forward", COLUMN_TIME, SHOWN_ALWAYS},
        {"rest_backward_ns", "other backward", COLUMN_TIME, SHOWN_ALWAYS},
    };
    struct buffer title = {0};
    buffer_format(&title,
                  "Today's layers, from %s; \"other\" is the rest of a stage, such as the loss",
                  costs->from);
    answer_put(answer, "layers_from", COLUMN_TEXT, cell_text(costs->from));
    struct table *table =
        answer_add_table(answer, "layers", title.bytes, columns, COUNT_OF(columns));
    const struct stage_cost *sum = costs->sums;
    for (size_t i = 0; i < costs->now.count; sum += costs->now.at[i++]) {
        struct cell cells[COUNT_OF(columns)] = {cell_integer((int64_t)i),
                                                cell_integer(costs->now.at[i])};
        for (enum cost cost = COST_FORWARD; cost <= COST_BACKWARD; cost++) {
            cells[2 + cost] = costs->now.at[i] > 0
                                  ? cell_integer(duration_round(sum[1].of[cost] - sum->of[cost]))
                                  : cell_null();
            cells[4 + cost] = cell_integer(duration_round(costs->rests[i].of[cost]));
        }
        table_add_row(table, cells, NULL);
    }
    buffer_free(&title);
}

struct stage_cost split_stage_cost(const struct layer_costs *costs, size_t stage, size_t stages,
                                   int32_t first, int32_t count)
{
    const size_t today = costs->now.count;
    const struct stage_cost *rest = stages == today      ? &costs->rests[stage]
                                    : stage == 0         ? &costs->rests[0]
                                    : stage + 1 < stages ? &costs->usual_rest
                                                         : &costs->rests[today - 1];
    struct stage_cost own;
    for (enum cost cost = 0; cost < COST_COUNT; cost++) {
        own.of[cost] =
            rest->of[cost] + costs->sums[first + count].of[cost] - costs->sums[first].of[cost];
    }
    return own;
}

void split_price(const struct layer_costs *costs, const struct split *split,
                 struct stage_cost *stages)
{
    int32_t first = 0;
    for (size_t i = 0; i < split->count; first += split->at[i++]) {
        stages[i] = split_stage_cost(costs, i, split->count, first, split->at[i]);
    }
}

double split_work_ns(const struct stage_cost *stages, const struct work *work,
                     const struct proportions *proportions)
{
    const double *own = stages[work->stage].of;
    switch (work->kind) {
    case WORK_FORWARD:
        return own[COST_FORWARD];
    case WORK_BACKWARD:
        return own[COST_BACKWARD];
    case WORK_INPUT_GRAD:
        return own[COST_BACKWARD] * (1 - proportions->weight_grad);
    case WORK_WEIGHT_GRAD:
        return own[COST_BACKWARD] * proportions->weight_grad;
    default:
        return (own[COST_FORWARD] + stages[work->backward_stage].of[COST_BACKWARD]) *
               proportions->overlapped;
    }
}

/* What one worker holds. A stage's fixed memory counts from when it is first seen there. */
struct holder {
    struct memory_peak now;
    uint32_t worker;
    uint32_t *workers; /* by stage: one past the last that it was seen on */
};

static void hold(struct holder *holder, const struct stage_cost *stages, int32_t stage, int change)
{
    if (holder->workers[stage] != holder->worker + 1) {
        holder->workers[stage] = holder->worker + 1;
        holder->now.memory += stages[stage].of[COST_FIXED];
    }
    holder->now.memory += change * stages[stage].of[COST_HELD];
    holder->now.in_flight += change;
}

struct memory_peak split_peak(const struct stage_cost *stages, size_t stage_count,
                              const struct task *tasks, size_t count)
{
    struct memory_peak peak = {0};
    struct holder holder = {.workers = memory_alloc(stage_count, sizeof *holder.workers)};
    const bool b_is_input_grad = pipeline_b_is_input_grad(tasks, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        holder = (struct holder){.worker = tasks[first].worker, .workers = holder.workers};
        for (; end < count && tasks[end].worker == holder.worker; end++) {
            hold(&holder, stages, tasks[end].work.stage, 0);
        }
        for (size_t i = first; i < end; i++) {
            const struct work *work = &tasks[i].work;
            if (work->kind == WORK_FORWARD || work->kind == WORK_OVERLAPPED) {
                hold(&holder, stages, work->stage, 1);
                peak.memory = fmax(peak.memory, holder.now.memory);
                peak.in_flight = quantity_max(peak.in_flight, holder.now.in_flight);
            }
            if (work->kind == WORK_OVERLAPPED) {
                hold(&holder, stages, work->backward_stage, -1);
            } else if (work->kind == WORK_WEIGHT_GRAD ||
                       (work->kind == WORK_BACKWARD && !b_is_input_grad)) {
                hold(&holder, stages, work->stage, -1);
            }
        }
    }
    free(holder.workers);
    return peak;
}

struct quantity_text split_memory_text(const struct layer_costs *costs, double memory)
{
    return costs->in_bytes ? quantity_size((uint64_t)duration_round(memory))
                           : quantity_count((int64_t)floor(memory + MEMORY_ROUNDING));
}

void split_describe_memory(const struct layer_costs *costs, double memory, struct buffer *out)
{
    buffer_format(out, "%s%s", split_memory_text(costs, memory).text,
                  costs->in_bytes ? "" : " layers' activations");
}
