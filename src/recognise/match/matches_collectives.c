/* Matches collectives by group, and within a group by sequence number or else by order. */
#include "recognise/match/matches.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "recognise/layout/process_groups.h"

#include <string.h>

/* A recording cuts the calls that are in flight at its ends, so ranks with equally many may still
 * be out of step by a few. Kernels of one collective end within microseconds of each other, which
 * chance does not repeat for nearly all of several calls. */
enum { MOST_CALLS_CUT = 2, FEWEST_ENDS_COMPARED = 8 };
#define SAME_END_NS (100 * NS_PER_US)
#define NEARLY_ALL_ENDS 0.9

/* One rank's part in a collective. */
struct member_call {
    struct call_ref ref;
    int64_t step;
    int64_t position;
    bool uneven; /* the group's ranks make different numbers of calls in its step */
};

/* The calls that are made in one group. */
struct group_calls {
    VECTOR(struct member_call) parts;   /* rank by rank, in the order posted */
    const struct process_group *listed; /* as one of its ranks lists it, or NULL */
    bool guessed;
    bool any_axis; /* guessed, and its calls may be among any peers of a stage */
    bool timeless;
};

struct groups {
    VECTOR(struct group_calls) list;
    struct map by_key;
    bool splits_layers; /* the job has tensor or context peers */
};

static uint64_t hash_name(uint64_t hash, const struct rank *rank, name_id id)
{
    for (const char *at = names_text(&rank->names, id); *at != '\0'; at++) {
        hash = hash_mix(hash, (unsigned char)*at);
    }
    return hash_mix(hash, 0);
}

/* A call without a group is taken to be among the ranks that do the same work: a stage's replicas,
 * or the whole job. A file of calls alone is one group's, whatever their names. */
static uint64_t guessed_key(const struct job *job, const struct rank *rank, const struct call *call,
                            bool any_axis)
{
    if (rank->timing == TIMING_NONE) {
        return 0;
    }
    const uint64_t key = hash_name(hash_name(2, rank, call->name), rank, call->marker);
    if (job->pp_size == 1) {
        return key;
    }
    struct place shared = rank->place;
    shared.pp_rank = shared.pp_rank != UNKNOWN ? shared.pp_rank : ~shared.rank;
    /* Megatron shares embeddings across a pipeline, and layer norms across tensor peers. */
    const char *marker = names_text(&rank->names, call->marker);
    if (text_starts_with(marker, "embedding-grads")) {
        shared.pp_rank = 0;
    } else if (text_starts_with(marker, "layernorm-grads")) {
        shared.tp_rank = 0;
    } else if (any_axis) {
        shared.dp_rank = shared.cp_rank = shared.tp_rank = UNKNOWN;
    } else {
        shared.dp_rank = shared.cp_rank = 0;
    }
    return hash_mix(key, layout_place_key(&shared));
}

static size_t find_group(struct groups *groups, const struct job *job, const struct rank *rank,
                         const struct call *call, bool any_axis)
{
    const bool named = call->group >= 0 && (size_t)call->group < rank->groups.count;
    const struct process_group *group = named ? &rank->groups.at[call->group] : NULL;
    const uint64_t key = named ? hash_mix(hash_name(1, rank, group->name), group->member_list)
                               : guessed_key(job, rank, call, any_axis);
    const size_t index = map_number(&groups->by_key, key);
    if (index >= groups->list.count) {
        VECTOR_PUSH(&groups->list,
                    (struct group_calls){.listed = process_groups_of_call(rank, call),
                                         .guessed = !named && rank->timing != TIMING_NONE,
                                         .any_axis = any_axis,
                                         .timeless = rank->timing == TIMING_NONE});
    }
    return index;
}

static void gather_rank(struct groups *groups, const struct job *job, size_t rank_index)
{
    const struct rank *rank = job->ranks.at[rank_index];
    struct map known = {0};
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->kind != CALL_COLLECTIVE || call->operation == OPERATION_PERMUTE ||
            matches_is_exchange(rank, call)) {
            continue;
        }
        const bool any_axis = groups->splits_layers && call->group == UNKNOWN &&
                              call->marker == NAME_EMPTY && matches_is_amid_work(job, rank, call);
        const uint64_t key = call->group != UNKNOWN
                                 ? map_key(UINT32_MAX, (uint32_t)call->group)
                                 : map_key(call->name, any_axis ? UINT32_MAX : call->marker);
        size_t index = map_get(&known, key);
        if (index >= groups->list.count) {
            index = find_group(groups, job, rank, call, any_axis);
            map_put(&known, key, index);
        }
        VECTOR_PUSH(
            &groups->list.at[index].parts,
            (struct member_call){.ref = {(int32_t)rank_index, (int32_t)i}, .step = call->step});
    }
    map_free(&known);
}

static int compare_steps(const void *a, const void *b)
{
    return COMPARE(((const struct member_call *)a)->step, ((const struct member_call *)b)->step);
}

