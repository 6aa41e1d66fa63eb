/* Joins PyTorch execution traces, which have shapes and parents but no times, to the Kineto traces
 * that were recorded with them, and writes the result as JSON or as Chakra's protobuf. */
#ifndef RANKLINE_LINK_LINK_H
#define RANKLINE_LINK_LINK_H

#include "base/error.h"
#include "base/pool.h"
#include "model/problems.h"
#include "model/rank.h"
#include "recognise/rank/rules.h"

#define LINK_NO_PARTNER SIZE_MAX

/* Pairs execution traces with Kineto traces by their paths, or failing that by the process id at
 * the head of each. `partners[i]` becomes the index of the Kineto trace of `traces[i]`, or
 * LINK_NO_PARTNER; no index is given twice. */
void link_pair_paths(const char *const *traces, size_t trace_count, const char *const *kinetos,
                     size_t kineto_count, size_t *partners);

/* The execution trace at the path where a Kineto trace's partner is usually written, for when it
 * was not among the files given. NULL if there is none; the caller frees it. */
char *link_find_trace_beside(const char *kineto);

/* Adds shapes, types and parents from the execution trace at `trace_path` to the spans that
 * `rank->detail` has from its partner at `kineto_path`, as `facts.extra`. Nodes that find no span
 * go to `problems`. On failure the detail is as it was. */
bool link_annotate(struct rank *rank, const char *trace_path, const char *kineto_path,
                   struct problems *problems, struct error *error);

enum link_target { LINK_TO_JSON, LINK_TO_CHAKRA };

/* The work for one rank, and what came of it. Owns its texts. */
struct link_task {
    enum link_target target;
    char *trace;  /* an execution trace, or for Chakra also one that is linked already */
    char *kineto; /* NULL if `trace` is linked already */
    char *output; /* "-" for standard output */
    int32_t rank; /* to record in the output; UNKNOWN takes the Kineto trace's own */

    /* Set by link_run. */
    bool done;
    struct error error;       /* if not done */
    const char *method;       /* "record-function id", "external id", "order"; NULL if no join */
    int64_t operator_count;   /* nodes that stand for an operator, and so could be linked */
    int64_t linked_count;     /* those of them that have a time */
    int64_t device_count;     /* GPU operators, which become nodes of their own */
    int64_t node_count;       /* written in all */
    int64_t collective_count; /* of those, for Chakra */
    struct problems problems;
};

/* Zeroed to begin with. */
struct link_tasks {
    VECTOR_FIELDS(struct link_task);
};

/* Appends one task, copying the texts. */
void link_add_task(struct link_tasks *tasks, enum link_target target, const char *trace,
                   const char *kineto, const char *output, int32_t rank);

/* Fills an empty list with a task for each pair among `files`, in any order and told apart by
 * content, and for Chakra one for each linked trace too. Other files are passed over, and execution
 * traces without a partner go to `problems`. `output` is a folder, made if it is missing, if there
 * are several tasks, if it is one already, or if `into_folder` is set and it is not named like a
 * file; else it is the file to write. False, saying what is missing, if there is nothing to do. */
bool link_plan(struct link_tasks *tasks, enum link_target target, const char *const *files,
               size_t file_count, const char *output, bool into_folder, struct problems *problems,
               struct error *error);

/* Runs the tasks on up to `threads` threads; true if all were done. No output replaces an input of
 * any task. The rules say which nodes communicate, for Chakra. `progress` may be NULL. */
bool link_run(struct link_tasks *tasks, const struct rules *rules, size_t threads,
              struct progress *progress);

void link_tasks_free(struct link_tasks *tasks);

#endif
