/* What this process may use, after CPU affinity, cgroup limits and resource limits; and folders. */
#ifndef RANKLINE_BASE_MACHINE_H
#define RANKLINE_BASE_MACHINE_H

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From 1 to POOL_DEFAULT_MOST_THREADS. */
size_t machine_threads(void);

uint64_t machine_available_bytes(void);

/* The tightest limits on the cgroup at `group` ("/a/b") and its parents, in a version 1 or 2 tree
 * mounted at `mount`. SIZE_MAX and UINT64_MAX mean no limit. */
size_t machine_cgroup_threads(const char *mount, const char *group);
uint64_t machine_cgroup_bytes(const char *mount, const char *group);

/* Appends $XDG_CONFIG_HOME/rankline, or else $HOME/.config/rankline. False if neither is set. */
bool machine_add_config_folder(struct buffer *out);

/* Makes a folder and those above it, unless they exist. Other processes may do the same at once. */
bool machine_make_folder(const char *folder, struct error *error);

#endif
