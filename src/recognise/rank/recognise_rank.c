/* From one rank's spans to its summary: the order of the steps, and what busy time rests on. */
#include "recognise/recognise.h"

#include "recognise/rank/activity.h"
#include "recognise/rank/chunks.h"
#include "recognise/rank/infer.h"
#include "recognise/rank/item_time.h"
#include "recognise/rank/labels.h"
#include "recognise/rank/launches.h"
#include "recognise/rank/microbatches.h"
#include "recognise/rank/stated.h"
#include "recognise/rank/step_totals.h"

struct recognition {
    struct survey survey;
    struct call_list calls;
    struct drafts drafts;
    struct activities operators; /* by time; found only where they are needed */
    bool on_device;              /* kernels give the time of work, not the host's spans */
};

/* What the labels of a rank cover. */
struct coverage {
    bool forward;
    bool backward;
    bool microbatches; /* they are more than phases of a training loop */
    bool users;
    bool several_stages;
};

static struct coverage find_coverage(const struct drafts *drafts)
{
    struct coverage coverage = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft *draft = &drafts->at[i];
        const struct work *work = &draft->work;
        coverage.forward |= work->kind == WORK_FORWARD || work->kind == WORK_OVERLAPPED;
        coverage.backward |= work->kind != WORK_FORWARD;
        coverage.microbatches |= !(draft->traits & TRAIT_PHASE);
        coverage.users |= (draft->traits & TRAIT_USERS) != 0;
        /* Only a stage that waits for another starts a forward before finishing the last. */
        bool runs_ahead = i > 0 && work->kind == WORK_FORWARD && work->microbatch > 0 &&
                          draft[-1].work.kind == WORK_FORWARD;
        coverage.several_stages |=
            work->stage > 0 || work->chunk > 0 || work->kind == WORK_OVERLAPPED || runs_ahead;
    }
    return coverage;
}

static bool has_linked_kernels(const struct survey *survey)
{
    for (size_t i = 0; i < survey->kernels.count; i++) {
        if (activity_is_linked_compute(&survey->kernels.at[i])) {
            return true;
        }
    }
    return false;
}

/* A pipeline can run on the host of a process that uses a GPU for something else. */
static bool labels_launch_kernels(const struct survey *survey, const struct drafts *drafts)
{
    struct intervals labelled = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        intervals_add(&labelled, drafts->at[i].host);
    }
    bool launched = false;
    for (size_t i = 0; i < labelled.count && !launched; i++) {
        launched = item_time_of_kernels(survey, labelled.at[i]).end_ns != INT64_MIN ||
                   launches_lost_in(survey, labelled.at[i]);
    }
    VECTOR_FREE(&labelled);
    return launched;
}

/* Labels that miss a direction, or wrap many microbatches at once, give way to inference. */
static bool infer_if_better(struct recognition *recognition, const struct coverage *coverage)
{
    struct survey *survey = &recognition->survey;
    bool lacks_backward = !coverage->backward && survey->autograd.count > 0;
    bool suffice = coverage->microbatches && coverage->forward && !lacks_backward;
    if (suffice || recognition->calls.transfer_count == 0) {
        return false;
    }
    if (coverage->users) {
        problems_note(survey->problems, "no rule labels the %s, so its time counts as bubble",
                      coverage->forward ? "backward" : "forward");
        return false;
    }
    struct drafts inferred =
        infer_items(survey, recognition->on_device ? &survey->kernels : &recognition->operators,
                    &recognition->calls);
    if (inferred.count <= recognition->drafts.count) {
        VECTOR_FREE(&inferred);
        return false;
    }
    problems_note(survey->problems, "%s, so work items are inferred from operators and transfers",
                  recognition->drafts.count == 0 ? "the trace has no pipeline labels"
                                                 : "the trace's labels miss some of its work");
    VECTOR_FREE(&recognition->drafts);
    recognition->drafts = inferred;
    return true;
}

