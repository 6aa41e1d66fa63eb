#include "formats/chrome/trace.h"

#include "formats/chrome/allocation.h"
#include "formats/export/summary_reader.h"
#include "formats/json_file.h"

void chrome_trace_close(struct chrome_trace *trace)
{
    tracks_close(&trace->builder);
    VECTOR_FREE(&trace->processes);
    VECTOR_FREE(&trace->signs);
    names_free(&trace->async_keys);
    buffer_free(&trace->distributed_info);
    buffer_free(&trace->host_name);
}

static inline name_id carry(struct chrome_trace *trace, struct event_batch *batch, name_id name)
{
    name_id *carried = &batch->carried.at[name];
    if (*carried == NAME_EMPTY && name != NAME_EMPTY) {
        *carried = names_carry(&trace->builder.detail->names, &batch->texts.names, name);
    }
    return *carried;
}

/* Makes room for what is known of the builder's newest processes and tracks. */
static void keep_up(struct chrome_trace *trace)
{
    while (trace->processes.count < trace->builder.processes.count) {
        VECTOR_PUSH(&trace->processes, (struct chrome_process){.rank = UNKNOWN});
    }
    while (trace->signs.count < trace->builder.origins.count) {
        VECTOR_PUSH(&trace->signs, 0);
    }
}

static inline size_t track_of_event(struct chrome_trace *trace, struct event_batch *batch,
                                    const struct event *event)
{
    enum track_kind kind = TRACK_THREAD;
    if (event->kind >= EVENT_ASYNC_BEGIN && event->kind <= EVENT_SAMPLE) {
        kind = event->kind == EVENT_SAMPLE ? TRACK_COUNTER : TRACK_ASYNC;
    }
    name_id process = carry(trace, batch, event->process);
    size_t track = tracks_find(&trace->builder, kind, process, carry(trace, batch, event->thread));
    if (track >= trace->signs.count) {
        keep_up(trace);
    }
    return track;
}

static void note_rank(struct chrome_process *process, int32_t rank)
{
    if (rank != UNKNOWN) {
        process->ranks_differ |= process->rank != UNKNOWN && process->rank != rank;
        process->rank = rank;
    }
}

static uint32_t carry_facts(struct chrome_trace *trace, const struct event_batch *batch,
                            uint32_t index)
{
    struct facts facts = batch->facts.at[index - 1];
    facts_carry(&facts, &trace->builder.detail->names, &batch->texts.names);
    return detail_add_facts(trace->builder.detail, &facts);
}

static inline void add_timed(struct chrome_trace *trace, struct event_batch *batch,
                             const struct event *event)
{
    size_t index = track_of_event(trace, batch, event);
    if (index == TRACK_NONE) {
        return;
    }
    struct track *track = tracks_at(&trace->builder, index);
    note_rank(&trace->processes.at[chrome_process_of(trace, index)], event->rank);
    if (event->kind == EVENT_SAMPLE) {
        VECTOR_PUSH(&track->samples, (struct sample){event->time_ns, event->value});
        return;
    }
    trace->signs.at[index] |= event->signs;
    const struct span_fields span = {
        .start_ns = event->time_ns,
        .end_ns = event->kind == EVENT_SPAN ? event->end_ns : event->time_ns,
        .record = event->offset,
        .name = carry(trace, batch, event->name),
        .correlation = event->correlation,
        .facts = event->facts > 0 ? carry_facts(trace, batch, event->facts) : 0,
        .node = event->node,
        .role = event->role,
        .span_class = CLASS_OTHER,
    };
    if (event->kind == EVENT_SPAN || event->kind == EVENT_INSTANT ||
        event->kind == EVENT_ASYNC_INSTANT) {
        tracks_add(&trace->builder, index, &span, event->kind != EVENT_SPAN);
    } else {
        name_id key = event->kind >= EVENT_ASYNC_BEGIN
                          ? names_carry(&trace->async_keys, &batch->texts.names, event->key)
                          : 0;
        tracks_add_edge(&trace->builder, index, span,
                        event->kind == EVENT_END || event->kind == EVENT_ASYNC_END, key);
    }
}

