#include "common/model/probe.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/json/writer.h"

const char *probe_kind_name(enum probe_kind kind)
{
    static const char *const names[] = {
        [PROBE_TCP] = "tcpSocket",
        [PROBE_HTTP] = "httpGet",
        [PROBE_EXEC] = "exec",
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

static void read_target(const struct json *probe, struct probe_target *target)
{
    const struct json *tcp = json_get(probe, probe_kind_name(PROBE_TCP));
    const struct json *http = json_get(probe, probe_kind_name(PROBE_HTTP));

    if (tcp) {
        target->kind = PROBE_TCP;
        target->host = copy_text(tcp, "host");
        target->port = copy_text(tcp, "port");
    } else if (http) {
        target->kind = PROBE_HTTP;
        target->url = copy_text(http, "url");
    } else {
        target->kind = PROBE_EXEC;
        json_to_strlist(json_at(probe, probe_kind_name(PROBE_EXEC), "command"), &target->command);
    }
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
        read_target(value, &probe->target);
    }
}

void probes_done(struct probes *probes)
{
    for (size_t i = 0; i < probes->count; i++) {
        free(probes->items[i].name);
        free(probes->items[i].fingerprint);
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
