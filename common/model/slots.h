/* The keys and values of an Instance's spec.deviceUsage, in Akri's forms.
 * The caller owns every result. */
#pragma once

#include <stdint.h>

#include "common/base/strlist.h"
#include "common/base/strmap.h"

/* "<name>-<number>": a slot of an Instance, or a device id of a Configuration's own resource. */
char *slot_id(const char *name, int64_t number);

/* The number in such an id of this name, or -1. */
int64_t slot_number(const char *name, const char *id);

/* "<node>", or "C:<pool id>:<node>" for a slot that was given out under the Configuration's
 * resource. pool_id may be NULL. */
char *slot_holder(const char *node, const char *pool_id);

/* Borrowed from holder. */
const char *slot_holder_node(const char *holder);

/* NULL if it has none. */
char *slot_holder_pool_id(const char *holder);

/* Adds each node that holds a slot, unless it is listed already. */
void slot_holder_nodes(const struct strmap *usage, struct strlist *nodes);
size_t slots_held(const struct strmap *usage);

/* A ResourceClaim's slots are held under a pool id of their own, "dra/<uid>". */
char *slot_id_of_claim(const char *uid);
/* pool_id may be NULL. */
bool slot_id_is_of_claim(const char *pool_id);
bool slot_holder_is_claim(const char *holder);
