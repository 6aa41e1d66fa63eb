#include "cli/linking.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/meter.h"

#include <string.h>
#include <sys/stat.h>

static const struct column columns[] = {
    {"output", "output", COLUMN_TEXT, SHOWN_ALWAYS},
    {"trace", "execution trace", COLUMN_TEXT, SHOWN_NEVER},
    {"kineto", "Kineto trace", COLUMN_TEXT, SHOWN_NEVER},
    {"method", "joined by", COLUMN_TEXT, SHOWN_IF_USED},
    {"linked", "linked", COLUMN_COUNT, SHOWN_IF_USED},
    {"operators", "of operators", COLUMN_COUNT, SHOWN_IF_USED},
    {"gpu_operators", "GPU operators", COLUMN_COUNT, SHOWN_IF_USED},
    {"collectives", "collectives", COLUMN_COUNT, SHOWN_IF_USED},
    {"nodes", "nodes written", COLUMN_COUNT, SHOWN_ALWAYS},
};

/* Returns the number of files written. */
static size_t describe_tasks(const struct link_tasks *tasks, struct answer *answer)
{
    struct table *table = answer_add_table(answer, "files", NULL, columns, COUNT_OF(columns));
    int64_t linked = 0;
    int64_t operators = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        const struct link_task *task = &tasks->at[i];
        if (task->done) {
            const struct cell cells[COUNT_OF(columns)] = {
                cell_text(task->output),          cell_text(task->trace),
                cell_text(task->kineto),          cell_text(task->method),
                cell_integer(task->linked_count), cell_integer(task->operator_count),
                cell_integer(task->device_count), cell_integer(task->collective_count),
                cell_integer(task->node_count)};
            table_add_row(table, cells, NULL);
            linked += task->linked_count;
            operators += task->operator_count;
        }
    }
    size_t count = table_row_count(table);
    answer_put(answer, "files", COLUMN_COUNT, cell_integer((int64_t)count));
    answer_put(answer, "linked", COLUMN_COUNT, cell_integer(linked));
    answer_put(answer, "operators", COLUMN_COUNT, cell_integer(operators));
    if (operators > 0) {
        answer_say(answer, "linked %s of %s nodes, and wrote %zu file%s",
                   quantity_count(linked).text, quantity_count(operators).text, count,
                   text_plural(count));
    } else {
        answer_say(answer, "wrote %zu file%s", count, text_plural(count));
    }
    return count;
}

enum status linking_run(const struct settings *settings, struct link_tasks *tasks,
                        struct problems *problems)
{
    bool to_standard_output = strcmp(tasks->at[0].output, "-") == 0;
    struct meter meter = {0};
    if (!to_standard_output) {
        meter_start(&meter, "linking");
    }
    bool all_done =
        link_run(tasks, settings->rules, load_threads(&settings->request), &meter.progress);
    meter_stop(&meter);
    for (size_t i = 0; i < tasks->count; i++) {
        problems_merge(problems, &tasks->at[i].problems);
    }
    struct answer answer = {0};
    enum status status = describe_tasks(tasks, &answer) > 0 && !to_standard_output
                             ? session_print(settings, &answer, problems)
                             : session_report_problems(settings, problems);
    answer_free(&answer);
    for (size_t i = 0; i < tasks->count; i++) {
        if (!tasks->at[i].done) {
            console_fail(settings, STATUS_FAILED, "%s", tasks->at[i].error.message);
        }
    }
    return all_done ? status : STATUS_FAILED;
}

static bool names_a_folder(const struct load_request *request)
{
    for (size_t i = 0; i < request->path_count; i++) {
        struct stat status;
        if (stat(request->paths[i], &status) == 0 && S_ISDIR(status.st_mode)) {
            return true;
        }
    }
    return false;
}

enum status linking_run_paths(const struct settings *settings, enum link_target target,
                              const char *output)
{
    struct texts files = {0};
    struct problems problems = {0};
    struct link_tasks tasks = {0};
    struct error error;
    enum status status = STATUS_DONE;
    if (!load_list_files(&settings->request, &files, &problems, &error) ||
        !link_plan(&tasks, target, (const char *const *)files.at, files.count, output,
                   names_a_folder(&settings->request), &problems, &error)) {
        status = console_fail(settings, STATUS_FAILED, "%s", error.message);
    } else if (settings->rank != UNKNOWN && tasks.count > 1) {
        status = console_fail(settings, STATUS_USAGE,
                              "--rank goes with one pair of traces, not %zu", tasks.count);
    } else {
        tasks.at[0].rank = settings->rank;
        status = linking_run(settings, &tasks, &problems);
    }
    link_tasks_free(&tasks);
    problems_free(&problems);
    texts_free(&files);
    return status;
}
