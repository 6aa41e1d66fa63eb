#include "load/discover/probe.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "link/link.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

/* How much of a trace is read to see whether it holds several ranks, if its header does not say. */
#define DEEP_PROBE_BYTES ((size_t)4 << 20)

struct prober {
    struct trace_files *files;
    const struct load_request *request;
    const struct progress *progress;
    struct index_sets similar;
    struct names *sources; /* for each file, what it was exported from */
};

void index_sets_free(struct index_sets *sets)
{
    for (size_t i = 0; i < sets->count; i++) {
        VECTOR_FREE(&sets->at[i]);
    }
    VECTOR_FREE(sets);
}

void index_sets_add(struct index_sets *sets, struct map *index, uint64_t key, size_t member)
{
    const size_t found = map_number(index, key);
    if (found == sets->count) {
        VECTOR_PUSH(sets, (struct index_set){0});
    }
    assert(sets->at != NULL);
    VECTOR_PUSH(&sets->at[found], member);
}

static const struct format *sniff_file(struct trace_file *file, const struct format *forced)
{
    if (forced != NULL && file->named) {
        return forced;
    }
    if (!trace_file_can_reopen(file)) {
        return NULL;
    }
    struct file_head head;
    struct error error;
    struct source *source = trace_file_open(file, NULL, &head, &error);
    if (source == NULL) {
        file->unreadable = true;
        return NULL;
    }
    const struct format *format = format_sniff(&head);
    file->unreadable = head.length == 0 && source_damage(source) != NULL;
    file->container = format == NULL ? format_unread_container(&head) : NULL;
    source_close(source);
    return format;
}

static struct interval first_spans_extent(const struct detail *detail)
{
    struct interval extent = INTERVAL_NOTHING;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        if (spans->count > 0) {
            extent = interval_cover(extent, span_interval(&spans->at[0]));
        }
    }
    return extent;
}

/* A rank that has a number and a label too, such as "actor 0", is counted within that role. */
static uint64_t hash_role(const struct rank *rank)
{
    const char *label = names_text(&rank->names, rank->label);
    const char *number = strrchr(label, ' ');
    int64_t counted = 0;
    if (rank->kind != RANK_OF_JOB || rank->has_summary || number == NULL ||
        !quantity_parse_integer(number + 1, strlen(number + 1), &counted) ||
        counted != rank->place.rank) {
        return 0;
    }
    return hash_bytes(0, label, (size_t)(number - label));
}

/* Reads the beginning of a trace as if the file ended there. False if that is too little to
 * hold a rank, as when a long header comes first. */
static bool probe_file(struct prober *prober, size_t index, size_t most_bytes)
{
    struct trace_file *file = &prober->files->at[index];
    struct file_head head;
    struct error error;
    struct source *source = trace_file_open(file, NULL, &head, &error);
    if (source == NULL) {
        return true;
    }
    bool enough = false;
    char *bytes = memory_resize(NULL, most_bytes, 1);
    size_t length = 0;
    struct source *start = source_read(source, bytes, most_bytes, &length, &error)
                               ? source_open_memory(file->locator.path, bytes, length, &error)
                               : NULL;
    source_close(source);
    if (start != NULL) {
        struct recording recording = {0};
        if (file->format->read(start, &(struct read_options){0}, &recording, &error) &&
            recording.ranks.count > 0) {
            const struct rank *first = recording.ranks.at[0];
            file->header_rank = first->kind == RANK_PROCESS ? UNKNOWN : first->place.rank;
            file->many_ranks = recording.ranks.count > 1;
            file->exported = first->has_summary;
            file->head_extent = first_spans_extent(first->detail);
            file->process = trace_process_of(first);
            file->role = file->many_ranks ? 0 : hash_role(first);
            enough = true;
        }
        names_free(&prober->sources[index]);
        prober->sources[index] = recording.sources;
        recording.sources = (struct names){0};
        file->exported = file->exported || names_count(&prober->sources[index]) > 1;
        recording_free(&recording);
        source_close(start);
    }
    free(bytes);
    return enough || length < most_bytes;
}

