#include "agent/discovery/udev/rule.h"
#include "tests/unit/support/testing.h"

static void test_patterns(void **state)
{
    static const struct {
        const char *pattern, *value;
        bool as_glob, with_regex;
    } rows[] = {
        { "video*", "video0", true, true },
        { "video*", "vide", false, true },
        { "video[0-9]*", "video10", true, true },
        { "video\\d+", "video10", false, true },
        { "video", "video0", false, false },
        { "ideo0", "video0", false, false },
        { "a|ab", "ab", true, true },
        { "ttyUSB*|ttyACM*", "ttyACM0", true, true },
        { "tty(USB|ACM)[0-9]{1}", "ttyACM0", false, true },
        { "*usb*", "my-usb-hub", true, true },
        { "a|b", "a|b", true, true },
        { "(x+x+)+y", "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxyz", false, false },
        { "*", NULL, false, false },
        { "", NULL, true, true },
        { "ftdi_sio|", NULL, true, true },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_error struct error err = { 0 };
        struct pattern *glob = pattern_new(row->pattern, false, &err);
        struct pattern *either = pattern_new(row->pattern, true, &err);

        expect_number(row->pattern, pattern_matches(glob, row->value, false), row->as_glob);
        expect_number(row->pattern, pattern_matches(either, row->value, false), row->with_regex);
        pattern_free(glob);
        pattern_free(either);
    }
}

static void test_grammar(void **state)
{
    static const struct {
        const char *rule;
        int terms;
        const char *remark; /* the error if terms is -1, else a note */
    } rows[] = {
        { "", 0, NULL },
        { " KERNEL == \"a\" ,\tATTRS{ idVendor }!=\"0403\",\n", 2, NULL },
        { "ENV{ID_MODEL}==\"A, B+C (2)\"", 1, NULL },
        { "KERNEL==\"a\" SUBSYSTEM==\"b\"", 1, "lacks a comma before 'SUBSYSTEM==\"b\"'" },
        { "ENV{A}==\"1\", ENV{B}==\"2\"", 2, "either of ENV{A} and ENV{B} is enough" },
        { "KERNAL==\"a\"", -1, "KERNAL is not a field that a rule can match" },
        { "ACTION==\"add\"", -1, "ACTION is not a field" },
        { "KERNEL==\"a\" RUN+=\"b\"", -1, "RUN is not a field" },
        { "SYMLINK+=\"a\"", -1, "cannot assign) at '+=\"a\"'" },
        { "KERNEL=\"a\"", -1, "expected == or !=" },
        { "KERNEL==a", -1, "expected a value in double quotes at 'a'" },
        { "KERNEL==\"a", -1, "has no closing quote" },
        { "KERNEL==", -1, "but the rule ends" },
        { "ATTR==\"a\"", -1, "ATTR needs a key" },
        { "ATTR{a==\"b\"", -1, "has no closing }" },
        { "KERNEL!=\"(null\"", -1, "is not a regular expression: missing closing parenthesis" },
        { "KERNELS==\"video[0-9\"", -1, "has a [ without its ]" },
    };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(udev_rule_done) struct udev_rule rule = { 0 };
        cleanup_strlist struct strlist notes = { 0 };
        cleanup_error struct error err = { 0 };
        int result = udev_rule_parse(row->rule, &rule, &notes, &err);
        const char *note = notes.count > 0 ? notes.items[0] : NULL;

        expect_number(row->rule, result < 0 ? -1 : (int64_t)rule.term_count, row->terms);
        if (row->remark)
            expect_part(row->rule, result < 0 ? err.message : note, row->remark);
        else
            expect_text(row->rule, note, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_patterns),
        cmocka_unit_test(test_grammar),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
