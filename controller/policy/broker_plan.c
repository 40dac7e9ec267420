#include "controller/policy/broker_plan.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/names.h"

void broker_action_done(struct broker_action *action)
{
    free(action->name);
    free(action->node);
    free(action->uid);
    free(action->why);
    json_free(action->body);
    *action = (struct broker_action){ 0 };
}

void broker_plan_done(struct broker_plan *plan)
{
    broker_action_done(&plan->action);
    strlist_done(&plan->missing);
    strlist_done(&plan->refusals);
    strlist_done(&plan->waiting);
    free(plan->unplaceable_cause);
    free(plan->roll_remark);
}

static bool may_act_on(struct broker_plan *plan, const char *name)
{
    return plan->action.verb == BROKER_DO_NOTHING &&
           moment_reached(plan->now, attempts_get(plan->attempts, name)->retry_at_ms,
                          &plan->recheck_ms);
}

static void note_refusal(struct broker_plan *plan, enum broker_kind kind, const char *name,
                         const char *refusal)
{
    strlist_addf(&plan->refusals, "%s %s was refused: %s", broker_resources[kind].kind, name,
                 refusal);
}

bool broker_plan_needs(struct broker_plan *plan, enum broker_kind kind, const char *name)
{
    const struct attempt *attempt = attempts_get(plan->attempts, name);
    const char *kind_name = broker_resources[kind].kind;
    bool may_replace = moment_reached(plan->now, attempt->replace_at_ms, &plan->recheck_ms);

    strlist_addf(&plan->missing, "%s %s", kind_name, name);
    if (attempt->refusal)
        note_refusal(plan, kind, name, attempt->refusal);
    else if (may_replace)
        strlist_addf(&plan->waiting, "%s %s is waiting to be created", kind_name, name);
    else
        strlist_addf(&plan->waiting,
                     "%s %s keeps failing or being deleted, and is replaced after "
                     "a back-off",
                     kind_name, name);

    return may_replace && may_act_on(plan, name);
}

void broker_plan_postpone(struct broker_plan *plan, enum broker_kind kind, const char *name,
                          const char *awaited)
{
    strlist_addf(&plan->missing, "%s %s", broker_resources[kind].kind, name);
    strlist_addf(&plan->waiting, "%s %s is waiting for %s", broker_resources[kind].kind, name,
                 awaited);
}

void broker_plan_create(struct broker_plan *plan, enum broker_kind kind, struct json *manifest,
                        const char *node)
{
    plan->action = (struct broker_action){
        .verb = BROKER_CREATE,
        .kind = kind,
        .name = xstrdup(json_text_at(manifest, "metadata", "name")),
        .node = xstrdup_or_null(node),
        .body = manifest,
    };
}

/* Takes ownership of body. */
static bool act_on(struct broker_plan *plan, enum broker_verb verb, const struct broker *broker,
                   struct json *body)
{
    if (broker->object.terminating || !may_act_on(plan, broker->object.name)) {
        json_free(body);
        return false;
    }

    plan->action = (struct broker_action){
        .verb = verb,
        .kind = broker->kind,
        .name = xstrdup(broker->object.name),
        .node = xstrdup_or_null(broker->node),
        .uid = xstrdup(broker->object.uid),
        .body = body,
    };
    return true;
}

bool broker_plan_delete(struct broker_plan *plan, const struct broker *broker, const char *why)
{
    if (!act_on(plan, BROKER_DELETE, broker, delete_options_new(&broker->object, false)))
        return false;

    plan->action.why = xstrdup(why);
    return true;
}

void broker_plan_adopt(struct broker_plan *plan, const struct broker *broker, const char *spec_hash,
                       const char *device_revision)
{
    const char *new_hash = broker->spec_hash ? NULL : spec_hash;
    const char *new_revision = broker->device_revision ? NULL : device_revision;

    if (!new_hash && !new_revision)
        return;

    struct json *patch = merge_patch_new(&broker->object);
    manifest_set_annotation(patch, ANNOTATION_SPEC_HASH, new_hash);
    manifest_set_annotation(patch, ANNOTATION_DEVICE_REVISION, new_revision);
    act_on(plan, BROKER_ADOPT, broker, patch);
}

/* Then nothing else is wrong with the new spec. The server gives no sign of that but its words. */
static bool only_immutable_field_refused(const char *refusal)
{
    bool lists_several = refusal && strstr(refusal, "is invalid: [");

    return refusal && !lists_several &&
           (strstr(refusal, "may not change once set") || strstr(refusal, "field is immutable"));
}

static void update_service(struct broker_plan *plan, const struct broker *service,
                           const struct json *manifest, const char *spec_hash)
{
    const char *refusal = attempts_get(plan->attempts, service->object.name)->refusal;

    /* Any other change that needs a new Service may yet be refused, so it is left to the user. */
    if (service_is_headless(manifest) && only_immutable_field_refused(refusal)) {
        broker_plan_delete(plan, service, "it is to become headless");
        return;
    }
    if (refusal)
        note_refusal(plan, BROKER_SERVICE, service->object.name, refusal);

    struct json *patch = patch_new(&service->object);
    patch_add(patch, "/spec", NULL, json_copy(json_get(manifest, "spec")));
    patch_add(patch, "/metadata/annotations", ANNOTATION_SPEC_HASH, json_new_string(spec_hash));
    act_on(plan, BROKER_UPDATE, service, patch);
}

void broker_plan_service(struct broker_plan *plan, const struct broker *const *brokers,
                         size_t count, struct json *manifest)
{
    cleanup_json struct json *wanted = manifest;
    const char *name = json_text_at(wanted, "metadata", "name");
    const char *spec_hash = json_text_at(wanted, "metadata", "annotations", ANNOTATION_SPEC_HASH);
    const struct broker *existing = NULL;

    for (size_t i = 0; i < count; i++) {
        if (brokers[i]->kind != BROKER_SERVICE)
            continue;
        if (text_equal(brokers[i]->object.name, name))
            existing = brokers[i];
        else
            broker_plan_delete(plan, brokers[i], "it is no longer wanted");
    }

    if (!wanted)
        return;
    if (existing && broker_note_differs(existing->spec_hash, spec_hash))
        update_service(plan, existing, wanted, spec_hash);
    else if (existing && existing->spec_hash && existing->headless && !service_is_headless(wanted))
        broker_plan_delete(plan, existing, "it is to be headless no more");
    else if (existing)
        broker_plan_adopt(plan, existing, spec_hash, NULL);
    else if (broker_plan_needs(plan, BROKER_SERVICE, name))
        broker_plan_create(plan, BROKER_SERVICE, STEAL(wanted), NULL);
}
