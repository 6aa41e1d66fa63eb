#include "load/reading.h"

#include "base/memory.h"
#include "base/text.h"
#include "link/link.h"
#include "load/discover/summaries.h"
#include "load/launches.h"

#include <string.h>

/* The processes in one rank's file, such as a host and its device, are that one rank. */
static void fold_processes(struct recording *recording)
{
    struct ranks *ranks = &recording->ranks;
    for (size_t i = 0; i < ranks->count; i++) {
        if (ranks->at[i]->kind != RANK_PROCESS) {
            return;
        }
    }
    for (size_t i = 1; i < ranks->count; i++) {
        struct detail *detail = ranks->at[i]->detail;
        for (size_t track = 0; track < detail->tracks.count; track++) {
            detail_take_track(ranks->at[0]->detail, detail, track);
        }
        rank_free(ranks->at[i]);
    }
    ranks->count = ranks->count > 0 ? 1 : 0;
}

static void fill_in(int32_t *number, int32_t from_name)
{
    *number = *number != UNKNOWN ? *number : from_name;
}

static void apply_name(const struct trace_file *file, struct recording *recording)
{
    /* A log is numbered by the worker that wrote it, which says nothing of the names in it. */
    bool log = file->format->is_log;
    if (file->hint == HINT_NAMED && !log) {
        fold_processes(recording);
    }
    if (recording->ranks.count != 1 || log) {
        return;
    }
    struct rank *rank = recording->ranks.at[0];
    if (rank->kind == RANK_PROCESS && file->place.rank != UNKNOWN) {
        rank->kind = RANK_OF_JOB;
        rank->label = NAME_EMPTY;
        rank->place.rank = UNKNOWN;
    }
    if (rank->place.rank == UNKNOWN && file->hint == HINT_NUMBER) {
        problems_note(&recording->problems,
                      "the files do not state their ranks; the numbers in their names are used");
    }
    fill_in(&rank->place.rank, file->place.rank);
    if (file->rank_is_local) {
        rank->place.rank = rank->world_size = UNKNOWN;
    }
    fill_in(&rank->place.pp_rank, file->place.pp_rank);
    fill_in(&rank->place.dp_rank, file->place.dp_rank);
    fill_in(&rank->place.tp_rank, file->place.tp_rank);
    fill_in(&rank->pp_size, file->pp_size);
    fill_in(&rank->chunks, file->chunks);
}

static void shift_spans(struct spans *spans, int64_t shift_ns)
{
    for (size_t i = 0; i < spans->count; i++) {
        spans->at[i].start_ns += shift_ns;
    }
}

static void shift_tracks(struct detail *detail, int64_t shift_ns)
{
    for (size_t i = 0; shift_ns != 0 && i < detail->tracks.count; i++) {
        struct track *track = &detail->tracks.at[i];
        shift_spans(&track->spans, shift_ns);
        shift_spans(&track->marks, shift_ns);
        for (size_t j = 0; j < track->samples.count; j++) {
            track->samples.at[j].time_ns += shift_ns;
        }
    }
}

struct recognition {
    const struct rules *rules;
    struct rank **ranks;
    struct problems *problems; /* one for each rank, so that their order is not left to chance */
    const struct progress *progress;
};

static void recognise_one(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct recognition *recognition = context;
    if (!progress_cancelled(recognition->progress)) {
        recognise_rank(recognition->ranks[index], recognition->rules, 1,
                       &recognition->problems[index]);
    }
}

void reading_recognise(const struct reading *reading, struct recording *recording)
{
    const struct ranks *ranks = &recording->ranks;
    const struct rules *rules = reading->request->rules;
    if (ranks->count == 1) {
        recognise_rank(ranks->at[0], rules, reading->threads, &recording->problems);
        return;
    }
    struct recognition recognition = {
        rules, ranks->at, memory_alloc(ranks->count, sizeof(struct problems)), reading->progress};
    pool_run(reading->threads, ranks->count, recognise_one, &recognition);
    for (size_t i = 0; i < ranks->count; i++) {
        problems_merge(&recording->problems, &recognition.problems[i]);
        problems_free(&recognition.problems[i]);
    }
    free(recognition.problems);
}

