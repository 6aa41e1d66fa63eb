/* The SQLite export of an Nsight Systems report. Each process that worked is a rank, and ranks are
 * made one after another, so that a report of many needs memory for one. */
#include "formats/format.h"

#include <string.h>

static bool sniff(const struct file_head *head)
{
    return strcmp(head->bytes, "SQLite format 3") == 0 &&
           (file_head_holds(head, "StringIds") || file_head_holds(head, "CUPTI_ACTIVITY_KIND") ||
            file_head_holds(head, "NVTX_EVENTS"));
}

#ifdef HAVE_SQLITE

#include "base/quantity.h"
#include "base/text.h"
#include "formats/devices.h"
#include "formats/nsight/capture.h"
#include "formats/nsight/events.h"

/* How surely a process is a rank, and not a launcher or a data loader's worker. */
enum activity { DOES_NOTHING, WORKS_ON_HOST, COPIES, RUNS_KERNELS };

static enum activity activity_of(const struct process *process)
{
    const int64_t *rows = process->rows;
    if (rows[EVENTS_KERNEL] + rows[EVENTS_GRAPH] > 0) {
        return RUNS_KERNELS;
    }
    return rows[EVENTS_COPY] + rows[EVENTS_FILL] > 0 ? COPIES
           : process->runs.count > 0                 ? WORKS_ON_HOST
                                                     : DOES_NOTHING;
}

static int compare_processes(const void *left, const void *right)
{
    const struct process *a = left;
    const struct process *b = right;
    if (activity_of(a) != activity_of(b)) {
        return COMPARE(activity_of(b), activity_of(a));
    }
    return a->device != b->device ? COMPARE(a->device, b->device) : COMPARE(a->id, b->id);
}

/* Puts the processes that are ranks first, in the order of their ranks, and counts them. */
static size_t choose_ranks(struct events *events, struct problems *notes)
{
    const struct process *processes = events->processes.at;
    VECTOR_SORT(&events->processes, compare_processes);
    size_t count = 0;
    for (size_t i = 0; i < events->processes.count && activity_of(&processes[i]) != DOES_NOTHING;
         i++) {
        if (activity_of(&processes[i]) == activity_of(&processes[0])) {
            count++;
        } else {
            problems_note(notes, "processes that ran nothing on a GPU, such as a data loader's "
                                 "workers, are left out");
        }
        if (processes[i].rows[EVENTS_GRAPH] > 0) {
            problems_note(notes, "each CUDA graph is one span, and counts as compute; record with "
                                 "--cuda-graph-trace=node to see its kernels");
        }
    }
    return count;
}

/* Gives each of the first `count` processes its rank, or leaves it UNKNOWN, and returns the size of
 * the job. The stored environment is that of the process that nsys started, and no other. */
static int32_t number_ranks(struct process *processes, size_t count, const struct capture *capture,
                            struct problems *notes)
{
    bool all_told = true;
    for (size_t i = 0; i < count; i++) {
        all_told = all_told && processes[i].rank != UNKNOWN;
    }
    if (count == 1 && !capture->is_launcher) {
        processes->rank = capture->rank != UNKNOWN ? capture->rank : processes->rank;
        return capture->rank != UNKNOWN ? capture->world_size : UNKNOWN;
    }
    if (all_told) {
        return UNKNOWN;
    }
    /* torchrun starts one node unless it is told otherwise. */
    const bool is_alone = capture->nodes == 1 || (capture->is_launcher && !capture->names_nodes);
    const int64_t node = is_alone ? 0 : capture->node;
    const int64_t each = quantity_max(capture->ranks_per_node, (int64_t)count);
    const bool is_placed = node != UNKNOWN && (node + 1) * each < INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        processes[i].rank = is_placed ? (int32_t)(node * each + (int64_t)i) : UNKNOWN;
    }
    problems_note(notes,
                  "the report does not say which process is which rank; ranks are inferred from "
                  "the order of %s",
                  processes[0].device != processes[count - 1].device ? "their GPUs" : "their ids");
    return is_placed && capture->nodes > node && capture->nodes * each < INT32_MAX
               ? (int32_t)(capture->nodes * each)
               : UNKNOWN;
}

