/* Finds the rank at the other end of each send, receive and batch; a call that names neither peer
 * nor contents takes them from the work items around it. Then pairs the ends between each two
 * ranks: by what they carry where all of them say, and else by their order within each group, as
 * the backends do. */
#include "recognise/match/matches.h"

#include "base/memory.h"
#include "recognise/layout/process_groups.h"

/* How many items on from its own a transfer's call may lie. Interleaved schedules run a forward and
 * a backward between two batches. */
enum { PLAIN_REACH = 1, INTERLEAVED_REACH = 2 };

/* One end of one transfer. A batch may have several. */
struct transfer_end {
    int32_t from; /* indices of ranks */
    int32_t to;
    int32_t call; /* on `from` if it sends, else on `to` */
    bool sends;
    bool doubtful; /* the call was picked by time, where that can go wrong */
    bool in_layer; /* it is an exchange, and not the pipeline's */
    name_id group; /* the same for the same name on any rank */
    int64_t step;
    struct transfer transfer; /* its direction may be WORK_NONE, and its numbers UNKNOWN */
};

struct transfer_ends {
    VECTOR_FIELDS(struct transfer_end);
};

/* A transfer that one of the rank's items must send or receive. */
struct need {
    size_t item;
    size_t other; /* index of the rank at the other end, or SIZE_MAX */
    struct transfer transfer;
};

/* A call that names neither peer nor contents. */
struct bare_call {
    const struct call *call;
    const struct call *shapes; /* the batch that announced it, or NULL */
};

struct finder {
    const struct pipelines *pipelines;
    bool peers_are_stages; /* what peer numbers mean on calls that name no group */
    bool shapes_go_first;  /* a batch that carries the shapes precedes each that carries data */
    struct transfer_ends ends;
    size_t index; /* of the rank at hand */
    const struct rank *rank;
    VECTOR(struct need) needs;
    VECTOR(struct bare_call) bare;
    bool *receives; /* for each of its calls: an input was put down to it */
    struct names groups;
};

static bool is_single(const struct call *call)
{
    return call->kind == CALL_SEND || call->kind == CALL_RECEIVE;
}

/* A peer is a rank within the group, and the group is either the pipeline or the whole job. */
static bool peers_are_stages(const struct job *job)
{
    if (job->pp_size == 1 || job->pp_size == job->world_size) {
        return false;
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (is_single(call) && call->peer != UNKNOWN &&
                process_groups_of_call(rank, call) == NULL &&
                (call->peer == rank->place.pp_rank ||
                 (job->pp_size != UNKNOWN && call->peer >= job->pp_size))) {
                return false;
            }
        }
    }
    return true;
}

static void add_end(struct finder *finder, const struct call *call, size_t other,
                    struct transfer_end end)
{
    if (other != SIZE_MAX && other != finder->index) {
        end.from = (int32_t)(end.sends ? finder->index : other);
        end.to = (int32_t)(end.sends ? other : finder->index);
        end.call = (int32_t)(call - finder->rank->calls.at);
        end.in_layer = call->kind == CALL_COLLECTIVE;
        if ((size_t)call->group < finder->rank->groups.count) {
            end.group = names_carry(&finder->groups, &finder->rank->names,
                                    finder->rank->groups.at[call->group].name);
        }
        VECTOR_PUSH(&finder->ends, end);
    }
}

static size_t transfers_of_work(const struct finder *finder, const struct work *work, bool sends,
                                struct transfer transfers[static 2])
{
    return sends ? pipelines_outputs(finder->pipelines, work, transfers)
                 : pipelines_inputs(finder->pipelines, work, transfers);
}

/* The next rank in a transfer's direction, or the one before. Interleaving makes the ranks a ring.
 */
static size_t neighbour(const struct finder *finder, enum work_kind direction, bool sends)
{
    const int32_t size = finder->pipelines->job->pp_size;
    int32_t pp_rank = finder->rank->place.pp_rank;
    if (pp_rank == UNKNOWN) {
        return SIZE_MAX;
    }
    pp_rank += (direction == WORK_FORWARD) == sends ? 1 : -1;
    if (finder->rank->chunks > 1 && size > 0) {
        pp_rank = (pp_rank + size) % size;
    }
    return pipelines_member(finder->pipelines, finder->index, pp_rank);
}

static bool is_bare(const struct call *call)
{
    return (call->kind == CALL_BATCH && !matches_names_peers(call)) ||
           (is_single(call) && call->peer == UNKNOWN && call->carries.kind == WORK_NONE);
}

static int64_t middle_of(const struct work_item *item)
{
    return item->start_ns + (item->end_ns - item->start_ns) / 2;
}

