/* Nsight Systems' own reports. Their layout is not published, so nsys exports each to SQLite, once,
 * into the user's cache. */
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/path_numbers.h"
#include "io/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CANCEL_POLL_MS 50

/* Of what nsys says, so that the advice after it still fits in an error. */
#define MOST_LINE_BYTES (sizeof(struct error) / 8)

struct conversion {
    const char *name; /* of the report, for messages */
    struct progress *progress;
    char *report; /* its absolute path, which nsys cannot take for an option */
    uint64_t report_bytes;
    uint64_t counted_bytes; /* of those, added to the progress */
    struct buffer cached;   /* the path of its export */
    size_t prefix_length;   /* of that path, shared by the exports of all versions of the report */
    struct buffer line;     /* what nsys is saying */
    struct buffer said;     /* its last whole line that was no progress bar */
};

static bool sniff_report(const struct file_head *head)
{
    /* Other versions may begin otherwise, so for those the name has to do. */
    const char first = head->bytes[strspn(head->bytes, " \t\r\n")];
    return text_starts_with(head->bytes, "NVIDIA Tegra Profiler Report") ||
           ((text_ends_with(head->path, ".nsys-rep") || text_ends_with(head->path, ".qdrep")) &&
            head->length > 0 && first != '{' && first != '[' &&
            format_unread_container(head) == NULL);
}

