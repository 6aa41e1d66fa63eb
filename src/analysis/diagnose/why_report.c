/* What the answers with and without a pipeline have in common. */
#include "analysis/diagnose/why.h"
#include "analysis/measure/breakdown.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>

void why_put_summary(struct answer *answer, const struct job *job, const struct measure *measure,
                     const struct verdict *verdict)
{
    const struct culprit *culprit = &verdict->culprit;
    const int32_t rank =
        culprit->rank_index != UNKNOWN ? job->ranks.at[culprit->rank_index]->place.rank : UNKNOWN;
    answer_put(answer, "cause", COLUMN_TEXT, cell_text(verdict->cause));
    answer_put(answer, "rank", COLUMN_NUMBER, cell_if_known(rank));
    answer_put(answer, "pp_rank", COLUMN_NUMBER, cell_if_known(culprit->pp_rank));
    answer_put(answer, "stage", COLUMN_NUMBER, cell_if_known(culprit->stage));
    answer_put(answer, "slowdown", COLUMN_REAL, cell_real(verdict->slowdown));
    answer_put(answer, "message", COLUMN_TEXT, cell_text(answer->lines.at[0]));
    answer_put(answer, "worst_step", COLUMN_NUMBER, cell_integer(verdict->worst_step));
    answer_put(answer, "busy_from", COLUMN_TEXT, cell_text(busy_source_name(job->busy_from)));
    answer_put(answer, "bubble", COLUMN_SHARE, cell_real(measure->bubble));
    answer_put(answer, "window_ns", COLUMN_TIME, cell_integer(verdict->window_ns));
    answer_put(answer, "between_ns", COLUMN_TIME, cell_if_known(measure->between_ns));
    answer_put(answer, "exposed_collective_ns", COLUMN_TIME, cell_integer(measure->exposed_ns));
}

struct table *why_add_causes(struct answer *answer)
{
    static const struct column columns[] = {
        {"cause", "cause", COLUMN_TEXT, SHOWN_ALWAYS},
        {"time_ns", "time", COLUMN_TIME, SHOWN_NEVER},
        {"step_ns", "per step", COLUMN_TIME, SHOWN_ALWAYS},
        {"share", "share", COLUMN_SHARE, SHOWN_ALWAYS},
        {"meaning", "meaning", COLUMN_TEXT, SHOWN_ALWAYS},
    };
    return answer_add_table(answer, "causes", NULL, columns, COUNT_OF(columns));
}

void why_add_cause(struct table *table, const char *name, const char *meaning, int64_t time_ns,
                   int64_t window_ns, int64_t steps, int32_t rank_index)
{
    const struct cell cells[] = {
        cell_text(name),
        cell_integer(time_ns),
        cell_integer(time_ns / steps),
        cell_real((double)time_ns / (double)window_ns),
        cell_text(meaning),
    };
    table_add_row(table, cells, &(struct row_target){rank_index, INTERVAL_NOTHING, NULL});
}

void why_say_outside(struct answer *answer, const struct measure *measure)
{
    const int64_t exposed_ns = measure->exposed_ns;
    const int64_t between_ns = measure_mean_between(measure);
    if (between_ns != UNKNOWN) {
        const double window_ns = (double)measure->window_ns / (double)measure->steps.count;
        answer_say(
            answer,
            "Optimizer, gradient exchange and data add %s between windows, %s of an iteration.",
            quantity_time(between_ns).text,
            quantity_share((double)between_ns / ((double)between_ns + window_ns)).text);
    }
    if (exposed_ns > 0 && measure->steps.count > 0) {
        answer_say(answer, "Collectives that no compute hides take %s of a rank's step, or %s.",
                   quantity_time(exposed_ns / (int64_t)measure->steps.count).text,
                   quantity_share((double)exposed_ns / (double)measure->window_ns).text);
    }
}

void why_say_worst_step(struct answer *answer, int64_t step, int64_t step_ns, int64_t window_ns,
                        int64_t steps)
{
    if (steps > 1) {
        answer_say(answer,
                   "The worst of %" PRId64 " steps is step %" PRId64 ", at %s; the mean is %s.",
                   steps, step, quantity_time(step_ns).text, quantity_time(window_ns / steps).text);
    }
}

void why_add_account(struct answer *answer, const struct job *job, const struct scope *scope)
{
    static const struct column columns[] = {
        {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"part", "part", COLUMN_TEXT, SHOWN_ALWAYS},
        {"time_ns", "time", COLUMN_TIME, SHOWN_ALWAYS},
        {"share", "share", COLUMN_SHARE, SHOWN_ALWAYS},
    };
    struct table *table = answer_add_table(answer, "account", NULL, columns, COUNT_OF(columns));
    table->audience = TABLE_FOR_PROGRAMS;
    struct intervals windows = {0};
    for (size_t i = 0; i < job->steps.count; i++) {
        intervals_add(&windows, measure_step_window(job, job->steps.at[i]));
    }
    intervals_merge(&windows);
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank_account account = breakdown_account(job, job->ranks.at[i], scope, &windows);
        struct parts parts = {0};
        for (size_t j = 0; j < account.steps.count; j++) {
            parts_add(&parts, &account.steps.at[j].parts);
        }
        for (enum part part = 0; part < PART_COUNT; part++) {
            const struct cell cells[COUNT_OF(columns)] = {
                cell_integer(account.rank->place.rank), cell_text(part_name(part)),
                cell_integer(parts.ns[part]),
                cell_real((double)parts.ns[part] / (double)parts_total(&parts))};
            if (parts.ns[part] > 0) {
                table_add_row(table, cells, NULL);
            }
        }
        breakdown_free_account(&account);
    }
    VECTOR_FREE(&windows);
}
