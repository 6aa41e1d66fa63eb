#include "recognise/rank/exchanges.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "model/axis.h"
#include "recognise/rank/activity.h"

/* A layer that exchanges data computes within a few kernels of doing so. Looking no further keeps
 * the cost linear. */
enum { NEIGHBOURS = 8 };

void exchanges_mark(struct found_call *found)
{
    found->call.kind = CALL_COLLECTIVE;
    found->call.carries = WORK_UNKNOWN;
    if (found->call.on_device) {
        found->span->span_class = CLASS_COLLECTIVE;
    }
}

/* Whether one operator launched both this transfer and a compute kernel, as ring attention does. */
static bool is_inside_operator(const struct catalog *catalog, const struct activities *operators,
                               const struct found_call *found)
{
    const int64_t posted_ns = found->call.posted_ns;
    const size_t after = activity_find(operators, posted_ns + 1);
    const struct activity *outer = after > 0 ? &operators->at[after - 1] : NULL;
    if (outer == NULL || outer->track != found->track || span_end_ns(outer->span) <= posted_ns) {
        return false;
    }
    const struct activities *kernels = &catalog->kernels;
    const size_t index = activity_find(kernels, posted_ns);
    for (size_t i = index > NEIGHBOURS ? index - NEIGHBOURS : 0;
         i < kernels->count && i <= index + NEIGHBOURS; i++) {
        const struct activity *other = &kernels->at[i];
        if (activity_is_linked_compute(other) && other->track == outer->track &&
            other->host_ns >= outer->host_ns && other->host_ns < span_end_ns(outer->span)) {
            return true;
        }
    }
    return false;
}

static void mark_inside_layers(struct catalog *catalog, struct call_list *calls)
{
    struct activities operators = {0};
    bool has_operators = false;
    for (size_t i = 0; i < calls->count; i++) {
        struct found_call *found = &calls->at[i];
        if (!call_kind_is_transfer(found->call.kind) || !found->call.on_device) {
            continue;
        }
        if (!has_operators) {
            operators = activity_find_operators(catalog);
            has_operators = true;
        }
        if ((catalog_meaning(catalog, found->span).traits & TRAIT_PART) ||
            is_inside_operator(catalog, &operators, found)) {
            exchanges_mark(found);
        }
    }
    VECTOR_FREE(&operators);
}

/* A kernel whose launch was not recorded is an all-to-all, where every other of its name is. */
static void rename_unlaunched(struct catalog *catalog, struct call_list *calls)
{
    name_id kernel = NAME_EMPTY;
    for (size_t i = 0; i < calls->count; i++) {
        const struct found_call *found = &calls->at[i];
        if (found->track != NO_TRACK && call_kind_is_transfer(found->call.kind)) {
            return;
        }
        if (found->call.operation == OPERATION_ALL_TO_ALL && found->span->role == ROLE_KERNEL) {
            kernel = found->span->name;
        }
    }
    for (size_t i = 0; i < calls->count; i++) {
        if (calls->at[i].call.kind == CALL_BATCH && calls->at[i].span->name == kernel) {
            call_list_rename(&calls->at[i], catalog->rank, OPERATION_ALL_TO_ALL);
        }
    }
}

static bool is_pipeline(const struct rank *rank, const struct process_group *group)
{
    return axis_of_description(names_text(&rank->names, group->description)) == AXIS_PP;
}

/* The pipeline may borrow another group, as Megatron's does with two stages, but never sends to a
 * rank outside itself. */
static bool leaves_pipeline(const struct rank *rank, const struct call *call,
                            const struct map *members)
{
    const struct process_group *group =
        call->group != UNKNOWN ? &rank->groups.at[call->group] : NULL;
    const int32_t peer = call->move_count > 0 ? call->moves[0].peer : UNKNOWN;
    return group != NULL && peer >= 0 && (size_t)peer < group->members.count &&
           map_get(members, (uint32_t)group->members.at[peer]) == MAP_ABSENT;
}

static void mark_outside_pipeline(struct catalog *catalog, struct call_list *calls)
{
    const struct rank *rank = catalog->rank;
    struct map members = {0};
    for (size_t i = 0; i < rank->groups.count && calls->count > 0; i++) {
        const struct process_group *group = &rank->groups.at[i];
        for (size_t k = is_pipeline(rank, group) ? group->members.count : 0; k-- > 0;) {
            map_put(&members, (uint32_t)group->members.at[k], 0);
        }
    }
    catalog->has_pipeline_group = members.count > 1;
    for (size_t i = 0; i < calls->count && members.count > 0; i++) {
        if (leaves_pipeline(rank, &calls->at[i].call, &members)) {
            exchanges_mark(&calls->at[i]);
        }
    }
    map_free(&members);
}

