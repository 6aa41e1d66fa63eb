#include "formats/json_draft.h"

#include "base/memory.h"

#include <stdlib.h>

struct json_writer *json_draft_begin(struct json_draft *draft)
{
    FILE *stream = draft->writer.stream;
    if (stream == NULL && (stream = open_memstream(&draft->bytes, &draft->length)) == NULL) {
        memory_exhausted();
    }
    rewind(stream);
    draft->writer = (struct json_writer){.stream = stream};
    json_begin_object(&draft->writer, NULL);
    return &draft->writer;
}

struct json json_draft_end(struct json_draft *draft)
{
    json_end_object(&draft->writer);
    if (fflush(draft->writer.stream) != 0 || ferror(draft->writer.stream)) {
        memory_exhausted();
    }
    return (struct json){draft->bytes, draft->length};
}

void json_draft_free(struct json_draft *draft)
{
    if (draft->writer.stream != NULL) {
        fclose(draft->writer.stream);
    }
    free(draft->bytes);
    *draft = (struct json_draft){0};
}

void json_write_copy(struct json_writer *writer, const char *key, struct json value)
{
    if (value.length > 0) {
        json_write_raw(writer, key, value.bytes, value.length);
    }
}
