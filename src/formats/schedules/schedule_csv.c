/* The schedules that torch.distributed.pipelining writes and reads: a row for each rank. */
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/format.h"

#include <string.h>
#include <strings.h>

enum { MOST_CELL_BYTES = 80, CELLS_SNIFFED = 8, BLOCK_BYTES = 64 << 10 };

/* A cell is a stage, an action and a microbatch. */
enum cell_kind {
    CELL_WORK,
    CELL_OTHER, /* posts a transfer or shards parameters */
    CELL_INVALID,
};

static const struct action {
    const char *name;
    enum work_kind kind;
} actions[] = {
    {"F", WORK_FORWARD},    {"B", WORK_BACKWARD},    {"BW", WORK_BACKWARD},
    {"I", WORK_INPUT_GRAD}, {"W", WORK_WEIGHT_GRAD}, {"SEND_F", WORK_NONE},
    {"RECV_F", WORK_NONE},  {"SEND_B", WORK_NONE},   {"RECV_B", WORK_NONE},
    {"UNSHARD", WORK_NONE}, {"RESHARD", WORK_NONE},  {"REDUCE_GRAD", WORK_NONE},
};

static bool take_number(const char **cursor, int32_t *number)
{
    const size_t length = strspn(*cursor, "0123456789");
    int64_t value = 0;
    if (!quantity_parse_integer(*cursor, length, &value) || value >= INT32_MAX) {
        return false;
    }
    *cursor += length;
    *number = (int32_t)value;
    return true;
}

static bool take_action(const char **cursor, struct work *work)
{
    *work = WORK_UNKNOWN;
    if (!take_number(cursor, &work->stage)) {
        return false;
    }
    const size_t length = strcspn(*cursor, "0123456789;)");
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strlen(actions[i].name) == length &&
            strncasecmp(*cursor, actions[i].name, length) == 0) {
            *cursor += length;
            work->kind = actions[i].kind;
            return take_number(cursor, &work->microbatch) || work->kind == WORK_NONE;
        }
    }
    return false;
}

/* What follows the parenthesis in "(0F7;7B3)OVERLAP_F_B". */
static bool parse_overlap(const char *cursor, struct work *work)
{
    struct work halves[2];
    if (!take_action(&cursor, &halves[0]) || *cursor++ != ';' ||
        !take_action(&cursor, &halves[1]) || strcasecmp(cursor, ")OVERLAP_F_B") != 0) {
        return false;
    }
    const bool forward_first = halves[0].kind == WORK_FORWARD;
    const struct work *backward = &halves[forward_first];
    *work = halves[!forward_first];
    if (work->kind != WORK_FORWARD ||
        (backward->kind != WORK_BACKWARD && backward->kind != WORK_INPUT_GRAD)) {
        return false;
    }
    work->kind = WORK_OVERLAPPED;
    work->backward_stage = backward->stage;
    work->backward_microbatch = backward->microbatch;
    return true;
}

/* Reads a terminated cell without spaces, in any letter case. "B" and "BW" both give WORK_BACKWARD,
 * and the chunk is left UNKNOWN. */
static enum cell_kind parse_cell(const char *text, struct work *work)
{
    if (*text == '(') {
        return parse_overlap(text + 1, work) ? CELL_WORK : CELL_INVALID;
    }
    if (!take_action(&text, work) || *text != '\0') {
        return CELL_INVALID;
    }
    return work->kind != WORK_NONE ? CELL_WORK : CELL_OTHER;
}

/* Cuts bytes into cells. No valid cell holds a space, a quote or, outside parentheses, any of the
 * separators that spreadsheets use, so all of those can be taken at once. */
struct splitter {
    char cell[MOST_CELL_BYTES + 1];
    size_t length;
    bool in_parentheses;
    bool after_return;
    uint32_t row; /* these two count from 0 */
    uint32_t column;
    /* Gets each cell that is not empty; false ends the reading. */
    bool (*take)(void *context, const struct splitter *splitter);
    void *context;
};

