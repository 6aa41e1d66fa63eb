/* Communication by operation and by marker: how much is moved, for how long, and the waiting. */
#include "analysis/measure/breakdown.h"
#include "analysis/measure/measure.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <string.h>

/* The first is only for --by-rank. */
static const struct column columns[] = {
    {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"name", "operation", COLUMN_TEXT, SHOWN_ALWAYS},
    {"count", "count", COLUMN_COUNT, SHOWN_ALWAYS},
    {"bytes", "bytes", COLUMN_BYTES, SHOWN_IF_USED},
    {"transfer_ns", "transfer", COLUMN_TIME, SHOWN_IF_USED},
    {"wait_ns", "wait", COLUMN_TIME, SHOWN_IF_USED},
    {"mean_transfer_ns", "mean transfer", COLUMN_TIME, SHOWN_IF_USED},
    {"unmatched", "unmatched", COLUMN_COUNT, SHOWN_IF_USED},
};

enum { NAME_COLUMN = 1 };

struct tally {
    const char *name;
    int64_t count;
    int64_t bytes;
    int64_t transfer_ns;
    int64_t wait_ns;
    int64_t sized; /* how many of the calls have a size, and a time */
    int64_t timed;
    int64_t unmatched;
    int64_t longest_ns; /* the longest call, which is where the row leads */
    struct row_target target;
};

/* Zeroed to begin with. */
struct tallies {
    struct names names;
    VECTOR(struct tally) rows; /* row i has the name with id i */
};

struct comms {
    const struct job *job;
    const struct scope *scope;
    struct tallies operations;
    struct tallies markers;
    struct tally all;
    bool open_ended;
    size_t waits_most; /* index of a rank */
    int64_t most_wait_ns;
};

static void add_tally(struct tally *sum, const struct tally *part)
{
    if (sum->count == 0 || part->longest_ns > sum->longest_ns) {
        sum->longest_ns = part->longest_ns;
        sum->target = part->target;
    }
    sum->count += part->count;
    sum->bytes = quantity_add(sum->bytes, part->bytes);
    sum->transfer_ns = quantity_add(sum->transfer_ns, part->transfer_ns);
    sum->wait_ns = quantity_add(sum->wait_ns, part->wait_ns);
    sum->sized += part->sized;
    sum->timed += part->timed;
    sum->unmatched += part->unmatched;
}

static void count_under(struct tallies *tallies, const struct rank *rank, name_id name,
                        const struct tally *part)
{
    const name_id id = names_carry(&tallies->names, &rank->names, name);
    while (tallies->rows.count <= id) {
        VECTOR_PUSH(&tallies->rows, (struct tally){0});
    }
    tallies->rows.at[id].name = names_text(&tallies->names, id);
    add_tally(&tallies->rows.at[id], part);
}

/* An open-ended call lasts until the host asks about it, so most of it lies beside useful work.
 * Only a receive holds the rank up, and only while the rank is idle and no earlier receive is
 * awaited. */
static int64_t held_up_ns(const struct rank *rank, const struct call *call, struct interval before,
                          const struct intervals *receive_ends)
{
    if (call->kind != CALL_RECEIVE) {
        return 0;
    }
    const size_t own = intervals_find(receive_ends, call->end_ns - 1);
    if (own > 0) {
        before.start_ns = quantity_max(before.start_ns, receive_ends->at[own - 1].end_ns);
    }
    const struct rank_step *step = rank_find_step(rank, call->step);
    return interval_length(before) - (step != NULL ? intervals_total(&step->busy, before) : 0);
}

static struct tally tally_call(const struct job *job, size_t rank_index, const struct call *call,
                               struct interval range, const struct intervals *receive_ends)
{
    const struct rank *rank = job->ranks.at[rank_index];
    const struct interval whole = {call->start_ns, call->end_ns};
    struct tally tally = {
        .count = 1,
        .bytes = quantity_max(call->bytes, 0),
        .sized = call->bytes != UNKNOWN,
        .timed = rank->timing != TIMING_NONE && (call->matched || !call->open_ended),
        .unmatched = !call->matched && call->kind != CALL_WAIT && rank->timing != TIMING_NONE,
        .target = {(int32_t)rank_index, job_interval(job, rank, whole), NULL}};
    if (tally.timed > 0) {
        const struct interval before = interval_clip(breakdown_wait_of(call), range);
        tally.transfer_ns = interval_length(interval_clip(breakdown_transfer_of(call), range));
        tally.wait_ns = call->open_ended && call->kind != CALL_COLLECTIVE
                            ? held_up_ns(rank, call, before, receive_ends)
                            : interval_length(before);
        tally.longest_ns = tally.transfer_ns + tally.wait_ns;
    }
    return tally;
}

