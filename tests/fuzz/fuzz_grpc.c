/* The first byte chooses whose bytes the rest are: a client's, a server's, or one message's. */

#include <event2/event.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/grpc/client.h"
#include "agent/grpc/server.h"
#include "agent/proto/device_plugin.pb-c.h"
#include "agent/proto/discovery.pb-c.h"
#include "agent/proto/pod_resources.pb-c.h"
#include "common/base/clock.h"
#include "tests/fuzz/fuzz.h"

/* Enough to accept, read, answer and close. */
#define TURNS 8

static struct event_base *loop;
static struct dialer *dialer;
static char *socket_path;

static void remove_socket(void)
{
    unlink(socket_path);
}

static int listen_anew(void)
{
    cleanup_error struct error err = { 0 };

    if (!loop) {
        signal(SIGPIPE, SIG_IGN);
        loop = event_base_new();
        dialer = dialer_new(loop);
        socket_path = xasprintf("/tmp/vigla-fuzz-%d.sock", getpid());
        atexit(remove_socket);
    }

    int fd = unix_listen(socket_path, &err);
    if (fd < 0)
        abort();
    return fd;
}

static void take_turns(void)
{
    for (int i = 0; i < TURNS; i++)
        event_base_loop(loop, EVLOOP_NONBLOCK);
}

static void say_and_close(int fd, const uint8_t *data, size_t size)
{
    send(fd, data, size, MSG_DONTWAIT);
    take_turns();
    close(fd);
    take_turns();
}

static void echo(void *context, struct grpc_call *call, const void *request)
{
    grpc_call_reply(call, request);
}

static void keep_open(void *context, struct grpc_call *call, const void *request)
{
    grpc_call_send(call, request);
}

static void be_client(const uint8_t *data, size_t size)
{
    static const struct grpc_method methods[] = {
        { "/a", &v0__handler__descriptor, echo },
        { "/b", &v1beta1__allocate_request__descriptor, keep_open },
        { NULL },
    };
    int listener = listen_anew();
    struct grpc_server *server = grpc_server_new(loop, listener, methods, NULL);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        abort();

    say_and_close(fd, data, size);
    grpc_server_free(server);
}

static void on_done(void *client, enum grpc_code code, const char *text)
{
    *(struct grpc_client **)client = NULL;
}

static void be_server(const uint8_t *data, size_t size)
{
    int listener = listen_anew();
    V0__DiscoverRequest message = V0__DISCOVER_REQUEST__INIT;
    struct grpc_client *client = NULL;
    struct grpc_request request = {
        .socket_path = socket_path,
        .path = "/a",
        .message = &message.base,
        .reply_type = &v0__device_list__descriptor,
        .timeout_ms = MINUTE_MS,
        .done = on_done,
        .context = &client,
    };
    int fd = -1;

    client = grpc_client_start(dialer, &request);
    while (fd < 0) {
        take_turns();
        fd = accept(listener, NULL, NULL);
    }

    say_and_close(fd, data, size);
    grpc_client_cancel(client);
    close(listener);
}

static void be_message(const uint8_t *data, size_t size)
{
    static const ProtobufCMessageDescriptor *const types[] = {
        &v0__device_list__descriptor,
        &v1__list_response__descriptor,
        &v1beta1__allocate_request__descriptor,
    };

    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        cleanup_buffer struct buffer received = { 0 };
        cleanup_message ProtobufCMessage *message = NULL;
        cleanup_error struct error err = { 0 };

        buffer_add_bytes(&received, data, size);
        grpc_unframe(&received, types[i], &message, &err);
        fuzz_note_refusal(err.message);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const roles[])(const uint8_t *, size_t) = { be_client, be_server, be_message };

    if (size > 0)
        roles[data[0] % ARRAY_LEN(roles)](data + 1, size - 1);
    return 0;
}
