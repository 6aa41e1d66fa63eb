#include "load/discover/discover.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "load/discover/grouping.h"
#include "load/discover/naming.h"
#include "load/discover/summaries.h"
#include "load/discover/walk.h"

#include <inttypes.h>
#include <string.h>

/* Room in an error for the list of runs. */
#define RUN_LIST_BYTES (sizeof(struct error) - 400)

struct finder {
    struct discovery *discovery;
    struct walk walk;
    struct trace_files summaries;
    struct names keys;
    struct map in_runs; /* the indices of the files that some run has */
};

/* Forgets the step in the paths unless they differ in it. Returns what it forgot, or UNKNOWN. */
static int32_t forget_lone_folder(struct trace_files *files)
{
    int32_t seen = UNKNOWN;
    for (size_t i = 0; i < files->count; i++) {
        int32_t step = files->at[i].step;
        if (step != UNKNOWN && seen != UNKNOWN && step != seen) {
            return UNKNOWN;
        }
        seen = step != UNKNOWN ? step : seen;
    }
    for (size_t i = 0; i < files->count; i++) {
        files->at[i].step = UNKNOWN;
    }
    return seen;
}

struct number_range run_folders_for(const struct run *run, struct number_range steps)
{
    const struct trace_files *files = &run->files;
    int64_t highest = UNKNOWN;
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < files->count; i++) {
        int64_t step = files->at[i].step;
        highest = quantity_max(highest, step);
        if (step != UNKNOWN && step >= steps.last) {
            next = quantity_min(next, step);
        }
    }
    return (struct number_range){quantity_min(steps.first, highest), next};
}

void run_settle(struct run *run, struct number_range steps)
{
    struct map folders = {0};
    const int32_t lone = forget_lone_folder(&run->files);
    const struct number_range allowed = run_folders_for(run, steps);
    run->only_step_folder = lone != UNKNOWN ? lone : run->only_step_folder;
    run->bytes = run->file_count = run->step_folders.count = 0;
    for (size_t i = 0; i < run->files.count; i++) {
        const struct trace_file *file = &run->files.at[i];
        run->bytes += file->bytes;
        run->file_count += i == 0 || strcmp(file[-1].locator.path, file->locator.path) != 0;
        if (file->step != UNKNOWN && number_range_has(allowed, file->step) &&
            map_get(&folders, (uint64_t)file->step) == MAP_ABSENT) {
            map_put(&folders, (uint64_t)file->step, i);
            VECTOR_PUSH(&run->step_folders, file->step);
        }
    }
    VECTOR_SORT(&run->step_folders, vector_compare_int64);
    map_free(&folders);
}

static struct run make_run(const struct finder *finder, const struct index_set *set)
{
    struct run run = {.format_name = "unknown", .only_step_folder = UNKNOWN};
    for (size_t i = set->count; i-- > 0;) {
        const struct format *format = finder->walk.files.at[set->at[i]].format;
        run.format_name = format != NULL ? format->name : run.format_name;
    }
    for (size_t i = 0; i < set->count; i++) {
        VECTOR_PUSH(&run.files, trace_file_copy(&finder->walk.files.at[set->at[i]]));
    }
    run_settle(&run, finder->discovery->request.steps);
    return run;
}

void run_free(struct run *run)
{
    free(run->name);
    VECTOR_FREE(&run->step_folders);
    trace_files_free(&run->files);
}

/* Ever more exact ways to call a run. */
enum run_naming { BY_FOLDER, BY_SERIES, BY_FIRST_FILE, RUN_NAMING_COUNT };

