#include "analysis/plan/plan.h"

#include "analysis/plan/flags.h"
#include "analysis/replay/whatif.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>
#include <string.h>

/* Where the device's size is not known: room for a better plan, without assuming a half-empty one.
 */
#define DEFAULT_MEMORY_FACTOR 1.5

/* Sums of costs differ in their last digits, which must not put today's own plan over its limit. */
#define MEMORY_SLACK (1 + 1e-9)

/* Equal layers are measured to differ a little, which can put either of two equal splits first. */
#define MEASURED_NOISE 0.003

/* More chunks than this cost more in transfers than a replay of fewer can tell. */
enum { MOST_CHUNKS = 4 };

struct ranked_plan {
    struct plan plan;
    struct replay_result prediction; /* with each rank's and microbatch's own times */
};

struct planner {
    const struct question *question;
    const struct plan_request *request;
    const struct changes *fixed;
    struct predictor predictor;
    struct plan_setting setting;
    double most_memory;
    VECTOR(struct ranked_plan) plans;
};

static const char *name_of(const struct plan *plan)
{
    return plan->has_own_order ? "custom" : plan->schedule->name;
}

static struct changes changes_of(const struct plan *plan)
{
    return (struct changes){.schedule = plan->schedule,
                            .orders = plan->has_own_order ? plan->orders : NULL,
                            .layers = plan->split};
}

/* Adds the best plan of one kind, if any fits, and gives its split; else the seed. */
static struct split add_plan(struct planner *planner, struct plan plan, struct split seed)
{
    if (!search_split(&planner->setting, &planner->predictor.layers, &seed,
                      planner->question->progress, &plan)) {
        search_free_plan(&plan, planner->setting.ranks);
        return seed;
    }
    VECTOR_PUSH(&planner->plans, (struct ranked_plan){.plan = plan});
    return plan.split;
}

/* The others hold every microbatch at once, or gain only by an overlap that was not measured. */
static bool is_candidate(const struct planner *planner, const struct schedule *schedule)
{
    if (planner->fixed->schedule != NULL) {
        return schedule == planner->fixed->schedule;
    }
    return schedule == planner->predictor.match.schedule || schedule == &schedule_1f1b ||
           schedule == &schedule_zb_h1 || schedule == &schedule_zb_v ||
           /* Megatron and PyTorch interleave only whole rounds of microbatches. */
           (schedule == &schedule_interleaved &&
            planner->setting.microbatches % planner->setting.ranks == 0);
}

/* Own orders are made for the three ways of placing stages: one on each rank, looped, and in a V.
 */
static void search_schedule(struct planner *planner, const struct schedule *schedule)
{
    const int32_t today = planner->predictor.match.chunks;
    const int32_t wanted = planner->fixed->chunks;
    const int32_t most = schedule->any_chunks
                             ? (int32_t)quantity_max(quantity_max(MOST_CHUNKS, today), wanted)
                             : schedule->usual_chunks;
    for (int32_t chunks = schedule->usual_chunks;
         chunks <= most && chunks <= SPLIT_MOST / planner->setting.ranks; chunks++) {
        if (wanted > 0 ? chunks != wanted : chunks > MOST_CHUNKS && chunks != today) {
            continue;
        }
        struct plan plan = {.schedule = schedule, .chunks = chunks};
        struct split seed = planner->predictor.layers.now;
        if (is_candidate(planner, schedule)) {
            seed = add_plan(planner, plan, seed);
        }
        if (planner->fixed->schedule == NULL && (chunks == schedule->usual_chunks || wanted > 0) &&
            (schedule == &schedule_zb_h1 || schedule == &schedule_interleaved ||
             schedule == &schedule_zb_v)) {
            plan.has_own_order = true;
            add_plan(planner, plan, seed);
        }
    }
}

static int compare_plans(const void *left, const void *right)
{
    const struct ranked_plan *a = left;
    const struct ranked_plan *b = right;
    if (a->prediction.predicted_ns != b->prediction.predicted_ns) {
        return COMPARE(a->prediction.predicted_ns, b->prediction.predicted_ns);
    }
    return a->plan.has_own_order != b->plan.has_own_order
               ? COMPARE(a->plan.has_own_order, b->plan.has_own_order)
               : COMPARE(a->plan.peak.memory, b->plan.peak.memory);
}

