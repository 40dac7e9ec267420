"""Against pymodbus, MediaMTX and open62541. Addresses of lan0 that nobody has are silent."""

import re
import socket
import time

from tests.discovery.peers import install
from tests.discovery.streams import start_mediamtx
from tests.harness import dry
from tests.harness.lab import uid
from tests.harness.processes import free_port
from tests.harness.waiting import eventually

READ_HOLDING, IDENTIFY = "3", "43"


def test_each_protocol_finds_its_own_and_tells_make_and_model(peer, cameras, talker, tmp_path):
    modbus, opcua = free_port(), free_port()
    plc = peer("modbus_server.py", "127.0.0.1", modbus)
    peer(install.OPEN62541, opcua, "Press")
    rtsp = int(start_mediamtx(peer, tmp_path)[0].rsplit(":")[-1])
    cameras.add(0)
    babbler = talker(b"\xff" * 200_000).port

    ports = {"modbus": modbus, "rtsp": rtsp, "onvif": cameras.port, "opcua": opcua}
    details = {"ranges": ["127.0.0.1"], "ports": [*ports.values(), babbler, free_port()]}
    output = dry.run(
        [dry.configuration("scan", details, "any")]
        + [dry.configuration("scan", details | {"protocol": name}, name) for name in ports]
    ).stdout

    assert dry.values(output, "SCAN_PORT") == {
        "any": sorted(map(str, [*ports.values(), babbler])),
        **{name: [str(port)] for name, port in ports.items()},
    }
    assert dry.values(output, "SCAN_MODEL") == {
        "any": [],
        "modbus": ["PLC-9"],
        "rtsp": ["gortsplib"],
        "onvif": ["Eye 0"],
        "opcua": ["open62541 OPC UA Server"],
    }
    assert dry.values(output, "SCAN_MAKE")["modbus"] == ["Acme"]
    assert output.count("left out") >= len(ports)
    assert IDENTIFY in plc.log()


def test_a_plc_comes_goes_and_is_never_written_to(lab, peer):
    port = free_port()
    details = {"ranges": ["192.0.2.0/29"], "ports": [port], "protocol": "modbus", "sweepSeconds": 1}
    lab.controller()
    lab.agent("a", "--discovery-interval=300ms")
    lab.configure(handler=dry.handler("scan", details))
    lab.wait_configuration(
        "Ready", "True", "NoDevices", "6 addresses", "Connection refused at 1", "no answer at 5"
    )

    plc = peer("modbus_server.py", "192.0.2.1", port)
    first = lab.wait_ready()
    assert first["spec"]["shared"]
    assert first["spec"]["brokerProperties"]["SCAN_ADDRESS"] == "192.0.2.1"
    eventually(lambda: plc.log().count("function") > 3)
    assert {*re.findall(r"function (\d+)", plc.log())} <= {READ_HOLDING, IDENTIFY}

    plc.kill()
    lab.wait_instance("Healthy", "Unknown", "GracePeriod", f"192.0.2.1:{port}: Connection refused")
    peer("modbus_server.py", "192.0.2.1", port)
    assert uid(lab.wait_ready()) == uid(first)


def test_a_known_device_does_not_wait_for_a_long_sweep(lab):
    lab.controller()
    agent = lab.agent("a", "--discovery-interval=300ms")
    with socket.create_server(("127.9.255.1", 0), backlog=1000) as device:
        details = {"ranges": ["127.9.255.1"], "ports": [device.getsockname()[1]]}
        lab.configure(handler=dry.handler("scan", details))
        lab.wait_ready()
        agent.kill()

        # The sweep would take ten minutes to get there.
        lab.edit(discoveryHandler=dry.handler("scan", details | {"ranges": ["127.9.0.0/16"]}))
    agent.start()
    lab.wait_instance("Healthy", "Unknown", "GracePeriod", "Connection refused")


def test_the_rate_and_the_size_are_bounded():
    details = {"ranges": ["127.9.0.0/28"], "ports": [free_port()], "connectionsPerSecond": 5}
    began = time.monotonic()
    assert "14 addresses" in dry.run([dry.configuration("scan", details)]).stdout
    assert time.monotonic() - began >= 13 / 5

    result = dry.run([dry.configuration("scan", details | {"ranges": ["127.8.0.0/15"]})])
    assert result.returncode == 1 and "65536" in result.stdout + result.stderr
