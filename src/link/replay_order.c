#include "link/replay_order.h"

#include "base/memory.h"
#include "base/text.h"

/* A node by the thread or stream that it ran on. */
struct placed {
    int64_t lane;
    int64_t start_ns;
    uint32_t node;
};

struct placings {
    VECTOR_FIELDS(struct placed);
};

bool replay_runs_beside(const char *name)
{
    return text_starts_with(name, "gloo:");
}

struct replay_node *replay_read(struct nodes *nodes, struct error *error)
{
    struct replay_node *replay = memory_alloc(nodes->list.count, sizeof *replay);
    for (size_t i = 0; i < nodes->list.count; i++) {
        struct json record;
        struct node node;
        if (!nodes_recall(nodes, i, &record, &node, error)) {
            free(replay);
            return NULL;
        }
        const uint32_t parent = nodes_find(nodes, node.parent);
        const char *group = json_text(node.fields[NODE_PG_NAME], &nodes->scratch);
        replay[i] = (struct replay_node){
            .time = INTERVAL_NOTHING,
            .stream = node_number(&node, NODE_STREAM),
            .parent = parent != i ? parent : NO_INDEX,
            .thread_dep = nodes_find(nodes, node_number(&node, NODE_INTER_THREAD_DEP)),
            .peer = node_peer(&node),
            .group = names_intern_text(&nodes->names, group)};
        node_time(&node, &replay[i].time);
    }
    return replay;
}

static void depend(struct dependencies *dependencies, uint32_t node, size_t on)
{
    if (on < NO_INDEX && on != node) {
        VECTOR_PUSH(dependencies, (struct dependency){node, (uint32_t)on});
    }
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed *a = left;
    const struct placed *b = right;
    return a->lane != b->lane ? COMPARE(a->lane, b->lane) : COMPARE(a->start_ns, b->start_ns);
}

/* The first node on `lane` that starts at or after `time_ns`, or NO_INDEX. */
static uint32_t first_after(const struct placings *placings, int64_t lane, int64_t time_ns)
{
    const struct placed wanted = {lane, time_ns, NO_INDEX};
    size_t index = 0;
    BISECT(index, placings->count, compare_placed(&placings->at[index], &wanted) < 0);
    return index < placings->count && placings->at[index].lane == lane ? placings->at[index].node
                                                                       : NO_INDEX;
}

/* Nodes take their exclusive time, so a thread is a chain, in the order in which they began. */
static void chain_threads(const struct nodes *nodes, const struct replay_node *replay,
                          struct dependencies *dependencies)
{
    struct map last = {0};
    struct placings chained = {0};
    VECTOR(uint32_t) awaited = {0};
    for (uint32_t i = 0; i < nodes->list.count; i++) {
        const struct table_node *node = &nodes->list.at[i];
        if (node->on_device) {
            continue;
        }
        const bool timed = replay[i].time.start_ns <= replay[i].time.end_ns;
        depend(dependencies, i, map_get(&last, (uint64_t)node->tid));
        depend(dependencies, i, replay[i].thread_dep);
        if (!replay_runs_beside(nodes_name(nodes, i))) {
            map_put(&last, (uint64_t)node->tid, i);
            if (timed) {
                VECTOR_PUSH(&chained, (struct placed){node->tid, replay[i].time.start_ns, i});
            }
        } else if (timed && !text_starts_with(nodes_name(nodes, i), "gloo:send")) {
            VECTOR_PUSH(&awaited, i);
        }
    }
    /* No event marks the wait for gloo, but what starts once the data is there may need it. */
    VECTOR_SORT(&chained, compare_placed);
    for (size_t i = 0; i < awaited.count; i++) {
        const uint32_t node = awaited.at[i];
        const uint32_t next =
            first_after(&chained, nodes->list.at[node].tid, replay[node].time.end_ns);
        if (next != NO_INDEX && next > node) {
            depend(dependencies, next, node);
        }
    }
    VECTOR_FREE(&awaited);
    VECTOR_FREE(&chained);
    map_free(&last);
}

static void chain_streams(const struct nodes *nodes, const struct replay_node *replay,
                          struct dependencies *dependencies)
{
    struct placings device = {0};
    for (uint32_t i = 0; i < nodes->list.count; i++) {
        if (nodes->list.at[i].on_device) {
            depend(dependencies, i, replay[i].parent);
            VECTOR_PUSH(&device, (struct placed){replay[i].stream, replay[i].time.start_ns, i});
        }
    }
    VECTOR_SORT(&device, compare_placed);
    for (size_t i = 1; i < device.count; i++) {
        if (device.at[i].lane == device.at[i - 1].lane) {
            depend(dependencies, device.at[i].node, device.at[i - 1].node);
        }
    }
    VECTOR_FREE(&device);
}

struct dependencies replay_dependencies(const struct nodes *nodes, const struct replay_node *replay)
{
    struct dependencies dependencies = {0};
    chain_threads(nodes, replay, &dependencies);
    chain_streams(nodes, replay, &dependencies);
    uint32_t *positions = dependencies_order(&dependencies, nodes->list.count);
    size_t kept = 0;
    for (size_t i = 0; i < dependencies.count; i++) {
        const struct dependency dependency = dependencies.at[i];
        if (positions[dependency.on] < positions[dependency.node]) {
            dependencies.at[kept++] = dependency;
        } else {
            problems_add(nodes->problems, PROBLEM_REPAIRED_RECORD, nodes->file,
                         nodes->list.at[dependency.node].offset, 1,
                         "%.200s waits for %.200s in a cycle, so that dependency is left out",
                         nodes_name(nodes, dependency.node), nodes_name(nodes, dependency.on));
        }
    }
    dependencies.count = kept;
    free(positions);
    return dependencies;
}
