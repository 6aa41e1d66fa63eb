/* Each tie between two ranks gives an estimate. The surest ones that join the ranks form a forest,
 * and offsets add up along it from each tree's lowest rank. */
#include "recognise/match/clocks.h"

#include "base/memory.h"
#include "recognise/match/clock_evidence.h"

/* How far apart two ends of one call are stamped, at best. */
#define DEVICE_STAMP_NS (10 * NS_PER_US)
#define HOST_STAMP_NS (500 * NS_PER_US)

/* Rounds of nudging offsets into the bounds of ties that the forest leaves out. */
#define NUDGE_ROUNDS 8

struct estimate {
    const struct clock_tie *tie;
    int64_t offset_ns;
    int64_t uncertainty_ns;
    bool broken; /* the ranks cannot stay as they are */
    bool weak;   /* a single bound, or guessed members */
};

struct clock {
    size_t root; /* the lowest rank of its tree */
    VECTOR(const struct estimate *) branches;
    bool reached;
    bool moves; /* of a root: its tree has a broken tie */
    int64_t offset_ns;
    int64_t uncertainty_ns;
};

struct solver {
    struct job *job;
    VECTOR(struct estimate) estimates;
    struct clock *clocks;
    bool contradicted; /* some tie has bounds that no offset meets */
};

static int64_t distance(int64_t a, int64_t b)
{
    return quantity_add(quantity_max(a, b), -quantity_min(a, b));
}

static bool is_own(const struct job *job, const struct clock_tie *tie)
{
    return job->ranks.at[tie->a]->time_base == TIME_OWN ||
           job->ranks.at[tie->b]->time_base == TIME_OWN;
}

static bool breaks(const struct clock_tie *tie, int64_t offset_ns)
{
    return quantity_add(offset_ns, CAUSALITY_TOLERANCE_NS) < tie->least_ns ||
           quantity_add(offset_ns, -CAUSALITY_TOLERANCE_NS) > tie->most_ns;
}

/* The median sample, or the first; and the median distance from it. Uses the samples up. */
static void estimate_from_samples(struct clock_tie *tie, bool first, struct estimate *estimate)
{
    estimate->offset_ns = tie->samples.at[0];
    VECTOR_SORT(&tie->samples, vector_compare_int64);
    estimate->offset_ns = first ? estimate->offset_ns : tie->samples.at[tie->samples.count / 2];
    for (size_t i = 0; i < tie->samples.count; i++) {
        tie->samples.at[i] = distance(tie->samples.at[i], estimate->offset_ns);
    }
    VECTOR_SORT(&tie->samples, vector_compare_int64);
    estimate->uncertainty_ns = quantity_add(tie->samples.at[tie->samples.count / 2],
                                            tie->from_hosts ? HOST_STAMP_NS : DEVICE_STAMP_NS);
}

/* False if the tie is of no use. */
static bool estimate_tie(struct solver *solver, struct clock_tie *tie, struct estimate *estimate)
{
    const bool own = is_own(solver->job, tie);
    const bool sampled = tie->samples.count > 0;
    const bool bounded = tie->least_ns != INT64_MIN && tie->most_ns != INT64_MAX;
    const int64_t half_width_ns = bounded ? tie->most_ns / 2 - tie->least_ns / 2 : INT64_MAX;
    *estimate = (struct estimate){.tie = tie,
                                  .uncertainty_ns = INT64_MAX,
                                  .broken = breaks(tie, 0) || (own && sampled),
                                  .weak = tie->guessed || (!sampled && !bounded)};
    if (sampled) {
        estimate_from_samples(tie, own, estimate);
    }
    if (half_width_ns < -CAUSALITY_TOLERANCE_NS) {
        /* Clocks that drift, or work that is not what it seems. Only a clear offset is believed. */
        estimate->uncertainty_ns = quantity_max(estimate->uncertainty_ns, -half_width_ns);
        estimate->broken =
            sampled && (own || distance(estimate->offset_ns, 0) / 2 > estimate->uncertainty_ns);
        solver->contradicted |= !tie->guessed;
        return estimate->broken || (sampled && !tie->guessed);
    }
    if (half_width_ns < estimate->uncertainty_ns) {
        estimate->offset_ns = tie->least_ns + half_width_ns;
        estimate->uncertainty_ns = distance(half_width_ns, 0);
        return true;
    }
    estimate->offset_ns =
        quantity_min(quantity_max(estimate->offset_ns, tie->least_ns), tie->most_ns);
    if (!sampled) {
        estimate->uncertainty_ns =
            quantity_max(distance(estimate->offset_ns, 0), CAUSALITY_TOLERANCE_NS);
    }
    return true;
}

