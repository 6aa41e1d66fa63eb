#include "load/reading.h"

#include "base/memory.h"
#include "base/text.h"
#include "formats/stranger.h"
#include "link/link.h"

#include <string.h>

static const struct format *choose_format(const struct trace_file *file,
                                          const struct format *forced, const struct file_head *head)
{
    if (forced != NULL) {
        return forced;
    }
    if (file->format != NULL && file->format->sniff(head)) {
        return file->format;
    }
    const struct format *format = format_sniff(head);
    /* A log's marks may begin after the head. */
    return format == NULL && file->format == &format_time_marks ? file->format : format;
}

static bool read_source(const struct trace_file *file, const struct reading *reading,
                        struct source *source, const struct file_head *head,
                        struct recording *recording, struct error *error)
{
    const char *name = trace_file_name(file);
    if (head->length == 0) {
        const char *damage = source_damage(source);
        return error_set(error, "%s: %s", name, damage != NULL ? damage : "is empty");
    }
    const struct format *format = choose_format(file, reading->request->format, head);
    if (format == NULL) {
        return stranger_explain(head, name, error);
    }
    struct read_options options = reading->request->read;
    options.member_lists = reading->member_lists;
    options.threads = reading->threads;
    options.progress = reading->progress;
    return format->read(source, &options, recording, error);
}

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
    bool log = file->format == &format_time_marks;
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

static void adjust_tracks(const struct trace_file *file, struct detail *detail)
{
    for (size_t i = 0; i < detail->tracks.count; i++) {
        struct track *track = &detail->tracks.at[i];
        if (file->spool != TRACE_FILE_NO_SPOOL && track->file != NAME_EMPTY) {
            track->file = names_intern_text(&detail->names, trace_file_spool_path(file).text);
        }
        if (file->shift_ns != 0) {
            shift_spans(&track->spans, file->shift_ns);
            shift_spans(&track->marks, file->shift_ns);
            for (size_t j = 0; j < track->samples.count; j++) {
                track->samples.at[j].time_ns += file->shift_ns;
            }
        }
    }
}

bool reading_read(const struct trace_file *file, const struct reading *reading,
                  struct recording *recording, struct error *error)
{
    struct file_head head;
    struct source *source = trace_file_open(file, reading->progress, &head, error);
    if (source == NULL) {
        return false;
    }
    bool usable = read_source(file, reading, source, &head, recording, error);
    source_close(source);
    if (!usable) {
        return false;
    }
    apply_name(file, recording);
    for (size_t i = 0; i < recording->ranks.count; i++) {
        adjust_tracks(file, recording->ranks.at[i]->detail);
    }
    return true;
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
        if (reading->annotate && file != NULL && file->companion != NULL &&
            !link_annotate(ranks->at[0], file->companion, file->path, &recording->problems,
                           &error)) {
            reading_report(&recording->problems, file->companion, error.message);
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

bool reading_explain(const struct trace_file *file, struct error *error)
{
    struct recording recording = {0};
    const struct reading reading = {.request = &LOAD_REQUEST_DEFAULTS, .threads = 1};
    if (reading_read(file, &reading, &recording, error)) {
        error_format(error, "%s: changed while it was being looked at", trace_file_name(file));
    }
    recording_free(&recording);
    return false;
}

void reading_report(struct problems *problems, const char *file, const char *message)
{
    if (text_starts_with(message, file)) {
        message += strlen(file);
        message += strspn(message, ":, ");
    }
    problems_add(problems, PROBLEM_UNREADABLE_FILE, file, PROBLEM_NO_OFFSET, 1, "%s", message);
}
