#include "io/json_quick.h"

name_id json_intern(struct json_memo *memo, struct names *names, struct json value,
                    struct json_memo_entry *entry)
{
    struct json text = json_unquoted(value);
    bool is_null = json_type(value) == JSON_NULL;
    bool has_escapes = text.length > 0 && memchr(text.bytes, '\\', text.length) != NULL;
    if (has_escapes) {
        text.bytes = json_text(value, &memo->decoded);
        text.length = memo->decoded.length;
    }
    name_id name = is_null ? NAME_EMPTY : names_intern(names, text.bytes, text.length);
    /* A long value is recognised by comparing it with its name, which must then be its very text.
     */
    bool is_verbatim = json_type(value) == JSON_STRING && !has_escapes;
    if (entry != NULL && (is_verbatim || value.length <= 2 * sizeof entry->head)) {
        entry->length = (uint32_t)value.length;
        entry->name = name;
    }
    return name;
}
