#include "recognise/rank/catalog.h"

#include "base/memory.h"
#include "base/quantity.h"

/* Every catalog's first meaning. */
enum { MEANS_NOTHING = 0 };

enum {
    /* With fewer, starting a thread takes longer than the work that it would do. */
    LEAST_KERNELS_TO_SHARE = 4096,
    /* Neighbours on a stream overlap by microseconds, when one is launched before the other ends.
     * A kernel that outlasts the next by a millisecond, and ten times its length, has a false end.
     */
    RUNAWAY_LEAST_NS = 1000000,
    RUNAWAY_FACTOR = 10,
};

static uint32_t match_name(struct catalog *catalog, name_id name, enum name_scope scope)
{
    const struct names *names = &catalog->detail->names;
    if (catalog->rank->kind == RANK_WORKER) {
        return MEANS_NOTHING;
    }
    if (catalog->match == NULL) {
        catalog->match = regex_match_new();
    }
    const char *too_costly = NULL;
    struct meaning meaning = rules_match(catalog->rules, scope, names_text(names, name),
                                         names_length(names, name), catalog->match, &too_costly);
    if (too_costly != NULL) {
        problems_add(catalog->problems, PROBLEM_OVER_LIMIT, catalog->first_file, PROBLEM_NO_OFFSET,
                     1, "rule '%.200s' takes too long to match the name '%.60s', and is skipped",
                     too_costly, names_text(names, name));
    }
    if (meaning.sense == SENSE_NONE) {
        return MEANS_NOTHING;
    }
    VECTOR_PUSH(&catalog->meanings, meaning);
    return (uint32_t)catalog->meanings.count - 1;
}

static inline __attribute__((always_inline)) uint32_t
find_meaning(struct catalog *catalog, name_id name, enum name_scope scope)
{
    uint32_t *known = &catalog->known[name][scope];
    if (*known == 0) {
        *known = match_name(catalog, name, scope) + 1;
    }
    return *known - 1;
}

static inline __attribute__((always_inline)) uint32_t meaning_of_span(struct catalog *catalog,
                                                                      const struct span *span)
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

bool catalog_hints_at(struct catalog *catalog, const struct span *span, enum trait trait)
{
    uint32_t index = find_meaning(catalog, span->name, SCOPE_HINT);
    return span->role == ROLE_KERNEL && (catalog->meanings.at[index].traits & trait);
}

enum sense catalog_part_sense(struct catalog *catalog, name_id name)
{
    uint32_t index = find_meaning(catalog, name, SCOPE_PART);
    return catalog->meanings.at[index].sense;
}

