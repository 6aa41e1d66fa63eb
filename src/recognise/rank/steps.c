#include "recognise/rank/steps.h"

#include "base/quantity.h"

static void add_edge(struct step_map *map, int64_t start_ns, int64_t number)
{
    VECTOR_PUSH(&map->edges, (struct step_edge){start_ns, number, 0});
}

static int compare_edges(const void *a, const void *b)
{
    return COMPARE(((const struct step_edge *)a)->start_ns,
                   ((const struct step_edge *)b)->start_ns);
}

/* A recording that begins or ends inside a step lacks that step's marker. Where the markers hold
 * all the work among them, work before the first or after the last is therefore another step's. */
static void add_cut_steps(struct step_map *map, const struct intervals *marked,
                          const struct drafts *drafts)
{
    bool before = false;
    bool inside = false;
    bool after = false;
    for (size_t i = 0; i < drafts->count; i++) {
        const struct interval host = drafts->at[i].host;
        if (host.end_ns <= marked->at[0].start_ns) {
            before = true;
        } else if (host.start_ns >= VECTOR_LAST(marked).end_ns) {
            after = true;
        } else if (intervals_at(marked, host.start_ns) != NULL) {
            inside = true;
        } else {
            return;
        }
    }
    if (inside && after && VECTOR_LAST(&map->edges).number < INT64_MAX) {
        add_edge(map, VECTOR_LAST(marked).end_ns, VECTOR_LAST(&map->edges).number + 1);
    }
    if (inside && before && map->edges.at[0].number > 0) {
        add_edge(map, INT64_MIN, map->edges.at[0].number - 1);
        VECTOR_SORT(&map->edges, compare_edges);
    }
}

/* The user's markers replace all others. Those without numbers count from zero. */
static void add_markers(struct step_map *map, struct catalog *catalog, const struct drafts *drafts)
{
    struct intervals marked = {0};
    unsigned wanted = 0;
    for (size_t i = 0; i < catalog->markers.count; i++) {
        wanted |= named_meaning(catalog, &catalog->markers.at[i])->traits & TRAIT_USERS;
    }
    VECTOR_SORT(&catalog->markers, named_compare);
    int64_t covered_until_ns = INT64_MIN;
    for (size_t i = 0; i < catalog->markers.count; i++) {
        const struct span *marker = catalog->markers.at[i].span;
        const struct meaning *meaning = named_meaning(catalog, &catalog->markers.at[i]);
        int64_t number =
            meaning->step != UNKNOWN ? meaning->step : detail_facts(catalog->detail, marker)->step;
        bool is_nested = number == UNKNOWN && span_end_ns(marker) <= covered_until_ns;
        if ((meaning->traits & TRAIT_USERS) == wanted && !is_nested) {
            add_edge(map, marker->start_ns, number != UNKNOWN ? number : (int64_t)map->edges.count);
            covered_until_ns = span_end_ns(marker);
            intervals_add(&marked, span_interval(marker));
        }
    }
    intervals_merge(&marked);
    if (map->edges.count > 0 && marked.count > 0) {
        add_cut_steps(map, &marked, drafts);
    }
    VECTOR_FREE(&marked);
}

static void add_step_facts(struct step_map *map, struct map *seen, const struct spans *spans)
{
    int64_t last = UNKNOWN;
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *span = &spans->at[i];
        int64_t number =
            span_facts(span) != 0 ? detail_facts(map->rank->detail, span)->step : UNKNOWN;
        if (number == UNKNOWN || number == last) {
            continue;
        }
        last = number;
        size_t index = map_number(seen, (uint64_t)number);
        if (index >= map->edges.count) {
            add_edge(map, span->start_ns, number);
        } else if (span->start_ns < map->edges.at[index].start_ns) {
            map->edges.at[index].start_ns = span->start_ns;
        }
    }
}

/* A step begins with the first span that names it. */
static void add_arguments(struct step_map *map, const struct detail *detail)
{
    for (size_t i = 0; i < detail->facts.count && !map->from_facts; i++) {
        map->from_facts = detail->facts.at[i].step != UNKNOWN;
    }
    struct map seen = {0};
    for (size_t i = 0; map->from_facts && i < detail->tracks.count; i++) {
        add_step_facts(map, &seen, &detail->tracks.at[i].spans);
        add_step_facts(map, &seen, &detail->tracks.at[i].marks);
    }
    map_free(&seen);
    VECTOR_SORT(&map->edges, compare_edges);
}

/* Walks along what lies between consecutive items. */
struct gap_walk {
    const struct catalog *catalog;
    const struct call_list *calls;
    size_t next_optimizer;
    size_t next_call;
    bool has_optimizer;
    int64_t step_start_ns; /* if a step begins here: after the optimizer, or with its receive */
};