/* Empty if the run cannot be called that way. */
static char *run_name(const struct finder *finder, const struct run *run, enum run_naming naming)
{
    const struct trace_file *file = &run->files.at[0];
    size_t skipped = finder->discovery->request.path_count == 1 ? file->root_bytes : 0;
    const char *folder = names_text(&finder->keys, file->folder) + skipped;
    struct buffer name = {0};
    if (naming == BY_FOLDER && file->role != 0 && file->folder != VECTOR_LAST(&run->files).folder) {
        const char *slash = folder[0] != '\0' ? memrchr(folder, '/', strlen(folder) - 1) : NULL;
        buffer_format(&name, "%.*s*", slash != NULL ? (int)(slash - folder) + 1 : 0, folder);
    } else if (naming == BY_FOLDER) {
        buffer_add(&name, folder, folder[0] != '\0' ? strlen(folder) - 1 : 0);
    } else if (naming == BY_SERIES && run->file_count > 1) {
        const char *series = names_text(&finder->keys, file->series);
        bool alike = file->series == VECTOR_LAST(&run->files).series;
        buffer_format(&name, "%s%s", folder, alike ? series : "*");
    } else {
        buffer_add_text(&name, file->locator.path + skipped);
    }
    return buffer_take(&name);
}

static void name_runs(const struct finder *finder)
{
    struct discovery *discovery = finder->discovery;
    for (enum run_naming naming = BY_FOLDER; naming < RUN_NAMING_COUNT; naming++) {
        struct names names = {0};
        struct map uses = {0};
        name_id *ids = memory_alloc(discovery->runs.count, sizeof *ids);
        for (size_t i = 0; i < discovery->runs.count; i++) {
            char *name = run_name(finder, &discovery->runs.at[i], naming);
            ids[i] = names_intern_text(&names, name);
            map_put(&uses, ids[i], map_get(&uses, ids[i]) == MAP_ABSENT ? 1 : 2);
            free(name);
        }
        for (size_t i = 0; i < discovery->runs.count; i++) {
            struct run *run = &discovery->runs.at[i];
            if (run->name == NULL && (naming == BY_FIRST_FILE ||
                                      (ids[i] != NAME_EMPTY && map_get(&uses, ids[i]) == 1))) {
                run->name = memory_copy_text(names_text(&names, ids[i]));
            }
        }
        free(ids);
        map_free(&uses);
        names_free(&names);
    }
}

static int compare_runs(const void *a, const void *b)
{
    return text_compare_natural(((const struct run *)a)->name, ((const struct run *)b)->name);
}

static bool fail_with_runs(const struct discovery *discovery, const char *why, struct error *error)
{
    struct buffer list = {0};
    size_t listed = 0;
    for (; listed < discovery->runs.count && list.length < RUN_LIST_BYTES; listed++) {
        const struct run *run = &discovery->runs.at[listed];
        buffer_format(&list, "%s%s (%zu %s file%s)", listed > 0 ? ", " : "", run->name,
                      run->file_count, run->format_name, text_plural(run->file_count));
    }
    if (listed < discovery->runs.count) {
        buffer_format(&list, " and %zu more", discovery->runs.count - listed);
    }
    error_format(error, "%s: %s: %s", discovery->request.paths[0], why, buffer_text(&list));
    buffer_free(&list);
    return false;
}

bool discovery_is_one_run(const struct discovery *discovery, struct error *error)
{
    if (discovery->runs.count == 1) {
        return true;
    }
    bool megatron = true;
    for (size_t i = 0; i < discovery->runs.count; i++) {
        megatron = megatron && discovery->runs.at[i].files.at[0].pp_size != UNKNOWN;
    }
    struct error why;
    error_format(&why, "%s %zu runs; choose one with --run NAME%s",
                 discovery->request.path_count > 1 ? "with the other paths, it holds" : "holds",
                 discovery->runs.count, megatron ? ", or with --pp-size and --vpp-size" : "");
    return fail_with_runs(discovery, why.message, error);
}

/* How well a run answers to a name: 0 for not at all, 1 for a mere part of it, and more for better.
 */
static int run_match(const struct run *run, const char *wanted)
{
    size_t length = strlen(wanted);
    length -= length > 1 && wanted[length - 1] == '/';
    const char *base = path_base_name(run->name);
    if (strncmp(run->name, wanted, length) == 0 && run->name[length] == '\0') {
        return 4;
    }
    if (strncmp(base, wanted, length) == 0) {
        return base[length] == '\0' || base[length] == '.' ? 3 : 2;
    }
    if (strncmp(run->name, wanted, length) == 0 && run->name[length] == '/') {
        return 2;
    }
    return strstr(run->name, wanted) != NULL ||
           strstr(run->files.at[0].locator.path, wanted) != NULL;
}

