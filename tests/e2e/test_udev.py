"""The udev handler: on this machine's own devices, on a really hot-plugged one, and on USB
hardware that umockdev emulates."""

import json
import random
import subprocess
from pathlib import Path

import pytest

from tests.harness.lab import name_of, pod_broker, udev, uid
from tests.harness.needs import needs_namespaces, needs_root
from tests.harness.processes import Process
from tests.harness.usb import (
    FTDI_LINK,
    HUB,
    emulated,
    two_adapters,
)
from tests.harness.waiting import eventually


def found(lab, configuration, key="UDEV_DEVNODE"):
    seen = [item for item in lab.instances(configuration) if item["status"]["healthyNodes"]]
    return sorted(item["spec"]["brokerProperties"][key].removeprefix("/dev/") for item in seen)


def reported_count(lab, configuration):
    record = json.loads(
        lab.get("leases", "vigla-agent-a")["metadata"]["annotations"]["vigla/agent"]
    )
    return record["configurations"][f"{lab.namespace}/{configuration}"]["devices"]


def test_real_device_has_akris_name_and_properties(lab):
    lab.controller()
    lab.agent("node-a")
    lab.configure("akri-udev", udev('SUBSYSTEM=="mem", KERNEL=="null"'))

    instance = lab.wait_ready(of="akri-udev")
    assert instance["metadata"]["name"] == "akri-udev-2a91a0"
    assert instance["spec"]["shared"] is False
    assert instance["spec"]["brokerProperties"] == {
        "UDEV_DEVNODE": "/dev/null",
        "UDEV_DEVPATH": "/devices/virtual/mem/null",
    }


@needs_namespaces
@pytest.mark.parametrize("half", [0, 1])  # umockdev can emulate only so many monitors
def test_rules(lab, half):
    lab.agent("a", **emulated(lab, two_adapters()))
    both, ftdi, other = ["ttyACM0", "ttyUSB0"], ["ttyUSB0"], ["ttyACM0"]
    rows = [
        ('KERNEL=="tty*"', both),
        ('KERNEL=="ttyUSB*|ttyACM*"', both),
        ('KERNEL=="ttyUSB0", KERNEL=="ttyACM0"', both),
        ('SUBSYSTEM=="tty", KERNEL!="ttyUSB[0-9]+"', other),
        ('SUBSYSTEM!="usb*", SUBSYSTEMS=="usb"', both),
        # The usb-serial port has the tty's name, and counts only if it is asked for.
        ('KERNEL=="ttyUSB*", ATTRS{idVendor}=="0403"', ftdi),
        ('KERNEL=="ttyUSB*", SUBSYSTEM=="usb-serial"', ["bus/usb/001/002"]),
        ('ATTR{latency_timer}=="16"', ["bus/usb/001/002"]),
        ('SUBSYSTEM=="tty", DRIVER==""', both),
        ('SUBSYSTEM=="tty", DRIVER!=""', []),
        ('SUBSYSTEM=="tty", DRIVER=="*"', []),
        ('SUBSYSTEM=="tty", ENV{ID_MODEL}==""', ftdi),
        ('SUBSYSTEM=="tty", ENV{ID_MODEL}!=""', other),
        ('SUBSYSTEM=="tty", ATTRS{idVendor}=="0403"', ftdi),
        ('SUBSYSTEM=="tty", ATTRS{idVendor}!="0403"', other),
        ('SUBSYSTEM=="tty", ATTRS{idVendor}=="0403", ATTRS{idVendor}=="067b"', []),
        ('SUBSYSTEM=="tty", ATTRS{product}=="Adapter"', both),
        ('SUBSYSTEM=="tty", KERNELS=="1-10:*.0"', other),
        ('SUBSYSTEM=="tty", KERNELS=="1-\\d"', ftdi),
        ('SUBSYSTEM=="tty", DRIVERS=="driver_04.*"', ftdi),
        ('ATTR{speed}=="9600"', ftdi),
        ('ATTR{speed}=="9600", ATTR{speed}=="3*"', both),
        ('SUBSYSTEM=="tty", ATTR{speed}!="96*"', other),
        ('ENV{ID_BUS}=="usb", ENV{ID_MODEL}=="other"', both),
        ('SUBSYSTEM=="tty", ENV{ID_BUS}!="usb"', other),
        ('TAG=="modem"', ftdi),
        ('SUBSYSTEM=="tty", TAGS!="mod.*"', other),
        (f'DEVPATH=="{HUB}/1-10/1-10:1.0/tty/ttyACM0"', other),
        ('SUBSYSTEM=="tty", DEVPATH!=".*/1-10/.*"', ftdi),
        ('SUBSYSTEM=="tty", SYMLINK!="serial/*"', other),
        ('SYMLINK=="serial/by-id/usb-FTDI*"', [FTDI_LINK]),
        # The interface has the driver but no device node, so its parent stands for it.
        ('DRIVER=="driver_0403"', ["bus/usb/001/002"]),
    ][half::2]
    for number, (rule, _) in enumerate(rows):
        lab.configure(f"rule{number}", udev(rule))

    for number, (rule, nodes) in enumerate(rows):
        name = f"rule{number}"
        (count,) = eventually(lambda name=name: [reported_count(lab, name)])
        assert count == len(nodes), rule
        eventually(lambda name=name, nodes=nodes: found(lab, name) == nodes)


