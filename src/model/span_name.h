/* What a span's name tells a reader: whose code it is, and which part of it to keep. */
#ifndef RANKLINE_MODEL_SPAN_NAME_H
#define RANKLINE_MODEL_SPAN_NAME_H

#include "base/buffer.h"

#include <stdbool.h>

/* Whether the name of a Python frame is that of a built-in, a module's call, or a function of the
 * framework, the standard library or an installed package. Any other is the user's own code. */
bool span_name_is_library_frame(const char *name);

/* Appends a name made safe, in at most `columns`, and returns the columns used. Folders, namespaces
 * and wrappers go first: "torch/_tensor.py(566): backward" becomes "_tensor.py(566): backward" and
 * then "backward". */
size_t span_name_add_fitted(struct buffer *out, const char *name, size_t columns, bool ascii);

#endif