static int best_match(const struct discovery *discovery, const char *wanted)
{
    int best = 0;
    for (size_t i = 0; i < discovery->runs.count; i++) {
        int match = run_match(&discovery->runs.at[i], wanted);
        best = match > best ? match : best;
    }
    return best;
}

static bool keep_named_run(struct discovery *discovery, const char *wanted, struct error *error)
{
    const int best = best_match(discovery, wanted);
    struct error why;
    if (best == 0) {
        error_format(&why, "has no run called \"%.100s\"; it holds", wanted);
        return fail_with_runs(discovery, why.message, error);
    }
    size_t kept = 0;
    for (size_t i = 0; i < discovery->runs.count; i++) {
        if (run_match(&discovery->runs.at[i], wanted) == best) {
            discovery->runs.at[kept++] = discovery->runs.at[i];
        } else {
            run_free(&discovery->runs.at[i]);
        }
    }
    discovery->runs.count = kept;
    error_format(&why, "--run \"%.100s\" could mean %zu runs", wanted, kept);
    return kept == 1 || fail_with_runs(discovery, why.message, error);
}

/* The first file that is known for what it is but cannot be opened, or NULL. */
static const struct trace_file *find_refused(const struct trace_files *files, enum format_use use)
{
    for (size_t i = 0; i < files->count; i++) {
        if (files->at[i].format != NULL && files->at[i].format->use == use) {
            return &files->at[i];
        }
    }
    return NULL;
}

static bool explain_refusal(const struct trace_file *file, struct error *error)
{
    struct recording recording = {0};
    struct trace_file tried = *file;
    if (trace_file_read(&tried, NULL, &(struct read_options){0}, NULL, &recording, error) ==
        READ_DONE) {
        error_format(error, "%s: changed while it was being looked at", trace_file_name(file));
    }
    recording_free(&recording);
    return false;
}

static bool fail_on_sizes(const struct finder *finder, struct error *error)
{
    struct names sizes = {0};
    struct buffer list = {0};
    for (size_t i = 0; i < finder->walk.files.count; i++) {
        const struct trace_file *file = &finder->walk.files.at[i];
        const int32_t size[] = {file->pp_size, file->chunks};
        size_t before = names_count(&sizes);
        if (file->pp_size != UNKNOWN &&
            names_intern(&sizes, (const char *)size, sizeof size) == before) {
            buffer_format(&list, "%s--pp-size %" PRId32 " --vpp-size %" PRId32,
                          before == 1 ? "; it has " : " and ", size[0], size[1]);
        }
    }
    error_format(error, "%s: has no event_times_PP*_VPP* files of that size%s",
                 finder->discovery->request.paths[0], buffer_text(&list));
    buffer_free(&list);
    names_free(&sizes);
    return false;
}

