#include "recognise/rank/layer_search.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "recognise/rank/activity.h"
#include "recognise/rank/item_time.h"

#include <string.h>

enum {
    /* Whatever takes over an eighth of the time holds one of these. */
    PROBES = 8,
    /* No name comes more often than this in one layer, as far as is looked. */
    MOST_USES_IN_PERIOD = 64,
};

/* Grows a repeat of this period both ways from one span. */
static struct repeat grow(const struct span *const *spans, size_t count, size_t at, size_t period)
{
    size_t first = at;
    size_t end = at + period;
    while (first > 0 && spans[first - 1]->name == spans[first - 1 + period]->name) {
        first--;
    }
    while (end < count && spans[end]->name == spans[end - period]->name) {
        end++;
    }
    return (struct repeat){first, end, period, (end - first) / period};
}

struct layer_search {
    const struct span *const *spans;
    size_t count;
    double *before_ns; /* the time of all spans before each */
    struct repeat best;
    double best_ns;
};

static void consider(struct layer_search *search, size_t at, size_t period)
{
    const struct repeat *best = &search->best;
    if (best->count > 0 && period % best->period == 0 && at >= best->first &&
        at + period < best->end) {
        return;
    }
    const struct repeat found = grow(search->spans, search->count, at, period);
    const double time_ns =
        search->before_ns[found.first + found.count * period] - search->before_ns[found.first];
    if (found.count > 1 && time_ns > search->best_ns) {
        search->best = found;
        search->best_ns = time_ns;
    }
}

struct repeat layer_search_repeat(const struct span *const *spans, size_t count)
{
    struct layer_search search = {spans, count, memory_alloc(count + 1, sizeof(double)), {0}, 0};
    for (size_t i = 0; i < count; i++) {
        search.before_ns[i + 1] = search.before_ns[i] + (double)span_length_ns(spans[i]);
    }
    size_t at = 0;
    for (int probe = 0; probe < PROBES && count > 0; probe++) {
        const double instant_ns = search.before_ns[count] * (probe + 0.5) / PROBES;
        BISECT(at, count - 1, search.before_ns[at + 1] < instant_ns);
        size_t uses = 0;
        for (size_t period = 1; period < count && uses < 2 * (size_t)MOST_USES_IN_PERIOD;
             period++) {
            if (at + period < count && spans[at + period]->name == spans[at]->name) {
                consider(&search, at, period);
                uses++;
            }
            if (period <= at && spans[at - period]->name == spans[at]->name) {
                consider(&search, at - period, period);
                uses++;
            }
        }
    }
    free(search.before_ns);
    return search.best;
}

/* A frame of a module's forward. Its name is that of its class, an underscore and a number. */
struct module {
    struct interval host;
    name_id class_name; /* in the rank's table */
};

/* What the items that run one series of names have in common. */
struct repeat_shape {
    struct repeat repeat;
    int64_t layers_ns; /* in all its forwards so far */
};

struct finder {
    struct catalog *catalog;
    const struct activities *activities;
    VECTOR(struct module) modules;     /* by start */
    VECTOR(const struct span *) spans; /* of the draft at hand */
    VECTOR(struct repeat_shape) shapes;
    struct map indices; /* of shapes, by a hash of the names */
    size_t example;     /* the shape with most time in layers, which describes the rank's layer */
};

static int compare_modules(const void *a, const void *b)
{
    return COMPARE(((const struct module *)a)->host.start_ns,
                   ((const struct module *)b)->host.start_ns);
}

