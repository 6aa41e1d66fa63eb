#include "base/machine.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/pool.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define NO_LIMIT UINT64_MAX

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The rest of the first line of a file that holds `sign`, to be freed; NULL if there is none. */
static char *read_after(const char *path, const char *sign)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return NULL;
    }
    char line[4096];
    const char *found = NULL;
    while (found == NULL && fgets(line, sizeof line, file) != NULL) {
        found = strstr(line, sign);
    }
    fclose(file);
    if (found == NULL) {
        return NULL;
    }
    found += strlen(sign);
    return memory_copy_bytes(found, strcspn(found, "\n"));
}

/* The positive number after `sign` in a file. "max", -1 and a missing file all mean no limit. */
static uint64_t read_limit(const char *folder, const char *name, const char *sign)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/%s", folder, name);
    char *text = read_after(buffer_text(&path), sign);
    const long long limit = text != NULL ? strtoll(text, NULL, 10) : 0;
    free(text);
    buffer_free(&path);
    return limit > 0 ? (uint64_t)limit : NO_LIMIT;
}

static uint64_t threads_of_quota(uint64_t quota_us, uint64_t period_us)
{
    return quota_us == NO_LIMIT || period_us == NO_LIMIT ? NO_LIMIT
                                                         : (quota_us + period_us - 1) / period_us;
}

static uint64_t thread_limit(const char *folder)
{
    return lesser(
        threads_of_quota(read_limit(folder, "cpu.max", ""), read_limit(folder, "cpu.max", " ")),
        threads_of_quota(read_limit(folder, "cpu.cfs_quota_us", ""),
                         read_limit(folder, "cpu.cfs_period_us", "")));
}

static uint64_t byte_limit(const char *folder)
{
    return lesser(
        lesser(read_limit(folder, "memory.max", ""), read_limit(folder, "memory.high", "")),
        read_limit(folder, "memory.limit_in_bytes", ""));
}

static uint64_t tightest(const char *mount, const char *group, uint64_t (*limit)(const char *))
{
    struct buffer folder = {0};
    buffer_format(&folder, "%s/%s", mount, group);
    uint64_t least = limit(folder.bytes);
    while (folder.length > strlen(mount)) {
        buffer_cut(&folder, (size_t)(strrchr(folder.bytes, '/') - folder.bytes));
        least = lesser(least, limit(folder.bytes));
    }
    buffer_free(&folder);
    return least;
}

size_t machine_cgroup_threads(const char *mount, const char *group)
{
    return (size_t)lesser(tightest(mount, group, thread_limit), SIZE_MAX);
}

uint64_t machine_cgroup_bytes(const char *mount, const char *group)
{
    return tightest(mount, group, byte_limit);
}

/* The limit on this process: in a version 1 tree if `sign` shows one, else in version 2. */
static uint64_t own_limit(const char *sign, const char *mount, uint64_t (*limit)(const char *))
{
    char *group = read_after("/proc/self/cgroup", sign);
    if (group == NULL) {
        group = read_after("/proc/self/cgroup", "0::");
        mount = CGROUP_MOUNT;
    }
    const uint64_t least = tightest(mount, group != NULL ? group : "", limit);
    free(group);
    return least;
}

size_t machine_threads(void)
{
    cpu_set_t allowed;
    const long processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                ? CPU_COUNT(&allowed)
                                : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t threads = lesser(processors > 0 ? (uint64_t)processors : 1, POOL_DEFAULT_MOST_THREADS);
    threads = lesser(threads, own_limit(":cpu,cpuacct:", CGROUP_MOUNT "/cpu", thread_limit));
    return (size_t)lesser(threads, own_limit(":cpu:", CGROUP_MOUNT "/cpu", thread_limit));
}

uint64_t machine_available_bytes(void)
{
    const uint64_t available_kib = read_limit("/proc", "meminfo", "MemAvailable:");
    uint64_t bytes = available_kib != NO_LIMIT
                         ? available_kib * 1024
                         : (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0) {
        bytes = lesser(bytes, address_space.rlim_cur);
    }
    return lesser(bytes, own_limit(":memory:", CGROUP_MOUNT "/memory", byte_limit));
}

bool machine_add_config_folder(struct buffer *out)
{
    const char *base = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    if (base != NULL && base[0] != '\0') {
        buffer_format(out, "%s/rankline", base);
    } else if (home != NULL && home[0] != '\0') {
        buffer_format(out, "%s/.config/rankline", home);
    } else {
        return false;
    }
    return true;
}

bool machine_make_folder(const char *folder, struct error *error)
{
    char *path = memory_copy_text(folder);
    bool made = true;
    for (char *end = path; made && *end != '\0';) {
        end = strchrnul(end + 1, '/');
        const char kept = *end;
        *end = '\0';
        struct stat status;
        made = (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) || mkdir(path, 0777) == 0 ||
               (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) ||
               error_set(error, "%s: cannot be made a folder: %s", path, strerror(errno));
        *end = kept;
    }
    free(path);
    return made;
}
