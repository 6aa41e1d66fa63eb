/* Where a job's time goes and what costs most: the order of the searches, and the report. */
#include "analysis/diagnose/findings.h"
#include "analysis/diagnose/why_tables.h"
#include "analysis/replay/replay.h"
#include "analysis/replay/schedule_match.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* A pipeline's steps with their ladder, or any job's without. */
struct study {
    struct diagnosis diagnosis;
    struct ladder ladder;
    bool is_replayed;
    struct error obstacle; /* why a pipeline is not */
};

struct why {
    const struct job *job;
    bool has_stages;
    bool has_hung;
    bool skips_start_up;
    struct study all;    /* the totals are of every chosen step */
    struct study later;  /* without an unusual first one, or those that cannot be replayed */
    struct study *found; /* the one that has the findings */
    struct answer *answer;
};

static void open_study(struct study *study, const struct why *why, struct question question,
                       struct problems *notes)
{
    *study = (struct study){0};
    const struct scope chosen = question.scope;
    question.scope.window = WINDOW_WORK;
    study->diagnosis = diagnosis_make(why->job, &question.scope);
    if (!why->has_stages) {
        return;
    }
    if (measure_steps_overlap(&study->diagnosis.measure)) {
        error_format(&study->obstacle, REPLAY_OVERLAP);
        return;
    }
    question.scope = chosen;
    study->is_replayed = ladder_climb(&study->ladder, why->job, &question, notes, &study->obstacle);
    if (study->is_replayed && scope_has_range(&chosen)) {
        diagnosis_free(&study->diagnosis);
        study->diagnosis = diagnosis_make(why->job, &study->ladder.scope);
    }
}

static void close_study(struct study *study)
{
    ladder_free(&study->ladder);
    diagnosis_free(&study->diagnosis);
}

static int compare_findings(const void *a, const void *b)
{
    return COMPARE(((const struct finding *)b)->time_ns, ((const struct finding *)a)->time_ns);
}

static void search(struct study *study, bool has_stages)
{
    struct diagnosis *diagnosis = &study->diagnosis;
    if (diagnosis->ranks == 0) {
        return;
    }
    if (!has_stages) {
        findings_of_late_ranks(diagnosis);
    }
    findings_of_unusual_steps(diagnosis);
    findings_of_communication(diagnosis, has_stages);
    if (study->is_replayed) {
        findings_of_pipeline(diagnosis, &study->ladder);
    } else {
        findings_of_parts(diagnosis);
        (has_stages ? findings_of_busiest : findings_of_jitter)(diagnosis);
    }
    VECTOR_SORT(&diagnosis->findings, compare_findings);
}

static bool is_schedule(const struct finding *finding)
{
    return finding->cause == cause_name(CAUSE_SCHEDULE);
}

/* Appends a finding's first sentence. */
static void add_claim(struct buffer *text, const struct diagnosis *diagnosis,
                      const struct finding *finding)
{
    if (finding->is_whole) {
        buffer_add_text(text, finding->claim.bytes);
        return;
    }
    const bool each = finding->step == UNKNOWN && diagnosis->measure.steps.count > 1;
    const double steps = each ? (double)diagnosis->measure.steps.count : 1;
    buffer_format(text, "%s%s costs %s%s of %s (%s of %s).", buffer_text(&finding->claim),
                  is_schedule(finding) ? "" : ", which",
                  diagnosis_share(diagnosis, finding->time_ns).text, job_caveat(diagnosis->job),
                  each ? "each step" : "the time",
                  quantity_time(duration_round(finding->time_ns / steps)).text,
                  quantity_time(duration_round(diagnosis->time_ns / steps)).text);
}

static void add_unknown(struct buffer *text, const struct diagnosis *diagnosis)
{
    buffer_format(text, "The trace does not say what %s of the time goes to%s.",
                  diagnosis_share(diagnosis, diagnosis->mean_ns[PART_UNKNOWN]).text,
                  job_caveat(diagnosis->job));
}

