/* Mends XML that a device has put together with printf. */
#pragma once

#include <stddef.h>

/* UTF-8 that starts at the first tag, has no control characters, and in which an & that begins no
 * reference stands for itself. The caller owns the result. */
char *xml_repaired(const char *bytes, size_t length);
