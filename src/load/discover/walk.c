#include "load/discover/walk.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "load/discover/naming.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct pending {
    char *path;
    size_t root_bytes;
    bool named;
};

struct queue {
    VECTOR_FIELDS(struct pending);
    size_t next;
};

struct walker {
    const struct load_request *request;
    struct walk *walk;
    struct problems *problems;
    struct regex_match *match;
    struct names seen; /* device and inode of each file and folder */
    struct queue folders;
    /* Links wait until no folder is left, so that whatever has a path of its own is known by it. */
    struct queue links;
    size_t entry_count;
};

static void report_errno(struct walker *walker, const char *path)
{
    problems_add(walker->problems, PROBLEM_UNREADABLE_FILE, path, PROBLEM_NO_OFFSET, 1, "%s",
                 strerror(errno));
}

static bool is_new(struct walker *walker, const struct stat *status)
{
    const uint64_t key[] = {status->st_dev, status->st_ino};
    size_t before = names_count(&walker->seen);
    return names_intern(&walker->seen, (const char *)key, sizeof key) == before;
}

static bool is_wanted(struct walker *walker, struct pending entry, const struct stat *status)
{
    if (entry.named) {
        return true;
    }
    if (!S_ISREG(status->st_mode)) {
        return false;
    }
    const struct regex *pattern = walker->request->pattern;
    if (pattern != NULL && !naming_search(pattern, entry.path, entry.root_bytes, walker->match)) {
        walker->walk->unmatched_count++;
        return false;
    }
    return true;
}

/* Takes the entry's path. A hard link is a file of its own: copies are often made that way. */
static void visit(struct walker *walker, struct pending entry, const struct stat *status,
                  bool may_repeat)
{
    if (S_ISDIR(status->st_mode)) {
        if (is_new(walker, status)) {
            VECTOR_PUSH(&walker->folders, entry);
            return;
        }
    } else if (is_wanted(walker, entry, status) && (is_new(walker, status) || !may_repeat)) {
        struct trace_file file = trace_file_new(entry.path, status);
        file.root_bytes = entry.root_bytes;
        file.named = entry.named;
        VECTOR_PUSH(&walker->walk->files, file);
        return;
    }
    free(entry.path);
}

static int compare_pending(const void *a, const void *b)
{
    return text_compare_natural(((const struct pending *)a)->path,
                                ((const struct pending *)b)->path);
}

