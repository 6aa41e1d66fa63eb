#include "recognise/rank/survey.h"

#include "base/memory.h"
#include "model/work_span.h"

/* Every survey's first meaning. */
enum { MEANS_NOTHING = 0 };

/* With fewer, starting a thread takes longer than the work that it would do. */
enum { LEAST_KERNELS_TO_SHARE = 4096 };

static uint32_t match_name(struct survey *survey, name_id name, enum name_scope scope)
{
    const struct names *names = &survey->detail->names;
    if (survey->rank->kind == RANK_WORKER) {
        return MEANS_NOTHING;
    }
    if (survey->match == NULL) {
        survey->match = regex_match_new();
    }
    const char *too_costly = NULL;
    struct meaning meaning = rules_match(survey->rules, scope, names_text(names, name),
                                         names_length(names, name), survey->match, &too_costly);
    if (too_costly != NULL) {
        problems_add(survey->problems, PROBLEM_OVER_LIMIT, survey_file(survey, NO_TRACK),
                     PROBLEM_NO_OFFSET, 1,
                     "rule '%.200s' is too costly to try on the name '%.60s', and is passed over",
                     too_costly, names_text(names, name));
    }
    if (meaning.sense == SENSE_NONE) {
        return MEANS_NOTHING;
    }
    VECTOR_PUSH(&survey->meanings, meaning);
    return (uint32_t)survey->meanings.count - 1;
}

static inline uint32_t find_meaning(struct survey *survey, name_id name, enum name_scope scope)
{
    uint32_t *known = &survey->known[name][scope];
    if (*known == 0) {
        *known = match_name(survey, name, scope) + 1;
    }
    return *known - 1;
}

static inline uint32_t meaning_of_span(struct survey *survey, const struct span *span)
{
    switch (span->role) {
    case ROLE_OPERATOR:
        return find_meaning(survey, span->name, SCOPE_OPERATOR);
    case ROLE_LAUNCH:
        return find_meaning(survey, span->name, SCOPE_LAUNCH);
    case ROLE_KERNEL:
    case ROLE_DEVICE_MEMORY:
        return find_meaning(survey, span->name, SCOPE_DEVICE);
    case ROLE_PLAIN:
    case ROLE_ANNOTATION:
    case ROLE_DEVICE_NOTE:
    case ROLE_COMMUNICATION:
        return find_meaning(survey, span->name, SCOPE_LABEL);
    default:
        return MEANS_NOTHING;
    }
}

struct meaning survey_meaning(struct survey *survey, const struct span *span)
{
    uint32_t index = meaning_of_span(survey, span);
    return survey->meanings.at[index];
}

enum sense survey_sense(struct survey *survey, const struct span *span)
{
    uint32_t index = meaning_of_span(survey, span);
    return survey->meanings.at[index].sense;
}

static enum span_class class_of(const struct meaning *meaning)
{
    switch (meaning->sense) {
    case SENSE_WORK:
        return work_span_class(meaning->work.kind);
    case SENSE_OPTIMIZER:
        return CLASS_OPTIMIZER;
    case SENSE_STEP:
        return CLASS_STEP;
    case SENSE_WAIT:
        return CLASS_WAIT;
    case SENSE_CALL:
    case SENSE_BACKEND:
    case SENSE_POSTING:
        return operation_class(meaning->operation);
    case SENSE_AUTOGRAD:
        return CLASS_BACKWARD;
    case SENSE_COMPUTE:
        return CLASS_COMPUTE;
    case SENSE_MEMORY:
        return CLASS_MEMORY;
    case SENSE_MISC:
        return CLASS_MISC;
    default:
        return CLASS_OTHER;
    }
}

static void survey_kernel(struct survey *survey, struct span *span, const struct meaning *meaning)
{
    if (meaning->sense != SENSE_NONE) {
        span->span_class = (uint8_t)class_of(meaning);
    } else {
        span->span_class = span->role == ROLE_KERNEL ? CLASS_COMPUTE : CLASS_MEMORY;
    }
    survey->has_compute_kernels |= span->span_class == CLASS_COMPUTE;
    VECTOR_PUSH(&survey->kernels,
                (struct activity){span, span->start_ns, NO_TRACK, span->correlation});
}