static void add_metadata(struct chrome_trace *trace, struct event_batch *batch,
                         const struct event *event)
{
    name_id text = carry(trace, batch, event->name);
    int32_t index = tracks_find_process(&trace->builder, carry(trace, batch, event->process));
    struct track_process *process = &trace->builder.processes.at[index];
    keep_up(trace);
    note_rank(&trace->processes.at[index], event->rank);
    if (event->kind == EVENT_PROCESS_NAME && text != NAME_EMPTY) {
        process->name = text;
    } else if (event->kind == EVENT_PROCESS_LABEL) {
        process->label = text;
    } else if (event->kind == EVENT_PROCESS_ORDER) {
        process->order = event->order;
    } else if (event->kind == EVENT_EXPORT_RANK) {
        trace->processes.at[index].exported = chrome_text(trace, text);
    } else if (event->kind == EVENT_THREAD_NAME && text != NAME_EMPTY) {
        size_t track = track_of_event(trace, batch, event);
        if (track != TRACK_NONE) {
            tracks_at(&trace->builder, track)->name = text;
        }
    }
}

bool chrome_trace_add(struct chrome_trace *trace, struct event_batch *batch, struct error *error)
{
    struct problems *problems = &trace->builder.recording->problems;
    while (batch->carried.count < names_count(&batch->texts.names)) {
        VECTOR_PUSH(&batch->carried, NAME_EMPTY);
    }
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.at[i];
        if (event->kind <= EVENT_SAMPLE) {
            add_timed(trace, batch, event);
        } else if (event->kind == EVENT_FAULTY) {
            problems_add(problems, event->fault->kind, trace->builder.file, (int64_t)event->offset,
                         1, "%s", event->fault->message);
        } else if (event->kind == EVENT_UNSUPPORTED) {
            problems_note(problems, "events of phase \"%s\" are not shown",
                          names_text(&batch->texts.names, event->name));
        } else {
            add_metadata(trace, batch, event);
        }
    }
    return tracks_fit(&trace->builder, error);
}

static void read_base(struct chrome_trace *trace, const struct json_item *member)
{
    int64_t base_ns = 0;
    if (json_decimal(member->value, 0, &base_ns) && base_ns >= 0 && base_ns <= TIME_LIMIT_NS) {
        trace->builder.base_ns = base_ns;
    } else {
        problems_add(&trace->builder.recording->problems, PROBLEM_BAD_HEADER, trace->builder.file,
                     (int64_t)member->offset, 1, "baseTimeNanoseconds is not a possible time");
    }
}

bool chrome_trace_add_member(struct chrome_trace *trace, const struct json_item *member,
                             struct error *error)
{
    struct json key = member->key;
    struct json value = member->value;
    if (json_is(key, "distributedInfo")) {
        trace->has_kineto_header = true;
        buffer_cut(&trace->distributed_info, 0);
        buffer_add(&trace->distributed_info, value.bytes, value.length);
    } else if (json_is(key, "deviceProperties")) {
        trace->capacity_bytes = allocation_read_capacity(value);
        trace->has_kineto_header = true;
    } else if (json_is(key, "baseTimeNanoseconds")) {
        read_base(trace, member);
    } else if (json_is(key, "host_name")) {
        buffer_cut(&trace->host_name, 0);
        buffer_add(&trace->host_name, value.bytes, value.length);
    } else if (json_is(key, "synthetic")) {
        trace->builder.recording->synthetic |= json_is_true(value);
    } else if (json_is(key, EXPORT_KEY)) {
        return summary_read_header(value, trace->builder.file, trace->builder.recording, error);
    }
    return true;
}

void chrome_trace_describe(const struct chrome_trace *trace, struct rank *rank)
{
    const struct json info = {trace->distributed_info.bytes, trace->distributed_info.length};
    const int32_t number = json_index(json_member(info, "rank"));
    const int32_t world_size = json_index(json_member(info, "world_size"));
    rank->place.rank = number != UNKNOWN ? number : rank->place.rank;
    rank->world_size = world_size > 0 ? world_size : UNKNOWN;
    rank->memory.capacity_bytes = trace->capacity_bytes;
    rank->host =
        json_name((struct json){trace->host_name.bytes, trace->host_name.length}, &rank->names);
    json_file_read_groups(json_member(info, "pg_config"), "pg_name", "pg_desc", rank);
}
