#include "agent/grpc/arena.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

void arena_done(struct arena *arena)
{
    for (size_t i = 0; i < arena->count; i++)
        free(arena->blocks[i]);
    free(arena->blocks);
}

void *arena_keep(struct arena *arena, void *block)
{
    *ARRAY_APPEND(arena->blocks, arena->count) = block;
    return block;
}

void *arena_message(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_keep(arena, xcalloc(1, type->sizeof_message));

    protobuf_c_message_init(type, message);
    return message;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_keep(arena, text_from_bytes(text, strlen(text)));
}
