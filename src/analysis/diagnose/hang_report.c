/* The answer to "who hung the job": the suspects, and where every rank is. */
#include "analysis/analysis.h"
#include "analysis/diagnose/hang.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <string.h>
#include <time.h>

/* Sentences for more suspects than this would bury the table. */
#define MOST_SUSPECTS_SAID 8

/* Times before 2001 count from something else than the epoch. */
#define LEAST_EPOCH_NS (1000000000 * NS_PER_S)

static const struct column suspect_columns[] = {
    {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"reason", "reason", COLUMN_TEXT, SHOWN_ALWAYS},
};

enum { RANK, STATE, GROUP, SEQUENCE, OPERATION, WAITS_FOR, FRAME, DESCRIPTION, SINCE, FIELD_COUNT };

static const struct column rank_columns[FIELD_COUNT] = {
    [RANK] = {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    [STATE] = {"state", "state", COLUMN_TEXT, SHOWN_ALWAYS},
    [GROUP] = {"group", "group", COLUMN_TEXT, SHOWN_IF_USED},
    [SEQUENCE] = {"sequence", "number", COLUMN_NUMBER, SHOWN_IF_USED},
    [OPERATION] = {"operation", "call", COLUMN_TEXT, SHOWN_IF_USED},
    [WAITS_FOR] = {"waits_for", "waits for", COLUMN_NUMBER, SHOWN_IF_USED},
    [FRAME] = {"frame", "from", COLUMN_TEXT, SHOWN_IF_USED},
    [DESCRIPTION] = {"description", "of", COLUMN_TEXT, SHOWN_IF_USED},
    [SINCE] = {"since_ns", "since", COLUMN_TIME, SHOWN_IF_USED},
};

static const struct column state_columns[] = {
    {"ranks", "ranks", COLUMN_TEXT, SHOWN_ALWAYS},
    {"state", "state", COLUMN_TEXT, SHOWN_ALWAYS},
    {"operation", "in", COLUMN_TEXT, SHOWN_IF_USED},
    {"group", "group", COLUMN_TEXT, SHOWN_IF_USED},
    {"waits_for", "waits for", COLUMN_TEXT, SHOWN_IF_USED},
    {"frame", "from", COLUMN_TEXT, SHOWN_IF_USED},
};

static struct row_target target_of(const struct job *job, const struct hang *hang, size_t index)
{
    if (index == SIZE_MAX) {
        return (struct row_target){UNKNOWN, INTERVAL_NOTHING, NULL};
    }
    const struct rank *rank = job->ranks.at[index];
    const struct call *call = hang->ranks[index].call;
    call = call == NULL && rank->calls.count > 0 ? &VECTOR_LAST(&rank->calls) : call;
    return (struct row_target){
        (int32_t)index,
        call != NULL ? job_interval(job, rank, (struct interval){call->start_ns, call->end_ns})
                     : INTERVAL_NOTHING,
        NULL};
}

static void add_rank(struct table *table, const struct job *job, const struct hang *hang,
                     size_t index)
{
    const struct rank *rank = job->ranks.at[index];
    const struct hang_rank *own = &hang->ranks[index];
    const struct call *call = own->call;
    struct cell cells[FIELD_COUNT] = {[RANK] = cell_integer(rank->place.rank),
                                      [STATE] = cell_text(own->fault != HANG_NONE
                                                              ? hang_verdict_name(own->fault)
                                                          : call != NULL ? "waiting"
                                                          : own->is_cut  ? "unknown"
                                                                         : "idle"),
                                      [WAITS_FOR] = cell_if_known(own->waits_for)};
    if (call != NULL) {
        cells[SEQUENCE] = cell_if_known(call->sequence);
        cells[OPERATION] = cell_name(&rank->names, call->name);
        cells[FRAME] = cell_name(&rank->names, call->frame);
        cells[SINCE] = cell_integer(job_time(job, rank, call->posted_ns));
    }
    if (call != NULL && (size_t)call->group < rank->groups.count) {
        cells[GROUP] = cell_name(&rank->names, rank->groups.at[call->group].name);
        cells[DESCRIPTION] = cell_name(&rank->names, rank->groups.at[call->group].description);
    }
    const struct row_target target = target_of(job, hang, index);
    table_add_row(table, cells, &target);
}

/* A row for each rank, the missing suspects too, by number. */
static void add_ranks(struct table *table, const struct job *job, const struct hang *hang)
{
    size_t next = 0;
    for (size_t i = 0; i <= job->ranks.count; i++) {
        const int64_t number = i < job->ranks.count ? job->ranks.at[i]->place.rank : INT64_MAX;
        for (; next < hang->suspects.count && hang->suspects.at[next].rank <= number; next++) {
            if (hang->suspects.at[next].rank < number) {
                const struct cell cells[FIELD_COUNT] = {
                    [RANK] = cell_integer(hang->suspects.at[next].rank),
                    [STATE] = cell_text(hang_verdict_name(HANG_MISSING))};
                table_add_row(table, cells, NULL);
            }
        }
        if (i < job->ranks.count) {
            add_rank(table, job, hang, i);
        }
    }
}

/* The ranks that are in one state, in the same call of like groups. */
struct state {
    size_t first_row;
    bool innocent;
    VECTOR(int32_t) ranks;
    VECTOR(int32_t) awaited;
};

static int compare_states(const void *a, const void *b)
{
    return COMPARE(((const struct state *)a)->innocent, ((const struct state *)b)->innocent);
}

static struct cell kind_of_group(const struct table *ranks, size_t row)
{
    const struct cell *description = table_cell(ranks, row, DESCRIPTION);
    return description->known ? *description : *table_cell(ranks, row, GROUP);
}

static void add_state(struct table *table, const struct table *ranks, struct state *state)
{
    struct buffer numbers = {0};
    struct buffer awaited = {0};
    job_describe_numbers(&numbers, state->ranks.at, state->ranks.count);
    VECTOR_SORT(&state->awaited, vector_compare_int32);
    job_describe_numbers(&awaited, state->awaited.at, state->awaited.count);
    const size_t row = state->first_row;
    const struct cell cells[COUNT_OF(state_columns)] = {
        cell_text(numbers.bytes),           *table_cell(ranks, row, STATE),
        *table_cell(ranks, row, OPERATION), kind_of_group(ranks, row),
        cell_text(awaited.bytes),           *table_cell(ranks, row, FRAME)};
    table_add_row(table, cells, &ranks->targets.at[row]);
    buffer_free(&numbers);
    buffer_free(&awaited);
    VECTOR_FREE(&state->ranks);
    VECTOR_FREE(&state->awaited);
}

static void add_states(struct table *table, const struct table *ranks, const struct hang *hang)
{
    VECTOR(struct state) states = {0};
    struct names keys = {0};
    struct buffer key = {0};
    for (size_t row = 0; row < table_row_count(ranks); row++) {
        const struct cell parts[] = {*table_cell(ranks, row, STATE), kind_of_group(ranks, row),
                                     *table_cell(ranks, row, OPERATION),
                                     *table_cell(ranks, row, FRAME)};
        buffer_cut(&key, 0);
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            buffer_format(&key, "%s\n", parts[i].known ? parts[i].text : "");
        }
        const size_t index = names_intern_text(&keys, key.bytes) - 1;
        const int32_t rank_index = ranks->targets.at[row].rank_index;
        if (index >= states.count) {
            VECTOR_PUSH(&states,
                        (struct state){.first_row = row,
                                       .innocent = rank_index != UNKNOWN &&
                                                   hang->ranks[rank_index].fault == HANG_NONE});
        }
        VECTOR_PUSH(&states.at[index].ranks, (int32_t)table_cell(ranks, row, RANK)->integer);
        if (table_cell(ranks, row, WAITS_FOR)->known) {
            VECTOR_PUSH(&states.at[index].awaited,
                        (int32_t)table_cell(ranks, row, WAITS_FOR)->integer);
        }
    }
    VECTOR_SORT(&states, compare_states);
    for (size_t i = 0; i < states.count; i++) {
        add_state(table, ranks, &states.at[i]);
    }
    VECTOR_FREE(&states);
    names_free(&keys);
    buffer_free(&key);
}

