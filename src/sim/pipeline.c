#include "sim/pipeline.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/quantity.h"

enum { MOST_FAULTS_NAMED = 3, PAGE_MICROBATCHES = 16, BOOKMARKS = 16 };

#define ANY_REPLICA UINT32_MAX

/* One past the task that does each F, B and W of a few microbatches in a row; 0 for none.
 * Numbers may lie far apart, but work mostly visits them in order, and so stays on a page. */
struct page {
    uint32_t tasks[PAGE_MICROBATCHES][3];
};

/* A page that was looked up lately, which spares the maps. */
struct bookmark {
    uint64_t row_key;
    uint32_t page_number;
    uint32_t index_after; /* one past the page's index; 0 for none */
};

/* Finds the first task that does some work. Every maker is added before any is looked for. */
struct makers {
    struct map rows;         /* a number for each replica and stage */
    struct map page_indices; /* by row and microbatch */
    VECTOR(struct page) pages;
    struct bookmark bookmarks[BOOKMARKS];
    size_t repeats;
};

static struct work plain(enum work_kind kind, int32_t stage, int32_t microbatch)
{
    return (struct work){kind, stage, UNKNOWN, microbatch, UNKNOWN, UNKNOWN};
}

struct work_parts pipeline_parts(const struct work *work)
{
    if (work->kind == WORK_OVERLAPPED) {
        return (struct work_parts){
            {plain(WORK_FORWARD, work->stage, work->microbatch),
             plain(WORK_BACKWARD, work->backward_stage, work->backward_microbatch)},
            2};
    }
    const enum work_kind kind = work->kind == WORK_INPUT_GRAD ? WORK_BACKWARD : work->kind;
    return (struct work_parts){{plain(kind, work->stage, work->microbatch)}, 1};
}

struct work_parts pipeline_inputs(const struct work *work, int32_t stages)
{
    const struct work_parts parts = pipeline_parts(work);
    struct work_parts inputs = {.count = 0};
    for (size_t i = 0; i < parts.count; i++) {
        const int32_t stage = parts.at[i].stage;
        const int32_t microbatch = parts.at[i].microbatch;
        if (parts.at[i].kind == WORK_FORWARD && stage > 0) {
            inputs.at[inputs.count++] = plain(WORK_FORWARD, stage - 1, microbatch);
        } else if (parts.at[i].kind == WORK_WEIGHT_GRAD) {
            inputs.at[inputs.count++] = plain(WORK_BACKWARD, stage, microbatch);
        } else if (parts.at[i].kind == WORK_BACKWARD) {
            inputs.at[inputs.count++] = plain(WORK_FORWARD, stage, microbatch);
            if (stage < stages - 1) {
                inputs.at[inputs.count++] = plain(WORK_BACKWARD, stage + 1, microbatch);
            }
        }
    }
    return inputs;
}

bool pipeline_makes(const struct work *work, const struct work *wanted)
{
    const struct work_parts parts = pipeline_parts(work);
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.at[i].kind == wanted->kind && parts.at[i].stage == wanted->stage &&
            parts.at[i].microbatch == wanted->microbatch) {
            return true;
        }
    }
    return false;
}

static uint32_t page_number(const struct work *part)
{
    return (uint32_t)part->microbatch / PAGE_MICROBATCHES;
}

static uint32_t *entry_of(struct page *page, const struct work *part)
{
    const size_t column = part->kind == WORK_FORWARD ? 0 : part->kind == WORK_BACKWARD ? 1 : 2;
    return &page->tasks[(uint32_t)part->microbatch % PAGE_MICROBATCHES][column];
}

static size_t find_page(struct makers *makers, uint32_t replica, const struct work *wanted)
{
    size_t row = map_get(&makers->rows, map_key(replica, (uint32_t)wanted->stage));
    if (row == MAP_ABSENT) {
        row = map_get(&makers->rows, map_key(ANY_REPLICA, (uint32_t)wanted->stage));
    }
    return row != MAP_ABSENT
               ? map_get(&makers->page_indices, map_key((uint32_t)row, page_number(wanted)))
               : MAP_ABSENT;
}

static size_t ensure_page(struct makers *makers, uint32_t replica, const struct work *part)
{
    const size_t row = map_number(&makers->rows, map_key(replica, (uint32_t)part->stage));
    if (map_get(&makers->rows, map_key(ANY_REPLICA, (uint32_t)part->stage)) == MAP_ABSENT) {
        map_put(&makers->rows, map_key(ANY_REPLICA, (uint32_t)part->stage), row);
    }
    const size_t page =
        map_number(&makers->page_indices, map_key((uint32_t)row, page_number(part)));
    if (page == makers->pages.count) {
        VECTOR_PUSH(&makers->pages, (struct page){0});
    }
    return page;
}

