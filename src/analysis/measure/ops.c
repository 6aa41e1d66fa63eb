/* Time by span name, over the job or for each rank. */
#include "analysis/measure/measure.h"
#include "analysis/measure/totals.h"
#include "base/memory.h"
#include "base/quantity.h"

/* The first two are only for --by-rank. */
enum { RANK_COLUMN_COUNT = 2 };

static const struct column columns[] = {
    {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"label", "process", COLUMN_TEXT, SHOWN_IF_USED},
    {"name", "name", COLUMN_TEXT, SHOWN_NEVER},
    {"short_name", "name", COLUMN_TEXT, SHOWN_ALWAYS},
    {"count", "count", COLUMN_COUNT, SHOWN_ALWAYS},
    {"total_ns", "total", COLUMN_TIME, SHOWN_ALWAYS},
    {"self_ns", "self", COLUMN_TIME, SHOWN_ALWAYS},
    {"min_ns", "min", COLUMN_TIME, SHOWN_ALWAYS},
    {"mean_ns", "mean", COLUMN_TIME, SHOWN_ALWAYS},
    {"max_ns", "max", COLUMN_TIME, SHOWN_ALWAYS},
    {"share", "share", COLUMN_SHARE, SHOWN_ALWAYS},
};

static struct cell time_cell(const struct job *job, int64_t time_ns)
{
    return job->busy_from != BUSY_NONE || time_ns > 0 ? cell_integer(time_ns) : cell_null();
}

/* Adds the rows of one rank, or of the job if `rank_index` is UNKNOWN. */
static void add_rows(struct table *table, const struct job *job, int32_t rank_index,
                     const struct totals *totals, double whole_ns)
{
    struct named_totals ranked = totals_longest_first(totals);
    const struct rank *rank = rank_index != UNKNOWN ? job->ranks.at[rank_index] : NULL;
    struct buffer short_name = {0};
    for (size_t i = 0; i < ranked.count; i++) {
        const struct name_total *total = ranked.at[i].total;
        buffer_cut(&short_name, 0);
        totals_add_short_name(&short_name, totals, total->name);
        const struct cell cells[COUNT_OF(columns)] = {
            cell_if_known(rank != NULL ? rank->place.rank : UNKNOWN),
            rank != NULL ? cell_name(&rank->names, rank->label) : cell_null(),
            cell_text(ranked.at[i].name),
            cell_text(buffer_text(&short_name)),
            cell_integer(total->count),
            time_cell(job, total->total_ns),
            time_cell(job, total->self_ns),
            time_cell(job, total->min_ns),
            time_cell(job, total->total_ns / total->count),
            time_cell(job, total->max_ns),
            job->busy_from != BUSY_NONE ? cell_real((double)total->total_ns / whole_ns)
                                        : cell_null(),
        };
        table_add_row(table, cells + (rank != NULL ? 0 : RANK_COLUMN_COUNT),
                      &(struct row_target){rank_index, INTERVAL_NOTHING, ranked.at[i].name});
    }
    buffer_free(&short_name);
    VECTOR_FREE(&ranked);
}

bool ops_answer(const struct job *job, const struct question *question, struct answer *answer,
                struct error *error)
{
    if (!measure_check_scope(job, &question->scope, error)) {
        return false;
    }
    const size_t skipped = question->by_rank ? 0 : RANK_COLUMN_COUNT;
    struct table *table =
        answer_add_table(answer, "ops", NULL, columns + skipped, COUNT_OF(columns) - skipped);
    const int64_t window_ns = interval_length(measure_trace_window(job, &question->scope));
    const size_t ranks = job->ranks.count;
    bool done = true;
    for (size_t i = 0; done && i < (question->by_rank ? ranks : 1); i++) {
        struct totals totals = {0};
        if (question->by_rank) {
            done = totals_add_rank(&totals, job, i, question, error);
            add_rows(table, job, (int32_t)i, &totals, (double)window_ns);
        } else {
            done = totals_add_job(&totals, job, question, error);
            add_rows(table, job, UNKNOWN, &totals, (double)window_ns * (double)ranks);
        }
        totals_free(&totals);
    }
    answer_put(answer, "ranks", COLUMN_COUNT, cell_integer((int64_t)ranks));
    const bool timed = job->busy_from != BUSY_NONE;
    answer_put(answer, "window_ns", COLUMN_TIME, cell_if_known(timed ? window_ns : UNKNOWN));
    if (timed) {
        const bool processes = ranks > 0 && job->ranks.at[0]->kind == RANK_PROCESS;
        const char *plural = processes ? "es" : "s";
        answer_say(answer, "time by name on %s %s%s%s; a share of 100%% is %s%s",
                   quantity_count((int64_t)ranks).text, processes ? "process" : "rank",
                   ranks == 1 ? "" : plural, job->nature != JOB_MEASURED ? job_caveat(job) : "",
                   quantity_time(window_ns).text, ranks > 1 ? " on each" : "");
    } else {
        answer_say(answer, "counts by name; nothing here has a duration");
    }
    if (job_lacks_spans(job)) {
        answer_say(answer, JOB_SPANS_LEFT_OUT);
    }
    return done;
}
