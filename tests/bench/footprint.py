"""An idle agent with 100 devices, beside Akri's agent and handler."""

import time

from tests.bench import peer
from tests.bench.observing import cpu_seconds
from tests.harness.lab import echo
from tests.harness.waiting import eventually

DEVICES = 100
IDLE_SECONDS = 40


def weigh(lab, name, kubelet, processes):
    """Their private MiB, and their share of a core in percent."""
    lab.configure(name, echo(*map(str, range(DEVICES))))
    eventually(
        lambda: sum(bool(p.devices) for p in [*kubelet.plugins.values()]) > DEVICES, timeout=120
    )
    before = sum(map(cpu_seconds, processes))
    time.sleep(IDLE_SECONDS)
    used = sum(map(cpu_seconds, processes)) - before
    return sum(process.private_kib() for process in processes) / 1024, used / IDLE_SECONDS * 100


def measure(lab):
    controller = lab.controller()
    agent, kubelet = lab.agent_with_kubelet("a")
    mib, share = weigh(lab, "ours", kubelet, [agent])
    yield (
        f"Agent with {DEVICES} devices, private memory",
        f"{mib:.1f} MiB",
        "at most 8 MiB",
        mib <= 8,
    )
    yield (
        f"Its CPU in {IDLE_SECONDS} idle s",
        f"{share:.3f}% of a core",
        "under 0.1%",
        share < 0.1,
    )

    result, is_met = peer.ABSENT, None
    if peer.FOLDER:
        agent.stop()
        controller.stop()
        lab.delete("configurations", "ours")
        eventually(lambda: not lab.list("instances"), timeout=120)
        _, *processes, kubelet = peer.start(lab, "debug-echo")
        their_mib, their_share = weigh(lab, "theirs", kubelet, processes)
        result = (
            f"{mib / their_mib:.2f} times their {their_mib:.1f} MiB (they use {their_share:.3f}%)"
        )
        is_met = mib <= their_mib / 2
    yield ("Its memory beside Akri's agent and handler", result, "at most half", is_met)
