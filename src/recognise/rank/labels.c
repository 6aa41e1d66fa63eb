#include "recognise/rank/labels.h"

#include "base/memory.h"

/* A label as short as "B" may be chance, until it comes this often. */
enum { LEAST_TERSE_LABELS = 2 };

/* How much a label says. `## forward ##` may wrap a whole schedule, and "B" may be anything. */
enum weight { WEIGHT_NONE, WEIGHT_PHASE, WEIGHT_TERSE, WEIGHT_MICROBATCH };

struct label_sorts {
    enum weight best_forward;
    enum weight best_backward;
    bool has_overlapped;
    bool believes_terse;
};

static struct draft draft_of(const struct catalog *catalog, const struct named_span *label)
{
    const struct meaning *meaning = named_meaning(catalog, label);
    const struct work *given = &detail_facts(catalog->detail, label->span)->work;
    struct draft draft = {.work = meaning->work,
                          .host = span_interval(label->span),
                          .time = span_interval(label->span),
                          .label = label->span,
                          .traits = meaning->traits,
                          .undoes = UNKNOWN,
                          .kind_from_facts = given->kind != WORK_NONE};
    work_complete(&draft.work, given);
    if (given->microbatch != UNKNOWN) {
        draft.traits &= ~(unsigned)(TRAIT_PHASE | TRAIT_TERSE);
    }
    return draft;
}

static enum weight weight_of(const struct draft *draft, const struct label_sorts *sorts)
{
    if (draft->traits & TRAIT_TERSE) {
        return sorts->believes_terse ? WEIGHT_TERSE : WEIGHT_NONE;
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
    return (counts[WORK_FORWARD] >= LEAST_TERSE_LABELS &&
            counts[WORK_BACKWARD] >= LEAST_TERSE_LABELS) ||
           (counts[WORK_FORWARD] > 0 && numbered >= LEAST_TERSE_LABELS);
}

static struct label_sorts find_sorts(const struct drafts *all)
{
    struct label_sorts sorts = {.believes_terse = believes_terse(all)};
    for (size_t i = 0; i < all->count; i++) {
        enum work_kind kind = all->at[i].work.kind;
        enum weight weight = weight_of(&all->at[i], &sorts);
        enum weight *best = kind == WORK_FORWARD ? &sorts.best_forward : &sorts.best_backward;
        if (kind == WORK_OVERLAPPED) {
            sorts.has_overlapped = true;
        } else if (weight > *best) {
            *best = weight;
        }
    }
    return sorts;
}

/* Overlapped pairs leave the warm-up and cool-down to lesser labels, but not to one that may wrap
 * the whole schedule. */
static bool is_outweighed(const struct draft *draft, const struct label_sorts *sorts)
{
    const bool may_wrap = (draft->traits & (TRAIT_PHASE | TRAIT_PART)) == TRAIT_PHASE;
    return (may_wrap && sorts->has_overlapped) ||
           weight_of(draft, sorts) <
               (draft->work.kind == WORK_FORWARD ? sorts->best_forward : sorts->best_backward);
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
    return (on_same_thread && !inner->kind_from_facts) || is_half ||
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
            work_complete(&outer->work, &draft->work);
        }
        return true;
    }
    if (on_same_thread && continues(draft, outer)) {
        outer->host = outer->time = interval_cover(outer->host, draft->host);
        return true;
    }
    return false;
}

static uint64_t key_of_tags(const struct catalog *catalog, const struct draft *draft)
{
    int64_t step = detail_facts(catalog->detail, draft->label)->step;
    return draft_key(&draft->work, hash_mix(draft->work.kind, (uint64_t)step));
}

/* Monarch tags every operator with its work. Only then are neighbours the same item. */
static bool tags_operators(const struct catalog *catalog, const struct drafts *drafts)
{
    for (size_t i = 1; i < drafts->count; i++) {
        const struct draft *draft = &drafts->at[i];
        if (draft->kind_from_facts && draft->work.microbatch != UNKNOWN &&
            may_be_same(&draft->work, &draft[-1].work) &&
            key_of_tags(catalog, draft) == key_of_tags(catalog, &draft[-1])) {
            return true;
        }
    }
    return false;
}

/* Makes one item of each unbroken series of tagged operators, with the gaps as its waits. Operators
 * of no length count only for work that has no others. */
static void join_tagged(struct catalog *catalog, struct drafts *drafts)
{
    struct map seen = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        if (interval_length(drafts->at[i].host) > 0) {
            map_put(&seen, key_of_tags(catalog, &drafts->at[i]), i);
        }
    }
    struct draft *last = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft draft = drafts->at[i];
        const uint64_t key = key_of_tags(catalog, &draft);
        if (interval_length(draft.host) == 0) {
            if (map_get(&seen, key) == MAP_ABSENT) {
                map_put(&seen, key, i);
                drafts->at[kept++] = draft;
            }
        } else if (last != NULL && draft.kind_from_facts && key == key_of_tags(catalog, last)) {
            intervals_add(&catalog->waiting,
                          (struct interval){last->host.end_ns, draft.host.start_ns});
            last->host = last->time = interval_cover(last->host, draft.host);
        } else {
            last = &drafts->at[kept++];
            *last = draft;
        }
    }
    drafts->count = kept;
    /* A collective between two operators is part of their item, as it is inside a label. */
    struct intervals collectives = {0};
    for (size_t i = 0; i < catalog->communication.count; i++) {
        const struct span *span = catalog->communication.at[i].span;
        if (span->span_class == CLASS_COLLECTIVE) {
            intervals_add(&collectives, span_interval(span));
        }
    }
    intervals_merge(&collectives);
    intervals_merge(&catalog->waiting);
    intervals_remove(&catalog->waiting, &collectives);
    VECTOR_FREE(&collectives);
    map_free(&seen);
}

struct drafts labels_find_items(struct catalog *catalog)
{
    struct drafts drafts = {0};
    if (catalog->labels.count == 0) {
        return drafts;
    }
    VECTOR_SORT(&catalog->labels, named_compare);
    VECTOR_RESERVE(&drafts, catalog->labels.count);
    for (size_t i = 0; i < catalog->labels.count; i++) {
        drafts.at[drafts.count++] = draft_of(catalog, &catalog->labels.at[i]);
    }
    if (catalog->rank->kind == RANK_WORKER) {
        return drafts;
    }
    bool is_tagged = tags_operators(catalog, &drafts);
    const struct label_sorts sorts = find_sorts(&drafts);

    /* For each thread, one past the index of its latest item. */
    size_t *latest = memory_alloc(catalog->detail->tracks.count, sizeof *latest);
    size_t kept = 0;
    for (size_t i = 0; i < drafts.count; i++) {
        const struct draft draft = drafts.at[i];
        if (weight_of(&draft, &sorts) == WEIGHT_NONE) {
            catalog->labels.at[i].span->span_class = CLASS_OTHER;
            continue;
        }
        size_t *own = &latest[catalog->labels.at[i].track];
        if (is_outweighed(&draft, &sorts) ||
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
        join_tagged(catalog, &drafts);
    }
    return drafts;
}