static int compare_estimates(const void *a, const void *b)
{
    const struct estimate *left = a;
    const struct estimate *right = b;
    return left->weak != right->weak ? COMPARE(left->weak, right->weak)
                                     : COMPARE(left->uncertainty_ns, right->uncertainty_ns);
}

static size_t root_of(struct clock *clocks, size_t index)
{
    while (clocks[index].root != index) {
        clocks[index].root = clocks[clocks[index].root].root;
        index = clocks[index].root;
    }
    return index;
}

static void grow_forest(struct solver *solver)
{
    struct clock *clocks = solver->clocks;
    VECTOR_SORT(&solver->estimates, compare_estimates);
    for (size_t i = 0; i < solver->estimates.count; i++) {
        const struct estimate *estimate = &solver->estimates.at[i];
        const size_t a = root_of(clocks, estimate->tie->a);
        const size_t b = root_of(clocks, estimate->tie->b);
        struct clock *root = &clocks[a < b ? a : b];
        if (a != b) {
            clocks[a < b ? b : a].root = root->root;
            root->moves = clocks[a].moves || clocks[b].moves;
            VECTOR_PUSH(&clocks[estimate->tie->a].branches, estimate);
            VECTOR_PUSH(&clocks[estimate->tie->b].branches, estimate);
        }
        /* A guess may join what nothing else does, but it does not overrule what is known. */
        root->moves |= estimate->broken && (a != b || !estimate->tie->guessed);
    }
}

static void walk_tree(struct clock *clocks, size_t root)
{
    VECTOR(size_t) pending = {0};
    VECTOR_PUSH(&pending, root);
    clocks[root].reached = true;
    while (pending.count > 0) {
        const size_t index = pending.at[--pending.count];
        const struct clock *clock = &clocks[index];
        for (size_t i = 0; i < clock->branches.count; i++) {
            const struct estimate *estimate = clock->branches.at[i];
            const bool onward = estimate->tie->a == index;
            const size_t other = onward ? estimate->tie->b : estimate->tie->a;
            if (!clocks[other].reached) {
                clocks[other].reached = true;
                clocks[other].offset_ns = quantity_add(
                    clock->offset_ns, onward ? estimate->offset_ns : -estimate->offset_ns);
                clocks[other].offset_ns = quantity_min(
                    quantity_max(clocks[other].offset_ns, -TIME_LIMIT_NS), TIME_LIMIT_NS);
                clocks[other].uncertainty_ns =
                    quantity_add(clock->uncertainty_ns, estimate->uncertainty_ns);
                VECTOR_PUSH(&pending, other);
            }
        }
    }
    VECTOR_FREE(&pending);
}

/* Moves the higher rank of each tie into its bounds, but never beyond its own uncertainty. */
static bool nudge(const struct solver *solver)
{
    bool moved = false;
    for (size_t i = 0; i < solver->estimates.count; i++) {
        const struct clock_tie *tie = solver->estimates.at[i].tie;
        struct clock *clock = &solver->clocks[tie->b];
        const int64_t now_ns = clock->offset_ns - solver->clocks[tie->a].offset_ns;
        const int64_t wanted_ns = quantity_min(quantity_max(now_ns, tie->least_ns), tie->most_ns);
        if (clock->reached && !tie->guessed && tie->least_ns <= tie->most_ns &&
            wanted_ns != now_ns &&
            distance(wanted_ns, now_ns) <= quantity_min(clock->uncertainty_ns, NS_PER_S)) {
            clock->offset_ns += wanted_ns - now_ns;
            moved = true;
        }
    }
    return moved;
}

/* Whether the offsets keep every time in range and leave no more ties broken than there were. */
static bool offsets_help(const struct solver *solver)
{
    for (size_t i = 0; i < solver->job->ranks.count; i++) {
        const struct interval extent = solver->job->ranks.at[i]->extent;
        const int64_t offset_ns = solver->clocks[i].offset_ns;
        if (quantity_add(extent.start_ns, offset_ns) < -TIME_LIMIT_NS ||
            quantity_add(extent.end_ns, offset_ns) > TIME_LIMIT_NS) {
            return false;
        }
    }
    int64_t mended = 0;
    for (size_t i = 0; i < solver->estimates.count; i++) {
        const struct clock_tie *tie = solver->estimates.at[i].tie;
        const int64_t offset_ns =
            quantity_add(solver->clocks[tie->b].offset_ns, -solver->clocks[tie->a].offset_ns);
        mended += breaks(tie, 0) - breaks(tie, offset_ns);
    }
    return mended >= 0;
}

