#include "recognise/rank/catalog.h"

#include "base/memory.h"
#include "model/work_span.h"

/* Every catalog's first meaning. */
enum { MEANS_NOTHING = 0 };

/* With fewer, starting a thread takes longer than the work that it would do. */
enum { LEAST_KERNELS_TO_SHARE = 4096 };

static uint32_t match_name(struct catalog *catalog, name_id name, enum name_scope scope)
{
    const struct names *names = &catalog->detail->names;
    if (catalog->rank->kind == RANK_WORKER) {
        return MEANS_NOTHING;
    }
    const char *too_costly = NULL;
    struct meaning meaning = rules_match(catalog->rules, scope, names_text(names, name),
                                         names_length(names, name), catalog->match, &too_costly);
    if (too_costly != NULL) {
        problems_add(catalog->problems, PROBLEM_OVER_LIMIT, catalog_file(catalog, NO_TRACK),
                     PROBLEM_NO_OFFSET, 1,
                     "rule '%.200s' is too costly to try on the name '%.60s', and is passed over",
                     too_costly, names_text(names, name));
    }
    if (meaning.sense == SENSE_NONE) {
        return MEANS_NOTHING;
    }
    VECTOR_PUSH(&catalog->meanings, meaning);
    return (uint32_t)catalog->meanings.count - 1;
}

static inline uint32_t find_meaning(struct catalog *catalog, name_id name, enum name_scope scope)
{
    uint32_t *known = &catalog->known[name][scope];
    if (*known == 0) {
        *known = match_name(catalog, name, scope) + 1;
    }
    return *known - 1;
}

static inline uint32_t meaning_of_span(struct catalog *catalog, const struct span *span)
{
    switch (span->role) {
    case ROLE_OPERATOR:
        return find_meaning(catalog, span->name, SCOPE_OPERATOR);
    case ROLE_LAUNCH:
        return find_meaning(catalog, span->name, SCOPE_LAUNCH);
    case ROLE_KERNEL:
    case ROLE_DEVICE_MEMORY:
        return find_meaning(catalog, span->name, SCOPE_DEVICE);
    case ROLE_PLAIN:
    case ROLE_ANNOTATION:
    case ROLE_DEVICE_NOTE:
    case ROLE_COMMUNICATION:
        return find_meaning(catalog, span->name, SCOPE_LABEL);
    default:
        return MEANS_NOTHING;
    }
}

