/* rankline's own task graph: {"tasks": [{"worker": 0, "inputs": ["a"], "ms": 2.5, ...}]}. */
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/format.h"
#include "formats/json_file.h"

#include <math.h>
#include <string.h>

#define TASK_FIELDS(X)    \
    X(WORKER, "worker")   \
    X(NAME, "name")       \
    X(TAGS, "tags")       \
    X(INPUTS, "inputs")   \
    X(OUTPUTS, "outputs") \
    X(MS, "ms")           \
    X(FLOPS, "flops")     \
    X(MATMUL, "matmul")   \
    X(COLLECTIVE, "collective")

enum field {
#define X(constant, key) FIELD_##constant,
    TASK_FIELDS(X)
#undef X
        FIELD_COUNT
};

static const char *const field_keys[FIELD_COUNT] = {
#define X(constant, key) key,
    TASK_FIELDS(X)
#undef X
};

enum { MOST_UNKNOWN_FIELDS_NOTED = 8, MOST_QUOTED_BYTES = 60 };

enum value_use { VALUE_INPUT, VALUE_OUTPUT };

struct value_mention {
    name_id value;
    uint32_t task;
    enum value_use use;
};

/* The named values that tasks make and need, which become edges. */
struct task_values {
    struct names names;
    VECTOR(struct value_mention) mentions;
};

struct value {
    uint32_t maker; /* the first, or the quickest of the first one's collective */
    uint32_t rival; /* a maker outside that collective */
    uint32_t maker_count;
    bool has_rival;
};

