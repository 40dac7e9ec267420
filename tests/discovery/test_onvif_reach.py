"""Cameras on IPv6, and behind a router."""

import contextlib
import socket
import struct
import subprocess
import threading

import pytest

from tests.harness import dry
from tests.harness.cameras import Camera
from tests.harness.lab import uid
from tests.harness.waiting import eventually

IPV6 = "2001:db8::1"


@contextlib.contextmanager
def answering(listener, camera):
    """Answers each Probe that comes to the listener. Yields a list of them."""
    probes = []

    def answer():
        with contextlib.suppress(OSError):
            while (received := listener.recvfrom(65536))[0]:
                probes.append(received[0])
                listener.sendto(camera.match(), received[1])

    threading.Thread(target=answer, daemon=True).start()
    with listener:
        yield probes
        with contextlib.suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def over_ipv6(cameras):
    """Gives a camera an IPv6 address as well."""

    def add(number):
        interface = socket.if_nametoindex("lan0")
        listener = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        membership = socket.inet_pton(socket.AF_INET6, "ff02::c") + struct.pack("I", interface)
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, membership)
        listener.bind(("ff02::c", 3702, 0, interface))
        twin = Camera(number, f"http://[{IPV6}]:{cameras.port}/{number}")
        return started.enter_context(answering(listener, twin))

    with contextlib.ExitStack() as started:
        subprocess.run(["ip", "address", "add", f"{IPV6}/64", "dev", "lan0", "nodad"], check=True)
        started.callback(subprocess.run, ["ip", "address", "delete", f"{IPV6}/64", "dev", "lan0"])
        cameras.serve_at(IPV6)
        yield add


def start(lab):
    lab.controller()
    lab.agent("a", "--discovery-interval=1s")
    lab.configure(handler=dry.handler("onvif", {"discoveryTimeoutSeconds": 1}))


def url_of(instance):
    return instance["spec"]["brokerProperties"]["ONVIF_DEVICE_SERVICE_URL"]


def test_a_camera_with_both_kinds_of_address_is_found_once_by_ipv4(cameras, over_ipv6):
    camera = cameras.add(2)
    probes = over_ipv6(2)
    output = dry.run([dry.configuration("onvif", {})]).stdout
    assert probes and dry.values(output, "ONVIF_DEVICE_SERVICE_URL") == {"cam": [camera.url]}


@pytest.mark.parametrize("first", ["IPv4", "IPv6"])
def test_a_camera_that_gains_the_other_kind_keeps_its_instance(lab, cameras, over_ipv6, first):
    camera = cameras.add(2, answers_to=())
    if first == "IPv6":
        probes = over_ipv6(2)
    else:
        camera.answers_to = Camera.answers_to
    start(lab)
    before = lab.wait_ready()
    assert (IPV6 in url_of(before)) == (first == "IPv6")

    camera.answers_to = Camera.answers_to
    if first == "IPv4":
        probes = over_ipv6(2)
    rounds = len(cameras.probe_times)
    eventually(lambda: probes and len(cameras.probe_times) > rounds + 3)
    assert uid(lab.wait_ready()) == uid(before)


def test_unicast_probes_reach_a_camera_that_multicast_does_not(cameras, other_machines):
    camera = cameras.add_at(2, "203.0.113.5", answers_to=())
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.bind(("203.0.113.5", 3702))
    unicast = {"unicastAddresses": ["203.0.113.0/28", "192.0.2.128/25"]}
    with answering(listener, camera):
        output = dry.run(
            [dry.configuration("onvif", {}, "multicast"), dry.configuration("onvif", unicast)]
        ).stdout
    assert dry.values(output, "ONVIF_DEVICE_SERVICE_URL") == {"multicast": [], "cam": [camera.url]}
