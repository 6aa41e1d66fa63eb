/* What a file of no known format seems to be, so that its refusal can name a cause. */
#ifndef RANKLINE_FORMATS_STRANGER_H
#define RANKLINE_FORMATS_STRANGER_H

#include "formats/format.h"

/* Always false. `name` is what messages call the file. */
bool stranger_explain(const struct file_head *head, const char *name, struct error *error);

#endif