static void list_folder(struct walker *walker, struct pending folder)
{
    DIR *listing = opendir(folder.path);
    if (listing == NULL) {
        report_errno(walker, folder.path);
        return;
    }
    walker->walk->folder_count++;
    const char *slash = text_ends_with(folder.path, "/") ? "" : "/";
    if (folder.named && walker->request->path_count == 1) {
        folder.root_bytes = strlen(folder.path) + strlen(slash);
    }
    size_t first_link = walker->links.count;
    for (const struct dirent *found = readdir(listing); found != NULL; found = readdir(listing)) {
        if (found->d_name[0] == '.') {
            continue;
        }
        walker->entry_count++;
        struct buffer path = {0};
        buffer_format(&path, "%s%s%s", folder.path, slash, found->d_name);
        struct pending entry = {buffer_take(&path), folder.root_bytes, false};
        struct stat status;
        if (fstatat(dirfd(listing), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            report_errno(walker, entry.path);
            free(entry.path);
        } else if (S_ISLNK(status.st_mode)) {
            VECTOR_PUSH(&walker->links, entry);
        } else {
            visit(walker, entry, &status, status.st_nlink == 1 && walker->request->path_count > 1);
        }
    }
    closedir(listing);
    if (walker->links.count > first_link) {
        vector_sort(walker->links.at + first_link, walker->links.count - first_link,
                    sizeof *walker->links.at, compare_pending);
    }
}

static void follow(struct walker *walker, struct pending entry)
{
    struct stat status;
    bool standard = entry.named && strcmp(entry.path, "-") == 0;
    if ((standard ? fstat(STDIN_FILENO, &status) : stat(entry.path, &status)) != 0) {
        report_errno(walker, entry.path);
        free(entry.path);
    } else if (standard && (isatty(STDIN_FILENO) || S_ISDIR(status.st_mode))) {
        problems_add(walker->problems, PROBLEM_UNREADABLE_FILE, "standard input", PROBLEM_NO_OFFSET,
                     1, "no trace is piped in");
        free(entry.path);
    } else {
        visit(walker, entry, &status, true);
    }
}

/* Where the last `count` parts of a path begin. */
static size_t last_parts(const char *path, int count)
{
    size_t at = strlen(path);
    while (count-- > 0) {
        while (at > 0 && path[at - 1] == '/') {
            at--;
        }
        while (at > 0 && path[at - 1] != '/') {
            at--;
        }
    }
    return at;
}

static void free_queue(struct queue *queue)
{
    for (size_t i = queue->next; i < queue->count; i++) {
        free(queue->at[i].path);
    }
    VECTOR_FREE(queue);
}

static bool walk_queues(struct walker *walker, const struct progress *progress, struct error *error)
{
    for (;;) {
        if (progress_cancelled(progress)) {
            return error_set(error, "cancelled");
        }
        if (walker->entry_count > WALK_MOST_ENTRIES) {
            return error_set(error, "%s: holds over %s files; name the folder of the traces",
                             walker->request->paths[0], quantity_count(WALK_MOST_ENTRIES).text);
        }
        if (walker->folders.next < walker->folders.count) {
            struct pending folder = walker->folders.at[walker->folders.next++];
            list_folder(walker, folder);
            free(folder.path);
        } else if (walker->links.next < walker->links.count) {
            follow(walker, walker->links.at[walker->links.next++]);
        } else {
            return true;
        }
    }
}

bool walk_paths(const struct load_request *request, struct progress *progress, struct walk *walk,
                struct problems *problems, struct error *error)
{
    struct walker walker = {
        .request = request, .walk = walk, .problems = problems, .match = regex_match_new()};
    for (size_t i = 0; i < request->path_count; i++) {
        /* Several paths may differ only in their folders, as iteration_10/rank0/trace.json does. */
        const char *path = request->paths[i];
        size_t root_bytes = last_parts(path, request->path_count > 1 ? 3 : 1);
        follow(&walker, (struct pending){memory_copy_text(path), root_bytes, true});
    }
    bool walked = walk_queues(&walker, progress, error);
    trace_files_sort(&walk->files);
    free_queue(&walker.folders);
    free_queue(&walker.links);
    names_free(&walker.seen);
    regex_match_free(walker.match);
    return walked;
}

bool walk_is_archive_name(const char *path)
{
    static const char *const endings[] = {".zip", ".tar", ".tgz", ".tzst"};
    const size_t length = source_plain_length(path);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const size_t ending = strlen(endings[i]);
        if (length >= ending && strncasecmp(path + length - ending, endings[i], ending) == 0) {
            return true;
        }
    }
    return false;
}

#ifdef HAVE_LIBARCHIVE

struct archive_walk {
    struct walker *walker;
    struct trace_file *archive;
    size_t root_bytes;
    size_t link_count;
};

/* As in a folder; but ".." hides nothing, since it leads nowhere. Nor does ".cache": PyTorch writes
 * its dumps below it, and tar keeps the whole path that it was given. */
static bool is_hidden(const char *name)
{
    for (const char *dot = name; (dot = strchr(dot, '.')) != NULL; dot++) {
        if ((dot == name || dot[-1] == '/') && dot[strspn(dot, ".")] != '/' &&
            !text_starts_with(dot, ".cache/")) {
            return true;
        }
    }
    return false;
}

