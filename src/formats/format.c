#include "formats/format.h"

#include "base/memory.h"

#include <string.h>

static const struct format *const formats[] = {
#define X(name) &format_##name,
    FORMATS(X)
#undef X
};

bool file_head_holds(const struct file_head *head, const char *text)
{
    return memmem(head->bytes, head->length, text, strlen(text)) != NULL;
}

size_t format_count(void)
{
    return COUNT_OF(formats);
}

const struct format *format_at(size_t index)
{
    return formats[index];
}

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(formats[i]->name, name) == 0) {
            return formats[i];
        }
    }
    return NULL;
}

const struct format *format_sniff(const struct file_head *head)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->sniff(head)) {
            return formats[i];
        }
    }
    return NULL;
}
