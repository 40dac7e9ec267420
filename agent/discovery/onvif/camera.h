/* Asks one camera whether it is alive and, the first time, for its addresses. */
#pragma once

#include "agent/discovery/onvif/settings.h"
#include "common/http/fetch.h"

enum camera_state {
    CAMERA_UNCHECKED,
    CAMERA_ALIVE,
    CAMERA_ABSENT,
    CAMERA_IN_DOUBT, /* the trouble is ours */
};

/* What the answers to Probes have said of it. */
struct hearsay {
    char *sender;
    bool claims_onvif;
    struct verdict verdict;
    unsigned first_round;
    unsigned last_round;
    bool is_displaced; /* the last round had another uuid at its URL */

    bool is_second_try;  /* at the address of its sender, after the URLs below had failed */
    struct strlist urls; /* those that it advertised, and that are worth trying */
    char *url_at_sender; /* to try if all of those fail; or NULL */
};

struct camera {
    char *id;
    char *url;
    char *uuid;
    struct hearsay heard;

    enum camera_state state;
    char *problem; /* why it is absent or in doubt */
    bool was_ever_alive;
    char *reached_at;

    bool is_described; /* it has given its addresses, or refused to */
    struct addresses in_use;
    struct addresses listed_first;
    char *description_problem;
    bool has_refused_token;
    bool needs_leniency; /* its addresses took Digest, its Date header, or mended XML */

    const struct onvif_settings *settings;
    struct http_transport *transport;
    struct login login;
    struct fetch *fetch; /* NULL between checks */
    struct fetch_server server;
    char *check_key;
    bool has_changed;
    void (*checked)(void *context, struct camera *camera, const char *key);
    void *context;
};

/* Borrows the login and the settings. */
struct camera *camera_new(const char *url, const char *uuid, struct login login,
                          const struct onvif_settings *settings);
void camera_free(struct camera *camera);

/* Akri's device id. The caller owns it. */
char *camera_id(const char *url, const char *uuid);

/* `checked` gets a copy of the key back, and may free the camera. */
void camera_check(struct camera *camera, struct http_transport *transport, const char *key,
                  void (*checked)(void *context, struct camera *camera, const char *key),
                  void *context);

/* By all filters, as far as its addresses are known. */
struct verdict camera_verdict(const struct camera *camera);
