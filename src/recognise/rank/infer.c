#include "recognise/rank/infer.h"

#include "base/quantity.h"
#include "recognise/rank/activity.h"
#include "recognise/rank/launches.h"

enum {
    /* A run under a fiftieth of the median backward is no forward. */
    NEGLIGIBLE_DIVISOR = 50,
    /* Even an end stage that batches its transfers has one for every two items. */
    MOST_ITEMS_PER_TRANSFER = 4,
};

struct times {
    VECTOR_FIELDS(int64_t);
};

/* Consecutive activities of one phase with no transfer between them. */
struct run {
    size_t first; /* indices in the inference's work */
    size_t end;
    int64_t work_ns;
    bool backward;
    bool parted;      /* from the run before, by a transfer or the end of a step */
    size_t iteration; /* counts step markers and optimizer steps */
};

struct runs {
    VECTOR_FIELDS(struct run);
};

struct inference {
    struct survey *survey;
    struct activities work; /* those that may belong to an item */
    struct times transfers;
    struct times iterations;
    bool engine_has_own_threads;
};

/* The upper median; it sorts the times and frees them. */
static int64_t take_median(struct times *times)
{
    VECTOR_SORT(times, vector_compare_int64);
    int64_t median = times->count > 0 ? times->at[times->count / 2] : 0;
    VECTOR_FREE(times);
    return median;
}

static void find_transfers(struct inference *inference, const struct call_list *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        const struct call *call = &calls->at[i].call;
        if (!call_kind_is_transfer(call->kind)) {
            continue;
        }
        VECTOR_PUSH(&inference->transfers, call->posted_ns);
        /* A receive may be posted long before; it ends when the host stops to wait for it. */
        if (call->kind == CALL_RECEIVE && call->open_ended) {
            VECTOR_PUSH(&inference->transfers, call->end_ns);
        }
    }
    /* A transfer whose kernel is lost is no call, but it still parts two items. */
    const struct survey *survey = inference->survey;
    for (size_t i = 0; i < survey->communication.count; i++) {
        const struct span *span = survey->communication.at[i].span;
        if (span->span_class == CLASS_P2P && launches_lost_in(survey, span_interval(span))) {
            VECTOR_PUSH(&inference->transfers, span->start_ns);
        }
    }
    VECTOR_SORT(&inference->transfers, vector_compare_int64);
}

/* Returns the optimizer's host time, merged. One that runs inside the backward is part of that. */
static struct intervals find_iterations(struct inference *inference)
{
    const struct survey *survey = inference->survey;
    struct intervals optimizer = {0};
    for (size_t i = 0; i < survey->markers.count; i++) {
        VECTOR_PUSH(&inference->iterations, survey->markers.at[i].span->start_ns);
    }
    for (size_t i = 0; i < survey->optimizers.count; i++) {
        const struct sighting *sighting = &survey->optimizers.at[i];
        if (survey_stretch_at(&survey->autograd, sighting->span->start_ns) != NULL) {
            continue;
        }
        intervals_add(&optimizer, span_interval(sighting->span));
        if (!(sighting_meaning(survey, sighting)->traits & TRAIT_PART)) {
            VECTOR_PUSH(&inference->iterations, sighting->span->start_ns);
        }
    }
    VECTOR_SORT(&inference->iterations, vector_compare_int64);
    intervals_merge(&optimizer);
    return optimizer;
}

static bool computes(struct survey *survey, const struct activity *activity)
{
    if (activity->span->role == ROLE_KERNEL || activity->span->role == ROLE_DEVICE_MEMORY) {
        return activity_is_linked_compute(activity);
    }
    /* Other threads load data and write checkpoints. */
    const struct track_survey *thread = &survey->tracks[activity->track];
    return (thread->posts_transfers || thread->runs_autograd) &&
           activity->span->span_class != CLASS_COLLECTIVE &&
           survey_sense(survey, activity->span) != SENSE_DATA_LOADING;
}

