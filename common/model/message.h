/* Pieces of messages. The caller owns every result. */
#pragma once

#include "common/base/strlist.h"

#define MAX_LISTED 10

/* "a, b and c", or past the limit "a, b and 3 more". */
char *message_names(const struct strlist *names, size_t limit);

/* "a; b; and 3 more", with each clause cut so that all fit in one message. */
char *message_clauses(const struct strlist *clauses, size_t limit);

/* The same as a sentence, with a capital and a full stop. */
char *message_of_clauses(const struct strlist *clauses);

/* "1 node", "0 devices". */
char *message_count(size_t count, const char *noun);

/* The text with a full stop, unless it has one. */
char *message_sentence(const char *text);

/* A device's id as a message shows it: of a path in sysfs only the kernel's name, and not too long.
 */
char *message_device_id(const char *id);

/* To begin a sentence: "Device dock", or "The device" if id is NULL. */
char *message_device(const char *id);
