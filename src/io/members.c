#include "io/members.h"

#ifdef HAVE_LIBARCHIVE

#include "base/memory.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAR_MAGIC_OFFSET 257

#define LIBRARY_FUNCTIONS(X)              \
    X(entry_filetype)                     \
    X(entry_hardlink)                     \
    X(entry_pathname)                     \
    X(entry_pathname_utf8)                \
    X(entry_size)                         \
    X(entry_size_is_set)                  \
    X(error_string)                       \
    X(read_data)                          \
    X(read_free)                          \
    X(read_header_position)               \
    X(read_new)                           \
    X(read_next_header)                   \
    X(read_open2)                         \
    X(read_support_format_tar)            \
    X(read_support_format_zip_streamable) \
    X(set_error)

struct library {
#define X(name) __typeof__(archive_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBRARY_FUNCTIONS(X)
#undef X
};

/* libarchive brings libxml2, ICU and the C++ library with it, which would double the time and the
 * memory that every start takes. So it is loaded for the first archive, and then stays. */
static bool load_library(struct library *library)
{
    bool whole = true;
#ifdef LIBARCHIVE_SONAME
    void *handle = dlopen(LIBARCHIVE_SONAME, RTLD_LAZY);
#define X(name)                        \
    whole = whole && handle != NULL && \
            (library->name = (__typeof__(library->name))dlsym(handle, "archive_" #name)) != NULL;
#else
#define X(name) library->name = archive_##name;
#endif
    LIBRARY_FUNCTIONS(X)
#undef X
    return whole;
}

struct members {
    struct library library;
    struct archive *archive;
    int descriptor;
    uint64_t start;
    uint64_t fetched; /* the offset of the first byte that libarchive has not been given */
    char damage[200];
    char block[1 << 16];
};

bool members_have_magic(const char *bytes, size_t length)
{
    return (length >= 4 && memcmp(bytes, "PK\3\4", 4) == 0) ||
           (length >= TAR_MAGIC_OFFSET + 5 && memcmp(bytes + TAR_MAGIC_OFFSET, "ustar", 5) == 0);
}

static la_ssize_t fetch(struct archive *archive, void *context, const void **block)
{
    struct members *members = context;
    const ssize_t length = TEMP_FAILURE_RETRY(
        pread(members->descriptor, members->block, sizeof members->block, (off_t)members->fetched));
    if (length < 0) {
        members->library.set_error(archive, errno, "%s", strerror(errno));
    }
    members->fetched += length > 0 ? (uint64_t)length : 0;
    *block = members->block;
    return length;
}

/* Never past the end, so that an archive that is cut is noticed. */
static la_int64_t skip(struct archive *archive, void *context, la_int64_t bytes)
{
    (void)archive;
    struct members *members = context;
    struct stat status;
    if (fstat(members->descriptor, &status) != 0 ||
        bytes > status.st_size - (off_t)members->fetched) {
        return 0;
    }
    members->fetched += (uint64_t)bytes;
    return bytes;
}

static void note_damage(struct members *members)
{
    const char *cause = members->library.error_string(members->archive);
    cause = cause != NULL ? cause : "no cause is given";
    snprintf(members->damage, sizeof members->damage,
             "the archive is cut, damaged or encrypted (%.*s)", (int)strcspn(cause, "\n"), cause);
}

struct members *members_open(int descriptor, uint64_t offset)
{
    struct members *members = memory_alloc(1, sizeof *members);
    members->descriptor = descriptor;
    members->start = members->fetched = offset;
    if (!load_library(&members->library)) {
        snprintf(members->damage, sizeof members->damage,
                 "archives need libarchive, which could not be loaded (%.120s)", dlerror());
        return members;
    }
    members->archive = members->library.read_new();
    if (members->archive == NULL) {
        memory_exhausted();
    }
    /* No filters, some of which run programs. A zip file's directory is not used: without it, one
     * that is cut can be read, and no two members can share their bytes. */
    members->library.read_support_format_tar(members->archive);
    members->library.read_support_format_zip_streamable(members->archive);
    if (members->library.read_open2(members->archive, members, NULL, fetch, skip, NULL) <
        ARCHIVE_WARN) {
        note_damage(members);
    }
    return members;
}

void members_close(struct members *members)
{
    if (members != NULL && members->archive != NULL) {
        members->library.read_free(members->archive);
    }
    free(members);
}

bool members_next(struct members *members, struct member *member)
{
    if (members_damage(members) != NULL) {
        return false;
    }
    struct archive_entry *entry = NULL;
    const int status = members->library.read_next_header(members->archive, &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
        if (status != ARCHIVE_EOF) {
            note_damage(members);
        }
        return false;
    }
    const char *name = members->library.entry_pathname(entry);
    name = name != NULL ? name : members->library.entry_pathname_utf8(entry);
    *member = (struct member){
        .name = name != NULL ? name : "unnamed",
        .kind = members->library.entry_filetype(entry) == AE_IFREG ? MEMBER_FILE : MEMBER_OTHER,
        .header_offset =
            members->start + (uint64_t)members->library.read_header_position(members->archive),
        .sized = members->library.entry_size_is_set(entry) != 0 &&
                 members->library.entry_size(entry) > 0};
    member->bytes = member->sized ? (uint64_t)members->library.entry_size(entry) : 0;
    if (members->library.entry_filetype(entry) == AE_IFLNK ||
        members->library.entry_hardlink(entry) != NULL) {
        member->kind = MEMBER_LINK;
    }
    return true;
}

size_t members_read(struct members *members, char *bytes, size_t capacity)
{
    size_t length = 0;
    for (la_ssize_t got = 1; got > 0 && length < capacity && members_damage(members) == NULL;) {
        /* A call that fails loses what it had decoded, so none asks for much. */
        const size_t wanted = capacity - length < 4096 ? capacity - length : 4096;
        got = members->library.read_data(members->archive, bytes + length, wanted);
        if (got < 0) {
            note_damage(members);
        }
        length += got > 0 ? (size_t)got : 0;
    }
    return length;
}

uint64_t members_position(const struct members *members)
{
    return members->fetched;
}

const char *members_damage(const struct members *members)
{
    return members->damage[0] != '\0' ? members->damage : NULL;
}

#endif
