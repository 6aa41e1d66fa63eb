#include "formats/summary/pack_recording.h"

#include "base/quantity.h"

/* The most members that one file's different groups have in all. It bounds what a few bytes can
 * claim. */
#define MOST_MEMBERS (1 << 24)

struct rank_packer {
    struct packer *body;
    struct packer *times;
    struct rank *rank;
    /* Each time is packed as its distance from the one before, so this begins as the shift. */
    int64_t last_ns;
    struct intervals compute; /* by the account */
    bool compute_is_given;    /* to a set that is the same, which then owns it */
};

static void pack_time(struct rank_packer *packer, struct packer *section, int64_t *time_ns)
{
    *time_ns = pack_near(section, *time_ns, packer->last_ns);
    if (*time_ns < -TIME_LIMIT_NS || *time_ns > TIME_LIMIT_NS) {
        section->failed = true;
        *time_ns = 0;
    }
    packer->last_ns = *time_ns;
}

static void pack_stretch(struct rank_packer *packer, struct packer *section, int64_t *start_ns,
                         int64_t *end_ns)
{
    pack_time(packer, section, start_ns);
    *end_ns = *start_ns + pack_between(section, *end_ns - (section->reading ? 0 : *start_ns), 0,
                                       TIME_LIMIT_NS - *start_ns);
    packer->last_ns = *end_ns;
}

static void pack_extent(struct rank_packer *packer, struct interval *extent)
{
    if (pack_between(packer->body, extent->start_ns <= extent->end_ns, 0, 1) == 1) {
        pack_stretch(packer, packer->times, &extent->start_ns, &extent->end_ns);
    } else if (packer->body->reading) {
        *extent = INTERVAL_NOTHING;
    }
}

static void pack_length(struct packer *packer, int64_t *length_ns)
{
    PACK(packer, *length_ns, 0, INT64_MAX);
}

/* Most of a large summary is these, so their loop has no branch that times could upset. */
static void pack_block(struct rank_packer *packer, struct account_block *block)
{
    struct packer *times = packer->times;
    pack_stretch(packer, times, &block->time.start_ns, &block->time.end_ns);
    PACK(packer->body, block->count, 1, RUNS_IN_A_BLOCK);
    pack_words(times, block->runs, block->count);
    VECTOR_RESERVE(&packer->compute, packer->compute.count + block->count);
    struct interval *next = &packer->compute.at[packer->compute.count];
    int64_t time_ns = block->time.start_ns;
    bool wrong = false;
    for (size_t i = 0; i < block->count; i++) {
        const enum part part = account_run_part(block->runs[i]);
        next->start_ns = time_ns;
        time_ns =
            i + 1 < block->count ? time_ns + (block->runs[i] >> PART_BITS) : block->time.end_ns;
        next->end_ns = time_ns;
        wrong |= (part >= PART_COUNT) | (next->end_ns <= next->start_ns);
        next += part == PART_COMPUTE;
    }
    packer->compute.count = (size_t)(next - packer->compute.at);
    times->failed |= wrong;
}

static void pack_account(struct rank_packer *packer, struct account *account)
{
    struct packer *body = packer->body;
    PACK(body, account->basis, 0, ACCOUNT_OF_KERNELS);
    PACK_VECTOR(packer->times, account);
    size_t compute_count = 0;
    for (size_t i = 0; i < account->count && !body->reading; i++) {
        for (size_t j = 0; j < account->at[i].count; j++) {
            compute_count += account_run_part(account->at[i].runs[j]) == PART_COMPUTE;
        }
    }
    PACK(body, compute_count, 0, account->count * RUNS_IN_A_BLOCK);
    VECTOR_RESERVE(&packer->compute, compute_count + RUNS_IN_A_BLOCK);
    memory_prepare(packer->compute.at, compute_count * sizeof(struct interval));
    for (size_t i = 0; i < account->count; i++) {
        pack_block(packer, &account->at[i]);
        body->failed |= i > 0 && account->at[i].time.start_ns < account->at[i - 1].time.end_ns;
    }
}

/* How many of a set's stretches, from `index` on, are those of `compute` from `*first` on. */
static size_t count_repeated(const struct intervals *set, size_t index,
                             const struct intervals *compute, size_t *first)
{
    *first = intervals_find(compute, set->at[index].start_ns);
    size_t count = 0;
    while (index + count < set->count && *first + count < compute->count &&
           set->at[index + count].start_ns == compute->at[*first + count].start_ns &&
           set->at[index + count].end_ns == compute->at[*first + count].end_ns) {
        count++;
    }
    return count;
}

