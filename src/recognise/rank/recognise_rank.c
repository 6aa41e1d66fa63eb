#include "recognise/rank/recognise_rank.h"

#include "base/pool.h"
#include "base/quantity.h"
#include "recognise/rank/accounting.h"
#include "recognise/rank/activity.h"
#include "recognise/rank/allocations.h"
#include "recognise/rank/exchanges.h"
#include "recognise/rank/exported.h"
#include "recognise/rank/graphs.h"
#include "recognise/rank/infer.h"
#include "recognise/rank/item_time.h"
#include "recognise/rank/labels.h"
#include "recognise/rank/launches.h"
#include "recognise/rank/layer_search.h"
#include "recognise/rank/microbatches.h"
#include "recognise/rank/step_totals.h"

#define WITHOUT_GRAPHS                                                           \
    "for labels, peers and sizes, record a step without graphs (in torchtitan, " \
    "--training.disable_cuda_graphs)"

struct recognition {
    struct catalog catalog;
    struct call_list calls;
    struct drafts drafts;
    struct drafts graphed;       /* the items of graphs that hold a whole schedule */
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
        coverage.forward |= work_runs_forward(work->kind);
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

static bool has_linked_kernels(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->kernels.count; i++) {
        if (activity_is_linked_compute(&catalog->kernels.at[i])) {
            return true;
        }
    }
    return false;
}

/* A pipeline can run on the host of a process that uses a GPU for something else. */
static bool labels_launch_kernels(const struct catalog *catalog, const struct drafts *drafts)
{
    struct intervals labelled = {0};
    for (size_t i = 0; i < drafts->count; i++) {
        intervals_add(&labelled, drafts->at[i].host);
    }
    bool launched = false;
    for (size_t i = 0; i < labelled.count && !launched; i++) {
        launched = item_time_of_kernels(catalog, labelled.at[i]).end_ns != INT64_MIN ||
                   launches_lost_in(catalog, labelled.at[i]);
    }
    VECTOR_FREE(&labelled);
    return launched;
}

static const struct activities *work_of(const struct recognition *recognition)
{
    return recognition->on_device ? &recognition->catalog.kernels : &recognition->operators;
}

static int compare_drafts(const void *a, const void *b)
{
    return COMPARE(((const struct draft *)a)->host.start_ns,
                   ((const struct draft *)b)->host.start_ns);
}

/* Whether a label, such as that of a whole step, is around the launch of a graph. */
static bool labels_hold_graphs(const struct drafts *labelled, const struct drafts *graphed)
{
    for (size_t i = 0; i < labelled->count; i++) {
        const struct interval host = labelled->at[i].host;
        size_t next = 0;
        BISECT(next, graphed->count, graphed->at[next].host.start_ns < host.start_ns);
        if (next < graphed->count && graphed->at[next].host.start_ns < host.end_ns) {
            return true;
        }
    }
    return false;
}

/* Some steps may run without the graph, as those before its capture do. */
static void infer_with_graphs(struct recognition *recognition)
{
    struct catalog *catalog = &recognition->catalog;
    const struct drafts *graphed = &recognition->graphed;
    struct activities others = {0};
    for (size_t i = 0, next = 0; i < catalog->kernels.count && catalog->autograd.count > 0; i++) {
        const struct activity *kernel = &catalog->kernels.at[i];
        while (next + 1 < graphed->count && graphed->at[next].host.start_ns < kernel->host_ns) {
            next++;
        }
        if (graphed->at[next].host.start_ns != kernel->host_ns) {
            VECTOR_PUSH(&others, *kernel);
        }
    }
    /* Without autograd nothing can be inferred of them, but they may have labels. */
    if (catalog->autograd.count > 0 || labels_hold_graphs(&recognition->drafts, graphed)) {
        VECTOR_FREE(&recognition->drafts);
        recognition->drafts = infer_items(catalog, &others, &recognition->calls);
    }
    VECTOR_FREE(&others);
    VECTOR_APPEND(&recognition->drafts, graphed->at, graphed->count);
    VECTOR_SORT(&recognition->drafts, compare_drafts);
    problems_note(catalog->problems,
                  "one CUDA graph holds the whole schedule, so work items are inferred from the "
                  "order of its kernels; " WITHOUT_GRAPHS);
    for (size_t i = 0; i < graphed->count; i++) {
        if (graphed->at[i].work.kind == WORK_NONE) {
            problems_note(catalog->problems,
                          "on some ranks the graph's kernels do not tell forwards "
                          "from backwards, so they are shown as plain work");
            break;
        }
    }
}

