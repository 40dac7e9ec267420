#include "common/net/dialer.h"

#include <errno.h>
#include <event2/dns.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/base/timer.h"

/* The resolver reads resolv.conf and the hosts file only when it is made. */
#define RESOLVER_LIFE_MS MINUTE_MS

struct dialer {
    struct event_base *loop;
    struct evdns_base *resolver;
    int64_t resolver_made_ms;
    size_t lookups;
};

/* It outlives a dial that is cancelled, because libevent still calls back. */
struct lookup {
    struct dialer *dialer;
    struct dial *dial;
    struct evdns_getaddrinfo_request *request;
};

struct dial {
    struct dialer *dialer;
    struct dial_request request; /* its strings are replaced by the two below */
    char *path;
    char *host;

    struct lookup *lookup;
    struct evutil_addrinfo *addresses;
    const struct evutil_addrinfo *untried;
    struct event *connecting; /* owns the socket */
    char *failure;
    bool failure_is_ours;

    int64_t deadline_ms;
    void (*next_step)(struct dial *dial);
    struct timer *timer;
};

struct dialer *dialer_new(struct event_base *loop)
{
    struct dialer *dialer = NEW(struct dialer);

    dialer->loop = loop;
    return dialer;
}

void dialer_free(struct dialer *dialer)
{
    if (!dialer)
        return;

    /* Cancelled lookups are freed by their callbacks, which are already due. */
    if (dialer->lookups > 0)
        event_base_loop(dialer->loop, EVLOOP_NONBLOCK);
    if (dialer->resolver)
        evdns_base_free(dialer->resolver, 0);
    free(dialer);
}

struct event_base *dialer_loop(const struct dialer *dialer)
{
    return dialer->loop;
}

static struct evdns_base *current_resolver(struct dialer *dialer)
{
    bool is_old = clock_steady_ms() - dialer->resolver_made_ms > RESOLVER_LIFE_MS;

    if (dialer->resolver && is_old && dialer->lookups == 0)
        evdns_base_free(STEAL(dialer->resolver), 0);

    if (!dialer->resolver) {
        dialer->resolver = must_exist(evdns_base_new(dialer->loop, 0));
        dialer->resolver_made_ms = clock_steady_ms();
        evdns_base_resolv_conf_parse(dialer->resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
        /* Some routers answer in their own case, and would never be believed. */
        evdns_base_set_option(dialer->resolver, "randomize-case", "0");

        /* Queries go to the name servers in turn, and a dead one must not use up our time. */
        evdns_base_set_option(dialer->resolver, "timeout", "0.5");
        evdns_base_set_option(dialer->resolver, "attempts", "6");
        evdns_base_set_option(dialer->resolver, "max-timeouts", "1");
    }
    return dialer->resolver;
}

/* The caller owns the result, which is -1 if there is none. */
static int take_socket(struct dial *dial)
{
    if (!dial->connecting)
        return -1;

    int fd = event_get_fd(dial->connecting);
    event_free(STEAL(dial->connecting));
    return fd;
}

static void close_socket(struct dial *dial)
{
    int fd = take_socket(dial);

    if (fd >= 0)
        close(fd);
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;

    if (dial->lookup) {
        dial->lookup->dial = NULL;
        evdns_getaddrinfo_cancel(dial->lookup->request);
    }
    if (dial->addresses)
        evutil_freeaddrinfo(dial->addresses);
    close_socket(dial);
    timer_free(dial->timer);
    free(dial->failure);
    free(dial->path);
    free(dial->host);
    free(dial);
}

static void succeed(struct dial *dial)
{
    struct dial_request request = dial->request;
    int fd = take_socket(dial);

    dial_cancel(dial);
    request.done(request.context, fd, NULL);
}

static void fail(struct dial *dial)
{
    struct dial_request request = dial->request;
    cleanup_free char *cause = STEAL(dial->failure);
    struct net_failure failure = { cause, dial->failure_is_ours };

    dial_cancel(dial);
    request.done(request.context, -1, &failure);
}

/* Takes ownership of cause. */
static void set_failure(struct dial *dial, char *cause, bool is_ours)
{
    free(dial->failure);
    dial->failure = cause;
    dial->failure_is_ours = is_ours;
}

/* An address that we could not try leaves the question open, whatever the others say. But a machine
 * without IPv6 does not, or no name with both kinds of address would ever be given up. */
static void note_failed_address(struct dial *dial, char *cause, int number)
{
    bool lacks_family = number == EAFNOSUPPORT || number == EADDRNOTAVAIL;
    bool is_only_address = !dial->addresses || !dial->addresses->ai_next;

    if (dial->failure_is_ours || (lacks_family && dial->failure))
        free(cause);
    else
        set_failure(dial, cause, errno_is_ours(number) && (is_only_address || !lacks_family));
}

static void go_on(struct dial *dial, void (*step)(struct dial *), int64_t delay_ms)
{
    dial->next_step = step;
    timer_start(dial->timer, delay_ms);
}

static void on_timer(void *context)
{
    struct dial *dial = context;

    dial->next_step(dial);
}

static void try_next_address(struct dial *dial);

static void on_connect_ended(evutil_socket_t fd, short what, void *context)
{
    struct dial *dial = context;
    int problem = 0;
    socklen_t size = sizeof problem;

    getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &size);
    if (problem == 0) {
        succeed(dial);
        return;
    }
    note_failed_address(dial, errno_describe(problem), problem);
    try_next_address(dial);
}