static bool fail_on_nothing(const struct finder *finder, struct error *error)
{
    const struct load_request *request = &finder->discovery->request;
    const struct problems *problems = &finder->discovery->problems;
    const struct walk *walk = &finder->walk;
    const struct trace_file *file = find_refused(&walk->files, FORMAT_UNSUPPORTED);
    file = file != NULL ? file : find_refused(&walk->files, FORMAT_ANNOTATIONS);
    for (size_t i = 0; i < walk->files.count && file == NULL; i++) {
        file = walk->files.at[i].unreadable || walk->files.at[i].container != NULL ||
                       walk_is_archive_name(walk->files.at[i].locator.path)
                   ? &walk->files.at[i]
                   : NULL;
    }
    if (file != NULL) {
        return explain_refusal(file, error);
    }
    if (problems->list.count > 0 &&
        (walk->files.count == 0 || problems->list.at[0].kind != PROBLEM_UNREADABLE_FILE)) {
        return error_set(error, "%s: %s", problems->list.at[0].file, problems->list.at[0].message);
    }
    if (request->pp_size != UNKNOWN || request->vpp_size != UNKNOWN) {
        return fail_on_sizes(finder, error);
    }
    if (finder->summaries.count > 0) {
        return error_set(error, "%s: is reduced already", request->paths[0]);
    }
    struct buffer text = {0};
    size_t count = walk->files.count;
    buffer_format(&text, "%s: no %s%strace found: looked at %s file%s in %zu folder%s",
                  request->paths[0], request->format != NULL ? request->format->name : "",
                  request->format != NULL ? " " : "", quantity_count((int64_t)count).text,
                  text_plural(count), walk->folder_count, text_plural(walk->folder_count));
    for (size_t i = 0; i < count && i < 3; i++) {
        file = &walk->files.at[i];
        buffer_format(&text, "%s%s%s", i == 0 ? " (" : ", ", path_base_name(file->locator.path),
                      file->bytes == 0 ? ", which is empty" : "");
    }
    buffer_add_text(&text, count > 3 ? ", ...)" : (count > 0 ? ")" : ""));
    if (walk->unmatched_count > 0) {
        buffer_format(&text, "; --pattern left out %zu", walk->unmatched_count);
    }
    if (count + walk->unmatched_count > 0) {
        buffer_add_text(
            &text, ". Choose files with --pattern, as in --pattern 'gpu(?<rank>\\d+)\\.json', and "
                   "name their format with --input-format");
    }
    error_format(error, "%s", text.bytes);
    buffer_free(&text);
    return false;
}

/* Why a file that may hold a trace is in no run, or NULL. */
static const char *why_unread(const struct trace_file *file)
{
    if (file->format != NULL) {
        return file->format->use == FORMAT_UNSUPPORTED ? file->format->description : NULL;
    }
    if (file->container == NULL && walk_is_archive_name(file->locator.path)) {
        return file->locator.archive_length > 0
                   ? "is an archive inside an archive; unpack the outer one"
                   : "is an archive; give its path to open it";
    }
    return file->container;
}

/* One note for each cause. Those that a run has adopted are reported when it is read. */
static void note_unread_files(const struct finder *finder)
{
    const struct trace_files *files = &finder->walk.files;
    struct index_sets causes = {0};
    struct map index = {0};
    for (size_t i = 0; i < files->count; i++) {
        if (map_get(&finder->in_runs, i) == MAP_ABSENT && why_unread(&files->at[i]) != NULL) {
            index_sets_add(&causes, &index, (uintptr_t)why_unread(&files->at[i]), i);
        }
    }
    for (size_t i = 0; i < causes.count; i++) {
        const struct trace_file *file = &files->at[causes.at[i].at[0]];
        struct error why;
        error_format(&why, "%s: %s", file->locator.path, why_unread(file));
        if (file->format != NULL) {
            explain_refusal(file, &why);
        }
        if (causes.at[i].count > 1) {
            error_format(&why, "%s (and %zu more like it)", why.message, causes.at[i].count - 1);
        }
        problems_note(&finder->discovery->problems, "left out: %s", why.message);
    }
    map_free(&index);
    index_sets_free(&causes);
}

/* Why a run is not what a user means when it lies beside a job's traces, or NULL if it may be. */
static const char *why_minor(const struct run *run)
{
    const struct trace_file *file = &run->files.at[0];
    if (file->format == NULL || file->named) {
        return NULL;
    }
    if (file->format->whole_run) {
        return "has no measured times";
    }
    if (file->format->is_log) {
        return "is a log, which tells less than the files beside it";
    }
    if (file->format->converts_to != NULL) {
        return "is another profiler's report";
    }
    const bool rankless = file->hint == HINT_NONE && file->header_rank == UNKNOWN &&
                          !file->many_ranks && !file->exported &&
                          file->head_extent.start_ns <= file->head_extent.end_ns;
    return rankless ? "comes from a process that is not a rank of the job" : NULL;
}

