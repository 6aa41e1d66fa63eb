/* Files that do not outlast the program. */
#ifndef RANKLINE_IO_TEMPORARY_H
#define RANKLINE_IO_TEMPORARY_H

#include "base/error.h"

#include <sys/types.h>

/* A descriptor of an empty file in $TMPDIR or /tmp, gone once closed; or -1, with errno set. */
int temporary_open(void);

/* Explains errno, after a temporary copy of `file` could not be made, written or read. False. */
bool temporary_failed(const char *file, struct error *error);

/* For a file that must have a name: starts a process that removes it if this one dies, or gives -1.
 * Stopping the process leaves the file alone. */
pid_t temporary_start_cleaner(const char *path);
void temporary_stop_cleaner(pid_t cleaner);

#endif