/* Labels that miss a direction, or wrap many microbatches at once, give way to inference. */
static bool infer_if_better(struct recognition *recognition, const struct coverage *coverage)
{
    struct catalog *catalog = &recognition->catalog;
    bool lacks_backward = !coverage->backward && catalog->autograd.count > 0;
    bool suffice = coverage->microbatches && coverage->forward && !lacks_backward;
    if (suffice || recognition->calls.transfer_count == 0) {
        return false;
    }
    if (coverage->users) {
        problems_note(catalog->problems, "no rule labels the %s, so its time counts as bubble",
                      coverage->forward ? "backward" : "forward");
        return false;
    }
    struct drafts inferred = infer_items(catalog, work_of(recognition), &recognition->calls);
    if (inferred.count <= recognition->drafts.count) {
        VECTOR_FREE(&inferred);
        return false;
    }
    problems_note(catalog->problems, "%s, so work items are inferred from operators and transfers",
                  recognition->drafts.count == 0 ? "the trace has no pipeline labels"
                                                 : "the trace's labels miss some of its work");
    VECTOR_FREE(&recognition->drafts);
    recognition->drafts = inferred;
    return true;
}

/* Finds the drafts, and says what busy time rests on. */
static enum busy_source find_work(struct recognition *recognition)
{
    struct catalog *catalog = &recognition->catalog;
    const struct rank *rank = catalog->rank;
    if (rank->timing == TIMING_NONE) {
        return BUSY_NONE;
    }
    recognition->drafts = labels_find_items(catalog);
    if (rank->kind == RANK_WORKER) {
        return recognition->drafts.count > 0 ? BUSY_LABELS : BUSY_SPANS;
    }
    microbatches_find_chunks(&recognition->drafts, catalog->problems);
    if (catalog->has_compute_kernels && !has_linked_kernels(catalog)) {
        if (recognition->drafts.count > 0) {
            problems_note(catalog->problems, "labels give no work items, as the trace does not tie "
                                             "its kernels to the calls that launched them");
        }
        recognition->drafts.count = 0;
        return BUSY_KERNELS;
    }
    if (recognition->graphed.count > 0) {
        infer_with_graphs(recognition);
        return BUSY_INFERRED;
    }
    const struct coverage coverage = find_coverage(&recognition->drafts);
    if (recognition->on_device && coverage.microbatches && coverage.forward) {
        recognition->on_device = labels_launch_kernels(catalog, &recognition->drafts);
    }
    if (!recognition->on_device && recognition->calls.count > 0) {
        recognition->operators = activity_find_operators(catalog);
    }
    if (infer_if_better(recognition, &coverage)) {
        return BUSY_INFERRED;
    }
    bool has_transfers = recognition->calls.transfer_count > 0;
    bool is_stage = has_transfers || coverage.several_stages || rank->pp_size > 1 ||
                    rank->place.pp_rank > 0 || (coverage.microbatches && !recognition->on_device);
    if (is_stage && recognition->drafts.count > 0) {
        infer_losses(catalog, work_of(recognition), &recognition->calls, &recognition->drafts);
        return BUSY_LABELS;
    }
    if (catalog->has_compute_kernels && has_transfers) {
        problems_note(catalog->problems,
                      "the trace has sends or receives, but neither labels nor operators that show "
                      "a pipeline; busy time is that of compute kernels");
    }
    for (size_t i = 1; i < recognition->calls.count && !has_transfers; i++) {
        const struct call *call = &recognition->calls.at[i].call;
        if (call->on_device && call->operation == OPERATION_UNKNOWN &&
            call->posted_ns == recognition->calls.at[i - 1].call.posted_ns) {
            problems_note(catalog->problems,
                          "a CUDA graph holds calls that do not say what they are, and may be a "
                          "pipeline's transfers; " WITHOUT_GRAPHS);
            break;
        }
    }
    return catalog->has_compute_kernels ? BUSY_KERNELS : BUSY_SPANS;
}

