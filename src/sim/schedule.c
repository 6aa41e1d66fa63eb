#include "sim/schedule.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <ctype.h>

static const struct schedule *const schedules[] = {
#define X(name) &schedule_##name,
    SCHEDULES(X)
#undef X
};

size_t schedule_count(void)
{
    return COUNT_OF(schedules);
}

const struct schedule *schedule_at(size_t index)
{
    return schedules[index];
}

static const char *skip_separators(const char *text)
{
    while (*text == '-' || *text == '_' || *text == ' ') {
        text++;
    }
    return text;
}

static bool same_words(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = skip_separators(a);
        b = skip_separators(b);
        if (*a == '\0' || tolower((unsigned char)*a) != tolower((unsigned char)*b)) {
            return *a == *b;
        }
    }
}

const struct schedule *schedule_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(schedules); i++) {
        if (same_words(name, schedules[i]->name) || same_words(name, schedules[i]->title)) {
            return schedules[i];
        }
    }
    return NULL;
}

int32_t schedule_stages(const struct schedule *schedule, struct schedule_size size)
{
    return schedule->two_way ? size.ranks : size.ranks * size.chunks;
}

static bool check_limits(const struct schedule *schedule, struct schedule_size size,
                         struct error *error)
{
    /* A microbatch takes at most a forward and two halves of a backward on each stage. */
    const double stages = (double)size.ranks * (schedule->two_way ? 1 : size.chunks);
    if (3 * stages * size.microbatches > GRAPH_MOST_TASKS) {
        return error_set(error,
                         "%s of that size is past the limit of %s simulated tasks, "
                         "counting three for each stage and microbatch",
                         schedule->name, quantity_count(GRAPH_MOST_TASKS).text);
    }
    return true;
}

bool schedule_settle_size(const struct schedule *schedule, struct schedule_size *size,
                          struct error *error)
{
    if (size->ranks < 0 || size->microbatches < 0 || size->chunks < 0) {
        return error_set(error, "%s needs at least one rank, microbatch and chunk", schedule->name);
    }
    if (size->ranks > GRAPH_MOST_RANKS) {
        return error_set(error, "%s of that size is past the limit of %s simulated ranks",
                         schedule->name, quantity_count(GRAPH_MOST_RANKS).text);
    }
    size->ranks = size->ranks > 0 ? size->ranks : SCHEDULE_DEFAULT_RANKS;
    size->microbatches = size->microbatches > 0 ? size->microbatches : 2 * size->ranks;
    size->chunks = size->chunks > 0 ? size->chunks : schedule->usual_chunks;
    if (!schedule->any_chunks && size->chunks != schedule->usual_chunks) {
        return error_set(error, "%s needs exactly %d chunk%s on each rank, not %d", schedule->name,
                         schedule->usual_chunks, text_plural((size_t)schedule->usual_chunks),
                         size->chunks);
    }
    const char *rule = schedule->broken_rule != NULL ? schedule->broken_rule(*size) : NULL;
    if (rule != NULL) {
        return error_set(error, "%s needs %s, but has %d rank%s and %d microbatch%s",
                         schedule->name, rule, size->ranks, text_plural((size_t)size->ranks),
                         size->microbatches, size->microbatches == 1 ? "" : "es");
    }
    return check_limits(schedule, *size, error);
}

bool schedule_build(const struct schedule *schedule, struct schedule_size size,
                    struct task_graph *graph, struct error *error)
{
    if (!schedule_settle_size(schedule, &size, error)) {
        return false;
    }
    struct works order = {0};
    graph->order_only = true;
    for (int32_t rank = 0; rank < size.ranks; rank++) {
        order.count = 0;
        schedule->order(size, rank, &order);
        VECTOR_PUSH(&graph->workers, (struct worker){.rank = rank});
        VECTOR_RESERVE(&graph->tasks, order.count * (size_t)size.ranks);
        for (size_t i = 0; i < order.count; i++) {
            VECTOR_PUSH(
                &graph->tasks,
                (struct task){.worker = (uint32_t)rank, .work = order.at[i], .bytes = UNKNOWN});
        }
    }
    VECTOR_FREE(&order);
    return true;
}
