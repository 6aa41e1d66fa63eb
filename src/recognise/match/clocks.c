/* The order of work and the ends of calls bound or sample the offset between pairs of ranks. The
 * surest pairs that join the ranks form a forest, and offsets add up along it from each tree's
 * lowest rank. */
#include "recognise/match/clocks.h"

#include "base/memory.h"

/* How far apart two ends of one call are stamped, at best. */
#define DEVICE_STAMP_NS (10 * NS_PER_US)
#define HOST_STAMP_NS (500 * NS_PER_US)

/* Rounds of nudging offsets into the bounds of pairs that the forest leaves out. */
#define NUDGE_ROUNDS 8

/* Hosts' clocks are seldom further apart than this, and runs always are. A larger offset is
 * believed only where matched calls all agree on it. */
#define MOST_UNPROVEN_NS (60 * NS_PER_S)

/* A nudge settles small disagreements; a larger one would hide a wrong match. */
#define MOST_NUDGE_NS NS_PER_S

/* Where no offset meets all bounds, one is believed only at this many times its uncertainty. */
#define CLEAR_OFFSET_FACTOR 2

/* How far along a pipeline to look past ranks that are not loaded. */
enum { MOST_STAGES_APART = 64 };

#define ONE_STAGE (INT64_C(1) << 31)

/* About the offset of rank `b` less that of rank `a`, which is the lower index. */
struct clock_pair {
    size_t a;
    size_t b;
    bool guessed;       /* it rests on collectives whose members were guessed */
    bool has_transfers; /* matched ones are among what bounds it */
    bool from_hosts;    /* some sample was timed by a host, which learns of an end late */
    int64_t least_ns;   /* INT64_MIN and INT64_MAX where nothing bounds it */
    int64_t most_ns;
    VECTOR(int64_t) samples; /* from calls that end together, in the order found */
};

struct clock_pairs {
    VECTOR(struct clock_pair) list;
    struct map by_ranks;
};

/* One microbatch going through one stage in one direction. */
struct visit {
    int64_t step;
    int64_t place;    /* its stage times ONE_STAGE, plus its microbatch */
    int64_t due_ns;   /* when it surely had its input */
    int64_t ready_ns; /* the earliest that its output can have left */
};

struct visits {
    VECTOR_FIELDS(struct visit); /* by step, then place */
};

struct rank_visits {
    size_t rank_index;
    struct visits forwards;
    struct visits backwards;
};

static struct clock_pair *pair_of(struct clock_pairs *pairs, size_t one, size_t other, bool guessed)
{
    const size_t a = one < other ? one : other;
    const size_t b = one < other ? other : one;
    const uint64_t key =
        guessed ? map_key((uint32_t)b, (uint32_t)a) : map_key((uint32_t)a, (uint32_t)b);
    const size_t index = map_number(&pairs->by_ranks, key);
    if (index == pairs->list.count) {
        VECTOR_PUSH(
            &pairs->list,
            (struct clock_pair){
                .a = a, .b = b, .guessed = guessed, .least_ns = INT64_MIN, .most_ns = INT64_MAX});
    }
    return &pairs->list.at[index];
}

/* Something at `cause_ns` on the rank at index `cause` precedes `effect_ns` on the pair's other. */
static void bound(struct clock_pair *pair, size_t cause, int64_t cause_ns, int64_t effect_ns)
{
    if (cause == pair->a) {
        pair->least_ns = quantity_max(pair->least_ns, cause_ns - effect_ns);
    } else {
        pair->most_ns = quantity_min(pair->most_ns, effect_ns - cause_ns);
    }
}

static void sample(struct clock_pair *pair, size_t rank_index, const struct call *own,
                   const struct call *other)
{
    const int64_t lead_ns = own->end_ns - other->end_ns;
    VECTOR_PUSH(&pair->samples, rank_index == pair->a ? lead_ns : -lead_ns);
    pair->from_hosts |= !own->on_device || !other->on_device;
}

