/* Made-up devices for trying things out: one per description, and none while a file says OFFLINE.
 */
#pragma once

#include "agent/discovery/handler.h"

extern const struct handler debug_echo_handler;
