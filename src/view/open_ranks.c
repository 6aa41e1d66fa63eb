#include "view/open_ranks.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "view/arrange.h"
#include "view/navigate.h"
#include "view/state.h"

#include <string.h>

struct building {
    size_t rank_index;
    const struct detail *detail;
    struct lanes *lanes;
    size_t bytes;
};

static size_t first_span_from(const struct spans *spans, int64_t start_ns)
{
    size_t index = 0;
    BISECT(index, spans->count, spans->at[index].start_ns < start_ns);
    return index;
}

/* Of the spans that start with the target, the one most like it. Sets the target's track. */
static const struct span *find_by_time(const struct detail *detail, struct span_target *target)
{
    const struct span *best = NULL;
    int best_likeness = -1;
    for (size_t i = 0; i < 2 * detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i / 2];
        const struct spans *spans = i % 2 == 0 ? &track->spans : &track->marks;
        for (size_t j = first_span_from(spans, target->stored.start_ns);
             j < spans->count && spans->at[j].start_ns == target->stored.start_ns; j++) {
            const struct span *span = &spans->at[j];
            const int likeness =
                2 * (span->record == target->record) + (span->end_ns == target->stored.end_ns);
            if (likeness > best_likeness) {
                best = span;
                best_likeness = likeness;
                target->track = i / 2;
            }
        }
    }
    return best;
}

static const struct span *find_span(const struct detail *detail, struct span_target *target)
{
    if (target->track == TARGET_ANY_TRACK) {
        return find_by_time(detail, target);
    }
    if (target->track >= detail->tracks.count) {
        return NULL;
    }
    const struct track *track = &detail->tracks.at[target->track];
    const struct spans *spans = target->mark ? &track->marks : &track->spans;
    return target->index < spans->count ? &spans->at[target->index] : NULL;
}

/* Without its span, the target's place in the rank's own row is the next best. */
static void complete_jump(struct viewer *viewer)
{
    struct span_target target = viewer->open_ranks.target;
    const struct job *job = state_job(viewer);
    const struct lanes *lanes = viewer->subject->held[target.rank_index].lanes;
    const struct span *span = lanes != NULL ? find_span(lanes->detail, &target) : NULL;
    size_t lane = 0;
    size_t entry = 0;
    viewer->open_ranks.jumping = false;
    if (span != NULL && lanes_locate(lanes, target.track, span, &lane, &entry)) {
        selection_jump(viewer, target.rank_index, lane, entry);
        return;
    }
    navigate_remember(viewer);
    selection_go_to_rank(viewer, target.rank_index, SELECTION_NO_LANE);
    navigate_to_time(viewer,
                     job_time(job, job->ranks.at[target.rank_index], target.stored.start_ns));
}

static void set_open(struct viewer *viewer, size_t rank_index, bool open)
{
    viewer->subject->views[rank_index].open = open;
    viewer->arrangement.stale = true;
    for (size_t i = 0; !open && i < COUNT_OF(viewer->open_ranks.visited); i++) {
        if (viewer->open_ranks.visited[i] == rank_index) {
            viewer->open_ranks.visited[i] = SIZE_MAX;
        }
    }
    /* Closing forgets a failure, so that opening again is a new try. */
    if (!open && viewer->subject->held[rank_index].failure != NULL) {
        subject_release_lanes(viewer->subject, rank_index);
    }
    if (!open && viewer->open_ranks.target.rank_index == rank_index) {
        viewer->open_ranks.jumping = false;
    }
}

void open_ranks_visit(struct viewer *viewer, size_t rank_index)
{
    size_t *visited = viewer->open_ranks.visited;
    if (viewer->subject->views[rank_index].open) {
        return;
    }
    const size_t leaving = visited[1] == viewer->position.selection.rank_index ? 0 : 1;
    if (visited[leaving] != SIZE_MAX) {
        set_open(viewer, visited[leaving], false);
    }
    visited[1] = visited[1 - leaving];
    visited[0] = rank_index;
    set_open(viewer, rank_index, true);
}

void open_ranks_jump(struct viewer *viewer, struct span_target target)
{
    const struct held_lanes *held = &viewer->subject->held[target.rank_index];
    open_ranks_visit(viewer, target.rank_index);
    viewer->open_ranks.target = target;
    viewer->open_ranks.jumping = true;
    if (held->lanes != NULL || held->failure != NULL) {
        complete_jump(viewer);
    }
}