static void find_modules(struct finder *finder)
{
    const struct detail *detail = finder->catalog->detail;
    name_id *classes = memory_alloc(names_count(&detail->names), sizeof *classes);
    bool has_any = false;
    for (name_id name = 1; name < names_count(&detail->names); name++) {
        const char *text = names_text(&detail->names, name);
        if (text_starts_with(text, "nn.Module: ") && strchr(text, '_') != NULL) {
            classes[name] = names_intern(&finder->catalog->rank->names, text,
                                         (size_t)(strrchr(text, '_') - text));
            has_any = true;
        }
    }
    for (size_t track = 0; track < detail->tracks.count && has_any; track++) {
        const struct spans *spans = &detail->tracks.at[track].spans;
        for (const struct span *span = spans->at; span < spans->at + spans->count; span++) {
            if (classes[span->name] != NAME_EMPTY) {
                VECTOR_PUSH(&finder->modules,
                            (struct module){span_interval(span), classes[span->name]});
            }
        }
    }
    VECTOR_SORT(&finder->modules, compare_modules);
    free(classes);
}

/* The frames of one class in a forward, but for those inside another of it. */
struct module_class {
    name_id name;
    int32_t count;
    struct interval host; /* from the first to the last */
    int64_t host_ns;
};

/* A layer is of the class that comes more than once and takes longest, as it holds the others. */
static struct module_class find_layer_class(const struct finder *finder, struct interval host)
{
    VECTOR(struct module_class) classes = {0};
    struct map indices = {0};
    struct module_class best = {0};
    size_t next = 0;
    BISECT(next, finder->modules.count, finder->modules.at[next].host.start_ns < host.start_ns);
    /* An inferred item begins with an operator, so inside its first frames. */
    while (next > 0 && finder->modules.at[next - 1].host.end_ns > host.start_ns) {
        next--;
    }
    for (; next < finder->modules.count && finder->modules.at[next].host.start_ns < host.end_ns;
         next++) {
        const struct module *module = &finder->modules.at[next];
        const size_t index = map_number(&indices, module->class_name);
        if (index >= classes.count) {
            VECTOR_PUSH(&classes,
                        (struct module_class){module->class_name, 0, INTERVAL_NOTHING, 0});
        }
        struct module_class *class = &classes.at[index];
        if (module->host.start_ns >= class->host.end_ns) {
            class->count++;
            class->host = interval_cover(class->host, module->host);
            class->host_ns += interval_length(module->host);
            best = class->count > 1 && class->host_ns > best.host_ns ? *class : best;
        }
    }
    VECTOR_FREE(&classes);
    map_free(&indices);
    return best;
}

static struct item_layers layers_of_class(const struct finder *finder, const struct draft *draft,
                                          struct module_class class)
{
    const struct activities *activities = finder->activities;
    const bool on_device = activities == &finder->catalog->kernels;
    const struct interval time =
        on_device ? item_time_of_kernels(finder->catalog, class.host) : class.host;
    const size_t length = activity_find(activities, class.host.end_ns) -
                          activity_find(activities, class.host.start_ns);
    return (struct item_layers){interval_length(interval_clip(time, draft->time)), class.count,
                                (int32_t)length / class.count};
}

static struct item_layers layers_of_repeat(const struct finder *finder, struct repeat repeat)
{
    const struct span **spans = finder->spans.at + repeat.first;
    const struct interval time = {spans[0]->start_ns,
                                  span_end_ns(spans[repeat.count * repeat.period - 1])};
    return (struct item_layers){interval_length(time), (int32_t)repeat.count,
                                (int32_t)repeat.period};
}

/* Lists what a draft computes, and returns a hash of the names. */
static uint64_t list_spans(struct finder *finder, const struct draft *draft)
{
    const struct activity *at = finder->activities->at;
    size_t next = activity_find(finder->activities, draft->host.start_ns);
    size_t end = activity_find(finder->activities, draft->host.end_ns);
    if (draft->in_graph) {
        size_t after = next;
        BISECT(after, end, at[after].span->start_ns < draft->time.end_ns);
        BISECT(next, after, at[next].span->start_ns < draft->time.start_ns);
        end = after;
    }
    uint64_t hash = 0;
    finder->spans.count = 0;
    for (; next < end; next++) {
        const struct span *span = at[next].span;
        if (span->role == ROLE_KERNEL
                ? span->span_class == CLASS_COMPUTE
                : span->role != ROLE_DEVICE_MEMORY && span->span_class != CLASS_COLLECTIVE) {
            VECTOR_PUSH(&finder->spans, span);
            hash = hash_mix(hash, span->name);
        }
    }
    return hash;
}