/* A merged set. The largest mostly repeat the account's compute time, and then refer to it. A
 * step's busy time borrows from it when read. */
static void pack_set(struct rank_packer *packer, struct intervals *set, bool is_busy)
{
    struct packer *body = packer->body;
    const struct intervals *compute = &packer->compute;
    const size_t count = (size_t)pack_between(body, (int64_t)set->count, 0, INT32_MAX);
    for (size_t index = 0; index < count && !body->failed && !packer->times->failed;) {
        size_t first = 0;
        size_t repeated = body->reading ? 0 : count_repeated(set, index, compute, &first);
        struct interval own = body->reading ? (struct interval){0} : set->at[index];
        const struct interval *stretches = &own;
        if (PACK(body, repeated, 0,
                 quantity_min((int64_t)(count - index), (int64_t)compute->count)) > 0) {
            stretches = &compute->at[PACK(body, first, 0, compute->count - repeated)];
        } else {
            pack_stretch(packer, packer->times, &own.start_ns, &own.end_ns);
            repeated = 1;
        }
        body->failed |= stretches->start_ns == stretches->end_ns ||
                        (index > 0 && stretches->start_ns < set->at[index - 1].end_ns);
        const bool is_slice = body->reading && repeated == count && stretches != &own;
        if (is_slice && is_busy && packer->rank->device[CLASS_COMPUTE].at == compute->at) {
            *set = (struct intervals){.at = &compute->at[first], .count = count};
        } else if (is_slice && count == compute->count && !packer->compute_is_given) {
            *set = *compute;
            packer->compute_is_given = true;
        } else if (body->reading) {
            VECTOR_APPEND(set, stretches, repeated);
        }
        index += repeated;
    }
}

static void pack_work(struct packer *packer, struct work *work)
{
    PACK(packer, work->kind, 0, WORK_KIND_COUNT - 1);
    PACK(packer, work->stage, UNKNOWN, STAGE_LIMIT - 1);
    PACK_IF_KNOWN(packer, work->chunk);
    PACK_IF_KNOWN(packer, work->microbatch);
    PACK(packer, work->backward_stage, UNKNOWN, STAGE_LIMIT - 1);
    PACK_IF_KNOWN(packer, work->backward_microbatch);
}

void pack_place(struct packer *packer, struct place *place)
{
    PACK_IF_KNOWN(packer, place->rank);
    PACK_IF_KNOWN(packer, place->pp_rank);
    PACK_IF_KNOWN(packer, place->dp_rank);
    PACK_IF_KNOWN(packer, place->tp_rank);
    PACK_IF_KNOWN(packer, place->cp_rank);
}

/* What is left of MOST_MEMBERS, and who takes the members that are read. */
struct member_room {
    struct member_lists *lists;
    int64_t left;
};

/* As runs with one stride, so that the group of all ranks takes a few bytes. */
static void pack_members(struct packer *packer, struct process_group *group,
                         struct member_room *room)
{
    const int32_t *members = group->members.at;
    const int64_t count = pack_between(packer, (int64_t)group->members.count, 0, MOST_MEMBERS);
    VECTOR(struct member_run) runs = {0};
    for (int64_t index = 0; index < count && !packer->failed;) {
        const int64_t first =
            pack_between(packer, members != NULL ? members[index] : 0, 0, INT32_MAX);
        int64_t stride = members != NULL && index + 1 < count ? members[index + 1] - first : 0;
        int64_t length = 1;
        while (members != NULL && index + length < count &&
               members[index + length] == first + length * stride) {
            length++;
        }
        PACK(packer, length, 1, count - index);
        PACK(packer, stride, length > 1 ? -first / (length - 1) : 0,
             length > 1 ? (INT32_MAX - first) / (length - 1) : 0);
        VECTOR_PUSH(&runs, (struct member_run){(int32_t)first, (int32_t)length, (int32_t)stride});
        index += length;
    }
    if (packer->reading && !packer->failed && count > 0 &&
        member_lists_share_runs(room->lists, group, runs.at, runs.count)) {
        room->left -= count;
        packer->failed = room->left < 0;
    }
    VECTOR_FREE(&runs);
}

