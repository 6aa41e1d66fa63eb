#include "base/text.h"
#include "report/report.h"

#include <inttypes.h>
#include <string.h>

static void put_text(FILE *stream, const char *text)
{
    struct buffer safe = {0};
    /* A spreadsheet would run a name that begins like a formula, even one in quotes. */
    const char first = text[strspn(text, " ")];
    if (first != '\0' && strchr("=+-@", first) != NULL) {
        buffer_add_char(&safe, '\'');
    }
    text_add_safe(&safe, text, false);
    if (strpbrk(buffer_text(&safe), ",;\"") == NULL) {
        fputs(buffer_text(&safe), stream);
    } else {
        putc('"', stream);
        for (size_t i = 0; i < safe.length; i++) {
            fputs(safe.bytes[i] == '"' ? "\"" : "", stream);
            putc(safe.bytes[i], stream);
        }
        putc('"', stream);
    }
    buffer_free(&safe);
}

static void put_cell(FILE *stream, const struct column *column, const struct cell *cell)
{
    if (!cell->known) {
        return;
    }
    if (column->type == COLUMN_TEXT) {
        put_text(stream, cell->text);
    } else if (column->type == COLUMN_FLAG) {
        fputs(cell->integer != 0 ? "true" : "false", stream);
    } else if (column_is_real(column)) {
        fprintf(stream, "%.15g", cell->real);
    } else {
        fprintf(stream, "%" PRId64, cell->integer);
    }
}

static const struct table *main_table(const struct answer *answer)
{
    for (size_t i = 0; i < answer->tables.count; i++) {
        if (answer->tables.at[i]->audience != TABLE_FOR_PEOPLE) {
            return answer->tables.at[i];
        }
    }
    return &answer->summary;
}

void report_csv(FILE *stream, const struct answer *answer)
{
    const struct table *table = main_table(answer);
    const size_t count = table->columns.count;
    for (size_t i = 0; i < count; i++) {
        put_text(stream, table->columns.at[i].key);
        putc(i + 1 < count ? ',' : '\n', stream);
    }
    for (size_t row = 0; row < table_row_count(table); row++) {
        for (size_t i = 0; i < count; i++) {
            put_cell(stream, &table->columns.at[i], table_cell(table, row, i));
            putc(i + 1 < count ? ',' : '\n', stream);
        }
    }
}
