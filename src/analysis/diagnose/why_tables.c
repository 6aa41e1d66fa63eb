#include "analysis/diagnose/why_tables.h"

#include "analysis/replay/arrivals.h"
#include "base/buffer.h"
#include "base/memory.h"

#include <math.h>

enum { MOST_REPLICAS_SHOWN = 8, MOST_STAGES_SHOWN = 128, MOST_STAGES_TITLED = 6 };

struct tile {
    int32_t replica;
    int32_t pp_rank;
    int32_t rank_index;
    double heat;
};

struct tiles {
    VECTOR_FIELDS(struct tile);
};

/* One replica's tiles. */
struct strip {
    size_t first;
    size_t end;
    size_t hottest;
    double heat;
};

struct strips {
    VECTOR_FIELDS(struct strip);
};

static int compare_tiles(const void *a, const void *b)
{
    return COMPARE(((const struct tile *)a)->replica, ((const struct tile *)b)->replica);
}

static int compare_strips(const void *a, const void *b)
{
    return COMPARE(((const struct strip *)b)->heat, ((const struct strip *)a)->heat);
}

/* For each of the job's ranks; NAN where it has no work. The caller frees the array. */
static double *find_relative_work(const struct job *job, const struct durations *durations)
{
    double *work = durations_rank_totals(durations, job->ranks.count, DURATION_RANK);
    double *even_ns = durations_rank_totals(durations, job->ranks.count, DURATION_EVEN);
    for (size_t i = 0; i < job->ranks.count; i++) {
        work[i] = even_ns[i] > 0 ? work[i] / even_ns[i] : NAN;
    }
    free(even_ns);
    return work;
}

static struct tiles find_tiles(const struct job *job, const struct durations *durations)
{
    double *work = find_relative_work(job, durations);
    struct tiles tiles = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        if (!isnan(work[i]) && place->pp_rank >= 0 && place->pp_rank < job->pp_size) {
            VECTOR_PUSH(&tiles, (struct tile){place->dp_rank, place->pp_rank, (int32_t)i, work[i]});
        }
    }
    free(work);
    VECTOR_SORT(&tiles, compare_tiles);
    return tiles;
}

static struct strips find_strips(const struct tiles *tiles)
{
    struct strips strips = {0};
    for (size_t i = 0; i < tiles->count; i++) {
        if (i == 0 || tiles->at[i].replica != tiles->at[i - 1].replica) {
            VECTOR_PUSH(&strips, (struct strip){i, i, i, tiles->at[i].heat});
        }
        struct strip *strip = &VECTOR_LAST(&strips);
        strip->end++;
        if (tiles->at[i].heat > strip->heat) {
            strip->hottest = i;
            strip->heat = tiles->at[i].heat;
        }
    }
    return strips;
}

static struct table *add_map(struct answer *answer, const struct job *job, size_t replicas)
{
    const int32_t stages = job->pp_size;
    const bool interleaved = measure_is_interleaved(job);
    static const struct column first = {"dp_rank", "replica", COLUMN_NUMBER, SHOWN_ALWAYS};
    struct buffer text = {0};
    buffer_format(&text, "Work by %s and replica, where 1 is the average", measure_stage_word(job));
    if (replicas > MOST_REPLICAS_SHOWN) {
        buffer_format(&text, " (the slowest %d of %zu)", MOST_REPLICAS_SHOWN, replicas);
    }
    struct table *table = answer_add_table(answer, "heat", text.bytes, &first, 1);
    table->audience = TABLE_FOR_PEOPLE;
    for (int32_t stage = 0; stage < stages; stage++) {
        buffer_cut(&text, 0);
        buffer_format(&text, "%s%d",
                      stages > MOST_STAGES_TITLED ? ""
                      : interleaved               ? "pp "
                                                  : "stage ",
                      stage);
        table_add_column(table, (struct column){text.bytes, text.bytes, COLUMN_HEAT, SHOWN_ALWAYS});
    }
    buffer_free(&text);
    return table;
}

/* A stage's shards share one cell, which shows the slowest. */
static void add_strip(struct table *table, const struct tiles *tiles, const struct strip *strip)
{
    struct cell *cells = memory_alloc(table->columns.count, sizeof *cells);
    cells[0] = cell_if_known(tiles->at[strip->first].replica);
    for (size_t i = strip->first; i < strip->end; i++) {
        struct cell *cell = &cells[1 + tiles->at[i].pp_rank];
        if (!cell->known || tiles->at[i].heat > cell->real) {
            *cell = cell_real(tiles->at[i].heat);
        }
    }
    const struct row_target target = {tiles->at[strip->hottest].rank_index, INTERVAL_NOTHING, NULL};
    table_add_row(table, cells, &target);
    free(cells);
}

