#include "recognise/rank/phases.h"

#include "recognise/rank/activity.h"

static struct intervals times_of(const struct named_spans *spans, bool starts_only)
{
    struct intervals set = {0};
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *span = spans->at[i].span;
        intervals_add(&set, (struct interval){span->start_ns,
                                              starts_only ? span->start_ns + 1 : span->end_ns});
    }
    intervals_merge(&set);
    return set;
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
    struct intervals optimizers = times_of(&catalog->optimizers, false);
    struct intervals steps = times_of(&catalog->markers, true);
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

void phases_find(struct catalog *catalog, bool on_device)
{
    if (catalog->autograd.count == 0 || catalog->rank->items.count > 0) {
        return;
    }
    struct activities operators = {0};
    if (!on_device) {
        operators = activity_find_operators(catalog);
        activity_sort_by_host_time(&operators);
    }
    const struct activities *activities = on_device ? &catalog->kernels : &operators;
    if (activities->count > 0) {
        find_runs(catalog, activities, on_device);
    }
    VECTOR_FREE(&operators);
}
