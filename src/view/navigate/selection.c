#include "view/navigate/selection.h"

#include <stdio.h>
#include <string.h>

struct item_ref selection_item_ref(const struct selection *selection)
{
    return (struct item_ref){(int32_t)selection->rank_index, (int32_t)selection->pick.index};
}

const struct rank *selection_rank(const struct selection *selection)
{
    return selection->shown->job->ranks.at[selection->rank_index];
}

const struct lanes *selection_lanes(const struct selection *selection)
{
    return selection->lane != ROW_NO_LANE ? selection->shown->held[selection->rank_index].lanes
                                          : NULL;
}

const struct track *selection_track(const struct selection *selection)
{
    const struct lanes *lanes = selection_lanes(selection);
    const size_t lane = selection->lane;
    return lanes != NULL ? &lanes->detail->tracks.at[lanes->list.at[lane].track] : NULL;
}

const struct span *selection_span(const struct selection *selection)
{
    const struct lanes *lanes = selection_lanes(selection);
    return lanes != NULL && selection->pick.kind == PICK_SPAN
               ? lanes_span(lanes, selection->lane, selection->pick.index)
               : NULL;
}

const struct work_item *selection_item(const struct selection *selection)
{
    const struct pick *pick = &selection->pick;
    return pick->kind == PICK_ITEM ? &selection_rank(selection)->items.at[pick->index] : NULL;
}

const struct call *selection_call(const struct selection *selection)
{
    const struct rank *rank = selection_rank(selection);
    const struct span *span = selection_span(selection);
    const struct pick *pick = &selection->pick;
    if (span == NULL &&
        !(pick->kind == PICK_STRETCH && (pick->ink == INK_P2P || pick->ink == INK_COLLECTIVE))) {
        return NULL;
    }
    const struct interval time = job_stored_interval(selection->shown->job, rank, pick->time);
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const bool same_time = call->start_ns == time.start_ns && call->end_ns == time.end_ns;
        if (span == NULL || span_record(span) == RECORD_NONE
                ? same_time
                : call->record == span_record(span) && call->start_ns <= span_end_ns(span) &&
                      call->end_ns >= span->start_ns) {
            return call;
        }
    }
    return NULL;
}

bool selection_is_bubble(const struct selection *selection)
{
    const struct pick *pick = &selection->pick;
    if (selection->lane != ROW_NO_LANE ||
        !(pick->kind == PICK_GAP || (pick->kind == PICK_STRETCH && pick->ink == INK_WAIT))) {
        return false;
    }
    const struct step_measure *step = shown_step_near(selection->shown, pick->time);
    return step != NULL && interval_length(interval_clip(step->window, pick->time)) > 0;
}

const struct hang_rank *selection_hang(const struct selection *selection)
{
    const struct shown_job *shown = selection->shown;
    const struct rank *rank = selection_rank(selection);
    const struct hang_rank *state = &shown->hang.ranks[selection->rank_index];
    if (!hang_is_found(&shown->hang) || (state->call == NULL && state->fault == HANG_NONE)) {
        return NULL;
    }
    const struct call *call =
        state->call == NULL && rank->calls.count > 0 ? &VECTOR_LAST(&rank->calls) : state->call;
    return call == NULL || selection->pick.kind == PICK_NOTHING ||
                   selection->pick.time.end_ns >
                       job_time(shown->job, rank, call->start_ns) - (call->start_ns == call->end_ns)
               ? state
               : NULL;
}

bool selection_has_cause(const struct selection *selection)
{
    const struct pick *pick = &selection->pick;
    const struct span *span = selection_span(selection);
    if (selection_rank(selection)->timing == TIMING_NONE || selection_hang(selection) != NULL) {
        return false;
    }
    if (span != NULL) {
        const struct call *call =
            span->span_class == CLASS_COLLECTIVE ? selection_call(selection) : NULL;
        return span->span_class == CLASS_WAIT ||
               (call != NULL && call->matched && call->transfer_ns < call->end_ns - call->start_ns);
    }
    if (selection_is_bubble(selection)) {
        return job_has_pipeline(selection->shown->job) ||
               selection_rank(selection)->busy_from == BUSY_KERNELS ||
               selection_rank(selection)->calls.count > 0;
    }
    return pick->kind == PICK_STRETCH && (pick->ink == INK_WAIT || pick->ink == INK_COLLECTIVE);
}

