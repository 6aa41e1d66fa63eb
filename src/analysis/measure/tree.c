#include "analysis/measure/tree.h"

#include "analysis/measure/measure.h"
#include "analysis/measure/totals.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/span_name.h"

#include <string.h>

/* The node above the roots, and what stands for a span whose node is not known yet. */
#define TOP 0
#define NO_NODE UINT32_MAX

/* A branch with less of the whole than this would bury the rest for a reader. */
#define LEAST_SHARE_SHOWN 0.005

/* The parent itself, once the tree is full. Roots get a last share of the room, so that time is
 * hardly ever left without a name. */
static uint32_t ensure_child(struct tree *tree, uint32_t parent, name_id name)
{
    const size_t known = map_get(&tree->children, map_key(parent, name));
    if (known != MAP_ABSENT) {
        return (uint32_t)known;
    }
    const int32_t depth = tree->nodes.at[parent].depth + 1;
    const size_t room = parent == TOP ? TREE_MOST_NODES : TREE_MOST_NODES / 10 * 9;
    if (tree->nodes.count >= room || depth == TREE_MOST_DEPTH) {
        tree->is_cut = true;
        return parent;
    }
    map_put(&tree->children, map_key(parent, name), tree->nodes.count);
    VECTOR_PUSH(&tree->nodes, (struct tree_node){.parent = parent, .name = name, .depth = depth});
    return (uint32_t)tree->nodes.count - 1;
}

static void add_to(int64_t *sum, int64_t added)
{
    *sum = quantity_add(*sum, added);
}

/* What is known of one span of the rank in hand. */
struct span_link {
    int64_t self_ns;
    uint32_t parent; /* index in its track, or NO_NODE */
    uint32_t node;
};

struct launch {
    uint32_t correlation;
    uint32_t track;
    uint32_t index;
    int64_t start_ns;
};

