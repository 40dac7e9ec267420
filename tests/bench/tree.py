"""`kubectl vigla tree` beside `kubectl get`, on many Instances."""

import statistics
import subprocess
import time

from tests.cluster.waiting import eventually
from tests.e2e.lab import echo

INSTANCES = 10_000
CONFIGURATIONS = 4
ROUNDS = 5


def seconds(command):
    began = time.perf_counter()
    lines = subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n")
    assert lines > INSTANCES
    return time.perf_counter() - began


def measure(lab):
    daemons = lab.controller(), lab.agent("a")
    for number in range(CONFIGURATIONS):
        lab.configure(f"cam-{number}", echo(*map(str, range(INSTANCES // CONFIGURATIONS))))

    def ready():
        return sum(item["status"]["readyInstances"] for item in lab.list("configurations"))

    eventually(lambda: ready() == INSTANCES, timeout=900)
    for daemon in daemons:
        daemon.stop()

    kubectl = [
        lab.plane.programs["kubectl"],
        f"--kubeconfig={lab.plane.kubeconfigs['admin']}",
        f"--cache-dir={lab.directory / 'kubectl-cache'}",
    ]
    commands = lab.plugin_command("tree", "-A"), [*kubectl, "get", "instances", "-A"]
    rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    tree, get = map(statistics.median, zip(*rounds, strict=True))
    yield (
        f"tree -A of {INSTANCES} Instances, median of {ROUNDS}",
        f"{tree:.2f} s, {tree / get:.2f} times the {get:.2f} s of kubectl get instances -A",
        "less than 1 times",
        tree < get,
    )
