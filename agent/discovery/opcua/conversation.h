/* The dialogue of OPC UA's FindServers. */
#pragma once

#include "agent/protocols/opcua/application.h"
#include "agent/protocols/opcua/channel.h"

struct conversation {
    struct channel channel;
    struct application *applications;
    size_t application_count;
    bool withholds_url;
};

void conversation_init(struct conversation *conversation, const char *url, int64_t wall_ms);
void conversation_done(struct conversation *conversation);
