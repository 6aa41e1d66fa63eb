/* Kernel names run to thousands of characters, nearly all of them template arguments. */
#ifndef RANKLINE_MODEL_KERNEL_NAME_H
#define RANKLINE_MODEL_KERNEL_NAME_H

#include "base/buffer.h"

/* Appends the whole name: demangled, if it is mangled and the build has a demangler. */
void kernel_name_add_whole(struct buffer *out, const char *name);

/* Appends the same without return type, namespaces, parameters and template arguments, but for the
 * functor that tells one use of a generic kernel from another: "elementwise_kernel<MulFunctor>".
 * A name that is no C++ function, such as "Memcpy HtoD (Pinned -> Device)", stays as it is. */
void kernel_name_add_short(struct buffer *out, const char *name);

#endif