/* Mentions are added in the order of the tasks, a task's inputs before its outputs. */
static void add_mention(struct task_values *values, enum value_use use, const char *name,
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

/* Adds an edge to each task from the maker of each of its inputs. A value that its own worker made
 * earlier is there already; any other must have one maker, or several in one collective. False,
 * naming the value and the tasks, if it does not. */
static bool link_values(const struct task_values *values, struct task_graph *graph,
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

struct reader {
    struct recording *recording;
    double tflops;
    struct map workers; /* indices, by number or by name */
    struct task_values values;
    struct buffer scratch;
    struct json fields[FIELD_COUNT]; /* of the task in hand */
    bool failed;
    struct error *error; /* says what is wrong with that task */
};

static bool reject(struct reader *reader, enum field field, const char *wanted)
{
    const struct json value = reader->fields[field];
    return error_set(reader->error, "\"%s\" must be %s, not %.*s", field_keys[field], wanted,
                     (int)quantity_min((int64_t)value.length, MOST_QUOTED_BYTES), value.bytes);
}

static bool is_label(struct json value)
{
    return json_type(value) == JSON_STRING || json_type(value) == JSON_NUMBER;
}

/* Keys are nearly always spelled just as here, and then need no decoding. */
static enum field find_field(struct json key)
{
    const struct json plain = json_unquoted(key);
    for (enum field field = 0; field < FIELD_COUNT && plain.length > 0; field++) {
        if (plain.bytes[0] == field_keys[field][0] && plain.length == strlen(field_keys[field]) &&
            memcmp(plain.bytes, field_keys[field], plain.length) == 0) {
            return field;
        }
    }
    enum field field = 0;
    while (field < FIELD_COUNT && !json_is_any_case(key, field_keys[field])) {
        field++;
    }
    return field;
}

static void gather_fields(struct reader *reader, struct json record)
{
    struct problems *problems = &reader->recording->problems;
    struct json key;
    struct json value;
    memset(reader->fields, 0, sizeof reader->fields);
    for (struct json_cursor cursor = json_enter(record); json_next_member(&cursor, &key, &value);) {
        const enum field field = find_field(key);
        if (field == FIELD_COUNT && names_count(&problems->notes) <= MOST_UNKNOWN_FIELDS_NOTED) {
            problems_note(problems, "the tasks' field \"%.*s\" is not known, and is ignored",
                          MOST_QUOTED_BYTES, json_text(key, &reader->scratch));
        } else if (field < FIELD_COUNT && json_type(value) != JSON_NULL) {
            reader->fields[field] = value;
        }
    }
}

static bool read_label(struct reader *reader, enum field field, name_id *id)
{
    const struct json value = reader->fields[field];
    if (json_type(value) != JSON_ABSENT && !is_label(value)) {
        return reject(reader, field, "a string");
    }
    if (json_type(value) != JSON_ABSENT) {
        *id =
            names_intern_text(&reader->recording->graph.names, json_text(value, &reader->scratch));
    }
    return true;
}

static bool read_worker(struct reader *reader, struct task *task)
{
    struct task_graph *graph = &reader->recording->graph;
    const struct json value = reader->fields[FIELD_WORKER];
    struct worker worker = {.rank = UNKNOWN};
    int64_t number = UNKNOWN;
    if (json_type(value) == JSON_ABSENT) {
        return error_set(reader->error, "it has no \"worker\"");
    }
    if (json_integer(value, &number) && number >= 0 && number < INT32_MAX - GRAPH_MOST_RANKS) {
        worker.rank = (int32_t)number;
    } else if (json_type(value) != JSON_STRING || !read_label(reader, FIELD_WORKER, &worker.lane)) {
        return reject(reader, FIELD_WORKER, "a whole number from 0, or a name");
    }
    const uint64_t key = map_key((uint32_t)worker.rank, worker.lane);
    if (map_get(&reader->workers, key) == MAP_ABSENT) {
        map_put(&reader->workers, key, graph->workers.count);
        VECTOR_PUSH(&graph->workers, worker);
    }
    task->worker = (uint32_t)map_get(&reader->workers, key);
    return true;
}

static bool count_matmul(struct reader *reader, double *flops)
{
    struct json_cursor cursor = json_enter(reader->fields[FIELD_MATMUL]);
    struct json element;
    size_t count = 0;
    bool valid = true;
    *flops = 2;
    for (; json_next_element(&cursor, &element); count++) {
        int64_t size = 0;
        valid = valid && json_integer(element, &size) && size >= 0;
        *flops *= (double)size;
    }
    return (valid && count == 3) || reject(reader, FIELD_MATMUL, "three sizes, [m, k, n]");
}

static bool read_duration(struct reader *reader, struct task *task)
{
    const struct json *fields = reader->fields;
    double flops = 0;
    if (json_type(fields[FIELD_MS]) != JSON_ABSENT) {
        return (json_decimal(fields[FIELD_MS], 6, &task->duration_ns) && task->duration_ns >= 0) ||
               reject(reader, FIELD_MS, "a number of milliseconds from 0");
    }
    if (json_type(fields[FIELD_FLOPS]) != JSON_ABSENT) {
        if (!json_double(fields[FIELD_FLOPS], &flops) || flops < 0) {
            return reject(reader, FIELD_FLOPS, "a number from 0");
        }
    } else if (json_type(fields[FIELD_MATMUL]) == JSON_ABSENT) {
        return true;
    } else if (!count_matmul(reader, &flops)) {
        return false;
    }
    if (reader->tflops <= 0) {
        return error_set(reader->error, "it gives operations in place of \"ms\"; "
                                        "say how fast a worker is with --tflops");
    }
    const double operations_per_ns = reader->tflops * 1e3;
    task->duration_ns = llround(fmin(flops / operations_per_ns, 1.5 * (double)TIME_LIMIT_NS));
    return true;
}

static void read_tag(struct json tag, struct work *work)
{
    int64_t number = UNKNOWN;
    if (json_is_any_case(tag, "fw")) {
        work->kind = WORK_FORWARD;
    } else if (json_is_any_case(tag, "bw")) {
        work->kind = WORK_BACKWARD;
    } else if (work->microbatch == UNKNOWN && json_integer(tag, &number) && number >= 0 &&
               number < INT32_MAX) {
        work->microbatch = (int32_t)number;
    }
}

/* Takes a list of labels, or one label alone. */
static bool read_list(struct reader *reader, enum field field, struct task *task)
{
    const struct json list = reader->fields[field];
    const uint32_t index = (uint32_t)reader->recording->graph.tasks.count;
    struct json_cursor cursor = json_enter(list);
    struct json label = list;
    bool more = json_type(list) == JSON_ARRAY ? json_next_element(&cursor, &label)
                                              : json_type(list) != JSON_ABSENT;
    for (; more; more = json_next_element(&cursor, &label)) {
        if (!is_label(label)) {
            return reject(reader, field, "a list of strings");
        }
        if (field == FIELD_TAGS) {
            read_tag(label, &task->work);
        } else {
            add_mention(&reader->values, field == FIELD_INPUTS ? VALUE_INPUT : VALUE_OUTPUT,
                        json_text(label, &reader->scratch), index);
        }
    }
    return true;
}

static bool read_task(void *context, struct json record, uint64_t offset)
{
    struct reader *reader = context;
    struct task_graph *graph = &reader->recording->graph;
    struct task task = {.work = WORK_UNKNOWN, .bytes = UNKNOWN};
    gather_fields(reader, record);
    reader->failed = !read_worker(reader, &task) || !read_label(reader, FIELD_NAME, &task.name) ||
                     !read_label(reader, FIELD_COLLECTIVE, &task.collective) ||
                     !read_duration(reader, &task) || !read_list(reader, FIELD_TAGS, &task) ||
                     !read_list(reader, FIELD_INPUTS, &task) ||
                     !read_list(reader, FIELD_OUTPUTS, &task);
    if (graph->tasks.count == GRAPH_MOST_TASKS || graph->workers.count > GRAPH_MOST_RANKS) {
        error_format(reader->error, "past the limit of %s simulated tasks on %s workers",
                     quantity_count(GRAPH_MOST_TASKS).text, quantity_count(GRAPH_MOST_RANKS).text);
        reader->failed = true;
    }
    if (reader->failed) {
        return error_set(reader->error, "task %zu, at byte %llu: %s", graph->tasks.count + 1,
                         (unsigned long long)offset, reader->error->message);
    }
    VECTOR_PUSH(&graph->tasks, task);
    return true;
}

static bool read_member(void *context, struct json key, struct json value, uint64_t offset)
{
    struct reader *reader = context;
    (void)offset;
    reader->recording->synthetic |= json_is_any_case(key, "synthetic") && json_is_true(value);
    return true;
}

/* Workers that have a name are numbered after those that have a number. */
static void number_named_workers(struct recording *recording)
{
    struct task_graph *graph = &recording->graph;
    int32_t next = 0;
    for (size_t i = 0; i < graph->workers.count; i++) {
        next = graph->workers.at[i].rank < next ? next : graph->workers.at[i].rank + 1;
    }
    for (size_t i = 0; i < graph->workers.count; i++) {
        if (graph->workers.at[i].rank == UNKNOWN) {
            graph->workers.at[i].rank = next++;
            problems_note(&recording->problems, "named workers are numbered as they first appear");
        }
    }
}

/* A lost task would shift all the others, so only repairs are let through. */
static bool check_whole(const struct recording *recording, struct error *error)
{
    for (size_t i = 0; i < recording->problems.list.count; i++) {
        const struct problem *problem = &recording->problems.list.at[i];
        if (problem->kind != PROBLEM_REPAIRED_RECORD) {
            return error_set(error, "at byte %lld: %s; part of a task graph cannot be simulated",
                             (long long)problem->offset, problem->message);
        }
    }
    return recording->graph.tasks.count > 0 || error_set(error, "\"tasks\" lists no task");
}

static bool read_graph(struct source *source, const struct read_options *options,
                       struct recording *recording, struct error *error)
{
    struct reader reader = {.recording = recording, .tflops = options->tflops, .error = error};
    const struct json_visitor visitor = {"tasks", read_task, read_member, &reader};
    bool sound = json_file_read(source, &visitor, &recording->problems, error);
    if (sound) {
        number_named_workers(recording);
        sound = (!reader.failed && check_whole(recording, error) &&
                 link_values(&reader.values, &recording->graph, error)) ||
                error_set(error, "%s: %s", source_name(source), error->message);
    }
    names_free(&reader.values.names);
    VECTOR_FREE(&reader.values.mentions);
    buffer_free(&reader.scratch);
    map_free(&reader.workers);
    return sound;
}

/* Whether the outermost object lists "tasks", and no trace events come before them. */
static bool sniff_graph(const struct file_head *head)
{
    struct key_walk walk = key_walk_start(head);
    struct json key;
    while (walk.opening == '{' && key_walk_next(&walk, &key) && !json_is(key, "traceEvents")) {
        if (walk.depth == 1 && json_is_any_case(key, "tasks")) {
            return walk.at < walk.end && *walk.at == '[';
        }
    }
    return false;
}

const struct format format_task_graph = {
    .name = "task-graph",
    .description = "tasks with workers, inputs and outputs, which are simulated",
    .use = FORMAT_GRAPH,
    .sniff = sniff_graph,
    .read = read_graph,
    .whole_run = true,
};
