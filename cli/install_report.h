/* What is right and wrong with an install of Vigla itself. Pure. */
#pragma once

#include "cli/roster.h"

/* Zeroed is empty, but for the namespace. */
struct install_report {
    const char *namespace;
    struct strlist passed;
    struct strlist faults;
};

#define cleanup_install_report CLEANUP(install_report_done)

void install_report_done(struct install_report *report);

/* served is the APIResourceList of the resource's group; NULL if there is no such group. */
void install_report_crd(struct install_report *report, const struct resource *resource,
                        bool has_status, const struct json *served);

/* Either may be NULL, if it does not exist. */
void install_report_policy(struct install_report *report, const char *name,
                           const struct json *policy, const struct json *binding);

/* A list of the daemons' own Pods. */
void install_report_pods(struct install_report *report, const struct json *pods);

void install_report_controller(struct install_report *report, bool holds_lease);
void install_report_agents(struct install_report *report, const struct roster *roster);
