/* Holds one FindServers conversation with a server, within a deadline. */
#pragma once

#include "agent/discovery/opcua/conversation.h"
#include "common/net/dialer.h"

struct find_servers;

/* url must be valid, with a port. `done` is called once, with the finished conversation or a
 * failure; the call is freed by then. */
struct find_servers *find_servers_start(struct dialer *dialer, const char *url,
                                        void (*done)(void *context,
                                                     const struct conversation *answer,
                                                     const char *failure),
                                        void *context);

/* No callback follows. NULL is fine. */
void find_servers_cancel(struct find_servers *call);
