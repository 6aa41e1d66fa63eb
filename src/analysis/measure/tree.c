#include "analysis/measure/tree.h"

#include "analysis/measure/measure.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/span_name.h"

#include <string.h>

/* A branch with less of the whole than this would bury the rest for a reader. */
#define LEAST_SHARE_SHOWN 0.005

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

static void note_cut(const struct call_tree *tree, struct problems *notes)
{
    if (tree->nodes.is_cut) {
        problems_note(notes,
                      "the tree is cut at %s branches or %d levels; time beyond that is added to "
                      "the nearest caller",
                      quantity_count(TREE_MOST_NODES).text, TREE_MOST_DEPTH);
    }
}

bool tree_build(struct call_tree *tree, const struct job *job, const struct question *question,
                int32_t rank_index, struct problems *notes, struct error *error)
{
    *tree = call_tree_new();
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
        const struct interval steps = host_time_of_steps(rank, &question->scope);
        if (rank->tree.count > 0 && !scope_has_range(&question->scope) &&
            steps.start_ns == INT64_MIN && steps.end_ns == INT64_MAX) {
            call_tree_add_nodes(tree, &rank->tree, &rank->names);
            continue;
        }
        const struct detail *detail = job_acquire_detail(job, i, error);
        if (detail == NULL) {
            return false;
        }
        call_tree_add_spans(tree, detail, steps,
                            job_stored_interval(job, rank, question->scope.range));
        job_release_detail(job, i, detail);
    }
    for (size_t i = tree->nodes.count - 1; i > TREE_TOP; i--) {
        struct tree_node *node = &tree->nodes.at[i];
        quantity_add_to(&node->device_ns, node->self_device_ns);
        quantity_add_to(&tree->nodes.at[node->parent].device_ns, node->device_ns);
        quantity_add_to(&tree->nodes.at[TREE_TOP].total_ns,
                        node->parent == TREE_TOP ? node->total_ns : 0);
    }
    note_cut(tree, notes);
    return true;
}

static void add_short_name(struct buffer *out, const struct call_tree *tree,
                           const struct tree_node *node)
{
    (node->on_device ? span_name_add_short : buffer_add_text)(out,
                                                              names_text(&tree->names, node->name));
}

bool tree_fold(const struct call_tree *tree, size_t index, bool on_device, struct buffer *line)
{
    const struct tree_node *path[TREE_MOST_DEPTH];
    const struct tree_node *leaf = &tree->nodes.at[index];
    const int64_t own_ns = on_device ? leaf->self_device_ns : leaf->self_ns;
    if (index == TREE_TOP || own_ns <= 0) {
        return false;
    }
    size_t count = 0;
    for (; index != TREE_TOP; index = tree->nodes.at[index].parent) {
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
static struct branches sort_branches(const struct call_tree *tree, struct tree_request request,
                                     bool by_parent)
{
    struct branches branches = {0};
    for (uint32_t i = TREE_TOP + 1; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.at[i];
        VECTOR_PUSH(&branches, (struct branch){by_parent ? node->parent : TREE_TOP, i,
                                               weight_of(node, request)});
    }
    VECTOR_SORT(&branches, compare_branches);
    return branches;
}

/* Adds a node's figures to its name as a root, and to each of its callers in turn below that. */
static void add_callers(struct call_tree *inverted, const struct call_tree *tree, uint32_t index)
{
    const struct tree_node *nodes = tree->nodes.at;
    const struct tree_node *own = &nodes[index];
    bool recurses = false;
    for (uint32_t at = own->parent; at != TREE_TOP; at = nodes[at].parent) {
        recurses |= nodes[at].name == own->name;
    }
    for (uint32_t at = index, below = TREE_TOP; at != TREE_TOP; at = nodes[at].parent) {
        const uint32_t caller = call_tree_child(inverted, below, nodes[at].name);
        if (caller == below) {
            return;
        }
        struct tree_node *node = &inverted->nodes.at[below = caller];
        node->on_device = nodes[at].on_device;
        node->count += own->count;
        quantity_add_to(&node->self_ns, own->self_ns);
        quantity_add_to(&node->self_device_ns, own->self_device_ns);
        quantity_add_to(&node->total_ns, recurses ? 0 : own->total_ns);
        quantity_add_to(&node->device_ns, recurses ? 0 : own->device_ns);
    }
}

/* The heaviest go first, so that a limit cuts what matters least. */
static void invert(struct call_tree *tree, struct tree_request request)
{
    struct call_tree inverted = {.names = tree->names};
    VECTOR_PUSH(&inverted.nodes, tree->nodes.at[TREE_TOP]);
    struct branches branches = sort_branches(tree, request, false);
    for (size_t i = 0; i < branches.count; i++) {
        add_callers(&inverted, tree, branches.at[i].node);
    }
    VECTOR_FREE(&branches);
    tree->names = (struct names){0};
    call_tree_free(tree);
    *tree = inverted;
}

struct lister {
    const struct call_tree *tree;
    struct tree_request request;
    struct branches branches;
    struct table *whole;
    struct table *shown;
    struct buffer text;
    size_t hidden;
};

static bool is_heavy(const struct lister *lister, uint32_t index)
{
    const struct tree_node *top = &lister->tree->nodes.at[TREE_TOP];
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
            indent > 0 && is_heavy(lister, child) ? indent + (heavy > 1 && parent != TREE_TOP) : 0;
        list_node(lister, &lister->tree->nodes.at[child], own, heavy > 1 || parent == TREE_TOP);
        list_children(lister, child, own);
    }
}

static void say_tree(struct answer *answer, const struct job *job, const struct lister *lister)
{
    const struct tree_node *top = &lister->tree->nodes.at[TREE_TOP];
    const size_t ranks = lister->request.rank_index == UNKNOWN ? job->ranks.count : 1;
    answer_put(answer, "ranks", COLUMN_COUNT, cell_integer((int64_t)ranks));
    answer_put(answer, "total_ns", COLUMN_TIME, cell_integer(top->total_ns));
    answer_put(answer, "device_ns", COLUMN_TIME, cell_integer(top->device_ns));
    if (job_lacks_spans(job)) {
        answer_say(answer, JOB_SPANS_LEFT_OUT);
    }
    if (top->total_ns == 0 && top->device_ns == 0 && job_lacks_spans(job)) {
        return;
    }
    struct buffer line = {0};
    buffer_format(&line, "%s of spans on the threads of %s rank%s%s",
                  quantity_time(top->total_ns).text, quantity_count((int64_t)ranks).text,
                  text_plural(ranks), job->nature != JOB_MEASURED ? job_caveat(job) : "");
    if (top->device_ns > 0) {
        buffer_format(&line, ", and %s on the device", quantity_time(top->device_ns).text);
    }
    answer_say(answer, "%s", line.bytes);
    if (lister->request.by_device && top->device_ns == 0) {
        answer_say(answer, "no kernels were recorded here, so --device has nothing to show");
        buffer_free(&line);
        return;
    }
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
    struct call_tree tree = {0};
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
        list_children(&lister, TREE_TOP, 1);
        say_tree(answer, job, &lister);
        VECTOR_FREE(&lister.branches);
        buffer_free(&lister.text);
    }
    call_tree_free(&tree);
    return done;
}
