/* Text that came from a trace or a file name, made safe to show. Everything that prints such text
 * goes through here, so that none of it can reach a terminal as a control sequence. */
#ifndef RANKLINE_BASE_TEXT_H
#define RANKLINE_BASE_TEXT_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

#define TEXT_REPLACEMENT UINT32_C(0xfffd)

/* Decodes the character at `*cursor`, which is before `end`, and steps over it.
 * A byte that is not UTF-8 gives TEXT_REPLACEMENT. */
uint32_t text_decode(const char **cursor, const char *end);

/* Writes a character as UTF-8 and returns its length. */
size_t text_encode(uint32_t character, char bytes[static 4]);

/* The character to show in its place: controls and bidi marks become TEXT_REPLACEMENT, and with
 * `ascii` those and all others past ASCII become '?'. */
uint32_t text_safe_character(uint32_t character, bool ascii);

/* Columns that a safe character takes in the current locale: 0, 1 or 2. */
int text_character_width(uint32_t character);

/* Columns that `text` takes once safe. */
size_t text_width(const char *text, bool ascii);

/* Appends `text` made safe. */
void text_add_safe(struct buffer *out, const char *text, bool ascii);

/* Appends `text` made safe and cut, with an ellipsis, to `columns`. Returns the columns used. */
size_t text_add_clipped(struct buffer *out, const char *text, size_t columns, bool ascii);

/* Appends `text` as one word of a shell command, in quotes if it needs them. */
void text_add_shell_word(struct buffer *out, const char *text);

/* Where the next line begins when safe `text` is wrapped to `columns`: after the last blank that
 * fits, but not between a number and its unit. A word that is too long is cut. The line includes
 * the blanks that end it, which may lie past the edge. Never `text` itself, unless it is empty. */
const char *text_next_line(const char *text, size_t columns);

/* Orders runs of digits by value, so that rank2 comes before rank10. */
int text_compare_natural(const char *a, const char *b);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* "s" unless `count` is one. */
const char *text_plural(size_t count);

/* A new text, which the caller frees. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
