#include "load/segments.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <assert.h>
#include <inttypes.h>

static int compare_sorted(const void *a, const void *b)
{
    const struct segment_key *first = a;
    const struct segment_key *second = b;
    return first->major != second->major ? COMPARE(first->major, second->major)
                                         : COMPARE(first->minor, second->minor);
}

void segment_drop(struct segment *segment)
{
    rank_free(segment->rank);
    detail_free(segment->detail);
    segment->rank = NULL;
    segment->detail = NULL;
}

void segments_free(struct segments *segments)
{
    for (size_t i = 0; i < segments->count; i++) {
        segment_drop(&segments->at[i]);
    }
    VECTOR_FREE(segments);
}

/* Neighbouring recordings may share a little, as a span that outlasts its profile does. */
bool segments_same_time(struct interval a, struct interval b)
{
    int64_t shorter_ns = quantity_min(interval_length(a), interval_length(b));
    return interval_length(interval_clip(a, b)) > shorter_ns / 2 ||
           (a.start_ns == b.start_ns && a.end_ns == b.end_ns);
}

/* The segments that hold anything, by step folder and then by start. */
static struct segment_order order_by_folder(const struct segments *segments,
                                            const struct trace_files *files)
{
    struct segment_order order = {0};
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->at[i];
        if (segment->rank != NULL &&
            segment->rank->extent.start_ns <= segment->rank->extent.end_ns) {
            VECTOR_PUSH(&order, (struct segment_key){files->at[segment->file].step,
                                                     segment->rank->extent.start_ns, i});
        }
    }
    VECTOR_SORT(&order, compare_sorted);
    return order;
}

bool segments_plan_shifts(const struct segments *segments, struct trace_files *files)
{
    struct segment_order order = order_by_folder(segments, files);
    struct interval before = INTERVAL_NOTHING; /* of the folder before, as recorded */
    int64_t end_ns = INT64_MIN;                /* of all folders before, as shifted */
    struct map latest = {0}; /* from an identity to its segment in the folders before */
    bool shifted = false;
    for (size_t first = 0, end = 0; first < order.count; first = end) {
        struct interval extent = INTERVAL_NOTHING;
        for (; end < order.count && order.at[end].major == order.at[first].major; end++) {
            extent = interval_cover(extent, segments->at[order.at[end].index].rank->extent);
        }
        if (order.at[first].major == UNKNOWN) {
            continue;
        }
        /* A rank is compared with itself where it can be, since its peers' clocks may be off. */
        int votes = 0;
        bool compared = false;
        for (size_t i = first; i < end; i++) {
            const struct segment *segment = &segments->at[order.at[i].index];
            const size_t own = map_get(&latest, segment->identity);
            if (own != MAP_ABSENT && own < first) {
                compared = true;
                votes += segments_same_time(segments->at[order.at[own].index].rank->extent,
                                            segment->rank->extent)
                             ? 1
                             : -1;
            }
            map_put(&latest, segment->identity, i);
        }
        const bool restarts = compared ? votes > 0 : segments_same_time(before, extent);
        int64_t shift_ns = 0;
        if (end_ns != INT64_MIN && (shifted || restarts) && end_ns > extent.start_ns &&
            interval_length(extent) < TIME_LIMIT_NS - end_ns) {
            shift_ns = end_ns - extent.start_ns;
            shifted = true;
        }
        for (size_t i = first; i < end; i++) {
            files->at[segments->at[order.at[i].index].file].shift_ns = shift_ns;
        }
        before = extent;
        end_ns = quantity_max(end_ns, extent.end_ns + shift_ns);
    }
    map_free(&latest);
    VECTOR_FREE(&order);
    return shifted;
}

static int32_t stage_of(const struct rank *rank)
{
    return rank->place.pp_rank != UNKNOWN ? rank->place.pp_rank : rank_lowest_stage(rank);
}

/* Whether files of different stages claim one rank, as when each stage has its own process group.
 */
static bool stages_share_a_number(const struct segments *segments)
{
    struct map firsts = {0};
    bool shared = false;
    for (size_t i = 0; i < segments->count && !shared; i++) {
        const struct rank *rank = segments->at[i].rank;
        if (rank->place.rank == UNKNOWN || rank->has_summary) {
            continue;
        }
        size_t first = map_get(&firsts, (uint64_t)rank->place.rank);
        int32_t first_stage = first != MAP_ABSENT ? stage_of(segments->at[first].rank) : UNKNOWN;
        if (first_stage == UNKNOWN) {
            map_put(&firsts, (uint64_t)rank->place.rank, i);
        } else {
            shared = stage_of(rank) != UNKNOWN && stage_of(rank) != first_stage;
        }
    }
    map_free(&firsts);
    return shared;
}