static int compare_visits(const void *a, const void *b)
{
    const struct visit *left = a;
    const struct visit *right = b;
    return left->step != right->step ? COMPARE(left->step, right->step)
                                     : COMPARE(left->place, right->place);
}

static void list_visits(const struct job *job, size_t index, struct rank_visits *visits)
{
    const struct rank *rank = job->ranks.at[index];
    visits->rank_index = index;
    visits->forwards.count = visits->backwards.count = 0;
    for (size_t i = 0; i < rank->items.count && rank->timing != TIMING_LAUNCHES; i++) {
        const struct work_item *item = &rank->items.at[i];
        /* Either half of an overlapped pair may be done, and sent, long before the pair is. */
        const int64_t ready_ns = item->work.kind == WORK_OVERLAPPED ? item->start_ns : item->end_ns;
        struct transfer halves[2];
        for (size_t j = pipelines_halves(&item->work, halves); j-- > 0;) {
            const struct transfer *half = &halves[j];
            struct visits *list =
                half->direction == WORK_FORWARD ? &visits->forwards : &visits->backwards;
            if (half->from_stage != UNKNOWN && half->microbatch != UNKNOWN) {
                VECTOR_PUSH(list, (struct visit){item->step,
                                                 half->from_stage * ONE_STAGE + half->microbatch,
                                                 pipelines_inputs_due(item), ready_ns});
            }
        }
    }
    VECTOR_SORT(&visits->forwards, compare_visits);
    VECTOR_SORT(&visits->backwards, compare_visits);
}

/* Bounds two clocks by each microbatch that goes from one rank to the other, `stages` further on,
 * which is negative for backwards. */
static void bound_by_visits(struct clock_pairs *pairs, const struct rank_visits *from,
                            const struct rank_visits *to, int32_t stages)
{
    const struct visits *made = stages > 0 ? &from->forwards : &from->backwards;
    const struct visits *used = stages > 0 ? &to->forwards : &to->backwards;
    struct clock_pair *pair = NULL;
    for (size_t i = 0, j = 0; i < made->count && j < used->count;) {
        struct visit arriving = made->at[i];
        arriving.place += stages * ONE_STAGE;
        const int order = compare_visits(&arriving, &used->at[j]);
        if (order == 0) {
            pair = pair != NULL ? pair : pair_of(pairs, from->rank_index, to->rank_index, false);
            bound(pair, from->rank_index, arriving.ready_ns, used->at[j].due_ns);
        }
        i += order < 0;
        j += order >= 0;
    }
}

/* The next rank of a pipeline that is loaded, or SIZE_MAX, and how many stages on it is. However
 * several stages are dealt to each rank, work passes between neighbours in a ring. */
static size_t find_next(const struct pipelines *pipelines, size_t index, int32_t *stages)
{
    const struct rank *rank = pipelines->job->ranks.at[index];
    const int32_t size = pipelines->job->pp_size > 0 ? pipelines->job->pp_size : INT32_MAX;
    const int32_t at = rank->place.pp_rank;
    *stages = 1;
    if (at == UNKNOWN || rank->timing == TIMING_NONE) {
        return SIZE_MAX;
    }
    if (rank->chunks > 1) {
        return pipelines_member(pipelines, index, (at + 1) % size);
    }
    for (; *stages <= MOST_STAGES_APART && at + *stages < size; ++*stages) {
        const size_t next = pipelines_member(pipelines, index, at + *stages);
        if (next != SIZE_MAX) {
            return next;
        }
    }
    return SIZE_MAX;
}