/* Whether two names give one rank and step, and only what the files hold can tell why. */
static bool names_repeat(const struct trace_files *files, const struct index_set *set)
{
    struct map workers = {0};
    bool repeat = false;
    for (size_t i = 0; i < set->count && !repeat; i++) {
        const struct trace_file *file = &files->at[set->at[i]];
        const uint64_t key = map_key((uint32_t)file->place.rank, (uint32_t)file->step);
        repeat = map_get(&workers, key) != MAP_ABSENT && map_get(&workers, key) != file->worker;
        map_put(&workers, key, file->worker);
    }
    map_free(&workers);
    return repeat;
}

static void probe_heads(struct prober *prober, const struct index_set *set, size_t first_trace)
{
    struct trace_file *first = &prober->files->at[first_trace];
    bool named = first->hint == HINT_NAMED && !names_repeat(prober->files, set);
    if (named && prober->similar.count == 1) {
        return;
    }
    if (!probe_file(prober, first_trace, SOURCE_PEEK_BYTES) ||
        (first->hint != HINT_NAMED && !first->named && first->stamp == 0 && !first->many_ranks &&
         !first->exported && first->header_rank == UNKNOWN)) {
        probe_file(prober, first_trace, DEEP_PROBE_BYTES);
    }
    for (size_t i = 0; i < set->count && (!named || first->exported || first->role != 0); i++) {
        if (set->at[i] != first_trace && !progress_cancelled(prober->progress) &&
            !probe_file(prober, set->at[i], SOURCE_PEEK_BYTES)) {
            probe_file(prober, set->at[i], DEEP_PROBE_BYTES);
        }
    }
}

/* The viewer opens the last step folder alone, so it must be known whether an older launch left it.
 * The first folder, or the one written last, then holds a later time; only then are all looked at.
 */
static void probe_step_folders(struct prober *prober, const struct index_set *set)
{
    const struct trace_file *files = prober->files->at;
    const size_t last = VECTOR_LAST(set);
    size_t newest = last;
    for (size_t i = 0; i < set->count; i++) {
        newest = files[set->at[i]].modified_ns > files[newest].modified_ns ? set->at[i] : newest;
    }
    const size_t samples[] = {last, set->at[0], newest};
    bool disordered = false;
    for (size_t i = 0; i < COUNT_OF(samples) && files[set->at[0]].step != files[last].step; i++) {
        probe_file(prober, samples[i], SOURCE_PEEK_BYTES);
        const int64_t start_ns = files[samples[i]].head_extent.start_ns;
        disordered |= files[samples[i]].step != files[last].step && time_is_date(start_ns) &&
                      start_ns > files[last].head_extent.start_ns;
    }
    for (size_t i = 0; i < set->count && disordered && !progress_cancelled(prober->progress); i++) {
        if (i == 0 || files[set->at[i]].step != files[set->at[i - 1]].step) {
            probe_file(prober, set->at[i], SOURCE_PEEK_BYTES);
        }
    }
}

/* A dump's name is any prefix, which may hold a host's number, and then its rank. */
static void take_last_number(struct trace_file *file, bool has_pattern)
{
    const char *name = path_base_name(file->locator.path);
    size_t end = strlen(name);
    while (end > 0 && !isdigit((unsigned char)name[end - 1])) {
        end--;
    }
    size_t start = end;
    while (start > 0 && isdigit((unsigned char)name[start - 1])) {
        start--;
    }
    int64_t rank = 0;
    if (!file->stream && !(has_pattern && file->hint == HINT_NAMED) &&
        quantity_parse_integer(name + start, end - start, &rank) && rank < LAYOUT_MOST_RANKS) {
        file->place.rank = (int32_t)rank;
        file->hint = HINT_NAMED;
    }
}

