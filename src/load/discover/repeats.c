#include "load/discover/repeats.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

struct dropped {
    size_t count;
    const char *first;
};

static void drop(struct trace_file *file, struct dropped *dropped)
{
    file->format = NULL;
    file->named = false;
    dropped->first = dropped->count++ == 0 ? file->path : dropped->first;
}

static void note_dropped(struct dropped dropped, const char *how, struct problems *problems)
{
    if (dropped.count == 1) {
        problems_note(problems, "%s is left out: it was %s from the traces beside it",
                      dropped.first, how);
    } else if (dropped.count > 1) {
        problems_note(problems,
                      "%s and %zu more are left out: they were %s from the traces beside them",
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

static size_t length_without_gz(const char *path)
{
    return strlen(path) - (text_ends_with(path, ".gz") ? strlen(".gz") : 0);
}

void repeats_drop_backups(struct trace_files *files, struct problems *problems)
{
    struct names paths = {0}; /* filled for the first backup, since most folders have none */
    struct buffer original = {0};
    struct dropped dropped = {0};
    for (size_t i = 0; i < files->count; i++) {
        struct trace_file *file = &files->at[i];
        if (file->named || file->format == NULL || file->format == &format_time_marks ||
            !unmark_backup(file->path, &original)) {
            continue;
        }
        for (size_t j = names_count(&paths) > 1 ? files->count : 0; j < files->count; j++) {
            if (files->at[j].bytes > 0) {
                names_intern(&paths, files->at[j].path, length_without_gz(files->at[j].path));
            }
        }
        if (names_find(&paths, original.bytes, length_without_gz(original.bytes), &(name_id){0})) {
            drop(file, &dropped);
        }
    }
    note_dropped(dropped, "copied", problems);
    buffer_free(&original);
    names_free(&paths);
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

void repeats_drop_derived(struct trace_files *files, const struct names *sources,
                          const struct names *keys, struct problems *problems)
{
    struct originals originals = {0};
    struct map joined_folders = {0};
    bool any_derived = false;
    for (size_t i = 0; i < files->count; i++) {
        any_derived = any_derived || files->at[i].exported || files->at[i].format == &format_linked;
    }
    for (size_t i = 0; i < files->count && any_derived; i++) {
        const struct trace_file *file = &files->at[i];
        const char *folder = file->named ? "" : names_text(keys, file->folder);
        if (file->format != NULL && !file->exported) {
            names_intern_text(&originals.paths, original_key(&originals, folder, strlen(folder),
                                                             path_base_name(file->path)));
        }
        if (file->companion != NULL) {
            map_put(&joined_folders, file->folder, i);
        }
    }
    struct dropped dropped = {0};
    for (size_t i = 0; i < files->count && any_derived; i++) {
        struct trace_file *file = &files->at[i];
        const char *folder = file->named ? "" : names_text(keys, file->folder);
        if (file->format == &format_linked ? map_get(&joined_folders, file->folder) != MAP_ABSENT
                                           : repeats_sources(&originals, folder, &sources[i])) {
            drop(file, &dropped);
        }
    }
    note_dropped(dropped, "made", problems);
    names_free(&originals.paths);
    buffer_free(&originals.key);
    map_free(&joined_folders);
}
