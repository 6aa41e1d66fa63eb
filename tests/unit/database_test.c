/* SQLite over a source: whole, cut, and with a schema that means harm. */
#include "support/unit.h"

#include "io/database.h"

#ifdef HAVE_SQLITE

#include <sqlite3.h>

#define ROWS 20000

/* Steps through a query on the first `share` of a database; returns how it ended. */
static int count_rows(const char *query, double share, int *rows)
{
    sqlite3 *made = NULL;
    sqlite3_open(":memory:", &made);
    assert_int_equal(
        sqlite3_exec(made,
                     "CREATE TABLE t(n, words);"
                     "CREATE VIEW endless AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + "
                     "1 FROM c) SELECT n FROM c;"
                     "INSERT INTO t SELECT n, printf('%200d', -n) FROM endless LIMIT 20000",
                     NULL, NULL, NULL),
        SQLITE_OK);
    sqlite3_int64 length = 0;
    unsigned char *bytes = sqlite3_serialize(made, "main", &length, 0);
    sqlite3_close(made);
    bytes[18] = bytes[19] = 2; /* as if it had a write-ahead log */

    struct error error;
    struct source *source =
        source_open_memory("m", bytes, (size_t)((double)length * share), &error);
    sqlite3 *database = database_open(source, &error);
    assert_non_null(database);
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(database, query, -1, &statement, NULL);
    for (*rows = 0; statement != NULL && (status = sqlite3_step(statement)) == SQLITE_ROW;) {
        ++*rows;
    }
    sqlite3_finalize(statement);
    sqlite3_close(database);
    source_close(source);
    sqlite3_free(bytes);
    return status;
}

TEST(a_database_gives_the_rows_that_are_there)
{
    int rows = 0;
    assert_int_equal(count_rows("SELECT * FROM t ORDER BY words", 1, &rows), SQLITE_DONE);
    assert_int_equal(rows, ROWS);
    assert_int_equal(count_rows("SELECT * FROM t", 0.75, &rows), SQLITE_CORRUPT);
    assert_in_range(rows, ROWS / 4, ROWS - 1);
}

TEST(nothing_is_written_and_nothing_runs_for_ever)
{
    int rows = 0;
    assert_int_equal(count_rows("DELETE FROM t", 1, &rows), SQLITE_READONLY);
    assert_int_equal(count_rows("SELECT * FROM endless", 1, &rows), SQLITE_ERROR);
    assert_int_equal(
        count_rows(
            "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT count(*) FROM c",
            0.01, &rows),
        SQLITE_INTERRUPT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_database_gives_the_rows_that_are_there),
        cmocka_unit_test(nothing_is_written_and_nothing_runs_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    return 77; /* skipped */
}

#endif
