#include "formats/nsight/events.h"

#ifdef HAVE_SQLITE

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "io/json_writer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The columns that every query begins with, after the row's id. */
enum { ROW, OWNER, START, END, FIRST_OWN };
enum { DEVICE = FIRST_OWN, STREAM, DEVICE_CORRELATION, DEVICE_NAME, SHORT_NAME };
enum { CALL_CORRELATION = FIRST_OWN, CALL_NAME };
enum { TYPE = FIRST_OWN, TEXT, TEXT_ID, JSON_TEXT, BINARY };

#define ON_DEVICE "globalPid start end deviceId streamId correlationId "
#define PLACED "deviceId contextId streamId graphId graphNodeId "

static const struct {
    const char *name;
    const char *columns;
    const char *shown; /* when a span is inspected */
    const char *category;
    enum span_role role;
} kinds[EVENT_TABLE_COUNT] = {
    [EVENTS_KERNEL] = {"CUPTI_ACTIVITY_KIND_KERNEL", ON_DEVICE "demangledName shortName",
                       PLACED "gridX gridY gridZ blockX blockY blockZ registersPerThread "
                              "staticSharedMemory dynamicSharedMemory",
                       "kernel", ROLE_KERNEL},
    [EVENTS_GRAPH] = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", ON_DEVICE, PLACED "graphExecId", "kernel",
                      ROLE_KERNEL},
    [EVENTS_COPY] = {"CUPTI_ACTIVITY_KIND_MEMCPY", ON_DEVICE "copyKind",
                     PLACED "bytes srcDeviceId dstDeviceId", "gpu_memcpy", ROLE_DEVICE_MEMORY},
    [EVENTS_FILL] = {"CUPTI_ACTIVITY_KIND_MEMSET", ON_DEVICE, PLACED "bytes value", "gpu_memset",
                     ROLE_DEVICE_MEMORY},
    [EVENTS_CALL] = {"CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid start end correlationId nameId",
                     "returnValue", "cuda_runtime", ROLE_LAUNCH},
    [EVENTS_RANGE] =
        {"NVTX_EVENTS", "globalTid start end eventType text textId jsonText binaryData",
         "text jsonText binaryData domainId category int64Value uint64Value int32Value uint32Value",
         "", ROLE_ANNOTATION},
};

/* NVTX's types of event. Those of a text log are each a twin of one from the library. */
enum {
    MARK = 34,
    THREAD_NAME = 39,
    PUSH_POP = 59,
    START_END = 60,
    LOGGED_PUSH_POP = 70,
    LOGGED_START_END = 71
};

/* A record is its table, above the id of its row. */
#define ROW_BITS 31
#define ROW_LIMIT (INT64_C(1) << ROW_BITS)
_Static_assert(EVENT_TABLE_COUNT < 1 << (RECORD_BITS - ROW_BITS), "an id must hold any table");

/* Passing over this many rows of other processes costs about as much as a search for the next. */
enum { ROWS_PER_SEARCH = 16 };

/* NCCL's arguments, under the names that both its JSON and its schemas give them. */
enum payload_field { COMMUNICATOR, BYTES, PEER, PAYLOAD_FIELD_COUNT };

static const struct {
    const char *name;
    size_t bytes;
} payload_fields[PAYLOAD_FIELD_COUNT] = {
    {"NCCL communicator ID", 8}, {"Message size [bytes]", 8}, {"Peer rank", 4}};

/* In binary, a payload follows four words, of which the second is its schema. */
enum { PAYLOAD_SCHEMA_AT = 8, PAYLOAD_AT = 32 };

struct payload {
    bool has[PAYLOAD_FIELD_COUNT];
    uint64_t values[PAYLOAD_FIELD_COUNT];
};

static struct map read_payload_offsets(struct tables *tables)
{
    struct map offsets = {0};
    sqlite3_stmt *query =
        tables_select(tables, "NVTX_PAYLOAD_SCHEMA_ENTRIES", "schemaId name offset", "");
    while (tables_next(tables, query)) {
        for (uint32_t i = 0; i < PAYLOAD_FIELD_COUNT; i++) {
            if (strcmp(tables_text(tables, query, 2), payload_fields[i].name) == 0) {
                map_put(&offsets, map_key((uint32_t)sqlite3_column_int64(query, 1), i),
                        (uint16_t)sqlite3_column_int64(query, 3));
            }
        }
    }
    sqlite3_finalize(query);
    return offsets;
}

