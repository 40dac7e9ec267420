/* The rhythm of a handler that must ask: a round every interval, in which targets are checked side
 * by side, so that a slow one delays no other. Each target keeps its state between checks. */
#pragma once

#include "agent/discovery/handler.h"

struct poller;

struct poller_options {
    const struct handler_host *host;

    /* Adds the targets of a new round. Those of the last one may still wait or run. */
    void (*begin_round)(void *run);

    /* Leads, now or later, to poller_checked. key lives until then. */
    void (*check)(void *run, const char *key);

    /* Adds what is known now. A target that is yet to be checked is left out: the poller doubts the
     * rest until its first round is over. */
    void (*collect)(void *run, struct finding *finding);
    void *run;
};

struct poller *poller_new(const struct poller_options *options);
void poller_free(struct poller *poller);

/* A known target is one whose device is seen or has an Instance. It waits for no unknown one.
 * A key that already waits is not added again; one that is being checked runs again afterwards. */
void poller_add(struct poller *poller, const char *key, bool is_known);
void poller_checked(struct poller *poller, const char *key, bool has_changed);

/* Something has changed outside a check. */
void poller_changed(struct poller *poller);

/* While it is held, more targets may come, so the first round is not over. */
void poller_hold(struct poller *poller, bool is_held);
