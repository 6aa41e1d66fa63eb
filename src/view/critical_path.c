#include "view/critical_path.h"

#include "analysis/replay/flow.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "view/arrange.h"
#include "view/state.h"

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
static void present(struct viewer *viewer, size_t item_count)
{
    const struct job *job = state_job(viewer);
    const struct critical_path *path = &viewer->critical_path;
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
    for (size_t i = 0; viewer->arrangement.folded && i < path->rank_count; i++) {
        viewer->subject->views[i].pinned =
            map_get(&heaviest_of_stage, (uint32_t)job->ranks.at[i]->place.pp_rank) == i;
        viewer->arrangement.stale = true;
    }
    state_remark(viewer, "critical path: %s item%s; most of it, %s, is on rank %d",
                 quantity_count((int64_t)item_count).text, text_plural(item_count),
                 quantity_time(totals_ns[heaviest]).text, job->ranks.at[heaviest]->place.rank);
    map_free(&heaviest_of_stage);
    free(totals_ns);
}

static void finish_tracing(struct viewer *viewer, void *work, const struct error *failure)
{
    const struct tracing *tracing = work;
    const struct job *job = state_job(viewer);
    struct critical_path *path = &viewer->critical_path;
    free_times(path);
    if (failure != NULL || tracing->items.count == 0) {
        path->on = false;
        state_warn(viewer, "no critical path: %s",
                   failure != NULL ? failure->message : "there are no work items here");
        return;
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
    present(viewer, tracing->items.count);
}

static void release_tracing(void *work, const struct job *job)
{
    (void)job;
    struct tracing *tracing = work;
    VECTOR_FREE(&tracing->items);
}

void critical_path_outdate(struct viewer *viewer)
{
    static const struct chore_kind kind = {trace, finish_tracing, release_tracing};
    if (viewer->critical_path.on) {
        struct tracing *tracing = memory_alloc(1, sizeof *tracing);
        tracing->scope = state_scope(viewer);
        background_start(&viewer->background, SLOT_CRITICAL_PATH, &kind, viewer->subject, tracing);
    }
}

void critical_path_toggle(struct viewer *viewer, int unused)
{
    (void)unused;
    if (viewer->critical_path.on) {
        critical_path_forget(viewer);
        arrange_unpin(viewer);
    } else {
        viewer->critical_path.on = true;
        viewer->following.microbatch = UNKNOWN;
        critical_path_outdate(viewer);
    }
}

void critical_path_forget(struct viewer *viewer)
{
    background_cancel(&viewer->background, SLOT_CRITICAL_PATH);
    free_times(&viewer->critical_path);
    viewer->critical_path.on = false;
}