static bool take_member(void *context, const struct member *member)
{
    struct archive_walk *inside = context;
    struct walker *walker = inside->walker;
    const struct locator *archive = &inside->archive->locator;
    const char *name = member->name;
    while (name[0] == '/' || text_starts_with(name, "./")) {
        name++;
    }
    inside->link_count += member->kind == MEMBER_LINK && !is_hidden(name);
    struct buffer path = {0};
    buffer_format(&path, "%s/%.*s", archive->path, WALK_MOST_NAME_BYTES, name);
    const struct stat status = {.st_mode = S_IFREG, .st_size = (off_t)member->bytes};
    walker->entry_count += 1 + path.length / WALK_BYTES_PER_ENTRY;
    if (member->kind == MEMBER_FILE && !is_hidden(name) &&
        is_wanted(walker, (struct pending){path.bytes, inside->root_bytes, false}, &status)) {
        struct trace_file file = trace_file_new(buffer_take(&path), &status);
        const struct locator shared = locator_copy(&(struct locator){.copy = archive->copy});
        file.locator = (struct locator){.path = file.locator.path,
                                        .copy = shared.copy,
                                        .archive_length = strlen(archive->path),
                                        .member_offset = member->header_offset};
        file.root_bytes = inside->root_bytes;
        file.modified_ns = inside->archive->modified_ns;
        VECTOR_PUSH(&walker->walk->files, file);
    }
    buffer_free(&path);
    return walker->entry_count <= WALK_MOST_ENTRIES;
}

static bool is_archive(const struct trace_file *file)
{
    struct file_head head;
    struct error error;
    struct source *source =
        trace_file_can_reopen(file) ? trace_file_open(file, NULL, &head, &error) : NULL;
    const bool found = source != NULL && members_have_magic(head.bytes, head.length);
    source_close(source);
    return found;
}

static void list_archive(struct walker *walker, struct trace_file *archive,
                         struct progress *progress)
{
    const char *name = trace_file_name(archive);
    const bool is_root = archive->named && walker->request->path_count == 1;
    struct archive_walk inside = {
        walker, archive, is_root ? strlen(archive->locator.path) + 1 : archive->root_bytes, 0};
    struct error damage;
    if (!locator_list_members(&archive->locator, progress, take_member, &inside, &damage)) {
        trace_file_report(walker->problems, name, damage.message);
    } else if (damage.message[0] != '\0') {
        problems_add(walker->problems, PROBLEM_TRUNCATED_FILE, name, PROBLEM_NO_OFFSET, 1, "%s",
                     damage.message);
    } else if (walker->entry_count > WALK_MOST_ENTRIES) {
        problems_add(
            walker->problems, PROBLEM_OVER_LIMIT, name, PROBLEM_NO_OFFSET, 1,
            "its members past the limit of a search are left out; unpack the folder of the traces");
    }
    if (inside.link_count > 0) {
        problems_note(walker->problems,
                      "%s: links in an archive are not followed, and it has %zu; tar -h "
                      "--hard-dereference stores their files",
                      name, inside.link_count);
    }
    walker->walk->folder_count++;
}

void walk_archives(const struct load_request *request, bool all, struct progress *progress,
                   struct walk *walk, struct problems *problems)
{
    struct walker walker = {
        .request = request, .walk = walk, .problems = problems, .match = regex_match_new()};
    struct trace_files found = walk->files;
    struct trace_files opened = {0};
    walk->files = (struct trace_files){0};
    for (size_t i = 0; i < found.count; i++) {
        struct trace_file *file = &found.at[i];
        const bool called_so = walk_is_archive_name(file->locator.path);
        /* A path given alone may be called anything; among thousands, not each is looked into. */
        const bool wanted = called_so ? all || file->named : file->named && found.count == 1;
        if (wanted && !progress_cancelled(progress) && is_archive(file)) {
            list_archive(&walker, file, progress);
            VECTOR_PUSH(&opened, *file);
        } else {
            walk->closed_archives += called_so && !wanted;
            VECTOR_PUSH(&walk->files, *file);
        }
    }
    trace_files_sort(&walk->files);
    VECTOR_FREE(&found);
    trace_files_free(&opened);
    regex_match_free(walker.match);
}

#else

void walk_archives(const struct load_request *request, bool all, struct progress *progress,
                   struct walk *walk, struct problems *problems)
{
    (void)request;
    (void)all;
    (void)progress;
    (void)walk;
    (void)problems;
}

#endif
