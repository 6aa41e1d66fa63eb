/* Finds time marks and GPU samples among the lines of an AReaL or ReaLHF log. */
#ifndef RANKLINE_FORMATS_LOGS_MARK_LOG_H
#define RANKLINE_FORMATS_LOGS_MARK_LOG_H

#include "formats/format.h"

struct time_mark {
    int64_t time_ns;
    int64_t step; /* or UNKNOWN */
    int64_t offset;
    name_id name;
    name_id identifier;
};

struct gpu_sample {
    int64_t clock_ns; /* the line's date and time, read as if they were UTC */
    name_id worker;
    int32_t gpu;
    double utilisation_percent;
    double used_mb; /* negative if the line does not say */
};

/* Zeroed to begin with. */
struct mark_log {
    struct names names;
    VECTOR(struct time_mark) marks; /* in the order of the file, as are the samples */
    VECTOR(struct gpu_sample) samples;
    bool zone_known;
    int64_t zone_ns; /* turns a line's clock into Unix time; told by a mark, which has both */
};

bool mark_log_sniff(const struct file_head *head);

/* False only if the source cannot be read. */
bool mark_log_read(struct mark_log *log, struct source *source, struct problems *problems,
                   struct error *error);

void mark_log_free(struct mark_log *log);

#endif
