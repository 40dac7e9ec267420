#include "common/model/agent_lease.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/json/reader.h"
#include "common/json/writer.h"
#include "common/model/condition.h"
#include "common/model/names.h"

#define RECORD_FORMAT 1
#define MAX_CAUSE_BYTES 1024
#define MAX_NOTES 5

/* All of an object's annotations together may take 256 KiB, and the heartbeat depends on it. */
#define MAX_RECORD_BYTES ((size_t)200 << 10)

void discovery_report_done(struct discovery_report *report)
{
    free(report->configuration_key);
    free(report->uid);
    free(report->reason);
    free(report->cause);
    strlist_done(&report->notes);
}

void agent_record_done(struct agent_record *record)
{
    for (size_t i = 0; i < record->report_count; i++)
        discovery_report_done(&record->reports[i]);
    free(record->reports);
    free(record->version);
    strlist_done(&record->handlers);
    *record = (struct agent_record){ 0 };
}

struct discovery_report *agent_record_add(struct agent_record *record,
                                          const struct discovery_report *report)
{
    struct discovery_report *copy = ARRAY_APPEND(record->reports, record->report_count);

    copy->configuration_key = xstrdup(report->configuration_key);
    copy->uid = xstrdup(report->uid);
    copy->generation = report->generation;
    copy->reason = xstrdup(report->reason);
    copy->cause = xstrdup_or_null(report->cause);
    copy->devices = report->devices;
    strlist_add_all(&copy->notes, &report->notes);
    return copy;
}

const struct discovery_report *agent_record_find(const struct agent_record *record,
                                                 const struct object *configuration)
{
    for (size_t i = 0; i < record->report_count; i++) {
        if (text_equal(record->reports[i].uid, configuration->uid))
            return &record->reports[i];
    }
    return NULL;
}

bool discovery_report_is_failure(const struct discovery_report *report)
{
    return !text_equal(report->reason, REASON_HANDLER_STARTED);
}

void agent_record_parse(const char *text, struct agent_record *ret)
{
    cleanup_error struct error ignored = { 0 };
    cleanup_json struct json *value = json_parse(text_or(text, "{}"), &ignored);

    ret->version = xstrdup_or_null(json_text_at(value, "version"));
    json_to_strlist(json_get(value, "handlers"), &ret->handlers);

    JSON_FOREACH(row, json_get(value, "configurations")) {
        if (!row->key || !json_text_at(row, "uid") || !json_text_at(row, "reason"))
            continue;

        struct discovery_report *report = ARRAY_APPEND(ret->reports, ret->report_count);
        report->configuration_key = xstrdup(row->key);
        report->uid = xstrdup(json_text_at(row, "uid"));
        report->generation = json_int(json_get(row, "generation"), 0);
        report->reason = xstrdup(json_text_at(row, "reason"));
        report->cause = xstrdup_or_null(json_text_at(row, "cause"));
        report->devices = json_int(json_get(row, "devices"), 0);
        json_to_strlist(json_get(row, "notes"), &report->notes);
    }
}

static struct json *bounded_string(const char *text)
{
    cleanup_free char *bounded = text_printable(text, MAX_CAUSE_BYTES);

    return json_new_string(bounded);
}

static struct json *report_to_json(const struct discovery_report *report)
{
    struct json *row = json_new(JSON_OBJECT);

    json_set_string(row, "uid", report->uid);
    json_set_int(row, "generation", report->generation);
    json_set_string(row, "reason", report->reason);
    json_set_int(row, "devices", report->devices);
    if (report->cause)
        json_set(row, "cause", bounded_string(report->cause));
    for (size_t i = 0; i < MIN(report->notes.count, MAX_NOTES); i++)
        json_append(json_ensure(row, "notes", JSON_ARRAY), bounded_string(report->notes.items[i]));
    return row;
}

char *agent_record_write(const struct agent_record *record)
{
    cleanup_json struct json *value = json_new(JSON_OBJECT);
    size_t bytes = 0;

    json_set_int(value, "format", RECORD_FORMAT);
    json_set_string(value, "version", record->version);
    json_set(value, "handlers", json_from_strlist(&record->handlers));

    struct json *rows = json_ensure(value, "configurations", JSON_OBJECT);
    for (size_t i = 0; i < record->report_count; i++) {
        const struct discovery_report *report = &record->reports[i];
        cleanup_json struct json *row = report_to_json(report);
        cleanup_free char *text = json_write(row);

        bytes += strlen(report->configuration_key) + strlen(text) + strlen("\"\":,");
        if (bytes <= MAX_RECORD_BYTES)
            json_add_member(rows, report->configuration_key, STEAL(row));
    }
    return json_write(value);
}

/* The holder is the node, unless someone changed it; the name is too, unless it was shortened. */
static char *node_of_lease(const char *name, const char *holder)
{
    if (!text_starts_with(name, AGENT_LEASE_PREFIX))
        return NULL;

    cleanup_free char *expected = name_of_agent_lease(text_or(holder, ""));
    return xstrdup(text_equal(name, expected) ? text_or(holder, "")
                                              : name + strlen(AGENT_LEASE_PREFIX));
}

static struct object *parse(const struct json *value)
{
    struct agent_lease *lease = NEW(struct agent_lease);
    const char *record =
        text_or(json_text_at(value, "metadata", "annotations", ANNOTATION_AGENT_RECORD), "");
    int64_t seconds = json_int(json_at(value, "spec", "leaseDurationSeconds"), 0);

    object_init(&lease->object, value);
    lease->node = node_of_lease(lease->object.name, json_text_at(value, "spec", "holderIdentity"));
    lease->duration_ms = MIN(seconds, INT32_MAX) * SECOND_MS;
    lease->record_fingerprint = digest_hex(record, strlen(record), 8);
    agent_record_parse(record, &lease->record);
    return &lease->object;
}

static void lease_free(struct object *object)
{
    struct agent_lease *lease = (struct agent_lease *)object;

    object_done(object);
    agent_record_done(&lease->record);
    free(lease->record_fingerprint);
    free(lease->node);
    free(lease);
}

const struct resource agent_lease_resource = {
    .api_version = "coordination.k8s.io/v1",
    .kind = "Lease",
    .plural = "leases",
    .parse = parse,
    .free = lease_free,
};
