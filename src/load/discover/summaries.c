#include "load/discover/summaries.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define SUMMARY_ENDING ".summary"
#define INDEX_ENDING ".summary-index"

/* A summary is called after the end of its trace's path, and a file's name may have 255 bytes. */
#define MOST_NAME_BYTES 160

/* A run is mostly overwritten whole, and asking a file server about thousands of files is slow. */
#define MOST_TRACES_CHECKED 16

#define REMEDY "; run rankline reduce again"

static void pack_format(struct packer *packer, const struct format **format)
{
    char *name = *format != NULL && !packer->reading ? memory_copy_text((*format)->name) : NULL;
    pack_text(packer, &name);
    *format = name != NULL ? format_named(name) : NULL;
    packer->failed |= name != NULL && *format == NULL;
    free(name);
}

/* All that loading asks of a file once it is in a run. */
static void pack_file(struct packer *packer, struct trace_file *file)
{
    struct locator *locator = &file->locator;
    if (packer->reading) {
        *file = trace_file_new(NULL, &(struct stat){0});
        file->summary = memory_alloc(1, sizeof *file->summary);
    }
    pack_text(packer, &locator->path);
    pack_text(packer, &file->summary->trace_path);
    pack_text(packer, &file->annotations);
    if (locator->path == NULL || file->summary->trace_path == NULL ||
        !text_ends_with(file->summary->trace_path, locator->path)) {
        packer->failed = true;
        return;
    }
    PACK(packer, locator->archive_length, 0, strlen(locator->path));
    locator->member_offset = pack_unsigned(packer, locator->member_offset);
    PACK(packer, file->root_bytes, 0, strlen(locator->path));
    PACK(packer, file->bytes, 0, INT64_MAX);
    file->modified_ns = pack_near(packer, file->modified_ns, 0);
    file->summary->made_from = pack_unsigned(packer, file->summary->made_from);
    pack_format(packer, &file->format);
    pack_place(packer, &file->place);
    PACK(packer, file->hint, 0, HINT_NAMED);
    PACK_IF_KNOWN(packer, file->step);
    PACK(packer, file->worker, 0, UINT32_MAX);
    PACK_IF_KNOWN(packer, file->header_rank);
    file->head_extent.start_ns = pack_near(packer, file->head_extent.start_ns, INT64_MAX);
    PACK_FLAG(packer, file->named);
    PACK_FLAG(packer, file->stream);
    PACK_FLAG(packer, file->many_ranks);
    PACK_FLAG(packer, file->exported);
    PACK_FLAG(packer, file->rank_is_local);
}

/* `folder` holds the index, and ends in a slash unless it is empty. */
static void pack_index(struct packer *packer, struct summary_index *index, const char *folder)
{
    pack_text(packer, &index->node);
    PACK(packer, index->node_count, 1, INT32_MAX);
    PACK(packer, index->node_number, 0, index->node_count - 1);
    pack_text(packer, &index->title);
    pack_text(packer, &index->run_name);
    PACK(packer, index->launch, 0, INT32_MAX);
    pack_text(packer, &index->read_options);
    packer->failed |=
        index->title == NULL || index->run_name == NULL || index->read_options == NULL;
    pack_problems(packer, &index->problems);
    PACK_VECTOR(packer, &index->files);
    for (size_t i = 0; i < index->files.count && !packer->failed; i++) {
        struct trace_file *file = &index->files.at[i];
        pack_file(packer, file);
        char **path = &file->summary->locator.path;
        char *name = packer->reading ? NULL : memory_copy_text(path_base_name(*path));
        pack_text(packer, &name);
        packer->failed |= name == NULL;
        if (packer->reading && name != NULL) {
            *path = text_format("%s%s", folder, name);
        }
        free(name);
    }
}

/* Reads a summary's head into a file, which the caller frees either way. */
static bool read_head(struct packed_file *packed, const struct locator *locator,
                      struct trace_file *file, enum read_result *result, struct error *error)
{
    *file = (struct trace_file){0};
    if (!packed_file_read(packed, locator, error)) {
        return false;
    }
    struct packer *head = packed_file_section(packed, SECTION_HEAD);
    pack_file(head, file);
    PACK(head, *result, 0, READ_PLAIN_LOG);
    head->failed |= *result == READ_UNWANTED || (*result == READ_DONE && file->format == NULL);
    return !head->failed || error_set(error, "%s: is damaged", locator->path);
}