/* Searches within a limit, and keeps what is worth listing: the best plan if `only_best`, and else
 * the best of each named schedule, and the best own order. */
static bool search_within(struct planner *planner, double most_memory, bool only_best,
                          struct problems *notes, struct error *error)
{
    const size_t first = planner->plans.count;
    planner->setting.most_memory = most_memory * MEMORY_SLACK;
    for (size_t i = 0; i < schedule_count(); i++) {
        search_schedule(planner, schedule_at(i));
    }
    for (size_t i = first; i < planner->plans.count; i++) {
        struct ranked_plan *ranked = &planner->plans.at[i];
        const struct changes changes = changes_of(&ranked->plan);
        if (!predictor_run(&planner->predictor, &changes, &ranked->prediction, notes, error)) {
            return false;
        }
    }
    if (planner->plans.count > first) {
        vector_sort(planner->plans.at + first, planner->plans.count - first,
                    sizeof *planner->plans.at, compare_plans);
    }
    size_t kept = first;
    for (size_t i = first; i < planner->plans.count; i++) {
        struct ranked_plan ranked = planner->plans.at[i];
        bool is_beaten = false;
        for (size_t j = first; j < kept; j++) {
            is_beaten |= only_best ||
                         strcmp(name_of(&planner->plans.at[j].plan), name_of(&ranked.plan)) == 0;
        }
        if (is_beaten) {
            search_free_plan(&ranked.plan, planner->setting.ranks);
        } else {
            planner->plans.at[kept++] = ranked;
        }
    }
    planner->plans.count = kept;
    return !progress_cancelled(planner->question->progress) || error_set(error, "cancelled");
}

static bool needs_no_more(const struct planner *planner, const struct ranked_plan *ranked)
{
    return ranked->plan.peak.memory <= planner->predictor.peak.memory * MEMORY_SLACK;
}

static bool search_all(struct planner *planner, struct problems *notes, struct error *error)
{
    const double today = planner->predictor.peak.memory;
    if (!search_within(planner, planner->most_memory, false, notes, error)) {
        return false;
    }
    if (planner->plans.count == 0) {
        struct buffer limit = {0};
        split_describe_memory(&planner->predictor.layers, planner->most_memory, &limit);
        error_format(error,
                     "%s: no plan was found that fits in %s on each rank, which is %.2g times what "
                     "the fullest holds today; see --max-memory",
                     planner->predictor.job->title, limit.bytes, planner->most_memory / today);
        buffer_free(&limit);
        return false;
    }
    const size_t count = planner->plans.count;
    if (needs_no_more(planner, planner->plans.at)) {
        return true;
    }
    if (!search_within(planner, today, true, notes, error)) {
        return false;
    }
    for (size_t i = 0; i < count && planner->plans.count > count; i++) {
        const struct ranked_plan *listed = &planner->plans.at[i];
        if (needs_no_more(planner, listed) &&
            compare_plans(listed, &planner->plans.at[count]) <= 0) {
            search_free_plan(&planner->plans.at[--planner->plans.count].plan,
                             planner->setting.ranks);
        }
    }
    VECTOR_SORT(&planner->plans, compare_plans);
    return true;
}

static bool settle_setting(struct planner *planner, struct error *error)
{
    const struct predictor *predictor = &planner->predictor;
    const struct plan_request *request = planner->request;
    const struct job *job = predictor->job;
    const struct schedule *schedule = planner->fixed->schedule;
    if (job->pp_size < 2 || predictor->match.microbatches < 1 ||
        durations_backward_ns(predictor->durations.even_ns) == 0) {
        return error_set(error,
                         "%s: a plan takes a pipeline of two or more ranks that runs backwards",
                         job->title);
    }
    if ((schedule != NULL && schedule->two_way) ||
        (predictor->match.schedule != NULL && predictor->match.schedule->two_way)) {
        return error_set(error,
                         "%s: layers cannot be planned for ranks that hold two copies of the model",
                         job->title);
    }
    struct schedule_size size = {job->pp_size, predictor->match.microbatches,
                                 planner->fixed->chunks};
    if (schedule != NULL && !schedule_settle_size(schedule, &size, error)) {
        return false;
    }
    if (size.chunks > (split_total(&predictor->layers.now) + 2) / size.ranks) {
        return error_set(error, "%s: its %d layers are too few for %d stages on each rank",
                         job->title, split_total(&predictor->layers.now), size.chunks);
    }
    if (request->most_bytes > 0 && !predictor->layers.in_bytes) {
        return error_set(error,
                         "%s: the trace does not tell its memory, so give --max-memory as a factor "
                         "of today's, such as 1.2x, or record with profile_memory=True",
                         job->title);
    }
    planner->setting =
        (struct plan_setting){size.ranks,
                              size.microbatches,
                              durations_proportions(&predictor->durations),
                              predictor->latency_ns,
                              predictor->pause_ns,
                              0,
                              job->nature == JOB_MEASURED && !job->synthetic ? MEASURED_NOISE : 0};
    planner->most_memory =
        request->most_bytes > 0           ? (double)request->most_bytes
        : request->most_memory_factor > 0 ? request->most_memory_factor * predictor->peak.memory
        : predictor->layers.capacity_bytes != UNKNOWN
            ? fmax((double)predictor->layers.capacity_bytes, predictor->peak.memory)
            : DEFAULT_MEMORY_FACTOR * predictor->peak.memory;
    return true;
}

