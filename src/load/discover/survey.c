#include "load/discover/survey.h"

#include "base/memory.h"
#include "base/text.h"
#include "link/link.h"
#include "load/discover/repeats.h"

#include <assert.h>
#include <string.h>

/* How much of a trace is read to see whether it holds several ranks, if its header does not say. */
#define DEEP_PROBE_BYTES ((size_t)4 << 20)

struct survey {
    struct trace_files *files;
    const struct load_request *request;
    const struct progress *progress;
    struct groups families;
    struct names *sources; /* for each file, what it was exported from */
};

void groups_free(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        VECTOR_FREE(&groups->at[i]);
    }
    VECTOR_FREE(groups);
}

void groups_add(struct groups *groups, struct map *index, uint64_t key, size_t member)
{
    size_t found = map_get(index, key);
    if (found == MAP_ABSENT) {
        found = groups->count;
        map_put(index, key, found);
        VECTOR_PUSH(groups, (struct group){0});
    }
    assert(groups->at != NULL);
    VECTOR_PUSH(&groups->at[found], member);
}

static const struct format *sniff_file(struct trace_file *file, const struct format *forced)
{
    if (forced != NULL && file->named) {
        return forced;
    }
    if (file->stream && file->spool == TRACE_FILE_NO_SPOOL) {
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

/* Reads the beginning of a Chrome trace as if the file ended there. False if that is too little to
 * hold a rank, as when a long header comes first. */
static bool probe_file(struct survey *survey, size_t index, size_t most_bytes)
{
    struct trace_file *file = &survey->files->at[index];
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
                               ? source_open_memory(file->path, bytes, length, &error)
                               : NULL;
    source_close(source);
    if (start != NULL) {
        struct recording recording = {0};
        if (format_chrome.read(start, &(struct read_options){0}, &recording, &error) &&
            recording.ranks.count > 0) {
            const struct rank *first = recording.ranks.at[0];
            file->header_rank = first->kind == RANK_PROCESS ? UNKNOWN : first->place.rank;
            file->many_ranks = recording.ranks.count > 1;
            file->exported = first->has_summary;
            file->head_extent = first_spans_extent(first->detail);
            enough = true;
        }
        names_free(&survey->sources[index]);
        survey->sources[index] = recording.sources;
        recording.sources = (struct names){0};
        file->exported = file->exported || names_count(&survey->sources[index]) > 1;
        recording_free(&recording);
        source_close(start);
    }
    free(bytes);
    return enough || length < most_bytes;
}

static void probe_family(struct survey *survey, const struct group *family, size_t first_trace)
{
    struct trace_file *first = &survey->files->at[first_trace];
    bool named = first->hint == HINT_NAMED;
    if (named && survey->families.count == 1) {
        return;
    }
    if (!probe_file(survey, first_trace, SOURCE_PEEK_BYTES) ||
        (!named && !first->named && first->stamp == 0 && !first->many_ranks && !first->exported &&
         first->header_rank == UNKNOWN)) {
        probe_file(survey, first_trace, DEEP_PROBE_BYTES);
    }
    for (size_t i = 0; i < family->count && (!named || first->exported); i++) {
        if (family->at[i] != first_trace && !progress_cancelled(survey->progress) &&
            !probe_file(survey, family->at[i], SOURCE_PEEK_BYTES)) {
            probe_file(survey, family->at[i], DEEP_PROBE_BYTES);
        }
    }
}

static void survey_family(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct survey *survey = context;
    const struct group *family = &survey->families.at[index];
    const struct format *format = NULL;
    size_t first_trace = 0;
    for (size_t i = 0; i < family->count && format == NULL; i++) {
        if (progress_cancelled(survey->progress)) {
            return;
        }
        first_trace = family->at[i];
        format = sniff_file(&survey->files->at[first_trace], survey->request->format);
    }
    for (size_t i = 0; i < family->count; i++) {
        survey->files->at[family->at[i]].format = format;
    }
    const struct trace_file *first = &survey->files->at[first_trace];
    if (format == &format_chrome && survey->files->count > 1 &&
        (!first->stream || first->spool != TRACE_FILE_NO_SPOOL)) {
        probe_family(survey, family, first_trace);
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
        } else if (*format != wanted && (*format)->use != FORMAT_COMPANION) {
            *format = NULL;
        }
    }
}

static void pair_companions(struct trace_files *files)
{
    VECTOR(const char *) paths[2] = {{0}};
    struct group indices[2] = {{0}};
    for (size_t i = 0; i < files->count; i++) {
        const struct trace_file *file = &files->at[i];
        bool timed = file->format == &format_chrome && !file->exported;
        if (!file->stream &&
            (timed || (file->format != NULL && file->format->use == FORMAT_COMPANION))) {
            VECTOR_PUSH(&paths[timed], file->path);
            VECTOR_PUSH(&indices[timed], i);
        }
    }
    if (paths[0].count > 0 && paths[1].count > 0) {
        size_t *partners = memory_alloc(paths[0].count, sizeof *partners);
        link_pair_paths(paths[0].at, paths[0].count, paths[1].at, paths[1].count, partners);
        for (size_t i = 0; i < paths[0].count; i++) {
            if (partners[i] != LINK_NO_PARTNER) {
                files->at[indices[1].at[partners[i]]].companion = memory_copy_text(paths[0].at[i]);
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
static void find_companions_beside(struct trace_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        struct trace_file *file = &files->at[i];
        if (file->format == &format_chrome && !file->exported && file->companion == NULL) {
            file->companion = link_find_trace_beside(file->path);
        }
    }
}

struct groups survey_families(const struct trace_files *files)
{
    struct groups families = {0};
    struct map index = {0};
    for (size_t i = 0; i < files->count; i++) {
        const struct trace_file *file = &files->at[i];
        uint64_t key =
            file->named ? map_key(UINT32_MAX, (uint32_t)i) : map_key(file->folder, file->family);
        groups_add(&families, &index, key, i);
    }
    map_free(&index);
    return families;
}

struct groups survey_files(struct trace_files *files, const struct load_request *request,
                           const struct names *keys, const struct progress *progress,
                           struct problems *problems)
{
    struct survey survey = {.files = files,
                            .request = request,
                            .progress = progress,
                            .families = survey_families(files)};
    survey.sources = memory_alloc(files->count, sizeof *survey.sources);
    pool_run(load_threads(request), survey.families.count, survey_family, &survey);
    if (request->format != NULL) {
        keep_format(files, request->format);
    }
    repeats_drop_backups(files, problems);
    pair_companions(files);
    repeats_drop_derived(files, survey.sources, keys, problems);
    if (request->keep_details) {
        find_companions_beside(files);
    }
    for (size_t i = 0; i < files->count; i++) {
        names_free(&survey.sources[i]);
    }
    free(survey.sources);
    return survey.families;
}
