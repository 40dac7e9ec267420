#include "common/model/probe.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/json/writer.h"

const char *probe_kind_name(enum probe_kind kind)
{
    static const char *const names[] = {
        [PROBE_TCP] = "tcpSocket", [PROBE_HTTP] = "httpGet",  [PROBE_EXEC] = "exec",
        [PROBE_RTSP] = "rtsp",     [PROBE_MODBUS] = "modbus", [PROBE_OPCUA] = "opcua",
    };

    return names[kind];
}

const char *probe_state_name(enum probe_state state)
{
    static const char *const names[] = {
        [PROBE_UNKNOWN] = "Unknown",
        [PROBE_FAILED] = "Failed",
        [PROBE_SUCCEEDED] = "Succeeded",
    };

    return names[state];
}

void probe_target_done(struct probe_target *target)
{
    free(target->host);
    free(target->port);
    free(target->url);
    free(target->unit);
    strlist_done(&target->command);
    *target = (struct probe_target){ 0 };
}

static char *copy_text(const struct json *object, const char *key)
{
    return xstrdup(text_or(json_text_at(object, key), ""));
}

static int64_t positive(const struct json *probe, const char *key, int64_t fallback)
{
    return MIN(MAX(json_int(json_get(probe, key), fallback), 1), INT32_MAX);
}

static enum probe_kind kind_of(const struct json *probe)
{
    for (enum probe_kind kind = PROBE_TCP; kind <= PROBE_OPCUA; kind++) {
        if (json_get(probe, probe_kind_name(kind)))
            return kind;
    }
    return PROBE_EXEC;
}

static void read_modbus(const struct json *modbus, struct probe *probe)
{
    struct register_test *test = &probe->register_test;

    probe->target.host = copy_text(modbus, "host");
    probe->target.port = xstrdup(text_or(json_text_at(modbus, "port"), "502"));
    probe->target.unit = xstrdup(text_or(json_text_at(modbus, "unit"), "1"));
    test->address = (uint16_t)json_int(json_get(modbus, "register"), 0);
    test->is_input = text_equal(json_text_at(modbus, "table"), "Input");
    test->min = json_int(json_get(modbus, "min"), INT64_MIN);
    test->max = json_int(json_get(modbus, "max"), INT64_MAX);

    /* A negative bound means nothing otherwise. */
    test->is_signed = json_is_true(json_get(modbus, "signed")) || test->max < 0 ||
                      (test->min < 0 && test->min != INT64_MIN);
}

static void read_action(const struct json *value, struct probe *probe)
{
    struct probe_target *target = &probe->target;

    target->kind = kind_of(value);
    const struct json *action = json_get(value, probe_kind_name(target->kind));

    if (target->kind == PROBE_TCP) {
        target->host = copy_text(action, "host");
        target->port = copy_text(action, "port");
    } else if (target->kind == PROBE_MODBUS) {
        read_modbus(action, probe);
    } else if (target->kind == PROBE_EXEC) {
        json_to_strlist(json_get(action, "command"), &target->command);
    } else {
        target->url = copy_text(action, "url");
        probe->awaits_media = json_is_true(json_get(action, "media"));
    }
}

static void read_login(const struct json *login, struct login_reference *ret)
{
    if (json_is_absent(login))
        return;

    ret->secret_name = copy_text(login, "secretName");
    ret->username_key = xstrdup(text_or(json_text_at(login, "usernameKey"), "username"));
    ret->password_key = xstrdup(text_or(json_text_at(login, "passwordKey"), "password"));
}

void probes_from_json(const struct json *list, struct probes *ret)
{
    JSON_FOREACH(value, list) {
        const char *name = json_text_at(value, "name");

        /* The CRD refuses all of these. */
        if (text_is_empty(name) || probes_find(ret, name) || ret->count == MAX_PROBES)
            continue;

        struct probe *probe = ARRAY_APPEND(ret->items, ret->count);
        probe->name = xstrdup(name);
        probe->fingerprint = json_fingerprint(value);
        probe->period_ms = positive(value, "periodSeconds", 10) * SECOND_MS;
        probe->timeout_ms = positive(value, "timeoutSeconds", 1) * SECOND_MS;
        probe->success_threshold = positive(value, "successThreshold", 1);
        probe->failure_threshold = positive(value, "failureThreshold", 3);
        read_action(value, probe);
        read_login(json_get(value, "login"), &probe->login);
    }
}

