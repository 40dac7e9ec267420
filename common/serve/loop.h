#pragma once

#include "common/base/error.h"

struct event_base;

/* Readies the libraries, and returns the process's event loop; NULL on failure. */
struct event_base *loop_new(struct error *err);
