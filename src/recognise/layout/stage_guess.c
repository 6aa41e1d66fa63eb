#include "recognise/layout/stage_guess.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/layout/layout.h"

/* Without transfers, ranks are on the first stage if they start a forward before any has ended. The
 * last quarter of a forward does not count, since clocks may be that far apart. */
#define FORWARD_MARGIN_DIVISOR 4

/* A lone microbatch's work on the last stage fits between the first stage's forward and backward.
 * It may seem an eighth too long, since labels and launches blur the edges of both. */
#define TURN_MARGIN_DIVISOR 8

/* A rank that runs forwards. */
struct member {
    struct rank *rank;
    const struct shape *shape;
    int64_t key; /* to sort by */
};

struct guess {
    struct job *job;
    VECTOR(struct member) members;
    bool whole; /* every rank of the job is loaded, and none is damaged */
    int32_t size;
};

/* Ways to read the rank numbers of a partial job, likeliest first. */
enum reading {
    READ_USUAL,       /* the pipeline is the slowest-varying axis */
    READ_INTERLEAVED, /* the same, with several stages to a rank */
    READ_FASTEST,
    READING_COUNT
};

enum order_key { BY_FIRST_FORWARD, BY_SPAN, BY_NUMBER, BY_DEPTH };

static int compare_members(const void *a, const void *b)
{
    const struct member *left = a;
    const struct member *right = b;
    return left->key != right->key ? COMPARE(left->key, right->key)
                                   : COMPARE(left->rank->place.rank, right->rank->place.rank);
}

static void sort_members(struct guess *guess, enum order_key order)
{
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct shape *shape = guess->members.at[i].shape;
        const int64_t keys[] = {[BY_FIRST_FORWARD] = shape->first_forward.start_ns,
                                [BY_SPAN] = -shape->span_ns,
                                [BY_NUMBER] = 0,
                                [BY_DEPTH] = -shape_stages_left(shape)};
        guess->members.at[i].key = keys[order];
    }
    VECTOR_SORT(&guess->members, compare_members);
}

static bool all_placed(const struct guess *guess)
{
    for (size_t i = 0; i < guess->members.count; i++) {
        if (guess->members.at[i].rank->place.pp_rank == UNKNOWN) {
            return false;
        }
    }
    return true;
}

static void place(const struct member *member, int64_t pp_rank)
{
    if (member->rank->place.pp_rank == UNKNOWN && pp_rank >= 0) {
        member->rank->place.pp_rank = (int32_t)pp_rank;
    }
}

static bool contradicts(enum tristate known, bool fact)
{
    return known == (fact ? NO : YES);
}

/* Whether a rank could be this stage of a pipeline of this size. */
static bool could_be(const struct member *member, int64_t stage, int64_t size)
{
    const int32_t known = member->rank->place.pp_rank;
    return (known == UNKNOWN || known == stage) &&
           !contradicts(member->shape->is_first, stage == 0) &&
           !contradicts(member->shape->is_last, stage == size - 1);
}

/* Whether every placed rank warms up as 1F1B would in a pipeline of this size. */
static bool depths_fit(const struct guess *guess, int64_t size)
{
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct shape *shape = guess->members.at[i].shape;
        const int32_t stage = guess->members.at[i].rank->place.pp_rank;
        if (stage != UNKNOWN && shape->depth != UNKNOWN &&
            shape->depth != quantity_min(size - stage, shape->forwards)) {
            return false;
        }
    }
    return true;
}

/* The size that the placed ranks and the first stage imply, by their distance from the end. */
static int32_t size_from_depth(const struct guess *guess)
{
    int64_t size = UNKNOWN;
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct member *member = &guess->members.at[i];
        const int32_t left = shape_stages_left(member->shape);
        int32_t stage = member->rank->place.pp_rank;
        /* However ranks are numbered, rank 0 is on the first stage. */
        if (stage == UNKNOWN && !contradicts(member->shape->is_first, true) &&
            (member->shape->is_first == YES || member->rank->place.rank == 0)) {
            stage = 0;
        }
        if (stage == UNKNOWN || left == UNKNOWN) {
            continue;
        }
        if (member->shape->is_last == YES) {
            return stage + 1;
        }
        size = (int64_t)stage + left;
    }
    const int32_t world = guess->job->world_size;
    const bool fits = size > 0 && size <= STAGE_LIMIT && (world == UNKNOWN || world % size == 0) &&
                      depths_fit(guess, size);
    return fits ? (int32_t)size : UNKNOWN;
}