static void survey_named(struct survey *survey, struct sighting sighting)
{
    const struct meaning *meaning = sighting_meaning(survey, &sighting);
    struct span *span = sighting.span;
    span->span_class = (uint8_t)class_of(meaning);
    if (span->role == ROLE_DEVICE_NOTE) {
        return;
    }
    switch (meaning->sense) {
    case SENSE_WORK:
        VECTOR_PUSH(&survey->labels, sighting);
        survey->tracks[sighting.track].has_labels = true;
        break;
    case SENSE_OPTIMIZER:
        VECTOR_PUSH(&survey->optimizers, sighting);
        break;
    case SENSE_STEP:
        VECTOR_PUSH(&survey->markers, sighting);
        break;
    case SENSE_WAIT:
        intervals_add(&survey->waiting, span_interval(span));
        break;
    case SENSE_CALL:
    case SENSE_BACKEND:
    case SENSE_POSTING:
        span->detached = (meaning->traits & TRAIT_OPEN_ENDED) && span->span_class == CLASS_P2P;
        VECTOR_PUSH(&survey->communication, sighting);
        break;
    case SENSE_AUTOGRAD:
        intervals_add(&survey->autograd, span_interval(span));
        survey->tracks[sighting.track].runs_autograd = true;
        break;
    case SENSE_CAPTURE_BEGIN:
    case SENSE_CAPTURE_END:
        VECTOR_PUSH(&survey->captures, sighting);
        break;
    default:
        break;
    }
}

static bool may_be_work(const struct span *span)
{
    return span->role == ROLE_PLAIN || span->role == ROLE_OPERATOR || span->role == ROLE_ANNOTATION;
}

static inline void survey_span(struct survey *survey, struct span *span, uint32_t track)
{
    span->span_class = CLASS_OTHER;
    if (span->facts != 0 && may_be_work(span)) {
        enum work_kind kind = detail_facts(survey->detail, span)->work.kind;
        if (kind != WORK_NONE) {
            span->span_class = (uint8_t)work_span_class(kind);
            VECTOR_PUSH(&survey->labels, (struct sighting){span, track, MEANS_NOTHING});
            return;
        }
    }
    struct sighting sighting = {span, track, meaning_of_span(survey, span)};
    const struct meaning *meaning = sighting_meaning(survey, &sighting);
    if (span->role == ROLE_KERNEL || span->role == ROLE_DEVICE_MEMORY) {
        survey_kernel(survey, span, meaning);
        return;
    }
    survey->has_operators |= span->role == ROLE_OPERATOR;
    /* A linked execution trace has no launch calls: its operators carry the correlation. */
    bool launches_nothing = span->role == ROLE_DEVICE_NOTE ||
                            (span->role == ROLE_LAUNCH && meaning->sense == SENSE_IGNORED);
    if (span->correlation != 0 && !launches_nothing) {
        VECTOR_PUSH(&survey->launches,
                    (struct launch){span->start_ns, span->correlation, track & INT32_MAX,
                                    meaning->sense == SENSE_ENQUEUE});
    }
    if (span->role == ROLE_COMMUNICATION) {
        VECTOR_PUSH(&survey->communication, sighting);
    } else if (sighting.meaning != MEANS_NOTHING) {
        survey_named(survey, sighting);
    }
}