static bool is_beside(const struct trace_file *minor, const struct trace_file *trace)
{
    if ((minor->folder != trace->folder && !minor->format->is_log) || trace->format == NULL ||
        trace->format->use != FORMAT_TIMED) {
        return false;
    }
    const struct interval shared = interval_clip(minor->head_extent, trace->head_extent);
    return !minor->format->head_tells ||
           (trace->head_extent.start_ns <= trace->head_extent.end_ns &&
            (trace->hint == HINT_NAMED || trace->header_rank != UNKNOWN) &&
            shared.start_ns - shared.end_ns <= MOST_CLOCK_OFFSET_NS);
}

/* A server's front end, or a configuration that looks like a task graph, makes no second run. */
static void drop_minor_runs(struct discovery *discovery)
{
    size_t major = 0;
    while (major < discovery->runs.count && why_minor(&discovery->runs.at[major]) != NULL) {
        major++;
    }
    for (size_t i = 0; i < discovery->runs.count; i++) {
        const struct run *run = &discovery->runs.at[i];
        if (major == discovery->runs.count ||
            (i != major &&
             (why_minor(run) == NULL ||
              !is_beside(&run->files.at[0], &discovery->runs.at[major].files.at[0])))) {
            return;
        }
    }
    for (size_t i = 0; i < discovery->runs.count; i++) {
        struct run *run = &discovery->runs.at[i];
        if (i != major) {
            problems_note(&discovery->problems,
                          "%s is left out: it %s; --run with that name opens it", run->name,
                          why_minor(run));
            run_free(run);
        }
    }
    discovery->runs.at[0] = discovery->runs.at[major];
    discovery->runs.count = 1;
}

/* Loading tells launches apart only among the folders that it is given, which may be one at a time.
 * Folders beyond the one recorded last, and well before it, are an older launch's. */
static void drop_older_folders(struct discovery *discovery, struct run *run)
{
    int64_t newest_ns = INT64_MIN;
    int32_t newest = UNKNOWN;
    for (size_t i = 0; i < run->files.count; i++) {
        const struct trace_file *file = &run->files.at[i];
        if (time_is_date(file->head_extent.start_ns) && file->head_extent.start_ns > newest_ns) {
            newest_ns = file->head_extent.start_ns;
            newest = file->step;
        }
    }
    int32_t older = INT32_MAX;
    for (size_t i = 0; i < run->files.count && newest != UNKNOWN; i++) {
        const struct trace_file *file = &run->files.at[i];
        if (file->step > newest && file->head_extent.start_ns < newest_ns - MOST_CLOCK_OFFSET_NS) {
            older = (int32_t)quantity_min(older, file->step);
        }
    }
    if (older == INT32_MAX) {
        return;
    }
    struct trace_files parted[2] = {{0}};
    for (size_t i = 0; i < run->files.count; i++) {
        VECTOR_PUSH(&parted[run->files.at[i].step >= older], run->files.at[i]);
    }
    problems_note(
        &discovery->problems,
        "the step folders from %s on are left out: an older run wrote them, which --run %s@1 opens",
        parted[1].at[0].locator.path, discovery->run_name);
    VECTOR_FREE(&run->files);
    run->files = parted[0];
    trace_files_free(&parted[1]);
    run_settle(run, discovery->request.steps);
}

static void make_runs(struct finder *finder, const struct index_sets *similar, bool by_names)
{
    struct discovery *discovery = finder->discovery;
    while (discovery->runs.count > 0) {
        run_free(&discovery->runs.at[--discovery->runs.count]);
    }
    struct index_sets runs = grouping_make_runs(&finder->walk.files, similar, &discovery->request,
                                                by_names, &finder->keys);
    for (size_t i = 0; i < runs.count; i++) {
        VECTOR_PUSH(&discovery->runs, make_run(finder, &runs.at[i]));
        for (size_t j = 0; j < runs.at[i].count; j++) {
            map_put(&finder->in_runs, runs.at[i].at[j], i);
        }
    }
    index_sets_free(&runs);
    name_runs(finder);
    VECTOR_SORT(&discovery->runs, compare_runs);
}

