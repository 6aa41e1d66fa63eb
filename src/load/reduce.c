#include "load/reduce.h"

#include "base/memory.h"
#include "load/discover/summaries.h"
#include "load/gather.h"

struct reducer {
    struct trace_files files; /* this task's share, borrowed */
    struct reading reading;

    pthread_mutex_t lock; /* guards all below */
    struct reduction *reduction;
    size_t unread_count;
    bool write_failed;
    struct error *error;
};

static void finish_rank(void *context, struct rank *rank)
{
    (void)context;
    struct call_tree tree = call_tree_new();
    call_tree_add_spans(&tree, rank->detail, INTERVAL_EVERYTHING, INTERVAL_EVERYTHING);
    call_tree_append_nodes(&rank->tree, &rank->names, &tree.nodes, &tree.names);
    call_tree_free(&tree);
    detail_free(rank->detail);
    rank->detail = NULL;
}

static void reduce_file(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct reducer *reducer = context;
    struct reduction *reduction = reducer->reduction;
    struct progress *progress = reducer->reading.progress;
    struct trace_file *file = &reducer->files.at[index];
    if (progress_cancelled(progress)) {
        return;
    }
    struct reading reading = reducer->reading;
    reading.member_lists = member_lists_new();
    struct file_outcome outcome = {0};
    struct error error;
    uint64_t bytes = 0;
    const bool kept = summaries_is_done(file, &bytes);
    if (kept) {
        progress_add_bytes(progress, file->bytes);
    } else {
        gather_read(file, &reading, &outcome);
    }
    const bool written =
        kept || progress_cancelled(progress) || summaries_write(file, &outcome, &bytes, &error);
    atomic_fetch_add(&progress->files_done, 1);

    pthread_mutex_lock(&reducer->lock);
    reduction->kept_count += kept;
    reduction->reduced_count += !kept;
    reduction->trace_bytes += file->bytes;
    reduction->summary_bytes += bytes;
    problems_merge(&reduction->problems, &outcome.recording.problems);
    if (outcome.result == READ_FAILED) {
        trace_file_report(&reduction->problems, trace_file_name(file), outcome.failure);
    }
    reducer->unread_count += outcome.failure != NULL;
    if (!written) {
        reducer->write_failed = true;
        progress->cancelled = true;
        *reducer->error = error;
    } else if (outcome.failure != NULL && !reducer->write_failed) {
        error_format(reducer->error, "%s", outcome.failure);
    }
    pthread_mutex_unlock(&reducer->lock);
    file_outcome_free(&outcome);
    member_lists_free(reading.member_lists);
}

static bool reduce_share(const struct summary_index *index, const struct load_request *request,
                         struct share share, struct progress *progress, struct reduction *reduction,
                         struct error *error)
{
    struct reducer reducer = {
        .reading = {.request = request, .progress = progress, .finish_rank = finish_rank},
        .reduction = reduction,
        .error = error};
    for (size_t i = (size_t)share.task; i < index->files.count; i += (size_t)share.task_count) {
        VECTOR_PUSH(&reducer.files, index->files.at[i]);
    }
    pthread_mutex_init(&reducer.lock, NULL);
    pool_run(gather_prepare(&reducer.files, &reducer.reading), reducer.files.count, reduce_file,
             &reducer);
    pthread_mutex_destroy(&reducer.lock);
    VECTOR_FREE(&reducer.files);
    return !reducer.write_failed &&
           (reducer.unread_count == 0 || reducer.unread_count < index->files.count);
}

static void list_run(struct summary_index *index, const struct discovery *discovery)
{
    const struct run *run = &discovery->runs.at[0];
    index->launch = discovery->launch;
    problems_merge(&index->problems, &discovery->problems);
    for (size_t i = 0; i < run->files.count; i++) {
        VECTOR_PUSH(&index->files, trace_file_copy(&run->files.at[i]));
        /* Another node may have more step folders than this one. */
        if (run->only_step_folder != UNKNOWN) {
            VECTOR_LAST(&index->files).step = run->only_step_folder;
        }
    }
}

bool reduce_run(const struct load_request *request, struct share share, const char *folder,
                struct progress *progress, struct reduction *reduction, struct error *error)
{
    struct load_request settled = *request;
    settled.threads = load_threads(request);
    settled.reducing = settled.read_once = true;
    struct discovery *discovery = load_discover(&settled, progress, error);
    /* A job often profiles only some ranks, so that most of its nodes have no trace. */
    const bool may_be_empty = share.node != NULL && share.node_count > 1;
    if (discovery == NULL ? !may_be_empty : !discovery_is_one_run(discovery, error)) {
        discovery_free(discovery);
        return false;
    }
    struct summary_index index = {
        .node = memory_copy_text(share.node),
        .node_number = share.node_number,
        .node_count = share.node_count,
        .title = discovery != NULL ? run_title(discovery, &discovery->runs.at[0])
                                   : memory_copy_text(request->paths[0]),
        .run_name = memory_copy_text(discovery != NULL ? discovery->run_name : ""),
        .read_options = memory_copy_text(request->read_options)};
    if (discovery != NULL) {
        list_run(&index, discovery);
    } else {
        problems_note(&index.problems, "node %s had no trace: %s", share.node, error->message);
    }
    discovery_free(discovery);
    summaries_plan(&index, folder);
    reduction->trace_count = index.files.count;
    if (share.task == 0) {
        problems_merge(&reduction->problems, &index.problems);
    }
    /* The index comes first, so that whatever is left undone can be named. */
    const bool done = machine_make_folder(folder, error) &&
                      (share.task > 0 ||
                       summaries_write_index(&index, folder, &reduction->summary_bytes, error)) &&
                      reduce_share(&index, &settled, share, progress, reduction, error);
    summary_index_free(&index);
    return done;
}
