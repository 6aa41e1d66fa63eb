/* The selection and its times in words, for the status line, the Details pane and the clipboard.
 * Texts are unsanitised. */
#ifndef RANKLINE_VIEW_NAVIGATE_DESCRIBE_H
#define RANKLINE_VIEW_NAVIGATE_DESCRIBE_H

#include "view/navigate/navigator.h"

enum describe_length { DESCRIBE_BRIEF, DESCRIBE_WHOLE };

/* A time with as many digits as it takes to show `resolution_ns`, and at least three. */
struct quantity_text describe_time(int64_t time_ns, int64_t resolution_ns);

/* A job time, to the width of a column. */
struct quantity_text describe_instant(const struct navigator *navigator, int64_t time_ns);

/* Appends a span's name; a kernel's is shortened, or else demangled. */
void describe_span_name(struct buffer *out, const struct detail *detail, const struct span *span,
                        enum describe_length length);

/* Appends what is selected: "B3, stage 0, microbatch 3". */
void describe_selection_name(struct buffer *out, const struct navigator *navigator,
                             enum describe_length length);

/* Appends whom the selected rank waits for in a hang, or what it did to cause it. selection_hang
 * must have an answer. */
void describe_hang(struct buffer *out, const struct selection *selection);

/* Appends the rest: ": 201 ms from 2.03 s", and the cause of a bubble. */
void describe_selection_time(struct buffer *out, const struct navigator *navigator);

#endif
