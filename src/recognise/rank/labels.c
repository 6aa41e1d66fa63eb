#include "recognise/rank/labels.h"

#include "base/memory.h"

/* How much a label says. `## forward ##` may wrap a whole schedule, and "B" may be anything. */
enum weight { WEIGHT_NONE, WEIGHT_PHASE, WEIGHT_TERSE, WEIGHT_MICROBATCH };

struct census {
    enum weight best_forward;
    enum weight best_backward;
    bool has_overlapped;
    bool believes_terse;
};

static struct draft draft_of(const struct survey *survey, const struct sighting *label)
{
    const struct meaning *meaning = sighting_meaning(survey, label);
    const struct work *stated = &detail_facts(survey->detail, label->span)->work;
    struct draft draft = {.work = meaning->work,
                          .host = span_interval(label->span),
                          .time = span_interval(label->span),
                          .label = label->span,
                          .traits = meaning->traits,
                          .is_stated = stated->kind != WORK_NONE};
    survey_complete_work(&draft.work, stated);
    if (stated->microbatch != UNKNOWN) {
        draft.traits &= ~(unsigned)(TRAIT_PHASE | TRAIT_TERSE);
    }
    return draft;
}

static enum weight weight_of(const struct draft *draft, const struct census *census)
{
    if (draft->traits & TRAIT_TERSE) {
        return census->believes_terse ? WEIGHT_TERSE : WEIGHT_NONE;
    }
    return draft->traits & TRAIT_PHASE ? WEIGHT_PHASE : WEIGHT_MICROBATCH;
}

/* Bare letters are believed when forwards and backwards both recur, numbered ones sooner. */
static bool believes_terse(const struct drafts *all)
{
    size_t counts[WORK_KIND_COUNT] = {0};
    size_t numbered = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (all->at[i].traits & TRAIT_TERSE) {
            counts[all->at[i].work.kind]++;
            numbered += all->at[i].work.microbatch != UNKNOWN;
        }
    }
    return (counts[WORK_FORWARD] >= 2 && counts[WORK_BACKWARD] >= 2) ||
           (counts[WORK_FORWARD] >= 1 && numbered >= 2);
}

static struct census take_census(const struct drafts *all)
{
    struct census census = {.believes_terse = believes_terse(all)};
    for (size_t i = 0; i < all->count; i++) {
        enum work_kind kind = all->at[i].work.kind;
        enum weight weight = weight_of(&all->at[i], &census);
        enum weight *best = kind == WORK_FORWARD ? &census.best_forward : &census.best_backward;
        if (kind == WORK_OVERLAPPED) {
            census.has_overlapped = true;
        } else if (weight > *best) {
            *best = weight;
        }
    }
    return census;
}

/* Overlapped pairs leave the warm-up and cool-down to lesser labels, but not to one that may wrap
 * the whole schedule. */
static bool is_outweighed(const struct draft *draft, const struct census *census)
{
    const bool may_wrap = (draft->traits & (TRAIT_PHASE | TRAIT_PART)) == TRAIT_PHASE;
    return (may_wrap && census->has_overlapped) ||
           weight_of(draft, census) <
               (draft->work.kind == WORK_FORWARD ? census->best_forward : census->best_backward);
}

static bool may_be_same(const struct work *a, const struct work *b)
{
    return a->kind == b->kind && !known_to_differ(a->stage, b->stage) &&
           !known_to_differ(a->chunk, b->chunk) && !known_to_differ(a->microbatch, b->microbatch);
}

/* On another thread, or where facts make it an item, a label may run at the same time by chance. */
static bool is_nested(const struct draft *inner, const struct draft *outer, bool on_same_thread)
{
    if (inner->host.start_ns >= outer->host.end_ns || inner->host.end_ns > outer->host.end_ns) {
        return false;
    }
    const bool is_half =
        outer->work.kind == WORK_OVERLAPPED && (inner->traits & (TRAIT_PART | TRAIT_TERSE));
    return (on_same_thread && !inner->is_stated) || is_half ||
           may_be_same(&inner->work, &outer->work);
}

/* A recomputation and its backward, or the parts of a split sequence, are one item. */
static bool continues(const struct draft *next, const struct draft *last)
{
    return (next->traits & last->traits & TRAIT_SERIAL) && next->work.microbatch != UNKNOWN &&
           next->label->name != last->label->name && may_be_same(&next->work, &last->work);
}

