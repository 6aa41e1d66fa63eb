#include "recognise/rank/activity.h"

/* Instants that no single operator can hold, each as a stretch of one nanosecond. */
struct phase_starts {
    struct intervals phases;
    struct intervals calls; /* only spans of no known role are held against these */
};

static void add_starts(struct intervals *set, const struct named_spans *list)
{
    for (size_t i = 0; i < list->count; i++) {
        int64_t start_ns = list->at[i].span->start_ns;
        intervals_add(set, (struct interval){start_ns, start_ns + 1});
    }
}

static struct phase_starts find_phase_starts(const struct catalog *catalog)
{
    struct phase_starts starts = {0};
    add_starts(&starts.phases, &catalog->labels);
    add_starts(&starts.phases, &catalog->markers);
    add_starts(&starts.phases, &catalog->optimizers);
    for (size_t i = 0; i < catalog->autograd.count; i++) {
        int64_t start_ns = catalog->autograd.at[i].start_ns;
        intervals_add(&starts.phases, (struct interval){start_ns, start_ns + 1});
    }
    add_starts(&starts.calls, &catalog->communication);
    intervals_merge(&starts.phases);
    intervals_merge(&starts.calls);
    return starts;
}

static bool holds_any(const struct span *span, const struct intervals *instants)
{
    size_t index = intervals_find(instants, span->start_ns);
    return index < instants->count && instants->at[index].start_ns < span_end_ns(span);
}

enum treatment { LOOK_INSIDE, TAKE, SKIP };

static enum treatment treat_unnamed(const struct catalog *catalog,
                                    const struct phase_starts *starts, uint32_t track, size_t index)
{
    const struct spans *spans = &catalog->detail->tracks.at[track].spans;
    const struct span *span = &spans->at[index];
    bool on_working_thread =
        catalog->tracks[track].has_labels || catalog->tracks[track].runs_autograd;
    if (span->span_class != CLASS_OTHER ||
        !(span->role == ROLE_OPERATOR || (span->role == ROLE_PLAIN && on_working_thread))) {
        return LOOK_INSIDE;
    }
    bool has_children = index + 1 < spans->count && span[1].start_ns < span_end_ns(span);
    bool is_wrapper =
        has_children && (holds_any(span, &starts->phases) ||
                         (span->role == ROLE_PLAIN && holds_any(span, &starts->calls)));
    return is_wrapper ? LOOK_INSIDE : TAKE;
}

static enum treatment treat(struct catalog *catalog, const struct phase_starts *starts,
                            uint32_t track, size_t index)
{
    const struct span *span = &catalog->detail->tracks.at[track].spans.at[index];
    if (span->role != ROLE_OPERATOR && span->role != ROLE_PLAIN && span->role != ROLE_ANNOTATION) {
        return LOOK_INSIDE;
    }
    switch (catalog_meaning(catalog, span).sense) {
    case SENSE_AUTOGRAD:
    case SENSE_OPTIMIZER:
    case SENSE_DATA_LOADING:
        return TAKE;
    case SENSE_CALL:
    case SENSE_BACKEND:
        if (span->span_class == CLASS_OTHER) {
            return LOOK_INSIDE;
        }
        if (span->span_class == CLASS_COLLECTIVE) {
            return TAKE;
        }
        return span->detached ? LOOK_INSIDE : SKIP;
    case SENSE_POSTING:
        return span->role == ROLE_ANNOTATION ? LOOK_INSIDE : SKIP;
    case SENSE_WAIT:
        return SKIP;
    default:
        return treat_unnamed(catalog, starts, track, index);
    }
}

