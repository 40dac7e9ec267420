#include <netdb.h>

#include "agent/protocols/opcua/url.h"
#include "common/net/metadata.h"
#include "common/net/name_files.h"
#include "tests/unit/support/testing.h"

/* Addresses are only parsed here, never contacted. */
static void test_cloud_metadata_addresses(void **state)
{
    static const struct {
        const char *address;
        bool is_metadata;
    } rows[] = {
        { "169.254.169.254", true },     { "2852039166", true },
        { "0xA9.0xFE.0xA9.0xFE", true }, { "::ffff:169.254.169.254", true },
        { "64:ff9b::a9fe:a9fe", true },  { "fd00:ec2::254", true },
        { "100.100.100.200", true },     { "168.63.129.16", true },
        { "169.254.169.253", false },    { "169.254.3.7", false },
        { "192.0.2.7", false },          { "::ffff:192.0.2.7", false },
        { "fd00:ec2::255", false },      { "::1", false },
    };

    FOR_EACH_ROW(row, rows) {
        struct addrinfo *parsed = NULL;

        assert_int_equal(getaddrinfo(row->address, NULL,
                                     &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &parsed),
                         0);
        expect_number(row->address, address_is_cloud_metadata(parsed->ai_addr), row->is_metadata);
        freeaddrinfo(parsed);
    }
}

static void test_opcua_urls(void **state)
{
    static const struct {
        const char *url, *host;
        int port;
    } rows[] = {
        { "opc.tcp://plc:4840/a:b", "plc", 4840 },
        { "opc.tcp://[::1]:4840", "::1", 4840 },
        { "opc.tcp://[::1]/", "::1", 0 },
        { "opc.tcp://plc", "plc", 0 },
        { "opc.tcp://plc:99999", NULL, 0 },
        { "opc.tcp://", NULL, 0 },
        { "http://plc:80", NULL, 0 },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_opcua_url struct opcua_url url = { 0 };
        bool is_valid = opcua_url_parse(row->url, &url);

        expect_text(row->url, is_valid ? url.host : NULL, row->host);
        expect_number(row->url, url.port, row->port);
    }
}

static void test_names_to_search(void **state)
{
    static const struct {
        const char *conf, *name, *candidates;
    } rows[] = {
        { "search lab.svc svc\noptions ndots:5\n", "plc.lab",
          "plc.lab.lab.svc plc.lab.svc plc.lab" },
        { "search site\r\n", "plc.lab", "plc.lab plc.lab.site" },
        { "# nothing\n", "plc", "plc.example plc" },
    };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(resolv_conf_done) struct resolv_conf conf = { 0 };
        cleanup_strlist struct strlist names = { 0 };

        resolv_conf_parse(row->conf, "edge.example", &conf);
        resolv_conf_candidates(&conf, row->name, &names);
        cleanup_free char *joined = strlist_join(&names, " ");
        expect_text(row->conf, joined, row->candidates);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_to_search),
        cmocka_unit_test(test_cloud_metadata_addresses),
        cmocka_unit_test(test_opcua_urls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
