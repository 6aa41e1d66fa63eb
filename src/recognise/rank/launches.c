#include "recognise/rank/launches.h"

#include "base/quantity.h"
#include "recognise/rank/activity.h"

/* A thread's correlation ids rise, so its next kernel is seldom further on than this. */
enum { NEAR_KERNELS = 3 };

static int compare_kernels(const void *a, const void *b)
{
    const struct activity *left = a;
    const struct activity *right = b;
    return left->correlation != right->correlation ? COMPARE(left->correlation, right->correlation)
                                                   : COMPARE(left->host_ns, right->host_ns);
}

static int compare_launches(const void *a, const void *b)
{
    const struct launch *left = a;
    const struct launch *right = b;
    return left->start_ns != right->start_ns ? COMPARE(left->start_ns, right->start_ns)
                                             : COMPARE(left->correlation, right->correlation);
}

/* While a graph is being recorded, launches go into it and nothing runs. */
static struct intervals find_captures(struct catalog *catalog)
{
    struct intervals captures = {0};
    int64_t begun_ns = INT64_MAX;
    VECTOR_SORT(&catalog->captures, named_compare);
    for (size_t i = 0; i < catalog->captures.count; i++) {
        const struct named_span *edge = &catalog->captures.at[i];
        if (named_meaning(catalog, edge)->sense == SENSE_CAPTURE_BEGIN) {
            begun_ns = quantity_min(begun_ns, edge->span->start_ns);
        } else {
            intervals_add(&captures, (struct interval){begun_ns, span_end_ns(edge->span)});
            begun_ns = INT64_MAX;
        }
    }
    intervals_add(&captures, (struct interval){begun_ns, INT64_MAX});
    return captures;
}

/* The first kernel with this correlation or a higher one, which is likely to be at `near`. */
static size_t find_kernel(const struct activities *kernels, size_t near, uint32_t correlation)
{
    size_t index = near > 0 && kernels->at[near - 1].correlation >= correlation ? 0 : near;
    const size_t end = index + NEAR_KERNELS;
    const bool is_near = end < kernels->count && kernels->at[end].correlation >= correlation;
    BISECT(index, is_near ? end : kernels->count, kernels->at[index].correlation < correlation);
    return index;
}

/* Where recordings were joined an id can come again. A kernel takes the last launch before it, or
 * else the first after it. */
static void offer(struct activity *kernel, const struct launch *launch)
{
    const int64_t start_ns = kernel->span->start_ns;
    if (kernel->track == NO_TRACK ||
        (kernel->host_ns > start_ns
             ? launch->start_ns < kernel->host_ns
             : launch->start_ns >= kernel->host_ns && launch->start_ns <= start_ns)) {
        kernel->host_ns = launch->start_ns;
        kernel->track = launch->track;
    }
}

/* Of the kernels with its id, a launch is offered to the first and to the first that follows it. */
static void join_track(struct catalog *catalog, uint32_t track, const struct intervals *captures)
{
    const struct activities kernels = catalog->kernels;
    struct launch launch;
    for (size_t next = 0, first = 0; catalog_next_launch(catalog, track, &next, &launch);) {
        first = find_kernel(&kernels, first, launch.correlation);
        if (first == kernels.count || kernels.at[first].correlation != launch.correlation) {
            if (launch.expects_kernel && intervals_at(captures, launch.start_ns) == NULL) {
                VECTOR_PUSH(&catalog->launches, launch);
            }
            continue;
        }
        offer(&kernels.at[first], &launch);
        if (kernels.at[first].span->start_ns < launch.start_ns) {
            size_t later = first;
            BISECT(later, kernels.count,
                   kernels.at[later].correlation == launch.correlation &&
                       kernels.at[later].span->start_ns < launch.start_ns);
            if (later < kernels.count && kernels.at[later].correlation == launch.correlation) {
                offer(&kernels.at[later], &launch);
            }
        }
    }
}

/* The other kernels with an id, as those of a graph, share the launch of the one before. */
static void share_launches(struct activities *kernels)
{
    for (size_t i = 1; i < kernels->count; i++) {
        struct activity *kernel = &kernels->at[i];
        if (kernel->track == NO_TRACK && kernel[-1].track != NO_TRACK &&
            kernel->correlation == kernel[-1].correlation) {
            kernel->host_ns = kernel[-1].host_ns;
            kernel->track = kernel[-1].track;
        }
    }
}

