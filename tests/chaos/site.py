"""Ten agents and two controllers, each behind a proxy of its own, and what they should come to."""

import contextlib
import json
import os
import resource
import signal
import struct

from tests.harness.api import ApiError, condition, is_ready
from tests.harness.control_plane import SYSTEM
from tests.harness.daemons import program
from tests.harness.lab import echo, job_broker, name_of, pod_broker, static, uid
from tests.harness.proxies import Meddler, Tunnel
from tests.harness.waiting import eventually

GRACE_SECONDS = 4
LEASE = "4s"
NODES = [f"n{number}" for number in range(10)]
SHARING = NODES[:7]
DEVICES = {"cam": ["one", "two"], "task": ["three"], "plc": ["four"]}
# No device is ever unplugged from these nodes, nor that of this Configuration from any.
STEADY_NODES = [NODES[0], NODES[1], NODES[7]]
STEADY_CONFIGURATION = "plc"
POLICIES = {
    "rollout": {"maxUnavailable": 3, "minReadySeconds": 1},
    "workloads": {"onDeviceLost": "Evict", "onDeviceChanged": "Evict"},
}
ENVIRONMENT = {
    # A small quarantine still catches most uses after free, and is soon full.
    "ASAN_OPTIONS": "quarantine_size_mb=2:malloc_context_size=0:verify_asan_link_order=0",
    "HTTP2_READ_IDLE_TIMEOUT_SECONDS": "3",
    "HTTP2_PING_TIMEOUT_SECONDS": "3",
}


def is_always_there(instance, node):
    return node in STEADY_NODES or instance["spec"]["configurationName"] == STEADY_CONFIGURATION


class Member:
    """A daemon. Behind a tunnel it has TLS and a token; a meddler can answer for the server."""

    def __init__(self, lab, name, node, has_tunnel):
        self.lab = lab
        self.node = node
        self.tunnel = self.meddler = self.daemon = self.kubelet = None
        self.token_file = lab.directory / f"{name}.token"
        self.kubeconfig = lab.directory / f"{name}.kubeconfig"
        self.skew_file = lab.directory / f"{name}.skew"
        self.skew_file.write_bytes(bytes(8))
        self.token_pod = None
        self.earlier_log_length = 0

        if has_tunnel:
            self.tunnel = lab.cleanup.enter_context(Tunnel(lab.plane.port))
            self.rotate_token()
            server = {"server": f"https://127.0.0.1:{self.tunnel.port}"}
            lab.plane.write_kubeconfig(self.kubeconfig, {"tokenFile": str(self.token_file)}, server)
        else:
            user = "vigla-agent" if node else "vigla-controller"
            self.meddler = lab.cleanup.enter_context(Meddler(lab.plane, user, node))
            self.meddler.kubeconfig(self.kubeconfig)

    def rotate_token(self):
        """The old one is revoked, with the object that it is bound to."""
        plane, old = self.lab.plane, self.token_pod
        account = "vigla-agent" if self.node else "vigla-controller"
        self.token_pod = plane.create_token_pod(account, self.node or "control")
        draft = self.token_file.with_suffix(".draft")
        draft.write_text(plane.pod_token(account, self.token_pod))
        draft.rename(self.token_file)
        if old:
            plane.api.delete("pods", SYSTEM, old, gracePeriodSeconds=0)

    def set_skew(self, seconds):
        with self.skew_file.open("r+b") as file:
            file.write(struct.pack("q", seconds))

    def footprint(self):
        return len(os.listdir(f"/proc/{self.daemon.popen.pid}/fd")), self.daemon.private_kib()

    def heal(self):
        if self.tunnel:
            self.tunnel.refusing = False
        else:
            self.meddler.answer = lambda method, path: None
        if self.daemon.was_stopped:
            self.earlier_log_length = len(self.daemon.log())
            self.daemon.start()
        assert self.daemon.is_running(), (
            f"{self.daemon.name} has crashed: {self.daemon.log()[-4000:]}"
        )
        self.daemon.send(signal.SIGCONT)

    def has_started(self):
        own_log = self.daemon.log()[self.earlier_log_length :]
        return self.daemon.is_running() and "registered" in own_log

    def limit_descriptors(self, count=None):
        """Without a count, as many as it may have."""
        if self.daemon.is_running():
            hard = resource.prlimit(self.daemon.popen.pid, resource.RLIMIT_NOFILE)[1]
            resource.prlimit(self.daemon.popen.pid, resource.RLIMIT_NOFILE, (count or hard, hard))

    def set_availability(self, text):
        """With None, debugEcho fails: its file is a link to a folder."""
        draft = self.daemon.availability.with_suffix(".draft")
        if text is None:
            draft.symlink_to(self.lab.directory / "unreadable")
        else:
            draft.write_text(text)
        draft.rename(self.daemon.availability)


