#include "view/navigate/open_ranks.h"

#include "base/memory.h"

#include <string.h>

struct building {
    const struct job *job;
    size_t rank_index;
    const struct detail *detail;
    struct lanes *lanes;
    size_t bytes;
};

/* Of the spans that start with the target, the one most like it. Sets the target's track. */
static const struct span *find_by_time(const struct detail *detail, struct span_target *target)
{
    const struct span *best = NULL;
    int best_likeness = -1;
    for (size_t i = 0; i < 2 * detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i / 2];
        const struct spans *spans = i % 2 == 0 ? &track->spans : &track->marks;
        size_t j = 0;
        BISECT(j, spans->count, spans->at[j].start_ns < target->stored.start_ns);
        for (; j < spans->count && spans->at[j].start_ns == target->stored.start_ns; j++) {
            const struct span *span = &spans->at[j];
            const int likeness = 2 * (span_record(span) == target->record) +
                                 (span_end_ns(span) == target->stored.end_ns);
            if (likeness > best_likeness) {
                best = span;
                best_likeness = likeness;
                target->track = i / 2;
            }
        }
    }
    return best;
}

static const struct span *find_by_name(const struct detail *detail, struct span_target *target)
{
    const struct span *best = NULL;
    int64_t best_ns = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count && spans->at[j].start_ns < target->stored.end_ns; j++) {
            const int64_t shared_ns =
                interval_length(interval_clip(span_interval(&spans->at[j]), target->stored));
            if (shared_ns > best_ns &&
                strstr(names_text(&detail->names, spans->at[j].name), target->name) != NULL) {
                best = &spans->at[j];
                best_ns = shared_ns;
                target->track = i;
            }
        }
    }
    return best;
}

static const struct span *find_span(const struct detail *detail, struct span_target *target)
{
    if (target->kind != TARGET_INDEX) {
        return (target->kind == TARGET_NAME ? find_by_name : find_by_time)(detail, target);
    }
    if (target->track >= detail->tracks.count) {
        return NULL;
    }
    const struct track *track = &detail->tracks.at[target->track];
    const struct spans *spans = target->mark ? &track->marks : &track->spans;
    return target->index < spans->count ? &spans->at[target->index] : NULL;
}

static bool locate(const struct lanes *lanes, struct span_target target, bool all_frames,
                   size_t *lane, size_t *entry)
{
    if (target.kind == TARGET_INSIDE &&
        lanes_longest_within(lanes, target.stored, all_frames, lane, entry)) {
        return true;
    }
    const struct span *span = find_span(lanes->detail, &target);
    return span != NULL && lanes_locate(lanes, target.track, span, lane, entry) &&
           (!all_frames || lanes_refold(lanes, true, lane, entry));
}

/* Without its span, the target's place in the rank's own row is the next best. */
static void complete_jump(struct open_ranks *open_ranks)
{
    struct navigator *navigator = open_ranks->navigator;
    const struct span_target target = open_ranks->target;
    const struct job *job = navigator->shown->job;
    const struct lanes *lanes = navigator->shown->held[target.rank_index].lanes;
    size_t lane = 0;
    size_t entry = 0;
    open_ranks->jumping = false;
    if (lanes != NULL && locate(lanes, target, navigator->arrangement.all_frames, &lane, &entry)) {
        (target.in_place              ? navigator_take_entry
         : target.kind >= TARGET_NAME ? navigator_drill
                                      : navigator_jump)(navigator, target.rank_index, lane, entry);
    } else if (target.in_place) {
        return;
    } else if (target.kind != TARGET_INSIDE) {
        navigator_remember(navigator);
        navigator_to_rank(navigator, target.rank_index, ROW_NO_LANE);
        navigator_select(navigator,
                         job_interval(job, job->ranks.at[target.rank_index], target.stored));
    } else {
        context_remark(navigator->context, "no span lies inside this");
    }
}

void open_ranks_jump(struct open_ranks *open_ranks, struct span_target target)
{
    struct navigator *navigator = open_ranks->navigator;
    const struct held_lanes *held = &navigator->shown->held[target.rank_index];
    arrangement_visit(&navigator->arrangement, target.rank_index,
                      navigator->position.selection.rank_index);
    free(open_ranks->name);
    target.name = open_ranks->name = memory_copy_text(target.name);
    open_ranks->target = target;
    open_ranks->jumping = true;
    if (held->lanes != NULL || held->failure != NULL) {
        complete_jump(open_ranks);
    }
}

