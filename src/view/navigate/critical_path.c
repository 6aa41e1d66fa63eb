#include "view/navigate/critical_path.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

struct tracing {
    struct scope scope;
    struct item_refs items;
};

static void free_times(struct critical_path *path)
{
    for (size_t i = 0; i < path->rank_count; i++) {
        VECTOR_FREE(&path->times[i]);
    }
    free(path->times);
    path->times = NULL;
    path->rank_count = 0;
}

static bool trace(void *work, const struct job *job, struct progress *progress, struct error *error)
{
    (void)progress;
    struct tracing *tracing = work;
    return flow_critical_path(job, &tracing->scope, &tracing->items, error);
}

/* Gives each folded row to the rank of its stage that has most of the path, and says which rank has
 * most of all. */
static void present(struct critical_path *path, size_t item_count)
{
    const struct job *job = path->navigator->shown->job;
    struct map heaviest_of_stage = {0};
    size_t heaviest = 0;
    int64_t *totals_ns = memory_alloc(path->rank_count, sizeof *totals_ns);
    for (size_t i = 0; i < path->rank_count; i++) {
        const uint64_t stage = (uint32_t)job->ranks.at[i]->place.pp_rank;
        const size_t rival = map_get(&heaviest_of_stage, stage);
        totals_ns[i] = intervals_total(&path->times[i], INTERVAL_EVERYTHING);
        heaviest = totals_ns[i] > totals_ns[heaviest] ? i : heaviest;
        if (totals_ns[i] > (rival != MAP_ABSENT ? totals_ns[rival] : 0)) {
            map_put(&heaviest_of_stage, stage, i);
        }
    }
    arrangement_demote(&path->navigator->arrangement);
    for (size_t i = 0; i < path->rank_count; i++) {
        if (map_get(&heaviest_of_stage, (uint32_t)job->ranks.at[i]->place.pp_rank) == i) {
            arrangement_promote(&path->navigator->arrangement, i);
        }
    }
    context_remark(path->navigator->context,
                   "critical path: %s item%s; most of it, %s, is on rank %d",
                   quantity_count((int64_t)item_count).text, text_plural(item_count),
                   quantity_time(totals_ns[heaviest]).text, job->ranks.at[heaviest]->place.rank);
    map_free(&heaviest_of_stage);
    free(totals_ns);
}

static redo_set finish_tracing(void *owner, void *work, const struct error *failure)
{
    struct critical_path *path = owner;
    const struct tracing *tracing = work;
    const struct job *job = path->navigator->shown->job;
    free_times(path);
    if (failure != NULL || tracing->items.count == 0) {
        path->on = false;
        context_warn(path->navigator->context, "no critical path: %s",
                     failure != NULL ? failure->message : "there are no work items here");
        return REDO_NOTHING;
    }
    path->rank_count = job->ranks.count;
    path->times = memory_alloc(path->rank_count, sizeof *path->times);
    for (size_t i = 0; i < tracing->items.count; i++) {
        const struct item_ref at = tracing->items.at[i];
        const struct rank *rank = job->ranks.at[at.rank];
        const struct work_item *item = &rank->items.at[at.item];
        intervals_add(&path->times[at.rank],
                      job_interval(job, rank, (struct interval){item->start_ns, item->end_ns}));
    }
    present(path, tracing->items.count);
    return REDO_NOTHING;
}

static void release_tracing(void *work)
{
    VECTOR_FREE(&((struct tracing *)work)->items);
}

void critical_path_outdate(struct critical_path *path)
{
    static const struct background_kind kind = {trace, finish_tracing, release_tracing};
    if (path->on) {
        struct tracing *tracing = memory_alloc(1, sizeof *tracing);
        tracing->scope = path->navigator->arrangement.scope;
        background_start(&path->navigator->context->background, path, &kind, path->navigator->shown,
                         tracing);
    }
}

void critical_path_toggle(struct critical_path *path)
{
    if (path->on) {
        critical_path_forget(path, false);
        arrangement_demote(&path->navigator->arrangement);
    } else {
        path->on = true;
        navigator_light(path->navigator, UNKNOWN, UNKNOWN);
        critical_path_outdate(path);
    }
}

void critical_path_forget(struct critical_path *path, bool keep_on)
{
    background_cancel(&path->navigator->context->background, path);
    free_times(path);
    path->on = path->on && keep_on;
}