/* On a GPU the autograd engine has threads of its own, and the main thread never runs it. */
static void find_engine_threads(struct inference *inference)
{
    for (size_t i = 0; i < inference->work.count; i++) {
        const struct track_survey *thread = &inference->survey->tracks[inference->work.at[i].track];
        inference->engine_has_own_threads |= thread->posts_transfers && !thread->runs_autograd;
    }
}

static bool is_backward(const struct inference *inference, const struct activity *activity)
{
    const struct survey *survey = inference->survey;
    return (inference->engine_has_own_threads && survey->tracks[activity->track].runs_autograd) ||
           survey_stretch_at(&survey->autograd, activity->host_ns) != NULL;
}

/* Steps over the times up to `until_ns`, and says whether there were any. */
static bool pass(const struct times *times, size_t *passed, int64_t until_ns)
{
    size_t before = *passed;
    while (*passed < times->count && times->at[*passed] <= until_ns) {
        ++*passed;
    }
    return *passed > before;
}

static struct runs find_runs(const struct inference *inference)
{
    struct runs runs = {0};
    size_t transfers = 0;
    size_t iteration = 0;
    for (size_t i = 0; i < inference->work.count; i++) {
        const struct activity *activity = &inference->work.at[i];
        bool parted = pass(&inference->transfers, &transfers, activity->host_ns);
        parted |= pass(&inference->iterations, &iteration, activity->host_ns) || i == 0;
        bool backward = is_backward(inference, activity);
        if (parted || backward != VECTOR_LAST(&runs).backward) {
            VECTOR_PUSH(&runs, (struct run){i, i, 0, backward, parted, iteration});
        }
        struct run *run = &VECTOR_LAST(&runs);
        run->end = i + 1;
        run->work_ns = quantity_add(run->work_ns, interval_length(span_interval(activity->span)));
    }
    return runs;
}

/* What a forward is held against: the median backward, or without any the longest run. */
static int64_t find_yardstick(const struct runs *runs)
{
    struct times backwards = {0};
    int64_t longest_ns = 0;
    bool is_open = false;
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->at[i];
        longest_ns = quantity_max(longest_ns, run->work_ns);
        is_open &= !run->parted;
        if (run->backward && is_open && backwards.count > 0) {
            VECTOR_LAST(&backwards) = quantity_add(VECTOR_LAST(&backwards), run->work_ns);
        } else if (run->backward) {
            VECTOR_PUSH(&backwards, run->work_ns);
            is_open = true;
        }
    }
    return backwards.count > 0 ? take_median(&backwards) : longest_ns;
}

/* A negligible run joins a backward that directly follows, or is left out. */
static void settle_negligible(struct runs *runs, int64_t least_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        struct run run = runs->at[i];
        if (!run.backward && run.work_ns < least_ns) {
            struct run *next = i + 1 < runs->count ? &runs->at[i + 1] : NULL;
            if (next != NULL && !next->parted) {
                next->first = run.first;
                next->parted = run.parted;
            }
        } else if (run.backward && !run.parted && kept > 0 && runs->at[kept - 1].backward) {
            runs->at[kept - 1].end = run.end;
        } else {
            runs->at[kept++] = run;
        }
    }
    runs->count = kept;
}

/* Clearing gradients, or preparing a batch, can be too long to be negligible. It shows as exactly
 * as many short forwards as there are forwards too many. Returns how many runs are left. */
static size_t drop_surplus(struct run *runs, size_t count)
{
    struct times forwards = {0};
    for (size_t i = 0; i < count; i++) {
        if (!runs[i].backward) {
            VECTOR_PUSH(&forwards, runs[i].work_ns);
        }
    }
    size_t forward_count = forwards.count;
    int64_t least_ns = take_median(&forwards) / 2;
    size_t short_count = 0;
    for (size_t i = 0; i < count; i++) {
        short_count += !runs[i].backward && runs[i].work_ns < least_ns;
    }
    if (forward_count - short_count != count - forward_count) {
        return count;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (runs[i].backward || runs[i].work_ns >= least_ns) {
            runs[kept++] = runs[i];
        }
    }
    return kept;
}

/* Nothing parts the first stage's first forward from the step's preparations. Where the other
 * forwards are all of one length, and it ends with just what the next one runs, it begins there. */