static uint64_t little_endian(const uint8_t *bytes, size_t count)
{
    uint64_t value = 0;
    while (count-- > 0) {
        value = value << 8 | bytes[count];
    }
    return value;
}

/* `column` has the JSON, and the next one the binary form; an export holds either, both or none. */
static struct payload read_payload(struct tables *tables, const struct map *offsets,
                                   sqlite3_stmt *query, int column)
{
    const char *text = tables_text(tables, query, column);
    const struct json object = json_parse(text, strlen(text));
    const uint8_t *bytes = sqlite3_column_blob(query, column + 1);
    const size_t length = (size_t)sqlite3_column_bytes(query, column + 1);
    struct payload payload = {0};
    for (uint32_t i = 0; i < PAYLOAD_FIELD_COUNT; i++) {
        payload.has[i] =
            json_unsigned(json_member(object, payload_fields[i].name), &payload.values[i]);
        if (payload.has[i] || length < PAYLOAD_AT) {
            continue;
        }
        const size_t offset =
            map_get(offsets, map_key((uint32_t)little_endian(bytes + PAYLOAD_SCHEMA_AT, 4), i));
        if (offset != MAP_ABSENT && PAYLOAD_AT + offset + payload_fields[i].bytes <= length) {
            payload.has[i] = true;
            payload.values[i] = little_endian(bytes + PAYLOAD_AT + offset, payload_fields[i].bytes);
        }
    }
    return payload;
}

struct indexer {
    struct events *events;
    struct map indices; /* of processes */
};

static struct process *find_process(struct indexer *indexer, int64_t thread)
{
    const int64_t id = thread >> TABLES_ID_BITS;
    struct events *events = indexer->events;
    size_t index = map_get(&indexer->indices, (uint64_t)id);
    if (index == MAP_ABSENT && events->processes.count < TRACKS_MOST_RANKS) {
        index = map_number(&indexer->indices, (uint64_t)id);
        VECTOR_PUSH(&events->processes, (struct process){.id = id, .rank = UNKNOWN});
    }
    return index != MAP_ABSENT ? &events->processes.at[index] : NULL;
}

static void name_thread(struct events *events, int64_t thread, const char *name)
{
    if (name[0] != '\0') {
        map_put(&events->name_of_thread, (uint64_t)thread,
                names_intern_text(&events->thread_names, name));
    }
}

static void take_rank(struct process *process, int64_t rank)
{
    if (process != NULL && rank >= 0 && rank < INT32_MAX) {
        process->rank = (int32_t)rank;
    }
}

static void index_row(struct process *process, enum event_table table, int64_t row)
{
    if (process->rows[table]++ > 0 && row - VECTOR_LAST(&process->runs).last <= ROWS_PER_SEARCH) {
        VECTOR_LAST(&process->runs).last = row;
    } else {
        VECTOR_PUSH(&process->runs, (struct row_run){row, row, table});
    }
}

/* Boyer and Moore's vote, which finds a majority without counting each. */
static void vote_for_device(struct process *process, int64_t device)
{
    process->has_several_devices |= process->device_lead > 0 && device != process->device;
    process->device = process->device_lead == 0 ? device : process->device;
    process->device_lead += device == process->device ? 1 : -1;
}

static void index_table(struct indexer *indexer, enum event_table table)
{
    static const char mpi_name[] = "MPI Rank ";
    struct events *events = indexer->events;
    const char *columns = table == EVENTS_RANGE  ? "globalTid eventType text"
                          : table == EVENTS_CALL ? "globalTid"
                                                 : "globalPid deviceId";
    sqlite3_stmt *query = tables_select(events->tables, kinds[table].name, columns, "");
    for (int64_t last = -1; tables_next(events->tables, query);) {
        const int64_t row = sqlite3_column_int64(query, ROW);
        if (row <= last || row >= ROW_LIMIT) {
            events->is_disordered = true;
            break;
        }
        last = row;
        const int64_t thread = sqlite3_column_int64(query, OWNER);
        const int64_t second = table != EVENTS_CALL ? sqlite3_column_int64(query, OWNER + 1) : 0;
        struct process *process = find_process(indexer, thread);
        if (process == NULL) {
            events->rows_over_limit++;
        } else if (table == EVENTS_RANGE && second == THREAD_NAME) {
            const char *name = tables_text(events->tables, query, OWNER + 2);
            const char *number = text_starts_with(name, mpi_name) ? name + strlen(mpi_name) : "";
            int64_t rank = UNKNOWN;
            take_rank(quantity_parse_integer(number, strlen(number), &rank) ? process : NULL, rank);
            name_thread(events, thread, name);
        } else {
            index_row(process, table, row);
            if (table <= EVENTS_GRAPH) {
                vote_for_device(process, second);
            }
        }
    }
    sqlite3_finalize(query);
}

