/* What a mistyped word was meant to be. */
#ifndef RANKLINE_CLI_SUGGEST_H
#define RANKLINE_CLI_SUGGEST_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/names.h"

/* The word nearest to `typed`, the first of equals, or NULL if none is near. */
const char *suggest_nearest(const char *typed, const struct names *words);

/* Appends "a, b or c". */
void suggest_add_choices(struct buffer *out, const struct names *words);

/* Is false, saying that `typed` is not one of the words, and which it may be instead. */
bool suggest_fail(const char *typed, const struct names *words, struct error *error);

#endif
