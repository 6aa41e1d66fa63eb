#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
    struct error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    memcpy(error->message, fresh.message, strlen(fresh.message) + 1);
}

bool error_from_errno(struct error *error, const char *subject)
{
    return error_set(error, "%s: %s", subject, strerror(errno));
}
