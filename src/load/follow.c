#include "load/follow.h"

#include "base/hash.h"
#include "base/memory.h"
#include "load/discover/probe.h"
#include "load/discover/walk.h"
#include "load/gather.h"
#include "load/summary_cache.h"

#include <string.h>
#include <time.h>

/* Polls take at most a tenth of the time, however slow the file system, and come twice a second. */
#define PAUSE_PER_POLL 9
#define LEAST_PAUSE_NS (NS_PER_S / 2)

/* Summaries of earlier reads get this share of the memory for details. */
#define MEMORY_PER_CACHE 4

#define LOG_PART_BYTES ((uint64_t)FOLLOW_LOG_PART_KIB << 10)

/* A log in which some span is always open is cut anyway at this size, and that span is a problem.
 */
#define LOG_MOST_PART_BYTES ((uint64_t)8 << 20)

/* How much of a log's two ends tells that it was only appended to, and holds a line's end. */
#define LOG_END_BYTES 16384

struct followed_log {
    VECTOR(uint64_t) starts; /* of its parts, each of which ends all spans that it begins */
    uint64_t end;            /* of its last line */
    uint64_t signature;      /* of the bytes at its two ends */
    int64_t generation;      /* changes when it is written anew */
};

struct follower {
    struct load_request request;
    bool continuous;
    bool has_polled;
    bool has_stream;  /* which can be read only once */
    uint64_t listing; /* a hash of all files at the last poll, and of which were still */
    struct map seen;  /* from a file's version to when it was first seen */
    uint64_t given;   /* a hash of the files in the last discovery given; 0 before the first */
    struct map shown; /* hashes of their paths */
    struct names log_paths;
    VECTOR(struct followed_log) logs; /* by the ids of their paths */
    int64_t now_ns;
    int64_t pause_ns;
};

struct follower *follower_new(const struct load_request *request, bool continuous)
{
    struct follower *follower = memory_alloc(1, sizeof *follower);
    follower->request = *request;
    follower->request.threads = load_threads(request);
    follower->request.memory_bytes = load_memory_bytes(request);
    follower->request.summaries =
        summary_cache_new(follower->request.memory_bytes / MEMORY_PER_CACHE);
    follower->continuous = continuous;
    return follower;
}

void follower_free(struct follower *follower)
{
    if (follower == NULL) {
        return;
    }
    for (size_t i = 0; i < follower->logs.count; i++) {
        VECTOR_FREE(&follower->logs.at[i].starts);
    }
    VECTOR_FREE(&follower->logs);
    names_free(&follower->log_paths);
    map_free(&follower->seen);
    map_free(&follower->shown);
    summary_cache_free(follower->request.summaries);
    free(follower);
}

int64_t follower_pause_ns(const struct follower *follower)
{
    return quantity_max(follower->pause_ns, LEAST_PAUSE_NS);
}

static int64_t time_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static uint64_t path_hash(const struct trace_file *file)
{
    return hash_text(0, file->locator.path);
}

/* By when we saw it change, since the file server's clock is not ours. */
static bool is_fresh(const struct follower *follower, const struct trace_file *file)
{
    const size_t seen_s = map_get(&follower->seen, trace_file_version(file));
    return follower->continuous && !file->stream && file->summary == NULL &&
           file->locator.archive_length == 0 &&
           (seen_s == MAP_ABSENT ||
            follower->now_ns / NS_PER_S - (int64_t)seen_s < FOLLOW_PATIENCE_S);
}

/* Only lists the files. Whether any has come, gone, changed or fallen still since the last poll. */
static bool files_have_changed(struct follower *follower, struct progress *progress)
{
    struct walk walk = {0};
    struct problems problems = {0};
    struct error error;
    walk_paths(&follower->request, progress, &walk, &problems, &error);
    struct map seen = {0};
    for (size_t i = 0; i < walk.files.count; i++) {
        const struct trace_file *file = &walk.files.at[i];
        const uint64_t version = trace_file_version(file);
        const int64_t changed_ns =
            follower->has_polled
                ? follower->now_ns
                : quantity_min(quantity_max(file->modified_ns, 0), follower->now_ns);
        const size_t before = map_get(&follower->seen, version);
        map_put(&seen, version, before != MAP_ABSENT ? before : (size_t)(changed_ns / NS_PER_S));
        follower->has_stream |= file->stream;
    }
    map_free(&follower->seen);
    follower->seen = seen;
    uint64_t listing = 1;
    for (size_t i = 0; i < walk.files.count; i++) {
        listing = hash_mix(hash_mix(listing, trace_file_version(&walk.files.at[i])),
                           is_fresh(follower, &walk.files.at[i]));
    }
    trace_files_free(&walk.files);
    problems_free(&problems);
    const bool changed = listing != follower->listing;
    follower->listing = listing;
    return changed;
}

