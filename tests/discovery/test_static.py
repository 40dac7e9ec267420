import contextlib
import socket

from tests.cluster.processes import free_port
from tests.cluster.waiting import eventually
from tests.discovery import dry
from tests.e2e.lab import name_of, uid


def static(*devices):
    return dry.configuration("static", {"devices": devices})["spec"]["discoveryHandler"]


def test_tcp_endpoint_is_seen_while_it_accepts(lab):
    port = free_port()
    lab.controller()
    for node in "ab":
        lab.agent(node, "--discovery-interval=200ms")
    plc = {"id": "plc-7", "tcp": f"localhost:{port}", "properties": {"PLC_UNIT": 3}}
    lab.configure(handler=static(plc, {"id": "nowhere", "tcp": "plc.invalid:502"}))
    lab.wait_started("2 nodes", "0 devices")

    with contextlib.closing(socket.create_server(("127.0.0.1", port), backlog=1000)):
        instance = lab.wait_members(["a", "b"])
    assert instance["spec"]["brokerProperties"] == {
        "PLC_UNIT": "3",
        "STATIC_ADDRESS": f"localhost:{port}",
    }
    lab.wait_members([], in_grace=["a", "b"])


def test_path_follows_its_link_without_polling(lab):
    link = lab.directory / "by-id" / "stick"
    lab.controller()
    _, kubelet = lab.agent_with_kubelet("a", "--discovery-interval=1h")
    lab.configure(
        handler=static({"id": "zigbee", "path": str(link), "containerPath": "/dev/zigbee"})
    )
    lab.wait_started("0 devices")

    def point_to(target):
        link.parent.mkdir(exist_ok=True)
        (link.parent / "new").symlink_to(target)
        (link.parent / "new").rename(link)

    point_to("/dev/full")
    instance = lab.wait_ready()
    assert instance["spec"]["shared"] is False

    def grant():
        return kubelet.plugin(name_of(instance)).allocate(f"{name_of(instance)}-0")

    assert grant().devices == [("/dev/zigbee", "/dev/full", "rwm")]
    assert grant().variables["STATIC_PATH"] == "/dev/zigbee"
    point_to("/dev/zero")
    eventually(lambda: grant().devices == [("/dev/zigbee", "/dev/zero", "rwm")])
    assert uid(lab.instance()) == uid(instance)

    point_to("/etc/passwd")
    lab.wait_members([], in_grace=["a"])
