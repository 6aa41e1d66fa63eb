#include "io/temporary.h"

#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder != NULL && folder[0] != '\0' ? folder : "/tmp";
}

int temporary_open(void)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/rankline-XXXXXX", temporary_folder());
    int descriptor = mkostemp(path.bytes, O_CLOEXEC);
    int cause = errno;
    if (descriptor >= 0) {
        unlink(path.bytes);
    }
    buffer_free(&path);
    errno = cause;
    return descriptor;
}

bool temporary_failed(const char *file, struct error *error)
{
    error_from_errno(error, temporary_folder());
    return error_set(error, "%s: cannot keep a copy in %s; set TMPDIR to a folder with room", file,
                     error->message);
}
