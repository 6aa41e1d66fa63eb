#include "base/buffer.h"

#include "base/memory.h"
#include "base/vector.h"

#include <stdio.h>
#include <string.h>

static void make_room(struct buffer *buffer, size_t added)
{
    buffer->bytes = vector_reserve(buffer->bytes, &buffer->capacity, buffer->length + added + 1, 1);
}

void buffer_add(struct buffer *buffer, const char *bytes, size_t length)
{
    make_room(buffer, length);
    vector_append(buffer->bytes, &buffer->length, bytes, length, 1);
    buffer->bytes[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char byte)
{
    make_room(buffer, 1);
    char *end = buffer->bytes + buffer->length++;
    end[0] = byte;
    end[1] = '\0';
}

void buffer_repeat(struct buffer *buffer, const char *text, size_t times)
{
    for (size_t i = 0; i < times; i++) {
        buffer_add_text(buffer, text);
    }
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length >= 0) {
        make_room(buffer, (size_t)length);
        vsnprintf(buffer->bytes + buffer->length, (size_t)length + 1, format, arguments);
        buffer->length += (size_t)length;
    }
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(buffer, format, arguments);
    va_end(arguments);
}

void buffer_cut(struct buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->bytes[length] = '\0';
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes != NULL ? buffer->bytes : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->bytes != NULL ? buffer->bytes : memory_copy_bytes("", 0);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
