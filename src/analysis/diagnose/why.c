/* What causes a pipeline's bubble, in sentences. */
#include "analysis/diagnose/why.h"

#include "analysis/replay/replay.h"
#include "analysis/replay/schedule_match.h"
#include "base/buffer.h"
#include "base/quantity.h"

#include <inttypes.h>
#include <math.h>

struct story {
    const struct job *job;
    const struct ladder *ladder;
    struct measure measure;
    struct schedule_match match;
    struct buffer line;
    struct answer *answer;
};

static int32_t rank_number(const struct story *story, int32_t rank_index)
{
    return story->job->ranks.at[rank_index]->place.rank;
}

static void add_ratio(struct buffer *line, double ratio)
{
    if (isfinite(ratio)) {
        buffer_format(line, "%.*f times as long as", ratio < 1.25 ? 2 : 1, ratio);
    } else {
        buffer_add_text(line, "far longer than");
    }
}

static void add_cost(struct story *story, enum cause cause)
{
    const struct ladder *ladder = story->ladder;
    buffer_format(&story->line, ", which costs %s of each step (%s of %s)%s.",
                  quantity_share(ladder_share(ladder, cause)).text,
                  quantity_time(ladder->cause_ns[cause] / ladder->steps).text,
                  quantity_time(ladder->window_ns / ladder->steps).text, job_caveat(story->job));
}

static void add_last_arrival(struct story *story, const struct culprit *culprit)
{
    if (culprit->arrives_last) {
        buffer_format(&story->line,
                      " Of its tensor-parallel peers, rank %d arrives last at their collectives.",
                      rank_number(story, culprit->rank_index));
    }
}

/* Names the runner-up if it is at least half as far above the average. */
static void add_second_heaviest(struct story *story, const struct culprit *culprit)
{
    const struct durations *durations = &story->ladder->durations;
    const struct stage_durations *second = NULL;
    double heaviest = 1;
    for (size_t i = 0; i < durations->stages.count; i++) {
        const struct stage_durations *stage = &durations->stages.at[i];
        if (stage->stage == culprit->stage) {
            heaviest = stage->weight;
        } else if (second == NULL || stage->weight > second->weight) {
            second = stage;
        }
    }
    if (second != NULL && second->weight > 1 && second->weight - 1 >= (heaviest - 1) / 2) {
        buffer_format(&story->line, " Stage %d is heavy too.", second->stage);
    }
}

static void tell_imbalance(struct story *story, const struct culprit *culprit)
{
    struct buffer *line = &story->line;
    buffer_format(line, "Stage %d", culprit->stage);
    if (culprit->rank_index != UNKNOWN) {
        buffer_format(line, ", on rank %d,", rank_number(story, culprit->rank_index));
    } else if (culprit->pp_rank != UNKNOWN && culprit->pp_rank != culprit->stage) {
        buffer_format(line, ", on pipeline rank %d,", culprit->pp_rank);
    }
    buffer_add_text(line, " takes ");
    add_ratio(line, culprit->ratio);
    buffer_add_text(line, " the others");
    add_cost(story, CAUSE_STAGE_IMBALANCE);
    add_second_heaviest(story, culprit);
    add_last_arrival(story, culprit);
    if (culprit->rank_index != UNKNOWN && story->job->nature == JOB_MEASURED) {
        buffer_add_text(line, " With one replica, a slow rank cannot be told from a heavy stage.");
    }
}

static void tell_slow_rank(struct story *story, const struct culprit *culprit)
{
    struct buffer *line = &story->line;
    if (culprit->rank_index == UNKNOWN) {
        buffer_add_text(line, "Ranks differ in how their time divides among the kinds of work");
        add_cost(story, CAUSE_SLOW_RANK);
        return;
    }
    const struct rank *rank = story->job->ranks.at[culprit->rank_index];
    buffer_format(line, "Rank %d", rank->place.rank);
    if (rank->host != NAME_EMPTY) {
        buffer_format(line, ", on %s,", names_text(&rank->names, rank->host));
    }
    buffer_add_text(line, " takes ");
    add_ratio(line, culprit->ratio);
    buffer_format(line, " is typical of stage %d", culprit->pp_rank);
    add_cost(story, CAUSE_SLOW_RANK);
    add_last_arrival(story, culprit);
}

static void tell_unevenness(struct story *story, const struct culprit *culprit)
{
    const struct item_ref outlier = story->ladder->outlier;
    buffer_format(&story->line, "Microbatches are uneven, by %s on average",
                  quantity_share(story->ladder->spread).text);
    add_cost(story, CAUSE_UNEVEN_MICROBATCHES);
    if (outlier.rank != UNKNOWN) {
        const struct work_item *item = &story->job->ranks.at[outlier.rank]->items.at[outlier.item];
        buffer_format(&story->line, " At worst, %s on rank %d in step %" PRId64 " takes ",
                      work_label(&item->work).text, rank_number(story, outlier.rank), item->step);
        add_ratio(&story->line, culprit->ratio);
        buffer_add_text(&story->line, " usual.");
    }
}

