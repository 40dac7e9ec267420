/* What bears on the brokers of one owner, beside the brokers themselves. All of it is borrowed. */
#pragma once

#include "common/base/table.h"
#include "common/kube/write_history.h"
#include "controller/brokers/broker_backoff.h"

/* What a dry run has shown of a Configuration's Pods. Admission may add tolerations. */
struct admission {
    int64_t generation;    /* of the Configuration; 0 until there has been one */
    int64_t asked_ms;      /* steady clock */
    struct json *pod_spec; /* as it would be stored; NULL if it was refused */
};

/* What the Events of a stuck Pod, or of a Job without Pods, have shown. */
struct broker_warning {
    char *event_uid; /* these three are NULL if there was no Warning */
    char *reason;
    char *message;
    int64_t first_read_ms; /* steady clock */
    int64_t read_ms;
};

struct broker_context {
    const struct broker_backoff *backoff; /* may be NULL */
    const struct write_history *writes;   /* all of the owner's; may be NULL */
    struct admission admission;
    const struct table *warnings; /* struct broker_warning by the broker's uid; may be NULL */

    /* What an earlier owner of the same name had, and the garbage collector has yet to remove. */
    const struct broker **leftovers;
    size_t leftover_count;

    /* Why a kind's cache cannot be believed, or NULL. No broker of such a kind is passed on. */
    const char *unwatched[BROKER_KIND_COUNT];
};