void why_tables_add_heat(struct answer *answer, const struct job *job,
                         const struct durations *durations)
{
    struct tiles tiles = find_tiles(job, durations);
    struct strips strips = find_strips(&tiles);
    if (strips.count > MOST_REPLICAS_SHOWN) {
        VECTOR_SORT(&strips, compare_strips);
    }
    bool stands_out = false;
    for (size_t i = 0; i < strips.count; i++) {
        stands_out |= strips.at[i].heat >= HEAT_WARM;
    }
    if (stands_out && job->pp_size <= MOST_STAGES_SHOWN) {
        struct table *table = add_map(answer, job, strips.count);
        for (size_t i = 0; i < strips.count && i < MOST_REPLICAS_SHOWN; i++) {
            add_strip(table, &tiles, &strips.at[i]);
        }
    }
    VECTOR_FREE(&strips);
    VECTOR_FREE(&tiles);
}

static struct table *add_for_programs(struct answer *answer, const char *key,
                                      const struct column *columns, size_t count)
{
    struct table *table = answer_add_table(answer, key, NULL, columns, count);
    table->audience = TABLE_FOR_PROGRAMS;
    return table;
}

static void add_cause(struct table *table, const char *name, const char *meaning, int64_t time_ns,
                      int64_t window_ns, int64_t steps)
{
    const struct cell cells[] = {
        cell_text(name),
        cell_integer(time_ns),
        cell_integer(time_ns / quantity_max(steps, 1)),
        cell_real((double)time_ns / (double)window_ns),
        cell_text(meaning),
    };
    table_add_row(table, cells, NULL);
}

static void add_causes(struct answer *answer, const struct measure *measure,
                       const struct ladder *ladder)
{
    static const struct column columns[] = {
        {.key = "cause", .type = COLUMN_TEXT},   {.key = "time_ns", .type = COLUMN_TIME},
        {.key = "step_ns", .type = COLUMN_TIME}, {.key = "share", .type = COLUMN_SHARE},
        {.key = "meaning", .type = COLUMN_TEXT},
    };
    struct table *table = add_for_programs(answer, "causes", columns, COUNT_OF(columns));
    if (ladder != NULL) {
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
            add_cause(table, cause_name(cause), cause_meaning(cause), ladder->cause_ns[cause],
                      ladder->window_ns, ladder->steps);
        }
        return;
    }
    double all_work_ns = 0;
    double ranks = 0;
    for (size_t i = 0; i < measure->ranks.count; i++) {
        const struct rank_measure *own = &measure->ranks.at[i];
        all_work_ns += (double)quantity_min(own->busy_ns, own->window_ns - own->exposed_ns);
        ranks += own->window_ns > 0;
    }
    const int64_t work_ns = duration_round(all_work_ns / fmax(ranks, 1));
    const int64_t window_ns = measure->window_ns;
    const int64_t steps = (int64_t)measure->steps.count;
    add_cause(table, "work", "compute", work_ns, window_ns, steps);
    add_cause(table, cause_name(CAUSE_SLOW_RANK), "waiting for the last rank at collectives",
              measure->exposed_wait_ns, window_ns, steps);
    add_cause(table, cause_name(CAUSE_COMMUNICATION), "collectives that no compute hides",
              measure->exposed_ns - measure->exposed_wait_ns, window_ns, steps);
    add_cause(table, "other_idle", "the host, copies, late starts, early ends",
              window_ns - work_ns - measure->exposed_ns, window_ns, steps);
}

static void add_ranks(struct answer *answer, const struct job *job,
                      const struct durations *durations)
{
    static const struct column columns[] = {
        {.key = "rank", .type = COLUMN_NUMBER},        {.key = "pp_rank", .type = COLUMN_NUMBER},
        {.key = "dp_rank", .type = COLUMN_NUMBER},     {.key = "tp_rank", .type = COLUMN_NUMBER},
        {.key = "relative_work", .type = COLUMN_HEAT},
    };
    struct table *table = add_for_programs(answer, "ranks", columns, COUNT_OF(columns));
    double *work = find_relative_work(job, durations);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        const struct cell cells[COUNT_OF(columns)] = {
            cell_integer(place->rank),
            cell_if_known(place->pp_rank),
            cell_if_known(place->dp_rank),
            cell_if_known(place->tp_rank),
            cell_real(work[i]),
        };
        table_add_row(table, cells, NULL);
    }
    free(work);
}