/* A gap is the host's doing if its parts of the account hold most of it. */
static void blame_host(const struct job *job, const struct selection *selection,
                       struct bubble_cause *cause)
{
    const struct rank *rank = job->ranks.at[selection->rank_index];
    const struct interval gap = selection->pick.time;
    int64_t times_ns[PART_COUNT] = {0};
    account_sum(&rank->account, job_stored_interval(job, rank, gap), times_ns);
    enum part largest = PART_LAUNCH;
    int64_t host_ns = 0;
    for (enum part part = PART_LAUNCH; part <= PART_PYTHON; part++) {
        largest = times_ns[part] > times_ns[largest] ? part : largest;
        host_ns += times_ns[part];
    }
    if (host_ns > interval_length(gap) / 2) {
        cause->target = (struct row_target){(int32_t)selection->rank_index, gap, NULL};
        snprintf(cause->text, sizeof cause->text,
                 "it waited for its own host: %s of this is %s (%s)",
                 quantity_share((double)times_ns[largest] / (double)interval_length(gap)).text,
                 part_name(largest), part_meaning(largest));
    }
}

/* When a rank last left a collective before a time, which is when it was level with its peers. */
static int64_t last_met(const struct job *job, const struct rank *rank, int64_t time_ns)
{
    int64_t met_ns = 0;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const int64_t end_ns = job_time(job, rank, call->end_ns);
        if (call->kind == CALL_COLLECTIVE && call->matched && end_ns <= time_ns) {
            met_ns = quantity_max(met_ns, end_ns);
        }
    }
    return met_ns;
}

static struct interval longest_stretch(const struct account *account, struct interval within,
                                       enum part part)
{
    struct interval longest = INTERVAL_NOTHING;
    struct interval open = INTERVAL_NOTHING;
    for (struct account_walk walk = account_walk(account, within); account_next(&walk);) {
        open = walk.part == part ? interval_cover(open, walk.time) : INTERVAL_NOTHING;
        longest = interval_length(open) > interval_length(longest) ? open : longest;
    }
    return longest;
}

/* A rank that comes late to a call is usually busy with honest work by then. If one named part of
 * its account explains most of the wait, that is where it fell behind. */
static void find_delay(const struct job *job, const struct rank *waiting,
                       struct bubble_cause *cause)
{
    const struct rank *late = job->ranks.at[cause->target.rank_index];
    const struct interval wait = cause->target.time;
    const struct interval since = {last_met(job, waiting, wait.start_ns), wait.end_ns};
    int64_t late_ns[PART_COUNT] = {0};
    int64_t waiting_ns[PART_COUNT] = {0};
    account_sum(&late->account, job_stored_interval(job, late, since), late_ns);
    account_sum(&waiting->account, job_stored_interval(job, waiting, since), waiting_ns);
    enum part largest = PART_DATA;
    for (enum part part = PART_DATA; part_is_named(part); part++) {
        late_ns[part] -= waiting_ns[part];
        largest = late_ns[part] > late_ns[largest] ? part : largest;
    }
    if (late_ns[largest] > interval_length(wait) / 2) {
        const size_t used = strlen(cause->text);
        cause->target.time = job_interval(
            job, late,
            longest_stretch(&late->account, job_stored_interval(job, late, since), largest));
        snprintf(cause->text + used, sizeof cause->text - used, "; rank %d had spent %s more in %s",
                 late->place.rank, quantity_time(late_ns[largest]).text, part_name(largest));
    }
}

struct bubble_cause selection_find_cause(const struct job *job, const struct selection *selection)
{
    struct bubble_cause cause =
        flow_bubble_cause(job, selection->rank_index, middle_of(selection->pick.time));
    if (cause.target.rank_index == UNKNOWN && selection->pick.kind == PICK_GAP &&
        !job_has_pipeline(job)) {
        blame_host(job, selection, &cause);
    } else if (cause.target.rank_index != UNKNOWN && cause.awaited.rank == UNKNOWN) {
        find_delay(job, job->ranks.at[selection->rank_index], &cause);
    }
    return cause;
}

bool selection_equal(const struct selection *a, const struct selection *b)
{
    return a->shown == b->shown && a->rank_index == b->rank_index && a->lane == b->lane &&
           a->pick.kind == b->pick.kind && a->pick.index == b->pick.index &&
           a->pick.time.start_ns == b->pick.time.start_ns &&
           a->pick.time.end_ns == b->pick.time.end_ns;
}
