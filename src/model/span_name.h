/* What a span's name tells a reader: whose code it is, and which part of it to keep. Kernels'
 * names run to thousands of characters, nearly all of them template arguments. */
#ifndef RANKLINE_MODEL_SPAN_NAME_H
#define RANKLINE_MODEL_SPAN_NAME_H

#include "base/buffer.h"
#include "base/names.h"

#include <stdbool.h>

/* Appends a kernel's whole name: demangled, if it is mangled and the build has a demangler. */
void span_name_add_whole(struct buffer *out, const char *name);

/* Appends the same without return type, namespaces, parameters and template arguments, but for the
 * functor that tells one use of a generic kernel from another: "elementwise_kernel<MulFunctor>".
 * A name that is no C++ function, such as "Memcpy HtoD (Pinned -> Device)", stays as it is. */
void span_name_add_short(struct buffer *out, const char *name);

/* Whether the name of a Python frame is that of a built-in, a module's call, or a function of the
 * framework, the standard library or an installed package. Any other is the user's own code. */
bool span_name_is_library_frame(const char *name);

/* Appends a name made safe, in at most `columns`, and returns the columns used. Folders, namespaces
 * and wrappers go first: "torch/_tensor.py(566): backward" becomes "_tensor.py(566): backward" and
 * then "backward". */
size_t span_name_add_fitted(struct buffer *out, const char *name, size_t columns, bool ascii);

/* Adds a name to a table, but "<built-in method f of X object at 0x7f00>" without its address,
 * which differs between processes that do the same. */
name_id span_name_intern_alike(struct names *names, const char *text);

#endif