/* Follows each pipeline from rank to rank, so that a rank's visits are listed about once. */
static void gather_items(struct clock_pairs *pairs, const struct pipelines *pipelines)
{
    const struct job *job = pipelines->job;
    bool *done = memory_alloc(job->ranks.count, sizeof *done);
    struct rank_visits both[2] = {0};
    for (size_t first = 0; first < job->ranks.count; first++) {
        for (size_t index = first, turn = 0; !done[index]; turn++) {
            done[index] = true;
            int32_t stages;
            const size_t next = find_next(pipelines, index, &stages);
            if (next == SIZE_MAX || next == index) {
                break;
            }
            struct rank_visits *own = &both[turn % 2];
            struct rank_visits *other = &both[1 - turn % 2];
            if (turn == 0) {
                list_visits(job, index, own);
            }
            list_visits(job, next, other);
            bound_by_visits(pairs, own, other, stages);
            bound_by_visits(pairs, other, own, -stages);
            if (job->ranks.at[index]->chunks > 1) {
                bound_by_visits(pairs, other, own, stages);
                bound_by_visits(pairs, own, other, -stages);
            }
            index = next;
        }
    }
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        VECTOR_FREE(&both[i].forwards);
        VECTOR_FREE(&both[i].backwards);
    }
    free(done);
}

static void gather_transfer(struct clock_pairs *pairs, const struct matches *matches,
                            const struct call_ref *ends)
{
    const struct call *send = matches_call(matches, ends[0]);
    const struct call *receive = matches_call(matches, ends[1]);
    struct clock_pair *pair = pair_of(pairs, (size_t)ends[0].rank, (size_t)ends[1].rank, false);
    pair->has_transfers = true;
    /* A host may stamp the start of a send only after the data has left. */
    const int64_t sent_ns =
        send->on_device ? send->start_ns : quantity_min(send->posted_ns, send->start_ns);
    bound(pair, (size_t)ends[0].rank, sent_ns, receive->end_ns);
    if (!send->open_ended && !receive->open_ended) {
        sample(pair, (size_t)ends[0].rank, send, receive);
    }
}

/* Each member is paired with the first, and the one that ends first with the one that starts last.
 */
static void gather_collective(struct clock_pairs *pairs, const struct matches *matches,
                              const struct match *match)
{
    const struct call_ref *members = &matches->members.at[match->first];
    const size_t head = (size_t)members[0].rank;
    const struct call *first = matches_call(matches, members[0]);
    const bool guessed = match->basis == BASIS_GUESSED_GROUP;
    const bool timed = matches->job->ranks.at[head]->timing != TIMING_NONE;
    const bool barrier = operation_needs_all(first->operation);
    struct call_ref earliest = members[0];
    struct call_ref latest = members[0];
    for (size_t i = 1; i < match->count && (barrier || !timed); i++) {
        const struct call *call = matches_call(matches, members[i]);
        struct clock_pair *pair = pair_of(pairs, head, (size_t)members[i].rank, guessed);
        sample(pair, head, first, call);
        if (timed) {
            bound(pair, head, first->start_ns, call->end_ns);
            bound(pair, (size_t)members[i].rank, call->start_ns, first->end_ns);
            earliest =
                call->end_ns < matches_call(matches, earliest)->end_ns ? members[i] : earliest;
            latest = call->start_ns > matches_call(matches, latest)->start_ns ? members[i] : latest;
        }
    }
    const int64_t start_ns = matches_call(matches, latest)->start_ns;
    const int64_t end_ns = matches_call(matches, earliest)->end_ns;
    if (!guessed && start_ns - end_ns > CAUSALITY_TOLERANCE_NS) {
        bound(pair_of(pairs, (size_t)latest.rank, (size_t)earliest.rank, false),
              (size_t)latest.rank, start_ns, end_ns);
    }
}

/* Amid a pipeline's work, a collective without a group is likely among tensor peers and not among
 * the replicas that were guessed. Once the step's work is done, replicas do call one. */
