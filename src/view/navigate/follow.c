#include "view/navigate/follow.h"

#include "view/navigate/describe.h"

static bool holds_microbatch(const struct work *work, int32_t microbatch)
{
    return microbatch != UNKNOWN &&
           (work->microbatch == microbatch ||
            (work->kind == WORK_OVERLAPPED && work->backward_microbatch == microbatch));
}

static bool jump_to_item(struct navigator *navigator, struct item_ref item)
{
    if (item.rank != UNKNOWN) {
        navigator_jump(navigator, (size_t)item.rank, ROW_NO_LANE, (size_t)item.item);
    }
    return item.rank != UNKNOWN;
}

/* Along the way of the selected microbatch, which is lit from then on. */
static void follow_microbatch(struct navigator *navigator, int direction)
{
    const struct work_item *item = selection_item(&navigator->position.selection);
    if (item == NULL) {
        context_warn(navigator->context, "select a work item to follow its microbatch");
        return;
    }
    if (item->work.microbatch == UNKNOWN) {
        context_warn(navigator->context, "this item's microbatch is not known");
        return;
    }
    navigator_light(navigator,
                    holds_microbatch(&item->work, navigator->microbatch) ? navigator->microbatch
                                                                         : item->work.microbatch,
                    item->step);
    if (!jump_to_item(navigator,
                      flow_follow(navigator->shown->job,
                                  selection_item_ref(&navigator->position.selection),
                                  navigator->microbatch, direction > 0 ? FLOW_ON : FLOW_BACK))) {
        context_remark(navigator->context, "microbatch %d %s here", navigator->microbatch,
                       direction > 0 ? "ends" : "begins");
    }
}

const struct span *follow_find_launch(const struct detail *detail, const struct span *span,
                                      size_t *track)
{
    const struct span *best = NULL;
    if (span_correlation(span) == 0 || !(span_is_on_device(span) || span_may_launch(span))) {
        return NULL;
    }
    /* Ids may repeat from one file of a rank to the next, so the nearest in time counts. */
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count; j++) {
            const struct span *other = &spans->at[j];
            if (span_correlation(other) == span_correlation(span) &&
                (span_is_on_device(span) ? span_may_launch(other) : span_is_on_device(other)) &&
                (best == NULL || llabs(other->start_ns - span->start_ns) <
                                     llabs(best->start_ns - span->start_ns))) {
                best = other;
                *track = i;
            }
        }
    }
    return best;
}

static bool jump_to_launch(struct navigator *navigator)
{
    const struct span *span = selection_span(&navigator->position.selection);
    const struct lanes *lanes = selection_lanes(&navigator->position.selection);
    size_t track = 0;
    size_t lane = 0;
    size_t entry = 0;
    const struct span *other =
        span != NULL ? follow_find_launch(lanes->detail, span, &track) : NULL;
    if (other == NULL || !lanes_locate(lanes, track, other, &lane, &entry)) {
        return false;
    }
    navigator_jump(navigator, navigator->position.selection.rank_index, lane, entry);
    return true;
}

static bool jump_along_link(struct navigator *navigator)
{
    const struct selection selection = navigator->position.selection;
    const struct lanes *lanes =
        selection_span(&selection) != NULL ? selection_lanes(&selection) : NULL;
    for (size_t i = 0; lanes != NULL && i < lanes->links.count; i++) {
        const struct lane_link *link = &lanes->links.at[i];
        if (link->call_lane == selection.lane && link->call_entry == selection.pick.index) {
            navigator_jump(navigator, selection.rank_index, link->wait_lane, link->wait_entry);
            return true;
        }
        if (link->wait_lane == selection.lane && link->wait_entry == selection.pick.index) {
            navigator_jump(navigator, selection.rank_index, link->call_lane, link->call_entry);
            return true;
        }
    }
    return false;
}

static bool jump_to_other_end(struct open_ranks *open_ranks)
{
    const struct navigator *navigator = open_ranks->navigator;
    const struct call *call = selection_call(&navigator->position.selection);
    if (call == NULL || !call->matched || call->partner.rank == UNKNOWN) {
        return false;
    }
    const size_t rank_index = (size_t)call->partner.rank;
    const struct call *other =
        &navigator->shown->job->ranks.at[rank_index]->calls.at[call->partner.call];
    if (other == call) {
        return false;
    }
    open_ranks_jump_to_call(open_ranks, rank_index, other);
    return true;
}

