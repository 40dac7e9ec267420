/* Why a rule matches nothing: the device that comes closest, and the term that it fails. */
#pragma once

#include <libudev.h>

#include "agent/discovery/udev/rule.h"
#include "common/model/search.h"

/* Visits every device in sysfs, so it is slow. The caller frees the hint's subject and text.
 * `number` counts the rules from 1. */
struct hint udev_find_closest(struct udev *udev, const struct udev_rule *rule, size_t number);
