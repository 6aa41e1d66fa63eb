/* Where GPU time goes. Each instant counts once, for the first class that is running then. */
#include "analysis/measure/breakdown.h"
#include "analysis/measure/measure.h"
#include "analysis/measure/totals.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "model/operation.h"

#include <math.h>

#define TOP_KERNELS 15

/* The device classes in order, then idle. */
enum { SHARE_IDLE = DEVICE_CLASS_COUNT, SHARE_COUNT };

static const struct column rank_columns[] = {
    {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"window_ns", "window", COLUMN_TIME, SHOWN_ALWAYS},
    {"compute_ns", "compute", COLUMN_TIME, SHOWN_ALWAYS},
    {"collective_ns", "collective", COLUMN_TIME, SHOWN_IF_USED},
    {"p2p_ns", "p2p", COLUMN_TIME, SHOWN_IF_USED},
    {"memory_ns", "memory", COLUMN_TIME, SHOWN_IF_USED},
    {"misc_ns", "misc", COLUMN_TIME, SHOWN_IF_USED},
    {"idle_ns", "idle", COLUMN_TIME, SHOWN_ALWAYS},
    {"overlap", "overlap", COLUMN_SHARE, SHOWN_IF_USED},
};

/* Where the shares begin among those columns. */
enum { FIRST_SHARE_COLUMN = 2 };

static const struct column kernel_columns[] = {
    {"name", "kernel", COLUMN_TEXT, SHOWN_NEVER},
    {"short_name", "kernel", COLUMN_TEXT, SHOWN_ALWAYS},
    {"count", "count", COLUMN_COUNT, SHOWN_ALWAYS},
    {"total_ns", "total", COLUMN_TIME, SHOWN_ALWAYS},
    {"mean_ns", "mean", COLUMN_TIME, SHOWN_ALWAYS},
    {"share", "share", COLUMN_SHARE, SHOWN_ALWAYS},
};

/* Sums over the ranks that have a window. */
struct device_time {
    size_t ranks;
    double window_ns;
    double share_ns[SHARE_COUNT];
    double communication_ns;
    double hidden_ns;     /* the part of it during which compute runs too */
    double waiting_ns;    /* the part of idle in which a send or receive spins */
    double unrecorded_ns; /* the part in which kernels were launched, but are missing */
    int64_t unmatched;    /* sends and receives that count whole */
};

/* A rank's first to last device event in the chosen steps, in job time. */
static struct interval device_extent(const struct job *job, const struct rank *rank,
                                     const struct scope *scope)
{
    struct interval extent = INTERVAL_NOTHING;
    for (size_t i = 0; i < rank->steps.count; i++) {
        if (scope_has_step(scope, rank->steps.at[i].number)) {
            extent = interval_cover(extent, rank->steps.at[i].device_extent);
        }
    }
    return job_interval(job, rank, extent);
}

static bool has_device_time(const struct rank *rank)
{
    size_t count = 0;
    for (size_t i = 0; i < DEVICE_CLASS_COUNT; i++) {
        count += rank->device[i].count;
    }
    return count > 0;
}

static int64_t count_unmatched(const struct rank *rank, struct interval window)
{
    int64_t count = 0;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        count += call->on_device && call_kind_is_transfer(call->kind) && !call->matched &&
                 call->end_ns > window.start_ns && call->start_ns < window.end_ns;
    }
    return count;
}

static void add_rank(struct table *table, const struct job *job, size_t index,
                     struct interval window, int64_t window_ns, struct device_time *sum)
{
    static const size_t share_of[USE_COUNT] = {
        [USE_COMPUTE] = CLASS_COMPUTE,
        [USE_COLLECTIVE] = CLASS_COLLECTIVE,
        [USE_COLLECTIVE_WAIT] = CLASS_COLLECTIVE,
        [USE_P2P] = CLASS_P2P,
        [USE_COPY] = CLASS_MEMORY,
        [USE_MISC] = CLASS_MISC,
        [USE_P2P_WAIT] = SHARE_IDLE,
    };
    const struct rank *rank = job->ranks.at[index];
    const struct interval stored = job_stored_interval(job, rank, window);
    struct breakdown breakdown = breakdown_of_device(rank);
    struct intervals unrecorded = {0};
    VECTOR_APPEND(&unrecorded, rank->unrecorded.at, rank->unrecorded.count);
    int64_t share_ns[SHARE_COUNT] = {[SHARE_IDLE] = window_ns};
    for (enum use use = 0; use < USE_COUNT && share_of[use] != SHARE_IDLE; use++) {
        const int64_t time_ns = intervals_total(&breakdown.uses[use], stored);
        share_ns[share_of[use]] += time_ns;
        share_ns[SHARE_IDLE] -= time_ns;
        intervals_remove(&unrecorded, &breakdown.uses[use]);
    }
    const int64_t communication_ns = intervals_total(&breakdown.communication, stored);
    const int64_t hidden_ns = communication_ns - share_ns[CLASS_COLLECTIVE] - share_ns[CLASS_P2P];

