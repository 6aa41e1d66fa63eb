#include "model/call_tree.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "model/self_time.h"
#include "model/span_name.h"

#include <string.h>

/* Stands for a span whose node is not known yet. */
#define NO_NODE UINT32_MAX

struct call_tree call_tree_new(void)
{
    struct call_tree tree = {0};
    VECTOR_PUSH(&tree.nodes, (struct tree_node){.depth = -1});
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    names_free(&tree->names);
    VECTOR_FREE(&tree->nodes);
    map_free(&tree->children);
}

/* Roots get a last share of the room, so that time is hardly ever left without a name. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, name_id name)
{
    const size_t known = map_get(&tree->children, map_key(parent, name));
    if (known != MAP_ABSENT) {
        return (uint32_t)known;
    }
    const int32_t depth = tree->nodes.at[parent].depth + 1;
    const size_t room = parent == TREE_TOP ? TREE_MOST_NODES : TREE_MOST_NODES / 10 * 9;
    if (tree->nodes.count >= room || depth == TREE_MOST_DEPTH) {
        tree->nodes.is_cut = true;
        return parent;
    }
    map_put(&tree->children, map_key(parent, name), tree->nodes.count);
    VECTOR_PUSH(&tree->nodes, (struct tree_node){.parent = parent, .name = name, .depth = depth});
    return (uint32_t)tree->nodes.count - 1;
}

/* What is known of one span of the rank in hand. */
struct span_link {
    int64_t self_ns;
    uint32_t parent; /* index in its track, or NO_NODE */
    uint32_t node;
};

struct launch_span {
    uint32_t correlation;
    uint32_t track;
    uint32_t index;
    int64_t start_ns;
};

struct builder {
    struct call_tree *tree;
    const struct detail *detail;
    struct interval steps; /* the host's time in the chosen steps; stored time, as is the range */
    struct interval range;
    name_id *names;           /* in the tree, by the detail's; empty until needed */
    struct span_link **links; /* by track and span */
    bool has_python;
    VECTOR(struct launch_span) launches; /* by correlation, then time */
    VECTOR(uint32_t) path;
};

/* Step markers lose their numbers, so that the steps add up. */
static name_id name_of(struct builder *builder, const struct span *span)
{
    name_id *name = &builder->names[span->name];
    if (*name == NAME_EMPTY) {
        const char *text = names_text(&builder->detail->names, span->name);
        size_t length = strlen(text);
        while (length > 1 && strchr("0123456789#_ ", text[length - 1]) != NULL) {
            length--;
        }
        *name = span->span_class == CLASS_STEP
                    ? names_intern(&builder->tree->names, text, length)
                    : span_name_intern_alike(&builder->tree->names, text);
    }
    return *name;
}

/* Among Python frames, the first step's marker lies elsewhere than the others, and would split the
 * tree in two. */
static bool is_passed_over(const struct builder *builder, const struct span *span)
{
    return !self_time_is_counted(span) || (span->span_class == CLASS_STEP && builder->has_python);
}

/* Nodes are made only when needed, since most spans may lie outside what was chosen. */
static uint32_t node_of(struct builder *builder, size_t track, uint32_t index)
{
    struct span_link *links = builder->links[track];
    for (; index != NO_NODE && links[index].node == NO_NODE; index = links[index].parent) {
        VECTOR_PUSH(&builder->path, index);
    }
    uint32_t node = index != NO_NODE ? links[index].node : TREE_TOP;
    while (builder->path.count > 0) {
        index = builder->path.at[--builder->path.count];
        const struct span *span = &builder->detail->tracks.at[track].spans.at[index];
        if (!is_passed_over(builder, span)) {
            node = call_tree_child(builder->tree, node, name_of(builder, span));
        }
        links[index].node = node;
    }
    return node;
}

static void link_span(void *context, size_t index, struct nesting nesting)
{
    struct span_link *link = (struct span_link *)context + index;
    link->self_ns = nesting.self_ns;
    link->parent = nesting.parent != NESTING_NO_PARENT ? (uint32_t)nesting.parent : NO_NODE;
}

static void add_host_spans(struct builder *builder, size_t track)
{
    const struct spans *spans = &builder->detail->tracks.at[track].spans;
    const struct interval chosen = interval_clip(builder->steps, builder->range);
    struct span_link *links = builder->links[track] = memory_alloc(spans->count, sizeof *links);
    for (size_t i = 0; i < spans->count; i++) {
        links[i] = (struct span_link){0, NO_NODE, NO_NODE};
    }
    self_time_walk(&builder->detail->tracks.at[track], chosen, link_span, links);
    for (uint32_t i = 0; i < spans->count; i++) {
        const struct span *span = &spans->at[i];
        if (span_may_launch(span)) {
            VECTOR_PUSH(
                &builder->launches,
                (struct launch_span){span_correlation(span), (uint32_t)track, i, span->start_ns});
        }
        if (span_is_on_device(span) || !self_time_is_counted(span) ||
            !span_reaches_into(span, chosen)) {
            continue;
        }
        const uint32_t above = node_of(builder, track, links[i].parent);
        const uint32_t own = node_of(builder, track, i);
        struct tree_node *node = &builder->tree->nodes.at[own];
        quantity_add_to(&node->self_ns, links[i].self_ns);
        if (own != above) {
            node->count++;
            quantity_add_to(&node->total_ns,
                            interval_length(interval_clip(span_interval(span), chosen)));
        }
    }
}

