#include "analysis/measure/peaks.h"

#include "analysis/measure/measure.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

static const struct column columns[] = {
    {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"device", "device", COLUMN_TEXT, SHOWN_ALWAYS},
    {"peak_bytes", "peak", COLUMN_BYTES, SHOWN_ALWAYS},
    {"peak_at_ns", "at", COLUMN_TIME, SHOWN_ALWAYS},
    {"microbatch_bytes", "microbatch", COLUMN_BYTES, SHOWN_IF_USED},
    {"peak_in_flight", "in flight", COLUMN_COUNT, SHOWN_IF_USED},
    {"capacity_bytes", "capacity", COLUMN_BYTES, SHOWN_IF_USED},
    {"relative", "relative", COLUMN_FLAG, SHOWN_NEVER},
    {"item", "in", COLUMN_TEXT, SHOWN_IF_USED},
    {"name", "operator", COLUMN_TEXT, SHOWN_IF_USED},
    {"frame", "line", COLUMN_TEXT, SHOWN_IF_USED},
};

static const struct column failure_columns[] = {
    {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
    {"time_ns", "at", COLUMN_TIME, SHOWN_ALWAYS},
    {"bytes", "asked for", COLUMN_BYTES, SHOWN_IF_USED},
    {"name", "operator", COLUMN_TEXT, SHOWN_IF_USED},
};

/* Few labels name a chunk, but if every forward has its holding, the items' chunks are theirs. */
static int64_t median_holding(const struct rank *rank, const struct memory_curve *curve,
                              int32_t chunk)
{
    VECTOR(int32_t) chunks = {0};
    for (size_t i = 0; i < rank->items.count && chunk != UNKNOWN; i++) {
        if (rank->items.at[i].work.kind == WORK_FORWARD) {
            VECTOR_PUSH(&chunks, rank->items.at[i].work.chunk);
        }
    }
    VECTOR(int64_t) sizes = {0};
    for (size_t i = 0; i < curve->holdings.count; i++) {
        const struct memory_holding *holding = &curve->holdings.at[i];
        if (chunk == UNKNOWN ||
            (chunks.count == curve->holdings.count ? chunks.at[i] : holding->chunk) == chunk) {
            VECTOR_PUSH(&sizes, holding->bytes);
        }
    }
    VECTOR_FREE(&chunks);
    const int64_t bytes = sizes.count > 0 ? quantity_median(sizes.at, sizes.count) : 0;
    VECTOR_FREE(&sizes);
    return bytes > 0 ? bytes : UNKNOWN;
}

/* A rank with several stages counts a microbatch as in flight on each, so this is their mean. */
static int64_t mean_holding(const struct rank *rank, const struct memory_curve *curve)
{
    double sum = 0;
    for (int32_t chunk = 0; chunk < rank->chunks && rank->chunks > 1; chunk++) {
        const int64_t bytes = median_holding(rank, curve, chunk);
        if (bytes == UNKNOWN) {
            return median_holding(rank, curve, UNKNOWN);
        }
        sum += (double)bytes;
    }
    return sum > 0 ? (int64_t)(sum / rank->chunks) : median_holding(rank, curve, UNKNOWN);
}

int64_t peaks_microbatch_bytes(const struct rank *rank, int32_t chunk)
{
    const struct memory_use *use = &rank->memory;
    return use->curves.count > 0 ? median_holding(rank, &use->curves.at[use->main], chunk)
                                 : UNKNOWN;
}

/* In stored time. Each rank's own steps count, since a peak may lie just outside another's. */
static struct interval chosen_time(const struct job *job, const struct rank *rank,
                                   const struct scope *scope)
{
    struct interval time = INTERVAL_NOTHING;
    bool all = true;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const bool chosen = scope_has_step(scope, rank->steps.at[i].number);
        time = chosen ? interval_cover(time, rank->steps.at[i].extent) : time;
        all &= chosen;
    }
    return interval_clip(all ? INTERVAL_EVERYTHING : time,
                         job_stored_interval(job, rank, scope->range));
}

static int64_t capacity_of(const struct rank *rank, const struct memory_curve *curve)
{
    const bool on_gpu = text_starts_with(names_text(&rank->names, curve->device), "GPU");
    return on_gpu && rank->memory.capacity_bytes > 0 ? rank->memory.capacity_bytes : UNKNOWN;
}

