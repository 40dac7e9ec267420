"""Makes a node of the virtual machine, set up as kubeadm would: under systemd, with its cgroups."""

import json

from tests.harness import images, shipped_image
from tests.harness.api import condition
from tests.harness.machine import GATEWAY, run
from tests.harness.waiting import eventually
from tests.machine.guest import ADDRESS, NAME

POD_RANGE = "10.244.50.0/24"

CONTAINERD_CONFIG = f"""\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
"""

BRIDGE = {
    "type": "bridge",
    "isDefaultGateway": True,
    "ipam": {"type": "host-local", "subnet": POD_RANGE},
}
POD_NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [BRIDGE]}

KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "shutdownGracePeriod": "120s",
    "shutdownGracePeriodCriticalPods": "30s",
    "tlsCertFile": "/etc/kubernetes/kubelet.crt",
    "tlsPrivateKeyFile": "/etc/kubernetes/kubelet.key",
    "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ca.crt"}},
    "authorization": {"mode": "AlwaysAllow"},
    "resolvConf": "",
    # The manifests ask for a cluster's name server. None answers here.
    "clusterDNS": [GATEWAY],
    "makeIPTablesUtilChains": False,
}

KUBELET_UNIT = f"""\
[Unit]
Wants=network-online.target
After=network-online.target containerd.service

[Service]
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml \\
    --kubeconfig=/etc/kubernetes/kubelet.conf --node-ip={ADDRESS}
Restart=always

[Install]
WantedBy=multi-user.target
"""


def files(cluster):
    """What `join` expects in /mnt."""
    return {
        "kubelet": cluster.plane.programs["kubelet"],
        "images/busybox.tar": cluster.image_archive,
        "images/vigla.tar": shipped_image.ARCHIVE,
    }


def join(guest, plane):
    certificate, key = plane.ca.issue(NAME, f"/CN={NAME}", f"IP:{ADDRESS}")
    settings = {
        "/etc/containerd/config.toml": CONTAINERD_CONFIG,
        "/etc/cni/net.d/pods.conflist": json.dumps(POD_NETWORK),
        "/etc/kubernetes/ca.crt": plane.ca.certificate.read_text(),
        "/etc/kubernetes/kubelet.crt": certificate.read_text(),
        "/etc/kubernetes/kubelet.key": key.read_text(),
        "/etc/kubernetes/kubelet.conf": plane.kubectl("config", "view", "--flatten"),
        "/etc/systemd/system/kubelet.service": KUBELET_UNIT,
        "/var/lib/kubelet/config.yaml": json.dumps(KUBELET_CONFIG),
    }
    for path, text in settings.items():
        guest.write(path, text)

    run("ip", "route", "replace", POD_RANGE, "via", ADDRESS)
    guest.run("cp /mnt/kubelet /usr/bin/; systemctl restart containerd")
    guest.run("for image in /mnt/images/*; do ctr --namespace=k8s.io images import $image; done")
    guest.run("systemctl enable --now kubelet")
    wait_ready(guest, plane)


def wait_ready(guest, plane):
    """On the word of the kubelet that has started since the last boot."""
    boot = guest.run("cat /proc/sys/kernel/random/boot_id").strip()

    def is_ready():
        node = plane.api.get("nodes", None, NAME)
        assert node["status"]["nodeInfo"]["bootID"] == boot
        assert condition(node, "Ready")["status"] == "True", condition(node, "Ready")
        return not node["spec"].get("taints")

    eventually(is_ready, timeout=600)