static void add_latecomers(struct answer *answer, const struct job *job, const struct scope *scope)
{
    static const struct column columns[] = {
        {.key = "rank", .type = COLUMN_NUMBER},
        {.key = "awaited_ns", .type = COLUMN_TIME},
        {.key = "share", .type = COLUMN_SHARE},
    };
    struct table *table = add_for_programs(answer, "latecomers", columns, COUNT_OF(columns));
    int64_t *awaited_ns = arrivals_blame(job, scope, AMONG_ALL);
    double total_ns = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        total_ns += (double)awaited_ns[i];
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (awaited_ns[i] > 0) {
            const struct cell cells[COUNT_OF(columns)] = {
                cell_integer(job->ranks.at[i]->place.rank), cell_integer(awaited_ns[i]),
                cell_real((double)awaited_ns[i] / total_ns)};
            table_add_row(table, cells, NULL);
        }
    }
    free(awaited_ns);
}

static void add_account(struct answer *answer, const struct diagnosis *diagnosis)
{
    static const struct column columns[] = {
        {.key = "rank", .type = COLUMN_NUMBER},
        {.key = "part", .type = COLUMN_TEXT},
        {.key = "time_ns", .type = COLUMN_TIME},
        {.key = "share", .type = COLUMN_SHARE},
    };
    struct table *table = add_for_programs(answer, "account", columns, COUNT_OF(columns));
    for (size_t i = 0; i < diagnosis->job->ranks.count; i++) {
        const struct parts *parts = &diagnosis->totals[i];
        for (enum part part = 0; part < PART_COUNT; part++) {
            if (parts->ns[part] > 0) {
                const struct cell cells[COUNT_OF(columns)] = {
                    cell_integer(diagnosis->job->ranks.at[i]->place.rank),
                    cell_text(part_name(part)), cell_integer(parts->ns[part]),
                    cell_real((double)parts->ns[part] / (double)parts_total(parts))};
                table_add_row(table, cells, NULL);
            }
        }
    }
}

void why_tables_add_totals(struct answer *answer, const struct diagnosis *diagnosis,
                           const struct ladder *ladder)
{
    add_causes(answer, &diagnosis->measure, ladder);
    if (ladder != NULL) {
        add_ranks(answer, diagnosis->job, &ladder->durations);
    } else {
        add_latecomers(answer, diagnosis->job, &diagnosis->scope);
    }
    add_account(answer, diagnosis);
}

void why_tables_add_parts(struct answer *answer, const struct diagnosis *diagnosis)
{
    const size_t steps = diagnosis->measure.steps.count;
    const struct column columns[] = {
        {"part", "part", COLUMN_TEXT, SHOWN_ALWAYS},
        {"step_ns", steps > 1 ? "per step" : "time", COLUMN_TIME, SHOWN_ALWAYS},
        {"share", "share", COLUMN_SHARE, SHOWN_ALWAYS},
        {"bar", "", COLUMN_BAR, SHOWN_ALWAYS},
        {"meaning", "", COLUMN_TEXT, SHOWN_ALWAYS},
    };
    /* Before a device's first event and after its last, nothing is accounted for. */
    const double iterations_ns =
        (double)measure_mean_iteration(&diagnosis->measure) * (double)steps;
    struct buffer title = {0};
    if (fabs(iterations_ns - diagnosis->time_ns) > CAUSE_LEAST_SHARE * diagnosis->time_ns) {
        buffer_format(&title,
                      "The parts cover %s%s, from a rank's first %sevent to its last; a whole "
                      "iteration takes %s.",
                      quantity_time(duration_round(diagnosis->time_ns / (double)steps)).text,
                      steps > 1 ? " a step" : "",
                      diagnosis->job->ranks.at[0]->account.basis == ACCOUNT_OF_KERNELS ? "device "
                                                                                       : "",
                      quantity_time(measure_mean_iteration(&diagnosis->measure)).text);
    }
    struct table *table =
        answer_add_table(answer, "parts", title.bytes, columns, COUNT_OF(columns));
    table->audience = TABLE_FOR_PEOPLE;
    buffer_free(&title);
    for (enum part part = 0; part < PART_COUNT; part++) {
        const double share = diagnosis->mean_ns[part] / diagnosis->time_ns;
        if (share >= SHARE_UNSEEN) {
            const struct cell cells[COUNT_OF(columns)] = {
                cell_text(part_name(part)),
                cell_integer(duration_round(diagnosis->mean_ns[part] / (double)steps)),
                cell_real(share), cell_real(share), cell_text(part_meaning(part))};
            table_add_row(table, cells, NULL);
        }
    }
}
