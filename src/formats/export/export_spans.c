#include "formats/export/export_spans.h"

#include "base/memory.h"
#include "base/text.h"
#include "io/json.h"

/* For spans that came without a category. Each brings back its role when the file is read. */
static const char *const role_categories[ROLE_SUMMARY_ITEM] = {
    [ROLE_PLAIN] = "span",
    [ROLE_OPERATOR] = "cpu_op",
    [ROLE_ANNOTATION] = "user_annotation",
    [ROLE_PYTHON] = "python_function",
    [ROLE_LAUNCH] = "cuda_runtime",
    [ROLE_KERNEL] = "kernel",
    [ROLE_DEVICE_MEMORY] = "gpu_memcpy",
    [ROLE_DEVICE_NOTE] = "gpu_user_annotation",
    [ROLE_RECORDING] = "Trace",
    [ROLE_COMMUNICATION] = "communication",
};

struct pass {
    const struct span_queue *queue;
    struct json_writer *writer;
    const struct progress *progress;
    struct buffer scratch;
    size_t next; /* of the queue's spans, the first not yet written */
};

static void queue_span(struct span_queue *queue, size_t rank_index, const struct export_rows *rows,
                       const struct export_row *row, const struct span *span, uint32_t lane,
                       bool is_mark)
{
    const struct names *names = &rows->detail->names;
    const struct facts *facts = detail_facts(rows->detail, span);
    const struct export_entry entry = {.time = span_interval(span), .lane = lane};
    const char *path = span_record(span) != RECORD_NONE
                           ? rank_file(queue->job->ranks.at[rank_index], row->track->file)
                           : "";
    const struct queued_span queued = {
        .spot = export_rows_spot(rows, row, &entry),
        .record = span_record(span),
        .rank_index = (uint32_t)rank_index,
        .file = row->track->file,
        .step = facts->step,
        .path = names_intern_text(&queue->names, path),
        .name = names_carry(&queue->names, names, span->name),
        .extra = names_carry(&queue->names, names, facts->extra),
        .operation = names_carry(&queue->names, names,
                                 span->role == ROLE_KERNEL ? facts->operation : NAME_EMPTY),
        .correlation = span_correlation(span),
        .role = span->role,
        .is_mark = is_mark};
    VECTOR_PUSH(&queue->spans, queued);
}

static bool is_chosen(const struct export_rows *rows, int64_t time_ns)
{
    return time_ns >= rows->chosen.start_ns && time_ns <= rows->chosen.end_ns;
}

static void write_samples(struct json_writer *writer, const struct export_rows *rows,
                          const struct track *track)
{
    for (size_t i = 0; i < track->samples.count; i++) {
        const struct sample *sample = &track->samples.at[i];
        if (is_chosen(rows, sample->time_ns)) {
            const int64_t time_ns = sample->time_ns + rows->shift_ns;
            export_begin_event(writer, "C", "counter",
                               names_text(&rows->detail->names, track->name),
                               &(struct export_spot){rows->pid, 0, {time_ns, time_ns}});
            json_begin_object(writer, "args");
            json_write_real(writer, "value", sample->value);
            json_end_object(writer);
            json_end_object(writer);
        }
    }
}

void export_spans_queue(struct span_queue *queue, size_t rank_index, struct json_writer *writer,
                        const struct export_rows *rows)
{
    for (size_t i = SUMMARY_ROW_COUNT; i < rows->list.count; i++) {
        const struct export_row *row = &rows->list.at[i];
        for (size_t j = 0; j < row->entries.count; j++) {
            const struct export_entry *entry = &row->entries.at[j];
            queue_span(queue, rank_index, rows, row, &row->track->spans.at[entry->index],
                       entry->lane, false);
        }
        for (size_t j = 0; j < row->track->marks.count; j++) {
            if (is_chosen(rows, row->track->marks.at[j].start_ns)) {
                queue_span(queue, rank_index, rows, row, &row->track->marks.at[j], 0, true);
            }
        }
        write_samples(writer, rows, row->track);
    }
}

/* Whether a value can be copied as it is: anything but printable ASCII might not be valid UTF-8. */
static bool is_plain(struct json value)
{
    for (size_t i = 0; i < value.length; i++) {
        if (value.bytes[i] < ' ' || value.bytes[i] > '~') {
            return false;
        }
    }
    return true;
}

