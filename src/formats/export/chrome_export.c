#include "formats/export/chrome_export.h"

#include "base/memory.h"
#include "formats/export/export_spans.h"
#include "formats/export/summary_reader.h"
#include "formats/path_numbers.h"

#include <inttypes.h>
#include <string.h>

/* What is unknown, empty or false is left out, which keeps the file small. */

static void put_number(struct json_writer *writer, const char *key, int64_t number)
{
    if (number != UNKNOWN) {
        json_write_integer(writer, key, number);
    }
}

static void put_name(struct json_writer *writer, const char *key, const struct rank *rank,
                     name_id id)
{
    if (id != NAME_EMPTY) {
        json_write_text(writer, key, names_text(&rank->names, id));
    }
}

static void put_flag(struct json_writer *writer, const char *key, bool flag)
{
    if (flag) {
        json_write_flag(writer, key, true);
    }
}

static void begin_metadata(struct json_writer *writer, const char *name, int64_t pid, int64_t tid)
{
    json_begin_object(writer, NULL);
    json_write_text(writer, "ph", "M");
    json_write_text(writer, "name", name);
    json_write_integer(writer, "pid", pid);
    json_write_integer(writer, "tid", tid);
    json_begin_object(writer, "args");
}

static void end_event(struct json_writer *writer)
{
    json_end_object(writer);
    json_end_object(writer);
}

static void write_group(struct json_writer *writer, const struct rank *rank,
                        const struct process_group *group)
{
    const int32_t *members = group->members.at;
    json_begin_object(writer, NULL);
    put_name(writer, "name", rank, group->name);
    put_name(writer, "description", rank, group->description);
    json_begin_array(writer, "members");
    for (size_t first = 0, end = 1; first < group->members.count; first = end++) {
        const int64_t stride =
            end < group->members.count ? (int64_t)members[end] - members[first] : 1;
        while (end < group->members.count && (int64_t)members[end] - members[end - 1] == stride) {
            end++;
        }
        json_begin_array(writer, NULL);
        json_write_integer(writer, NULL, members[first]);
        json_write_integer(writer, NULL, (int64_t)(end - first));
        json_write_integer(writer, NULL, stride);
        json_end_array(writer);
    }
    json_end_array(writer);
    json_end_object(writer);
}

static const char *row_title(const struct export_rows *rows, size_t index)
{
    const struct track *track = rows->list.at[index].track;
    return track != NULL ? names_text(&rows->detail->names, track->name)
                         : summary_rows[index].title;
}

static void write_row_list(struct json_writer *writer, const struct export_rows *rows)
{
    json_begin_array(writer, "rows");
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct export_row *row = &rows->list.at[i];
        if (row->lanes > 0) {
            json_begin_object(writer, NULL);
            json_write_integer(writer, "tid", row->first_tid);
            json_write_integer(writer, "lanes", row->lanes);
            json_write_text(writer, "name", row_title(rows, i));
            json_write_text(
                writer, "kind",
                stored_track_kinds[row->track != NULL ? row->track->kind : TRACK_THREAD]);
            json_end_object(writer);
        }
    }
    json_end_array(writer);
}

/* A shard of a larger job may look like a job without a pipeline; it must not say so. */
static bool states_stages(const struct job *job)
{
    return job->pp_size != 1 || job->world_size <= (int64_t)job->ranks.count;
}

