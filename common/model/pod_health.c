#include "common/model/pod_health.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/last_words.h"
#include "common/model/names.h"
#include "common/model/scheduler_message.h"

#define MAX_DETAIL_BYTES 600

/* After this long the kubelet itself forgets that a container has crashed. */
#define LONGEST_CRASHING_RUN_MS (10 * MINUTE_MS)
#define RELAPSE_MARGIN_MS (10 * SECOND_MS)

struct container {
    const struct json *spec;
    const struct json *status;
    bool must_keep_running;
};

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

static const char *container_name(const struct container *container)
{
    return text_or(json_text_at(container->status, "name"), "");
}

static void add_exit_reason(struct buffer *text, const struct container *container,
                            const char *reason)
{
    const char *limit = json_text_at(container->spec, "resources", "limits", "memory");

    /* "Error" and "Completed" only repeat the code. */
    if (text_equal(reason, "OOMKilled") && limit)
        buffer_printf(text, " (OOMKilled at its memory limit of %s)", limit);
    else if (text_equal(reason, "OOMKilled"))
        buffer_add(text, " (OOMKilled; it has no memory limit, so the node ran out)");
    else if (reason && !text_equal(reason, "Error") && !text_equal(reason, "Completed"))
        buffer_printf(text, " (%s)", reason);
}

static char *describe_exit(const char *phrase, const struct container *container,
                           const struct json *terminated)
{
    if (!terminated)
        return xasprintf("%s in container %s", phrase, container_name(container));

    cleanup_free char *last_words = last_words_of(json_text_at(terminated, "message"));
    cleanup_free char *quotation = last_words ? quotation_of(last_words) : NULL;
    struct buffer text = { 0 };

    buffer_printf(&text, "%s: container %s ended with exit code %" PRId64, phrase,
                  container_name(container), json_int(json_get(terminated, "exitCode"), 0));
    add_exit_reason(&text, container, json_text_at(terminated, "reason"));
    if (quotation)
        buffer_printf(&text, ". Its last words%s", quotation);
    return buffer_take(&text);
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

static bool is_crash(const struct container *container, const struct json *terminated)
{
    return terminated &&
           (container->must_keep_running || json_int(json_get(terminated, "exitCode"), 0) != 0);
}

static bool is_crash_looping(const struct container *container)
{
    const struct json *state = json_get(container->status, "state");

    if (text_equal(json_text_at(state, "waiting", "reason"), "CrashLoopBackOff"))
        return true;

    /* Between two back-offs it shows as terminated. */
    return json_int(json_get(container->status, "restartCount"), 0) > 0 &&
           is_crash(container, json_get(state, "terminated"));
}

static bool has_killing_probe(const struct container *container)
{
    return json_get(container->spec, "livenessProbe") || json_get(container->spec, "startupProbe");
}

/* Between its crashes a container counts as ready. We believe that once it outlives its last run.
 */
static void note_relapse(const struct container *container, struct pod_health *pod)
{
    const struct json *last = json_at(container->status, "lastState", "terminated");
    int64_t started_ms =
        timestamp_parse(json_text_at(container->status, "state", "running", "startedAt"));
    int64_t last_run_ms = timestamp_parse(json_text_at(last, "finishedAt")) -
                          timestamp_parse(json_text_at(last, "startedAt"));

    /* A node's restart ends each container for a reason that is unknown. */
    if (pod->relapse || started_ms == 0 || !is_crash(container, last) ||
        text_equal(json_text_at(last, "reason"), "Unknown") ||
        json_int(json_get(container->status, "restartCount"), 0) < 2 ||
        last_run_ms > LONGEST_CRASHING_RUN_MS)
        return;

    pod->relapse = describe_exit("is in a crash loop", container, last);
    pod->may_be_killed_by_probe = has_killing_probe(container);
    pod->trusted_at_ms = started_ms + MAX(last_run_ms, 0) + RELAPSE_MARGIN_MS;
}

/* NULL unless something is wrong with this container itself. */
static char *container_fault(const struct container *container, bool has_failed,
                             struct pod_health *pod)
{
    const struct json *waiting = json_at(container->status, "state", "waiting");
    const struct json *terminated = json_at(container->status, "state", "terminated");
    const char *reason = json_text_at(waiting, "reason");

    note_relapse(container, pod);
    if (!has_failed && is_crash_looping(container)) {
        pod->crash_looping = true;
        pod->may_be_killed_by_probe = has_killing_probe(container);
        return describe_exit("is in a crash loop", container,
                             terminated ? terminated
                                        : json_at(container->status, "lastState", "terminated"));
    }
    if (json_int(json_get(terminated, "exitCode"), 0) != 0)
        return describe_exit(has_failed ? "has failed" : "is restarting", container, terminated);
    if (text_equal(reason, "ErrImagePull") || text_equal(reason, "ImagePullBackOff"))
        return describe_pull_failure(container->status, json_text_at(waiting, "message"));
    if (!reason || text_equal(reason, "ContainerCreating") || text_equal(reason, "PodInitializing"))
        return NULL;

    cleanup_free char *phrase = xasprintf("cannot start container %s", container_name(container));
    return cause_with_details(phrase, waiting);
}

static bool restarts_always(const struct json *spec)
{
    return text_equal(text_or(json_text_at(spec, "restartPolicy"), "Always"), "Always");
}

static char *first_container_fault(const struct json *spec, const struct json *status,
                                   bool has_failed, struct pod_health *pod)
{
    static const struct {
        const char *specs;
        const char *statuses;
        bool may_end;
    } lists[] = {
        { "initContainers", "initContainerStatuses", true },
        { "containers", "containerStatuses", false },
    };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        JSON_FOREACH(each, json_get(status, lists[i].statuses)) {
            struct container container = {
                .spec = json_find(json_get(spec, lists[i].specs), "name",
                                  text_or(json_text_at(each, "name"), "")),
                .status = each,
                .must_keep_running = !lists[i].may_end && restarts_always(spec),
            };
            char *fault = container_fault(&container, has_failed, pod);

            if (fault)
                return fault;
        }
    }
    return NULL;
}