/* Parts NAME@N, unless a run is called so. */
static void read_run_name(struct discovery *discovery)
{
    const char *wanted = discovery->request.run != NULL ? discovery->request.run : "";
    const char *at = strrchr(wanted, '@');
    int64_t launch = 0;
    const bool numbered = at != NULL && quantity_parse_integer(at + 1, strlen(at + 1), &launch) &&
                          launch > 0 && best_match(discovery, wanted) == 0;
    discovery->launch = numbered ? (size_t)launch : 0;
    free(discovery->run_name);
    discovery->run_name =
        memory_copy_bytes(wanted, numbered ? (size_t)(at - wanted) : strlen(wanted));
}

static bool take_summaries(struct finder *finder, struct error *error)
{
    struct discovery *discovery = finder->discovery;
    const struct load_request *request = &discovery->request;
    struct summary_index index = {0};
    const bool opened =
        summaries_open(&finder->summaries, request, &index, error) &&
        (discovery->run_name[0] == '\0' ||
         (index.run_name != NULL && strcmp(discovery->run_name, index.run_name) == 0) ||
         error_set(error, "%s: holds the summaries of one run; give --run NAME to rankline reduce",
                   request->paths[0]));
    if (opened) {
        const struct format *format = index.files.at[0].format;
        struct run run = {memory_copy_text(request->paths[0]),
                          format != NULL ? format->name : "unknown", .only_step_folder = UNKNOWN,
                          .files = index.files};
        index.files = (struct trace_files){0};
        run_settle(&run, request->steps);
        problems_merge(&discovery->problems, &index.problems);
        discovery->title = memory_copy_text(index.title != NULL ? index.title : request->paths[0]);
        discovery->launch = discovery->launch > 0 ? discovery->launch : index.launch;
        free(discovery->run_name);
        discovery->run_name = memory_copy_text(index.run_name != NULL ? index.run_name : "");
        if (request->keep_details && discovery->launch == 0) {
            drop_older_folders(discovery, &run);
        }
        VECTOR_PUSH(&discovery->runs, run);
    }
    summary_index_free(&index);
    return opened;
}

static bool find_runs(struct finder *finder, bool all_archives, struct progress *progress,
                      struct error *error)
{
    struct discovery *discovery = finder->discovery;
    const struct load_request *request = &discovery->request;
    struct trace_files *files = &finder->walk.files;
    if (!walk_paths(request, progress, &finder->walk, &discovery->problems, error)) {
        return false;
    }
    for (size_t i = 0; i < files->count; i++) {
        if (files->at[i].stream && !(request->read_once && files->count == 1) &&
            !locator_keep_copy(&files->at[i].locator, progress, &files->at[i].bytes, error)) {
            return false;
        }
    }
    walk_archives(request, all_archives, progress, &finder->walk, &discovery->problems);
    summaries_set_aside(files, &finder->summaries);
    naming_read(files, request->pattern, &finder->keys);
    struct index_sets similar =
        probe_files(files, request, &finder->keys, progress, &discovery->problems);
    make_runs(finder, &similar, false);
    read_run_name(discovery);
    const char *wanted = discovery->run_name;
    /* The name may be that of a part of a run, such as one of its cycles. */
    if (wanted[0] != '\0' && best_match(discovery, wanted) <= 1) {
        make_runs(finder, &similar, true);
    }
    index_sets_free(&similar);
    if (progress_cancelled(progress)) {
        return error_set(error, "cancelled");
    }
    const bool has_summaries = finder->summaries.count > 0 && !request->reducing;
    if (discovery->runs.count == 0 && has_summaries) {
        return take_summaries(finder, error);
    }
    if (discovery->runs.count == 0) {
        return fail_on_nothing(finder, error);
    }
    if (has_summaries) {
        const char *path = finder->summaries.at[0].locator.path;
        problems_note(&discovery->problems,
                      "the summaries in %.*s are left out, since there are traces too",
                      (int)(path_base_name(path) - path), path);
    }
    note_unread_files(finder);
    for (size_t i = 0; i < discovery->runs.count && request->keep_details && discovery->launch == 0;
         i++) {
        drop_older_folders(discovery, &discovery->runs.at[i]);
    }
    if (wanted[0] == '\0') {
        drop_minor_runs(discovery);
        return true;
    }
    return keep_named_run(discovery, wanted, error);
}

