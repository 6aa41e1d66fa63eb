#include "view/common/shown.h"

#include "base/memory.h"
#include "base/quantity.h"

enum { OPEN_END_DIVISOR = 4 };

static struct interval find_bounds(const struct job *job, const struct scope *scope)
{
    const struct interval whole = {0, quantity_max(job->length_ns, 1)};
    const struct interval bounds = measure_trace_window(job, scope);
    return interval_length(bounds) > 0 ? bounds : whole;
}

struct shown_job *shown_new(struct job *job, const struct scope *scope)
{
    struct scope by_work = *scope;
    by_work.window = WINDOW_WORK;
    struct shown_job *shown = memory_alloc(1, sizeof *shown);
    *shown = (struct shown_job){
        .job = job,
        .holders = 1,
        .measured = shown,
        .scope = *scope,
        .timeline = timeline_new(job),
        .steps = measure_job(job, &by_work),
        .schedule = schedule_match_job(job, scope),
        .hang = hang_find(job),
        .views = memory_alloc(job->ranks.count, sizeof *shown->views),
        .held = memory_alloc(job->ranks.count, sizeof *shown->held),
    };
    timeline_prepare(shown->timeline, shown_hang(shown));
    shown->bounds = interval_cover(find_bounds(job, scope), shown->steps.extent);
    for (size_t i = 0; i < job->ranks.count; i++) {
        shown->clocks_shifted |= job->ranks.at[i]->clock_offset_ns != 0;
        shown->has_memory |= job->ranks.at[i]->memory.curves.count > 0;
        shown->views[i].suspect = shown->hang.ranks[i].fault != HANG_NONE;
    }
    /* A call that never ended needs room to be seen running on. */
    if (hang_is_found(&shown->hang)) {
        const int64_t count = quantity_max((int64_t)shown->steps.steps.count, 1);
        shown->bounds.end_ns = quantity_add(shown->bounds.end_ns, interval_length(shown->bounds) /
                                                                      count / OPEN_END_DIVISOR);
    }
    return shown;
}

struct shown_job *shown_keep(struct shown_job *shown)
{
    if (shown != NULL) {
        shown->holders++;
    }
    return shown;
}

size_t shown_estimate_bytes(const struct shown_job *shown, size_t rank_index)
{
    return (size_t)shown->job->ranks.at[rank_index]->span_count *
           (sizeof(struct span) + sizeof(struct span_entry));
}

void shown_release_lanes(struct shown_job *shown, size_t rank_index)
{
    struct held_lanes *held = &shown->held[rank_index];
    if (held->lanes != NULL) {
        const struct detail *detail = held->lanes->detail;
        lanes_free(held->lanes);
        job_release_detail(shown->job, rank_index, detail);
    }
    shown->held_bytes -= held->bytes;
    shown->views[rank_index].lanes = NULL;
    shown->views[rank_index].message = NULL;
    free(held->failure);
    *held = (struct held_lanes){0};
}

void shown_drop(struct shown_job *shown)
{
    if (shown == NULL || --shown->holders > 0) {
        return;
    }
    timeline_free(shown->timeline);
    for (size_t i = 0; i < shown->job->ranks.count; i++) {
        shown_release_lanes(shown, i);
    }
    measure_free(&shown->steps);
    hang_free(&shown->hang);
    answer_free(&shown->whole_run);
    problems_free(&shown->late_problems);
    job_free(shown->job);
    free(shown->views);
    free(shown->held);
    free(shown);
}

size_t shown_find_step(const struct shown_job *shown, int64_t number)
{
    size_t index = 0;
    BISECT(index, shown->steps.steps.count, shown->steps.steps.at[index].number < number);
    return index;
}

struct interval shown_step_window(const struct shown_job *shown, int64_t number)
{
    const size_t count = shown->steps.steps.count;
    const size_t index = shown_find_step(shown, number);
    return count > 0 ? shown->steps.steps.at[index < count ? index : count - 1].window
                     : shown->bounds;
}

const struct step_measure *shown_step_near(const struct shown_job *shown, struct interval time)
{
    const struct step_measure *best = NULL;
    int64_t best_ns = INT64_MIN;
    for (size_t i = 0; i < shown->steps.steps.count; i++) {
        /* Inverted, the shared part has the distance for its negative length. */
        const struct interval shared = interval_clip(shown->steps.steps.at[i].window, time);
        const int64_t shared_ns = quantity_add(shared.end_ns, -shared.start_ns);
        if (best == NULL || shared_ns > best_ns) {
            best = &shown->steps.steps.at[i];
            best_ns = shared_ns;
        }
    }
    return best;
}

bool shown_is_of_hang(const struct shown_job *shown)
{
    return shown->job->ranks.at[0]->calls_from != CALLS_TRACED;
}

/* One row alone would leave the screen nearly empty. */
bool shown_starts_open(const struct shown_job *shown)
{
    return shown->job->ranks.count == 1 && !job_has_pipeline(shown->job);
}

size_t shown_problem_count(const struct shown_job *shown)
{
    return shown->job->problems.list.count + shown->late_problems.list.count;
}