static int compare_launches(const void *left, const void *right)
{
    const struct launch_span *a = left;
    const struct launch_span *b = right;
    return a->correlation != b->correlation ? COMPARE(a->correlation, b->correlation)
                                            : COMPARE(a->start_ns, b->start_ns);
}

/* Where recordings were joined an id can come again, so it is the last launch before the kernel. */
static const struct launch_span *find_launch(const struct builder *builder,
                                             const struct span *kernel)
{
    const struct launch_span wanted = {.correlation = span_correlation(kernel),
                                       .start_ns = kernel->start_ns};
    const struct launch_span *launches = builder->launches.at;
    size_t index = 0;
    BISECT(index, builder->launches.count, compare_launches(&launches[index], &wanted) <= 0);
    if (index > 0 && launches[index - 1].correlation == span_correlation(kernel)) {
        index--;
    }
    return index < builder->launches.count &&
                   launches[index].correlation == span_correlation(kernel)
               ? &launches[index]
               : NULL;
}

/* A kernel belongs to the step that launched it, and to a range for as long as it runs there. */
static void add_kernel(struct builder *builder, const struct span *kernel)
{
    struct call_tree *tree = builder->tree;
    const struct launch_span *launch = find_launch(builder, kernel);
    const int64_t launched_ns = launch != NULL ? launch->start_ns : kernel->start_ns;
    if (launched_ns < builder->steps.start_ns || launched_ns >= builder->steps.end_ns ||
        !span_reaches_into(kernel, builder->range)) {
        return;
    }
    const uint32_t above =
        launch != NULL ? node_of(builder, launch->track, launch->index)
                       : call_tree_child(tree, TREE_TOP,
                                         names_intern_text(&tree->names, "(launch not recorded)"));
    const uint32_t own = call_tree_child(tree, above, name_of(builder, kernel));
    struct tree_node *node = &tree->nodes.at[own];
    quantity_add_to(&node->self_device_ns,
                    interval_length(interval_clip(span_interval(kernel), builder->range)));
    node->count += own != above;
    node->on_device |= own != above;
}

void call_tree_add_spans(struct call_tree *tree, const struct detail *detail, struct interval steps,
                         struct interval range)
{
    struct builder builder = {.tree = tree, .detail = detail, .steps = steps, .range = range};
    builder.names = memory_alloc(names_count(&detail->names), sizeof *builder.names);
    builder.links = memory_alloc(detail->tracks.count, sizeof(struct span_link *));
    for (size_t t = 0; t < detail->tracks.count; t++) {
        for (size_t i = 0; i < detail->tracks.at[t].spans.count; i++) {
            builder.has_python |= detail->tracks.at[t].spans.at[i].role == ROLE_PYTHON;
        }
    }
    for (size_t t = 0; t < detail->tracks.count; t++) {
        add_host_spans(&builder, t);
    }
    VECTOR_SORT(&builder.launches, compare_launches);
    for (size_t t = 0; t < detail->tracks.count; t++) {
        const struct spans *spans = &detail->tracks.at[t].spans;
        for (size_t i = 0; i < spans->count; i++) {
            if (span_is_on_device(&spans->at[i])) {
                add_kernel(&builder, &spans->at[i]);
            }
        }
    }
    for (size_t t = 0; t < detail->tracks.count; t++) {
        free(builder.links[t]);
    }
    free(builder.links);
    free(builder.names);
    VECTOR_FREE(&builder.launches);
    VECTOR_FREE(&builder.path);
}

void call_tree_add_nodes(struct call_tree *tree, const struct tree_nodes *nodes,
                         const struct names *names)
{
    uint32_t *indices = memory_alloc(nodes->count, sizeof *indices);
    for (size_t i = TREE_TOP + 1; i < nodes->count; i++) {
        const struct tree_node *added = &nodes->at[i];
        const uint32_t above = indices[added->parent];
        indices[i] = call_tree_child(tree, above, names_carry(&tree->names, names, added->name));
        struct tree_node *node = &tree->nodes.at[indices[i]];
        quantity_add_to(&node->self_ns, added->self_ns);
        quantity_add_to(&node->self_device_ns, added->self_device_ns);
        if (indices[i] != above) {
            quantity_add_to(&node->count, added->count);
            quantity_add_to(&node->total_ns, added->total_ns);
            node->on_device |= added->on_device;
        }
    }
    tree->nodes.is_cut |= nodes->is_cut;
    free(indices);
}

void call_tree_append_nodes(struct tree_nodes *to, struct names *to_names,
                            const struct tree_nodes *from, const struct names *from_names)
{
    const uint32_t offset = to->count > 0 ? (uint32_t)to->count - 1 : 0;
    for (size_t i = to->count > 0 ? TREE_TOP + 1 : TREE_TOP; i < from->count; i++) {
        struct tree_node node = from->at[i];
        node.parent += node.parent != TREE_TOP ? offset : 0;
        node.name = names_carry(to_names, from_names, node.name);
        VECTOR_PUSH(to, node);
    }
    to->is_cut |= from->is_cut;
}
