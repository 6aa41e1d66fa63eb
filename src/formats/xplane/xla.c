#include "formats/xplane/xla.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/devices.h"
#include "formats/path_numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* What may tell steps apart, surest first. A TPU runs well behind its host and ties no work to the
 * call that launched it, so there the device's own steps come before all. */
enum step_source {
    STEP_OF_TPU,
    STEP_OF_HOST,
    STEP_OF_GPU,
    STEP_PROGRAM_RUN,
    STEP_PROGRAM_CALL,
    STEP_NONE
};

struct xla_step {
    enum step_source source;
    int64_t number; /* UNKNOWN for a run or call, which are counted */
    size_t track;
    size_t span;
};

/* An op that is known to belong to the forward or to the backward. */
struct xla_phase {
    struct interval time;
    name_id process;
    enum work_kind kind;
};

/* The ops that are no compute, by HLO's names and JAX's. Of one that runs beside others, "-start"
 * only sets it going and "-done" is the wait for it. */
static const struct op_kind {
    const char *stems[5];
    enum span_role role;
    const char *operation;
} op_kinds[] = {
    {{NULL}, ROLE_KERNEL, NULL},
    {{"while", "conditional", "call", "send", "recv"}, ROLE_DEVICE_NOTE, NULL},
    {{"copy-start", "copy-done"}, ROLE_DEVICE_MEMORY, NULL},
    {{"all-reduce", "psum", "psum_invariant", "pmax", "pmin"}, ROLE_KERNEL, "all_reduce"},
    {{"all-gather", "all_gather", "all_gather_invariant"}, ROLE_KERNEL, "all_gather"},
    {{"reduce-scatter", "reduce_scatter", "psum_scatter", "all-reduce-scatter"},
     ROLE_KERNEL,
     "reduce_scatter"},
    {{"all-to-all", "all_to_all", "ragged-all-to-all", "ragged_all_to_all"},
     ROLE_KERNEL,
     "all_to_all"},
    {{"collective-permute", "ppermute"}, ROLE_KERNEL, "collective_permute"},
    {{"collective-broadcast"}, ROLE_KERNEL, "broadcast"},
    {{"send-done"}, ROLE_KERNEL, "send"},
    {{"recv-done"}, ROLE_KERNEL, "recv"},
};

enum { OP_COMPUTES, OP_IS_NO_WORK };

enum xla_stat xla_stat_named(const char *key)
{
    static const char *const keys[] = {
#define X(constant, key) key,
        XLA_STATS(X)
#undef X
    };
    enum xla_stat stat = 0;
    while (stat < XLA_STAT_COUNT && strcmp(keys[stat], key) != 0) {
        stat++;
    }
    return stat;
}

static bool has(const struct xla_event *event, enum xla_stat stat)
{
    return (event->present >> stat & 1) != 0;
}

static name_id text_of(const struct xla_event *event, enum xla_stat stat)
{
    return has(event, stat) ? (name_id)event->stats[stat] : NAME_EMPTY;
}

static name_id name_device(struct xla_trace *trace, const char *noun, int64_t number)
{
    char id[32];
    snprintf(id, sizeof id, "%s %" PRId64, noun, number);
    return tracks_name(&trace->builder, id);
}

struct xla_line xla_open_line(struct xla_trace *trace, const char *plane, int64_t id,
                              const char *name)
{
    char thread[32];
    snprintf(thread, sizeof thread, "%" PRIu64, (uint64_t)id);
    struct xla_line line = {.thread = tracks_name(&trace->builder, thread),
                            .name = tracks_name(&trace->builder, name)};
    const char *gpu = strstr(plane, "/device:GPU:");
    const char *device = gpu != NULL ? gpu : strstr(plane, "/device:TPU:");
    const char *digits = device != NULL ? device + strlen("/device:GPU:") : "";
    int64_t number = 0;
    if (!quantity_parse_integer(digits, strspn(digits, "0123456789"), &number)) {
        line.kind = strstr(plane, "/host:") != NULL ? XLA_LINE_HOST : XLA_LINE_UNKNOWN;
        line.process = tracks_name(&trace->builder, "host");
        return line;
    }
    trace->device_noun = gpu != NULL ? "GPU" : "TPU";
    line.process = name_device(trace, trace->device_noun, number);
    line.kind = XLA_LINE_DERIVED;
    const char *core = strstr(digits, "SparseCore");
    if (core != NULL) {
        struct buffer title = {0};
        buffer_format(&title, "%s %s", core, name);
        line.thread = line.name = tracks_name(&trace->builder, title.bytes);
        buffer_free(&title);
    } else if (strcmp(name, "Steps") == 0) {
        line.kind = XLA_LINE_STEPS;
    } else if (gpu != NULL) {
        line.kind = text_starts_with(name, "Stream #") ? XLA_LINE_STREAM : line.kind;
    } else if (strcmp(name, "XLA Ops") == 0 || strcmp(name, "XLA Modules") == 0) {
        line.kind = strcmp(name, "XLA Ops") == 0 ? XLA_LINE_OPS : XLA_LINE_PROGRAMS;
    }
    return line;
}