static void write_identity(struct json_writer *writer, const struct job *job,
                           const struct export_rows *rows, int64_t offset_ns)
{
    const struct rank *rank = rows->rank;
    begin_metadata(writer, EXPORT_RANK_EVENT, rows->pid, 0);
    put_number(writer, "rank", rank->place.rank);
    if (states_stages(job)) {
        put_number(writer, "pp_rank", rank->place.pp_rank);
        put_number(writer, "pp_size", job->pp_size);
        put_number(writer, "dp_rank", rank->place.dp_rank);
    }
    put_number(writer, "tp_rank", rank->place.tp_rank);
    put_number(writer, "cp_rank", rank->place.cp_rank);
    put_number(writer, "world_size", job->world_size);
    put_number(writer, "chunks", rank->chunks);
    put_number(writer, "device", rank->device_number);
    put_name(writer, "host", rank, rank->host);
    put_name(writer, "label", rank, rank->label);
    json_write_text(writer, "busy_from", busy_source_name(rank->busy_from));
    json_write_text(writer, "numbering", stored_numberings[rank->numbering]);
    json_write_text(writer, "time_base", stored_time_bases[rank->time_base]);
    put_flag(writer, "timeless", rank->timing == TIMING_NONE);
    put_flag(writer, "is_worker", rank->kind == RANK_WORKER);
    put_flag(writer, "is_process", rank->kind == RANK_PROCESS);
    const struct interval extent = interval_clip(rank->extent, rows->chosen);
    if (extent.start_ns <= extent.end_ns) {
        /* As strings, so that tools which read numbers as doubles pass them on unharmed. */
        char text[32];
        snprintf(text, sizeof text, "%" PRId64, extent.start_ns + offset_ns);
        json_write_text(writer, "first_ns", text);
        snprintf(text, sizeof text, "%" PRId64, extent.end_ns + offset_ns);
        json_write_text(writer, "last_ns", text);
    }
    if (offset_ns != 0) {
        json_write_integer(writer, "clock_offset_ns", offset_ns);
    }
    json_begin_array(writer, "groups");
    for (size_t i = 0; i < rank->groups.count; i++) {
        write_group(writer, rank, &rank->groups.at[i]);
    }
    json_end_array(writer);
    write_row_list(writer, rows);
    end_event(writer);
}

static void write_title(struct json_writer *writer, bool process, int64_t pid, int64_t tid,
                        const char *title)
{
    begin_metadata(writer, process ? "process_name" : "thread_name", pid, tid);
    json_write_text(writer, "name", title);
    end_event(writer);
    begin_metadata(writer, process ? "process_sort_index" : "thread_sort_index", pid, tid);
    json_write_integer(writer, "sort_index", process ? pid : tid);
    end_event(writer);
}

/* Numbers are padded, since some viewers order processes by name whatever the sort index says. */
static void write_titles(struct json_writer *writer, const struct job *job,
                         const struct export_rows *rows)
{
    const struct rank *rank = rows->rank;
    struct buffer title = {0};
    const int digits = snprintf(NULL, 0, "%d", VECTOR_LAST(&job->ranks)->place.rank);
    buffer_format(&title, "rank %0*d", digits, rank->place.rank);
    if (job->pp_size != 1 && rank->place.pp_rank != UNKNOWN) {
        buffer_format(&title, ", stage %d", rank->place.pp_rank);
    }
    if (rank->label != NAME_EMPTY) {
        buffer_format(&title, ": %s", names_text(&rank->names, rank->label));
    }
    buffer_add_text(&title, job_caveat(job));
    write_title(writer, true, rows->pid, 0, buffer_text(&title));
    buffer_free(&title);
    for (size_t i = 0; i < rows->list.count; i++) {
        for (int64_t lane = 0; lane < rows->list.at[i].lanes; lane++) {
            write_title(writer, false, rows->pid, rows->list.at[i].first_tid + lane,
                        row_title(rows, i));
        }
    }
}

static void put_work(struct json_writer *writer, const struct work *work, bool with_stage)
{
    json_write_text(writer, "kind", work_kind_name(work->kind));
    put_number(writer, "stage", with_stage ? work->stage : UNKNOWN);
    put_number(writer, "chunk", work->chunk);
    put_number(writer, "microbatch", work->microbatch);
    if (work->kind == WORK_OVERLAPPED) {
        put_number(writer, "backward_stage", work->backward_stage);
        put_number(writer, "backward_microbatch", work->backward_microbatch);
    }
}

static void write_item(struct json_writer *writer, const struct job *job, const struct rank *rank,
                       size_t index, const struct export_spot *spot)
{
    const struct work_item *item = &rank->items.at[index];
    export_begin_event(writer, "X", summary_rows[SUMMARY_ITEMS].category,
                       work_label(&item->work).text, spot);
    json_begin_object(writer, "args");
    json_write_integer(writer, "step", item->step);
    put_work(writer, &item->work, states_stages(job));
    if (item->busy_ns != item->end_ns - item->start_ns) {
        json_write_integer(writer, "waited_ns", item->end_ns - item->start_ns - item->busy_ns);
    }
    put_name(writer, "label", rank, item->name);
    end_event(writer);
}

