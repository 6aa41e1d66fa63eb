#include "support/chrome_text.h"

#include "support/unit.h"

void chrome_text_add(struct buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        buffer_add(out, *text == '\'' ? "\"" : text, 1);
    }
}

bool chrome_text_read(const struct buffer *trace, struct chrome_setting setting,
                      struct recording *recording, struct error *error)
{
    struct source *source = source_open_memory("t", buffer_text(trace), trace->length, error);
    const struct read_options options = {.threads = setting.threads};
    bool read = source != NULL && chrome_read(source, &options, &setting.options, recording, error);
    source_close(source);
    return read;
}

static void add_number(struct buffer *out, const char *label, int64_t number, int64_t usual)
{
    if (number != usual) {
        buffer_format(out, " %s=%lld", label, (long long)number);
    }
}

static void add_name(struct buffer *out, const char *label, const struct names *names, name_id name)
{
    if (name != NAME_EMPTY) {
        buffer_format(out, " %s=%s", label, names_text(names, name));
    }
}

static void add_spans(struct buffer *out, const struct detail *detail, const struct spans *spans,
                      const char *noun, bool with_offsets)
{
    static const char *const roles[] = {
        [ROLE_OPERATOR] = "operator",  [ROLE_ANNOTATION] = "annotation",
        [ROLE_PYTHON] = "python",      [ROLE_LAUNCH] = "launch",
        [ROLE_KERNEL] = "kernel",      [ROLE_DEVICE_MEMORY] = "memory",
        [ROLE_DEVICE_NOTE] = "note",   [ROLE_RECORDING] = "recording",
        [ROLE_COMMUNICATION] = "comm", [ROLE_SUMMARY_STEP] = NULL};
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *span = &spans->at[i];
        const struct facts *facts = detail_facts(detail, span);
        buffer_format(out, "%s %s %lld+%lld", noun, names_text(&detail->names, span->name),
                      (long long)span->start_ns, (long long)(span_length_ns(span)));
        if (roles[span->role] != NULL) {
            buffer_format(out, " %s", roles[span->role]);
        }
        if (facts->work.kind != WORK_NONE) {
            buffer_format(out, " %s", work_kind_name(facts->work.kind));
        }
        add_number(out, "correlation", span_correlation(span), 0);
        add_number(out, "step", facts->step, UNKNOWN);
        add_number(out, "stage", facts->work.stage, UNKNOWN);
        add_number(out, "chunk", facts->work.chunk, UNKNOWN);
        add_number(out, "mb", facts->work.microbatch, UNKNOWN);
        add_name(out, "op", &detail->names, facts->operation);
        add_number(out, "bytes", facts->bytes, UNKNOWN);
        add_number(out, "seq", facts->sequence, UNKNOWN);
        add_number(out, "peer", facts->peer, UNKNOWN);
        add_name(out, "group", &detail->names, facts->group);
        add_name(out, "group_name", &detail->names, facts->group_name);
        add_number(out, "offset", with_offsets ? (int64_t)span_record(span) : UNKNOWN, UNKNOWN);
        buffer_add_char(out, '\n');
    }
}

static void add_rank(struct buffer *out, const struct rank *rank, bool with_offsets)
{
    static const char *const kinds[] = {"thread", "stream", "async", "counter"};
    buffer_add_text(out, rank->kind == RANK_PROCESS ? "process" : "rank");
    add_number(out, "rank", rank->place.rank, UNKNOWN);
    add_number(out, "pp", rank->place.pp_rank, UNKNOWN);
    add_number(out, "dp", rank->place.dp_rank, UNKNOWN);
    add_number(out, "tp", rank->place.tp_rank, UNKNOWN);
    add_number(out, "stages", rank->pp_size, UNKNOWN);
    add_number(out, "world", rank->world_size, UNKNOWN);
    add_name(out, "host", &rank->names, rank->host);
    add_name(out, "label", &rank->names, rank->label);
    for (size_t i = 0; i < rank->groups.count; i++) {
        const struct process_group *group = &rank->groups.at[i];
        add_name(out, "group", &rank->names, group->description);
        for (size_t j = 0; j < group->members.count; j++) {
            buffer_format(out, ",%d", group->members.at[j]);
        }
    }
    buffer_add_text(out, rank->time_base == TIME_OWN ? " own clock\n" : "\n");
    const struct detail *detail = rank->detail;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        buffer_format(out, "%s: %s\n", kinds[track->kind], names_text(&detail->names, track->name));
        add_spans(out, detail, &track->spans, "span", with_offsets);
        add_spans(out, detail, &track->marks, "mark", with_offsets);
        for (size_t j = 0; j < track->samples.count; j++) {
            const struct sample *sample = &track->samples.at[j];
            buffer_format(out, "sample %lld %g\n", (long long)sample->time_ns, sample->value);
        }
    }
}

char *chrome_text_describe(const struct buffer *trace, struct chrome_setting setting)
{
    struct buffer out = {0};
    struct recording recording = {0};
    struct error error;
    if (!chrome_text_read(trace, setting, &recording, &error)) {
        buffer_format(&out, "error %s\n", error.message);
    }
    for (size_t i = 0; i < recording.ranks.count; i++) {
        add_rank(&out, recording.ranks.at[i], setting.with_offsets);
    }
    const struct problems *problems = &recording.problems;
    for (size_t i = 0; i < problems->list.count; i++) {
        const struct problem *problem = &problems->list.at[i];
        buffer_format(&out, "problem %s", problem_kind_name(problem->kind));
        add_number(&out, "count", problem->count, 1);
        if (setting.with_offsets) {
            buffer_format(&out, " offset=%lld %s", (long long)problem->offset, problem->message);
        }
        buffer_add_char(&out, '\n');
    }
    for (name_id note = 1; note < names_count(&problems->notes); note++) {
        buffer_format(&out, "note %s\n", names_text(&problems->notes, note));
    }
    recording_free(&recording);
    return buffer_take(&out);
}

struct chrome_setting chrome_text_any_setting(uint64_t *seed)
{
    struct chrome_setting setting = {.with_offsets = true};
    setting.threads = 1 + (size_t)unit_random_below(seed, 3);
    int64_t most_bytes = INT64_C(16) << unit_random_below(seed, 10);
    setting.options.chunk_bytes = 1 + (size_t)unit_random_below(seed, most_bytes);
    setting.options.instructions =
        (enum json_instructions)(JSON_PORTABLE + unit_random_below(seed, JSON_NEON));
    return setting;
}