/* Reads files ahead of loading, which then finds them in the cache, and frees the list. Maps the
 * hash of the path of each that has a problem of one of two kinds to that problem's offset. */
static struct map read_ahead(const struct follower *follower, struct trace_files *files,
                             enum problem_kind kind, enum problem_kind other,
                             struct progress *progress)
{
    struct gathered gathered = {.member_lists = member_lists_new()};
    struct member_lists *lists = gathered.member_lists;
    struct error error;
    gather_files(files, &follower->request, progress, &gathered, &error);
    struct map offsets = {0};
    for (size_t i = 0; i < gathered.rest.problems.list.count; i++) {
        const struct problem *problem = &gathered.rest.problems.list.at[i];
        if (problem->file != NULL && (problem->kind == kind || problem->kind == other)) {
            map_put(&offsets, hash_text(0, problem->file),
                    (size_t)quantity_max(problem->offset, 0));
        }
    }
    gathered_free(&gathered);
    member_lists_free(lists);
    trace_files_free(files);
    return offsets;
}

/* Takes out of a run the files whose paths are in `paths`. */
static void hold_back(struct run *run, const struct map *paths)
{
    struct trace_files parted[2] = {{0}};
    for (size_t i = 0; i < run->files.count; i++) {
        VECTOR_PUSH(&parted[map_get(paths, path_hash(&run->files.at[i])) != MAP_ABSENT],
                    run->files.at[i]);
    }
    VECTOR_FREE(&run->files);
    run->files = parted[0];
    trace_files_free(&parted[1]);
}

static int64_t last_folder(const struct run *run, int64_t below)
{
    int64_t last = UNKNOWN;
    for (size_t i = 0; i < run->files.count; i++) {
        last = run->files.at[i].step < below ? quantity_max(last, run->files.at[i].step) : last;
    }
    return last;
}

static struct map find_half_written(const struct follower *follower, const struct run *run,
                                    struct progress *progress)
{
    struct trace_files fresh = {0};
    const int64_t last = last_folder(run, INT64_MAX);
    for (size_t i = 0; i < run->files.count; i++) {
        const struct trace_file *file = &run->files.at[i];
        if (file->step == last && !trace_file_is_log(file) && is_fresh(follower, file)) {
            VECTOR_PUSH(&fresh, trace_file_copy(file));
        }
    }
    return read_ahead(follower, &fresh, PROBLEM_TRUNCATED_FILE, PROBLEM_UNREADABLE_FILE, progress);
}

/* Adds the files of a last step folder that has fewer than the one before it, and is still filling.
 */
static void find_half_filled(const struct follower *follower, const struct run *run,
                             struct map *held)
{
    const int64_t last = last_folder(run, INT64_MAX);
    const int64_t before = last_folder(run, last);
    int64_t lacking = 0;
    bool filling = false;
    for (size_t i = 0; i < run->files.count && before != UNKNOWN; i++) {
        const struct trace_file *file = &run->files.at[i];
        lacking += (file->step == before) -
                   (file->step == last && map_get(held, path_hash(file)) == MAP_ABSENT);
        filling = filling || (file->step == last && is_fresh(follower, file));
    }
    for (size_t i = 0; i < run->files.count && lacking > 0 && filling; i++) {
        if (run->files.at[i].step == last) {
            map_put(held, path_hash(&run->files.at[i]), 0);
        }
    }
}

/* Where each cycle is another file of its worker, adds the newest of those that are one ahead of
 * another worker, and those past the bound. Returns whether any was past it. */
