#include "formats/schedules/task_values.h"

#include "base/map.h"
#include "base/memory.h"

enum { MOST_QUOTED_BYTES = 100 };

struct value {
    uint32_t maker; /* the first, or the quickest of the first one's collective */
    uint32_t rival; /* a maker outside that collective */
    uint32_t maker_count;
    bool has_rival;
};

void task_values_add(struct task_values *values, enum value_use use, const char *name,
                     uint32_t task)
{
    const name_id value = names_intern_text(&values->names, name);
    VECTOR_PUSH(&values->mentions, (struct value_mention){value, task, use});
}

static void add_maker(struct value *value, const struct task_graph *graph, uint32_t maker)
{
    if (value->maker_count++ == 0 || value->maker == maker) {
        value->maker = maker;
        return;
    }
    const struct task *first = &graph->tasks.at[value->maker];
    const struct task *task = &graph->tasks.at[maker];
    if (task->collective == NAME_EMPTY || task->collective != first->collective) {
        value->rival = maker;
        value->has_rival = true;
    } else if (task->duration_ns < first->duration_ns) {
        value->maker = maker;
    }
}

static bool explain(const struct task_graph *graph, uint32_t task, const char *name,
                    const struct value *value, struct error *error)
{
    struct buffer text = {0};
    graph_name_task(graph, task, &text);
    buffer_format(&text, " needs \"%.*s\", which ", MOST_QUOTED_BYTES, name);
    if (value->maker_count == 0) {
        buffer_add_text(&text, "no task makes");
    } else {
        buffer_add_text(&text, "both ");
        graph_name_task(graph, value->maker, &text);
        buffer_add_text(&text, " and ");
        graph_name_task(graph, value->rival, &text);
        buffer_add_text(&text, " make; give each output its own name");
    }
    error_format(error, "%s", buffer_text(&text));
    buffer_free(&text);
    return false;
}

bool task_values_link(const struct task_values *values, struct task_graph *graph,
                      struct error *error)
{
    struct value *by_name = memory_alloc(names_count(&values->names), sizeof *by_name);
    struct map at_hand = {0}; /* the values with several makers that each worker has made so far */
    for (size_t i = 0; i < values->mentions.count; i++) {
        const struct value_mention *mention = &values->mentions.at[i];
        if (mention->use == VALUE_OUTPUT) {
            add_maker(&by_name[mention->value], graph, mention->task);
        }
    }
    bool sound = true;
    for (size_t i = 0; sound && i < values->mentions.count; i++) {
        const struct value_mention *mention = &values->mentions.at[i];
        const struct value *value = &by_name[mention->value];
        const uint64_t key = map_key(graph->tasks.at[mention->task].worker, mention->value);
        if (mention->use == VALUE_OUTPUT) {
            if (value->maker_count > 1) {
                map_put(&at_hand, key, mention->task);
            }
        } else if (map_get(&at_hand, key) != MAP_ABSENT) {
            continue;
        } else if (value->maker_count == 0 || value->has_rival) {
            sound = explain(graph, mention->task, names_text(&values->names, mention->value), value,
                            error);
        } else {
            VECTOR_PUSH(&graph->edges, (struct task_edge){value->maker, mention->task, 0});
        }
    }
    map_free(&at_hand);
    free(by_name);
    return sound;
}

void task_values_free(struct task_values *values)
{
    names_free(&values->names);
    VECTOR_FREE(&values->mentions);
}
