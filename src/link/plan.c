/* From a list of files to a task for each rank, and a name for what it writes. */
#include "base/buffer.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/path_numbers.h"
#include "link/link.h"

#include <string.h>
#include <sys/stat.h>

struct paths {
    VECTOR_FIELDS(const char *);
};

struct sorted_files {
    struct paths traces;
    struct paths kinetos;
    struct paths linked;
};

void link_add_task(struct link_tasks *tasks, enum link_target target, const char *trace,
                   const char *kineto, const char *output, int32_t rank)
{
    VECTOR_PUSH(tasks, (struct link_task){.target = target,
                                          .trace = memory_copy_text(trace),
                                          .kineto = memory_copy_text(kineto),
                                          .output = memory_copy_text(output),
                                          .rank = rank});
}

void link_tasks_free(struct link_tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++) {
        free(tasks->at[i].trace);
        free(tasks->at[i].kineto);
        free(tasks->at[i].output);
        problems_free(&tasks->at[i].problems);
    }
    VECTOR_FREE(tasks);
}

static void sort_file(struct sorted_files *sorted, const char *path, struct problems *problems)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))) {
        /* Looking into a pipe would use it up, and alone it can only be of use if it is linked. */
        VECTOR_PUSH(&sorted->linked, path);
        return;
    }
    struct error error;
    struct source *source = source_open(path, NULL, NULL, &error);
    struct file_head head = {.path = path,
                             .locator = source != NULL ? source_locator(source) : NULL};
    if (source == NULL || !source_peek(source, &head.bytes, &head.length, &error)) {
        const size_t named = text_starts_with(error.message, path) ? strlen(path) : 0;
        problems_add(problems, PROBLEM_UNREADABLE_FILE, path, PROBLEM_NO_OFFSET, 1, "%s",
                     error.message + named + strspn(error.message + named, ": "));
    } else if (format_linked.sniff(&head)) {
        VECTOR_PUSH(&sorted->linked, path);
    } else if (format_execution_trace.sniff(&head)) {
        VECTOR_PUSH(&sorted->traces, path);
    } else if (format_chrome.sniff(&head)) {
        VECTOR_PUSH(&sorted->kinetos, path);
    }
    source_close(source);
}

static void add_pairs(struct link_tasks *tasks, enum link_target target,
                      const struct sorted_files *sorted, struct problems *problems)
{
    size_t *partners = memory_alloc(sorted->traces.count, sizeof *partners);
    link_pair_paths(sorted->traces.at, sorted->traces.count, sorted->kinetos.at,
                    sorted->kinetos.count, partners);
    /* Two files are all that the user can have meant. */
    if (sorted->traces.count == 1 && sorted->kinetos.count == 1) {
        partners[0] = 0;
    }
    for (size_t i = 0; i < sorted->traces.count; i++) {
        if (partners[i] != LINK_NO_PARTNER) {
            link_add_task(tasks, target, sorted->traces.at[i], sorted->kinetos.at[partners[i]],
                          NULL, UNKNOWN);
        } else {
            problems_add(problems, PROBLEM_UNREADABLE_FILE, sorted->traces.at[i], PROBLEM_NO_OFFSET,
                         1, "no Kineto trace goes with this execution trace");
        }
    }
    free(partners);
}

static bool explain_nothing(const struct sorted_files *sorted, enum link_target target,
                            const char *const *files, size_t file_count, struct error *error)
{
    if (sorted->traces.count > 0) {
        return error_set(
            error, "%s: an execution trace holds no times, and %s", sorted->traces.at[0],
            sorted->kinetos.count == 0
                ? "its Kineto trace is not among the files given"
                : "the names do not tell which Kineto trace is its own; give the two alone");
    }
    if (sorted->linked.count > 0) {
        return error_set(error, "%s: is linked already", sorted->linked.at[0]);
    }
    return error_set(error,
                     "%s%s: no PyTorch execution trace; %s, which torch.profiler's "
                     "ExecutionTraceObserver records beside the Kineto trace",
                     file_count > 0 ? files[0] : "no files", file_count > 1 ? " and the rest" : "",
                     target == LINK_TO_CHAKRA ? "Chakra files are made from one"
                                              : "linking needs one");
}