enum read_result summaries_read(struct trace_file *file, struct unpacking how,
                                struct recording *recording, struct error *error)
{
    const struct locator *locator = &file->summary->locator;
    struct packed_file packed = {0};
    struct trace_file stored = {0};
    enum read_result result = READ_FAILED;
    char *failure = NULL;
    bool whole = file->summary->found_version != 0
                     ? read_head(&packed, locator, &stored, &result, error)
                     : error_set(error, "%s: is missing", locator->path);
    if (whole && strcmp(stored.locator.path, file->locator.path) != 0 &&
        strcmp(path_base_name(stored.locator.path), path_base_name(file->locator.path)) != 0) {
        whole = error_set(error, "%s: belongs to another trace", locator->path);
    }
    if (whole) {
        pack_text(&packed.sections[SECTION_HEAD], &failure);
        pack_recording(&packed, recording, how);
        whole = !packed_file_failed(&packed) || error_set(error, "%s: is damaged", locator->path);
    }
    if (!whole) {
        error_format(error, "%s: its summary cannot be used: %s" REMEDY, trace_file_name(file),
                     error->message);
        result = READ_FAILED;
    } else {
        error_format(error, "%s", failure != NULL ? failure : "");
        if (stored.modified_ns < file->modified_ns) {
            problems_note(&recording->problems,
                          "some summaries are older than their traces" REMEDY);
        }
        file->format = stored.format;
        file->bytes = stored.bytes;
        file->modified_ns = stored.modified_ns;
    }
    free(failure);
    trace_file_free(&stored);
    packed_file_free(&packed);
    return result;
}

bool summaries_write(struct trace_file *file, struct file_outcome *outcome, uint64_t *bytes,
                     struct error *error)
{
    struct packed_file packed = {0};
    struct packer *head = packed_file_section(&packed, SECTION_HEAD);
    pack_file(head, file);
    PACK(head, outcome->result, 0, READ_PLAIN_LOG);
    pack_text(head, &outcome->failure);
    pack_recording(&packed, &outcome->recording, (struct unpacking){0});
    const bool written = packed_file_write(&packed, file->summary->locator.path, bytes, error);
    packed_file_free(&packed);
    return written;
}

bool summaries_is_done(const struct trace_file *file, uint64_t *bytes)
{
    struct packed_file packed = {0};
    struct trace_file stored;
    enum read_result result = READ_FAILED;
    struct error error;
    /* What kept a trace from being read may have been mended since. */
    const bool done = read_head(&packed, &file->summary->locator, &stored, &result, &error) &&
                      result != READ_FAILED && !file->stream &&
                      stored.summary->made_from == file->summary->made_from;
    *bytes += done ? packed.stored.length : 0;
    trace_file_free(&stored);
    packed_file_free(&packed);
    return done;
}

static const char *slash_after(const char *folder)
{
    return text_ends_with(folder, "/") ? "" : "/";
}

static void add_safe_name(struct buffer *out, const char *text)
{
    const size_t length = strlen(text);
    text += length > MOST_NAME_BYTES ? length - MOST_NAME_BYTES : 0;
    for (text += strspn(text, "./"); *text != '\0'; text++) {
        buffer_add_char(out, (char)(*text == '/' ? '-' : *text));
    }
}

void summaries_plan(struct summary_index *index, const char *folder)
{
    char *here = getcwd(NULL, 0);
    const char *node = index->node != NULL ? index->node : "";
    /* Another release may recognise more. */
    const uint64_t reader = hash_text(hash_text(0, PACKAGE_VERSION), index->read_options);
    struct map taken = {0};
    for (size_t i = 0; i < index->files.count; i++) {
        struct trace_file *file = &index->files.at[i];
        const char *path = file->locator.path;
        uint64_t key = hash_text(hash_text(0, node), path + file->root_bytes);
        while (map_get(&taken, key) != MAP_ABSENT) {
            key++;
        }
        map_put(&taken, key, i);
        struct buffer name = {0};
        buffer_format(&name, "%s%s", folder, slash_after(folder));
        add_safe_name(&name, path + file->root_bytes);
        buffer_format(&name, ".%08" PRIx32 SUMMARY_ENDING, (uint32_t)key);
        const bool relative = path[0] != '/' && here != NULL;
        const struct trace_summary summary = {
            .locator.path = buffer_take(&name),
            .trace_path = text_format("%s%s%s", relative ? here : "", relative ? "/" : "", path),
            .made_from = hash_mix(reader, trace_file_reading_version(file))};
        file->summary = vector_copy(&summary, sizeof summary);
        char *annotations = file->annotations != NULL ? realpath(file->annotations, NULL) : NULL;
        free(file->annotations);
        file->annotations = annotations;
    }
    map_free(&taken);
    free(here);
}

