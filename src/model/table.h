/* Typed tables, and the answers made of them. Text, CSV, JSON and the panes all render these, so
 * their numbers cannot differ. */
#ifndef RANKLINE_MODEL_TABLE_H
#define RANKLINE_MODEL_TABLE_H

#include "base/intervals.h"
#include "model/problems.h"

enum column_type {
    COLUMN_TEXT,
    COLUMN_NUMBER, /* an integer that names something, such as a rank */
    COLUMN_COUNT,
    COLUMN_TIME, /* nanoseconds */
    COLUMN_BYTES,
    COLUMN_FLAG,
    COLUMN_SHARE, /* a fraction; this and those below are reals */
    COLUMN_REAL,
    COLUMN_BAR,  /* a fraction, which people see as a bar */
    COLUMN_HEAT, /* a ratio around 1, shaded where colour allows */
};

/* Where a COLUMN_HEAT ratio begins to stand out, and where it is alarming. */
#define HEAT_WARM 1.05
#define HEAT_HOT 1.2

/* JSON and CSV hold every column; people see fewer. */
enum column_shown {
    SHOWN_ALWAYS,
    SHOWN_IF_USED,  /* unless every cell is null, zero or empty */
    SHOWN_IF_KNOWN, /* unless every cell is null */
    SHOWN_NEVER,
};

struct column {
    const char *key;   /* in JSON and CSV */
    const char *title; /* for people */
    enum column_type type;
    enum column_shown shown;
};

struct cell {
    bool known;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

/* Where on the timeline a row leads. */
struct row_target {
    int32_t rank_index;   /* or UNKNOWN */
    struct interval time; /* job time, or INTERVAL_NOTHING */
    const char *name;     /* of the spans that it totals, or NULL */
};

/* Who gets a table. */
enum table_audience { TABLE_FOR_ALL, TABLE_FOR_PROGRAMS, TABLE_FOR_PEOPLE };

/* Owns its texts, those of its columns too. */
struct table {
    const char *key;
    const char *title; /* may be NULL */
    enum table_audience audience;
    VECTOR(struct column) columns;
    VECTOR(struct cell) cells; /* row by row */
    VECTOR(struct row_target) targets;
    VECTOR(const char *) notes; /* by row; may be fewer */
    struct arena arena;
};

/* Zeroed to begin with; owns everything in it. */
struct answer {
    VECTOR(char *) lines;          /* the answer in sentences, for people; the headline first */
    struct table summary;          /* one row, for programs */
    VECTOR(struct table *) tables; /* the main one first, which is the one that CSV holds */
    struct problems problems;      /* the analysis's own; reports add the job's */
};

struct cell cell_null(void);
struct cell cell_integer(int64_t value);
struct cell cell_if_known(int64_t value); /* null for UNKNOWN */
struct cell cell_real(double value);      /* null unless finite */
struct cell cell_text(const char *text);  /* null for NULL; the table takes a copy */

/* Null for the empty name. */
struct cell cell_name(const struct names *names, name_id name);

/* Columns are added before any row. */
void table_add_column(struct table *table, struct column column);

/* Appends one cell for each column. `target` may be NULL. */
void table_add_row(struct table *table, const struct cell *cells, const struct row_target *target);

/* Gives the last row sentences, which people see wrapped below it. */
void table_add_note(struct table *table, const char *text);

/* NULL if the row has none. */
const char *table_note(const struct table *table, size_t row);

size_t table_row_count(const struct table *table);
const struct cell *table_cell(const struct table *table, size_t row, size_t column);

/* The cell under the column with this key, or NULL. */
const struct cell *table_find(const struct table *table, size_t row, const char *key);

bool column_is_real(const struct column *column);

struct table *answer_add_table(struct answer *answer, const char *key, const char *title,
                               const struct column *columns, size_t column_count);

/* The table with this key, or NULL. */
const struct table *answer_find_table(const struct answer *answer, const char *key);

/* Adds a field to the summary. */
void answer_put(struct answer *answer, const char *key, enum column_type type, struct cell value);

/* Adds a sentence. */
void answer_say(struct answer *answer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void answer_free(struct answer *answer);

#endif
