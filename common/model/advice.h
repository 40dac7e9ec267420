/* The way out of each fault, which ends the message of a Ready condition. Pure.
 *
 * What passes by itself gets none. So the message also tells a fault from an ordinary start. */
#pragma once

#include "common/model/condition.h"

#define ADVICE_LEAD "To fix: "

/* Static; it follows ADVICE_LEAD. NULL if there is none. */
const char *advice_for(const char *reason, const char *message);

/* Borrowed: what follows ADVICE_LEAD in the message, or NULL. */
const char *advice_in(const char *message);

/* The message without its advice. The caller owns the result. */
char *advice_removed(const char *message);

/* For a stored Ready condition, which may be NULL. */
bool ready_tells_of_fault(const struct condition *ready);
