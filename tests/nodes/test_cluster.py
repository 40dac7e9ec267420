"""The test cluster itself: if these fail, Vigla is not to blame."""

from pathlib import Path

import pytest

from tests.harness.api import condition
from tests.harness.images import BUSYBOX
from tests.harness.waiting import eventually


@pytest.fixture
def api(cluster):
    yield cluster.plane.api
    for node in cluster.nodes.values():
        node.power_on()
    cluster.plane.api.delete("pods", "default", gracePeriodSeconds=0)


def run_pod(api, name, node):
    script = f"echo hello from {name}; exec sleep inf"
    spec = {
        "nodeSelector": {"kubernetes.io/hostname": node.name},
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]}],
    }
    api.create("pods", "default", {"metadata": {"name": name}, "spec": spec})
    eventually(lambda: container(api, name)["ready"])


def container(api, pod):
    return api.get("pods", "default", pod)["status"]["containerStatuses"][0]


def test_each_node_runs_a_pod(cluster, api):
    kubectl = cluster.plane.kubectl
    for name, node in cluster.nodes.items():
        run_pod(api, name, node)
        eventually(lambda name=name: kubectl("logs", name) == f"hello from {name}\n")
        assert kubectl("exec", name, "--", "cat", "/etc/hostname") == f"{name}\n"


def test_a_node_loses_power_and_comes_back(cluster, api):
    node = cluster.nodes["node-b"]
    run_pod(api, "survivor", node)
    identity = container(api, "survivor")["containerID"].removeprefix("containerd://")
    tasks = dict(line.split()[:2] for line in node.ctr("tasks", "list").splitlines())

    node.power_off()
    eventually(lambda: not Path("/proc", tasks[identity]).exists())
    eventually(lambda: condition(api.get("nodes", None, node.name), "Ready")["status"] == "Unknown")

    node.power_on()
    eventually(lambda: container(api, "survivor")["restartCount"] == 1)
    eventually(lambda: container(api, "survivor")["ready"])
