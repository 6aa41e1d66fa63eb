/* An output file appears whole or leaves nothing, on file systems with and without O_TMPFILE. */
#include "support/unit.h"

#include "base/memory.h"
#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ENDING_COMMIT = -1, ENDING_ABANDON = -2, ENDING_NO_MEMORY = -3 };

static bool is_network_file_system;

/* Takes the place of the C library's. */
int open(const char *path, int flags, ...) // NOLINT(readability-inconsistent-declaration-*)
{
    if (is_network_file_system && (flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, 0600);
}

static _Noreturn void write_and_end(const char *folder, int ending)
{
    struct output output;
    struct error error;
    if (setpgid(0, 0) != 0 || chdir(folder) != 0 ||
        !output_open(&output, "out.json", NULL, 0, &error)) {
        _exit(2);
    }
    fputs("half", output.stream);
    fflush(output.stream);
    if (ending == ENDING_COMMIT) {
        output_commit(&output, &error);
    } else if (ending == ENDING_ABANDON) {
        output_abandon(&output);
    } else if (ending == ENDING_NO_MEMORY) {
        memory_exhausted();
    } else {
        /* A terminal signals the whole group; the kernel kills one process. */
        signal(ending, SIG_DFL);
        kill(ending == SIGKILL ? getpid() : 0, ending);
    }
    _exit(0);
}

static size_t files_left(int ending)
{
    char folder[] = "/tmp/rankline-output-XXXXXX";
    int alive[2];
    assert_non_null(mkdtemp(folder));
    assert_int_equal(pipe(alive), 0);
    const pid_t writer = fork();
    if (writer == 0) {
        write_and_end(folder, ending);
    }
    /* The pipe ends once the writer and whatever it started are gone. */
    close(alive[1]);
    assert_int_equal(read(alive[0], &(char){0}, 1), 0);
    close(alive[0]);
    int status = 0;
    waitpid(writer, &status, 0);
    assert_int_equal(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
                     ending > 0 ? ending : ending == ENDING_NO_MEMORY);
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/*[a-z]", folder);
    glob_t found = {0};
    glob(pattern, GLOB_PERIOD, NULL, &found);
    const size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++) {
        unlink(found.gl_pathv[i]);
    }
    globfree(&found);
    assert_int_equal(rmdir(folder), 0);
    return count;
}

TEST(only_a_commit_leaves_a_file)
{
    const int endings[] = {ENDING_COMMIT, ENDING_ABANDON, ENDING_NO_MEMORY, SIGINT,
                           SIGTERM,       SIGHUP,         SIGKILL};
    for (int network = 0; network < 2; network++) {
        is_network_file_system = network;
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            assert_int_equal(files_left(endings[i]), endings[i] == ENDING_COMMIT);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_commit_leaves_a_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
