#include "cli/settings.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "recognise/layout/layout.h"
#include "recognise/rank/rules.h"
#include "view/timeline/chart.h"

#include <string.h>

static bool read_pattern(struct settings *settings, const char *text, struct error *error)
{
    regex_free(settings->pattern);
    settings->pattern = regex_compile(text, REGEX_EXACT_CASE, error);
    return settings->pattern != NULL;
}

static bool read_pair(struct settings *settings, const char *text, struct error *error)
{
    size_t length = strcspn(text, "=");
    if (length == 0 || text[length] == '\0' || text[length + 1] == '\0') {
        return error_set(error, "\"%s\" is not two marks, as in load_begin=load_done", text);
    }
    VECTOR_PUSH(&settings->pair_starts, memory_copy_bytes(text, length));
    VECTOR_PUSH(&settings->pairs,
                (struct mark_pair){VECTOR_LAST(&settings->pair_starts), text + length + 1});
    return true;
}

bool settings_find_schedule(const char *name, const struct schedule **schedule, struct error *error)
{
    int index = 0;
    *schedule = schedule_named(name);
    return *schedule != NULL || value_choice(OPTION_SCHEDULE, name, &index, error);
}

static bool read_choosing(struct settings *settings, enum option option, const char *text,
                          struct error *error)
{
    struct load_request *request = &settings->request;
    int index = 0;
    switch (option) {
    case OPTION_PATTERN:
        return read_pattern(settings, text, error);
    case OPTION_RUN:
        request->run = text;
        return true;
    case OPTION_INPUT_FORMAT:
        request->format = format_named(text);
        return request->format != NULL || value_choice(option, text, &index, error);
    case OPTION_RANKS:
        return value_ranges(text, &settings->ranks, error);
    case OPTION_STEP:
        return value_range(text, &request->steps, error);
    case OPTION_FROM:
        return value_time(text, &settings->question.scope.range.start_ns, error);
    case OPTION_UNTIL:
        return value_time(text, &settings->question.scope.range.end_ns, error);
    case OPTION_ONLY:
        value_split(text, &settings->identifiers);
        return true;
    case OPTION_PP_SIZE:
        return value_small(text, 1, &request->pp_size, error);
    case OPTION_VPP_SIZE:
        return value_small(text, 1, &request->vpp_size, error);
    default:
        return true;
    }
}

static bool read_reading(struct settings *settings, enum option option, const char *text,
                         struct error *error)
{
    struct load_request *request = &settings->request;
    int index = 0;
    int64_t number = 0;
    bool valid = true;
    switch (option) {
    case OPTION_RULE:
        return rules_add(settings->rules, text, error);
    case OPTION_PAIR:
        return read_pair(settings, text, error);
    case OPTION_LAYOUT:
        return layout_parse(text, &request->layout, error);
    case OPTION_ALIGN:
        request->keep_clocks = strcmp(text, "none") == 0;
        return value_choice(option, text, &index, error);
    case OPTION_WINDOW:
        valid = value_choice(option, text, &index, error);
        settings->question.scope.window = valid ? (enum window_mode)index : WINDOW_WORK;
        return valid;
    case OPTION_JOBS:
        valid = value_integer(text, 1, SETTINGS_MOST_THREADS, &number, error);
        request->threads = (size_t)number;
        return valid;
    case OPTION_MEMORY:
        return value_size(text, &request->memory_bytes, error);
    default:
        return true;
    }
}

/* No rank fits in so few bytes, so a smaller number without a unit is a factor. */
#define MOST_MEMORY_FACTOR 1000

static bool read_most_memory(struct settings *settings, const char *text, struct error *error)
{
    char *number = memory_copy_bytes(text, strlen(text) - text_ends_with(text, "x"));
    double factor = 0;
    const bool is_factor = value_positive(number, &factor, error) && factor < MOST_MEMORY_FACTOR;
    free(number);
    settings->most_memory_factor = is_factor ? factor : 0;
    settings->most_bytes = 0;
    return is_factor ||
           (quantity_parse_size(text, &settings->most_bytes) && settings->most_bytes > 0) ||
           error_set(error, "\"%s\" is not a size or a factor, such as 80G or 1.2x", text);
}