/* Where sequences vary in length, Megatron makes every exchange twice, the shapes first. Then all
 * of a job's bare calls come in twos between its items, which those of an end stage otherwise never
 * do. */
static bool shapes_go_first(const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct call *first = NULL;
        size_t item = 0;
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (!is_bare(call)) {
                continue;
            }
            const size_t before = item;
            while (item < rank->items.count && middle_of(&rank->items.at[item]) < call->end_ns) {
                item++;
            }
            if (first != NULL &&
                (item != before || call->kind != first->kind || call->start_ns < first->end_ns)) {
                return false;
            }
            first = first == NULL ? call : NULL;
        }
        if (first != NULL) {
            return false;
        }
    }
    return true;
}

static void add_move(struct finder *finder, const struct call *call, struct move move)
{
    const struct job *job = finder->pipelines->job;
    const struct process_group *group = process_groups_of_call(finder->rank, call);
    const bool sends = move.sends;
    struct transfer transfers[2] = {{WORK_NONE, UNKNOWN, UNKNOWN}};
    const bool staged = transfers_of_work(finder, &call->carries, sends, transfers) > 0;
    if (!staged && call->carries.kind != WORK_NONE) {
        transfers[0].direction = call->carries.kind == WORK_FORWARD ? WORK_FORWARD : WORK_BACKWARD;
    }
    size_t other = SIZE_MAX;
    if (group != NULL && move.peer >= 0 && (size_t)move.peer < group->members.count) {
        other = job_find_rank(job, group->members.at[move.peer]);
    } else if (staged) {
        other = pipelines_other_end(finder->pipelines, finder->index, &transfers[0], sends);
    } else if (move.peer != UNKNOWN) {
        other = finder->peers_are_stages && group == NULL
                    ? pipelines_member(finder->pipelines, finder->index, move.peer)
                    : job_find_rank(job, move.peer);
    } else {
        other = neighbour(finder, transfers[0].direction, sends);
    }
    add_end(finder, call, other,
            (struct transfer_end){.sends = sends, .step = call->step, .transfer = transfers[0]});
}

static void list_needs(struct finder *finder, bool sends)
{
    finder->needs.count = 0;
    for (size_t i = 0; i < finder->rank->items.count; i++) {
        struct transfer transfers[2];
        const size_t count =
            transfers_of_work(finder, &finder->rank->items.at[i].work, sends, transfers);
        for (size_t j = 0; j < count; j++) {
            const size_t other =
                pipelines_other_end(finder->pipelines, finder->index, &transfers[j], sends);
            if (other != finder->index) {
                VECTOR_PUSH(&finder->needs, (struct need){i, other, transfers[j]});
            }
        }
    }
}

static void add_bare_end(struct finder *finder, const struct need *need, struct bare_call bare,
                         bool sends, bool doubtful)
{
    const struct transfer_end end = {.sends = sends,
                                     .doubtful = doubtful,
                                     .step = finder->rank->items.at[need->item].step,
                                     .transfer = need->transfer};
    if (bare.shapes != NULL) {
        add_end(finder, bare.shapes, need->other, end);
    }
    add_end(finder, bare.call, need->other, end);
}

static size_t reach_of(const struct rank *rank)
{
    return rank->chunks > 1 ? INTERLEAVED_REACH : PLAIN_REACH;
}

/* The bare call at `index`, or NULL. */
static const struct call *bare_at(const struct finder *finder, size_t index)
{
    return index < finder->bare.count ? finder->bare.at[index].call : NULL;
}

/* Whether two calls were replayed by one graph, which hides the order in which they were posted. */
static bool share_graph(const struct call *call, const struct call *other)
{
    return other != NULL && call->on_device && call->posted_ns == other->posted_ns;
}

/* An output leaves with the first call after its item. In a graph, that may be the next item's
 * receive, with the send beside it. */
static void place_outputs(struct finder *finder)
{
    const struct rank *rank = finder->rank;
    size_t next = 0;
    for (size_t i = 0; i < finder->needs.count; i++) {
        const struct need *need = &finder->needs.at[i];
        const struct work_item *item = &rank->items.at[need->item];
        while (next < finder->bare.count &&
               bare_at(finder, next)->start_ns < item->end_ns - pipelines_slack(item)) {
            next++;
        }
        const size_t limit = need->item + reach_of(rank);
        const struct call *call = bare_at(finder, next);
        if (call == NULL || call->step != item->step ||
            (limit < rank->items.count && call->start_ns >= middle_of(&rank->items.at[limit]))) {
            continue;
        }
        const struct call *rival = bare_at(finder, next + 1);
        const bool rivalled = share_graph(call, rival) && need->item + 1 < rank->items.count &&
                              rival->start_ns < middle_of(item + 1);
        const size_t chosen = next + (rivalled && finder->receives[call - rank->calls.at]);
        add_bare_end(finder, need, finder->bare.at[chosen], true, rivalled || rank->chunks > 1);
        next += call->kind != CALL_BATCH;
    }
}