static bool find_uneven_cycles(const struct follower *follower, const struct run *run,
                               struct map *held)
{
    struct index_sets workers = {0};
    struct map index = {0};
    struct map counts = {0};
    for (size_t i = 0; i < run->files.count; i++) {
        const struct trace_file *file = &run->files.at[i];
        const int32_t rank = file->header_rank != UNKNOWN ? file->header_rank : file->place.rank;
        if (file->step == UNKNOWN && !trace_file_is_log(file) &&
            map_get(held, path_hash(file)) == MAP_ABSENT) {
            index_sets_add(&workers, &index,
                           rank != UNKNOWN && !file->rank_is_local ? map_key(1, (uint32_t)rank)
                                                                   : file->worker,
                           i);
        }
    }
    for (size_t i = 0; i < workers.count; i++) {
        map_put(&counts, workers.at[i].count, i);
    }
    bool bounded = false;
    for (size_t i = 0; i < workers.count; i++) {
        /* Files are in natural order of name, and a cycle's time or number rises. */
        size_t count = workers.at[i].count;
        const struct trace_file *newest = &run->files.at[workers.at[i].at[count - 1]];
        if (map_get(&counts, count - 1) != MAP_ABSENT && is_fresh(follower, newest) &&
            map_get(&follower->shown, path_hash(newest)) == MAP_ABSENT) {
            map_put(held, path_hash(newest), 0);
            count--;
        }
        for (size_t j = 0; j + FOLLOW_MOST_CYCLES < count; j++, bounded = true) {
            map_put(held, path_hash(&run->files.at[workers.at[i].at[j]]), 0);
        }
    }
    map_free(&counts);
    map_free(&index);
    index_sets_free(&workers);
    return bounded;
}

/* False if a file that was shown is being written again, so that there is nothing to show yet. */
static bool wait_for_files(const struct follower *follower, struct run *run, struct problems *notes,
                           struct progress *progress)
{
    struct map held = find_half_written(follower, run, progress);
    bool ready = true;
    for (size_t i = 0; i < run->files.count; i++) {
        const uint64_t path = path_hash(&run->files.at[i]);
        ready = ready && (map_get(&held, path) == MAP_ABSENT ||
                          map_get(&follower->shown, path) == MAP_ABSENT);
    }
    find_half_filled(follower, run, &held);
    if (find_uneven_cycles(follower, run, &held)) {
        problems_note(notes, "--follow keeps only the newest %d cycles", FOLLOW_MOST_CYCLES);
    }
    hold_back(run, &held);
    map_free(&held);
    return ready;
}

static uint64_t sign_log(struct source *source, uint64_t end, char *block)
{
    const size_t wanted = end < LOG_END_BYTES ? (size_t)end : LOG_END_BYTES;
    uint64_t signature = 0;
    for (int i = 0; i < 2; i++) {
        struct error error;
        size_t length = 0;
        source_read_at(source, i == 0 ? 0 : end - wanted, block, wanted, &length, &error);
        signature = hash_bytes(signature, block, length);
    }
    return signature;
}

/* Brings what is known of a log up to date. NULL if it cannot be read in parts. */
static struct followed_log *update_log(struct follower *follower, const struct trace_file *file)
{
    struct error error;
    uint64_t end = 0;
    struct source *source = trace_file_is_log(file) && !file->stream && file->summary == NULL &&
                                    file->locator.archive_length == 0
                                ? source_open_locator(&file->locator, NULL, &error)
                                : NULL;
    if (source == NULL || !source_is_seekable(source, &end)) {
        source_close(source);
        return NULL;
    }
    const name_id id = names_intern_text(&follower->log_paths, file->locator.path);
    while (follower->logs.count <= id) {
        VECTOR_PUSH(&follower->logs, (struct followed_log){0});
    }
    struct followed_log *log = &follower->logs.at[id];
    char block[LOG_END_BYTES];
    if (log->starts.count == 0 || end < log->end ||
        sign_log(source, log->end, block) != log->signature) {
        log->starts.count = log->end = 0;
        log->generation++;
        VECTOR_PUSH(&log->starts, 0);
    }
    /* Its last line may be half written. */
    const uint64_t from = end - log->end > sizeof block ? end - sizeof block : log->end;
    size_t length = 0;
    if (is_fresh(follower, file) &&
        source_read_at(source, from, block, (size_t)(end - from), &length, &error)) {
        const char *line_end = memrchr(block, '\n', length);
        end = line_end != NULL ? from + (uint64_t)(line_end + 1 - block) : log->end;
    }
    log->end = end;
    log->signature = sign_log(source, end, block);
    source_close(source);
    return log;
}

