/* The device ids that a resource shows the kubelet, and which of them we prefer. No I/O. */
#pragma once

#include "agent/slots/device_set.h"

struct advertised_device {
    char *id;
    bool is_healthy;
};

struct advertised_devices {
    struct advertised_device *items;
    size_t count;
};

void advertised_done(struct advertised_devices *offers);
bool advertised_equal(const struct advertised_devices *a, const struct advertised_devices *b);
struct advertised_devices advertised_list(const struct device_set *set);

/* Adds ids from `available` to *chosen until it has `size`. */
void advertised_prefer(const struct device_set *set, const struct strlist *available, size_t size,
                       struct strlist *chosen);
