#include "io/json_writer.h"
#include "link/join.h"
#include "link/link.h"

#include <string.h>

/* The empty lists of an operator without arguments would only crowd the pane. */
static void write_if_any(struct json_writer *writer, const char *key, struct json list)
{
    if (json_type(json_element(list, 0)) != JSON_ABSENT) {
        json_write_copy(writer, key, list);
    }
}

static struct json describe(struct json_draft *draft, const struct nodes *nodes,
                            const struct node *node)
{
    struct json_writer *writer = json_draft_begin(draft);
    write_if_any(writer, "input shapes", node_inputs(node).shapes);
    write_if_any(writer, "input types", node_inputs(node).types);
    write_if_any(writer, "output shapes", node_outputs(node).shapes);
    write_if_any(writer, "output types", node_outputs(node).types);
    if (json_unquoted(node->fields[NODE_OP_SCHEMA]).length > 0) {
        json_write_copy(writer, "schema", node->fields[NODE_OP_SCHEMA]);
    }
    const uint32_t parent = nodes_find(nodes, node->parent);
    if (parent != NO_INDEX && nodes->list.at[parent].rf_id > 0) {
        json_write_text(writer, "parent node", nodes_name(nodes, parent));
    }
    return json_draft_end(draft);
}

/* Maps the offset of each linked span to what its node adds, as a name of `detail`. */
static bool describe_all(struct join *join, struct detail *detail, struct map *extras,
                         struct error *error)
{
    struct json_draft draft = {0};
    bool readable = true;
    for (size_t i = 0; readable && i < join->nodes.list.count; i++) {
        const struct host_operator *own = join_operator(join, i);
        struct json record;
        struct node node;
        if (own != NULL && (readable = nodes_recall(&join->nodes, i, &record, &node, error))) {
            const struct json extra = describe(&draft, &join->nodes, &node);
            map_put(extras, span_record(own->span),
                    names_intern(&detail->names, extra.bytes, extra.length));
        }
    }
    json_draft_free(&draft);
    return readable;
}

static void annotate_track(struct detail *detail, struct track *track, const struct map *extras,
                           struct map *made)
{
    for (size_t i = 0; i < track->spans.count; i++) {
        struct span *span = &track->spans.at[i];
        const size_t extra = map_get(extras, span_record(span));
        if (extra == MAP_ABSENT) {
            continue;
        }
        /* The same operator with the same shapes comes again and again, and shares its facts. */
        const uint64_t key = map_key(span_facts(span), (uint32_t)extra);
        if (map_get(made, key) == MAP_ABSENT) {
            struct facts facts = *detail_facts(detail, span);
            facts.extra = (name_id)extra;
            map_put(made, key, detail_add_facts(detail, &facts));
        }
        detail_set_facts(detail, span, (uint32_t)map_get(made, key));
    }
}

bool link_annotate(struct rank *rank, const char *trace_path, const char *kineto_path,
                   struct problems *problems, struct error *error)
{
    struct detail *detail = rank->detail;
    struct join join;
    struct map extras = {0};
    struct map made = {0};
    const struct link_inputs inputs = {.trace = trace_path, .kineto = kineto_path, .threads = 1};
    struct problems found = {0};
    const bool joined =
        join_files(&join, &inputs, &found, error) && describe_all(&join, detail, &extras, error);
    for (size_t t = 0; joined && t < detail->tracks.count; t++) {
        annotate_track(detail, &detail->tracks.at[t], &extras, &made);
    }
    /* Whoever read the rank has counted the Kineto trace's own problems. */
    for (size_t i = 0; i < found.list.count; i++) {
        const struct problem *problem = &found.list.at[i];
        if (problem->file != NULL && strcmp(problem->file, trace_path) == 0) {
            problems_add_copy(problems, problem);
        }
    }
    problems_free(&found);
    map_free(&extras);
    map_free(&made);
    join_free(&join);
    return joined;
}
