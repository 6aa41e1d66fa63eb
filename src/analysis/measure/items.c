/* Lists every work item. */
#include "analysis/measure/measure.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

static const struct column columns[] = {
    {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"step", "step", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"stage", "stage", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"microbatch", "microbatch", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"kind", "kind", COLUMN_TEXT, SHOWN_ALWAYS},
    {"start_ns", "start", COLUMN_TIME, SHOWN_ALWAYS},
    {"end_ns", "end", COLUMN_TIME, SHOWN_ALWAYS},
    {"busy_ns", "busy", COLUMN_TIME, SHOWN_ALWAYS},
    {"backward_stage", "B stage", COLUMN_NUMBER, SHOWN_IF_USED},
    {"backward_microbatch", "B batch", COLUMN_NUMBER, SHOWN_IF_USED},
    {"chunk", "chunk", COLUMN_NUMBER, SHOWN_IF_USED},
    {"label", "label", COLUMN_TEXT, SHOWN_NEVER},
};

static void add_item(struct table *table, const struct job *job, size_t rank_index,
                     const struct work_item *item)
{
    const struct rank *rank = job->ranks.at[rank_index];
    const struct interval time =
        job_interval(job, rank, (struct interval){item->start_ns, item->end_ns});
    const struct cell cells[COUNT_OF(columns)] = {
        cell_integer(rank->place.rank),
        cell_integer(item->step),
        cell_if_known(item->work.stage),
        cell_if_known(item->work.microbatch),
        cell_text(work_kind_name(item->work.kind)),
        cell_integer(time.start_ns),
        cell_integer(time.end_ns),
        cell_integer(item->busy_ns),
        cell_if_known(item->work.backward_stage),
        cell_if_known(item->work.backward_microbatch),
        cell_if_known(item->work.chunk),
        cell_name(&rank->names, item->name),
    };
    table_add_row(table, cells, &(struct row_target){(int32_t)rank_index, time, NULL});
}

bool items_answer(const struct job *job, const struct question *question, struct answer *answer,
                  struct error *error)
{
    const struct scope *scope = &question->scope;
    if (!measure_check_scope(job, scope, error)) {
        return false;
    }
    struct table *table = answer_add_table(answer, "items", NULL, columns, COUNT_OF(columns));
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct interval range = job_stored_interval(job, rank, scope->range);
        for (size_t j = 0; j < rank->items.count; j++) {
            if (scope_has_item(scope, range, &rank->items.at[j])) {
                add_item(table, job, i, &rank->items.at[j]);
            }
        }
    }
    const size_t count = table_row_count(table);
    answer_put(answer, "items", COLUMN_COUNT, cell_integer((int64_t)count));
    answer_put(answer, "busy_from", COLUMN_TEXT, cell_text(busy_source_name(job->busy_from)));
    if (count > 0) {
        answer_say(answer, "%s work item%s%s", quantity_count((int64_t)count).text,
                   text_plural(count), job_caveat(job));
    } else if (job->busy_from == BUSY_NONE) {
        answer_say(answer, "no work items: nothing here has a duration");
    } else if (job_has_pipeline(job)) {
        answer_say(answer, "no work items fall in the chosen part");
    } else {
        answer_say(answer, "no work items; --rule says which names are forward and backward");
    }
    return true;
}
