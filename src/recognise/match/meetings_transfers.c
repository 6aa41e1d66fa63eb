/* Pairs the sending and receiving ends between each two ranks: by what they carry where all of them
 * say, and in order otherwise, which is how the backends pair them. */
#include "recognise/match/meetings.h"

#include "recognise/match/transfer_ends.h"

static int compare_channels(const void *a, const void *b)
{
    const struct transfer_end *left = a;
    const struct transfer_end *right = b;
    return left->from != right->from ? COMPARE(left->from, right->from)
                                     : COMPARE(left->to, right->to);
}

static int compare_cargo(const struct transfer_end *left, const struct transfer_end *right)
{
    if (left->step != right->step) {
        return COMPARE(left->step, right->step);
    }
    return COMPARE(parcel_key(&left->parcel), parcel_key(&right->parcel));
}

static int compare_ends(const void *a, const void *b)
{
    const struct transfer_end *left = a;
    const struct transfer_end *right = b;
    const int by_cargo = compare_cargo(left, right);
    if (by_cargo != 0) {
        return by_cargo;
    }
    return left->sends != right->sends ? COMPARE(right->sends, left->sends)
                                       : COMPARE(left->call, right->call);
}

static struct call_ref ref_of(const struct transfer_end *end)
{
    return (struct call_ref){end->sends ? end->from : end->to, end->call};
}

/* Erases what not every end knows. Steps are erased too where the counts agree, since a receive may
 * be posted in the step before the one that sends. */
static void level_ends(const struct job *job, struct transfer_end *ends, size_t count)
{
    bool directed = true;
    bool numbered = true;
    size_t sends = 0;
    for (size_t i = 0; i < count; i++) {
        directed &= ends[i].parcel.direction != WORK_NONE;
        numbered &= ends[i].parcel.from_stage != UNKNOWN && ends[i].parcel.microbatch != UNKNOWN;
        sends += ends[i].sends;
    }
    const bool even = 2 * sends == count &&
                      meetings_same_steps(job->ranks.at[ends->from], job->ranks.at[ends->to]);
    for (size_t i = 0; i < count; i++) {
        struct parcel *parcel = &ends[i].parcel;
        if (!numbered) {
            *parcel = (struct parcel){directed ? parcel->direction : WORK_NONE, UNKNOWN, UNKNOWN};
        }
        ends[i].step = even ? 0 : ends[i].step;
    }
}

/* `ends` carry the same thing, senders first. */
static void pair_run(struct meetings *meetings, const struct transfer_end *ends, size_t count)
{
    size_t sends = 0;
    while (sends < count && ends[sends].sends) {
        sends++;
    }
    for (size_t i = 0; i < sends && sends + i < count; i++) {
        VECTOR_PUSH(
            &meetings->list,
            (struct meeting){.first = meetings->members.count,
                             .count = 2,
                             .is_transfer = true,
                             .basis = 2 * sends == count ? BASIS_SURE : BASIS_UNEVEN_COUNTS});
        VECTOR_PUSH(&meetings->members, ref_of(&ends[i]));
        VECTOR_PUSH(&meetings->members, ref_of(&ends[sends + i]));
    }
}

static void pair_channel(struct meetings *meetings, struct transfer_end *ends, size_t count)
{
    const struct job *job = meetings->job;
    for (size_t i = 0; i < count; i++) {
        const struct call_ref ref = ref_of(&ends[i]);
        const struct rank *other = job->ranks.at[ends[i].sends ? ends[i].to : ends[i].from];
        meetings->owed[ref.rank][ref.call] |= !ends[i].doubtful && other->calls.count > 0 &&
                                              rank_find_step(other, ends[i].step) != NULL;
    }
    level_ends(job, ends, count);
    vector_sort(ends, count, sizeof *ends, compare_ends);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_cargo(&ends[first], &ends[end]) == 0) {
            end++;
        }
        pair_run(meetings, &ends[first], end - first);
    }
}

void meetings_find_transfers(struct meetings *meetings, const struct pipelines *pipelines)
{
    struct transfer_ends ends = transfer_ends_find(pipelines);
    VECTOR_SORT(&ends, compare_channels);
    for (size_t first = 0, end = 0; first < ends.count; first = end) {
        while (end < ends.count && compare_channels(&ends.at[first], &ends.at[end]) == 0) {
            end++;
        }
        pair_channel(meetings, &ends.at[first], end - first);
    }
    VECTOR_FREE(&ends);
}
