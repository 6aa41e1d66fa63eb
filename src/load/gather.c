#include "load/gather.h"

#include "base/machine.h"
#include "base/memory.h"
#include "load/summary_cache.h"
#include "sim/simulate.h"

#include <string.h>

/* Spans take at most a quarter of a file's size, and compression shrinks a trace about tenfold. */
#define PLAIN_BYTES_PER_BYTE_HELD 4
#define COMPRESSION_RATIO 10

/* Smaller files are not worth asking the system about memory for. */
#define SMALL_FILE_BYTES ((uint64_t)16 << 20)

struct gatherer {
    struct trace_files *files;
    struct reading reading;
    struct file_outcome *outcomes;
    _Atomic uint64_t kept_bytes;
};

static void finish_rank(void *context, struct rank *rank)
{
    struct gatherer *gatherer = context;
    const struct load_request *request = gatherer->reading.request;
    member_lists_share(gatherer->reading.member_lists, rank);
    if (request->keep_details && rank->detail != NULL) {
        uint64_t bytes = detail_bytes(rank->detail);
        if (atomic_fetch_add(&gatherer->kept_bytes, bytes) + bytes <= request->memory_bytes) {
            return;
        }
        atomic_fetch_sub(&gatherer->kept_bytes, bytes);
    }
    detail_free(rank->detail);
    rank->detail = NULL;
}

void gather_read(struct trace_file *file, const struct reading *reading,
                 struct file_outcome *outcome)
{
    struct error error;
    outcome->result = reading_read(file, reading, &outcome->recording, &error);
    if (outcome->result >= READ_FAILED) {
        outcome->failure = memory_copy_text(error.message);
        recording_free(&outcome->recording);
    }
    struct problems *problems = &outcome->recording.problems;
    for (size_t i = 0; i < problems->list.count; i++) {
        problems->list.at[i].offset +=
            problems->list.at[i].offset >= 0 ? (int64_t)file->locator.start : 0;
    }
}

static void gather_file(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct gatherer *gatherer = context;
    const struct reading *reading = &gatherer->reading;
    struct trace_file *file = &gatherer->files->at[index];
    struct file_outcome *outcome = &gatherer->outcomes[index];
    if (progress_cancelled(reading->progress)) {
        return;
    }
    /* The viewer may load a run long after it was found. */
    if (reading->request->keep_details) {
        trace_file_refresh(file);
    }
    struct summary_cache *cache = file->summary == NULL ? reading->request->summaries : NULL;
    if (cache != NULL && summary_cache_get(cache, file, outcome)) {
        for (size_t i = 0; i < outcome->recording.ranks.count; i++) {
            finish_rank(gatherer, outcome->recording.ranks.at[i]);
        }
        progress_add_bytes(reading->progress, file->bytes);
    } else {
        gather_read(file, reading, outcome);
        if (cache != NULL && !progress_cancelled(reading->progress)) {
            summary_cache_put(cache, file, outcome);
        }
    }
    if (reading->progress != NULL) {
        atomic_fetch_add(&reading->progress->files_done, 1);
    }
}

/* As many files at once as there are threads, unless their spans would not fit in memory. */
static size_t files_at_once(const struct trace_files *files, size_t threads)
{
    uint64_t largest_bytes = 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct trace_file *file = &files->at[i];
        uint64_t bytes = file->bytes / PLAIN_BYTES_PER_BYTE_HELD *
                         (source_plain_length(file->locator.path) < strlen(file->locator.path)
                              ? COMPRESSION_RATIO
                              : 1);
        /* A trace that is being reduced has only the plan of a summary. */
        const bool has_spans = file->summary == NULL || file->summary->found_version == 0;
        largest_bytes = has_spans && bytes > largest_bytes ? bytes : largest_bytes;
    }
    size_t most = files->count < threads ? files->count : threads;
    if (largest_bytes > SMALL_FILE_BYTES) {
        uint64_t fitting = machine_available_bytes() / 2 / largest_bytes;
        most = fitting < most ? (size_t)fitting : most;
    }
    return most > 0 ? most : 1;
}

size_t gather_prepare(const struct trace_files *files, struct reading *reading)
{
    struct progress *progress = reading->progress;
    if (progress != NULL) {
        uint64_t bytes = 0;
        for (size_t i = 0; i < files->count; i++) {
            bytes += files->at[i].bytes;
        }
        progress->bytes_done = 0;
        progress->files_done = 0;
        progress->bytes_total = bytes;
        progress->files_total = files->count;
    }
    const size_t at_once = files_at_once(files, reading->request->threads);
    reading->threads = reading->request->threads / at_once;
    return at_once;
}