struct discovery *load_discover(const struct load_request *request, struct progress *progress,
                                struct error *error)
{
    if (request->path_count == 0) {
        error_format(error, "no path was given");
        return NULL;
    }
    struct finder finder = {.discovery = memory_alloc(1, sizeof *finder.discovery)};
    finder.discovery->request = *request;
    finder.discovery->request.threads = load_threads(request);
    bool found = find_runs(&finder, false, progress, error);
    /* Archives in a folder are the last resort: beside traces, they mostly hold copies of them. */
    if (finder.discovery->runs.count == 0 && finder.walk.closed_archives > 0) {
        trace_files_free(&finder.walk.files);
        trace_files_free(&finder.summaries);
        finder.walk = (struct walk){0};
        problems_free(&finder.discovery->problems);
        found = find_runs(&finder, true, progress, error);
    }
    map_free(&finder.in_runs);
    trace_files_free(&finder.walk.files);
    trace_files_free(&finder.summaries);
    names_free(&finder.keys);
    if (!found) {
        discovery_free(finder.discovery);
        return NULL;
    }
    return finder.discovery;
}

void discovery_free(struct discovery *discovery)
{
    if (discovery == NULL) {
        return;
    }
    for (size_t i = 0; i < discovery->runs.count; i++) {
        run_free(&discovery->runs.at[i]);
    }
    VECTOR_FREE(&discovery->runs);
    problems_free(&discovery->problems);
    free(discovery->run_name);
    free(discovery->title);
    free(discovery);
}

char *run_title(const struct discovery *discovery, const struct run *run)
{
    const struct load_request *request = &discovery->request;
    const struct trace_file *first = &run->files.at[0];
    struct buffer title = {0};
    if (discovery->title != NULL) {
        buffer_add_text(&title, discovery->title);
    } else if (request->path_count > 1) {
        buffer_format(&title, "%s and %zu more", request->paths[0], request->path_count - 1);
    } else if (first->named) {
        buffer_add_text(&title, trace_file_name(first));
    } else if (discovery->runs.count > 1 || discovery->run_name[0] != '\0') {
        buffer_format(&title, "%.*s%s", (int)first->root_bytes, first->locator.path, run->name);
    } else {
        buffer_add(&title, first->locator.path, first->root_bytes > 1 ? first->root_bytes - 1 : 1);
    }
    return buffer_take(&title);
}

void texts_free(struct texts *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        free(paths->at[i]);
    }
    VECTOR_FREE(paths);
}

void run_add_paths(const struct run *run, struct texts *paths)
{
    for (size_t i = 0; i < run->files.count; i++) {
        const struct trace_file *file = &run->files.at[i];
        if (i == 0 || file->locator.archive_length == 0 ||
            strncmp(file[-1].locator.path, file->locator.path, file->locator.archive_length + 1) !=
                0) {
            VECTOR_PUSH(paths, locator_disk_path(&file->locator));
        }
        if (file->annotations != NULL) {
            VECTOR_PUSH(paths, memory_copy_text(file->annotations));
        }
    }
}

bool load_list_files(const struct load_request *request, struct texts *paths,
                     struct problems *problems, struct error *error)
{
    struct walk walk = {0};
    bool walked = walk_paths(request, NULL, &walk, problems, error);
    for (size_t i = 0; i < walk.files.count; i++) {
        VECTOR_PUSH(paths, memory_copy_text(walk.files.at[i].locator.path));
    }
    if (walked && walk.files.count == 0 && problems->list.count > 0) {
        walked =
            error_set(error, "%s: %s", problems->list.at[0].file, problems->list.at[0].message);
    }
    trace_files_free(&walk.files);
    return walked;
}