/* The same text for every segment of a rank. */
static void write_identity(struct buffer *out, const struct segment *segment,
                           const struct trace_file *file, bool by_stage)
{
    const struct rank *rank = segment->rank;
    const struct place *place = &rank->place;
    buffer_cut(out, 0);
    if (place->rank != UNKNOWN) {
        /* The roles of a job, which label their ranks, may each count from 0. */
        const name_id role = rank->device_number == UNKNOWN ? rank->label : NAME_EMPTY;
        buffer_format(out, "rank %" PRId32 " %" PRId32 " %s", place->rank,
                      by_stage ? stage_of(rank) : 0, names_text(&rank->names, role));
    } else if (rank->device_number != UNKNOWN && rank->label != NAME_EMPTY) {
        buffer_format(out, "device %" PRIu32 " %" PRId32, file->worker, rank->device_number);
    } else if ((file->format->is_log || file->rank_is_local ||
                (segment->has_siblings && !file->format->many_ranks &&
                 rank->kind != RANK_PROCESS)) &&
               (rank->label != NAME_EMPTY || place->pp_rank != UNKNOWN)) {
        buffer_format(out, "place %" PRId32 " %" PRId32 " %" PRId32 " %" PRId32 " %s",
                      place->pp_rank, place->dp_rank, place->tp_rank, place->cp_rank,
                      names_text(&rank->names, rank->label));
    } else {
        buffer_format(out, "worker %" PRIu32 " %zu", file->worker, segment->position);
    }
}

void segments_identify(struct segments *segments, const struct trace_files *files)
{
    struct names identities = {0};
    struct buffer identity = {0};
    bool by_stage = stages_share_a_number(segments);
    for (size_t i = 0; i < segments->count; i++) {
        struct segment *segment = &segments->at[i];
        if (segment->rank->kind == RANK_PROCESS && files->count > 1) {
            segment->rank->place.rank = UNKNOWN;
        }
        write_identity(&identity, segment, &files->at[segment->file], by_stage);
        segment->identity = names_intern_text(&identities, identity.bytes);
    }
    buffer_free(&identity);
    names_free(&identities);
}

struct segment_order segments_by_rank(const struct segments *segments)
{
    struct segment_order order = {0};
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->at[i];
        if (segment->rank != NULL) {
            VECTOR_PUSH(&order,
                        (struct segment_key){segment->identity, segment->rank->extent.start_ns, i});
        }
    }
    VECTOR_SORT(&order, compare_sorted);
    return order;
}

/* Drops one of two segments that cover the same time: an export rather than its source, else the
 * one from the later file. Returns the one kept. */
static struct segment *drop_duplicate(struct segment *a, struct segment *b,
                                      const struct trace_files *files, struct problems *problems)
{
    bool same_kind = a->rank->has_summary == b->rank->has_summary;
    struct segment *kept = (same_kind ? a->file <= b->file : b->rank->has_summary) ? a : b;
    struct segment *dropped = kept == a ? b : a;
    const char *name = trace_file_name(&files->at[dropped->file]);
    const char *kept_name = trace_file_name(&files->at[kept->file]);
    if (!same_kind) {
        problems_note(problems, "ranks in the export %s are left out where their sources are read",
                      name);
    } else if (kept->rank->place.rank != UNKNOWN) {
        problems_add(problems, PROBLEM_DUPLICATE_RANK, name, PROBLEM_NO_OFFSET, 1,
                     "rank %" PRId32 " is left out: %s holds it for the same time",
                     kept->rank->place.rank, kept_name);
    } else {
        problems_add(problems, PROBLEM_DUPLICATE_RANK, name, PROBLEM_NO_OFFSET, 1,
                     "a rank is left out: %s holds it for the same time", kept_name);
    }
    segment_drop(dropped);
    return kept;
}

