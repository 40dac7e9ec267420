#include "agent/discovery/onvif/handler.h"

#include <stdlib.h>

#include "agent/discovery/onvif/summary.h"
#include "agent/discovery/onvif/unicast.h"
#include "agent/discovery/poller.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/message.h"

/* Between the two kinds of Probe, so that the answers to both need not fit into the socket. */
#define PROBE_GAP_MS 100

/* After a start we have no URL at which to ask a known camera that misses a Probe. So the first
 * round sends its Probes again, a second apart, before anything counts as absent. */
#define FIRST_ROUND_REPEATS 3

#define MAX_INTERFACES_SHOWN 5

struct run {
    const struct handler_host *host;
    struct onvif_settings settings;
    struct logins logins;
    struct roster roster;
    struct poller *poller;

    struct multicast *multicast; /* while it listens */
    struct unicast unicast;
    struct timer *probing;
    struct timer *listening;
    unsigned probes_sent; /* in this round */
    unsigned repeats;
    bool has_probed; /* a whole round's Probes have gone out */
    enum probe_outcome outcome;
    char *probe_problem;
    struct strlist interfaces; /* that this round's Probes went out on */
    char *told_interfaces;     /* those of the last whole round */
};

static void on_match(void *context, const struct sender *sender, const struct probe_match *match)
{
    struct run *run = context;

    roster_hear_match(&run->roster, sender, match);
}

static void on_unusable(void *context, const struct sender *sender, const char *cause)
{
    struct run *run = context;

    roster_hear_stray(&run->roster, sender, cause);
}

static void on_check_wanted(void *context, const struct camera *camera)
{
    const struct run *run = context;

    poller_add(run->poller, camera->id, roster_knows(&run->roster, camera));
}

static void on_changed(void *context)
{
    const struct run *run = context;

    poller_changed(run->poller);
}

/* A second try takes over the turn of the first, so that the round is not over before it. */
static void on_checked(void *context, struct camera *camera, const char *key)
{
    struct run *run = context;

    /* With no network on this machine, a failed call says nothing about a camera. */
    if (camera->state == CAMERA_ABSENT && run->outcome == PROBE_NO_INTERFACE)
        camera->state = CAMERA_IN_DOUBT;

    struct camera *second_try = roster_after_check(&run->roster, camera);
    if (camera->has_changed)
        poller_changed(run->poller);
    if (second_try)
        camera_check(second_try, run->host->tools->http, key, on_checked, run);
    else
        poller_checked(run->poller, key, false);
}

static void check(void *context, const char *id)
{
    struct run *run = context;
    struct camera *camera = table_get(&run->roster.cameras, id);

    if (!camera || camera->fetch)
        poller_checked(run->poller, id, false);
    else
        camera_check(camera, run->host->tools->http, id, on_checked, run);
}

static void note_outcome(struct run *run, enum probe_outcome outcome, const char *problem)
{
    if (outcome != run->outcome || !text_equal(run->probe_problem, problem))
        poller_changed(run->poller);
    run->outcome = outcome;
    text_replace(&run->probe_problem, problem);
}

static enum probe_outcome probe_everywhere(struct run *run, enum probe_type type, struct error *err)
{
    enum probe_outcome outcome = multicast_probe(run->multicast, type, &run->interfaces, err);
    size_t sent = unicast_probe(&run->unicast, type, err);

    if (err->message && (sent > 0 || outcome == PROBE_SENT))
        return PROBE_SENT_IN_PART;
    return outcome;
}

static void send_probe(void *context)
{
    struct run *run = context;
    cleanup_error struct error err = { 0 };
    bool begins_pair = run->probes_sent % 2 == 0;
    enum probe_outcome outcome =
        probe_everywhere(run, begins_pair ? PROBE_FOR_TRANSMITTER : PROBE_FOR_DEVICE, &err);

    /* The round's worst outcome stands. */
    if (run->probes_sent == 0 || outcome > run->outcome)
        note_outcome(run, outcome, err.message);

    run->probes_sent++;
    if (begins_pair)
        timer_start(run->probing, PROBE_GAP_MS);
    else if (run->probes_sent / 2 <= run->repeats)
        timer_start(run->probing, SECOND_MS - PROBE_GAP_MS);
}

static void note_interfaces(struct run *run)
{
    cleanup_free char *names = message_names(&run->interfaces, MAX_INTERFACES_SHOWN);

    if (!text_equal(names, run->told_interfaces))
        poller_changed(run->poller);
    text_replace(&run->told_interfaces, names);
    strlist_done(&run->interfaces);
}

static void end_listening(void *context)
{
    struct run *run = context;

    run->has_probed = run->outcome < PROBE_NOT_SENT;
    note_interfaces(run);
    timer_stop(run->probing);
    multicast_free(STEAL(run->multicast));
    unicast_stop_listening(&run->unicast);
    roster_end_round(&run->roster);
    poller_hold(run->poller, false);
}

static void begin_round(void *context)
{
    struct run *run = context;
    const struct discovery_tools *tools = run->host->tools;
    cleanup_error struct error err = { 0 };

    roster_begin_round(&run->roster);
    poller_hold(run->poller, true);
    run->probes_sent = 0;
    run->repeats = run->has_probed || tools->settings->is_dry_run ? 0 : FIRST_ROUND_REPEATS;

    run->multicast =
        multicast_new(tools->loop, run->settings.reply_port, &run->unicast.listener, &err);
    if (run->multicast)
        send_probe(run);
    else
        note_outcome(run, PROBE_NOT_SENT, err.message);

    int64_t listen_ms = run->settings.listen_ms + run->repeats * SECOND_MS;
    timer_start(run->listening, run->outcome >= PROBE_NOT_SENT ? 0 : listen_ms);
}

static void collect(void *context, struct finding *finding)
{
    const struct run *run = context;

    summary_collect(&run->roster, run->probe_problem, run->told_interfaces, finding);
    if (run->outcome >= PROBE_NOT_SENT && finding->devices.count == 0)
        finding->failure = run->probe_problem;
}

static void stop(void *context)
{
    struct run *run = context;

    roster_done(&run->roster);
    multicast_free(run->multicast);
    unicast_stop_listening(&run->unicast);
    timer_free(run->probing);
    timer_free(run->listening);
    poller_free(run->poller);
    onvif_settings_done(&run->settings);
    logins_done(&run->logins);
    strlist_done(&run->interfaces);
    free(run->told_interfaces);
    free(run->probe_problem);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    struct run *run = NEW(struct run);

    if (onvif_settings_read(details, &run->settings, notes, err) < 0) {
        stop(run);
        return NULL;
    }

    logins_read(host->properties, &run->logins, notes);
    run->host = host;
    run->roster =
        (struct roster){ host, &run->settings, &run->logins, on_check_wanted, on_changed, run };
    run->unicast =
        (struct unicast){ host->tools->loop, &run->settings, { on_match, on_unusable, run } };
    run->probing = timer_new(host->tools->loop, send_probe, run);
    run->listening = timer_new(host->tools->loop, end_listening, run);
    run->poller = poller_new(&(struct poller_options){ host, begin_round, check, collect, run });
    return run;
}

const struct handler onvif_handler = {
    .name = "onvif",
    .start = start,
    .stop = stop,
};