struct rank_peak peaks_of_rank(const struct job *job, size_t rank_index, const struct scope *scope)
{
    const struct rank *rank = job->ranks.at[rank_index];
    if (rank->memory.curves.count == 0) {
        return (struct rank_peak){UNKNOWN, UNKNOWN, false};
    }
    const struct memory_curve *curve = &rank->memory.curves.at[rank->memory.main];
    const struct memory_level *peak = memory_use_highest(curve, chosen_time(job, rank, scope));
    return (struct rank_peak){peak != NULL ? quantity_max(0, peak->bytes) : UNKNOWN,
                              capacity_of(rank, curve), curve->relative};
}

/* False if the curve has nothing in the scope. */
static bool add_row(struct table *table, const struct job *job, size_t rank_index,
                    const struct memory_curve *curve, const struct scope *scope, int64_t in_flight)
{
    const struct rank *rank = job->ranks.at[rank_index];
    const struct interval chosen = chosen_time(job, rank, scope);
    const struct memory_level *level =
        interval_length(interval_clip(chosen, (struct interval){-TIME_LIMIT_NS, TIME_LIMIT_NS})) > 0
            ? memory_use_highest(curve, chosen)
            : NULL;
    if (level == NULL) {
        return false;
    }
    struct memory_step_peak peak = {0};
    for (size_t i = 0; i < curve->peaks.count; i++) {
        peak = curve->peaks.at[i].time_ns == level->time_ns && level->time_ns >= chosen.start_ns
                   ? curve->peaks.at[i]
                   : peak;
    }
    const int64_t time_ns = job_time(job, rank, quantity_max(level->time_ns, chosen.start_ns));
    const struct cell cells[COUNT_OF(columns)] = {
        cell_integer(rank->place.rank),
        cell_name(&rank->names, curve->device),
        cell_integer(quantity_max(0, level->bytes)),
        cell_integer(time_ns),
        cell_if_known(job_has_pipeline(job) || rank->items.count > 0 ? mean_holding(rank, curve)
                                                                     : UNKNOWN),
        cell_if_known(in_flight),
        cell_if_known(capacity_of(rank, curve)),
        cell_integer(curve->relative),
        cell_name(&rank->names, peak.item),
        cell_name(&rank->names, peak.operator_name),
        cell_name(&rank->names, peak.frame),
    };
    table_add_row(table, cells,
                  &(struct row_target){(int32_t)rank_index, {time_ns, time_ns + 1}, NULL});
    return true;
}

static void say_failures(const struct job *job, const struct scope *scope, struct answer *answer)
{
    struct table *table = answer_add_table(answer, "out_of_memory", "Out of memory",
                                           failure_columns, COUNT_OF(failure_columns));
    int32_t first_rank = UNKNOWN;
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct interval chosen = chosen_time(job, rank, scope);
        for (size_t j = 0; j < rank->memory.failures.count; j++) {
            const struct memory_failure *failure = &rank->memory.failures.at[j];
            const int64_t stored_ns = failure->time_ns;
            const int64_t time_ns = job_time(job, rank, stored_ns);
            if (stored_ns >= chosen.start_ns && stored_ns <= chosen.end_ns) {
                table_add_row(table,
                              (struct cell[]){cell_integer(rank->place.rank), cell_integer(time_ns),
                                              cell_if_known(failure->bytes),
                                              cell_name(&rank->names, failure->operator_name)},
                              &(struct row_target){(int32_t)i, {time_ns, time_ns + 1}, NULL});
                first_rank = time_ns < first_ns ? rank->place.rank : first_rank;
                first_ns = quantity_min(first_ns, time_ns);
            }
        }
    }
    if (table_row_count(table) > 0) {
        answer_say(answer, "rank %d ran out of memory at %s", first_rank,
                   quantity_time(first_ns).text);
    } else {
        table->audience = TABLE_FOR_PROGRAMS;
    }
}

static int64_t number_in(const struct table *table, size_t row, const char *key)
{
    const struct cell *cell = table_find(table, row, key);
    return cell->known ? cell->integer : UNKNOWN;
}