/* Says how many ranks only wait, and when the first of them began to. */
static void say_waiting(struct answer *answer, const struct job *job, const struct hang *hang)
{
    size_t count = 0;
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (hang->ranks[i].call != NULL && hang->ranks[i].fault == HANG_NONE) {
            count++;
            first_ns = quantity_min(
                first_ns, job_time(job, job->ranks.at[i], hang->ranks[i].call->posted_ns));
        }
    }
    if (count == 0) {
        return;
    }
    char since[sizeof ", since 2000-01-01 00:00:00 UTC"] = "";
    const int64_t epoch_ns = quantity_add(job->origin_ns, first_ns);
    struct tm fields;
    if (epoch_ns >= LEAST_EPOCH_NS && job->ranks.at[0]->calls_from != CALLS_LOGGED &&
        gmtime_r(&(time_t){epoch_ns / NS_PER_S}, &fields) != NULL) {
        strftime(since, sizeof since, ", since %Y-%m-%d %H:%M:%S UTC", &fields);
    }
    answer_say(answer, "%s %srank%s only waiting%s.", quantity_count((int64_t)count).text,
               hang->suspects.count > 0 ? "other " : "", count == 1 ? " is" : "s are", since);
}

static const char *advice_for(const struct job *job, const struct hang *hang)
{
    if (hang->suspects.count == 0) {
        return job->ranks.at[0]->calls_from == CALLS_DUMPED
                   ? "Gather the dumps of all ranks in one folder."
                   : "Flight-recorder dumps tell more: set TORCH_NCCL_DUMP_ON_TIMEOUT=1.";
    }
    switch (hang->verdict) {
    case HANG_STUCK:
        return "Look at what a suspect does after its last call: its log, or py-spy dump.";
    case HANG_BEHIND:
        return "Look for a fault of a suspect's GPU or link: its log, dmesg and nvidia-smi.";
    case HANG_MISSING:
        return "Look at whether a suspect's process or host died, or its file was left out or cut.";
    default:
        return "Look for a branch or a shape that depends on the rank or its data.";
    }
}

