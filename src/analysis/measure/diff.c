/* Compares two runs, or two ranks of one. Times are per step, and those of names per rank too, so
 * that recordings of different lengths compare fairly. */
#include "analysis/measure/measure.h"
#include "analysis/measure/totals.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>
#include <string.h>

enum { BEFORE, AFTER, SIDE_COUNT };

/* How many of the names that changed most are listed, of operators and of kernels. */
enum { MOST_NAMES = 20 };

struct side {
    const struct job *job;
    struct answer stats;
    struct totals totals;
    double steps;
    double ranks; /* that the totals hold */
};

/* A cell of a stats table as a real; NAN if it is null. */
static double number_at(const struct table *table, size_t row, const char *key, bool real)
{
    const struct cell *cell = table_find(table, row, key);
    if (cell == NULL || !cell->known) {
        return NAN;
    }
    return real ? cell->real : (double)cell->integer;
}

static struct cell time_cell(double time_ns)
{
    return fabs(time_ns) < (double)TIME_LIMIT_NS ? cell_integer(llround(time_ns)) : cell_null();
}

static double mean_window(const struct side *side)
{
    return number_at(&side->stats.summary, 0, "window_ns", false) / side->steps;
}

/* The last step's is often not known, so this is no mean over all steps. */
static double mean_between(const struct side *side)
{
    const struct table *steps = answer_find_table(&side->stats, "steps");
    double known = 0;
    for (size_t row = 0; row < table_row_count(steps); row++) {
        known += table_find(steps, row, "between_ns")->known;
    }
    return number_at(&side->stats.summary, 0, "between_ns", false) / known;
}

static double job_bubble(const struct side *side)
{
    return number_at(&side->stats.summary, 0, "bubble", true);
}

static void say_change(struct answer *answer, const char *what, double before_ns, double after_ns)
{
    if (!time_cell(before_ns).known || !time_cell(after_ns).known || before_ns <= 0) {
        return;
    }
    const double change = after_ns / before_ns - 1;
    if (fabs(change) < SHARE_UNSEEN) {
        answer_say(answer, "%s stayed at %s", what, quantity_time(llround(after_ns)).text);
    } else {
        answer_say(answer, "%s went from %s to %s: %s %s", what,
                   quantity_time(llround(before_ns)).text, quantity_time(llround(after_ns)).text,
                   quantity_share(fabs(change)).text, change > 0 ? "longer" : "shorter");
    }
}

static void say_bubbles(struct answer *answer, const struct side *before, const struct side *after)
{
    if (isnan(job_bubble(before)) || isnan(job_bubble(after))) {
        answer_say(answer, "no bubbles to compare: %s has no busy time",
                   (isnan(job_bubble(before)) ? before : after)->job->title);
        return;
    }
    answer_say(answer, "%s went from %s%s%s to %s%s%s",
               job_has_pipeline(before->job) ? "the bubble" : "idle time",
               before->job->complete ? "" : "at least ", quantity_share(job_bubble(before)).text,
               job_caveat(before->job), after->job->complete ? "" : "at least ",
               quantity_share(job_bubble(after)).text, job_caveat(after->job));
}

static void add_summary(struct answer *answer, const struct side sides[SIDE_COUNT])
{
    const struct side *before = &sides[BEFORE];
    const struct side *after = &sides[AFTER];
    const double before_ns = mean_window(before);
    const double after_ns = mean_window(after);
    answer_put(answer, "before", COLUMN_TEXT, cell_text(before->job->title));
    answer_put(answer, "after", COLUMN_TEXT, cell_text(after->job->title));
    answer_put(answer, "before_window_ns", COLUMN_TIME, time_cell(before_ns));
    answer_put(answer, "after_window_ns", COLUMN_TIME, time_cell(after_ns));
    answer_put(answer, "window_change", COLUMN_SHARE, cell_real(after_ns / before_ns - 1));
    answer_put(answer, "before_between_ns", COLUMN_TIME, time_cell(mean_between(before)));
    answer_put(answer, "after_between_ns", COLUMN_TIME, time_cell(mean_between(after)));
    answer_put(answer, "before_bubble", COLUMN_SHARE, cell_real(job_bubble(before)));
    answer_put(answer, "after_bubble", COLUMN_SHARE, cell_real(job_bubble(after)));

    say_change(answer, "a step's window", before_ns, after_ns);
    say_bubbles(answer, before, after);
    say_change(answer, "the time between windows", mean_between(before), mean_between(after));
    if (before->job->busy_from != after->job->busy_from) {
        problems_note(&answer->problems, "busy time comes from %s before, but from %s after",
                      busy_source_name(before->job->busy_from),
                      busy_source_name(after->job->busy_from));
    }
}

