/* What is plugged into this machine, with a rule for each device. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "common/json/json.h"

/* The rows of an Inquiry's status.devices, which the caller owns; NULL on failure.
 * *ret_left_off counts those past the limit. */
struct json *udev_list_plugged_in(bool includes_virtual, size_t *ret_left_off, struct error *err);
