#pragma once

/* Puts a device's properties in place of each $(KEY) of a probe. Pure.
 *
 * Devices supply the values, so each stays what its place makes it: one host, one piece of a path
 * or one argument. $$(KEY) stands for the text $(KEY). */

#include "common/base/error.h"
#include "common/model/probe.h"

/* Call probe_target_done on *ret even after a failure. */
int probe_target_expand(const struct probe_target *written, const struct strmap *properties,
                        struct probe_target *ret, struct error *err);