static int compare_positions(const void *a, const void *b)
{
    const int by_step = compare_steps(a, b);
    return by_step != 0 ? by_step
                        : COMPARE(((const struct member_call *)a)->position,
                                  ((const struct member_call *)b)->position);
}

/* Numbers each rank's parts from 0. True if every rank has as many. */
static bool count_off(struct member_call *parts, size_t count)
{
    int64_t each = UNKNOWN;
    bool even = true;
    for (size_t i = 0; i < count; i++) {
        const bool follows = i > 0 && parts[i].ref.rank == parts[i - 1].ref.rank;
        parts[i].position = follows ? parts[i - 1].position + 1 : 0;
        if (i + 1 == count || parts[i + 1].ref.rank != parts[i].ref.rank) {
            even &= each == UNKNOWN || each == parts[i].position;
            each = parts[i].position;
        }
    }
    return even;
}

/* Whether kernels end together when `own` part i goes with `first` part i + shift. */
static bool ends_agree(const struct matches *matches, const struct member_call *first,
                       const struct member_call *own, int64_t count, int64_t shift)
{
    const int64_t compared = count - llabs(shift);
    int64_t agreeing = 0;
    for (int64_t i = quantity_max(0, -shift); i < count - quantity_max(0, shift); i++) {
        const struct call *a = matches_call(matches, first[i + shift].ref);
        const struct call *b = matches_call(matches, own[i].ref);
        agreeing += a->on_device && b->on_device && llabs(a->end_ns - b->end_ns) <= SAME_END_NS;
    }
    return compared >= FEWEST_ENDS_COMPARED &&
           (double)agreeing >= NEARLY_ALL_ENDS * (double)compared;
}

/* Takes parts that are counted off, equally many for each rank. Clocks that already agree under
 * another pairing are better evidence than order. */
static void allow_for_cut_calls(const struct matches *matches, struct member_call *parts,
                                size_t count)
{
    const int64_t each = parts[count - 1].position + 1;
    for (struct member_call *own = parts + each; own < parts + count; own += each) {
        for (int64_t tried = 0; tried <= 2 * (int64_t)MOST_CALLS_CUT; tried++) {
            const int64_t shift = tried % 2 == 0 ? tried / 2 : -(tried + 1) / 2; /* nearest first */
            if (ends_agree(matches, parts, own, each, shift)) {
                for (int64_t i = 0; i < each; i++) {
                    own[i].position += shift;
                }
                break;
            }
        }
    }
}

static void position_parts(const struct matches *matches, struct group_calls *calls)
{
    struct member_call *parts = calls->parts.at;
    const size_t count = calls->parts.count;
    struct rank *const *ranks = matches->job->ranks.at;
    bool sequenced = !calls->guessed && !calls->timeless;
    bool same_steps = true;
    for (size_t i = 0; i < count; i++) {
        const int64_t sequence = matches_call(matches, parts[i].ref)->sequence;
        const bool follows = i > 0 && parts[i].ref.rank == parts[i - 1].ref.rank;
        sequenced &= sequence > (follows ? matches_call(matches, parts[i - 1].ref)->sequence : -1);
        same_steps &= matches_same_steps(ranks[parts[0].ref.rank], ranks[parts[i].ref.rank]);
    }
    if (sequenced || (count_off(parts, count) && same_steps) || calls->timeless) {
        if (!sequenced && !calls->timeless) {
            allow_for_cut_calls(matches, parts, count);
        }
        for (size_t i = 0; i < count; i++) {
            parts[i].step = 0;
            if (sequenced) {
                parts[i].position = matches_call(matches, parts[i].ref)->sequence;
            }
        }
    } else {
        VECTOR_SORT(&calls->parts, compare_steps);
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && parts[end].step == parts[first].step) {
                end++;
            }
            const bool even = count_off(&parts[first], end - first);
            for (size_t i = first; i < end; i++) {
                parts[i].uneven = !even;
            }
        }
    }
    VECTOR_SORT(&calls->parts, compare_positions);
}

/* How many of a group's members are loaded and were recorded during a step. */
static size_t count_present(const struct job *job, const struct process_group *group, int64_t step)
{
    size_t present = 0;
    for (size_t i = 0; i < group->members.count; i++) {
        const size_t index = job_find_rank(job, group->members.at[i]);
        present += index != SIZE_MAX && job->ranks.at[index]->calls.count > 0 &&
                   rank_find_step(job->ranks.at[index], step) != NULL;
    }
    return present;
}

static bool agree(const struct matches *matches, struct call_ref a, struct call_ref b)
{
    const struct rank *rank = matches->job->ranks.at[a.rank];
    const struct call *left = matches_call(matches, a);
    const struct call *right = matches_call(matches, b);
    if (operation_class(left->operation) == CLASS_P2P) {
        return operation_class(right->operation) == CLASS_P2P;
    }
    const bool one_size =
        left->operation == OPERATION_ALL_REDUCE || left->operation == OPERATION_BROADCAST;
    return strcmp(names_text(&rank->names, left->name),
                  names_text(&matches->job->ranks.at[b.rank]->names, right->name)) == 0 &&
           (rank->timing != TIMING_NONE || !one_size || left->bytes == right->bytes ||
            left->bytes == UNKNOWN || right->bytes == UNKNOWN);
}

