/* Each rank's work against what it would be with every stage equally fast. */
#include "analysis/diagnose/why.h"
#include "base/buffer.h"
#include "base/memory.h"

#include <math.h>

enum { MOST_REPLICAS_SHOWN = 32, MOST_STAGES_SHOWN = 128 };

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

static struct tiles add_ranks(struct answer *answer, const struct job *job,
                              const struct durations *durations)
{
    static const struct column columns[] = {
        {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"pp_rank", "stage", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"dp_rank", "replica", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"tp_rank", "shard", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"relative_work", "work", COLUMN_HEAT, SHOWN_ALWAYS},
    };
    struct table *table = answer_add_table(answer, "ranks", NULL, columns, COUNT_OF(columns));
    table->audience = TABLE_FOR_PROGRAMS;
    double *own_ns = durations_rank_totals(durations, job->ranks.count, DURATION_RANK);
    double *even_ns = durations_rank_totals(durations, job->ranks.count, DURATION_EVEN);
    struct tiles tiles = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        const double heat = even_ns[i] > 0 ? own_ns[i] / even_ns[i] : NAN;
        const struct cell cells[COUNT_OF(columns)] = {
            cell_integer(place->rank),
            cell_if_known(place->pp_rank),
            cell_if_known(place->dp_rank),
            cell_if_known(place->tp_rank),
            cell_real(heat),
        };
        table_add_row(table, cells, NULL);
        if (!isnan(heat) && place->pp_rank >= 0 && place->pp_rank < job->pp_size) {
            VECTOR_PUSH(&tiles, (struct tile){place->dp_rank, place->pp_rank, (int32_t)i, heat});
        }
    }
    free(own_ns);
    free(even_ns);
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

static struct table *add_map(struct answer *answer, int32_t stages, size_t replicas)
{
    static const struct column first = {"dp_rank", "replica", COLUMN_NUMBER, SHOWN_ALWAYS};
    struct buffer text = {0};
    buffer_add_text(&text, "Work by stage and replica, where 1 is an average stage");
    if (replicas > MOST_REPLICAS_SHOWN) {
        buffer_format(&text, " (the slowest %d of %zu)", MOST_REPLICAS_SHOWN, replicas);
    }
    struct table *table = answer_add_table(answer, "heat", text.bytes, &first, 1);
    table->audience = TABLE_FOR_PEOPLE;
    for (int32_t stage = 0; stage < stages; stage++) {
        buffer_cut(&text, 0);
        buffer_format(&text, "%s%d", stages <= 6 ? "stage " : "", stage);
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

void why_add_heat(struct answer *answer, const struct job *job, const struct durations *durations)
{
    struct tiles tiles = add_ranks(answer, job, durations);
    struct strips strips = find_strips(&tiles);
    if (strips.count > MOST_REPLICAS_SHOWN) {
        VECTOR_SORT(&strips, compare_strips);
    }
    if (strips.count > 0 && job->pp_size <= MOST_STAGES_SHOWN) {
        struct table *table = add_map(answer, job->pp_size, strips.count);
        for (size_t i = 0; i < strips.count && i < MOST_REPLICAS_SHOWN; i++) {
            add_strip(table, &tiles, &strips.at[i]);
        }
    }
    VECTOR_FREE(&strips);
    VECTOR_FREE(&tiles);
}
