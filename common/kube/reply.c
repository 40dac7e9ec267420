#include "common/kube/reply.h"

#include <string.h>

#include "common/base/text.h"

#define MAX_STATUS_MESSAGE_BYTES 1024
#define KEPT_END_BYTES 400
#define MAX_EXCERPT_BYTES 120
#define BUDGET_LEAD "a PodDisruptionBudget forbids it"

const struct kube_reply kube_write_was_dropped = {
    .status = KUBE_INVALID,
    .message = "the API server dropped what was written; are this version's CRDs installed?",
};

static bool is_status(const struct json *body)
{
    return text_equal(json_text_at(body, "kind"), "Status");
}

bool kube_succeeded(const struct kube_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

bool kube_object_is_gone(const struct kube_reply *reply)
{
    return reply->status == KUBE_NOT_FOUND && is_status(reply->body) &&
           !text_is_empty(json_text_at(reply->body, "details", "name"));
}

bool kube_patch_test_failed(const struct kube_reply *reply)
{
    /* A value that is really invalid comes with the name of its object, or else with causes. */
    return reply->status == KUBE_INVALID && is_status(reply->body) &&
           !json_at(reply->body, "details", "name") && !json_at(reply->body, "details", "causes");
}

bool kube_failure_is_notable(const struct kube_reply *reply)
{
    return !kube_succeeded(reply) && reply->status != KUBE_NO_ANSWER &&
           reply->status != KUBE_CONFLICT && !kube_patch_test_failed(reply);
}

bool kube_write_was_refused(enum kube_verb verb, const struct kube_reply *reply)
{
    if (kube_succeeded(reply) || reply->status == KUBE_NO_ANSWER)
        return false;

    /* A webhook chooses its own status, and may choose one that looks like a lost race. */
    if (strstr(reply->message, "denied the request"))
        return true;
    if (verb == KUBE_JSON_PATCH && kube_patch_test_failed(reply))
        return false;
    return reply->status != KUBE_CONFLICT && (verb == KUBE_CREATE || !kube_object_is_gone(reply));
}

/* The refusal of a patch quotes the whole object, and gives the cause after it. */
static char *without_middle(const char *message)
{
    size_t length = strlen(message);

    if (length <= MAX_STATUS_MESSAGE_BYTES)
        return text_printable(message, MAX_STATUS_MESSAGE_BYTES);

    const char *end = message + length - KEPT_END_BYTES;
    cleanup_free char *valid_end = text_from_bytes(end, KEPT_END_BYTES);
    cleanup_free char *head = text_printable(message, MAX_STATUS_MESSAGE_BYTES / 2);
    cleanup_free char *tail = text_printable(valid_end, MAX_STATUS_MESSAGE_BYTES / 2);
    return xasprintf("%s%s", head, tail);
}

const char *kube_budget_objection(const struct json *body)
{
    const struct json *causes = json_at(body, "details", "causes");

    return json_text_at(json_find(causes, "reason", "DisruptionBudget"), "message");
}

bool kube_refusal_is_from_budget(const char *message)
{
    return text_starts_with(message, BUDGET_LEAD);
}

char *kube_describe_failure(int status, const struct json *body, const char *text)
{
    const char *message = json_text_at(body, "message");

    if (kube_budget_objection(body)) {
        cleanup_free char *objection = without_middle(kube_budget_objection(body));

        return xasprintf(BUDGET_LEAD " (%s)", objection);
    }
    if (is_status(body) && !text_is_empty(message))
        return without_middle(message);

    cleanup_free char *trimmed = text_trimmed(text);
    cleanup_free char *excerpt = text_printable(trimmed, MAX_EXCERPT_BYTES);
    return xasprintf("HTTP %d%s%s", status, excerpt[0] ? ": " : "", excerpt);
}
