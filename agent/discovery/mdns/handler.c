#include "agent/discovery/mdns/handler.h"

#include <stdlib.h>
#include <sys/param.h>

#include "agent/discovery/mdns/links.h"
#include "agent/discovery/mdns/summary.h"
#include "agent/discovery/pacer.h"
#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/message.h"

/* Time for three queries, at 0, 1 and 3 s, and their answers. */
#define FIRST_LOOK_MS (4 * SECOND_MS)

/* Questions that are due at about the same time share a datagram. */
#define ASKING_DELAY_MS 50

#define MAX_INTERFACES_SHOWN 5

struct run {
    const struct handler_host *host;
    struct mdns_settings settings;
    struct mdns_services services;
    struct mdns_links *links;
    struct pacer *pacer;

    struct timer *watching; /* of the interfaces */
    struct timer *browsing;
    struct timer *asking;
    struct timer *first_look;
    unsigned browses;

    char *interfaces;   /* NULL if there is none */
    char *link_problem; /* each NULL if all is well */
    char *send_problem;
};

static void report(void *context)
{
    const struct run *run = context;
    const char *problem = text_or(run->link_problem, run->send_problem);
    cleanup_finding struct finding finding = { 0 };

    if (!run->interfaces) {
        run->host->failed(run->host, REASON_DISCOVERY_FAILED, run->link_problem);
        return;
    }

    finding.is_partial = timer_is_running(run->first_look);
    mdns_summarize(&run->services, run->interfaces, problem, &finding);
    if (!finding.is_partial || finding.devices.count + finding.absence_count > 0)
        run->host->found(run->host, &finding);
}

static void update(struct run *run, char **field, const char *text)
{
    if (!text_equal(*field, text))
        pacer_changed(run->pacer);
    text_replace(field, text);
}

static void follow_services(struct run *run)
{
    if (run->services.has_changed)
        pacer_changed(run->pacer);
    run->services.has_changed = false;

    if (run->services.due_ms != NEVER_MS)
        timer_start_by(run->asking, run->services.due_ms + ASKING_DELAY_MS - clock_steady_ms());
}

static void on_heard(void *context, const uint8_t *datagram, size_t length, const char *sender,
                     unsigned interface)
{
    struct run *run = context;

    services_hear(&run->services, datagram, length, sender, interface, clock_steady_ms());
    follow_services(run);
}

/* After a start, and after trouble of our own, nothing counts as absent before it was asked. */
static void look_afresh(struct run *run)
{
    run->browses = 0;
    timer_start(run->browsing, 0);
    timer_start(run->first_look, FIRST_LOOK_MS);
}

static void send_query(void *context, const uint8_t *datagram, size_t length)
{
    struct run *run = context;
    cleanup_error struct error err = { 0 };

    mdns_links_send(run->links, datagram, length, &err);
    if (run->send_problem && !err.message)
        look_afresh(run);
    update(run, &run->send_problem, err.message);
}

static void ask(void *context)
{
    struct run *run = context;
    struct mdns_query query = { send_query, run };

    services_ask(&run->services, &query, clock_steady_ms());
    follow_services(run);
}

static void browse(void *context)
{
    struct run *run = context;
    struct mdns_query query = { send_query, run };
    int64_t period_ms = MAX(services_period_ms(&run->services), SECOND_MS);

    timer_start(run->browsing, backoff_ms(SECOND_MS, period_ms, ++run->browses));
    services_browse(&run->services, &query, clock_steady_ms());
    follow_services(run);
}

static void watch_interfaces(void *context)
{
    struct run *run = context;
    cleanup_strlist struct strlist names = { 0 };
    cleanup_error struct error err = { 0 };

    mdns_links_refresh(run->links, &names, &err);
    timer_start(run->watching, run->host->tools->settings->interval_ms);

    cleanup_free char *interfaces =
        names.count > 0 ? message_names(&names, MAX_INTERFACES_SHOWN) : NULL;
    if (interfaces &&
        (!text_equal(interfaces, run->interfaces) || (run->link_problem && !err.message)))
        look_afresh(run);
    update(run, &run->interfaces, interfaces);
    update(run, &run->link_problem, err.message);
}

static void stop(void *context)
{
    struct run *run = context;

    timer_free(run->watching);
    timer_free(run->browsing);
    timer_free(run->asking);
    timer_free(run->first_look);
    pacer_free(run->pacer);
    mdns_links_free(run->links);
    services_done(&run->services);
    mdns_settings_done(&run->settings);
    free(run->interfaces);
    free(run->link_problem);
    free(run->send_problem);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    struct event_base *loop = host->tools->loop;
    struct run *run = NEW(struct run);

    if (mdns_settings_read(details, &run->settings, notes, err) < 0) {
        stop(run);
        return NULL;
    }

    run->host = host;
    run->services = (struct mdns_services){ host, &run->settings, .due_ms = NEVER_MS };
    run->links = mdns_links_new(loop, on_heard, run);
    run->pacer = pacer_new(loop, report, run);
    run->watching = timer_new(loop, watch_interfaces, run);
    run->browsing = timer_new(loop, browse, run);
    run->asking = timer_new(loop, ask, run);
    run->first_look = timer_new(loop, report, run);
    timer_start(run->watching, 0);
    return run;
}

const struct handler mdns_handler = {
    .name = "mdns",
    .start = start,
    .stop = stop,
};