static size_t find_stem(const char *stem, size_t length)
{
    for (size_t kind = 0; kind < COUNT_OF(op_kinds); kind++) {
        for (size_t i = 0; i < COUNT_OF(op_kinds[kind].stems); i++) {
            const char *known = op_kinds[kind].stems[i];
            if (known != NULL && strlen(known) == length && memcmp(known, stem, length) == 0) {
                return kind;
            }
        }
    }
    return OP_COMPUTES;
}

/* The index in `op_kinds` of a category, or of a name such as "%all-gather-start.3 = ...". */
static size_t find_op_kind(struct xla_trace *trace, name_id name)
{
    size_t kind = map_get(&trace->name_kinds, name);
    if (kind != MAP_ABSENT) {
        return kind;
    }
    const char *stem = tracks_text(&trace->builder, name);
    stem += *stem == '%';
    const size_t length = strcspn(stem, ". ");
    const char *dash = memrchr(stem, '-', length);
    kind = find_stem(stem, length);
    if (kind == OP_COMPUTES && dash != NULL &&
        (text_starts_with(dash, "-start") || text_starts_with(dash, "-done"))) {
        kind = find_stem(stem, (size_t)(dash - stem));
        kind = kind != OP_COMPUTES && dash[1] == 's' ? OP_IS_NO_WORK : kind;
    }
    map_put(&trace->name_kinds, name, kind);
    return kind;
}

/* JAX differentiates a function into "jvp(f)", and its backward is "transpose(jvp(f))". */
static void note_phase(struct xla_trace *trace, const struct xla_event *event, name_id process)
{
    const char *path = tracks_text(
        &trace->builder, text_of(event, has(event, XLA_PATH) ? XLA_PATH : XLA_FRAMEWORK_PATH));
    const bool backward = strstr(path, "transpose(") != NULL;
    if (backward || strstr(path, "jvp(") != NULL) {
        VECTOR_PUSH(&trace->phases, (struct xla_phase){{event->span.start_ns, event->span.end_ns},
                                                       process,
                                                       backward ? WORK_BACKWARD : WORK_FORWARD});
    }
}

static void count_program(struct xla_trace *trace, name_id program, const struct span_fields *span)
{
    const size_t before_ns = map_get(&trace->program_ns, program);
    const size_t total_ns = (size_t)quantity_add(before_ns != MAP_ABSENT ? (int64_t)before_ns : 0,
                                                 span->end_ns - span->start_ns);
    map_put(&trace->program_ns, program, total_ns);
    if (trace->main_program == NAME_EMPTY ||
        total_ns > map_get(&trace->program_ns, trace->main_program)) {
        trace->main_program = program;
    }
}

/* A GPU's collectives are known by their kernels' names, which do not always say which one it is.
 */
static void describe_work(struct xla_trace *trace, const struct xla_event *event, bool is_kernel,
                          struct span_fields *span)
{
    size_t index = find_op_kind(trace, text_of(event, XLA_CATEGORY));
    index = index != OP_COMPUTES
                ? index
                : find_op_kind(trace, is_kernel ? text_of(event, XLA_OP) : span->name);
    const char *name = tracks_text(&trace->builder, span->name);
    const bool is_copy = has(event, XLA_COPY) || has(event, XLA_FILL);
    span->role = (is_copy ? ROLE_DEVICE_MEMORY : is_kernel ? ROLE_KERNEL : op_kinds[index].role);
    if (op_kinds[index].operation != NULL && (!is_kernel || strstr(name, "ccl") != NULL)) {
        struct facts facts = FACTS_UNKNOWN;
        facts.operation = tracks_name(&trace->builder, op_kinds[index].operation);
        /* Collectives run in any order, but an op has one name on all devices. */
        facts.marker = is_kernel ? text_of(event, XLA_OP) : span->name;
        span->facts = detail_add_facts(trace->builder.detail, &facts);
    }
    if (has(event, XLA_MODULE) && span->role == ROLE_KERNEL) {
        count_program(trace, text_of(event, XLA_MODULE), span);
    }
}

