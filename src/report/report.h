/* Answers as text, CSV and JSON. Write errors stay in the stream. */
#ifndef RANKLINE_REPORT_REPORT_H
#define RANKLINE_REPORT_REPORT_H

#include "base/buffer.h"
#include "model/table.h"

#include <stdio.h>

struct report_style {
    size_t columns; /* to wrap sentences and cut long names to; 0 for no limit */
    bool ascii;
    bool colour;
};

/* Sentences, then tables. */
void report_text(FILE *stream, const struct answer *answer, const struct report_style *style);

/* The answer's main table. */
void report_csv(FILE *stream, const struct answer *answer);

/* One object, with the notes and problems of the job and of the answer. */
void report_json(FILE *stream, const struct answer *answer, const struct problems *problems);

/* Notes and problems, a line each, for standard error. */
void report_problems(FILE *stream, const struct problems *problems, bool ascii);

/* Appends "file, byte 12: message (3 times)", unsanitised. */
void report_describe_problem(struct buffer *out, const struct problem *problem);

#endif