@needs_namespaces
def test_note_names_the_devices_that_udev_would_judge_otherwise(lab):
    lab.controller()
    lab.agent("a", **emulated(lab, two_adapters()))
    lab.configure("admitted", udev('SUBSYSTEM=="tty", KERNELS=="1-10*"'))
    lab.configure("excluded", udev('SUBSYSTEM=="tty", KERNELS!="1-10*"'))
    lab.configure("agreed", udev('SUBSYSTEM=="tty", KERNELS=="1-1*"', 'KERNELS=="1-\\d:1.0"'))

    lab.wait_started("2 devices", "rule 1 matches ttyUSB0 only because", of="admitted")
    lab.wait_started("0 devices", "rule 1 leaves out ttyUSB0 only because", of="excluded")
    assert "regular expressions" not in str(lab.wait_started(of="agreed")["status"])


@needs_namespaces
def test_groups_go_by_whole_path_segments(lab):
    lab.agent("a", **emulated(lab, two_adapters()))
    lab.configure(handler=udev('ATTRS{idVendor}=="0403|067b"', groupRecursive=True))

    eventually(lambda: found(lab, "cam", "UDEV_DEVPATH") == [f"{HUB}/1-1", f"{HUB}/1-10"])
    assert found(lab, "cam", "UDEV_DEVNODE_0") == ["bus/usb/001/002", "bus/usb/001/003"]
    assert found(lab, "cam", "UDEV_DEVNODE_1") == ["ttyACM0", "ttyUSB0"]


@needs_namespaces
def test_misspelt_key_matches_nothing_more_and_loses_nothing(lab):
    lab.controller()
    lab.agent("a", "--lease-duration=2s", **emulated(lab, two_adapters()))
    lab.configure(handler=udev('SUBSYSTEM=="tty", ATTRS{idVendor}=="0403"'))
    eventually(lambda: found(lab, "cam") == ["ttyUSB0"])

    lab.edit(discoveryHandler=udev('SUBSYSTEM=="tty", ATTRZ{idVendor}=="0403"'))
    lab.wait_configuration("Started", "False", "InvalidDiscoveryDetails", "ATTRZ")
    lab.wait_heartbeats("a", 6)
    assert found(lab, "cam") == ["ttyUSB0"]
    assert len(lab.instances()) == 1