static void tally_rank(struct comms *comms, size_t index)
{
    const struct rank *rank = comms->job->ranks.at[index];
    const struct interval range = job_stored_interval(comms->job, rank, comms->scope->range);
    struct intervals receive_ends = {0};
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->open_ended && call->kind == CALL_RECEIVE) {
            intervals_add(&receive_ends, (struct interval){call->end_ns - 1, call->end_ns});
        }
    }
    intervals_merge(&receive_ends);
    int64_t wait_ns = 0;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (!scope_has_step(comms->scope, call->step) || call->start_ns >= range.end_ns ||
            (call->end_ns <= range.start_ns && call->start_ns != range.start_ns)) {
            continue;
        }
        const struct tally tally = tally_call(comms->job, index, call, range, &receive_ends);
        count_under(&comms->operations, rank, call->name, &tally);
        if (call->marker != NAME_EMPTY) {
            count_under(&comms->markers, rank, call->marker, &tally);
        }
        add_tally(&comms->all, &tally);
        wait_ns = quantity_add(wait_ns, tally.wait_ns);
        comms->open_ended |= call->open_ended;
    }
    if (wait_ns > comms->most_wait_ns) {
        comms->most_wait_ns = wait_ns;
        comms->waits_most = index;
    }
    VECTOR_FREE(&receive_ends);
}

static int compare_tallies(const void *a, const void *b)
{
    const struct tally *left = a;
    const struct tally *right = b;
    const int by_time = COMPARE(quantity_add(right->transfer_ns, right->wait_ns),
                                quantity_add(left->transfer_ns, left->wait_ns));
    if (by_time != 0 || left->bytes != right->bytes) {
        return by_time != 0 ? by_time : COMPARE(right->bytes, left->bytes);
    }
    return strcmp(left->name != NULL ? left->name : "", right->name != NULL ? right->name : "");
}

static struct cell cell_if(int64_t known, int64_t value)
{
    return known > 0 ? cell_integer(value) : cell_null();
}

/* Adds a row for each tally, with a rank unless it is NULL, and empties them. */
static void drain(struct tallies *tallies, struct table *table, const struct rank *rank)
{
    VECTOR_SORT(&tallies->rows, compare_tallies);
    for (size_t i = 0; i < tallies->rows.count; i++) {
        const struct tally *tally = &tallies->rows.at[i];
        if (tally->count == 0) {
            continue;
        }
        const struct cell cells[COUNT_OF(columns)] = {
            cell_if_known(rank != NULL ? rank->place.rank : UNKNOWN),
            cell_text(tally->name),
            cell_integer(tally->count),
            cell_if(tally->sized, tally->bytes),
            cell_if(tally->timed, tally->transfer_ns),
            cell_if(tally->timed, tally->wait_ns),
            cell_if(tally->timed, tally->transfer_ns / quantity_max(tally->timed, 1)),
            cell_integer(tally->unmatched)};
        table_add_row(table, cells + (rank == NULL), &tally->target);
    }
    VECTOR_FREE(&tallies->rows);
    names_free(&tallies->names);
    *tallies = (struct tallies){0};
}

static void summarise(struct answer *answer, const struct comms *comms)
{
    const struct tally *all = &comms->all;
    const int64_t ranks = quantity_max((int64_t)comms->job->ranks.count, 1);
    answer_put(answer, "ranks", COLUMN_COUNT, cell_integer((int64_t)comms->job->ranks.count));
    answer_put(answer, "count", COLUMN_COUNT, cell_integer(all->count));
    answer_put(answer, "bytes", COLUMN_BYTES, cell_if(all->sized, all->bytes));
    answer_put(answer, "transfer_ns", COLUMN_TIME, cell_if(all->timed, all->transfer_ns));
    answer_put(answer, "wait_ns", COLUMN_TIME, cell_if(all->timed, all->wait_ns));
    answer_put(answer, "rank_transfer_ns", COLUMN_TIME,
               cell_if(all->timed, all->transfer_ns / ranks));
    answer_put(answer, "rank_wait_ns", COLUMN_TIME, cell_if(all->timed, all->wait_ns / ranks));
    answer_put(answer, "unmatched", COLUMN_COUNT, cell_integer(all->unmatched));
}

