#include "common/base/path_watch.h"

#include <errno.h>
#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <utlist.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timer.h"

/* No IN_MODIFY: a file that is being rewritten is empty for a moment. */
#define EVENTS \
    (IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF)
#define REARM_RETRY_MS SECOND_MS

struct path_watch {
    char *path;
    int self;      /* watch descriptor of the path, links followed; -1 while it is missing */
    int ancestor;  /* of its nearest existing ancestor */
    char *awaited; /* the entry of that ancestor that leads to the path */
    struct timer *notify;
    void (*changed)(void *context);
    void *context;
    struct path_watch *prev, *next;
};

/* One inotify instance serves every watch: Linux allows a user only 128 by default. */
static struct {
    struct event *readable;
    struct path_watch *watches;
} shared;

static int inotify_fd(void)
{
    return event_get_fd(shared.readable);
}

/* Watches of one inode get the same descriptor, so it goes only with its last user. */
static void release_descriptor(int descriptor)
{
    const struct path_watch *watch = NULL;

    if (descriptor < 0)
        return;
    DL_FOREACH(shared.watches, watch) {
        if (watch->self == descriptor || watch->ancestor == descriptor)
            return;
    }
    inotify_rm_watch(inotify_fd(), descriptor);
}

static int watch_nearest_ancestor(struct path_watch *watch, struct error *err)
{
    cleanup_free char *child = xstrdup(watch->path);

    for (;;) {
        cleanup_free char *parent = path_parent(child);

        watch->ancestor = inotify_add_watch(inotify_fd(), parent, EVENTS);
        if (watch->ancestor >= 0) {
            text_replace(&watch->awaited, basename(child));
            return 0;
        }
        if ((errno != ENOENT && errno != ENOTDIR) || text_equal(parent, child))
            return error_set(err, "watch %s: %s", parent, strerror(errno));
        text_replace(&child, parent);
    }
}

static int arm(struct path_watch *watch, struct error *err)
{
    int result = 0;
    int previous_ancestor = -1;

    /* A directory made between two looks sends us no event, so look until nothing has moved. */
    do {
        previous_ancestor = watch->ancestor;
        result = watch_nearest_ancestor(watch, err);
        release_descriptor(previous_ancestor);
    } while (result == 0 && watch->ancestor != previous_ancestor);

    int previous_self = watch->self;
    watch->self = inotify_add_watch(inotify_fd(), watch->path, EVENTS);
    release_descriptor(previous_self);
    return result;
}

static void notify(void *context)
{
    struct path_watch *watch = context;
    cleanup_error struct error err = { 0 };

    if (arm(watch, &err) < 0)
        timer_start(watch->notify, REARM_RETRY_MS);
    watch->changed(watch->context);
}

static bool concerns(const struct path_watch *watch, const struct inotify_event *event)
{
    if ((event->mask & IN_Q_OVERFLOW) || event->wd == watch->self)
        return true;
    return event->wd == watch->ancestor &&
           (event->len == 0 || text_equal(event->name, watch->awaited));
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    _Alignas(struct inotify_event) char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    ssize_t length = read(fd, events, sizeof events);

    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        struct path_watch *watch = NULL;

        DL_FOREACH(shared.watches, watch) {
            if (concerns(watch, event))
                timer_start_by(watch->notify, 0);
        }
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static int open_shared(struct event_base *loop, struct error *err)
{
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    if (fd < 0)
        return error_set(err, "start inotify: %s", strerror(errno));

    shared.readable = must_exist(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, NULL));
    event_add(shared.readable, NULL);
    return 0;
}

struct path_watch *path_watch_new(struct event_base *loop, const char *path,
                                  void (*changed)(void *context), void *context, struct error *err)
{
    if (!shared.readable && open_shared(loop, err) < 0)
        return NULL;

    struct path_watch *watch = NEW(struct path_watch);
    watch->path = xstrdup(path);
    watch->self = -1;
    watch->ancestor = -1;
    watch->notify = timer_new(loop, notify, watch);
    watch->changed = changed;
    watch->context = context;
    DL_APPEND(shared.watches, watch);

    if (arm(watch, err) < 0) {
        path_watch_free(watch);
        return NULL;
    }
    return watch;
}

void path_watch_free(struct path_watch *watch)
{
    if (!watch)
        return;

    DL_DELETE(shared.watches, watch);
    release_descriptor(watch->self);
    release_descriptor(watch->ancestor);
    timer_free(watch->notify);
    free(watch->awaited);
    free(watch->path);
    free(watch);

    if (!shared.watches) {
        int fd = inotify_fd();
        event_free(STEAL(shared.readable));
        close(fd);
    }
}
