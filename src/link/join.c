#include "link/join.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "link/align.h"

#include <inttypes.h>
#include <string.h>

/* Ids that are out of step still meet the right name now and then, since names repeat. So ids are
 * believed only if at least this share of those found in both files do. */
#define BELIEVED_PERCENT 95

static bool stands_for_an_operator(const struct nodes *nodes, size_t index)
{
    const struct table_node *node = &nodes->list.at[index];
    return node->rf_id > 0 && !node->on_device && !kineto_is_step(nodes_name(nodes, index));
}

/* For each name of the Kineto trace, the same name among the nodes, or NAME_EMPTY. */
static name_id *translate_names(const struct join *join)
{
    const struct names *theirs = &join->kineto.rank->detail->names;
    name_id *ours = memory_alloc(names_count(theirs), sizeof *ours);
    struct buffer plain = {0};
    for (name_id name = 0; name < names_count(&join->nodes.names); name++) {
        /* Kineto writes slashes for backslashes. */
        buffer_cut(&plain, 0);
        for (const char *at = names_text(&join->nodes.names, name); *at != '\0'; at++) {
            buffer_add(&plain, *at == '\\' ? "/" : at, 1);
        }
        name_id found = NAME_EMPTY;
        if (names_find(theirs, names_text(&join->nodes.names, name), plain.length, &found) ||
            names_find(theirs, buffer_text(&plain), plain.length, &found)) {
            ours[found] = name;
        }
    }
    buffer_free(&plain);
    return ours;
}