static void add_quoted(struct buffer *command, const char *word)
{
    const bool plain =
        word[strspn(word,
                    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./@:,=")] ==
        '\0';
    buffer_format(command, " %s%s", plain ? "" : "'", word[0] == '-' ? "./" : "");
    for (; *word != '\0'; word++) {
        buffer_add(command, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    }
    buffer_add_text(command, plain ? "" : "'");
}

/* Is false, with the command that makes the export beside the report, where it will be found. */
static bool fail_with_command(const char *name, const char *why, const char *report,
                              struct error *error)
{
    const char *dot = strrchr(path_base_name(report), '.');
    struct buffer output = {0};
    struct buffer words = {0};
    buffer_format(&output, "%.*s.sqlite",
                  (int)(dot != NULL ? (size_t)(dot - report) : strlen(report)), report);
    add_quoted(&words, output.bytes);
    add_quoted(&words, report);
    error_format(error,
                 "%s: an Nsight Systems report, which only nsys can read, and %s; export it with: "
                 "nsys export --type sqlite --include-json true --force-overwrite true --output%s",
                 name, why, words.bytes);
    buffer_free(&output);
    buffer_free(&words);
    return false;
}

/* Only the user may enter the folder, since an export holds the job's environment. */
static bool choose_cached_path(struct conversion *conversion, const struct stat *status)
{
    const char *cache = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    struct buffer *path = &conversion->cached;
    if (cache != NULL && cache[0] == '/') {
        buffer_add_text(path, cache);
    } else if (home != NULL && home[0] == '/') {
        buffer_format(path, "%s/.cache", home);
    } else {
        return false;
    }
    mkdir(path->bytes, 0700);
    buffer_add_text(path, "/" PACKAGE_NAME);
    if (mkdir(path->bytes, 0700) != 0 && errno != EEXIST) {
        return false;
    }
    const uint64_t which = hash_bytes(0, conversion->report, strlen(conversion->report));
    buffer_format(path, "/nsys-%016" PRIx64 "-", which);
    conversion->prefix_length = path->length;
    const uint64_t modified =
        hash_mix(hash_mix(0, (uint64_t)status->st_mtim.tv_sec), (uint64_t)status->st_mtim.tv_nsec);
    buffer_format(path, "%016" PRIx64 ".sqlite", hash_mix(modified, conversion->report_bytes));
    return true;
}

static void remove_older_exports(const struct conversion *conversion)
{
    struct buffer pattern = {0};
    buffer_format(&pattern, "%.*s*.sqlite", (int)conversion->prefix_length,
                  conversion->cached.bytes);
    glob_t older = {0};
    glob(pattern.bytes, GLOB_NOESCAPE, NULL, &older);
    for (size_t i = 0; i < older.gl_pathc; i++) {
        if (strncmp(older.gl_pathv[i], pattern.bytes, conversion->prefix_length) == 0 &&
            strcmp(older.gl_pathv[i], conversion->cached.bytes) != 0) {
            unlink(older.gl_pathv[i]);
        }
    }
    globfree(&older);
    buffer_free(&pattern);
}

/* nsys draws a bar such as "[===42%    ]", which becomes that share of the report's bytes. */
static void hear(struct conversion *conversion, char byte)
{
    struct buffer *line = &conversion->line;
    if (byte == '%') {
        size_t digits = line->length;
        while (digits > 0 && line->bytes[digits - 1] >= '0' && line->bytes[digits - 1] <= '9') {
            digits--;
        }
        const uint64_t percent = strtoul(buffer_text(line) + digits, NULL, 10);
        const uint64_t bytes = percent <= 100 ? conversion->report_bytes / 100 * percent : 0;
        if (bytes > conversion->counted_bytes) {
            progress_add_bytes(conversion->progress, bytes - conversion->counted_bytes);
            conversion->counted_bytes = bytes;
        }
    }
    if (byte != '\n' && byte != '\r') {
        buffer_add(line, &byte, line->length < MOST_LINE_BYTES ? 1 : 0);
        return;
    }
    if (line->length > 0 && strchr(line->bytes, '%') == NULL) {
        buffer_cut(&conversion->said, 0);
        buffer_add_text(&conversion->said, line->bytes);
    }
    buffer_cut(line, 0);
}

/* Returns an errno. The thread that calls may have all signals blocked, and we ignore some. */
static int start_nsys(pid_t *child, const char *const *words, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const int cause =
        posix_spawnp(child, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

enum export_result { EXPORT_MADE, EXPORT_FAILED, EXPORT_NO_NSYS };

static enum export_result run_nsys(struct conversion *conversion, const char *output,
                                   bool with_payloads)
{
    const char *words[] = {
        "nsys",     "export", "--type",         "sqlite", "--force-overwrite", "true",
        "--output", output,   "--include-json", "true",   conversion->report,  NULL};
    if (!with_payloads) {
        memmove(&words[8], &words[10], 2 * sizeof *words);
    }
    int ends[2];
    pid_t child = 0;
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return EXPORT_FAILED;
    }
    const bool started = start_nsys(&child, words, ends[1]) == 0;
    close(ends[1]);
    for (ssize_t length = 1; started && length > 0;) {
        char bytes[4096];
        if (progress_cancelled(conversion->progress)) {
            kill(child, SIGKILL);
            break;
        }
        if (poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, CANCEL_POLL_MS) > 0) {
            length = TEMP_FAILURE_RETRY(read(ends[0], bytes, sizeof bytes));
            for (ssize_t i = 0; i < length; i++) {
                hear(conversion, bytes[i]);
            }
        }
    }
    hear(conversion, '\n');
    close(ends[0]);
    int status = 0;
    if (!started) {
        return EXPORT_NO_NSYS;
    }
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0 ? EXPORT_MADE
                                                                                  : EXPORT_FAILED;
}

static bool make_export(struct conversion *conversion, struct error *error)
{
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    struct buffer partial = {0};
    buffer_format(&partial, "%s.%s-%ld-%p.part", conversion->cached.bytes, host, (long)getpid(),
                  (void *)conversion);
    const pid_t cleaner = temporary_start_cleaner(partial.bytes);
    enum export_result result = run_nsys(conversion, partial.bytes, true);
    /* Older versions cannot export NCCL's payloads, and refuse the option. */
    if (result == EXPORT_FAILED && !progress_cancelled(conversion->progress)) {
        result = run_nsys(conversion, partial.bytes, false);
    }
    const bool made = result == EXPORT_MADE && chmod(partial.bytes, 0600) == 0 &&
                      rename(partial.bytes, conversion->cached.bytes) == 0;
    unlink(partial.bytes);
    temporary_stop_cleaner(cleaner);
    buffer_free(&partial);
    if (made) {
        remove_older_exports(conversion);
        return true;
    }
    struct error why;
    error_format(&why, "its export failed (%s)",
                 conversion->said.length > 0 ? conversion->said.bytes : "nsys gave no cause");
    return fail_with_command(conversion->name,
                             result == EXPORT_NO_NSYS ? "nsys is not on the PATH" : why.message,
                             conversion->name, error);
}

/* The export, under the report's name. `problems` may be NULL. */
static struct source *open_export(struct source *source, struct problems *problems,
                                  struct error *error)
{
    const struct locator *locator = source_locator(source);
    struct conversion conversion = {.name = source_name(source),
                                    .progress = source_progress(source)};
    struct stat status;
    struct source *export = NULL;
    if (locator == NULL || locator->copy != NULL || strcmp(locator->path, "-") == 0 ||
        !source_is_seekable(source, &conversion.report_bytes)) {
        fail_with_command(conversion.name, "only as a plain file", "REPORT.nsys-rep", error);
    } else if ((conversion.report = realpath(locator->path, NULL)) == NULL ||
               stat(conversion.report, &status) != 0) {
        error_from_errno(error, conversion.name);
    } else if (!choose_cached_path(&conversion, &status)) {
        fail_with_command(conversion.name, "there is no cache folder (see XDG_CACHE_HOME)",
                          conversion.name, error);
    } else if (access(conversion.cached.bytes, R_OK) == 0 || make_export(&conversion, error)) {
        export = source_open(conversion.cached.bytes, conversion.name, conversion.progress, error);
    }
    uint64_t bytes = 0;
    if (export != NULL && conversion.progress != NULL && source_is_seekable(export, &bytes)) {
        progress_add_bytes(conversion.progress, conversion.report_bytes - conversion.counted_bytes);
        conversion.progress->bytes_total += bytes;
    }
    if (export != NULL && problems != NULL) {
        problems_note(problems,
                      "Nsight reports are read through nsys export, whose files are kept in %.*s",
                      (int)(path_base_name(conversion.cached.bytes) - conversion.cached.bytes),
                      conversion.cached.bytes);
    }
    free(conversion.report);
    buffer_free(&conversion.cached);
    buffer_free(&conversion.line);
    buffer_free(&conversion.said);
    return export;
}

static bool read_report(struct source *source, const struct read_options *options,
                        struct recording *recording, struct error *error)
{
    struct source *export = open_export(source, &recording->problems, error);
    const bool read = export != NULL && format_nsight.read(export, options, recording, error);
    source_close(export);
    return read;
}

static bool fetch_from_report(struct source *source, const struct record_request *request,
                              struct error *error)
{
    if (format_nsight.fetch == NULL) {
        return true;
    }
    struct source *export = open_export(source, NULL, error);
    const bool fetched = export != NULL && format_nsight.fetch(export, request, error);
    source_close(export);
    return fetched;
}

const struct format format_nsys_report = {
    .name = "nsys-report",
    .description = "Nsight Systems report, exported by nsys",
    .use = FORMAT_TIMED,
    .sniff = sniff_report,
    .read = read_report,
    .fetch = fetch_from_report,
    .converts_to = &format_nsight,
    .many_ranks = true,
};