bool summaries_write_index(struct summary_index *index, const char *folder, uint64_t *bytes,
                           struct error *error)
{
    struct buffer path = {0};
    buffer_format(&path, "%s%s", folder, slash_after(folder));
    add_safe_name(&path, index->node != NULL ? index->node : "run");
    buffer_add_text(&path, INDEX_ENDING);
    struct packed_file packed = {0};
    pack_index(packed_file_section(&packed, SECTION_HEAD), index, NULL);
    const bool written = packed_file_write(&packed, path.bytes, bytes, error);
    packed_file_free(&packed);
    buffer_free(&path);
    return written;
}

void summary_index_free(struct summary_index *index)
{
    free(index->node);
    free(index->title);
    free(index->run_name);
    free(index->read_options);
    problems_free(&index->problems);
    trace_files_free(&index->files);
}

static bool is_index(const struct trace_file *file)
{
    return text_ends_with(file->locator.path, INDEX_ENDING);
}

void summaries_set_aside(struct trace_files *files, struct trace_files *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (is_index(&files->at[i]) || text_ends_with(files->at[i].locator.path, SUMMARY_ENDING)) {
            VECTOR_PUSH(found, files->at[i]);
        } else {
            files->at[kept++] = files->at[i];
        }
    }
    files->count = kept;
}

struct opening {
    const struct trace_files *found;
    const struct load_request *request;
    struct summary_index *joined;
    struct map paths;    /* from a hash of its path to a file that was found */
    bool *listed;        /* for each of those */
    struct map traces;   /* by version: nodes that share a disk list the same */
    struct map workers;  /* each index numbers them anew */
    struct map nodes;    /* the count and number of each node that wrote an index */
    size_t shared_count; /* of the other indexes */
    bool index_lost;
};

/* Takes a trace over, with the file that was found for its summary, or MAP_ABSENT. */
static void add_trace(struct opening *opening, struct trace_file file, size_t origin, size_t found)
{
    struct trace_summary *summary = file.summary;
    const uint64_t version = hash_text(
        hash_mix(hash_mix(file.bytes, (uint64_t)file.modified_ns), file.locator.member_offset),
        summary->trace_path);
    if (found != MAP_ABSENT) {
        opening->listed[found] = true;
        locator_free(&summary->locator);
        summary->locator = locator_copy(&opening->found->at[found].locator);
        summary->found_version = trace_file_version(&opening->found->at[found]);
    }
    if (map_get(&opening->traces, version) != MAP_ABSENT) {
        trace_file_free(&file);
        return;
    }
    map_put(&opening->traces, version, 0);
    file.worker = (name_id)map_number(&opening->workers, map_key((uint32_t)origin, file.worker));
    VECTOR_PUSH(&opening->joined->files, file);
}

static void note_options(struct problems *notes, const char *stored, const char *asked)
{
    if (strcmp(stored, asked) != 0) {
        problems_note(notes, "the summaries were made %s%s, and are used as made%s",
                      stored[0] != '\0' ? "with" : "without rules or options for reading", stored,
                      asked[0] != '\0' ? "; to change it, run rankline reduce again" : "");
    }
}

/* Only a size is evidence, since copying a trace back into place changes its time too. An index
 * does not have the size of an archive. */
static void note_changed_traces(const struct trace_files *files, struct problems *notes)
{
    const size_t count = files->count < MOST_TRACES_CHECKED ? files->count : MOST_TRACES_CHECKED;
    for (size_t i = 0; i < count; i++) {
        const struct trace_file *file = &files->at[i * files->count / count];
        struct stat status;
        if (!file->stream && file->locator.archive_length == 0 &&
            stat(file->summary->trace_path, &status) == 0 && S_ISREG(status.st_mode) &&
            (uint64_t)status.st_size != file->bytes) {
            problems_note(
                notes, "the summaries are out of date: %s has changed since it was reduced" REMEDY,
                file->summary->trace_path);
            return;
        }
    }
}

static void add_index(struct opening *opening, size_t origin)
{
    const struct locator *locator = &opening->found->at[origin].locator;
    struct summary_index *joined = opening->joined;
    struct summary_index index = {0};
    struct packed_file packed = {0};
    struct error error;
    char *folder =
        memory_copy_bytes(locator->path, (size_t)(path_base_name(locator->path) - locator->path));
    bool whole = packed_file_read(&packed, locator, &error);
    if (whole) {
        pack_index(packed_file_section(&packed, SECTION_HEAD), &index, folder);
        whole = !packed_file_failed(&packed) || error_set(&error, "is damaged");
    }
    if (!whole) {
        error_format(&error, "%s, so a summary may be missing unnoticed" REMEDY, error.message);
        trace_file_report(&joined->problems, locator->path, error.message);
        opening->index_lost = true;
    } else {
        /* A path on one node's own disk names another file on each of the others. */
        if (index.node == NULL) {
            note_changed_traces(&index.files, &joined->problems);
        }
        for (size_t i = 0; i < index.files.count; i++) {
            const uint64_t key = hash_text(0, index.files.at[i].summary->locator.path);
            add_trace(opening, index.files.at[i], origin, map_get(&opening->paths, key));
        }
        index.files.count = 0;
        problems_merge(&joined->problems, &index.problems);
        note_options(&joined->problems, index.read_options, opening->request->read_options);
        opening->shared_count += index.node == NULL;
        joined->node_count = (int32_t)quantity_max(joined->node_count, index.node_count);
        map_put(&opening->nodes, map_key((uint32_t)index.node_count, (uint32_t)index.node_number),
                0);
        if (joined->title == NULL) {
            joined->title = memory_copy_text(index.title);
            joined->run_name = memory_copy_text(index.run_name);
            joined->launch = index.launch;
        }
    }
    summary_index_free(&index);
    packed_file_free(&packed);
    free(folder);
}