void open_ranks_jump_to_call(struct open_ranks *open_ranks, size_t rank_index,
                             const struct call *call)
{
    open_ranks_jump(open_ranks, (struct span_target){.rank_index = rank_index,
                                                     .kind = TARGET_RECORD,
                                                     .stored = {call->start_ns, call->end_ns},
                                                     .record = call->record});
}

bool open_ranks_cancel(struct open_ranks *open_ranks)
{
    const bool was_jumping = open_ranks->jumping;
    open_ranks->jumping = false;
    return was_jumping;
}

/* The held lanes seen longest ago, but for those in use and those of `kept`; or SIZE_MAX. */
static size_t find_least_used(const struct navigator *navigator, size_t kept)
{
    const struct shown_job *shown = navigator->shown;
    size_t oldest = SIZE_MAX;
    for (size_t i = 0; i < shown->job->ranks.count; i++) {
        const struct held_lanes *held = &shown->held[i];
        if (held->lanes != NULL && held->readers == 0 && i != kept &&
            (oldest == SIZE_MAX || held->last_used < shown->held[oldest].last_used)) {
            oldest = i;
        }
    }
    return oldest;
}

static bool is_over_budget(const struct navigator *navigator, size_t added_bytes)
{
    return navigator->shown->held_bytes + added_bytes > navigator->context->options.memory_bytes;
}

/* A rank that is on the screen is closed as it loses its lanes, or it would want them straight
 * back. One that is asked for is shown even if it alone is over the budget. */
static void make_room(struct open_ranks *open_ranks, size_t added_bytes, size_t kept)
{
    struct navigator *navigator = open_ranks->navigator;
    struct shown_job *shown = navigator->shown;
    while (is_over_budget(navigator, added_bytes)) {
        const size_t victim = find_least_used(navigator, kept);
        if (victim == SIZE_MAX) {
            return;
        }
        if (shown->views[victim].open && shown->held[victim].last_used == open_ranks->clock) {
            arrangement_set_open(&navigator->arrangement, victim, false);
            context_warn(navigator->context,
                         "closed rank %d to stay within %s of memory (--memory)",
                         shown->job->ranks.at[victim]->place.rank,
                         quantity_size(navigator->context->options.memory_bytes).text);
        }
        shown_release_lanes(shown, victim);
        arrangement_outdate(&navigator->arrangement, false);
    }
}

