#include "agent/deviceplugin/allocate_response.h"

#include "agent/grpc/arena.h"
#include "agent/proto/device_plugin.pb-c.h"
#include "agent/slots/container_edits.h"

static void add_paths(struct arena *arena, const struct device *device,
                      V1beta1__ContainerAllocation *answer)
{
    for (size_t i = 0; i < device->node_count; i++) {
        V1beta1__DeviceSpec *spec = arena_message(arena, &v1beta1__device_spec__descriptor);

        spec->host_path = arena_text(arena, device->nodes[i].host_path);
        spec->container_path = arena_text(arena, device->nodes[i].container_path);
        spec->permissions = arena_text(arena, device->nodes[i].permissions);
        *ARRAY_APPEND(answer->devices, answer->n_devices) = spec;
    }
    for (size_t i = 0; i < device->mount_count; i++) {
        V1beta1__Mount *mount = arena_message(arena, &v1beta1__mount__descriptor);

        mount->host_path = arena_text(arena, device->mounts[i].host_path);
        mount->container_path = arena_text(arena, device->mounts[i].container_path);
        mount->read_only = device->mounts[i].read_only;
        *ARRAY_APPEND(answer->mounts, answer->n_mounts) = mount;
    }
}

static V1beta1__ContainerAllocation *
answer_container(struct arena *arena, const struct device_set *set, const struct strlist *ids)
{
    V1beta1__ContainerAllocation *answer =
        arena_message(arena, &v1beta1__container_allocation__descriptor);
    CLEANUP(device_done) struct device edits = { 0 };

    container_edits(set, ids, &edits);
    add_paths(arena, &edits, answer);
    for (size_t i = 0; i < edits.properties.count; i++) {
        V1beta1__Variable *variable = arena_message(arena, &v1beta1__variable__descriptor);

        variable->key = arena_text(arena, edits.properties.entries[i].key);
        variable->value = arena_text(arena, edits.properties.entries[i].value);
        *ARRAY_APPEND(answer->variables, answer->n_variables) = variable;
    }

    arena_keep(arena, answer->variables);
    arena_keep(arena, answer->devices);
    arena_keep(arena, answer->mounts);
    return answer;
}

void allocate_response_send(struct grpc_call *call, const struct device_set *set,
                            const struct strlist *containers, size_t container_count)
{
    CLEANUP(arena_done) struct arena arena = { 0 };
    V1beta1__AllocateResponse reply = V1BETA1__ALLOCATE_RESPONSE__INIT;

    for (size_t i = 0; i < container_count; i++)
        *ARRAY_APPEND(reply.containers, reply.n_containers) =
            answer_container(&arena, set, &containers[i]);
    arena_keep(&arena, reply.containers);
    grpc_call_reply(call, &reply.base);
}