/* NULL if `look_up`, which is one of the two above, finds no page. */
static inline uint32_t *
reach_entry(struct makers *makers, uint32_t replica, const struct work *part,
            size_t (*look_up)(struct makers *, uint32_t, const struct work *))
{
    const uint64_t row_key = map_key(replica, (uint32_t)part->stage);
    struct bookmark *mark =
        &makers->bookmarks[(2 * row_key + (part->kind == WORK_FORWARD)) % BOOKMARKS];
    if (mark->index_after == 0 || mark->row_key != row_key ||
        mark->page_number != page_number(part)) {
        *mark = (struct bookmark){row_key, page_number(part),
                                  (uint32_t)(look_up(makers, replica, part) + 1)};
    }
    return mark->index_after > 0 ? entry_of(&makers->pages.at[mark->index_after - 1], part) : NULL;
}

static size_t find_maker(struct makers *makers, uint32_t replica, const struct work *wanted)
{
    const uint32_t *entry = reach_entry(makers, replica, wanted, find_page);
    return entry != NULL && *entry > 0 ? *entry - 1 : MAP_ABSENT;
}

static void add_maker(struct makers *makers, uint32_t replica, const struct work *part,
                      uint32_t task)
{
    uint32_t *entry = reach_entry(makers, replica, part, ensure_page);
    if (*entry == 0) {
        *entry = task + 1;
    } else {
        makers->repeats++;
    }
}

static struct makers find_makers(const struct task_graph *graph, const uint32_t *replicas)
{
    struct makers makers = {0};
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        const struct work_parts parts = pipeline_parts(&task->work);
        for (size_t j = 0; j < parts.count; j++) {
            add_maker(&makers, replicas[task->worker], &parts.at[j], i);
        }
    }
    return makers;
}

static void makers_free(struct makers *makers)
{
    map_free(&makers->rows);
    map_free(&makers->page_indices);
    VECTOR_FREE(&makers->pages);
}

static size_t add_edges(struct task_graph *graph, struct makers *makers, int32_t stages,
                        const uint32_t *replicas)
{
    size_t missing = 0;
    VECTOR_RESERVE(&graph->edges, graph->tasks.count);
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        struct work_parts inputs = pipeline_inputs(&task->work, stages);
        /* The first stage has no input gradient to work out, so a trace may hold only its W. */
        if (task->work.kind == WORK_WEIGHT_GRAD && task->work.stage == 0 &&
            find_maker(makers, replicas[task->worker], &inputs.at[0]) == MAP_ABSENT) {
            inputs = pipeline_inputs(&inputs.at[0], stages);
        }
        for (size_t j = 0; j < inputs.count; j++) {
            const size_t maker = find_maker(makers, replicas[task->worker], &inputs.at[j]);
            missing += maker == MAP_ABSENT;
            /* What came earlier on the same worker is there already. */
            if (maker != MAP_ABSENT &&
                (maker > i || graph->tasks.at[maker].worker != task->worker)) {
                VECTOR_PUSH(&graph->edges, (struct task_edge){(uint32_t)maker, i, 0});
            }
        }
    }
    return missing;
}

size_t pipeline_link(struct task_graph *graph, int32_t stages, const uint32_t *replicas)
{
    struct makers makers = find_makers(graph, replicas);
    const size_t faults = add_edges(graph, &makers, stages, replicas) + makers.repeats;
    makers_free(&makers);
    return faults;
}

void pipeline_set_latency(struct task_graph *graph, int64_t latency_ns)
{
    for (size_t i = 0; i < graph->edges.count; i++) {
        struct task_edge *edge = &graph->edges.at[i];
        const bool crosses = graph->tasks.at[edge->from].worker != graph->tasks.at[edge->to].worker;
        edge->latency_ns = crosses ? latency_ns : 0;
    }
}

/* What is wrong with an order of work. */
struct faults {
    const struct task_graph *graph;
    struct buffer text;
    size_t count;
};

/* Counts a fault; true, with its task named, if the caller is to go on and describe it. */
static bool begin_fault(struct faults *faults, uint32_t task)
{
    if (++faults->count > MOST_FAULTS_NAMED) {
        return false;
    }
    buffer_add_text(&faults->text, faults->count > 1 ? "; " : "");
    graph_name_task(faults->graph, task, &faults->text);
    return true;
}

