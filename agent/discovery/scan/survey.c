#include "agent/discovery/scan/survey.h"

#include <stdlib.h>

#include "agent/discovery/remarks.h"
#include "common/base/text.h"
#include "common/model/message.h"

/* Some firewalls accept every connection. Twice the limit on devices lets that limit be named. */
#define MAX_STATIONS (2 * (size_t)MAX_DEVICES)
#define MAX_PORTS_SHOWN 4
#define CAUSE_SILENT "no answer"

static void free_station(void *value)
{
    struct station *station = value;

    nameplate_done(&station->nameplate);
    free(station->target);
    free(station->cause);
    free(station);
}

static void tally_done(struct tally *tally)
{
    table_done(&tally->by_cause, free);
    free(tally->own_trouble);
    *tally = (struct tally){ 0 };
}

void survey_done(struct survey *survey)
{
    table_done(&survey->stations, free_station);
    tally_done(&survey->running);
    tally_done(&survey->finished);
}

struct station *survey_station(struct survey *survey, const char *target)
{
    struct station *station = table_get(&survey->stations, target);

    if (!station) {
        station = NEW(struct station);
        station->target = xstrdup(target);
        station->answer = ANSWER_CANNOT_TELL;
        table_put(&survey->stations, target, station);
    }
    return station;
}

bool survey_knows(const struct survey *survey, const struct station *station)
{
    return station->answer == ANSWER_SEEN ||
           survey->host->is_known(survey->host, station->target, true);
}

static enum answer answer_of(const struct net_failure *failure)
{
    if (!failure)
        return ANSWER_SEEN;
    return failure->is_ours ? ANSWER_CANNOT_TELL : ANSWER_NOT_SEEN;
}

bool survey_note(struct survey *survey, struct station *station, const struct net_failure *failure,
                 bool has_connected)
{
    const char *cause = failure ? failure->cause : NULL;
    bool has_room = table_count(&survey->stations) <= MAX_STATIONS;

    if (!(has_connected && has_room) && !survey_knows(survey, station)) {
        bool was_listed = station->was_visited;

        free_station(table_remove(&survey->stations, station->target));
        return was_listed;
    }

    bool is_same = station->was_visited && station->answer == answer_of(failure) &&
                   failure_causes_are_alike(station->cause, cause);
    if (!is_same)
        text_replace(&station->cause, cause);
    station->was_visited = true;
    station->answer = answer_of(failure);
    station->takes_connections = has_connected;

    /* What comes back may be another device. */
    if (station->answer == ANSWER_NOT_SEEN)
        station->nameplate.is_read = false;
    return !is_same;
}

void survey_count(struct survey *survey, const struct net_failure *failure, bool has_connected)
{
    struct tally *tally = &survey->running;

    tally->visits++;
    if (has_connected)
        return;

    if (failure->is_ours) {
        tally->own_failures++;
        text_replace(&tally->own_trouble, failure->cause);
    }

    bool is_silent = failure_causes_are_alike(failure->cause, "No route to host");
    const char *cause = is_silent ? CAUSE_SILENT : failure->cause;
    size_t *count = table_get(&tally->by_cause, cause);
    if (!count) {
        count = NEW(size_t);
        table_put(&tally->by_cause, cause, count);
    }
    ++*count;
}

void survey_end_sweep(struct survey *survey)
{
    tally_done(&survey->finished);
    survey->finished = survey->running;
    survey->running = (struct tally){ 0 };
}

static void set_if_told(struct device *device, const char *key, const char *value)
{
    if (value)
        strmap_set(&device->properties, key, value);
}

static void add_seen(const struct survey *survey, const struct station *station,
                     struct finding *finding)
{
    enum scan_protocol protocol = survey->settings->protocol;
    struct device *device = device_list_add(&finding->devices, station->target);
    cleanup_error struct error err = { 0 };
    cleanup_free char *address = NULL;
    uint16_t number = 0;

    address_split(station->target, &address, &number, &err);
    cleanup_free char *port = xasprintf("%u", number);
    cleanup_free char *url = scan_url(protocol, station->target);

    device->shared = true;
    device->is_incomplete = !station->nameplate.is_read;
    set_if_told(device, "SCAN_ADDRESS", address);
    set_if_told(device, "SCAN_PORT", port);
    set_if_told(device, "SCAN_PROTOCOL", scan_protocol_name(protocol));
    set_if_told(device, "SCAN_URL", url);
    set_if_told(device, "SCAN_MAKE", station->nameplate.make);
    set_if_told(device, "SCAN_MODEL", station->nameplate.model);
}

static void add_unseen(const struct station *station, struct finding *finding)
{
    const char *why = station->was_visited ? station->cause : "it is yet to be checked";
    cleanup_free char *cause = xasprintf("%s: %s", station->target, why);

    if (station->answer == ANSWER_NOT_SEEN)
        finding_not_seen(finding, station->target, true, cause);
    else
        finding_cannot_tell(finding, station->target, true, cause);
}

static char *describe_ports(const struct scan_settings *settings)
{
    cleanup_strlist struct strlist numbers = { 0 };

    for (size_t i = 0; i < settings->port_count; i++)
        strlist_addf(&numbers, "%u", settings->ports[i]);

    cleanup_free char *names = message_names(&numbers, MAX_PORTS_SHOWN);
    return xasprintf("%s %s", numbers.count == 1 ? "port" : "ports", names);
}

static void describe_search(const struct survey *survey, struct remarks *left_out,
                            struct finding *finding)
{
    const struct scan_settings *settings = survey->settings;
    cleanup_free char *ports = describe_ports(settings);
    cleanup_free char *found = message_count(finding->devices.count, "device");
    cleanup_strlist struct strlist misses = { 0 };
    cleanup_strlist struct strlist parts = { 0 };

    TABLE_FOREACH(entry, &survey->finished.by_cause)
        strlist_addf(&misses, "%s at %zu", table_key(entry), *(size_t *)table_value(entry));
    strlist_sort(&misses);

    size_t addresses = (survey->finished.visits + settings->port_count - 1) / settings->port_count;
    strlist_addf(&parts, "a scan of %s at %zu %s found %s", ports, addresses,
                 addresses == 1 ? "address" : "addresses", found);
    strlist_add_all(&parts, &misses);
    remarks_to_note(left_out, "left out", &parts);

    cleanup_free char *text = strlist_join(&parts, "; ");
    search_add_hint(&finding->search,
                    &(struct hint){ "scan", text, (int64_t)finding->devices.count });
}

void survey_summarize(const struct survey *survey, struct finding *finding)
{
    const struct tally *tally = &survey->finished;
    cleanup_remarks struct remarks left_out = { 0 };

    TABLE_FOREACH(entry, &survey->stations) {
        const struct station *station = table_value(entry);

        if (station->answer == ANSWER_SEEN)
            add_seen(survey, station, finding);
        else if (survey_knows(survey, station))
            add_unseen(station, finding);
        else if (station->takes_connections)
            remarks_add(&left_out, station->target, station->cause);
    }

    if (tally->visits > 0)
        describe_search(survey, &left_out, finding);
    remarks_to_note(&left_out, "left out", &finding->notes);
    finding->rest_cause = xstrdup("the scan's ranges and ports no longer include it");

    if (tally->own_failures > 0)
        strlist_addf(&finding->notes, "the last scan could not make %zu of its %zu connections: %s",
                     tally->own_failures, tally->visits, tally->own_trouble);
    if (tally->own_failures > 0 && tally->own_failures == tally->visits &&
        finding->devices.count == 0) {
        finding_doubt_rest(finding, tally->own_trouble);
        finding->is_blind = true;
    }
}
