#include "common/base/clock.h"
#include "common/serve/daemon.h"
#include "controller/controller.h"

int main(int argc, char **argv)
{
    cleanup_free char *host = host_name();
    struct controller_settings settings = {
        .host = host,
        .grace_ms = 5 * MINUTE_MS,
        .settle_ms = 40 * SECOND_MS,
        .leader_elect = true,
        .leader_lease_ms = 15 * SECOND_MS,
    };
    const struct flag flags[] = {
        { "grace-period", "DURATION",
          "How long a node that lost a device stays a member of its Instance. Default: 5m.",
          .duration_ms = &settings.grace_ms },
        { "settle-time", "DURATION",
          "After a start or an outage, lose no agent and end no grace period for this long.\n"
          "        Keep it at least as long as the agents' lease duration. Default: 40s.",
          .duration_ms = &settings.settle_ms },
        { "leader-elect", "true|false", "Act only while holding the leader's Lease. Default: true.",
          .boolean = &settings.leader_elect },
        { "leader-lease-duration", "DURATION",
          "How long a silent leader keeps its Lease. Default: 15s.",
          .duration_ms = &settings.leader_lease_ms, .min_ms = SECOND_MS },
        { "device-metrics", "true|false",
          "Export vigla_device_ready, which has a series for each device. Default: false.",
          .boolean = &settings.device_metrics },
    };
    const struct daemon daemon = {
        .name = CONTROLLER_NAME,
        .summary = "Says whether each device is Ready and why not, and runs its brokers.",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
        .settings = &settings,
        .start = controller_start,
        .why_not_ready = controller_why_not_ready,
        .collect_metrics = controller_collect_metrics,
        .stop = controller_stop,
        .free = controller_free,
    };

    return daemon_main(&daemon, argc, argv);
}