class Site:
    def __init__(self, lab):
        self.lab = lab
        self.image = 1
        self.listed_properties = {}
        self.open_port = lab.plane.etcd_url.rsplit(":")[-1]
        (lab.directory / "unreadable").mkdir()
        self.agents = [self.start_agent(node, number % 2 == 0) for number, node in enumerate(NODES)]
        self.controllers = [self.start_controller(number) for number in range(2)]
        self.members = [*self.agents, *self.controllers]
        lab.kubelet()
        for name in DEVICES:
            self.configure(name)

    def start_agent(self, node, has_tunnel):
        member = Member(self.lab, node, node, has_tunnel)
        skew = {"LD_PRELOAD": str(program("../lib/skew.so")), "SKEW_FILE": str(member.skew_file)}
        member.daemon, member.kubelet = self.lab.agent_with_kubelet(
            node,
            f"--kubeconfig={member.kubeconfig}",
            f"--lease-duration={LEASE}",
            "--discovery-interval=1s",
            f"--debug-echo-shared={node in SHARING}",
            environment=ENVIRONMENT | skew,
        )
        return member

    def start_controller(self, number):
        member = Member(self.lab, f"controller-{number}", None, number == 0)
        member.daemon = self.lab.controller(
            f"--kubeconfig={member.kubeconfig}",
            f"--grace-period={GRACE_SECONDS}s",
            f"--settle-time={LEASE}",
            "--leader-elect=true",
            f"--leader-lease-duration={LEASE}",
            name=f"controller-{number}",
            environment=ENVIRONMENT,
        )
        return member

    def static_entries(self):
        address = f"127.0.0.1:{self.open_port}"
        return [
            {"id": device, "tcp": address, "properties": self.listed_properties}
            for device in DEVICES[STEADY_CONFIGURATION]
        ]

    def handler(self, name):
        if name == STEADY_CONFIGURATION:
            return static(*self.static_entries())
        return echo(*DEVICES[name])

    def edit_handler(self, name, changes=None):
        """Without changes, it is as it should be."""
        handler = {**self.handler(name), "discoveryProperties": None, **(changes or {})}
        self.lab.edit(name, discoveryHandler=handler)

    def configure(self, name):
        if name == "task":
            return self.lab.configure(name, self.handler(name), brokerSpec=job_broker(), **POLICIES)
        if name == STEADY_CONFIGURATION:
            return self.lab.configure(name, self.handler(name), brokerSpec=pod_broker(), **POLICIES)

        port = {"host": "127.0.0.1", "port": self.open_port}
        return self.lab.configure(
            name,
            self.handler(name),
            capacity=3,
            brokerSpec=pod_broker(f"broker:{self.image}.0"),
            instanceServiceSpec={"ports": [{"port": 80}]},
            probes=[{"name": "port", "tcpSocket": port, "timeoutSeconds": 10}],
            **POLICIES,
        )

    def add_user(self, member, pod, resource_name, slot):
        self.lab.user_pod(pod, member.node, f"akri.sh/{resource_name}")
        member.kubelet.users[self.lab.namespace, pod] = {resource_name: [slot]}

    def remove_users(self):
        """Returns their uids."""
        pods = [pod for pod in self.lab.list("pods") if name_of(pod).startswith("user-")]
        for pod in pods:
            with contextlib.suppress(ApiError):
                self.lab.delete("pods", name_of(pod))
        for member in self.agents:
            member.kubelet.users = {}
        return {uid(pod) for pod in pods}

    def heal(self):
        for member in self.members:
            member.heal()
        for member in self.agents:
            member.set_availability("")
            member.limit_descriptors()
            self.lab.ensure_node(member.node)
            self.lab.set_node_ready(member.node, True)
            self.lab.annotate("nodes", member.node, state=None)
        for name in DEVICES:
            self.edit_handler(name)

    def has_converged(self):
        lab = self.lab
        for name, devices in DEVICES.items():
            instances = lab.instances(name)
            wanted = [SHARING, *([node] for node in NODES if node not in SHARING)] * len(devices)
            wanted = [NODES] if name == STEADY_CONFIGURATION else wanted
            assert sorted(sorted(item["spec"]["nodes"]) for item in instances) == sorted(wanted)

            for instance in instances:
                status = instance["status"]
                assert sorted(status["healthyNodes"]) == sorted(instance["spec"]["nodes"]), instance
                assert is_ready(instance), status
                assert all(row["synced"] for row in status["resources"]), status
                assert not status.get("gracePeriods"), status

            configuration = lab.get("configurations", name)
            assert condition(configuration, "Ready")["status"] == "True"
            assert condition(configuration, "BrokersUpdated")["status"] == "True"
            assert "vigla/rebalance" not in configuration["metadata"].get("annotations", {})

        brokers = [pod for pod in lab.list("pods") if "-cam-" in f"-{name_of(pod)}"]
        assert len(brokers) == len(DEVICES["cam"]) * (3 + len(NODES) - len(SHARING))
        return True

    def wait_until_converged(self):
        eventually(self.has_converged, timeout=120)

    def wait_until_still(self, recorder, timeout):
        """Until all is as it should be, and only Leases are written for two of their terms."""

        def is_still():
            self.has_converged()
            start = len(recorder.revisions)
            self.lab.wait_heartbeats(NODES[0], 8)
            writes = [item for item in recorder.revisions[start:] if item.kind != "Lease"]
            assert not writes, [(item.kind, name_of(item.new or item.old)) for item in writes]
            return self.has_converged()

        try:
            eventually(is_still, timeout)
        except AssertionError:
            print(self.lab.vigla("tree"))
            raise

    def refusals_by_policy(self):
        with self.lab.plane.audit_log.open() as log:
            lines = [line for line in log if "ValidatingAdmissionPolicy" in line]
        entries = [json.loads(line) for line in lines if self.lab.namespace in line]
        return [entry["responseStatus"]["message"] for entry in entries]
