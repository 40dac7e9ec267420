#pragma once

#include "agent/discovery/handler.h"

extern const struct handler scan_handler;