    struct cell cells[COUNT_OF(rank_columns)] = {cell_integer(rank->place.rank),
                                                 cell_integer(window_ns)};
    for (size_t i = 0; i < SHARE_COUNT; i++) {
        cells[FIRST_SHARE_COLUMN + i] = cell_integer(share_ns[i]);
        sum->share_ns[i] += (double)share_ns[i];
    }
    cells[FIRST_SHARE_COLUMN + SHARE_COUNT] =
        communication_ns > 0 ? cell_real((double)hidden_ns / (double)communication_ns)
                             : cell_null();
    table_add_row(table, cells, &(struct row_target){(int32_t)index, window, NULL});
    sum->ranks++;
    sum->window_ns += (double)window_ns;
    sum->communication_ns += (double)communication_ns;
    sum->hidden_ns += (double)hidden_ns;
    sum->waiting_ns += (double)intervals_total(&breakdown.uses[USE_P2P_WAIT], stored);
    sum->unrecorded_ns += (double)intervals_total(&unrecorded, stored);
    sum->unmatched += count_unmatched(rank, stored);
    VECTOR_FREE(&unrecorded);
    breakdown_free(&breakdown);
}

static int64_t mean_ns(const struct device_time *sum, double total_ns)
{
    return llround(fmin(total_ns / (double)sum->ranks, (double)TIME_LIMIT_NS));
}

static struct cell mean_cell(const struct device_time *sum, double total_ns)
{
    return sum->ranks > 0 ? cell_integer(mean_ns(sum, total_ns)) : cell_null();
}

static void summarise(struct answer *answer, const struct scope *scope,
                      const struct device_time *sum)
{
    answer_put(answer, "ranks", COLUMN_COUNT, cell_integer((int64_t)sum->ranks));
    answer_put(answer, "window", COLUMN_TEXT, cell_text(window_mode_name(scope->window)));
    answer_put(answer, "window_ns", COLUMN_TIME, mean_cell(sum, sum->window_ns));
    for (size_t i = 0; i < SHARE_COUNT; i++) {
        answer_put(answer, rank_columns[FIRST_SHARE_COLUMN + i].key, COLUMN_TIME,
                   mean_cell(sum, sum->share_ns[i]));
    }
    answer_put(answer, "overlap", COLUMN_SHARE,
               sum->communication_ns > 0 ? cell_real(sum->hidden_ns / sum->communication_ns)
                                         : cell_null());
    answer_put(answer, "p2p_wait_ns", COLUMN_TIME, mean_cell(sum, sum->waiting_ns));
    answer_put(answer, "unmatched", COLUMN_COUNT, cell_integer(sum->unmatched));
}

static void say_shares(struct answer *answer, const struct job *job, const struct scope *scope,
                       const struct device_time *sum)
{
    struct buffer shares = {0};
    for (size_t i = 0; i < SHARE_COUNT; i++) {
        if (sum->share_ns[i] > 0 || i == SHARE_IDLE) {
            buffer_format(&shares, "%s%s %s", shares.length > 0 ? ", " : "",
                          rank_columns[FIRST_SHARE_COLUMN + i].title,
                          quantity_share(sum->share_ns[i] / sum->window_ns).text);
        }
    }
    answer_say(answer, "GPU time%s: %s of %s%s", job->nature != JOB_MEASURED ? job_caveat(job) : "",
               buffer_text(&shares), quantity_time(mean_ns(sum, sum->window_ns)).text,
               sum->ranks < 2                ? ""
               : scope->window == WINDOW_OWN ? ", the mean of the ranks' own windows"
                                             : ", averaged over the ranks");
    buffer_free(&shares);
    if (sum->communication_ns > 0) {
        answer_say(answer, "compute hides %s of the communication",
                   quantity_share(sum->hidden_ns / sum->communication_ns).text);
    }
    if (sum->waiting_ns > 0) {
        answer_say(answer,
                   "idle includes the %s in which a send or receive only waits for its partner",
                   quantity_share(sum->waiting_ns / sum->window_ns).text);
    }
    if (sum->unrecorded_ns > 0) {
        answer_say(answer, "idle includes the %s in which kernels were launched but not recorded",
                   quantity_share(sum->unrecorded_ns / sum->window_ns).text);
    }
    if (sum->unmatched > 0) {
        answer_say(answer,
                   "%s send or receive kernel%s no partner here, so any waiting counts as p2p",
                   quantity_count(sum->unmatched).text, sum->unmatched == 1 ? " has" : "s have");
    }
}

