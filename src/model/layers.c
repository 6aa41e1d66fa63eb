#include "model/layers.h"

#include "base/quantity.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Layers are most of some stage. Less is a repeat inside a lone layer, or beside a large head. */
#define LEAST_SHARE_OF_FORWARD 0.5

const char *layer_source_name(enum layer_source source)
{
    static const char *const names[] = {NULL, "kernels", "operators", "frames"};
    return names[source];
}

/* Medians over the items of one kind on a stage, as a few may be disturbed. */
struct typical {
    int64_t items;
    int64_t busy_ns;
    int64_t layers;
    int64_t layer_ns; /* of one, where any repeat */
};

/* What repeats inside a lone layer, as its projections do, is at most half as long as a layer. */
static struct typical typical_of(const struct rank *example, const struct rank *rank, int32_t stage,
                                 enum work_kind kind)
{
    VECTOR(int64_t) values[3] = {{0}};
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (item->work.kind == kind && item->work.stage == stage) {
            VECTOR_PUSH(&values[0], item->busy_ns);
            const bool has_layers =
                item->layers.count > 0 &&
                (kind != WORK_FORWARD || item->layers.length > example->layer.length / 2);
            VECTOR_PUSH(&values[1], has_layers ? item->layers.count : 0);
            if (has_layers) {
                VECTOR_PUSH(&values[2], item->layers.time_ns / item->layers.count);
            }
        }
    }
    struct typical typical = {.items = (int64_t)values[0].count};
    int64_t *medians[] = {&typical.busy_ns, &typical.layers, &typical.layer_ns};
    for (size_t i = 0; i < 3; i++) {
        *medians[i] = values[i].count > 0 ? quantity_median(values[i].at, values[i].count) : 0;
        VECTOR_FREE(&values[i]);
    }
    return typical;
}

/* A module's frames are named for its class and a number. */
static int64_t count_spans(const struct rank *rank, const char *wanted, enum layer_source from)
{
    const size_t length = strlen(wanted);
    int64_t count = 0;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        for (size_t k = 0; k < step->totals.count; k++) {
            const char *name = names_text(&rank->names, step->totals.at[k].name);
            const bool is_wanted = text_starts_with(name, wanted) &&
                                   (from == LAYERS_FRAMES ? strrchr(name, '_') == name + length
                                                          : name[length] == '\0');
            count += is_wanted ? step->totals.at[k].count : 0;
        }
    }
    return count;
}

/* How many layers all of a rank's forwards ran where those repeat, and how many forwards are left.
 * False if those are of several stages. */
static bool count_runs(const struct rank *example, const struct rank *rank, int64_t *layers,
                       int64_t *others)
{
    struct map counts = {0};
    size_t lone_stages = 0;
    *layers = *others = 0;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work *work = &rank->items.at[i].work;
        if (!work_runs_forward(work->kind)) {
            continue;
        }
        size_t count = map_get(&counts, (uint32_t)work->stage);
        if (count == MAP_ABSENT) {
            count = (size_t)typical_of(example, rank, work->stage, WORK_FORWARD).layers;
            map_put(&counts, (uint32_t)work->stage, count);
            lone_stages += count == 0;
        }
        *layers += (int64_t)count;
        *others += count == 0;
    }
    map_free(&counts);
    return lone_stages < 2;
}

/* The head may run some of what a layer does, but hardly all of it. */
static int32_t count_by_totals(const struct rank *example, const struct rank *rank)
{
    int64_t example_layers = 0;
    int64_t layers = 0;
    int64_t forwards = 0;
    count_runs(example, example, &example_layers, &forwards);
    if (!count_runs(example, rank, &layers, &forwards) || example_layers == 0 || forwards == 0) {
        return UNKNOWN;
    }
    const struct layer *layer = &example->layer;
    int64_t least = INT32_MAX;
    for (size_t i = 0; i < LAYER_NAMES && layer->names[i] != NAME_EMPTY; i++) {
        const char *name = names_text(&example->names, layer->names[i]);
        const int64_t uses =
            quantity_max(count_spans(example, name, layer->from) / example_layers, 1);
        least =
            quantity_min(least, (count_spans(rank, name, layer->from) / uses - layers) / forwards);
    }
    /* Two or more would have repeated, so the stage's layers are of another sort. */
    return least == 0 || least == 1 ? (int32_t)least : UNKNOWN;
}