/* These tables list every thread of the host, so only those of known processes are taken. */
static void read_threads(struct indexer *indexer)
{
    struct events *events = indexer->events;
    struct tables *tables = events->tables;
    sqlite3_stmt *query = tables_select(tables, "ThreadNames", "globalTid nameId", "");
    while (tables_next(tables, query)) {
        const int64_t thread = sqlite3_column_int64(query, 1);
        if (map_get(&indexer->indices, (uint64_t)(thread >> TABLES_ID_BITS)) != MAP_ABSENT &&
            map_get(&events->name_of_thread, (uint64_t)thread) == MAP_ABSENT) {
            name_thread(events, thread, tables_string(tables, sqlite3_column_int64(query, 2)));
        }
    }
    sqlite3_finalize(query);
    query = tables_select(tables, "MPI_RANKS", "globalTid rank", "");
    while (tables_next(tables, query)) {
        take_rank(find_process(indexer, sqlite3_column_int64(query, 1)),
                  tables_has_integer(query, 2) ? sqlite3_column_int64(query, 2) : UNKNOWN);
    }
    sqlite3_finalize(query);
}

void events_open(struct events *events, struct tables *tables)
{
    *events = (struct events){.tables = tables, .payload_offsets = read_payload_offsets(tables)};
    struct indexer indexer = {.events = events};
    struct buffer rest = {0};
    for (enum event_table table = 0; table < EVENT_TABLE_COUNT; table++) {
        index_table(&indexer, table);
        buffer_cut(&rest, 0);
        buffer_format(&rest, "WHERE rowid BETWEEN ? AND ? AND ifnull(%s, 0) >> %d = ?",
                      table < EVENTS_CALL ? "globalPid" : "globalTid", TABLES_ID_BITS);
        events->queries[table] =
            tables_select(tables, kinds[table].name, kinds[table].columns, buffer_text(&rest));
    }
    read_threads(&indexer);
    buffer_free(&rest);
    map_free(&indexer.indices);
}

void events_close(struct events *events)
{
    for (size_t i = 0; i < events->processes.count; i++) {
        VECTOR_FREE(&events->processes.at[i].runs);
    }
    for (size_t i = 0; i < EVENT_TABLE_COUNT; i++) {
        sqlite3_finalize(events->queries[i]);
    }
    VECTOR_FREE(&events->processes);
    names_free(&events->thread_names);
    map_free(&events->name_of_thread);
    map_free(&events->payload_offsets);
}

/* Turns one process's rows into spans. */
struct reader {
    struct events *events;
    struct track_builder *builder;
    struct track_owner owner;
    struct map strings; /* the builder's name for each of the file's */
    struct map tracks[TRACK_COUNTER];
};

static name_id name_of_number(struct reader *reader, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    return tracks_name(reader->builder, text);
}

static size_t add_track(struct reader *reader, enum track_kind kind, int64_t process,
                        int64_t thread, const char *name)
{
    struct track_builder *builder = reader->builder;
    const size_t track =
        tracks_find(builder, kind, name_of_number(reader, process), name_of_number(reader, thread));
    if (track != TRACK_NONE) {
        tracks_at(builder, track)->name = tracks_name(builder, name);
        tracks_set_owner(builder, track, reader->owner);
    }
    return track;
}

