#include "link/align.h"

#include "base/memory.h"
#include "model/work.h"

/* How many entries, on both sides together, are skipped to find the two in step again. */
#define MOST_SKIPPED 64
/* How many names in a row must then agree. */
#define AGREEING_RUN 3
/* How many threads are tried for one whose counterpart does not fit. */
#define MOST_CANDIDATES 32

/* The entries of one thread. */
struct series {
    const struct entry *at;
    size_t count;
    bool taken;
};

struct threads {
    VECTOR_FIELDS(struct series);
};

/* Where among a thread's operators a thread's nodes begin. */
struct fit {
    size_t start;
    size_t length; /* how many names agree from there */
    bool confirmed;
    bool ambiguous;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return a->thread != b->thread       ? COMPARE(a->thread, b->thread)
           : a->position != b->position ? COMPARE(a->position, b->position)
                                        : COMPARE(a->tie_break, b->tie_break);
}

static int compare_first_appearance(const void *left, const void *right)
{
    return COMPARE(((const struct series *)left)->at->position,
                   ((const struct series *)right)->at->position);
}

static struct threads split_threads(struct entries *entries)
{
    VECTOR_SORT(entries, compare_entries);
    struct threads threads = {0};
    for (size_t i = 0; i < entries->count; i++) {
        if (i == 0 || entries->at[i].thread != entries->at[i - 1].thread) {
            VECTOR_PUSH(&threads, (struct series){.at = &entries->at[i]});
        }
        VECTOR_LAST(&threads).count++;
    }
    VECTOR_SORT(&threads, compare_first_appearance);
    return threads;
}

/* One step of Knuth, Morris and Pratt: how much of `nodes` is matched after one more name. */
static size_t extend(const struct series *nodes, const size_t *borders, size_t matched,
                     name_id name)
{
    while (matched > 0 && (matched == nodes->count || nodes->at[matched].name != name)) {
        matched = borders[matched - 1];
    }
    return matched + (nodes->at[matched].name == name);
}

static size_t *find_borders(const struct series *nodes)
{
    size_t *borders = memory_alloc(nodes->count, sizeof *borders);
    for (size_t i = 1; i < nodes->count; i++) {
        borders[i] = extend(nodes, borders, borders[i - 1], nodes->at[i].name);
    }
    return borders;
}

/* The Kineto trace may cover many iterations that look alike. `numbered` is the first node with a
 * sequence number, which picks among them. */
static struct fit find_fit(const struct series *nodes, const size_t *borders, size_t numbered,
                           const struct series *operators)
{
    struct fit best = {0};
    size_t matched = 0;
    for (size_t i = 0; i < operators->count; i++) {
        matched = extend(nodes, borders, matched, operators->at[i].name);
        const size_t start = i + 1 - matched;
        const bool confirmed =
            numbered < matched &&
            nodes->at[numbered].sequence_number == operators->at[start + numbered].sequence_number;
        if (confirmed > best.confirmed || (confirmed == best.confirmed && matched > best.length)) {
            best = (struct fit){start, matched, confirmed, false};
        } else if (!best.confirmed && matched > 0 && matched == best.length) {
            best.ambiguous = true;
        }
    }
    return best;
}

static bool agree_from(const struct series *nodes, size_t n, const struct series *operators,
                       size_t o)
{
    size_t run = 0;
    while (run < AGREEING_RUN && n + run < nodes->count && o + run < operators->count &&
           nodes->at[n + run].name == operators->at[o + run].name) {
        run++;
    }
    return run == AGREEING_RUN || (run > 0 && n + run == nodes->count);
}

/* Steps over the fewest entries that bring the two sides in step. */
static bool skip_difference(const struct series *nodes, size_t *n, const struct series *operators,
                            size_t *o)
{
    for (size_t total = 1; total <= MOST_SKIPPED; total++) {
        for (size_t skipped = 0; skipped <= total; skipped++) {
            if (agree_from(nodes, *n + skipped, operators, *o + total - skipped)) {
                *n += skipped;
                *o += total - skipped;
                return true;
            }
        }
    }
    return false;
}

static size_t join_series(const struct series *nodes, const struct series *operators, size_t start,
                          uint32_t *partners)
{
    size_t joined = 0;
    size_t n = 0;
    size_t o = start;
    while (
        n < nodes->count && o < operators->count &&
        (nodes->at[n].name == operators->at[o].name || skip_difference(nodes, &n, operators, &o))) {
        partners[nodes->at[n++].index] = operators->at[o++].index;
        joined++;
    }
    return joined;
}

/* Threads pair in order of first appearance, unless the names fit another better. */
static struct series *choose_thread(const struct series *nodes, struct series *candidates,
                                    size_t count, struct fit *best)
{
    size_t *borders = find_borders(nodes);
    size_t numbered = 0;
    while (numbered < nodes->count && nodes->at[numbered].sequence_number == UNKNOWN) {
        numbered++;
    }
    struct series *chosen = NULL;
    for (size_t i = 0; i < count && i < MOST_CANDIDATES && best->length < nodes->count; i++) {
        if (!candidates[i].taken) {
            const struct fit fit = find_fit(nodes, borders, numbered, &candidates[i]);
            if (chosen == NULL || fit.length > best->length) {
                chosen = &candidates[i];
                *best = fit;
            }
        }
    }
    free(borders);
    return chosen;
}

struct alignment align_threads(struct entries *nodes, struct entries *operators, uint32_t *partners)
{
    struct threads ours = split_threads(nodes);
    struct threads theirs = split_threads(operators);
    struct alignment alignment = {0};
    size_t first_free = 0;
    for (size_t i = 0; i < ours.count && first_free < theirs.count; i++) {
        struct fit fit = {0};
        struct series *chosen =
            choose_thread(&ours.at[i], theirs.at + first_free, theirs.count - first_free, &fit);
        const size_t joined = join_series(&ours.at[i], chosen, fit.start, partners);
        chosen->taken = joined > 0;
        alignment.joined += joined;
        alignment.ambiguous = alignment.ambiguous || fit.ambiguous;
        while (first_free < theirs.count && theirs.at[first_free].taken) {
            first_free++;
        }
    }
    VECTOR_FREE(&ours);
    VECTOR_FREE(&theirs);
    return alignment;
}
