/* One look through sysfs. */
#pragma once

#include <libudev.h>

#include "agent/discovery/finding.h"
#include "agent/discovery/udev/rule.h"

#define UDEV_DATABASE "/run/udev/data"

struct udev_query {
    struct udev_rule *rules; /* ORed */
    size_t rule_count;
    bool group_recursive;
    char *permissions;
};

/* Adds devices and notes. is_in_vain has room for each rule, and says whether it matches nothing.
 */
int udev_scan(struct udev *udev, const struct udev_query *query, struct finding *ret,
              bool *is_in_vain, struct error *err);
