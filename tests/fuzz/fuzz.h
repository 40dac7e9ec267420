#pragma once

/* What every fuzz target has. One must send nothing to any address that its input names. */

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The tests of limits read these. */
static inline void fuzz_note_refusal(const char *cause)
{
    if (cause && getenv("SHOW_REFUSALS"))
        puts(cause);
}
