/* Why something could not be done: one line, for the user, that names the file and the cause.
 * It may hold bytes from a trace, so whoever prints it sanitises it. */
#ifndef RANKLINE_BASE_ERROR_H
#define RANKLINE_BASE_ERROR_H

#include <stdbool.h>

struct error {
    char message[2048];
};

/* Sets the message. Arguments may point into the old one. */
void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Sets the message and is false, for `return error_set(error, ...)`. */
#define error_set(...) (error_format(__VA_ARGS__), error_failed())

static inline bool error_failed(void)
{
    return false;
}

/* Sets "`subject`: what errno says" and is false. */
bool error_from_errno(struct error *error, const char *subject);

#endif
