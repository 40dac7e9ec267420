/* What one request presents to the API server, and how it checks the answer. */
#pragma once

#include <stdint.h>

#include "common/kube/config.h"

/* Each field is owned, or NULL. */
struct identity {
    char *token;
    char *certificate;
    char *key;
    char *ca;
};

#define cleanup_identity CLEANUP(identity_done)

void identity_done(struct identity *identity);

/* Reads and checks what the config holds or points to. On failure *ret is left alone. */
int identity_read(const struct kube_config *config, struct identity *ret, struct error *err);

/* Takes the token, or the certificate and key, from the ExecCredential that a plugin printed.
 * *ret_expires_ms is on the wall clock, or NEVER_MS. On failure the outputs are left alone. */
int identity_take_exec_output(struct identity *identity, const char *output,
                              const char *api_version, int64_t *ret_expires_ms, struct error *err);
