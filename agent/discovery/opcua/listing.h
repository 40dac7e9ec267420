/* Gives each application in an answer the URL that brokers should use, which is also its id.
 * No I/O: every node that gets the same answer comes to the same ids. */
#pragma once

#include "agent/discovery/opcua/conversation.h"

struct entry {
    const struct application *application; /* these two borrow from the answer */
    const char *advertised;                /* its first opc.tcp URL, or NULL */

    char *id;       /* NULL if there is no way to reach it */
    bool is_direct; /* it is served by the port that has answered, and not merely listed there */
};

/* Zeroed is empty. */
struct listing {
    struct entry *entries;
    size_t count;
};

#define cleanup_listing CLEANUP(listing_done)

/* own_hosts are this machine's name and addresses. They matter only for a URL on loopback. */
void listing_read(const struct conversation *answer, const struct strlist *own_hosts,
                  struct listing *ret);
void listing_done(struct listing *listing);
