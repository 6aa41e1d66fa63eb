#include "load/reduce.h"

#include "base/text.h"
#include "cli/meter.h"
#include "cli/session.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Leaves `number` as it is if the variable is not set. */
static bool read_variable(const char *name, int32_t lowest, int32_t *number, struct error *error)
{
    const char *text = getenv(name);
    return text == NULL || value_small(text, lowest, number, error) ||
           error_set(error, "%s: %s", name, error->message);
}

/* Slurm lists the tasks of a node. Without that list the first one does it all. */
static int32_t count_tasks_of_node(int32_t task)
{
    const char *tasks = getenv("SLURM_GTIDS");
    if (tasks == NULL) {
        return task == 0 ? 1 : 0;
    }
    int32_t count = 1;
    for (; *tasks != '\0'; tasks++) {
        count += *tasks == ',';
    }
    return count;
}

/* A batch script has most of a task's variables too, though it runs once; only a step has an id. */
static bool find_share(struct share *share, struct error *error)
{
    if (getenv("SLURM_STEP_ID") == NULL) {
        return true;
    }
    bool read = false;
    if (share->node == NULL) {
        read = read_variable("SLURM_PROCID", 0, &share->task, error) &&
               read_variable("SLURM_NTASKS", 1, &share->task_count, error);
    } else {
        read = read_variable("SLURM_LOCALID", 0, &share->task, error) &&
               read_variable("SLURM_NODEID", 0, &share->node_number, error) &&
               read_variable("SLURM_NNODES", 1, &share->node_count, error) &&
               read_variable("SLURM_STEP_NUM_NODES", 1, &share->node_count, error);
        share->task_count = count_tasks_of_node(share->task);
    }
    return read && ((share->task < share->task_count && share->node_number < share->node_count) ||
                    share->task_count == 0 ||
                    error_set(error, "Slurm's variables disagree: this task's or node's number is "
                                     "not below their count"));
}

static enum status report(const struct settings *settings, struct share share, const char *folder,
                          const struct reduction *done)
{
    struct buffer line = {0};
    if (share.node != NULL) {
        buffer_format(&line, "%s: ", share.node);
    }
    if (share.task_count > 1) {
        buffer_format(&line, "task %d of %d: ", share.task, share.task_count);
    }
    buffer_format(&line, "reduced %s of %s trace%s",
                  quantity_count((int64_t)done->reduced_count).text,
                  quantity_count((int64_t)done->trace_count).text, text_plural(done->trace_count));
    if (done->kept_count > 0) {
        buffer_format(&line, " (%s done before)", quantity_count((int64_t)done->kept_count).text);
    }
    struct answer answer = {0};
    answer_say(&answer, "%s: %s to %s in %s", line.bytes, quantity_size(done->trace_bytes).text,
               quantity_size(done->summary_bytes).text, folder);
    answer_put(&answer, "output", COLUMN_TEXT, cell_text(folder));
    answer_put(&answer, "traces", COLUMN_COUNT, cell_integer((int64_t)done->trace_count));
    answer_put(&answer, "reduced", COLUMN_COUNT, cell_integer((int64_t)done->reduced_count));
    answer_put(&answer, "done_before", COLUMN_COUNT, cell_integer((int64_t)done->kept_count));
    answer_put(&answer, "trace_bytes", COLUMN_BYTES, cell_integer((int64_t)done->trace_bytes));
    answer_put(&answer, "summary_bytes", COLUMN_BYTES, cell_integer((int64_t)done->summary_bytes));
    const enum status status = session_print(settings, &answer, &done->problems);
    answer_free(&answer);
    buffer_free(&line);
    return status;
}

static enum status run(struct settings *settings)
{
    const char *folder = command_line_value(&settings->arguments, TAKES(OUTPUT));
    if (folder == NULL || strcmp(folder, "-") == 0) {
        return console_fail(settings, STATUS_USAGE, "reduce needs -o DIR, a folder to write to");
    }
    struct share share = {.task_count = 1, .node_count = 1};
    char host[HOST_NAME_MAX + 1] = "";
    if (settings_have(settings, TAKES(LOCAL))) {
        gethostname(host, sizeof host - 1);
        share.node = getenv("SLURMD_NODENAME") != NULL ? getenv("SLURMD_NODENAME") : host;
    }
    struct error error;
    if (!find_share(&share, &error)) {
        return console_fail(settings, STATUS_FAILED, "%s", error.message);
    }
    if (share.task_count == 0) {
        return STATUS_DONE;
    }
    struct reduction reduction = {0};
    struct meter meter;
    meter_start(&meter, "reducing");
    const bool done =
        reduce_run(&settings->request, share, folder, &meter.progress, &reduction, &error);
    meter_stop(&meter);
    const enum status status = done ? report(settings, share, folder, &reduction)
                                    : console_fail(settings, STATUS_FAILED, "%s", error.message);
    problems_free(&reduction.problems);
    return status;
}

const struct command command_reduce = {
    .name = "reduce",
    .operands = "PATH... -o DIR",
    .summary = "store small summaries of a run, which open quickly",
    .description = "Writes a summary of each trace to a folder. Every report gives the same answer "
                   "from that folder as from the traces, much sooner. Under srun each task takes "
                   "its own share. Run again, it does only what is new or unfinished.",
    .example = "reduce traces/ -o reduced/",
    .operand_values = VALUES_FILE,
    .fewest_operands = 1,
    .groups = TAKES_GROUP(SHOWING),
    .options = TAKES(OUTPUT) | TAKES(LOCAL) | TAKES(PATTERN) | TAKES(RUN) | TAKES(INPUT_FORMAT) |
               TAKES(ONLY) | TAKES(PP_SIZE) | TAKES(VPP_SIZE) | TAKES(RULE) | TAKES(PAIR) |
               TAKES(TFLOPS) | TAKES(JOBS) | TAKES(STRICT),
    .run = run,
};
