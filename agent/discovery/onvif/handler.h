/* Network cameras, found by WS-Discovery. */
#pragma once

#include "agent/discovery/handler.h"

extern const struct handler onvif_handler;