static void pack_identity(struct packer *packer, struct rank *rank, struct member_room *room)
{
    const struct names *names = &rank->names;
    pack_names(packer, &rank->names);
    pack_place(packer, &rank->place);
    PACK_IF_KNOWN(packer, rank->world_size);
    PACK_IF_KNOWN(packer, rank->pp_size);
    PACK_IF_KNOWN(packer, rank->chunks);
    PACK_IF_KNOWN(packer, rank->device_number);
    PACK_NAME(packer, rank->host, names);
    rank->process_id = pack_unsigned(packer, rank->process_id);
    PACK_NAME(packer, rank->label, names);
    PACK_NAME(packer, rank->files.at[0], names);
    PACK(packer, rank->time_base, 0, TIME_ORDER);
    PACK(packer, rank->kind, 0, RANK_WORKER);
    PACK(packer, rank->timing, 0, TIMING_NONE);
    PACK(packer, rank->calls_from, 0, CALLS_LOGGED);
    PACK_FLAG(packer, rank->has_summary);
    PACK_VECTOR(packer, &rank->groups);
    for (size_t i = 0; i < rank->groups.count; i++) {
        PACK_NAME(packer, rank->groups.at[i].name, names);
        PACK_NAME(packer, rank->groups.at[i].description, names);
        pack_members(packer, &rank->groups.at[i], room);
    }
}

static void pack_total(struct rank_packer *packer, struct name_total *total)
{
    struct packer *body = packer->body;
    PACK_NAME(body, total->name, &packer->rank->names);
    PACK(body, total->part_of, 0, UINT32_MAX);
    PACK(body, total->count, 0, PACKER_MOST_AMOUNT);
    PACK_FLAG(body, total->is_kernel);
    PACK_FLAG(body, total->computes);
    PACK_FLAG(body, total->is_step);
    pack_length(packer->times, &total->total_ns);
    const int64_t mean_ns = total->total_ns / quantity_max(total->count, 1);
    total->self_ns = pack_near(packer->times, total->self_ns, total->total_ns);
    total->min_ns = pack_near(packer->times, total->min_ns, mean_ns);
    total->max_ns = pack_near(packer->times, total->max_ns, mean_ns);
    body->failed |= total->self_ns < 0 || total->min_ns < 0 || total->max_ns < 0;
}

static void pack_site(struct rank_packer *packer, struct site *site)
{
    const struct names *names = &packer->rank->names;
    PACK(packer->body, site->part, 0, PART_COUNT - 1);
    PACK_NAME(packer->body, site->name, names);
    PACK_NAME(packer->body, site->inside, names);
    PACK_NAME(packer->body, site->frame, names);
    pack_length(packer->times, &site->time_ns);
    pack_extent(packer, &site->longest);
}

static void pack_steps(struct rank_packer *packer)
{
    struct packer *body = packer->body;
    struct rank *rank = packer->rank;
    PACK_VECTOR(body, &rank->steps);
    for (size_t i = 0; i < rank->steps.count; i++) {
        struct rank_step *step = &rank->steps.at[i];
        step->number = pack_near(body, step->number, i > 0 ? step[-1].number : 0);
        body->failed |= i > 0 && step->number <= step[-1].number;
        pack_extent(packer, &step->extent);
        pack_extent(packer, &step->device_extent);
        pack_set(packer, &step->busy, true);
        PACK_VECTOR(body, &step->totals);
        for (size_t j = 0; j < step->totals.count; j++) {
            pack_total(packer, &step->totals.at[j]);
        }
        PACK_VECTOR(body, &step->sites);
        for (size_t j = 0; j < step->sites.count; j++) {
            pack_site(packer, &step->sites.at[j]);
        }
    }
}

/* The number of one of the rank's steps, which is mostly the same as `*last`. */
static void pack_step_number(struct rank_packer *packer, int64_t *number, const int64_t *last)
{
    *number = pack_near(packer->body, *number, last != NULL ? *last : 0);
    packer->body->failed |=
        (last == NULL || *number != *last) && rank_find_step(packer->rank, *number) == NULL;
}

static void pack_items(struct rank_packer *packer)
{
    struct packer *body = packer->body;
    struct rank *rank = packer->rank;
    PACK_VECTOR(body, &rank->items);
    for (size_t i = 0; i < rank->items.count; i++) {
        struct work_item *item = &rank->items.at[i];
        pack_work(body, &item->work);
        pack_stretch(packer, packer->times, &item->start_ns, &item->end_ns);
        body->failed |= i > 0 && item->start_ns < item[-1].start_ns;
        const int64_t length_ns = item->end_ns - item->start_ns;
        item->busy_ns =
            length_ns - pack_between(packer->times, length_ns - item->busy_ns, 0, length_ns);
        pack_step_number(packer, &item->step, i > 0 ? &item[-1].step : NULL);
        PACK_NAME(body, item->name, &rank->names);
        PACK_IF_KNOWN(body, item->undoes);
        pack_length(packer->times, &item->layers.time_ns);
        PACK(body, item->layers.count, 0, INT32_MAX);
        PACK(body, item->layers.length, 0, INT32_MAX);
    }
}

