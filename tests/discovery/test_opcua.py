import json
import os
import socket
import struct

import pytest

from tests.discovery.names import name_server, resolving
from tests.discovery.peers.install import OPEN62541
from tests.harness import dry
from tests.harness.opcua_servers import (
    ACKNOWLEDGE,
    CHANNEL,
    DISCOVERY_SERVER,
    listing,
    message,
    record,
    refusal,
)
from tests.harness.processes import free_port
from tests.harness.waiting import eventually

URL = "OPCUA_DISCOVERY_URL"
FAST = ("--discovery-interval=200ms", "--lease-duration=2s")

# Both are of the private network's own interfaces.
LAN0, LAN1 = "192.0.2.1", "198.51.100.1"


def details(*urls, **more):
    return {"opcuaDiscoveryMethod": {"standard": {"discoveryUrls": urls}}, **more}


def opcua(*urls, name="cam", **more):
    return dry.configuration("opcua", details(*urls, **more), name)


def handler(*urls, **more):
    return {"name": "opcua", "discoveryDetails": json.dumps(details(*urls, **more))}


def found(*urls, **more):
    return dry.values(dry.run([opcua(*urls, **more)]).stdout, URL)["cam"]


def wait_urls(lab, expected):
    """expected has the healthy nodes of each Instance, by its URL."""

    def reached():
        assert expected == {
            each["spec"]["brokerProperties"][URL]: sorted(each["status"]["healthyNodes"])
            for each in lab.instances()
        }
        return True

    eventually(reached)


def lds(*records):
    return listing(record("LDS", "opc.tcp://hall-pc:4840", kind=DISCOVERY_SERVER), *records)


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


def test_open62541_as_a_server_and_as_a_discovery_server(peer):
    press, registry, oven = free_port(), free_port(), free_port()
    peer(OPEN62541, press, "Press")
    peer(OPEN62541, registry, "LDS", "discovery")
    stock = [f"opc.tcp://0.0.0.0:{oven}/oven/", "--stock", f"--address={LAN0}"]
    peer("opcua_server.py", oven, "Oven", *stock, f"--register-at=opc.tcp://{LAN0}:{registry}")
    oven_url = f"opc.tcp://{LAN0}:{oven}"

    output = dry.run(
        [
            opcua(f"opc.tcp://{LAN0}:{press}", name="server"),
            opcua(f"opc.tcp://{LAN0}:{registry}", name="listed", includeClientAndServer=True),
            opcua(oven_url, name="admitted", includeClientAndServer=True),
            opcua(oven_url, name="left-out"),
        ]
    ).stdout
    assert dry.values(output, URL) == {
        "server": [f"opc.tcp://{LAN0}:{press}"],
        "listed": [f"{oven_url}/oven/"],
        "admitted": [f"{oven_url}/oven/"],
        "left-out": [],
    }
    assert f'"Oven" at {oven_url} is left out' in output
    assert "set includeClientAndServer: true" in output


@pytest.mark.parametrize("host", ["0.0.0.0", "localhost", "[::]", "127.0.0.9", "plc.invalid", ""])
def test_clones_are_each_at_the_address_that_answered(talker, host):
    says = listing(record("PLC", f"opc.tcp://{host}:4840"))
    urls = [talker(says, address).url for address in (LAN0, LAN1)]
    assert found(*urls) == urls


def test_where_listed_servers_are(talker):
    registry = talker(
        listing(
            record("any", "opc.tcp://0.0.0.0:4841/a"),
            record("LDS", "opc.tcp://hall-pc:4840", kind=DISCOVERY_SERVER),
            record("local", "opc.tcp://localhost:4842"),
            record("beside", "opc.tcp://HALL-PC:4843"),
            record("elsewhere", "opc.tcp://oven.invalid:4840"),
            record("web", "https://oven.invalid/"),
        ),
        LAN0,
    )
    output = dry.run([opcua(registry.url)]).stdout
    assert dry.values(output, URL)["cam"] == [
        *(f"opc.tcp://{LAN0}:{rest}" for rest in ("4841/a", "4842", "4843")),
        "opc.tcp://oven.invalid:4840",
    ]
    assert f'"web", which {registry.url} lists, is left out' in output