/* Also tells whether the segments of some rank repeat a step's number. */
static bool drop_duplicates(struct segments *segments, const struct segment_order *order,
                            const struct trace_files *files, struct problems *problems)
{
    bool steps_repeat = false;
    struct segment *last = NULL;
    for (size_t i = 0; i < order->count; i++) {
        struct segment *segment = &segments->at[order->at[i].index];
        assert(segment->rank != NULL && (last == NULL || last->rank != NULL));
        if (last == NULL || order->at[i].major != order->at[i - 1].major) {
            last = segment;
        } else if (segments_same_time(last->rank->extent, segment->rank->extent)) {
            last = drop_duplicate(last, segment, files, problems);
        } else {
            /* A log that was rotated goes on with the step that it was in. */
            bool may_continue = files->at[segment->file].format->is_log;
            steps_repeat =
                steps_repeat ||
                (last->rank->steps.count > 0 && segment->rank->steps.count > 0 &&
                 segment->rank->steps.at[0].number <= VECTOR_LAST(&last->rank->steps).number &&
                 VECTOR_LAST(&segment->rank->steps).number >= last->rank->steps.at[0].number &&
                 !(may_continue &&
                   segment->rank->steps.at[0].number == VECTOR_LAST(&last->rank->steps).number));
            last = segment;
        }
    }
    return steps_repeat;
}

/* Finds the end of the segments that were recorded together with the one at `first`: those of its
 * step folder, or without folders those that overlap in time. Gives the steps that they hold. */
static size_t find_cycle(const struct segments *segments, const struct segment_order *order,
                         size_t first, struct number_range *steps)
{
    *steps = (struct number_range){INT64_MAX, 0};
    int64_t folder = order->at[first].major;
    int64_t end_ns = order->at[first].minor;
    size_t end = first;
    for (; end < order->count && order->at[end].major == folder &&
           (folder != UNKNOWN || order->at[end].minor <= end_ns);
         end++) {
        const struct rank *rank = segments->at[order->at[end].index].rank;
        end_ns = quantity_max(end_ns, rank->extent.end_ns);
        if (rank->steps.count > 0) {
            steps->first = quantity_min(steps->first, quantity_max(rank->steps.at[0].number, 0));
            steps->last = quantity_max(steps->last, VECTOR_LAST(&rank->steps).number);
        }
    }
    return end;
}

/* Files without step markers each count from 0, and a restarted profiler repeats its numbers. */
static void renumber_steps(struct segments *segments, const struct trace_files *files,
                           bool steps_repeat, struct problems *problems)
{
    struct segment_order order = order_by_folder(segments, files);
    int64_t next = 0;
    for (size_t first = 0, end = 0; first < order.count; first = end) {
        struct number_range steps;
        end = find_cycle(segments, &order, first, &steps);
        int64_t folder = order.at[first].major;
        bool by_folder = folder != UNKNOWN && (steps_repeat || steps.first == 0);
        if (steps.first > steps.last || !(by_folder || steps_repeat)) {
            continue;
        }
        int64_t shift = quantity_max(by_folder ? folder - steps.last : 0, next - steps.first);
        next = quantity_add(quantity_add(steps.last, shift), 1);
        for (size_t i = first; i < end; i++) {
            rank_shift_steps(segments->at[order.at[i].index].rank, shift);
        }
        if (shift != 0) {
            problems_note(
                problems, "the files' step numbers are missing or repeat, so steps are %s",
                by_folder ? "numbered after their folders" : "numbered on in order of time");
        }
    }
    VECTOR_FREE(&order);
}

void segments_join(struct segments *segments, const struct trace_files *files, struct job *job)
{
    struct segment_order order = segments_by_rank(segments);
    bool steps_repeat = drop_duplicates(segments, &order, files, &job->problems);
    renumber_steps(segments, files, steps_repeat, &job->problems);

    struct segments joined = {0};
    struct rank *whole = NULL;
    for (size_t i = 0; i < order.count; i++) {
        struct segment segment = segments->at[order.at[i].index];
        whole = i > 0 && order.at[i].major == order.at[i - 1].major ? whole : NULL;
        if (segment.rank == NULL) {
            continue;
        }
        if (whole == NULL) {
            whole = segment.rank;
            VECTOR_PUSH(&job->ranks, whole);
        } else {
            rank_absorb(whole, segment.rank);
        }
        segment.rank = whole;
        VECTOR_PUSH(&joined, segment);
    }
    VECTOR_FREE(segments);
    *segments = joined;
    VECTOR_FREE(&order);
}