static void cut_ending(struct buffer *text, const char *ending)
{
    if (text_ends_with(buffer_text(text), ending)) {
        buffer_cut(text, text->length - strlen(ending));
    }
}

/* "run_et_3.json.gz" gives "run_et_3_linked.json" or "run_et.3.et", which is how ASTRA-sim looks
 * for a rank's file. `path` loses its slashes. */
static void add_output_name(struct buffer *out, const char *path, enum link_target target)
{
    struct buffer stem = {0};
    for (; *path != '\0'; path++) {
        buffer_add(&stem, *path == '/' ? "_" : path, 1);
    }
    cut_ending(&stem, ".gz");
    cut_ending(&stem, ".json");
    cut_ending(&stem, "_linked");
    size_t digits = stem.length;
    while (digits > 0 && strchr("0123456789", stem.bytes[digits - 1]) != NULL) {
        digits--;
    }
    if (target == LINK_TO_CHAKRA && digits > 0 && digits < stem.length &&
        strchr("_-", stem.bytes[digits - 1]) != NULL) {
        stem.bytes[digits - 1] = '.';
    }
    buffer_format(out, "%s%s", buffer_text(&stem),
                  target == LINK_TO_CHAKRA ? ".et" : "_linked.json");
    buffer_free(&stem);
}

/* The length of the folder that all the traces are under, with its slash. */
static size_t common_folder(const struct link_task *tasks, size_t count)
{
    const char *first = tasks[0].trace;
    size_t length = (size_t)(path_base_name(first) - first);
    for (size_t i = 1; i < count; i++) {
        while (length > 0 &&
               (first[length - 1] != '/' || strncmp(first, tasks[i].trace, length) != 0)) {
            length--;
        }
    }
    return length;
}

static bool name_outputs(struct link_task *tasks, size_t count, const char *folder,
                         struct error *error)
{
    const size_t skipped = common_folder(tasks, count);
    struct names names = {0};
    bool distinct = true;
    for (size_t i = 0; distinct && i < count; i++) {
        struct buffer path = {0};
        buffer_format(&path, "%s%s", folder, text_ends_with(folder, "/") ? "" : "/");
        add_output_name(&path, tasks[i].trace + skipped, tasks[i].target);
        tasks[i].output = buffer_take(&path);
        const size_t first = names_intern_text(&names, tasks[i].output) - 1;
        distinct = first == i || error_set(error, "%s: would be written for both %s and %s",
                                           tasks[i].output, tasks[first].trace, tasks[i].trace);
    }
    names_free(&names);
    return distinct;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool names_a_file(const char *output)
{
    return strcmp(output, "-") == 0 || text_ends_with(output, ".json") ||
           text_ends_with(output, ".gz") || text_ends_with(output, ".et") ||
           text_ends_with(output, ".chakra");
}

bool link_plan(struct link_tasks *tasks, enum link_target target, const char *const *files,
               size_t file_count, const char *output, bool into_folder, struct problems *problems,
               struct error *error)
{
    struct sorted_files sorted = {0};
    for (size_t i = 0; i < file_count; i++) {
        sort_file(&sorted, files[i], problems);
    }
    if (target == LINK_TO_CHAKRA && sorted.linked.count > 0) {
        for (size_t i = 0; i < sorted.linked.count; i++) {
            link_add_task(tasks, target, sorted.linked.at[i], NULL, NULL, UNKNOWN);
        }
        if (sorted.traces.count > 0) {
            problems_note(problems,
                          "there are linked traces, so the unlinked ones are passed over");
        }
    } else {
        add_pairs(tasks, target, &sorted, problems);
    }
    const size_t count = tasks->count;
    bool planned = count > 0 || explain_nothing(&sorted, target, files, file_count, error);
    if (planned && (count > 1 || is_folder(output) || text_ends_with(output, "/") ||
                    (into_folder && !names_a_file(output)))) {
        planned =
            strcmp(output, "-") != 0
                ? name_outputs(tasks->at, count, output, error) &&
                      machine_make_folder(output, error)
                : error_set(error, "each rank needs a file of its own, so give a folder with -o");
    } else if (planned) {
        tasks->at[0].output = memory_copy_text(output);
    }
    VECTOR_FREE(&sorted.traces);
    VECTOR_FREE(&sorted.kinetos);
    VECTOR_FREE(&sorted.linked);
    return planned;
}