static void say_nothing_ran(struct answer *answer, const struct job *job)
{
    bool any = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        any |= has_device_time(job->ranks.at[i]);
    }
    answer_say(answer, any ? "no GPU kernel runs in the chosen part"
                       : job_lacks_spans(job)
                           ? JOB_SPANS_LEFT_OUT
                           : "no GPU kernels were recorded here; ops gives the time by span name");
}

static void add_top_kernels(struct answer *answer, const struct totals *totals, double whole_ns)
{
    struct named_totals ranked = totals_longest_first(totals);
    struct table *table =
        answer_add_table(answer, "kernels", "top kernels, over all ranks and with any waiting",
                         kernel_columns, COUNT_OF(kernel_columns));
    struct buffer short_name = {0};
    for (size_t i = 0; i < ranked.count && table_row_count(table) < TOP_KERNELS; i++) {
        const struct name_total *total = ranked.at[i].total;
        if (!total->is_kernel) {
            continue;
        }
        buffer_cut(&short_name, 0);
        totals_add_short_name(&short_name, totals, total->name);
        const struct cell cells[COUNT_OF(kernel_columns)] = {
            cell_text(ranked.at[i].name),
            cell_text(buffer_text(&short_name)),
            cell_integer(total->count),
            cell_integer(total->total_ns),
            cell_integer(total->total_ns / total->count),
            cell_real((double)total->total_ns / whole_ns)};
        table_add_row(table, cells,
                      &(struct row_target){UNKNOWN, INTERVAL_NOTHING, ranked.at[i].name});
    }
    buffer_free(&short_name);
    VECTOR_FREE(&ranked);
}

static struct device_time add_ranks(struct table *table, const struct job *job,
                                    const struct question *question)
{
    const struct scope *scope = &question->scope;
    struct interval shared = INTERVAL_NOTHING;
    for (size_t i = 0; i < job->ranks.count; i++) {
        shared = interval_cover(shared, device_extent(job, job->ranks.at[i], scope));
    }
    struct intervals skipped = {0};
    if (scope->window == WINDOW_TRACE) {
        shared = measure_trace_window(job, scope);
    } else {
        skipped = measure_skipped_steps(job, scope);
    }
    struct device_time sum = {0};
    for (size_t i = 0; i < job->ranks.count && !progress_cancelled(question->progress); i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct interval own = device_extent(job, rank, scope);
        const struct interval window =
            interval_clip(scope->window == WINDOW_OWN ? own : shared, scope->range);
        const int64_t window_ns = interval_length(window) - intervals_total(&skipped, window);
        if ((question->only == NULL || question->only == rank) && has_device_time(rank) &&
            interval_length(own) > 0 && window_ns > 0) {
            add_rank(table, job, i, window, window_ns, &sum);
        }
    }
    VECTOR_FREE(&skipped);
    return sum;
}

bool kernels_answer(const struct job *job, const struct question *question, struct answer *answer,
                    struct error *error)
{
    if (!measure_check_scope(job, &question->scope, error)) {
        return false;
    }
    struct table *table =
        answer_add_table(answer, "ranks", NULL, rank_columns, COUNT_OF(rank_columns));
    const struct device_time sum = add_ranks(table, job, question);
    if (progress_cancelled(question->progress)) {
        return error_set(error, "cancelled");
    }
    summarise(answer, &question->scope, &sum);
    if (sum.ranks > 0) {
        say_shares(answer, job, &question->scope, &sum);
    } else {
        say_nothing_ran(answer, job);
    }
    if (question->only == NULL && sum.ranks > 0 && sum.ranks < job->ranks.count) {
        problems_note(&answer->problems, "%zu rank%s left out for lack of GPU kernels",
                      job->ranks.count - sum.ranks,
                      job->ranks.count - sum.ranks == 1 ? " is" : "s are");
    }
    struct totals totals = {0};
    const bool done = sum.ranks == 0 || totals_add_job(&totals, job, question, error);
    add_top_kernels(answer, &totals, sum.window_ns);
    totals_free(&totals);
    return done;
}
