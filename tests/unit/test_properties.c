#include "agent/discovery/properties.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quotes_of_secrets_are_hidden),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