static void pack_call(struct rank_packer *packer, struct call *call, const struct call *last)
{
    struct packer *body = packer->body;
    const struct names *names = &packer->rank->names;
    PACK(body, call->kind, 0, CALL_WAIT);
    PACK(body, call->operation, 0, OPERATION_COUNT - 1);
    pack_time(packer, packer->times, &call->posted_ns);
    pack_stretch(packer, packer->times, &call->start_ns, &call->end_ns);
    packer->last_ns = call->posted_ns;
    pack_step_number(packer, &call->step, last != NULL ? &last->step : NULL);
    PACK(body, call->bytes, UNKNOWN, INT64_MAX);
    call->sequence = pack_near(body, call->sequence, last != NULL ? last->sequence : 0);
    body->failed |= call->sequence < UNKNOWN;
    call->record =
        (record_id)pack_near(body, (int64_t)call->record, last != NULL ? (int64_t)last->record : 0);
    PACK_NAME(body, call->name, names);
    PACK_NAME(body, call->marker, names);
    PACK_NAME(body, call->tensors, names);
    PACK_NAME(body, call->frame, names);
    PACK(body, call->group, UNKNOWN, (int64_t)packer->rank->groups.count - 1);
    PACK_IF_KNOWN(body, call->peer);
    pack_work(body, &call->carries);
    PACK(body, call->move_count, 0, CALL_MOST_MOVES);
    for (size_t i = 0; i < call->move_count; i++) {
        PACK_IF_KNOWN(body, call->moves[i].peer);
        PACK_FLAG(body, call->moves[i].sends);
    }
    PACK_FLAG(body, call->unfinished);
    PACK_FLAG(body, call->on_device);
    PACK_FLAG(body, call->open_ended);
    if (body->reading) {
        call->transfer_ns = call->end_ns - call->start_ns;
        call->partner = (struct call_ref){UNKNOWN, UNKNOWN};
    }
}

static void pack_curve(struct rank_packer *packer, struct memory_curve *curve)
{
    struct packer *body = packer->body;
    const struct names *names = &packer->rank->names;
    PACK_NAME(body, curve->device, names);
    PACK_FLAG(body, curve->relative);
    PACK_VECTOR(body, &curve->levels);
    body->failed |= curve->levels.count == 0;
    for (size_t i = 0; i < curve->levels.count; i++) {
        struct memory_level *level = &curve->levels.at[i];
        pack_time(packer, packer->times, &level->time_ns);
        level->bytes = pack_near(body, level->bytes, i > 0 ? level[-1].bytes : 0);
        body->failed |= i > 0 && level->time_ns < level[-1].time_ns;
    }
    PACK_VECTOR(body, &curve->peaks);
    for (size_t i = 0; i < curve->peaks.count; i++) {
        pack_time(packer, packer->times, &curve->peaks.at[i].time_ns);
        PACK_NAME(body, curve->peaks.at[i].item, names);
        PACK_NAME(body, curve->peaks.at[i].operator_name, names);
        PACK_NAME(body, curve->peaks.at[i].frame, names);
    }
    PACK_VECTOR(body, &curve->holdings);
    for (size_t i = 0; i < curve->holdings.count; i++) {
        PACK_IF_KNOWN(body, curve->holdings.at[i].chunk);
        curve->holdings.at[i].bytes = pack_near(body, curve->holdings.at[i].bytes, 0);
    }
}

static void pack_memory(struct rank_packer *packer, struct memory_use *use)
{
    struct packer *body = packer->body;
    PACK_VECTOR(body, &use->curves);
    for (size_t i = 0; i < use->curves.count; i++) {
        pack_curve(packer, &use->curves.at[i]);
    }
    PACK_VECTOR(body, &use->failures);
    for (size_t i = 0; i < use->failures.count; i++) {
        pack_time(packer, packer->times, &use->failures.at[i].time_ns);
        PACK(body, use->failures.at[i].bytes, UNKNOWN, INT64_MAX);
        PACK_NAME(body, use->failures.at[i].operator_name, &packer->rank->names);
    }
    PACK(body, use->capacity_bytes, 0, INT64_MAX);
    if (!body->failed && !packer->times->failed) {
        memory_use_finish(use, &packer->rank->names);
    }
}