static char *describe_failure(const struct json *spec, const struct json *status,
                              struct pod_health *pod)
{
    /* A reason on the Pod means that the kubelet refused or evicted it. */
    char *fault =
        json_get(status, "reason") ? NULL : first_container_fault(spec, status, true, pod);

    return fault ? fault : cause_with_details("has failed", status);
}

static char *describe_unschedulable(const struct json *scheduled, bool is_pinned,
                                    struct pod_health *pod)
{
    cleanup_free char *why =
        scheduler_message_cut(text_or(json_text_at(scheduled, "message"), ""), is_pinned);
    const char *lack = strstr(why, "Insufficient " RESOURCE_PREFIX);

    /* Beside other reasons on its own node, a slot would not help it. */
    if ((lack && (!is_pinned || (lack == why && !strchr(why, ',')))) ||
        strstr(why, "cannot allocate all claims")) {
        pod->wait = WAIT_FOR_SLOT;
    } else if (strstr(why, "ResourceClaim not created yet") ||
               strstr(why, "could not find ResourceClaim")) {
        pod->wait = WAIT_FOR_SCHEDULER;
        return xstrdup("is waiting for its ResourceClaim");
    }
    pod->unschedulable_since_ms = timestamp_parse(json_text_at(scheduled, "lastTransitionTime"));
    return with_parenthesis("is unschedulable", NULL, why);
}

static char *describe_waiting(const struct json *spec, const struct json *status, bool is_of_job,
                              struct pod_health *pod)
{
    const struct json *conditions = json_get(status, "conditions");
    const struct json *scheduled = json_find(conditions, "type", "PodScheduled");
    const char *phase = json_text_at(status, "phase");
    bool is_bound = json_text_at(spec, "nodeName") != NULL;

    if (!is_bound && text_equal(json_text_at(scheduled, "reason"), "Unschedulable"))
        return describe_unschedulable(scheduled, !is_of_job, pod);

    char *fault = first_container_fault(spec, status, false, pod);
    if (fault)
        return fault;

    if (text_equal(phase, "Running") || text_equal(phase, "Unknown")) {
        pod->wait = WAIT_FOR_READINESS;
        return cause_with_details("is not Ready", json_find(conditions, "type", "Ready"));
    }

    pod->wait = is_bound ? WAIT_FOR_START : WAIT_FOR_SCHEDULER;
    return is_bound ? xstrdup("is starting")
                    : cause_with_details("is waiting to be scheduled", scheduled);
}

/* A Pod that its kubelet stops, as in a shutdown, has Succeeded if its containers exit with 0. */
static bool was_cut_short(const struct json *spec, const struct json *status)
{
    const struct json *disruption =
        json_find(json_get(status, "conditions"), "type", "DisruptionTarget");

    return restarts_always(spec) ||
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
        pod.cause = describe_failure(spec, status, &pod);
    } else if (json_is_true(json_get(ready, "status"))) {
        pod.state = BROKER_READY;
        free(first_container_fault(spec, status, false, &pod));
    } else {
        pod.state = BROKER_NOT_READY;
        pod.cause = describe_waiting(spec, status, is_of_job, &pod);
    }
    return pod;
}