static const char *csv_path_of(const struct planner *planner, size_t index)
{
    return index == 0 && planner->request->csv_path != NULL ? planner->request->csv_path
                                                            : "plan.csv";
}

static void add_table(const struct planner *planner, struct answer *answer)
{
    static const struct column columns[] = {
        {"schedule", "schedule", COLUMN_TEXT, SHOWN_ALWAYS},
        {"layers", "layers", COLUMN_TEXT, SHOWN_ALWAYS},
        {"predicted_ns", "step", COLUMN_TIME, SHOWN_ALWAYS},
        {"change", "change", COLUMN_SHARE, SHOWN_ALWAYS},
        {"peak_in_flight", "in flight", COLUMN_COUNT, SHOWN_ALWAYS},
        {"peak_bytes", "peak", COLUMN_BYTES, SHOWN_IF_USED},
        {"memory_ratio", "memory / today", COLUMN_REAL, SHOWN_ALWAYS},
        {"proven", "proven", COLUMN_FLAG, SHOWN_NEVER},
        {"flags", "flags", COLUMN_TEXT, SHOWN_NEVER},
    };
    struct table *table = answer_add_table(answer, "plans", NULL, columns, COUNT_OF(columns));
    for (size_t i = 0; i < planner->plans.count; i++) {
        const struct plan *plan = &planner->plans.at[i].plan;
        const struct replay_result *prediction = &planner->plans.at[i].prediction;
        struct buffer layers = {0};
        struct buffer flags = {0};
        split_describe(&plan->split, &layers);
        buffer_add_text(&flags, "Megatron: ");
        if (flags_for_megatron(plan, &flags)) {
            buffer_add_text(&flags, "; ");
        } else {
            buffer_cut(&flags, 0);
        }
        buffer_add_text(&flags, "torchtitan: ");
        flags_for_torchtitan(plan, csv_path_of(planner, i), &flags);
        const struct cell cells[COUNT_OF(columns)] = {
            cell_text(name_of(plan)),
            cell_text(layers.bytes),
            cell_integer(prediction->predicted_ns / prediction->steps),
            cell_real((double)prediction->predicted_ns / (double)prediction->measured_ns - 1),
            cell_integer(plan->peak.in_flight),
            planner->predictor.layers.in_bytes ? cell_integer(duration_round(plan->peak.memory))
                                               : cell_null(),
            cell_real(plan->peak.memory / planner->predictor.peak.memory),
            cell_integer(plan->is_proven),
            cell_text(flags.bytes),
        };
        table_add_row(table, cells, NULL);
        buffer_free(&layers);
        buffer_free(&flags);
    }
}

static void say_how_to_run(const struct planner *planner, struct answer *answer)
{
    const struct plan *best = &planner->plans.at[0].plan;
    struct buffer flags = {0};
    flags_for_torchtitan(best, csv_path_of(planner, 0), &flags);
    answer_say(answer, "For torchtitan%s: %s",
               flags_need_csv(best) && planner->request->csv_path == NULL
                   ? ", after plan -o plan.csv"
                   : "",
               flags.bytes);
    buffer_cut(&flags, 0);
    for (size_t i = 0; i < planner->plans.count && flags.length == 0; i++) {
        const struct ranked_plan *ranked = &planner->plans.at[i];
        if (flags_for_megatron(&ranked->plan, &flags) && i == 0) {
            answer_say(answer, "For Megatron: %s", flags.bytes);
        } else if (flags.length > 0) {
            answer_say(
                answer, "For Megatron, whose best is %s at %s: %s", ranked->plan.schedule->title,
                quantity_time(ranked->prediction.predicted_ns / ranked->prediction.steps).text,
                flags.bytes);
        }
    }
    buffer_free(&flags);
}