static bool end_cell(struct splitter *splitter)
{
    splitter->cell[splitter->length] = '\0';
    /* Excel's own first line names the separator. */
    const bool skipped =
        splitter->length == 0 || (splitter->row == 0 && strcasecmp(splitter->cell, "sep=") == 0);
    const bool goes_on = skipped || splitter->take(splitter->context, splitter);
    splitter->length = 0;
    splitter->in_parentheses = false;
    splitter->column++;
    return goes_on;
}

static bool split_byte(struct splitter *splitter, char byte)
{
    const bool ends_return = splitter->after_return && byte == '\n';
    splitter->after_return = byte == '\r';
    if (ends_return || byte == ' ' || byte == '"' || byte == '\'') {
        return true;
    }
    if (byte == '\r' || byte == '\n') {
        const bool goes_on = end_cell(splitter);
        splitter->row++;
        splitter->column = 0;
        return goes_on;
    }
    if (byte == ',' || byte == '\t' || (byte == ';' && !splitter->in_parentheses)) {
        return end_cell(splitter);
    }
    splitter->in_parentheses = byte == '(' || (splitter->in_parentheses && byte != ')');
    splitter->cell[splitter->length++] = (char)(byte != '\0' ? byte : '?');
    return splitter->length < MOST_CELL_BYTES || end_cell(splitter);
}

static bool split(struct splitter *splitter, const char *bytes, size_t length, bool first)
{
    static const char order_mark[] = "\xef\xbb\xbf";
    const size_t mark_length = sizeof order_mark - 1;
    const bool marked = first && length >= mark_length && !memcmp(bytes, order_mark, mark_length);
    for (size_t i = marked ? mark_length : 0; i < length; i++) {
        if (!split_byte(splitter, bytes[i])) {
            return false;
        }
    }
    return true;
}

struct tally {
    size_t cells;
    size_t valid;
};

static bool tally_cell(void *context, const struct splitter *splitter)
{
    struct tally *tally = context;
    struct work work;
    tally->valid += parse_cell(splitter->cell, &work) != CELL_INVALID;
    return ++tally->cells < CELLS_SNIFFED;
}

/* Most cells, not all, so that a mistyped one gets the reader's message. */
static bool sniff_schedule(const struct file_head *head)
{
    struct tally tally = {0};
    struct splitter splitter = {.take = tally_cell, .context = &tally};
    if (split(&splitter, head->bytes, head->length, true)) {
        end_cell(&splitter);
    }
    return 2 * tally.valid > tally.cells;
}

struct reader {
    const char *file;
    struct task_graph *graph;
    bool has_other_cells;
    struct error *error;
};

static bool read_cell(void *context, const struct splitter *splitter)
{
    struct reader *reader = context;
    struct task_graph *graph = reader->graph;
    struct work work;
    const enum cell_kind cell = parse_cell(splitter->cell, &work);
    if (cell == CELL_INVALID) {
        return error_set(reader->error,
                         "%s: \"%s\" (row %u, column %u) is not a stage, an action and a "
                         "microbatch, such as 0F3",
                         reader->file, splitter->cell, splitter->row + 1, splitter->column + 1);
    }
    if (graph->workers.count == 0 || VECTOR_LAST(&graph->workers).row != splitter->row + 1) {
        const struct worker worker = {.rank = (int32_t)graph->workers.count,
                                      .row = splitter->row + 1};
        VECTOR_PUSH(&graph->workers, worker);
    }
    if (graph->tasks.count == GRAPH_MOST_TASKS || graph->workers.count > GRAPH_MOST_RANKS) {
        return error_set(reader->error, "%s: past the limit of %s simulated tasks on %s ranks",
                         reader->file, quantity_count(GRAPH_MOST_TASKS).text,
                         quantity_count(GRAPH_MOST_RANKS).text);
    }
    if (cell == CELL_OTHER) {
        reader->has_other_cells = true;
        return true;
    }
    const struct task task = {
        .worker = (uint32_t)graph->workers.count - 1,
        .name = names_intern(&graph->names, splitter->cell, splitter->length),
        .work = work,
        .bytes = UNKNOWN,
        .cell = splitter->column + 1,
    };
    VECTOR_PUSH(&graph->tasks, task);
    return true;
}