static size_t find_thread(struct reader *reader, enum track_kind kind, int64_t thread)
{
    size_t track = map_get(&reader->tracks[kind], (uint64_t)thread);
    if (track != MAP_ABSENT) {
        return track;
    }
    const size_t given = map_get(&reader->events->name_of_thread, (uint64_t)thread);
    struct buffer name = {0};
    buffer_format(&name, "%sthread %" PRId64, kind == TRACK_ASYNC ? "ranges of " : "",
                  tables_system_id(thread));
    if (given != MAP_ABSENT) {
        buffer_format(&name, " (%.100s)",
                      names_text(&reader->events->thread_names, (name_id)given));
    }
    track = add_track(reader, kind, tables_system_id(thread >> TABLES_ID_BITS),
                      tables_system_id(thread), name.bytes);
    buffer_free(&name);
    if (track != TRACK_NONE) {
        map_put(&reader->tracks[kind], (uint64_t)thread, track);
    }
    return track;
}

static size_t find_stream(struct reader *reader, int64_t device, int64_t stream)
{
    const uint64_t key = map_key((uint32_t)device, (uint32_t)stream);
    size_t track = map_get(&reader->tracks[TRACK_STREAM], key);
    if (track == MAP_ABSENT &&
        (track = add_track(reader, TRACK_STREAM, device, stream, "")) != TRACK_NONE) {
        char label[32];
        snprintf(label, sizeof label, "GPU %" PRId64, device);
        struct track_builder *builder = reader->builder;
        builder->processes.at[builder->origins.at[track].process].label =
            tracks_name(builder, label);
        map_put(&reader->tracks[TRACK_STREAM], key, track);
    }
    return track;
}

/* The length of a call's name without the version of the interface: "cudaLaunchKernel_v7000". */
static size_t unversioned_length(const char *name)
{
    const char *version = strrchr(name, '_');
    const bool has_version = version != NULL && version[1] == 'v' &&
                             strlen(version) > strlen("_v10") &&
                             version[2 + strspn(version + 2, "0123456789")] == '\0';
    return has_version ? (size_t)(version - name) : strlen(name);
}

static name_id find_string(struct reader *reader, int64_t id, bool is_call)
{
    size_t name = map_get(&reader->strings, (uint64_t)id);
    if (name == MAP_ABSENT) {
        const char *text = tables_string(reader->events->tables, id);
        name = names_intern(&reader->builder->detail->names, text,
                            is_call ? unversioned_length(text) : strlen(text));
        map_put(&reader->strings, (uint64_t)id, name);
    }
    return (name_id)name;
}

static name_id name_device_work(struct reader *reader, enum event_table table, sqlite3_stmt *query)
{
    static const char *const copies[] = {
        "Memcpy", "Memcpy HtoD", "Memcpy DtoH", [8] = "Memcpy DtoD", "Memcpy HtoH", "Memcpy PtoP"};
    if (table == EVENTS_KERNEL) {
        const int column = tables_has_integer(query, DEVICE_NAME) ? DEVICE_NAME : SHORT_NAME;
        return find_string(reader, sqlite3_column_int64(query, column), false);
    }
    if (table == EVENTS_COPY) {
        const uint64_t kind = (uint64_t)sqlite3_column_int64(query, DEVICE_NAME);
        return tracks_name(reader->builder,
                           copies[kind < COUNT_OF(copies) && copies[kind] != NULL ? kind : 0]);
    }
    return tracks_name(reader->builder, table == EVENTS_GRAPH ? "CUDA graph" : "Memset");
}

/* Where the tails begin that PyTorch's emit_nvtx adds to a name, or the name's end. */
static const char *find_tails(const char *text)
{
    static const char *const tails[] = {
        ", seq = ", ", op_id = ", ", sizes = ", ", input_op_ids = "};
    for (const char *at = strchr(text, ','); at != NULL; at = strchr(at + 1, ',')) {
        for (size_t i = 0; i < COUNT_OF(tails); i++) {
            if (text_starts_with(at, tails[i])) {
                return at;
            }
        }
    }
    return text + strlen(text);
}

/* emit_nvtx writes operators and the user's labels alike. An operator is in a namespace such as
 * aten or c10d, or is known to autograd. */
static bool is_operator(const char *name, bool has_sequence)
{
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return has_sequence || text_starts_with(name + length, "::") ||
           strcmp(name, "record_param_comms") == 0;
}