/* Sets the role of a span that is no device's work, and says how it might mark a step. */
static struct xla_step describe_other(struct xla_trace *trace, enum xla_line_kind line,
                                      const struct xla_event *event, struct span_fields *span)
{
    const char *name = tracks_text(&trace->builder, span->name);
    struct xla_step step = {STEP_NONE,
                            .number = has(event, XLA_STEP) ? event->stats[XLA_STEP] : UNKNOWN};
    span->role = ROLE_DEVICE_NOTE;
    if (line == XLA_LINE_HOST) {
        span->role = span->correlation != 0 ? ROLE_LAUNCH : *name == '$' ? ROLE_PYTHON : ROLE_PLAIN;
        step.source = step.number >= 0                          ? STEP_OF_HOST
                      : text_starts_with(name, "PjitFunction(") ? STEP_PROGRAM_CALL
                                                                : STEP_NONE;
        if (text_starts_with(name, "$profiler.py:") && text_ends_with(name, " stop_trace")) {
            trace->stop_ns = span->start_ns;
        }
    } else if (line == XLA_LINE_PROGRAMS) {
        step = (struct xla_step){STEP_PROGRAM_RUN, .number = UNKNOWN};
        count_program(trace, span->name, span);
    } else if (line == XLA_LINE_STEPS &&
               (step.number >= 0 || quantity_parse_integer(name, strlen(name), &step.number)) &&
               step.number >= 0) {
        step.source = strcmp(trace->device_noun, "TPU") == 0 ? STEP_OF_TPU : STEP_OF_GPU;
    }
    return step;
}

void xla_add(struct xla_trace *trace, const struct xla_line *line, const struct xla_event *event)
{
    struct track_builder *builder = &trace->builder;
    struct span_fields span = event->span;
    if (line->kind == XLA_LINE_UNKNOWN) {
        problems_note(&builder->recording->problems,
                      "the events of planes that are not a host, GPU or TPU are not shown");
        return;
    }
    if (has(event, XLA_CORRELATION) && event->stats[XLA_CORRELATION] > 0 &&
        line->kind <= XLA_LINE_STREAM) {
        span.correlation = (uint32_t)((event->stats[XLA_CORRELATION] - 1) % UINT32_MAX + 1);
    }
    /* The devices of a CPU share the host's threads. */
    const bool on_cpu = line->kind == XLA_LINE_HOST && has(event, XLA_OP) &&
                        has(event, XLA_DEVICE) && event->stats[XLA_DEVICE] >= 0 &&
                        span.correlation == 0;
    const name_id process =
        on_cpu ? name_device(trace, "CPU", event->stats[XLA_DEVICE]) : line->process;
    const size_t index =
        tracks_find(builder, line->kind == XLA_LINE_HOST && !on_cpu ? TRACK_THREAD : TRACK_STREAM,
                    process, line->thread);
    if (index == TRACK_NONE) {
        return;
    }
    struct track *track = tracks_at(builder, index);
    track->name = line->name;
    trace->device_noun = on_cpu && trace->device_noun == NULL ? "CPU" : trace->device_noun;
    if (on_cpu || line->kind == XLA_LINE_STREAM || line->kind == XLA_LINE_OPS) {
        describe_work(trace, event, line->kind == XLA_LINE_STREAM, &span);
        if (span.role == ROLE_KERNEL) {
            note_phase(trace, event, process);
        }
    } else if (text_starts_with(tracks_text(builder, span.name), "end: ")) {
        return; /* it only repeats where an op ends */
    } else {
        struct xla_step step = describe_other(trace, line->kind, event, &span);
        step.track = index;
        step.span = track->spans.count;
        if (step.source != STEP_NONE) {
            VECTOR_PUSH(&trace->steps, step);
        }
    }
    tracks_add(builder, index, &span, false);
}

static struct span *span_of(const struct xla_trace *trace, const struct xla_step *step)
{
    return &tracks_at(&trace->builder, step->track)->spans.at[step->span];
}

/* The program "jit_f" is called as "PjitFunction(f)". */
static bool is_of_main_program(const struct xla_trace *trace, const struct xla_step *step)
{
    const name_id name = span_of(trace, step)->name;
    const char *program = tracks_text(&trace->builder, trace->main_program);
    if (step->source == STEP_PROGRAM_RUN || !text_starts_with(program, "jit_")) {
        return name == trace->main_program;
    }
    const char *called = tracks_text(&trace->builder, name) + strlen("PjitFunction(");
    program += strlen("jit_");
    return text_starts_with(called, program) && strcmp(called + strlen(program), ")") == 0;
}