static bool rests_on_items(const struct rank *rank)
{
    return rank->busy_from == BUSY_LABELS || rank->busy_from == BUSY_INFERRED;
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
        const struct interval *wait = intervals_at(&rank->waits, time.start_ns);
        if (wait != NULL) {
            time.start_ns = quantity_min(wait->end_ns, time.end_ns);
        }
        if (draft->label != NULL && draft->label->name != last_label) {
            last_label = draft->label->name;
            name = names_carry(&rank->names, &rank->detail->names, last_label);
        }
        struct rank_step *step = &rank->steps.at[draft->step];
        int64_t busy_ns = interval_length(time) - intervals_total(&rank->waits, time);
        VECTOR_PUSH(&rank->items,
                    (struct work_item){draft->work, time.start_ns, time.end_ns, busy_ns,
                                       step->number, name, draft->undoes, draft->layers});
        if (rests_on_items(rank) && rank->kind != RANK_WORKER) {
            intervals_add(&step->busy, time);
        }
    }
    rank_sort_items(rank);
}

/* A format that knows the direction of each kernel, as XPlane does, has a stream of such phases. */
static void add_device_phases(struct rank *rank, struct step_map *steps)
{
    for (size_t i = 0; i < rank->detail->tracks.count; i++) {
        const struct spans *spans = &rank->detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count && spans->at[j].role == ROLE_DEVICE_NOTE; j++) {
            const struct span *span = &spans->at[j];
            const struct work work = detail_facts(rank->detail, span)->work;
            const int64_t step = rank->steps.at[steps_index(steps, span, span->start_ns)].number;
            if (work.kind != WORK_NONE) {
                VECTOR_PUSH(&rank->items,
                            (struct work_item){work, span->start_ns, span_end_ns(span),
                                               span_length_ns(span), step, NAME_EMPTY,
                                               .undoes = UNKNOWN});
            }
        }
    }
}

static void find_optimizer_time(const struct recognition *recognition)
{
    const struct catalog *catalog = &recognition->catalog;
    struct intervals *optimizer = &catalog->rank->optimizer;
    *optimizer = named_times(&catalog->optimizers);
    for (size_t i = 0; i < optimizer->count && recognition->on_device; i++) {
        optimizer->at[i] = item_time_of_kernels(catalog, optimizer->at[i]);
    }
    intervals_merge(optimizer);
}

/* Without kernels or operators, nothing says when an item is not computing. What those hide is
 * taken out by find_totals. */
static void find_exposed_time(const struct recognition *recognition, const struct intervals *items)
{
    struct rank *rank = recognition->catalog.rank;
    if (items->count == 0 || !(recognition->on_device || recognition->catalog.has_operators)) {
        return;
    }
    for (size_t i = 0; i < recognition->calls.count; i++) {
        const struct call *call = &recognition->calls.at[i].call;
        if (call->kind == CALL_COLLECTIVE && call->on_device == recognition->on_device) {
            intervals_add(&rank->exposed, (struct interval){call->start_ns, call->end_ns});
        }
    }
    intervals_merge(&rank->exposed);
    intervals_keep(&rank->exposed, items);
}

static void find_other_time(const struct recognition *recognition)
{
    struct rank *rank = recognition->catalog.rank;
    find_optimizer_time(recognition);
    if (recognition->calls.count == 0 && recognition->catalog.launches.count == 0) {
        return;
    }
    struct intervals items = {0};
    for (size_t i = 0; i < rank->items.count; i++) {
        intervals_add(&items,
                      (struct interval){rank->items.at[i].start_ns, rank->items.at[i].end_ns});
    }
    intervals_remove(&items, &rank->waits);
    find_exposed_time(recognition, &items);
    if (rank->busy_from != BUSY_SPANS) {
        rank->unrecorded = launches_unrecorded(&recognition->catalog);
    }
    if (rests_on_items(rank)) {
        intervals_remove(&rank->unrecorded, &items);
    }
    VECTOR_FREE(&items);
}

struct last_pass {
    struct catalog *catalog;
    struct step_map steps;
};

/* Longest first. */
enum { TASK_ACCOUNT, TASK_NAMES, TASK_PHASES, TASK_COUNT };

static void run_task(void *context, size_t task, size_t worker)
{
    (void)worker;
    const struct last_pass *pass = context;
    struct catalog *catalog = pass->catalog;
    if (task == TASK_ACCOUNT) {
        accounting_find(catalog, pass->steps, true);
        /* Not a task of its own, so that it reuses the memory that the account has freed. */
        step_totals_add_device_time(catalog, pass->steps);
    } else if (task == TASK_NAMES) {
        step_totals_count_names(catalog, pass->steps);
    } else {
        activity_find_phases(catalog, true);
    }
}