/* Joins a table of both sides' stats on its first column, by which each is sorted. */
static void add_bubbles(struct answer *answer, const struct side sides[SIDE_COUNT], const char *key)
{
    const struct table *tables[SIDE_COUNT] = {answer_find_table(&sides[BEFORE].stats, key),
                                              answer_find_table(&sides[AFTER].stats, key)};
    const struct column columns[] = {
        tables[BEFORE]->columns.at[0],
        {"before_bubble", job_has_pipeline(sides[BEFORE].job) ? "bubble before" : "idle before",
         COLUMN_SHARE, SHOWN_ALWAYS},
        {"after_bubble", "after", COLUMN_SHARE, SHOWN_ALWAYS},
        {"bubble_change", "change", COLUMN_SHARE, SHOWN_ALWAYS},
    };
    struct table *table = answer_add_table(answer, key, NULL, columns, COUNT_OF(columns));
    if (tables[BEFORE]->audience == tables[AFTER]->audience) {
        table->audience = tables[BEFORE]->audience;
    }
    for (size_t rows[SIDE_COUNT] = {0};;) {
        double numbers[SIDE_COUNT];
        for (size_t i = 0; i < SIDE_COUNT; i++) {
            numbers[i] = number_at(tables[i], rows[i], columns[0].key, false);
        }
        const double number = fmin(numbers[BEFORE], numbers[AFTER]);
        if (isnan(number)) {
            return;
        }
        double bubbles[SIDE_COUNT];
        for (size_t i = 0; i < SIDE_COUNT; i++) {
            bubbles[i] =
                numbers[i] == number ? number_at(tables[i], rows[i]++, "bubble", true) : NAN;
        }
        const struct cell cells[COUNT_OF(columns)] = {
            cell_integer((int64_t)number), cell_real(bubbles[BEFORE]), cell_real(bubbles[AFTER]),
            cell_real(bubbles[AFTER] - bubbles[BEFORE])};
        table_add_row(table, cells, NULL);
    }
}

struct change {
    const struct totals *totals; /* of a side that has the name */
    name_id name;
    double self_ns[SIDE_COUNT];
};

static int compare_largest_first(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    const int order = COMPARE(fabs(b->self_ns[AFTER] - b->self_ns[BEFORE]),
                              fabs(a->self_ns[AFTER] - a->self_ns[BEFORE]));
    return order != 0 ? order
                      : strcmp(names_text(&a->totals->names, a->name),
                               names_text(&b->totals->names, b->name));
}

/* A name's self time per step and rank; false if the side lacks the name. */
static bool find_self_time(const struct side *side, const char *name, double *self_ns)
{
    name_id id = NAME_EMPTY;
    if (!names_find(&side->totals.names, name, strlen(name), &id) ||
        id >= side->totals.rows.count) {
        return false;
    }
    *self_ns = (double)side->totals.rows.at[id].self_ns / fmax(side->steps, 1) / side->ranks;
    return true;
}

/* Step markers are left out: each may have a name of its own, and would look new or gone. */
static void add_names(struct answer *answer, const struct side sides[SIDE_COUNT], bool kernels,
                      const char *title)
{
    VECTOR(struct change) changes = {0};
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        const struct totals *totals = &sides[i].totals;
        for (name_id id = 0; id < totals->rows.count; id++) {
            const char *name = names_text(&totals->names, id);
            struct change change = {.totals = totals, .name = id};
            const bool was_before = find_self_time(&sides[BEFORE], name, &change.self_ns[BEFORE]);
            find_self_time(&sides[AFTER], name, &change.self_ns[AFTER]);
            if (totals->rows.at[id].is_kernel == kernels && (i == BEFORE || !was_before) &&
                change.self_ns[BEFORE] != change.self_ns[AFTER] && !totals->rows.at[id].is_step) {
                VECTOR_PUSH(&changes, change);
            }
        }
    }
    VECTOR_SORT(&changes, compare_largest_first);

    const struct column columns[] = {
        {"name", "name", COLUMN_TEXT, SHOWN_NEVER},
        {"short_name", kernels ? "kernel" : "operator", COLUMN_TEXT, SHOWN_ALWAYS},
        {"before_ns", "self time before", COLUMN_TIME, SHOWN_ALWAYS},
        {"after_ns", "after", COLUMN_TIME, SHOWN_ALWAYS},
        {"change_ns", "change", COLUMN_TIME, SHOWN_ALWAYS},
    };
    struct table *table =
        answer_add_table(answer, kernels ? "kernels" : "ops", title, columns, COUNT_OF(columns));
    for (size_t i = 0; i < changes.count && i < MOST_NAMES; i++) {
        const struct change *change = &changes.at[i];
        struct buffer short_name = {0};
        totals_add_short_name(&short_name, change->totals, change->name);
        const struct cell cells[COUNT_OF(columns)] = {
            cell_text(names_text(&change->totals->names, change->name)),
            cell_text(buffer_text(&short_name)), time_cell(change->self_ns[BEFORE]),
            time_cell(change->self_ns[AFTER]),
            time_cell(change->self_ns[AFTER] - change->self_ns[BEFORE])};
        table_add_row(table, cells, NULL);
        buffer_free(&short_name);
    }
    VECTOR_FREE(&changes);
}

