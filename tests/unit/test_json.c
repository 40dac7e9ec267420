#include <string.h>

#include "common/base/buffer.h"
#include "common/json/reader.h"
#include "common/json/writer.h"
#include "common/json/yaml.h"
#include "tests/unit/support/testing.h"

static void note(void *received, struct json *value, const char *excess)
{
    cleanup_free char *text = json_write(value);

    strlist_addf(received, "%.70s%s%s", text, excess ? " " : "", text_or(excess, ""));
    json_free(value);
}

static char *read_in_chunks(const char *text, size_t chunk, bool as_list)
{
    cleanup_strlist struct strlist received = { 0 };
    cleanup_error struct error err = { 0 };
    struct json_reader *reader = json_reader_new(note, as_list ? note : NULL, &received);
    size_t length = strlen(text);

    for (size_t at = 0; at < length && !err.message; at += chunk)
        json_reader_feed(reader, text + at, length - at < chunk ? length - at : chunk, &err);
    if (err.message || json_reader_finish(reader, &err) < 0)
        strlist_add(&received, "error");
    json_reader_free(reader);
    return strlist_join(&received, " | ");
}

static void test_streams(void **state)
{
    static const struct {
        const char *text;
        bool as_list;
        const char *want;
    } rows[] = {
        { "{\"items\":[{\"a\":1},{\"items\":[2]}],\"z\":3}", true,
          "{\"a\":1} | {\"items\":[2]} | {\"items\":[],\"z\":3}" },
        { "{\"a\":1}\n{\"b\":2}\n{\"c\":", false, "{\"a\":1} | {\"b\":2} | error" },
        { "{\"items\":[{\"a\":[{", true, "error" },
        { "{\"metadata\":{\"managedFields\":[{\"a\":{}}],\"n\":1},\"managedFields\":2}", false,
          "{\"metadata\":{\"n\":1},\"managedFields\":2}" },
        { "{\"metadata\":{\"managedFields\":[{\"f\":{},\"manager\":\"m\"}],\"finalizers\":1}}",
          false, "{\"metadata\":{\"managedFields\":[{\"manager\":\"m\"}],\"finalizers\":1}}" },
        { "{\"metadata\":{\"finalizers\":1,\"managedFields\":[{\"manager\":\"m\",\"f\":{}}]}}",
          false, "{\"metadata\":{\"finalizers\":1,\"managedFields\":[{\"manager\":\"m\"}]}}" },
        { "[0.1,99999999999999999999999,-9223372036854775808]", false,
          "[0.1,99999999999999999999999,-9223372036854775808]" },
        { "[\"a\\u0000b\",\"\xFF\"]", false, "[\"a\uFFFDb\",\"\uFFFD\"]" },
        { "<html>", false, "error" },
        { "", false, "error" },
    };

    FOR_EACH_ROW(row, rows) {
        for (size_t chunk = 1; chunk < 100; chunk *= 7) {
            cleanup_free char *got = read_in_chunks(row->text, chunk, row->as_list);
            expect_text(row->text, got, row->want);
        }
    }
}

static void repeat(struct buffer *text, const char *part, int times)
{
    for (int i = 0; i < times; i++)
        buffer_add(text, part);
}

static void test_item_past_a_limit_harms_only_itself(void **state)
{
    cleanup_buffer struct buffer list = { 0 };

    buffer_add(&list, "{\"items\":[{\"n\":1,\"deep\":");
    repeat(&list, "[", 100000);
    repeat(&list, "]", 100000);
    buffer_add(&list, "},{\"n\":2,\"big\":\"");
    repeat(&list, "0123456789", 900000);
    buffer_add(&list, "\"},{\"n\":3}]}");

    cleanup_free char *got = read_in_chunks(list.data, 4 << 20, true);
    expect_part("deep", got, "[[[ it is nested deeper than the limit of 100 levels | ");
    expect_part("big", got, "| {\"n\":2} it is larger than the limit of 8 MiB | {\"n\":3} |");
}

static void test_fingerprint_is_pinned_and_ignores_key_order(void **state)
{
    cleanup_json struct json *value = yaml("{b: [1, {d: x, c: null}], a: true}");
    cleanup_free char *fingerprint = json_fingerprint(value);

    /* BLAKE2b-64 of {"a":true,"b":[1,{"c":null,"d":"x"}]}. Were it to change, every broker would
     * roll. */
    expect_text("fingerprint", fingerprint, "e7ca5b628de010ef");
}