struct builder {
    struct tree *tree;
    const struct detail *detail;
    struct interval steps; /* the host's time in the chosen steps; stored time, as is the range */
    struct interval range;
    name_id *names;           /* in the tree, by the detail's; empty until needed */
    struct span_link **links; /* by track and span */
    bool has_python;
    VECTOR(struct launch) launches; /* by correlation, then time */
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
                    : totals_name_without_address(&builder->tree->names, text);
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
    uint32_t node = index != NO_NODE ? links[index].node : TOP;
    while (builder->path.count > 0) {
        index = builder->path.at[--builder->path.count];
        const struct span *span = &builder->detail->tracks.at[track].spans.at[index];
        if (!is_passed_over(builder, span)) {
            node = ensure_child(builder->tree, node, name_of(builder, span));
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

static bool is_on_device(const struct span *span)
{
    return span->role == ROLE_KERNEL || span->role == ROLE_DEVICE_MEMORY;
}

static bool reaches_into(const struct span *span, struct interval time)
{
    return span->start_ns < time.end_ns &&
           (span->end_ns > time.start_ns || span->start_ns >= time.start_ns);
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
        if (span->role == ROLE_LAUNCH && span->correlation != 0) {
            VECTOR_PUSH(&builder->launches,
                        (struct launch){span->correlation, (uint32_t)track, i, span->start_ns});
        }
        if (is_on_device(span) || !self_time_is_counted(span) || !reaches_into(span, chosen)) {
            continue;
        }
        const uint32_t above = node_of(builder, track, links[i].parent);
        const uint32_t own = node_of(builder, track, i);
        struct tree_node *node = &builder->tree->nodes.at[own];
        add_to(&node->self_ns, links[i].self_ns);
        if (own != above) {
            node->count++;
            add_to(&node->total_ns, interval_length(interval_clip(span_interval(span), chosen)));
        }
    }
}

static int compare_launches(const void *left, const void *right)
{
    const struct launch *a = left;
    const struct launch *b = right;
    return a->correlation != b->correlation ? COMPARE(a->correlation, b->correlation)
                                            : COMPARE(a->start_ns, b->start_ns);
}

/* Where recordings were joined an id can come again, so it is the last launch before the kernel. */
static const struct launch *find_launch(const struct builder *builder, const struct span *kernel)
{
    const struct launch wanted = {.correlation = kernel->correlation, .start_ns = kernel->start_ns};
    const struct launch *launches = builder->launches.at;
    size_t index = 0;
    BISECT(index, builder->launches.count, compare_launches(&launches[index], &wanted) <= 0);
    if (index > 0 && launches[index - 1].correlation == kernel->correlation) {
        index--;
    }
    return index < builder->launches.count && launches[index].correlation == kernel->correlation
               ? &launches[index]
               : NULL;
}

/* A kernel belongs to the step that launched it, and to a range for as long as it runs there. */
static void add_kernel(struct builder *builder, const struct span *kernel)
{
    struct tree *tree = builder->tree;
    const struct launch *launch = find_launch(builder, kernel);
    const int64_t launched_ns = launch != NULL ? launch->start_ns : kernel->start_ns;
    if (launched_ns < builder->steps.start_ns || launched_ns >= builder->steps.end_ns ||
        !reaches_into(kernel, builder->range)) {
        return;
    }
    const uint32_t above =
        launch != NULL
            ? node_of(builder, launch->track, launch->index)
            : ensure_child(tree, TOP, names_intern_text(&tree->names, "(launch not recorded)"));
    const uint32_t own = ensure_child(tree, above, name_of(builder, kernel));
    struct tree_node *node = &tree->nodes.at[own];
    add_to(&node->self_device_ns,
           interval_length(interval_clip(span_interval(kernel), builder->range)));
    node->count += own != above;
    node->on_device |= own != above;
}

/* From the first chosen step's start to that of the step after the last. */
static struct interval host_time_of_steps(const struct rank *rank, const struct scope *scope)
{
    struct interval time = INTERVAL_NOTHING;
    for (size_t i = 0; i < rank->steps.count; i++) {
        if (scope_has_step(scope, rank->steps.at[i].number)) {
            const int64_t start_ns = i > 0 ? rank->steps.at[i].extent.start_ns : INT64_MIN;
            const int64_t end_ns =
                i + 1 < rank->steps.count ? rank->steps.at[i + 1].extent.start_ns : INT64_MAX;
            time = interval_cover(time, (struct interval){start_ns, end_ns});
        }
    }
    return time;
}

static void add_detail(struct builder *builder)
{
    const struct detail *detail = builder->detail;
    builder->names = memory_alloc(names_count(&detail->names), sizeof *builder->names);
    builder->links = memory_alloc(detail->tracks.count, sizeof(struct span_link *));
    for (size_t t = 0; t < detail->tracks.count; t++) {
        for (size_t i = 0; i < detail->tracks.at[t].spans.count; i++) {
            builder->has_python |= detail->tracks.at[t].spans.at[i].role == ROLE_PYTHON;
        }
    }
    for (size_t t = 0; t < detail->tracks.count; t++) {
        add_host_spans(builder, t);
    }
    VECTOR_SORT(&builder->launches, compare_launches);
    for (size_t t = 0; t < detail->tracks.count; t++) {
        const struct spans *spans = &detail->tracks.at[t].spans;
        for (size_t i = 0; i < spans->count; i++) {
            if (is_on_device(&spans->at[i])) {
                add_kernel(builder, &spans->at[i]);
            }
        }
    }
    for (size_t t = 0; t < detail->tracks.count; t++) {
        free(builder->links[t]);
    }
    free(builder->links);
    free(builder->names);
    VECTOR_FREE(&builder->launches);
    VECTOR_FREE(&builder->path);
}

static void note_cut(const struct tree *tree, struct problems *notes)
{
    if (tree->is_cut) {
        problems_note(notes,
                      "the tree is cut at %s branches or %d levels; time beyond counts for the "
                      "last name that fits",
                      quantity_count(TREE_MOST_NODES).text, TREE_MOST_DEPTH);
    }
}

bool tree_build(struct tree *tree, const struct job *job, const struct question *question,
                int32_t rank_index, struct problems *notes, struct error *error)
{
    VECTOR_PUSH(&tree->nodes, (struct tree_node){.depth = -1});
    if (!measure_check_scope(job, &question->scope, error)) {
        return false;
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        if (rank_index != UNKNOWN && i != (size_t)rank_index) {
            continue;
        }
        if (progress_cancelled(question->progress)) {
            return error_set(error, "cancelled");
        }
        struct builder builder = {.tree = tree,
                                  .detail = job_acquire_detail(job, i, error),
                                  .steps = host_time_of_steps(rank, &question->scope),
                                  .range = job_stored_interval(job, rank, question->scope.range)};
        if (builder.detail == NULL) {
            return false;
        }
        add_detail(&builder);
        job_release_detail(job, i, builder.detail);
    }
    for (size_t i = tree->nodes.count - 1; i > TOP; i--) {
        struct tree_node *node = &tree->nodes.at[i];
        add_to(&node->device_ns, node->self_device_ns);
        add_to(&tree->nodes.at[node->parent].device_ns, node->device_ns);
        add_to(&tree->nodes.at[TOP].total_ns, node->parent == TOP ? node->total_ns : 0);
    }
    note_cut(tree, notes);
    return true;
}

void tree_free(struct tree *tree)
{
    names_free(&tree->names);
    VECTOR_FREE(&tree->nodes);
    map_free(&tree->children);
}

static void add_short_name(struct buffer *out, const struct tree *tree,
                           const struct tree_node *node)
{
    (node->on_device ? span_name_add_short : buffer_add_text)(out,
                                                              names_text(&tree->names, node->name));
}

bool tree_fold(const struct tree *tree, size_t index, bool on_device, struct buffer *line)
{
    const struct tree_node *path[TREE_MOST_DEPTH];
    const struct tree_node *leaf = &tree->nodes.at[index];
    const int64_t own_ns = on_device ? leaf->self_device_ns : leaf->self_ns;
    if (index == TOP || own_ns <= 0) {
        return false;
    }
    size_t count = 0;
    for (; index != TOP; index = tree->nodes.at[index].parent) {
        path[count++] = &tree->nodes.at[index];
    }
    while (count-- > 0) {
        size_t at = line->length;
        add_short_name(line, tree, path[count]);
        for (; at < line->length; at++) {
            if (line->bytes[at] == ';') {
                line->bytes[at] = ':';
            }
        }
        buffer_add_char(line, count > 0 ? ';' : ' ');
    }
    buffer_format(line, "%lld", (long long)own_ns);
    return true;
}

/* A node's place among its parent's children. */
struct branch {
    uint32_t parent;
    uint32_t node;
    int64_t weight_ns;
};

struct branches {
    VECTOR_FIELDS(struct branch);
};

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = left;
    const struct branch *b = right;
    return a->parent != b->parent ? COMPARE(a->parent, b->parent)
                                  : COMPARE(b->weight_ns, a->weight_ns);
}

static int64_t weight_of(const struct tree_node *node, struct tree_request request)
{
    const int64_t device_ns = request.bottom_up ? node->self_device_ns : node->device_ns;
    const int64_t host_ns = request.bottom_up ? node->self_ns : node->total_ns;
    return request.by_device ? device_ns : quantity_max(host_ns, device_ns);
}

/* Every node but the top, heaviest first: in all, or among each parent's children. */
static struct branches sort_branches(const struct tree *tree, struct tree_request request,
                                     bool by_parent)
{
    struct branches branches = {0};
    for (uint32_t i = TOP + 1; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.at[i];
        VECTOR_PUSH(&branches,
                    (struct branch){by_parent ? node->parent : TOP, i, weight_of(node, request)});
    }
    VECTOR_SORT(&branches, compare_branches);
    return branches;
}

/* Adds a node's figures to its name as a root, and to each of its callers in turn below that. */
static void add_callers(struct tree *inverted, const struct tree *tree, uint32_t index)
{
    const struct tree_node *nodes = tree->nodes.at;
    const struct tree_node *own = &nodes[index];
    bool recurses = false;
    for (uint32_t at = own->parent; at != TOP; at = nodes[at].parent) {
        recurses |= nodes[at].name == own->name;
    }
    for (uint32_t at = index, below = TOP; at != TOP; at = nodes[at].parent) {
        const uint32_t caller = ensure_child(inverted, below, nodes[at].name);
        if (caller == below) {
            return;
        }
        struct tree_node *node = &inverted->nodes.at[below = caller];
        node->on_device = nodes[at].on_device;
        node->count += own->count;
        add_to(&node->self_ns, own->self_ns);
        add_to(&node->self_device_ns, own->self_device_ns);
        add_to(&node->total_ns, recurses ? 0 : own->total_ns);
        add_to(&node->device_ns, recurses ? 0 : own->device_ns);
    }
}

/* The heaviest go first, so that a limit cuts what matters least. */
static void invert(struct tree *tree, struct tree_request request)
{
    struct tree inverted = {.names = tree->names};
    VECTOR_PUSH(&inverted.nodes, tree->nodes.at[TOP]);
    struct branches branches = sort_branches(tree, request, false);
    for (size_t i = 0; i < branches.count; i++) {
        add_callers(&inverted, tree, branches.at[i].node);
    }
    VECTOR_FREE(&branches);
    tree->names = (struct names){0};
    tree_free(tree);
    *tree = inverted;
}

struct lister {
    const struct tree *tree;
    struct tree_request request;
    struct branches branches;
    struct table *whole;
    struct table *shown;
    struct buffer text;
    size_t hidden;
};

static bool is_heavy(const struct lister *lister, uint32_t index)
{
    const struct tree_node *top = &lister->tree->nodes.at[TOP];
    const struct tree_node *node = &lister->tree->nodes.at[index];
    const bool own = lister->request.bottom_up;
    const double host_ns = (double)(own ? node->self_ns : node->total_ns);
    const double device_ns = (double)(own ? node->self_device_ns : node->device_ns);
    return device_ns > LEAST_SHARE_SHOWN * (double)top->device_ns ||
           (!lister->request.by_device && host_ns >= LEAST_SHARE_SHOWN * (double)top->total_ns);
}

static void list_node(struct lister *lister, const struct tree_node *node, size_t indent,
                      bool branches)
{
    const char *name = names_text(&lister->tree->names, node->name);
    const struct row_target target = {lister->request.rank_index, INTERVAL_NOTHING, name};
    struct cell cells[] = {cell_integer(node->depth),   cell_text(name),
                           cell_integer(node->count),   cell_integer(node->total_ns),
                           cell_integer(node->self_ns), cell_integer(node->device_ns)};
    table_add_row(lister->whole, cells, &target);
    if (indent == 0) {
        lister->hidden++;
        return;
    }
    buffer_cut(&lister->text, 0);
    buffer_repeat(&lister->text, "  ", indent - 1);
    buffer_add_text(&lister->text, branches ? "+ " : "  ");
    add_short_name(&lister->text, lister->tree, node);
    cells[1] = cell_text(buffer_text(&lister->text));
    table_add_row(lister->shown, cells + 1, &target);
}

/* Stacks run a hundred frames deep, so only a fork indents. An indent of 0 hides the children from
 * people. The depth of the recursion is the tree's. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void list_children(struct lister *lister, uint32_t parent, size_t indent)
{
    const struct branch *branches = lister->branches.at;
    size_t first = 0;
    BISECT(first, lister->branches.count, branches[first].parent < parent);
    size_t end = first;
    size_t heavy = 0;
    for (; end < lister->branches.count && branches[end].parent == parent; end++) {
        heavy += is_heavy(lister, branches[end].node);
    }
    for (size_t i = first; i < end; i++) {
        const uint32_t child = branches[i].node;
        const size_t own =
            indent > 0 && is_heavy(lister, child) ? indent + (heavy > 1 && parent != TOP) : 0;
        list_node(lister, &lister->tree->nodes.at[child], own, heavy > 1 || parent == TOP);
        list_children(lister, child, own);
    }
}

static void say_tree(struct answer *answer, const struct job *job, const struct lister *lister)
{
    const struct tree_node *top = &lister->tree->nodes.at[TOP];
    const size_t ranks = lister->request.rank_index == UNKNOWN ? job->ranks.count : 1;
    answer_put(answer, "ranks", COLUMN_COUNT, cell_integer((int64_t)ranks));
    answer_put(answer, "total_ns", COLUMN_TIME, cell_integer(top->total_ns));
    answer_put(answer, "device_ns", COLUMN_TIME, cell_integer(top->device_ns));
    struct buffer line = {0};
    buffer_format(&line, "%s of spans on the threads of %s rank%s%s",
                  quantity_time(top->total_ns).text, quantity_count((int64_t)ranks).text,
                  text_plural(ranks), job->nature != JOB_MEASURED ? job_caveat(job) : "");
    if (top->device_ns > 0) {
        buffer_format(&line, ", and %s on the device", quantity_time(top->device_ns).text);
    }
    answer_say(answer, "%s", line.bytes);
    buffer_cut(&line, 0);
    buffer_format(&line, "%s the one above it; + begins a branch",
                  lister->request.bottom_up ? "each name calls" : "each name is called by");
    if (lister->hidden > 0) {
        buffer_format(&line, "; %s rows under %s of the time are left to --json and --csv",
                      quantity_count((int64_t)lister->hidden).text,
                      quantity_share(LEAST_SHARE_SHOWN).text);
    }
    answer_say(answer, "%s", line.bytes);
    buffer_free(&line);
}

bool tree_answer(const struct job *job, const struct question *question,
                 struct tree_request request, struct answer *answer, struct error *error)
{
    static const struct column columns[] = {
        {"depth", "depth", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"name", "name", COLUMN_TEXT, SHOWN_ALWAYS},
        {"count", "count", COLUMN_COUNT, SHOWN_ALWAYS},
        {"total_ns", "total", COLUMN_TIME, SHOWN_ALWAYS},
        {"self_ns", "self", COLUMN_TIME, SHOWN_ALWAYS},
        {"device_ns", "device", COLUMN_TIME, SHOWN_IF_USED},
    };
    struct tree tree = {0};
    const bool done =
        tree_build(&tree, job, question, request.rank_index, &answer->problems, error);
    if (done && request.bottom_up) {
        invert(&tree, request);
        note_cut(&tree, &answer->problems);
    }
    if (done) {
        struct lister lister = {
            .tree = &tree, .request = request, .branches = sort_branches(&tree, request, true)};
        lister.whole = answer_add_table(answer, "tree", NULL, columns, COUNT_OF(columns));
        lister.shown = answer_add_table(answer, "shown", NULL, columns + 1, COUNT_OF(columns) - 1);
        lister.whole->audience = TABLE_FOR_PROGRAMS;
        lister.shown->audience = TABLE_FOR_PEOPLE;
        list_children(&lister, TOP, 1);
        say_tree(answer, job, &lister);
        VECTOR_FREE(&lister.branches);
        buffer_free(&lister.text);
    }
    tree_free(&tree);
    return done;
}
