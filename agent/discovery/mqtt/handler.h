#pragma once

#include "agent/discovery/handler.h"

extern const struct handler mqtt_handler;
