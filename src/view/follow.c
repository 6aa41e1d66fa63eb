#include "view/follow.h"

#include "analysis/replay/flow.h"
#include "view/state.h"

static bool holds_microbatch(const struct work *work, int32_t microbatch)
{
    return microbatch != UNKNOWN &&
           (work->microbatch == microbatch ||
            (work->kind == WORK_OVERLAPPED && work->backward_microbatch == microbatch));
}

static struct item_ref selected_item_ref(const struct viewer *viewer)
{
    const struct selection *selection = &viewer->position.selection;
    return (struct item_ref){(int32_t)selection->rank_index, (int32_t)selection->pick.index};
}

static bool jump_to_item(struct viewer *viewer, struct item_ref item)
{
    if (item.rank != UNKNOWN) {
        selection_jump(viewer, (size_t)item.rank, SELECTION_NO_LANE, (size_t)item.item);
    }
    return item.rank != UNKNOWN;
}

void follow_microbatch(struct viewer *viewer, int direction)
{
    const struct work_item *item = selection_item(viewer);
    struct following *following = &viewer->following;
    if (item == NULL) {
        state_warn(viewer, "select a work item to follow its microbatch");
        return;
    }
    if (item->work.microbatch == UNKNOWN) {
        state_warn(viewer, "this item's microbatch is not known");
        return;
    }
    if (!holds_microbatch(&item->work, following->microbatch)) {
        following->microbatch = item->work.microbatch;
    }
    following->step = item->step;
    if (!jump_to_item(viewer,
                      flow_follow(state_job(viewer), selected_item_ref(viewer),
                                  following->microbatch, direction > 0 ? FLOW_ON : FLOW_BACK))) {
        state_remark(viewer, "microbatch %d %s here", following->microbatch,
                     direction > 0 ? "ends" : "begins");
    }
}

static bool runs_on_device(const struct span *span)
{
    return span->role == ROLE_KERNEL || span->role == ROLE_DEVICE_MEMORY;
}

const struct span *follow_find_launch(const struct detail *detail, const struct span *span,
                                      size_t *track)
{
    const struct span *best = NULL;
    if (span->correlation == 0 || !(runs_on_device(span) || span->role == ROLE_LAUNCH)) {
        return NULL;
    }
    /* Ids may repeat from one file of a rank to the next, so the nearest in time counts. */
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count; j++) {
            const struct span *other = &spans->at[j];
            if (other->correlation == span->correlation &&
                (runs_on_device(span) ? other->role == ROLE_LAUNCH : runs_on_device(other)) &&
                (best == NULL || llabs(other->start_ns - span->start_ns) <
                                     llabs(best->start_ns - span->start_ns))) {
                best = other;
                *track = i;
            }
        }
    }
    return best;
}

static bool jump_to_launch(struct viewer *viewer)
{
    const struct span *span = selection_span(viewer);
    const struct lanes *lanes = selection_lanes(viewer);
    size_t track = 0;
    size_t lane = 0;
    size_t entry = 0;
    const struct span *other =
        span != NULL ? follow_find_launch(lanes->detail, span, &track) : NULL;
    if (other == NULL || !lanes_locate(lanes, track, other, &lane, &entry)) {
        return false;
    }
    selection_jump(viewer, viewer->position.selection.rank_index, lane, entry);
    return true;
}

static bool jump_along_link(struct viewer *viewer)
{
    const struct selection selection = viewer->position.selection;
    const struct lanes *lanes = selection_span(viewer) != NULL ? selection_lanes(viewer) : NULL;
    for (size_t i = 0; lanes != NULL && i < lanes->links.count; i++) {
        const struct lane_link *link = &lanes->links.at[i];
        if (link->call_lane == selection.lane && link->call_entry == selection.pick.index) {
            selection_jump(viewer, selection.rank_index, link->wait_lane, link->wait_entry);
            return true;
        }
        if (link->wait_lane == selection.lane && link->wait_entry == selection.pick.index) {
            selection_jump(viewer, selection.rank_index, link->call_lane, link->call_entry);
            return true;
        }
    }
    return false;
}

static bool jump_to_other_end(struct viewer *viewer)
{
    const struct call *call = selection_call(viewer);
    if (call == NULL || !call->matched || call->partner.rank == UNKNOWN) {
        return false;
    }
    const size_t rank_index = (size_t)call->partner.rank;
    const struct call *other =
        &state_job(viewer)->ranks.at[rank_index]->calls.at[call->partner.call];
    if (other == call) {
        return false;
    }
    open_ranks_jump_to_call(viewer, rank_index, other);
    return true;
}

void follow_partner(struct viewer *viewer, int unused)
{
    (void)unused;
    const struct job *job = state_job(viewer);
    const struct position *position = &viewer->position;
    if (selection_has_cause(viewer)) {
        const struct bubble_cause cause = explanation_find(viewer);
        jump_to_item(viewer, cause.awaited);
        state_remark(viewer, "%s", cause.text);
    } else if (position->selection.pick.kind == PICK_ITEM) {
        if (!jump_to_item(viewer,
                          flow_follow(job, selected_item_ref(viewer), UNKNOWN, FLOW_BACK))) {
            state_warn(viewer, "no item is known to come before this one");
        }
    } else if (!jump_along_link(viewer) && !jump_to_other_end(viewer) && !jump_to_launch(viewer)) {
        const struct call *call = selection_call(viewer);
        state_warn(viewer, call == NULL    ? "this has no partner or cause to go to"
                           : call->matched ? "this rank was the last to arrive"
                                           : "this call has no partner on a rank that was loaded");
    }
}

void follow_launch(struct viewer *viewer, int unused)
{
    (void)unused;
    if (!jump_to_launch(viewer)) {
        state_warn(viewer, "select a kernel or a launch, in an open rank, that has its other half");
    }
}
