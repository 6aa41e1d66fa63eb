#include "model/table.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "model/work.h"

#include <assert.h>
#include <math.h>
#include <string.h>

struct cell cell_null(void)
{
    return (struct cell){.known = false};
}

struct cell cell_integer(int64_t value)
{
    return (struct cell){.known = true, .integer = value};
}

struct cell cell_if_known(int64_t value)
{
    return value != UNKNOWN ? cell_integer(value) : cell_null();
}

struct cell cell_real(double value)
{
    return isfinite(value) ? (struct cell){.known = true, .real = value} : cell_null();
}

struct cell cell_text(const char *text)
{
    return (struct cell){.known = text != NULL, .text = text};
}

struct cell cell_name(const struct names *names, name_id name)
{
    return cell_text(name != NAME_EMPTY ? names_text(names, name) : NULL);
}

static const char *keep_text(struct table *table, const char *text)
{
    return text != NULL ? arena_copy(&table->arena, text, strlen(text)) : NULL;
}

void table_add_column(struct table *table, struct column column)
{
    column.key = keep_text(table, column.key);
    column.title = column.title != NULL ? keep_text(table, column.title) : column.key;
    VECTOR_PUSH(&table->columns, column);
}

static void add_cell(struct table *table, enum column_type type, struct cell cell)
{
    if (type == COLUMN_TEXT && cell.known) {
        cell.text = keep_text(table, cell.text);
    }
    VECTOR_PUSH(&table->cells, cell);
}

void table_add_row(struct table *table, const struct cell *cells, const struct row_target *target)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        add_cell(table, table->columns.at[i].type, cells[i]);
    }
    struct row_target kept = {UNKNOWN, INTERVAL_NOTHING, NULL};
    if (target != NULL) {
        kept = *target;
        kept.name = keep_text(table, target->name);
    }
    VECTOR_PUSH(&table->targets, kept);
}

void table_add_note(struct table *table, const char *text)
{
    while (table->notes.count < table_row_count(table)) {
        VECTOR_PUSH(&table->notes, NULL);
    }
    VECTOR_LAST(&table->notes) = keep_text(table, text);
}

const char *table_note(const struct table *table, size_t row)
{
    return row < table->notes.count ? table->notes.at[row] : NULL;
}

size_t table_row_count(const struct table *table)
{
    return table->targets.count;
}

const struct cell *table_cell(const struct table *table, size_t row, size_t column)
{
    assert(row < table_row_count(table) && column < table->columns.count);
    return &table->cells.at[row * table->columns.count + column];
}

const struct cell *table_find(const struct table *table, size_t row, const char *key)
{
    for (size_t i = 0; i < table->columns.count && row < table_row_count(table); i++) {
        if (strcmp(table->columns.at[i].key, key) == 0) {
            return table_cell(table, row, i);
        }
    }
    return NULL;
}

bool column_is_real(const struct column *column)
{
    return column->type >= COLUMN_SHARE;
}

static void table_free(struct table *table)
{
    VECTOR_FREE(&table->columns);
    VECTOR_FREE(&table->cells);
    VECTOR_FREE(&table->targets);
    VECTOR_FREE(&table->notes);
    arena_free(&table->arena);
    *table = (struct table){0};
}

struct table *answer_add_table(struct answer *answer, const char *key, const char *title,
                               const struct column *columns, size_t column_count)
{
    struct table *table = memory_alloc(1, sizeof *table);
    table->key = keep_text(table, key);
    table->title = keep_text(table, title);
    for (size_t i = 0; i < column_count; i++) {
        table_add_column(table, columns[i]);
    }
    VECTOR_PUSH(&answer->tables, table);
    return table;
}

const struct table *answer_find_table(const struct answer *answer, const char *key)
{
    for (size_t i = 0; i < answer->tables.count; i++) {
        if (strcmp(answer->tables.at[i]->key, key) == 0) {
            return answer->tables.at[i];
        }
    }
    return NULL;
}

void answer_put(struct answer *answer, const char *key, enum column_type type, struct cell value)
{
    struct table *summary = &answer->summary;
    if (table_row_count(summary) == 0) {
        VECTOR_PUSH(&summary->targets, (struct row_target){UNKNOWN, INTERVAL_NOTHING, NULL});
    }
    table_add_column(summary, (struct column){.key = key, .type = type});
    add_cell(summary, type, value);
}

void answer_say(struct answer *answer, const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    VECTOR_PUSH(&answer->lines, buffer_take(&line));
}

void answer_free(struct answer *answer)
{
    for (size_t i = 0; i < answer->lines.count; i++) {
        free(answer->lines.at[i]);
    }
    for (size_t i = 0; i < answer->tables.count; i++) {
        table_free(answer->tables.at[i]);
        free(answer->tables.at[i]);
    }
    VECTOR_FREE(&answer->lines);
    VECTOR_FREE(&answer->tables);
    table_free(&answer->summary);
    problems_free(&answer->problems);
}
