/* Turns the bytes that a terminal sends into keys and mouse events. It goes by the grammar of
 * ECMA-48 and not by terminfo, so that it works under a substitute description, reads the mouse
 * past column 223, and drops a sequence that it does not know instead of typing it. */
#ifndef RANKLINE_TERM_DECODER_H
#define RANKLINE_TERM_DECODER_H

#include "view/common/input.h"

#include <stddef.h>

/* No sequence is longer. */
#define DECODER_MOST_BYTES 64

/* Decodes the first of `length` bytes, which is not 0, and returns how many it took: 0 if more must
 * come first. With `final` no more will, and it takes at least one. What means nothing to the
 * viewer gives INPUT_KEY_NONE. */
size_t decoder_next(const char *bytes, size_t length, bool final, struct input *input);

#endif