static void trim_preparations(const struct inference *inference, struct run *runs, size_t count)
{
    const struct run *model = NULL;
    size_t alike = 0;
    for (size_t i = 1; i < count; i++) {
        if (runs[i].backward) {
            continue;
        }
        model = model != NULL ? model : &runs[i];
        if (runs[i].end - runs[i].first != model->end - model->first) {
            return;
        }
        alike++;
    }
    if (alike < 2 || runs[0].backward || runs[0].end - runs[0].first <= model->end - model->first) {
        return;
    }
    const struct activity *work = inference->work.at;
    size_t first = runs[0].end - (model->end - model->first);
    for (size_t i = 0; first + i < runs[0].end; i++) {
        if (work[first + i].span->name != work[model->first + i].span->name) {
            return;
        }
    }
    if (work[runs[0].first].span->name != work[first].span->name) {
        runs[0].first = first;
    }
}

static void add_iteration(const struct inference *inference, struct run *runs, size_t count,
                          struct drafts *drafts)
{
    while (inference->survey->autograd.count > 0 && count > 0 && !runs[count - 1].backward) {
        count--;
    }
    count = drop_surplus(runs, count);
    trim_preparations(inference, runs, count);
    for (size_t i = 0; i < count; i++) {
        const struct activity *last = &inference->work.at[runs[i].end - 1];
        struct draft draft = {.work = WORK_UNKNOWN};
        draft.work.kind = runs[i].backward ? WORK_BACKWARD : WORK_FORWARD;
        draft.host.start_ns = inference->work.at[runs[i].first].host_ns;
        draft.host.end_ns =
            last->span->role == ROLE_KERNEL ? last->host_ns + 1 : last->span->end_ns;
        draft.time = draft.host;
        VECTOR_PUSH(drafts, draft);
    }
}

static void note_surplus(struct survey *survey, const struct drafts *drafts)
{
    size_t backwards = 0;
    for (size_t i = 0; i < drafts->count; i++) {
        backwards += drafts->at[i].work.kind == WORK_BACKWARD;
    }
    /* A recording that is cut short, or has lost kernels, leaves a few too many. */
    if (backwards > 0 && survey->launches.count == 0 &&
        drafts->count > 2 * backwards + backwards / 4) {
        problems_note(survey->problems,
                      "there are more forwards than backwards: weight gradients computed outside "
                      "autograd, as in zero-bubble schedules, count as forward, or not at all "
                      "after a step's last backward; --rule can name them");
    }
}

struct drafts infer_items(struct survey *survey, const struct activities *activities,
                          const struct call_list *calls)
{
    struct drafts drafts = {0};
    /* Without operators, the lack of a backward shows nothing. */
    if (!survey->has_operators && survey->autograd.count == 0) {
        return drafts;
    }
    struct inference inference = {.survey = survey};
    find_transfers(&inference, calls);
    struct intervals optimizer = find_iterations(&inference);
    for (size_t i = 0; i < activities->count; i++) {
        const struct activity *activity = &activities->at[i];
        if (computes(survey, activity) &&
            survey_stretch_at(&optimizer, activity->host_ns) == NULL) {
            VECTOR_PUSH(&inference.work, *activity);
        }
    }
    find_engine_threads(&inference);

    struct runs runs = find_runs(&inference);
    settle_negligible(&runs, find_yardstick(&runs) / NEGLIGIBLE_DIVISOR);
    for (size_t first = 0, end = 0; first < runs.count; first = end) {
        while (end < runs.count && runs.at[end].iteration == runs.at[first].iteration) {
            end++;
        }
        add_iteration(&inference, &runs.at[first], end - first, &drafts);
    }
    if (drafts.count < 2 || drafts.count > calls->transfer_count * MOST_ITEMS_PER_TRANSFER) {
        drafts.count = 0;
    }
    note_surplus(survey, &drafts);
    VECTOR_FREE(&runs);
    VECTOR_FREE(&optimizer);
    VECTOR_FREE(&inference.work);
    VECTOR_FREE(&inference.transfers);
    VECTOR_FREE(&inference.iterations);
    return drafts;
}