static void tell_communication(struct story *story, const struct culprit *culprit)
{
    buffer_add_text(&story->line, "Work that is ready waits for transfers and launches");
    add_cost(story, CAUSE_COMMUNICATION);
    if (culprit->rank_index != UNKNOWN) {
        buffer_format(&story->line, " Rank %d has %s of the delay on the critical path.",
                      rank_number(story, culprit->rank_index), quantity_share(culprit->ratio).text);
    }
}

static void tell_schedule(struct story *story, const struct culprit *culprit)
{
    (void)culprit;
    buffer_format(&story->line, "The schedule is the cause: nothing else costs %.0f%% of a step%s.",
                  100 * CAUSE_LEAST_SHARE, job_caveat(story->job));
}

static void say_bubble(struct story *story)
{
    const struct schedule_match *match = &story->match;
    struct buffer *line = &story->line;
    buffer_cut(line, 0);
    if (!isnan(match->bubble)) {
        buffer_format(line, "; the schedule alone (%s%s%d microbatch%s) gives %s",
                      match->schedule != NULL ? match->schedule->title : "",
                      match->schedule != NULL ? ", " : "", match->microbatches,
                      match->microbatches == 1 ? "" : "es", quantity_share(match->bubble).text);
    }
    answer_say(story->answer, "The bubble is %s%s.", quantity_share(story->measure.bubble).text,
               buffer_text(line));
}

static void tell(struct story *story, enum cause cause)
{
    static void (*const tellers[CAUSE_COUNT])(struct story *, const struct culprit *) = {
        [CAUSE_SCHEDULE] = tell_schedule,           [CAUSE_STAGE_IMBALANCE] = tell_imbalance,
        [CAUSE_SLOW_RANK] = tell_slow_rank,         [CAUSE_UNEVEN_MICROBATCHES] = tell_unevenness,
        [CAUSE_COMMUNICATION] = tell_communication,
    };
    buffer_cut(&story->line, 0);
    tellers[cause](story, &story->ladder->culprits[cause]);
    answer_say(story->answer, "%s", story->line.bytes);
}

/* The main cause, any other that is worth naming, and the schedule's part. */
static void tell_causes(struct story *story)
{
    const struct ladder *ladder = story->ladder;
    tell(story, ladder->cause);
    for (enum cause cause = CAUSE_SCHEDULE + 1; cause < CAUSE_COUNT; cause++) {
        if (cause != ladder->cause && ladder_share(ladder, cause) >= CAUSE_LEAST_SHARE) {
            tell(story, cause);
        }
    }
    say_bubble(story);
    if (ladder->slowdown >= 1 + CAUSE_LEAST_SHARE) {
        answer_say(story->answer, "A step takes %.2f times as long as it would with all work even.",
                   ladder->slowdown);
    }
}

static void explain(const struct job *job, const struct ladder *ladder, struct answer *answer)
{
    struct story story = {job, ladder, measure_job(job, &ladder->scope),
                          schedule_match_job(job, &ladder->scope), .answer = answer};
    const struct verdict verdict = {
        .cause = cause_name(ladder->cause),
        .culprit = ladder->culprits[ladder->cause],
        .slowdown = ladder->slowdown,
        .window_ns = ladder->window_ns,
        .worst_step = ladder->worst_step,
    };
    tell_causes(&story);
    why_say_worst_step(answer, ladder->worst_step, interval_length(ladder->worst_window),
                       ladder->window_ns, ladder->steps);
    why_say_outside(answer, &story.measure);
    why_put_summary(answer, job, &story.measure, &verdict);
    struct table *table = why_add_causes(answer);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        why_add_cause(table, cause_name(cause), cause_meaning(cause), ladder->cause_ns[cause],
                      ladder->window_ns, ladder->steps, ladder->culprits[cause].rank_index);
    }
    why_add_heat(answer, job, &ladder->durations);
    why_add_account(answer, job, &ladder->scope);
    buffer_free(&story.line);
    measure_free(&story.measure);
}

bool why_answer(const struct job *job, const struct question *question, struct answer *answer,
                struct error *error)
{
    if (!replay_applies(job)) {
        return why_without_pipeline(job, question, answer, error);
    }
    struct ladder ladder;
    const bool climbed = ladder_climb(&ladder, job, question, &answer->problems, error);
    if (climbed) {
        explain(job, &ladder, answer);
    }
    ladder_free(&ladder);
    return climbed;
}