static void report_lost(const struct catalog *catalog)
{
    const struct launch *first = &catalog->launches.at[0];
    const struct spans *spans = &catalog->detail->tracks.at[first->track].spans;
    int64_t offset = PROBLEM_NO_OFFSET;
    for (size_t i = 0; i < spans->count && spans->at[i].start_ns <= first->start_ns; i++) {
        if (span_correlation(&spans->at[i]) == first->correlation &&
            span_record(&spans->at[i]) != RECORD_NONE) {
            offset = (int64_t)span_record(&spans->at[i]);
        }
    }
    problems_add(catalog->problems, PROBLEM_MISSING_KERNEL, catalog_file(catalog, first->track),
                 offset, (int64_t)catalog->launches.count, "%s",
                 catalog->kernels.count == 0
                     ? "kernels were launched, but the trace holds none"
                     : "a launch has no kernel; the time in which it may have run is not counted");
}

/* Communication begins only once the compute kernels launched before it have ended. */
static bool waits_for_compute(const struct span *kernel)
{
    return kernel->span_class == CLASS_P2P || kernel->span_class == CLASS_COLLECTIVE;
}

static void end_runaways(struct catalog *catalog)
{
    for (size_t i = 1; i < catalog->kernels.count && catalog->runaways.count > 0; i++) {
        struct span *span = catalog->kernels.at[i - 1].span;
        const struct span *next = catalog->kernels.at[i].span;
        if (span->span_class == CLASS_COMPUTE && next->start_ns > span->start_ns &&
            waits_for_compute(next) && map_get(&catalog->runaways, (uintptr_t)span) != MAP_ABSENT) {
            span_shorten(span, quantity_min(span_end_ns(span), next->start_ns));
        }
    }
}

void launches_link(struct catalog *catalog)
{
    VECTOR_SORT_INLINE(&catalog->kernels, compare_kernels);
    struct intervals captures = find_captures(catalog);
    for (uint32_t track = 0; track < catalog->detail->tracks.count; track++) {
        join_track(catalog, track, &captures);
    }
    share_launches(&catalog->kernels);
    VECTOR_FREE(&captures);
    activity_sort_by_host_time(&catalog->kernels);
    end_runaways(catalog);
    VECTOR_SORT(&catalog->launches, compare_launches);
    if (catalog->launches.count > 0) {
        report_lost(catalog);
    }
}

bool launches_lost_in(const struct catalog *catalog, struct interval host)
{
    size_t index = 0;
    BISECT(index, catalog->launches.count, catalog->launches.at[index].start_ns < host.start_ns);
    return index < catalog->launches.count && catalog->launches.at[index].start_ns < host.end_ns;
}

/* A lost send or collective would have left the device idle, so it hides nothing. */
static struct intervals find_posting(const struct catalog *catalog)
{
    struct intervals posting = {0};
    for (size_t i = 0; i < catalog->communication.count; i++) {
        const struct named_span *named = &catalog->communication.at[i];
        if (named_meaning(catalog, named)->traits & TRAIT_ENQUEUES) {
            intervals_add(&posting, span_interval(named->span));
        }
    }
    intervals_merge(&posting);
    return posting;
}

struct intervals launches_unrecorded(const struct catalog *catalog)
{
    struct intervals unrecorded = {0};
    if (catalog->launches.count == 0) {
        return unrecorded;
    }
    struct intervals posting = find_posting(catalog);
    const struct activities *kernels = &catalog->kernels;
    int64_t free_from_ns = INT64_MIN;
    size_t next = 0;
    size_t first_after = 0;
    for (size_t i = 0; i < catalog->launches.count; i++) {
        int64_t launched_ns = catalog->launches.at[i].start_ns;
        for (; next < kernels->count; next++) {
            const struct activity *kernel = &kernels->at[next];
            if (activity_is_linked_compute(kernel)) {
                if (kernel->host_ns > launched_ns) {
                    break;
                }
                free_from_ns = span_end_ns(kernel->span);
            }
        }
        int64_t end_ns =
            next < kernels->count ? kernels->at[next].span->start_ns : catalog->rank->extent.end_ns;
        BISECT(first_after, next, kernels->at[first_after].host_ns <= launched_ns);
        if (first_after < next && waits_for_compute(kernels->at[first_after].span)) {
            end_ns = quantity_min(end_ns, kernels->at[first_after].span->start_ns);
        }
        if (intervals_at(&posting, launched_ns) == NULL) {
            intervals_add(&unrecorded,
                          (struct interval){quantity_max(free_from_ns, launched_ns), end_ns});
        }
    }
    VECTOR_FREE(&posting);
    intervals_merge(&unrecorded);
    return unrecorded;
}