void probes_done(struct probes *probes)
{
    for (size_t i = 0; i < probes->count; i++) {
        free(probes->items[i].name);
        free(probes->items[i].fingerprint);
        free(probes->items[i].login.secret_name);
        free(probes->items[i].login.username_key);
        free(probes->items[i].login.password_key);
        probe_target_done(&probes->items[i].target);
    }
    free(probes->items);
    *probes = (struct probes){ 0 };
}

const struct probe *probes_find(const struct probes *probes, const char *name)
{
    for (size_t i = 0; i < probes->count; i++) {
        if (text_equal(probes->items[i].name, name))
            return &probes->items[i];
    }
    return NULL;
}

enum probe_verdict probes_verdict(const struct probes *probes, const struct probe_rows *rows,
                                  const char *node)
{
    static const enum probe_verdict by_state[] = {
        [PROBE_UNKNOWN] = PROBES_UNKNOWN,
        [PROBE_FAILED] = PROBES_FAILING,
        [PROBE_SUCCEEDED] = PROBES_PASSING,
    };
    enum probe_verdict worst = PROBES_PASSING;

    for (size_t i = 0; i < probes->count; i++) {
        const struct probe_row *row = probe_rows_find(rows, node, probes->items[i].name);
        enum probe_verdict verdict = row ? by_state[row->state] : PROBES_AWAITED;

        worst = MIN(worst, verdict);
    }
    return worst;
}

void probe_rows_from_json(const struct json *list, struct probe_rows *ret)
{
    JSON_FOREACH(value, list) {
        struct probe_row *row = ARRAY_APPEND(ret->items, ret->count);

        row->node = copy_text(value, "node");
        row->name = copy_text(value, "name");
        row->message = copy_text(value, "message");
        row->probed_ms = timestamp_parse(json_text_at(value, "lastProbeTime"));
        row->transition_ms = timestamp_parse(json_text_at(value, "lastTransitionTime"));

        for (enum probe_state state = 0; state < PROBE_STATE_COUNT; state++) {
            if (text_equal(json_text_at(value, "state"), probe_state_name(state)))
                row->state = state;
        }
    }
}

void probe_rows_done(struct probe_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        free(rows->items[i].node);
        free(rows->items[i].name);
        free(rows->items[i].message);
    }
    free(rows->items);
    *rows = (struct probe_rows){ 0 };
}

void probe_rows_add(struct probe_rows *rows, const struct probe_row *row)
{
    struct probe_row copy = *row;

    copy.node = xstrdup(row->node);
    copy.name = xstrdup(row->name);
    copy.message = xstrdup(row->message);
    *ARRAY_APPEND(rows->items, rows->count) = copy;
}

const struct probe_row *probe_rows_find(const struct probe_rows *rows, const char *node,
                                        const char *name)
{
    for (size_t i = 0; i < rows->count; i++) {
        if (text_equal(rows->items[i].node, node) && text_equal(rows->items[i].name, name))
            return &rows->items[i];
    }
    return NULL;
}

struct json *probe_row_to_json(const struct probe_row *row)
{
    struct json *value = json_new(JSON_OBJECT);

    json_set_string(value, "node", row->node);
    json_set_string(value, "name", row->name);
    json_set_string(value, "state", probe_state_name(row->state));
    json_set_string(value, "message", row->message);
    json_set_time(value, "lastProbeTime", row->probed_ms);
    json_set_time(value, "lastTransitionTime", row->transition_ms);
    return value;
}

struct json *probe_rows_to_json(const struct probe_rows *rows)
{
    struct json *list = json_new(JSON_ARRAY);

    for (size_t i = 0; i < rows->count; i++)
        json_append(list, probe_row_to_json(&rows->items[i]));
    return list;
}
