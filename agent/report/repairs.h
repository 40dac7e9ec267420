/* Spaces out the writes to an Instance that something keeps undoing. No I/O and no clock. */
#pragma once

#include <stdint.h>

#include "common/base/table.h"

/* Zeroed but for lease_ms, it is empty. */
struct repairs {
    int64_t lease_ms;
    struct table by_key;
};

void repairs_done(struct repairs *repairs);

/* A write has succeeded. */
void repairs_note_write(struct repairs *repairs, const char *key, int64_t now_ms);

/* This node has news for the Instance, so its next write is no repair. */
void repairs_forget(struct repairs *repairs, const char *key);

/* Forgets the Instances that have been left alone for a lease duration. */
void repairs_age(struct repairs *repairs, int64_t now_ms);

/* How long the next write must wait; 0 if it need not. */
int64_t repairs_wait_ms(const struct repairs *repairs, const char *key, int64_t now_ms);