static uint32_t *no_partners(size_t count)
{
    return memset(memory_alloc(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

/* Keeps `partners` if it joins more nodes than the best so far, and else frees it. */
static bool consider(struct join *join, uint32_t *partners, size_t joined, const char *method)
{
    if ((int64_t)joined <= join->linked_count) {
        free(partners);
        return false;
    }
    free(join->operators);
    join->operators = partners;
    join->linked_count = (int64_t)joined;
    join->method = method;
    return true;
}

static bool join_by_id(struct join *join, const name_id *names, bool external)
{
    const struct host_operator *operators = join->kineto.operators.at;
    struct map indices = {0};
    for (size_t i = join->kineto.operators.count; i-- > 0;) {
        const int64_t id =
            external ? operators[i].ids->external_id : operators[i].ids->record_function_id;
        if (id > 0) {
            map_put(&indices, (uint64_t)id, i);
        }
    }
    uint32_t *partners = no_partners(join->nodes.list.count);
    bool *taken = memory_alloc(join->kineto.operators.count, sizeof *taken);
    size_t found = 0;
    size_t joined = 0;
    for (size_t i = 0; i < join->nodes.list.count; i++) {
        const struct table_node *node = &join->nodes.list.at[i];
        const size_t index = map_get(&indices, (uint64_t)node->rf_id);
        if (index == MAP_ABSENT || taken[index] || !stands_for_an_operator(&join->nodes, i)) {
            continue;
        }
        found++;
        if (node->name != NAME_EMPTY && names[operators[index].span->name] == node->name) {
            partners[i] = (uint32_t)index;
            taken[index] = true;
            joined++;
        }
    }
    free(taken);
    map_free(&indices);
    return consider(join, partners, joined * 100 >= found * BELIEVED_PERCENT ? joined : 0,
                    external ? "external id" : "record-function id");
}

/* A name that only one side has cannot be joined, and would only put the two out of step. */
static void join_by_order(struct join *join, const name_id *names, struct problems *problems)
{
    bool *shared = memory_alloc(names_count(&join->nodes.names), sizeof *shared);
    struct entries operators = {0};
    for (uint32_t i = 0; i < join->kineto.operators.count; i++) {
        const struct host_operator *host = &join->kineto.operators.at[i];
        const name_id name = names[host->span->name];
        if (name != NAME_EMPTY) {
            shared[name] = true;
            VECTOR_PUSH(&operators,
                        (struct entry){host->track, host->span->start_ns, host->ids->event_index,
                                       host->ids->sequence_number, i, name});
        }
    }
    struct entries nodes = {0};
    for (uint32_t i = 0; i < join->nodes.list.count; i++) {
        const struct table_node *node = &join->nodes.list.at[i];
        if (shared[node->name] && stands_for_an_operator(&join->nodes, i)) {
            VECTOR_PUSH(&nodes,
                        (struct entry){node->tid, node->rf_id, 0, node->seq_id, i, node->name});
        }
    }
    uint32_t *partners = no_partners(join->nodes.list.count);
    const struct alignment alignment = align_threads(&nodes, &operators, partners);
    /* Any two PyTorch programs have a few runs of names in common. */
    const bool believed = (int64_t)alignment.joined * 2 >
                          quantity_min(join->operator_count, (int64_t)join->kineto.operators.count);
    if (consider(join, partners, believed ? alignment.joined : 0, "order") && alignment.ambiguous) {
        problems_note(problems, "an execution trace fits several iterations of its Kineto trace "
                                "equally well, and has the times of the first");
    }
    VECTOR_FREE(&nodes);
    VECTOR_FREE(&operators);
    free(shared);
}

/* The list of process groups is written before the profiler starts, so it need not have a time. */
static bool needs_an_operator(const struct nodes *nodes, size_t index)
{
    return stands_for_an_operator(nodes, index) &&
           strcmp(nodes_name(nodes, index), TRACE_GROUPS_NODE) != 0;
}

static void settle(struct join *join, struct problems *problems)
{
    for (uint32_t i = 0; i < join->nodes.list.count; i++) {
        const bool needed = needs_an_operator(&join->nodes, i);
        if (join->operators[i] != NO_INDEX) {
            join->kineto.operators.at[join->operators[i]].node = i;
            join->operator_count += !needed;
        } else if (needed) {
            problems_add(problems, PROBLEM_UNLINKED_NODE, join->nodes.file,
                         join->nodes.list.at[i].offset, 1, "%.200s has no operator in %s",
                         nodes_name(&join->nodes, i), join->kineto.file);
        }
    }
}

/* Ranks run the same program, so one rank's nodes fit another's operators all too well. */
static void check_process(const struct join *join, struct problems *problems)
{
    const struct kineto *kineto = &join->kineto;
    const char *theirs =
        kineto_text(kineto, kineto->rank->detail->tracks.at[kineto->operators.at[0].track].process);
    int64_t our_pid = 0;
    int64_t their_pid = 0;
    if (json_integer(nodes_member(&join->nodes, "pid"), &our_pid) &&
        quantity_parse_integer(theirs, strlen(theirs), &their_pid) && our_pid != their_pid) {
        problems_note(problems,
                      "%s is of process %" PRId64 " but %s of process %" PRId64
                      ", so they may be of different ranks or runs",
                      join->nodes.file, our_pid, kineto->file, their_pid);
    }
}

bool join_files(struct join *join, const struct link_inputs *inputs, struct problems *problems,
                struct error *error)
{
    *join = (struct join){0};
    if (!nodes_load(&join->nodes, inputs->trace, inputs->progress, problems, error) ||
        !kineto_load(&join->kineto, inputs, problems, error)) {
        return false;
    }
    for (size_t i = 0; i < join->nodes.list.count; i++) {
        join->operator_count += needs_an_operator(&join->nodes, i);
    }
    name_id *names = translate_names(join);
    if (!join_by_id(join, names, false)) {
        join_by_id(join, names, true);
        if (join->linked_count < join->operator_count) {
            join_by_order(join, names, problems);
        }
    }
    free(names);
    if (join->operators == NULL) {
        return error_set(error,
                         "%s: its operators are not those of %s, by id or by order; both must be "
                         "recorded by the same rank over the same steps",
                         inputs->trace, inputs->kineto);
    }
    settle(join, problems);
    check_process(join, problems);
    return true;
}

void join_free(struct join *join)
{
    nodes_free(&join->nodes);
    kineto_free(&join->kineto);
    free(join->operators);
}