bool hang_answer(const struct job *job, const struct question *question, struct answer *answer,
                 struct error *error)
{
    (void)question;
    (void)error;
    struct hang hang = hang_find(job);
    answer_put(answer, "verdict", COLUMN_TEXT, cell_text(hang_verdict_name(hang.verdict)));
    answer_put(answer, "message", COLUMN_TEXT, cell_text(hang.message));
    answer_say(answer, "%s", hang.message);

    struct table *ranks = answer_add_table(answer, "ranks", NULL, rank_columns, FIELD_COUNT);
    struct table *suspects =
        answer_add_table(answer, "suspects", NULL, suspect_columns, COUNT_OF(suspect_columns));
    struct table *states =
        answer_add_table(answer, "states", NULL, state_columns, COUNT_OF(state_columns));
    ranks->audience = suspects->audience = TABLE_FOR_PROGRAMS;
    states->audience = TABLE_FOR_PEOPLE;
    for (size_t i = 0; i < hang.suspects.count; i++) {
        const struct hang_suspect *suspect = &hang.suspects.at[i];
        const struct row_target target = target_of(job, &hang, job_find_rank(job, suspect->rank));
        table_add_row(suspects,
                      (struct cell[]){cell_integer(suspect->rank), cell_text(suspect->reason)},
                      &target);
        if (i < MOST_SUSPECTS_SAID && strstr(hang.message, suspect->reason) == NULL) {
            answer_say(answer, "Rank %d %s.", suspect->rank, suspect->reason);
        }
    }
    add_ranks(ranks, job, &hang);
    add_states(states, ranks, &hang);
    if (hang_is_found(&hang)) {
        say_waiting(answer, job, &hang);
        answer_say(answer, "%s", advice_for(job, &hang));
    }
    if (hang_is_found(&hang) && job->ranks.at[0]->calls_from == CALLS_DUMPED) {
        problems_note(&answer->problems, "dumps do not say when they were taken, so they are "
                                         "assumed to be of a job that had stopped");
    }
    if (hang.verdict == HANG_RUNNING) {
        problems_note(&answer->problems,
                      "a dump left from an earlier job looks like one of another moment, and so do "
                      "gloo's after a timeout, as it marks failed calls finished");
    }
    hang_free(&hang);
    return true;
}