/* An input comes with the last call to end before its item. A device keeps to that exactly. */
static void place_inputs(struct finder *finder)
{
    const struct rank *rank = finder->rank;
    size_t end = finder->bare.count;
    for (size_t i = finder->needs.count; i-- > 0;) {
        const struct need *need = &finder->needs.at[i];
        const struct work_item *item = &rank->items.at[need->item];
        const int64_t due_ns = pipelines_inputs_due(item);
        while (end > 0 && bare_at(finder, end - 1)->end_ns > due_ns + pipelines_slack(item)) {
            end--;
        }
        const struct call *call = bare_at(finder, end - 1);
        if (call == NULL ||
            (need->item >= reach_of(rank) && call->end_ns <= middle_of(item - reach_of(rank)))) {
            continue;
        }
        const struct call *rival = bare_at(finder, end - 2);
        const bool rivalled =
            share_graph(call, rival) && need->item > 0 && rival->start_ns > middle_of(item - 1);
        const struct bare_call chosen =
            finder->bare.at[end - 1 - (rivalled && call->end_ns > due_ns)];
        finder->receives[chosen.call - rank->calls.at] = true;
        add_bare_end(finder, need, chosen, false, rivalled || rank->chunks > 1);
        end -= call->kind != CALL_BATCH;
    }
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct bare_call *)a)->call->start_ns,
                   ((const struct bare_call *)b)->call->start_ns);
}

static int compare_finishes(const void *a, const void *b)
{
    return COMPARE(((const struct bare_call *)a)->call->end_ns,
                   ((const struct bare_call *)b)->call->end_ns);
}

/* Whether a call that names no peer may go this way. */
static bool may_go(const struct call *call, bool sends)
{
    bool goes = call->move_count == 0 && call->kind != (sends ? CALL_RECEIVE : CALL_SEND);
    for (size_t i = 0; i < call->move_count; i++) {
        goes |= call->moves[i].sends == sends;
    }
    return goes;
}

static void add_bare_calls(struct finder *finder, bool sends)
{
    bool batched = false;
    const struct call *shapes = NULL;
    finder->bare.count = 0;
    for (size_t i = 0; i < finder->rank->calls.count; i++) {
        const struct call *call = &finder->rank->calls.at[i];
        if (!is_bare(call) || !may_go(call, sends)) {
            continue;
        }
        if (finder->shapes_go_first && shapes == NULL) {
            shapes = call;
        } else {
            VECTOR_PUSH(&finder->bare, (struct bare_call){call, shapes});
            shapes = NULL;
            batched |= call->kind == CALL_BATCH;
        }
    }
    if (finder->bare.count == 0) {
        return;
    }
    list_needs(finder, sends);
    /* One call for each transfer: order pairs them, however early a receive was posted. One that
     * stays open ends when its item asks for it, which is surer where two neighbours send. */
    if (!batched && finder->bare.count == finder->needs.count) {
        if (!sends && bare_at(finder, 0)->open_ended) {
            VECTOR_SORT(&finder->bare, compare_finishes);
        }
        for (size_t i = 0; i < finder->needs.count; i++) {
            add_bare_end(finder, &finder->needs.at[i], finder->bare.at[i], sends, false);
        }
        return;
    }
    VECTOR_SORT(&finder->bare, sends ? compare_starts : compare_finishes);
    if (sends) {
        place_outputs(finder);
    } else {
        place_inputs(finder);
    }
}

static void add_rank(struct finder *finder)
{
    const struct rank *rank = finder->rank;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (is_single(call) && !is_bare(call)) {
            add_move(finder, call, (struct move){call->peer, call->kind == CALL_SEND});
        } else if ((call->kind == CALL_BATCH && !is_bare(call)) ||
                   matches_is_exchange(rank, call)) {
            for (size_t j = 0; j < call->move_count; j++) {
                add_move(finder, call, call->moves[j]);
            }
        }
    }
    finder->receives = memory_alloc(rank->calls.count, sizeof *finder->receives);
    add_bare_calls(finder, false);
    add_bare_calls(finder, true);
    free(finder->receives);
}

