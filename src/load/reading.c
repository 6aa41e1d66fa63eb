#include "load/reading.h"

#include "base/memory.h"
#include "base/text.h"
#include "link/link.h"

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
        spans->at[i].end_ns += shift_ns;
    }
}

static void shift_tracks(struct detail *detail, int64_t shift_ns)
{
    for (size_t i = 0; i < detail->tracks.count; i++) {
        struct track *track = &detail->tracks.at[i];
        shift_spans(&track->spans, shift_ns);
        shift_spans(&track->marks, shift_ns);
        for (size_t j = 0; j < track->samples.count; j++) {
            track->samples.at[j].time_ns += shift_ns;
        }
    }
}

enum read_result reading_read(struct trace_file *file, const struct reading *reading,
                              struct recording *recording, struct error *error)
{
    struct read_options options = reading->request->read;
    options.member_lists = reading->member_lists;
    options.threads = reading->threads;
    options.progress = reading->progress;
    const enum read_result result = trace_file_read(file, reading->request->format, &options,
                                                    reading->progress, recording, error);
    if (result == READ_DONE) {
        apply_name(file, recording);
        for (size_t i = 0; i < recording->ranks.count && file->shift_ns != 0; i++) {
            shift_tracks(recording->ranks.at[i]->detail, file->shift_ns);
        }
    }
    return result;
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

void reading_recognise(const struct trace_file *file, const struct reading *reading,
                       struct recording *recording)
{
    const struct ranks *ranks = &recording->ranks;
    const struct rules *rules = reading->request->rules;
    if (ranks->count == 1) {
        recognise_rank(ranks->at[0], rules, reading->threads, &recording->problems);
        struct error error;
        if (reading->annotate && file != NULL && file->annotations != NULL &&
            !link_annotate(ranks->at[0], file->annotations, file->locator.path,
                           &recording->problems, &error)) {
            reading_report(&recording->problems, file->annotations, error.message);
        }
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

void reading_report(struct problems *problems, const char *file, const char *message)
{
    if (text_starts_with(message, file)) {
        message += strlen(file);
        message += strspn(message, ":, ");
    }
    problems_add(problems, PROBLEM_UNREADABLE_FILE, file, PROBLEM_NO_OFFSET, 1, "%s", message);
}