/* With every rank at hand only the order of depths matters, so eager variants of 1F1B work too. */
static bool place_by_depth_order(struct guess *guess)
{
    sort_members(guess, BY_DEPTH);
    const size_t count = guess->members.count;
    const struct member *members = guess->members.at;
    size_t width = 1;
    while (width < count && members[width].key == members[0].key) {
        width++;
    }
    if (count % width != 0 || shape_stages_left(members[count - 1].shape) != 1) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const bool begins_stage = i == 0 || members[i].key != members[i - 1].key;
        if (begins_stage != (i % width == 0) ||
            !could_be(&members[i], (int64_t)(i / width), (int64_t)(count / width))) {
            return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        place(&members[i], (int64_t)(i / width));
    }
    return true;
}

static void place_by_depth(const struct guess *guess)
{
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct member *member = &guess->members.at[i];
        const int32_t left = shape_stages_left(member->shape);
        if (member->shape->is_first == YES) {
            place(member, 0);
        } else if (left != UNKNOWN && guess->size != UNKNOWN) {
            place(member, (int64_t)guess->size - left);
        }
    }
}

/* How many ranks share the first stage: those that receive nothing before their first forward, or
 * else those that start it before any has ended. */
static size_t first_stage_width(struct guess *guess)
{
    size_t by_transfers = 0;
    int64_t earliest_end_ns = INT64_MAX;
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct shape *shape = guess->members.at[i].shape;
        by_transfers += shape->is_first == YES;
        earliest_end_ns = quantity_min(earliest_end_ns, shape->first_forward.end_ns -
                                                            interval_length(shape->first_forward) /
                                                                FORWARD_MARGIN_DIVISOR);
    }
    size_t by_time = 0;
    for (size_t i = 0; i < guess->members.count; i++) {
        by_time += guess->members.at[i].shape->first_forward.start_ns <= earliest_end_ns;
    }
    return by_transfers > 0 ? by_transfers : by_time;
}

/* Each stage's work lies inside that of the stage before, which holds whatever the clocks say. */
static bool stages_nest(const struct guess *guess, size_t width)
{
    const int64_t size = (int64_t)(guess->members.count / width);
    double outer = 0;
    for (int64_t stage = 0; stage < size; stage++) {
        double span = 0;
        for (size_t i = 0; i < width; i++) {
            const struct member *member = &guess->members.at[(size_t)stage * width + i];
            /* Where ranks hold several stages unlabelled, even the last sends forwards on. */
            const bool ring = guess->whole && stage == size - 1 && member->shape->is_last == NO;
            if (!could_be(member, stage, size + ring)) {
                return false;
            }
            span += (double)member->shape->span_ns;
        }
        if (stage > 0 && span > 0 && span >= outer) {
            return false;
        }
        outer = span;
    }
    return true;
}

static bool place_by_order(struct guess *guess)
{
    const size_t count = guess->members.count;
    const size_t width = first_stage_width(guess);
    if (width == 0 || count % width != 0 ||
        (guess->size != UNKNOWN && (size_t)guess->size != count / width)) {
        return false;
    }
    /* Wrong clocks can swap single replicas unnoticed, so the usual numbering is tried first. */
    const enum order_key orders[] = {width > 1 ? BY_NUMBER : BY_FIRST_FORWARD, BY_FIRST_FORWARD,
                                     BY_SPAN};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        sort_members(guess, orders[i]);
        if (stages_nest(guess, width)) {
            for (size_t j = 0; j < count; j++) {
                place(&guess->members.at[j], (int64_t)(j / width));
            }
            return true;
        }
    }
    return false;
}

/* Where a rank's number puts it in a pipeline of this size. */
static int32_t stage_by_number(const struct guess *guess, const struct member *member, int32_t size,
                               enum reading reading)
{
    const int32_t number = member->rank->place.rank;
    return reading == READ_FASTEST ? number % size : number / (guess->job->world_size / size);
}

