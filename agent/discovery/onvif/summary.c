#include "agent/discovery/onvif/summary.h"

#include <stdlib.h>

#include "agent/discovery/onvif/twins.h"
#include "agent/discovery/onvif/urls.h"
#include "agent/discovery/remarks.h"
#include "common/base/text.h"
#include "common/model/message.h"

#define MAX_URL_BYTES 150

struct summary {
    const struct roster *roster;
    struct finding *finding;
    struct remarks left_out;
    struct remarks undescribed;
    struct remarks filtered;
};

static void describe(const struct camera *camera, const struct addresses *addresses,
                     struct device *device)
{
    device->shared = true;
    strmap_set(&device->properties, "ONVIF_DEVICE_SERVICE_URL", camera->url);
    strmap_set(&device->properties, "ONVIF_DEVICE_UUID", camera->uuid);
    if (addresses->ip)
        strmap_set(&device->properties, "ONVIF_DEVICE_IP_ADDRESS", addresses->ip);
    if (addresses->mac)
        strmap_set(&device->properties, "ONVIF_DEVICE_MAC_ADDRESS", addresses->mac);
}

static void add_former_revision(const struct camera *camera, const struct addresses *former,
                                struct device *device)
{
    if (text_equal(former->ip, camera->in_use.ip) && text_equal(former->mac, camera->in_use.mac))
        return;

    CLEANUP(device_done) struct device as_before = { 0 };
    describe(camera, former, &as_before);

    cleanup_free char *revision = device_revision(&as_before);
    strlist_add(&device->former_revisions, revision);
}

static void add_remark(struct remarks *remarks, const struct camera *camera, const char *cause)
{
    cleanup_free char *address = url_has_address(camera->url, camera->heard.sender)
                                     ? xstrdup(camera->url)
                                     : xasprintf("%s from %s", camera->url, camera->heard.sender);

    remarks_add(remarks, address, cause);
}

static void add_seen(struct summary *summary, const struct camera *camera)
{
    struct device *device = device_list_add(&summary->finding->devices, camera->id);

    describe(camera, &camera->in_use, device);

    /* The first release took the addresses that come first, and got none from some cameras. */
    add_former_revision(camera, &camera->listed_first, device);
    if (camera->needs_leniency)
        add_former_revision(camera, &(struct addresses){ 0 }, device);

    device->is_incomplete = camera->description_problem != NULL;
    if (camera->description_problem)
        add_remark(&summary->undescribed, camera, camera->description_problem);
}

/* remarks may be NULL. */
static void add_unseen(struct summary *summary, const struct camera *camera, enum answer answer,
                       const char *cause, struct remarks *remarks)
{
    bool is_known = roster_knows(summary->roster, camera);

    /* The note on the URLs that it advertised names the sender already. */
    if (remarks && (is_known || !camera->heard.is_second_try))
        add_remark(remarks, camera, cause);
    if (!is_known && !camera->was_ever_alive)
        return;

    cleanup_free char *url = text_printable(camera->url, MAX_URL_BYTES);
    cleanup_free char *clause = xasprintf("the camera at %s: %s", url, cause);
    if (answer == ANSWER_NOT_SEEN)
        finding_not_seen(summary->finding, camera->id, true, clause);
    else
        finding_cannot_tell(summary->finding, camera->id, true, clause);
}

static void add_camera(struct summary *summary, const struct camera *camera)
{
    struct verdict verdict = camera_verdict(camera);
    cleanup_free char *cause = NULL;

    if (camera->heard.is_displaced) {
        add_unseen(summary, camera, ANSWER_NOT_SEEN, "a device with another uuid answers there",
                   NULL);
    } else if (verdict.filter && !verdict.is_undecided) {
        cause = xasprintf("%s does not admit it", verdict.filter);
        add_unseen(summary, camera, ANSWER_NOT_SEEN, cause, &summary->filtered);
    } else if (camera->state == CAMERA_UNCHECKED) {
        if (!summary->finding->is_partial)
            add_unseen(summary, camera, ANSWER_CANNOT_TELL, "it is yet to be checked", NULL);
    } else if (camera->state != CAMERA_ALIVE) {
        bool is_evidence = camera->state == CAMERA_ABSENT;

        add_unseen(summary, camera, is_evidence ? ANSWER_NOT_SEEN : ANSWER_CANNOT_TELL,
                   camera->problem, &summary->left_out);
    } else if (verdict.filter) {
        cause = xasprintf("%s needs an address that it does not tell: %s", verdict.filter,
                          text_or(camera->description_problem, "it lists none"));
        add_unseen(summary, camera, ANSWER_CANNOT_TELL, cause, &summary->left_out);
    } else {
        add_seen(summary, camera);
    }
}

