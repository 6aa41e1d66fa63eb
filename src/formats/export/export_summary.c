#include "formats/export/export_summary.h"

#include "base/buffer.h"
#include "formats/export/exported.h"

#include <inttypes.h>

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
    return track != NULL ? names_text(&rows->detail->names, track->name) : stated_rows[index].title;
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
                exported_track_kinds[row->track != NULL ? row->track->kind : TRACK_THREAD]);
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
    begin_metadata(writer, EXPORTED_RANK_EVENT, rows->pid, 0);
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
    put_name(writer, "host", rank, rank->host);
    put_name(writer, "label", rank, rank->label);
    json_write_text(writer, "busy_from", busy_source_name(rank->busy_from));
    json_write_text(writer, "numbering", exported_numberings[rank->numbering]);
    json_write_text(writer, "time_base", exported_time_bases[rank->time_base]);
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
    export_begin_event(writer, "X", stated_rows[STATED_ITEMS].category,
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
    export_begin_event(writer, "X", stated_rows[STATED_CALLS].category,
                       names_text(&rank->names, call->name), spot);
    json_begin_object(writer, "args");
    json_write_integer(writer, "step", call->step);
    json_write_text(writer, "call", exported_call_kinds[call->kind]);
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
                          enum stated_row row, size_t index, const struct export_spot *spot)
{
    const bool of_step = row == STATED_STEPS || row == STATED_BUSY;
    char name[32];
    if (row == STATED_STEPS) {
        snprintf(name, sizeof name, "step %" PRId64, rows->rank->steps.at[index].number);
    }
    export_begin_event(writer, "X", stated_rows[row].category,
                       row == STATED_STEPS ? name : stated_rows[row].title, spot);
    json_begin_object(writer, "args");
    if (of_step) {
        json_write_integer(writer, "step", rows->rank->steps.at[index].number);
        put_flag(writer, "busy_stated", row == STATED_STEPS && rows->busy_stated[index]);
    }
    end_event(writer);
}

void export_summary_write(struct json_writer *writer, const struct job *job,
                          const struct export_rows *rows, int64_t offset_ns)
{
    write_identity(writer, job, rows, offset_ns);
    write_titles(writer, job, rows);
    for (enum stated_row which = 0; which < STATED_ROW_COUNT; which++) {
        const struct export_row *row = &rows->list.at[which];
        for (size_t i = 0; i < row->entries.count; i++) {
            const struct export_entry *entry = &row->entries.at[i];
            const struct export_spot spot = export_rows_spot(rows, row, entry);
            if (which == STATED_ITEMS) {
                write_item(writer, job, rows->rank, entry->index, &spot);
            } else if (which == STATED_CALLS) {
                write_call(writer, rows->rank, entry->index, &spot);
            } else {
                write_stretch(writer, rows, which, entry->index, &spot);
            }
        }
    }
}
