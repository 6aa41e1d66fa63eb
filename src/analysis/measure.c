#include "analysis/measure.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>
#include <math.h>

/* A mean of the values that are not NAN. */
struct mean {
    double sum;
    size_t count;
};

static void mean_add(struct mean *mean, double value)
{
    if (!isnan(value)) {
        mean->sum += value;
        mean->count++;
    }
}

static double mean_value(const struct mean *mean)
{
    return mean->count > 0 ? mean->sum / (double)mean->count : NAN;
}

static int64_t mean_ns(const struct mean *mean)
{
    return mean->count > 0 ? llround(fmin(mean_value(mean), (double)TIME_LIMIT_NS)) : 0;
}

/* Where all of a rank's kernels are missing, what is left of its window tells nothing. */
static double bubble_of(const struct rank_measure *measure)
{
    const bool known =
        measure->window_ns > 0 && (measure->busy_ns > 0 || measure->unrecorded_ns == 0);
    return known ? 1 - (double)measure->busy_ns / (double)measure->window_ns : NAN;
}

/* Splits one window, in the rank's stored time, into busy time and the three kinds of bubble. */
static struct rank_measure split_window(const struct rank *rank, const struct intervals *busy,
                                        struct interval window)
{
    struct interval own = intervals_extent(busy, INTERVAL_EVERYTHING);
    if (busy->count == 0) {
        own = (struct interval){INT64_MAX, INT64_MAX};
    }
    const struct interval regions[] = {{INT64_MIN, own.start_ns}, own, {own.end_ns, INT64_MAX}};
    struct rank_measure part = {.busy_ns = intervals_total(busy, window)};
    int64_t *const idle_ns[] = {&part.fill_ns, &part.steady_ns, &part.drain_ns};
    struct intervals unrecorded = intervals_subtract(&rank->unrecorded, busy);
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        const struct interval region = interval_clip(regions[i], window);
        const int64_t unrecorded_ns = intervals_total(&unrecorded, region);
        *idle_ns[i] = interval_length(region) - unrecorded_ns;
        part.unrecorded_ns += unrecorded_ns;
    }
    VECTOR_FREE(&unrecorded);
    part.steady_ns -= part.busy_ns;
    part.window_ns = interval_length(window) - part.unrecorded_ns;
    part.exposed_ns = intervals_total(&rank->exposed, interval_clip(own, window));
    return part;
}

static void add_window(struct rank_measure *sum, const struct rank_measure *part)
{
    sum->window_ns = quantity_add(sum->window_ns, part->window_ns);
    sum->busy_ns = quantity_add(sum->busy_ns, part->busy_ns);
    sum->fill_ns = quantity_add(sum->fill_ns, part->fill_ns);
    sum->steady_ns = quantity_add(sum->steady_ns, part->steady_ns);
    sum->drain_ns = quantity_add(sum->drain_ns, part->drain_ns);
    sum->unrecorded_ns = quantity_add(sum->unrecorded_ns, part->unrecorded_ns);
    sum->exposed_ns = quantity_add(sum->exposed_ns, part->exposed_ns);
}

struct interval measure_step_window(const struct job *job, int64_t number)
{
    struct interval window = INTERVAL_NOTHING;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct rank_step *step = rank_find_step(rank, number);
        if (step != NULL) {
            const struct interval own = intervals_extent(&step->busy, INTERVAL_EVERYTHING);
            window = interval_cover(window, job_interval(job, rank, own));
        }
    }
    return window;
}

/* The time from a window to the next. Where the next step was not recorded, what the ranks' own
 * steps last beyond the window stands in for it. */
static int64_t time_between(const struct job *job, int64_t number, struct interval window)
{
    const struct interval next =
        number < INT64_MAX ? measure_step_window(job, number + 1) : INTERVAL_NOTHING;
    if (interval_length(next) > 0 && next.start_ns > window.start_ns) {
        return interval_length((struct interval){window.end_ns, next.start_ns});
    }
    /* A host runs ahead of its GPU, so a step's spans can begin inside the window before. */
    const struct interval previous =
        number > INT64_MIN ? measure_step_window(job, number - 1) : INTERVAL_NOTHING;
    const struct interval after = {quantity_min(previous.end_ns, window.start_ns), INT64_MAX};
    struct mean iteration = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct rank_step *step = rank_find_step(rank, number);
        if (step != NULL) {
            const struct interval extent = job_interval(job, rank, step->extent);
            mean_add(&iteration, (double)interval_length(interval_clip(extent, after)));
        }
    }
    const int64_t between_ns = mean_ns(&iteration) - interval_length(window);
    return between_ns > 0 ? between_ns : UNKNOWN;
}

