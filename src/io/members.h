/* The members of a tar or zip archive, read in order from any member's header on. Nothing is
 * unpacked: their names are only text. Only with HAVE_LIBARCHIVE. */
#ifndef RANKLINE_IO_MEMBERS_H
#define RANKLINE_IO_MEMBERS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum member_kind { MEMBER_FILE, MEMBER_LINK, MEMBER_OTHER };

struct member {
    const char *name; /* untrusted; valid until the next member */
    enum member_kind kind;
    uint64_t header_offset;
    bool sized; /* a zip file written to a pipe tells its sizes only afterwards */
    uint64_t bytes;
};

struct members;

/* Whether a file that begins with these bytes is an archive that can be read. */
bool members_have_magic(const char *bytes, size_t length);

/* Over a descriptor that outlives it. */
struct members *members_open(int descriptor, uint64_t offset);
void members_close(struct members *members);

/* False at the end, or at damage. */
bool members_next(struct members *members, struct member *member);

/* Up to `capacity` bytes of the current member, and fewer only at its end or at damage. */
size_t members_read(struct members *members, char *bytes, size_t capacity);

/* How far into the file it has read. */
uint64_t members_position(const struct members *members);

/* What went wrong, or NULL. */
const char *members_damage(const struct members *members);

#endif
