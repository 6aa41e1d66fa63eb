#include "formats/export/chrome_export.h"

#include "base/memory.h"
#include "formats/export/export_spans.h"
#include "formats/export/export_summary.h"
#include "formats/export/exported.h"

#include <string.h>

/* A work item as a stop on its microbatch's way through the pipeline and back. */
struct stop {
    int64_t route[5]; /* step, replica, tensor and context rank, microbatch */
    int64_t position; /* forwards by rising stage, then backwards by falling stage */
    struct export_spot spot;
};

struct exporter {
    const struct job *job;
    const struct chrome_export_options *options;
    struct json_writer writer;
    struct span_queue queue;
    VECTOR(struct stop) stops;
    int64_t next_tid;
};

static void write_header(struct exporter *exporter)
{
    const struct job *job = exporter->job;
    const struct chrome_export_options *options = exporter->options;
    struct json_writer *writer = &exporter->writer;
    json_begin_object(writer, EXPORTED_KEY);
    json_write_integer(writer, "format_version", EXPORTED_FORMAT_VERSION);
    json_write_text(writer, "level", options->level == EXPORT_FULL ? "full" : "pipeline");
    json_write_text(writer, "nature", exported_natures[job->nature]);
    json_write_flag(writer, "synthetic", job->synthetic);
    json_write_integer(writer, "problems", (int64_t)job->problems.list.count);
    json_begin_array(writer, "sources");
    for (size_t i = 0; i < options->source_count; i++) {
        const char *slash = strrchr(options->sources[i], '/');
        json_write_text(writer, NULL, slash != NULL ? slash + 1 : options->sources[i]);
    }
    json_end_array(writer);
    json_end_object(writer);
    json_write_text(writer, "displayTimeUnit", "ms");
    /* Viewers read times as doubles, which cannot keep spans nested at the epoch's distance. */
    if (options->level == EXPORT_FULL) {
        json_write_integer(writer, "baseTimeNanoseconds", job->origin_ns);
    }
}

static void add_stop(struct exporter *exporter, const struct place *place, int64_t step,
                     struct work half, const struct export_spot *spot)
{
    if (half.stage != UNKNOWN && half.microbatch != UNKNOWN) {
        const int64_t position = half.kind == WORK_FORWARD ? half.stage : INT64_MAX - half.stage;
        VECTOR_PUSH(&exporter->stops, (struct stop){{step, place->dp_rank, place->tp_rank,
                                                     place->cp_rank, half.microbatch},
                                                    position,
                                                    *spot});
    }
}

static void add_stops(struct exporter *exporter, const struct export_rows *rows)
{
    const struct export_row *row = &rows->list.at[STATED_ITEMS];
    for (size_t i = 0; i < row->entries.count; i++) {
        const struct work_item *item = &rows->rank->items.at[row->entries.at[i].index];
        const struct export_spot spot = export_rows_spot(rows, row, &row->entries.at[i]);
        struct work half = item->work;
        if (half.kind == WORK_OVERLAPPED) {
            half.kind = WORK_FORWARD;
            add_stop(exporter, &rows->rank->place, item->step, half, &spot);
            half = (struct work){.kind = WORK_BACKWARD,
                                 .stage = half.backward_stage,
                                 .microbatch = half.backward_microbatch};
        }
        if (half.kind != WORK_WEIGHT_GRAD) {
            add_stop(exporter, &rows->rank->place, item->step, half, &spot);
        }
    }
}

static int compare_routes(const struct stop *left, const struct stop *right)
{
    for (size_t i = 0; i < COUNT_OF(left->route); i++) {
        if (left->route[i] != right->route[i]) {
            return COMPARE(left->route[i], right->route[i]);
        }
    }
    return 0;
}

static int compare_stops(const void *a, const void *b)
{
    const struct stop *left = a;
    const struct stop *right = b;
    const int by_route = compare_routes(left, right);
    return by_route != 0 ? by_route : COMPARE(left->position, right->position);
}