static uint64_t work_key(const struct work *work)
{
    return map_key((uint32_t)work->stage, (uint32_t)work->microbatch);
}

/* In the old dialect, a B that has a W is only the input gradient. */
static void settle_dialect(struct task_graph *graph)
{
    struct map weight_grads = {0};
    for (size_t i = 0; i < graph->tasks.count; i++) {
        if (graph->tasks.at[i].work.kind == WORK_WEIGHT_GRAD) {
            map_put(&weight_grads, work_key(&graph->tasks.at[i].work), i);
        }
    }
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct work *work = &graph->tasks.at[i].work;
        if (work->kind == WORK_BACKWARD && map_get(&weight_grads, work_key(work)) != MAP_ABSENT) {
            work->kind = WORK_INPUT_GRAD;
        }
    }
    map_free(&weight_grads);
}

/* A rank's chunks are its stages, in rising order. */
static void number_chunks(struct task_graph *graph)
{
    struct map chunks = {0};
    VECTOR(uint64_t) stages = {0};
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        const uint64_t stage = map_key(task->worker, (uint32_t)task->work.stage);
        if (map_get(&chunks, stage) == MAP_ABSENT) {
            map_put(&chunks, stage, 0);
            VECTOR_PUSH(&stages, stage);
        }
    }
    VECTOR_SORT(&stages, vector_compare_int64);
    for (size_t i = 1, chunk = 0; i < stages.count; i++) {
        chunk = stages.at[i] >> 32 == stages.at[i - 1] >> 32 ? chunk + 1 : 0;
        map_put(&chunks, stages.at[i], chunk);
    }
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        task->work.chunk =
            (int32_t)map_get(&chunks, map_key(task->worker, (uint32_t)task->work.stage));
    }
    VECTOR_FREE(&stages);
    map_free(&chunks);
}

static bool read_cells(struct source *source, struct reader *reader)
{
    struct splitter splitter = {.take = read_cell, .context = reader};
    char *block = memory_alloc(BLOCK_BYTES, 1);
    size_t length = BLOCK_BYTES;
    bool sound = true;
    for (bool first = true; sound && length == BLOCK_BYTES; first = false) {
        sound = source_read(source, block, BLOCK_BYTES, &length, reader->error) &&
                split(&splitter, block, length, first);
    }
    free(block);
    if (sound && source_damage(source) != NULL) {
        return error_set(reader->error, "%s: %s, and part of a schedule cannot be simulated",
                         reader->file, source_damage(source));
    }
    return sound && end_cell(&splitter);
}

static bool read_schedule(struct source *source, const struct read_options *options,
                          struct recording *recording, struct error *error)
{
    (void)options;
    struct reader reader = {source_name(source), &recording->graph, false, error};
    if (!read_cells(source, &reader)) {
        return false;
    }
    if (recording->graph.tasks.count == 0) {
        return error_set(error, "%s: the schedule holds no forward or backward", reader.file);
    }
    if (reader.has_other_cells) {
        problems_note(&recording->problems,
                      "the schedule's cells for communication and sharding take no time");
    }
    settle_dialect(&recording->graph);
    number_chunks(&recording->graph);
    recording->graph.order_only = true;
    return true;
}

const struct format format_schedule_csv = {
    .name = "schedule-csv",
    .description = "a torch.distributed.pipelining schedule, which is simulated",
    .use = FORMAT_GRAPH,
    .sniff = sniff_schedule,
    .read = read_schedule,
    .whole_run = true,
};