static bool measure_side(struct side *side, const struct question *question, struct error *error)
{
    if (!stats_answer(side->job, question, &side->stats, error)) {
        return false;
    }
    side->steps = number_at(&side->stats.summary, 0, "steps", false);
    side->ranks = (double)side->job->ranks.count;
    side->totals.without_addresses = true;
    return totals_add_job(&side->totals, side->job, question, error);
}

bool diff_answer(const struct job *before, const struct job *after, const struct question *question,
                 struct answer *answer, struct error *error)
{
    struct side sides[SIDE_COUNT] = {{.job = before}, {.job = after}};
    const bool done = measure_side(&sides[BEFORE], question, error) &&
                      measure_side(&sides[AFTER], question, error);
    if (done) {
        add_summary(answer, sides);
        add_bubbles(answer, sides, "ranks");
        add_bubbles(answer, sides, "stages");
        add_names(answer, sides, false, "changed most, per step and rank");
        add_names(answer, sides, true, "changed most, per step and rank");
    }
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        answer_free(&sides[i].stats);
        totals_free(&sides[i].totals);
    }
    return done;
}

static bool measure_rank(struct side *side, size_t rank_index, const struct question *question,
                         struct error *error)
{
    const struct rank *rank = side->job->ranks.at[rank_index];
    const struct interval range = job_stored_interval(side->job, rank, question->scope.range);
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        side->steps += scope_has_step(&question->scope, step->number) &&
                       interval_length(interval_clip(step->extent, range)) > 0;
    }
    side->ranks = 1;
    side->totals.without_addresses = true;
    return totals_add_rank(&side->totals, side->job, rank_index, question, error);
}

/* Says where the second rank spends most beyond the first, and the reverse. */
static void say_largest(struct answer *answer, const int32_t numbers[SIDE_COUNT], size_t longer)
{
    const char *name = NULL;
    int64_t most_ns = 0;
    for (size_t i = 0; i < answer->tables.count; i++) {
        const struct table *table = answer->tables.at[i];
        for (size_t row = 0; row < table_row_count(table); row++) {
            const int64_t change_ns = table_find(table, row, "change_ns")->integer;
            const int64_t excess_ns = longer == AFTER ? change_ns : -change_ns;
            if (excess_ns > most_ns) {
                most_ns = excess_ns;
                name = table_find(table, row, "short_name")->text;
            }
        }
    }
    if (name != NULL) {
        answer_say(answer, "rank %d spends %s a step more than rank %d in %s", numbers[longer],
                   quantity_time(most_ns).text, numbers[1 - longer], name);
    }
}

static void add_rank_summary(struct answer *answer, const struct job *job,
                             const struct scope *scope, const int32_t numbers[SIDE_COUNT])
{
    static const char *const keys[SIDE_COUNT][3] = {
        {"before_rank", "before_busy_ns", "before_bubble"},
        {"after_rank", "after_busy_ns", "after_bubble"}};
    struct measure measure = measure_job(job, scope);
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        const struct rank_measure *own = &measure.ranks.at[job_find_rank(job, numbers[i])];
        const struct cell busy = time_cell((double)own->busy_ns / (double)measure.steps.count);
        answer_put(answer, keys[i][0], COLUMN_NUMBER, cell_integer(numbers[i]));
        answer_put(answer, keys[i][1], COLUMN_TIME, busy);
        answer_put(answer, keys[i][2], COLUMN_SHARE, cell_real(own->bubble));
        if (busy.known && !isnan(own->bubble)) {
            answer_say(answer, "rank %d (%s) is busy for %s a step; %s %s%s", numbers[i],
                       i == BEFORE ? "before" : "after", quantity_time(busy.integer).text,
                       job_has_pipeline(job) ? "bubble" : "idle", quantity_share(own->bubble).text,
                       job_caveat(job));
        }
    }
    measure_free(&measure);
}

bool diff_ranks_answer(const struct job *job, int32_t before, int32_t after,
                       const struct question *question, struct answer *answer, struct error *error)
{
    const int32_t numbers[SIDE_COUNT] = {before, after};
    struct side sides[SIDE_COUNT] = {{.job = job}, {.job = job}};
    bool done = measure_check_scope(job, &question->scope, error);
    for (size_t i = 0; done && i < SIDE_COUNT; i++) {
        const size_t index = job_find_rank(job, numbers[i]);
        done = index != SIZE_MAX
                   ? measure_rank(&sides[i], index, question, error)
                   : error_set(error, "%s: no rank %d to compare; it holds %zu, from %d to %d",
                               job->title, numbers[i], job->ranks.count,
                               job->ranks.at[0]->place.rank, VECTOR_LAST(&job->ranks)->place.rank);
    }
    if (done) {
        add_names(answer, sides, false, "differ most, per step");
        add_names(answer, sides, true, "differ most, per step");
        say_largest(answer, numbers, AFTER);
        say_largest(answer, numbers, BEFORE);
        add_rank_summary(answer, job, &question->scope, numbers);
    }
    totals_free(&sides[BEFORE].totals);
    totals_free(&sides[AFTER].totals);
    return done;
}
