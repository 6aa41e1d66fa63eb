#include "io/temporary.h"

#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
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

/* A signal handler would miss SIGKILL, which is how the kernel ends a program that is out of
 * memory. */
pid_t temporary_start_cleaner(const char *path)
{
    const pid_t parent = getpid();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const pid_t cleaner = fork();
    if (cleaner == 0) {
        prctl(PR_SET_PDEATHSIG, SIGHUP);
        while (getppid() == parent) {
            sigwaitinfo(&all, NULL);
        }
        unlink(path);
        kill(getpid(), SIGKILL);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cleaner;
}

void temporary_stop_cleaner(pid_t cleaner)
{
    if (cleaner > 0) {
        kill(cleaner, SIGKILL);
        waitpid(cleaner, NULL, 0);
    }
}