/* Copies the members of an object, but for those that `before` has. */
static void copy_members(struct pass *pass, struct json object, struct json before)
{
    struct buffer text = {0};
    struct json_cursor cursor = json_enter(object);
    for (struct json key, value; json_next_member(&cursor, &key, &value);) {
        const char *name = json_text(key, &pass->scratch);
        if (json_type(json_member(before, name)) != JSON_ABSENT) {
            continue;
        }
        if (is_plain(value)) {
            json_write_raw(pass->writer, name, value.bytes, value.length);
        } else if (json_type(value) == JSON_STRING) {
            json_write_text(pass->writer, name, json_text(value, &text));
        } else {
            /* Line ends can only lie between values here, and odd bytes only inside strings. */
            buffer_cut(&text, 0);
            for (const char *at = value.bytes, *end = at + value.length; at < end;) {
                char bytes[4];
                const uint32_t character = text_decode(&at, end);
                buffer_add(&text, bytes, character < ' ' ? 0 : text_encode(character, bytes));
            }
            json_write_raw(pass->writer, name, text.bytes, text.length);
        }
    }
    buffer_free(&text);
}

/* Some categories of plain spans tell the reader how to take times, which here are already right,
 * so those go second in a list of categories. */
static const char *category_of(struct pass *pass, const struct queued_span *span,
                               const struct record *record)
{
    const bool has_own = record->category[0] != 0;
    const bool plain = span->role == ROLE_PLAIN || span->role == ROLE_COMMUNICATION;
    buffer_cut(&pass->scratch, 0);
    if (plain || !has_own) {
        buffer_format(&pass->scratch, "%s%s", role_categories[span->role], has_own ? "," : "");
    }
    if (has_own) {
        buffer_add_text(&pass->scratch, record->category);
    }
    return buffer_text(&pass->scratch);
}

static bool write_next(void *context, size_t index, const struct record *record)
{
    (void)index;
    struct pass *pass = context;
    const struct queued_span *span = &pass->queue->spans.at[pass->next++];
    const struct names *names = &pass->queue->names;
    const struct json arguments = {record->arguments, record->length};
    const struct json extra =
        json_parse(names_text(names, span->extra), names_length(names, span->extra));
    export_begin_event(pass->writer, span->is_mark ? "i" : "X", category_of(pass, span, record),
                       names_text(names, span->name), &span->spot);
    if (span->is_mark) {
        json_write_text(pass->writer, "s", "t");
    }
    json_begin_object(pass->writer, "args");
    copy_members(pass, arguments, (struct json){0});
    copy_members(pass, extra, arguments);
    if (!record->is_event && span->step != UNKNOWN &&
        json_type(json_member(extra, "step")) == JSON_ABSENT) {
        json_write_integer(pass->writer, "step", span->step);
    }
    if (span->operation != NAME_EMPTY && json_member(arguments, "Collective name").length == 0) {
        json_write_text(pass->writer, "Collective name", names_text(names, span->operation));
    }
    if (!record->is_event && span->correlation != 0) {
        json_write_integer(pass->writer, "correlation", span->correlation);
    }
    json_end_object(pass->writer);
    json_end_object(pass->writer);
    return !progress_cancelled(pass->progress) && !ferror(pass->writer->stream);
}

/* Writes the spans from `first` up to `end`, which came from one file. */
static bool write_file(struct pass *pass, size_t first, size_t end, struct error *error)
{
    const struct queued_span *spans = pass->queue->spans.at;
    record_id *ids = memory_alloc(end - first, sizeof *ids);
    for (size_t i = first; i < end; i++) {
        ids[i - first] = spans[i].record;
    }
    const struct record_request request = {.rank_index = spans[first].rank_index,
                                           .file = spans[first].file,
                                           .ids = ids,
                                           .count = end - first,
                                           .take = write_next,
                                           .context = pass};
    pass->next = first;
    const bool done =
        spans[first].path == NAME_EMPTY || job_fetch_records(pass->queue->job, &request, error);
    /* The rest have no records. */
    for (bool going = done; going && pass->next < end;) {
        going = write_next(pass, 0, &(struct record){.category = ""});
    }
    free(ids);
    return done;
}

static int compare_places(const void *a, const void *b)
{
    const struct queued_span *left = a;
    const struct queued_span *right = b;
    return left->path != right->path ? COMPARE(left->path, right->path)
                                     : COMPARE(left->record, right->record);
}

bool export_spans_flush(struct span_queue *queue, struct json_writer *writer,
                        const struct progress *progress, struct error *error)
{
    struct pass pass = {.queue = queue, .writer = writer, .progress = progress};
    bool done = true;
    VECTOR_SORT(&queue->spans, compare_places);
    for (size_t first = 0, end = 0; done && first < queue->spans.count; first = end) {
        while (end < queue->spans.count &&
               queue->spans.at[end].path == queue->spans.at[first].path) {
            end++;
        }
        done = write_file(&pass, first, end, error);
    }
    buffer_free(&pass.scratch);
    export_spans_free(queue);
    return done;
}

void export_spans_free(struct span_queue *queue)
{
    VECTOR_FREE(&queue->spans);
    names_free(&queue->names);
    *queue = (struct span_queue){.job = queue->job};
}
