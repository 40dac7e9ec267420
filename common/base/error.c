#include "common/base/error.h"

#include <stdlib.h>

void error_done(struct error *err)
{
    free(STEAL(err->message));
}

struct error *error_replace(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = xvasprintf(format, arguments);
    va_end(arguments);

    free(err->message);
    err->message = message;
    return err;
}

struct error *error_prefix(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *context = xvasprintf(format, arguments);
    va_end(arguments);

    return error_replace(err, "%s: %s", context, err->message);
}