static void say_peak(const struct table *table, size_t row, struct answer *answer)
{
    const int64_t capacity = number_in(table, row, "capacity_bytes");
    const struct cell *item = table_find(table, row, "item");
    const struct cell *name = table_find(table, row, "name");
    struct buffer text = {0};
    buffer_format(&text, "rank %d peaks at %s", (int)number_in(table, row, "rank"),
                  quantity_size((uint64_t)number_in(table, row, "peak_bytes")).text);
    if (capacity != UNKNOWN && number_in(table, row, "relative") == 0) {
        buffer_format(&text, " of %s", quantity_size((uint64_t)capacity).text);
    }
    buffer_format(&text, " (%s), at %s", table_find(table, row, "device")->text,
                  quantity_time(number_in(table, row, "peak_at_ns")).text);
    if (item->known || name->known) {
        buffer_format(&text, " in %s", item->known ? item->text : name->text);
    }
    answer_say(answer, "%s", buffer_text(&text));
    buffer_free(&text);
}

/* The fullest rank is not always the one with most in flight. */
static void say_microbatches(const struct table *table, size_t fullest, struct answer *answer)
{
    const int64_t bytes = number_in(table, fullest, "microbatch_bytes");
    const int64_t in_flight = number_in(table, fullest, "peak_in_flight");
    if (bytes == UNKNOWN || in_flight == UNKNOWN) {
        return;
    }
    size_t most = fullest;
    for (size_t row = 0; row < table_row_count(table); row++) {
        most = number_in(table, row, "peak_in_flight") > number_in(table, most, "peak_in_flight")
                   ? row
                   : most;
    }
    struct buffer text = {0};
    buffer_format(&text, "It has up to %s microbatch%s in flight, and each holds %s.",
                  quantity_count(in_flight).text, in_flight == 1 ? "" : "es",
                  quantity_size((uint64_t)bytes).text);
    if (most != fullest) {
        buffer_format(&text, " Rank %d has more, %s, but is not the fullest.",
                      (int)number_in(table, most, "rank"),
                      quantity_count(number_in(table, most, "peak_in_flight")).text);
    }
    answer_say(answer, "%s", buffer_text(&text));
    buffer_free(&text);
}

bool memory_answer(const struct job *job, const struct question *question, struct answer *answer,
                   struct error *error)
{
    if (!measure_check_scope(job, &question->scope, error)) {
        return false;
    }
    struct table *table = answer_add_table(answer, "ranks", NULL, columns, COUNT_OF(columns));
    struct measure measure = measure_job(job, &question->scope);
    size_t fullest = SIZE_MAX;
    bool relative = false;
    bool is_recorded = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct memory_use *use = &job->ranks.at[i]->memory;
        is_recorded |= use->curves.count > 0;
        for (size_t j = 0; j < use->curves.count; j++) {
            const size_t row = table_row_count(table);
            const int64_t in_flight =
                job_has_pipeline(job) ? measure.ranks.at[i].peak_in_flight : UNKNOWN;
            if (add_row(table, job, i, &use->curves.at[j], &question->scope, in_flight) &&
                j == use->main) {
                const bool higher =
                    fullest == SIZE_MAX ||
                    number_in(table, row, "peak_bytes") > number_in(table, fullest, "peak_bytes");
                fullest = higher ? row : fullest;
                relative |= use->curves.at[j].relative;
            }
        }
    }
    measure_free(&measure);
    say_failures(job, &question->scope, answer);
    const bool found = fullest != SIZE_MAX;
    answer_put(answer, "rank", COLUMN_NUMBER,
               found ? *table_find(table, fullest, "rank") : cell_null());
    answer_put(answer, "peak_bytes", COLUMN_BYTES,
               found ? *table_find(table, fullest, "peak_bytes") : cell_null());
    if (!found) {
        answer_say(answer,
                   is_recorded ? "no use of memory was recorded in the chosen part"
                   : job_lacks_spans(job)
                       ? JOB_SPANS_LEFT_OUT
                       : "no allocations or memory counters were found; PyTorch records them "
                         "with profile_memory=True");
        return true;
    }
    say_peak(table, fullest, answer);
    say_microbatches(table, fullest, answer);
    if (relative) {
        answer_say(answer, "Only changes are known: what was allocated before the recording, such "
                           "as weights, is not counted.");
    }
    return true;
}