/* How one process group's transfers fall into the gaps between compute kernels. */
struct traffic {
    size_t gap;    /* the latest in which it had any, from 1 */
    unsigned ways; /* in that gap: bit 0 for receiving, bit 1 for sending */
    int64_t sent_bytes;
    int64_t received_bytes;
    size_t gaps;
    size_t turns;    /* gaps with a forward on one side and a backward on the other */
    bool is_one_way; /* in some gap, or it may be */
};

enum { BOTH_WAYS = 3 };

static void add_traffic(struct traffic *traffic, const struct call *call, size_t gap, bool turns)
{
    if (traffic->gap != gap) {
        traffic->is_one_way |= traffic->gap != 0 && traffic->ways != BOTH_WAYS;
        traffic->gap = gap;
        traffic->ways = 0;
        traffic->gaps++;
        traffic->turns += turns;
    }
    for (size_t i = 0; i < call->move_count; i++) {
        traffic->ways |= 1U << call->moves[i].sends;
    }
    if (call->kind != CALL_BATCH) {
        int64_t *bytes = call->kind == CALL_SEND ? &traffic->sent_bytes : &traffic->received_bytes;
        *bytes = quantity_add(*bytes, call->bytes);
    }
    traffic->is_one_way |= !call->on_device || call->carries.kind != WORK_NONE;
}

static bool is_backward(const struct catalog *catalog, const struct activity *kernel)
{
    return kernel != NULL && intervals_at(&catalog->autograd, kernel->host_ns) != NULL;
}

/* `traffic` is by group, those without one first. The start of a step parts two gaps. */
static void find_traffic(struct catalog *catalog, const struct call_list *calls,
                         struct traffic *traffic)
{
    VECTOR_SORT(&catalog->markers, named_compare);
    const struct activities *kernels = &catalog->kernels;
    const struct activity *before = NULL;
    size_t next = 0;
    size_t marker = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct call *call = &calls->at[i].call;
        if (!call_kind_is_transfer(call->kind)) {
            continue;
        }
        for (; next < kernels->count; next++) {
            if (activity_is_linked_compute(&kernels->at[next])) {
                if (kernels->at[next].host_ns >= call->posted_ns) {
                    break;
                }
                before = &kernels->at[next];
            }
        }
        BISECT(marker, catalog->markers.count,
               catalog->markers.at[marker].span->start_ns <= call->posted_ns);
        const struct activity *after = next < kernels->count ? &kernels->at[next] : NULL;
        add_traffic(&traffic[call->group + 1], call, 1 + next + marker,
                    is_backward(catalog, before) != is_backward(catalog, after));
    }
}

/* A pipeline fills and drains, so somewhere it only sends or only receives; or else it has one
 * microbatch, and turns from forward to backward each time that it does both. */
static bool is_two_way(const struct traffic *traffic)
{
    return !traffic->is_one_way && traffic->ways == BOTH_WAYS && 2 * traffic->turns < traffic->gaps;
}

/* Where no other group shows a pipeline, this one may be a pipeline's whose filling was not
 * recorded, or one that sends activations and gets tokens back. */
static void mark_two_way_groups(struct catalog *catalog, struct call_list *calls)
{
    const size_t count = catalog->rank->groups.count + 1;
    struct traffic *traffic = memory_alloc(count, sizeof *traffic);
    find_traffic(catalog, calls, traffic);
    bool has_pipeline = false;
    for (size_t i = 0; i < count; i++) {
        traffic[i].is_one_way |=
            i > 0 && is_pipeline(catalog->rank, &catalog->rank->groups.at[i - 1]);
        has_pipeline |= traffic[i].gaps > 0 && !is_two_way(&traffic[i]);
    }
    const bool has_whole_steps = catalog->markers.count > 0 || catalog->optimizers.count > 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct traffic *own = &traffic[calls->at[i].call.group + 1];
        if (call_kind_is_transfer(calls->at[i].call.kind) && is_two_way(own) &&
            (has_pipeline || (has_whole_steps && own->sent_bytes == own->received_bytes))) {
            exchanges_mark(&calls->at[i]);
        }
    }
    free(traffic);
}

void exchanges_find(struct catalog *catalog, struct call_list *calls)
{
    rename_unlaunched(catalog, calls);
    mark_inside_layers(catalog, calls);
    mark_outside_pipeline(catalog, calls);
    mark_two_way_groups(catalog, calls);
}