static void enter_gap(struct gap_walk *walk, struct interval gap)
{
    walk->has_optimizer = false;
    walk->step_start_ns = gap.end_ns;
    for (; walk->next_call < walk->calls->count; walk->next_call++) {
        const struct call *call = &walk->calls->at[walk->next_call].call;
        if (call->posted_ns >= gap.end_ns) {
            break;
        }
        if (call->kind == CALL_RECEIVE && call->posted_ns >= gap.start_ns) {
            walk->step_start_ns = quantity_min(walk->step_start_ns, call->posted_ns);
        }
    }
    const struct named_spans *optimizers = &walk->catalog->optimizers;
    for (; walk->next_optimizer < optimizers->count; walk->next_optimizer++) {
        const struct named_span *optimizer = &optimizers->at[walk->next_optimizer];
        if (optimizer->span->start_ns >= gap.end_ns) {
            break;
        }
        if (optimizer->span->start_ns >= gap.start_ns &&
            !(named_meaning(walk->catalog, optimizer)->traits & TRAIT_PART)) {
            walk->has_optimizer = true;
            walk->step_start_ns = quantity_min(span_end_ns(optimizer->span), gap.end_ns);
        }
    }
}

static uint64_t key_of(const struct draft *draft)
{
    name_id name = draft->traits & TRAIT_SERIAL ? draft->label->name : NAME_EMPTY;
    return draft_key(&draft->work, map_key(name, draft->work.kind));
}

static void add_repeats(struct step_map *map, struct catalog *catalog, const struct drafts *drafts,
                        const struct call_list *calls, bool is_pipeline)
{
    VECTOR_SORT(&catalog->optimizers, named_compare);
    struct gap_walk walk = {.catalog = catalog, .calls = calls};
    struct map last_steps = {0};
    map_reserve(&last_steps, drafts->count);
    size_t step = 0;
    add_edge(map, INT64_MIN, 0);
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft *draft = &drafts->at[i];
        int64_t free_from_ns = i > 0 ? draft[-1].host.end_ns : INT64_MAX;
        enter_gap(&walk, (struct interval){free_from_ns, draft->host.start_ns});
        bool is_numbered = draft->work.microbatch != UNKNOWN || (draft->traits & TRAIT_SERIAL);
        uint64_t key = key_of(draft);
        const bool begins_graph = draft->in_graph && draft->host.start_ns >= free_from_ns;
        if (is_numbered ? map_get(&last_steps, key) == step
                        : is_pipeline && (walk.has_optimizer || begins_graph)) {
            add_edge(map, walk.step_start_ns, (int64_t)++step);
        }
        if (is_numbered) {
            map_put(&last_steps, key, step);
        }
    }
    map_free(&last_steps);
}

static size_t index_of_number(const struct rank *rank, int64_t number)
{
    return (size_t)(rank_find_step(rank, number) - rank->steps.at);
}

/* Adds them in rising order, which moves nothing. */
static void make_steps(struct step_map *map, struct rank *rank)
{
    VECTOR(int64_t) numbers = {0};
    for (size_t i = 0; i < map->edges.count; i++) {
        VECTOR_PUSH(&numbers, map->edges.at[i].number);
    }
    VECTOR_SORT(&numbers, vector_compare_int64);
    for (size_t i = 0; i < numbers.count; i++) {
        rank_ensure_step(rank, numbers.at[i]);
    }
    VECTOR_FREE(&numbers);
    for (size_t i = 0; i < map->edges.count; i++) {
        map->edges.at[i].step = index_of_number(rank, map->edges.at[i].number);
    }
    map->edges.at[0].start_ns = INT64_MIN;
}

struct step_map steps_find(struct catalog *catalog, struct drafts *drafts,
                           const struct call_list *calls, bool is_pipeline)
{
    struct step_map map = {.rank = catalog->rank};
    add_markers(&map, catalog, drafts);
    if (map.edges.count == 0) {
        add_arguments(&map, catalog->detail);
    }
    if (map.edges.count == 0 && catalog->rank->kind == RANK_WORKER) {
        add_edge(&map, INT64_MIN, 0);
    }
    if (map.edges.count == 0) {
        add_repeats(&map, catalog, drafts, calls, is_pipeline);
    }
    make_steps(&map, catalog->rank);
    for (size_t i = 0; i < drafts->count; i++) {
        struct draft *draft = &drafts->at[i];
        draft->step = steps_index(&map, draft->label, draft->host.start_ns);
    }
    return map;
}

size_t steps_look_up(struct step_map *map, const struct span *span, int64_t host_ns)
{
    if (map->from_facts && span != NULL && span_facts(span) != 0) {
        int64_t number = detail_facts(map->rank->detail, span)->step;
        if (number != UNKNOWN) {
            return index_of_number(map->rank, number);
        }
    }
    size_t index = 1;
    BISECT(index, map->edges.count, map->edges.at[index].start_ns <= host_ns);
    map->current.start_ns = map->edges.at[index - 1].start_ns;
    map->current.end_ns = index < map->edges.count ? map->edges.at[index].start_ns : INT64_MAX;
    map->current_step = map->edges.at[index - 1].step;
    return map->current_step;
}
