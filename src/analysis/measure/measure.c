#include "analysis/measure/measure.h"

#include "analysis/measure/breakdown.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>
#include <math.h>

/* A step is unusual beyond this many times the lower median, of at least so many steps. */
enum { UNUSUAL_FACTOR = 2, FEWEST_STEPS_TO_COMPARE = 3 };

/* Less overlap than this share of the windows is a stage's last work meeting the next step's first.
 */
#define OVERLAP_LEAST_SHARE 0.05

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

/* What is measured of one rank, in its stored time. */
struct rank_time {
    const struct rank *rank;
    struct intervals busy; /* in any step; `joined`, or borrowed from the rank */
    struct intervals joined;
    struct intervals unrecorded;
    struct breakdown breakdown;
};

/* Whether the steps' busy times, one after another, borrow this very set. */
static bool busy_time_is(const struct rank *rank, const struct intervals *set)
{
    size_t count = 0;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct intervals *busy = &rank->steps.at[i].busy;
        if (busy->count > set->count - count || (busy->count > 0 && busy->at != &set->at[count])) {
            return false;
        }
        count += busy->count;
    }
    return count == set->count;
}

/* Between a pipeline's items a rank waits for other stages, even if it does so in a collective.
 * That is bubble, and is not counted again as exposed. */
static struct rank_time open_rank(const struct job *job, const struct rank *rank,
                                  bool with_optimizer)
{
    struct rank_time time = {.rank = rank, .busy = rank->device[CLASS_COMPUTE]};
    if (rank->calls.count > 0) {
        time.breakdown = breakdown_of_collectives(rank);
    }
    if (with_optimizer || !busy_time_is(rank, &time.busy)) {
        VECTOR_APPEND(&time.joined, rank->optimizer.at, with_optimizer ? rank->optimizer.count : 0);
        for (size_t i = 0; i < rank->steps.count; i++) {
            VECTOR_APPEND(&time.joined, rank->steps.at[i].busy.at, rank->steps.at[i].busy.count);
        }
        intervals_merge(&time.joined);
        time.busy = time.joined;
    }
    time.unrecorded = intervals_subtract(&rank->unrecorded, &time.busy);
    if (job_has_pipeline(job) && job->pp_size != 1) {
        for (enum use use = USE_COLLECTIVE; use <= USE_COLLECTIVE_WAIT; use++) {
            intervals_keep(&time.breakdown.uses[use], &rank->exposed);
        }
    }
    return time;
}

static void close_rank(struct rank_time *time)
{
    VECTOR_FREE(&time->joined);
    VECTOR_FREE(&time->unrecorded);
    breakdown_free(&time->breakdown);
}

/* Splits the part of a window that lies in a range into busy time and the three kinds of bubble. */
static struct rank_measure split_window(const struct rank_time *time, struct interval whole,
                                        struct interval range)
{
    const struct interval window = interval_clip(whole, range);
    struct interval own = intervals_extent(&time->busy, whole);
    if (interval_length(own) == 0) {
        own = (struct interval){INT64_MAX, INT64_MAX};
    }
    const struct interval regions[] = {{INT64_MIN, own.start_ns}, own, {own.end_ns, INT64_MAX}};
    struct rank_measure part = {.busy_ns = intervals_total(&time->busy, window)};
    int64_t *const idle_ns[] = {&part.fill_ns, &part.steady_ns, &part.drain_ns};
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        const struct interval region = interval_clip(regions[i], window);
        const int64_t unrecorded_ns = intervals_total(&time->unrecorded, region);
        *idle_ns[i] = interval_length(region) - unrecorded_ns;
        part.unrecorded_ns += unrecorded_ns;
    }
    part.steady_ns -= part.busy_ns;
    part.window_ns = interval_length(window) - part.unrecorded_ns;
    part.exposed_wait_ns = intervals_total(&time->breakdown.uses[USE_COLLECTIVE_WAIT], window);
    part.exposed_ns =
        intervals_total(&time->breakdown.uses[USE_COLLECTIVE], window) + part.exposed_wait_ns;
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

/* A rank that only has spans may do little but communicate, so its calls are work too. A plain
 * process may also have spans that say it waits. */