static void measure_step(const struct job *job, const struct scope *scope, int64_t number,
                         struct measure *measure)
{
    const struct interval whole = measure_step_window(job, number);
    const struct interval window = interval_clip(whole, scope->range);
    if (interval_length(window) == 0) {
        return;
    }
    struct mean bubble = {0};
    struct mean own_window = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        /* A rank that did not record this step was not idle in it. */
        const struct rank_step *step = rank_find_step(rank, number);
        if (step == NULL || rank->busy_from == BUSY_NONE) {
            continue;
        }
        struct interval stored = job_stored_interval(job, rank, window);
        if (scope->window == WINDOW_OWN) {
            stored = interval_clip(stored, intervals_extent(&step->busy, INTERVAL_EVERYTHING));
        }
        const struct rank_measure part = split_window(rank, &step->busy, stored);
        add_window(&measure->ranks.at[i], &part);
        mean_add(&bubble, bubble_of(&part));
        mean_add(&own_window, (double)interval_length(stored));
    }
    const bool cut = interval_length(window) < interval_length(whole);
    const struct step_measure step = {
        .number = number,
        .window = window,
        .window_ns = scope->window == WINDOW_OWN ? mean_ns(&own_window) : interval_length(window),
        .between_ns = cut ? UNKNOWN : time_between(job, number, whole),
        .bubble = mean_value(&bubble),
    };
    VECTOR_PUSH(&measure->steps, step);
    measure->extent = interval_cover(measure->extent, window);
    measure->window_ns = quantity_add(measure->window_ns, step.window_ns);
    if (step.between_ns != UNKNOWN) {
        measure->between_ns = quantity_add(quantity_max(measure->between_ns, 0), step.between_ns);
    }
}

struct interval measure_trace_window(const struct job *job, const struct scope *scope)
{
    struct interval chosen = INTERVAL_NOTHING;
    bool all_chosen = true;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->steps.count; j++) {
            if (scope_has_step(scope, rank->steps.at[j].number)) {
                chosen = interval_cover(chosen, job_interval(job, rank, rank->steps.at[j].extent));
            } else {
                all_chosen = false;
            }
        }
    }
    return interval_clip(all_chosen ? (struct interval){0, job->length_ns} : chosen, scope->range);
}

/* Replaces the sums over steps with those over one window. */
static void measure_trace(const struct job *job, const struct scope *scope, struct measure *measure)
{
    const struct interval window = measure_trace_window(job, scope);
    if (interval_length(window) == 0 || job->busy_from == BUSY_NONE) {
        return;
    }
    measure->extent = window;
    measure->window_ns = interval_length(window);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        struct intervals busy = {0};
        VECTOR_APPEND(&busy, rank->optimizer.at, rank->optimizer.count);
        for (size_t j = 0; j < rank->steps.count; j++) {
            VECTOR_APPEND(&busy, rank->steps.at[j].busy.at, rank->steps.at[j].busy.count);
        }
        intervals_merge(&busy);
        if (rank->busy_from != BUSY_NONE) {
            measure->ranks.at[i] =
                split_window(rank, &busy, job_stored_interval(job, rank, window));
        }
        VECTOR_FREE(&busy);
    }
}

/* Which kinds of item free a microbatch's activations on this rank. False if none does. */
static bool find_releasing_kinds(const struct rank *rank, bool releases[WORK_KIND_COUNT])
{
    bool has[WORK_KIND_COUNT] = {false};
    for (size_t i = 0; i < rank->items.count; i++) {
        has[rank->items.at[i].work.kind] = true;
    }
    /* Some frameworks say B for the input gradient, and then W follows every B. */
    releases[WORK_BACKWARD] = !has[WORK_WEIGHT_GRAD] || has[WORK_INPUT_GRAD];
    releases[WORK_INPUT_GRAD] = !has[WORK_WEIGHT_GRAD];
    releases[WORK_WEIGHT_GRAD] = releases[WORK_OVERLAPPED] = true;
    return has[WORK_FORWARD] &&
           (has[WORK_BACKWARD] || has[WORK_INPUT_GRAD] || has[WORK_OVERLAPPED]);
}

