/* The lines of a log, without their colour codes. */
#ifndef RANKLINE_FORMATS_LOGS_LOG_LINES_H
#define RANKLINE_FORMATS_LOGS_LOG_LINES_H

#include "formats/format.h"

/* A longer line comes in parts. */
#define LOG_MOST_LINE_BYTES (16 << 20)

/* Bytes that are not terminated. */
struct slice {
    const char *at;
    const char *end;
};

static inline size_t slice_length(struct slice slice)
{
    return (size_t)(slice.end - slice.at);
}

/* Steps past the next `words`, if they come. */
bool slice_skip_past(struct slice *text, const char *words);

/* Gets each line, valid during the call, and the offset of its start. False ends the reading. */
typedef bool log_line_taker(void *context, struct slice line, int64_t offset);

/* False only if the source cannot be read. A cut stream goes to `problems`. */
bool log_lines_read(struct source *source, log_line_taker *take, void *context,
                    struct problems *problems, struct error *error);

/* Whether the file is named like a document or program, which may quote a log without being one. */
bool log_is_quoted(const struct file_head *head);

/* Whether it has no zero bytes, or is named like a log: nodes that append to one file over NFS
 * leave runs of zeros in it. */
bool log_is_text(const struct file_head *head);

/* Whether it is a text that goes on past its head and, unless `looks_so`, is named like a log. */
bool log_goes_on(const struct file_head *head, bool looks_so);

#endif