static bool tells_time(const struct matches *matches, const struct match *match)
{
    const struct call_ref head = matches->members.at[match->first];
    const struct rank *rank = matches->job->ranks.at[head.rank];
    const struct call *call = matches_call(matches, head);
    if (match->basis > BASIS_GUESSED_GROUP || rank->time_base == TIME_ORDER) {
        return false;
    }
    if (match->is_transfer) {
        const struct call_ref receiver = matches->members.at[match->first + 1];
        return rank->timing != TIMING_NONE &&
               matches->job->ranks.at[receiver.rank]->timing != TIMING_LAUNCHES;
    }
    return !call->open_ended &&
           (match->basis == BASIS_SURE || !matches_is_amid_work(matches->job, rank, call));
}

/* Linear in items and calls. */
static struct clock_pairs gather_pairs(const struct matches *matches,
                                       const struct pipelines *pipelines)
{
    struct clock_pairs pairs = {0};
    if (matches->job->pp_size != 1) {
        gather_items(&pairs, pipelines);
    }
    for (size_t i = 0; i < matches->list.count; i++) {
        const struct match *match = &matches->list.at[i];
        if (!tells_time(matches, match)) {
            continue;
        }
        if (match->is_transfer) {
            gather_transfer(&pairs, matches, &matches->members.at[match->first]);
        } else {
            gather_collective(&pairs, matches, match);
        }
    }
    return pairs;
}

struct estimate {
    const struct clock_pair *pair;
    int64_t offset_ns;
    int64_t uncertainty_ns;
    bool broken; /* the ranks cannot stay as they are */
    bool weak;   /* a single bound, or guessed members */
};

struct clock {
    size_t root; /* the lowest rank of its tree */
    VECTOR(const struct estimate *) branches;
    bool reached;
    bool moves; /* of a root: its tree has a broken pair */
    int64_t offset_ns;
    int64_t uncertainty_ns;
};

struct solver {
    struct job *job;
    VECTOR(struct estimate) estimates;
    struct clock *clocks;
    bool contradicted; /* some pair has bounds that no offset meets */
};

static int64_t distance(int64_t a, int64_t b)
{
    return quantity_add(quantity_max(a, b), -quantity_min(a, b));
}

static bool is_own(const struct job *job, const struct clock_pair *pair)
{
    return job->ranks.at[pair->a]->time_base == TIME_OWN ||
           job->ranks.at[pair->b]->time_base == TIME_OWN;
}

static bool breaks(const struct clock_pair *pair, int64_t offset_ns)
{
    return quantity_add(offset_ns, CAUSALITY_TOLERANCE_NS) < pair->least_ns ||
           quantity_add(offset_ns, -CAUSALITY_TOLERANCE_NS) > pair->most_ns;
}

/* The median sample, or the first; and the median distance from it. Uses the samples up. */
static void estimate_from_samples(struct clock_pair *pair, bool first, struct estimate *estimate)
{
    estimate->offset_ns =
        first ? pair->samples.at[0] : quantity_median(pair->samples.at, pair->samples.count);
    for (size_t i = 0; i < pair->samples.count; i++) {
        pair->samples.at[i] = distance(pair->samples.at[i], estimate->offset_ns);
    }
    estimate->uncertainty_ns = quantity_add(quantity_median(pair->samples.at, pair->samples.count),
                                            pair->from_hosts ? HOST_STAMP_NS : DEVICE_STAMP_NS);
}