static void describe_part(const struct matches *matches, struct call_ref ref, struct buffer *text)
{
    const struct rank *rank = matches->job->ranks.at[ref.rank];
    const struct call *call = matches_call(matches, ref);
    buffer_format(text, "rank %d calls %s", rank->place.rank, names_text(&rank->names, call->name));
    if (call->bytes > 0) {
        buffer_format(text, " on %s bytes", quantity_count(call->bytes).text);
    }
}

/* `other` is the part that differs; without one, `absent` ranks have made their last call. */
static void report_mismatch(const struct matches *matches, const struct member_call *part,
                            const struct member_call *other, size_t absent)
{
    const int64_t sequence = matches_call(matches, part->ref)->sequence;
    struct buffer text = {0};
    buffer_format(&text, sequence != UNKNOWN ? "at sequence number %lld, " : "at collective %lld, ",
                  (long long)(sequence != UNKNOWN ? sequence : part->position));
    describe_part(matches, part->ref, &text);
    if (other != NULL) {
        buffer_add_text(&text, " but ");
        describe_part(matches, other->ref, &text);
    } else {
        buffer_format(&text, " but rank %zu has made its last collective call", absent);
    }
    matches_report(matches, PROBLEM_COLLECTIVE_MISMATCH, other != NULL ? other->ref : part->ref,
                   text.bytes);
    buffer_free(&text);
}

/* The number of the first rank that is in `all` but not in `some`; both are in order of rank. */
static size_t first_absent(const struct job *job, const struct member_call *all,
                           const struct member_call *some, size_t some_count)
{
    size_t i = 0;
    while (i < some_count && all[i].ref.rank == some[i].ref.rank) {
        i++;
    }
    return (size_t)job->ranks.at[all[i].ref.rank]->place.rank;
}

/* Makes one match of the parts. False once the ranks disagree, after which order tells nothing. */
static bool match_collective(struct matches *matches, const struct group_calls *calls,
                             const struct member_call *parts, size_t count, size_t expected)
{
    const bool alone = calls->listed != NULL && calls->listed->members.count == 1;
    for (size_t i = 0; i < count && !calls->guessed && !calls->timeless; i++) {
        matches->expects_partner[parts[i].ref.rank][parts[i].ref.call] = expected > 1;
    }
    for (size_t i = 1; i < count; i++) {
        if (!agree(matches, parts[0].ref, parts[i].ref)) {
            if (parts->uneven) {
                return true;
            }
            report_mismatch(matches, parts, &parts[i], 0);
            return false;
        }
    }
    if (calls->timeless && count < expected) {
        report_mismatch(matches, parts, NULL,
                        first_absent(matches->job, calls->parts.at, parts, count));
        return false;
    }
    if (calls->guessed || alone || (count > 1 && count >= expected)) {
        const enum match_basis basis = calls->any_axis  ? BASIS_GUESSED_AXIS
                                       : calls->guessed ? BASIS_GUESSED_GROUP
                                                        : BASIS_SURE;
        VECTOR_PUSH(&matches->list,
                    (struct match){.first = matches->members.count,
                                   .count = count,
                                   .basis = parts->uneven ? BASIS_DOUBTFUL : basis});
        for (size_t i = 0; i < count; i++) {
            VECTOR_PUSH(&matches->members, parts[i].ref);
        }
    }
    return true;
}

static void match_group(struct matches *matches, struct group_calls *calls)
{
    position_parts(matches, calls);
    const struct member_call *parts = calls->parts.at;
    size_t expected = 0;
    int64_t counted_step = 0;
    bool together = true;
    for (size_t first = 0, end = 0; together && first < calls->parts.count; first = end) {
        while (end < calls->parts.count && compare_positions(&parts[first], &parts[end]) == 0) {
            end++;
        }
        const int64_t step = matches_call(matches, parts[first].ref)->step;
        if (first == 0 || (step != counted_step && !calls->timeless)) {
            counted_step = step;
            expected = calls->listed == NULL || calls->timeless
                           ? end - first
                           : count_present(matches->job, calls->listed, step);
        }
        together = match_collective(matches, calls, &parts[first], end - first, expected);
    }
}

void matches_find_collectives(struct matches *matches)
{
    struct groups groups = {0};
    for (size_t i = 0; i < matches->job->ranks.count; i++) {
        const struct place *place = &matches->job->ranks.at[i]->place;
        groups.splits_layers |= place->tp_rank > 0 || place->cp_rank > 0;
    }
    for (size_t i = 0; i < matches->job->ranks.count; i++) {
        gather_rank(&groups, matches->job, i);
    }
    for (size_t i = 0; i < groups.list.count; i++) {
        match_group(matches, &groups.list.at[i]);
        VECTOR_FREE(&groups.list.at[i].parts);
    }
    VECTOR_FREE(&groups.list);
    map_free(&groups.by_key);
}
