/* Why a job without a pipeline is idle: collectives, and the rank that the others wait for. */
#include "analysis/diagnose/why.h"
#include "analysis/replay/arrivals.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>

/* Busy time less the collectives inside it, as the mean over the ranks that have a window. */
static int64_t mean_work(const struct job *job, const struct measure *measure)
{
    double work_ns = 0;
    double ranks = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank_measure *own = &measure->ranks.at[i];
        work_ns += (double)quantity_min(own->busy_ns, own->window_ns - own->exposed_ns);
        ranks += own->window_ns > 0;
    }
    return duration_round(work_ns / fmax(ranks, 1));
}

/* Adds the table of who kept the others waiting, and returns the rank that did so most. */
static struct culprit blame_latecomers(struct answer *answer, const struct job *job,
                                       const struct scope *scope)
{
    static const struct column columns[] = {
        {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"awaited_ns", "others waited", COLUMN_TIME, SHOWN_ALWAYS},
        {"share", "of all waiting", COLUMN_SHARE, SHOWN_ALWAYS},
    };
    int64_t *blame_ns = arrivals_blame(job, scope, AMONG_ALL);
    double total_ns = 0;
    size_t worst = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        total_ns += (double)blame_ns[i];
        worst = blame_ns[i] > blame_ns[worst] ? i : worst;
    }
    struct table *table = answer_add_table(answer, "latecomers", NULL, columns, COUNT_OF(columns));
    struct culprit culprit = CULPRIT_NONE;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct cell cells[COUNT_OF(columns)] = {
            cell_integer(job->ranks.at[i]->place.rank), cell_integer(blame_ns[i]),
            cell_real((double)blame_ns[i] / fmax(total_ns, 1))};
        if (blame_ns[i] > 0) {
            table_add_row(table, cells, &(struct row_target){(int32_t)i, INTERVAL_NOTHING, NULL});
            culprit.rank_index = (int32_t)worst;
            culprit.ratio = (double)blame_ns[worst] / total_ns;
        }
    }
    table->audience = culprit.rank_index != UNKNOWN ? TABLE_FOR_ALL : TABLE_FOR_PROGRAMS;
    free(blame_ns);
    return culprit;
}

static void add_latecomer(struct buffer *line, const struct job *job, const struct culprit *culprit,
                          double share)
{
    buffer_format(line,
                  "Ranks wait for each other at collectives for %s of the window, most of all for "
                  "rank %d, which causes %s of all waiting.",
                  quantity_share(share).text, job->ranks.at[culprit->rank_index]->place.rank,
                  quantity_share(culprit->ratio).text);
}

/* Says the cause first, and returns its name, or NULL if none is worth naming. */
static const char *say_causes(struct answer *answer, const struct job *job,
                              const struct measure *measure, const struct culprit *culprit)
{
    const double waiting = (double)measure->exposed_wait_ns / (double)measure->window_ns;
    const double transfer = (double)measure->exposed_ns / (double)measure->window_ns - waiting;
    const bool blamed = culprit->rank_index != UNKNOWN;
    const bool by_waiting = blamed && waiting >= CAUSE_LEAST_SHARE && waiting >= transfer;
    const char *cause = NULL;
    struct buffer line = {0};
    buffer_add_text(&line, job->ranks.at[0]->kind == RANK_WORKER
                               ? "The tasks name no pipeline stages. "
                               : "There is no pipeline. ");
    if (by_waiting) {
        cause = cause_name(CAUSE_SLOW_RANK);
        add_latecomer(&line, job, culprit, waiting);
    } else if (transfer >= CAUSE_LEAST_SHARE) {
        cause = cause_name(CAUSE_COMMUNICATION);
        buffer_format(&line, "Communication that no compute hides costs %s of the window%s.",
                      quantity_share(transfer).text,
                      job->world_size > (int64_t)job->ranks.count
                          ? ", with any waiting for the ranks that are not loaded"
                          : "");
    } else {
        buffer_format(&line, "Idle time is %s of the window, and collectives are not the cause.",
                      quantity_share(measure->bubble).text);
    }
    answer_say(answer, "%s", line.bytes);
    if (blamed && !by_waiting) {
        buffer_cut(&line, 0);
        add_latecomer(&line, job, culprit, waiting);
        answer_say(answer, "%s", line.bytes);
    }
    buffer_free(&line);
    return cause;
}

static void explain(struct answer *answer, const struct job *job, const struct scope *scope,
                    const struct measure *measure)
{
    const int64_t work_ns = mean_work(job, measure);
    const int64_t window_ns = measure->window_ns;
    const int64_t steps = (int64_t)measure->steps.count;
    struct table *causes = why_add_causes(answer);
    struct verdict verdict = {
        .culprit = blame_latecomers(answer, job, scope), .slowdown = NAN, .window_ns = window_ns};
    why_add_cause(causes, "work", "compute", work_ns, window_ns, steps, UNKNOWN);
    why_add_cause(causes, cause_name(CAUSE_SLOW_RANK), "waiting for the last rank at collectives",
                  measure->exposed_wait_ns, window_ns, steps, verdict.culprit.rank_index);
    why_add_cause(causes, cause_name(CAUSE_COMMUNICATION), "collectives that no compute hides",
                  measure->exposed_ns - measure->exposed_wait_ns, window_ns, steps, UNKNOWN);
    why_add_cause(causes, "other_idle", "the host, copies, late starts, early ends",
                  window_ns - work_ns - measure->exposed_ns, window_ns, steps, UNKNOWN);
    verdict.cause = say_causes(answer, job, measure, &verdict.culprit);
    why_say_outside(answer, measure);
    const struct step_measure *worst = &measure->steps.at[0];
    for (size_t i = 1; i < measure->steps.count; i++) {
        worst = measure->steps.at[i].window_ns > worst->window_ns ? &measure->steps.at[i] : worst;
    }
    verdict.worst_step = worst->number;
    why_say_worst_step(answer, worst->number, worst->window_ns, window_ns, steps);
    why_put_summary(answer, job, measure, &verdict);
    why_add_account(answer, job, scope);
}

bool why_without_pipeline(const struct job *job, const struct question *question,
                          struct answer *answer, struct error *error)
{
    struct scope scope = question->scope;
    scope.window = WINDOW_WORK;
    if (!measure_check_scope(job, &scope, error)) {
        return false;
    }
    if (job->busy_from == BUSY_NONE) {
        return error_set(error, "%s: nothing here has a duration, so there is no time to explain",
                         job->title);
    }
    if (question->scope.window != WINDOW_WORK) {
        problems_note(&answer->problems, "causes are shares of each step's window of work");
    }
    struct measure measure = measure_job(job, &scope);
    const bool has_work = measure.window_ns > 0;
    if (has_work) {
        explain(answer, job, &scope, &measure);
    }
    measure_free(&measure);
    return has_work || error_set(error, "%s: no work falls in the chosen part", job->title);
}
