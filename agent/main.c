#include <stdlib.h>

#include "agent/agent.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/dns_name.h"

#define AKRI_DEBUG_ECHO_FILE "/tmp/debug-echo-availability.txt"

static int check(void *context, struct error *err)
{
    struct agent_settings *settings = context;

    if (!is_dns_subdomain(settings->node_name))
        return error_set(err, "--node-name: \"%s\" is not a Node name; see kubectl get nodes",
                         settings->node_name);
    if (text_is_empty(settings->discovery.debug_echo_file))
        return error_set(err, "--debug-echo-file needs a path");

    settings->discovery.patience_ms = settings->lease_ms;
    return 0;
}

int main(int argc, char **argv)
{
    cleanup_free char *host = host_name();
    struct agent_settings settings = {
        .node_name = host,
        .lease_ms = 40 * SECOND_MS,
        .kubelet_directory = "/var/lib/kubelet",
        .discovery = {
            .interval_ms = 10 * SECOND_MS,
            .debug_echo_enabled = getenv("ENABLE_DEBUG_ECHO") != NULL,
            .debug_echo_shared = true,
            .debug_echo_file = AKRI_DEBUG_ECHO_FILE,
        },
    };
    const struct flag flags[] = {
        { "node-name", "NAME",
          "The Node that this is. Default: AGENT_NODE_NAME, else the host name.",
          .text = &settings.node_name, .variable = "AGENT_NODE_NAME" },
        { "lease-duration", "DURATION",
          "How long this agent may be silent before it counts as lost. Default: 40s.",
          .duration_ms = &settings.lease_ms, .min_ms = SECOND_MS },
        { "kubelet-dir", "DIR", "The kubelet's root directory. Default: /var/lib/kubelet.",
          .text = &settings.kubelet_directory },
        { "discovery-interval", "DURATION",
          "Between the rounds of handlers that must poll, and retries of one that fails. Default: "
          "10s.",
          .duration_ms = &settings.discovery.interval_ms, .min_ms = 10 },
        { "enable-debug-echo", NULL,
          "Offer the debugEcho handler. Default: off, unless ENABLE_DEBUG_ECHO is set.",
          .boolean = &settings.discovery.debug_echo_enabled },
        { "debug-echo-shared", "true|false",
          "Whether its devices are shared. Default: DEBUG_ECHO_INSTANCES_SHARED, else true.",
          .boolean = &settings.discovery.debug_echo_shared,
          .variable = "DEBUG_ECHO_INSTANCES_SHARED" },
        { "debug-echo-file", "FILE",
          "Its devices are gone while this holds OFFLINE. Default: " AKRI_DEBUG_ECHO_FILE ".",
          .text = &settings.discovery.debug_echo_file },
    };
    const struct daemon daemon = {
        .name = "vigla-agent",
        .summary = "Finds the devices that this node can see, and reports them as Instances.",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
        .settings = &settings,
        .check = check,
        .start = agent_start,
        .why_not_ready = agent_why_not_ready,
        .stop = agent_stop,
        .free = agent_free,
    };

    return daemon_main(&daemon, argc, argv);
}