static void take_payload(struct reader *reader, sqlite3_stmt *query, struct span_fields *span)
{
    const struct payload payload =
        read_payload(reader->events->tables, &reader->events->payload_offsets, query, JSON_TEXT);
    struct facts facts = FACTS_UNKNOWN;
    if (payload.has[BYTES] && payload.values[BYTES] <= INT64_MAX) {
        facts.bytes = (int64_t)payload.values[BYTES];
    }
    if (payload.has[PEER] && payload.values[PEER] < INT32_MAX) {
        facts.peer = (int32_t)payload.values[PEER];
    }
    if (payload.values[COMMUNICATOR] != 0) {
        char name[32];
        snprintf(name, sizeof name, "NCCL %016" PRIx64, payload.values[COMMUNICATOR]);
        facts.group_name = tracks_name(reader->builder, name);
    }
    if (payload.has[BYTES] || payload.has[PEER]) {
        span->role = ROLE_OPERATOR;
        span->facts = detail_add_facts(reader->builder->detail, &facts);
    }
}

static void name_range(struct reader *reader, sqlite3_stmt *query, struct span_fields *span)
{
    static const char sequence_tail[] = ", seq = ";
    struct track_builder *builder = reader->builder;
    const char *text = tables_text(reader->events->tables, query, TEXT);
    if (text[0] == '\0' && tables_has_integer(query, TEXT_ID)) {
        text =
            tracks_text(builder, find_string(reader, sqlite3_column_int64(query, TEXT_ID), false));
    }
    const char *tails = find_tails(text);
    const char *number =
        text_starts_with(tails, sequence_tail) ? tails + strlen(sequence_tail) : "";
    int64_t sequence = UNKNOWN;
    const bool has_sequence =
        quantity_parse_integer(number, strspn(number, "0123456789"), &sequence);
    span->name = names_intern(&builder->detail->names, text, (size_t)(tails - text));
    if (is_operator(tracks_text(builder, span->name), has_sequence)) {
        span->role = ROLE_OPERATOR;
    }
    if (has_sequence && strstr(tracks_text(builder, span->name), "Backward") != NULL) {
        span->node = (uint32_t)(sequence % UINT32_MAX + 1);
    } else if (text_starts_with(text, "nccl")) {
        take_payload(reader, query, span);
    }
}

static bool is_time(sqlite3_stmt *query, int column, int64_t *time_ns)
{
    sqlite3_value *value = sqlite3_column_value(query, column);
    const bool is_integer = sqlite3_value_type(value) == SQLITE_INTEGER;
    *time_ns = sqlite3_value_int64(value);
    return is_integer && *time_ns >= -TIME_LIMIT_NS && *time_ns <= TIME_LIMIT_NS;
}

static void add_event(struct reader *reader, enum event_table table, sqlite3_stmt *query)
{
    struct span_fields span = {.record = RECORD_NO_OFFSET | (record_id)table << ROW_BITS |
                                         (record_id)sqlite3_column_int64(query, ROW),
                               .role = kinds[table].role};
    const int64_t type = table == EVENTS_RANGE ? sqlite3_column_int64(query, TYPE) : 0;
    const bool is_free = type == START_END || type == LOGGED_START_END;
    const bool is_range = is_free || type == PUSH_POP || type == LOGGED_PUSH_POP;
    size_t track = TRACK_NONE;
    if (table == EVENTS_CALL) {
        span.name = find_string(reader, sqlite3_column_int64(query, CALL_NAME), true);
        span.correlation = (uint32_t)sqlite3_column_int64(query, CALL_CORRELATION);
        track = find_thread(reader, TRACK_THREAD, sqlite3_column_int64(query, OWNER));
    } else if (table != EVENTS_RANGE) {
        span.name = name_device_work(reader, table, query);
        span.correlation = (uint32_t)sqlite3_column_int64(query, DEVICE_CORRELATION);
        track = find_stream(reader, sqlite3_column_int64(query, DEVICE),
                            sqlite3_column_int64(query, STREAM));
    } else if (is_range || type == MARK) {
        name_range(reader, query, &span);
        track = find_thread(reader, is_free ? TRACK_ASYNC : TRACK_THREAD,
                            sqlite3_column_int64(query, OWNER));
    }
    if (track == TRACK_NONE) {
        return;
    }
    const bool starts = is_time(query, START, &span.start_ns);
    const bool ends = is_time(query, type == MARK ? START : END, &span.end_ns);
    if (is_range && (!ends || span.end_ns <= span.start_ns)) {
        /* nsys gives such a range a start far outside the session, so it cannot be a mark. */
        tracks_report(reader->builder, PROBLEM_UNPAIRED_EVENT, span.record, span.name,
                      "was never closed, and is left out");
    } else if (!starts || !ends) {
        tracks_report(reader->builder, PROBLEM_BAD_RECORD, span.record, span.name,
                      "has no possible start and end");
    } else if (span.end_ns < span.start_ns) {
        tracks_report(reader->builder, PROBLEM_NEGATIVE_DURATION, span.record, span.name,
                      "ends before it starts");
    } else {
        tracks_add(reader->builder, track, &span, type == MARK);
    }
}

