#include "load/load.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "load/detail_cache.h"
#include "load/gather.h"
#include "load/launches.h"
#include "load/reading.h"
#include "sim/simulate.h"

#include <inttypes.h>
#include <string.h>

struct loader {
    struct member_lists *member_lists; /* the job's */
    struct load_request request;       /* with its threads and budget settled */
    const struct run *run;
    struct launch_choice *launch;
    struct progress *progress;
    struct trace_files files; /* those of the run that are read */
    struct gathered gathered;
    int32_t highest_skipped; /* of the ranks left out by their names, or UNKNOWN */
};

static void choose_files(struct loader *loader, struct number_range folders, bool trust_names)
{
    trace_files_free(&loader->files);
    gathered_free(&loader->gathered);
    loader->highest_skipped = UNKNOWN;
    for (size_t i = 0; i < loader->run->files.count; i++) {
        const struct trace_file *file = &loader->run->files.at[i];
        int32_t rank = file->header_rank != UNKNOWN ? file->header_rank : file->place.rank;
        /* A graph can be run only whole. */
        bool one_rank = !file->many_ranks && !file->rank_is_local && !file->exported &&
                        file->format != NULL && file->format->use == FORMAT_TIMED &&
                        !file->format->many_ranks;
        if (trust_names && one_rank && rank != UNKNOWN &&
            !load_wants_rank(&loader->request, rank)) {
            loader->highest_skipped = (int32_t)quantity_max(loader->highest_skipped, rank);
        } else if (file->step == UNKNOWN || number_range_has(folders, file->step)) {
            VECTOR_PUSH(&loader->files, trace_file_copy(file));
        }
    }
}

static bool gather(struct loader *loader, struct error *error)
{
    loader->gathered.member_lists = loader->member_lists;
    return gather_files(&loader->files, &loader->request, loader->progress, &loader->gathered,
                        error);
}

/* How far past its folder's number the steps in a folder go. */
static int64_t steps_past_folder(const struct loader *loader)
{
    int64_t most = 0;
    for (size_t i = 0; i < loader->gathered.segments.count; i++) {
        const struct segment *segment = &loader->gathered.segments.at[i];
        int32_t folder = loader->files.at[segment->file].step;
        if (folder != UNKNOWN && segment->rank->steps.count > 0) {
            most = quantity_max(most, VECTOR_LAST(&segment->rank->steps).number - folder);
        }
    }
    return most;
}

static bool has_folder(const struct run *run, struct number_range folders)
{
    for (size_t i = 0; i < run->files.count; i++) {
        if (run->files.at[i].step != UNKNOWN && number_range_has(folders, run->files.at[i].step)) {
            return true;
        }
    }
    return false;
}

/* Reads only the files that paths say are wanted, and more if what they hold belies the paths. */
static bool gather_wanted(struct loader *loader, struct number_range asked, struct error *error)
{
    struct number_range steps = loader->request.steps;
    struct number_range folders = run_folders_for(loader->run, steps);
    folders = (struct number_range){quantity_max(folders.first, asked.first),
                                    quantity_min(folders.last, asked.last)};
    choose_files(loader, folders, true);
    if (!gather(loader, error)) {
        return false;
    }
    bool trust_names = loader->highest_skipped == UNKNOWN ||
                       (!loader->gathered.misnamed && loader->files.count > 0);
    int64_t first =
        quantity_max(asked.first, quantity_add(steps.first, -steps_past_folder(loader)));
    bool earlier = first < folders.first &&
                   has_folder(loader->run, (struct number_range){first, folders.first - 1});
    if (trust_names && !earlier) {
        return true;
    }
    folders.first = earlier ? first : folders.first;
    choose_files(loader, folders, trust_names);
    return gather(loader, error);
}

static bool wants_rank(const void *request, int32_t number)
{
    return load_wants_rank(request, number);
}

/* `highest_left_out` is of the ranks that were not asked for and are not in the job. */
static bool finish_job(struct job *job, const struct recording *labels,
                       const struct load_request *request, int32_t highest_left_out,
                       const struct progress *progress, struct error *error)
{
    job->nature =
        labels->predicted ? JOB_PREDICTED : (labels->simulated ? JOB_SIMULATED : JOB_MEASURED);
    job->synthetic = labels->synthetic;
    job->threads = load_threads(request);
    struct job_options options = {
        .layout = request->layout, .keep_clocks = request->keep_clocks, .progress = progress};
    if (request->rank_range_count > 0) {
        options.choice = (struct rank_choice){wants_rank, request, highest_left_out};
    } else if (job->ranks.count == 0 && request->read.identifier_count > 0) {
        return error_set(error, "%s: no time mark has the identifier %s%s", job->title,
                         request->read.identifiers[0],
                         request->read.identifier_count > 1 ? ", or another that --only names"
                                                            : "");
    } else if (job->ranks.count == 0) {
        return error_set(error, "%s: holds no events", job->title);
    }
    return recognise_job(job, &options, error);
}

