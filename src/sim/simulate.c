#include "sim/simulate.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "sim/engine.h"
#include "sim/pipeline.h"

static void append_graph(struct task_graph *into, const struct task_graph *from)
{
    const uint32_t first_worker = (uint32_t)into->workers.count;
    const uint32_t first_task = (uint32_t)into->tasks.count;
    name_id *carried = memory_alloc(names_count(&from->names), sizeof *carried);
    for (name_id id = 1; id < names_count(&from->names); id++) {
        carried[id] = names_carry(&into->names, &from->names, id);
    }
    for (size_t i = 0; i < from->workers.count; i++) {
        struct worker worker = from->workers.at[i];
        worker.lane = carried[worker.lane];
        VECTOR_PUSH(&into->workers, worker);
    }
    for (size_t i = 0; i < from->tasks.count; i++) {
        struct task task = from->tasks.at[i];
        task.worker += first_worker;
        task.name = carried[task.name];
        task.collective = carried[task.collective];
        task.extra = carried[task.extra];
        VECTOR_PUSH(&into->tasks, task);
    }
    for (size_t i = 0; i < from->edges.count; i++) {
        struct task_edge edge = from->edges.at[i];
        edge.from += first_task;
        edge.to += first_task;
        VECTOR_PUSH(&into->edges, edge);
    }
    free(carried);
}

bool simulate_join(struct task_graph *into, struct task_graph *from, int32_t rank,
                   struct error *error)
{
    if (into->workers.count > 0 && (into->order_only || from->order_only)) {
        return error_set(error, "a schedule holds a whole run, so open one at a time");
    }
    if (into->tasks.count + from->tasks.count > GRAPH_MOST_TASKS) {
        return error_set(error, "together the files are past the limit of %s simulated tasks",
                         quantity_count(GRAPH_MOST_TASKS).text);
    }
    for (size_t i = 0; i < from->workers.count; i++) {
        if (from->workers.at[i].rank == UNKNOWN) {
            from->workers.at[i].rank = rank;
        }
    }
    if (into->workers.count == 0) {
        graph_free(into);
        *into = *from;
    } else {
        append_graph(into, from);
        graph_free(from);
    }
    *from = (struct task_graph){0};
    return true;
}

struct message {
    uint32_t send;
    uint32_t receive;
    bool has_send;
    bool has_receive;
    uint32_t tasks;
};

/* Turns each collective of one send and one receive into an edge, because a send waits for nobody.
 * Returns the other end of each such task, and TASK_NONE for the rest. */
static uint32_t *link_messages(struct task_graph *graph)
{
    uint32_t *partners = memory_alloc(graph->tasks.count, sizeof *partners);
    struct message *messages = memory_alloc(names_count(&graph->names), sizeof *messages);
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        struct message *message = &messages[task->collective];
        partners[i] = TASK_NONE;
        if (task->collective == NAME_EMPTY) {
            continue;
        }
        message->tasks++;
        if (task->operation == OPERATION_SEND) {
            message->send = i;
            message->has_send = true;
        } else if (task->operation == OPERATION_RECEIVE) {
            message->receive = i;
            message->has_receive = true;
        }
    }
    for (name_id id = 1; id < names_count(&graph->names); id++) {
        const struct message *message = &messages[id];
        if (message->tasks == 2 && message->has_send && message->has_receive) {
            VECTOR_PUSH(&graph->edges, (struct task_edge){message->send, message->receive, 0});
            graph->tasks.at[message->send].collective = NAME_EMPTY;
            graph->tasks.at[message->receive].collective = NAME_EMPTY;
            partners[message->send] = message->receive;
            partners[message->receive] = message->send;
        }
    }
    free(messages);
    return partners;
}

/* Says what each kind of work that occurs was taken to cost, since defaults are easily missed. */
static void note_costs(const struct task_graph *graph, const struct costs *costs,
                       struct problems *problems)
{
    struct interval ranges[WORK_KIND_COUNT];
    for (size_t kind = 0; kind < WORK_KIND_COUNT; kind++) {
        ranges[kind] = INTERVAL_NOTHING;
    }
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        ranges[task->work.kind] = interval_cover(
            ranges[task->work.kind], (struct interval){task->duration_ns, task->duration_ns});
    }
    struct buffer text = {0};
    for (enum work_kind kind = WORK_FORWARD; kind < WORK_KIND_COUNT; kind++) {
        if (ranges[kind].start_ns <= ranges[kind].end_ns) {
            buffer_format(&text, "%s %s", work_kind_name(kind),
                          quantity_time(ranges[kind].start_ns).text);
            if (ranges[kind].start_ns < ranges[kind].end_ns) {
                buffer_format(&text, " to %s", quantity_time(ranges[kind].end_ns).text);
            }
            buffer_add_text(&text, ", ");
        }
    }
    problems_note(problems, "simulated with %slatency %s", buffer_text(&text),
                  quantity_time(costs->latency_ns).text);
    buffer_free(&text);
}