/* Finds the drafts, and says what busy time rests on. */
static enum busy_source find_work(struct recognition *recognition)
{
    struct survey *survey = &recognition->survey;
    const struct rank *rank = survey->rank;
    if (rank->timing == TIMING_NONE) {
        return BUSY_NONE;
    }
    recognition->drafts = labels_find_items(survey);
    if (rank->kind == RANK_WORKER) {
        return recognition->drafts.count > 0 ? BUSY_LABELS : BUSY_SPANS;
    }
    chunks_tell_apart(&recognition->drafts, survey->problems);
    if (survey->has_compute_kernels && !has_linked_kernels(survey)) {
        if (recognition->drafts.count > 0) {
            problems_note(survey->problems, "labels give no work items, as the trace does not tie "
                                            "its kernels to the calls that launched them");
        }
        recognition->drafts.count = 0;
        return BUSY_KERNELS;
    }
    const struct coverage coverage = find_coverage(&recognition->drafts);
    if (recognition->on_device && coverage.microbatches && coverage.forward) {
        recognition->on_device = labels_launch_kernels(survey, &recognition->drafts);
    }
    if (!recognition->on_device && recognition->calls.count > 0) {
        recognition->operators = activity_find_operators(survey);
        activity_sort_by_host_time(&recognition->operators);
    }
    if (infer_if_better(recognition, &coverage)) {
        return BUSY_INFERRED;
    }
    bool has_transfers = recognition->calls.transfer_count > 0;
    bool is_stage = has_transfers || coverage.several_stages || rank->pp_size > 1 ||
                    rank->place.pp_rank > 0 || (coverage.microbatches && !recognition->on_device);
    if (is_stage && recognition->drafts.count > 0) {
        return BUSY_LABELS;
    }
    if (survey->has_compute_kernels && has_transfers) {
        problems_note(survey->problems,
                      "the trace has sends or receives, but neither labels nor operators that show "
                      "a pipeline; busy time is that of compute kernels");
    }
    return survey->has_compute_kernels ? BUSY_KERNELS : BUSY_SPANS;
}

static bool rests_on_items(const struct rank *rank)
{
    return rank->busy_from == BUSY_LABELS || rank->busy_from == BUSY_INFERRED;
}

/* An item of no length goes before the one that starts at the same instant. */
static int compare_items(const void *a, const void *b)
{
    const struct work_item *left = a;
    const struct work_item *right = b;
    return left->start_ns != right->start_ns ? COMPARE(left->start_ns, right->start_ns)
                                             : COMPARE(left->end_ns, right->end_ns);
}

static void add_items(struct rank *rank, const struct drafts *drafts)
{
    VECTOR_RESERVE(&rank->items, drafts->count);
    name_id last_label = NAME_EMPTY;
    name_id name = NAME_EMPTY;
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft *draft = &drafts->at[i];
        struct interval time = draft->time;
        if (time.start_ns > time.end_ns) {
            continue;
        }
        const struct interval *wait = survey_stretch_at(&rank->waits, time.start_ns);
        if (wait != NULL) {
            time.start_ns = wait->end_ns < time.end_ns ? wait->end_ns : time.end_ns;
        }
        if (draft->label != NULL && draft->label->name != last_label) {
            last_label = draft->label->name;
            name = names_carry(&rank->names, &rank->detail->names, last_label);
        }
        struct rank_step *step = &rank->steps.at[draft->step];
        int64_t busy_ns = interval_length(time) - intervals_total(&rank->waits, time);
        VECTOR_PUSH(&rank->items, (struct work_item){draft->work, time.start_ns, time.end_ns,
                                                     busy_ns, step->number, name});
        if (rests_on_items(rank) && rank->kind != RANK_WORKER) {
            intervals_add(&step->busy, time);
        }
    }
    VECTOR_SORT(&rank->items, compare_items);
}

static void remove_from(struct intervals *set, const struct intervals *removed)
{
    if (set->count > 0 && removed->count > 0) {
        struct intervals rest = intervals_subtract(set, removed);
        VECTOR_FREE(set);
        *set = rest;
    }
}

static void find_optimizer_time(const struct recognition *recognition)
{
    const struct survey *survey = &recognition->survey;
    struct intervals *optimizer = &survey->rank->optimizer;
    for (size_t i = 0; i < survey->optimizers.count; i++) {
        intervals_add(optimizer, span_interval(survey->optimizers.at[i].span));
    }
    intervals_merge(optimizer);
    if (recognition->on_device) {
        struct intervals host = *optimizer;
        *optimizer = (struct intervals){0};
        for (size_t i = 0; i < host.count; i++) {
            intervals_add(optimizer, item_time_of_kernels(survey, host.at[i]));
        }
        intervals_merge(optimizer);
        VECTOR_FREE(&host);
    }
}

/* Where a timeline has neither kernels nor operators, nothing says when an item is not computing.
 */
