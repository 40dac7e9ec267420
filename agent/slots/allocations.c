#include "agent/slots/allocations.h"

#include <stdlib.h>
#include <utlist.h>

#include "agent/deviceplugin/allocate_response.h"
#include "agent/slots/pool_file.h"
#include "common/base/log.h"
#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/base/timer.h"

/* No other node can want an unshared device, so its record is worth only a short wait. */
#define UNSHARED_PATIENCE_MS SECOND_MS

/* The kubelet admits no other Pod meanwhile; but a refusal fails this one for good. */
#define PATIENCE_MS (8 * SECOND_MS)

static struct metric allocations_metric = {
    "vigla_allocations_total",
    "The kubelet's Allocate calls, granted or refused.",
    METRIC_COUNTER,
    { "result" },
};

struct allocation {
    struct allocations *allocations;
    struct grpc_call *call;
    char *configuration_key;
    char *instance_key;
    struct strlist *containers; /* the ids of each */
    size_t container_count;
    struct strlist fresh; /* ids whose claims this call made, and a failure must undo */
    int64_t began_ms;
    struct allocation *prev, *next;
};

struct allocations {
    struct kubelet *kubelet;
    struct allocation *waiting;
    struct timer *review;
};

static void allocation_free(struct allocation *allocation)
{
    DL_DELETE(allocation->allocations->waiting, allocation);
    for (size_t i = 0; i < allocation->container_count; i++)
        strlist_done(&allocation->containers[i]);
    free(allocation->containers);
    strlist_done(&allocation->fresh);
    free(allocation->configuration_key);
    free(allocation->instance_key);
    free(allocation);
}

static void refuse(struct allocation *allocation, const struct device_set *set, enum grpc_code code,
                   const char *cause)
{
    for (size_t i = 0; i < allocation->fresh.count; i++) {
        const struct device_slots *device = NULL;
        struct claim *claim = device_set_find_claim(set, allocation->fresh.items[i], &device);

        if (claim) {
            claim->is_spent = true;
            kubelet_review(allocation->allocations->kubelet, device->ledger->key);
        }
    }

    metric_add(&allocations_metric, 1, "refused");
    log_warn("Allocate refused", "configuration", allocation->configuration_key, "cause", cause);
    grpc_call_finish(allocation->call, code, cause);
    allocation_free(allocation);
}

/* The first claim that must still be recorded before the call is granted, or NULL. */
static const struct claim *awaited_claim(const struct allocation *allocation,
                                         const struct device_set *set, bool is_impatient)
{
    const struct claim *awaited = NULL;

    for (size_t i = 0; i < allocation->container_count; i++) {
        for (size_t k = 0; k < allocation->containers[i].count; k++) {
            const struct device_slots *device = NULL;
            const struct claim *claim =
                device_set_find_claim(set, allocation->containers[i].items[k], &device);

            if (claim && !awaited && !ledger_is_recorded(device->ledger, device->instance, claim) &&
                (device->seen->device.shared || !is_impatient))
                awaited = claim;
        }
    }
    return awaited;
}

/* Returns -1 if some id cannot be had. */
static int make_claims(struct allocation *allocation, const struct device_set *set,
                       struct error *err)
{
    struct kubelet *kubelet = allocation->allocations->kubelet;

    if (set->count == 0)
        return error_set(err, "this node has no device of Configuration %s to give",
                         allocation->configuration_key);

    for (size_t i = 0; i < allocation->container_count; i++) {
        if (device_set_claim(set, &allocation->containers[i], &allocation->fresh, err) < 0)
            return -1;
    }

    for (size_t i = 0; i < set->count; i++) {
        struct ledger *ledger = set->devices[i].ledger;

        if (ledger->has_new_claim) {
            pool_file_note(kubelet->pool_file, ledger);
            kubelet_review(kubelet, ledger->key);
        }
        ledger->has_new_claim = false;
    }
    return 0;
}

static void advance(struct allocation *allocation)
{
    struct allocations *allocations = allocation->allocations;
    struct kubelet *kubelet = allocations->kubelet;
    cleanup_device_set struct device_set set =
        kubelet_device_set(kubelet, allocation->configuration_key, allocation->instance_key);
    cleanup_error struct error err = { 0 };
    const char *outage = kube_client_outage(kubelet->agent->client);
    int64_t waited_ms = clock_steady_ms() - allocation->began_ms;

    if (make_claims(allocation, &set, &err) < 0) {
        refuse(allocation, &set, GRPC_FAILED_PRECONDITION, err.message);
        return;
    }

    const struct claim *awaited =
        awaited_claim(allocation, &set, outage || waited_ms >= UNSHARED_PATIENCE_MS);
    if (!awaited) {
        metric_add(&allocations_metric, 1, "granted");
        grant_reply(allocation->call, &set, allocation->containers, allocation->container_count);
        allocation_free(allocation);
    } else if (waited_ms >= PATIENCE_MS) {
        error_set(&err, "slot %s is of a shared device, and its claim cannot be recorded: %s",
                  awaited->slot,
                  text_or(outage, text_or(kubelet->logged_write_failure,
                                          "the API server has not answered")));
        refuse(allocation, &set, GRPC_UNAVAILABLE, err.message);
    } else {
        timer_start_by(allocations->review,
                       (waited_ms < UNSHARED_PATIENCE_MS ? UNSHARED_PATIENCE_MS : PATIENCE_MS) -
                           waited_ms);
    }
}

static void advance_all(void *context)
{
    const struct allocations *allocations = context;
    struct allocation *allocation = NULL;
    struct allocation *next = NULL;

    DL_FOREACH_SAFE(allocations->waiting, allocation, next)
        advance(allocation);
}

/* Its claims are then like any that no Pod uses. */
static void on_abandoned(void *allocation, struct grpc_call *call)
{
    allocation_free(allocation);
}

void allocations_begin(struct allocations *allocations, const char *configuration_key,
                       const char *instance_key, struct grpc_call *call,
                       const V1beta1__AllocateRequest *request)
{
    struct allocation *allocation = NEW(struct allocation);

    allocation->allocations = allocations;
    allocation->call = call;
    allocation->configuration_key = xstrdup(configuration_key);
    allocation->instance_key = xstrdup_or_null(instance_key);
    allocation->began_ms = clock_steady_ms();
    for (size_t i = 0; i < request->n_containers; i++)
        strlist_add_all(
            ARRAY_APPEND(allocation->containers, allocation->container_count),
            &(struct strlist){ request->containers[i]->ids, request->containers[i]->n_ids });

    DL_APPEND(allocations->waiting, allocation);
    grpc_call_on_abandon(call, on_abandoned, allocation);
    advance(allocation);
}

void allocations_review(struct allocations *allocations)
{
    if (allocations->waiting)
        timer_start_by(allocations->review, 0);
}

struct allocations *allocations_new(struct kubelet *kubelet)
{
    struct allocations *allocations = NEW(struct allocations);

    metric_add(&allocations_metric, 0, "granted");
    metric_add(&allocations_metric, 0, "refused");

    allocations->kubelet = kubelet;
    allocations->review = timer_new(kubelet->agent->loop, advance_all, allocations);
    return allocations;
}

void allocations_free(struct allocations *allocations)
{
    timer_free(allocations->review);
    free(allocations);
}
