#include "io/json_writer.h"
#include "report/report.h"

/* Rises only if a field changes its meaning; adding one does not count. */
enum { REPORT_FORMAT_VERSION = 1 };

static void write_cell(struct json_writer *writer, const struct column *column,
                       const struct cell *cell)
{
    if (!cell->known) {
        json_write_null(writer, column->key);
    } else if (column->type == COLUMN_TEXT) {
        json_write_text(writer, column->key, cell->text);
    } else if (column->type == COLUMN_FLAG) {
        json_write_flag(writer, column->key, cell->integer != 0);
    } else if (column_is_real(column)) {
        json_write_real(writer, column->key, cell->real);
    } else {
        json_write_integer(writer, column->key, cell->integer);
    }
}

static void write_row(struct json_writer *writer, const char *key, const struct table *table,
                      size_t row)
{
    json_begin_object(writer, key);
    for (size_t i = 0; i < table->columns.count; i++) {
        write_cell(writer, &table->columns.at[i], table_cell(table, row, i));
    }
    json_end_object(writer);
}

static void write_table(struct json_writer *writer, const char *key, const struct table *table)
{
    json_begin_array(writer, key);
    for (size_t row = 0; row < table_row_count(table); row++) {
        write_row(writer, NULL, table, row);
    }
    json_end_array(writer);
}

static void write_problems(struct json_writer *writer, const struct problems *problems)
{
    json_begin_array(writer, "notes");
    for (name_id note = 1; note < names_count(&problems->notes); note++) {
        json_write_text(writer, NULL, names_text(&problems->notes, note));
    }
    json_end_array(writer);

    json_begin_array(writer, "problems");
    for (size_t i = 0; i < problems->list.count; i++) {
        const struct problem *problem = &problems->list.at[i];
        json_begin_object(writer, NULL);
        json_write_text(writer, "kind", problem_kind_name(problem->kind));
        write_cell(writer, &(struct column){.key = "file", .type = COLUMN_TEXT},
                   (struct cell[]){cell_text(problem->file)});
        write_cell(writer, &(struct column){.key = "offset", .type = COLUMN_NUMBER},
                   &(struct cell){problem->offset != PROBLEM_NO_OFFSET, {problem->offset}});
        json_write_integer(writer, "count", problem->count);
        json_write_text(writer, "message", problem->message);
        json_end_object(writer);
    }
    json_end_array(writer);
}

void report_json(FILE *stream, const struct answer *answer, const struct problems *problems)
{
    struct json_writer writer = {.stream = stream, .line_depth = 2};
    json_begin_object(&writer, NULL);
    json_write_integer(&writer, "format_version", REPORT_FORMAT_VERSION);
    write_row(&writer, "summary", &answer->summary, 0);
    for (size_t i = 0; i < answer->tables.count; i++) {
        const struct table *table = answer->tables.at[i];
        if (table->audience != TABLE_FOR_PEOPLE) {
            write_table(&writer, table->key, table);
        }
    }
    struct problems all = {0};
    problems_merge(&all, problems);
    problems_merge(&all, &answer->problems);
    write_problems(&writer, &all);
    problems_free(&all);
    json_end_object(&writer);
}
