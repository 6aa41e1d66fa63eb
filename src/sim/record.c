#include "sim/record.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "model/work_span.h"
#include "sim/engine.h"

/* Where a worker's spans go. */
struct seat {
    struct rank *rank;
    size_t track;
};

struct recorder {
    const struct task_graph *graph;
    struct seat *seats;  /* by worker */
    struct names groups; /* lists of ranks, as facts give them */
    name_id *group_of;   /* by collective; empty for one of every rank */
    struct map carried;  /* a group's id in a rank's names, by rank number and group */
};

static struct rank *add_rank(struct recording *recording, const char *file, int32_t number)
{
    struct rank *rank = recording_add_rank(recording, file);
    rank->place.rank = number;
    rank->time_base = TIME_FROM_ZERO;
    rank->kind = RANK_WORKER;
    return rank;
}

static void seat_workers(struct recorder *recorder, const char *file, struct recording *recording)
{
    const struct task_graph *graph = recorder->graph;
    struct map ranks = {0};
    for (size_t i = 0; i < graph->workers.count; i++) {
        const struct worker *worker = &graph->workers.at[i];
        const int32_t number = worker->rank != UNKNOWN ? worker->rank : 0;
        if (map_get(&ranks, (uint64_t)number) == MAP_ABSENT) {
            map_put(&ranks, (uint64_t)number, recording->ranks.count);
            add_rank(recording, file, number);
        }
        struct rank *rank = recording->ranks.at[map_get(&ranks, (uint64_t)number)];
        const char *lane = worker->lane != NAME_EMPTY ? names_text(&graph->names, worker->lane)
                                                      : RECORD_PLAIN_LANE;
        recorder->seats[i] =
            (struct seat){rank, detail_add_track(rank->detail, TRACK_THREAD, lane, file)};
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
        if (task->collective != NAME_EMPTY && task->operation != NAME_EMPTY) {
            VECTOR_PUSH(&members[task->collective], recorder->seats[task->worker].rank->place.rank);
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
    return names_intern_text(names, work_span_name(task->work.kind));
}

static void record_task(struct recorder *recorder, const struct task *task, int64_t start_ns,
                        uint32_t partner)
{
    const struct task_graph *graph = recorder->graph;
    const struct seat *seat = &recorder->seats[task->worker];
    struct detail *detail = seat->rank->detail;
    struct facts facts = FACTS_UNKNOWN;
    facts.work = task->work.kind != WORK_NONE ? task->work : WORK_UNKNOWN;
    facts.step = 0;
    facts.extra = names_carry(&detail->names, &graph->names, task->extra);
    if (task->operation != NAME_EMPTY) {
        facts.operation = names_carry(&detail->names, &graph->names, task->operation);
        facts.bytes = task->bytes;
        facts.group = carry_group(recorder, seat->rank, recorder->group_of[task->collective]);
    }
    if (partner != TASK_NONE) {
        facts.peer = recorder->seats[graph->tasks.at[partner].worker].rank->place.rank;
    }
    const struct span span = {
        .start_ns = start_ns,
        .end_ns = start_ns + task->duration_ns,
        .record = RECORD_NONE,
        .name = name_task(graph, task, &detail->names),
        .facts = detail_add_facts(detail, &facts),
        .role = task->operation != NAME_EMPTY ? ROLE_COMMUNICATION : ROLE_PLAIN,
    };
    VECTOR_PUSH(&detail->tracks.at[seat->track].spans, span);
}

static void place_pipeline(const struct recorder *recorder)
{
    const struct task_graph *graph = recorder->graph;
    int32_t chunks = 1;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const int32_t chunk = graph->tasks.at[i].work.chunk;
        chunks = chunk < chunks ? chunks : chunk + 1;
    }
    for (size_t i = 0; i < graph->workers.count; i++) {
        struct rank *rank = recorder->seats[i].rank;
        rank->place.pp_rank = (int32_t)i;
        rank->place.dp_rank = 0;
        rank->world_size = rank->pp_size = (int32_t)graph->workers.count;
        rank->chunks = chunks;
    }
}

void record_graph(const struct task_graph *graph, const int64_t *start_ns, const uint32_t *partners,
                  bool pipeline, const char *file, struct recording *recording)
{
    const size_t first_rank = recording->ranks.count;
    struct recorder recorder = {.graph = graph};
    recorder.seats = memory_alloc(graph->workers.count, sizeof *recorder.seats);
    seat_workers(&recorder, file, recording);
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
    free(recorder.seats);
}
