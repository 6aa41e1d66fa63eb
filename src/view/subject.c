#include "view/subject.h"

#include "base/memory.h"
#include "base/quantity.h"

static struct interval find_bounds(const struct job *job, const struct scope *scope)
{
    const struct interval whole = {0, quantity_max(job->length_ns, 1)};
    struct interval chosen = INTERVAL_NOTHING;
    bool all_chosen = true;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->steps.count; j++) {
            const struct rank_step *step = &rank->steps.at[j];
            if (scope_has_step(scope, step->number)) {
                chosen = interval_cover(chosen, job_interval(job, rank, step->extent));
            } else {
                all_chosen = false;
            }
        }
    }
    const struct interval bounds = interval_clip(all_chosen ? whole : chosen, scope->range);
    return interval_length(bounds) > 0 ? bounds : whole;
}

struct subject *subject_new(struct job *job, const struct scope *scope)
{
    struct scope by_work = *scope;
    by_work.window = WINDOW_WORK;
    struct subject *subject = memory_alloc(1, sizeof *subject);
    *subject = (struct subject){
        .job = job,
        .holders = 1,
        .timeline = timeline_new(job),
        .steps = measure_job(job, &by_work),
        .schedule = schedule_match_job(job, scope),
        .views = memory_alloc(job->ranks.count, sizeof *subject->views),
        .held = memory_alloc(job->ranks.count, sizeof *subject->held),
    };
    timeline_prepare(subject->timeline);
    subject->bounds = interval_cover(find_bounds(job, scope), subject->steps.extent);
    for (size_t i = 0; i < job->ranks.count; i++) {
        subject->clocks_shifted |= job->ranks.at[i]->clock_offset_ns != 0;
    }
    return subject;
}

struct subject *subject_keep(struct subject *subject)
{
    if (subject != NULL) {
        subject->holders++;
    }
    return subject;
}

size_t subject_estimate_bytes(const struct subject *subject, size_t rank_index)
{
    return (size_t)subject->job->ranks.at[rank_index]->span_count *
           (sizeof(struct span) + sizeof(struct span_entry));
}

void subject_release_lanes(struct subject *subject, size_t rank_index)
{
    struct held_lanes *held = &subject->held[rank_index];
    if (held->lanes != NULL) {
        const struct detail *detail = held->lanes->detail;
        lanes_free(held->lanes);
        job_release_detail(subject->job, rank_index, detail);
    }
    subject->held_bytes -= held->bytes;
    subject->views[rank_index].lanes = NULL;
    subject->views[rank_index].message = NULL;
    free(held->failure);
    *held = (struct held_lanes){0};
}

void subject_drop(struct subject *subject)
{
    if (subject == NULL || --subject->holders > 0) {
        return;
    }
    timeline_free(subject->timeline);
    for (size_t i = 0; i < subject->job->ranks.count; i++) {
        subject_release_lanes(subject, i);
    }
    measure_free(&subject->steps);
    problems_free(&subject->late_problems);
    job_free(subject->job);
    free(subject->views);
    free(subject->held);
    free(subject);
}

size_t subject_find_step(const struct subject *subject, int64_t number)
{
    size_t index = 0;
    BISECT(index, subject->steps.steps.count, subject->steps.steps.at[index].number < number);
    return index;
}

const struct step_measure *subject_step_near(const struct subject *subject, struct interval time)
{
    const struct step_measure *best = NULL;
    int64_t best_ns = INT64_MIN;
    for (size_t i = 0; i < subject->steps.steps.count; i++) {
        /* Inverted, the shared part has the distance for its negative length. */
        const struct interval shared = interval_clip(subject->steps.steps.at[i].window, time);
        const int64_t shared_ns = quantity_add(shared.end_ns, -shared.start_ns);
        if (best == NULL || shared_ns > best_ns) {
            best = &subject->steps.steps.at[i];
            best_ns = shared_ns;
        }
    }
    return best;
}

size_t subject_problem_count(const struct subject *subject)
{
    return subject->job->problems.list.count + subject->late_problems.list.count;
}
