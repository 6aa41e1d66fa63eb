/* One rank as the rows of an export. Perfetto drops a span that overlaps another of its thread
 * without nesting in it, so a row takes as many tids, its lanes, as it needs. */
#ifndef RANKLINE_FORMATS_EXPORT_EXPORT_ROWS_H
#define RANKLINE_FORMATS_EXPORT_EXPORT_ROWS_H

#include "formats/export/stored_words.h"
#include "io/json_writer.h"

struct export_entry {
    struct interval time; /* stored */
    size_t index;         /* in the rank's steps, items or calls, or the track's spans */
    uint32_t lane;
};

struct export_row {
    const struct track *track;           /* NULL for a row of the summary */
    VECTOR(struct export_entry) entries; /* by start, longer first */
    int64_t first_tid;
    int64_t lanes; /* 0 if it has nothing to write */
};

/* Inclusive. */
struct step_range {
    int64_t first;
    int64_t last;
};

/* Borrows its rank and detail. */
struct export_rows {
    const struct rank *rank;
    const struct detail *detail;    /* may be NULL */
    VECTOR(struct export_row) list; /* each enum summary_row, then the tracks */
    bool *busy_listed;              /* for each of the rank's steps */
    struct interval chosen;         /* the stored time that the chosen steps cover */
    int64_t pid;
    int64_t shift_ns; /* from stored time to the file's */
};

/* Lays out the chosen steps, taking tids from `*next_tid`. Costs n log n however spans overlap. The
 * caller sets `pid` and `shift_ns`. */
struct export_rows export_rows_make(const struct rank *rank, const struct detail *detail,
                                    struct step_range steps, int64_t *next_tid);
void export_rows_free(struct export_rows *rows);

/* Where an event goes. */
struct export_spot {
    int64_t pid;
    int64_t tid;
    struct interval time; /* the file's */
};

struct export_spot export_rows_spot(const struct export_rows *rows, const struct export_row *row,
                                    const struct export_entry *entry);

/* Begins an event's object, with a duration if the phase is "X". The caller ends it. */
void export_begin_event(struct json_writer *writer, const char *phase, const char *category,
                        const char *name, const struct export_spot *spot);

#endif
