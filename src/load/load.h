/* From paths to a job: finding the runs under them, then reading and recognising one.
 * Every function may be called from any thread, and fails early once `progress` is cancelled.
 * `progress` may be NULL. */
#ifndef RANKLINE_LOAD_LOAD_H
#define RANKLINE_LOAD_LOAD_H

#include "base/regex.h"
#include "formats/format.h"
#include "recognise/recognise.h"

struct costs;

/* Whole numbers from `first` to `last`, both included. */
struct number_range {
    int64_t first;
    int64_t last;
};

#define NUMBER_RANGE_ALL ((struct number_range){INT64_MIN, INT64_MAX})

/* What to load, and how. Start from LOAD_REQUEST_DEFAULTS. Nothing in it is owned, and all that it
 * points to must outlive the discoveries and jobs made from it. */
struct load_request {
    const char *const *paths; /* folders, files, or "-" */
    size_t path_count;
    const struct regex *pattern;      /* that names of files in folders must match; may be NULL */
    const char *run;                  /* the name of the run to choose; may be NULL */
    const struct format *format;      /* NULL to tell by content */
    const struct number_range *ranks; /* none keeps all */
    size_t rank_range_count;
    struct number_range steps; /* step folders outside it are not read */
    int32_t pp_size;           /* these two pick among Megatron's runs; UNKNOWN for any */
    int32_t vpp_size;

    const struct rules *rules;
    struct layout layout;
    bool keep_clocks;
    struct read_options read;  /* its threads and progress are set by loading */
    const struct costs *costs; /* for files that hold only a pipeline's order of work */

    size_t threads;        /* 0 for what the machine allows */
    uint64_t memory_bytes; /* for details; 0 for a quarter of what is available */
    /* Details will be asked for, as by the viewer: keep them from the first reading as far as the
     * budget allows. Without it they are dropped at once, and read again if they are wanted. */
    bool keep_details;
    bool read_once; /* details will never be asked for, so a pipe need not be spooled */
};

#define LOAD_REQUEST_DEFAULTS \
    ((struct load_request){.steps = NUMBER_RANGE_ALL, .pp_size = UNKNOWN, .vpp_size = UNKNOWN})

/* Files that make one job. */
struct run {
    char *name;                  /* what --run takes; no two runs of a discovery share one */
    const struct format *format; /* of its first file */
    size_t file_count;
    size_t rank_count;            /* as far as the files' names tell; 0 if they do not */
    uint64_t bytes;               /* of its files, as stored */
    VECTOR(int64_t) step_folders; /* the numbers of its iteration folders, rising; often none */
    int32_t only_step_folder;     /* the number of a lone one, which is not listed; else UNKNOWN */
    struct trace_files *files;    /* private to loading */
};

/* Never changes once made, so any number of loads may use it at once. Jobs may outlive it. */
struct discovery {
    struct load_request request;
    VECTOR(struct run) runs;  /* at least one, by name; only those that the request allows */
    struct problems problems; /* every job made from it gets a copy */
};

/* NULL if nothing can be opened, saying what was looked at. With `run` in the request, the result
 * holds that run alone. */
struct discovery *load_discover(const struct load_request *request, struct progress *progress,
                                struct error *error);
void discovery_free(struct discovery *discovery);

/* False, listing the runs and how to choose one, if there are several. */
bool discovery_is_one_run(const struct discovery *discovery, struct error *error);

struct texts {
    VECTOR_FIELDS(char *);
};

void texts_free(struct texts *paths);

/* Appends the paths of a run's files and of their execution traces. */
void run_add_paths(const struct run *run, struct texts *paths);

/* Appends every file under the request's paths that its pattern allows, trace or not. */
bool load_list_files(const struct load_request *request, struct texts *paths,
                     struct problems *problems, struct error *error);

/* Reads one run. Of its step folders only those in `step_folders` are read; pass NUMBER_RANGE_ALL
 * for all. Resets the counts in `progress`. NULL if nothing was usable; else free with job_free. */
struct job *load_run(const struct discovery *discovery, size_t run_index,
                     struct number_range step_folders, struct progress *progress,
                     struct error *error);

/* The steps that the user meant, of a job just loaded from `run`: `steps`, unless those are only
 * the numbers of its folders. Then it is all that were loaded, and the job gets a note. */
struct number_range load_steps_meant(const struct run *run, struct job *job,
                                     struct number_range steps);

/* Discovers and reads. Several runs are an error that lists them. */
struct job *load_job(const struct load_request *request, struct progress *progress,
                     struct error *error);

/* Recognises a recording that came from no file, such as a simulated schedule, into a job whose
 * ranks hold their own details. The recording stays the caller's to free, without its ranks. */
struct job *load_recording(struct recording *recording, const char *title,
                           const struct load_request *request, struct error *error);

/* False if a file of this rank is no longer as it was read, so that offsets into it are stale. */
bool load_check_unchanged(const struct job *job, size_t rank_index, struct error *error);

/* The threads that the request allows. */
size_t load_threads(const struct load_request *request);

#endif
