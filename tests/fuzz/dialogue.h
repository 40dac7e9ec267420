#pragma once

#include <sys/param.h>

#include "agent/protocols/dialogue.h"
#include "tests/fuzz/fuzz.h"

/* Feeds it in pieces, as a connection would. Returns whether it came to its end. */
static inline bool fuzz_dialogue(struct dialogue *dialogue, const uint8_t *data, size_t size)
{
    cleanup_error struct error err = { 0 };
    size_t chunk = MIN(size / 3 + 1, 4096);

    for (size_t at = 0; at < size && !err.message && !dialogue->is_finished; at += chunk)
        dialogue->feed(dialogue, data + at, MIN(chunk, size - at), &err);
    fuzz_note_refusal(err.message);
    return dialogue->is_finished;
}
