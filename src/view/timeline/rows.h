/* Which rows the timeline has, in order, and how tall they are. Cheap enough to build again
 * whenever the order, the filter, the measure or the room changes. */
#ifndef RANKLINE_VIEW_TIMELINE_ROWS_H
#define RANKLINE_VIEW_TIMELINE_ROWS_H

#include "analysis/measure/measure.h"
#include "base/buffer.h"
#include "base/quantity.h"
#include "model/lanes.h"

/* A job with more ranks than this starts folded, if it has stages to fold by. */
#define ROWS_MOST_UNFOLDED_RANKS 32

enum row_order {
    ORDER_STAGE, /* pipeline order */
    ORDER_RANK,
    ORDER_BUBBLE, /* largest first */
    ORDER_COUNT
};

/* What the user has done to one rank. Zeroed is shown and closed. */
struct rank_view {
    bool hidden;
    bool open;
    bool suspect;              /* of a hang: it comes first, and is marked */
    bool stands_for_stage;     /* when folded, as else an open rank or the busiest does */
    const struct lanes *lanes; /* of an open rank; NULL while there are none to show */
    const char *message;       /* shown in their place: "reading...", or why they cannot be */
};

#define ROW_NO_LANE SIZE_MAX

/* A row, whatever its place. */
struct row_id {
    size_t rank_index;
    size_t lane; /* or ROW_NO_LANE for the rank's own row */
};

/* Nothing in it is owned. */
struct rows_request {
    const struct job *job;
    const struct measure *measure; /* may be NULL */
    const struct rank_view *views; /* one for each rank, or NULL */
    enum row_order order;
    bool folded; /* one row for each stage, which shows one of its ranks that are not hidden */
    bool sealed; /* nothing will be selected, opened or scrolled, so no room is kept for that */
    int lines;   /* the room for rows; rank rows grow taller to use it */
    struct interval seen; /* job time; unless it is empty, lanes with next to nothing in it go */
    bool memory;          /* a curve below each rank that has one */
    bool all_frames;      /* libraries' Python frames too */
    /* The selected row, or NULL. It is never left out, and its thread takes its layout. */
    const struct row_id *kept;
    /* These move to the top, in this order, and do not scroll. A lane needs its rank's `lanes`. */
    const struct row_id *pins;
    size_t pin_count;
};

enum row_kind { ROW_RANK, ROW_LANE, ROW_MESSAGE };

struct row {
    enum row_kind kind;
    size_t rank_index;
    size_t members;            /* of a folded row, the ranks that it stands for; else 0 */
    double bubble;             /* of a rank row: its rank's, or its members' mean; may be NAN */
    bool open;                 /* of a rank row */
    const struct lanes *lanes; /* of a lane row */
    size_t lane;
    bool continues; /* the row above is a lane of the same track */
    bool pinned;
    bool suspect;
    bool away; /* a lane that is not below its rank's row */
    const char *message;
    int top; /* in lines from the first row */
    int height;
    int memory_lines; /* of its height, those for its curve */
};

static inline bool row_is_counter(const struct row *row)
{
    return row->kind == ROW_LANE && row->lanes->list.at[row->lane].kind == LANE_COUNTER;
}

/* Borrows the job, lanes and messages of its request. Zeroed is empty. */
struct rows {
    const struct job *job;
    struct rank_facts *facts; /* for each rank */
    VECTOR(struct row) list;
    size_t fixed;       /* the first rows, which do not scroll: those pinned, if they leave room */
    int lines;          /* of all rows */
    int label_columns;  /* that the names of ranks need */
    int64_t peak_bytes; /* the top of every curve's scale */
    bool sealed;
    bool any_open;
    bool stage_tags; /* ranks have their stage beside their name, as it is not their number */
};

/* Replaces what `rows` holds. */
void rows_build(struct rows *rows, const struct rows_request *request);
void rows_free(struct rows *rows);

/* Whether folding would give fewer rows, and whether the job should start so. */
bool rows_can_fold(const struct job *job);
bool rows_start_folded(const struct job *job);

/* "stage", "rank" or "bubble". */
const char *rows_order_name(enum row_order order);

/* Each gives the index of a row, or SIZE_MAX. */
size_t rows_find_rank(const struct rows *rows, size_t rank_index);
size_t rows_find_lane(const struct rows *rows, size_t rank_index, size_t lane);
size_t rows_at_line(const struct rows *rows, int line);

/* With the rows that scroll drawn from `first_row` on: the row at the top, the one below `row`,
 * the line that a row begins on (negative if it has scrolled away), and the row on a line. */
size_t rows_first_shown(const struct rows *rows, size_t first_row);
size_t rows_next_shown(const struct rows *rows, size_t first_row, size_t row);
int rows_line_of(const struct rows *rows, size_t first_row, size_t row);
size_t rows_shown_at(const struct rows *rows, size_t first_row, int line);

/* The first row to draw so that `row` shows in `lines`, as near to `first_row` as can be and with
 * no room wasted below. With SIZE_MAX for `row`, only the latter. */
size_t rows_scroll(const struct rows *rows, size_t first_row, size_t row, int lines);

/* A rank row's bubble, marked if it is a lower bound; empty if it is not known. */
struct quantity_text rows_bubble_text(const struct rows *rows, const struct row *row, bool ascii);

/* Appends what goes beside the name: a rank's stage ("pp2"), or the rank of a stage or of a lane
 * that is away ("r17"). */
void rows_add_tag(struct buffer *out, const struct rows *rows, size_t row);

/* Appends a row's name, unsanitised: "rank 3", "stage 1", "stream 7". */
void rows_add_name(struct buffer *out, const struct rows *rows, size_t row);

#endif