struct activities activity_find_operators(struct catalog *catalog)
{
    struct activities operators = {0};
    struct phase_starts starts = find_phase_starts(catalog);
    for (uint32_t track = 0; track < catalog->detail->tracks.count; track++) {
        const struct spans *spans = &catalog->detail->tracks.at[track].spans;
        int64_t settled_until_ns = INT64_MIN;
        for (size_t i = 0; i < spans->count; i++) {
            struct span *span = &spans->at[i];
            if (span_end_ns(span) <= settled_until_ns) {
                continue;
            }
            enum treatment treatment = treat(catalog, &starts, track, i);
            if (treatment == TAKE) {
                VECTOR_PUSH(&operators, (struct activity){span, span->start_ns, track, 0});
            }
            if (treatment != LOOK_INSIDE) {
                settled_until_ns = span_end_ns(span);
            }
        }
    }
    VECTOR_FREE(&starts.phases);
    VECTOR_FREE(&starts.calls);
    activity_sort_by_host_time(&operators);
    return operators;
}

static int compare_host_times(const void *a, const void *b)
{
    return COMPARE(((const struct activity *)a)->host_ns, ((const struct activity *)b)->host_ns);
}

void activity_sort_by_host_time(struct activities *activities)
{
    VECTOR_SORT_INLINE(activities, compare_host_times);
}

size_t activity_find(const struct activities *activities, int64_t host_ns)
{
    size_t index = 0;
    BISECT(index, activities->count, activities->at[index].host_ns < host_ns);
    return index;
}

/* Moves `*next` past the stretches that begin by a time. True if there were any. */
static bool pass(const struct intervals *set, size_t *next, int64_t time_ns)
{
    const size_t before = *next;
    while (*next < set->count && set->at[*next].start_ns <= time_ns) {
        ++*next;
    }
    return *next > before;
}

static bool is_inside_last(const struct intervals *set, size_t next, int64_t time_ns)
{
    return next > 0 && time_ns < set->at[next - 1].end_ns;
}

static void find_runs(const struct catalog *catalog, const struct activities *activities,
                      bool on_device)
{
    struct rank *rank = catalog->rank;
    struct intervals optimizers = named_times(&catalog->optimizers);
    struct intervals steps = {0};
    add_starts(&steps, &catalog->markers);
    intervals_merge(&steps);
    size_t next_optimizer = 0;
    size_t next_step = 0;
    size_t next_autograd = 0;
    struct interval run = INTERVAL_NOTHING;
    bool in_backward = false;
    bool has_gradients = false;
    for (const struct activity *each = activities->at; each < activities->at + activities->count;
         each++) {
        if (on_device ? !activity_is_linked_compute(each)
                      : each->span->span_class == CLASS_COLLECTIVE) {
            continue;
        }
        const bool optimized = pass(&optimizers, &next_optimizer, each->host_ns);
        /* Only the first after a backward ends an iteration; zero_grad may follow the forward. */
        const bool parted = pass(&steps, &next_step, each->host_ns) || (optimized && has_gradients);
        pass(&catalog->autograd, &next_autograd, each->host_ns);
        const bool backward = is_inside_last(&catalog->autograd, next_autograd, each->host_ns);
        if (parted || backward != in_backward) {
            if (in_backward || !parted) {
                intervals_add(in_backward ? &rank->backward : &rank->forward, run);
            }
            run = INTERVAL_NOTHING;
        }
        has_gradients = backward || (has_gradients && !optimized);
        in_backward = backward;
        if (backward || !is_inside_last(&optimizers, next_optimizer, each->host_ns)) {
            run = interval_cover(run, span_interval(each->span));
        }
    }
    intervals_add(&rank->backward, in_backward ? run : INTERVAL_NOTHING);
    intervals_merge(&rank->forward);
    intervals_merge(&rank->backward);
    VECTOR_FREE(&optimizers);
    VECTOR_FREE(&steps);
}

void activity_find_phases(struct catalog *catalog, bool on_device)
{
    if (catalog->autograd.count == 0 || catalog->rank->items.count > 0) {
        return;
    }
    struct activities operators = {0};
    if (!on_device) {
        operators = activity_find_operators(catalog);
    }
    const struct activities *activities = on_device ? &catalog->kernels : &operators;
    if (activities->count > 0) {
        find_runs(catalog, activities, on_device);
    }
    VECTOR_FREE(&operators);
}
