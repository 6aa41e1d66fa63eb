/* An SQLite database over a source. It is untrusted: nothing is written, no other file is opened
 * for it, and its views, triggers and virtual tables do not run. Only with HAVE_SQLITE. */
#ifndef RANKLINE_IO_DATABASE_H
#define RANKLINE_IO_DATABASE_H

#include "io/source.h"

/* A longer text or blob fails with SQLITE_TOOBIG. */
#define DATABASE_MOST_VALUE_BYTES (16 << 20)

/* Pages that refer to each other can make a table endless, so a connection fails with
 * SQLITE_INTERRUPT after this many steps for each byte of the file. A scan takes less than one. */
#define DATABASE_MOST_STEPS_PER_BYTE 32

struct sqlite3;

/* A connection for one thread at a time, to close with sqlite3_close before the source; or NULL.
 * Nothing may have been read from the source before its first. A table of a file that is cut gives
 * the rows that are there, then SQLITE_CORRUPT. Once reading is cancelled, SQLITE_IOERR. */
struct sqlite3 *database_open(struct source *source, struct error *error);

#endif