/* False if the pair is of no use. */
static bool estimate_pair(struct solver *solver, struct clock_pair *pair, struct estimate *estimate)
{
    const bool own = is_own(solver->job, pair);
    const bool sampled = pair->samples.count > 0;
    const bool bounded = pair->least_ns != INT64_MIN && pair->most_ns != INT64_MAX;
    const int64_t half_width_ns = bounded ? pair->most_ns / 2 - pair->least_ns / 2 : INT64_MAX;
    *estimate = (struct estimate){.pair = pair,
                                  .uncertainty_ns = INT64_MAX,
                                  .broken = breaks(pair, 0) || (own && sampled),
                                  .weak = pair->guessed || (!sampled && !bounded)};
    if (sampled) {
        estimate_from_samples(pair, own, estimate);
    }
    /* Where most calls end together as they are, a bound that says otherwise is a wrong match. */
    const bool agree = sampled && !own && distance(estimate->offset_ns, 0) <= DEVICE_STAMP_NS;
    if (half_width_ns < -CAUSALITY_TOLERANCE_NS || (agree && estimate->broken)) {
        /* Clocks that drift, or work that is not what it seems. */
        estimate->uncertainty_ns = quantity_max(estimate->uncertainty_ns, -half_width_ns);
        estimate->broken =
            sampled && (own || distance(estimate->offset_ns, 0) / CLEAR_OFFSET_FACTOR >
                                   estimate->uncertainty_ns);
        solver->contradicted |= !pair->guessed;
        return estimate->broken || (sampled && !pair->guessed);
    }
    if (half_width_ns < estimate->uncertainty_ns) {
        estimate->offset_ns = pair->least_ns + half_width_ns;
        estimate->uncertainty_ns = distance(half_width_ns, 0);
        return true;
    }
    estimate->offset_ns =
        quantity_min(quantity_max(estimate->offset_ns, pair->least_ns), pair->most_ns);
    if (!sampled) {
        estimate->uncertainty_ns =
            quantity_max(distance(estimate->offset_ns, 0), CAUSALITY_TOLERANCE_NS);
    }
    return true;
}

static bool is_credible(struct solver *solver, const struct estimate *estimate)
{
    const struct clock_pair *pair = estimate->pair;
    const bool bounded = pair->least_ns != INT64_MIN && pair->most_ns != INT64_MAX;
    const bool proven = (pair->samples.count > 0 || (pair->has_transfers && bounded)) &&
                        !breaks(pair, estimate->offset_ns);
    const bool credible =
        proven || is_own(solver->job, pair) || distance(estimate->offset_ns, 0) <= MOST_UNPROVEN_NS;
    solver->contradicted |= !credible;
    return credible;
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
        const size_t a = root_of(clocks, estimate->pair->a);
        const size_t b = root_of(clocks, estimate->pair->b);
        struct clock *root = &clocks[a < b ? a : b];
        if (a != b) {
            clocks[a < b ? b : a].root = root->root;
            root->moves = clocks[a].moves || clocks[b].moves;
            VECTOR_PUSH(&clocks[estimate->pair->a].branches, estimate);
            VECTOR_PUSH(&clocks[estimate->pair->b].branches, estimate);
        }
        /* A guess may join what nothing else does, but it does not overrule what is known. */
        root->moves |= estimate->broken && (a != b || !estimate->pair->guessed);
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
            const bool onward = estimate->pair->a == index;
            const size_t other = onward ? estimate->pair->b : estimate->pair->a;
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

/* Moves the higher rank of each pair into its bounds, but never beyond its own uncertainty. */
static bool nudge(const struct solver *solver)
{
    bool moved = false;
    for (size_t i = 0; i < solver->estimates.count; i++) {
        const struct clock_pair *pair = solver->estimates.at[i].pair;
        struct clock *clock = &solver->clocks[pair->b];
        const int64_t now_ns = clock->offset_ns - solver->clocks[pair->a].offset_ns;
        const int64_t wanted_ns = quantity_min(quantity_max(now_ns, pair->least_ns), pair->most_ns);
        if (clock->reached && !pair->guessed && pair->least_ns <= pair->most_ns &&
            wanted_ns != now_ns &&
            distance(wanted_ns, now_ns) <= quantity_min(clock->uncertainty_ns, MOST_NUDGE_NS)) {
            clock->offset_ns += wanted_ns - now_ns;
            moved = true;
        }
    }
    return moved;
}

/* Whether the offsets keep every time in range, leave no more pairs broken than there were, and
 * clearly break none that was sound. */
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
        const struct clock_pair *pair = solver->estimates.at[i].pair;
        const int64_t offset_ns =
            quantity_add(solver->clocks[pair->b].offset_ns, -solver->clocks[pair->a].offset_ns);
        mended += breaks(pair, 0) - breaks(pair, offset_ns);
        const int64_t doubt_ns = quantity_add(solver->clocks[pair->a].uncertainty_ns,
                                              solver->clocks[pair->b].uncertainty_ns);
        const int64_t nearest_ns = offset_ns > 0 ? quantity_max(offset_ns - doubt_ns, 0)
                                                 : quantity_min(offset_ns + doubt_ns, 0);
        if (!pair->guessed && !is_own(solver->job, pair) && !breaks(pair, 0) &&
            breaks(pair, nearest_ns)) {
            return false;
        }
    }
    return mended >= 0;
}

