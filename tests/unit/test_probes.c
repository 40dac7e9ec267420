#include <string.h>

#include "agent/probe/expand.h"
#include "agent/probe/tally.h"
#include "agent/report/probe_patch.h"
#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "tests/unit/support/testing.h"

static struct probes probes_of(const char *list)
{
    cleanup_json struct json *value = yaml("%s", list);
    struct probes probes = { 0 };

    probes_from_json(value, &probes);
    return probes;
}

static char *expanded(const char *target, const char *value)
{
    cleanup_free char *list = xasprintf("[{name: p, %s}]", target);
    CLEANUP(probes_done) struct probes probes = probes_of(list);
    CLEANUP(probe_target_done) struct probe_target result = { 0 };
    cleanup_strmap struct strmap properties = { 0 };
    cleanup_error struct error err = { 0 };

    strmap_set(&properties, "X", value);
    if (probe_target_expand(&probes.items[0].target, &properties, &result, &err) < 0)
        return STEAL(err.message);

    if (result.kind == PROBE_TCP)
        return xasprintf("%s|%s", result.host, result.port);
    return result.kind == PROBE_HTTP ? xstrdup(result.url) : strlist_join(&result.command, "|");
}

static void test_a_value_stays_what_its_place_makes_it(void **state)
{
    static const struct {
        const char *target, *value, *result;
    } rows[] = {
        { "tcpSocket: {host: $(X), port: 502}", "[::1]", "::1|502" },
        { "tcpSocket: {host: $(X), port: 502}", "plc:502",
          "\"plc:502\" is not a host name or an address without a port" },
        { "tcpSocket: {host: h, port: $(X)}", "65536", "\"65536\" is not a port from 1 to 65535" },
        { "httpGet: {url: $(X)}", "http://cam/a?b=c", "http://cam/a?b=c" },
        { "httpGet: {url: $(X)}", "file:///etc/passwd",
          "the URL begins with neither http:// nor https://" },
        { "httpGet: {url: $(X)}", "http://cam/\r\nA: b",
          "$(X) is \"http://cam/  A: b\", which is not a URL" },
        { "httpGet: {url: $(X)/health}", "http://cam/reset?",
          "$(X) is \"http://cam/reset?\", which would cut off the rest of the URL" },
        { "httpGet: {url: '$(X)://cam/'}", "http://evil/",
          "$(X) is \"http://evil/\", which is not a URL's scheme" },
        { "httpGet: {url: 'http://$(X):80/'}", "fd00::7", "http://[fd00::7]:80/" },
        { "httpGet: {url: 'http://[$(X)]/'}", "fd00::7", "http://[fd00::7]/" },
        { "httpGet: {url: 'http://$(X)/health'}", "cam/reset#",
          "$(X) is \"cam/reset#\", which is not a host or a port" },
        { "httpGet: {url: 'http://cam:$(X)/'}", "80@evil",
          "$(X) is \"80@evil\", which is not a host or a port" },
        { "httpGet: {url: 'http://cam/$(X)/up?u=$(X)'}", "a/b&c",
          "http://cam/a%2Fb%26c/up?u=a%2Fb%26c" },
        { "httpGet: {url: 'http://$(X)/up'}", "", "$(X) is \"\", which is not a host or a port" },
        { "httpGet: {url: 'http://$(X):80/'}", "cam:81",
          "with its properties, the URL is malformed" },
        { "httpGet: {url: 'http://me:$(X)@cam/'}", "s3/r@t", "http://me:s3%2Fr%40t@cam/" },
        { "httpGet: {url: 'http://cam/a/$(X)/up'}", "..",
          "$(X) is \"..\", which would change the URL's path" },
        { "exec: {command: [$(X), $(X), -u$(X), $$(X), $(]}", "a $(X)",
          "$(X)|a $(X)|-ua $(X)|$(X)|$(" },
        { "exec: {command: [p, $(X)]}", "--erase",
          "$(X) is \"--erase\", which the program would take for an option" },
        { "exec: {command: [p, --gain=$(X)]}", "-3", "p|--gain=-3" },
        { "exec: {command: [p, $(Y)]}", "", "$(Y) is not a property of this device" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *result = expanded(row->target, row->value);

        expect_text(row->target, result, row->result);
    }
}

/* One letter per run, and per row after it: Succeeded, Failed, Unknown or no row. */
static void test_thresholds(void **state)
{
    static const struct {
        const char *runs, *rows;
    } rows[] = {
        { "SS", "-S" },           { "FFF", "--F" },       { "SSFFSFFF", "-SSSSSSF" },
        { "FFFSFSS", "--FFFFS" }, { "SFSFSF", "------" }, { "SSUFSS", "-SUUUS" },
    };
    CLEANUP(probes_done)
    struct probes probes = probes_of("[{name: p, successThreshold: 2}]");

    FOR_EACH_ROW(row, rows) {
        CLEANUP(tally_done) struct tally tally = { 0 };
        cleanup_buffer struct buffer seen = { 0 };

        for (const char *run = row->runs; *run; run++) {
            struct probe_result result = { .message = "" };

            while (probe_state_name(result.state)[0] != *run)
                result.state++;
            tally_add(&tally, &probes.items[0], &result);
            buffer_add_bytes(&seen, tally.has_row ? probe_state_name(tally.state) : "-", 1);
        }
        expect_text(row->runs, seen.data, row->rows);
    }
}

static void test_a_new_message_waits_a_minute(void **state)
{
    CLEANUP(probes_done) struct probes probes = probes_of("[{name: p, failureThreshold: 1}]");
    CLEANUP(tally_done) struct tally tally = { 0 };
    cleanup_free char *endless = xasprintf("%300s", "");
    const struct {
        struct probe_result result;
        bool changes;
    } rows[] = {
        { { PROBE_SUCCEEDED, "20 C", 1, 0 }, true },
        { { PROBE_SUCCEEDED, "21 C", 2, MINUTE_MS - 1 }, false },
        { { PROBE_SUCCEEDED, "20 C", 3, MINUTE_MS }, false },
        { { PROBE_SUCCEEDED, "22 C", 4, MINUTE_MS }, true },
        { { PROBE_FAILED, "99 C", 5, MINUTE_MS }, true },
        { { PROBE_FAILED, endless, 6, 2 * MINUTE_MS }, true },
    };

    FOR_EACH_ROW(row, rows)
        expect_number(row->result.message, tally_add(&tally, &probes.items[0], &row->result),
                      row->changes);

    expect_number("transition", tally.transition_ms, 5);
    expect_number("length", (int64_t)strlen(tally.message), MAX_PROBE_MESSAGE_BYTES);
}

static void test_an_agent_patches_only_its_own_rows(void **state)
{
    cleanup_json struct json *value = yaml(
        "{status: {probes: [{node: a, name: old}, {node: b, name: old}, {node: a, name: p}]}}");
    struct instance *instance = (struct instance *)instance_resource.parse(value);
    CLEANUP(probes_done) struct probes probes = probes_of("[{name: p}]");
    cleanup_json struct json *patch = json_new(JSON_ARRAY);

    /* With no result yet, the row of p stands. */
    probe_patch_report(patch, instance, "a", &probes, &(struct probe_rows){ 0 });
    expect_json("patch", patch,
                "[{op: test, path: /status/probes/0/node, value: a},"
                " {op: test, path: /status/probes/0/name, value: old},"
                " {op: remove, path: /status/probes/0}]");
    instance_resource.free(&instance->object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_value_stays_what_its_place_makes_it),
        cmocka_unit_test(test_thresholds),
        cmocka_unit_test(test_a_new_message_waits_a_minute),
        cmocka_unit_test(test_an_agent_patches_only_its_own_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