/* Where a worker's spans go. */
struct worker_track {
    struct rank *rank;
    size_t track;
};

struct recorder {
    const struct task_graph *graph;
    struct worker_track *tracks; /* by worker */
    struct names groups;         /* lists of ranks, as facts give them */
    name_id *group_of;           /* by collective; empty for one of every rank */
    struct map carried;          /* a group's id in a rank's names, by rank number and group */
};

static struct rank *add_rank(struct recording *recording, const char *file, int32_t number)
{
    struct rank *rank = recording_add_rank(recording, file);
    rank->place.rank = number;
    rank->time_base = TIME_FROM_ZERO;
    rank->kind = RANK_WORKER;
    return rank;
}

static void add_tracks(struct recorder *recorder, const char *file, struct recording *recording)
{
    const struct task_graph *graph = recorder->graph;
    const size_t first = recording->ranks.count;
    struct map ranks = {0};
    for (size_t i = 0; i < graph->workers.count; i++) {
        const struct worker *worker = &graph->workers.at[i];
        const int32_t number = worker->rank != UNKNOWN ? worker->rank : 0;
        const size_t index = first + map_number(&ranks, (uint64_t)number);
        struct rank *rank = index < recording->ranks.count ? recording->ranks.at[index]
                                                           : add_rank(recording, file, number);
        const char *lane = worker->lane != NAME_EMPTY ? names_text(&graph->names, worker->lane)
                                                      : SIMULATE_PLAIN_LANE;
        recorder->tracks[i] =
            (struct worker_track){rank, detail_add_track(rank->detail, TRACK_THREAD, lane)};
    }
    map_free(&ranks);
}

struct members {
    VECTOR_FIELDS(int32_t);
};

static name_id name_group(struct recorder *recorder, struct members *members)
{
    struct buffer text = {0};
    VECTOR_SORT(members, vector_compare_int32);
    for (size_t i = 0; i < members->count; i++) {
        buffer_format(&text, "%s%d", i == 0 ? "[" : ", ", members->at[i]);
    }
    buffer_add_char(&text, ']');
    const name_id group = names_intern(&recorder->groups, text.bytes, text.length);
    buffer_free(&text);
    return group;
}

static void find_groups(struct recorder *recorder, size_t rank_count)
{
    const struct task_graph *graph = recorder->graph;
    const size_t name_count = names_count(&graph->names);
    struct members *members = memory_alloc(name_count, sizeof *members);
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        if (task->collective != NAME_EMPTY && task->communicates) {
            VECTOR_PUSH(&members[task->collective],
                        recorder->tracks[task->worker].rank->place.rank);
        }
    }
    recorder->group_of = memory_alloc(name_count, sizeof *recorder->group_of);
    for (size_t i = 0; i < name_count; i++) {
        if (members[i].count > 0 && members[i].count < rank_count) {
            recorder->group_of[i] = name_group(recorder, &members[i]);
        }
        VECTOR_FREE(&members[i]);
    }
    free(members);
}

/* A list of ranks can be long, so each rank copies it once. */
static name_id carry_group(struct recorder *recorder, struct rank *rank, name_id group)
{
    const uint64_t key = map_key((uint32_t)rank->place.rank, group);
    if (map_get(&recorder->carried, key) == MAP_ABSENT) {
        map_put(&recorder->carried, key,
                names_carry(&rank->detail->names, &recorder->groups, group));
    }
    return (name_id)map_get(&recorder->carried, key);
}

static name_id name_task(const struct task_graph *graph, const struct task *task,
                         struct names *names)
{
    if (task->name != NAME_EMPTY && task->cell == 0) {
        return names_carry(names, &graph->names, task->name);
    }
    return names_intern_text(names, span_name_of_work(task->work.kind));
}