/* To the longest span inside the selection; from a launch, which holds none, to its kernel. */
static void go_into(struct open_ranks *open_ranks)
{
    struct navigator *navigator = open_ranks->navigator;
    const struct selection *selection = &navigator->position.selection;
    const struct span *span = selection_span(selection);
    size_t lane = 0;
    size_t entry = 0;
    if (selection->lane == ROW_NO_LANE && selection->pick.kind != PICK_NOTHING) {
        open_ranks_jump(open_ranks,
                        (struct span_target){.kind = TARGET_INSIDE,
                                             .rank_index = selection->rank_index,
                                             .stored = job_stored_interval(
                                                 navigator->shown->job, selection_rank(selection),
                                                 selection->pick.time)});
    } else if (span != NULL && lanes_child(selection_lanes(selection), selection->lane,
                                           selection->pick.index, &lane, &entry)) {
        navigator_drill(navigator, selection->rank_index, lane, entry);
    } else if (span == NULL || span->role != ROLE_LAUNCH || !jump_to_launch(navigator)) {
        context_remark(navigator->context, "no span lies inside this");
    }
}

/* Goes to the item that was waited for, to what the rank that came late did until then, or to what
 * the rank's own host was doing. */
static void jump_to_cause(struct open_ranks *open_ranks)
{
    struct navigator *navigator = open_ranks->navigator;
    const struct selection *selection = &navigator->position.selection;
    const struct bubble_cause *known = navigator_cause(navigator);
    const struct bubble_cause cause =
        known != NULL ? *known : selection_find_cause(navigator->shown->job, selection);
    if (cause.awaited.rank == UNKNOWN &&
        cause.target.rank_index == (int32_t)selection->rank_index) {
        go_into(open_ranks);
    } else if (!jump_to_item(navigator, cause.awaited) && cause.target.rank_index != UNKNOWN) {
        navigator_remember(navigator);
        navigator_to_rank(navigator, (size_t)cause.target.rank_index, ROW_NO_LANE);
        navigator_select(navigator, cause.target.time);
    }
    context_remark(navigator->context, "%s", cause.text);
}

static void follow_hang(struct navigator *navigator)
{
    const struct selection *selection = &navigator->position.selection;
    const size_t awaited = job_find_rank(
        navigator->shown->job, navigator->shown->hang.ranks[selection->rank_index].waits_for);
    if (awaited != SIZE_MAX) {
        navigator_remember(navigator);
        navigator_to_hang(navigator, awaited);
        return;
    }
    struct buffer text = {0};
    describe_hang(&text, selection);
    context_remark(navigator->context, "the waits end here: %s", buffer_text(&text));
    buffer_free(&text);
}

/* From a wait to its cause, an item to its input, a call to its other end or its wait, and a kernel
 * to its launch. */
static void follow_partner(struct open_ranks *open_ranks)
{
    struct navigator *navigator = open_ranks->navigator;
    const struct selection *selection = &navigator->position.selection;
    /* In dumps and logs only the hang has a cause, so any call of a waiting rank leads to it. */
    const bool waits = shown_hang(navigator->shown) != NULL && shown_is_of_hang(navigator->shown) &&
                       navigator->shown->hang.ranks[selection->rank_index].waits_for != UNKNOWN;
    if (waits || selection_hang(selection) != NULL) {
        follow_hang(navigator);
    } else if (selection->pick.kind == PICK_ITEM) {
        if (!jump_to_item(navigator,
                          flow_follow(navigator->shown->job, selection_item_ref(selection), UNKNOWN,
                                      FLOW_BACK))) {
            context_warn(navigator->context, "no item is known to come before this one");
        }
    } else if (jump_along_link(navigator)) {
        return;
    } else if (selection_has_cause(selection)) {
        jump_to_cause(open_ranks);
    } else if (!jump_to_other_end(open_ranks) && !jump_to_launch(navigator)) {
        const struct call *call = selection_call(selection);
        context_warn(navigator->context,
                     call == NULL    ? "this has no partner or cause to go to"
                     : call->matched ? "this rank was the last to arrive"
                                     : "this call has no partner on a rank that was loaded");
    }
}

/* To the span around the selection, from a kernel to its launch, and from the outermost of a step
 * to the rank's own row. The cursor stays, to mark where it began. */
