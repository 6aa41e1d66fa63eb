#include "formats/chrome/trace.h"

#include "base/memory.h"

#include <string.h>

#define NO_TRACK SIZE_MAX

void chrome_trace_open(struct chrome_trace *trace, const char *file, struct recording *recording)
{
    *trace = (struct chrome_trace){
        .file = file, .recording = recording, .detail = detail_new(), .header = rank_new(NULL)};
}

void chrome_trace_close(struct chrome_trace *trace)
{
    detail_free(trace->detail);
    rank_free(trace->header);
    VECTOR_FREE(&trace->processes);
    VECTOR_FREE(&trace->threads);
    VECTOR_FREE(&trace->edges);
    map_free(&trace->process_of);
    for (size_t i = 0; i < COUNT_OF(trace->track_of); i++) {
        map_free(&trace->track_of[i]);
    }
    names_free(&trace->async_keys);
}

static inline name_id carry(struct chrome_trace *trace, struct event_batch *batch, name_id name)
{
    name_id *carried = &batch->carried.at[name];
    if (*carried == NAME_EMPTY && name != NAME_EMPTY) {
        *carried = names_carry(&trace->detail->names, &batch->names, name);
    }
    return *carried;
}

static size_t find_process(struct chrome_trace *trace, name_id id)
{
    size_t index = map_get(&trace->process_of, id);
    if (index == MAP_ABSENT) {
        index = trace->processes.count;
        VECTOR_PUSH(&trace->processes, (struct chrome_process){.id = id, .rank = UNKNOWN});
        map_put(&trace->process_of, id, index);
    }
    return index;
}

static size_t find_track(struct chrome_trace *trace, enum track_kind kind, name_id process,
                         name_id thread)
{
    uint64_t key = map_key(process, thread);
    size_t index = map_get(&trace->track_of[kind], key);
    if (index != MAP_ABSENT) {
        return index;
    }
    if (trace->threads.count == CHROME_MOST_TRACKS) {
        return NO_TRACK;
    }
    index = detail_add_track(trace->detail, kind, "", trace->file);
    trace->detail->tracks.at[index].process = process;
    trace->detail->tracks.at[index].thread = thread;
    struct chrome_thread added = {.process = (uint32_t)find_process(trace, process)};
    VECTOR_PUSH(&trace->threads, added);
    map_put(&trace->track_of[kind], key, index);
    return index;
}

static inline size_t track_of_event(struct chrome_trace *trace, struct event_batch *batch,
                                    const struct event *event)
{
    name_id process = carry(trace, batch, event->process);
    name_id thread = carry(trace, batch, event->thread);
    if (event->kind >= EVENT_ASYNC_BEGIN && event->kind <= EVENT_SAMPLE) {
        return find_track(trace, event->kind == EVENT_SAMPLE ? TRACK_COUNTER : TRACK_ASYNC, process,
                          thread);
    }
    size_t slot = thread % CHROME_RECENT_TRACKS;
    if (trace->recent[slot].key != map_key(process, thread) || trace->recent[slot].track == 0) {
        trace->recent[slot].key = map_key(process, thread);
        trace->recent[slot].track = find_track(trace, TRACK_THREAD, process, thread) + 1;
    }
    return trace->recent[slot].track - 1;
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
    facts_carry(&facts, &trace->detail->names, &batch->names);
    return detail_add_facts(trace->detail, &facts);
}

static void add_edge(struct chrome_trace *trace, const struct event_batch *batch,
                     const struct event *event, struct span span, size_t track)
{
    struct chrome_edge edge = {.span = span, .stack = track, .track = (uint32_t)track};
    edge.is_end = event->kind == EVENT_END || event->kind == EVENT_ASYNC_END;
    if (event->kind >= EVENT_ASYNC_BEGIN) {
        edge.stack = map_key(names_carry(&trace->async_keys, &batch->names, event->key), 0);
    }
    VECTOR_PUSH(&trace->edges, edge);
}

static inline bool add_timed(struct chrome_trace *trace, struct event_batch *batch,
                             const struct event *event)
{
    size_t index = track_of_event(trace, batch, event);
    if (index == NO_TRACK) {
        return false;
    }
    struct track *track = &trace->detail->tracks.at[index];
    struct chrome_thread *thread = &trace->threads.at[index];
    note_rank(&trace->processes.at[thread->process], event->rank);
    if (event->kind == EVENT_SAMPLE) {
        VECTOR_PUSH(&track->samples, (struct sample){event->time_ns, event->value});
        return true;
    }
    thread->signs |= event->signs;
    struct span span = {
        .start_ns = event->time_ns,
        .end_ns = event->kind == EVENT_SPAN ? event->end_ns : event->time_ns,
        .record = event->offset,
        .name = carry(trace, batch, event->name),
        .correlation = event->correlation,
        .facts = event->facts > 0 ? carry_facts(trace, batch, event->facts) : 0,
        .role = event->role,
    };
    if (event->kind == EVENT_SPAN) {
        VECTOR_PUSH(&track->spans, span);
    } else if (event->kind == EVENT_INSTANT || event->kind == EVENT_ASYNC_INSTANT) {
        VECTOR_PUSH(&track->marks, span);
    } else {
        add_edge(trace, batch, event, span, index);
    }
    return true;
}

static bool add_metadata(struct chrome_trace *trace, struct event_batch *batch,
                         const struct event *event)
{
    name_id text = carry(trace, batch, event->name);
    size_t index = find_process(trace, carry(trace, batch, event->process));
    struct chrome_process *process = &trace->processes.at[index];
    note_rank(process, event->rank);
    if (event->kind == EVENT_PROCESS_NAME && text != NAME_EMPTY) {
        process->name = text;
    } else if (event->kind == EVENT_PROCESS_LABEL) {
        process->label = text;
    } else if (event->kind == EVENT_PROCESS_ORDER) {
        process->order = event->order;
    } else if (event->kind == EVENT_EXPORTED_RANK) {
        process->exported = text;
        process->is_exported = true;
    } else if (event->kind == EVENT_THREAD_NAME && text != NAME_EMPTY) {
        size_t track = track_of_event(trace, batch, event);
        if (track == NO_TRACK) {
            return false;
        }
        trace->detail->tracks.at[track].name = text;
    }
    return trace->processes.count <= CHROME_MOST_TRACKS;
}

bool chrome_trace_add(struct chrome_trace *trace, struct event_batch *batch, struct error *error)
{
    struct problems *problems = &trace->recording->problems;
    while (batch->carried.count < names_count(&batch->names)) {
        VECTOR_PUSH(&batch->carried, NAME_EMPTY);
    }
    bool fits = true;
    for (size_t i = 0; i < batch->events.count && fits; i++) {
        const struct event *event = &batch->events.at[i];
        if (event->kind <= EVENT_SAMPLE) {
            fits = add_timed(trace, batch, event);
        } else if (event->kind == EVENT_FAULTY) {
            problems_add(problems, event->fault->kind, trace->file, (int64_t)event->offset, 1, "%s",
                         event->fault->message);
        } else if (event->kind == EVENT_UNSUPPORTED) {
            problems_note(problems, "events of phase \"%s\" are not shown",
                          names_text(&batch->names, event->name));
        } else {
            fits = add_metadata(trace, batch, event);
        }
    }
    return fits || error_set(error, "%s: has more than %d threads and counters, which is the limit",
                             trace->file, CHROME_MOST_TRACKS);
}
