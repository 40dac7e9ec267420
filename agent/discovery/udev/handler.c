#include "agent/discovery/udev/handler.h"

#include <stdlib.h>
#include <sys/param.h>

#include "agent/discovery/details.h"
#include "agent/discovery/udev/closest.h"
#include "agent/discovery/udev/departures.h"
#include "agent/discovery/udev/hotplug.h"
#include "agent/discovery/udev/passthrough.h"
#include "agent/discovery/udev/scan.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/timer.h"

/* One plug makes a burst of events. */
#define BURST_MS 5

/* A scan holds up the loop, so in a storm of events scans take at most a fifth of the time. */
#define REST_FACTOR 4

/* Some drivers add attributes after they have announced the device. */
#define SECOND_LOOK_MS SECOND_MS

/* Looking for the device that comes closest to a rule takes a walk through all of sysfs. */
#define HINT_INTERVAL_MS (10 * SECOND_MS)

#define NO_DATABASE                                                                              \
    ("the udev database " UDEV_DATABASE " is missing, so TAG and SYMLINK match nothing and ENV " \
     "only the kernel's own properties; run udevd and mount /run/udev")

struct run {
    const struct handler_host *host;
    struct udev_query query;
    struct udev *udev;
    struct hotplug *hotplug;
    struct timer *scan;
    int64_t rested_at_ms;
    bool heard_event;
    struct departures departures;
    struct hint *hints; /* one for each rule; without a text unless it matches nothing */
    int64_t next_hints_ms;
};

static bool needs_database(const struct udev_query *query)
{
    for (size_t i = 0; i < query->rule_count; i++) {
        for (size_t k = 0; k < query->rules[i].term_count; k++) {
            if (udev_term_needs_database(&query->rules[i].terms[k]))
                return true;
        }
    }
    return false;
}

static bool is_blind(const struct udev_query *query)
{
    for (size_t i = 0; i < query->rule_count; i++) {
        if (udev_rule_is_blind_without_database(&query->rules[i]))
            return !file_exists(UDEV_DATABASE);
    }
    return false;
}

static void hint_done(struct hint *hint)
{
    free(hint->subject);
    free(hint->text);
    *hint = (struct hint){ 0 };
}

/* Never on the way from an event to its Instance: until all is quiet, the last hints stand. */
static void add_hints(struct run *run, const bool *is_in_vain, bool is_quiet,
                      struct finding *finding)
{
    int64_t wait_ms = run->next_hints_ms - clock_steady_ms();

    for (size_t i = 0; i < run->query.rule_count; i++) {
        struct hint *hint = &run->hints[i];

        if (!is_in_vain[i] || finding->search.hint_count == MAX_HINTS) {
            hint_done(hint);
        } else if (is_quiet && wait_ms <= 0) {
            hint_done(hint);
            *hint = udev_find_closest(run->udev, &run->query.rules[i], i + 1);
            run->next_hints_ms = clock_steady_ms() + HINT_INTERVAL_MS;
        } else if (is_quiet) {
            timer_start_by(run->scan, wait_ms);
        }

        if (hint->text)
            search_add_hint(&finding->search, hint);
    }
}

static void add_notes(const struct run *run, struct strlist *notes)
{
    if (needs_database(&run->query) && !file_exists(UDEV_DATABASE))
        strlist_add(notes, NO_DATABASE);
    if (!hotplug_hears_kernel(run->hotplug))
        strlist_add(notes, "the kernel's device events cannot be received, so devices are polled");
}