static bool collect(struct gathered *gathered, const struct trace_files *files, size_t index,
                    struct file_outcome *outcome, struct error *error)
{
    const struct trace_file *file = &files->at[index];
    struct recording *recording = &outcome->recording;
    struct ranks *ranks = &recording->ranks;
    if (ranks->count == 1 && file->hint != HINT_NONE &&
        ranks->at[0]->place.rank != file->place.rank) {
        gathered->misnamed = true;
    }
    struct recording *rest = &gathered->rest;
    const struct names *notes = &recording->problems.notes;
    uint64_t note_bits = 0;
    for (name_id id = 1; id < names_count(notes) && outcome->result != READ_UNWANTED; id++) {
        note_bits |= segment_note_bit(names_carry(&rest->problems.notes, notes, id));
    }
    for (size_t i = 0; i < ranks->count; i++) {
        struct rank *rank = ranks->at[i];
        if (outcome->result == READ_UNWANTED) {
            if (rank->place.rank > gathered->highest_rank) {
                gathered->highest_rank = rank->place.rank;
            }
            continue;
        }
        VECTOR_PUSH(&gathered->segments,
                    (struct segment){index, i, ranks->count > 1, rank, rank->detail, 0, note_bits});
        rank->detail = NULL;
        ranks->at[i] = NULL;
    }
    if (outcome->result == READ_UNWANTED) {
        return true;
    }
    for (size_t i = 0; i < recording->problems.list.count; i++) {
        const struct problem *problem = &recording->problems.list.at[i];
        if (!file->growing || problem->kind != PROBLEM_UNPAIRED_EVENT) {
            problems_add_copy(&rest->problems, problem);
        }
    }
    rest->simulated = rest->simulated || recording->simulated;
    rest->predicted = rest->predicted || recording->predicted;
    rest->synthetic = rest->synthetic || recording->synthetic;
    int32_t rank = file->place.rank != UNKNOWN ? file->place.rank : (int32_t)index;
    return recording->graph.tasks.count == 0 ||
           simulate_join(&rest->graph, &recording->graph, rank, error) ||
           error_set(error, "%s: %s", trace_file_name(file), error->message);
}

static bool collect_all(struct gatherer *gatherer, struct gathered *gathered, struct error *error)
{
    const struct trace_files *files = gatherer->files;
    size_t failed = 0;
    for (size_t i = 0; i < files->count; i++) {
        const char *failure = gatherer->outcomes[i].failure;
        if (failure == NULL) {
            if (!collect(gathered, files, i, &gatherer->outcomes[i], error)) {
                return false;
            }
            continue;
        }
        failed++;
        if (gatherer->outcomes[i].result == READ_FAILED) {
            trace_file_report(&gathered->rest.problems, trace_file_name(&files->at[i]), failure);
        }
    }
    if (failed == 0 || failed < files->count) {
        return true;
    }
    return failed == 1 ? error_set(error, "%s", gatherer->outcomes[0].failure)
                       : error_set(error, "%s; none of the %zu files could be used",
                                   gatherer->outcomes[0].failure, failed);
}

/* By the first file, since those of a run are alike. */
static enum memory_policy choose_memory_policy(const struct trace_files *files)
{
    const struct trace_file *file = files->at;
    if (files->count > 0 &&
        (file->summary != NULL || (file->format != NULL && file->format->is_dump))) {
        return MEMORY_HOLD_ON;
    }
    return files->count > 0 && file->bytes > SMALL_FILE_BYTES ? MEMORY_GIVE_BACK_MOST
                                                              : MEMORY_GIVE_BACK_LARGE;
}

bool gather_files(struct trace_files *files, const struct load_request *request,
                  struct progress *progress, struct gathered *gathered, struct error *error)
{
    struct gatherer gatherer = {.files = files,
                                .reading = {.request = request,
                                            .progress = progress,
                                            .member_lists = gathered->member_lists,
                                            .annotate = request->keep_details,
                                            .finish_rank = finish_rank,
                                            .context = &gatherer},
                                .outcomes = memory_alloc(files->count, sizeof *gatherer.outcomes)};
    gathered->highest_rank = UNKNOWN;
    memory_tune(choose_memory_policy(files));
    pool_run(gather_prepare(files, &gatherer.reading), files->count, gather_file, &gatherer);
    memory_tune(MEMORY_GIVE_BACK_LARGE);
    bool usable = progress_cancelled(progress) ? error_set(error, "cancelled")
                                               : collect_all(&gatherer, gathered, error);
    for (size_t i = 0; i < files->count; i++) {
        file_outcome_free(&gatherer.outcomes[i]);
    }
    free(gatherer.outcomes);
    return usable;
}

void gathered_free(struct gathered *gathered)
{
    segments_free(&gathered->segments);
    recording_free(&gathered->rest);
    *gathered = (struct gathered){0};
}
