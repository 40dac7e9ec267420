#pragma once

#include "agent/discovery/handler.h"

extern const struct handler mdns_handler;