static void record_task(struct recorder *recorder, const struct task *task, int64_t start_ns,
                        uint32_t partner)
{
    const struct task_graph *graph = recorder->graph;
    const struct worker_track *own = &recorder->tracks[task->worker];
    struct detail *detail = own->rank->detail;
    struct facts facts = FACTS_UNKNOWN;
    facts.work = task->work.kind != WORK_NONE ? task->work : WORK_UNKNOWN;
    facts.step = 0;
    facts.extra = names_carry(&detail->names, &graph->names, task->extra);
    if (task->communicates) {
        facts.operation = names_intern_text(&detail->names, operation_name(task->operation));
        facts.bytes = task->bytes;
        facts.group = carry_group(recorder, own->rank, recorder->group_of[task->collective]);
    }
    if (partner != TASK_NONE) {
        facts.peer = recorder->tracks[graph->tasks.at[partner].worker].rank->place.rank;
    }
    const struct span_fields span = {
        .start_ns = start_ns,
        .end_ns = start_ns + task->duration_ns,
        .record = RECORD_NONE,
        .name = name_task(graph, task, &detail->names),
        .facts = detail_add_facts(detail, &facts),
        .role = task->communicates ? ROLE_COMMUNICATION : ROLE_PLAIN,
    };
    detail_add_span(detail, &detail->tracks.at[own->track].spans, &span);
}

static void place_pipeline(const struct recorder *recorder)
{
    const struct task_graph *graph = recorder->graph;
    int32_t chunks = 1;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        chunks = (int32_t)quantity_max(chunks, graph->tasks.at[i].work.chunk + 1);
    }
    for (size_t i = 0; i < graph->workers.count; i++) {
        struct rank *rank = recorder->tracks[i].rank;
        rank->place.pp_rank = (int32_t)i;
        rank->place.dp_rank = 0;
        rank->world_size = rank->pp_size = (int32_t)graph->workers.count;
        rank->chunks = chunks;
    }
}

/* Appends a rank for each rank number among the graph's workers, with a track for each worker.
 * `pipeline` says that the workers are a pipeline's ranks, in order. */
static void record_graph(const struct task_graph *graph, const int64_t *start_ns,
                         const uint32_t *partners, bool pipeline, const char *file,
                         struct recording *recording)
{
    const size_t first_rank = recording->ranks.count;
    struct recorder recorder = {.graph = graph};
    recorder.tracks = memory_alloc(graph->workers.count, sizeof *recorder.tracks);
    add_tracks(&recorder, file, recording);
    find_groups(&recorder, recording->ranks.count - first_rank);
    for (size_t i = 0; i < graph->tasks.count; i++) {
        record_task(&recorder, &graph->tasks.at[i], start_ns[i], partners[i]);
    }
    if (pipeline) {
        place_pipeline(&recorder);
    }
    for (size_t i = first_rank; i < recording->ranks.count; i++) {
        detail_sort(recording->ranks.at[i]->detail);
    }
    recording->simulated = true;
    names_free(&recorder.groups);
    map_free(&recorder.carried);
    free(recorder.group_of);
    free(recorder.tracks);
}

static bool run_graph(struct task_graph *graph, bool pipeline, const char *name,
                      struct recording *recording, struct error *error)
{
    uint32_t *partners = link_messages(graph);
    struct engine engine;
    bool done = engine_plan(&engine, graph, error);
    if (done && engine_run(&engine, graph, 0) > TIME_LIMIT_NS) {
        done = error_set(error, "it would run for more than a century");
    }
    if (done) {
        record_graph(graph, engine.start_ns, partners, pipeline, name, recording);
    }
    engine_free(&engine);
    free(partners);
    return done;
}

bool simulate_graph(struct task_graph *graph, const struct costs *costs, const char *name,
                    struct recording *recording, struct error *error)
{
    const struct costs defaults = {0};
    const bool pipeline = graph->order_only;
    costs = costs != NULL ? costs : &defaults;
    if ((pipeline && !pipeline_complete(graph, costs, error)) ||
        !run_graph(graph, pipeline, name, recording, error)) {
        return error_set(error, "%s: %s", name, error->message);
    }
    if (pipeline) {
        note_costs(graph, costs, &recording->problems);
    }
    return true;
}

bool simulate_schedule(const struct schedule *schedule, struct schedule_size size,
                       const struct costs *costs, struct recording *recording, struct error *error)
{
    struct task_graph graph = {0};
    const bool done = schedule_build(schedule, size, &graph, error) &&
                      simulate_graph(&graph, costs, schedule->name, recording, error);
    graph_free(&graph);
    return done;
}