void open_ranks_jump_to_call(struct viewer *viewer, size_t rank_index, const struct call *call)
{
    open_ranks_jump(viewer, (struct span_target){.rank_index = rank_index,
                                                 .track = TARGET_ANY_TRACK,
                                                 .stored = {call->start_ns, call->end_ns},
                                                 .record = call->record});
}

/* The held lanes seen longest ago, but for those in use and those of `kept`; or SIZE_MAX. */
static size_t find_least_used(const struct viewer *viewer, size_t kept)
{
    const struct subject *subject = viewer->subject;
    size_t oldest = SIZE_MAX;
    for (size_t i = 0; i < subject->job->ranks.count; i++) {
        const struct held_lanes *held = &subject->held[i];
        if (held->lanes != NULL && held->readers == 0 && i != kept &&
            (oldest == SIZE_MAX || held->last_used < subject->held[oldest].last_used)) {
            oldest = i;
        }
    }
    return oldest;
}

static bool is_over_budget(const struct viewer *viewer, size_t added_bytes)
{
    return viewer->subject->held_bytes + added_bytes > viewer->options.memory_bytes;
}

/* A rank that is on the screen is closed as it loses its lanes, or it would want them straight
 * back. One that is asked for is shown even if it alone is over the budget. */
static void make_room(struct viewer *viewer, size_t added_bytes, size_t kept)
{
    struct subject *subject = viewer->subject;
    while (is_over_budget(viewer, added_bytes)) {
        const size_t victim = find_least_used(viewer, kept);
        if (victim == SIZE_MAX) {
            return;
        }
        if (subject->views[victim].open &&
            subject->held[victim].last_used == viewer->open_ranks.clock) {
            set_open(viewer, victim, false);
            state_warn(viewer, "closed rank %d to stay within %s of memory (--memory)",
                       subject->job->ranks.at[victim]->place.rank,
                       quantity_size(viewer->options.memory_bytes).text);
        }
        subject_release_lanes(subject, victim);
        viewer->arrangement.stale = true;
    }
}

static bool build(void *work, const struct job *job, struct progress *progress, struct error *error)
{
    struct building *building = work;
    building->detail = job_acquire_detail(job, building->rank_index, error);
    if (building->detail == NULL) {
        return false;
    }
    building->lanes = lanes_build(building->detail, progress);
    if (building->lanes == NULL) {
        return error_set(error, "cancelled");
    }
    building->bytes = detail_bytes(building->detail) + lanes_bytes(building->lanes);
    return true;
}

void open_ranks_report(struct viewer *viewer, size_t rank_index, const struct error *failure)
{
    const struct rank *rank = state_job(viewer)->ranks.at[rank_index];
    const char *file = rank_file(rank, 0);
    const size_t length = strlen(file);
    const char *cause = failure->message;
    if (length > 0 && strncmp(cause, file, length) == 0 && strncmp(cause + length, ": ", 2) == 0) {
        cause += length + 2;
    }
    problems_add(&viewer->subject->late_problems, PROBLEM_UNREADABLE_FILE, length > 0 ? file : NULL,
                 PROBLEM_NO_OFFSET, 1, "%s", cause);
    panes_outdate_one(viewer, PANE_PROBLEMS);
    state_warn(viewer, "rank %d: %s", rank->place.rank, cause);
}

static void finish_building(struct viewer *viewer, void *work, const struct error *failure)
{
    struct building *building = work;
    const size_t rank_index = building->rank_index;
    struct subject *subject = viewer->subject;
    struct held_lanes *held = &subject->held[rank_index];
    if (failure != NULL) {
        held->failure = memory_copy_text(failure->message);
        open_ranks_report(viewer, rank_index, failure);
    } else {
        *held = (struct held_lanes){building->lanes, building->bytes, 0, viewer->open_ranks.clock,
                                    NULL};
        *building = (struct building){0};
        subject->held_bytes += held->bytes;
        make_room(viewer, 0, rank_index);
    }
    subject->views[rank_index].lanes = held->lanes;
    subject->views[rank_index].message = held->failure;
    viewer->arrangement.stale = true;
    viewer->arrangement.show_lanes =
        !viewer->open_ranks.jumping && rank_index == viewer->position.selection.rank_index;
    arrange_refresh(viewer);
    if (viewer->open_ranks.jumping && viewer->open_ranks.target.rank_index == rank_index) {
        complete_jump(viewer);
    }
}

