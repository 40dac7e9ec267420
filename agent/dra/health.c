#include "agent/dra/health.h"

#include <stdlib.h>
#include <string.h>

#include "agent/grpc/arena.h"
#include "agent/proto/dra.pb-c.h"
#include "common/base/timer.h"
#include "common/model/dra.h"
#include "common/model/slots.h"

/* The kubelet believes a message for 30 s. */
#define INTERVAL_MS (10 * SECOND_MS)

struct health_stream {
    const struct inventory *inventory;
    const struct slots *slots;
    struct grpc_call **calls;
    size_t call_count;
    struct timer *send;
};

static Dra__Health health_of(struct inventory_entry entry)
{
    if (entry.doubt)
        return DRA__HEALTH__UNKNOWN;
    for (size_t i = 0; entry.seen && i < entry.seen->probes.count; i++) {
        if (entry.seen->probes.items[i].state == PROBE_FAILED)
            return DRA__HEALTH__UNHEALTHY;
    }
    return entry.seen ? DRA__HEALTH__HEALTHY : DRA__HEALTH__UNHEALTHY;
}

static void send_all(void *context)
{
    struct health_stream *stream = context;
    CLEANUP(arena_done) struct arena arena = { 0 };
    Dra__HealthList list = DRA__HEALTH_LIST__INIT;

    TABLE_FOREACH(entry, slots_pinned(stream->slots)) {
        const char *key = table_key(entry);
        const struct strmap *pins = table_value(entry);

        for (size_t i = 0; i < pins->count; i++) {
            Dra__DeviceHealth *row = arena_message(&arena, &dra__device_health__descriptor);

            row->device = arena_message(&arena, &dra__device_name__descriptor);
            row->device->pool_name = arena_text(&arena, key);
            row->device->device_name = arena_keep(
                &arena, dra_device_name(slot_number(basename(key), pins->entries[i].key)));
            row->health = health_of(inventory_get(stream->inventory, key));
            row->last_updated_time = clock_wall_ms() / SECOND_MS;
            *ARRAY_APPEND(list.devices, list.n_devices) = row;
        }
    }
    arena_keep(&arena, list.devices);

    for (size_t i = 0; i < stream->call_count; i++)
        grpc_call_send(stream->calls[i], &list.base);
    if (stream->call_count > 0)
        timer_start(stream->send, INTERVAL_MS);
}

static void on_ledger_changed(void *context, const struct ledger *ledger)
{
    struct health_stream *stream = context;

    if (stream->call_count > 0 && table_get(slots_pinned(stream->slots), ledger->key))
        timer_start_by(stream->send, 0);
}

static void on_abandoned(void *context, struct grpc_call *call)
{
    struct health_stream *stream = context;

    for (size_t i = stream->call_count; i > 0; i--) {
        if (stream->calls[i - 1] == call)
            ARRAY_REMOVE(stream->calls, stream->call_count, i - 1);
    }
}

void health_stream_add(struct health_stream *stream, struct grpc_call *call)
{
    *ARRAY_APPEND(stream->calls, stream->call_count) = call;
    grpc_call_on_abandon(call, on_abandoned, stream);
    timer_start_by(stream->send, 0);
}

struct health_stream *health_stream_new(struct event_base *loop, const struct inventory *inventory,
                                        struct slots *slots)
{
    struct health_stream *stream = NEW(struct health_stream);

    stream->inventory = inventory;
    stream->slots = slots;
    stream->send = timer_new(loop, send_all, stream);
    slots_listen(slots, &(struct slots_listener){ on_ledger_changed, NULL, stream });
    return stream;
}

void health_stream_free(struct health_stream *stream)
{
    timer_free(stream->send);
    free(stream->calls);
    free(stream);
}