/* True if any rank should move. */
static bool solve(struct solver *solver, struct clock_pairs *pairs)
{
    for (size_t i = 0; i < pairs->list.count; i++) {
        struct estimate estimate;
        if (estimate_pair(solver, &pairs->list.at[i], &estimate) &&
            is_credible(solver, &estimate)) {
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

/* The rows of one process's devices have one clock, whatever their calls suggest. */
static void share_process_clocks(const struct solver *solver)
{
    struct names files = {0};
    struct map firsts = {0};
    for (size_t i = 0; i < solver->job->ranks.count; i++) {
        const struct rank *rank = solver->job->ranks.at[i];
        if (rank->device_number == UNKNOWN || rank->label == NAME_EMPTY || rank->has_summary) {
            continue;
        }
        const name_id file = names_intern_text(&files, rank_file(rank, 0));
        if (map_get(&firsts, file) == MAP_ABSENT) {
            map_put(&firsts, file, i);
        }
        const struct clock *first = &solver->clocks[map_get(&firsts, file)];
        solver->clocks[i].offset_ns = first->offset_ns;
        solver->clocks[i].uncertainty_ns = first->uncertainty_ns;
    }
    names_free(&files);
    map_free(&firsts);
}

static void apply(const struct solver *solver, bool own)
{
    struct job *job = solver->job;
    share_process_clocks(solver);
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
                      "the ranks form %zu groups that never communicate, so times cannot be "
                      "compared between the groups",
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

void clocks_correct(const struct matches *matches, const struct pipelines *pipelines, bool keep)
{
    struct job *job = matches->job;
    if (job->ranks.count < 2 || job->nature != JOB_MEASURED) {
        return;
    }
    struct solver solver = {.job = job,
                            .clocks = memory_alloc(job->ranks.count, sizeof(struct clock))};
    for (size_t i = 0; i < job->ranks.count; i++) {
        solver.clocks[i].root = i;
    }
    struct clock_pairs pairs = gather_pairs(matches, pipelines);
    const bool own = has_own_clocks(job);
    const bool moves = solve(&solver, &pairs);
    if (moves && !keep) {
        apply(&solver, own);
    } else if (own) {
        problems_note(&job->problems,
                      "each rank counts time from its own start, so the ranks do not "
                      "share a clock and their rows do not line up");
    } else if (moves) {
        problems_note(
            &job->problems,
            "clocks disagree, but --align none leaves them, so figures that compare ranks are off");
    } else if (solver.contradicted) {
        problems_note(&job->problems, "some work starts before its input ends, in a way that no "
                                      "clock offset explains, so no clock is moved");
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        VECTOR_FREE(&solver.clocks[i].branches);
    }
    free(solver.clocks);
    VECTOR_FREE(&solver.estimates);
    for (size_t i = 0; i < pairs.list.count; i++) {
        VECTOR_FREE(&pairs.list.at[i].samples);
    }
    VECTOR_FREE(&pairs.list);
    map_free(&pairs.by_ranks);
}