static bool read_simulating(struct settings *settings, enum option option, const char *text,
                            struct error *error)
{
    switch (option) {
    case OPTION_SCALE:
        return changes_add_scale(&settings->changes, text, error);
    case OPTION_LAYERS:
        return split_parse(text, &settings->changes.layers, error);
    case OPTION_LAYERS_NOW:
        return split_parse(text, &settings->changes.layers_now, error);
    case OPTION_MAX_MEMORY:
        return read_most_memory(settings, text, error);
    case OPTION_SCHEDULE:
        return settings_find_schedule(text, &settings->changes.schedule, error);
    case OPTION_PIPELINE:
        return value_small(text, 1, &settings->size.ranks, error);
    case OPTION_MICROBATCHES:
        return value_small(text, 1, &settings->size.microbatches, error);
    case OPTION_CHUNKS:
        return value_small(text, 1, &settings->size.chunks, error);
    case OPTION_FORWARD:
        return costs_parse_list(text, &settings->costs.forward, error);
    case OPTION_BACKWARD:
        return costs_parse_list(text, &settings->costs.backward, error);
    case OPTION_WEIGHT_GRAD:
        return costs_parse_list(text, &settings->costs.weight_grad, error);
    case OPTION_OVERLAPPED:
        return costs_parse_list(text, &settings->costs.overlapped, error);
    case OPTION_LATENCY:
        return value_time(text, &settings->costs.latency_ns, error);
    case OPTION_TFLOPS:
        return value_positive(text, &settings->request.read.tflops, error);
    default:
        return true;
    }
}

static bool read_counting(struct settings *settings, enum option option, const char *text,
                          struct error *error)
{
    switch (option) {
    case OPTION_LLAMA:
        return flops_parse_llama(text, &settings->llama, error);
    case OPTION_BATCH:
        return value_integer(text, 1, INT32_MAX, &settings->workload.batch, error);
    case OPTION_SEQ_LEN:
        settings->lengths.count = 0;
        return value_counts(text, &settings->lengths, error);
    case OPTION_GENERATE:
        return value_integer(text, 1, INT32_MAX, &settings->workload.generated_tokens, error);
    case OPTION_FLOPS:
        return value_positive(text, &settings->question.step_flops, error);
    case OPTION_PEAK_TFLOPS:
        return value_positive(text, &settings->question.peak_tflops, error);
    default:
        return true;
    }
}

static bool read_showing(struct settings *settings, enum option option, const char *text,
                         struct error *error)
{
    switch (option) {
    case OPTION_MAX_BUBBLE:
        return value_percent(text, &settings->most_bubble, error);
    case OPTION_WIDTH:
        return value_integer(text, CHART_FEWEST_COLUMNS, CHART_MOST_COLUMNS, &settings->width,
                             error);
    case OPTION_TO:
        return value_choice(option, text, &settings->target, error);
    case OPTION_LEVEL:
        return value_choice(option, text, &settings->level, error);
    case OPTION_RANK:
        return value_small(text, 0, &settings->rank, error);
    case OPTION_COLOR:
        return value_choice(option, text, &settings->colour, error);
    case OPTION_OUTPUT:
    case OPTION_OUTPUT_FILE:
        return text[0] != '\0' || error_set(error, "the name is empty");
    default:
        return true;
    }
}

static bool read_option(struct settings *settings, struct given_option given, struct error *error)
{
    /* Each takes the options that it knows, and passes over the rest. */
    return (read_choosing(settings, given.option, given.value, error) &&
            read_reading(settings, given.option, given.value, error) &&
            read_simulating(settings, given.option, given.value, error) &&
            read_counting(settings, given.option, given.value, error) &&
            read_showing(settings, given.option, given.value, error)) ||
           error_set(error, "--%s: %s", option_entry(given.option)->name, error->message);
}

static bool count_operations(struct settings *settings, struct error *error)
{
    const struct command_line *arguments = &settings->arguments;
    if (!settings_have(settings, TAKES(LLAMA))) {
        return command_line_refuse(
                   arguments, TAKES(BATCH) | TAKES(SEQ_LEN) | TAKES(RECOMPUTE) | TAKES(GENERATE),
                   "needs --llama", error) &&
               (settings_have(settings, TAKES(FLOPS)) ||
                command_line_refuse(arguments, TAKES(PEAK_TFLOPS), "needs --llama or --flops",
                                    error));
    }
    if (!settings_have(settings, TAKES(SEQ_LEN))) {
        return error_set(error, "--llama needs --seq-len, and with one length --batch too");
    }
    settings->workload.lengths = settings->lengths.at;
    settings->workload.length_count = settings->lengths.count;
    settings->workload.recompute = settings_have(settings, TAKES(RECOMPUTE));
    return command_line_refuse(arguments, TAKES(FLOPS), "cannot go with --llama", error) &&
           flops_count(&settings->llama, &settings->workload, &settings->question.step_flops,
                       error);
}

static bool check_together(struct settings *settings, struct error *error)
{
    struct interval range = settings->question.scope.range;
    if (range.start_ns >= range.end_ns) {
        return error_set(error, "--from must be before --until");
    }
    return (!settings_have(settings, TAKES(JSON)) ||
            command_line_refuse(&settings->arguments, TAKES(CSV), "cannot go with --json",
                                error)) &&
           count_operations(settings, error);
}

