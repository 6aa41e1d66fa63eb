#include "formats/export_spans.h"

#include "base/text.h"
#include "formats/format.h"
#include "formats/json_file.h"
#include "io/json.h"

/* For spans that came without a category. Each brings back its role when the file is read. */
static const char *const role_categories[ROLE_STATED_ITEM] = {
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

/* The queued spans of one file, by offset. */
struct pass {
    const struct span_queue *queue;
    struct json_writer *writer;
    const struct progress *progress;
    size_t next;
    size_t end;
    struct buffer scratch;
};

static void queue_span(struct span_queue *queue, const struct export_rows *rows,
                       const struct export_row *row, const struct span *span, uint32_t lane,
                       bool is_mark)
{
    const struct names *names = &rows->detail->names;
    const struct facts *facts = detail_facts(rows->detail, span);
    const struct export_entry entry = {.time = span_interval(span), .lane = lane};
    const name_id file = span->offset != SPAN_NO_OFFSET ? row->track->file : NAME_EMPTY;
    const struct queued_span queued = {.spot = export_rows_spot(rows, row, &entry),
                                       .offset = span->offset,
                                       .step = facts->step,
                                       .file = names_carry(&queue->names, names, file),
                                       .name = names_carry(&queue->names, names, span->name),
                                       .extra = names_carry(&queue->names, names, facts->extra),
                                       .correlation = span->correlation,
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
            export_begin_event(writer, "C", "counter", names_text(&rows->detail->names, track->name),
                               &(struct export_spot){rows->pid, 0, {time_ns, time_ns}});
            json_begin_object(writer, "args");
            json_write_real(writer, "value", sample->value);
            json_end_object(writer);
            json_end_object(writer);
        }
    }
}

void export_spans_queue(struct span_queue *queue, struct json_writer *writer,
                        const struct export_rows *rows)
{
    for (size_t i = STATED_ROW_COUNT; i < rows->list.count; i++) {
        const struct export_row *row = &rows->list.at[i];
        for (size_t j = 0; j < row->entries.count; j++) {
            const struct export_entry *entry = &row->entries.at[j];
            queue_span(queue, rows, row, &row->track->spans.at[entry->index], entry->lane, false);
        }
        for (size_t j = 0; j < row->track->marks.count; j++) {
            if (is_chosen(rows, row->track->marks.at[j].start_ns)) {
                queue_span(queue, rows, row, &row->track->marks.at[j], 0, true);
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
static const char *category_of(struct pass *pass, const struct queued_span *span, struct json record)
{
    const struct json own = json_member(record, "cat");
    const bool has_own = json_type(own) == JSON_STRING && json_unquoted(own).length > 0;
    const bool plain = span->role == ROLE_PLAIN || span->role == ROLE_COMMUNICATION;
    buffer_cut(&pass->scratch, 0);
    if (plain || !has_own) {
        buffer_format(&pass->scratch, "%s%s", role_categories[span->role], has_own ? "," : "");
    }
    if (has_own) {
        json_add_text(&pass->scratch, own);
    }
    return buffer_text(&pass->scratch);
}

/* `record` is the span's own, or absent. One that is no trace event is all arguments. */
static void write_span(struct pass *pass, const struct queued_span *span, struct json record)
{
    const struct names *names = &pass->queue->names;
    const bool is_event = json_type(json_member(record, "ph")) != JSON_ABSENT;
    const struct json arguments = is_event ? json_member(record, "args") : record;
    const struct json extra = json_parse(names_text(names, span->extra), names_length(names, span->extra));
    export_begin_event(pass->writer, span->is_mark ? "i" : "X", category_of(pass, span, record),
                       names_text(names, span->name), &span->spot);
    if (span->is_mark) {
        json_write_text(pass->writer, "s", "t");
    }
    json_begin_object(pass->writer, "args");
    copy_members(pass, arguments, (struct json){0});
    copy_members(pass, extra, arguments);
    if (!is_event && span->step != UNKNOWN && json_type(json_member(extra, "step")) == JSON_ABSENT) {
        json_write_integer(pass->writer, "step", span->step);
    }
    if (!is_event && span->correlation != 0) {
        json_write_integer(pass->writer, "correlation", span->correlation);
    }
    json_end_object(pass->writer);
    json_end_object(pass->writer);
}

static bool visit_record(void *context, struct json record, uint64_t offset)
{
    struct pass *pass = context;
    for (; pass->next < pass->end && pass->queue->spans.at[pass->next].offset <= offset; pass->next++) {
        const struct queued_span *span = &pass->queue->spans.at[pass->next];
        write_span(pass, span, span->offset == offset ? record : (struct json){0});
    }
    return pass->next < pass->end && !progress_cancelled(pass->progress) &&
           !ferror(pass->writer->stream);
}

/* Execution traces keep their records under another key than Chrome traces. */
static const char *array_key_of(struct source *source, struct error *error)
{
    struct glimpse glimpse = {.path = source_name(source)};
    const bool seen = source_peek(source, &glimpse.bytes, &glimpse.length, error);
    return seen && format_sniff(&glimpse) == &format_linked ? "nodes" : "traceEvents";
}

static bool read_file(struct pass *pass, const char *path, struct error *error)
{
    struct source *source = source_open(path, NULL, NULL, error);
    if (source == NULL) {
        return false;
    }
    /* Damage was reported when the file was loaded. */
    struct problems ignored = {0};
    const struct json_visitor visitor = {
        .array_key = array_key_of(source, error), .record = visit_record, .context = pass};
    const bool done = json_file_read(source, &visitor, &ignored, error);
    problems_free(&ignored);
    source_close(source);
    return done;
}

static int compare_places(const void *a, const void *b)
{
    const struct queued_span *left = a;
    const struct queued_span *right = b;
    return left->file != right->file ? COMPARE(left->file, right->file)
                                     : COMPARE(left->offset, right->offset);
}

bool export_spans_flush(struct span_queue *queue, struct json_writer *writer,
                        const struct progress *progress, struct error *error)
{
    struct pass pass = {.queue = queue, .writer = writer, .progress = progress};
    bool done = true;
    VECTOR_SORT(&queue->spans, compare_places);
    while (done && pass.next < queue->spans.count) {
        const name_id file = queue->spans.at[pass.next].file;
        while (pass.end < queue->spans.count && queue->spans.at[pass.end].file == file) {
            pass.end++;
        }
        done = file == NAME_EMPTY || read_file(&pass, names_text(&queue->names, file), error);
        for (; done && pass.next < pass.end; pass.next++) {
            write_span(&pass, &queue->spans.at[pass.next], (struct json){0});
        }
    }
    buffer_free(&pass.scratch);
    export_spans_free(queue);
    return done;
}

void export_spans_free(struct span_queue *queue)
{
    VECTOR_FREE(&queue->spans);
    names_free(&queue->names);
    *queue = (struct span_queue){0};
}
