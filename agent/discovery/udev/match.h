/* Tests one device against a rule. */
#pragma once

#include <libudev.h>

#include "agent/discovery/udev/rule.h"

bool udev_rule_matches(const struct udev_rule *rule, struct udev_device *device);

/* Whether the term does, or another of the rule's that may stand in for it. */
bool udev_term_holds(const struct udev_rule *rule, const struct udev_term *term,
                     struct udev_device *device);

/* Whether the outcome would be another in udev, which takes no regular expressions. */
bool udev_rule_differs_in_udev(const struct udev_rule *rule, struct udev_device *device);

/* The link under /dev by which the rule chose the device, or NULL. Borrowed from the device. */
const char *udev_rule_chosen_link(const struct udev_rule *rule, struct udev_device *device);