@needs_namespaces
def test_renumbered_port_keeps_its_instance_and_gets_a_new_broker(lab):
    lab.controller()
    lab.kubelet()
    agent, kubelet = lab.agent_with_kubelet("a", **emulated(lab, two_adapters()))
    lab.configure(handler=udev(f'SYMLINK=="{FTDI_LINK}"'), brokerSpec=pod_broker())
    before, pods = lab.wait_ready(), lab.uids("pods")

    # The runtime follows the link at each start, so a container that restarts keeps its stick.
    grant = kubelet.plugin(name_of(before)).allocate(f"{name_of(before)}-0")
    assert grant.devices == [(f"/dev/{FTDI_LINK}", f"/dev/{FTDI_LINK}", "rwm")]

    agent.stop()
    emulated(lab, two_adapters("ttyUSB1"))
    agent.start()
    eventually(lambda: found(lab, "cam", "UDEV_DEVPATH")[0].endswith("ttyUSB1"))
    eventually(lambda: lab.uids("pods").keys() == pods.keys() and lab.uids("pods") != pods)
    assert uid(lab.instance()) == uid(before)
    assert found(lab, "cam") == [FTDI_LINK]


@needs_root
def test_missing_database_is_named(lab):
    lab.controller()
    script = 'mount -t tmpfs none /run && exec "$@"'
    agent = lab.agent(
        "a", "--lease-duration=2s", wrapper=["unshare", "--mount", "sh", "-c", script, "-"]
    )
    lab.configure(handler=udev('SUBSYSTEM=="mem", TAG=="sensor"'))
    lab.wait_started("0 devices", "udev database /run/udev/data is missing")

    # What udevd would write for /dev/null. In a Pod, this is the only sign of its work.
    database = Path(f"/proc/{agent.popen.pid}/root/run/udev/data")
    database.mkdir(parents=True)
    (database / "c1:3").write_text("I:1\nG:sensor\nQ:sensor\nV:1\n")
    eventually(lambda: found(lab, "cam") == ["null"])

    # That the database is gone says nothing about the device.
    database.rename(database.with_name("elsewhere"))
    lab.wait_instance("Healthy", "Unknown", "CannotTell", "udev database")
    assert found(lab, "cam") == ["null"]


@needs_root
def test_kernel_hot_plug_without_udevd(lab):
    """A macvtap link makes a real character device, in a network namespace of our own."""
    socket_path = lab.directory / "api.sock"
    bridge = ["socat", f"UNIX-LISTEN:{socket_path},fork", f"TCP:127.0.0.1:{lab.plane.port}"]
    lab.cleanup.callback(Process("outside", bridge, lab.directory).start().kill)
    script = 'ip link set lo up && mount -t sysfs none /sys && exec "$@"'
    wrapper = ["unshare", "--net", "--mount", "sh", "-c", script, "-"]
    agent = lab.agent("a", "--discovery-interval=1h", "--lease-duration=4s", wrapper=wrapper)
    eventually(lambda: "starting" in agent.log())
    inside = ["nsenter", f"--target={agent.popen.pid}", "--net"]
    bridge = ["socat", f"TCP-LISTEN:{lab.plane.port},fork", f"UNIX-CONNECT:{socket_path}"]
    lab.cleanup.callback(Process("inside", [*inside, *bridge], lab.directory).start().kill)

    def ip(command):
        subprocess.run([*inside, "ip", *command.split()], check=True)

    lab.controller()
    lab.configure(handler=udev('SUBSYSTEM=="macvtap"'))
    lab.wait_started("0 devices")
    index = random.randrange(10000, 60000)
    ip("tuntap add t0 mode tap")

    ip(f"link add link t0 name m0 index {index} type macvtap")
    before = lab.wait_ready()
    assert found(lab, "cam") == [f"tap{index}"]
    ip("link delete m0")
    lab.wait_members([], in_grace=["a"])
    ip(f"link add link t0 name m0 index {index} type macvtap")
    assert uid(lab.wait_ready()) == uid(before)
