#include "agent/discovery/static.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/discovery/details.h"
#include "agent/discovery/poller.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path_watch.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/model/labels.h"

#define CONNECT_TIMEOUT_MS (3 * SECOND_MS)

struct target {
    struct run *run;
    char *id;
    struct strmap properties;
    struct strmap labels;
    bool is_optional;
    bool is_checked;
    char *absence; /* why it is not seen; NULL if it is */
    bool absence_is_ours;

    char *host; /* NULL for a path */
    uint16_t port;
    struct dial *dial;

    char *path;
    char *container_path;
    char *device_node; /* that the path resolves to */
    struct path_watch *watch;
    char *link_target;
    struct path_watch *link_target_watch;
};

struct run {
    const struct handler_host *host;
    struct table targets; /* by id */
    size_t path_count;
    struct poller *poller;
};

static void target_free(void *value)
{
    struct target *target = value;

    dial_cancel(target->dial);
    path_watch_free(target->watch);
    path_watch_free(target->link_target_watch);
    strmap_done(&target->properties);
    strmap_done(&target->labels);
    free(target->id);
    free(target->absence);
    free(target->host);
    free(target->path);
    free(target->container_path);
    free(target->device_node);
    free(target->link_target);
    free(target);
}

static void on_path_changed(void *context)
{
    const struct target *target = context;

    poller_add(target->run->poller, target->id, true);
}

/* A failure leaves NULL, and the path is then polled. */
static struct path_watch *watch_path(struct target *target, const char *path)
{
    cleanup_error struct error err = { 0 };

    return path_watch_new(target->run->host->tools->loop, path, on_path_changed, target, &err);
}

static bool is_watched(const struct target *target)
{
    return target->watch && (!target->link_target || target->link_target_watch);
}

/* The link may be there before its device is. */
static void watch_link_target(struct target *target)
{
    cleanup_free char *link_target = path_follow_link(target->path);

    if (text_equal(link_target, target->link_target) && is_watched(target))
        return;

    path_watch_free(STEAL(target->link_target_watch));
    text_replace(&target->link_target, link_target);
    if (link_target)
        target->link_target_watch = watch_path(target, link_target);
}

/* absence is NULL if it is seen. Returns whether the answer has changed. */
static bool note_answer(struct target *target, const char *absence, bool is_ours)
{
    if (target->is_checked && is_ours == target->absence_is_ours &&
        failure_causes_are_alike(absence, target->absence))
        return false;

    target->is_checked = true;
    text_replace(&target->absence, absence);
    target->absence_is_ours = is_ours;
    return true;
}

/* The device node that path leads to, or NULL. The caller owns it. */
static char *find_device_node(const char *path, bool *ret_is_ours, struct error *err)
{
    cleanup_free char *resolved = realpath(path, NULL);
    struct stat status = { 0 };

    if (!resolved || stat(resolved, &status) < 0) {
        *ret_is_ours = errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
        error_set(err, "%s: %s", path, *ret_is_ours ? strerror(errno) : "no such path");
    } else if (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode)) {
        error_set(err, "%s: not a device node", path);
    } else if (!text_starts_with(resolved, "/dev/")) {
        error_set(err, "%s leads to %s, which is not under /dev", path, resolved);
    } else {
        return STEAL(resolved);
    }
    return NULL;
}

/* Returns whether the answer has changed. */
static bool check_path(struct target *target)
{
    cleanup_error struct error err = { 0 };
    bool is_ours = false;

    if (!target->watch)
        target->watch = watch_path(target, target->path);
    watch_link_target(target);

    cleanup_free char *device_node = find_device_node(target->path, &is_ours, &err);
    bool has_moved = !text_equal(device_node, target->device_node);
    text_replace(&target->device_node, device_node);
    return note_answer(target, err.message, is_ours) || has_moved;
}

static void on_dialed(void *context, int fd, const struct net_failure *failure)
{
    struct target *target = context;
    cleanup_free char *absence = NULL;

    if (failure)
        absence = xasprintf("cannot connect to %s: %s",
                            strmap_get(&target->properties, "STATIC_ADDRESS"), failure->cause);
    else
        close(fd);

    target->dial = NULL;
    poller_checked(target->run->poller, target->id,
                   note_answer(target, absence, failure && failure->is_ours));
}

static void check(void *context, const char *id)
{
    struct run *run = context;
    struct target *target = table_get(&run->targets, id);
    struct dial_request request = {
        .host = target->host,
        .port = target->port,
        .timeout_ms = CONNECT_TIMEOUT_MS,
        .done = on_dialed,
        .context = target,
    };

    if (target->host)
        target->dial = dial_start(run->host->tools->dialer, &request);
    else
        poller_checked(run->poller, id, check_path(target));
}

static bool is_shared(const struct target *target)
{
    return target->host != NULL;
}

/* One that has an Instance keeps its place in front while it is in grace. */
static bool is_known(const struct target *target)
{
    const struct handler_host *host = target->run->host;

    return (target->is_checked && !target->absence) ||
           host->is_known(host, target->id, is_shared(target));
}

/* A path costs a watch even while there is no device behind it. */
static bool has_too_many_paths(const struct run *run)
{
    return run->path_count > MAX_DEVICES;
}