static void pack_summary(struct rank_packer *packer)
{
    struct packer *body = packer->body;
    struct rank *rank = packer->rank;
    PACK(body, rank->busy_from, 0, BUSY_LABELS);
    PACK(body, rank->numbering, 0, NUMBERING_INTERLEAVED);
    PACK(body, rank->span_count, 0, PACKER_MOST_AMOUNT);
    pack_extent(packer, &rank->extent);
    pack_account(packer, &rank->account);
    for (size_t i = 0; i < RANK_SET_COUNT; i++) {
        pack_set(packer, rank_set(rank, i), false);
    }
    pack_steps(packer);
    pack_items(packer);
    PACK_VECTOR(body, &rank->calls);
    for (size_t i = 0; i < rank->calls.count; i++) {
        pack_call(packer, &rank->calls.at[i], i > 0 ? &rank->calls.at[i - 1] : NULL);
    }
    PACK(body, rank->layer.from, 0, LAYERS_FRAMES);
    PACK(body, rank->layer.length, 0, INT32_MAX);
    for (size_t i = 0; i < LAYER_NAMES; i++) {
        PACK_NAME(body, rank->layer.names[i], &rank->names);
    }
    pack_memory(packer, &rank->memory);
    free(packer->compute_is_given ? NULL : packer->compute.at);
}

static void pack_tree(struct packer *packer, struct rank *rank)
{
    PACK_FLAG(packer, rank->tree.is_cut);
    PACK_VECTOR(packer, &rank->tree);
    for (size_t i = 0; i < rank->tree.count; i++) {
        struct tree_node *node = &rank->tree.at[i];
        node->parent = (uint32_t)(i - (size_t)pack_between(packer, (int64_t)i - node->parent,
                                                           i > TREE_TOP, (int64_t)i));
        PACK_NAME(packer, node->name, &rank->names);
        PACK_FLAG(packer, node->on_device);
        PACK(packer, node->count, 0, PACKER_MOST_AMOUNT);
        pack_length(packer, &node->total_ns);
        pack_length(packer, &node->self_ns);
        pack_length(packer, &node->self_device_ns);
    }
}

static void pack_graph(struct packer *packer, struct task_graph *graph)
{
    const struct names *names = &graph->names;
    pack_names(packer, &graph->names);
    PACK_FLAG(packer, graph->order_only);
    PACK_VECTOR(packer, &graph->workers);
    packer->failed |= graph->workers.count > GRAPH_MOST_TASKS;
    for (size_t i = 0; i < graph->workers.count; i++) {
        PACK_IF_KNOWN(packer, graph->workers.at[i].rank);
        PACK_NAME(packer, graph->workers.at[i].lane, names);
        PACK(packer, graph->workers.at[i].row, 0, UINT32_MAX);
    }
    PACK_VECTOR(packer, &graph->tasks);
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        PACK(packer, task->worker, 0, (int64_t)graph->workers.count - 1);
        PACK_NAME(packer, task->name, names);
        pack_length(packer, &task->duration_ns);
        pack_work(packer, &task->work);
        PACK_NAME(packer, task->collective, names);
        PACK_FLAG(packer, task->communicates);
        PACK(packer, task->operation, 0, OPERATION_COUNT - 1);
        PACK(packer, task->bytes, UNKNOWN, INT64_MAX);
        PACK(packer, task->cell, 0, UINT32_MAX);
        PACK_NAME(packer, task->extra, names);
    }
    PACK_VECTOR(packer, &graph->edges);
    for (size_t i = 0; i < graph->edges.count; i++) {
        PACK(packer, graph->edges.at[i].from, 0, (int64_t)graph->tasks.count - 1);
        PACK(packer, graph->edges.at[i].to, 0, (int64_t)graph->tasks.count - 1);
        pack_length(packer, &graph->edges.at[i].latency_ns);
    }
}

void pack_recording(struct packed_file *file, struct recording *recording, struct unpacking how)
{
    struct packer *body = packed_file_section(file, SECTION_BODY);
    struct packer *times = packed_file_section(file, SECTION_TIMES);
    struct packer *trees = how.without_trees ? NULL : packed_file_section(file, SECTION_TREES);
    PACK_FLAG(body, recording->simulated);
    PACK_FLAG(body, recording->predicted);
    PACK_FLAG(body, recording->synthetic);
    pack_problems(body, &recording->problems);
    pack_graph(body, &recording->graph);
    struct member_room room = {how.member_lists, MOST_MEMBERS};
    const size_t count = pack_count(body, recording->ranks.count, sizeof(struct rank));
    for (size_t i = 0; i < count && !packed_file_failed(file); i++) {
        struct rank *rank =
            body->reading ? recording_add_rank(recording, NULL) : recording->ranks.at[i];
        pack_identity(body, rank, &room);
        if (body->reading) {
            detail_free(rank->detail);
            rank->detail = NULL;
        }
        pack_summary(&(struct rank_packer){body, times, rank, .last_ns = how.shift_ns});
        if (trees != NULL) {
            pack_tree(trees, rank);
        }
    }
}
