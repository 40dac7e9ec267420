/* The client's side of OPC UA's FindServers over opc.tcp, without security: Hello,
 * OpenSecureChannel, FindServers, CloseSecureChannel. Bytes in, bytes out; no I/O. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strlist.h"

enum application_type {
    APPLICATION_SERVER = 0,
    APPLICATION_CLIENT_AND_SERVER = 2,
    APPLICATION_DISCOVERY_SERVER = 3,
};

struct application {
    char *uri;
    char *name;
    uint32_t type;
    struct strlist discovery_urls;
};

struct conversation {
    char *url;
    int64_t wall_ms;
    struct buffer to_send; /* for the caller to send, and empty */

    bool is_inconclusive; /* it has failed in a way that is no sign that the server is gone */
    bool is_finished;
    struct application *applications;
    size_t application_count;

    enum {
        AWAITS_ACKNOWLEDGE,
        AWAITS_CHANNEL,
        AWAITS_SERVERS
    } stage;
    bool withholds_url;
    struct buffer received;
    struct buffer reply; /* the bodies of its chunks */
    size_t total_bytes;
    uint32_t channel;
    uint32_t token;
    uint32_t sequence;
};

void conversation_init(struct conversation *conversation, const char *url, int64_t wall_ms);
void conversation_done(struct conversation *conversation);
int conversation_feed(struct conversation *conversation, const void *bytes, size_t length,
                      struct error *err);