static void probe_similar(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct prober *prober = context;
    const struct index_set *set = &prober->similar.at[index];
    const struct format *format = NULL;
    size_t first_trace = 0;
    for (size_t i = 0; i < set->count && format == NULL; i++) {
        if (progress_cancelled(prober->progress)) {
            return;
        }
        first_trace = set->at[i];
        format = sniff_file(&prober->files->at[first_trace], prober->request->format);
    }
    for (size_t i = 0; i < set->count; i++) {
        struct trace_file *file = &prober->files->at[set->at[i]];
        file->format = format;
        if (format != NULL && format->is_dump) {
            take_last_number(file, prober->request->pattern != NULL);
        }
    }
    const struct trace_file *first = &prober->files->at[first_trace];
    if (format != NULL && format->head_tells && prober->files->count > 1 &&
        trace_file_can_reopen(first)) {
        probe_heads(prober, set, first_trace);
        if (prober->request->keep_details || prober->request->reducing) {
            probe_step_folders(prober, set);
        }
    }
}

/* --input-format picks among a folder's traces, and failing that vouches for what is unknown. */
static void keep_format(struct trace_files *files, const struct format *wanted)
{
    bool found = false;
    for (size_t i = 0; i < files->count; i++) {
        found = found || files->at[i].format == wanted;
    }
    for (size_t i = 0; i < files->count; i++) {
        const struct format **format = &files->at[i].format;
        if (*format == NULL) {
            *format = found ? NULL : wanted;
        } else if (*format != wanted && (*format)->use != FORMAT_ANNOTATIONS) {
            *format = NULL;
        }
    }
}

static bool is_annotatable(const struct trace_file *file)
{
    return file->format != NULL && file->format->annotatable && !file->exported;
}

static void pair_annotations(struct trace_files *files)
{
    VECTOR(const char *) paths[2] = {{0}};
    struct index_set indices[2] = {{0}};
    for (size_t i = 0; i < files->count; i++) {
        const struct trace_file *file = &files->at[i];
        bool timed = is_annotatable(file);
        if (!file->stream && file->locator.archive_length == 0 &&
            (timed || (file->format != NULL && file->format->use == FORMAT_ANNOTATIONS))) {
            VECTOR_PUSH(&paths[timed], file->locator.path);
            VECTOR_PUSH(&indices[timed], i);
        }
    }
    if (paths[0].count > 0 && paths[1].count > 0) {
        size_t *partners = memory_alloc(paths[0].count, sizeof *partners);
        link_pair_paths(paths[0].at, paths[0].count, paths[1].at, paths[1].count, partners);
        for (size_t i = 0; i < paths[0].count; i++) {
            if (partners[i] != LINK_NO_PARTNER) {
                files->at[indices[1].at[partners[i]]].annotations =
                    memory_copy_text(paths[0].at[i]);
                files->at[indices[0].at[i]].format = NULL;
                files->at[indices[0].at[i]].named = false;
            }
        }
        free(partners);
    }
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        VECTOR_FREE(&paths[i]);
        VECTOR_FREE(&indices[i]);
    }
}

/* Only details gain from an execution trace, so reports do not look further for one. */
static void find_annotations_beside(struct trace_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        struct trace_file *file = &files->at[i];
        if (is_annotatable(file) && file->annotations == NULL &&
            file->locator.archive_length == 0) {
            file->annotations = link_find_trace_beside(file->locator.path);
        }
    }
}

struct dropped {
    size_t count;
    const char *first;
};

static void drop(struct trace_file *file, struct dropped *dropped)
{
    file->format = NULL;
    file->named = false;
    dropped->first = dropped->count++ == 0 ? file->locator.path : dropped->first;
}

static void note_dropped(struct dropped dropped, const char *how, struct problems *problems)
{
    if (dropped.count == 1) {
        problems_note(problems, "%s is left out: it was %s the traces beside it", dropped.first,
                      how);
    } else if (dropped.count > 1) {
        problems_note(problems, "%s and %zu more are left out: they were %s the traces beside them",
                      dropped.first, dropped.count - 1, how);
    }
}