static void scan(void *context)
{
    struct run *run = context;
    cleanup_finding struct finding finding = { 0 };
    cleanup_error struct error err = { 0 };
    int64_t started_ms = clock_steady_ms();
    cleanup_free bool *is_in_vain = xcalloc(run->query.rule_count, sizeof *is_in_vain);
    bool is_quiet = !run->heard_event;

    int result = udev_scan(run->udev, &run->query, &finding, is_in_vain, &err);
    run->rested_at_ms = clock_steady_ms() + (clock_steady_ms() - started_ms) * REST_FACTOR;

    if (run->heard_event || result < 0)
        timer_start(run->scan, SECOND_LOOK_MS);
    else if (!hotplug_hears_kernel(run->hotplug))
        timer_start(run->scan, run->host->tools->settings->interval_ms);
    run->heard_event = false;

    if (result < 0) {
        run->host->failed(run->host, REASON_DISCOVERY_FAILED, err.message);
        return;
    }

    for (size_t i = 0; i < finding.devices.count; i++)
        passthrough_add(run->host->properties, run->query.group_recursive,
                        &finding.devices.items[i]);

    finding.is_blind = is_blind(&run->query);
    if (finding.is_blind)
        finding_doubt_rest(&finding, NO_DATABASE);
    finding.rest_cause = xstrdup("it is unplugged, or no udev rule matches it");
    departures_explain(&run->departures, run->host, is_quiet, &finding);
    if (!finding.is_blind)
        add_hints(run, is_in_vain, is_quiet, &finding);
    add_notes(run, &finding.notes);
    run->host->found(run->host, &finding);
}

static void on_event(void *context)
{
    struct run *run = context;

    run->heard_event = true;
    timer_start_by(run->scan, MAX(BURST_MS, run->rested_at_ms - clock_steady_ms()));
}

static int read_permissions(const struct json *details, char **ret, struct error *err)
{
    static const char *const allowed[] = { "r", "w", "m", "rw", "rm", "wm", "rwm" };
    const char *permissions = "rwm";

    if (details_text(details, "permissions", &permissions, err) < 0)
        return -1;

    for (size_t i = 0; i < ARRAY_LEN(allowed); i++) {
        if (text_equal(allowed[i], permissions)) {
            *ret = xstrdup(permissions);
            return 0;
        }
    }
    return yaml_error(err, json_get(details, "permissions"),
                      "permissions is \"%s\"; expected r, w, m, rw, rm, wm or rwm", permissions);
}

static int read_query(const struct json *details, struct udev_query *query, struct strlist *notes,
                      struct error *err)
{
    static const char *const keys[] = { "udevRules", "groupRecursive", "permissions", NULL };
    const struct json *rules = NULL;

    if (details_text_list(details, "udevRules", &rules, err) < 0 ||
        details_boolean(details, "groupRecursive", &query->group_recursive, err) < 0 ||
        read_permissions(details, &query->permissions, err) < 0)
        return -1;

    JSON_FOREACH(text, rules) {
        struct udev_rule *rule = ARRAY_APPEND(query->rules, query->rule_count);

        if (udev_rule_parse(json_text(text), rule, notes, err) < 0)
            return yaml_error(err, text, "udev rule %zu: %s", query->rule_count, err->message);
    }
    details_note_unknown_keys(details, keys, notes);
    return 0;
}

static void stop(void *context)
{
    struct run *run = context;

    for (size_t i = 0; i < run->query.rule_count; i++)
        udev_rule_done(&run->query.rules[i]);
    for (size_t i = 0; run->hints && i < run->query.rule_count; i++)
        hint_done(&run->hints[i]);
    free(run->hints);
    free(run->query.rules);
    free(run->query.permissions);
    departures_done(&run->departures);
    timer_free(run->scan);
    hotplug_free(run->hotplug);
    udev_unref(run->udev);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    struct run *run = NEW(struct run);

    if (read_query(details, &run->query, notes, err) < 0) {
        stop(run);
        return NULL;
    }

    /* Listening begins before the first scan, so that nothing falls between the two. */
    run->host = host;
    run->hints = xcalloc(run->query.rule_count, sizeof *run->hints);
    run->udev = must_exist(udev_new());
    run->hotplug = hotplug_new(host->tools->loop, run->udev, on_event, run);
    run->scan = timer_new(host->tools->loop, scan, run);
    timer_start(run->scan, 0);
    return run;
}

const struct handler udev_handler = {
    .name = "udev",
    .start = start,
    .stop = stop,
};
