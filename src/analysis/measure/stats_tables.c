#include "analysis/measure/stats_tables.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>

static const char *bubble_title(const struct job *job)
{
    return job_has_pipeline(job) ? "bubble" : "idle";
}

static struct cell time_cell(const struct rank *rank, int64_t time_ns)
{
    return rank->busy_from != BUSY_NONE ? cell_integer(time_ns) : cell_null();
}

static void add_ranks(struct answer *answer, const struct job *job, const struct measure *measure,
                      const char *stage_title)
{
    const bool pipeline = job_has_pipeline(job);
    const enum column_shown in_pipeline = pipeline ? SHOWN_ALWAYS : SHOWN_NEVER;
    const enum column_shown without_pipeline = pipeline ? SHOWN_NEVER : SHOWN_IF_USED;
    const struct column columns[] = {
        {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"label", "process", COLUMN_TEXT, without_pipeline},
        {"pp_rank", stage_title, COLUMN_NUMBER, SHOWN_IF_USED},
        {"dp_rank", "dp", COLUMN_NUMBER, pipeline ? SHOWN_IF_USED : SHOWN_NEVER},
        {"tp_rank", "tp", COLUMN_NUMBER, SHOWN_IF_USED},
        {"cp_rank", "cp", COLUMN_NUMBER, SHOWN_IF_USED},
        {"host", "host", COLUMN_TEXT, SHOWN_NEVER},
        {"bubble", bubble_title(job), COLUMN_SHARE, SHOWN_ALWAYS},
        {"window_ns", "window", COLUMN_TIME, without_pipeline},
        {"busy_ns", "busy", COLUMN_TIME, without_pipeline},
        {"forward_ns", "forward", COLUMN_TIME, SHOWN_IF_USED},
        {"backward_ns", "backward", COLUMN_TIME, SHOWN_IF_USED},
        {"weight_ns", "weight", COLUMN_TIME, SHOWN_IF_USED},
        {"overlapped_ns", "F+B", COLUMN_TIME, SHOWN_IF_USED},
        {"fill_ns", "fill", COLUMN_TIME, in_pipeline},
        {"steady_ns", "steady", COLUMN_TIME, in_pipeline},
        {"drain_ns", "drain", COLUMN_TIME, in_pipeline},
        {"peak_in_flight", "in flight", COLUMN_COUNT, SHOWN_IF_USED},
        {"exposed_collective_ns", "exposed", COLUMN_TIME, SHOWN_IF_USED},
        {"unrecorded_ns", "unrecorded", COLUMN_TIME, SHOWN_IF_USED},
        {"clock_offset_ns", "clock moved", COLUMN_TIME, SHOWN_IF_USED},
        {"clock_uncertainty_ns", "+/-", COLUMN_TIME, SHOWN_IF_USED},
        {"device", "device", COLUMN_NUMBER, SHOWN_NEVER},
    };
    struct table *table = answer_add_table(answer, "ranks", NULL, columns, COUNT_OF(columns));
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct rank_measure *own = &measure->ranks.at[i];
        const struct cell cells[COUNT_OF(columns)] = {
            cell_integer(rank->place.rank),
            cell_name(&rank->names, rank->label),
            cell_if_known(rank->place.pp_rank),
            cell_if_known(rank->place.dp_rank),
            cell_if_known(rank->place.tp_rank),
            cell_if_known(rank->place.cp_rank),
            cell_name(&rank->names, rank->host),
            cell_real(own->bubble),
            time_cell(rank, own->window_ns),
            time_cell(rank, own->busy_ns),
            time_cell(rank, own->kind_ns[WORK_FORWARD]),
            time_cell(rank,
                      quantity_add(own->kind_ns[WORK_BACKWARD], own->kind_ns[WORK_INPUT_GRAD])),
            time_cell(rank, own->kind_ns[WORK_WEIGHT_GRAD]),
            time_cell(rank, own->kind_ns[WORK_OVERLAPPED]),
            time_cell(rank, own->fill_ns),
            time_cell(rank, own->steady_ns),
            time_cell(rank, own->drain_ns),
            cell_if_known(own->peak_in_flight),
            time_cell(rank, own->exposed_ns),
            time_cell(rank, own->unrecorded_ns),
            cell_integer(rank->clock_offset_ns),
            cell_integer(rank->clock_uncertainty_ns),
            cell_if_known(rank->device_number),
        };
        table_add_row(table, cells, &(struct row_target){(int32_t)i, INTERVAL_NOTHING, NULL});
    }
}