static struct followed_log *log_of(const struct follower *follower, const struct trace_file *file)
{
    name_id id = NAME_EMPTY;
    names_find(&follower->log_paths, file->locator.path, strlen(file->locator.path), &id);
    return &follower->logs.at[id];
}

static struct trace_file log_part(const struct trace_file *file, const struct followed_log *log,
                                  uint64_t start, uint64_t end)
{
    struct trace_file part = trace_file_copy(file);
    part.locator.start = start;
    part.locator.end = end;
    part.bytes = end - start;
    part.modified_ns = log->generation;
    return part;
}

/* Cuts the last parts of these logs where their first open span begins, if all before it is whole.
 */
static void cut_logs(struct follower *follower, const struct trace_files *logs,
                     struct progress *progress)
{
    uint64_t *cuts = memory_alloc(logs->count, sizeof *cuts);
    for (size_t i = 0; i < logs->count; i++) {
        cuts[i] = log_of(follower, &logs->at[i])->end;
    }
    for (int pass = 0; pass < 2; pass++) {
        struct trace_files parts = {0};
        for (size_t i = 0; i < logs->count; i++) {
            const struct followed_log *log = log_of(follower, &logs->at[i]);
            if (cuts[i] > VECTOR_LAST(&log->starts)) {
                VECTOR_PUSH(&parts,
                            log_part(&logs->at[i], log, VECTOR_LAST(&log->starts), cuts[i]));
            }
        }
        struct map open =
            read_ahead(follower, &parts, PROBLEM_UNPAIRED_EVENT, PROBLEM_UNPAIRED_EVENT, progress);
        for (size_t i = 0; i < logs->count; i++) {
            const size_t offset = map_get(&open, path_hash(&logs->at[i]));
            cuts[i] = offset == MAP_ABSENT ? cuts[i] : (pass == 0 ? offset : 0);
        }
        map_free(&open);
    }
    for (size_t i = 0; i < logs->count && !progress_cancelled(progress); i++) {
        struct followed_log *log = log_of(follower, &logs->at[i]);
        const uint64_t start = VECTOR_LAST(&log->starts);
        if (cuts[i] > start || log->end - start > LOG_MOST_PART_BYTES) {
            VECTOR_PUSH(&log->starts, cuts[i] > start ? cuts[i] : log->end);
        }
    }
    free(cuts);
}

/* Puts the parts of each log in its place. */
static void part_logs(struct follower *follower, struct run *run, struct problems *notes,
                      struct progress *progress)
{
    struct trace_files long_logs = {0};
    struct map parted = {0};
    for (size_t i = 0; i < run->files.count; i++) {
        const struct followed_log *log = update_log(follower, &run->files.at[i]);
        if (log != NULL) {
            map_put(&parted, i, 0);
        }
        /* Cutting reads a part twice, which is of use only if there is a next time. */
        if (log != NULL && (follower->continuous || follower->has_polled) &&
            log->end - VECTOR_LAST(&log->starts) > LOG_PART_BYTES) {
            VECTOR_PUSH(&long_logs, trace_file_copy(&run->files.at[i]));
        }
    }
    cut_logs(follower, &long_logs, progress);
    struct trace_files files = {0};
    for (size_t i = 0; i < run->files.count; i++) {
        const struct trace_file *file = &run->files.at[i];
        if (map_get(&parted, i) == MAP_ABSENT) {
            VECTOR_PUSH(&files, trace_file_copy(file));
            continue;
        }
        struct followed_log *log = log_of(follower, file);
        if (follower->continuous && log->starts.count > FOLLOW_MOST_CYCLES) {
            memmove(log->starts.at, log->starts.at + log->starts.count - FOLLOW_MOST_CYCLES,
                    FOLLOW_MOST_CYCLES * sizeof *log->starts.at);
            log->starts.count = FOLLOW_MOST_CYCLES;
        }
        if (log->starts.at[0] > 0) {
            problems_note(notes, "--follow keeps only the newest part of a long log");
        }
        for (size_t j = 0; j < log->starts.count && log->starts.at[j] < log->end; j++) {
            const bool last = j + 1 == log->starts.count;
            VECTOR_PUSH(&files, log_part(file, log, log->starts.at[j],
                                         last ? log->end : log->starts.at[j + 1]));
            VECTOR_LAST(&files).growing = last && is_fresh(follower, file);
        }
    }
    trace_files_free(&run->files);
    run->files = files;
    trace_files_free(&long_logs);
    map_free(&parted);
}

