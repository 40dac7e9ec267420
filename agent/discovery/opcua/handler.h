/* OPC UA servers, found by asking servers or discovery servers at known URLs. */
#pragma once

#include "agent/discovery/handler.h"

extern const struct handler opcua_handler;
