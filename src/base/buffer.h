/* A growable text. A zeroed buffer is empty. Once anything was added, `bytes` is terminated. */
#ifndef RANKLINE_BASE_BUFFER_H
#define RANKLINE_BASE_BUFFER_H

#include <stdarg.h>
#include <stddef.h>

struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
};

void buffer_add(struct buffer *buffer, const char *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char byte);
void buffer_repeat(struct buffer *buffer, const char *text, size_t times);
void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Shortens the text to at most `length` bytes and keeps the room. */
void buffer_cut(struct buffer *buffer, size_t length);

/* Never NULL; valid until the buffer changes. */
const char *buffer_text(const struct buffer *buffer);

/* Hands the text to the caller, who frees it, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

#endif