/* Adds one rank, which has no tracks if `process` is NULL or nothing of it can be read. */
static bool add_rank(struct events *events, const struct process *process,
                     const struct capture *capture, const char *file, struct recording *recording,
                     struct error *error)
{
    const size_t before = recording->ranks.count;
    struct track_builder builder;
    tracks_open(&builder, file, recording);
    builder.base_ns = capture->base_ns;
    if (process != NULL) {
        events_read(events, process, TRACK_OWNER_UNKNOWN, &builder);
    }
    const bool done = tracks_settle(&builder, error) && tracks_part(&builder, error);
    tracks_close(&builder);
    if (recording->ranks.count == before) {
        recording_add_rank(recording, file);
    }
    return done;
}

static bool read_ranks(struct events *events, const char *file, const struct read_options *options,
                       struct recording *recording, struct error *error)
{
    const struct capture capture = capture_read(events->tables);
    const size_t count = choose_ranks(events, &recording->problems);
    if (count == 0) {
        const struct buffer *damage = &events->tables->damage;
        return damage->length > 0
                   ? error_set(error, "%s: no event of this Nsight report can be read: %s", file,
                               damage->bytes)
                   : error_set(error,
                               "%s: this Nsight report holds no kernels, CUDA calls or NVTX "
                               "ranges; record with nsys profile --trace=cuda,nvtx",
                               file);
    }
    const int32_t world_size =
        number_ranks(events->processes.at, count, &capture, &recording->problems);
    /* Ranks are asked for by position, which holds only while each process gives one. */
    bool one_by_one = count > 1;
    for (size_t i = 0; i < count; i++) {
        one_by_one = one_by_one && !events->processes.at[i].has_several_devices;
    }
    for (size_t i = 0; i < count && !progress_cancelled(options->progress); i++) {
        const struct process *process = &events->processes.at[i];
        const bool is_wanted =
            !one_by_one || options->wants_rank == NULL || options->wants_rank(options->context, i);
        if (!add_rank(events, is_wanted ? process : NULL, &capture, file, recording, error)) {
            return false;
        }
        struct rank *rank = VECTOR_LAST(&recording->ranks);
        rank->place.rank = process->rank;
        rank->world_size = world_size;
        rank->host = names_intern_text(&rank->names, capture.host);
        rank->time_base = capture.has_utc ? TIME_SHARED : TIME_OWN;
        devices_part(recording, "GPU");
        if (one_by_one && options->finish_rank != NULL) {
            options->finish_rank(options->context, rank, &recording->problems);
        }
    }
    return !progress_cancelled(options->progress) || error_set(error, "cancelled");
}

static void report_losses(const struct events *events, const char *file, struct problems *problems)
{
    const struct tables *tables = events->tables;
    if (tables->damage.length > 0 || events->is_disordered) {
        problems_add(problems, PROBLEM_TRUNCATED_FILE, file, PROBLEM_NO_OFFSET, 1,
                     "the database is cut or damaged (%s); each table is kept up to there",
                     tables->damage.length > 0 ? tables->damage.bytes
                                               : "its rows are out of order");
    }
    if (events->rows_over_limit > 0) {
        problems_add(problems, PROBLEM_OVER_LIMIT, file, PROBLEM_NO_OFFSET,
                     (int64_t)events->rows_over_limit,
                     "an event of a process past the first %d is left out", TRACKS_MOST_RANKS);
    }
}

static bool read_report(struct source *source, const struct read_options *options,
                        struct recording *recording, struct error *error)
{
    struct tables tables;
    bool done = tables_open(&tables, source, error);
    if (done) {
        struct events events;
        events_open(&events, &tables);
        done = read_ranks(&events, source_name(source), options, recording, error);
        report_losses(&events, source_name(source), &recording->problems);
        events_close(&events);
    }
    tables_close(&tables);
    return done;
}

static bool fetch_records(struct source *source, const struct record_request *request,
                          struct error *error)
{
    struct tables tables;
    const bool done = tables_open(&tables, source, error);
    if (done) {
        events_fetch(&tables, request);
    }
    tables_close(&tables);
    return done;
}

#else

static bool read_report(struct source *source, const struct read_options *options,
                        struct recording *recording, struct error *error)
{
    (void)options;
    (void)recording;
    return error_set(error,
                     "%s: an Nsight Systems database, which this rankline cannot read, as it was "
                     "built without libsqlite3",
                     source_name(source));
}

#endif

const struct format format_nsight = {
    .name = "nsight",
    .description = "Nsight Systems report, exported to SQLite",
    .use = FORMAT_TIMED,
    .sniff = sniff,
    .read = read_report,
#ifdef HAVE_SQLITE
    .fetch = fetch_records,
#endif
    .many_ranks = true,
};
