#include "analysis/replay/simulated.h"

#include "analysis/measure/measure.h"
#include "analysis/replay/schedule_match.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "sim/simulate.h"

#include <math.h>
#include <string.h>

/* A schedule's tasks each name their stage, and a task graph's do not. */
static bool holds_schedule(const struct detail *detail)
{
    return detail->facts.count > 0 && detail->facts.at[0].work.stage != UNKNOWN;
}

static void add_workers(struct table *table, const struct job *job, size_t rank_index,
                        const struct detail *detail)
{
    const struct rank *rank = job->ranks.at[rank_index];
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        int64_t used_ns = 0;
        for (size_t j = 0; j < track->spans.count; j++) {
            used_ns = quantity_add(used_ns, interval_length(span_interval(&track->spans.at[j])));
        }
        const char *lane = names_text(&detail->names, track->name);
        const struct cell cells[] = {
            cell_integer(rank->place.rank),
            cell_text(strcmp(lane, SIMULATE_PLAIN_LANE) != 0 ? lane : NULL),
            cell_integer((int64_t)track->spans.count),
            cell_integer(used_ns),
            cell_real(job->length_ns > 0 ? (double)used_ns / (double)job->length_ns : NAN),
        };
        table_add_row(table, cells,
                      &(struct row_target){(int32_t)rank_index, INTERVAL_NOTHING, NULL});
    }
}

bool simulated_answer(const struct job *job, const struct question *question, struct answer *answer,
                      struct error *error)
{
    static const struct column columns[] = {
        {"worker", "worker", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"lane", "lane", COLUMN_TEXT, SHOWN_IF_USED},
        {"tasks", "tasks", COLUMN_COUNT, SHOWN_ALWAYS},
        {"used_ns", "time", COLUMN_TIME, SHOWN_ALWAYS},
        {"used", "used", COLUMN_SHARE, SHOWN_ALWAYS},
    };
    if (!stats_answer(job, question, answer, error)) {
        return false;
    }
    answer_put(answer, "end_ns", COLUMN_TIME, cell_integer(job->length_ns));
    struct table *table = answer_add_table(answer, "workers", NULL, columns, COUNT_OF(columns));
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct detail *detail = job_acquire_detail(job, i, error);
        if (detail == NULL) {
            return false;
        }
        add_workers(table, job, i, detail);
        table->audience = holds_schedule(detail) ? TABLE_FOR_PROGRAMS : table->audience;
        job_release_detail(job, i, detail);
    }
    if (table->audience == TABLE_FOR_ALL) {
        answer_say(answer, "the last task ends at %s", quantity_time(job->length_ns).text);
    }
    return true;
}

static void add_schedule(struct table *table, const struct job *job, const struct scope *scope)
{
    struct measure measure = measure_job(job, scope);
    const struct schedule_match match = schedule_match_job(job, scope);
    int64_t peak = UNKNOWN;
    int64_t busy_ns = 0;
    for (size_t i = 0; i < measure.ranks.count; i++) {
        peak = quantity_max(peak, measure.ranks.at[i].peak_in_flight);
        busy_ns = quantity_max(busy_ns, measure.ranks.at[i].busy_ns);
    }
    const struct cell cells[] = {
        cell_text(job->title),           cell_integer((int64_t)job->ranks.count),
        cell_if_known(match.chunks),     cell_if_known(match.microbatches),
        cell_integer(measure.window_ns), cell_integer(busy_ns),
        cell_real(measure.bubble),       cell_if_known(peak),
    };
    table_add_row(table, cells, NULL);
    measure_free(&measure);
}

/* The row with the lowest bubble, the first of equals. */
static size_t find_best(const struct table *table)
{
    size_t best = 0;
    for (size_t i = 1; i < table_row_count(table); i++) {
        const struct cell *bubble = table_find(table, i, "bubble");
        const struct cell *least = table_find(table, best, "bubble");
        best = bubble->known && (!least->known || bubble->real < least->real) ? i : best;
    }
    return best;
}

bool simulated_compare(const struct job *const *jobs, size_t job_count,
                       const struct question *question, struct answer *answer, struct error *error)
{
    static const struct column columns[] = {
        {"schedule", "schedule", COLUMN_TEXT, SHOWN_ALWAYS},
        {"ranks", "ranks", COLUMN_COUNT, SHOWN_ALWAYS},
        {"chunks", "chunks", COLUMN_COUNT, SHOWN_ALWAYS},
        {"microbatches", "microbatches", COLUMN_COUNT, SHOWN_ALWAYS},
        {"window_ns", "step time", COLUMN_TIME, SHOWN_ALWAYS},
        {"busy_ns", "work", COLUMN_TIME, SHOWN_ALWAYS},
        {"bubble", "bubble", COLUMN_SHARE, SHOWN_ALWAYS},
        {"peak_in_flight", "in flight", COLUMN_COUNT, SHOWN_ALWAYS},
    };
    if (job_count == 0) {
        return error_set(error, "no schedule to compare");
    }
    struct table *table = answer_add_table(answer, "schedules", NULL, columns, COUNT_OF(columns));
    bool same_work = true;
    for (size_t i = 0; i < job_count; i++) {
        add_schedule(table, jobs[i], &question->scope);
        same_work = same_work && table_find(table, i, "busy_ns")->integer ==
                                     table_find(table, 0, "busy_ns")->integer;
    }
    const size_t best = find_best(table);
    const struct cell *bubble = table_find(table, best, "bubble");
    answer_put(answer, "schedules", COLUMN_COUNT, cell_integer((int64_t)job_count));
    answer_put(answer, "least_bubble", COLUMN_TEXT,
               cell_text(bubble->known ? jobs[best]->title : NULL));
    if (bubble->known) {
        answer_say(answer, "%s has the least bubble, %s (simulated)", jobs[best]->title,
                   quantity_share(bubble->real).text);
    }
    if (!same_work) {
        answer_say(answer, "Costs are per stage, so a rank with more stages has more work: "
                           "compare bubbles, not step times.");
    }
    return true;
}