static void say_verdict(const struct why *why)
{
    const struct diagnosis *diagnosis = &why->found->diagnosis;
    struct buffer line = {0};
    if (diagnosis->findings.count > 0) {
        add_claim(&line, diagnosis, &diagnosis->findings.at[0]);
    } else if (why->has_stages) {
        buffer_format(
            &line, "Stages wait for %s of the time, and that could not be parted into causes%s.",
            diagnosis_share(diagnosis, diagnosis->mean_ns[PART_WAIT]).text, job_caveat(why->job));
    } else if (diagnosis_matters(diagnosis, diagnosis->mean_ns[PART_UNKNOWN])) {
        add_unknown(&line, diagnosis);
    } else {
        buffer_format(
            &line, "Nothing was found that costs %.0f%% of the time; compute takes %s%s.",
            100 * CAUSE_LEAST_SHARE,
            quantity_share(diagnosis->mean_ns[PART_COMPUTE] / fmax(diagnosis->time_ns, 1)).text,
            job_caveat(why->job));
    }
    answer_say(why->answer, "%s", line.bytes);
    buffer_free(&line);
}

static void add_busiest(struct buffer *line, const struct diagnosis *diagnosis)
{
    const size_t busiest = measure_busiest_rank(&diagnosis->measure);
    buffer_format(line, "rank %d is the busiest, at %s of the window",
                  diagnosis->job->ranks.at[busiest]->place.rank,
                  quantity_share(1 - diagnosis->measure.ranks.at[busiest].bubble).text);
}

static void add_pipeline(struct buffer *line, const struct why *why)
{
    const struct diagnosis *diagnosis = &why->found->diagnosis;
    const struct measure *measure = &why->all.diagnosis.measure;
    const bool typical =
        measure->typical_steps < measure->steps.count && !isnan(measure->typical_bubble);
    buffer_format(line, "The bubble is %s of %s window",
                  quantity_share(typical ? measure->typical_bubble : measure->bubble).text,
                  typical ? "a typical" : "the");
    if (!why->found->is_replayed) {
        buffer_add_text(line, ", and ");
        add_busiest(line, diagnosis);
        buffer_add_text(line, ".");
        problems_note(&why->answer->problems, "the bubble is not parted into causes: %s",
                      why->found->obstacle.message);
        return;
    }
    const struct schedule_match match = schedule_match_job(why->job, &why->found->ladder.scope);
    bool has_finding = false;
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        has_finding |= is_schedule(&diagnosis->findings.at[i]);
    }
    const bool gives_share = !has_finding && schedule_match_explains(&match, measure->bubble);
    if (!isnan(match.bubble)) {
        buffer_format(line, "%s%s%s%d microbatch%s",
                      !gives_share ? ", with " : "; the schedule alone (",
                      match.schedule != NULL ? match.schedule->title : "",
                      match.schedule != NULL ? " and " : "", match.microbatches,
                      match.microbatches == 1 ? "" : "es");
    }
    if (gives_share) {
        buffer_format(line, ") gives %s, which is no fault, though rankline plan may lower it",
                      quantity_share(match.bubble).text);
    }
    buffer_add_text(line, ".");
}

/* Says what was seen in place of a pipeline, and what the trace cannot tell. */
static void add_no_pipeline(struct buffer *line, const struct job *job)
{
    bool has_transfers = false;
    bool is_understood = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        is_understood |= rank->account.basis != ACCOUNT_OF_BUSY_TIME || rank->calls.count > 0 ||
                         rank->items.count > 0 || rank->optimizer.count > 0 || rank->has_summary;
        for (size_t j = 0; j < rank->steps.count; j++) {
            is_understood |= rank->steps.at[j].sites.count > 0;
        }
        for (size_t j = 0; j < rank->calls.count && !has_transfers; j++) {
            has_transfers = call_kind_is_transfer(rank->calls.at[j].kind);
        }
    }
    if (job->ranks.at[0]->kind == RANK_WORKER) {
        buffer_add_text(line, "The tasks name no pipeline stages.");
    } else if (!is_understood) {
        buffer_add_text(line,
                        "The names in this trace were not understood, so no pipeline was "
                        "recognised and any span counts as compute; --rule says what they mean.");
    } else if (has_transfers) {
        buffer_add_text(
            line, "The trace has sends and receives, but no pipeline was recognised; if it is one, "
                  "label its forwards and backwards, or name the labels with --rule.");
    } else {
        buffer_add_text(
            line,
            "No sends or receives between stages were identified, so no pipeline was recognised.");
    }
}

