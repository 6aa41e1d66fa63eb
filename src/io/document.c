#include "io/document.h"

#include "base/buffer.h"
#include "io/source.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

/* Guards cJSON's own global; it holds no state of ours. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static void describe_fault(const char *bytes, const char *fault, const char *name,
                           struct error *error)
{
    size_t line = 1;
    size_t column = 1;
    for (; bytes < fault; bytes++) {
        line += *bytes == '\n';
        column = *bytes == '\n' ? 1 : column + 1;
    }
    error_format(error, "%s: not valid JSON near line %zu, column %zu", name, line, column);
}

cJSON *document_parse(const char *bytes, size_t length, const char *name, struct error *error)
{
    const char *const end = bytes + length;
    if (length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0) {
        bytes += 3;
    }
    const char *rest = bytes;
    pthread_mutex_lock(&parser_lock);
    cJSON *document = cJSON_ParseWithLengthOpts(bytes, (size_t)(end - bytes), &rest, false);
    pthread_mutex_unlock(&parser_lock);
    while (document != NULL && rest < end && isspace((unsigned char)*rest)) {
        rest++;
    }
    if (document == NULL || rest < end) {
        describe_fault(bytes, rest, name, error);
        cJSON_Delete(document);
        return NULL;
    }
    return document;
}

cJSON *document_load(const char *path, struct error *error)
{
    struct source *source = source_open(path, NULL, NULL, error);
    if (source == NULL) {
        return NULL;
    }
    struct buffer text = {0};
    cJSON *document = source_read_whole(source, DOCUMENT_MOST_BYTES, &text, error)
                          ? document_parse(buffer_text(&text), text.length, path, error)
                          : NULL;
    buffer_free(&text);
    source_close(source);
    return document;
}