struct meaning catalog_meaning(struct catalog *catalog, const struct span *span)
{
    uint32_t index = meaning_of_span(catalog, span);
    return catalog->meanings.at[index];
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

static void add_kernel(struct catalog *catalog, struct span *span, const struct meaning *meaning)
{
    if (meaning->sense != SENSE_NONE) {
        span->span_class = (uint8_t)class_of(meaning);
    } else {
        span->span_class = span->role == ROLE_KERNEL ? CLASS_COMPUTE : CLASS_MEMORY;
    }
    catalog->has_compute_kernels |= span->span_class == CLASS_COMPUTE;
    VECTOR_PUSH(&catalog->kernels,
                (struct activity){span, span->start_ns, NO_TRACK, span->correlation});
}

static void add_named(struct catalog *catalog, struct named_span named)
{
    const struct meaning *meaning = named_meaning(catalog, &named);
    struct span *span = named.span;
    span->span_class = (uint8_t)class_of(meaning);
    if (span->role == ROLE_DEVICE_NOTE) {
        return;
    }
    switch (meaning->sense) {
    case SENSE_WORK:
        VECTOR_PUSH(&catalog->labels, named);
        catalog->tracks[named.track].has_labels = true;
        break;
    case SENSE_OPTIMIZER:
        VECTOR_PUSH(&catalog->optimizers, named);
        break;
    case SENSE_STEP:
        VECTOR_PUSH(&catalog->markers, named);
        break;
    case SENSE_WAIT:
        intervals_add(&catalog->waiting, span_interval(span));
        break;
    case SENSE_CALL:
    case SENSE_BACKEND:
    case SENSE_POSTING:
        span->detached = (meaning->traits & TRAIT_OPEN_ENDED) && span->span_class == CLASS_P2P;
        VECTOR_PUSH(&catalog->communication, named);
        break;
    case SENSE_AUTOGRAD:
        intervals_add(&catalog->autograd, span_interval(span));
        catalog->tracks[named.track].runs_autograd = true;
        break;
    case SENSE_CAPTURE_BEGIN:
    case SENSE_CAPTURE_END:
        VECTOR_PUSH(&catalog->captures, named);
        break;
    default:
        break;
    }
}

static bool may_be_work(const struct span *span)
{
    return span->role == ROLE_PLAIN || span->role == ROLE_OPERATOR || span->role == ROLE_ANNOTATION;
}

static inline void add_span(struct catalog *catalog, struct span *span, uint32_t track)
{
    span->span_class = CLASS_OTHER;
    if (span->facts != 0 && may_be_work(span)) {
        enum work_kind kind = detail_facts(catalog->detail, span)->work.kind;
        if (kind != WORK_NONE) {
            span->span_class = (uint8_t)work_span_class(kind);
            VECTOR_PUSH(&catalog->labels, (struct named_span){span, track, MEANS_NOTHING});
            return;
        }
    }
    struct named_span named = {span, track, meaning_of_span(catalog, span)};
    const struct meaning *meaning = named_meaning(catalog, &named);
    if (span->role == ROLE_KERNEL || span->role == ROLE_DEVICE_MEMORY) {
        add_kernel(catalog, span, meaning);
        return;
    }
    catalog->has_operators |= span->role == ROLE_OPERATOR;
    /* A linked execution trace has no launch calls: its operators carry the correlation. */
    bool launches_nothing = span->role == ROLE_DEVICE_NOTE ||
                            (span->role == ROLE_LAUNCH && meaning->sense == SENSE_IGNORED);
    if (span->correlation != 0 && !launches_nothing) {
        VECTOR_PUSH(&catalog->launches,
                    (struct launch){span->start_ns, span->correlation, track & INT32_MAX,
                                    meaning->sense == SENSE_ENQUEUE});
    }
    if (span->role == ROLE_COMMUNICATION) {
        VECTOR_PUSH(&catalog->communication, named);
    } else if (named.meaning != MEANS_NOTHING) {
        add_named(catalog, named);
    }
}

/* Marks and samples count towards the extent only where they are all there is to see. */
static void add_track(struct catalog *catalog, uint32_t index, struct interval *instants)
{
    struct track *track = &catalog->detail->tracks.at[index];
    struct interval extent = catalog->rank->extent;
    for (size_t i = 0; i < track->spans.count; i++) {
        add_span(catalog, &track->spans.at[i], index);
        extent = interval_cover(extent, span_interval(&track->spans.at[i]));
    }
    for (size_t i = 0; i < track->marks.count; i++) {
        struct span *mark = &track->marks.at[i];
        mark->span_class = CLASS_OTHER;
        *instants = interval_cover(*instants, span_interval(mark));
        if (mark->role == ROLE_COMMUNICATION) {
            VECTOR_PUSH(&catalog->communication, (struct named_span){mark, index, MEANS_NOTHING});
            extent = interval_cover(extent, span_interval(mark));
        }
    }
    if (track->samples.count > 0) {
        *instants =
            interval_cover(*instants, (struct interval){track->samples.at[0].time_ns,
                                                        VECTOR_LAST(&track->samples).time_ns});
    }
    catalog->rank->extent = extent;
    catalog->rank->span_count += (int64_t)track->spans.count;
}

struct catalog catalog_build(struct rank *rank, const struct rules *rules, size_t threads,
                             struct problems *problems)
{
    struct detail *detail = rank->detail;
    struct catalog catalog = {.rank = rank, .detail = detail, .problems = problems, .rules = rules};
    catalog.tracks = memory_alloc(detail->tracks.count, sizeof *catalog.tracks);
    catalog.known = memory_alloc(names_count(&detail->names), sizeof *catalog.known);
    catalog.match = regex_match_new();
    VECTOR_PUSH(&catalog.meanings, MEANING_NONE);

    rank->span_count = 0;
    rank->extent = INTERVAL_NOTHING;
    struct interval instants = INTERVAL_NOTHING;
    for (uint32_t i = 0; i < detail->tracks.count; i++) {
        add_track(&catalog, i, &instants);
    }
    if (rank->span_count == 0) {
        rank->extent = instants;
    }
    catalog.threads = threads > 1 && catalog.kernels.count >= LEAST_KERNELS_TO_SHARE ? threads : 1;
    intervals_merge(&catalog.autograd);
    intervals_merge(&catalog.waiting);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    VECTOR_FREE(&catalog->labels);
    VECTOR_FREE(&catalog->markers);
    VECTOR_FREE(&catalog->optimizers);
    VECTOR_FREE(&catalog->communication);
    VECTOR_FREE(&catalog->captures);
    VECTOR_FREE(&catalog->kernels);
    VECTOR_FREE(&catalog->launches);
    VECTOR_FREE(&catalog->autograd);
    VECTOR_FREE(&catalog->waiting);
    VECTOR_FREE(&catalog->meanings);
    regex_match_free(catalog->match);
    free(catalog->tracks);
    free(catalog->known);
}

int named_compare(const void *a, const void *b)
{
    const struct span *left = ((const struct named_span *)a)->span;
    const struct span *right = ((const struct named_span *)b)->span;
    return left->start_ns != right->start_ns ? COMPARE(left->start_ns, right->start_ns)
                                             : COMPARE(right->end_ns, left->end_ns);
}

const char *catalog_file(const struct catalog *catalog, uint32_t track)
{
    const uint32_t file = track != NO_TRACK ? catalog->detail->tracks.at[track].file : 0;
    return catalog->rank->files.at[file] != NAME_EMPTY ? rank_file(catalog->rank, file) : NULL;
}
