/* Reading discoveryDetails, and what the filters in them match. */
#include "agent/discovery/details.h"
#include "agent/discovery/filter.h"
#include "agent/discovery/udev/passthrough.h"
#include "tests/unit/support/testing.h"

static void test_errors_say_where_and_what(void **state)
{
    static const struct {
        const char *text, *error;
    } rows[] = {
        { "names: [a, 7]", NULL },
        { "names:", NULL },
        { "[a]", "expected a map of settings" },
        { "nmaes: [a]", "but found only \"nmaes\"" },
        { "names: 7", "line 1, column 8: names is a number" },
        { "names:\n- a: b", "quote it" },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_error struct error err = { 0 };
        cleanup_json struct json *details = details_parse(row->text, &err);
        const struct json *names = NULL;

        if (details)
            details_text_list(details, "names", &names, &err);
        if (row->error)
            expect_part(row->text, err.message, row->error);
        else
            expect_text(row->text, err.message, NULL);
    }
}

static void test_items_match_in_their_usual_spellings(void **state)
{
    static const struct {
        const char *item, *value;
        enum filter_kind kind;
        int admits; /* -1: the item is refused */
    } rows[] = {
        { "Press", "press", FILTER_TEXT, 0 },
        { "192.0.2.0/24", "192.0.2.255", FILTER_IP_ADDRESS, 1 },
        { "192.0.2.0/24", "192.0.3.0", FILTER_IP_ADDRESS, 0 },
        { "192.0.2.7-9", "192.000.002.009", FILTER_IP_ADDRESS, 1 },
        { "192.0.2", "192.0.2.1", FILTER_IP_ADDRESS, -1 },
        { "02-AB-00-00-00-01", "02:ab:00:00:00:01", FILTER_MAC_ADDRESS, 1 },
        { "02:ab", "02:ab:00:00:00:01", FILTER_MAC_ADDRESS, -1 },
        { "urn:uuid:3FA1FE68-B915-4053-A3E1-AC15A21F5F91", "3fa1fe68-b915-4053-a3e1-ac15a21f5f91",
          FILTER_UUID, 1 },
        { "name/Back door", "onvif://www.onvif.org/name/Back%20door", FILTER_SCOPE, 1 },
    };

    FOR_EACH_ROW(row, rows) {
        cleanup_json struct json *details = yaml("{key: {items: ['%s']}}", row->item);
        cleanup_strlist struct strlist notes = { 0 };
        cleanup_error struct error err = { 0 };
        CLEANUP(filter_done) struct filter filter = { 0 };
        int result = filter_read(details, "key", row->kind, &filter, &notes, &err);

        expect_number(row->item, result < 0 ? -1 : filter_admits(&filter, row->value), row->admits);
    }
}

static void test_addresses_for_virtual_machines(void **state)
{
    static const struct {
        const char *devpath, *node, *variable, *value;
    } rows[] = {
        { "/devices/pci0000:00/0000:00:14.0/usb1/1-1", "/dev/bus/usb/001/012",
          "USB_RESOURCE_AKRI_SH_KEY", "1:12" },
        { "/devices/pci0000:00/0000:00:14.0/usb1/1-1", "/dev/bus/usb/001/012",
          "PCI_RESOURCE_AKRI_SH_KEY", NULL },
        { "/devices/pci0000:00/0000:00:01.0/0000:01:00.0/drm/card0", "/dev/dri/card0",
          "PCI_RESOURCE_AKRI_SH_KEY", "0000:01:00.0" },
    };
    struct property name = { "devicePluginResourceName", { .data = "akri.sh/key" }, true };

    FOR_EACH_ROW(row, rows) {
        CLEANUP(device_done) struct device device = { 0 };

        strmap_set(&device.properties, "UDEV_DEVPATH", row->devpath);
        device_add_node(&device, row->node, row->node, "rwm");
        passthrough_add(&(struct properties){ &name, 1 }, false, &device);
        expect_text(row->devpath, strmap_get(&device.properties, row->variable), row->value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_errors_say_where_and_what),
        cmocka_unit_test(test_items_match_in_their_usual_spellings),
        cmocka_unit_test(test_addresses_for_virtual_machines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