/* A backward's ends differ, so may hide one of its layers, or add what looks like one. Returns the
 * time of one layer, or 0 if that is not known. */
static int64_t backward_layer_ns(const struct rank *example, const struct rank *rank, int32_t stage,
                                 int64_t count)
{
    int64_t sum_ns = 0;
    for (enum work_kind kind = WORK_BACKWARD; kind <= WORK_WEIGHT_GRAD; kind++) {
        const struct typical typical = typical_of(example, rank, stage, kind);
        if (typical.items > 0 && (typical.layers == 0 || llabs(typical.layers - count) > 1)) {
            return 0;
        }
        sum_ns = quantity_add(sum_ns, typical.layer_ns);
    }
    return sum_ns;
}

/* The time in a forward's layers, if they are most of it; else 0. */
static int64_t telling_ns(const struct work_item *item)
{
    const bool tells =
        item->work.kind == WORK_FORWARD &&
        (double)item->layers.time_ns >= LEAST_SHARE_OF_FORWARD * (double)item->busy_ns;
    return tells ? item->layers.time_ns : 0;
}

static int32_t find_fullest_stage(const struct rank *example)
{
    int32_t stage = UNKNOWN;
    int64_t most_ns = 0;
    for (size_t i = 0; i < example->items.count; i++) {
        const struct work_item *item = &example->items.at[i];
        stage = telling_ns(item) > most_ns ? item->work.stage : stage;
        most_ns = quantity_max(most_ns, telling_ns(item));
    }
    return stage;
}

const struct rank *layers_find_example(const struct job *job)
{
    const struct rank *example = NULL;
    int64_t most_ns = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        int64_t sum_ns = 0;
        for (size_t k = 0; k < rank->items.count; k++) {
            sum_ns = quantity_add(sum_ns, telling_ns(&rank->items.at[k]));
        }
        example = sum_ns > most_ns ? rank : example;
        most_ns = quantity_max(most_ns, sum_ns);
    }
    if (example == NULL) {
        return NULL;
    }
    const struct typical fullest =
        typical_of(example, example, find_fullest_stage(example), WORK_FORWARD);
    const double share = (double)fullest.layers * (double)fullest.layer_ns /
                         (double)quantity_max(fullest.busy_ns, 1);
    return share >= LEAST_SHARE_OF_FORWARD ? example : NULL;
}

struct stage_layers layers_of_stage(const struct rank *example, const struct rank *rank,
                                    int32_t stage)
{
    const struct typical forward =
        example != NULL ? typical_of(example, rank, stage, WORK_FORWARD) : (struct typical){0};
    if (forward.busy_ns == 0) {
        return (struct stage_layers){.count = UNKNOWN};
    }
    const bool repeats = forward.layers > 0;
    const int32_t count = repeats ? (int32_t)forward.layers : count_by_totals(example, rank);
    if (count == UNKNOWN) {
        return (struct stage_layers){.count = UNKNOWN};
    }
    const struct rank *timed = repeats ? rank : example;
    const int32_t timed_stage = repeats ? stage : find_fullest_stage(example);
    const struct typical usual = typical_of(example, timed, timed_stage, WORK_FORWARD);
    const int64_t backward_layer = backward_layer_ns(example, timed, timed_stage, usual.layers);
    double backward_ns = 0;
    for (enum work_kind kind = WORK_BACKWARD; kind <= WORK_WEIGHT_GRAD; kind++) {
        backward_ns += (double)typical_of(example, rank, stage, kind).busy_ns;
    }
    struct stage_layers layers = {.count = count, .from = example->layer.from};
    layers.forward_share = fmin(1, count * (double)usual.layer_ns / (double)forward.busy_ns);
    layers.backward_share = backward_layer > 0 && backward_ns > 0
                                ? fmin(1, count * (double)backward_layer / backward_ns)
                                : layers.forward_share;
    return layers;
}
