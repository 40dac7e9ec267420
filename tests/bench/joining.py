"""100 agents find one shared device at the same moment."""

import threading
import time

from tests.bench.floor import Floor, in_parallel
from tests.bench.observing import Arrivals
from tests.harness.api import Watch
from tests.harness.waiting import eventually

NODES = [f"n{number}" for number in range(100)]


def all_healthy(instance):
    return len(instance["status"]["healthyNodes"]) == len(NODES)


def time_agents(lab, availability):
    """Returns the seconds, and the Instance."""
    eventually(
        lambda: all('"devices":0' in str(lease) for lease in lab.list("leases")), timeout=120
    )

    arrivals = Arrivals(lab, "instances")
    began = time.perf_counter()
    availability.write_text("")
    arrived, instance = arrivals.wait(all_healthy)
    arrivals.watch.stop()
    return arrived - began, instance


def time_floor(lab, floor, name):
    """With each agent's watch and its Lease write, on connections that are open."""
    watches = [
        Watch(api, "instances", lab.namespace, None, labelSelector=f"node.vigla/{node}")
        for node, api in floor.agents.items()
    ]
    began = []
    together = threading.Barrier(len(NODES), lambda: began.append(time.perf_counter()))

    def join(node):
        api, lease = floor.agents[node], f"vigla-agent-{node}"
        api.get("leases", lab.namespace, lease)
        together.wait()
        floor.look_for_long_name(name, node)
        floor.join(name, node)
        api.patch("leases", lab.namespace, lease, {"metadata": {"annotations": {"round": name}}})
        floor.report(name, node)

    in_parallel(len(NODES), join, NODES)
    seconds = time.perf_counter() - began[0]
    for watch in watches:
        watch.stop()
    return seconds


def measure(lab):
    availability = lab.directory / "availability"
    availability.write_text("OFFLINE")
    lab.configure()
    daemons = [lab.agent(node, f"--debug-echo-file={availability}") for node in NODES]
    eventually(lambda: len(lab.list("leases")) == len(NODES), timeout=120)
    daemons.append(lab.controller())

    ours, instance = time_agents(lab, availability)
    for daemon in daemons:
        daemon.stop()

    bare = time_floor(lab, Floor(lab, instance, NODES), "bare")
    yield (
        f"{len(NODES)} agents join one device",
        f"all healthy in {ours:.1f} s, {ours / bare:.2f} times the floor of {bare:.1f} s",
        "at most 2 times",
        ours <= 2 * bare,
    )
