"""An agent with 1,000 devices, given out both ways."""

from tests.harness import dra
from tests.harness.dra_host import Driver
from tests.harness.lab import echo
from tests.harness.waiting import eventually

DEVICES = 1000


def weigh(lab, allocation):
    agent, kubelet = lab.agent_with_kubelet("a")
    lab.configure(handler=echo(*map(str, range(DEVICES))), allocation=allocation)
    if allocation == "DRA":
        Driver(lab, kubelet)
        eventually(lambda: len(dra.slices(lab)) == DEVICES, timeout=300, interval=1)
    else:
        eventually(lambda: sum(bool(p.devices) for p in [*kubelet.plugins.values()]) > DEVICES, 300)
    eventually(lambda: lab.get("configurations", "cam")["status"]["readyInstances"] == DEVICES, 300)
    mib = agent.private_kib() / 1024

    lab.delete("configurations", "cam")
    eventually(lambda: not lab.list("instances"), timeout=300, interval=1)
    agent.stop()
    return mib


def measure(lab):
    lab.controller()
    plugin, claims = weigh(lab, "DevicePlugin"), weigh(lab, "DRA")
    yield (
        f"Agent with {DEVICES} devices, private memory",
        f"{claims:.1f} MiB through DRA, and {plugin:.1f} MiB through the device plugin",
        "no more than through the device plugin",
        claims <= plugin,
    )