/* True if `draft` is no item of its own, having given `outer` what it knows. */
static bool absorb(struct draft *outer, const struct draft *draft, bool on_same_thread)
{
    if (is_nested(draft, outer, on_same_thread)) {
        if (may_be_same(&draft->work, &outer->work)) {
            survey_complete_work(&outer->work, &draft->work);
        }
        return true;
    }
    if (on_same_thread && continues(draft, outer)) {
        outer->host = outer->time = interval_cover(outer->host, draft->host);
        return true;
    }
    return false;
}

static uint64_t key_of_stated(const struct survey *survey, const struct draft *draft)
{
    int64_t step = detail_facts(survey->detail, draft->label)->step;
    return draft_key(&draft->work, hash_mix(draft->work.kind, (uint64_t)step));
}

/* Monarch tags every operator with its work. Only then are neighbours the same piece of it. */
static bool tags_operators(const struct survey *survey, const struct drafts *drafts)
{
    for (size_t i = 1; i < drafts->count; i++) {
        const struct draft *draft = &drafts->at[i];
        if (draft->is_stated && draft->work.microbatch != UNKNOWN &&
            may_be_same(&draft->work, &draft[-1].work) &&
            key_of_stated(survey, draft) == key_of_stated(survey, &draft[-1])) {
            return true;
        }
    }
    return false;
}

/* Makes one item of each unbroken series of tagged operators, with the gaps as its waits. Operators
 * of no length count only for work that has no others. */
static void join_tagged(struct survey *survey, struct drafts *drafts)
{
    struct map seen = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        if (interval_length(drafts->at[i].host) > 0) {
            map_put(&seen, key_of_stated(survey, &drafts->at[i]), i);
        }
    }
    struct draft *last = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft draft = drafts->at[i];
        const uint64_t key = key_of_stated(survey, &draft);
        if (interval_length(draft.host) == 0) {
            if (map_get(&seen, key) == MAP_ABSENT) {
                map_put(&seen, key, i);
                drafts->at[kept++] = draft;
            }
        } else if (last != NULL && draft.is_stated && key == key_of_stated(survey, last)) {
            intervals_add(&survey->waiting,
                          (struct interval){last->host.end_ns, draft.host.start_ns});
            last->host = last->time = interval_cover(last->host, draft.host);
        } else {
            last = &drafts->at[kept++];
            *last = draft;
        }
    }
    drafts->count = kept;
    intervals_merge(&survey->waiting);
    map_free(&seen);
}

struct drafts labels_find_items(struct survey *survey)
{
    struct drafts drafts = {0};
    if (survey->labels.count == 0) {
        return drafts;
    }
    VECTOR_SORT(&survey->labels, sighting_compare);
    VECTOR_RESERVE(&drafts, survey->labels.count);
    for (size_t i = 0; i < survey->labels.count; i++) {
        drafts.at[drafts.count++] = draft_of(survey, &survey->labels.at[i]);
    }
    if (survey->rank->kind == RANK_WORKER) {
        return drafts;
    }
    bool is_tagged = tags_operators(survey, &drafts);
    const struct census census = take_census(&drafts);

    /* For each thread, one past the index of its latest item. */
    size_t *latest = memory_alloc(survey->detail->tracks.count, sizeof *latest);
    size_t kept = 0;
    for (size_t i = 0; i < drafts.count; i++) {
        const struct draft draft = drafts.at[i];
        if (weight_of(&draft, &census) == WEIGHT_NONE) {
            survey->labels.at[i].span->span_class = CLASS_OTHER;
            continue;
        }
        size_t *own = &latest[survey->labels.at[i].track];
        if (is_outweighed(&draft, &census) ||
            (*own > 0 && absorb(&drafts.at[*own - 1], &draft, true)) ||
            (kept > 0 && kept != *own && absorb(&drafts.at[kept - 1], &draft, false))) {
            continue;
        }
        drafts.at[kept++] = draft;
        *own = kept;
    }
    drafts.count = kept;
    free(latest);
    if (is_tagged) {
        join_tagged(survey, &drafts);
    }
    return drafts;
}
