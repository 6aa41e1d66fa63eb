#include "view/navigate/occurrences.h"

#include "base/memory.h"
#include "view/timeline/name_match.h"

#include <string.h>

enum { NAME_MATCH_YES_AS_ITEM = NAME_MATCH_COUNT };

/* The matches nearest to the anchor on one side of it. */
struct side {
    struct occurrence_list list;
    int direction; /* away from the anchor */
    bool bounded;  /* some were dropped, so none past `bound` can be among the nearest */
    struct occurrence bound;
    size_t seen;
};

struct finder {
    const struct job *job;
    const struct occurrence_request *request;
    struct name_matcher matcher;
    struct side before;
    struct side after;
};

static int match_compare(const void *left, const void *right)
{
    const struct occurrence *a = left;
    const struct occurrence *b = right;
    const int orders[] = {COMPARE(a->start_ns, b->start_ns), COMPARE(a->rank_index, b->rank_index),
                          COMPARE(a->kind, b->kind), COMPARE(a->track, b->track),
                          COMPARE(a->index, b->index)};
    size_t i = 0;
    while (i + 1 < COUNT_OF(orders) && orders[i] == 0) {
        i++;
    }
    return orders[i];
}

static void keep_nearest(struct side *side, size_t most)
{
    struct occurrence_list *list = &side->list;
    VECTOR_SORT(list, match_compare);
    if (list->count <= most) {
        return;
    }
    if (side->direction < 0) {
        memmove(list->at, list->at + list->count - most, most * sizeof *list->at);
    }
    list->count = most;
    side->bounded = true;
    side->bound = list->at[side->direction < 0 ? 0 : most - 1];
}

static void add_match(struct finder *finder, struct occurrence match, int64_t end_ns)
{
    const struct occurrence_request *request = finder->request;
    if (match.start_ns > request->time.end_ns || end_ns < request->time.start_ns) {
        return;
    }
    struct side *side =
        match_compare(&match, &request->anchor) < 0 ? &finder->before : &finder->after;
    side->seen++;
    if (side->bounded && match_compare(&match, &side->bound) == side->direction) {
        return;
    }
    VECTOR_PUSH(&side->list, match);
    if (side->list.count >= 2 * request->most_each_side) {
        keep_nearest(side, request->most_each_side);
    }
}

/* Marks, in `span_results`, the names of the detail's spans that a matching item stands for.
 * `detail` may be NULL. */
static void search_items(struct finder *finder, uint32_t rank_index, const struct detail *detail,
                         uint8_t *span_results)
{
    const struct rank *rank = finder->job->ranks.at[rank_index];
    const struct names *names = &rank->names;
    uint8_t *results = memory_alloc(names_count(names), sizeof *results);
    for (uint32_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        if (name_matcher_try(&finder->matcher, results, names, item->name) == NAME_MATCH_YES ||
            name_matcher_has_label(&finder->matcher, &item->work)) {
            const int64_t start_ns = job_time(finder->job, rank, item->start_ns);
            add_match(finder, (struct occurrence){start_ns, rank_index, OCCURRENCE_ITEM, 0, i},
                      job_time(finder->job, rank, item->end_ns));
        }
    }
    for (name_id id = 1; detail != NULL && id < names_count(names); id++) {
        name_id found = NAME_EMPTY;
        if (results[id] == NAME_MATCH_YES &&
            names_find(&detail->names, names_text(names, id), names_length(names, id), &found)) {
            span_results[found] = NAME_MATCH_YES_AS_ITEM;
        }
    }
    free(results);
}

static void search_spans(struct finder *finder, const struct detail *detail, uint8_t *results,
                         struct occurrence match)
{
    const struct rank *rank = finder->job->ranks.at[match.rank_index];
    const struct track *track = &detail->tracks.at[match.track];
    const struct spans *spans = match.kind == OCCURRENCE_MARK ? &track->marks : &track->spans;
    for (match.index = 0; match.index < spans->count; match.index++) {
        const struct span *span = &spans->at[match.index];
        const uint8_t result =
            name_matcher_try(&finder->matcher, results, &detail->names, span->name);
        const bool labels_item =
            span->span_class >= CLASS_FORWARD && span->span_class <= CLASS_OVERLAPPED;
        if (result == NAME_MATCH_YES || (result == NAME_MATCH_YES_AS_ITEM && !labels_item)) {
            match.start_ns = job_time(finder->job, rank, span->start_ns);
            add_match(finder, match, job_time(finder->job, rank, span_end_ns(span)));
        }
    }
}

static void search_rank(struct finder *finder, uint32_t rank_index, struct occurrences *matches)
{
    struct error error;
    const struct detail *detail = job_acquire_detail(finder->job, rank_index, &error);
    if (detail == NULL) {
        if (matches->unread_ranks++ == 0) {
            matches->unread_index = rank_index;
            matches->unread_cause = error;
        }
        search_items(finder, rank_index, NULL, NULL);
        return;
    }
    uint8_t *results = memory_alloc(names_count(&detail->names), sizeof *results);
    search_items(finder, rank_index, detail, results);
    for (uint32_t track = 0; track < detail->tracks.count; track++) {
        search_spans(finder, detail, results,
                     (struct occurrence){0, rank_index, OCCURRENCE_SPAN, track, 0});
        search_spans(finder, detail, results,
                     (struct occurrence){0, rank_index, OCCURRENCE_MARK, track, 0});
    }
    free(results);
    job_release_detail(finder->job, rank_index, detail);
}

bool occurrences_find(const struct job *job, const struct occurrence_request *request,
                      struct progress *progress, struct occurrences *matches, struct error *error)
{
    struct finder finder = {.job = job,
                            .request = request,
                            .matcher = name_matcher_make(request->regex, progress),
                            .before.direction = -1,
                            .after.direction = 1};
    progress->files_total = job->ranks.count;
    for (uint32_t i = 0;
         i < job->ranks.count && !finder.matcher.too_costly && !progress_cancelled(progress); i++) {
        if (request->rank_index == SEARCH_ANY_RANK || request->rank_index == i) {
            search_rank(&finder, i, matches);
        }
        progress->files_done++;
    }
    keep_nearest(&finder.before, request->most_each_side);
    keep_nearest(&finder.after, request->most_each_side);
    matches->kept = finder.before.list;
    matches->skipped = finder.before.seen - finder.before.list.count;
    matches->total = finder.before.seen + finder.after.seen;
    VECTOR_APPEND(&matches->kept, finder.after.list.at, finder.after.list.count);
    VECTOR_FREE(&finder.after.list);
    name_matcher_free(&finder.matcher);
    if (finder.matcher.too_costly) {
        return error_set(error, "the pattern takes too much effort to match; try a simpler one");
    }
    return !progress_cancelled(progress) || error_set(error, "cancelled");
}

size_t occurrences_count_before(const struct occurrences *matches, const struct occurrence *place)
{
    size_t index = 0;
    BISECT(index, matches->kept.count, match_compare(&matches->kept.at[index], place) < 0);
    return index;
}