static bool take_recording(struct job *job, struct recording *recording,
                           const struct load_request *request, struct error *error)
{
    const struct reading reading = {.request = request, .threads = load_threads(request)};
    reading_recognise(&reading, recording);
    for (size_t i = 0; i < recording->ranks.count; i++) {
        member_lists_share(job->member_lists, recording->ranks.at[i]);
        VECTOR_PUSH(&job->ranks, recording->ranks.at[i]);
    }
    recording->ranks.count = 0;
    problems_merge(&job->problems, &recording->problems);
    return finish_job(job, recording, request, UNKNOWN, NULL, error);
}

struct job *load_recording(struct recording *recording, const char *title,
                           const struct load_request *request, struct error *error)
{
    struct job *job = job_new(title);
    if (!take_recording(job, recording, request, error)) {
        job_free(job);
        return NULL;
    }
    return job;
}

static bool take_graph(struct loader *loader, struct job *job, struct error *error)
{
    struct recording *recording = &loader->gathered.rest;
    loader->launch->try_clocks = false;
    if (loader->gathered.segments.count > 0) {
        return error_set(error, "%s: measured traces and files without times cannot make one job",
                         job->title);
    }
    const char *name =
        loader->files.count == 1 ? trace_file_name(&loader->files.at[0]) : job->title;
    return simulate_graph(&recording->graph, loader->request.costs, name, recording, error) &&
           take_recording(job, recording, &loader->request, error);
}

static bool take_segments(struct loader *loader, struct job *job, struct error *error)
{
    struct gathered *gathered = &loader->gathered;
    segments_identify(&gathered->segments, &loader->files);
    if (segments_plan_shifts(&gathered->segments, &loader->files)) {
        problems_note(&job->problems, "the step folders have overlapping times, so they are laid "
                                      "end to end; the gaps between them are not real");
        gathered_free(gathered);
        if (!gather(loader, error)) {
            return false;
        }
        segments_identify(&gathered->segments, &loader->files);
    }
    if (!launches_choose(loader->launch, &gathered->segments, &loader->files,
                         &gathered->rest.problems, job, error)) {
        return false;
    }
    segments_join(&gathered->segments, &loader->files, job);
    int32_t highest = (int32_t)quantity_max(loader->highest_skipped, gathered->highest_rank);
    if (finish_job(job, &gathered->rest, &loader->request, highest, loader->progress, error)) {
        detail_cache_attach(job, &loader->request, &loader->files, &gathered->segments);
        return true;
    }
    for (size_t i = 0; i < gathered->segments.count; i++) {
        gathered->segments.at[i].rank = NULL; /* it is the job's */
    }
    return false;
}

static struct job *load_launch(struct launch_choice *launch, size_t run_index,
                               struct number_range step_folders, struct progress *progress,
                               struct error *error)
{
    const struct discovery *discovery = launch->discovery;
    struct loader loader = {.request = discovery->request,
                            .run = &discovery->runs.at[run_index],
                            .launch = launch,
                            .progress = progress};
    loader.request.memory_bytes = load_memory_bytes(&loader.request);
    char *title = run_title(discovery, loader.run);
    struct job *job = job_new(title);
    free(title);
    problems_merge(&job->problems, &discovery->problems);
    loader.member_lists = job->member_lists;
    bool loaded = gather_wanted(&loader, step_folders, error) &&
                  (loader.gathered.rest.graph.tasks.count > 0 ? take_graph(&loader, job, error)
                                                              : take_segments(&loader, job, error));
    gathered_free(&loader.gathered);
    trace_files_free(&loader.files);
    if (!loaded) {
        job_free(job);
        return NULL;
    }
    return job;
}

struct job *load_run(const struct discovery *discovery, size_t run_index,
                     struct number_range step_folders, struct progress *progress,
                     struct error *error)
{
    /* Launches are counted among all folders. */
    step_folders = discovery->launch > 0 ? NUMBER_RANGE_ALL : step_folders;
    struct launch_choice launch = {.discovery = discovery, .try_clocks = true};
    struct job *job = load_launch(&launch, run_index, step_folders, progress, error);
    if (job != NULL && launch.try_clocks && !launches_agree(job)) {
        job_free(job);
        launch.try_clocks = false;
        job = load_launch(&launch, run_index, step_folders, progress, error);
    }
    return job;
}

/* torchtitan's iteration_10 holds ProfilerStep#9, and people ask for it by either number. */
struct number_range load_steps_meant(const struct run *run, struct job *job,
                                     struct number_range steps)
{
    bool several = run->step_folders.count > 0;
    int64_t first = several ? run->step_folders.at[0] : run->only_step_folder;
    int64_t last = several ? VECTOR_LAST(&run->step_folders) : first;
    if (first == UNKNOWN || !number_range_has(steps, first) || !number_range_has(steps, last) ||
        (steps.first == INT64_MIN && steps.last == INT64_MAX)) {
        return steps;
    }
    for (size_t i = 0; i < job->steps.count; i++) {
        if (number_range_has(steps, job->steps.at[i])) {
            return steps;
        }
    }
    problems_note(
        &job->problems,
        "no step has the number that --step gives, so the folder with that number is used");
    return NUMBER_RANGE_ALL;
}
