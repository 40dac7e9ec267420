import contextlib
import socket
import threading

from tests.harness import dry
from tests.harness.lab import name_of, uid
from tests.harness.needs import PRIVATE_MOUNTS
from tests.harness.processes import free_port
from tests.harness.waiting import eventually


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

    def revision():
        return lab.instance()["metadata"]["annotations"]["vigla/device-revision"]

    # The runtime follows the link at each start, so a container that restarts keeps its stick.
    assert grant().devices == [("/dev/zigbee", str(link), "rwm")]
    assert grant().variables["STATIC_PATH"] == "/dev/zigbee"
    before = revision()
    point_to("/dev/zero")
    eventually(lambda: revision() != before)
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


def test_known_device_waits_for_no_silent_address(lab):
    with contextlib.ExitStack() as sockets:
        working = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1000))
        plc = {"id": "plc", "tcp": f"127.0.0.1:{working.getsockname()[1]}"}
        # With its backlog full, it answers no more.
        silent = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        sockets.enter_context(socket.create_connection(silent.getsockname()))
        address = f"127.0.0.1:{silent.getsockname()[1]}"

        lab.controller()
        agent = lab.agent("a", "--lease-duration=4s", "--discovery-interval=300ms")
        lab.configure(handler=static(plc))
        before = lab.wait_ready()

        others = [{"id": str(number), "tcp": address} for number in range(1000)]
        lab.edit(discoveryHandler=static(*others, plc))
        lab.wait_started("1 device")
        agent.stop()
        agent.start()
        lab.wait_heartbeats("a", 7)
        assert lab.instance() == before

        # A round takes 47 s, and a real loss does not wait for it either.
        working.close()
        lab.wait_members([], in_grace=["a"])
        assert "Connection refused" in agent.log()


def test_dry_run_gives_each_absence_its_cause(tmp_path):
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.54\n")
    script = f'mount --bind {tmp_path}/resolv.conf /etc/resolv.conf && exec "$@"'
    port = free_port()
    rows = [
        (
            {"tcp": f"127.0.0.1:{port}"},
            f"not seen: 0: cannot connect to 127.0.0.1:{port}: Connection refused",
        ),
        ({"path": "/dev/no-such"}, "not seen: 1: /dev/no-such: no such path"),
        ({"path": "/dev"}, "not seen: 2: /dev: not a device node"),
        ({"tcp": "plc.test:502"}, "could not tell of 3: cannot connect to plc.test:502: "),
    ]
    devices = [{"id": str(number), **entry} for number, (entry, _) in enumerate(rows)]

    configuration = dry.configuration("static", {"devices": devices})
    result = dry.run([configuration], wrapper=[*PRIVATE_MOUNTS, "sh", "-c", script, "-"])
    for _, line in rows:
        assert line in result.stdout


def test_silent_name_server_does_not_fail_a_probe(lab):
    (lab.directory / "resolv.conf").write_text(
        "nameserver 127.0.0.55\noptions timeout:3 attempts:1\n"
    )
    script = f'mount --bind {lab.directory}/resolv.conf /etc/resolv.conf && exec "$@"'
    silent = lab.cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    silent.bind(("127.0.0.55", 53))

    lab.agent("a", wrapper=[*PRIVATE_MOUNTS, "sh", "-c", script, "-"])
    probe = {"httpGet": {"url": "http://plc.test/"}, "timeoutSeconds": 1, "failureThreshold": 1}
    lab.configure(probes=[{"name": "web", **probe}])
    assert "no name server answers" in lab.wait_probes({("a", "web"): "Unknown"})["a", "web"]
