/* The libFuzzer targets: one for each format, and one for each other parser. RANKLINE_FUZZ names
 * the target; without it the program lists them all. An input is one file, or several with a line
 * of two dashes between them. */
#include "analysis/measure/flops.h"
#include "analysis/measure/tree.h"
#include "analysis/replay/whatif.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/export/chrome_export.h"
#include "formats/json_records.h"
#include "io/deflate.h"
#include "io/json.h"
#include "link/link.h"
#include "load/discover/grouping.h"
#include "load/discover/naming.h"
#include "recognise/layout/layout.h"
#include "recognise/rank/rules.h"
#include "report/report.h"
#include "sim/costs.h"
#include "support/loading.h"
#include "view/common/config.h"
#include "view/timeline/chart.h"

#include <assert.h>
#include <endian.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEXT_FILE "\n--\n"
#define MOST_FILES 4

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

struct fuzzer {
    const struct target *target;
    const struct format *format; /* for fuzz_trace; NULL tells it by content */
    int descriptors[MOST_FILES]; /* of files in memory */
    const char *paths[MOST_FILES];
    size_t file_count;
    char *text; /* the whole input, terminated */
    size_t length;
    FILE *nowhere;
    struct rules *rules;
    struct theme theme;
};

struct target {
    const char *name;
    void (*run)(const struct fuzzer *fuzzer);
};

static bool predict(const struct job *job, const struct question *question, struct answer *answer,
                    struct error *error)
{
    return whatif_answer(job, question, NULL, answer, NULL, error);
}

static bool invert_tree(const struct job *job, const struct question *question,
                        struct answer *answer, struct error *error)
{
    return tree_answer(job, question, (struct tree_request){UNKNOWN, true, false}, answer, error);
}

/* Whatever a reader lets through must be safe for everything after it. */
static void use_job(const struct fuzzer *fuzzer, const struct job *job)
{
    static analysis_function *const analyses[] = {
        stats_answer, items_answer, ops_answer,  kernels_answer, comms_answer,
        why_answer,   predict,      invert_tree, memory_answer,  hang_answer};
    const struct question question = {.scope = SCOPE_EVERYTHING};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(analyses); i++) {
        struct answer answer = {0};
        if (analyses[i](job, &question, &answer, &error)) {
            report_text(fuzzer->nowhere, &answer, &(struct report_style){.columns = 80});
            report_json(fuzzer->nowhere, &answer, &job->problems);
        }
        answer_free(&answer);
    }
    chart_write_text(fuzzer->nowhere,
                     &(struct chart_request){job, question.scope, &fuzzer->theme, 80, false});
    chrome_export(fuzzer->nowhere, job, &CHROME_EXPORT_EVERYTHING, &error);
}

static void load_and_use(const struct fuzzer *fuzzer, const char *const *paths, size_t count)
{
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.paths = paths;
    request.path_count = count;
    request.threads = 1;
    request.format = fuzzer->format;
    request.rules = fuzzer->rules;
    request.read.tflops = 1;
    request.memory_bytes = UINT64_C(1) << 30;
    request.keep_details = true;
    struct error error;
    struct job *job = load_job(&request, &error);
    if (job != NULL) {
        use_job(fuzzer, job);
    }
    job_free(job);
}

static void fuzz_trace(const struct fuzzer *fuzzer)
{
    load_and_use(fuzzer, fuzzer->paths, fuzzer->file_count);
}

/* The checksum is put right, or nothing would get past it. Summaries are known by their endings, so
 * the input is tried under each. */
static void fuzz_summary(const struct fuzzer *fuzzer)
{
    const uint32_t sum = htole32(deflate_checksum(fuzzer->text, fuzzer->length));
    static const char *const endings[] = {"summary", "summary-index"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char *path = text_format("input-%ld.%s", (long)getpid(), endings[i]);
        FILE *file = fopen(path, "w");
        assert(file != NULL);
        fwrite(fuzzer->text, 1, fuzzer->length, file);
        fwrite(&sum, sizeof sum, 1, file);
        fclose(file);
        load_and_use(fuzzer, (const char *const[]){path}, 1);
        unlink(path);
        free(path);
    }
}

/* The first file is the execution trace. Without a second it is taken to be linked already. */
static void fuzz_link(const struct fuzzer *fuzzer)
{
    const char *kineto = fuzzer->file_count > 1 ? fuzzer->paths[1] : NULL;
    struct link_tasks tasks = {0};
    link_add_task(&tasks, LINK_TO_CHAKRA, fuzzer->paths[0], kineto, "/dev/null", UNKNOWN);
    if (kineto != NULL) {
        link_add_task(&tasks, LINK_TO_JSON, fuzzer->paths[0], kineto, "/dev/null", UNKNOWN);
    }
    link_run(&tasks, fuzzer->rules, 1, NULL);
    link_tasks_free(&tasks);
}

static bool take_record(void *context, size_t index, const struct record *record)
{
    (void)context;
    (void)index;
    json_parse(record->length > 0 ? record->arguments : "", record->length);
    return true;
}

/* A file may be rewritten after it is read, so an offset may lead anywhere. */
static void fuzz_arguments(const struct fuzzer *fuzzer)
{
    record_id ids[8] = {1};
    struct record_request request = {.ids = ids, .count = 1, .take = take_record};
    for (const char *brace = fuzzer->text; request.count < COUNT_OF(ids) && *brace != '\0' &&
                                           (brace = strchr(brace + 1, '{')) != NULL;) {
        ids[request.count++] = (record_id)(brace - fuzzer->text);
    }
    struct error error;
    struct source *source = source_open(fuzzer->paths[0], NULL, NULL, &error);
    if (source != NULL) {
        json_records_fetch(source, &request, &error);
    }
    source_close(source);
}

