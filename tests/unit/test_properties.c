#include "agent/configurations/property_sources.h"
#include "tests/unit/support/testing.h"

static struct property secret(char *value)
{
    return (struct property){ .value = { .data = value }, .is_secret = true };
}

static void test_quotes_of_secrets_are_hidden(void **state)
{
    struct property items[] = {
        secret("admin\n"),
        secret("admin#Hunter2"),
        secret("{\n  \"key\": \"TopSecret9\"\n}"),
        { .value = { .data = "refused" } },
    };
    static const struct {
        const char *text, *want;
    } rows[] = {
        { "admin refused", "[secret] refused" },
        { "login admin#Hunter2 refused", "login [secret] refused" },
        { "cut at TopSecr...", "cut at [secret]..." },
        { "", "" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_free char *redacted =
            properties_redact(&(struct properties){ items, ARRAY_LEN(items) }, row->text);
        expect_text(row->text, redacted, row->want);
    }
}

static int look_up(void *secret, struct reference reference, const struct json **ret,
                   struct error *err)
{
    *ret = text_equal(reference.name, "login") ? secret : NULL;
    return 0;
}

static void test_references(void **state)
{
    static const struct {
        const char *selector, *value, *error;
    } rows[] = {
        { "name: login, key: user", "admin", NULL },
        { "name: login, key: none, optional: true", NULL, NULL },
        { "name: login, key: none", NULL, "Secret lab/login has no key none" },
        { "name: none, key: user", NULL, "Secret lab/none does not exist" },
        { "name: login, key: user, namespace: other", NULL, "--secret-namespaces" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_json struct json *stored = yaml("{data: {user: YWRtaW4=}}");
        cleanup_json struct json *written =
            yaml("[{name: user, valueFrom: {secretKeyRef: {%s}}}]", row->selector);
        struct configuration configuration = { .object.namespace = "lab",
                                               .discovery_properties = written };
        cleanup_properties struct properties properties = { 0 };
        cleanup_error struct error err = { 0 };

        properties_resolve(&configuration, &(struct strlist){ 0 }, look_up, stored, &properties,
                           &err);
        expect_text(row->selector, properties_text(&properties, "user"), row->value);
        if (row->error)
            expect_part(row->selector, err.message, row->error);
        else
            expect_text(row->selector, err.message, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quotes_of_secrets_are_hidden),
        cmocka_unit_test(test_references),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