static const char *describe_reading(struct settings *settings)
{
    const option_set options =
        TAKES(RULE) | TAKES(PAIR) | TAKES(ONLY) | TAKES(INPUT_FORMAT) | TAKES(TFLOPS);
    struct buffer *text = &settings->read_options;
    for (size_t i = 0; i < settings->config.rules.count; i++) {
        buffer_add_text(text, " --rule ");
        text_add_shell_word(text, settings->config.rules.at[i]);
    }
    for (size_t i = 0; i < settings->arguments.options.count; i++) {
        const struct given_option *given = &settings->arguments.options.at[i];
        if (options & OPTION_BIT(given->option)) {
            buffer_format(text, " --%s ", option_entry(given->option)->name);
            text_add_shell_word(text, given->value);
        }
    }
    return buffer_text(text);
}

static void connect_parts(struct settings *settings)
{
    struct load_request *request = &settings->request;
    request->paths = settings->arguments.operands.at;
    request->path_count = settings->arguments.operands.count;
    request->pattern = settings->pattern;
    request->ranks = settings->ranks.at;
    request->rank_range_count = settings->ranks.count;
    request->rules = settings->rules;
    request->read_options = describe_reading(settings);
    request->costs = &settings->costs;
    request->read.pairs = settings->pairs.at;
    request->read.pair_count = settings->pairs.count;
    request->read.identifiers = (const char *const *)settings->identifiers.at;
    request->read.identifier_count = settings->identifiers.count;

    settings->question.scope.first_step = request->steps.first;
    settings->question.scope.last_step = request->steps.last;
    settings->question.by_rank = settings_have(settings, TAKES(BY_RANK));

    settings->changes.balance = settings_have(settings, TAKES(BALANCE));
    settings->changes.microbatches = settings->size.microbatches;
    settings->changes.chunks = settings->size.chunks;
    settings->changes.has_latency = settings_have(settings, TAKES(LATENCY));
    settings->changes.latency_ns = settings->costs.latency_ns;
}

static bool read_configuration(struct settings *settings, struct error *error)
{
    struct config *config = &settings->config;
    if (!config_load(config, error)) {
        return false;
    }
    settings->theme = config->theme;
    settings->rules = rules_new();
    for (size_t i = 0; i < config->rules.count; i++) {
        if (!rules_add(settings->rules, config->rules.at[i], error)) {
            return error_set(error, "%s: rule %zu: %s", config->path, i + 1, error->message);
        }
    }
    return true;
}

/* A theme is tried before anything is loaded, which may take long. */
static enum status choose_theme(struct settings *settings, struct error *error)
{
    const char *name = command_line_value(&settings->arguments, TAKES(THEME));
    struct theme theme;
    if (name == NULL) {
        return STATUS_DONE;
    }
    settings->theme = name;
    if (theme_load(&theme, name, COLOURS_256, settings->ascii, error)) {
        return STATUS_DONE;
    }
    int index = 0;
    if (strchr(name, '/') != NULL || text_ends_with(name, ".json") ||
        value_choice(OPTION_THEME, name, &index, error)) {
        return STATUS_FAILED;
    }
    error_format(error, "--theme: %s", error->message);
    return STATUS_USAGE;
}

enum status settings_read(struct settings *settings, struct error *error)
{
    const struct command_line *arguments = &settings->arguments;
    settings->request = LOAD_REQUEST_DEFAULTS;
    settings->question.scope = SCOPE_EVERYTHING;
    settings->rank = UNKNOWN;
    if (command_takes(arguments->command, OPTION_RULE) && !read_configuration(settings, error)) {
        return STATUS_FAILED;
    }
    for (size_t i = 0; i < arguments->options.count; i++) {
        if (!read_option(settings, arguments->options.at[i], error)) {
            return STATUS_USAGE;
        }
    }
    if (!check_together(settings, error)) {
        return STATUS_USAGE;
    }
    connect_parts(settings);
    settings_note_ignored(settings, TAKES(PORT), "rankline draws in the terminal",
                          &settings->notes);
    return choose_theme(settings, error);
}

void settings_note_ignored(const struct settings *settings, option_set options, const char *why,
                           struct problems *notes)
{
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (settings_have(settings, options & OPTION_BIT(option))) {
            problems_note(notes, "--%s is ignored: %s", option_entry(option)->name, why);
        }
    }
}

option_set settings_changing_options(void)
{
    return (options_in_groups(TAKES_GROUP(CHANGING)) & ~TAKES(LAYERS_NOW)) | TAKES(MICROBATCHES) |
           TAKES(CHUNKS) | TAKES(LATENCY);
}

const struct changes *settings_changes(const struct settings *settings)
{
    return settings_have(settings, settings_changing_options()) ? &settings->changes : NULL;
}

void settings_free(struct settings *settings)
{
    command_line_free(&settings->arguments);
    config_free(&settings->config);
    problems_free(&settings->notes);
    changes_free(&settings->changes);
    regex_free(settings->pattern);
    rules_free(settings->rules);
    VECTOR_FREE(&settings->ranks);
    buffer_free(&settings->read_options);
    costs_free(&settings->costs);
    VECTOR_FREE(&settings->pairs);
    texts_free(&settings->pair_starts);
    texts_free(&settings->identifiers);
    VECTOR_FREE(&settings->lengths);
}
