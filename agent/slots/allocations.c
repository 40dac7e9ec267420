#include "agent/slots/allocations.h"

#include <stdlib.h>
#include <utlist.h>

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
    "The kubelet's requests for slots, granted or refused.",
    METRIC_COUNTER,
    { "result" },
};

struct allocation {
    struct allocations *allocations;
    void (*done)(void *context, const struct allocation_result *result);
    void *context;
    char *configuration_key;
    char *instance_key;
    char *claim_id;
    int64_t deadline_ms;
    struct strlist *containers; /* the ids of each */
    size_t container_count;
    struct strlist fresh; /* ids whose claims this call made, and a failure must undo */
    int64_t began_ms;
    struct allocation *prev, *next;
};

struct allocations {
    struct slots *slots;
    struct kube_client *client;
    struct allocation *waiting;
    struct timer *review;
};

void allocation_cancel(struct allocation *allocation)
{
    DL_DELETE(allocation->allocations->waiting, allocation);
    for (size_t i = 0; i < allocation->container_count; i++)
        strlist_done(&allocation->containers[i]);
    free(allocation->containers);
    strlist_done(&allocation->fresh);
    free(allocation->configuration_key);
    free(allocation->instance_key);
    free(allocation->claim_id);
    free(allocation);
}

static void finish(struct allocation *allocation, const struct device_set *set,
                   enum allocation_outcome outcome, const char *cause)
{
    struct allocation_result result = { outcome, cause, set, allocation->containers,
                                        allocation->container_count };

    metric_add(&allocations_metric, 1, cause ? "refused" : "granted");
    allocation->done(allocation->context, &result);
    allocation_cancel(allocation);
}

static void refuse(struct allocation *allocation, const struct device_set *set,
                   enum allocation_outcome outcome, const char *cause)
{
    for (size_t i = 0; i < allocation->fresh.count; i++) {
        const struct device_slots *device = NULL;
        struct claim *claim = device_set_find_claim(set, allocation->fresh.items[i], &device);

        if (claim) {
            claim->is_spent = true;
            slots_record(allocation->allocations->slots, device->ledger);
        }
    }

    log_warn("Allocate refused", "configuration", allocation->configuration_key, "cause", cause);
    finish(allocation, set, outcome, cause);
}

/* The first claim that must still be recorded before the request is granted, or NULL. */
static const struct claim *awaited_claim(const struct allocation *allocation,
                                         const struct device_set *set, bool is_impatient,
                                         const struct device_slots **ret_device)
{
    for (size_t i = 0; i < allocation->container_count; i++) {
        for (size_t k = 0; k < allocation->containers[i].count; k++) {
            const struct device_slots *device = NULL;
            const struct claim *claim =
                device_set_find_claim(set, allocation->containers[i].items[k], &device);

            if (claim && !ledger_is_recorded(device->ledger, device->instance, claim) &&
                (device->seen->device.shared || !is_impatient)) {
                *ret_device = device;
                return claim;
            }
        }
    }
    return NULL;
}

/* Returns -1 if some id cannot be had. */
static int make_claims(struct allocation *allocation, const struct device_set *set,
                       struct error *err)
{
    if (set->count == 0)
        return error_set(err, "this node has no device of Configuration %s to give",
                         allocation->configuration_key);

    for (size_t i = 0; i < allocation->container_count; i++) {
        if (device_set_claim(set, &allocation->containers[i], &allocation->fresh, err) < 0)
            return -1;
    }

    for (size_t i = 0; i < set->count; i++) {
        if (set->devices[i].ledger->has_new_claim)
            slots_record(allocation->allocations->slots, set->devices[i].ledger);
    }
    return 0;
}

static bool awaits_handover(const struct allocation *allocation, const struct device_set *set)
{
    for (size_t i = 0; !set->pool_name && set->count > 0 && i < allocation->container_count; i++) {
        for (size_t k = 0; k < allocation->containers[i].count; k++) {
            if (device_slot_is_coming(&set->devices[0], allocation->containers[i].items[k]))
                return true;
        }
    }
    return false;
}

