#include "recognise/rank/item_time.h"

#include "base/quantity.h"
#include "recognise/rank/activity.h"
#include "recognise/rank/launches.h"

/* An item owns nothing launched after this many later ones began, which keeps the cost linear when
 * every label overlaps every other. */
enum { MOST_OVERLAPPING_ITEMS = 16 };

/* What a label holds before it waits for its input, or after it waits for a send, is no work of the
 * item if it is under this part of the rest: a buffer is made, or the label closed. */
enum { SLIVER_DIVISOR = 50 };

struct cutter {
    struct intervals receive_ends; /* each as the nanosecond before it */
    struct intervals own;          /* when the item's own activities run; reused */
    struct intervals *waits;
};

static struct interval owned_host_time(const struct drafts *drafts, size_t index)
{
    struct interval host = drafts->at[index].host;
    if (index + MOST_OVERLAPPING_ITEMS < drafts->count) {
        host.end_ns =
            quantity_min(host.end_ns, drafts->at[index + MOST_OVERLAPPING_ITEMS].host.start_ns);
    }
    return host;
}

static void add_receive(struct cutter *cutter, const struct call *call)
{
    intervals_add(&cutter->receive_ends, (struct interval){call->end_ns - 1, call->end_ns});
}

/* The wait in a gap lasts until the last receive that ends in it. */
static void cut_gap(struct cutter *cutter, struct interval gap)
{
    struct interval ends = intervals_extent(&cutter->receive_ends, gap);
    intervals_add(cutter->waits, (struct interval){gap.start_ns, ends.end_ns});
}

static bool is_work(const struct activity *activity)
{
    return activity->track != NO_TRACK && activity->span->span_class != CLASS_P2P &&
           activity->span->span_class != CLASS_WAIT;
}

static void cut_item(struct cutter *cutter, const struct activities *activities,
                     struct interval host, struct interval time)
{
    /* A receive that ends just as the item does is not inside it. */
    time.end_ns--;
    if (interval_length(intervals_extent(&cutter->receive_ends, time)) == 0) {
        return;
    }
    cutter->own.count = 0;
    for (size_t i = activity_find(activities, host.start_ns);
         i < activities->count && activities->at[i].host_ns < host.end_ns; i++) {
        const struct activity *activity = &activities->at[i];
        if (is_work(activity)) {
            intervals_add(&cutter->own, interval_clip(span_interval(activity->span), time));
        }
    }
    intervals_merge(&cutter->own);
    int64_t free_from_ns = time.start_ns;
    for (size_t i = 0; i < cutter->own.count; i++) {
        cut_gap(cutter, (struct interval){free_from_ns, cutter->own.at[i].start_ns});
        free_from_ns = cutter->own.at[i].end_ns;
    }
    cut_gap(cutter, (struct interval){free_from_ns, time.end_ns});
}

static void cut_items(struct cutter *cutter, const struct drafts *drafts,
                      const struct activities *activities)
{
    intervals_merge(&cutter->receive_ends);
    for (size_t i = 0; i < drafts->count && cutter->receive_ends.count > 0; i++) {
        if (interval_length(drafts->at[i].time) > 0 && !drafts->at[i].in_graph) {
            cut_item(cutter, activities, owned_host_time(drafts, i), drafts->at[i].time);
        }
    }
    intervals_merge(cutter->waits);
    VECTOR_FREE(&cutter->receive_ends);
    VECTOR_FREE(&cutter->own);
}

/* Adds the parts of some waiting that lie inside items. */
static void add_waits(struct rank *rank, const struct drafts *drafts,
                      const struct intervals *waiting)
{
    if (waiting->count == 0) {
        return;
    }
    struct intervals items = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        intervals_add(&items, drafts->at[i].time);
    }
    intervals_merge(&items);
    intervals_keep(&items, waiting);
    VECTOR_APPEND(&rank->waits, items.at, items.count);
    VECTOR_FREE(&items);
}

struct interval item_time_of_kernels(const struct catalog *catalog, struct interval host)
{
    const struct activities *kernels = &catalog->kernels;
    struct interval time = INTERVAL_NOTHING;
    for (size_t i = activity_find(kernels, host.start_ns);
         i < kernels->count && kernels->at[i].host_ns < host.end_ns; i++) {
        if (activity_is_linked_compute(&kernels->at[i])) {
            time = interval_cover(time, span_interval(kernels->at[i].span));
        }
    }
    return time;
}

/* An item's first kernel may run early, on a stream of its own. While that item then waits for its
 * input, the one before may still be computing. */