static void find_exposed_time(const struct recognition *recognition, const struct intervals *items)
{
    struct rank *rank = recognition->survey.rank;
    if (items->count == 0 || !(recognition->on_device || recognition->survey.has_operators)) {
        return;
    }
    for (size_t i = 0; i < recognition->calls.count; i++) {
        const struct call *call = &recognition->calls.at[i].call;
        if (call->kind == CALL_COLLECTIVE && call->on_device == recognition->on_device) {
            intervals_add(&rank->exposed, (struct interval){call->start_ns, call->end_ns});
        }
    }
    intervals_merge(&rank->exposed);
    struct intervals hidden = intervals_subtract(&rank->exposed, items);
    for (size_t i = 0; i < recognition->operators.count; i++) {
        const struct span *span = recognition->operators.at[i].span;
        if (span->span_class != CLASS_COLLECTIVE) {
            intervals_add(&hidden, span_interval(span));
        }
    }
    intervals_merge(&hidden);
    remove_from(&rank->exposed, &hidden);
    remove_from(&rank->exposed, &rank->device[CLASS_COMPUTE]);
    VECTOR_FREE(&hidden);
}

static void find_other_time(const struct recognition *recognition)
{
    struct rank *rank = recognition->survey.rank;
    find_optimizer_time(recognition);
    if (recognition->calls.count == 0 && recognition->survey.launches.count == 0) {
        return;
    }
    struct intervals items = {0};
    for (size_t i = 0; i < rank->items.count; i++) {
        intervals_add(&items,
                      (struct interval){rank->items.at[i].start_ns, rank->items.at[i].end_ns});
    }
    remove_from(&items, &rank->waits);
    find_exposed_time(recognition, &items);
    if (rank->busy_from != BUSY_SPANS) {
        rank->unrecorded = launches_unrecorded(&recognition->survey);
        remove_from(&rank->unrecorded, &rank->device[CLASS_COMPUTE]);
    }
    if (rests_on_items(rank)) {
        remove_from(&rank->unrecorded, &items);
    }
    VECTOR_FREE(&items);
}

static void summarise(struct recognition *recognition)
{
    struct survey *survey = &recognition->survey;
    struct rank *rank = survey->rank;
    struct drafts *drafts = &recognition->drafts;
    const struct call_list *calls = &recognition->calls;

    struct step_map steps = steps_find(survey, drafts, calls, rests_on_items(rank));
    if (calls->lacks_kernels && survey->kernels.count == 0 && rank->timing == TIMING_RUNS) {
        rank->timing = TIMING_LAUNCHES;
    }
    if (rests_on_items(rank) && calls->lacks_kernels && !recognition->on_device) {
        problems_note(survey->problems,
                      "the job ran on GPUs, but the trace has no GPU activity: work items show "
                      "when the host launched them, not when they ran");
    }
    if (rests_on_items(rank) && rank->kind != RANK_WORKER) {
        microbatches_number(survey, drafts, calls);
    }
    if (recognition->on_device) {
        item_time_on_device(survey, drafts, calls, rests_on_items(rank));
    } else {
        item_time_on_host(survey, drafts, &recognition->operators, calls);
    }
    add_items(rank, drafts);
    step_totals_count(survey, &steps);
    for (size_t i = 0; i < rank->steps.count && rests_on_items(rank); i++) {
        remove_from(&rank->steps.at[i].busy, &rank->waits);
    }
    for (size_t i = 0; i < calls->count; i++) {
        struct call call = calls->at[i].call;
        call.step = rank->steps.at[steps_index(&steps, calls->at[i].span, call.posted_ns)].number;
        VECTOR_PUSH(&rank->calls, call);
    }
    find_other_time(recognition);
    VECTOR_FREE(&steps.edges);
}

void recognise_rank(struct rank *rank, const struct rules *rules, size_t threads,
                    struct problems *problems)
{
    struct rank *aside = rank->has_summary ? stated_set_aside(rank) : NULL;
    struct recognition recognition = {.survey = survey_rank(rank, rules, threads, problems)};
    struct survey *survey = &recognition.survey;
    launches_link(survey);
    recognition.on_device = survey->has_compute_kernels || survey->launches.count > 0;
    recognition.calls = call_list_find(survey);
    rank->busy_from = find_work(&recognition);
    summarise(&recognition);

    VECTOR_FREE(&recognition.calls);
    VECTOR_FREE(&recognition.drafts);
    VECTOR_FREE(&recognition.operators);
    survey_free(survey);
    if (aside != NULL) {
        stated_summarise(rank, aside);
    }
}