/* A node may have been done again alone, so only the number of indexes shows that one is missing.
 */
static void report_lost_indexes(struct opening *opening, size_t index_count)
{
    struct summary_index *joined = opening->joined;
    const char *path = opening->request->paths[0];
    if (index_count == 0 && !opening->found->at[0].named) {
        problems_add(&joined->problems, PROBLEM_UNREADABLE_FILE, path, PROBLEM_NO_OFFSET, 1,
                     "its index, run" INDEX_ENDING
                     ", is missing, so a summary may be missing unnoticed" REMEDY);
    } else if (index_count < (size_t)joined->node_count) {
        uint32_t first = 0;
        while (map_get(&opening->nodes, map_key((uint32_t)joined->node_count, first)) !=
               MAP_ABSENT) {
            first++;
        }
        problems_add(&joined->problems, PROBLEM_UNREADABLE_FILE, path, PROBLEM_NO_OFFSET,
                     joined->node_count - (int64_t)index_count,
                     "has the index of only %zu of the %" PRId32 " nodes, and none of node %" PRIu32
                     " (from 0) of the Slurm step" REMEDY,
                     index_count, joined->node_count, first);
    }
    opening->index_lost |= index_count < (size_t)quantity_max(joined->node_count, 1);
}

static void add_unlisted(struct opening *opening)
{
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < opening->found->count; i++) {
        const struct trace_file *found = &opening->found->at[i];
        if (opening->listed[i] || is_index(found)) {
            continue;
        }
        if (!opening->index_lost) {
            first = count++ == 0 ? found->locator.path : first;
            continue;
        }
        struct packed_file packed = {0};
        struct trace_file file;
        enum read_result result = READ_FAILED;
        struct error error;
        if (read_head(&packed, &found->locator, &file, &result, &error)) {
            add_trace(opening, file, opening->found->count, i);
        } else {
            trace_file_report(&opening->joined->problems, found->locator.path, error.message);
            trace_file_free(&file);
        }
        packed_file_free(&packed);
    }
    if (count > 0) {
        problems_note(
            &opening->joined->problems,
            "summaries of traces that the last rankline reduce did not find are left out: "
            "%zu, such as %s",
            count, first);
    }
}

bool summaries_open(const struct trace_files *found, const struct load_request *request,
                    struct summary_index *joined, struct error *error)
{
    const char *path = request->paths[0];
    if (request->pattern != NULL) {
        return error_set(error, "%s: --pattern cannot choose among summaries; use --ranks", path);
    }
    if (request->pp_size != UNKNOWN || request->vpp_size != UNKNOWN) {
        problems_note(
            &joined->problems,
            "--pp-size and --vpp-size are ignored: summaries hold the one run that was reduced");
    }
    struct opening opening = {found, request, joined,
                              .listed = memory_alloc(found->count, sizeof(bool))};
    for (size_t i = 0; i < found->count; i++) {
        map_put(&opening.paths, hash_text(0, found->at[i].locator.path), i);
    }
    size_t index_count = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (is_index(&found->at[i])) {
            add_index(&opening, i);
            index_count++;
        }
    }
    report_lost_indexes(&opening, index_count);
    add_unlisted(&opening);
    trace_files_sort(&joined->files);
    map_free(&opening.paths);
    map_free(&opening.traces);
    map_free(&opening.workers);
    map_free(&opening.nodes);
    free(opening.listed);
    if (opening.shared_count > 1 && request->path_count == 1) {
        return error_set(error, "%s: holds the summaries of %zu runs; give the folder of one", path,
                         opening.shared_count);
    }
    const struct problems *problems = &joined->problems;
    return joined->files.count > 0 ||
           (problems->list.count > 0
                ? error_set(error, "%s: %s", VECTOR_LAST(&problems->list).file,
                            VECTOR_LAST(&problems->list).message)
                : error_set(error, "%s: no node found a trace to reduce", path));
}
