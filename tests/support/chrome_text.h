/* Chrome traces read from memory and described as text, so that tests can compare whole results. */
#ifndef RANKLINE_TESTS_CHROME_TEXT_H
#define RANKLINE_TESTS_CHROME_TEXT_H

#include "base/buffer.h"
#include "formats/chrome/chrome.h"

/* Zeroed gives the defaults. */
struct chrome_setting {
    size_t threads;
    struct chrome_options options;
    bool with_offsets;
};

/* Appends `text` with its single quotes made double, which spares tests the backslashes. */
void chrome_text_add(struct buffer *out, const char *text);

bool chrome_text_read(const struct buffer *trace, struct chrome_setting setting,
                      struct recording *recording, struct error *error);

/* A line for each rank, track, span, mark, sample, problem and note, or for the error. The caller
 * frees it. */
char *chrome_text_describe(const struct buffer *trace, struct chrome_setting setting);

/* Random threads, chunk size and instructions, with offsets. */
struct chrome_setting chrome_text_any_setting(uint64_t *seed);

#endif