static void test_yaml_as_people_save_it(void **state)
{
    static const char *const forms[] = {
        "list:\n- a\nport: '502'\n",
        "\xEF\xBB\xBFlist:\r\n- a\r\nport: \"502\"\r\n",
        "---\n# comment\nlist: [a]  # more\nport: !!str 502\n---\n",
        "{\"list\": [\"a\"], \"port\": \"502\"}",
        "<<: [{list: [a], port: '1'}, {list: [b]}]\nport: '502'",
    };

    FOR_EACH_ROW(form, forms) {
        cleanup_json struct json *value = yaml("%s", *form);
        expect_json(*form, value, "{list: [a], port: '502'}");
    }

    cleanup_json struct json *scalars = yaml("[0403, 0x1f, 1.50, -3, ~, TRUE, no]");
    cleanup_free char *text = json_write(scalars);
    expect_text("scalars", text, "[\"0403\",\"0x1f\",1.50,-3,null,true,\"no\"]");
}

static void test_yaml_errors_name_the_place(void **state)
{
    static const struct {
        const char *text, *error;
    } rows[] = {
        { "a: 1\nb: [2", "line 3, column 1: did not find expected ',' or ']'" },
        { "a: 1\na: 2", "line 2, column 1: the key \"a\" is given twice" },
        { "a: &x [*x]", "line 1, column 8: *x refers to no finished anchor" },
        { "a: 1\n---\nb: 2", "line 3, column 1: a second document begins" },
        { "a:\n\tb: 1", "this line is indented with a tab" },
        { "a:\u00A0x\nb: 1", "there is a no-break space" },
        { "[a]: 1", "line 1, column 1: a key must be text" },
        { "a: &a [x,x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a]\n"
          "c: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c]\n"
          "e: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d]\nf: &f [*e,*e,*e,*e,*e,*e,*e,*e,*e]\n"
          "g: [*f,*f,*f,*f,*f,*f,*f,*f,*f]",
          "aliases written out, it takes more than the limit of 12 MiB" },
        { "{\"e\": \"\\ud83d\\ude00\", \"a\": 1, \"a\": 2}", "the key \"a\" is given twice" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_error struct error err = { 0 };

        assert_null(yaml_parse(row->text, strlen(row->text), &err));
        expect_part(row->text, err.message, row->error);
    }

    cleanup_buffer struct buffer deep = { 0 };
    cleanup_error struct error err = { 0 };
    repeat(&deep, "[", 500);
    assert_null(yaml_parse(deep.data, deep.length, &err));
    expect_part("deep", err.message, "the limit of 100 levels");
}

static void test_manifests_are_read_as_kubectl_reads_them(void **state)
{
    static const struct {
        const char *text, *want, *note;
    } rows[] = {
        { "env: {a: 1}\nx: 1\nenv: {b: 2}", "[{env: {b: 2}, x: 1}]",
          "line 3, column 1: the key \"env\" is given twice; as with kubectl, the last counts" },
        { "[{a: [1], a: 2, a: }]", "[[{a: null}]]", "line 1, column 17" },
        { "{\"a\": 1, \"a\": {\"b\": 2, \"b\": 3}}\n{\"c\": 4}", "[{a: {b: 3}}, {c: 4}]",
          "the key \"b\" is given twice" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_error struct error err = { 0 };
        cleanup_strlist struct strlist notes = { 0 };
        cleanup_json struct json *documents =
            yaml_parse_manifests(row->text, strlen(row->text), &notes, &err);
        cleanup_free char *joined = strlist_join(&notes, "; ");

        expect_json(row->text, documents, row->want);
        expect_part(row->text, joined, row->note);
    }

    const char *text = "current-context: a\ncurrent-context: b\n---\ncurrent-context: c";
    cleanup_error struct error err = { 0 };
    cleanup_json struct json *kubeconfig = yaml_parse_kubeconfig(text, strlen(text), &err);
    expect_json("kubeconfig", kubeconfig, "{current-context: b}");
}

static void test_the_largest_list_of_devices_fits(void **state)
{
    cleanup_buffer struct buffer text = { 0 };
    cleanup_error struct error err = { 0 };

    buffer_add(&text, "devices:\n");
    for (int i = 0; i < 5000; i++) {
        buffer_printf(&text, "- id: plc-%d\n  tcp: plc-%d.plant.example.com:502\n", i, i);
        buffer_add(&text, "  properties:\n");
        for (int k = 0; k < 12; k++)
            buffer_printf(&text, "    PROPERTY_%d: value-%d\n", k, i);
    }

    cleanup_json struct json *details = yaml_parse(text.data, text.length, &err);
    assert_int_equal(json_count(json_get(details, "devices")), 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_streams),
        cmocka_unit_test(test_item_past_a_limit_harms_only_itself),
        cmocka_unit_test(test_fingerprint_is_pinned_and_ignores_key_order),
        cmocka_unit_test(test_yaml_as_people_save_it),
        cmocka_unit_test(test_yaml_errors_name_the_place),
        cmocka_unit_test(test_manifests_are_read_as_kubectl_reads_them),
        cmocka_unit_test(test_the_largest_list_of_devices_fits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
