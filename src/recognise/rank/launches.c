#include "recognise/rank/launches.h"

#include "base/pool.h"
#include "base/quantity.h"
#include "recognise/rank/activity.h"

static int compare_kernels(const void *a, const void *b)
{
    const struct activity *left = a;
    const struct activity *right = b;
    return left->correlation != right->correlation ? COMPARE(left->correlation, right->correlation)
                                                   : COMPARE(left->host_ns, right->host_ns);
}

static int compare_launch_times(const void *a, const void *b)
{
    return COMPARE(((const struct launch *)a)->start_ns, ((const struct launch *)b)->start_ns);
}

static int compare_launches(const void *a, const void *b)
{
    const struct launch *left = a;
    const struct launch *right = b;
    return left->correlation != right->correlation ? COMPARE(left->correlation, right->correlation)
                                                   : compare_launch_times(a, b);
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
            intervals_add(&captures, (struct interval){begun_ns, edge->span->end_ns});
            begun_ns = INT64_MAX;
        }
    }
    intervals_add(&captures, (struct interval){begun_ns, INT64_MAX});
    return captures;
}

/* Both lists are in order of correlation. Where recordings were joined an id can come again, and a
 * kernel then takes the last launch before it. */
static void join(struct catalog *catalog, const struct intervals *captures)
{
    struct activity *kernels = catalog->kernels.at;
    struct launch *launches = catalog->launches.at;
    size_t next = 0;
    size_t lost = 0;
    uint32_t last_found = 0;
    for (size_t i = 0; i < catalog->launches.count; i++) {
        struct launch launch = launches[i];
        bool comes_again =
            i + 1 < catalog->launches.count && launches[i + 1].correlation == launch.correlation;
        while (next < catalog->kernels.count && kernels[next].correlation < launch.correlation) {
            next++;
        }
        for (; next < catalog->kernels.count && kernels[next].correlation == launch.correlation;
             next++) {
            last_found = launch.correlation;
            if (comes_again && kernels[next].host_ns >= launches[i + 1].start_ns) {
                break;
            }
            kernels[next].host_ns = launch.start_ns;
            kernels[next].track = launch.track;
        }
        if (launch.expects_kernel && last_found != launch.correlation &&
            intervals_at(captures, launch.start_ns) == NULL) {
            launches[lost++] = launch;
        }
    }
    catalog->launches.count = lost;
    VECTOR_TRIM(&catalog->launches);
}

static void report_lost(const struct catalog *catalog)
{
    const struct launch *first = &catalog->launches.at[0];
    const struct spans *spans = &catalog->detail->tracks.at[first->track].spans;
    int64_t offset = PROBLEM_NO_OFFSET;
    for (size_t i = 0; i < spans->count && spans->at[i].start_ns <= first->start_ns; i++) {
        if (spans->at[i].correlation == first->correlation && spans->at[i].record != RECORD_NONE) {
            offset = (int64_t)spans->at[i].record;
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
            span->end_ns = quantity_min(span->end_ns, next->start_ns);
        }
    }
}

static void sort_by_correlation(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct catalog *catalog = context;
    if (index == 0) {
        VECTOR_SORT_INLINE(&catalog->kernels, compare_kernels);
    } else {
        VECTOR_SORT_INLINE(&catalog->launches, compare_launches);
    }
}

void launches_link(struct catalog *catalog)
{
    pool_run(catalog->threads, 2, sort_by_correlation, catalog);
    struct intervals captures = find_captures(catalog);
    join(catalog, &captures);
    VECTOR_FREE(&captures);
    activity_sort_by_host_time(&catalog->kernels);
    end_runaways(catalog);
    VECTOR_SORT(&catalog->launches, compare_launch_times);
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
                free_from_ns = kernel->span->end_ns;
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
