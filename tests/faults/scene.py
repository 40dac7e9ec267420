"""Where faults happen. The Site is shared, and each fault has a Scene: a namespace of its own."""

import socket

from tests.harness import machine
from tests.harness.cameras import Cameras
from tests.harness.lab import Lab, echo
from tests.harness.plugin_host import PluginHost
from tests.harness.usb import emulated, two_adapters
from tests.harness.waiting import TIME_SCALE, eventually

LEASE = f"--lease-duration={10 * TIME_SCALE}s"
FAST = (LEASE, "--discovery-interval=2s")


class Site(Lab):
    """node-a and node-b have real kubelets. The others are agents in the sandbox's own network:
    node-c sees the cameras, and node-d has two emulated USB adapters."""

    def __init__(self, cluster, directory):
        super().__init__(cluster.plane, directory, owns_plane=True)
        self.machines = cluster.nodes
        self.cameras = self._start_cameras()
        self.controller("--grace-period=1h")
        self.agents = {name: self._agent_on(name) for name in self.machines}
        self.add_agent("node-c", kubelet_directory=self._stand_in())
        usb = emulated(self, two_adapters())
        self.add_agent("node-d", kubelet_directory=self._stand_in(), **usb)

    def _stand_in(self):
        return self.cleanup.enter_context(PluginHost()).directory

    def _start_cameras(self):
        machine.run("ip", "link", "add", "lan0", "up", "type", "veth", "peer", "name", "lan1")
        machine.run("ip", "link", "set", "lan1", "up")
        machine.run("ip", "address", "add", "192.0.2.1/24", "dev", "lan0")
        machine.run("ip", "address", "add", "198.51.100.1/24", "dev", "lan1")
        return self.cleanup.enter_context(Cameras())

    def _agent_on(self, name):
        wrapper = self.machines[name].wrapper
        return self.agent(
            name, *FAST, add_node=False, wrapper=wrapper, kubelet_directory="/var/lib/kubelet"
        )

    def add_agent(self, name, **options):
        self.node(name, **{"kubernetes.io/hostname": name})
        self.agents[name] = self.agent(name, *FAST, **options)
        self.wait_heartbeats(name, 0)
        return self.agents[name]


class Scene(Lab):
    def __init__(self, site, name):
        super().__init__(site.plane, site.directory)
        self.site = site
        self.name = name  # of its Configuration, which must not give the fault away
        self.cleanup = site.cleanup
        eventually(lambda: self.get("serviceaccounts", "default"))

    def copy_roles(self):
        """The daemons are the Site's."""

    def apply(self, handler=None, on="node-c", **spec):
        spec.setdefault("nodeSelector", {"kubernetes.io/hostname": on})
        return self.configure(self.name, handler or echo("sensor"), **spec)

    def create(self, plural, name, **body):
        return self.api.create(plural, self.namespace, {"metadata": {"name": name}, **body})

    def subject(self, plural):
        return self.instance(self.name) if plural == "instances" else self.get(plural, self.name)

    def listen(self):
        """Returns the address of a device, and a function that switches it off."""
        server = self.cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096))
        return f"127.0.0.1:{server.getsockname()[1]}", server.close

    def label_node(self, node, **labels):
        self.api.patch("nodes", None, node, {"metadata": {"labels": labels}})