/* Returns whether it still waits. */
static bool advance(struct allocation *allocation)
{
    struct allocations *allocations = allocation->allocations;
    cleanup_device_set struct device_set set =
        slots_claim_set(allocations->slots, allocation->configuration_key, allocation->instance_key,
                        allocation->claim_id);
    cleanup_error struct error err = { 0 };
    const char *outage = kube_client_outage(allocations->client);
    int64_t waited_ms = clock_steady_ms() - allocation->began_ms;
    int64_t left_ms = allocation->deadline_ms - clock_steady_ms();

    if (make_claims(allocation, &set, &err) < 0) {
        if (left_ms > 0 && (allocation->claim_id || awaits_handover(allocation, &set))) {
            timer_start_by(allocations->review, left_ms);
            return true;
        }
        refuse(allocation, &set, ALLOCATION_REFUSED, err.message);
        return false;
    }

    const struct device_slots *device = NULL;
    const struct claim *awaited =
        awaited_claim(allocation, &set, outage || waited_ms >= UNSHARED_PATIENCE_MS, &device);
    if (!awaited) {
        finish(allocation, &set, ALLOCATION_GRANTED, NULL);
        return false;
    }
    if (left_ms <= 0) {
        const char *refusal = slots_refusal(allocations->slots, device->ledger);

        error_set(&err, "slot %s is of a shared device, and its claim cannot be recorded: %s",
                  awaited->slot,
                  text_or(outage, text_or(refusal, "the API server has not answered")));
        refuse(allocation, &set, ALLOCATION_UNRECORDED, err.message);
        return false;
    }

    timer_start_by(allocations->review,
                   waited_ms < UNSHARED_PATIENCE_MS ? UNSHARED_PATIENCE_MS - waited_ms : left_ms);
    return true;
}

static void advance_all(void *context)
{
    const struct allocations *allocations = context;
    struct allocation *allocation = NULL;
    struct allocation *next = NULL;

    DL_FOREACH_SAFE(allocations->waiting, allocation, next)
        advance(allocation);
}

struct allocation *allocation_begin(struct allocations *allocations,
                                    const struct allocation_request *request)
{
    struct allocation *allocation = NEW(struct allocation);

    allocation->allocations = allocations;
    allocation->done = request->done;
    allocation->context = request->context;
    allocation->configuration_key = xstrdup(request->configuration_key);
    allocation->instance_key = xstrdup_or_null(request->instance_key);
    allocation->began_ms = clock_steady_ms();
    allocation->claim_id = xstrdup_or_null(request->claim_id);
    allocation->deadline_ms =
        request->claim_id ? request->deadline_ms : allocation->began_ms + PATIENCE_MS;
    for (size_t i = 0; i < request->container_count; i++)
        strlist_add_all(ARRAY_APPEND(allocation->containers, allocation->container_count),
                        &request->containers[i]);

    DL_APPEND(allocations->waiting, allocation);
    return advance(allocation) ? allocation : NULL;
}

static void on_ledger_changed(void *context, const struct ledger *ledger)
{
    const struct allocations *allocations = context;

    if (allocations->waiting)
        timer_start_by(allocations->review, 0);
}

struct allocations *allocations_new(struct slots *slots, struct kube_client *client)
{
    struct allocations *allocations = NEW(struct allocations);

    metric_add(&allocations_metric, 0, "granted");
    metric_add(&allocations_metric, 0, "refused");

    allocations->slots = slots;
    allocations->client = client;
    allocations->review = timer_new(kube_client_loop(client), advance_all, allocations);
    slots_listen(slots, &(struct slots_listener){ on_ledger_changed, NULL, allocations });
    return allocations;
}

void allocations_free(struct allocations *allocations)
{
    timer_free(allocations->review);
    free(allocations);
}