static void add_missing_ranks(struct buffer *text, const struct job *job)
{
    enum { MOST_RANGES = 4 };
    struct buffer list = {0};
    size_t ranges = 0;
    int64_t missing = 0;
    int64_t next = 0;
    for (size_t i = 0; i <= job->ranks.count && next < job->world_size; i++) {
        const int64_t loaded = i < job->ranks.count
                                   ? quantity_min(job->ranks.at[i]->place.rank, job->world_size)
                                   : job->world_size;
        missing += quantity_max(loaded - next, 0);
        if (loaded > next && ranges++ < MOST_RANGES) {
            buffer_format(&list, "%s%" PRId64, ranges > 1 ? ", " : "", next);
            if (loaded - 1 > next) {
                buffer_format(&list, "-%" PRId64, loaded - 1);
            }
        }
        next = quantity_max(next, loaded + 1);
    }
    if (missing > 0) {
        buffer_format(
            text, "Rank%s %s%s of %d %s missing, so a cause that lies there cannot be seen.",
            text_plural((size_t)missing), list.bytes, ranges > MOST_RANGES ? " and more" : "",
            job->world_size, missing > 1 ? "are" : "is");
    }
    buffer_free(&list);
}

static void say_limits(const struct why *why)
{
    const struct measure *measure = &why->all.diagnosis.measure;
    if (why->skips_start_up) {
        answer_say(
            why->answer,
            "Step %" PRId64
            " takes %s and is left out, as start-up or a recording begun late; --step %" PRId64
            " explains it.",
            measure->steps.at[0].number, quantity_time(measure->steps.at[0].iteration_ns).text,
            measure->steps.at[0].number);
    }
    const struct diagnosis *found = &why->found->diagnosis;
    struct buffer unseen = {0};
    add_missing_ranks(&unseen, why->job);
    if (found->findings.count > 0 && found->mean_ns[PART_UNKNOWN] > found->findings.at[0].time_ns) {
        buffer_add_text(&unseen, unseen.length > 0 ? " " : "");
        add_unknown(&unseen, found);
    }
    if (unseen.length > 0 && !why->has_hung) {
        answer_say(why->answer, "%s", unseen.bytes);
    }
    buffer_free(&unseen);
    const struct rank *rank = why->job->ranks.at[0];
    if (job_lacks_spans(why->job)) {
        problems_note(
            &why->answer->problems,
            "the export holds no kernels or operators, so its busy time counts as compute");
    } else if (rank->timing == TIMING_LAUNCHES) {
        problems_note(
            &why->answer->problems,
            "the trace has no GPU activity, so compute is only the host's launching of it");
    }
}

static struct cell rank_cell(const struct job *job, const struct finding *finding)
{
    const int32_t index = finding->culprit.rank_index;
    return cell_if_known(index != UNKNOWN ? job->ranks.at[index]->place.rank : finding->suspect);
}

/* Returns where the sentence after the claim begins. */
static size_t add_message(struct buffer *text, const struct diagnosis *diagnosis,
                          const struct finding *finding)
{
    add_claim(text, diagnosis, finding);
    const size_t rest = text->length + 1;
    buffer_format(text, "%s %s", buffer_text(&finding->evidence), finding->advice);
    return rest;
}