static void measure_items(const struct job *job, const struct rank *rank, const struct scope *scope,
                          struct rank_measure *measure)
{
    bool releases[WORK_KIND_COUNT] = {false};
    const bool trains = find_releasing_kinds(rank, releases);
    const struct interval range = job_stored_interval(job, rank, scope->range);
    int64_t in_flight = 0;
    measure->peak_in_flight = UNKNOWN;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        const enum work_kind kind = item->work.kind;
        if (i > 0 && item->step != rank->items.at[i - 1].step) {
            in_flight = 0;
        }
        in_flight += kind == WORK_FORWARD || kind == WORK_OVERLAPPED;
        if (scope_has_item(scope, range, item)) {
            measure->kind_ns[kind] =
                quantity_add(measure->kind_ns[kind], measure_item_busy(rank, item, range));
            if (trains) {
                measure->peak_in_flight = quantity_max(measure->peak_in_flight, in_flight);
            }
        }
        in_flight -= releases[kind] && in_flight > 0;
    }
}

int64_t measure_item_busy(const struct rank *rank, const struct work_item *item,
                          struct interval stored_range)
{
    if (item->start_ns >= stored_range.start_ns && item->end_ns <= stored_range.end_ns) {
        return item->busy_ns;
    }
    const struct interval part =
        interval_clip((struct interval){item->start_ns, item->end_ns}, stored_range);
    return interval_length(part) - intervals_total(&rank->waits, part);
}

struct measure measure_job(const struct job *job, const struct scope *scope)
{
    struct measure measure = {.extent = INTERVAL_NOTHING, .between_ns = UNKNOWN};
    for (size_t i = 0; i < job->ranks.count; i++) {
        VECTOR_PUSH(&measure.ranks, (struct rank_measure){0});
    }
    for (size_t i = 0; i < job->steps.count; i++) {
        if (scope_has_step(scope, job->steps.at[i])) {
            measure_step(job, scope, job->steps.at[i], &measure);
        }
    }
    if (scope->window == WINDOW_TRACE) {
        measure_trace(job, scope, &measure);
    }
    struct mean bubble = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank_measure *rank = &measure.ranks.at[i];
        measure_items(job, job->ranks.at[i], scope, rank);
        rank->bubble = bubble_of(rank);
        mean_add(&bubble, rank->bubble);
    }
    measure.bubble = mean_value(&bubble);
    return measure;
}

void measure_free(struct measure *measure)
{
    VECTOR_FREE(&measure->steps);
    VECTOR_FREE(&measure->ranks);
}

int64_t measure_mean_between(const struct measure *measure)
{
    int64_t known = 0;
    for (size_t i = 0; i < measure->steps.count; i++) {
        known += measure->steps.at[i].between_ns != UNKNOWN;
    }
    return known > 0 ? measure->between_ns / known : UNKNOWN;
}

bool measure_check_scope(const struct job *job, const struct scope *scope, struct error *error)
{
    bool any_step = job->steps.count == 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        any_step = any_step || scope_has_step(scope, job->steps.at[i]);
    }
    if (!any_step && job->steps.count == 1) {
        return error_set(error, "%s: no such step; it holds only step %" PRId64, job->title,
                         job->steps.at[0]);
    }
    if (!any_step) {
        return error_set(error, "%s: no such step; it holds %zu, from %" PRId64 " to %" PRId64,
                         job->title, job->steps.count, job->steps.at[0], VECTOR_LAST(&job->steps));
    }
    if (scope->range.start_ns > job->length_ns || scope->range.end_ns < 0) {
        return error_set(error, "%s: nothing in that range; it runs from 0 to %s", job->title,
                         quantity_time(job->length_ns).text);
    }
    return true;
}
