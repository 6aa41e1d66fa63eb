/* The sizes of tensor elements, by the names that traces give their types. */
#ifndef RANKLINE_FORMATS_ELEMENT_SIZE_H
#define RANKLINE_FORMATS_ELEMENT_SIZE_H

#include <stdint.h>

/* The bytes in `count` elements of "Float", "c10::BFloat16", "long int" or the like, in any letter
 * case. UNKNOWN if the type is, or the count is negative or absurd. */
int64_t element_size_total(const char *type, int64_t count);

#endif