static void add_findings(const struct why *why)
{
    static const struct column columns[] = {
        {"cause", "finding", COLUMN_TEXT, SHOWN_ALWAYS},
        {"rank", "rank", COLUMN_NUMBER, SHOWN_IF_KNOWN},
        {"stage", "stage", COLUMN_NUMBER, SHOWN_IF_KNOWN},
        {"step", "step", COLUMN_NUMBER, SHOWN_IF_KNOWN},
        {"name", "name", COLUMN_TEXT, SHOWN_NEVER},
        {"time_ns", "time", COLUMN_TIME, SHOWN_NEVER},
        {"share", "cost", COLUMN_SHARE, SHOWN_ALWAYS},
        {"message", "message", COLUMN_TEXT, SHOWN_NEVER},
    };
    const struct diagnosis *diagnosis = &why->found->diagnosis;
    struct table *table =
        answer_add_table(why->answer, "findings", NULL, columns, COUNT_OF(columns));
    const bool stages_are_ranks = !measure_is_interleaved(why->job);
    struct buffer message = {0};
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.at[i];
        buffer_cut(&message, 0);
        const size_t rest = add_message(&message, diagnosis, finding);
        const struct cell cells[COUNT_OF(columns)] = {
            cell_text(finding->cause),
            rank_cell(why->job, finding),
            cell_if_known(stages_are_ranks && finding->culprit.stage == UNKNOWN
                              ? finding->culprit.pp_rank
                              : finding->culprit.stage),
            cell_if_known(finding->step),
            cell_text(finding->name),
            cell_integer(duration_round(finding->time_ns)),
            cell_real(finding->time_ns / diagnosis->time_ns),
            cell_text(message.bytes),
        };
        table_add_row(table, cells,
                      &(struct row_target){finding->place_rank, finding->place, finding->name});
        /* The first one's claim is the verdict, which people have just read. */
        table_add_note(table, message.bytes + (i == 0 ? rest : 0));
    }
    buffer_free(&message);
}

static void put_summary(const struct why *why, const char *verdict, const char *context)
{
    const struct diagnosis *diagnosis = &why->found->diagnosis;
    const struct measure *measure = &why->all.diagnosis.measure;
    const struct ladder *ladder = why->all.is_replayed ? &why->all.ladder : NULL;
    const struct finding none = {.culprit = CULPRIT_NONE, .suspect = UNKNOWN};
    const struct finding *first =
        diagnosis->findings.count > 0 ? &diagnosis->findings.at[0] : &none;
    const struct step_measure *worst = measure->steps.at;
    for (size_t i = 1; i < measure->steps.count; i++) {
        worst = measure->steps.at[i].window_ns > worst->window_ns ? &measure->steps.at[i] : worst;
    }
    struct answer *answer = why->answer;
    struct buffer message = {0};
    if (first != &none) {
        add_message(&message, diagnosis, first);
    } else {
        buffer_add_text(&message, verdict);
    }
    buffer_format(&message, " %s", context);
    answer_put(answer, "cause", COLUMN_TEXT, cell_text(first->cause));
    answer_put(answer, "rank", COLUMN_NUMBER, rank_cell(why->job, first));
    answer_put(answer, "pp_rank", COLUMN_NUMBER, cell_if_known(first->culprit.pp_rank));
    answer_put(answer, "stage", COLUMN_NUMBER, cell_if_known(first->culprit.stage));
    answer_put(answer, "slowdown", COLUMN_REAL, cell_real(ladder != NULL ? ladder->slowdown : NAN));
    answer_put(answer, "message", COLUMN_TEXT, cell_text(message.bytes));
    answer_put(answer, "worst_step", COLUMN_NUMBER,
               measure->steps.count > 0 ? cell_integer(worst->number) : cell_null());
    answer_put(answer, "busy_from", COLUMN_TEXT, cell_text(busy_source_name(why->job->busy_from)));
    answer_put(answer, "bubble", COLUMN_SHARE, cell_real(measure->bubble));
    answer_put(answer, "window_ns", COLUMN_TIME,
               cell_integer(ladder != NULL ? ladder->window_ns : measure->window_ns));
    answer_put(answer, "between_ns", COLUMN_TIME, cell_if_known(measure->between_ns));
    answer_put(answer, "exposed_collective_ns", COLUMN_TIME, cell_integer(measure->exposed_ns));
    answer_put(answer, "name", COLUMN_TEXT, cell_text(first->name));
    buffer_free(&message);
}

static void narrow_study(struct why *why, struct question question)
{
    if (why->found != &why->all) {
        close_study(&why->later);
    }
    open_study(&why->later, why, question, NULL);
    why->found = &why->later;
}

static void choose_study(struct why *why, struct question question)
{
    const struct measure *measure = &why->all.diagnosis.measure;
    if (measure->steps.count > 1 && measure->steps.at[0].unusual &&
        measure->steps.at[0].number == why->job->steps.at[0]) {
        question.scope.first_step = measure->steps.at[1].number;
        why->skips_start_up = true;
        narrow_study(why, question);
    }
    /* A cost is summed over the steps that were replayed, so it is a share of their time alone. */
    const struct study *found = why->found;
    if (found->is_replayed &&
        (double)found->ladder.steps <
            (1 - CAUSE_LEAST_SHARE) * (double)found->diagnosis.measure.steps.count) {
        question.scope.first_step = found->ladder.longest.first;
        question.scope.last_step = found->ladder.longest.last;
        problems_note(&why->answer->problems, "causes are those of --step %" PRId64 "-%" PRId64,
                      question.scope.first_step, question.scope.last_step);
        narrow_study(why, question);
    }
}

