"""The shipped workloads through drains, dead nodes and unusual kubelets."""

import contextlib
import socket
import struct
import threading

from tests.harness.control_plane import SYSTEM
from tests.harness.devices import broker
from tests.harness.lab import name_of, static, uid
from tests.harness.machine import GATEWAY
from tests.harness.waiting import TIME_SCALE, eventually
from tests.nodes.test_deployed import lab, wait_rolled_out

__all__ = ["lab"]

PATIENCE = f"--timeout={120 * TIME_SCALE}s"
ZERO = static({"id": "zero", "path": "/dev/zero"})


def controller_nodes(lab):
    pods = lab.api.list("pods", SYSTEM, labelSelector="app.kubernetes.io/name=vigla-controller")
    return [
        pod["spec"]["nodeName"]
        for pod in pods
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
    ]


def drain(lab, node):
    ours = "--pod-selector=app.kubernetes.io/part-of=vigla"
    lab.cleanup.callback(lab.plane.kubectl, "uncordon", node)
    lab.plane.kubectl("drain", node, ours, "--ignore-daemonsets", PATIENCE)


def test_controllers_leave_a_dead_node_and_the_last_node_can_be_drained(lab):
    drain(lab, "node-a")
    eventually(lambda: controller_nodes(lab) == ["node-b", "node-b"], timeout=60)
    lab.plane.kubectl("uncordon", "node-a")

    dead = lab.machines["node-b"]
    dead.power_off()
    try:
        # With the default tolerations it would take 300 s.
        eventually(lambda: controller_nodes(lab) == ["node-a", "node-a"], timeout=90)

        # From here on node-a is as the only node of a cluster.
        lab.plane.kubectl("rollout", "restart", "-n", SYSTEM, "deployment/vigla-controller")
        lab.plane.kubectl(
            "rollout", "status", "-n", SYSTEM, "deployment/vigla-controller", PATIENCE
        )
        drain(lab, "node-a")
        assert controller_nodes(lab) == []
    finally:
        dead.power_on()

    lab.plane.kubectl("uncordon", "node-a")
    wait_rolled_out(lab.plane)
    ours = "app.kubernetes.io/part-of=vigla"
    eventually(lambda: len(lab.api.list("pods", SYSTEM, labelSelector=ours)) == 4, timeout=90)


@contextlib.contextmanager
def cluster_dns(name, address):
    """A STAND-IN for the cluster's DNS, which knows one name."""
    known = b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"
    record = struct.pack(">HHHIH", 0xC00C, 1, 1, 5, 4) + socket.inet_aton(address)

    def serve():
        while query := (received := server.recvfrom(512))[0]:
            question = query[12 : query.index(b"\0", 12) + 5]
            answer = record if question == known + b"\0\1\0\1" else b""
            flags = 0x8180 if question.startswith(known) else 0x8183
            header = query[:2] + struct.pack(">5H", flags, 1, bool(answer), 0, 0)
            server.sendto(header + question + answer, received[1])

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((GATEWAY, 53))
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            server.sendto(b"", (GATEWAY, 53))
            thread.join()


def test_an_agent_works_without_cluster_dns_and_resolves_services_with_it(lab):
    lab.configure("fixed", ZERO)
    lab.wait_configuration("InstancesReady", "True", "AllInstancesReady", "2 of 2", of="fixed")

    with (
        cluster_dns("plc.plant.svc.cluster.local", GATEWAY),
        socket.create_server((GATEWAY, 0)) as device,
    ):
        lab.configure(handler=static({"id": "plc", "tcp": f"plc.plant:{device.getsockname()[1]}"}))
        lab.wait_members(["node-a", "node-b"])


def test_without_pod_resources_the_status_says_so_and_a_node_reuses_its_slot(lab):
    folder = lab.machines["node-a"].path("/var/lib/kubelet/pod-resources")
    hidden = folder.rename(folder.with_name("hidden"))
    try:
        lab.plane.kubectl("rollout", "restart", "-n", SYSTEM, "daemonset/vigla-agent")
        wait_rolled_out(lab.plane)
        only_a = {"kubernetes.io/hostname": "node-a"}
        lab.configure(handler=ZERO, brokerSpec=broker(), nodeSelector=only_a)
        lab.wait_started("pod-resources/kubelet.sock cannot be read", "no slot is freed")
        lab.wait_ready()

        (first,) = lab.list("pods")
        lab.delete("pods", name_of(first))

        def is_replaced():
            pod = lab.get("pods", name_of(first))
            return uid(pod) != uid(first) and pod["status"]["phase"] == "Running"

        eventually(is_replaced, timeout=60)
    finally:
        hidden.replace(folder)