/* The ends whose other rank is loaded. */
static struct transfer_ends find_ends(const struct pipelines *pipelines)
{
    const struct job *job = pipelines->job;
    struct finder finder = {.pipelines = pipelines,
                            .peers_are_stages = peers_are_stages(job),
                            .shapes_go_first = shapes_go_first(job)};
    for (finder.index = 0; finder.index < job->ranks.count; finder.index++) {
        finder.rank = job->ranks.at[finder.index];
        add_rank(&finder);
    }
    names_free(&finder.groups);
    VECTOR_FREE(&finder.needs);
    VECTOR_FREE(&finder.bare);
    return finder.ends;
}

static int compare_channels(const void *a, const void *b)
{
    const struct transfer_end *left = a;
    const struct transfer_end *right = b;
    if (left->from != right->from) {
        return COMPARE(left->from, right->from);
    }
    return left->to != right->to ? COMPARE(left->to, right->to)
                                 : COMPARE(left->in_layer, right->in_layer);
}

static int compare_contents(const struct transfer_end *left, const struct transfer_end *right)
{
    if (left->step != right->step) {
        return COMPARE(left->step, right->step);
    }
    if (left->group != right->group) {
        return COMPARE(left->group, right->group);
    }
    return COMPARE(pipelines_transfer_key(&left->transfer),
                   pipelines_transfer_key(&right->transfer));
}

static int compare_ends(const void *a, const void *b)
{
    const struct transfer_end *left = a;
    const struct transfer_end *right = b;
    const int by_contents = compare_contents(left, right);
    if (by_contents != 0) {
        return by_contents;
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
    bool grouped = true;
    size_t sends = 0;
    for (size_t i = 0; i < count; i++) {
        directed &= ends[i].transfer.direction != WORK_NONE;
        numbered &=
            ends[i].transfer.from_stage != UNKNOWN && ends[i].transfer.microbatch != UNKNOWN;
        grouped &= ends[i].group != NAME_EMPTY;
        sends += ends[i].sends;
    }
    const bool even = 2 * sends == count &&
                      matches_same_steps(job->ranks.at[ends->from], job->ranks.at[ends->to]);
    for (size_t i = 0; i < count; i++) {
        struct transfer *transfer = &ends[i].transfer;
        if (!numbered) {
            *transfer =
                (struct transfer){directed ? transfer->direction : WORK_NONE, UNKNOWN, UNKNOWN};
        }
        ends[i].step = even ? 0 : ends[i].step;
        ends[i].group = grouped ? ends[i].group : NAME_EMPTY;
    }
}

/* `ends` carry the same thing, senders first. */
static void pair_run(struct matches *matches, const struct transfer_end *ends, size_t count)
{
    size_t sends = 0;
    while (sends < count && ends[sends].sends) {
        sends++;
    }
    for (size_t i = 0; i < sends && sends + i < count; i++) {
        const bool sure = 2 * sends == count && !ends[i].doubtful && !ends[sends + i].doubtful;
        VECTOR_PUSH(&matches->list, (struct match){.first = matches->members.count,
                                                   .count = 2,
                                                   .is_transfer = true,
                                                   .basis = sure ? BASIS_SURE : BASIS_DOUBTFUL});
        VECTOR_PUSH(&matches->members, ref_of(&ends[i]));
        VECTOR_PUSH(&matches->members, ref_of(&ends[sends + i]));
    }
}

static void pair_channel(struct matches *matches, struct transfer_end *ends, size_t count)
{
    const struct job *job = matches->job;
    for (size_t i = 0; i < count; i++) {
        const struct call_ref ref = ref_of(&ends[i]);
        const struct rank *other = job->ranks.at[ends[i].sends ? ends[i].to : ends[i].from];
        matches->expects_partner[ref.rank][ref.call] |= !ends[i].doubtful &&
                                                        other->calls.count > 0 &&
                                                        rank_find_step(other, ends[i].step) != NULL;
    }
    level_ends(job, ends, count);
    vector_sort(ends, count, sizeof *ends, compare_ends);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_contents(&ends[first], &ends[end]) == 0) {
            end++;
        }
        pair_run(matches, &ends[first], end - first);
    }
}

void matches_find_transfers(struct matches *matches, const struct pipelines *pipelines)
{
    struct transfer_ends ends = find_ends(pipelines);
    VECTOR_SORT(&ends, compare_channels);
    for (size_t first = 0, end = 0; first < ends.count; first = end) {
        while (end < ends.count && compare_channels(&ends.at[first], &ends.at[end]) == 0) {
            end++;
        }
        pair_channel(matches, &ends.at[first], end - first);
    }
    VECTOR_FREE(&ends);
}
