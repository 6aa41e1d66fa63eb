#include "formats/key_walk.h"

#include "base/text.h"

#include <string.h>

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

struct key_walk key_walk_start(const struct file_head *head)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *at = head->bytes;
    at = skip_space(text_starts_with(at, byte_order_mark) ? at + strlen(byte_order_mark) : at);
    if (*at != '{' && *at != '[') {
        return (struct key_walk){.at = at, .end = at};
    }
    return (struct key_walk){.at = at, .end = head->bytes + head->length, .opening = *at};
}

/* Just past the string that opens at `at`, or NULL if it does not close. */
static const char *end_of_string(const char *at, const char *end)
{
    for (at++; at < end; at++) {
        if (*at == '"') {
            return at + 1;
        }
        at += *at == '\\' && at + 1 < end;
    }
    return NULL;
}

bool key_walk_next(struct key_walk *walk, struct json *key)
{
    while (walk->at < walk->end) {
        const char *start = walk->at++;
        if (*start != '"') {
            walk->depth += (*start == '{' || *start == '[') - (*start == '}' || *start == ']');
            continue;
        }
        const char *after = end_of_string(start, walk->end);
        walk->at = after != NULL ? skip_space(after) : walk->end;
        if (*walk->at == ':') {
            walk->at = skip_space(walk->at + 1);
            *key = (struct json){start, (size_t)(after - start)};
            return true;
        }
    }
    return false;
}

struct json key_walk_scalar(const struct key_walk *walk)
{
    const char *after = *walk->at == '"' ? end_of_string(walk->at, walk->end)
                                         : walk->at + strspn(walk->at, "+-.0123456789eE");
    if (after == NULL || after == walk->end) {
        return (struct json){0};
    }
    return json_parse(walk->at, (size_t)(after - walk->at));
}