static int compare_longest_first(const void *a, const void *b)
{
    return COMPARE(span_length_ns(*(const struct span *const *)b),
                   span_length_ns(*(const struct span *const *)a));
}

/* Leaves the spans of the first period in another order. */
static void name_layer(struct finder *finder, struct repeat repeat, struct layer *layer)
{
    struct rank *rank = finder->catalog->rank;
    const struct span **spans = finder->spans.at + repeat.first;
    vector_sort(spans, repeat.period, sizeof(const struct span *), compare_longest_first);
    layer->from = spans[0]->role == ROLE_KERNEL ? LAYERS_KERNELS : LAYERS_OPERATORS;
    for (size_t i = 0; i < repeat.period; i++) {
        const name_id name = names_carry(&rank->names, &rank->detail->names, spans[i]->name);
        size_t place = 0;
        while (place < LAYER_NAMES && layer->names[place] != NAME_EMPTY &&
               layer->names[place] != name) {
            place++;
        }
        if (place < LAYER_NAMES) {
            layer->names[place] = name;
        }
    }
}

static void search_draft(struct finder *finder, struct draft *draft)
{
    const size_t index = map_number(&finder->indices, list_spans(finder, draft));
    if (index >= finder->shapes.count) {
        VECTOR_PUSH(
            &finder->shapes,
            (struct repeat_shape){layer_search_repeat(finder->spans.at, finder->spans.count), 0});
    }
    struct repeat_shape *shape = &finder->shapes.at[index];
    const bool is_forward = draft->work.kind == WORK_FORWARD;
    const bool by_frames = is_forward && finder->modules.count > 0 && !draft->in_graph;
    const struct module_class class =
        by_frames ? find_layer_class(finder, draft->host) : (struct module_class){0};
    if (class.count > 0) {
        draft->layers = layers_of_class(finder, draft, class);
    } else if (shape->repeat.count > 0 && shape->repeat.end <= finder->spans.count) {
        draft->layers = layers_of_repeat(finder, shape->repeat);
    }
    if (!is_forward || draft->layers.count == 0) {
        return;
    }
    struct layer *layer = &finder->catalog->rank->layer;
    shape->layers_ns = quantity_add(shape->layers_ns, draft->layers.time_ns);
    if (layer->from == LAYERS_UNTOLD ||
        shape->layers_ns > finder->shapes.at[finder->example].layers_ns) {
        finder->example = index;
        *layer = (struct layer){LAYERS_FRAMES, draft->layers.length, {class.name}};
        if (class.count == 0) {
            name_layer(finder, shape->repeat, layer);
        }
    }
}

void layer_search_drafts(struct catalog *catalog, const struct activities *activities,
                         struct drafts *drafts)
{
    struct finder finder = {.catalog = catalog, .activities = activities};
    find_modules(&finder);
    for (size_t i = 0; i < drafts->count && activities->count > 0; i++) {
        struct draft *draft = &drafts->at[i];
        const enum work_kind kind = draft->work.kind;
        /* Labels that overlap would each go through all that the others hold. */
        const bool overlaps = !draft->in_graph && i + 1 < drafts->count &&
                              drafts->at[i + 1].host.start_ns < draft->host.end_ns;
        if (kind != WORK_NONE && kind != WORK_OVERLAPPED && !overlaps) {
            search_draft(&finder, draft);
        }
    }
    VECTOR_FREE(&finder.spans);
    VECTOR_FREE(&finder.shapes);
    VECTOR_FREE(&finder.modules);
    map_free(&finder.indices);
}
