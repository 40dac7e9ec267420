/* Holds one FindServers conversation with a server, within a deadline. */
#pragma once

#include "agent/discovery/opcua/conversation.h"
#include "common/net/dialer.h"

struct find_servers;

/* Borrowed for the length of a callback. */
struct find_servers_result {
    const struct conversation *answer; /* NULL after a failure */
    struct net_failure failure;
    const char *peer;   /* the address and port that took the connection, or NULL */
    bool is_unresolved; /* it has failed because the name did not resolve */
};

struct find_servers_request {
    const char *url;     /* must be valid */
    bool is_from_device; /* as for a dial */

    /* Called once. The call then frees itself, so do not cancel it from here on. */
    void (*done)(void *context, const struct find_servers_result *result);
    void *context;
};

struct find_servers *find_servers_start(struct dialer *dialer,
                                        const struct find_servers_request *request);

/* No callback follows. NULL is fine. */
void find_servers_cancel(struct find_servers *call);