/* An interleaved rank runs two more forwards ahead for each stage after it, and a round of the
 * pipeline for each chunk past its first. */
static bool warms_up_interleaved(const struct shape *shape, int32_t stage, int32_t size)
{
    const int64_t rounds = (int64_t)shape->depth - 1 - 2 * ((int64_t)size - stage - 1);
    return shape->depth < shape->forwards && rounds > 0 && rounds % size == 0 &&
           shape->forwards % (rounds / size + 1) == 0;
}

static bool size_fits(const struct guess *guess, int32_t size, enum reading reading)
{
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct member *member = &guess->members.at[i];
        const int32_t stage = stage_by_number(guess, member, size, reading);
        const int32_t left = shape_stages_left(member->shape);
        const bool fits =
            reading == READ_INTERLEAVED
                ? could_be(member, stage, size + 1) &&
                      (member->rank->numbering == NUMBERING_INTERLEAVED ||
                       warms_up_interleaved(member->shape, stage, size))
                : could_be(member, stage, size) && (left == UNKNOWN || left == size - stage);
        if (!fits) {
            return false;
        }
    }
    return true;
}

/* Whether receives name their peers, and each is the stage before or that stage's rank. */
static bool sources_fit(const struct guess *guess, int32_t size, enum reading reading)
{
    const int32_t stride = reading == READ_FASTEST ? 1 : guess->job->world_size / size;
    bool any = false;
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct member *member = &guess->members.at[i];
        const int32_t source = member->shape->source;
        if (source != UNKNOWN && source != stage_by_number(guess, member, size, reading) - 1 &&
            source != member->rank->place.rank - stride) {
            return false;
        }
        any |= source != UNKNOWN;
    }
    return any;
}

/* Whether groups are known, and each lies within one stage or runs from the first to the last. */
static bool groups_fit(const struct guess *guess, int32_t size)
{
    const int32_t width = guess->job->world_size / size;
    const struct rank *rank = guess->members.at[0].rank;
    bool any = false;
    for (size_t i = 0; i < rank->groups.count; i++) {
        const struct process_group *group = &rank->groups.at[i];
        int64_t lowest = size;
        int64_t highest = 0;
        for (size_t j = 0; j < group->members.count; j++) {
            lowest = quantity_min(lowest, group->members.at[j] / width);
            highest = quantity_max(highest, group->members.at[j] / width);
            any = true;
        }
        if (lowest < highest && (lowest > 0 || highest < size - 1)) {
            return false;
        }
    }
    return any;
}

/* Tries each size that divides the job's, and returns how many fit. `chosen` is the only one, or
 * the only one that peers bear out, or the largest that groups do; else UNKNOWN. */
static size_t try_sizes(const struct guess *guess, enum reading reading, int32_t *chosen)
{
    const int32_t world = guess->job->world_size;
    size_t fitting = 0;
    size_t borne_out = 0;
    int32_t last = UNKNOWN;
    int32_t by_sources = UNKNOWN;
    int32_t by_groups = UNKNOWN;
    for (int32_t size = 2; size <= world && size <= STAGE_LIMIT; size++) {
        if (world % size != 0 || (guess->size != UNKNOWN && guess->size != size) ||
            !size_fits(guess, size, reading)) {
            continue;
        }
        fitting++;
        last = size;
        if (sources_fit(guess, size, reading)) {
            borne_out++;
            by_sources = size;
        }
        by_groups = reading != READ_FASTEST && groups_fit(guess, size) ? size : by_groups;
    }
    *chosen = borne_out == 1 ? by_sources : by_groups;
    *chosen = fitting == 1 ? last : *chosen;
    return fitting;
}

/* For a partial job. The first reading that any size fits is the one believed. */
static void place_by_number(struct guess *guess)
{
    enum reading reading = 0;
    int32_t chosen = UNKNOWN;
    while (reading < READING_COUNT && try_sizes(guess, reading, &chosen) == 0) {
        reading++;
    }
    guess->size = chosen != UNKNOWN ? chosen : guess->size;
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct member *member = &guess->members.at[i];
        if (chosen != UNKNOWN) {
            place(member, stage_by_number(guess, member, chosen, reading));
        }
        if (reading == READ_INTERLEAVED && member->rank->numbering == NUMBERING_BY_ORDER) {
            member->rank->numbering = NUMBERING_INTERLEAVED;
        }
    }
}

