/* The libFuzzer targets: one for each format, and one for each other parser. RANKLINE_FUZZ names
 * the target; without it the program lists them all. */
#include "analysis/flops.h"
#include "analysis/whatif.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/chrome_export.h"
#include "load/load.h"
#include "recognise/layout.h"
#include "recognise/rules.h"
#include "report/report.h"
#include "sim/costs.h"
#include "view/chart.h"
#include "view/config.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

struct fuzzer {
    const struct target *target;
    const struct format *format; /* for fuzz_trace; NULL tells it by content */
    int descriptor;              /* of the input, as a file in memory */
    char path[32];
    const char *text; /* the input, terminated */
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

/* Whatever a reader lets through must be safe for everything after it. */
static void use_job(const struct fuzzer *fuzzer, const struct job *job)
{
    static analysis_function *const analyses[] = {
        stats_answer, items_answer, ops_answer, kernels_answer, comms_answer, why_answer, predict};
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

static void fuzz_trace(const struct fuzzer *fuzzer)
{
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.paths = (const char *[]){fuzzer->path};
    request.path_count = request.threads = 1;
    request.format = fuzzer->format;
    request.rules = fuzzer->rules;
    request.read.tflops = 1;
    request.memory_bytes = UINT64_C(1) << 30;
    request.keep_details = true;
    struct error error;
    struct job *job = load_job(&request, NULL, &error);
    if (job != NULL) {
        use_job(fuzzer, job);
    }
    job_free(job);
}

static void fuzz_theme(const struct fuzzer *fuzzer)
{
    struct theme theme;
    struct error error;
    for (enum colour_depth depth = COLOURS_NONE; depth <= COLOURS_256; depth++) {
        theme_load(&theme, fuzzer->path, depth, false, &error);
    }
}

static void fuzz_config(const struct fuzzer *fuzzer)
{
    struct config config = {0};
    struct error error;
    config_load_file(&config, fuzzer->path, &error);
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
    {"any", fuzz_trace}, {"theme", fuzz_theme}, {"config", fuzz_config}, {"values", fuzz_values}};

static void list_targets(void)
{
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        puts(targets[i].name);
    }
    for (size_t i = 0; i < format_count(); i++) {
        if (format_at(i)->use != FORMAT_FOREIGN) {
            puts(format_at(i)->name);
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
    fuzzer->descriptor = memfd_create("input", 0);
    snprintf(fuzzer->path, sizeof fuzzer->path, "/proc/self/fd/%d", fuzzer->descriptor);
    fuzzer->nowhere = fopen("/dev/null", "w");
    fuzzer->rules = rules_new();
    struct error error;
    theme_load(&fuzzer->theme, NULL, COLOURS_256, false, &error);
    assert(fuzzer->target != NULL && fuzzer->descriptor >= 0 && fuzzer->nowhere != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct fuzzer fuzzer;
    if (fuzzer.target == NULL) {
        set_up(&fuzzer);
    }
    if (ftruncate(fuzzer.descriptor, 0) != 0 ||
        pwrite(fuzzer.descriptor, bytes, length, 0) != (ssize_t)length) {
        abort();
    }
    char *text = memory_copy_bytes((const char *)bytes, length);
    fuzzer.text = text;
    fuzzer.target->run(&fuzzer);
    fuzzer.text = NULL;
    free(text);
    return 0;
}
