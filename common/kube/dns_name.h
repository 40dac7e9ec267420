/* The forms of name that the API server accepts. Pure. */
#pragma once

#include <stdbool.h>

#define MAX_DNS_LABEL 63
#define MAX_DNS_SUBDOMAIN 253

/* Namespaces. */
bool is_dns_label(const char *name);

/* Nodes, Pods and most other objects. */
bool is_dns_subdomain(const char *name);
