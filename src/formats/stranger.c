#include "formats/stranger.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

static const struct {
    size_t offset;
    const char *magic;
    const char *what;
} signs[] = {
    {0, "\x28\xb5\x2f\xfd", "is compressed with zstd; pipe it in through zstdcat"},
    {0, "\3757zXZ", "is compressed with xz; pipe it in through xzcat"},
    {0, "BZh", "is compressed with bzip2; pipe it in through bzcat"},
    {0, "\x1f\x8b", "is gzipped twice; pipe it in through zcat"},
    {0, "PK\3\4", "is a zip archive; unpack it first"},
    {257, "ustar", "is a tar archive; unpack it first"},
    {0, "version https://git-lfs", "is a Git LFS pointer; fetch the file with git lfs pull"},
    {0, "<", "is HTML or XML, as a failed download leaves"},
};

static const char *find_sign(const struct file_head *head)
{
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (signs[i].offset < head->length &&
            text_starts_with(head->bytes + signs[i].offset, signs[i].magic)) {
            return signs[i].what;
        }
    }
    return NULL;
}

/* The number of the first line from which on it is a trace, as after a banner or a comment, or 0.
 * Only the first line that could begin JSON is tried. */
static size_t find_late_start(const struct file_head *head)
{
    size_t line = 2;
    for (const char *at = head->bytes; (at = strchr(at, '\n')) != NULL; line++) {
        at++;
        if (*at == '{' || *at == '[') {
            const struct file_head rest = {at, head->length - (size_t)(at - head->bytes), ""};
            return format_sniff(&rest) != NULL ? line : 0;
        }
    }
    return 0;
}

bool stranger_explain(const struct file_head *head, const char *name, struct error *error)
{
    const char *what = find_sign(head);
    if (what != NULL) {
        return error_set(error, "%s: is not a trace: it %s", name, what);
    }
    size_t line = find_late_start(head);
    if (line > 0) {
        return error_set(error,
                         "%s: has other text before the trace, which begins on line %zu; pipe it "
                         "in through tail -n +%zu",
                         name, line, line);
    }
    return error_set(error,
                     "%s: is not a trace in any format that rankline reads (see "
                     "rankline-formats(5), or name one with --input-format)",
                     name);
}
