/* From a run that was discovered to a job: reading and recognising its files.
 * Every function may be called from any thread, and fails early once `progress` is cancelled.
 * `progress` may be NULL. */
#ifndef RANKLINE_LOAD_LOAD_H
#define RANKLINE_LOAD_LOAD_H

#include "load/discover/discover.h"

/* Reads one run. Of its step folders only those in `step_folders` are read; pass NUMBER_RANGE_ALL
 * for all. Resets the counts in `progress`. NULL if nothing was usable; else free with job_free. */
struct job *load_run(const struct discovery *discovery, size_t run_index,
                     struct number_range step_folders, struct progress *progress,
                     struct error *error);

/* The steps that the user meant, of a job just loaded from `run`: `steps`, unless those are only
 * the numbers of its folders. Then it is all that were loaded, and the job gets a note. */
struct number_range load_steps_meant(const struct run *run, struct job *job,
                                     struct number_range steps);

/* Recognises a recording that came from no file, such as a simulated schedule, into a job whose
 * ranks hold their own details. The recording stays the caller's to free, without its ranks. */
struct job *load_recording(struct recording *recording, const char *title,
                           const struct load_request *request, struct error *error);

#endif