static void find_totals(struct recognition *recognition, struct step_map steps)
{
    struct catalog *catalog = &recognition->catalog;
    struct rank *rank = catalog->rank;
    /* An account of kernels needs nothing that the other tasks find, and each task writes fields
     * that the others do not read. Only TASK_ACCOUNT may ask the catalog what a name means. */
    const bool at_once =
        recognition->on_device && catalog->kernels.count > 0 && rank->kind != RANK_WORKER;
    if (!at_once) {
        step_totals_count_names(catalog, steps);
        step_totals_add_device_time(catalog, steps);
    }
    for (size_t i = 0; i < rank->steps.count && rests_on_items(rank); i++) {
        intervals_merge(&rank->steps.at[i].busy);
        intervals_remove(&rank->steps.at[i].busy, &rank->waits);
    }
    find_other_time(recognition);
    if (at_once) {
        pool_run(catalog->threads, TASK_COUNT, run_task, &(struct last_pass){catalog, steps});
    }
    intervals_remove(&rank->exposed, &rank->device[CLASS_COMPUTE]);
    intervals_remove(&rank->unrecorded, &rank->device[CLASS_COMPUTE]);
    if (!at_once) {
        accounting_find(catalog, steps, recognition->on_device);
        activity_find_phases(catalog, recognition->on_device);
    }
    accounting_carry_names(rank);
}

static void summarise(struct recognition *recognition)
{
    struct catalog *catalog = &recognition->catalog;
    struct rank *rank = catalog->rank;
    struct drafts *drafts = &recognition->drafts;
    const struct call_list *calls = &recognition->calls;

    struct step_map steps = steps_find(catalog, drafts, calls, rests_on_items(rank));
    if (calls->lacks_kernels && catalog->kernels.count == 0 && rank->timing == TIMING_RUNS) {
        rank->timing = TIMING_LAUNCHES;
    }
    if (rests_on_items(rank) && calls->lacks_kernels && !recognition->on_device) {
        problems_note(catalog->problems,
                      "the job ran on GPUs, but the trace has no GPU activity: work items show "
                      "when the host launched them, not when they ran");
    }
    if (rests_on_items(rank) && rank->kind != RANK_WORKER) {
        microbatches_number(catalog, drafts, calls);
    }
    if (recognition->on_device) {
        item_time_on_device(catalog, drafts, calls, rests_on_items(rank));
    } else {
        item_time_on_host(catalog, drafts, &recognition->operators, calls);
    }
    if (drafts->count == 0) {
        add_device_phases(rank, &steps);
    }
    if (rests_on_items(rank)) {
        layer_search_drafts(catalog, work_of(recognition), drafts);
    }
    add_items(rank, drafts);
    for (size_t i = 0; i < calls->count; i++) {
        struct call call = calls->at[i].call;
        call.step = rank->steps.at[steps_index(&steps, calls->at[i].span, call.posted_ns)].number;
        VECTOR_PUSH(&rank->calls, call);
    }
    find_totals(recognition, steps);
    allocations_find(catalog, drafts, &steps);
    VECTOR_FREE(&steps.edges);
}

void recognise_rank(struct rank *rank, const struct rules *rules, size_t threads,
                    struct problems *problems)
{
    if (rank->calls_from != CALLS_TRACED) {
        return; /* a list of calls is its own summary */
    }
    struct rank *aside = rank->has_summary ? exported_set_aside(rank) : NULL;
    struct recognition recognition = {.catalog = catalog_build(rank, rules, threads, problems)};
    struct catalog *catalog = &recognition.catalog;
    launches_link(catalog);
    recognition.on_device = catalog->has_compute_kernels || catalog->launches.count > 0;
    recognition.calls = call_list_find(catalog);
    exchanges_find(catalog, &recognition.calls);
    recognition.graphed = graphs_find_items(catalog, &recognition.calls);
    call_list_count_transfers(&recognition.calls, catalog);
    rank->busy_from = find_work(&recognition);
    summarise(&recognition);

    VECTOR_FREE(&recognition.calls);
    VECTOR_FREE(&recognition.drafts);
    VECTOR_FREE(&recognition.graphed);
    VECTOR_FREE(&recognition.operators);
    catalog_free(catalog);
    if (aside != NULL) {
        exported_put_back(rank, aside);
        accounting_complete_export(rank);
    }
}
