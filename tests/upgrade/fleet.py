"""Two nodes with one of everything that Vigla stores, and daemons that can be exchanged."""

import collections
import json
import os
import socket
import socketserver
import tempfile
import threading
from pathlib import Path

from tests.harness import stand_in
from tests.harness.control_plane import SYSTEM
from tests.harness.handlers import Handler, device
from tests.harness.lab import echo, job_broker, name_of, pod_broker, static, udev
from tests.harness.plugin_host import PluginHost
from tests.harness.scraping import Endpoint
from tests.harness.waiting import eventually

# The Leases are where the shipped Roles are, so that those are upgraded too.
IN_SYSTEM = f"--namespace={SYSTEM}"
SERVICE = {"ports": [{"name": "grpc", "port": 80, "targetPort": 8083}]}
LIMITS = {"limits": {"{{PLACEHOLDER}}": "1"}}
BROKER = pod_broker(containers=[{"name": "main", "image": "broker:1", "resources": LIMITS}])
LAMP, LOCK = device("lamp", ZIGBEE_ID="1"), device("lock", ZIGBEE_ID="2")

# Each Configuration's Ready condition, once the fleet has settled.
READY = ("True", "AllConditionsTrue")
NOT_READY = ("False", "InstanceNotReady")
SETTLED = {
    "cam": READY,
    "null": READY,
    "stick": READY,
    "plc": READY,
    "flash": READY,
    "zigbee": READY,
    "deaf": NOT_READY,
    "gone": NOT_READY,
    "typo": ("False", "InvalidDiscoveryDetails"),
}
# Six shared devices on two nodes each, and three unshared ones.
SIGHTINGS = 15
# Each Job has a Pod, and the Configuration's own Service has no row.
RESOURCES = {"Pod": 10, "Job": 3, "Service": 1}


def finish_flashing(pod):
    is_flashing = pod["spec"]["containers"][0]["image"] == "flash:1"
    return stand_in.succeeded(pod) if is_flashing else stand_in.running(pod)


def probe(port):
    return {
        "name": "port",
        "tcpSocket": {"host": "127.0.0.1", "port": port},
        "periodSeconds": 1,
        "timeoutSeconds": 10,
    }


class Node:
    """What outlasts an agent: its kubelet, its files and an external handler."""

    def __init__(self, lab, name):
        keep = lab.cleanup.enter_context
        self.lab = lab
        self.name = name
        self.kubelet = keep(PluginHost())
        # Short, because a socket's path is limited.
        self.handlers_directory = Path(keep(tempfile.TemporaryDirectory(prefix="vigla-")))
        self.handler = keep(Handler(self.handlers_directory, "zigbee", [LAMP, LOCK]))
        self.pool_file = self.kubelet.directory / "device-plugins/vigla-pool-ids.json"
        self.handlers_file = self.handlers_directory / "vigla-handlers.json"
        self.endpoint = Endpoint()

    def start_agent(self, build):
        self.kubelet.plugins.clear()
        self.agent = self.lab.agent(
            self.name,
            IN_SYSTEM,
            self.endpoint.flag,
            "--lease-duration=20s",
            "--discovery-interval=1s",
            kubelet_directory=self.kubelet.directory,
            handlers_directory=self.handlers_directory,
            bin_directory=build.bin_directory,
        )

    def lease(self):
        return self.lab.api.get("leases", SYSTEM, f"vigla-agent-{self.name}")

    def record(self):
        return json.loads(self.lease()["metadata"]["annotations"]["vigla/agent"])

    def wait_heartbeats(self, count):
        seen = set()

        def enough():
            seen.add(self.lease()["spec"]["renewTime"])
            return len(seen) > count

        eventually(enough, timeout=60, interval=0.2)

    def hold(self, resource):
        """As a container that starts, and goes on running."""
        plugin = self.kubelet.plugin(resource)
        wanted = eventually(lambda: plugin.healthy() and plugin.prefer())
        self.kubelet.in_use[resource] = wanted
        plugin.allocate(*wanted)

    def grants(self):
        """What those containers would get if they started again."""
        found = {}
        for resource, ids in self.kubelet.in_use.items():
            grant = self.kubelet.plugin(resource).allocate(*ids)
            # The runtime follows a link, so it may be given either the link or its target.
            grant.devices = [
                (inside, os.path.realpath(outside), permissions)
                for inside, outside, permissions in grant.devices
            ]
            found[resource] = vars(grant)
        return found


