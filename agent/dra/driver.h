/* The DRA driver's one socket. It is opened only on a node that has had a Configuration with DRA.
 */
#pragma once

#include "agent/dra/preparation.h"

struct dra_driver;

/* What it points to is borrowed. */
struct dra_driver_options {
    struct preparation_tools tools;
    struct lease *lease;
    const char *kubelet_directory;
    const char *state_directory;
};

struct dra_driver *dra_driver_new(const struct dra_driver_options *options);
void dra_driver_free(struct dra_driver *driver);

/* The Configurations that apply to this node may have changed. */
void dra_driver_sync(struct dra_driver *driver);

/* For a while after our start the last run's answer stands, so that a restart withdraws nothing. */
bool dra_driver_is_registered(const struct dra_driver *driver,
                              const struct agent_record *inherited);

/* Adds what keeps the Configuration's devices from claims. */
void dra_driver_describe(const struct dra_driver *driver, struct discovery_report *report);
