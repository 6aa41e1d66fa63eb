#include "formats/nsight/tables.h"

#ifdef HAVE_SQLITE

#include "base/names.h"

#include <string.h>

/* Each process reads the names that it uses again. Beyond that, only rows that share their pages
 * could hold so much more text than the file has bytes. */
enum { TEXT_PER_BYTE = 64 };

bool tables_open(struct tables *tables, struct source *source, struct error *error)
{
    *tables = (struct tables){.database = database_open(source, error)};
    if (tables->database == NULL) {
        return false;
    }
    uint64_t bytes = 0;
    source_is_seekable(source, &bytes);
    tables->text_bytes_left = TEXT_PER_BYTE * (int64_t)bytes;
    tables->strings = tables_select(tables, "StringIds", "value", "WHERE id = ?");
    return true;
}

void tables_close(struct tables *tables)
{
    sqlite3_finalize(tables->strings);
    sqlite3_close(tables->database);
    buffer_free(&tables->damage);
}

/* Only SQLite's fixed words for the cause are kept, since its full message may quote the file. */
static void keep_damage(struct tables *tables, int result)
{
    if (tables->damage.length == 0) {
        buffer_add_text(&tables->damage,
                        result == SQLITE_INTERRUPT
                            ? "reading it takes far more work than its size explains"
                            : sqlite3_errstr(result));
    }
}

static sqlite3_stmt *prepare(struct tables *tables, struct buffer *text)
{
    sqlite3_stmt *query = NULL;
    const int result = sqlite3_prepare_v2(tables->database, buffer_text(text), -1, &query, NULL);
    if (result != SQLITE_OK) {
        keep_damage(tables, result);
    }
    buffer_cut(text, 0);
    return query;
}

/* None for a view or a virtual table, and never a computed column: those would run the file's own
 * code. */
static struct names list_columns(struct tables *tables, const char *table)
{
    struct names columns = {0};
    struct buffer text = {0};
    buffer_format(
        &text, "SELECT 1 FROM sqlite_master WHERE name = '%s' AND type = 'table' AND rootpage > 0",
        table);
    sqlite3_stmt *query = prepare(tables, &text);
    const bool is_plain = tables_next(tables, query);
    sqlite3_finalize(query);
    buffer_format(&text, "PRAGMA table_info(%s)", table);
    query = is_plain ? prepare(tables, &text) : NULL;
    while (tables_next(tables, query)) {
        names_intern_text(&columns, tables_text(tables, query, 1));
    }
    sqlite3_finalize(query);
    buffer_free(&text);
    return columns;
}

sqlite3_stmt *tables_select(struct tables *tables, const char *table, const char *columns,
                            const char *rest)
{
    struct names present = list_columns(tables, table);
    struct buffer text = {0};
    buffer_add_text(&text, "SELECT rowid");
    for (const char *at = columns; *at != '\0'; at += strspn(at, " ")) {
        const size_t length = strcspn(at, " ");
        name_id id = NAME_EMPTY;
        if (names_find(&present, at, length, &id)) {
            buffer_format(&text, ", \"%.*s\"", (int)length, at);
        } else {
            buffer_format(&text, ", NULL AS \"%.*s\"", (int)length, at);
        }
        at += length;
    }
    buffer_format(&text, " FROM %s NOT INDEXED %s", table, rest);
    sqlite3_stmt *query = names_count(&present) > 1 ? prepare(tables, &text) : NULL;
    buffer_free(&text);
    names_free(&present);
    return query;
}

bool tables_next(struct tables *tables, sqlite3_stmt *query)
{
    const int result = query == NULL                 ? SQLITE_DONE
                       : tables->text_bytes_left < 0 ? SQLITE_INTERRUPT
                                                     : sqlite3_step(query);
    if (result != SQLITE_ROW && result != SQLITE_DONE) {
        keep_damage(tables, result);
    }
    return result == SQLITE_ROW;
}

bool tables_look_up(struct tables *tables, sqlite3_stmt *query, int64_t key)
{
    if (query != NULL) {
        sqlite3_reset(query);
        sqlite3_bind_int64(query, 1, key);
    }
    return tables_next(tables, query);
}

const char *tables_text(struct tables *tables, sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    tables->text_bytes_left -= sqlite3_column_bytes(query, column);
    return text != NULL ? text : "";
}

const char *tables_string(struct tables *tables, int64_t id)
{
    return tables_look_up(tables, tables->strings, id) ? tables_text(tables, tables->strings, 1)
                                                       : "";
}

#endif
