#pragma once

/* A Configuration's probes, and the rows in which each node says how they went. */

#include "common/json/json.h"

#define MAX_PROBES 8
#define MAX_PROBE_MESSAGE_BYTES 256

enum probe_kind {
    PROBE_TCP,
    PROBE_HTTP,
    PROBE_EXEC,
    PROBE_RTSP,
    PROBE_MODBUS,
    PROBE_OPCUA,
};

/* Where a probe goes. Only the fields of its kind are set. */
struct probe_target {
    enum probe_kind kind;
    char *host;
    char *port;
    char *url;
    char *unit;
    struct strlist command;
};

/* Which register a Modbus probe reads, and what it must hold. */
struct register_test {
    uint16_t address;
    bool is_input;
    bool is_signed;
    int64_t min; /* INT64_MIN if there is none */
    int64_t max; /* INT64_MAX likewise */
};

/* In a Secret of the Configuration's namespace. */
struct login_reference {
    char *secret_name; /* NULL if the probe has no login */
    char *username_key;
    char *password_key;
};

struct probe {
    char *name;
    char *fingerprint;
    struct probe_target target; /* as written, with each $(KEY) */
    struct register_test register_test;
    bool awaits_media;
    struct login_reference login;
    int64_t period_ms;
    int64_t timeout_ms;
    int64_t success_threshold;
    int64_t failure_threshold;
};

/* Zeroed is empty. */
struct probes {
    struct probe *items;
    size_t count;
};

enum probe_state {
    PROBE_UNKNOWN,
    PROBE_FAILED,
    PROBE_SUCCEEDED,
    PROBE_STATE_COUNT,
};

/* Times are on the agent's wall clock, so they are only for people. */
struct probe_row {
    char *node;
    char *name;
    char *message;
    enum probe_state state;
    int64_t probed_ms;
    int64_t transition_ms;
};

/* Zeroed is empty. */
struct probe_rows {
    struct probe_row *items;
    size_t count;
};

/* How one node fares with all of a Configuration's probes. Higher is better. */
enum probe_verdict {
    PROBES_FAILING,
    PROBES_UNKNOWN, /* one cannot be run */
    PROBES_AWAITED, /* one has no row yet */
    PROBES_PASSING,
};

const char *probe_kind_name(enum probe_kind kind);
const char *probe_state_name(enum probe_state state);
void probe_target_done(struct probe_target *target);

void probes_from_json(const struct json *list, struct probes *ret);
void probes_done(struct probes *probes);
const struct probe *probes_find(const struct probes *probes, const char *name);
/* Rows of probes that the Configuration no longer has do not count. */
enum probe_verdict probes_verdict(const struct probes *probes, const struct probe_rows *rows,
                                  const char *node);

void probe_rows_from_json(const struct json *list, struct probe_rows *ret);
void probe_rows_done(struct probe_rows *rows);
/* Copies the row. */
void probe_rows_add(struct probe_rows *rows, const struct probe_row *row);
const struct probe_row *probe_rows_find(const struct probe_rows *rows, const char *node,
                                        const char *name);
struct json *probe_row_to_json(const struct probe_row *row);
struct json *probe_rows_to_json(const struct probe_rows *rows);