/* Writes the path without the part that makes it a backup's. False if there is none. */
static bool unmark_backup(const char *path, struct buffer *original)
{
    static const char *const marks[] = {".bak",  ".orig", ".old", ".tmp",
                                        ".part", "~",     " (1)", " copy"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = strstr(path_base_name(path), marks[i]);
        if (mark != NULL) {
            buffer_cut(original, 0);
            buffer_format(original, "%.*s%s", (int)(mark - path), path, mark + strlen(marks[i]));
            return true;
        }
    }
    return false;
}

/* Those such as rank0.json.bak and "rank0 (1).json", unless the user named them. */
static void drop_backups(struct trace_files *files, struct problems *problems)
{
    struct names paths = {0}; /* filled for the first backup, since most folders have none */
    struct buffer original = {0};
    struct dropped dropped = {0};
    for (size_t i = 0; i < files->count; i++) {
        struct trace_file *file = &files->at[i];
        if (file->named || file->format == NULL || file->format->is_log ||
            !unmark_backup(file->locator.path, &original)) {
            continue;
        }
        for (size_t j = names_count(&paths) > 1 ? files->count : 0; j < files->count; j++) {
            if (files->at[j].bytes > 0) {
                names_intern(&paths, files->at[j].locator.path,
                             source_plain_length(files->at[j].locator.path));
            }
        }
        if (names_find(&paths, original.bytes, source_plain_length(original.bytes),
                       &(name_id){0})) {
            drop(file, &dropped);
        }
    }
    note_dropped(dropped, "copied from", problems);
    buffer_free(&original);
    names_free(&paths);
}

/* Profilers write one recording in several forms. From its marker on, the path of the lesser form
 * differs from that of the form that is read. */
static const struct {
    const char *marker;
    const char *better;
} other_forms[] = {
    {".trace.json", ".xplane.pb"},
    {"/perfetto_trace.json", "/*.xplane.pb"},
    {".nsys-rep", ".sqlite"},
    {".qdrep", ".sqlite"},
    {"/PROF_", "/ASCEND_PROFILER_OUTPUT/trace_view.json"},
};

static void drop_other_forms(struct trace_files *files, struct problems *problems)
{
    struct names better = {0};
    struct buffer key = {0};
    for (size_t i = 0; i < files->count; i++) {
        const struct trace_file *file = &files->at[i];
        const char *path = file->locator.path;
        for (size_t j = 0; j < COUNT_OF(other_forms) && file->bytes > 0 && file->format != NULL &&
                           file->format->use == FORMAT_TIMED;
             j++) {
            if (strstr(path, other_forms[j].better + (other_forms[j].better[1] == '*' ? 2 : 0)) !=
                NULL) {
                buffer_cut(&key, 0);
                buffer_format(&key, "%.*s%s", (int)(path_base_name(path) - path), path,
                              other_forms[j].better + 1);
                names_intern_text(&better, other_forms[j].better[1] == '*' ? key.bytes : NULL);
                names_intern(&better, path, source_plain_length(path));
            }
        }
    }
    struct dropped dropped = {0};
    for (size_t i = 0; i < files->count && names_count(&better) > 1; i++) {
        const char *path = files->at[i].locator.path;
        for (size_t j = 0; j < COUNT_OF(other_forms) && files->at[i].format != NULL; j++) {
            const char *marker = strstr(path, other_forms[j].marker);
            buffer_cut(&key, 0);
            buffer_format(&key, "%.*s%s", marker != NULL ? (int)(marker - path) : 0, path,
                          other_forms[j].better);
            if (marker != NULL && names_find(&better, key.bytes, key.length, &(name_id){0})) {
                drop(&files->at[i], &dropped);
            }
        }
    }
    note_dropped(dropped, "another form of", problems);
    buffer_free(&key);
    names_free(&better);
}

/* The names of the original traces, each after its folder; files that the user named have none. */
struct originals {
    struct names paths;
    struct buffer key;
};

static const char *original_key(struct originals *originals, const char *folder,
                                size_t folder_length, const char *name)
{
    buffer_cut(&originals->key, 0);
    buffer_add(&originals->key, folder, folder_length);
    buffer_add_text(&originals->key, name);
    return buffer_text(&originals->key);
}