static void report(struct why *why, struct question question)
{
    why->found = &why->all;
    if (!why->has_hung) {
        choose_study(why, question);
        search(why->found, why->has_stages);
    }
    say_verdict(why);
    struct buffer context = {0};
    if (why->has_hung) {
        buffer_add_text(&context, "No other cause was looked for.");
    } else if (why->has_stages) {
        add_pipeline(&context, why);
    } else {
        add_no_pipeline(&context, why->job);
    }
    answer_say(why->answer, "%s", context.bytes);
    say_limits(why);
    put_summary(why, why->answer->lines.at[0], context.bytes);
    buffer_free(&context);
    why_tables_add_totals(why->answer, &why->all.diagnosis,
                          why->all.is_replayed ? &why->all.ladder : NULL);
    why_tables_add_parts(why->answer, &why->found->diagnosis);
    add_findings(why);
    if (why->found->is_replayed && !why->has_hung) {
        why_tables_add_heat(why->answer, why->job, &why->found->ladder.durations);
    }
    if (why->found != &why->all) {
        close_study(&why->later);
    }
}

/* A missing stage makes every window too short, so no cost can be trusted. That is a failure, as
 * it is to --max-bubble, but the message holds what the loaded ranks show. */
static bool refuse_incomplete(const struct diagnosis *diagnosis, struct error *error)
{
    struct buffer text = {0};
    job_describe_missing_stages(&text, diagnosis->job);
    buffer_add_text(&text, ", and finding causes takes a rank of every stage. Of those loaded, ");
    add_busiest(&text, diagnosis);
    const char *separator = "; their time goes to ";
    for (enum part part = 0; part < PART_COUNT; part++) {
        if (diagnosis_matters(diagnosis, diagnosis->mean_ns[part])) {
            buffer_format(&text, "%s%s %s", separator, part_name(part),
                          diagnosis_share(diagnosis, diagnosis->mean_ns[part]).text);
            separator = ", ";
        }
    }
    buffer_add_text(&text,
                    diagnosis->job->world_size > (int64_t)diagnosis->job->ranks.count ? ". " : "");
    add_missing_ranks(&text, diagnosis->job);
    error_format(error, "%s: %s", diagnosis->job->title, text.bytes);
    buffer_free(&text);
    return false;
}

bool why_answer(const struct job *job, const struct question *question, struct answer *answer,
                struct error *error)
{
    if (!measure_check_scope(job, &question->scope, error)) {
        return false;
    }
    struct why why = {job, replay_applies(job), .answer = answer};
    open_study(&why.all, &why, *question, &answer->problems);
    why.has_hung = findings_of_hang(&why.all.diagnosis);
    bool answered = false;
    if (progress_cancelled(question->progress)) {
        error_format(error, "cancelled");
    } else if (why.has_hung) {
        report(&why, *question);
        answered = true;
    } else if (job->busy_from == BUSY_NONE) {
        error_format(error, "%s: nothing here has a duration, so there is no time to explain%s",
                     job->title,
                     job->ranks.at[0]->calls_from == CALLS_TRACED ? ""
                     : scope_has_range(&question->scope)
                         ? ", and no hang falls in the chosen part; rankline hang says more"
                         : ", and no hang was found; rankline hang says more");
    } else if (why.all.diagnosis.measure.window_ns == 0) {
        error_format(error, "%s: no work falls in the chosen part", job->title);
    } else if (!job->complete) {
        refuse_incomplete(&why.all.diagnosis, error);
    } else {
        if (!why.all.is_replayed && question->scope.window != WINDOW_WORK) {
            problems_note(&answer->problems, "causes are shares of each step's window of work");
        }
        report(&why, *question);
        answered = true;
    }
    close_study(&why.all);
    return answered;
}