static void spare_computing(const struct catalog *catalog, struct intervals *waits)
{
    struct intervals computing = {0};
    for (size_t i = 0; i < catalog->kernels.count && waits->count > 0; i++) {
        if (activity_is_linked_compute(&catalog->kernels.at[i])) {
            intervals_add(&computing, span_interval(catalog->kernels.at[i].span));
        }
    }
    intervals_merge(&computing);
    intervals_remove(waits, &computing);
    VECTOR_FREE(&computing);
}

void item_time_on_device(struct catalog *catalog, struct drafts *drafts,
                         const struct call_list *calls, bool keep_empty)
{
    int64_t reached_ns = INT64_MIN;
    for (size_t i = 0; i < drafts->count; i++) {
        struct draft *draft = &drafts->at[i];
        if (!draft->in_graph) {
            draft->time = item_time_of_kernels(catalog, owned_host_time(drafts, i));
        }
        bool is_empty = draft->time.start_ns > draft->time.end_ns;
        if (is_empty && keep_empty && !launches_lost_in(catalog, draft->host)) {
            int64_t at_ns = quantity_max(reached_ns, draft->host.start_ns);
            draft->time = (struct interval){at_ns, at_ns};
        }
        reached_ns = quantity_max(reached_ns, draft->time.end_ns);
    }
    struct cutter cutter = {.waits = &catalog->rank->waits};
    for (size_t i = 0; i < calls->count; i++) {
        const struct call *call = &calls->at[i].call;
        if (call->kind == CALL_RECEIVE || call->kind == CALL_BATCH) {
            add_receive(&cutter, call);
        }
    }
    cut_items(&cutter, drafts, &catalog->kernels);
    spare_computing(catalog, &catalog->rank->waits);
}

/* In a timeline without operators, a receive on a lane of its own runs beside the computing. */
static bool ends_host_wait(const struct catalog *catalog, const struct found_call *found)
{
    const struct call *call = &found->call;
    return (call->kind == CALL_RECEIVE || call->kind == CALL_BATCH) &&
           (call->open_ended || catalog->has_operators ||
            (found->track != NO_TRACK && catalog->tracks[found->track].has_labels));
}

/* The host waited throughout a send that it saw to its end with no operator in between. */
static bool is_blocking_send(const struct activities *operators, const struct call *call)
{
    if (call->kind != CALL_SEND || !call->open_ended) {
        return false;
    }
    for (size_t i = activity_find(operators, call->start_ns);
         i < operators->count && operators->at[i].host_ns < call->end_ns; i++) {
        if (is_work(&operators->at[i])) {
            return false;
        }
    }
    return true;
}

static bool is_sliver(int64_t time_ns, int64_t busy_ns, struct interval wait)
{
    return time_ns >= 0 && time_ns < busy_ns / SLIVER_DIVISOR && time_ns < interval_length(wait);
}

/* Without this, a later stage would seem to begin a step before the first one does. */
static void trim_item(struct interval *time, const struct intervals *waits,
                      const struct intervals *sends)
{
    const int64_t busy_ns = interval_length(*time) - intervals_total(waits, *time);
    const size_t first = intervals_find(waits, time->start_ns);
    if (first < waits->count &&
        is_sliver(waits->at[first].start_ns - time->start_ns, busy_ns, waits->at[first])) {
        time->start_ns = waits->at[first].start_ns;
    }
    const struct interval sending = intervals_extent(sends, *time);
    const struct interval *send =
        interval_length(sending) > 0 ? intervals_at(sends, sending.end_ns - 1) : NULL;
    if (send != NULL && send->start_ns > time->start_ns &&
        is_sliver(time->end_ns - send->end_ns, busy_ns, *send)) {
        time->end_ns = send->start_ns;
    }
}

void item_time_on_host(struct catalog *catalog, struct drafts *drafts,
                       const struct activities *operators, const struct call_list *calls)
{
    struct cutter cutter = {.waits = &catalog->rank->waits};
    struct intervals sends = {0};
    for (size_t i = 0; i < calls->count; i++) {
        const struct call *call = &calls->at[i].call;
        if (ends_host_wait(catalog, &calls->at[i])) {
            add_receive(&cutter, call);
        } else if (is_blocking_send(operators, call)) {
            intervals_add(&sends, (struct interval){call->start_ns, call->end_ns});
        }
    }
    intervals_merge(&sends);
    add_waits(catalog->rank, drafts, &catalog->waiting);
    add_waits(catalog->rank, drafts, &sends);
    cut_items(&cutter, drafts, operators);
    for (size_t i = 0; i < drafts->count; i++) {
        if (interval_length(drafts->at[i].time) > 0) {
            trim_item(&drafts->at[i].time, &catalog->rank->waits, &sends);
        }
    }
    VECTOR_FREE(&sends);
}
