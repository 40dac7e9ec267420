#include <string.h>

#include "common/base/clock.h"
#include "common/kube/reply.h"
#include "common/kube/write_history.h"
#include "tests/unit/support/testing.h"

/* Each letter is a write, made as soon as it may be: a and b are accepted, u is an a that did not
 * stick, and r is refused. A dot is a pause of 5 s. */
static void test_when_a_target_backs_off(void **state)
{
    static const struct {
        const char *writes;
        int64_t wait_ms;
        const char *refusal;
    } rows[] = {
        { "a", 0, NULL },
        { "r", 1000, "no" },
        { "rrr", 4000, "no" },
        { "rrrrrrrr", 30000, "no" },
        { "rra", 0, NULL },
        { "uu", 2000, "dropped" },
        { "uau", 2000, "dropped" },
        { "uuua", 8000, "dropped" },
        { "aaaar", 2000, "no" },
        { "uuub", 0, NULL },
        { "aaa", 0, NULL },
        { "aaaa", 1000, "undone each time" },
        { "aaaaaa", 4000, "undone each time" },
        { "aaa.a", 0, NULL },
        { "abababab", 0, NULL },
    };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(write_history_done) struct write_history history = { 0 };
        int64_t now_ms = HOUR_MS;

        for (const char *write = row->writes; *write; write++) {
            if (write_history_get(&history, "t")->retry_at_ms > now_ms)
                now_ms = write_history_get(&history, "t")->retry_at_ms;

            if (*write == '.')
                now_ms += 5 * SECOND_MS;
            else if (*write == 'r')
                write_history_failed(&history, "t", "no", now_ms);
            else
                write_history_accepted(&history, "t", *write == 'b' ? 2 : 1,
                                       *write == 'u' ? "dropped" : NULL, now_ms);
        }

        const struct write_record *record = write_history_get(&history, "t");
        expect_number(row->writes, record->retry_at_ms - now_ms, row->wait_ms);
        (row->refusal ? expect_part : expect_text)(row->writes, record->refusal, row->refusal);
        expect_number(row->writes, write_record_holds(record, 1, now_ms), row->wait_ms > 0);
        expect_number(row->writes, write_record_holds(record, 2, now_ms),
                      row->wait_ms > 0 && row->writes[strlen(row->writes) - 1] != 'a');
        expect_number("another target", write_history_get(&history, "other")->retry_at_ms, 0);

        write_history_expire(&history, now_ms + MINUTE_MS);
        expect_number(row->writes, (int64_t)history.count, row->refusal ? 1 : 0);
    }
}

static void test_which_bodies_are_the_same_write(void **state)
{
    static const struct {
        const char *a, *b;
        bool are_same;
    } rows[] = {
        { "{metadata: {resourceVersion: '1', x: y}}", "{metadata: {resourceVersion: '2', x: y}}",
          true },
        { "[{op: test, value: 1}, {op: remove}]", "[{op: test, value: 2}, {op: remove}]", true },
        { "{x: y}", "{x: z}", false },
        { "{x: yz}", "{xy: z}", false },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_json struct json *a = yaml("%s", row->a);
        cleanup_json struct json *b = yaml("%s", row->b);

        expect_number(row->b, write_digest(a) == write_digest(b), row->are_same);
    }
}

static void test_which_replies_are_refusals(void **state)
{
    static const struct {
        enum kube_verb verb;
        int status;
        const char *details, *message;
        bool is_refusal;
    } rows[] = {
        { KUBE_DELETE, 403, "{name: x}", "forbidden", true },
        { KUBE_DELETE, 0, "{}", "timed out", false },
        { KUBE_MERGE_PATCH, 409, "{name: x}", "modified", false },
        { KUBE_MERGE_PATCH, 409, "{}", "admission webhook \"w\" denied the request", true },
        { KUBE_MERGE_PATCH, 404, "{name: x}", "gone", false },
        { KUBE_MERGE_PATCH, 404, "{}", "no such resource", true },
        { KUBE_CREATE, 404, "{name: lab}", "no such namespace", true },
        { KUBE_JSON_PATCH, 422, "{}", "a test failed", false },
        { KUBE_JSON_PATCH, 422, "{causes: [{field: patch}]}", "strict decoding error", true },
        { KUBE_JSON_PATCH, 422, "{name: x}", "invalid", true },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_json struct json *body = yaml("{kind: Status, details: %s}", row->details);
        struct kube_reply reply = { row->status, body, row->message };

        expect_number(row->message, kube_write_was_refused(row->verb, &reply), row->is_refusal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_when_a_target_backs_off),
        cmocka_unit_test(test_which_bodies_are_the_same_write),
        cmocka_unit_test(test_which_replies_are_refusals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
