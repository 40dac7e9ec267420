#include "agent/discovery/mdns/summary.h"

#include <stdlib.h>

#include "agent/discovery/remarks.h"
#include "common/base/text.h"
#include "common/model/message.h"
#include "common/net/address.h"

#define MAX_SHOWN_BYTES 100
#define MAX_TYPES_SHOWN 3

struct summary {
    const struct mdns_services *services;
    struct finding *finding;
    size_t answering;
    struct remarks left_out;
    struct remarks filtered;
};

static char *host_as_text(const struct mdns_service *service)
{
    cleanup_free char *first = NULL;
    cleanup_free char *rest = NULL;

    if (!mdns_name_split(service->host, &first, &rest))
        return xstrdup("");
    return rest[0] ? xasprintf("%s.%s", first, rest) : STEAL(first);
}

static void add_seen(struct summary *summary, const struct mdns_service *service)
{
    struct device *device = device_list_add(&summary->finding->devices, service->id);
    cleanup_free char *host = host_as_text(service);
    cleanup_free char *address = address_format(&service->addresses.chosen);
    cleanup_free char *port = xasprintf("%u", service->port);

    device->shared = true;
    device->is_incomplete = !service->has_txt;
    strmap_set(&device->properties, "MDNS_NAME", service->label);
    strmap_set(&device->properties, "MDNS_SERVICE_TYPE", service->type);
    strmap_set(&device->properties, "MDNS_HOST", host);
    strmap_set(&device->properties, "MDNS_ADDRESS", address);
    strmap_set(&device->properties, "MDNS_PORT", port);

    for (size_t i = 0; i < service->txt.count; i++) {
        const struct strmap_entry *entry = &service->txt.entries[i];
        cleanup_free char *key = xasprintf("MDNS_TXT_%s", entry->key);

        if (!strlist_contains(&summary->services->settings->omitted_keys, entry->key))
            strmap_set(&device->properties, key, entry->value);
    }
}

/* remarks may be NULL. */
static void add_unseen(struct summary *summary, const struct mdns_service *service,
                       enum answer answer, const char *cause, struct remarks *remarks)
{
    const struct handler_host *host = summary->services->host;

    if (remarks)
        remarks_add(remarks, service->label, cause);
    if (!host->is_known(host, service->id, true))
        return;

    if (answer == ANSWER_NOT_SEEN)
        finding_not_seen(summary->finding, service->id, true, cause);
    else
        finding_cannot_tell(summary->finding, service->id, true, cause);
}

static void add_gone(struct summary *summary, const struct mdns_service *service)
{
    const char *how = service->state == SERVICE_DEPARTED ? "has said goodbye over mDNS"
                                                         : "no longer answers mDNS queries";

    if (!service->addresses.has_chosen) {
        bool is_silent = service->state == SERVICE_SILENT;

        add_unseen(summary, service, ANSWER_NOT_SEEN,
                   is_silent ? "it is listed, but answers no mDNS query for its host and port"
                             : "it has said goodbye over mDNS",
                   is_silent ? &summary->left_out : NULL);
        return;
    }

    cleanup_free char *address = address_format(&service->addresses.chosen);
    cleanup_free char *cause = xasprintf("the service at %s %s", address, how);
    add_unseen(summary, service, ANSWER_NOT_SEEN, cause, NULL);
}

static void add_answering(struct summary *summary, const struct mdns_service *service)
{
    const struct mdns_settings *settings = summary->services->settings;
    const char *key = mdns_refusing_txt_key(settings, &service->txt);
    cleanup_free char *cause = NULL;

    summary->answering++;
    if (!filter_admits(&settings->names, service->label)) {
        add_unseen(summary, service, ANSWER_NOT_SEEN, "names does not admit it",
                   &summary->filtered);
    } else if (!service->has_txt && settings->txt_count > 0) {
        add_unseen(summary, service, ANSWER_CANNOT_TELL,
                   "txt needs a TXT record, and it gives none", &summary->left_out);
    } else if (key) {
        const char *value = strmap_get(&service->txt, key);
        cleanup_free char *shown = text_printable(text_or(value, ""), MAX_SHOWN_BYTES);

        cause = value ? xasprintf("txt does not admit it, since %s is \"%s\"", key, shown)
                      : xasprintf("txt does not admit it, since it has no %s", key);
        add_unseen(summary, service, ANSWER_NOT_SEEN, cause, &summary->filtered);
    } else if (!service->addresses.has_chosen) {
        cleanup_free char *host = host_as_text(service);

        cause = xasprintf("mDNS gives no usable address for its host %s", host);
        add_unseen(summary, service, ANSWER_CANNOT_TELL, cause, &summary->left_out);
    } else {
        add_seen(summary, service);
    }
}

static void describe_search(struct summary *summary, const char *interfaces)
{
    struct finding *finding = summary->finding;
    cleanup_free char *types = message_names(&summary->services->settings->types, MAX_TYPES_SHOWN);
    cleanup_free char *count = message_count(summary->answering, "service");
    cleanup_strlist struct strlist parts = { 0 };

    strlist_addf(&parts, "mDNS queries for %s went out on %s, and %s answered", types, interfaces,
                 summary->answering > 0 ? count : "nothing");
    remarks_to_note(&summary->filtered, "filtered out", &parts);
    remarks_to_note(&summary->left_out, "left out", &parts);

    cleanup_free char *text = strlist_join(&parts, "; ");
    search_add_hint(&finding->search, &(struct hint){ "mDNS", text, (int64_t)summary->answering });
    finding->rest_cause = xasprintf(
        "it answers none of the mDNS queries for %s that went out on %s", types, interfaces);
}

void mdns_summarize(const struct mdns_services *services, const char *interfaces,
                    const char *problem, struct finding *finding)
{
    struct summary summary = { services, finding };

    TABLE_FOREACH(entry, &services->by_name) {
        const struct mdns_service *service = table_value(entry);

        if (service->state == SERVICE_ALIVE)
            add_answering(&summary, service);
        else if (service->state == SERVICE_SILENT && (problem || finding->is_partial))
            continue;
        else if (service->state == SERVICE_SILENT || service->state == SERVICE_DEPARTED)
            add_gone(&summary, service);
        else
            add_unseen(&summary, service, ANSWER_CANNOT_TELL, "its mDNS records are yet to come",
                       NULL);
    }
    TABLE_FOREACH(entry, &services->strays) {
        const struct mdns_stray *stray = table_value(entry);

        remarks_add(&summary.left_out, table_key(entry), stray->cause);
    }
    if (problem) {
        finding_doubt_rest(finding, problem);
        strlist_add(&finding->notes, problem);
    }
    if (services->has_overflowed)
        strlist_add(&finding->notes, "answers name more services than the limit of 10000");

    describe_search(&summary, interfaces);
    remarks_to_note(&summary.left_out, "left out", &finding->notes);
    remarks_to_note(&summary.filtered, "filtered out", &finding->notes);
    remarks_done(&summary.left_out);
    remarks_done(&summary.filtered);
}
