/* What the events of XLA's profiler mean, whether they come as XPlane or as JAX's JSON. A file is
 * one host, with a plane for it and for each device, and lines of events in each plane. */
#ifndef RANKLINE_FORMATS_XPLANE_XLA_H
#define RANKLINE_FORMATS_XPLANE_XLA_H

#include "formats/tracks.h"

/* A longer name or text is cut. */
#define XLA_MOST_TEXT_BYTES 4096

/* X(constant, key): the arguments that are read, which XLA calls stats. Those up to MODULE are
 * texts, and the rest numbers or only present. */
#define XLA_STATS(X)                 \
    X(CATEGORY, "hlo_category")      \
    X(PATH, "name")                  \
    X(FRAMEWORK_PATH, "tf_op")       \
    X(OP, "hlo_op")                  \
    X(MODULE, "hlo_module")          \
    X(CORRELATION, "correlation_id") \
    X(DEVICE, "device_ordinal")      \
    X(STEP, "step_num")              \
    X(COPY, "memcpy_details")        \
    X(FILL, "memset_details")

enum xla_stat {
#define X(constant, key) XLA_##constant,
    XLA_STATS(X)
#undef X
        XLA_STAT_COUNT
};

/* Names are the builder's. */
struct xla_event {
    struct span_fields span;       /* its times, record and name */
    uint32_t present;              /* a bit for each stat */
    int64_t stats[XLA_STAT_COUNT]; /* a name, or else a number or UNKNOWN */
};

enum xla_line_kind {
    XLA_LINE_UNKNOWN, /* of a plane that is neither a host nor a device */
    XLA_LINE_HOST,
    XLA_LINE_STREAM,   /* of a GPU */
    XLA_LINE_OPS,      /* of a TPU */
    XLA_LINE_PROGRAMS, /* a span for each run */
    XLA_LINE_STEPS,
    XLA_LINE_DERIVED, /* it repeats the time of the others */
};

struct xla_line {
    enum xla_line_kind kind;
    name_id process;
    name_id thread;
    name_id name;
};

/* Zeroed to begin with, and then its builder is opened. */
struct xla_trace {
    struct track_builder builder;
    const char *device_noun; /* "GPU", "TPU" or "CPU"; NULL while there is no device */
    VECTOR(struct xla_step) steps;
    VECTOR(struct xla_phase) phases;
    struct map name_kinds; /* by name: what was made of it */
    struct map program_ns; /* by name: the time of its work */
    name_id main_program;  /* the one with the most */
    int64_t stop_ns;       /* when the program began to stop the profiler; 0 if that is not seen */
};

/* XLA_STAT_COUNT for one that is not read. */
enum xla_stat xla_stat_named(const char *key);

struct xla_line xla_open_line(struct xla_trace *trace, const char *plane, int64_t id,
                              const char *name);
void xla_add(struct xla_trace *trace, const struct xla_line *line, const struct xla_event *event);

/* Gives the recording a rank for each device, or one for a host without any. If `host` is empty,
 * the file's name gives it. */
bool xla_finish(struct xla_trace *trace, const char *host, struct error *error);

void xla_close(struct xla_trace *trace);

#endif
