"""A real kubelet, containerd and runc on a Machine."""

import json
import os

from tests.harness import images
from tests.harness.api import ApiError, condition
from tests.harness.machine import GATEWAY, Machine
from tests.harness.waiting import TIME_SCALE, eventually

SOCKET = "/run/containerd/containerd.sock"
REGISTRY = f"{GATEWAY}:5000"

CONTAINERD_CONFIG = """\
version = 2
# The first would create /opt/containerd on the real machine, and the second /etc/nri.
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
enable_cdi = true
# Lowering a score takes CAP_SYS_RESOURCE, which root in a container may lack.
restrict_oom_score_adj = true
# It would load a profile into the real machine's kernel.
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{cni_plugins}"
conf_dir = "{cni_config}"

# Nothing answers there, unless a test does.
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."{registry}"]
endpoint = ["http://{registry}"]
"""

KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{SOCKET}",
    "cgroupDriver": "cgroupfs",
    "authorization": {"mode": "AlwaysAllow"},
    "resolvConf": "",
    # Nothing answers there, unless a test does.
    "clusterDNS": [GATEWAY],
    "clusterDomain": "cluster.local",
    "makeIPTablesUtilChains": False,
    "nodeStatusUpdateFrequency": f"{TIME_SCALE}s",
    "nodeStatusReportFrequency": f"{TIME_SCALE}s",
    # The default lies in the real machine's /usr, and would be created.
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "oomScoreAdj": 0,
    # The real machine's swap and free space are no business of a test.
    "failSwapOn": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False,
}


class Node(Machine):
    def __init__(self, name, number, directory, cgroup, plane, runtime):
        super().__init__(name, number, directory, cgroup)
        self.plane = plane
        self.runtime = runtime
        self.containerd = None
        self.kubelet = None
        self.kubelet_settings = None

    def start(self, image_archive):
        """Does not wait for the kubelet, so that nodes can come up side by side."""
        self.create()
        self.containerd = self._containerd()
        self.kubelet = self._kubelet()
        self._start_containerd()
        self.ctr("images", "import", image_archive)
        self.kubelet.start()

    def ctr(self, *arguments):
        program = self.runtime.program("ctr")
        return self.run(program, f"--address={SOCKET}", "--namespace=k8s.io", *arguments)

    def restart_kubelet(self, **settings):
        """Returns when the new kubelet has reported, so the Node's status is its own."""
        self.kubelet.stop()
        (self.directory / "kubelet.json").write_text(json.dumps(self.kubelet_settings | settings))
        self._start_kubelet()

    def power_off(self):
        """Files and devices stay, and so does what a test has started through `wrapper`."""
        self.kubelet.kill()
        self.containerd.kill()
        self.kill_services()

    def power_on(self):
        """Does nothing to a node that is on, so that a test's clean-up can always call it."""
        if not self.containerd.is_running():
            self._start_containerd()
        if not self.kubelet.is_running():
            self._start_kubelet()

    def wait_ready(self, stale_heartbeat=None):
        def is_ready():
            node = self.plane.api.get("nodes", None, self.name)
            ready = condition(node, "Ready")
            assert ready.get("status") == "True", ready
            assert ready["lastHeartbeatTime"] != stale_heartbeat, ready
            taints = [taint["key"] for taint in node["spec"].get("taints", [])]
            return not {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"} & {
                *taints
            }

        self._wait_for(self.kubelet, is_ready)

    def _wait_for(self, service, check):
        try:
            eventually(lambda: not service.is_running() or check(), timeout=90)
            assert service.is_running(), "it exited"
        except (AssertionError, LookupError, OSError) as error:
            what = f"{service.name} on {self.name} did not start"
            raise AssertionError(f"{what}: {error}\n{service.log()[-5000:]}") from error

    def _start_containerd(self):
        self.containerd.start()
        self._wait_for(self.containerd, lambda: self.path(SOCKET).exists() and self.ctr("version"))

    def _start_kubelet(self):
        # The Node may still be Ready on the last kubelet's word.
        try:
            ready = condition(self.plane.api.get("nodes", None, self.name), "Ready")
        except ApiError:
            ready = {}  # a test has deleted it
        self.kubelet.start()
        self.wait_ready(ready.get("lastHeartbeatTime"))

    def _containerd(self):
        bridge = {
            "type": "bridge",
            "isDefaultGateway": True,
            "ipam": {"type": "host-local", "subnet": self.pod_range},
        }
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
        cni_config = self.directory / "cni"
        cni_config.mkdir()
        (cni_config / "pods.conflist").write_text(json.dumps(network))

        config = self.directory / "containerd.toml"
        config.write_text(
            CONTAINERD_CONFIG.format(
                pause=images.PAUSE,
                cni_plugins=self.runtime.cni_plugins,
                cni_config=cni_config,
                registry=REGISTRY,
            )
        )
        # It looks for its shim and for runc there, and must find ours first.
        environment = {"PATH": self.runtime.search_path + os.pathsep + os.environ["PATH"]}
        command = [self.runtime.program("containerd"), f"--config={config}"]
        return self.service("containerd", command, environment)

    def _kubelet(self):
        certificate, key = self.plane.ca.issue(self.name, f"/CN={self.name}", f"IP:{self.address}")
        self.kubelet_settings = {
            **KUBELET_CONFIG,
            "tlsCertFile": str(certificate),
            "tlsPrivateKeyFile": str(key),
            "authentication": {
                "x509": {"clientCAFile": str(self.plane.ca.certificate)},
                "webhook": {"enabled": False},
            },
        }
        config = self.directory / "kubelet.json"
        config.write_text(json.dumps(self.kubelet_settings, indent=2))
        command = [
            self.plane.programs["kubelet"],
            f"--config={config}",
            f"--kubeconfig={self.plane.kubeconfigs['admin']}",
            f"--node-ip={self.address}",
            "--v=2",
        ]
        return self.service("kubelet", command)
