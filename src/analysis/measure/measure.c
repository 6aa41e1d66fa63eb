#include "analysis/measure/measure.h"

#include "analysis/measure/breakdown.h"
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

/* Between a pipeline's items a rank waits for other stages, even if it does so in a collective.
 * That is bubble, and is not counted again as exposed. */
static struct breakdown break_down(const struct job *job, const struct rank *rank)
{
    struct breakdown breakdown = breakdown_make(rank, BREAKDOWN_OF_RANK);
    if (job_has_pipeline(job) && job->pp_size != 1) {
        for (enum use use = USE_COLLECTIVE; use <= USE_COLLECTIVE_WAIT; use++) {
            struct intervals bubble = intervals_subtract(&breakdown.uses[use], &rank->exposed);
            intervals_remove(&breakdown.uses[use], &bubble);
            VECTOR_FREE(&bubble);
        }
    }
    return breakdown;
}

/* Splits one window, in the rank's stored time, into busy time and the three kinds of bubble. */
static struct rank_measure split_window(const struct rank *rank, const struct intervals *busy,
                                        const struct breakdown *breakdown, struct interval window)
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
    part.exposed_wait_ns = intervals_total(&breakdown->uses[USE_COLLECTIVE_WAIT], window);
    part.exposed_ns =
        intervals_total(&breakdown->uses[USE_COLLECTIVE], window) + part.exposed_wait_ns;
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
    sum->exposed_wait_ns = quantity_add(sum->exposed_wait_ns, part->exposed_wait_ns);
}

static struct interval busy_extent(const struct job *job, const struct rank *rank,
                                   const struct rank_step *step)
{
    return job_interval(job, rank, intervals_extent(&step->busy, INTERVAL_EVERYTHING));
}

struct interval measure_step_window(const struct job *job, int64_t number)
{
    struct interval window = INTERVAL_NOTHING;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank_step *step = rank_find_step(job->ranks.at[i], number);
        if (step != NULL) {
            window = interval_cover(window, busy_extent(job, job->ranks.at[i], step));
        }
    }
    return window;
}

/* What the ranks that recorded one of the job's steps add up to. The others were not idle in it. */
struct step_sums {
    struct interval window;
    struct mean bubble;
    struct mean own_window_ns;
    struct mean iteration_ns;
};

static size_t step_index(const struct job *job, int64_t number)
{
    size_t index = 0;
    BISECT(index, job->steps.count, job->steps.at[index] < number);
    return index;
}

/* One for each of the job's steps, with only the window set. The caller frees them. */
static struct step_sums *find_windows(const struct job *job)
{
    struct step_sums *sums = memory_alloc(job->steps.count, sizeof *sums);
    for (size_t i = 0; i < job->steps.count; i++) {
        sums[i].window = INTERVAL_NOTHING;
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->steps.count; j++) {
            struct interval *window = &sums[step_index(job, rank->steps.at[j].number)].window;
            *window = interval_cover(*window, busy_extent(job, rank, &rank->steps.at[j]));
        }
    }
    return sums;
}

/* Whether the step at this index directly follows the one before it in the run. */
static bool follows_previous(const struct job *job, size_t index)
{
    return index > 0 && index < job->steps.count &&
           job->steps.at[index] - 1 == job->steps.at[index - 1];
}