static void report(const struct planner *planner, struct answer *answer)
{
    const struct layer_costs *layers = &planner->predictor.layers;
    const struct ranked_plan *best = &planner->plans.at[0];
    const double time_ns = (double)best->plan.time_ns;
    struct buffer text = {0};
    const struct changes changes = changes_of(&best->plan);
    whatif_describe(&text, &best->prediction, &changes, "a step's window");
    answer_say(answer, "%s.", text.bytes);
    add_table(planner, answer);
    whatif_add_summary(answer, planner->predictor.job, &best->prediction);

    double work_ns = 0;
    const struct stage_cost *sum = &layers->sums[split_total(&layers->now)];
    for (size_t i = 0; i <= layers->now.count; i++) {
        const struct stage_cost *cost = i < layers->now.count ? &layers->rests[i] : sum;
        work_ns += (cost->of[COST_FORWARD] + cost->of[COST_BACKWARD]) *
                   planner->setting.microbatches / planner->setting.ranks;
    }
    answer_say(answer,
               "With this split, no order of work could be over %s faster; perfectly even work "
               "with no bubble would take %s.",
               quantity_share(fmax(1 - (double)best->plan.bound_ns / time_ns, 0)).text,
               quantity_time(duration_round(work_ns)).text);
    answer_put(answer, "lower_bound_ns", COLUMN_TIME, cell_integer(duration_round(work_ns)));
    answer_put(answer, "split_bound_ns", COLUMN_TIME, cell_integer(best->plan.bound_ns));

    buffer_cut(&text, 0);
    buffer_add_text(&text, "Its fullest rank holds ");
    split_describe_memory(layers, best->plan.peak.memory, &text);
    answer_say(answer, "%s, against %s today and a limit of %s (--max-memory).", text.bytes,
               split_memory_text(layers, planner->predictor.peak.memory).text,
               split_memory_text(layers, planner->most_memory).text);
    say_how_to_run(planner, answer);

    buffer_cut(&text, 0);
    split_describe(&layers->now, &text);
    answer_put(answer, "layers", COLUMN_TEXT, cell_text(text.bytes));
    split_report(layers, answer);
    buffer_free(&text);
}

static bool predict_job(struct planner *planner, struct job **predicted, struct problems *notes,
                        struct error *error)
{
    const struct changes changes = changes_of(&planner->plans.at[0].plan);
    struct replay_result prediction = {.job = prediction_new(planner->predictor.job)};
    if (!predictor_run(&planner->predictor, &changes, &prediction, notes, error)) {
        job_free(prediction.job);
        return false;
    }
    *predicted = prediction.job;
    return true;
}

bool plan_answer(const struct job *job, const struct question *question,
                 const struct plan_request *request, struct answer *answer, struct buffer *csv,
                 struct job **predicted, struct error *error)
{
    const struct changes nothing = {0};
    struct planner planner = {question, request,
                              .fixed = request->fixed != NULL ? request->fixed : &nothing};
    struct problems *notes = &answer->problems;
    const bool done =
        predictor_open(&planner.predictor, job, question, error) &&
        predictor_find_layers(&planner.predictor, &planner.fixed->layers_now, notes, error) &&
        settle_setting(&planner, error) && search_all(&planner, notes, error) &&
        (predicted == NULL || predict_job(&planner, predicted, notes, error));
    if (done) {
        report(&planner, answer);
    }
    if (done && csv != NULL) {
        flags_write_csv(&planner.plans.at[0].plan, planner.setting.ranks, csv);
    }
    for (size_t i = 0; i < planner.plans.count; i++) {
        search_free_plan(&planner.plans.at[i].plan, planner.setting.ranks);
    }
    VECTOR_FREE(&planner.plans);
    predictor_close(&planner.predictor);
    return done;
}