static struct interval busy_extent(const struct job *job, const struct rank *rank,
                                   const struct rank_step *step)
{
    struct interval extent = intervals_extent(&step->busy, INTERVAL_EVERYTHING);
    if (rank->busy_from == BUSY_SPANS && rank->kind == RANK_PROCESS &&
        rank->account.basis == ACCOUNT_OF_BUSY_TIME) {
        extent = interval_cover(extent, step->extent);
    } else if (rank->busy_from == BUSY_SPANS && rank->kind != RANK_WORKER) {
        size_t i = 0;
        BISECT(i, rank->calls.count, rank->calls.at[i].posted_ns < step->extent.start_ns);
        for (; i < rank->calls.count && rank->calls.at[i].posted_ns < step->extent.end_ns; i++) {
            const struct call *call = &rank->calls.at[i];
            if (call->step == step->number && !call->open_ended) {
                extent = interval_cover(extent, (struct interval){call->start_ns, call->end_ns});
            }
        }
    }
    return job_interval(job, rank, extent);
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
    size_t chosen; /* one past its index in the measure's steps; 0 if it is not among them */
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

/* A host runs ahead of its GPU, so a step's spans can begin inside the window before. */
static void add_iterations(const struct job *job, const struct rank *rank, struct step_sums *sums)
{
    for (size_t i = 0; i < rank->steps.count && rank->busy_from != BUSY_NONE; i++) {
        const size_t index = step_index(job, rank->steps.at[i].number);
        struct step_sums *sum = &sums[index];
        struct interval iteration = job_interval(job, rank, rank->steps.at[i].extent);
        if (follows_previous(job, index)) {
            const int64_t free_ns = quantity_min(sum[-1].window.end_ns, sum->window.start_ns);
            iteration.start_ns = quantity_max(iteration.start_ns, free_ns);
        }
        mean_add(&sum->iteration_ns, (double)interval_length(iteration));
    }
}

/* Adds up a rank's windows, and joins each to the one before if they overlap. */
struct window_sum {
    struct rank_measure total;
    struct interval open;
    struct rank_measure open_part; /* unless it is joined, and must be split anew */
    bool is_joined;
};

static void add_joined(struct window_sum *sum, const struct rank_time *time, struct interval window,
                       struct interval range, struct rank_measure part)
{
    if (interval_length(interval_clip(sum->open, window)) > 0) {
        sum->open = interval_cover(sum->open, window);
        sum->is_joined = true;
        return;
    }
    if (sum->is_joined) {
        sum->open_part = split_window(time, sum->open, range);
    }
    add_window(&sum->total, &sum->open_part);
    *sum = (struct window_sum){sum->total, window, part, false};
}

struct step_share {
    size_t step; /* in the job's */
    double bubble;
    double own_window_ns;
};

/* What one rank adds to the means over all. */
struct rank_share {
    double typical_bubble; /* in the steps that are not unusual */
    struct step_share *steps;
    size_t step_count;
};

struct measuring {
    const struct job *job;
    const struct scope *scope;
    const struct step_sums *sums;
    struct measure *measure;
    struct rank_share *shares;
};

static void measure_rank(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct measuring *measuring = context;
    const struct job *job = measuring->job;
    const struct scope *scope = measuring->scope;
    const struct measure *measure = measuring->measure;
    const struct rank *rank = job->ranks.at[index];
    struct rank_share share = {.steps = memory_alloc(rank->steps.count, sizeof *share.steps)};
    struct rank_time time = open_rank(job, rank, false);
    const struct interval range = job_stored_interval(job, rank, scope->range);
    struct window_sum all = {.open = INTERVAL_NOTHING};
    struct window_sum typical = all;
    for (size_t i = 0; i < rank->steps.count && rank->busy_from != BUSY_NONE; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        const size_t job_step = step_index(job, step->number);
        const struct step_sums *sum = &measuring->sums[job_step];
        if (sum->chosen == 0) {
            continue;
        }
        const struct interval window = job_stored_interval(
            job, rank, scope->window == WINDOW_OWN ? busy_extent(job, rank, step) : sum->window);
        const struct rank_measure part = split_window(&time, window, range);
        share.steps[share.step_count++] = (struct step_share){
            job_step, bubble_of(&part), (double)(part.window_ns + part.unrecorded_ns)};
        add_joined(&all, &time, window, range, part);
        if (measure->typical_steps < measure->steps.count &&
            !measure->steps.at[sum->chosen - 1].unusual) {
            add_joined(&typical, &time, window, range, part);
        }
    }
    add_joined(&all, &time, INTERVAL_NOTHING, range, (struct rank_measure){0});
    add_joined(&typical, &time, INTERVAL_NOTHING, range, (struct rank_measure){0});
    close_rank(&time);
    measure->ranks.at[index] = all.total;
    share.typical_bubble = bubble_of(&typical.total);
    measuring->shares[index] = share;
}

/* Returns the mean bubble in the steps that are not unusual. Sums are taken in the ranks' order, so
 * that threads change no digit. */
static double measure_ranks(const struct job *job, const struct scope *scope,
                            struct step_sums *sums, struct measure *measure)
{
    struct measuring measuring = {job, scope, sums, measure,
                                  memory_alloc(job->ranks.count, sizeof *measuring.shares)};
    VECTOR_RESERVE(&measure->ranks, job->ranks.count);
    measure->ranks.count = job->ranks.count;
    job_each_rank(job, measure_rank, &measuring);
    struct mean typical_bubble = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank_share *share = &measuring.shares[i];
        mean_add(&typical_bubble, share->typical_bubble);
        for (size_t j = 0; j < share->step_count; j++) {
            mean_add(&sums[share->steps[j].step].bubble, share->steps[j].bubble);
            mean_add(&sums[share->steps[j].step].own_window_ns, share->steps[j].own_window_ns);
        }
        free(share->steps);
    }
    free(measuring.shares);
    return mean_value(&typical_bubble);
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

static void choose_step(const struct job *job, const struct scope *scope, struct step_sums *sums,
                        size_t index, struct measure *measure)
{
    struct step_sums *sum = &sums[index];
    const struct interval window = interval_clip(sum->window, scope->range);
    const int64_t length_ns = interval_length(window);
    if (!scope_has_step(scope, job->steps.at[index]) || length_ns == 0) {
        return;
    }
    const bool cut = length_ns < interval_length(sum->window);
    struct step_measure step = {
        .number = job->steps.at[index],
        .window = window,
        .window_ns = length_ns,
        .between_ns = cut ? UNKNOWN : time_between(job, sums, index),
    };
    step.iteration_ns = quantity_add(length_ns, quantity_max(step.between_ns, 0));
    if (step.between_ns == 0) {
        step.iteration_ns = quantity_min(length_ns, sum[1].window.start_ns - window.start_ns);
    }
    VECTOR_PUSH(&measure->steps, step);
    sum->chosen = measure->steps.count;
    measure->extent = interval_cover(measure->extent, window);
    if (step.between_ns != UNKNOWN) {
        measure->between_ns = quantity_add(quantity_max(measure->between_ns, 0), step.between_ns);
    }
}

/* Steps are compared whole, and with all of the job's, so that a choice makes none unusual. */
static void mark_unusual(const struct job *job, const struct step_sums *sums,
                         struct measure *measure)
{
    VECTOR(int64_t) windows_ns = {0};
    VECTOR(int64_t) iterations_ns = {0};
    for (size_t i = 0; i < job->steps.count; i++) {
        const int64_t length_ns = interval_length(sums[i].window);
        if (length_ns > 0) {
            VECTOR_PUSH(&windows_ns, length_ns);
            VECTOR_PUSH(&iterations_ns,
                        quantity_add(length_ns, quantity_max(time_between(job, sums, i), 0)));
        }
    }
    measure->typical_steps = measure->steps.count;
    if (windows_ns.count >= FEWEST_STEPS_TO_COMPARE) {
        const int64_t usual_ns = quantity_median(iterations_ns.at, iterations_ns.count);
        const int64_t usual_window_ns = quantity_median(windows_ns.at, windows_ns.count);
        for (size_t i = 0; i < measure->steps.count; i++) {
            struct step_measure *step = &measure->steps.at[i];
            step->unusual = (double)step->window_ns > UNUSUAL_FACTOR * (double)usual_window_ns ||
                            (double)step->iteration_ns > UNUSUAL_FACTOR * (double)usual_ns;
            measure->typical_steps -= step->unusual;
        }
    }
    VECTOR_FREE(&windows_ns);
    VECTOR_FREE(&iterations_ns);
}

/* Completes the steps from their ranks' sums, and adds up their windows. */
static void add_up_steps(const struct job *job, const struct scope *scope,
                         const struct step_sums *sums, struct measure *measure)
{
    struct intervals windows = {0};
    struct mean typical_ns = {0};
    for (size_t i = 0; i < measure->steps.count; i++) {
        struct step_measure *step = &measure->steps.at[i];
        const struct step_sums *sum = &sums[step_index(job, step->number)];
        intervals_add(&windows, step->window);
        measure->overlap_ns = quantity_add(measure->overlap_ns, step->window_ns);
        step->bubble = mean_value(&sum->bubble);
        step->window_ns =
            scope->window == WINDOW_OWN ? mean_ns(&sum->own_window_ns) : step->window_ns;
        measure->window_ns = quantity_add(measure->window_ns, step->window_ns);
        mean_add(&typical_ns, step->unusual ? NAN : (double)step->window_ns);
    }
    intervals_merge(&windows);
    const int64_t union_ns = intervals_total(&windows, INTERVAL_EVERYTHING);
    VECTOR_FREE(&windows);
    measure->overlap_ns -= union_ns;
    measure->typical_window_ns = mean_ns(&typical_ns);
    if (scope->window != WINDOW_OWN) {
        measure->window_ns = union_ns;
    } else if (measure->overlap_ns > 0) {
        struct mean own_ns = {0};
        for (size_t i = 0; i < measure->ranks.count; i++) {
            const int64_t window_ns = measure->ranks.at[i].window_ns;
            mean_add(&own_ns, window_ns > 0 ? (double)window_ns : NAN);
        }
        measure->window_ns = mean_ns(&own_ns);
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

struct intervals measure_skipped_steps(const struct job *job, const struct scope *scope)
{
    struct intervals skipped = {0};
    struct intervals recorded = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        int64_t last_end_ns = INT64_MAX;
        for (size_t j = 0; j < rank->steps.count; j++) {
            const struct rank_step *step = &rank->steps.at[j];
            const struct interval extent = job_interval(job, rank, step->extent);
            intervals_add(&recorded, extent);
            if (scope_has_step(scope, step->number) && interval_length(extent) > 0) {
                if (!follows_previous(job, step_index(job, step->number))) {
                    intervals_add(&skipped, (struct interval){last_end_ns, extent.start_ns});
                }
                last_end_ns = extent.end_ns;
            }
        }
    }
    intervals_merge(&skipped);
    intervals_merge(&recorded);
    intervals_remove(&skipped, &recorded);
    VECTOR_FREE(&recorded);
    return skipped;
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
        if (rank->busy_from != BUSY_NONE) {
            struct rank_time time = open_rank(job, rank, true);
            measure->ranks.at[i] =
                split_window(&time, INTERVAL_EVERYTHING, job_stored_interval(job, rank, window));
            close_rank(&time);
        }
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

/* The part of an item's busy time inside a range of its rank's stored time. */
static int64_t measure_item_busy(const struct rank *rank, const struct work_item *item,
                                 struct interval stored_range)
{
    if (item->start_ns >= stored_range.start_ns && item->end_ns <= stored_range.end_ns) {
        return item->busy_ns;
    }
    const struct interval part =
        interval_clip((struct interval){item->start_ns, item->end_ns}, stored_range);
    return interval_length(part) - intervals_total(&rank->waits, part);
}

static void measure_items(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct measuring *measuring = context;
    const struct job *job = measuring->job;
    const struct scope *scope = measuring->scope;
    const struct rank *rank = job->ranks.at[index];
    struct rank_measure *measure = &measuring->measure->ranks.at[index];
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

struct measure measure_job(const struct job *job, const struct scope *scope)
{
    struct measure measure = {.extent = INTERVAL_NOTHING, .between_ns = UNKNOWN};
    struct step_sums *sums = find_windows(job);
    for (size_t i = 0; i < job->ranks.count; i++) {
        add_iterations(job, job->ranks.at[i], sums);
    }
    for (size_t i = 0; i < job->steps.count; i++) {
        choose_step(job, scope, sums, i, &measure);
    }
    mark_unusual(job, sums, &measure);
    const double typical_bubble = measure_ranks(job, scope, sums, &measure);
    add_up_steps(job, scope, sums, &measure);
    free(sums);
    if (scope->window == WINDOW_TRACE) {
        measure_trace(job, scope, &measure);
    }
    job_each_rank(job, measure_items, &(struct measuring){job, scope, .measure = &measure});
    struct mean bubble = {0};
    struct mean exposed_ns = {0};
    struct mean exposed_wait_ns = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank_measure *rank = &measure.ranks.at[i];
        rank->bubble = bubble_of(rank);
        mean_add(&bubble, rank->bubble);
        mean_add(&exposed_ns, rank->window_ns > 0 ? (double)rank->exposed_ns : NAN);
        mean_add(&exposed_wait_ns, rank->window_ns > 0 ? (double)rank->exposed_wait_ns : NAN);
    }
    measure.exposed_ns = mean_ns(&exposed_ns);
    measure.exposed_wait_ns = mean_ns(&exposed_wait_ns);
    measure.bubble = mean_value(&bubble);
    measure.typical_bubble =
        measure.typical_steps < measure.steps.count ? typical_bubble : measure.bubble;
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

bool measure_steps_overlap(const struct measure *measure)
{
    return (double)measure->overlap_ns > OVERLAP_LEAST_SHARE * (double)measure->window_ns;
}

/* A step after which nothing is known is taken to be followed as the others are. */
int64_t measure_mean_iteration(const struct measure *measure)
{
    struct mean window_ns = {0};
    struct mean beyond_ns = {0};
    struct mean to_next_ns = {0};
    for (size_t i = 0; i < measure->steps.count; i++) {
        const struct step_measure *step = &measure->steps.at[i];
        mean_add(&window_ns, (double)interval_length(step->window));
        mean_add(&beyond_ns, step->between_ns != UNKNOWN ? (double)step->between_ns : NAN);
        mean_add(&to_next_ns, i + 1 < measure->steps.count ? (double)step->iteration_ns : NAN);
    }
    window_ns.sum -= (double)measure->overlap_ns;
    return measure_steps_overlap(measure) ? mean_ns(&to_next_ns)
                                          : quantity_add(mean_ns(&window_ns), mean_ns(&beyond_ns));
}

size_t measure_busiest_rank(const struct measure *measure)
{
    size_t busiest = 0;
    for (size_t i = 1; i < measure->ranks.count; i++) {
        const double least = measure->ranks.at[busiest].bubble;
        busiest = measure->ranks.at[i].bubble < least || isnan(least) ? i : busiest;
    }
    return busiest;
}

bool measure_is_interleaved(const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->items.count; j++) {
            if (known_to_differ(rank->items.at[j].work.stage, rank->place.pp_rank)) {
                return true;
            }
        }
    }
    return false;
}

const char *measure_stage_word(const struct job *job)
{
    return measure_is_interleaved(job) ? "pipeline rank" : "stage";
}

bool measure_check_scope(const struct job *job, const struct scope *scope, struct error *error)
{
    bool any_step = job->steps.count == 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        any_step = any_step || scope_has_step(scope, job->steps.at[i]);
    }
    if (!any_step && job->steps.count == 1) {
        return error_set(error, "%s: no such step; it has only step %" PRId64, job->title,
                         job->steps.at[0]);
    }
    if (!any_step) {
        return error_set(
            error, "%s: no such step; it has %zu steps, numbered from %" PRId64 " to %" PRId64,
            job->title, job->steps.count, job->steps.at[0], VECTOR_LAST(&job->steps));
    }
    if (scope->range.start_ns > job->length_ns || scope->range.end_ns < 0) {
        return error_set(error, "%s: nothing in that range; it runs from 0 to %s", job->title,
                         quantity_time(job->length_ns).text);
    }
    return true;
}