class Fleet:
    def __init__(self, lab, release):
        self.lab = lab
        self.daemons = lab.daemons
        self.nodes = [Node(lab, "a"), Node(lab, "b")]
        self.controller, self.endpoint = self.start_controller(release, "old-controller")
        for node in self.nodes:
            node.start_agent(release)
            node.handler.register()
        lab.kubelet(finish_flashing)

    def start_controller(self, build, name):
        endpoint = Endpoint()
        flags = [IN_SYSTEM, endpoint.flag, "--leader-elect=true"]
        return self.lab.controller(*flags, name=name, bin_directory=build.bin_directory), endpoint

    def plugin(self, build, *arguments):
        kubeconfig = f"--kubeconfig={self.lab.plane.kubeconfigs['admin']}"
        return build.run("kubectl-vigla", kubeconfig, *arguments)

    # What the release stores

    def fill(self, release):
        lab = self.lab
        a, b = self.nodes
        lab.node("closed")
        self.plugin(release, "cordon", "node/closed")
        lab.annotate("nodes", "b", score="70")

        self.configure()
        for name in SETTLED.keys() - {"deaf", "typo"}:
            self.wait_configuration(name, *READY)
        eventually(lambda: sum(len(row["healthyNodes"]) for row in self.statuses()) == SIGHTINGS)
        eventually(self.all_brokers_run)

        cam = name_of(lab.instance("cam"))
        a.hold(cam)
        eventually(lambda: len(b.kubelet.plugin(cam).healthy()) == 1)
        b.hold(cam)
        a.hold(name_of(lab.instance("stick")))
        a.hold("plc")
        b.hold(name_of(lab.instance("null")))
        flashed = name_of(lab.instance("flash"))
        self.plugin(release, "cordon", "-n", lab.namespace, f"instance/{flashed}")

        # One device is in grace as a whole, and another on one of its two nodes.
        (lab.directory / "gone").unlink()
        b.handler.find(LAMP)
        eventually(lambda: sum(len(row.get("gracePeriods", [])) for row in self.statuses()) == 2)

        lab.wait_probes({("a", "port"): "Succeeded", ("b", "port"): "Succeeded"}, of="plc")
        lab.wait_probes({("a", "port"): "Failed", ("b", "port"): "Failed"}, of="deaf")
        lab.wait_instance("Ready", "False", "ProbeFailed", of="deaf")
        for name, ready in SETTLED.items():
            self.wait_configuration(name, *ready)
        # By now each record has the last count of devices.
        for node in self.nodes:
            node.wait_heartbeats(1)

    def statuses(self):
        return [item["status"] for item in self.lab.list("instances")]

    def all_brokers_run(self):
        rows = [row for status in self.statuses() for row in status.get("resources", [])]
        assert [row for row in rows if row["health"] != "Healthy"] == []
        assert collections.Counter(row["kind"] for row in rows) == RESOURCES
        return True

    def wait_configuration(self, name, status, reason):
        self.lab.wait_configuration("Ready", status, reason, of=name)

    def configure(self):
        def add(name, handler, only_on=None, **spec):
            if only_on:
                self.lab.api.patch("nodes", None, only_on, {"metadata": {"labels": {name: "yes"}}})
                spec["nodeSelector"] = {name: "yes"}
            self.lab.configure(name, handler, gracePeriodSeconds=3600, **spec)

        port = self.open_port()
        remote = {"id": "plc-7", "tcp": f"127.0.0.1:{port}", "properties": {"PORT": str(port)}}
        services = {"instanceServiceSpec": SERVICE, "configurationServiceSpec": SERVICE}
        site = {"SITE": "north"}

        add("cam", echo("foo0"), capacity=2, brokerSpec=BROKER, brokerProperties=site, **services)
        # An unknown key puts a note into the agent's record.
        add("null", udev('KERNEL=="null"', colour="red"), only_on="b", brokerSpec=BROKER)
        add("stick", self.behind_link("stick", "/dev/full"), only_on="a", brokerSpec=BROKER)
        add("gone", self.behind_link("gone", "/dev/zero"), only_on="a", brokerSpec=BROKER)
        add("plc", static(remote), capacity=3, brokerSpec=BROKER, probes=[probe("$(PORT)")])
        add("deaf", static(remote), probes=[probe(self.closed_port())])
        add("flash", static(remote), brokerSpec=job_broker("flash:1"))
        add("zigbee", {"name": "zigbee"}, brokerSpec=job_broker())
        add("typo", {"name": "static", "discoveryDetails": "devices: ["})

    def behind_link(self, name, target):
        link = self.lab.directory / name
        link.symlink_to(target)
        return static({"id": name, "path": str(link), "containerPath": f"/dev/{name}"})

    def open_port(self):
        server = socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.lab.cleanup.enter_context(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.lab.cleanup.callback(server.shutdown)
        return server.server_address[1]

    def closed_port(self):
        """It stays bound, so that nothing else listens there."""
        bound = self.lab.cleanup.enter_context(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return bound.getsockname()[1]

    # Upgrading. Each step returns once the new daemon has had its chance to do harm.

    def upgrade_controller(self, build):
        """As a Deployment rolls: the new one stands by before the old one goes."""
        successor, endpoint = self.start_controller(build, "new-controller")
        eventually(lambda: endpoint.total("vigla_ready") == 1)
        self.controller.stop()
        self.controller, self.endpoint = successor, endpoint

        instances = len(self.lab.list("instances"))
        steps = "vigla_reconcile_duration_seconds_count"
        eventually(lambda: endpoint.total("vigla_leader") == 1)
        eventually(lambda: endpoint.total(steps, queue="instances") >= instances)

    def upgrade_agent(self, node, build):
        asked = len(node.handler.requests)
        node.agent.stop()
        node.start_agent(build)

        # The handler does not register again. Only the old agent's file leads to it.
        eventually(lambda: len(node.handler.requests) > asked)
        eventually(lambda: node.endpoint.total("vigla_ready") == 1)
        node.wait_heartbeats(2)
