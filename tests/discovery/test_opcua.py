import os
import struct

from tests.cluster.processes import free_port
from tests.cluster.waiting import eventually
from tests.discovery import dry
from tests.e2e.proxies import Server

URL = "OPCUA_DISCOVERY_URL"


def details(*urls, **more):
    return {"opcuaDiscoveryMethod": {"standard": {"discoveryUrls": urls}}, **more}


def opcua(*urls, name="cam", **more):
    return dry.configuration("opcua", details(*urls, **more), name)


def test_default_url_gives_akris_name_and_a_stopped_server_is_lost(lab, peer):
    server = peer("opcua_server.py", 4840, "Press", "opc.tcp://localhost:4840/")
    lab.controller()
    lab.agent("a", "--discovery-interval=200ms")
    handler = {"name": "opcua", "discoveryDetails": "opcuaDiscoveryMethod:\n  standard: {}"}
    lab.configure("akri-opcua", handler)

    assert lab.wait_ready(of="akri-opcua")["metadata"]["name"] == "akri-opcua-f574bb"
    server.kill()
    lab.wait_members([], in_grace=["a"], of="akri-opcua")
    eventually(lambda: lab.wait_started("cannot ask opc.tcp://localhost:4840/", of="akri-opcua"))


def test_names_fall_backs_and_long_lists(peer):
    port = free_port()
    peer("opcua_server.py", port, "Press", "opc.tcp://plc.invalid:4840/line/1", 60)
    reached = f"opc.tcp://127.0.0.1:{port}"
    press = {"items": ["Press"]}

    output = dry.run(
        [
            opcua(reached, name="bare", applicationNames=press),
            opcua(f"{reached}/", name="slash", applicationNames=press),
            opcua(f"{reached}/own", name="path", applicationNames=press),
            opcua(reached, name="case", applicationNames={"items": ["press"]}),
            opcua(reached, name="others", applicationNames={**press, "action": "Exclude"}),
        ]
    ).stdout
    assert dry.values(output, URL) == {
        "bare": [f"{reached}/line/1"],
        "slash": [f"{reached}/line/1"],
        "path": [f"{reached}/own"],
        "case": [],
        "others": [f"opc.tcp://127.0.0.1:{5000 + number}" for number in range(60)],
    }
    assert '"gateway"' in output and "ClientAndServer" in output


class Talker(Server):
    def __init__(self, talk):
        self.talk = talk
        super().__init__(None)

    def finish_request(self, connection, address):
        self.talk(connection)
        while connection.recv(65536):
            pass


def test_bad_servers_say_what_is_wrong():
    def message(kind, body):
        return kind + struct.pack("<I", 8 + len(body)) + body

    acknowledge = message(b"ACKF", bytes(20))
    rows = [
        (b"", "no answer within 5s"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not valid OPC UA"),
        (message(b"ERRF", struct.pack("<Ii", 0x80830000, -1)), "status 0x80830000"),
        (acknowledge + message(b"OPNF", b"\xff" * 40), "not valid OPC UA"),
        (
            acknowledge + b"OPNF" + struct.pack("<I", 1 << 20) + os.urandom(2 << 20),
            "limit of 1 MiB",
        ),
    ]
    talkers = [Talker(lambda connection, said=said: connection.sendall(said)) for said, _ in rows]
    result = dry.run(
        [
            opcua(f"opc.tcp://127.0.0.1:{talker.port}", name=f"bad{talker.port}")
            for talker in talkers
        ]
    )

    notes = [line for line in result.stdout.splitlines() if "note:" in line]
    assert result.returncode == 0
    for note, talker, (_, cause) in zip(notes, talkers, rows, strict=True):
        talker.__exit__()
        assert cause in note