void events_read(struct events *events, const struct process *process, struct track_owner owner,
                 struct track_builder *builder)
{
    struct reader reader = {.events = events, .builder = builder, .owner = owner};
    for (size_t i = 0; i < process->runs.count; i++) {
        const struct row_run *run = &process->runs.at[i];
        sqlite3_stmt *query = events->queries[run->table];
        if (query == NULL) {
            continue;
        }
        sqlite3_reset(query);
        sqlite3_bind_int64(query, 1, run->first);
        sqlite3_bind_int64(query, 2, run->last);
        sqlite3_bind_int64(query, 3, process->id);
        /* A damaged table gives no more than the pass over it found. */
        for (int64_t left = run->last - run->first; left >= 0 && tables_next(events->tables, query);
             left--) {
            add_event(&reader, run->table, query);
        }
    }
    map_free(&reader.strings);
    for (size_t i = 0; i < COUNT_OF(reader.tracks); i++) {
        map_free(&reader.tracks[i]);
    }
}

/* Where the columns to show have those of a range. */
enum { SHOWN_TEXT = 1, SHOWN_JSON, SHOWN_BINARY };

static void write_range(struct json_writer *writer, struct tables *tables,
                        const struct map *offsets, sqlite3_stmt *query)
{
    const char *tails = find_tails(tables_text(tables, query, SHOWN_TEXT));
    if (tails[0] != '\0') {
        json_write_text(writer, "emit_nvtx", tails + strlen(", "));
    }
    const struct payload payload = read_payload(tables, offsets, query, SHOWN_JSON);
    for (size_t i = 0; i < PAYLOAD_FIELD_COUNT; i++) {
        char number[24];
        if (payload.has[i]) {
            json_write_raw(writer, payload_fields[i].name, number,
                           (size_t)snprintf(number, sizeof number, "%" PRIu64, payload.values[i]));
        }
    }
}

void events_fetch(struct tables *tables, const struct record_request *request)
{
    sqlite3_stmt *queries[EVENT_TABLE_COUNT];
    for (size_t i = 0; i < EVENT_TABLE_COUNT; i++) {
        queries[i] = tables_select(tables, kinds[i].name, kinds[i].shown, "WHERE rowid = ?");
    }
    struct map offsets = read_payload_offsets(tables);
    struct json_draft draft = {0};
    for (size_t i = 0; i < request->count; i++) {
        const size_t table =
            ((request->ids[i] & ~RECORD_NO_OFFSET) >> ROW_BITS) % EVENT_TABLE_COUNT;
        sqlite3_stmt *query = queries[table];
        struct json_writer *writer = json_draft_begin(&draft);
        const bool found = tables_look_up(tables, query, (int64_t)(request->ids[i] % ROW_LIMIT));
        if (found && table == EVENTS_RANGE) {
            write_range(writer, tables, &offsets, query);
        }
        for (int column = 1; found && column < sqlite3_column_count(query); column++) {
            if (tables_has_integer(query, column)) {
                json_write_integer(writer, sqlite3_column_name(query, column),
                                   sqlite3_column_int64(query, column));
            }
        }
        const struct json arguments = json_draft_end(&draft);
        const struct record record = {.category = kinds[table].category,
                                      .arguments = arguments.bytes,
                                      .length = arguments.length};
        if (!request->take(request->context, i, &record)) {
            break;
        }
    }
    json_draft_free(&draft);
    map_free(&offsets);
    for (size_t i = 0; i < EVENT_TABLE_COUNT; i++) {
        sqlite3_finalize(queries[i]);
    }
}

#endif
