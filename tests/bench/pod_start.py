"""`make bench-nodes`: a Pod's creation to Running on a real kubelet, through DRA and without."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.observing import Arrivals
from tests.harness import dra, machine, sandbox
from tests.harness.cluster import Cluster
from tests.harness.devices import pod_spec
from tests.harness.lab import echo, name_of
from tests.harness.node_lab import NodeLab
from tests.harness.waiting import eventually

ROUNDS = 30
TARGET = 1.2


def seconds_to_start(lab, arrivals, name, spec):
    began = time.perf_counter()
    lab.api.create("pods", lab.namespace, {"metadata": {"name": name}, "spec": spec})
    arrived, _ = arrivals.wait(lambda p: name_of(p) == name and p["status"]["phase"] == "Running")
    lab.delete("pods", name, gracePeriodSeconds=1)
    eventually(lambda: not lab.list("pods"))
    return arrived - began


def measure(lab):
    lab.agent_on("node-a")
    lab.configure("plain", echo("plain"), capacity=ROUNDS)
    lab.configure(allocation="DRA", capacity=ROUNDS)
    plain = pod_spec(f"akri.sh/{name_of(lab.wait_ready('plain'))}")
    lab.wait_ready()
    claiming = dra.claiming_pod_spec(lab)
    arrivals = Arrivals(lab, "pods")

    # The first of each waits for the kubelet to tell of its devices.
    specs = {"plain": plain, "claiming": claiming}
    rounds = [
        [seconds_to_start(lab, arrivals, f"{kind}-{n}", spec) for kind, spec in specs.items()]
        for n in range(ROUNDS + 1)
    ]
    return map(statistics.median, zip(*rounds[1:], strict=True))


def main():
    if reason := sandbox.why_absent():
        return f"A cluster with real nodes {reason}."
    with tempfile.TemporaryDirectory(prefix="vigla-bench-") as directory:
        machine.create_bridge()
        cluster = Cluster(Path(directory), names=["node-a"])
        try:
            with NodeLab(cluster.start(), Path(directory)) as lab:
                plugin, claim = measure(lab)
        finally:
            cluster.stop()

    is_met = claim <= TARGET * plugin
    print(
        f"A Pod's creation to Running, median of {ROUNDS}: {claim:.2f} s through DRA, "
        f"{claim / plugin:.2f} times the device plugin's {plugin:.2f} s\n"
        f"    {'met' if is_met else 'MISSED'}: at most {TARGET} times"
    )
    return 0 if is_met else 1


sys.exit(main())