/* A rank with a bubble, sorted by stage and then from the busiest. */
struct stage_member {
    int32_t pp_rank;
    int32_t rank_index;
    double bubble;
};

static int compare_members(const void *left, const void *right)
{
    const struct stage_member *a = left;
    const struct stage_member *b = right;
    return a->pp_rank != b->pp_rank ? COMPARE(a->pp_rank, b->pp_rank)
                                    : COMPARE(a->bubble, b->bubble);
}

static void add_stages(struct answer *answer, const struct job *job, const struct measure *measure,
                       const char *stage_title)
{
    const struct column columns[] = {
        {"pp_rank", stage_title, COLUMN_NUMBER, SHOWN_ALWAYS},
        {"ranks", "ranks", COLUMN_COUNT, SHOWN_ALWAYS},
        {"bubble", "bubble", COLUMN_SHARE, SHOWN_ALWAYS},
        {"min_bubble", "least", COLUMN_SHARE, SHOWN_ALWAYS},
        {"max_bubble", "most", COLUMN_SHARE, SHOWN_ALWAYS},
        {"busiest_rank", "busiest rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    };
    struct table *table = answer_add_table(answer, "stages", NULL, columns, COUNT_OF(columns));
    VECTOR(struct stage_member) members = {0};
    for (size_t i = 0; i < job->ranks.count && job_has_pipeline(job); i++) {
        const struct stage_member member = {job->ranks.at[i]->place.pp_rank, (int32_t)i,
                                            measure->ranks.at[i].bubble};
        if (member.pp_rank != UNKNOWN && !isnan(member.bubble)) {
            VECTOR_PUSH(&members, member);
        }
    }
    VECTOR_SORT(&members, compare_members);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        const struct stage_member *busiest = &members.at[first];
        double sum = 0;
        for (; end < members.count && members.at[end].pp_rank == busiest->pp_rank; end++) {
            sum += members.at[end].bubble;
        }
        const struct cell cells[COUNT_OF(columns)] = {
            cell_integer(busiest->pp_rank),
            cell_integer((int64_t)(end - first)),
            cell_real(sum / (double)(end - first)),
            cell_real(busiest->bubble),
            cell_real(members.at[end - 1].bubble),
            cell_integer(job->ranks.at[busiest->rank_index]->place.rank),
        };
        table_add_row(table, cells,
                      &(struct row_target){busiest->rank_index, INTERVAL_NOTHING, NULL});
    }
    /* With one rank to a stage it would only repeat the ranks' table. */
    table->audience = table_row_count(table) < members.count ? TABLE_FOR_ALL : TABLE_FOR_PROGRAMS;
    VECTOR_FREE(&members);
}

static void add_steps(struct answer *answer, const struct job *job, const struct measure *measure)
{
    const struct column columns[] = {
        {"step", "step", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"start_ns", "start", COLUMN_TIME, SHOWN_ALWAYS},
        {"window_ns", "window", COLUMN_TIME, SHOWN_ALWAYS},
        {"between_ns", "between", COLUMN_TIME, SHOWN_IF_USED},
        {"bubble", bubble_title(job), COLUMN_SHARE, SHOWN_ALWAYS},
        {"unusual", "unusual", COLUMN_FLAG, SHOWN_IF_USED},
    };
    struct table *table = answer_add_table(answer, "steps", NULL, columns, COUNT_OF(columns));
    table->audience = measure->steps.count > 1 ? TABLE_FOR_ALL : TABLE_FOR_PROGRAMS;
    for (size_t i = 0; i < measure->steps.count; i++) {
        const struct step_measure *step = &measure->steps.at[i];
        const struct cell cells[COUNT_OF(columns)] = {
            cell_integer(step->number),    cell_integer(step->window.start_ns),
            cell_integer(step->window_ns), cell_if_known(step->between_ns),
            cell_real(step->bubble),       cell_integer(step->unusual),
        };
        table_add_row(table, cells, &(struct row_target){UNKNOWN, step->window, NULL});
    }
}

void stats_add_tables(struct answer *answer, const struct job *job, const struct measure *measure)
{
    const char *stage_title = measure_is_interleaved(job) ? "pp" : "stage";
    add_ranks(answer, job, measure, stage_title);
    add_stages(answer, job, measure, stage_title);
    add_steps(answer, job, measure);
}
