/* Devices at addresses that the Configuration gives: TCP endpoints, and paths under /dev. */
#pragma once

#include "agent/discovery/handler.h"

extern const struct handler static_handler;
