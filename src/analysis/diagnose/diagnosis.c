#include "analysis/diagnose/diagnosis.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *doing;
    const char *advice;
} groups[PART_COUNT] = {
    [GROUP_WORK] = {"computing",
                    "Check its clocks, its temperature and its share of the work, or move it to "
                    "another machine."},
    [GROUP_HOST] = {"in host code",
                    "Try fewer and larger kernels: torch.compile, CUDA graphs, fused optimizers or "
                    "a larger batch."},
    [PART_COPY] = {"copying",
                   "Copy less, or beside the compute, and from the host only out of pinned memory; "
                   "rankline ops lists the copies."},
    [PART_DATA] = {"loading data",
                   "Try more loader workers, prefetching and pinned memory, or prepare the data "
                   "beforehand."},
    [PART_COMPILE] = {"compiling",
                      "Record after the warm-up; if it compiles again later, TORCH_LOGS=recompiles "
                      "says why."},
    [PART_GC] = {"collecting garbage",
                 "Try gc.disable(), with gc.collect() on every rank in the same step."},
    [PART_CHECKPOINT] = {"saving a checkpoint",
                         "Try saving asynchronously, in shards from every rank, or less often."},
    [PART_ALLOCATOR] = {"allocating and freeing memory",
                        "Record after the warm-up, drop any empty_cache(), and try "
                        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    [PART_SYNC] = {"synchronising",
                   "Keep values on the device, read them less often, and copy with "
                   "non_blocking=True."},
};

enum part diagnosis_group_of(enum part part)
{
    if (part == PART_TRANSFER || part == PART_WAIT) {
        return GROUP_NONE;
    }
    if (part == PART_LAUNCH || part == PART_OPERATORS || part == PART_PYTHON) {
        return GROUP_HOST;
    }
    return part_is_named(part) || part == PART_COPY ? part : GROUP_WORK;
}

struct parts diagnosis_groups(const struct parts *parts)
{
    struct parts sums = {0};
    for (enum part part = 0; part < PART_COUNT; part++) {
        const enum part group = diagnosis_group_of(part);
        if (group != GROUP_NONE) {
            sums.ns[group] = quantity_add(sums.ns[group], parts->ns[part]);
        }
    }
    return sums;
}

struct accounting_task {
    struct diagnosis *diagnosis;
    const struct intervals *windows;
};

static void account_for_rank(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct accounting_task *task = context;
    const struct diagnosis *diagnosis = task->diagnosis;
    struct rank_account *account = &diagnosis->accounts[index];
    *account = breakdown_account(diagnosis->job, diagnosis->job->ranks.at[index], &diagnosis->scope,
                                 task->windows);
    for (size_t i = 0; i < account->steps.count; i++) {
        parts_add(&diagnosis->totals[index], &account->steps.at[i].parts);
    }
}

struct diagnosis diagnosis_make(const struct job *job, const struct scope *scope)
{
    struct diagnosis diagnosis = {
        .job = job,
        .scope = *scope,
        .measure = measure_job(job, scope),
        .accounts = memory_alloc(job->ranks.count, sizeof *diagnosis.accounts),
        .totals = memory_alloc(job->ranks.count, sizeof *diagnosis.totals),
    };
    const struct measure *measure = &diagnosis.measure;
    struct intervals windows = {0};
    for (size_t i = 0; i < measure->steps.count; i++) {
        intervals_add(&windows, measure->steps.at[i].window);
    }
    intervals_merge(&windows);
    job_each_rank(job, account_for_rank, &(struct accounting_task){&diagnosis, &windows});
    for (size_t i = 0; i < job->ranks.count; i++) {
        diagnosis.ranks += parts_total(&diagnosis.totals[i]) > 0;
    }
    VECTOR_FREE(&windows);
    for (enum part part = 0; part < PART_COUNT && diagnosis.ranks > 0; part++) {
        for (size_t i = 0; i < job->ranks.count; i++) {
            diagnosis.mean_ns[part] +=
                (double)diagnosis.totals[i].ns[part] / (double)diagnosis.ranks;
        }
        diagnosis.time_ns += diagnosis.mean_ns[part];
    }
    /* A stage whose recording begins late in the window, or ends early, waits for the rest. */
    if (job_has_pipeline(job) && (double)measure->window_ns > diagnosis.time_ns) {
        diagnosis.mean_ns[PART_WAIT] += (double)measure->window_ns - diagnosis.time_ns;
        diagnosis.time_ns = (double)measure->window_ns;
    }
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        free(diagnosis->findings.at[i].name);
        buffer_free(&diagnosis->findings.at[i].claim);
        buffer_free(&diagnosis->findings.at[i].evidence);
    }
    VECTOR_FREE(&diagnosis->findings);
    for (size_t i = 0; i < diagnosis->job->ranks.count; i++) {
        breakdown_free_account(&diagnosis->accounts[i]);
    }
    free(diagnosis->accounts);
    free(diagnosis->totals);
    measure_free(&diagnosis->measure);
}