/* True if any rank should move. */
static bool solve(struct solver *solver, struct clock_ties *ties)
{
    for (size_t i = 0; i < ties->list.count; i++) {
        struct estimate estimate;
        if (estimate_tie(solver, &ties->list.at[i], &estimate)) {
            VECTOR_PUSH(&solver->estimates, estimate);
        }
    }
    grow_forest(solver);
    bool moves = false;
    for (size_t i = 0; i < solver->job->ranks.count; i++) {
        if (solver->clocks[i].root == i && solver->clocks[i].moves) {
            walk_tree(solver->clocks, i);
            moves = true;
        }
    }
    for (int round = 0; moves && round < NUDGE_ROUNDS && nudge(solver); round++) {
    }
    if (moves && !offsets_help(solver)) {
        solver->contradicted = true;
        return false;
    }
    return moves;
}

static void apply(const struct solver *solver, bool own)
{
    struct job *job = solver->job;
    const struct rank *furthest = job->ranks.at[0];
    size_t moved = 0;
    size_t trees = 0;
    int64_t uncertainty_ns = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job->ranks.at[i];
        rank->clock_offset_ns = solver->clocks[i].offset_ns;
        rank->clock_uncertainty_ns = solver->clocks[i].uncertainty_ns;
        moved += rank->clock_offset_ns != 0;
        trees += solver->clocks[i].root == i;
        uncertainty_ns = quantity_max(uncertainty_ns, rank->clock_uncertainty_ns);
        if (distance(rank->clock_offset_ns, 0) > distance(furthest->clock_offset_ns, 0)) {
            furthest = rank;
        }
    }
    if (own) {
        problems_note(&job->problems,
                      "each rank counts time from its own start; they are lined up on "
                      "their first common collective, which is approximate");
    } else if (moved > 0) {
        problems_note(
            &job->problems,
            "clocks disagree, so %zu rank%s moved: rank %d the most, by %s%s, to within %s; "
            "--align none leaves them",
            moved, moved == 1 ? " is" : "s are", furthest->place.rank,
            furthest->clock_offset_ns > 0 ? "+" : "-",
            quantity_time(distance(furthest->clock_offset_ns, 0)).text,
            quantity_time(uncertainty_ns).text);
    }
    if (trees > 1) {
        problems_note(&job->problems,
                      "the ranks fall into %zu sets with no communication in common, so times "
                      "cannot be compared between the sets",
                      trees);
    }
}

static bool has_own_clocks(const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (job->ranks.at[i]->time_base == TIME_OWN) {
            return true;
        }
    }
    return false;
}

void clocks_correct(const struct meetings *meetings, const struct pipelines *pipelines, bool keep)
{
    struct job *job = meetings->job;
    if (job->ranks.count < 2 || job->nature != JOB_MEASURED) {
        return;
    }
    struct solver solver = {.job = job,
                            .clocks = memory_alloc(job->ranks.count, sizeof(struct clock))};
    for (size_t i = 0; i < job->ranks.count; i++) {
        solver.clocks[i].root = i;
    }
    struct clock_ties ties = clock_evidence_gather(meetings, pipelines);
    const bool own = has_own_clocks(job);
    const bool moves = solve(&solver, &ties);
    if (moves && !keep) {
        apply(&solver, own);
    } else if (own) {
        problems_note(&job->problems,
                      "each rank counts time from its own start, so the ranks do not "
                      "share a clock and their rows do not line up");
    } else if (moves) {
        problems_note(&job->problems, "clocks disagree, but --align none leaves them, so figures "
                                      "that span ranks are off");
    } else if (solver.contradicted) {
        problems_note(&job->problems, "some work starts before its input ends, in a way that no "
                                      "clock offset explains, so no clock is moved");
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        VECTOR_FREE(&solver.clocks[i].branches);
    }
    free(solver.clocks);
    VECTOR_FREE(&solver.estimates);
    clock_evidence_free(&ties);
}
