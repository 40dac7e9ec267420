"""From plugging in a real device to its Instance and its broker Pod, beside Akri."""

import fcntl
import os
import random
import statistics
import struct
import time

from tests.bench import peer
from tests.bench.observing import Arrivals
from tests.harness.lab import name_of, pod_broker, udev
from tests.harness.plugin_host import PluginHost
from tests.harness.waiting import eventually

PLUGS = 21
# Akri looks every 10 s, so the plugs are spread evenly over whole rounds.
WINDOW_SECONDS = 30
TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002


def plug(lab, name):
    tap = os.open("/dev/net/tun", os.O_RDWR)
    lab.cleanup.callback(os.close, tap)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_HEADER))


def medians(lab, name):
    """Milliseconds to the Instance, and to the Pod."""
    lab.configure(name, udev(f'SUBSYSTEM=="net", KERNEL=="{name}[0-9]*"'), brokerSpec=pod_broker())
    plug(lab, f"{name}99")
    eventually(lambda: any(name in pod for pod in lab.names("pods")), timeout=60)
    instances, pods = Arrivals(lab, "instances"), Arrivals(lab, "pods")

    plugged = {}
    start = time.perf_counter() + random.random() * WINDOW_SECONDS / PLUGS
    for number in range(PLUGS):
        time.sleep(max(start + number * WINDOW_SECONDS / PLUGS - time.perf_counter(), 0))
        plugged[f"{name}{number}"] = time.perf_counter()
        plug(lab, f"{name}{number}")

    began, to_instance, to_pod = {}, {}, {}
    while len(to_instance) < PLUGS:
        arrived, instance = instances.wait(bool)
        device = instance["spec"]["brokerProperties"]["UDEV_DEVPATH"].rsplit("/")[-1]
        if device in plugged:
            began[name_of(instance)] = plugged[device]
            to_instance.setdefault(device, arrived - plugged[device])
    while len(to_pod) < PLUGS:
        arrived, pod = pods.wait(bool)
        owner = pod["metadata"]["labels"]["akri.sh/instance"]
        if owner in began:
            to_pod.setdefault(owner, arrived - began[owner])

    return [statistics.median(times.values()) * 1000 for times in (to_instance, to_pod)]


def measure(lab):
    kubelet = lab.cleanup.enter_context(PluginHost())
    agent = lab.agent(
        "a", wrapper=peer.on_own_machine(kubelet), kubelet_directory=kubelet.directory
    )
    daemons = lab.controller(), agent
    ours = medians(lab, "ours")
    for daemon in daemons:
        daemon.stop()

    theirs = [None, None]
    if peer.FOLDER:
        lab.delete("configurations", "ours")
        eventually(lambda: not lab.list("instances") and not lab.list("pods"), timeout=120)
        peer.start(lab, "udev")
        theirs = medians(lab, "theirs")

    for what, our, their in zip(("Instance", "broker Pod"), ours, theirs, strict=True):
        beside = (
            f"{their / our:.0f} times sooner than Akri's {their:.0f} ms" if their else peer.ABSENT
        )
        yield (
            f"Hot-plug to {what}, median of {PLUGS}",
            f"{our:.1f} ms; {beside}",
            "at least 100 times sooner than Akri",
            their and their >= 100 * our,
        )
