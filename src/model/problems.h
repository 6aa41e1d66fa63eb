/* What went wrong while loading, and what was assumed. A problem is a loss or a repair; a note is
 * an assumption. Both may hold bytes from a trace, so whoever prints them sanitises them. */
#ifndef RANKLINE_MODEL_PROBLEMS_H
#define RANKLINE_MODEL_PROBLEMS_H

#include "base/map.h"
#include "base/names.h"

/* X(constant, name in reports, what it means) */
#define PROBLEM_KINDS(X)                                                                           \
    X(UNREADABLE_FILE, "unreadable_file", "a file or folder could not be read and is left out")    \
    X(TRUNCATED_FILE, "truncated_file", "a file ends early; what came before is kept")             \
    X(BAD_RECORD, "bad_record", "a record could not be understood and is left out")                \
    X(REPAIRED_RECORD, "repaired_record", "a record was malformed and is read as it was meant")    \
    X(BAD_HEADER, "bad_header", "part of a file outside its records could not be understood")      \
    X(NEGATIVE_DURATION, "negative_duration", "a span ends before it starts and is left out")      \
    X(ABSURD_TIME, "absurd_time", "an event lies impossibly far from the rest and is left out")    \
    X(UNPAIRED_EVENT, "unpaired_event", "a beginning has no end, or an end no beginning")          \
    X(OVER_LIMIT, "over_limit", "input past one of the stated limits is left out")                 \
    X(DUPLICATE_RANK, "duplicate_rank", "two files claim one rank for the same time")              \
    X(MISSING_KERNEL, "missing_kernel", "a launch has no kernel, so its time is unknown")          \
    X(RUNAWAY_KERNEL, "runaway_kernel", "a kernel outlasts later ones of its stream and is cut")   \
    X(UNMATCHED_COMMUNICATION, "unmatched_communication",                                          \
      "a call has no partner on a rank that was loaded")                                           \
    X(COLLECTIVE_MISMATCH, "collective_mismatch", "ranks disagree on which collective comes next") \
    X(UNLINKED_NODE, "unlinked_node", "a node of an execution trace has no timed operator")

enum problem_kind {
#define X(constant, name, meaning) PROBLEM_##constant,
    PROBLEM_KINDS(X)
#undef X
        PROBLEM_KIND_COUNT
};

#define PROBLEM_NO_OFFSET INT64_C(-1)

/* All occurrences of one kind in one file. Offset and message are those of the first. */
struct problem {
    enum problem_kind kind;
    char *file;     /* NULL for the job as a whole */
    int64_t offset; /* in bytes, after inflating */
    int64_t count;
    char *message; /* does not repeat the file or the offset */
};

/* Zeroed to begin with; owns its texts. */
struct problems {
    VECTOR(struct problem) list;
    struct names files; /* with `rows`, finds a kind and file in `list` */
    struct map rows;
    struct names notes; /* ids from 1, in order of arrival, each text once */
};

const char *problem_kind_name(enum problem_kind kind);

/* Counts `count` occurrences. The lowest offset seen keeps its message; a negative one is no
 * offset, and among those the first does. */
void problems_add(struct problems *problems, enum problem_kind kind, const char *file,
                  int64_t offset, int64_t count, const char *format, ...)
    __attribute__((format(printf, 6, 7)));

/* Adds a note, unless the same text is there: leave file names out of one that every rank makes. */
void problems_note(struct problems *problems, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void problems_add_copy(struct problems *problems, const struct problem *problem);

/* Adds copies of all problems and notes in `from`. */
void problems_merge(struct problems *into, const struct problems *from);

void problems_free(struct problems *problems);

#endif