static void require(struct faults *faults, struct makers *makers, uint32_t task, struct work wanted,
                    const char *verb)
{
    if (find_maker(makers, 0, &wanted) == MAP_ABSENT && begin_fault(faults, task)) {
        buffer_format(&faults->text, " %s ", verb);
        graph_name_work(&wanted, &faults->text);
        buffer_add_text(&faults->text, ", which no rank runs");
    }
}

static void find_missing_inputs(struct faults *faults, struct makers *makers, int32_t stages)
{
    for (uint32_t i = 0; i < faults->graph->tasks.count; i++) {
        const struct work_parts inputs = pipeline_inputs(&faults->graph->tasks.at[i].work, stages);
        for (size_t j = 0; j < inputs.count; j++) {
            require(faults, makers, i, inputs.at[j], "needs");
        }
    }
}

/* Finds work that is done twice, or begun and never finished, as in a file that was cut short. */
static void find_loose_ends(struct faults *faults, struct makers *makers, int32_t stages)
{
    const struct task_graph *graph = faults->graph;
    bool trains = false;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        trains = trains || graph->tasks.at[i].work.kind != WORK_FORWARD;
    }
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct work_parts parts = pipeline_parts(&graph->tasks.at[i].work);
        for (size_t j = 0; j < parts.count; j++) {
            struct work next = parts.at[j];
            const size_t first = makers->repeats > 0 ? find_maker(makers, 0, &next) : i;
            if (first != i && begin_fault(faults, i)) {
                buffer_add_text(&faults->text, " repeats ");
                graph_name_task(graph, (uint32_t)first, &faults->text);
            }
            if (graph->tasks.at[i].work.kind == WORK_INPUT_GRAD) {
                next.kind = WORK_WEIGHT_GRAD;
            } else if (next.kind == WORK_FORWARD && trains) {
                next.kind = WORK_BACKWARD;
            } else if (next.kind == WORK_FORWARD && next.stage < stages - 1) {
                next.stage++;
            } else {
                continue;
            }
            require(faults, makers, i, next, "leads to");
        }
    }
}

static void give_durations(struct task_graph *graph, struct makers *makers,
                           const struct costs *costs)
{
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        task->duration_ns = costs_of(costs, &task->work);
        if (task->work.kind != WORK_OVERLAPPED) {
            continue;
        }
        /* A pair may leave the weight gradient of its backward for later. */
        const struct work later =
            plain(WORK_WEIGHT_GRAD, task->work.backward_stage, task->work.backward_microbatch);
        if (find_maker(makers, 0, &later) != MAP_ABSENT) {
            task->duration_ns -= quantity_min(costs_of(costs, &later), task->duration_ns);
        }
    }
}

static int32_t count_stages(const struct task_graph *graph)
{
    int32_t stages = 0;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        stages = (int32_t)quantity_max(stages, pipeline_stages_of(&graph->tasks.at[i].work));
    }
    return stages;
}

bool pipeline_b_is_input_grad(const struct task *tasks, size_t count)
{
    bool has_weight_grad = false;
    for (size_t i = 0; i < count; i++) {
        if (tasks[i].work.kind == WORK_INPUT_GRAD) {
            return false;
        }
        has_weight_grad |= tasks[i].work.kind == WORK_WEIGHT_GRAD;
    }
    return has_weight_grad;
}

bool pipeline_complete(struct task_graph *graph, const struct costs *costs, struct error *error)
{
    const int32_t stages = count_stages(graph);
    uint32_t *one_replica = memory_alloc(graph->workers.count, sizeof *one_replica);
    struct makers makers = find_makers(graph, one_replica);
    struct faults faults = {.graph = graph};
    if (add_edges(graph, &makers, stages, one_replica) > 0) {
        find_missing_inputs(&faults, &makers, stages);
    } else {
        find_loose_ends(&faults, &makers, stages);
    }
    if (faults.count > MOST_FAULTS_NAMED) {
        buffer_format(&faults.text, "; and %zu more", faults.count - MOST_FAULTS_NAMED);
    }
    const bool sound = faults.count == 0 ? costs_check(costs, stages, error)
                                         : error_set(error, "%s", buffer_text(&faults.text));
    if (sound) {
        give_durations(graph, &makers, costs);
        pipeline_set_latency(graph, costs->latency_ns);
        graph->order_only = false;
    }
    buffer_free(&faults.text);
    makers_free(&makers);
    free(one_replica);
    return sound;
}
