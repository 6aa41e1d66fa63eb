/* Text for Chakra's messages: valid UTF-8, and lists as Python prints them. */
#ifndef RANKLINE_LINK_PYTHON_TEXT_H
#define RANKLINE_LINK_PYTHON_TEXT_H

#include "io/json.h"

/* Both replace what `out` held, and return its text, which is never NULL. */

/* A string decoded, or any other value as it is written. */
char *python_text_plain(struct buffer *out, struct json value);

/* What repr() gives for the value; "[]" if it is absent. */
char *python_text_repr(struct buffer *out, struct json value);

#endif