static bool build(void *work, const struct job *job, struct progress *progress, struct error *error)
{
    struct building *building = work;
    building->job = job;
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

redo_set open_ranks_report(const struct navigator *navigator, size_t rank_index,
                           const struct error *failure)
{
    const struct rank *rank = navigator->shown->job->ranks.at[rank_index];
    const char *file = rank_file(rank, 0);
    const size_t length = strlen(file);
    const char *cause = failure->message;
    if (length > 0 && strncmp(cause, file, length) == 0 && strncmp(cause + length, ": ", 2) == 0) {
        cause += length + 2;
    }
    problems_add(&navigator->shown->late_problems, PROBLEM_UNREADABLE_FILE,
                 length > 0 ? file : NULL, PROBLEM_NO_OFFSET, 1, "%s", cause);
    context_warn(navigator->context, "rank %d: %s", rank->place.rank, cause);
    return REDO_PROBLEMS;
}

static redo_set finish_building(void *owner, void *work, const struct error *failure)
{
    struct open_ranks *open_ranks = owner;
    struct navigator *navigator = open_ranks->navigator;
    struct building *building = work;
    const size_t rank_index = building->rank_index;
    struct shown_job *shown = navigator->shown;
    struct held_lanes *held = &shown->held[rank_index];
    if (failure != NULL) {
        held->failure = memory_copy_text(failure->message);
    } else {
        *held = (struct held_lanes){building->lanes, building->bytes, 0, open_ranks->clock, NULL};
        *building = (struct building){0};
        shown->held_bytes += held->bytes;
        make_room(open_ranks, 0, rank_index);
    }
    shown->views[rank_index].lanes = held->lanes;
    shown->views[rank_index].message = held->failure;
    arrangement_outdate(&navigator->arrangement,
                        !open_ranks->jumping &&
                            rank_index == navigator->position.selection.rank_index);
    navigator_refresh(navigator);
    if (open_ranks->jumping && open_ranks->target.rank_index == rank_index) {
        complete_jump(open_ranks);
    }
    return failure != NULL ? open_ranks_report(navigator, rank_index, failure) : REDO_NOTHING;
}

static void release_building(void *work)
{
    struct building *building = work;
    lanes_free(building->lanes);
    if (building->detail != NULL) {
        job_release_detail(building->job, building->rank_index, building->detail);
    }
}

static bool lacks_lanes(const struct shown_job *shown, size_t rank_index)
{
    return shown->views[rank_index].open && shown->held[rank_index].lanes == NULL &&
           shown->held[rank_index].failure == NULL;
}

/* Stamps the lanes on the screen as seen, and gives the open rank that most needs its own. */
static size_t stamp_screen(struct open_ranks *open_ranks)
{
    struct navigator *navigator = open_ranks->navigator;
    struct shown_job *shown = navigator->shown;
    const struct arrangement *arrangement = &navigator->arrangement;
    const size_t end = arrangement_rows_end(arrangement);
    size_t wanted = SIZE_MAX;
    open_ranks->clock++;
    for (size_t row = rows_first_shown(&arrangement->rows, arrangement->first_row); row < end;
         row = rows_next_shown(&arrangement->rows, arrangement->first_row, row)) {
        const size_t rank_index = arrangement->rows.list.at[row].rank_index;
        if (shown->views[rank_index].open || arrangement->rows.list.at[row].kind == ROW_LANE) {
            shown->held[rank_index].last_used = open_ranks->clock;
        }
        if (lacks_lanes(shown, rank_index)) {
            wanted = wanted == SIZE_MAX || row == arrangement->selected_row ? rank_index : wanted;
            if (shown->views[rank_index].message == NULL) {
                shown->views[rank_index].message = "reading...";
                arrangement_outdate(&navigator->arrangement, false);
            }
        }
    }
    return open_ranks->jumping ? open_ranks->target.rank_index : wanted;
}

/* Whether a rank's lanes would fit beside those that are on the screen. */
static bool fits_beside_screen(const struct open_ranks *open_ranks, size_t rank_index)
{
    const struct navigator *navigator = open_ranks->navigator;
    const struct shown_job *shown = navigator->shown;
    size_t bytes = shown_estimate_bytes(navigator->shown, rank_index);
    for (size_t i = 0; i < shown->job->ranks.count; i++) {
        bytes += shown->held[i].last_used == open_ranks->clock ? shown->held[i].bytes : 0;
    }
    return bytes <= navigator->context->options.memory_bytes;
}

void open_ranks_update(struct open_ranks *open_ranks)
{
    struct navigator *navigator = open_ranks->navigator;
    static const struct background_kind kind = {build, finish_building, release_building};
    open_ranks->jumping =
        open_ranks->jumping && navigator->shown->views[open_ranks->target.rank_index].open;
    size_t wanted = stamp_screen(open_ranks);
    if (background_busy(&navigator->context->background, open_ranks) &&
        (!open_ranks->jumping || open_ranks->reading == wanted)) {
        return;
    }
    /* Only a rank that the user is at may push out others that are on the screen. */
    while (wanted != SIZE_MAX && !open_ranks->jumping &&
           wanted != navigator->position.selection.rank_index &&
           !fits_beside_screen(open_ranks, wanted)) {
        arrangement_set_open(&navigator->arrangement, wanted, false);
        context_warn(navigator->context,
                     "some ranks stay closed, to keep within %s of memory (--memory)",
                     quantity_size(navigator->context->options.memory_bytes).text);
        navigator_refresh(navigator);
        wanted = stamp_screen(open_ranks);
    }
    if (wanted != SIZE_MAX) {
        struct building *building = memory_alloc(1, sizeof *building);
        building->rank_index = open_ranks->reading = wanted;
        make_room(open_ranks, shown_estimate_bytes(navigator->shown, wanted), wanted);
        background_start(&navigator->context->background, open_ranks, &kind, navigator->shown,
                         building);
    }
}

/* Closes every rank if any is open, and else opens them all. */
static void toggle_all(struct arrangement *arrangement)
{
    bool any_open = false;
    for (size_t i = 0; i < arrangement->shown->job->ranks.count; i++) {
        any_open = any_open || arrangement->shown->views[i].open;
        arrangement_set_open(arrangement, i, false);
    }
    for (size_t row = 0; !any_open && row < arrangement->rows.list.count; row++) {
        arrangement_set_open(arrangement, arrangement->rows.list.at[row].rank_index, true);
    }
}

redo_set open_ranks_act(struct open_ranks *open_ranks, enum action action)
{
    struct navigator *navigator = open_ranks->navigator;
    const size_t rank_index = navigator->position.selection.rank_index;
    const bool open = !navigator->shown->views[rank_index].open;
    if (action == ACTION_OPEN) {
        arrangement_set_open(&navigator->arrangement, rank_index, open);
        arrangement_outdate(&navigator->arrangement, open);
    } else if (action == ACTION_OPEN_ALL) {
        toggle_all(&navigator->arrangement);
    } else {
        return REDO_IGNORED;
    }
    return REDO_NOTHING;
}