static void on_connect_timeout(struct dial *dial)
{
    cleanup_free char *timeout = duration_format(dial->request.timeout_ms);

    note_failed_address(dial, xasprintf("no answer within %s", timeout), ETIMEDOUT);
    try_next_address(dial);
}

static void connect_to(struct dial *dial, const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int64_t shares = 1;

    if (fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS)) {
        int problem = errno;

        note_failed_address(dial, errno_describe(problem), problem);
        if (fd >= 0)
            close(fd);
        go_on(dial, try_next_address, 0);
        return;
    }

    /* An address that swallows packets must leave time for the others. */
    for (const struct evutil_addrinfo *other = dial->untried; other; other = other->ai_next)
        shares++;
    go_on(dial, on_connect_timeout, (dial->deadline_ms - clock_steady_ms()) / shares);

    dial->connecting =
        must_exist(event_new(dial->dialer->loop, fd, EV_WRITE, on_connect_ended, dial));
    event_add(dial->connecting, NULL);
}

static void try_next_address(struct dial *dial)
{
    const struct evutil_addrinfo *address = dial->untried;

    close_socket(dial);
    if (!address) {
        fail(dial);
        return;
    }
    dial->untried = address->ai_next;
    connect_to(dial, address->ai_addr, address->ai_addrlen);
}

static void on_resolved(int result, struct evutil_addrinfo *addresses, void *context)
{
    struct lookup *lookup = context;
    struct dial *dial = lookup->dial;

    lookup->dialer->lookups--;
    free(lookup);
    if (!dial) {
        if (addresses)
            evutil_freeaddrinfo(addresses);
        return;
    }

    dial->lookup = NULL;
    dial->deadline_ms = clock_steady_ms() + dial->request.timeout_ms;
    dial->addresses = addresses;
    dial->untried = addresses;
    if (result == 0) {
        set_failure(dial, NULL, false);
        go_on(dial, dial->request.resolve_only ? succeed : try_next_address, 0);
        return;
    }

    /* Only a name server's own "no such name" says something about the host. */
    if (result == EVUTIL_EAI_NONAME || result == EVUTIL_EAI_NODATA)
        set_failure(dial, xasprintf("the name %s does not resolve", dial->host), false);
    go_on(dial, fail, 0);
}

static void resolve(struct dial *dial)
{
    struct evutil_addrinfo hints = { .ai_socktype = SOCK_STREAM };
    cleanup_free char *port = xasprintf("%u", dial->request.port);
    struct evdns_base *resolver = current_resolver(dial->dialer);
    struct lookup *lookup = NEW(struct lookup);

    *lookup = (struct lookup){ .dialer = dial->dialer, .dial = dial };
    dial->dialer->lookups++;
    dial->lookup = lookup;
    set_failure(dial, xasprintf("the name %s does not resolve: no name server answers", dial->host),
                true);
    go_on(dial, fail, dial->deadline_ms - clock_steady_ms());

    /* For an address, or a name in the hosts file, this has called back before it returns. */
    struct evdns_getaddrinfo_request *request =
        evdns_getaddrinfo(resolver, dial->host, port, &hints, on_resolved, lookup);
    if (dial->lookup)
        dial->lookup->request = request;
}

static int unix_address(const char *path, struct sockaddr_un *ret, struct error *err)
{
    *ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (strlen(path) >= sizeof ret->sun_path)
        return error_set(err, "the path is longer than a socket's limit of %zu bytes",
                         sizeof ret->sun_path - 1);

    memcpy(ret->sun_path, path, strlen(path));
    return 0;
}

static void connect_to_path(struct dial *dial)
{
    struct sockaddr_un address;
    cleanup_error struct error err = { 0 };

    if (unix_address(dial->path, &address, &err) < 0) {
        set_failure(dial, STEAL(err.message), true);
        fail(dial);
        return;
    }
    connect_to(dial, (const struct sockaddr *)&address, sizeof address);
}

struct dial *dial_start(struct dialer *dialer, const struct dial_request *request)
{
    struct dial *dial = NEW(struct dial);

    dial->dialer = dialer;
    dial->path = xstrdup_or_null(request->path);
    dial->host = xstrdup_or_null(request->host);
    dial->request = *request;
    dial->request.path = NULL;
    dial->request.host = NULL;
    dial->deadline_ms = clock_steady_ms() + request->timeout_ms;
    dial->timer = timer_new(dialer->loop, on_timer, dial);
    go_on(dial, request->path ? connect_to_path : resolve, 0);
    return dial;
}

int address_split(const char *address, char **ret_host, uint16_t *ret_port, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;

    if (!colon || !text_to_int(colon + 1, &port) || port < 1 || port > UINT16_MAX)
        return error_set(err, "\"%s\" is not HOST:PORT", address);

    size_t length = (size_t)(colon - address);
    bool bracketed = length >= 2 && address[0] == '[' && colon[-1] == ']';
    *ret_host = bracketed ? xstrndup(address + 1, length - 2) : xstrndup(address, length);
    *ret_port = (uint16_t)port;
    return 0;
}

int unix_listen(const char *path, struct error *err)
{
    struct sockaddr_un address;

    if (unix_address(path, &address, err) < 0)
        return error_wrap(err, "listen at %s", path);

    unlink(path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;

    error_set(err, "listen at %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}