static bool wants_any_rank(const struct load_request *request, const struct ranks *ranks)
{
    for (size_t i = 0; i < ranks->count; i++) {
        const struct rank *rank = ranks->at[i];
        if (rank->place.rank == UNKNOWN || rank->kind == RANK_PROCESS ||
            load_wants_rank(request, rank->place.rank)) {
            return true;
        }
    }
    return ranks->count == 0;
}

/* For readers that hand over their ranks one at a time. */
struct early_ranks {
    const struct trace_file *file;
    const struct reading *reading;
    size_t count;
};

static bool wants_early_rank(void *context, size_t position)
{
    const size_t *only = ((const struct early_ranks *)context)->reading->only_position;
    return only == NULL || *only == position;
}

static void finish_early_rank(void *context, struct rank *rank, struct problems *problems)
{
    struct early_ranks *early = context;
    const struct reading *reading = early->reading;
    early->count++;
    rank->process_id = trace_process_of(rank);
    shift_tracks(rank->detail, early->file->shift_ns);
    recognise_rank(rank, reading->request->rules, reading->threads, problems);
    if (reading->finish_rank != NULL) {
        reading->finish_rank(reading->context, rank);
    }
}

static void finish_ranks(const struct trace_file *file, const struct reading *reading,
                         struct recording *recording)
{
    const struct ranks *ranks = &recording->ranks;
    for (size_t i = 0; i < ranks->count; i++) {
        ranks->at[i]->process_id = trace_process_of(ranks->at[i]);
        shift_tracks(ranks->at[i]->detail, file->shift_ns);
    }
    reading_recognise(reading, recording);
    struct error error;
    if (ranks->count == 1 && reading->annotate && file->annotations != NULL &&
        !link_annotate(ranks->at[0], file->annotations, file->locator.path, &recording->problems,
                       &error)) {
        trace_file_report(&recording->problems, file->annotations, error.message);
    }
    for (size_t i = 0; i < ranks->count && reading->finish_rank != NULL; i++) {
        reading->finish_rank(reading->context, ranks->at[i]);
    }
}

static enum read_result read_summary(struct trace_file *file, const struct reading *reading,
                                     struct recording *recording, struct error *error)
{
    const struct unpacking how = {reading->member_lists, file->shift_ns,
                                  .without_trees = reading->request->read_once};
    const enum read_result result = summaries_read(file, how, recording, error);
    progress_add_bytes(reading->progress, file->bytes);
    return result != READ_DONE || wants_any_rank(reading->request, &recording->ranks)
               ? result
               : READ_UNWANTED;
}

enum read_result reading_read(struct trace_file *file, const struct reading *reading,
                              struct recording *recording, struct error *error)
{
    if (file->summary != NULL && !reading->request->reducing) {
        return read_summary(file, reading, recording, error);
    }
    struct early_ranks early = {file, reading, 0};
    struct read_options options = reading->request->read;
    options.member_lists = reading->member_lists;
    options.threads = reading->threads;
    options.progress = reading->progress;
    options.finish_rank = finish_early_rank;
    options.wants_rank = wants_early_rank;
    options.context = &early;
    const enum read_result result = trace_file_read(file, reading->request->format, &options,
                                                    reading->progress, recording, error);
    if (result != READ_DONE) {
        return result;
    }
    if (early.count == 0) {
        apply_name(file, recording);
        if (file->format->is_log) {
            launches_part_log(recording);
        }
    }
    const bool wanted = wants_any_rank(reading->request, &recording->ranks);
    if (wanted && early.count == 0 && !progress_cancelled(reading->progress)) {
        finish_ranks(file, reading, recording);
    }
    for (size_t i = 0; i < recording->ranks.count; i++) {
        if (!wanted || (early.count > 0 && !wants_early_rank(&early, i))) {
            detail_free(recording->ranks.at[i]->detail);
            recording->ranks.at[i]->detail = NULL;
        }
    }
    return wanted ? READ_DONE : READ_UNWANTED;
}
