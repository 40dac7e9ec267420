"""Bad gRPC costs its own stream or connection, and nothing else."""

import socket
import struct

import grpc
import pytest

from tests.harness.protobuf import encode
from tests.harness.proxies import through_tunnel
from tests.harness.waiting import eventually

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def request(method, body, authority="localhost"):
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/v1beta1.DevicePlugin/{method}",
        ":authority": authority,
        "content-type": "application/grpc",
    }
    block = b"".join(
        b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in field)
        for field in fields.items()
    )
    opening = PREFACE + frame(SETTINGS, 0, 0) + frame(HEADERS, END_HEADERS, 1, block)
    # A byte at a time: the borders of DATA frames mean nothing.
    pieces = b"".join(frame(DATA, 0, 1, bytes([byte])) for byte in body)
    return opening + pieces + frame(DATA, END_STREAM, 1)


def exchange(plugin, sent):
    """The DATA that comes back on stream 1 before it ends; None if the connection does instead."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(20)
        connection.connect(str(plugin.socket_path))
        connection.sendall(sent)
        reader, data = connection.makefile("rb"), b""
        while head := reader.read(9):
            payload = reader.read(int.from_bytes(head[:3], "big"))
            data += payload if head[3] == DATA else b""
            if head[3] == HEADERS and head[4] & END_STREAM:
                return data
    return None


@pytest.fixture
def plugin(lab):
    _, kubelet = lab.agent_with_kubelet("a")
    lab.configure(capacity=1000)
    plugin = kubelet.plugin("cam-8120fe")
    yield plugin
    assert plugin.allocate("cam-8120fe-0").variables
    assert kubelet.plugin("cam-8120fe") is plugin, "its own stream is still the first"


def test_bad_calls(plugin):
    def code(method, message):
        with pytest.raises(grpc.RpcError) as caught:
            plugin.call(method, message)
        return caught.value.code(), caught.value.details()

    assert code("Nonsense", b"")[0] == grpc.StatusCode.UNIMPLEMENTED
    assert code("Allocate", b"\x0a\xff")[0] == grpc.StatusCode.INTERNAL
    status, details = code("Allocate", encode({1: {1: "x" * (5 << 20)}}))
    assert (status, "limit of 4 MiB" in details) == (grpc.StatusCode.RESOURCE_EXHAUSTED, True)
    assert code("Allocate", encode({1: {1: b"\xff\x00"}}))[0] == grpc.StatusCode.FAILED_PRECONDITION


def test_bad_bytes(plugin):
    options = b"\0\0\0\0\2\x10\x01"
    empty = b"\0\0\0\0\0"
    assert exchange(plugin, request("GetDevicePluginOptions", empty)) == options
    assert exchange(plugin, request("GetDevicePluginOptions", empty, "/a/socket")) == options

    for body in (b"", b"\0\0\0", b"\0\0\0\0\x09short", b"\1\0\0\0\0", b"\0\xff\xff\xff\xff"):
        assert exchange(plugin, request("GetDevicePluginOptions", body)) == b""
    assert exchange(plugin, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n") is None
    assert (
        exchange(plugin, PREFACE + frame(SETTINGS, 0, 0) + frame(HEADERS, 4, 1, b"\xff" * 9))
        is None
    )


def test_messages_larger_than_the_flow_control_window(lab, plugin):
    lab.edit(brokerProperties={"LARGE": "x" * 200_000})
    eventually(lambda: len(plugin.allocate("cam-8120fe-0").variables["LARGE_8120FE"]) == 200_000)
    wish = {1: [f"cam-8120fe-{number}" for number in range(1000)] * 10, 3: 1}
    assert b"cam-8120fe-0" in plugin.call("GetPreferredAllocation", encode({1: wish}))


def test_call_that_is_given_up(lab):
    tunnel, kubeconfig = through_tunnel(lab, "vigla-agent")
    _, kubelet = lab.agent_with_kubelet("a", kubeconfig)
    lab.configure()
    plugin = kubelet.plugin("cam-8120fe")

    tunnel.freeze()
    with pytest.raises(grpc.RpcError) as caught:
        plugin.allocate("cam-8120fe-0", timeout=0.2)
    assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    tunnel.cut()
    assert plugin.allocate("cam-8120fe-0").variables
