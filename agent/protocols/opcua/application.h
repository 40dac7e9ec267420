/* How an OPC UA server describes itself, or another. */
#pragma once

#include "agent/protocols/opcua/binary.h"
#include "common/base/strlist.h"

enum application_type {
    APPLICATION_SERVER = 0,
    APPLICATION_CLIENT = 1,
    APPLICATION_CLIENT_AND_SERVER = 2,
    APPLICATION_DISCOVERY_SERVER = 3,
};

/* Zeroed is empty. */
struct application {
    char *uri;
    char *name;
    uint32_t type;
    struct strlist discovery_urls;
};

void take_application(struct cursor *cursor, struct application *ret);
void application_done(struct application *application);
