/* Lists of paths, for the commands that write files. */
#include "base/memory.h"
#include "load/discover/walk.h"

void texts_free(struct texts *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        free(paths->at[i]);
    }
    VECTOR_FREE(paths);
}

void run_add_paths(const struct run *run, struct texts *paths)
{
    for (size_t i = 0; i < run->files->count; i++) {
        const struct trace_file *file = &run->files->at[i];
        VECTOR_PUSH(paths, memory_copy_text(file->path));
        if (file->companion != NULL) {
            VECTOR_PUSH(paths, memory_copy_text(file->companion));
        }
    }
}

bool load_list_files(const struct load_request *request, struct texts *paths,
                     struct problems *problems, struct error *error)
{
    struct walk walk = {0};
    bool walked = walk_paths(request, NULL, &walk, problems, error);
    for (size_t i = 0; i < walk.files.count; i++) {
        VECTOR_PUSH(paths, memory_copy_text(walk.files.at[i].path));
    }
    if (walked && walk.files.count == 0 && problems->list.count > 0) {
        walked =
            error_set(error, "%s: %s", problems->list.at[0].file, problems->list.at[0].message);
    }
    trace_files_free(&walk.files);
    return walked;
}
