#include "agent/heartbeat/rivalry.h"
#include "tests/unit/support/testing.h"

static void test_a_rival_is_certain_at_its_third_write(void **state)
{
    static const struct {
        const char *name;
        int64_t strikes, quiet_ms;
        bool is_suspected;
        const char *rival;
    } rows[] = {
        { "alone", 0, 0, false, NULL },
        { "a predecessor", 2, 0, true, NULL },
        { "a rival", 3, 39999, false, "other" },
        { "it has stopped", 3, 40000, false, NULL },
    };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(rivalry_done) struct rivalry rivalry = { 0 };

        for (int64_t i = 0; i < row->strikes; i++)
            rivalry_strike(&rivalry, "other", 1000);
        rivalry_age(&rivalry, 40000, 1000 + row->quiet_ms);
        expect_number(row->name, rivalry_is_suspected(&rivalry), row->is_suspected);
        expect_text(row->name, rivalry_rival(&rivalry), row->rival);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_rival_is_certain_at_its_third_write),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