static void choose_steps(struct xla_trace *trace)
{
    enum step_source best = STEP_NONE;
    for (size_t i = 0; i < trace->steps.count; i++) {
        struct xla_step *step = &trace->steps.at[i];
        if (step->source >= STEP_PROGRAM_RUN && !is_of_main_program(trace, step)) {
            step->source = STEP_NONE;
        }
        best = step->source < best ? step->source : best;
    }
    struct map last = {0}; /* by track: its latest step */
    for (size_t i = 0; i < trace->steps.count && best != STEP_NONE; i++) {
        struct xla_step *step = &trace->steps.at[i];
        struct span *span = span_of(trace, step);
        const size_t before = map_get(&last, step->track);
        const struct xla_step *previous = before != MAP_ABSENT ? &trace->steps.at[before] : NULL;
        if (step->source != best || (step->number < 0 && previous != NULL &&
                                     span->start_ns < span_end_ns(span_of(trace, previous)))) {
            continue;
        }
        struct facts facts = FACTS_UNKNOWN;
        facts.step = step->number = step->number >= 0  ? step->number
                                    : previous != NULL ? previous->number + 1
                                                       : 0;
        detail_set_facts(trace->builder.detail, span,
                         detail_add_facts(trace->builder.detail, &facts));
        span->role = span->role != ROLE_DEVICE_NOTE ? ROLE_ANNOTATION : span->role;
        map_put(&last, step->track, i);
    }
    map_free(&last);
    if (best == STEP_PROGRAM_RUN || best == STEP_PROGRAM_CALL) {
        const char *program = tracks_text(&trace->builder, trace->main_program);
        problems_note(
            &trace->builder.recording->problems,
            "the trace marks no steps, so each run of its longest program, %.*s, is taken as one",
            (int)strcspn(program, "("), program);
    }
}

/* The frames that stop the profiler would make the last step look slow. */
static void discount_stopping(struct xla_trace *trace)
{
    for (size_t i = 0; i < trace->builder.origins.count && trace->stop_ns != 0; i++) {
        const struct spans *spans = &tracks_at(&trace->builder, i)->spans;
        for (size_t j = 0; j < spans->count; j++) {
            if (spans->at[j].role == ROLE_PYTHON && span_end_ns(&spans->at[j]) > trace->stop_ns) {
                spans->at[j].role = ROLE_RECORDING;
            }
        }
    }
}

static int compare_phases(const void *left, const void *right)
{
    const struct xla_phase *a = left;
    const struct xla_phase *b = right;
    return a->process != b->process ? COMPARE(a->process, b->process)
                                    : COMPARE(a->time.start_ns, b->time.start_ns);
}

/* Gives each device a lane with a span for each unbroken series of forward or backward ops. */
static void add_phases(struct xla_trace *trace)
{
    struct track_builder *builder = &trace->builder;
    VECTOR_SORT(&trace->phases, compare_phases);
    for (size_t first = 0, end = 0; first < trace->phases.count; first = end) {
        struct xla_phase phase = trace->phases.at[first];
        for (; end < trace->phases.count && trace->phases.at[end].process == phase.process &&
               trace->phases.at[end].kind == phase.kind;
             end++) {
            phase.time = interval_cover(phase.time, trace->phases.at[end].time);
        }
        struct facts facts = FACTS_UNKNOWN;
        facts.work.kind = phase.kind;
        const struct span_fields span = {phase.time.start_ns,
                                         phase.time.end_ns,
                                         RECORD_NONE,
                                         tracks_name(builder, work_kind_name(phase.kind)),
                                         .facts = detail_add_facts(builder->detail, &facts),
                                         .role = ROLE_DEVICE_NOTE};
        const size_t track =
            tracks_find(builder, TRACK_STREAM, phase.process, tracks_name(builder, "phase"));
        if (track != TRACK_NONE) {
            tracks_add(builder, track, &span, false);
        }
    }
}

bool xla_finish(struct xla_trace *trace, const char *host, struct error *error)
{
    struct track_builder *builder = &trace->builder;
    struct recording *recording = builder->recording;
    choose_steps(trace);
    discount_stopping(trace);
    add_phases(trace);
    if (!tracks_settle(builder, error) || !tracks_part(builder, error)) {
        return false;
    }
    if (recording->ranks.count == 0) {
        /* The last problem says why reading ended; the others follow from that. */
        const struct problems *problems = &recording->problems;
        return error_set(error, "%s: holds no event of a host, GPU or TPU%s%s", builder->file,
                         problems->list.count > 0 ? ": " : "",
                         problems->list.count > 0 ? VECTOR_LAST(&problems->list).message : "");
    }
    struct rank *rank = VECTOR_LAST(&recording->ranks);
    const char *name = path_base_name(builder->file);
    const char *ending = strstr(name, ".xplane.pb") != NULL ? strstr(name, ".xplane.pb")
                                                            : strstr(name, ".trace.json");
    rank->host = *host == '\0' && ending != NULL
                     ? names_intern(&rank->names, name, (size_t)(ending - name))
                     : names_intern_text(&rank->names, host);
    if (!builder->from_epoch) {
        problems_note(
            &recording->problems,
            "times count from when profiling began on each host, which need not be one moment");
    }
    devices_part(recording, trace->device_noun);
    return true;
}

void xla_close(struct xla_trace *trace)
{
    tracks_close(&trace->builder);
    VECTOR_FREE(&trace->steps);
    VECTOR_FREE(&trace->phases);
    map_free(&trace->name_kinds);
    map_free(&trace->program_ns);
}