static void go_out(struct navigator *navigator)
{
    const struct selection selection = navigator->position.selection;
    const struct span *span = selection_span(&selection);
    size_t lane = 0;
    size_t entry = 0;
    if (selection.lane == ROW_NO_LANE) {
        context_remark(navigator->context, "nothing lies around this");
    } else if (span != NULL &&
               lanes_parent(selection_lanes(&selection), selection.lane, selection.pick.index,
                            &lane, &entry) &&
               lanes_span(selection_lanes(&selection), lane, entry)->span_class != CLASS_STEP) {
        const int64_t cursor_ns = navigator->position.cursor_ns;
        navigator_jump(navigator, selection.rank_index, lane, entry);
        position_put_cursor(&navigator->position, cursor_ns);
    } else if (span == NULL || !span_is_on_device(span) || !jump_to_launch(navigator)) {
        navigator_remember(navigator);
        navigator_to_rank(navigator, selection.rank_index, ROW_NO_LANE);
    }
}

redo_set follow_act(struct open_ranks *open_ranks, enum action action)
{
    struct navigator *navigator = open_ranks->navigator;
    if (action == ACTION_INTO) {
        go_into(open_ranks);
        return REDO_FOCUS;
    }
    if (action == ACTION_OUT) {
        go_out(navigator);
        return REDO_FOCUS;
    }
    if (action == ACTION_FOLLOW_BACK || action == ACTION_FOLLOW_ON) {
        follow_microbatch(navigator, action_at(action)->amount);
    } else if (action == ACTION_PARTNER) {
        follow_partner(open_ranks);
    } else if (action != ACTION_LAUNCH) {
        return REDO_IGNORED;
    } else if (!jump_to_launch(navigator)) {
        context_warn(navigator->context,
                     "select a kernel or a launch, in an open rank, that has its other half");
    }
    return REDO_NOTHING;
}

/* Where the spans that the figures count begin: a host runs ahead of its step's window. */
static int64_t scope_start(const struct navigator *navigator, size_t rank_index)
{
    const struct job *job = navigator->shown->job;
    const struct scope *scope = &navigator->arrangement.scope;
    const struct rank *rank = job->ranks.at[rank_index];
    const struct rank_step *step = rank_find_step(rank, scope->first_step);
    return quantity_max(scope->range.start_ns,
                        step != NULL ? job_interval(job, rank, step->extent).start_ns : INT64_MIN);
}

static bool go_to_call(struct open_ranks *open_ranks, size_t rank_index, struct interval time)
{
    const struct navigator *navigator = open_ranks->navigator;
    const struct rank *rank = navigator->shown->job->ranks.at[rank_index];
    const struct interval stored = job_stored_interval(navigator->shown->job, rank, time);
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->start_ns == stored.start_ns && call->end_ns == stored.end_ns) {
            open_ranks_jump_to_call(open_ranks, rank_index, call);
            return true;
        }
    }
    return false;
}

redo_set follow_target(struct search *search, const struct row_target *target)
{
    struct navigator *navigator = search->navigator;
    const bool ranked = target->rank_index != UNKNOWN;
    const size_t rank_index = ranked ? (size_t)target->rank_index : 0;
    const bool timed = target->time.start_ns <= target->time.end_ns;
    if (!timed && target->name != NULL) {
        search_for_name(search, target->name, ranked ? rank_index : SEARCH_ANY_RANK,
                        scope_start(navigator, rank_index));
        return REDO_NOTHING;
    }
    if (!timed && !ranked) {
        context_remark(navigator->context, "this row has no place on the timeline");
        return REDO_NOTHING;
    }
    if (ranked && timed && go_to_call(search->open_ranks, rank_index, target->time)) {
        return REDO_FOCUS;
    }
    if (ranked && timed && target->name != NULL) {
        const struct job *job = navigator->shown->job;
        open_ranks_jump(search->open_ranks,
                        (struct span_target){.kind = TARGET_NAME,
                                             .rank_index = rank_index,
                                             .stored = job_stored_interval(
                                                 job, job->ranks.at[rank_index], target->time),
                                             .name = target->name});
        return REDO_FOCUS;
    }
    navigator_remember(navigator);
    if (ranked) {
        navigator_to_rank(navigator, rank_index, ROW_NO_LANE);
    }
    if (ranked && timed) {
        navigator_select(navigator, target->time);
    } else if (timed) {
        position_fit(&navigator->position, target->time);
        position_follow_steps(&navigator->position);
        navigator_to_time(navigator, middle_of(target->time));
    }
    return REDO_FOCUS;
}
