/* Local devices, chosen by udev rules. */
#pragma once

#include "agent/discovery/handler.h"

extern const struct handler udev_handler;
