#include "recognise/rank/repeats.h"

#include "base/memory.h"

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

struct search {
    const struct span *const *spans;
    size_t count;
    double *before_ns; /* the time of all spans before each */
    struct repeat best;
    double best_ns;
};

static void consider(struct search *search, size_t at, size_t period)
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

struct repeat repeats_find(const struct span *const *spans, size_t count)
{
    struct search search = {spans, count, memory_alloc(count + 1, sizeof(double)), {0}, 0};
    for (size_t i = 0; i < count; i++) {
        search.before_ns[i + 1] =
            search.before_ns[i] + (double)(spans[i]->end_ns - spans[i]->start_ns);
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
