/* Files without a name, for what is too large to keep in memory. */
#ifndef RANKLINE_IO_TEMPORARY_H
#define RANKLINE_IO_TEMPORARY_H

#include "base/error.h"

/* A descriptor of an empty file in $TMPDIR or /tmp, gone once closed; or -1, with errno set. */
int temporary_open(void);

/* Explains errno, after a temporary copy of `file` could not be made, written or read. False. */
bool temporary_failed(const char *file, struct error *error);

#endif