static enum span_class class_of(const struct meaning *meaning)
{
    switch (meaning->sense) {
    case SENSE_WORK:
        return span_class_of_work(meaning->work.kind);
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

/* The kernels of one graph may share a stream's name and still run side by side. */
static void cut_if_runaway(struct catalog *catalog, struct span *span, const struct span *next,
                           uint32_t track)
{
    const int64_t overrun_ns = span_end_ns(span) - span_end_ns(next);
    if (overrun_ns < RUNAWAY_LEAST_NS || next->role != ROLE_KERNEL ||
        overrun_ns / RUNAWAY_FACTOR < span_length_ns(next) || next->start_ns == span->start_ns ||
        span_correlation(next) == span_correlation(span)) {
        return;
    }
    problems_add(catalog->problems, PROBLEM_RUNAWAY_KERNEL, catalog_file(catalog, track),
                 (int64_t)span_record(span), 1,
                 "kernel '%.60s' lasts %s, far past later kernels of its stream, and is ended "
                 "where the next begins",
                 names_text(&catalog->detail->names, span->name),
                 quantity_time(span_length_ns(span)).text);
    span_shorten(span, next->start_ns);
    map_put(&catalog->runaways, (uintptr_t)span, 0);
}

/* Up to version 2.8, PyTorch leaves the annotation of a batch open over whatever the thread does
 * next. It holds only calls of the runtime, so anything else shows that it is over. */
static void close_batch(struct catalog *catalog, struct span *span, uint32_t track)
{
    const struct spans *spans = &catalog->detail->tracks.at[track].spans;
    int64_t end_ns = span->start_ns;
    for (const struct span *inner = span + 1;
         inner < spans->at + spans->count && inner->start_ns < span_end_ns(span); inner++) {
        if (inner->role != ROLE_LAUNCH && inner->start_ns >= end_ns) {
            span_shorten(span, end_ns);
            problems_note(catalog->problems, "this PyTorch leaves nccl:coalesced open over later "
                                             "work, so each is ended with its launch");
            return;
        }
        end_ns = quantity_max(end_ns, span_end_ns(inner));
    }
}

static bool is_being_posted(const struct catalog *catalog, const struct named_span *named)
{
    const struct named_span *last =
        catalog->communication.count > 0 ? &VECTOR_LAST(&catalog->communication) : NULL;
    return last != NULL && last->track == named->track &&
           named_meaning(catalog, last)->sense == SENSE_POSTING &&
           named->span->start_ns < span_end_ns(last->span);
}

static void add_communication(struct catalog *catalog, struct named_span named)
{
    const struct meaning *meaning = named_meaning(catalog, &named);
    struct span *span = named.span;
    if ((meaning->traits & TRAIT_TERSE) && !is_being_posted(catalog, &named)) {
        span->span_class = CLASS_OTHER;
        return;
    }
    if (meaning->sense == SENSE_BACKEND && meaning->operation == OPERATION_COALESCED) {
        close_batch(catalog, span, named.track);
    }
    span->detached = (meaning->traits & TRAIT_OPEN_ENDED) && span->span_class == CLASS_P2P;
    VECTOR_PUSH(&catalog->communication, named);
}

static void add_kernel(struct catalog *catalog, struct span *span, const struct meaning *meaning)
{
    if (meaning->sense != SENSE_NONE) {
        span->span_class = class_of(meaning);
    } else if (span->role == ROLE_KERNEL && span_facts(span) != 0 &&
               detail_facts(catalog->detail, span)->operation != NAME_EMPTY) {
        span->span_class = CLASS_COLLECTIVE; /* its format says so, as XPlane does */
    } else {
        span->span_class = span->role == ROLE_KERNEL ? CLASS_COMPUTE : CLASS_MEMORY;
    }
    catalog->has_compute_kernels |= span->span_class == CLASS_COMPUTE;
    VECTOR_PUSH(&catalog->kernels,
                (struct activity){span, span->start_ns, NO_TRACK, span_correlation(span)});
}

static void add_named(struct catalog *catalog, struct named_span named)
{
    const struct meaning *meaning = named_meaning(catalog, &named);
    struct span *span = named.span;
    span->span_class = class_of(meaning);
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
        add_communication(catalog, named);
        break;
    case SENSE_AUTOGRAD:
        intervals_add(&catalog->autograd, span_interval(span));
        catalog->tracks[named.track].runs_autograd = true;
        break;
    case SENSE_DATA_LOADING:
        VECTOR_PUSH(&catalog->data_loading, named);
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

static inline enum work_kind work_by_facts(const struct catalog *catalog, const struct span *span)
{
    return span_facts(span) != 0 && may_be_work(span)
               ? detail_facts(catalog->detail, span)->work.kind
               : WORK_NONE;
}

bool catalog_next_launch(struct catalog *catalog, uint32_t track, size_t *next,
                         struct launch *launch)
{
    const struct spans spans = catalog->detail->tracks.at[track].spans;
    for (size_t i = *next; i < spans.count; i++) {
        const struct span *span = &spans.at[i];
        if (!span_may_launch(span) || work_by_facts(catalog, span) != WORK_NONE) {
            continue;
        }
        const uint32_t meaning = meaning_of_span(catalog, span);
        const enum sense sense = catalog->meanings.at[meaning].sense;
        if (span->role != ROLE_LAUNCH || sense != SENSE_IGNORED) {
            *launch = (struct launch){span->start_ns, span_correlation(span), track & INT32_MAX,
                                      sense == SENSE_ENQUEUE};
            *next = i + 1;
            return true;
        }
    }
    return false;
}

static inline void add_span(struct catalog *catalog, struct span *span, uint32_t track)
{
    const enum work_kind kind = work_by_facts(catalog, span);
    if (kind != WORK_NONE) {
        span->span_class = span_class_of_work(kind);
        VECTOR_PUSH(&catalog->labels, (struct named_span){span, track, MEANS_NOTHING});
        return;
    }
    struct named_span named = {span, track, meaning_of_span(catalog, span)};
    const struct meaning *meaning = named_meaning(catalog, &named);
    if (span_is_on_device(span)) {
        add_kernel(catalog, span, meaning);
        return;
    }
    catalog->has_operators |= span->role == ROLE_OPERATOR;
    span->span_class = CLASS_OTHER;
    if (span->role == ROLE_COMMUNICATION) {
        VECTOR_PUSH(&catalog->communication, named);
    } else if (meaning->sense == SENSE_NONE || meaning->sense == SENSE_IGNORED ||
               meaning->sense == SENSE_ENQUEUE) {
        catalog->plain_roles[span->name] |= (uint16_t)(1U << span->role);
    } else {
        add_named(catalog, named);
    }
}

/* Most spans need nothing but to be covered by the extent. Returns the next that may need more. */
static size_t pass_plain_spans(const uint16_t *plain_roles, struct spans spans, size_t next,
                               struct interval *extent)
{
    struct interval covered = *extent;
    for (; next < spans.count; next++) {
        const struct span *span = &spans.at[next];
        if (!(plain_roles[span->name] >> span->role & 1) || span->span_class != CLASS_OTHER ||
            span_facts(span) != 0) {
            break;
        }
        covered = interval_cover(covered, span_interval(span));
    }
    *extent = covered;
    return next;
}

/* Marks and samples count towards the extent only where they are all there is to see. */
static void add_track(struct catalog *catalog, uint32_t index, struct interval *instants)
{
    struct track *track = &catalog->detail->tracks.at[index];
    struct interval extent = catalog->rank->extent;
    for (size_t i = 0; (i = pass_plain_spans(catalog->plain_roles, track->spans, i, &extent)) <
                       track->spans.count;
         i++) {
        struct span *span = &track->spans.at[i];
        if (span->role == ROLE_KERNEL && i + 1 < track->spans.count) {
            cut_if_runaway(catalog, span, span + 1, index);
        }
        add_span(catalog, span, index);
        extent = interval_cover(extent, span_interval(span));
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

/* Kernels lie on streams, as a rule. */
static void reserve_kernels(struct catalog *catalog)
{
    size_t count = 0;
    for (size_t i = 0; i < catalog->detail->tracks.count; i++) {
        const struct track *track = &catalog->detail->tracks.at[i];
        count += track->kind == TRACK_STREAM ? track->spans.count : 0;
    }
    VECTOR_RESERVE(&catalog->kernels, count);
    memory_prepare(catalog->kernels.at, count * sizeof *catalog->kernels.at);
}

struct catalog catalog_build(struct rank *rank, const struct rules *rules, size_t threads,
                             struct problems *problems)
{
    struct detail *detail = rank->detail;
    struct catalog catalog = {.rank = rank, .detail = detail, .problems = problems, .rules = rules};
    catalog.tracks = memory_alloc(detail->tracks.count, sizeof *catalog.tracks);
    catalog.known = memory_alloc(names_count(&detail->names), sizeof *catalog.known);
    catalog.plain_roles = memory_alloc(names_count(&detail->names), sizeof *catalog.plain_roles);
    catalog.first_file = catalog_file(&catalog, NO_TRACK);
    VECTOR_PUSH(&catalog.meanings, MEANING_NONE);
    reserve_kernels(&catalog);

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
    VECTOR_FREE(&catalog->data_loading);
    map_free(&catalog->runaways);
    VECTOR_FREE(&catalog->kernels);
    VECTOR_FREE(&catalog->launches);
    VECTOR_FREE(&catalog->autograd);
    VECTOR_FREE(&catalog->waiting);
    VECTOR_FREE(&catalog->meanings);
    regex_match_free(catalog->match);
    free(catalog->tracks);
    free(catalog->known);
    free(catalog->plain_roles);
}

int named_compare(const void *a, const void *b)
{
    const struct span *left = ((const struct named_span *)a)->span;
    const struct span *right = ((const struct named_span *)b)->span;
    return left->start_ns != right->start_ns ? COMPARE(left->start_ns, right->start_ns)
                                             : COMPARE(span_end_ns(right), span_end_ns(left));
}

struct intervals named_times(const struct named_spans *spans)
{
    struct intervals times = {0};
    for (size_t i = 0; i < spans->count; i++) {
        intervals_add(&times, span_interval(spans->at[i].span));
    }
    intervals_merge(&times);
    return times;
}

const char *catalog_file(const struct catalog *catalog, uint32_t track)
{
    const uint32_t file = track != NO_TRACK ? catalog->detail->tracks.at[track].file : 0;
    return catalog->rank->files.at[file] != NAME_EMPTY ? rank_file(catalog->rank, file) : NULL;
}