/* Leaves in the discovery what can be shown. Returns a hash of that, or 0 if it is nothing. */
static uint64_t settle_runs(struct follower *follower, struct discovery *discovery,
                            struct progress *progress)
{
    uint64_t hash = 0;
    bool ready = true;
    size_t kept = 0;
    for (size_t i = 0; i < discovery->runs.count; i++) {
        struct run run = discovery->runs.at[i];
        ready = (!follower->continuous ||
                 wait_for_files(follower, &run, &discovery->problems, progress)) &&
                ready;
        part_logs(follower, &run, &discovery->problems, progress);
        run_settle(&run, follower->request.steps);
        for (size_t j = 0; j < run.files.count; j++) {
            hash = hash_mix(hash_mix(hash, trace_file_version(&run.files.at[j])),
                            run.files.at[j].growing);
        }
        if (run.files.count > 0) {
            discovery->runs.at[kept++] = run;
        } else {
            run_free(&run);
        }
    }
    discovery->runs.count = kept;
    return ready ? hash : 0;
}

static void remember_shown(struct follower *follower, const struct discovery *discovery)
{
    map_free(&follower->shown);
    for (size_t i = 0; i < discovery->runs.count; i++) {
        const struct trace_files *files = &discovery->runs.at[i].files;
        for (size_t j = 0; j < files->count; j++) {
            map_put(&follower->shown, path_hash(&files->at[j]), 0);
        }
    }
}

static enum follow_result look_again(struct follower *follower, struct progress *progress,
                                     struct discovery **found, struct error *error)
{
    struct discovery *discovery = load_discover(&follower->request, progress, error);
    const uint64_t hash = discovery != NULL ? settle_runs(follower, discovery, progress) : 0;
    if (hash != 0 && hash != follower->given && !progress_cancelled(progress)) {
        follower->given = hash;
        remember_shown(follower, discovery);
        summary_cache_sweep(follower->request.summaries);
        *found = discovery;
        return FOLLOW_NEW;
    }
    const bool failed = discovery == NULL || follower->given == 0 || progress_cancelled(progress);
    if (discovery != NULL && failed) {
        error_format(error, "%s: %s", follower->request.paths[0],
                     progress_cancelled(progress) ? "reading was cancelled"
                                                  : "its traces are still being written");
    }
    discovery_free(discovery);
    return failed ? FOLLOW_FAILED : FOLLOW_SAME;
}

enum follow_result follower_poll(struct follower *follower, struct progress *progress,
                                 struct discovery **found, struct error *error)
{
    *found = NULL;
    if (follower->has_stream) {
        return FOLLOW_SAME;
    }
    follower->now_ns = time_now_ns();
    const bool changed = files_have_changed(follower, progress);
    follower->pause_ns = (time_now_ns() - follower->now_ns) * PAUSE_PER_POLL;
    /* Whoever asks once more after a failure is told its cause once more. */
    const enum follow_result result = changed || follower->given == 0
                                          ? look_again(follower, progress, found, error)
                                          : FOLLOW_SAME;
    /* What could not be shown may be read again and again while it is written. */
    if (result != FOLLOW_NEW) {
        follower->pause_ns = quantity_max(follower->pause_ns, time_now_ns() - follower->now_ns);
    }
    follower->listing = progress_cancelled(progress) ? 0 : follower->listing;
    follower->has_polled = true;
    return result;
}