static bool has_original(struct originals *originals, const char *folder, size_t folder_length,
                         const char *name)
{
    const char *key = original_key(originals, folder, folder_length, name);
    name_id id = NAME_EMPTY;
    return names_find(&originals->paths, key, strlen(key), &id);
}

/* Whether all that a file was exported from is in its folder, or in the one above. */
static bool repeats_sources(struct originals *originals, const char *folder,
                            const struct names *sources)
{
    size_t length = strlen(folder);
    size_t above = length > 0 ? length - 1 : 0;
    while (above > 0 && folder[above - 1] != '/') {
        above--;
    }
    for (name_id id = 1; id < names_count(sources); id++) {
        const char *name = names_text(sources, id);
        if (!has_original(originals, folder, length, name) &&
            !has_original(originals, folder, above, name)) {
            return false;
        }
    }
    return names_count(sources) > 1;
}

static bool is_annotated(const struct trace_file *file)
{
    return file->format != NULL && file->format->annotated;
}

/* Exports and annotated traces. `sources` has the names that each file was exported from. */
static void drop_derived(struct trace_files *files, const struct names *sources,
                         const struct names *keys, struct problems *problems)
{
    struct originals originals = {0};
    struct map joined_folders = {0};
    bool any_derived = false;
    for (size_t i = 0; i < files->count; i++) {
        any_derived = any_derived || files->at[i].exported || is_annotated(&files->at[i]);
    }
    for (size_t i = 0; i < files->count && any_derived; i++) {
        const struct trace_file *file = &files->at[i];
        const char *folder = file->named ? "" : names_text(keys, file->folder);
        if (file->format != NULL && !file->exported) {
            names_intern_text(&originals.paths, original_key(&originals, folder, strlen(folder),
                                                             path_base_name(file->locator.path)));
        }
        if (file->annotations != NULL) {
            map_put(&joined_folders, file->folder, i);
        }
    }
    struct dropped dropped = {0};
    for (size_t i = 0; i < files->count && any_derived; i++) {
        struct trace_file *file = &files->at[i];
        const char *folder = file->named ? "" : names_text(keys, file->folder);
        if (is_annotated(file) ? map_get(&joined_folders, file->folder) != MAP_ABSENT
                               : repeats_sources(&originals, folder, &sources[i])) {
            drop(file, &dropped);
        }
    }
    note_dropped(dropped, "made from", problems);
    names_free(&originals.paths);
    buffer_free(&originals.key);
    map_free(&joined_folders);
}

struct index_sets probe_find_similar(const struct trace_files *files)
{
    struct index_sets similar = {0};
    struct map index = {0};
    for (size_t i = 0; i < files->count; i++) {
        const struct trace_file *file = &files->at[i];
        uint64_t key =
            file->named ? map_key(UINT32_MAX, (uint32_t)i) : map_key(file->folder, file->pattern);
        index_sets_add(&similar, &index, key, i);
    }
    map_free(&index);
    return similar;
}

struct index_sets probe_files(struct trace_files *files, const struct load_request *request,
                              const struct names *keys, const struct progress *progress,
                              struct problems *problems)
{
    struct prober prober = {.files = files,
                            .request = request,
                            .progress = progress,
                            .similar = probe_find_similar(files)};
    prober.sources = memory_alloc(files->count, sizeof *prober.sources);
    pool_run(load_threads(request), prober.similar.count, probe_similar, &prober);
    if (request->format != NULL) {
        keep_format(files, request->format);
    }
    drop_backups(files, problems);
    drop_other_forms(files, problems);
    pair_annotations(files);
    drop_derived(files, prober.sources, keys, problems);
    if (request->keep_details) {
        find_annotations_beside(files);
    }
    for (size_t i = 0; i < files->count; i++) {
        names_free(&prober.sources[i]);
    }
    free(prober.sources);
    return prober.similar;
}
