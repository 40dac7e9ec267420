"""A control plane, a scheduler and nodes that run real Pods. Only for the sandbox."""

import contextlib

from tests.harness import binaries, images, machine, runtime, sandbox
from tests.harness.control_plane import CONTROLLERS, ControlPlane
from tests.harness.nodes import Node
from tests.harness.processes import Process
from tests.harness.waiting import TIME_SCALE

NODES = ("node-a", "node-b")
MORE_CONTROLLERS = (
    "daemonset,deployment,replicaset,nodelifecycle,taint-eviction-controller,"
    "serviceaccount,root-ca-cert-publisher,disruption,resourceclaim-controller"
)

QUICK_NODE_MONITOR = (
    f"--node-monitor-period={TIME_SCALE}s",
    # It must exceed a kubelet's restart on a busy machine.
    f"--node-monitor-grace-period={8 * TIME_SCALE}s",
    # By default only one dead node in 10 s is tainted.
    "--node-eviction-rate=10",
)

# The API server exits if its start takes over a minute, so a slow machine spares it work.
SPARING_FLAGS = ("--watch-cache=false", "--enable-priority-and-fairness=false")


def create_plane(directory, manager_flags):
    directory.mkdir()
    apiserver_flags = [
        # The sandbox has only loopback and the nodes' bridge.
        "--bind-address=0.0.0.0",
        # As some distributions have it.
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--kubelet-preferred-address-types=InternalIP",
        f"--kubelet-client-certificate={directory / 'kubelet-client.crt'}",
        f"--kubelet-client-key={directory / 'kubelet-client.key'}",
        *(SPARING_FLAGS if TIME_SCALE > 1 else ()),
    ]
    plane = ControlPlane(
        directory,
        binaries.locate(binaries.WHOLE_CLUSTER),
        controllers=f"{CONTROLLERS},{MORE_CONTROLLERS}",
        apiserver_flags=apiserver_flags,
        manager_flags=[*manager_flags, f"--root-ca-file={directory / 'ca.crt'}"],
        port=443,
        disabled_admission="TaintNodesByCondition",
        address=machine.GATEWAY,
    )
    plane.ca.issue("kubelet-client", "/CN=kube-apiserver")
    return plane


def create_scheduler(plane):
    command = [
        plane.programs["kube-scheduler"],
        f"--kubeconfig={plane.kubeconfigs['admin']}",
        "--leader-elect=false",
        "--secure-port=0",
    ]
    return Process("kube-scheduler", command, plane.directory)


class Cluster:
    def __init__(self, directory, names=NODES, manager_flags=QUICK_NODE_MONITOR):
        self.cgroup = sandbox.cgroup()  # first, since it fails outside a sandbox
        self.directory = directory
        self.image_archive = directory / "images.tar"
        self.runtime = runtime.locate()
        self.plane = create_plane(directory / "plane", manager_flags)
        self.scheduler = create_scheduler(self.plane)
        self.nodes = {name: self._node(name, number) for number, name in enumerate(names)}

    def _node(self, name, number):
        cgroup = self.cgroup.child(name)
        return Node(name, number, self.directory / name, cgroup, self.plane, self.runtime)

    @contextlib.contextmanager
    def extra_node(self, name):
        node = self._node(name, len(self.nodes))
        self.nodes[name] = node
        try:
            node.directory.mkdir()
            node.start(self.image_archive)
            node.wait_ready()
            yield node
        finally:
            self.nodes.pop(name).destroy()
            self.plane.api.delete("nodes", None, name)

    def start(self, install=None):
        """It needs the bridge."""
        self.plane.start(install)
        self.scheduler.start()
        images.write_archive(self.image_archive, self.runtime.program("busybox"))
        for node in self.nodes.values():
            node.directory.mkdir()
            node.start(self.image_archive)
        for node in self.nodes.values():
            node.wait_ready()
        return self

    def stop(self):
        for node in self.nodes.values():
            node.destroy()
        self.scheduler.kill()
        self.plane.stop()