static void begin_round(void *context)
{
    const struct run *run = context;

    if (has_too_many_paths(run))
        return;

    TABLE_FOREACH(entry, &run->targets) {
        const struct target *target = table_value(entry);

        /* A path takes no time, so it waits for no address. */
        if (!target->dial && (!is_watched(target) || target->absence_is_ours))
            poller_add(run->poller, target->id, !target->host || is_known(target));
    }
}

static void add_device(const struct target *target, struct device_list *devices)
{
    struct device *device = device_list_add(devices, target->id);

    device->shared = is_shared(target);
    strmap_set_all(&device->properties, &target->properties);
    strmap_set_all(&device->labels, &target->labels);
    if (target->device_node)
        device_add_node(device, target->device_node, target->container_path, "rwm")->host_link =
            xstrdup(target->path);
}

static void collect(void *context, struct finding *finding)
{
    const struct run *run = context;

    if (has_too_many_paths(run))
        finding->failure = "it lists more paths than the limit of 5000 devices per node";

    finding->rest_cause = xstrdup("it was removed from the Configuration");
    finding->rest_is_removed = true;
    TABLE_FOREACH(entry, &run->targets) {
        const struct target *target = table_value(entry);
        struct net_failure failure = { target->absence, target->absence_is_ours };

        if (target->absence && !target->is_optional)
            search_add_lack(&finding->search, target->id, failure.cause, failure.is_ours);
        if (target->absence)
            finding_not_reached(finding, target->id, is_shared(target), &failure);
        else if (target->is_checked)
            add_device(target, &finding->devices);
    }
}

static int read_endpoint(const struct json *item, const char *address, struct target *target,
                         struct error *err)
{
    if (address_split(address, &target->host, &target->port, err) < 0 ||
        text_is_empty(target->host))
        return yaml_error(err, json_get(item, "tcp"), "tcp is \"%s\"; expected HOST:PORT", address);
    if (!json_is_absent(json_get(item, "containerPath")))
        return yaml_error(err, json_get(item, "containerPath"),
                          "containerPath goes with path, not with tcp");

    strmap_set(&target->properties, "STATIC_ADDRESS", address);
    return 0;
}

static int read_path(const struct json *item, const char *path, struct target *target,
                     struct error *err)
{
    const char *container_path = path;

    if (details_text(item, "containerPath", &container_path, err) < 0)
        return -1;
    if (path[0] != '/' || container_path[0] != '/')
        return yaml_error(err, json_get(item, path[0] != '/' ? "path" : "containerPath"),
                          "expected an absolute path");

    target->path = xstrdup(path);
    target->container_path = xstrdup(container_path);
    strmap_set(&target->properties, "STATIC_PATH", container_path);
    return 0;
}

static int read_labels(const struct json *item, struct strmap *labels, struct error *err)
{
    if (details_text_map(item, "labels", labels, err) < 0)
        return -1;
    if (labels->count > MAX_CHOSEN_LABELS)
        return yaml_error(err, json_get(item, "labels"),
                          "there are more labels than the limit of %d", MAX_CHOSEN_LABELS);

    for (size_t i = 0; i < labels->count; i++) {
        const struct strmap_entry *label = &labels->entries[i];

        if (label_check(label->key, label->value, err) < 0)
            return yaml_error(err, json_at(item, "labels", label->key), "%s", err->message);
    }
    return 0;
}

static int read_target(const struct json *item, struct run *run, struct strlist *notes,
                       struct error *err)
{
    static const char *const keys[] = { "id",         "tcp",    "path",     "containerPath",
                                        "properties", "labels", "optional", NULL };
    const char *id = NULL;
    const char *address = NULL;
    const char *path = NULL;

    if (!json_is(item, JSON_OBJECT))
        return yaml_error(err, item, "an item of devices is %s; expected a map",
                          json_describe(item));
    if (details_text(item, "id", &id, err) < 0 || details_text(item, "tcp", &address, err) < 0 ||
        details_text(item, "path", &path, err) < 0)
        return -1;
    if (text_is_empty(id))
        return yaml_error(err, item, "the key id is missing; expected a name for the device");
    if (table_get(&run->targets, id))
        return yaml_error(err, json_get(item, "id"), "the id \"%s\" is given twice", id);
    if (!address == !path)
        return yaml_error(err, item, "expected exactly one of tcp and path");

    struct target *target = NEW(struct target);
    target->run = run;
    target->id = xstrdup(id);
    table_put(&run->targets, id, target);
    run->path_count += path ? 1 : 0;
    details_note_unknown_keys(item, keys, notes);

    if (details_text_map(item, "properties", &target->properties, err) < 0 ||
        details_boolean(item, "optional", &target->is_optional, err) < 0 ||
        read_labels(item, &target->labels, err) < 0)
        return -1;
    return address ? read_endpoint(item, address, target, err) : read_path(item, path, target, err);
}

static void stop(void *context)
{
    struct run *run = context;

    table_done(&run->targets, target_free);
    poller_free(run->poller);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    const struct json *devices = NULL;

    if (details_list(details, "devices", "maps", &devices, err) < 0)
        return NULL;
    details_note_unknown_keys(details, (const char *const[]){ "devices", NULL }, notes);

    struct run *run = NEW(struct run);
    run->host = host;
    JSON_FOREACH(item, devices) {
        if (read_target(item, run, notes, err) < 0) {
            stop(run);
            return NULL;
        }
    }
    run->poller = poller_new(&(struct poller_options){ host, begin_round, check, collect, run });
    return run;
}

const struct handler static_handler = {
    .name = "static",
    .start = start,
    .stop = stop,
};
