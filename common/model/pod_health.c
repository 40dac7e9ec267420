#include "common/model/pod_health.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"

#define MAX_DETAIL_BYTES 600

static char *with_parenthesis(const char *phrase, const char *reason, const char *message)
{
    if (text_is_empty(reason) && text_is_empty(message))
        return xstrdup(phrase);

    cleanup_free char *trimmed = text_trimmed(text_or(message, ""));
    cleanup_free char *detail = text_printable(trimmed, MAX_DETAIL_BYTES);
    return xasprintf("%s (%s%s%s)", phrase, text_or(reason, ""),
                     !text_is_empty(reason) && detail[0] ? ": " : "", detail);
}

char *cause_with_details(const char *phrase, const struct json *source)
{
    return with_parenthesis(phrase, json_text_at(source, "reason"),
                            json_text_at(source, "message"));
}

static const char *container_name(const struct json *container)
{
    return text_or(json_text_at(container, "name"), "");
}

static char *describe_exit(const char *phrase, const struct json *container,
                           const struct json *terminated)
{
    if (!terminated)
        return xasprintf("%s in container %s", phrase, container_name(container));

    /* "Error" and "Completed" only repeat the code. A termination message may differ each time. */
    const char *reason = json_text_at(terminated, "reason");
    bool adds_nothing = text_equal(reason, "Error") || text_equal(reason, "Completed");
    cleanup_free char *exit =
        xasprintf("%s: container %s ended with exit code %" PRId64, phrase,
                  container_name(container), json_int(json_get(terminated, "exitCode"), 0));
    return with_parenthesis(exit, adds_nothing ? NULL : reason, NULL);
}

/* The kubelet alternates between two reasons for one fault; both give the same words here. */
static char *describe_pull_failure(const struct json *container, const char *message)
{
    static const char marker[] = "ErrImagePull: ";
    const char *quoted = message ? strstr(message, marker) : NULL;
    cleanup_free char *phrase =
        xasprintf("cannot pull image %s", text_or(json_text_at(container, "image"), "?"));

    if (quoted)
        message = quoted + strlen(marker);
    else if (text_starts_with(message, "Back-off"))
        message = NULL;
    return with_parenthesis(phrase, "ImagePullBackOff", message);
}

static bool is_crash_looping(const struct json *container)
{
    const struct json *state = json_get(container, "state");

    if (text_equal(json_text_at(state, "waiting", "reason"), "CrashLoopBackOff"))
        return true;

    /* Between two back-offs it shows as terminated. */
    return json_int(json_get(container, "restartCount"), 0) > 0 &&
           json_int(json_at(state, "terminated", "exitCode"), 0) != 0;
}

/* NULL unless something is wrong with this container itself. */
static char *container_fault(const struct json *container, bool has_failed, struct pod_health *pod)
{
    const struct json *waiting = json_at(container, "state", "waiting");
    const struct json *terminated = json_at(container, "state", "terminated");
    const char *reason = json_text_at(waiting, "reason");

    if (!has_failed && is_crash_looping(container)) {
        pod->crash_looping = true;
        return describe_exit("is in a crash loop", container,
                             terminated ? terminated
                                        : json_at(container, "lastState", "terminated"));
    }
    if (json_int(json_get(terminated, "exitCode"), 0) != 0)
        return describe_exit(has_failed ? "has failed" : "is restarting", container, terminated);
    if (text_equal(reason, "ErrImagePull") || text_equal(reason, "ImagePullBackOff"))
        return describe_pull_failure(container, json_text_at(waiting, "message"));
    if (!reason || text_equal(reason, "ContainerCreating") || text_equal(reason, "PodInitializing"))
        return NULL;

    cleanup_free char *phrase = xasprintf("cannot start container %s", container_name(container));
    return cause_with_details(phrase, waiting);
}

static char *first_container_fault(const struct json *status, bool has_failed,
                                   struct pod_health *pod)
{
    static const char *const lists[] = { "initContainerStatuses", "containerStatuses" };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        JSON_FOREACH(container, json_get(status, lists[i])) {
            char *fault = container_fault(container, has_failed, pod);
            if (fault)
                return fault;
        }
    }
    return NULL;
}

static char *describe_failure(const struct json *status, struct pod_health *pod)
{
    /* A reason on the Pod means that the kubelet refused or evicted it. */
    char *fault = json_get(status, "reason") ? NULL : first_container_fault(status, true, pod);

    return fault ? fault : cause_with_details("has failed", status);
}

static char *describe_waiting(const struct json *status, bool is_bound, struct pod_health *pod)
{
    const struct json *conditions = json_get(status, "conditions");
    const struct json *scheduled = json_find(conditions, "type", "PodScheduled");
    const char *phase = json_text_at(status, "phase");

    if (!is_bound && text_equal(json_text_at(scheduled, "reason"), "Unschedulable")) {
        pod->unschedulable_since_ms =
            timestamp_parse(json_text_at(scheduled, "lastTransitionTime"));
        return with_parenthesis("is unschedulable", NULL, json_text_at(scheduled, "message"));
    }

    char *fault = first_container_fault(status, false, pod);
    if (fault)
        return fault;
    if (text_equal(phase, "Running") || text_equal(phase, "Unknown"))
        return cause_with_details("is not Ready", json_find(conditions, "type", "Ready"));
    return is_bound ? xstrdup("is starting")
                    : cause_with_details("is waiting to be scheduled", scheduled);
}

/* A Pod that its kubelet stops, as in a shutdown, has Succeeded if its containers exit with 0. */
static bool was_cut_short(const struct json *spec, const struct json *status)
{
    const char *restart_policy = text_or(json_text_at(spec, "restartPolicy"), "Always");
    const struct json *disruption =
        json_find(json_get(status, "conditions"), "type", "DisruptionTarget");

    return text_equal(restart_policy, "Always") ||
           text_equal(json_text_at(disruption, "reason"), "TerminationByKubelet");
}

struct pod_health pod_health_read(const struct json *spec, const struct json *status,
                                  bool is_of_job)
{
    const char *phase = json_text_at(status, "phase");
    const struct json *ready = json_find(json_get(status, "conditions"), "type", "Ready");
    bool has_succeeded = text_equal(phase, "Succeeded");
    struct pod_health pod = { 0 };

    /* Whether a Job's Pod has done its work is for the Job to say. */
    if (has_succeeded && !is_of_job && was_cut_short(spec, status)) {
        pod.state = BROKER_FAILED;
        pod.cause = cause_with_details("was stopped", status);
    } else if (has_succeeded) {
        pod.state = BROKER_SUCCEEDED;
    } else if (text_equal(phase, "Failed")) {
        pod.state = BROKER_FAILED;
        pod.cause = describe_failure(status, &pod);
    } else if (json_is_true(json_get(ready, "status"))) {
        pod.state = BROKER_READY;
    } else {
        pod.state = BROKER_NOT_READY;
        pod.cause = describe_waiting(status, json_text_at(spec, "nodeName") != NULL, &pod);
    }
    return pod;
}