def test_servers_behind_a_gateway_are_at_the_gateway(talker):
    gateway = talker(listing(*(record(n, f"opc.tcp://gw.invalid:4840/{n}") for n in "ab")), LAN0)
    assert found(gateway.url) == [f"{gateway.url}/a", f"{gateway.url}/b"]


def test_redundant_servers_are_each_at_the_address_that_answered(talker):
    port = free_port()
    a, b = (record(name, f"opc.tcp://{name}.invalid:{port}") for name in "ab")
    urls = [talker(listing(a, b), LAN0, port).url, talker(listing(b, a), LAN1, port).url]
    assert found(*urls) == urls


def test_discovery_server_that_omits_itself_is_taken_for_none_of_its_servers(talker):
    urls = [f"opc.tcp://{name}.invalid:4840" for name in "ab"]
    assert found(talker(listing(*(record(url, url) for url in urls)), LAN0).url) == urls


def test_server_that_is_configured_and_listed_is_one(talker):
    press = record("Press", "opc.tcp://press.invalid:4840")
    server = talker(listing(press), LAN1)
    assert found(talker(lds(press), LAN0).url, server.url) == [server.url]


def test_server_on_loopback_keeps_the_name_or_address_of_its_node(talker):
    for host in (LAN0, socket.gethostname()):
        advertised = f"opc.tcp://{host}:4840/"
        server = talker(listing(record("PLC", advertised)))
        assert found(server.url) == [advertised if host != "localhost" else f"{server.url}/"]


def test_nodes_agree_whether_or_not_they_resolve_the_name(lab, talker, peer, tmp_path):
    name_server(peer, "--local=/#/")
    server = talker(b"", LAN0)
    server.says = listing(record("PLC", f"opc.tcp://plc:{server.port}"))
    lab.controller()
    lab.agent("a", *FAST, wrapper=resolving(tmp_path / "a", hosts=f"{LAN0} plc"))
    lab.agent("b", *FAST, wrapper=resolving(tmp_path / "b"))
    lab.configure(handler=handler(server.url))
    wait_urls(lab, {server.url: ["a", "b"]})


def test_misspelt_list_is_refused_and_does_not_mean_the_default():
    urls = ["opc.tcp://127.0.0.1:4841"]
    rows = {
        "discoveryUrl": {"opcuaDiscoveryMethod": {"standard": {"discoveryUrl": urls}}},
        "servers": {"opcuaDiscoveryMethod": {"standard": {"servers": urls}}},
        "discoveryUrls": {"opcuaDiscoveryMethod": {"standard": None, "discoveryUrls": urls}},
        "DiscoveryURLs": {"opcuaDiscoveryMethod": {"standard": {}}, "DiscoveryURLs": []},
    }
    result = dry.run([dry.configuration("opcua", each) for each in rows.values()])
    for line, key in zip(result.stderr.splitlines(), rows, strict=True):
        assert "InvalidDiscoveryDetails" in line and f'the key "{key}" is unknown here' in line


def test_bad_servers_say_what_is_wrong(talker):
    too_large = message(b"MSGA", bytes(16) + struct.pack("<Ii", 0x80B90000, -1))
    rows = [
        (b"", "no answer within 5s"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not valid OPC UA"),
        (refusal(0x80830000), "status 0x80830000 (BadTcpEndpointUrlInvalid"),
        (ACKNOWLEDGE + message(b"OPNF", b"\xff" * 40), "not valid OPC UA"),
        (ACKNOWLEDGE + CHANNEL + too_large, "BadResponseTooLarge"),
        (
            ACKNOWLEDGE + b"OPNF" + struct.pack("<I", 1 << 20) + os.urandom(2 << 20),
            "limit of 1 MiB",
        ),
    ]
    talkers = [talker(says) for says, _ in rows]
    result = dry.run([opcua(each.url, name=f"bad{each.port}") for each in talkers])

    notes = [line for line in result.stdout.splitlines() if "note:" in line]
    assert result.returncode == 0
    for note, each, (_, cause) in zip(notes, talkers, rows, strict=True):
        assert f"cannot ask {each.url}: " in note and cause in note