/* The first line is what --pattern gives, and each of the others a path that does not exist. */
static void fuzz_file_names(const struct fuzzer *fuzzer)
{
    char *rest = fuzzer->text;
    struct error error;
    struct regex *pattern = regex_compile(strsep(&rest, "\n"), REGEX_EXACT_CASE, &error);
    struct trace_files files = {0};
    VECTOR(const char *) paths = {0};
    while (rest != NULL) {
        struct buffer path = {0};
        buffer_format(&path, "/dev/null/%s", strsep(&rest, "\n"));
        VECTOR_PUSH(&paths, path.bytes);
        VECTOR_PUSH(&files, trace_file_new(buffer_take(&path), &(struct stat){.st_mode = S_IFREG}));
        VECTOR_LAST(&files).format = &format_chrome;
    }
    struct names keys = {0};
    naming_read(&files, pattern, &keys);
    struct index_sets similar = probe_find_similar(&files);
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.pattern = pattern;
    struct index_sets runs = grouping_make_runs(&files, &similar, &request, false, &keys);
    size_t half = paths.count / 2;
    size_t *partners = memory_alloc(half, sizeof *partners);
    if (half > 0) {
        link_pair_paths(paths.at, half, paths.at + half, paths.count - half, partners);
    }
    free(partners);
    index_sets_free(&runs);
    index_sets_free(&similar);
    names_free(&keys);
    VECTOR_FREE(&paths);
    trace_files_free(&files);
    regex_free(pattern);
}

static void fuzz_theme(const struct fuzzer *fuzzer)
{
    struct theme theme;
    struct error error;
    for (enum colour_depth depth = COLOURS_NONE; depth <= COLOURS_256; depth++) {
        theme_load(&theme, fuzzer->paths[0], depth, false, &error);
    }
}

static void fuzz_config(const struct fuzzer *fuzzer)
{
    struct config config = {0};
    struct error error;
    config_load_file(&config, fuzzer->paths[0], &error);
    config_free(&config);
}

static void fuzz_values(const struct fuzzer *fuzzer)
{
    struct error error;
    struct changes changes = {0};
    struct cost_list costs = {0};
    quantity_parse_time(fuzzer->text, &(int64_t){0});
    quantity_parse_size(fuzzer->text, &(uint64_t){0});
    flops_parse_llama(fuzzer->text, &(struct llama){0}, &error);
    layout_parse(fuzzer->text, &(struct layout){0}, &error);
    changes_add_scale(&changes, fuzzer->text, &error);
    costs_parse_list(fuzzer->text, &costs, &error);
    changes_free(&changes);
    VECTOR_FREE(&costs);
}

static const struct target targets[] = {
    {"any", fuzz_trace},           {"link", fuzz_link},
    {"arguments", fuzz_arguments}, {"file-names", fuzz_file_names},
    {"theme", fuzz_theme},         {"config", fuzz_config},
    {"values", fuzz_values},       {"summary", fuzz_summary}};

static void list_targets(void)
{
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        puts(targets[i].name);
    }
    for (size_t i = 0; i < format_count(); i++) {
        const struct format *format = format_at(i);
        if ((format->use == FORMAT_TIMED || format->use == FORMAT_GRAPH) &&
            format->converts_to == NULL) {
            puts(format->name);
        }
    }
}

static void set_up(struct fuzzer *fuzzer)
{
    const char *name = getenv("RANKLINE_FUZZ");
    if (name == NULL) {
        list_targets();
        fflush(stdout);
        _exit(EXIT_SUCCESS);
    }
    fuzzer->format = format_named(name);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (fuzzer->format != NULL ? targets[i].run == fuzz_trace
                                   : strcmp(name, targets[i].name) == 0) {
            fuzzer->target = &targets[i];
        }
    }
    for (size_t i = 0; i < MOST_FILES; i++) {
        struct buffer path = {0};
        fuzzer->descriptors[i] = memfd_create("input", 0);
        buffer_format(&path, "/dev/fd/%d", fuzzer->descriptors[i]);
        fuzzer->paths[i] = buffer_take(&path);
    }
    fuzzer->nowhere = fopen("/dev/null", "w");
    fuzzer->rules = rules_new();
    struct error error;
    theme_load(&fuzzer->theme, NULL, COLOURS_256, false, &error);
    assert(fuzzer->target != NULL && fuzzer->nowhere != NULL);
}

static void write_files(struct fuzzer *fuzzer, const char *at, const char *end)
{
    for (fuzzer->file_count = 0; at != NULL && fuzzer->file_count < MOST_FILES;) {
        const char *next = memmem(at, (size_t)(end - at), NEXT_FILE, strlen(NEXT_FILE));
        ssize_t length = (next != NULL ? next : end) - at;
        int descriptor = fuzzer->descriptors[fuzzer->file_count++];
        if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, at, (size_t)length, 0) != length) {
            abort();
        }
        at = next != NULL ? next + strlen(NEXT_FILE) : NULL;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct fuzzer fuzzer;
    if (fuzzer.target == NULL) {
        set_up(&fuzzer);
    }
    fuzzer.text = memory_copy_bytes((const char *)bytes, length);
    fuzzer.length = length;
    write_files(&fuzzer, fuzzer.text, fuzzer.text + length);
    fuzzer.target->run(&fuzzer);
    free(fuzzer.text);
    return 0;
}