static void measure_steps_of_rank(const struct job *job, const struct rank *rank,
                                  const struct scope *scope, struct step_sums *sums,
                                  struct rank_measure *measure)
{
    struct breakdown breakdown = break_down(job, rank);
    for (size_t i = 0; i < rank->steps.count && rank->busy_from != BUSY_NONE; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        const size_t index = step_index(job, step->number);
        struct step_sums *sum = &sums[index];
        struct interval window = interval_clip(sum->window, scope->range);
        if (!scope_has_step(scope, step->number) || interval_length(window) == 0) {
            continue;
        }
        if (scope->window == WINDOW_OWN) {
            window = interval_clip(window, busy_extent(job, rank, step));
        }
        const struct rank_measure part =
            split_window(rank, &step->busy, &breakdown, job_stored_interval(job, rank, window));
        add_window(measure, &part);
        mean_add(&sum->bubble, bubble_of(&part));
        mean_add(&sum->own_window_ns, (double)interval_length(window));

        /* A host runs ahead of its GPU, so a step's spans can begin inside the window before. */
        struct interval iteration = job_interval(job, rank, step->extent);
        if (follows_previous(job, index)) {
            const int64_t free_ns = quantity_min(sum[-1].window.end_ns, sum->window.start_ns);
            iteration.start_ns = quantity_max(iteration.start_ns, free_ns);
        }
        mean_add(&sum->iteration_ns, (double)interval_length(iteration));
    }
    breakdown_free(&breakdown);
}

/* The time from a window to the next. Where the next step was not recorded, what the ranks' own
 * steps last beyond the window stands in for it. */
static int64_t time_between(const struct job *job, const struct step_sums *sums, size_t index)
{
    const struct interval window = sums[index].window;
    const struct interval next =
        follows_previous(job, index + 1) ? sums[index + 1].window : INTERVAL_NOTHING;
    if (interval_length(next) > 0 && next.start_ns > window.start_ns) {
        return interval_length((struct interval){window.end_ns, next.start_ns});
    }
    const int64_t between_ns = mean_ns(&sums[index].iteration_ns) - interval_length(window);
    return between_ns > 0 ? between_ns : UNKNOWN;
}

static void add_step(const struct job *job, const struct scope *scope, const struct step_sums *sums,
                     size_t index, struct measure *measure)
{
    const struct step_sums *sum = &sums[index];
    const struct interval window = interval_clip(sum->window, scope->range);
    const int64_t length_ns = interval_length(window);
    if (!scope_has_step(scope, job->steps.at[index]) || length_ns == 0) {
        return;
    }
    const bool cut = length_ns < interval_length(sum->window);
    const struct step_measure step = {
        .number = job->steps.at[index],
        .window = window,
        .window_ns = scope->window == WINDOW_OWN ? mean_ns(&sum->own_window_ns) : length_ns,
        .between_ns = cut ? UNKNOWN : time_between(job, sums, index),
        .bubble = mean_value(&sum->bubble),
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
            struct breakdown breakdown = break_down(job, rank);
            measure->ranks.at[i] =
                split_window(rank, &busy, &breakdown, job_stored_interval(job, rank, window));
            breakdown_free(&breakdown);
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
    struct step_sums *sums = find_windows(job);
    for (size_t i = 0; i < job->ranks.count; i++) {
        VECTOR_PUSH(&measure.ranks, (struct rank_measure){0});
        measure_steps_of_rank(job, job->ranks.at[i], scope, sums, &measure.ranks.at[i]);
    }
    for (size_t i = 0; i < job->steps.count; i++) {
        add_step(job, scope, sums, i, &measure);
    }
    free(sums);
    if (scope->window == WINDOW_TRACE) {
        measure_trace(job, scope, &measure);
    }
    struct mean bubble = {0};
    struct mean exposed_ns = {0};
    struct mean exposed_wait_ns = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank_measure *rank = &measure.ranks.at[i];
        measure_items(job, job->ranks.at[i], scope, rank);
        rank->bubble = bubble_of(rank);
        mean_add(&bubble, rank->bubble);
        mean_add(&exposed_ns, rank->window_ns > 0 ? (double)rank->exposed_ns : NAN);
        mean_add(&exposed_wait_ns, rank->window_ns > 0 ? (double)rank->exposed_wait_ns : NAN);
    }
    measure.exposed_ns = mean_ns(&exposed_ns);
    measure.exposed_wait_ns = mean_ns(&exposed_wait_ns);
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
