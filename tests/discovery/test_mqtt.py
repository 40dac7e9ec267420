"""Against Mosquitto, with topics as Tasmota and Zigbee2MQTT use them."""

import json

import pytest

from tests.harness import dry
from tests.harness.lab import uid
from tests.harness.mqtt import Publisher
from tests.harness.pki import Authority
from tests.harness.waiting import eventually

TASMOTA = ["tele/+/LWT"]
ONLINE, OFFLINE = (json.dumps({"state": state}) for state in ("online", "offline"))


def start(lab, server, topics, **details):
    lab.controller()
    agent = lab.agent("a", "--discovery-interval=500ms", "--lease-duration=2s")
    lab.configure(handler=dry.handler("mqtt", {"url": server.url, "topics": topics, **details}))
    return agent


def never_left(events):
    return events and all(event["object"]["status"]["healthyNodes"] for event in events)


def test_a_last_will_loses_a_device_and_the_servers_absence_does_not(lab, mosquitto):
    server = mosquitto()
    start(lab, server, TASMOTA)
    lab.wait_configuration("Ready", "True", "NoDevices", "tele/+/LWT", "no publisher")

    plug = server.tasmota("plug-1")
    first = lab.wait_ready()
    assert first["spec"]["shared"]
    assert first["spec"]["brokerProperties"] == {
        "MQTT_URL": server.url,
        "MQTT_TOPIC": "tele/plug-1/LWT",
        "MQTT_ID": "plug-1",
    }
    plug.die()
    lab.wait_instance(
        "Healthy", "Unknown", "GracePeriod", "tele/plug-1/LWT says that it is offline"
    )
    plug = server.tasmota("plug-1")
    lab.wait_ready()

    events = lab.record("instances")
    server.kill()
    lab.wait_configuration("Ready", "False", "DiscoveryFailed", server.url, "Connection refused")

    # It comes back with nothing retained, before the device does.
    server.start()
    lab.wait_instance("Ready", "Unknown", "CannotTell", "published nothing since")
    plug = server.tasmota("plug-1")
    assert uid(lab.wait_ready()) == uid(first) and never_left(events)


def test_zigbee2mqtt_and_its_bridge(lab, mosquitto):
    server = mosquitto()
    state = "zigbee2mqtt/bridge/state"
    bridge = Publisher(server, will=(state, OFFLINE)).publish(state, ONLINE, retain=True)
    bridge.publish("zigbee2mqtt/Küche/availability", ONLINE, retain=True)
    bridge.publish("zigbee2mqtt/gone/availability", OFFLINE, retain=True)
    bridge.publish("zigbee2mqtt/gone", '{"battery":0}', retain=True)
    start(lab, server, ["zigbee2mqtt/+", "zigbee2mqtt/+/availability"], bridgeTopic=state)
    assert lab.wait_ready()["spec"]["brokerProperties"]["MQTT_TOPIC"] == "zigbee2mqtt/Küche"

    events = lab.record("instances")
    bridge.die()
    lab.wait_configuration("Ready", "False", "DiscoveryFailed", "the bridge is offline")
    lab.wait_instance("Ready", "Unknown", "CannotTell")
    assert never_left(events)

    server.retain(state, ONLINE)
    server.retain("zigbee2mqtt/Küche/availability", OFFLINE)
    lab.wait_instance("Healthy", "Unknown", "GracePeriod", "says that it is offline")


def test_silence_loses_a_device(lab, mosquitto):
    server = mosquitto()
    start(lab, server, ["site/+/+/data"], idLevel=3, timeoutSeconds=2)
    lab.wait_started("0 devices")

    sensor = Publisher(server)
    eventually(lambda: sensor.publish("site/hall/t1/data", "21") and lab.instance())
    assert lab.instance()["spec"]["brokerProperties"]["MQTT_TOPIC"] == "site/+/t1/data"
    lab.wait_instance("Healthy", "Unknown", "GracePeriod", "published nothing to MQTT for 2s")


def test_an_oversized_message_costs_only_its_device(lab, mosquitto):
    server = mosquitto()
    start(lab, server, ["data/+"])
    lab.wait_started("0 devices")

    server.retain("data/huge", "x" * (2 << 20))
    server.retain("data/" + "long" * 200, "1")
    server.retain("data/good", "1")
    lab.wait_started("1 device", "left out", "limit of 512 bytes")
    assert lab.wait_ready()["spec"]["brokerProperties"]["MQTT_ID"] == "good"


def test_login_and_authority(mosquitto, tmp_path):
    authority, stranger = Authority(tmp_path), Authority(tmp_path, "stranger")
    certificate, key = authority.issue("server", "/CN=server", "DNS:localhost")
    server = mosquitto(f"certfile {certificate}", f"keyfile {key}", login=("viewer", "s3cret"))
    server.retain("tele/plug/LWT", "Online")

    ca = authority.certificate.read_text()
    right = {"username": "viewer", "password": "s3cret\n", "ca": ca}
    cases = {
        "right": ("localhost", right, "finds 1 device"),
        "password": ("localhost", right | {"password": "wr0ng"}, "it refuses the login"),
        "anonymous": ("localhost", {"ca": ca}, "it asks for a login"),
        "stranger": ("localhost", right | {"ca": stranger.certificate.read_text()}, "not trusted"),
        "address": ("127.0.0.1", right, "IP address mismatch"),
        "garbage": ("localhost", right | {"ca": "x"}, "holds no certificate"),
    }
    for name, (host, properties, expected) in cases.items():
        details = {"url": f"mqtts://{host}:{server.port}", "topics": TASMOTA}
        result = dry.run([dry.configuration("mqtt", details, name, properties)])
        said = result.stdout + result.stderr
        assert expected in said and "s3cret" not in said and "wr0ng" not in said, name


@pytest.mark.parametrize(
    ("says", "cause"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n" + bytes(99), "not valid MQTT"),
        (b"\x20\2\0\3", "refuses"),
    ],
    ids=["a web server", "unavailable"],
)
def test_what_else_may_listen_there(talker, says, cause):
    details = {"url": f"mqtt://127.0.0.1:{talker(says).port}", "topics": TASMOTA}
    result = dry.run([dry.configuration("mqtt", details)])
    assert result.returncode == 1 and cause in result.stdout + result.stderr
