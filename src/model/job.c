#include "model/job.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

/* A message lists no more runs of numbers than fit on its line. */
#define MOST_LISTED_RUNS 8

struct job *job_new(const char *title)
{
    struct job *job = memory_alloc(1, sizeof *job);
    job->title = memory_copy_text(title != NULL ? title : "");
    job->world_size = job->pp_size = UNKNOWN;
    job->complete = true;
    job->member_lists = member_lists_new();
    return job;
}

void job_free(struct job *job)
{
    if (job == NULL) {
        return;
    }
    if (job->details.destroy != NULL) {
        job->details.destroy(job->details.context);
    }
    ranks_free(&job->ranks);
    ranks_free(&job->unchosen);
    VECTOR_FREE(&job->missing_stages);
    member_lists_free(job->member_lists);
    problems_free(&job->problems);
    VECTOR_FREE(&job->steps);
    free(job->title);
    free(job);
}

void job_list_steps(struct job *job)
{
    struct map seen = {0};
    job->steps.count = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->steps.count; j++) {
            const int64_t number = rank->steps.at[j].number;
            if (map_number(&seen, (uint64_t)number) == job->steps.count) {
                VECTOR_PUSH(&job->steps, number);
            }
        }
    }
    VECTOR_SORT(&job->steps, vector_compare_int64);
    map_free(&seen);
}

static int64_t shift_edge(int64_t edge_ns, int64_t by_ns)
{
    return edge_ns == INT64_MIN || edge_ns == INT64_MAX ? edge_ns : quantity_add(edge_ns, by_ns);
}

static struct interval shift(struct interval interval, int64_t by_ns)
{
    return (struct interval){shift_edge(interval.start_ns, by_ns),
                             shift_edge(interval.end_ns, by_ns)};
}

void job_finish(struct job *job)
{
    struct interval extent = INTERVAL_NOTHING;
    job->busy_from = BUSY_NONE;
    job->span_count = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        extent = interval_cover(extent, shift(rank->extent, rank->clock_offset_ns));
        if (rank->time_base == TIME_FROM_ZERO) {
            extent = interval_cover(extent, (struct interval){0, 0});
        }
        job->busy_from = busy_source_weaker(job->busy_from, rank->busy_from);
        job->span_count += rank->span_count;
    }
    job->origin_ns = extent.start_ns <= extent.end_ns ? extent.start_ns : 0;
    job->length_ns = interval_length(extent);
    job_list_steps(job);
}

size_t job_find_rank(const struct job *job, int32_t number)
{
    size_t index = 0;
    BISECT(index, job->ranks.count, job->ranks.at[index]->place.rank < number);
    return index < job->ranks.count && job->ranks.at[index]->place.rank == number ? index
                                                                                  : SIZE_MAX;
}

bool job_has_pipeline(const struct job *job)
{
    return job->busy_from >= BUSY_INFERRED;
}

bool job_lacks_spans(const struct job *job)
{
    bool lacks = false;
    for (size_t i = 0; i < job->ranks.count && job->nature == JOB_MEASURED; i++) {
        const struct rank *rank = job->ranks.at[i];
        lacks |= rank->has_summary && rank->account.basis == ACCOUNT_OF_BUSY_TIME;
    }
    return lacks;
}

void job_describe_numbers(struct buffer *text, const int32_t *numbers, size_t count)
{
    size_t first = 0;
    for (size_t runs = 0; first < count && runs < MOST_LISTED_RUNS; runs++) {
        size_t last = first;
        while (last + 1 < count && numbers[last + 1] - 1 <= numbers[last]) {
            last++;
        }
        buffer_format(text, "%s%d", first > 0 ? ", " : "", numbers[first]);
        if (numbers[last] > numbers[first]) {
            buffer_format(text, "-%d", numbers[last]);
        }
        first = last + 1;
    }
    if (first < count) {
        buffer_add_text(text, " and more");
    }
}

void job_describe_missing_stages(struct buffer *text, const struct job *job)
{
    const size_t count = job->missing_stages.count;
    if (count == 0 || job->pp_size == UNKNOWN) {
        buffer_add_text(text, "some stages of the pipeline are missing");
        return;
    }
    buffer_format(text, "stage%s ", text_plural(count));
    job_describe_numbers(text, job->missing_stages.at, count);
    buffer_format(text, " of %d %s missing", job->pp_size, count == 1 ? "is" : "are");
}

const char *job_caveat(const struct job *job)
{
    if (job->nature != JOB_MEASURED) {
        return job->nature == JOB_SIMULATED ? " (simulated)" : " (predicted)";
    }
    return job->busy_from == BUSY_INFERRED ? " (inferred)" : "";
}

const struct detail *job_acquire_detail(const struct job *job, size_t rank_index,
                                        struct error *error)
{
    const struct rank *rank = job->ranks.at[rank_index];
    if (rank->detail != NULL) {
        return rank->detail;
    }
    if (job->details.acquire == NULL) {
        error_format(error, "rank %d has work items, but no other spans", rank->place.rank);
        return NULL;
    }
    return job->details.acquire(job->details.context, rank_index, error);
}

void job_release_detail(const struct job *job, size_t rank_index, const struct detail *detail)
{
    if (detail != NULL && detail != job->ranks.at[rank_index]->detail) {
        job->details.release(job->details.context, detail);
    }
}

struct interval job_interval(const struct job *job, const struct rank *rank, struct interval stored)
{
    return shift(stored, rank->clock_offset_ns - job->origin_ns);
}

struct interval job_stored_interval(const struct job *job, const struct rank *rank,
                                    struct interval interval)
{
    return shift(interval, job->origin_ns - rank->clock_offset_ns);
}