/* Marks and samples count towards the extent only where they are all there is to see. */
static void survey_track(struct survey *survey, uint32_t index, struct interval *instants)
{
    struct track *track = &survey->detail->tracks.at[index];
    struct interval extent = survey->rank->extent;
    for (size_t i = 0; i < track->spans.count; i++) {
        survey_span(survey, &track->spans.at[i], index);
        extent = interval_cover(extent, span_interval(&track->spans.at[i]));
    }
    for (size_t i = 0; i < track->marks.count; i++) {
        struct span *mark = &track->marks.at[i];
        mark->span_class = CLASS_OTHER;
        *instants = interval_cover(*instants, span_interval(mark));
        if (mark->role == ROLE_COMMUNICATION) {
            VECTOR_PUSH(&survey->communication, (struct sighting){mark, index, MEANS_NOTHING});
            extent = interval_cover(extent, span_interval(mark));
        }
    }
    if (track->samples.count > 0) {
        *instants =
            interval_cover(*instants, (struct interval){track->samples.at[0].time_ns,
                                                        VECTOR_LAST(&track->samples).time_ns});
    }
    survey->rank->extent = extent;
    survey->rank->span_count += (int64_t)track->spans.count;
}

struct survey survey_rank(struct rank *rank, const struct rules *rules, size_t threads,
                          struct problems *problems)
{
    struct detail *detail = rank->detail;
    struct survey survey = {.rank = rank, .detail = detail, .problems = problems, .rules = rules};
    survey.tracks = memory_alloc(detail->tracks.count, sizeof *survey.tracks);
    survey.known = memory_alloc(names_count(&detail->names), sizeof *survey.known);
    VECTOR_PUSH(&survey.meanings, MEANING_NONE);

    rank->span_count = 0;
    rank->extent = INTERVAL_NOTHING;
    struct interval instants = INTERVAL_NOTHING;
    for (uint32_t i = 0; i < detail->tracks.count; i++) {
        survey_track(&survey, i, &instants);
    }
    if (rank->span_count == 0) {
        rank->extent = instants;
    }
    survey.threads = threads > 1 && survey.kernels.count >= LEAST_KERNELS_TO_SHARE ? threads : 1;
    intervals_merge(&survey.autograd);
    intervals_merge(&survey.waiting);
    return survey;
}

void survey_free(struct survey *survey)
{
    VECTOR_FREE(&survey->labels);
    VECTOR_FREE(&survey->markers);
    VECTOR_FREE(&survey->optimizers);
    VECTOR_FREE(&survey->communication);
    VECTOR_FREE(&survey->captures);
    VECTOR_FREE(&survey->kernels);
    VECTOR_FREE(&survey->launches);
    VECTOR_FREE(&survey->autograd);
    VECTOR_FREE(&survey->waiting);
    VECTOR_FREE(&survey->meanings);
    regex_match_free(survey->match);
    free(survey->tracks);
    free(survey->known);
}

int sighting_compare(const void *a, const void *b)
{
    const struct span *left = ((const struct sighting *)a)->span;
    const struct span *right = ((const struct sighting *)b)->span;
    return left->start_ns != right->start_ns ? COMPARE(left->start_ns, right->start_ns)
                                             : COMPARE(right->end_ns, left->end_ns);
}

const char *survey_file(const struct survey *survey, uint32_t track)
{
    if (track != NO_TRACK && survey->detail->tracks.at[track].file != NAME_EMPTY) {
        return names_text(&survey->detail->names, survey->detail->tracks.at[track].file);
    }
    const struct rank *rank = survey->rank;
    return rank->files.at[0] != NAME_EMPTY ? rank_file(rank, 0) : NULL;
}

static void complete_number(int32_t *number, int32_t other)
{
    if (*number == UNKNOWN) {
        *number = other;
    }
}

void survey_complete_work(struct work *work, const struct work *other)
{
    if (work->kind == WORK_NONE) {
        work->kind = other->kind;
    }
    complete_number(&work->stage, other->stage);
    complete_number(&work->chunk, other->chunk);
    complete_number(&work->microbatch, other->microbatch);
    complete_number(&work->backward_stage, other->backward_stage);
    complete_number(&work->backward_microbatch, other->backward_microbatch);
}

const struct interval *survey_stretch_at(const struct intervals *set, int64_t time_ns)
{
    size_t index = intervals_find(set, time_ns);
    return index < set->count && set->at[index].start_ns <= time_ns ? &set->at[index] : NULL;
}