static void add_strays(struct summary *summary)
{
    struct table senders = { 0 };

    TABLE_FOREACH(entry, &summary->roster->cameras) {
        struct camera *camera = table_value(entry);

        table_put(&senders, camera->heard.sender, camera);
    }

    /* Some cameras match one kind of Probe, and send an empty answer to the other. */
    TABLE_FOREACH(entry, &summary->roster->strays) {
        const struct stray *stray = table_value(entry);

        if (!text_equal(stray->cause, CAUSE_NO_MATCH) || !table_get(&senders, stray->sender))
            remarks_add(&summary->left_out, stray->sender, stray->cause);
    }
    table_done(&senders, NULL);
}

static void add_doubt(struct finding *finding, const char *cause)
{
    finding_doubt_rest(finding, cause);
    strlist_add(&finding->notes, cause);
}

static size_t count_answering(const struct roster *roster)
{
    cleanup_strlist struct strlist senders = { 0 };
    struct table uuids = { 0 };

    /* One missed Probe must not change the number. */
    TABLE_FOREACH(entry, &roster->cameras) {
        struct camera *camera = table_value(entry);

        if (camera->state == CAMERA_ALIVE || camera->heard.last_round + 2 >= roster->round)
            table_put(&uuids, camera->uuid, camera);
    }
    TABLE_FOREACH(entry, &roster->strays) {
        const struct stray *stray = table_value(entry);

        if (!text_equal(stray->cause, CAUSE_NO_MATCH))
            strlist_add_once(&senders, stray->sender);
    }

    size_t count = table_count(&uuids) + senders.count;
    table_done(&uuids, NULL);
    return count;
}

static void describe_search(struct summary *summary, const char *interfaces)
{
    struct finding *finding = summary->finding;
    cleanup_free char *where =
        xasprintf("%s%s%s", interfaces[0] ? "the network of " : "the default route", interfaces,
                  summary->roster->settings->unicast.count > 0 ? ", and to unicastAddresses" : "");
    size_t answering = count_answering(summary->roster);
    cleanup_free char *count = message_count(answering, "device");
    cleanup_strlist struct strlist parts = { 0 };

    strlist_addf(&parts, "ONVIF Probes went out on %s, and %s answered", where,
                 answering > 0 ? count : "nothing");
    remarks_to_note(&summary->filtered, "filtered out", &parts);
    remarks_to_note(&summary->left_out, "left out", &parts);

    cleanup_free char *text = strlist_join(&parts, "; ");
    search_add_hint(&finding->search, &(struct hint){ "Probes", text, (int64_t)answering });
    finding->rest_cause =
        xasprintf("it answers none of the ONVIF Probes that went out on %s", where);
}

void summary_collect(const struct roster *roster, const char *probe_problem, const char *interfaces,
                     struct finding *finding)
{
    struct summary summary = { roster, finding };
    CLEANUP(twins_done) struct twins twins;

    twins_init(&twins, roster);
    TABLE_FOREACH(entry, &roster->cameras) {
        if (!twins_hide(&twins, table_value(entry)))
            add_camera(&summary, table_value(entry));
    }
    add_strays(&summary);

    if (probe_problem)
        add_doubt(finding, probe_problem);
    if (roster->has_overflowed)
        add_doubt(finding, "answers name more URLs than the limit of 10000");

    if (interfaces)
        describe_search(&summary, interfaces);

    remarks_to_note(&summary.left_out, "left out", &finding->notes);
    remarks_to_note(&summary.undescribed, "found without IP and MAC addresses", &finding->notes);
    remarks_to_note(&summary.filtered, "filtered out", &finding->notes);
    remarks_done(&summary.left_out);
    remarks_done(&summary.undescribed);
    remarks_done(&summary.filtered);
}