static void release_building(void *work, const struct job *job)
{
    struct building *building = work;
    if (building->lanes != NULL) {
        lanes_free(building->lanes);
    }
    if (building->detail != NULL) {
        job_release_detail(job, building->rank_index, building->detail);
    }
}

static bool lacks_lanes(const struct subject *subject, size_t rank_index)
{
    return subject->views[rank_index].open && subject->held[rank_index].lanes == NULL &&
           subject->held[rank_index].failure == NULL;
}

/* Stamps the lanes on the screen as seen, and gives the open rank that most needs its own. */
static size_t survey_screen(struct viewer *viewer)
{
    struct subject *subject = viewer->subject;
    const struct arrangement *arrangement = &viewer->arrangement;
    const size_t end = arrange_rows_end(viewer);
    size_t wanted = SIZE_MAX;
    viewer->open_ranks.clock++;
    for (size_t row = arrangement->first_row; row < end; row++) {
        const size_t rank_index = arrangement->rows.list.at[row].rank_index;
        if (subject->views[rank_index].open) {
            subject->held[rank_index].last_used = viewer->open_ranks.clock;
        }
        if (lacks_lanes(subject, rank_index)) {
            wanted = wanted == SIZE_MAX || row == arrangement->selected_row ? rank_index : wanted;
            viewer->arrangement.stale |= subject->views[rank_index].message == NULL;
            subject->views[rank_index].message = "reading...";
        }
    }
    return viewer->open_ranks.jumping ? viewer->open_ranks.target.rank_index : wanted;
}

/* Whether a rank's lanes would fit beside those that are on the screen. */
static bool fits_beside_screen(const struct viewer *viewer, size_t rank_index)
{
    const struct subject *subject = viewer->subject;
    size_t bytes = subject_estimate_bytes(viewer->subject, rank_index);
    for (size_t i = 0; i < subject->job->ranks.count; i++) {
        bytes +=
            subject->held[i].last_used == viewer->open_ranks.clock ? subject->held[i].bytes : 0;
    }
    return bytes <= viewer->options.memory_bytes;
}

void open_ranks_update(struct viewer *viewer)
{
    static const struct chore_kind kind = {build, finish_building, release_building};
    struct open_ranks *state = &viewer->open_ranks;
    size_t wanted = survey_screen(viewer);
    if (background_busy(&viewer->background, SLOT_LANES) &&
        (!state->jumping || state->reading == wanted)) {
        return;
    }
    /* Only a rank that the user is at may push out others that are on the screen. */
    while (wanted != SIZE_MAX && !state->jumping &&
           wanted != viewer->position.selection.rank_index && !fits_beside_screen(viewer, wanted)) {
        set_open(viewer, wanted, false);
        state_warn(viewer, "some ranks stay closed, to keep within %s of memory (--memory)",
                   quantity_size(viewer->options.memory_bytes).text);
        arrange_refresh(viewer);
        wanted = survey_screen(viewer);
    }
    if (wanted != SIZE_MAX) {
        struct building *building = memory_alloc(1, sizeof *building);
        building->rank_index = state->reading = wanted;
        make_room(viewer, subject_estimate_bytes(viewer->subject, wanted), wanted);
        background_start(&viewer->background, SLOT_LANES, &kind, viewer->subject, building);
    }
}

void open_ranks_toggle(struct viewer *viewer)
{
    const size_t rank_index = viewer->position.selection.rank_index;
    const bool open = !viewer->subject->views[rank_index].open;
    set_open(viewer, rank_index, open);
    viewer->arrangement.show_lanes = open;
}

void open_ranks_toggle_all(struct viewer *viewer, int unused)
{
    (void)unused;
    const size_t count = state_job(viewer)->ranks.count;
    bool any_open = false;
    for (size_t i = 0; i < count; i++) {
        any_open = any_open || viewer->subject->views[i].open;
    }
    for (size_t i = 0; any_open && i < count; i++) {
        set_open(viewer, i, false);
    }
    for (size_t row = 0; !any_open && row < viewer->arrangement.rows.list.count; row++) {
        set_open(viewer, viewer->arrangement.rows.list.at[row].rank_index, true);
    }
}

void open_ranks_forget(struct viewer *viewer)
{
    background_cancel(&viewer->background, SLOT_LANES);
    viewer->open_ranks.jumping = false;
    viewer->open_ranks.visited[0] = viewer->open_ranks.visited[1] = SIZE_MAX;
}
