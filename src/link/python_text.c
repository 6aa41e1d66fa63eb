#include "link/python_text.h"

#include "base/text.h"

#include <string.h>

/* Appends a value's text, escaping as Python does between two `quote`s unless that is 0. */
static void add_characters(struct buffer *out, const struct buffer *text, char quote)
{
    const char *end = buffer_text(text) + text->length;
    for (const char *at = buffer_text(text); at < end;) {
        const uint32_t character = text_decode(&at, end);
        char bytes[4];
        if (quote != 0 && (character == (uint32_t)quote || character == '\\')) {
            buffer_format(out, "\\%c", (char)character);
        } else if (quote != 0 && character < ' ') {
            buffer_format(out, "\\x%02x", (unsigned)character);
        } else {
            buffer_add(out, bytes, text_encode(character, bytes));
        }
    }
}

char *python_text_plain(struct buffer *out, struct json value)
{
    struct buffer text = {0};
    json_add_text(&text, value);
    buffer_cut(out, 0);
    buffer_add_text(out, "");
    add_characters(out, &text, 0);
    buffer_free(&text);
    return out->bytes;
}

/* Appends the string that opens at `at`, and returns where it ends. */
static const char *add_string(struct buffer *out, const char *at, const char *end,
                              struct buffer *scratch)
{
    const char *close = at + 1;
    while (close < end - 1 && *close != '"') {
        close += *close == '\\' ? 2 : 1;
    }
    const char *text = json_text((struct json){at, (size_t)(close + 1 - at)}, scratch);
    const char quote = strchr(text, '\'') != NULL && strchr(text, '"') == NULL ? '"' : '\'';
    buffer_add_char(out, quote);
    add_characters(out, scratch, quote);
    buffer_add_char(out, quote);
    return close + 1;
}

char *python_text_repr(struct buffer *out, struct json value)
{
    buffer_cut(out, 0);
    if (value.length == 0) {
        buffer_add_text(out, "[]");
        return out->bytes;
    }
    struct buffer scratch = {0};
    const char *end = value.bytes + value.length;
    for (const char *at = value.bytes; at < end;) {
        if (*at == '"') {
            at = add_string(out, at, end, &scratch);
        } else if (*at == 't' || *at == 'f' || *at == 'n') {
            /* Each is as long as the JSON word that it stands for. */
            const char *word = *at == 't' ? "True" : *at == 'f' ? "False" : "None";
            buffer_add_text(out, word);
            at += strlen(word);
        } else {
            if ((unsigned char)*at > ' ') {
                buffer_add_char(out, *at);
            }
            if (*at == ',' || *at == ':') {
                buffer_add_char(out, ' ');
            }
            at++;
        }
    }
    buffer_free(&scratch);
    return out->bytes;
}