/* An arrow binds to the span around its time, so that is the middle, clear of any neighbour. */
static void write_arrow_end(struct json_writer *writer, const char *phase, struct export_spot spot,
                            size_t id)
{
    spot.time.start_ns += interval_length(spot.time) / 2;
    export_begin_event(writer, phase, "rankline.flow", "microbatch", &spot);
    json_write_integer(writer, "id", (int64_t)id);
    json_write_text(writer, "bp", "e");
    json_end_object(writer);
}

static void write_arrows(struct exporter *exporter)
{
    VECTOR_SORT(&exporter->stops, compare_stops);
    for (size_t i = 1; i < exporter->stops.count; i++) {
        const struct stop *from = &exporter->stops.at[i - 1];
        const struct stop *to = &exporter->stops.at[i];
        if (compare_routes(from, to) == 0 && from->spot.time.start_ns < to->spot.time.start_ns &&
            from->spot.time.end_ns <= to->spot.time.end_ns) {
            write_arrow_end(&exporter->writer, "s", from->spot, i);
            write_arrow_end(&exporter->writer, "f", to->spot, i);
        }
    }
}

static bool share_a_file(const struct rank *a, const struct rank *b)
{
    return strcmp(rank_file(a, 0), rank_file(b, 0)) == 0;
}

static bool write_rank(struct exporter *exporter, size_t index, struct error *error)
{
    const struct job *job = exporter->job;
    const struct rank *rank = job->ranks.at[index];
    const bool full = exporter->options->level == EXPORT_FULL;
    const bool has_detail = full && (rank->detail != NULL || job->details.acquire != NULL);
    const struct detail *detail = has_detail ? job_acquire_detail(job, index, error) : NULL;
    if (has_detail && detail == NULL) {
        return false;
    }
    struct export_rows rows =
        export_rows_make(rank, detail, exporter->options, &exporter->next_tid);
    rows.pid = (int64_t)rank->place.rank + 1; /* viewers take pid 0 for the kernel's own */
    rows.shift_ns = full ? rank->clock_offset_ns - job->origin_ns : 0;
    export_summary_write(&exporter->writer, job, &rows, full ? rank->clock_offset_ns : 0);
    if (full) {
        add_stops(exporter, &rows);
        export_spans_queue(&exporter->queue, &exporter->writer, &rows);
    }
    export_rows_free(&rows);
    job_release_detail(job, index, detail);
    if (index + 1 < job->ranks.count && share_a_file(rank, job->ranks.at[index + 1])) {
        return true;
    }
    return export_spans_flush(&exporter->queue, &exporter->writer, exporter->options->progress,
                              error);
}

bool chrome_export(FILE *stream, const struct job *job, const struct chrome_export_options *options,
                   struct error *error)
{
    /* Tids begin past the pids, since a thread with its process's id counts as the main one. */
    const int64_t last_pid =
        job->ranks.count > 0 ? (int64_t)VECTOR_LAST(&job->ranks)->place.rank + 1 : 0;
    struct exporter exporter = {.job = job,
                                .options = options,
                                .writer = {.stream = stream, .line_depth = 2},
                                .next_tid = last_pid < INT32_MAX / 2 ? last_pid + 1 : 1};
    json_begin_object(&exporter.writer, NULL);
    write_header(&exporter);
    json_begin_array(&exporter.writer, "traceEvents");
    bool done = true;
    for (size_t i = 0; done && i < job->ranks.count && !ferror(stream); i++) {
        done = write_rank(&exporter, i, error);
        if (done && progress_cancelled(options->progress)) {
            done = error_set(error, "cancelled");
        }
    }
    if (done) {
        write_arrows(&exporter);
        json_end_array(&exporter.writer);
        json_end_object(&exporter.writer);
    }
    export_spans_free(&exporter.queue);
    VECTOR_FREE(&exporter.stops);
    return done;
}
