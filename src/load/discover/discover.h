/* From the request's paths to the list of runs, or to the reason why there is none. */
#ifndef RANKLINE_LOAD_DISCOVER_DISCOVER_H
#define RANKLINE_LOAD_DISCOVER_DISCOVER_H

#include "load/discover/trace_file.h"

/* Files that make one job. */
struct run {
    char *name;              /* what --run takes; no two runs of a discovery share one */
    const char *format_name; /* of its first file that has one */
    size_t file_count;
    uint64_t bytes;               /* of its files, as stored */
    VECTOR(int64_t) step_folders; /* the numbers of its iteration folders, rising; often none */
    int32_t only_step_folder;     /* the number of a lone one, which is not listed; else UNKNOWN */
    struct trace_files files;
};

/* Works out the rest of a run from its files, of whose folders only those for `steps` count. */
void run_settle(struct run *run, struct number_range steps);
void run_free(struct run *run);

/* Never changes once made, so any number of loads may use it at once. Jobs may outlive it. */
struct discovery {
    struct load_request request;
    VECTOR(struct run) runs; /* at least one, by name; only those that the request allows */
    /* Only reading shows whether a run's files are of several launches of a job. --run NAME@N asks
     * for the Nth, from 1 for the oldest; 0 is the newest. */
    size_t launch;
    char *run_name;           /* the NAME; empty if there is none */
    char *title;              /* of the traces, where these are summaries; else NULL */
    struct problems problems; /* every job made from it gets a copy */
};

/* NULL if nothing can be opened, saying what was looked at. With `run` in the request, the result
 * holds that run alone. */
struct discovery *load_discover(const struct load_request *request, struct progress *progress,
                                struct error *error);
void discovery_free(struct discovery *discovery);

/* False, listing the runs and how to choose one, if there are several. */
bool discovery_is_one_run(const struct discovery *discovery, struct error *error);

/* What reports call a run. The caller frees it. */
char *run_title(const struct discovery *discovery, const struct run *run);

struct texts {
    VECTOR_FIELDS(char *);
};

void texts_free(struct texts *paths);

/* Appends the paths of a run's files and of their execution traces. */
void run_add_paths(const struct run *run, struct texts *paths);

/* Appends every file under the request's paths that its pattern allows, trace or not. */
bool load_list_files(const struct load_request *request, struct texts *paths,
                     struct problems *problems, struct error *error);

/* The step folders that hold these steps, given that a profiler names a folder after the step that
 * it has just recorded, or the next one. Never none. */
struct number_range run_folders_for(const struct run *run, struct number_range steps);

#endif