static void write_call(struct json_writer *writer, const struct rank *rank, size_t index,
                       const struct export_spot *spot)
{
    const struct call *call = &rank->calls.at[index];
    export_begin_event(writer, "X", summary_rows[SUMMARY_CALLS].category,
                       names_text(&rank->names, call->name), spot);
    json_begin_object(writer, "args");
    json_write_integer(writer, "step", call->step);
    json_write_text(writer, "call", stored_call_kinds[call->kind]);
    json_write_integer(writer, "order", (int64_t)index);
    if (call->posted_ns != call->start_ns) {
        json_write_integer(writer, "posted_before_ns", call->start_ns - call->posted_ns);
    }
    put_number(writer, "bytes", call->bytes);
    put_number(writer, "sequence", call->sequence);
    put_number(writer, "group", call->group);
    put_number(writer, "peer", call->peer);
    put_name(writer, "marker", rank, call->marker);
    put_flag(writer, "on_device", call->on_device);
    put_flag(writer, "open_ended", call->open_ended);
    if (call->carries.kind != WORK_NONE) {
        json_begin_object(writer, "carries");
        put_work(writer, &call->carries, true);
        json_end_object(writer);
    }
    end_event(writer);
}

static void write_stretch(struct json_writer *writer, const struct export_rows *rows,
                          enum summary_row row, size_t index, const struct export_spot *spot)
{
    const bool of_step = row == SUMMARY_STEPS || row == SUMMARY_BUSY;
    char name[32];
    if (row == SUMMARY_STEPS) {
        snprintf(name, sizeof name, "step %" PRId64, rows->rank->steps.at[index].number);
    }
    export_begin_event(writer, "X", summary_rows[row].category,
                       row == SUMMARY_STEPS ? name : summary_rows[row].title, spot);
    json_begin_object(writer, "args");
    if (of_step) {
        json_write_integer(writer, "step", rows->rank->steps.at[index].number);
        put_flag(writer, "busy_stated", row == SUMMARY_STEPS && rows->busy_listed[index]);
    }
    end_event(writer);
}

/* `offset_ns` is the clock correction that the file's times include. */
static void write_summary(struct json_writer *writer, const struct job *job,
                          const struct export_rows *rows, int64_t offset_ns)
{
    write_identity(writer, job, rows, offset_ns);
    write_titles(writer, job, rows);
    for (enum summary_row which = 0; which < SUMMARY_ROW_COUNT; which++) {
        const struct export_row *row = &rows->list.at[which];
        for (size_t i = 0; i < row->entries.count; i++) {
            const struct export_entry *entry = &row->entries.at[i];
            const struct export_spot spot = export_rows_spot(rows, row, entry);
            if (which == SUMMARY_ITEMS) {
                write_item(writer, job, rows->rank, entry->index, &spot);
            } else if (which == SUMMARY_CALLS) {
                write_call(writer, rows->rank, entry->index, &spot);
            } else {
                write_stretch(writer, rows, which, entry->index, &spot);
            }
        }
    }
}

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
    json_begin_object(writer, EXPORT_KEY);
    json_write_integer(writer, "format_version", EXPORT_FORMAT_VERSION);
    json_write_text(writer, "level", options->level == EXPORT_FULL ? "full" : "pipeline");
    json_write_text(writer, "nature", stored_natures[job->nature]);
    json_write_flag(writer, "synthetic", job->synthetic);
    json_write_integer(writer, "problems", (int64_t)job->problems.list.count);
    json_begin_array(writer, "sources");
    for (size_t i = 0; i < options->source_count; i++) {
        json_write_text(writer, NULL, path_base_name(options->sources[i]));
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
    const struct export_row *row = &rows->list.at[SUMMARY_ITEMS];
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
    struct export_rows rows = export_rows_make(
        rank, detail,
        (struct step_range){exporter->options->first_step, exporter->options->last_step},
        &exporter->next_tid);
    rows.pid = (int64_t)rank->place.rank + 1; /* viewers take pid 0 for the kernel's own */
    rows.shift_ns = full ? rank->clock_offset_ns - job->origin_ns : 0;
    write_summary(&exporter->writer, job, &rows, full ? rank->clock_offset_ns : 0);
    if (full) {
        add_stops(exporter, &rows);
        export_spans_queue(&exporter->queue, index, &exporter->writer, &rows);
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
                                .queue = {.job = job},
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
