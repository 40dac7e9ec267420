/* Holds what a reply points to, until it is packed. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/memory.h"

/* Zeroed is empty. */
struct arena {
    void **blocks;
    size_t count;
};

void arena_done(struct arena *arena);

/* Takes ownership of the block, and returns it. */
void *arena_keep(struct arena *arena, void *block);
NEVER_NULL void *arena_message(struct arena *arena, const ProtobufCMessageDescriptor *type);
/* A copy that is valid UTF-8: the kubelet refuses a whole reply for one string that is not. */
char *arena_text(struct arena *arena, const char *text);
