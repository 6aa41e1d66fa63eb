#include "recognise/rank/activity.h"

/* Instants that no single operator can hold, each as a stretch of one nanosecond. */
struct landmarks {
    struct intervals phases;
    struct intervals calls; /* only spans of no known role are held against these */
};

static void add_starts(struct intervals *set, const struct sightings *sightings)
{
    for (size_t i = 0; i < sightings->count; i++) {
        int64_t start_ns = sightings->at[i].span->start_ns;
        intervals_add(set, (struct interval){start_ns, start_ns + 1});
    }
}

static struct landmarks find_landmarks(const struct survey *survey)
{
    struct landmarks landmarks = {0};
    add_starts(&landmarks.phases, &survey->labels);
    add_starts(&landmarks.phases, &survey->markers);
    add_starts(&landmarks.phases, &survey->optimizers);
    for (size_t i = 0; i < survey->autograd.count; i++) {
        int64_t start_ns = survey->autograd.at[i].start_ns;
        intervals_add(&landmarks.phases, (struct interval){start_ns, start_ns + 1});
    }
    add_starts(&landmarks.calls, &survey->communication);
    intervals_merge(&landmarks.phases);
    intervals_merge(&landmarks.calls);
    return landmarks;
}

static bool holds_any(const struct span *span, const struct intervals *instants)
{
    size_t index = intervals_find(instants, span->start_ns);
    return index < instants->count && instants->at[index].start_ns < span->end_ns;
}

enum treatment { LOOK_INSIDE, TAKE, SKIP };

static enum treatment treat_unnamed(const struct survey *survey, const struct landmarks *landmarks,
                                    uint32_t track, size_t index)
{
    const struct spans *spans = &survey->detail->tracks.at[track].spans;
    const struct span *span = &spans->at[index];
    bool on_working_thread =
        survey->tracks[track].has_labels || survey->tracks[track].runs_autograd;
    if (span->span_class != CLASS_OTHER ||
        !(span->role == ROLE_OPERATOR || (span->role == ROLE_PLAIN && on_working_thread))) {
        return LOOK_INSIDE;
    }
    bool has_children = index + 1 < spans->count && span[1].start_ns < span->end_ns;
    bool is_wrapper =
        has_children && (holds_any(span, &landmarks->phases) ||
                         (span->role == ROLE_PLAIN && holds_any(span, &landmarks->calls)));
    return is_wrapper ? LOOK_INSIDE : TAKE;
}

static enum treatment treat(struct survey *survey, const struct landmarks *landmarks,
                            uint32_t track, size_t index)
{
    const struct span *span = &survey->detail->tracks.at[track].spans.at[index];
    if (span->role != ROLE_OPERATOR && span->role != ROLE_PLAIN && span->role != ROLE_ANNOTATION) {
        return LOOK_INSIDE;
    }
    switch (survey_sense(survey, span)) {
    case SENSE_AUTOGRAD:
    case SENSE_OPTIMIZER:
    case SENSE_DATA_LOADING:
        return TAKE;
    case SENSE_CALL:
    case SENSE_BACKEND:
        if (span->span_class == CLASS_COLLECTIVE) {
            return TAKE;
        }
        return span->detached ? LOOK_INSIDE : SKIP;
    case SENSE_POSTING:
        return span->role == ROLE_ANNOTATION ? LOOK_INSIDE : SKIP;
    case SENSE_WAIT:
        return SKIP;
    default:
        return treat_unnamed(survey, landmarks, track, index);
    }
}

struct activities activity_find_operators(struct survey *survey)
{
    struct activities operators = {0};
    struct landmarks landmarks = find_landmarks(survey);
    for (uint32_t track = 0; track < survey->detail->tracks.count; track++) {
        const struct spans *spans = &survey->detail->tracks.at[track].spans;
        int64_t settled_until_ns = INT64_MIN;
        for (size_t i = 0; i < spans->count; i++) {
            struct span *span = &spans->at[i];
            if (span->end_ns <= settled_until_ns) {
                continue;
            }
            enum treatment treatment = treat(survey, &landmarks, track, i);
            if (treatment == TAKE) {
                VECTOR_PUSH(&operators, (struct activity){span, span->start_ns, track, 0});
            }
            if (treatment != LOOK_INSIDE) {
                settled_until_ns = span->end_ns;
            }
        }
    }
    VECTOR_FREE(&landmarks.phases);
    VECTOR_FREE(&landmarks.calls);
    return operators;
}

static int compare_host_times(const void *a, const void *b)
{
    return COMPARE(((const struct activity *)a)->host_ns, ((const struct activity *)b)->host_ns);
}

void activity_sort_by_host_time(struct activities *activities)
{
    VECTOR_SORT(activities, compare_host_times);
}

size_t activity_find(const struct activities *activities, int64_t host_ns)
{
    size_t index = 0;
    BISECT(index, activities->count, activities->at[index].host_ns < host_ns);
    return index;
}
