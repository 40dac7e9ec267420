/* Answers the Inquiries that are meant for this node. */
#pragma once

#include "agent/configurations/references.h"
#include "agent/discovery/tools.h"
#include "common/kube/client.h"

struct responder;

/* What it points to is borrowed. */
struct responder_options {
    struct kube_client *client;
    const struct discovery_tools *tools;
    const char *node;
    const struct strlist *secret_namespaces;
};

struct responder *responder_new(const struct responder_options *options);
void responder_free(struct responder *responder);
