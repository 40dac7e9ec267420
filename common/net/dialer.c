#include "common/net/dialer.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/net/metadata.h"
#include "common/net/resolver.h"

struct dialer {
    struct event_base *loop;
    struct resolver *resolver;
};

struct dial {
    struct dialer *dialer;
    struct dial_request request; /* its strings are replaced by the two below */
    char *path;
    char *host;

    struct lookup *lookup;
    struct strlist addresses;
    size_t tried;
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
    dialer->resolver = resolver_new(loop);
    return dialer;
}

void dialer_free(struct dialer *dialer)
{
    if (!dialer)
        return;

    resolver_free(dialer->resolver);
    free(dialer);
}

struct event_base *dialer_loop(const struct dialer *dialer)
{
    return dialer->loop;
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

    lookup_cancel(dial->lookup);
    strlist_done(&dial->addresses);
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
    bool is_ipv6 = dial->tried > 0 && strchr(dial->addresses.items[dial->tried - 1], ':');
    bool lacks_family = is_ipv6 && (number == EAFNOSUPPORT || number == EADDRNOTAVAIL);
    bool is_only_address = dial->addresses.count <= 1;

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

    if (fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS)) {
        int problem = errno;

        note_failed_address(dial, errno_describe(problem), problem);
        if (fd >= 0)
            close(fd);
        go_on(dial, try_next_address, 0);
        return;
    }

    /* An address that swallows packets must leave time for the others. */
    int64_t shares = 1 + (int64_t)(dial->addresses.count - dial->tried);
    go_on(dial, on_connect_timeout, (dial->deadline_ms - clock_steady_ms()) / shares);

    dial->connecting =
        must_exist(event_new(dial->dialer->loop, fd, EV_WRITE, on_connect_ended, dial));
    event_add(dial->connecting, NULL);
}

/* NULL unless the host is an address. The caller frees the result with freeaddrinfo. */
static struct addrinfo *parse_address(const char *host, uint16_t port)
{
    struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                              .ai_socktype = SOCK_STREAM };
    cleanup_free char *service = xasprintf("%u", port);
    struct addrinfo *address = NULL;

    return getaddrinfo(host, service, &hints, &address) == 0 ? address : NULL;
}

bool host_is_address(const char *host)
{
    struct addrinfo *address = parse_address(host, 0);

    if (!address)
        return false;

    freeaddrinfo(address);
    return true;
}

static void pass_over(struct dial *dial, const char *address, const char *why)
{
    note_failed_address(dial, xasprintf("%s %s", address, why), EINVAL);
    go_on(dial, try_next_address, 0);
}

static void try_next_address(struct dial *dial)
{
    close_socket(dial);
    if (dial->tried == dial->addresses.count) {
        fail(dial);
        return;
    }

    const char *text = dial->addresses.items[dial->tried++];
    struct addrinfo *address = parse_address(text, dial->request.port);
    if (!address) {
        pass_over(dial, text, "is not an address");
        return;
    }

    if (dial->request.is_from_device && address_is_cloud_metadata(address->ai_addr))
        pass_over(dial, text, "is a cloud's metadata address, which is never called");
    else
        connect_to(dial, address->ai_addr, address->ai_addrlen);
    freeaddrinfo(address);
}

static void on_resolved(void *context, const struct strlist *addresses,
                        const struct net_failure *failure)
{
    struct dial *dial = context;

    dial->lookup = NULL;
    if (failure) {
        set_failure(dial, xstrdup(failure->cause), failure->is_ours);
        fail(dial);
        return;
    }

    dial->deadline_ms = clock_steady_ms() + dial->request.timeout_ms;
    strlist_add_all(&dial->addresses, addresses);
    try_next_address(dial);
}

static void resolve(struct dial *dial)
{
    if (host_is_address(dial->host)) {
        strlist_add(&dial->addresses, dial->host);
        try_next_address(dial);
        return;
    }
    dial->lookup = lookup_start(dial->dialer->resolver, dial->host, dial->request.timeout_ms,
                                on_resolved, dial);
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