/* Whether anything suggests more than one stage. */
static bool looks_pipelined(const struct guess *guess)
{
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct member *member = &guess->members.at[i];
        const struct shape *shape = member->shape;
        const bool transfers = shape->is_first != MAYBE;
        if (member->rank->place.pp_rank > 0 || shape->is_first == NO ||
            (transfers && shape->is_last != YES) || shape_stages_left(shape) > 1) {
            return true;
        }
    }
    return false;
}

/* Without transfers or a steady state, only stages that start one after another show a pipeline. */
static bool runs_in_turn(struct guess *guess)
{
    int64_t longest_turn_ns = 0;
    int64_t shortest_span_ns = INT64_MAX;
    for (size_t i = 0; i < guess->members.count; i++) {
        const struct member *member = &guess->members.at[i];
        const struct shape *shape = member->shape;
        if (shape_stages_left(shape) == 1 || shape->span_ns == 0 ||
            member->rank->time_base > TIME_FROM_ZERO) {
            return false;
        }
        longest_turn_ns = quantity_max(longest_turn_ns, shape->turn_ns);
        shortest_span_ns = quantity_min(shortest_span_ns, shape->span_ns);
    }
    if (guess->members.at[0].shape->forwards == 1 &&
        longest_turn_ns < shortest_span_ns - shortest_span_ns / TURN_MARGIN_DIVISOR) {
        return false;
    }
    return first_stage_width(guess) < guess->members.count;
}

/* In a partial job the order cannot show a stage that is missing, so the numbers must bear it out.
 */
static void place_in_turn(struct guess *guess, bool may_be_whole)
{
    const bool in_turn = runs_in_turn(guess);
    if (!in_turn || may_be_whole) {
        guess->size = in_turn && place_by_order(guess) ? UNKNOWN : 1;
        return;
    }
    const size_t width = first_stage_width(guess);
    const int32_t size = width > 0 ? (int32_t)(guess->members.count / width) : 1;
    if (guess->job->world_size % size == 0 && size_fits(guess, size, READ_USUAL)) {
        guess->size = size;
        place_by_number(guess);
    }
}

static void place_members(struct guess *guess)
{
    const bool may_be_whole = guess->whole || guess->job->world_size == UNKNOWN;
    if (guess->size == UNKNOWN && !looks_pipelined(guess)) {
        place_in_turn(guess, may_be_whole);
        return;
    }
    if (!all_placed(guess) && may_be_whole) {
        sort_members(guess, BY_NUMBER);
        const bool no_gaps =
            (size_t)VECTOR_LAST(&guess->members).rank->place.rank < guess->members.count;
        if (no_gaps && !place_by_depth_order(guess)) {
            place_by_order(guess);
        }
    }
    if (guess->size == UNKNOWN && !(guess->whole && all_placed(guess))) {
        guess->size = size_from_depth(guess);
    }
    place_by_depth(guess);
    if (!may_be_whole && (guess->size == UNKNOWN || !all_placed(guess))) {
        place_by_number(guess);
    }
}

int32_t stage_guess(struct job *job, const struct shape *shapes, int32_t size)
{
    struct guess guess = {
        .job = job, .size = size, .whole = (int64_t)job->ranks.count == job->world_size};
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (shapes[i].has_forward) {
            VECTOR_PUSH(&guess.members, (struct member){job->ranks.at[i], &shapes[i], 0});
            guess.whole &= !shapes[i].is_damaged;
        }
    }
    const bool were_placed = all_placed(&guess);
    if (guess.members.count > 0 && size != 1 && (size == UNKNOWN || !were_placed)) {
        place_members(&guess);
    }
    if (!were_placed && guess.size != 1) {
        problems_note(&job->problems,
                      all_placed(&guess)
                          ? "the files do not say which stage each rank is, so stages are inferred "
                            "from the order of work"
                          : "the stage of some ranks cannot be told from these files; --layout "
                            "gives it");
    }
    VECTOR_FREE(&guess.members);
    return guess.size;
}
