"""1,000 new devices at once."""

import time

from tests.bench.floor import Floor, in_parallel
from tests.bench.observing import Arrivals, has_status
from tests.harness.lab import echo, name_of

DEVICES = 1000
# As many requests at once as the agent and the controller make together.
WIDTH = 24


def until_all_ready(arrivals):
    ready = set()
    while len(ready) < DEVICES:
        arrived, instance = arrivals.wait(has_status("Ready", "True"))
        ready.add(name_of(instance))
    return arrived


def measure(lab):
    daemons = lab.controller(), lab.agent("a", "--debug-echo-shared=false")
    lab.configure("model")
    model = lab.wait_ready("model")
    before = len(lab.requests("instances"))
    arrivals = Arrivals(lab, "instances")

    began = time.perf_counter()
    lab.configure(handler=echo(*map(str, range(DEVICES))))
    ours = until_all_ready(arrivals) - began
    for daemon in daemons:
        daemon.stop()
    writes = len(lab.requests("instances")) - before

    floor = Floor(lab, model, ["a"])

    def add(name):
        floor.create(name, "a")
        floor.report(name, "a")
        floor.conclude(name, model["status"])

    bare = in_parallel(WIDTH, add, [f"bare-{number}" for number in range(DEVICES)])
    yield (
        f"{DEVICES} new devices to all Ready",
        f"{ours:.1f} s, {ours / bare:.2f} times the floor of {bare:.1f} s; "
        f"{writes / DEVICES:.3f} Instance writes each",
        "at most 1.5 times, and 3 writes each",
        ours <= 1.5 * bare and round(writes / DEVICES, 2) == 3,
    )
