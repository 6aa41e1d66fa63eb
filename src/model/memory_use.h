/* How much memory a rank held, on each device. It belongs to the rank's summary. Times are as
 * stored, and are the host's, since that is where memory is handed out. */
#ifndef RANKLINE_MODEL_MEMORY_USE_H
#define RANKLINE_MODEL_MEMORY_USE_H

#include "base/intervals.h"
#include "base/names.h"

#include <stdbool.h>

/* Readers give allocations as a counter that is named by its device and then one of these. */
#define MEMORY_LEVEL " memory allocated"
#define MEMORY_RELATIVE_LEVEL " memory allocated while recording"
#define MEMORY_CHANGE " memory change" /* recognition sums it up into the one before */

/* The name of a mark whose facts give the bytes that could not be had. */
#define MEMORY_FAILURE "[OutOfMemory]"

#define MEMORY_HOST "CPU"

/* It holds until the next. */
struct memory_level {
    int64_t time_ns;
    int64_t bytes;
};

/* What ran at the highest level of a step. Any name may be empty. */
struct memory_step_peak {
    int64_t time_ns;
    name_id item; /* "F3" */
    name_id operator_name;
    name_id frame; /* the innermost of the user's own code */
};

/* What one forward added to the level, and so left for its backward. */
struct memory_holding {
    int32_t chunk; /* or UNKNOWN */
    int64_t bytes;
};

struct memory_curve {
    name_id device;
    bool relative; /* it leaves out what was allocated before the recording began */
    /* By time, and at least one. A long curve is thinned, but keeps the peak of every step. */
    VECTOR(struct memory_level) levels;
    VECTOR(struct memory_step_peak) peaks;
    VECTOR(struct memory_holding) holdings;
};

/* An allocation that ran out of memory. */
struct memory_failure {
    int64_t time_ns;
    int64_t bytes; /* asked for, or UNKNOWN */
    name_id operator_name;
};

/* Zeroed has nothing. */
struct memory_use {
    VECTOR(struct memory_curve) curves;
    VECTOR(struct memory_failure) failures;
    int64_t capacity_bytes; /* of its GPU, set by the reader; 0 if the trace does not say */
    size_t main;            /* the curve that matters: the fullest GPU's, else the fullest */
    int64_t peak_bytes;     /* of that one */
};

/* Sets `main` and `peak_bytes`, once the curves are whole. */
void memory_use_finish(struct memory_use *use, const struct names *names);

/* Adds that of another file of the same rank, carrying its names. */
void memory_use_absorb(struct memory_use *use, struct names *names, const struct memory_use *other,
                       const struct names *other_names);

void memory_use_free(struct memory_use *use);

/* The first of the highest levels that hold at some time in `range`; NULL if none does. */
const struct memory_level *memory_use_highest(const struct memory_curve *curve,
                                              struct interval range);

#endif