static void say_totals(struct answer *answer, const struct comms *comms)
{
    const struct job *job = comms->job;
    const struct tally *all = &comms->all;
    const int64_t ranks = (int64_t)job->ranks.count;
    if (all->count == 0) {
        answer_say(answer, "no communication was recorded here");
        return;
    }
    struct buffer line = {0};
    buffer_format(&line, "%s call%s on %s rank%s%s", quantity_count(all->count).text,
                  text_plural((size_t)all->count), quantity_count(ranks).text,
                  text_plural((size_t)ranks), job->nature != JOB_MEASURED ? job_caveat(job) : "");
    if (all->sized > 0) {
        buffer_format(&line, ", %s%s", all->sized < all->count && all->timed > 0 ? "at least " : "",
                      quantity_size((uint64_t)all->bytes).text);
    }
    if (all->timed > 0 && all->unmatched == all->count) {
        buffer_format(&line, "; %s spends %s in them", ranks > 1 ? "the average rank" : "it",
                      quantity_time(all->transfer_ns / ranks).text);
    } else if (all->timed > 0) {
        buffer_format(&line, "; %s spends %s in transfer and %s waiting",
                      ranks > 1 ? "the average rank" : "it",
                      quantity_time(all->transfer_ns / ranks).text,
                      quantity_time(all->wait_ns / ranks).text);
    } else if (!comms->open_ended) {
        buffer_add_text(&line, "; the format has no durations");
    }
    answer_say(answer, "%s", buffer_text(&line));
    buffer_free(&line);
    if (ranks > 1 && comms->most_wait_ns > 0) {
        answer_say(answer, "rank %d waits longest, %s",
                   job->ranks.at[comms->waits_most]->place.rank,
                   quantity_time(comms->most_wait_ns).text);
    }
    if (all->unmatched > 0) {
        answer_say(answer, "%s call%s no partner here, so %s", quantity_count(all->unmatched).text,
                   all->unmatched == 1 ? " has" : "s have",
                   comms->open_ended ? "transfer and wait cannot be told apart"
                                     : "any waiting counts as transfer");
    }
    if (comms->open_ended && all->timed > 0) {
        answer_say(answer,
                   "transfers overlap other work; only time that holds up the receiver is a wait");
    }
}

bool comms_answer(const struct job *job, const struct question *question, struct answer *answer,
                  struct error *error)
{
    if (!measure_check_scope(job, &question->scope, error)) {
        return false;
    }
    const size_t skipped = question->by_rank ? 0 : 1;
    struct column marker_columns[COUNT_OF(columns)];
    memcpy(marker_columns, columns, sizeof columns);
    marker_columns[NAME_COLUMN] = (struct column){"marker", "marker", COLUMN_TEXT, SHOWN_ALWAYS};
    const size_t count = COUNT_OF(columns) - skipped;
    struct table *operations = answer_add_table(answer, "comms", NULL, columns + skipped, count);
    struct table *markers =
        answer_add_table(answer, "markers", NULL, marker_columns + skipped, count);

    struct comms comms = {.job = job, .scope = &question->scope};
    for (size_t i = 0; i < job->ranks.count && !progress_cancelled(question->progress); i++) {
        tally_rank(&comms, i);
        if (question->by_rank) {
            drain(&comms.operations, operations, job->ranks.at[i]);
            drain(&comms.markers, markers, job->ranks.at[i]);
        }
    }
    drain(&comms.operations, operations, NULL);
    drain(&comms.markers, markers, NULL);
    if (table_row_count(markers) == 0) {
        markers->audience = TABLE_FOR_PROGRAMS;
    }
    summarise(answer, &comms);
    say_totals(answer, &comms);
    return !progress_cancelled(question->progress) || error_set(error, "cancelled");
}
