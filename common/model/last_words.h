/* Quotes of a container's last output, or of an Event. Pure. The caller owns each result. */
#pragma once

#include <stdbool.h>

/* The telling lines of a log's end, on one line, bounded and without credentials; NULL if none. */
char *last_words_of(const char *log);

/* `: "<text>"`, to follow a phrase. */
char *quotation_of(const char *text);

/* Whether two texts differ at most in the numbers within their quotation. Each run of a crashing
 * program has another time in its log, which must not cost a write. */
bool quotations_are_alike(const char *a, const char *b);
