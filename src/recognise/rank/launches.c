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
static struct intervals find_captures(struct survey *survey)
{
    struct intervals captures = {0};
    int64_t begun_ns = INT64_MAX;
    VECTOR_SORT(&survey->captures, sighting_compare);
    for (size_t i = 0; i < survey->captures.count; i++) {
        const struct sighting *edge = &survey->captures.at[i];
        if (sighting_meaning(survey, edge)->sense == SENSE_CAPTURE_BEGIN) {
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
static void join(struct survey *survey, const struct intervals *captures)
{
    struct activity *kernels = survey->kernels.at;
    struct launch *launches = survey->launches.at;
    size_t next = 0;
    size_t lost = 0;
    uint32_t last_found = 0;
    for (size_t i = 0; i < survey->launches.count; i++) {
        struct launch launch = launches[i];
        bool comes_again =
            i + 1 < survey->launches.count && launches[i + 1].correlation == launch.correlation;
        while (next < survey->kernels.count && kernels[next].correlation < launch.correlation) {
            next++;
        }
        for (; next < survey->kernels.count && kernels[next].correlation == launch.correlation;
             next++) {
            last_found = launch.correlation;
            if (comes_again && kernels[next].host_ns >= launches[i + 1].start_ns) {
                break;
            }
            kernels[next].host_ns = launch.start_ns;
            kernels[next].track = launch.track;
        }
        if (launch.expects_kernel && last_found != launch.correlation &&
            survey_stretch_at(captures, launch.start_ns) == NULL) {
            launches[lost++] = launch;
        }
    }
    survey->launches.count = lost;
}

static void report_lost(const struct survey *survey)
{
    const struct launch *first = &survey->launches.at[0];
    const struct spans *spans = &survey->detail->tracks.at[first->track].spans;
    int64_t offset = PROBLEM_NO_OFFSET;
    for (size_t i = 0; i < spans->count && spans->at[i].start_ns <= first->start_ns; i++) {
        if (spans->at[i].correlation == first->correlation && spans->at[i].record != RECORD_NONE) {
            offset = (int64_t)spans->at[i].record;
        }
    }
    problems_add(survey->problems, PROBLEM_MISSING_KERNEL, survey_file(survey, first->track),
                 offset, (int64_t)survey->launches.count, "%s",
                 survey->kernels.count == 0
                     ? "kernels were launched, but the trace holds none"
                     : "a launch has no kernel; the time in which it may have run is not counted");
}

static void sort_by_correlation(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct survey *survey = context;
    if (index == 0) {
        VECTOR_SORT(&survey->kernels, compare_kernels);
    } else {
        VECTOR_SORT(&survey->launches, compare_launches);
    }
}

void launches_link(struct survey *survey)
{
    pool_run(survey->threads, 2, sort_by_correlation, survey);
    struct intervals captures = find_captures(survey);
    join(survey, &captures);
    VECTOR_FREE(&captures);
    activity_sort_by_host_time(&survey->kernels);
    VECTOR_SORT(&survey->launches, compare_launch_times);
    if (survey->launches.count > 0) {
        report_lost(survey);
    }
}

bool launches_lost_in(const struct survey *survey, struct interval host)
{
    size_t index = 0;
    BISECT(index, survey->launches.count, survey->launches.at[index].start_ns < host.start_ns);
    return index < survey->launches.count && survey->launches.at[index].start_ns < host.end_ns;
}

/* A lost send or collective would have left the device idle, so it hides nothing. */
static struct intervals find_posting(const struct survey *survey)
{
    struct intervals posting = {0};
    for (size_t i = 0; i < survey->communication.count; i++) {
        const struct sighting *sighting = &survey->communication.at[i];
        if (sighting_meaning(survey, sighting)->traits & TRAIT_ENQUEUES) {
            intervals_add(&posting, span_interval(sighting->span));
        }
    }
    intervals_merge(&posting);
    return posting;
}

struct intervals launches_unrecorded(const struct survey *survey)
{
    struct intervals unrecorded = {0};
    if (survey->launches.count == 0) {
        return unrecorded;
    }
    struct intervals posting = find_posting(survey);
    const struct activities *kernels = &survey->kernels;
    int64_t free_from_ns = INT64_MIN;
    size_t next = 0;
    for (size_t i = 0; i < survey->launches.count; i++) {
        int64_t launched_ns = survey->launches.at[i].start_ns;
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
            next < kernels->count ? kernels->at[next].span->start_ns : survey->rank->extent.end_ns;
        if (survey_stretch_at(&posting, launched_ns) == NULL) {
            intervals_add(&unrecorded,
                          (struct interval){quantity_max(free_from_ns, launched_ns), end_ns});
        }
    }
    VECTOR_FREE(&posting);
    intervals_merge(&unrecorded);
    return unrecorded;
}
