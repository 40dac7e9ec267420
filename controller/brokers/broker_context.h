/* What bears on the brokers of one owner, beside the brokers themselves. All of it is borrowed. */
#pragma once

#include "common/kube/write_history.h"
#include "controller/brokers/broker_backoff.h"

/* The writes to an owner itself, as its history names them. */
#define TARGET_STATUS "write the status"
#define TARGET_MEMBERS "update the Instance's nodes and slots"
#define TARGET_DELETE "delete the Instance"
#define TARGET_FINALIZERS "remove Akri's finalizers"

struct broker_context {
    const struct broker_backoff *backoff;
    const struct write_history *writes; /* all of the owner's; may be NULL */

    /* What an earlier owner of the same name had, and the garbage collector has yet to remove. */
    const struct broker **leftovers;
    size_t leftover_count;

    /* Why a kind's cache cannot be believed, or NULL. No broker of such a kind is passed on. */
    const char *unwatched[BROKER_KIND_COUNT];
};
