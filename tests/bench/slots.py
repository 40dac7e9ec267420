"""Allocate beside a bare write of the same kind."""

import statistics
import time

from tests.harness.lab import echo
from tests.harness.waiting import eventually

DEVICES = 100
ROUNDS = 3


def milliseconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - began) * 1000


def measure(lab):
    _, kubelet = lab.agent_with_kubelet("a")
    lab.configure(handler=echo(*map(str, range(DEVICES))), capacity=2 * ROUNDS)
    eventually(lambda: len(kubelet.plugins) == DEVICES + 1)
    plugins = {name: kubelet.plugin(name) for name in lab.names("instances")}

    # In turn, so that both meet the same load. Each Allocate is of a free slot of a shared device.
    allocates, writes = [], []
    for number in range(ROUNDS):
        for name, plugin in plugins.items():
            allocates.append(milliseconds(plugin.allocate, f"{name}-{number}"))
            path = f"/spec/deviceUsage/{name}-{ROUNDS + number}"
            claim = [{"op": "add", "path": path, "value": "b"}]
            writes.append(milliseconds(lab.patch, "instances", name, claim))

    allocate, write = statistics.median(allocates), statistics.median(writes)
    yield (
        f"Allocate, median of {len(allocates)}",
        f"{allocate:.2f} ms, {allocate / write:.2f} times a bare write of {write:.2f} ms",
        "at most 2 times",
        allocate <= 2 * write,
    )
