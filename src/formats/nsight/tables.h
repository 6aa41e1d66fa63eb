/* Queries on the tables of an Nsight Systems export, which is not trusted: any table or column may
 * be missing, pages may be damaged, and all the work done on a file is bounded by its size. */
#ifndef RANKLINE_FORMATS_NSIGHT_TABLES_H
#define RANKLINE_FORMATS_NSIGHT_TABLES_H

#include "base/buffer.h"
#include "io/database.h"

#ifdef HAVE_SQLITE
#include <sqlite3.h>

struct tables {
    sqlite3 *database;
    int64_t text_bytes_left;
    sqlite3_stmt *strings;
    struct buffer damage; /* why a query first failed; empty if none has */
};

/* The caller closes them either way. */
bool tables_open(struct tables *tables, struct source *source, struct error *error);
void tables_close(struct tables *tables);

/* Prepares "SELECT rowid, `columns` FROM `table` `rest`", so the first of the columns, which are
 * parted by blanks, has the index 1. One that the table lacks reads as NULL. Gives NULL if there is
 * no such plain table; the functions below take that for a query without rows. */
sqlite3_stmt *tables_select(struct tables *tables, const char *table, const char *columns,
                            const char *rest);

/* False after the last row, or at damage. */
bool tables_next(struct tables *tables, sqlite3_stmt *query);

/* Runs a query with one parameter afresh; true if it has a row. */
bool tables_look_up(struct tables *tables, sqlite3_stmt *query, int64_t key);

/* Never NULL, and valid until the query moves on. */
const char *tables_text(struct tables *tables, sqlite3_stmt *query, int column);

/* The text that StringIds has for an id, or "". Valid until the next is asked for. */
const char *tables_string(struct tables *tables, int64_t id);

static inline bool tables_has_integer(sqlite3_stmt *query, int column)
{
    return sqlite3_column_type(query, column) == SQLITE_INTEGER;
}

/* A process is the upper part of the id of a thread; the lower bits of either are the system's. */
#define TABLES_ID_BITS 24

static inline int64_t tables_system_id(int64_t id)
{
    return id & ((INT64_C(1) << TABLES_ID_BITS) - 1);
}

#endif
#endif