struct finding *diagnosis_add(struct diagnosis *diagnosis, const char *cause, double time_ns)
{
    VECTOR_PUSH(&diagnosis->findings, (struct finding){.cause = cause,
                                                       .culprit = CULPRIT_NONE,
                                                       .suspect = UNKNOWN,
                                                       .step = UNKNOWN,
                                                       .time_ns = time_ns,
                                                       .place = INTERVAL_NOTHING,
                                                       .place_rank = UNKNOWN});
    return &VECTOR_LAST(&diagnosis->findings);
}

struct finding *diagnosis_add_group(struct diagnosis *diagnosis, enum part group, double time_ns,
                                    size_t rank_index)
{
    struct finding *finding = diagnosis_add(diagnosis,
                                            group == GROUP_WORK   ? cause_name(CAUSE_SLOW_RANK)
                                            : group == GROUP_HOST ? "host"
                                                                  : part_name(group),
                                            time_ns);
    finding->advice = groups[group].advice;
    finding->place_rank = (int32_t)rank_index;
    if (group == GROUP_HOST &&
        diagnosis->job->ranks.at[rank_index]->account.basis != ACCOUNT_OF_KERNELS) {
        finding->advice = "Move that Python out of the loop, or into operators.";
    }
    return finding;
}

const char *diagnosis_doing(enum part group)
{
    return groups[group].doing;
}

const char *diagnosis_advice(enum part group)
{
    return groups[group].advice;
}

struct quantity_text diagnosis_time(const struct diagnosis *diagnosis,
                                    const struct finding *finding, double time_ns)
{
    const size_t steps = finding->step == UNKNOWN ? diagnosis->measure.steps.count : 1;
    struct quantity_text text = quantity_time(duration_round(time_ns / (double)steps));
    const size_t length = strlen(text.text);
    snprintf(text.text + length, sizeof text.text - length, "%s", steps > 1 ? " a step" : "");
    return text;
}

struct quantity_text diagnosis_share(const struct diagnosis *diagnosis, double time_ns)
{
    return quantity_share(time_ns / diagnosis->time_ns);
}

void diagnosis_suggest_stacks(struct finding *finding)
{
    buffer_add_text(&finding->evidence,
                    " A recording with stacks (PyTorch's with_stack=True) would name the lines.");
}

void diagnosis_add_ratio(struct buffer *text, double ratio)
{
    if (isfinite(ratio)) {
        buffer_format(text, "%.*f times as long as", ratio < 1.25 ? 2 : 1, ratio);
    } else {
        buffer_add_text(text, "far longer than");
    }
}

void diagnosis_add_rank(struct buffer *text, const struct job *job, size_t rank_index)
{
    const struct rank *rank = job->ranks.at[rank_index];
    const char *host = names_text(&rank->names, rank->host);
    bool differ = false;
    for (size_t i = 0; i < job->ranks.count && rank->host != NAME_EMPTY; i++) {
        differ |= strcmp(host, names_text(&job->ranks.at[i]->names, job->ranks.at[i]->host)) != 0;
    }
    buffer_format(text, "Rank %d", rank->place.rank);
    if (differ) {
        buffer_format(text, ", on %s,", host);
    }
}
