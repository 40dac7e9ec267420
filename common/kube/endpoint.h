/* How libcurl reaches the API server: URL, proxy, TLS and authentication. */
#pragma once

#include <curl/curl.h>

#include "common/kube/identity.h"

struct endpoint {
    const struct kube_config *config; /* borrowed */
    char *base_url;
    bool uses_tls;
    char *proxy;       /* "" for none */
    char *host_header; /* with connect_to, only for tls-server-name */
    struct curl_slist *connect_to;
};

/* Call endpoint_done even after a failure. */
int endpoint_init(struct endpoint *endpoint, const struct kube_config *config, struct error *err);
void endpoint_done(struct endpoint *endpoint);

/* A new handle for a request to path, which adds its own headers to *headers. */
CURL *endpoint_open(const struct endpoint *endpoint, const struct identity *identity,
                    const char *path, struct curl_slist **headers);
