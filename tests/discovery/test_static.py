import contextlib
import socket
import threading

from tests.cluster.processes import free_port
from tests.cluster.waiting import eventually
from tests.discovery import dry
from tests.e2e.lab import name_of, uid
from tests.e2e.needs import PRIVATE_MOUNTS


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


def answer_with_loopback(name_server):
    with contextlib.suppress(OSError):
        while (received := name_server.recvfrom(512))[0]:
            query, client = received
            wants_ipv4 = query[-4:-2] == b"\0\1"
            record = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\0\0\1" if wants_ipv4 else b""
            header = query[:2] + b"\x81\x80\0\1\0" + bytes([wants_ipv4]) + bytes(4)
            name_server.sendto(header + query[12:] + record, client)


def test_one_dead_name_server_loses_no_device(tmp_path):
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.53\nnameserver 127.0.0.54\n")
    script = f'mount --bind {tmp_path}/resolv.conf /etc/resolv.conf && exec "$@"'

    with contextlib.ExitStack() as sockets:
        working, dead = (sockets.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "12")
        working.bind(("127.0.0.53", 53))
        dead.bind(("127.0.0.54", 53))
        threading.Thread(target=answer_with_loopback, args=[working], daemon=True).start()
        port = sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]

        devices = [{"id": str(number), "tcp": f"plc{number}.test:{port}"} for number in range(6)]
        configuration = dry.configuration("static", {"devices": devices})
        result = dry.run([configuration], wrapper=[*PRIVATE_MOUNTS, "sh", "-c", script, "-"])
    assert "finds 6 devices" in result.stdout
